/* A libcuda.so.1 that runs nothing, so that the time of a call through the preload is the preload's own.
 * Device addresses have no memory behind them, so it cannot copy from them. It counts the calls that it gets.
 */
#include <cuda.h>
#include <stdint.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-*)

enum { GRANULE = 512, STACK_BYTES = 4096 };
#define FIRST_ADDRESS 0x100000000000

unsigned long idle_driver_calls;

static int the_context;
static __thread int is_current;
static CUdeviceptr next_address = FIRST_ADDRESS;

/* A module is its own only function. */
static void *new_handle(void)
{
    return malloc(1);
}

static CUdeviceptr new_address(size_t size)
{
    CUdeviceptr address = next_address;
    next_address += (size + GRANULE - 1) / GRANULE * GRANULE;
    return address;
}

static int device_attribute(CUdevice_attribute attribute)
{
    return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
}

/* gpudbg learns that a launch is over from a word of the host's memory that is set after it. */
static void fill_if_on_host(CUdeviceptr address, unsigned value, size_t count)
{
    for (size_t i = 0; i < count && (address < FIRST_ADDRESS || address >= next_address); i++)
        ((unsigned *)address)[i] = value;
}

#define CALL(name, parameters, effect) \
    CUresult name parameters           \
    {                                  \
        idle_driver_calls++;           \
        (void)(effect);                \
        return CUDA_SUCCESS;           \
    }

// clang-format off
CALL(cuInit, (unsigned flags), 0)
CALL(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), *value = device_attribute(which))
CALL(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), *context = (CUcontext)&the_context)
CALL(cuCtxSetCurrent, (CUcontext context), is_current = context != NULL)
CALL(cuCtxGetCurrent, (CUcontext *context), *context = is_current ? (CUcontext)&the_context : NULL)
CALL(cuCtxGetDevice, (CUdevice *device), *device = 0)
CALL(cuCtxGetLimit, (size_t *value, CUlimit which), *value = STACK_BYTES)
CALL(cuCtxSynchronize, (void), 0)
CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), 0)
CALL(cuModuleLoadData, (CUmodule *module, const void *image), *module = new_handle())
CALL(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
     *module = new_handle())
CALL(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name),
     *function = (CUfunction)((char *)module + 1))
CALL(cuModuleGetGlobal, (CUdeviceptr *address, size_t *size, CUmodule module, const char *name),
     *address = new_address(*size = GRANULE))
CALL(cuFuncGetModule, (CUmodule *module, CUfunction function), *module = (CUmodule)((char *)function - 1))
CALL(cuFuncGetName, (const char **name, CUfunction function), *name = "add")
CALL(cuFuncGetAttribute, (int *value, CUfunction_attribute which, CUfunction function),
     *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 32 : 1024)
CALL(cuLaunchKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                      unsigned bz, unsigned shared, CUstream stream, void **arguments, void **extra), 0)
CALL(cuMemAlloc, (CUdeviceptr *address, size_t size), *address = new_address(size))
CALL(cuMemsetD32Async, (CUdeviceptr address, unsigned value, size_t count, CUstream stream),
     fill_if_on_host(address, value, count))
CALL(cuMemFree, (CUdeviceptr address), 0)
CALL(cuMemHostRegister, (void *host, size_t size, unsigned flags), 0)
CALL(cuMemHostGetDevicePointer, (CUdeviceptr *address, void *host, unsigned flags), *address = (uintptr_t)host)
CALL(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream), 0)
CALL(cuStreamCreate, (CUstream *stream, unsigned flags), *stream = new_handle())
CALL(cuStreamSynchronize, (CUstream stream), 0)
CALL(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), *status = CU_STREAM_CAPTURE_STATUS_NONE)
CALL(cuStreamGetCtx, (CUstream stream, CUcontext *context), *context = (CUcontext)&the_context)
CALL(cuStreamGetId, (CUstream stream, unsigned long long *id), *id = (uintptr_t)stream)
// clang-format on

/* Three pointers and a float. */
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    idle_driver_calls++;
    *offset = index * sizeof(CUdeviceptr);
    *size = index < 3 ? sizeof(CUdeviceptr) : sizeof(float);
    return index < 4 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
// NOLINTEND(misc-unused-parameters, readability-*)
