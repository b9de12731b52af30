/* Shadows come from memory pools of gpudbg's own, because freeing those never waits for a kernel. */
#include "preload/memory/shadow.h"

#include "preload/completion.h"
#include "preload/memory/hooks.h"
#include "preload/process.h"

#include <stdatomic.h>
#include <time.h>
#include <utlist.h>

enum { MAX_DEVICES = 64, ALIGNMENT = 256, KEPT_BYTES = 64 << 20, MAX_SLICES = 64, WRITTEN = 0xff };

struct retired {
    uint64_t shadow;
    struct retired *next;
};

static _Atomic(CUmemoryPool) pools[MAX_DEVICES];
static atomic_long lacking;
/* Held for reading while a mark is on its way to a stream, so that its shadow is not freed under it. */
static pthread_rwlock_t marking = PTHREAD_RWLOCK_INITIALIZER;
/* Under the state lock. */
static struct retired *retired;
static uint64_t distrusted_up_to; /* an allocation's number */

static bool is_on(void)
{
    return process.options.checks & CHECK_INIT;
}

/* ---- Making and freeing ---- */

void shadows_share(void)
{
    for (int device = 0; device < MAX_DEVICES; device++) {
        for (const struct context *context = contexts; context && pools[device]; context = context->next) {
            /* If they cannot be peers, then neither can it reach the memory that these are shadows of. */
            CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, context->device},
                                      CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
            if (context->device != device)
                driver.cuMemPoolSetAccess(pools[device], &access, 1);
        }
    }
}

static CUmemoryPool pool_of(CUdevice device)
{
    if (device >= MAX_DEVICES || pools[device])
        return device < MAX_DEVICES ? pools[device] : NULL;
    HOLD(device_lock);
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemoryPool pool;
    if (pools[device] || driver.cuMemPoolCreate(&pool, &properties))
        return pools[device];
    /* Our stream must never wait for one of the program's. */
    driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0});
    driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){KEPT_BYTES});
    pools[device] = pool;
    shadows_share();
    return pool;
}

void shadow_free(uint64_t shadow)
{
    if (!shadow)
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    driver.cuMemFree(shadow);
}

void shadow_free_in_stream(uint64_t shadow, CUstream stream)
{
    if (shadow)
        driver.cuMemFreeAsync(shadow, stream);
}

void shadow_distrust_one(struct allocation *allocation)
{
    if (!allocation || !allocation->written)
        return;
    allocation->written = 0;
    allocations_refresh(&process.allocations, allocation);
}

void shadow_retire(struct allocation *allocation)
{
    shadow_distrust_one(allocation);
    struct retired *added = allocation->shadow ? malloc(sizeof *added) : NULL;
    if (!added)
        return;
    added->shadow = allocation->shadow;
    allocation->shadow = 0;
    LL_PREPEND(retired, added);
}

static struct retired *take_retired(void)
{
    HOLD(state_lock);
    struct retired *taken = retired;
    retired = NULL;
    return taken;
}

static void free_retired(struct retired *list)
{
    struct retired *each, *next;
    LL_FOREACH_SAFE (list, each, next) {
        shadow_free(each->shadow);
        free(each);
    }
}

void shadow_make(struct allocation *wanted)
{
    if (!is_on())
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    const struct context *context = context_current();
    CUmemoryPool pool = context ? pool_of(context->device) : NULL;
    free_retired(take_retired());
    CUdeviceptr shadow = 0;
    size_t size = align_up(wanted->base % ALIGNMENT + wanted->size, ALIGNMENT);
    if (!pool || driver.cuMemAllocFromPoolAsync(&shadow, size, pool, context->stream) ||
        driver.cuMemsetD8Async(shadow, 0, size, context->stream) ||
        driver.cuStreamSynchronize(context->stream)) {
        wanted->lacks_shadow = true;
        shadow_free(shadow);
    } else {
        wanted->shadow = shadow;
        wanted->shadow_device = context->device;
        wanted->written = shadow + wanted->base % ALIGNMENT;
    }
}

void shadow_count_lack(const struct allocation *allocation, int sign)
{
    lacking += allocation->lacks_shadow ? sign : 0;
}

