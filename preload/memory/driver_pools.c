#include "preload/memory/driver_pools.h"

#include "preload/memory/hooks.h"
#include "preload/memory/quarantine.h"
#include "preload/process.h"

#include <utlist.h>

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
    if (which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        quarantine_yield_pooled();
    CUresult result = real(pool, which, value);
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
