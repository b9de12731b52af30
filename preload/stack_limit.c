#include "preload/stack_limit.h"

#include "preload/completion.h"
#include "preload/hooks.h"
#include "preload/process.h"

#include <utlist.h>

/* A checked function saves more registers: the smallest frame, 16 bytes, has been seen to grow to 88. The
 * headroom is for the helpers. */
enum { FRAME_GROWTH = 6, HEADROOM = 1024 };

struct demand {
    size_t known_bytes;
    enum stack_need need;
};

struct stack_limit {
    CUcontext context;
    size_t programs, raised; /* the second is what gpudbg has set, or 0 */
    size_t refused;          /* the least that the driver has, or 0 */
    struct demand met;
    struct stack_limit *next;
};

static struct stack_limit *limits;
static pthread_mutex_t limits_lock = PTHREAD_MUTEX_INITIALIZER;
/* Counts the program's changes, after which each instance must ask again. */
static atomic_uint generation = 1;

#define HOLD_LIMITS \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held = process_lock(&limits_lock)

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t bytes_for(struct demand demand, size_t programs)
{
    size_t open = programs * (demand.need == STACK_RECURSIVE ? FRAME_GROWTH : 1) + HEADROOM;
    return demand.need == STACK_KNOWN ? demand.known_bytes : larger(open, demand.known_bytes + HEADROOM);
}

static struct stack_limit *find_limit(CUcontext context)
{
    struct stack_limit *limit;
    LL_SEARCH_SCALAR(limits, limit, context, context);
    return limit;
}

/* Of the current context. The driver may have raised it for a kernel of the program's. */
static struct stack_limit *read_limit(size_t *present)
{
    CUcontext context = driver_context();
    struct stack_limit *limit = find_limit(context);
    if (driver.cuCtxGetLimit(present, CU_LIMIT_STACK_SIZE))
        return NULL;
    if (!limit && (limit = calloc(1, sizeof *limit))) {
        limit->context = context;
        LL_PREPEND(limits, limit);
    }
    if (limit && *present != limit->raised)
        limit->programs = *present;
    return limit;
}

/* The driver may round it. */
static bool raise_to(struct stack_limit *limit, size_t bytes)
{
    if (!driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes))
        return !driver.cuCtxGetLimit(&limit->raised, CU_LIMIT_STACK_SIZE);
    limit->refused = bytes;
    return false;
}

static const char *meet(struct demand demand, CUcontext context)
{
    static const char no_room[] =
        "there is no room for the checked code's larger stack: lower cudaLimitStackSize";
    AUTO_VISIT struct visit visit = driver_visit(context);
    HOLD_LIMITS;
    size_t present;
    struct stack_limit *limit = read_limit(&present);
    size_t bytes = limit ? bytes_for(demand, limit->programs) : 0;
    if (!limit || (bytes > present && limit->refused && bytes >= limit->refused))
        return no_room;
    if (bytes > present && completion_is_stuck(context, NULL))
        return "making room for the checked code's stack would wait for a kernel that may be waiting for "
               "this "
               "one: call cudaFuncGetAttributes on both before launching either";
    if (bytes > present && !raise_to(limit, bytes))
        return no_room;
    limit->met = (struct demand){larger(limit->met.known_bytes, demand.known_bytes),
                                 limit->met.need > demand.need ? limit->met.need : demand.need};
    return NULL;
}

const char *stack_limit_meet(struct instance *instance)
{
    unsigned now = generation;
    if (instance->stack_met_in == now)
        return NULL;
    const char *why_not =
        meet((struct demand){instance->stack_bytes, instance->kernel->plan->stack}, instance->handle);
    if (!why_not)
        instance->stack_met_in = now;
    return why_not;
}

void stack_limit_forget(CUcontext context)
{
    HOLD_LIMITS;
    struct stack_limit *limit = find_limit(context);
    if (limit)
        LL_DELETE(limits, limit);
    free(limit);
}

/* The program expects to wait here, so this is the time to make room for the clones that are loaded. */
CUresult hook_set_limit(const struct call *call, CUlimit which, size_t value)
{
    __typeof__(cuCtxSetLimit) *real = call->real;
    if (which != CU_LIMIT_STACK_SIZE)
        return real(which, value);
    HOLD_LIMITS;
    size_t present;
    struct stack_limit *limit = read_limit(&present);
    if (limit && value == limit->programs)
        return real(which, present);
    CUresult result = real(which, value);
    generation++;
    if (result || !limit)
        return result;
    limit->raised = limit->refused = 0;
    if (read_limit(&present) && bytes_for(limit->met, present) > present)
        raise_to(limit, bytes_for(limit->met, present));
    return result;
}

CUresult got_limit(CUresult result, size_t *value, CUlimit which)
{
    if (result != CUDA_SUCCESS || which != CU_LIMIT_STACK_SIZE)
        return result;
    HOLD_LIMITS;
    const struct stack_limit *limit = find_limit(driver_context());
    if (limit && limit->raised && *value == limit->raised)
        *value = limit->programs;
    return result;
}
