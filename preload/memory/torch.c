/* Follows PyTorch's caching allocator, by standing in for functions that its libraries call in one another.
 *
 * The allocator tells the profiler of each block that it gives out or takes back, with the size rounded up.
 * The size that was asked for is known to the two callers that make or resize a tensor's storage. */
#include "preload/driver.h"
#include "preload/memory/pools.h"
#include "preload/memory/shadow.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

enum { DEVICE_TYPE_CUDA = 1 };

/* A c10::Device travels in a register, with its type in the low byte and its index in the next. */
typedef void reporter(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device);

/* The block that this thread was given last, until its exact size is known. */
static _Thread_local struct block {
    uint64_t base, size;
} latest;

static void *find_in(const char *library, const char *name)
{
    void *handle = library && *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? real_dlsym(handle, name) : NULL;
}

/* Python loads extensions with RTLD_LOCAL, where RTLD_NEXT does not look. The library stays open, so that the
 * function stays too. */
static void *find_original(const char *name, const char *library, const void *caller, const void *ours)
{
    Dl_info object;
    void *found = real_dlsym(RTLD_NEXT, name);
    if (!found && dladdr(caller, &object))
        found = find_in(object.dli_fname, name);
    if (!found || found == ours)
        found = find_in(library, name);
    dlerror();
    return found;
}

/* PyTorch's own function `name`, of the same type as `ours`; or NULL. After a tail call, only `library`
 * tells where it is. */
#define ORIGINAL(ours, name, library)                                                   \
    ({                                                                                  \
        static _Atomic(__typeof__(ours) *) original;                                    \
        if (!original)                                                                  \
            original = find_original(name, library, __builtin_return_address(0), ours); \
        (__typeof__(ours) *)original;                                                   \
    })

/* ---- Blocks ---- */

struct c10_stream {
    uint64_t device, id;
};

static struct c10_stream (*current_stream)(int8_t device);
static CUstream (*handle_of)(const struct c10_stream *stream);

static void find_stream_functions(void)
{
    current_stream = find_in("libc10_cuda.so", "_ZN3c104cuda20getCurrentCUDAStreamEa");
    handle_of = find_in("libc10_cuda.so", "_ZNK3c104cuda10CUDAStream6streamEv");
    dlerror();
}

/* The block's last owner may still be at work in the current stream, which is the one that it is given out
 * for. */
static void make_unwritten(struct block block, int8_t device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!shadow_owner(block.base) || pthread_once(&once, find_stream_functions) || !current_stream ||
        !handle_of)
        return;
    struct c10_stream stream = current_stream(device);
    shadow_clear(block.base, block.size, handle_of(&stream));
}

static void note(void *block, int64_t change, uint64_t device)
{
    if ((uint8_t)device != DEVICE_TYPE_CUDA || !block || !pools_are_tracked())
        return;
    int saved_errno = errno;
    if (change > 0) {
        latest = (struct block){(uintptr_t)block, change};
        pools_note_cached_block(latest.base, latest.size);
        make_unwritten(latest, (int8_t)(device >> 8));
    } else if (change < 0) {
        pools_note_cached_free((uintptr_t)block);
    }
    errno = saved_errno;
}

#define REPORTER(function, name)                                                                   \
    EXPORTED reporter function __asm__(name);                                                      \
    void function(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device) \
    {                                                                                              \
        reporter *report = ORIGINAL(function, name, "libc10.so");                                  \
        note(block, change, device);                                                               \
        if (report)                                                                                \
            report(block, change, allocated, reserved, device);                                    \
    }

/* Older releases have signed totals. */
REPORTER(torch_report, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
REPORTER(torch_report_signed, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE")

/* ---- Exact sizes ---- */

/* A c10::StorageImpl has this after its reference counts, which take one word or two. */
struct storage_data {
    uint64_t data, deleter, owner, device, size;
};

/* Only a storage that owns the block counts, and one of another layout does not look like that. */
static void take_size(const uint64_t *storage)
{
    struct block block = latest;
    latest.base = 0;
    for (int word = 2; block.base && storage && word <= 3; word++) {
        const struct storage_data *own = (const struct storage_data *)(storage + word);
        if (own->data != block.base || own->owner != block.base || (uint8_t)own->device != DEVICE_TYPE_CUDA)
            continue;
        int saved_errno = errno;
        if (own->size && own->size < block.size)
            pools_resize_block(NULL, block.base, own->size);
        errno = saved_errno;
    }
}

#define MAKE_TENSOR "_ZN3c1010TensorImplC1EONS_7StorageENS_14DispatchKeySetEN6caffe28TypeMetaE"
EXPORTED void torch_make_tensor(void *tensor, void **storage, uint64_t keys,
                                uint64_t type) __asm__(MAKE_TENSOR);

void torch_make_tensor(void *tensor, void **storage, uint64_t keys, uint64_t type)
{
    take_size(*storage);
    ORIGINAL(torch_make_tensor, MAKE_TENSOR, "libc10.so")(tensor, storage, keys, type);
}

#define RESIZE_STORAGE "_ZN2at6native17resize_bytes_cudaEPN3c1011StorageImplEm"
EXPORTED void torch_resize_storage(void *storage, size_t size) __asm__(RESIZE_STORAGE);

void torch_resize_storage(void *storage, size_t size)
{
    ORIGINAL(torch_resize_storage, RESIZE_STORAGE, "libtorch_cuda.so")(storage, size);
    take_size(storage);
}