bool shadows_are_lacking(void)
{
    return lacking > 0;
}

/* ---- Marking ---- */

static struct allocation trusted_at(uint64_t address)
{
    HOLD(state_lock);
    const struct allocation *found = allocations_holding(&process.allocations, address);
    return found && found->written ? *found : (struct allocation){0};
}

uint64_t shadow_owner(uint64_t address)
{
    return is_on() ? trusted_at(address).number : 0;
}

uint64_t shadow_distance(uint64_t address)
{
    HOLD(state_lock);
    const struct range_table *table = &process.allocations.table;
    const struct range_node *node =
        address && table->nodes ? &table->nodes[range_table_find(table, address)] : NULL;
    return node && node->base == address && node->written ? node->written - node->base : 0;
}

/* 0 unless it is one row, in a trusted shadow on this device. */
static CUdeviceptr marks_of_row(const struct box *box)
{
    struct allocation owner = trusted_at(box->address);
    CUdevice device;
    bool is_usable = owner.written && box->rows * box->slices == 1 &&
                     allocation_holds(&owner, box->address, box->width) && !driver.cuCtxGetDevice(&device) &&
                     device == owner.shadow_device;
    return is_usable ? owner.written + (box->address - owner.base) : 0;
}

bool shadow_copy(const struct transfer *transfer, CUstream stream)
{
    pthread_rwlock_rdlock(&marking);
    CUdeviceptr from = marks_of_row(&transfer->from), to = marks_of_row(&transfer->to);
    bool is_copied = from && to && !driver.cuMemcpyDtoDAsync(to, from, transfer->to.width, stream);
    pthread_rwlock_unlock(&marking);
    return is_copied;
}

/* Marks the gaps between rows too, where it must. */
static CUresult fill(CUdeviceptr start, const struct box *box, CUstream stream)
{
    bool is_exact = box->slices <= MAX_SLICES && box->rows * box->slices > 1;
    for (uint64_t slice = 0; is_exact && slice < box->slices; slice++) {
        CUdeviceptr at = start + slice * box->slice_pitch;
        is_exact =
            !(box->rows > 1 ? driver.cuMemsetD2D8Async(at, box->pitch, WRITTEN, box->width, box->rows, stream)
                            : driver.cuMemsetD8Async(at, WRITTEN, box->width, stream));
    }
    return is_exact ? CUDA_SUCCESS : driver.cuMemsetD8Async(start, WRITTEN, box_extent(box), stream);
}

static struct context context_on(CUdevice device)
{
    HOLD(state_lock);
    const struct context *context;
    LL_SEARCH_SCALAR(contexts, context, device, device);
    return context ? *context : (struct context){0};
}

static CUresult fill_now(CUdeviceptr start, const struct box *box, CUdevice device)
{
    struct context context = context_on(device);
    if (!context.handle)
        return CUDA_ERROR_INVALID_CONTEXT;
    AUTO_VISIT struct visit visit = driver_visit(context.handle);
    CUresult result = fill(start, box, context.stream);
    return result ? result : driver.cuStreamSynchronize(context.stream);
}

static bool try_marking(const struct box *box, const CUstream *stream)
{
    struct allocation owner = trusted_at(box->address);
    if (!owner.written || !box_extent(box))
        return true;
    if (!allocation_holds(&owner, box->address, box_extent(box)))
        return false;
    CUdeviceptr start = owner.written + (box->address - owner.base);
    CUdevice device;
    if (stream && !driver.cuCtxGetDevice(&device) && device == owner.shadow_device)
        return !fill(start, box, *stream);
    return !fill_now(start, box, owner.shadow_device);
}

static void mark(const struct box *box, const CUstream *stream)
{
    if (!is_on())
        return;
    pthread_rwlock_rdlock(&marking);
    bool is_marked = try_marking(box, stream);
    pthread_rwlock_unlock(&marking);
    if (!is_marked)
        shadow_distrust(box->address);
}

void shadow_mark(const struct box *box, CUstream stream)
{
    mark(box, &stream);
}

void shadow_mark_now(const struct box *box)
{
    mark(box, NULL);
}

