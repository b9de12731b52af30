#include "preload/stack_limit.h"

#include "preload/hooks.h"

#include <pthread.h>
#include <utlist.h>

/* A checked function saves more registers: the smallest frame, 16 bytes, has been seen to grow to 88. The
 * headroom is for the kernel's own frame and the helpers'. */
enum { FRAME_GROWTH = 6, HEADROOM = 1024 };

struct stack_limit {
    CUcontext context;
    size_t programs;
    enum stack_need met, refused; /* the greatest and the least; STACK_KNOWN for none */
    struct stack_limit *next;
};

static struct stack_limit *limits;
static pthread_mutex_t limits_lock = PTHREAD_MUTEX_INITIALIZER;

static struct stack_limit *find_limit(CUcontext context)
{
    struct stack_limit *limit;
    LL_SEARCH_SCALAR(limits, limit, context, context);
    return limit;
}

static struct stack_limit *add_limit(CUcontext context)
{
    AUTO_VISIT struct visit visit = driver_visit(context);
    struct stack_limit *limit = calloc(1, sizeof *limit);
    if (!limit || driver.cuCtxGetLimit(&limit->programs, CU_LIMIT_STACK_SIZE)) {
        free(limit);
        return NULL;
    }
    limit->context = context;
    LL_PREPEND(limits, limit);
    return limit;
}

static bool meet(struct stack_limit *limit, enum stack_need need)
{
    if (need <= limit->met || (limit->refused && need >= limit->refused))
        return need <= limit->met;
    AUTO_VISIT struct visit visit = driver_visit(limit->context);
    size_t bytes = limit->programs * (need == STACK_RECURSIVE ? FRAME_GROWTH : 1) + HEADROOM;
    *(driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes) ? &limit->refused : &limit->met) = need;
    return need <= limit->met;
}

bool stack_limit_fits(CUcontext context, enum stack_need need)
{
    if (need == STACK_KNOWN)
        return true;
    pthread_mutex_lock(&limits_lock);
    struct stack_limit *limit = find_limit(context);
    bool fits = (limit || (limit = add_limit(context))) && meet(limit, need);
    pthread_mutex_unlock(&limits_lock);
    return fits;
}

void stack_limit_forget(CUcontext context)
{
    pthread_mutex_lock(&limits_lock);
    struct stack_limit *limit = find_limit(context);
    if (limit)
        LL_DELETE(limits, limit);
    free(limit);
    pthread_mutex_unlock(&limits_lock);
}

CUresult limit_set(CUresult result, CUlimit which)
{
    if (result == CUDA_SUCCESS && which == CU_LIMIT_STACK_SIZE)
        stack_limit_forget(driver_context());
    return result;
}

CUresult got_limit(CUresult result, size_t *value, CUlimit which)
{
    if (result != CUDA_SUCCESS || which != CU_LIMIT_STACK_SIZE)
        return result;
    pthread_mutex_lock(&limits_lock);
    const struct stack_limit *limit = find_limit(driver_context());
    if (limit && limit->met)
        *value = limit->programs;
    pthread_mutex_unlock(&limits_lock);
    return result;
}
