/* Answers questions about memory as the driver would without guards, shadows and the quarantine. */
#include "preload/memory/hooks.h"
#include "preload/memory/shortage.h"
#include "preload/process.h"

CUdeviceptr as_unchecked(CUdeviceptr address)
{
    static const char unknown_to_the_driver;
    HOLD(state_lock);
    const struct allocation *found = allocations_root_or_guard(&process.allocations, address);
    bool is_ours = found && (found->is_held || address >= allocation_end(found));
    return is_ours ? (uintptr_t)&unknown_to_the_driver : address;
}

/* 0 if it has no guard. */
static uint64_t size_without_guard(CUdeviceptr address)
{
    HOLD(state_lock);
    const struct allocation *found = allocations_holding(&process.allocations, address);
    return found && found->guard ? found->size : 0;
}

CUresult got_size(CUresult result, size_t *size, CUdeviceptr address)
{
    uint64_t asked_for = result == CUDA_SUCCESS && size ? size_without_guard(address) : 0;
    if (asked_for)
        *size = asked_for;
    return result;
}

CUresult got_attributes(CUresult result, unsigned count, const CUpointer_attribute *which, void **data,
                        CUdeviceptr address)
{
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++)
        if (which[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            got_size(result, data[i], address);
    return result;
}

/* The driver takes only the whole of a managed allocation, which 0 stands for. */
size_t length_to_attach(CUdeviceptr address, size_t length)
{
    return length == size_without_guard(address) ? 0 : length;
}

CUresult hook_get_free_memory(const struct call *call, size_t *free_bytes, size_t *total_bytes)
{
    __typeof__(cuMemGetInfo) *real = call->real;
    CUresult result = real(free_bytes, total_bytes);
    if (result == CUDA_SUCCESS && free_bytes)
        note_free_bytes_told(*free_bytes += shortage_spare_bytes());
    return result;
}
