/* What the host code that nvcc generates calls. */
#pragma once

#include "sim/runtime/runtime.h"

EXPORT void **__cudaRegisterFatBinary(void *wrapper);
EXPORT void __cudaRegisterFatBinaryEnd(void **handle);
EXPORT void __cudaUnregisterFatBinary(void **handle);
/* More arguments follow in these three, which nothing needs. */
EXPORT void __cudaRegisterFunction(void **handle, const void *host_address, char *unused, const char *name);
EXPORT void __cudaRegisterVar(void **handle, const void *host_address, char *unused, const char *name);
EXPORT void __cudaRegisterManagedVar(void **handle, void **host_pointer, char *unused, const char *name);
EXPORT char __cudaInitModule(void **handle);

EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream);
EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                              cudaStream_t *stream);
EXPORT cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_address);
