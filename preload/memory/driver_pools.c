#include "preload/memory/driver_pools.h"

#include "preload/memory/hooks.h"
#include "preload/memory/quarantine.h"
#include "preload/process.h"

#include <utlist.h>

/* The driver grows and shrinks a pool in steps of this size. */
enum { CHUNK_BYTES = 32 << 20 };

struct usage {
    CUmemoryPool pool;
    uint64_t used, high;
    bool has_limit;
    struct usage *next;
};

static struct usage *usages; /* under the state lock */

static struct usage *find(CUmemoryPool pool)
{
    struct usage *usage;
    LL_SEARCH_SCALAR(usages, usage, pool, pool);
    return usage;
}

static struct usage *find_or_add(CUmemoryPool pool)
{
    struct usage *usage = find(pool);
    if (!usage && (usage = calloc(1, sizeof *usage))) {
        usage->pool = pool;
        LL_APPEND(usages, usage);
    }
    return usage;
}

void driver_pools_count(const struct allocation *allocation, int sign)
{
    struct usage *usage = !allocation->pool ? NULL
                          : sign > 0        ? find_or_add(allocation->pool)
                                            : find(allocation->pool);
    if (!usage || (sign < 0 && usage->used < allocation->size))
        return;
    usage->used += sign * allocation->size;
    usage->high = usage->used > usage->high ? usage->used : usage->high;
}

bool driver_pool_has_limit(const CUmemoryPool *pool)
{
    HOLD(state_lock);
    for (const struct usage *usage = usages; usage; usage = usage->next)
        if (usage->has_limit && (!pool || usage->pool == *pool))
            return true;
    return false;
}

static CUmemoryPool pool_at(size_t index)
{
    HOLD(state_lock);
    const struct usage *usage = usages;
    for (; usage && index; index--)
        usage = usage->next;
    return usage ? usage->pool : NULL;
}

void driver_pools_trim(void)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    CUmemoryPool pool;
    cuuint64_t keep;
    for (size_t i = 0; (pool = pool_at(i)); i++)
        if (!driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep))
            driver.cuMemPoolTrimTo(pool, keep);
}

static uint64_t used_bytes(CUmemoryPool pool)
{
    HOLD(state_lock);
    const struct usage *usage = find(pool);
    return usage ? usage->used : 0;
}

/* An estimate of what the pool would have given back, had the quarantine not kept it. */
static uint64_t spare_bytes(CUmemoryPool pool, CUcontext context)
{
    uint64_t held = align_up(quarantine_pool_bytes(pool, context), CHUNK_BYTES);
    cuuint64_t reserved, keep;
    if (!held || driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved) ||
        driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep))
        return 0;
    uint64_t used = used_bytes(pool), needed = keep > used ? keep : used;
    uint64_t spare = needed < reserved ? (reserved - needed) / CHUNK_BYTES * CHUNK_BYTES : 0;
    return !used || spare < held ? spare : held;
}

uint64_t driver_pools_spare_bytes(CUcontext context)
{
    uint64_t bytes = 0;
    CUmemoryPool pool;
    for (size_t i = 0; (pool = pool_at(i)); i++)
        bytes += spare_bytes(pool, context);
    return bytes;
}

CUresult created_pool(CUresult result, const CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    HOLD(state_lock);
    struct usage *usage = result == CUDA_SUCCESS ? find_or_add(*pool) : NULL;
    if (usage)
        usage->has_limit = properties->maxSize != 0;
    return result;
}

CUresult hook_get_pool_attribute(const struct call *call, CUmemoryPool pool, CUmemPool_attribute which,
                                 void *value)
{
    __typeof__(cuMemPoolGetAttribute) *real = call->real;
    uint64_t spare = which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? spare_bytes(pool, NULL) : 0;
    CUresult result = real(pool, which, value);
    if (result == CUDA_SUCCESS && spare && *(cuuint64_t *)value >= spare)
        *(cuuint64_t *)value -= spare;
    HOLD(state_lock);
    const struct usage *usage = result == CUDA_SUCCESS ? find(pool) : NULL;
    if (usage && which == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = usage->used;
    if (usage && which == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        *(cuuint64_t *)value = usage->high;
    return result;
}

CUresult pool_attribute_set(CUresult result, CUmemoryPool pool, CUmemPool_attribute which)
{
    HOLD(state_lock);
    struct usage *usage = result == CUDA_SUCCESS ? find(pool) : NULL;
    if (usage && which == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        usage->high = 0;
    return result;
}

CUresult hook_trim_pool(const struct call *call, CUmemoryPool pool, size_t keep)
{
    __typeof__(cuMemPoolTrimTo) *real = call->real;
    quarantine_yield_pooled();
    return real(pool, keep);
}

CUresult hook_destroy_pool(const struct call *call, CUmemoryPool pool)
{
    __typeof__(cuMemPoolDestroy) *real = call->real;
    quarantine_yield_pooled();
    CUresult result = real(pool);
    HOLD(state_lock);
    struct usage *usage = result == CUDA_SUCCESS ? find(pool) : NULL;
    if (usage)
        LL_DELETE(usages, usage);
    free(usage);
    return result;
}
