#include "sim/driver/address_space.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_WINDOW (UINT64_C(1) << 40)
#define SMALLEST_WINDOW (UINT64_C(1) << 28)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

enum { FRESH_BYTE = 0xcd, MARGINS_IN_WINDOW = 256 };

struct window {
    struct span bounds;
    struct span_set reserved;
};

/* Device addresses outside their window, which a program asked for, with bytes of their own. Kernels and
 * copies read the list without the lock, so an entry stays for good, and is used again. */
struct outlier {
    struct span span;
    uint64_t bytes;
    atomic_bool is_reserved;
    struct outlier *next;
};

static _Atomic(struct outlier *) outliers;
static struct window device_window, host_window;
static uint64_t bytes_offset; /* from a device address to its bytes */
static unsigned users;

/* Opens with one block of FRESH_BYTE. Mapping that privately fills memory without touching it. */
static int file = -1;
static uint64_t file_size;

static bool map_over(uint64_t address, uint64_t size, int protection, int flags, int fd, uint64_t offset)
{
    return mmap((void *)address, size, protection, flags | MAP_FIXED, fd, (off_t)offset) != MAP_FAILED;
}

/* A block is left unmapped at each end of a window, so that running off it is a fault. */
static bool place_windows(uint64_t size)
{
    void *all = mmap(NULL, 3 * size + BLOCK_BYTES, PROT_NONE, ANONYMOUS, -1, 0);
    if (all == MAP_FAILED)
        return false;
    uint64_t start = align_up((uintptr_t)all, BLOCK_BYTES);
    if (!map_over(start + size, size, READ_WRITE, ANONYMOUS, -1, 0)) {
        munmap(all, 3 * size + BLOCK_BYTES);
        return false;
    }
    device_window.bounds = (struct span){start + BLOCK_BYTES, size - 2 * BLOCK_BYTES};
    host_window.bounds = (struct span){start + 2 * size + BLOCK_BYTES, size - 2 * BLOCK_BYTES};
    bytes_offset = size;
    return true;
}

static bool create_file(void)
{
    file = memfd_create("simulated device memory", MFD_CLOEXEC);
    file_size = BLOCK_BYTES;
    if (file < 0 || ftruncate(file, BLOCK_BYTES) != 0)
        return false;
    void *block = mmap(NULL, BLOCK_BYTES, READ_WRITE, MAP_SHARED, file, 0);
    if (block == MAP_FAILED)
        return false;
    memset(block, FRESH_BYTE, BLOCK_BYTES);
    return munmap(block, BLOCK_BYTES) == 0;
}

