#include "preload/inspect/scanner.h"

#include "preload/process.h"

#include <utlist.h>

enum { SLOTS = 1 << 14, MAX_DEVICES = 64, KEPT_BYTES = 64 << 20 };

extern const unsigned char device_scan_ptx[];

struct scanner {
    CUcontext context;
    CUdevice device;
    bool is_broken;
    CUfunction mark, scan, merge;
    CUmemoryPool pool; /* may be NULL */
    struct scan_result *slots;
    CUdeviceptr slots_address;
    uint32_t free_count;
    uint16_t free_slots[SLOTS];
    struct scanner *next;
};

/* Changed under both locks. */
static struct scanner *scanners;

/* A pool outlives the contexts of its device. */
static CUmemoryPool pool_of(CUdevice device)
{
    static CUmemoryPool pools[MAX_DEVICES];
    if (device >= MAX_DEVICES || pools[device])
        return device < MAX_DEVICES ? pools[device] : NULL;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemoryPool pool;
    if (driver.cuMemPoolCreate(&pool, &properties))
        return NULL;
    /* One of the program's streams must never wait for another because of us. */
    driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0});
    driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){KEPT_BYTES});
    return pools[device] = pool;
}

static bool load(struct scanner *scanner, struct diag *diag)
{
    struct context *context = context_get(diag);
    if (!context)
        return false;
    CUmodule module;
    CUresult result;
    if ((result = driver.cuModuleLoadDataEx(&module, device_scan_ptx, 0, NULL, NULL)) ||
        (result = driver.cuModuleGetFunction(&scanner->mark, module, "gpudbg_mark")) ||
        (result = driver.cuModuleGetFunction(&scanner->scan, module, "gpudbg_scan")) ||
        (result = driver.cuModuleGetFunction(&scanner->merge, module, "gpudbg_merge")))
        return diag_fail(diag, "the driver could not load its kernels: %s", driver_error_name(result));
    scanner->device = context->device;
    scanner->pool = pool_of(context->device);
    for (; scanner->free_count < SLOTS; scanner->free_count++)
        scanner->free_slots[scanner->free_count] = scanner->free_count;
    scanner->slots = context_pin(context, SLOTS * sizeof *scanner->slots, &scanner->slots_address, diag);
    return scanner->slots;
}

struct scanner *scanner_find(CUcontext context)
{
    struct scanner *scanner;
    LL_SEARCH_SCALAR(scanners, scanner, context, context);
    return scanner;
}

static struct scanner *known_scanner(CUcontext context)
{
    HOLD(state_lock);
    return scanner_find(context);
}

static struct scanner *add_scanner(CUcontext context)
{
    HOLD(device_lock);
    struct scanner *scanner = known_scanner(context);
    if (scanner || !(scanner = calloc(1, sizeof *scanner)))
        return scanner;
    struct diag diag;
    scanner->context = context;
    if ((scanner->is_broken = !load(scanner, &diag)))
        process_say(LEVEL_WARN, "the inspector cannot scan buffers: %s", diag.message);
    HOLD(state_lock);
    LL_PREPEND(scanners, scanner);
    return scanner;
}

struct scanner *scanner_current(void)
{
    CUcontext context = driver_context();
    struct scanner *scanner = known_scanner(context);
    if (!scanner && context)
        scanner = add_scanner(context);
    return scanner && !scanner->is_broken ? scanner : NULL;
}

void scanner_drop(struct scanner *scanner)
{
    LL_DELETE(scanners, scanner);
    free(scanner);
}

struct scan_result *scanner_take_slot(struct scanner *scanner)
{
    if (!scanner->free_count)
        return NULL;
    struct scan_result *slot = &scanner->slots[scanner->free_slots[--scanner->free_count]];
    slot->is_ready = false;
    return slot;
}

void scanner_return_slot(struct scanner *scanner, struct scan_result *slot)
{
    scanner->free_slots[scanner->free_count++] = slot - scanner->slots;
}

static bool is_mapped_for(CUdevice device, uint64_t address)
{
    unsigned long long flags = 0;
    return !driver.cuMemGetAccess(&flags, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}, address) &&
           flags;
}

bool scanner_reaches(const struct scanner *scanner, const struct allocation *root, uint64_t base,
                     uint64_t size)
{
    int device = -1;
    CUdeviceptr alias = 0;
    switch (root->kind) {
    case ALLOCATION_MANAGED:
    case ALLOCATION_PINNED:
        return true;
    case ALLOCATION_REGISTERED:
        return !driver.cuPointerGetAttribute(&alias, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, base) &&
               alias == base;
    case ALLOCATION_MAPPED:
        return is_mapped_for(scanner->device, base) && is_mapped_for(scanner->device, base + size - 1);
    case ALLOCATION_POOLED:
    case ALLOCATION_GRAPH:
        return !driver.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, base) &&
               device == scanner->device;
    default:
        return root->context == scanner->context;
    }
}

static CUdeviceptr borrow(const struct scanner *scanner, size_t size, CUstream stream)
{
    CUdeviceptr address;
    return scanner->pool && !driver.cuMemAllocFromPoolAsync(&address, size, scanner->pool, stream) ? address
                                                                                                   : 0;
}

void scanner_free_marks(CUdeviceptr marks, CUstream stream)
{
    if (marks)
        driver.cuMemFreeAsync(marks, stream);
}

static struct scan_request new_request(uint64_t base, const struct layout *layout, CUdeviceptr marks)
{
    uint64_t blocks = layout->count / SCAN_THREADS / SCAN_ELEMENTS_PER_THREAD + 1;
    return (struct scan_request){base, layout->count, element_format(layout->type), marks,
                                 .blocks = blocks < SCAN_MOST_BLOCKS ? blocks : SCAN_MOST_BLOCKS};
}

static bool send(CUfunction kernel, uint32_t blocks, struct scan_request *request, CUstream stream)
{
    return driver.cuLaunchKernel(kernel, blocks, 1, 1, SCAN_THREADS, 1, 1, 0, stream, (void *[]){request},
                                 NULL) == CUDA_SUCCESS;
}

CUdeviceptr scanner_mark(const struct scanner *scanner, uint64_t base, const struct layout *layout,
                         CUstream stream)
{
    struct scan_request request = new_request(base, layout, borrow(scanner, layout->count + 1, stream));
    if (!request.marks || send(scanner->mark, request.blocks, &request, stream))
        return request.marks;
    scanner_free_marks(request.marks, stream);
    return 0;
}

bool scanner_scan(const struct scanner *scanner, uint64_t base, const struct layout *layout,
                  CUdeviceptr marks, struct scan_result *slot, CUstream stream)
{
    struct scan_request request = new_request(base, layout, marks);
    request.result = scanner->slots_address + (slot - scanner->slots) * sizeof *slot;
    if (request.blocks > 1)
        request.partials = borrow(scanner, request.blocks * sizeof(struct scan_sums), stream);
    if (!request.partials)
        return send(scanner->scan, 1, &request, stream);
    bool is_sent =
        send(scanner->scan, request.blocks, &request, stream) && send(scanner->merge, 1, &request, stream);
    driver.cuMemFreeAsync(request.partials, stream);
    return is_sent;
}
