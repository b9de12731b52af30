/* Lets a test suite give each test its own findings. Programs depend on these calls for good: add, and never
 * change. */
#include "preload/sessions/repeats.h"

#include "preload/completion.h"
#include "preload/hooks.h"
#include "preload/kernel.h"
#include "preload/process.h"
#include "preload/races.h"
#include "preload/sessions/calls.h"
#include "preload/watch.h"

static CUcontext context_at(size_t index)
{
    HOLD(state_lock);
    const struct context *context = contexts;
    while (context && index--)
        context = context->next;
    return context ? context->handle : NULL;
}

static gpudbg_status synchronise(void)
{
    bool is_stuck = false;
    CUcontext handle;
    for (size_t i = 0; (handle = context_at(i)); i++)
        is_stuck |= completion_is_stuck(handle, NULL);
    if (!context_at(0))
        return GPUDBG_DONE;
    if (!is_stuck && pthread_mutex_trylock(&process.device_lock) == 0) {
        watch_last_look(NULL, true);
        pthread_mutex_unlock(&process.device_lock);
        synchronised(CUDA_SUCCESS);
    }
    calls_catch_up();
    return is_stuck ? GPUDBG_FAILED : GPUDBG_DONE;
}

/* The next from `*id` on that has had a finding, which the host then no longer follows. */
static struct instance *forget_next_instance(uint32_t *id)
{
    HOLD(state_lock);
    while (*id < instance_ids()) {
        struct instance *instance = instance_with_id((*id)++);
        if (!instance || !(instance->hits || instance->race_hits) || !instance->context ||
            instance->context->has_failed)
            continue;
        watch_forget(instance);
        instance->hits = NULL;
        instance->race_hits = NULL;
        return instance;
    }
    return NULL;
}

/* A site, or a chain of calls to it, sends an event only while its count is 0. */
static void clear_counts(const struct instance *instance)
{
    AUTO_VISIT struct visit visit = driver_visit(instance->handle);
    CUstream stream = instance->context->stream;
    CUdeviceptr sites = instance->state + sizeof(struct device_kernel);
    size_t count = instance->kernel->plan->sites.count;
    CUresult result =
        driver.cuMemsetD2D8Async(sites + offsetof(struct device_site, counts), sizeof(struct device_site), 0,
                                 sizeof((struct device_site){0}.counts), count, stream);
    if (!result)
        result =
            driver.cuMemsetD2D8Async(sites + offsetof(struct device_site, blocks), sizeof(struct device_site),
                                     0, sizeof(struct device_blocks), count, stream);
    if (!result)
        result = driver.cuMemsetD8Async(instance->state + offsetof(struct device_kernel, paths), 0,
                                        CALL_PATHS * sizeof(struct call_path), stream);
    if (!result)
        result = races_clear_pairs(instance->context);
    if (result || (result = driver.cuStreamSynchronize(stream)))
        process_say(LEVEL_WARN, "%s will not repeat its findings: the driver gave %s",
                    instance->kernel->shown_name, driver_error_name(result));
}

static bool has_findings(void)
{
    HOLD(state_lock);
    return process.session && session_next(process.session, NULL);
}

void repeats_forget(void)
{
    calls_catch_up();
    if (!has_findings())
        return;
    HOLD(device_lock);
    uint32_t id = 0;
    for (const struct instance *instance; (instance = forget_next_instance(&id));)
        clear_counts(instance);
    HOLD(state_lock);
    session_forget_repeats(process.session);
}

/* clang-format off */
DEFINE_ANSWER(synchronise, (void), synchronise())
DEFINE_ANSWER(forget_repeats, (void), (repeats_forget(), GPUDBG_DONE))
/* clang-format on */