CUresult address_space_init(void)
{
    REQUIRE(create_file(), OPERATING_SYSTEM);
    for (uint64_t size = LARGEST_WINDOW; size >= SMALLEST_WINDOW; size /= 2)
        if (place_windows(size))
            return CUDA_SUCCESS;
    complain("cannot reserve addresses for device memory; raise `ulimit -v`");
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static bool is_device_address(uint64_t address)
{
    return span_holds(device_window.bounds, address, 1);
}

bool address_space_reserve(struct span *span, uint64_t alignment, bool host_visible)
{
    struct window *window = host_visible ? &host_window : &device_window;
    if (alignment > window->bounds.size)
        return false;
    /* Another process's windows may lie only a little off, and it cannot reserve across the edge of one. */
    uint64_t margin = bytes_offset / MARGINS_IN_WINDOW / BLOCK_BYTES * BLOCK_BYTES;
    struct span usual = {window->bounds.address + margin, window->bounds.size - margin};
    span->address = span_find_room(&window->reserved, usual, span->size, alignment);
    return span->address && span_insert(&window->reserved, span);
}

static struct outlier *outlier_in(uint64_t address, uint64_t size)
{
    struct outlier *outlier = outliers;
    while (outlier && !(outlier->is_reserved && address < span_end(outlier->span) &&
                        outlier->span.address < address + size))
        outlier = outlier->next;
    return outlier;
}

static bool is_in_windows(uint64_t address)
{
    return address >= device_window.bounds.address - BLOCK_BYTES &&
           address < span_end(host_window.bounds) + BLOCK_BYTES;
}

static bool add_outlier(struct span span)
{
    struct outlier *outlier = outliers;
    while (outlier && (outlier->span.address != span.address || outlier->span.size != span.size))
        outlier = outlier->next;
    if (outlier) {
        outlier->is_reserved = true;
        return true;
    }
    void *bytes = mmap(NULL, span.size, READ_WRITE, ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    if (!(outlier = malloc(sizeof *outlier))) {
        munmap(bytes, span.size);
        return false;
    }
    *outlier = (struct outlier){span, (uintptr_t)bytes, true, outliers};
    outliers = outlier;
    return true;
}

static bool take_from_host(struct span span)
{
    void *taken = mmap((void *)span.address, span.size, PROT_NONE, ANONYMOUS, -1, 0);
    if (taken != MAP_FAILED && (uintptr_t)taken != span.address)
        munmap(taken, span.size);
    return (uintptr_t)taken == span.address;
}

static bool take_from_window(struct window *window, struct span *span)
{
    return !span_find(&window->reserved, span->address, span->size) && span_insert(&window->reserved, span);
}

bool address_space_reserve_at(struct span *span)
{
    if (span_holds(device_window.bounds, span->address, span->size))
        return take_from_window(&device_window, span);
    /* A copy may run from one reservation into the next, which it cannot if their bytes are apart. */
    if (span_end(*span) < span->address || outlier_in(span->address - 1, span->size + 2))
        return false;
    struct span bytes_window = {device_window.bounds.address + bytes_offset, device_window.bounds.size};
    bool is_taken = span_holds(host_window.bounds, span->address, span->size)
                        ? take_from_window(&host_window, span)
                        : span_holds(bytes_window, span->address, span->size) || take_from_host(*span);
    if (!is_taken || add_outlier(*span))
        return is_taken;
    address_space_release(span);
    return false;
}

void address_space_release(struct span *span)
{
    struct outlier *outlier = outlier_in(span->address, 1);
    if (outlier)
        outlier->is_reserved = false;
    if (!is_in_windows(span->address))
        munmap((void *)span->address, span->size);
    else if (is_device_address(span->address) || span_holds(host_window.bounds, span->address, 1))
        span_remove(is_device_address(span->address) ? &device_window.reserved : &host_window.reserved, span);
}

bool address_space_owns(uint64_t address)
{
    return is_in_windows(address) || outlier_in(address, 1);
}

void *address_space_bytes(uint64_t address)
{
    const struct outlier *outlier = outlier_in(address, 1);
    if (outlier)
        return (void *)(outlier->bytes + (address - outlier->span.address));
    return (void *)(is_device_address(address) ? address + bytes_offset : address);
}

bool address_space_commit(struct span span)
{
    if (!is_device_address(span.address))
        return map_over(span.address, span.size, READ_WRITE, ANONYMOUS, -1, 0);
    for (uint64_t address = span.address; address < span_end(span); address += BLOCK_BYTES)
        if (!map_over(address + bytes_offset, BLOCK_BYTES, READ_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0))
            return false;
    return true;
}

/* The host faults on freed pinned memory, as with a GPU, unless a running kernel could be the one to. */
void address_space_decommit(struct span span)
{
    int protection =
        is_device_address(span.address) || outlier_in(span.address, 1) || users > 0 ? READ_WRITE : PROT_NONE;
    map_over((uintptr_t)address_space_bytes(span.address), span.size, protection, ANONYMOUS, -1, 0);
}

void address_space_begin_use(void)
{
    users++;
}

void address_space_end_use(void)
{
    users--;
}

bool address_space_is_in_use(void)
{
    return users > 0;
}

bool address_space_create_shared(uint64_t size, struct backing *backing)
{
    if (ftruncate(file, (off_t)(file_size + size)) != 0)
        return false;
    *backing = (struct backing){file, file_size, size};
    file_size += size;
    /* Only the first block is marked, since the rest would cost memory that may never be used. */
    off_t from = 0, to = (off_t)backing->offset;
    return copy_file_range(file, &from, file, &to, BLOCK_BYTES, 0) != 0;
}

bool address_space_create_file(uint64_t size, struct backing *backing)
{
    int own = memfd_create("simulated shared memory", MFD_CLOEXEC);
    if (own < 0)
        return false;
    if (ftruncate(own, (off_t)size) != 0) {
        close(own);
        return false;
    }
    *backing = (struct backing){own, 0, size};
    return true;
}

static bool write_all(int to, const char *bytes, uint64_t size)
{
    for (ssize_t written; size > 0; bytes += written, size -= (uint64_t)written)
        if ((written = write(to, bytes, size)) <= 0)
            return false;
    return true;
}

bool address_space_share(struct span span, struct backing *backing)
{
    struct backing made;
    if (!address_space_create_file(span.size, &made))
        return false;
    if (!write_all(made.file, address_space_bytes(span.address), span.size) ||
        !address_space_map_shared(span, made)) {
        address_space_destroy_shared(made);
        return false;
    }
    *backing = made;
    return true;
}

bool address_space_map_shared(struct span span, struct backing backing)
{
    return map_over((uintptr_t)address_space_bytes(span.address), span.size, READ_WRITE, MAP_SHARED,
                    backing.file, backing.offset);
}

void address_space_destroy_shared(struct backing backing)
{
    if (backing.size && backing.file != file)
        close(backing.file);
    else if (backing.size)
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)backing.offset,
                  (off_t)backing.size);
}