void shadow_clear(uint64_t address, uint64_t size, CUstream stream)
{
    struct box box = box_of_rows(address, 0, size, 1);
    pthread_rwlock_rdlock(&marking);
    CUdeviceptr marks = captures_are_open() ? 0 : marks_of_row(&box);
    /* If this fails, the bytes only go on counting as written. */
    if (marks)
        driver.cuMemsetD8Async(marks, 0, size, stream);
    pthread_rwlock_unlock(&marking);
}

/* ---- Giving up ---- */

void shadow_distrust(uint64_t address)
{
    HOLD(state_lock);
    shadow_distrust_one(allocations_holding(&process.allocations, address));
}

CUresult exported(CUresult result, CUdeviceptr address)
{
    if (result == CUDA_SUCCESS)
        shadow_distrust(address);
    return result;
}

/* The list is in order of number, so each allocation is visited only once. */
void shadows_distrust_all(void)
{
    if (!is_on())
        return;
    HOLD(state_lock);
    struct allocation *live = process.allocations.live;
    for (struct allocation *each = live ? live->prev : NULL; each; each = each == live ? NULL : each->prev) {
        if (each->number && each->number <= distrusted_up_to)
            break;
        shadow_distrust_one(each);
    }
    distrusted_up_to = process.allocations.numbered;
}

static bool is_stale(const struct allocation *allocation)
{
    return allocation && allocation->shadow && !allocation->written && allocation->number <= distrusted_up_to;
}

bool shadow_is_stale(uint64_t address)
{
    HOLD(state_lock);
    return is_stale(allocations_holding(&process.allocations, address));
}

bool shadows_are_stale(void)
{
    if (!is_on())
        return false;
    HOLD(state_lock);
    for (const struct allocation *each = process.allocations.live; each && each->number <= distrusted_up_to;
         each = each->next)
        if (is_stale(each))
            return true;
    return false;
}

void shadows_distrust_kind(enum allocation_kind kind)
{
    HOLD(state_lock);
    for (struct allocation *each = process.allocations.live; each && is_on(); each = each->next)
        if (each->kind == kind)
            shadow_distrust_one(each);
}

/* ---- Running out of memory ---- */

static uint64_t reserved_by(CUmemoryPool pool)
{
    cuuint64_t bytes = 0;
    return pool && !driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes) ? bytes
                                                                                                     : 0;
}

uint64_t shadows_bytes(void)
{
    CUdevice device;
    return is_on() && !driver.cuCtxGetDevice(&device) && device < MAX_DEVICES ? reserved_by(pools[device])
                                                                              : 0;
}

static bool trim_pools(void)
{
    bool has_shrunk = false;
    for (int device = 0; device < MAX_DEVICES; device++) {
        uint64_t before = reserved_by(pools[device]);
        has_shrunk |=
            before && !driver.cuMemPoolTrimTo(pools[device], 0) && reserved_by(pools[device]) < before;
    }
    return has_shrunk;
}

/* Gives whether any is left. */
static bool distrust_for_room(bool retires)
{
    HOLD(state_lock);
    bool has_any = false;
    for (struct allocation *each = process.allocations.live; each; each = each->next) {
        has_any |= each->shadow != 0;
        if (each->written) {
            each->lacks_shadow = true;
            shadow_count_lack(each, 1);
        }
        if (retires)
            shadow_retire(each);
        else
            shadow_distrust_one(each);
    }
    return has_any;
}

/* Kernels and marks that are queued may use the shadows still. */
static bool wait_for_users(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + 2};
    if (pthread_rwlock_timedwrlock(&marking, &deadline) != 0)
        return false;
    pthread_rwlock_unlock(&marking);
    HOLD(device_lock);
    for (const struct context *context = contexts; context; context = context->next)
        if (completion_wait_for_context(context) == CUDA_ERROR_NOT_READY)
            return false;
    return true;
}

bool shadows_yield(void)
{
    if (!is_on())
        return false;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    free_retired(take_retired());
    if (trim_pools())
        return true;
    if (!distrust_for_room(false) || !wait_for_users())
        return false;
    distrust_for_room(true);
    free_retired(take_retired());
    return trim_pools();
}
