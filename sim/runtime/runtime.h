/* A small CUDA runtime for the simulator. It reaches the driver as NVIDIA's does, through dlopen(), dlsym()
 * and cuGetProcAddress, so that a preloaded library sees the same traffic. */
#pragma once

#include "core/base/util.h"
#include "sim/entry_point.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

/* RUNTIME_MAJOR comes from the build, and 12.9 was the last of CUDA 12. */
enum { RUNTIME_VERSION = RUNTIME_MAJOR == 12 ? 12090 : CUDART_VERSION };

/* The implementations of the exported calls. */
#define CALL(name, needs, function, ...) cudaError_t function TYPE_LIST(__VA_ARGS__);
#define FORWARD(...)
#define TWIN(twin, kind, ...) kind(__VA_ARGS__)
#define LACK(name)
#include "sim/runtime/calls.def"
#undef CALL
#undef FORWARD
#undef TWIN
#undef LACK

/* The driver's entry points for one kind of default stream. */
struct driver {
#define X(name, version) PFN_##name##_v##version name;
#include "sim/runtime/driver_calls.def"
#undef X

#define CALL(...)
#define FORWARD(name, ...) void *for_##name;
#define TWIN(twin, kind, ...) kind(__VA_ARGS__)
#define LACK(name)
#include "sim/runtime/calls.def"
#undef CALL
#undef FORWARD
#undef TWIN
#undef LACK
};

/* Those for the call in progress. */
extern _Thread_local const struct driver *driver;
/* The two APIs number their errors alike. */
#define DRIVER(name, ...) ((cudaError_t)driver->name(__VA_ARGS__))

enum needs { NEEDS_NOTHING, NEEDS_DRIVER, NEEDS_CONTEXT, NEEDS_CONTEXT_OR_EXIT };

cudaError_t runtime_enter(enum needs needs, bool per_thread_default);
/* Keeps a failure for cudaGetLastError(), and returns it. */
cudaError_t error_note(cudaError_t result);

cudaError_t device_get_properties(struct cudaDeviceProp *out, int device);
/* Makes the thread's device's primary context current, unless a context is. */
cudaError_t device_enter_context(void);
cudaError_t device_primary_context(int device, CUcontext *context);

/* `function` is a kernel's host-side address, or a handle already. Loads its library at the first use. */
cudaError_t registry_find_kernel(const void *function, CUkernel *kernel);
/* The same for a kernel that is to be launched, which is named if it cannot run. */
cudaError_t registry_find_launched(const void *function, CUkernel *kernel);
/* The reverse; NULL if the program did not register it. */
const void *registry_host_address(CUkernel kernel);
cudaError_t registry_find_variable(const void *host_address, CUdeviceptr *address, size_t *size);

/* Where a copy to or from a symbol starts. `host_kind` is the one direction with the host on its other side.
 */
cudaError_t copy_locate_symbol(const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind,
                               enum cudaMemcpyKind host_kind, void **pointer);
cudaError_t copy_translate(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *params);
/* Makes each side that has an array a copy of that array. */
cudaError_t copy_use_arrays(CUDA_MEMCPY3D *params, cudaArray_const_t to, cudaArray_const_t from);
/* 1 for NULL. */
cudaError_t array_element_bytes(cudaArray_const_t array, size_t *size);
struct cudaMemcpy3DParms copy_translate_back(const CUDA_MEMCPY3D *params);
struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                      size_t width, size_t height, enum cudaMemcpyKind kind);

#define REQUIRE(condition, error)    \
    do {                             \
        if (!(condition))            \
            return cudaError##error; \
    } while (0)
