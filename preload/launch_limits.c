#include "preload/launch_limits.h"

#include "preload/handles.h"

#include <inttypes.h>

/* These two give 0 if the driver does not tell. */
static unsigned of_device(CUdevice_attribute attribute)
{
    CUdevice device;
    int value;
    return driver_capability(&device) && !driver.cuDeviceGetAttribute(&value, attribute, device) ? value : 0;
}

static unsigned of_function(CUfunction function, CUfunction_attribute attribute)
{
    int value;
    return driver.cuFuncGetAttribute(&value, attribute, function) ? 0 : value;
}

/* `first` is the attribute for x, which those for y and z follow. */
static bool explain_sides(struct text *out, const char *name, const unsigned sides[3],
                          CUdevice_attribute first)
{
    for (int axis = 0; axis < 3; axis++) {
        unsigned most = of_device(first + axis);
        if (!sides[axis])
            text_format(out, ": %s.%c must be at least 1", name, "xyz"[axis]);
        else if (most && sides[axis] > most)
            text_format(out, ": %s.%c is over the device's limit of %u", name, "xyz"[axis], most);
        else
            continue;
        return true;
    }
    return false;
}

static bool explain_threads(struct text *out, CUfunction function, uint64_t threads, CUresult result)
{
    unsigned devices = of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    unsigned kernels = of_function(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (devices && threads > devices)
        text_format(out, ": %" PRIu64 " threads in a block are over the device's limit of %u", threads,
                    devices);
    else if (!kernels || threads <= kernels)
        return false;
    else if (result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
        text_format(out, ": at %u registers a thread, the kernel's limit is %u threads in a block",
                    of_function(function, CU_FUNC_ATTRIBUTE_NUM_REGS), kernels);
    else
        text_format(out,
                    ": the kernel's limit, by its launch bounds or its registers, is %u threads in a block",
                    kernels);
    return true;
}

static bool explain_shared(struct text *out, CUfunction function, unsigned bytes)
{
    int allowed;
    unsigned devices = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    unsigned fixed = of_function(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (driver.cuFuncGetAttribute(&allowed, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function) ||
        bytes <= (unsigned)allowed)
        return false;
    if (devices && (uint64_t)bytes + fixed > devices)
        text_format(out, ": with its %u static bytes, that is over the device's limit of %u", fixed, devices);
    else
        text_format(out,
                    ": the kernel's limit is %d bytes; raise cudaFuncAttributeMaxDynamicSharedMemorySize",
                    allowed);
    return true;
}

void launch_limits_explain(struct text *out, void *function, const CUlaunchConfig *config, CUresult result)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    const unsigned grid[] = {config->gridDimX, config->gridDimY, config->gridDimZ};
    const unsigned block[] = {config->blockDimX, config->blockDimY, config->blockDimZ};
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    CUfunction loaded = function;
    int each;
    if (explain_sides(out, "gridDim", grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
        explain_sides(out, "blockDim", block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) ||
        (handles_find(function).is_kernel && driver.cuKernelGetFunction(&loaded, function)) ||
        explain_threads(out, loaded, threads, result) || explain_shared(out, loaded, config->sharedMemBytes))
        return;
    if (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE &&
        !driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, loaded, (int)threads,
                                                            config->sharedMemBytes))
        text_format(out, ": a cooperative launch is limited to the %u blocks that fit on the device at once",
                    each * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    else if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE)
        text_add(
            out,
            ": each side of the grid must be a multiple of the cluster's, which must be the kernel's own "
            "if it has one, and is limited to 8 blocks unless a non-portable size is allowed");
}
