/* PyTorch's caching allocator, in libc10_cuda.so, calls c10::reportMemoryUsageToProfiler(), in libc10.so,
 * with each block that it gives out or takes back. A preloaded function of that name hears of them all. */
#include "preload/driver.h"
#include "preload/memory/pools.h"

#include <dlfcn.h>
#include <errno.h>

enum { DEVICE_TYPE_CUDA = 1 };

/* `device` is a c10::Device, which travels in a register with its type in the low byte. */
typedef void reporter(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device);

static void *find_in(const char *library, const char *name)
{
    void *handle = library && *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? real_dlsym(handle, name) : NULL;
}

/* Python loads extensions with RTLD_LOCAL, where RTLD_NEXT does not look. The library stays open, so that the
 * function stays too. */
static reporter *find_original(const char *name, const void *caller, const void *ours)
{
    Dl_info object;
    void *found = real_dlsym(RTLD_NEXT, name);
    if (!found && dladdr(caller, &object))
        found = find_in(object.dli_fname, name);
    if (!found || found == ours)
        found = find_in("libc10.so", name);
    dlerror();
    return found;
}

static void note(void *block, int64_t change, uint64_t device)
{
    if ((uint8_t)device != DEVICE_TYPE_CUDA || !block || !pools_are_tracked())
        return;
    int saved_errno = errno;
    if (change > 0)
        pools_note_cached_block((uintptr_t)block, change);
    else if (change < 0)
        pools_note_cached_free((uintptr_t)block);
    errno = saved_errno;
}

#define STAND_IN(function, name)                                                                   \
    EXPORTED reporter function __asm__(name);                                                      \
    void function(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device) \
    {                                                                                              \
        static _Atomic(reporter *) original;                                                       \
        if (!original)                                                                             \
            original = find_original(name, __builtin_return_address(0), function);                 \
        note(block, change, device);                                                               \
        if (original)                                                                              \
            original(block, change, allocated, reserved, device);                                  \
    }

/* Older releases have signed totals. */
STAND_IN(torch_report, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
STAND_IN(torch_report_signed, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE")
