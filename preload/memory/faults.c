#include "preload/memory/faults.h"

#include "preload/launch_limits.h"
#include "preload/memory/findings.h"
#include "preload/memory/flights.h"
#include "preload/prints.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

enum { MAX_RUNNING = 256, MAX_NAMED = 4 };

/* ---- Kernels that kill their context ---- */

static bool kills_context(CUresult result)
{
    static const CUresult fatal[] = {
        CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED,
    };
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (result == fatal[i])
            return true;
    return false;
}

/* A checked kernel's bad accesses are skipped, so the others come first. */
static const struct flight *likeliest(const struct flight *running, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!running[i].is_checked)
            return &running[i];
    return count ? &running[count - 1] : NULL;
}

static void describe_others(struct text *remark, const struct flight *running, size_t count,
                            const struct flight *blamed)
{
    size_t named = 0;
    for (size_t i = count; i-- > 0 && named < MAX_NAMED;)
        if (&running[i] != blamed)
            text_format(remark, "%slaunch %" PRIu64 " of %s", named++ ? ", " : "it may instead have been ",
                        running[i].number, running[i].kernel);
    if (named + 1 < count)
        text_format(remark, ", or one of %zu more", count - named - 1);
}

static void report_fault(CUresult result, const char *name, const char *call, CUcontext context,
                         const struct host_stack *stack)
{
    struct flight running[MAX_RUNNING];
    size_t count = flights_running(context, running, MAX_RUNNING);
    const struct flight *blamed = likeliest(running, count);
    AUTO_TEXT struct text message = {0}, detail = {0}, remark = {0};
    bool is_assert = result == CUDA_ERROR_ASSERT;
    if (is_assert)
        text_add(&message, "an assertion failed");
    else
        text_format(&message, blamed ? "the device faulted with %s" : "a kernel failed with %s", name);
    if (blamed && blamed->count > 1)
        text_format(&detail, "this or another of its graph's %u kernels was running; ", blamed->count);
    else if (blamed)
        text_format(&detail, "%s; ", count > 1 ? "it was in flight" : "no other launch was in flight");
    text_format(&detail, "the driver said so at %s", call);
    if (is_assert)
        text_add(&detail, ", and printed the condition on stderr; gpudbg sees that only in checked launches");
    describe_others(&remark, running, count, blamed);
    host_finding_add((struct host_finding){
        is_assert ? FINDING_ASSERT : FINDING_API, SEVERITY_ERROR, text_string(&message), text_string(&detail),
        text_string(&remark), .stack = blamed ? watch_launch_stack(blamed->number) : stack,
        .kernel = blamed ? blamed->kernel : NULL, .launch = blamed ? blamed->number : 0});
}

static void note_fault(CUresult result, const char *call)
{
    static CUresult reported; /* where there is no context of ours to remember it in */
    CUcontext handle = driver_context();
    const char *name = driver_error_name(result);
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    watch_take_events();
    struct context *context = context_find(handle);
    if (context ? context->has_failed : reported == result)
        return;
    if (context)
        context->has_failed = true;
    reported = result;
    bool is_assert_known = prints_note_fault(context, result);
    if (!watch_explains_fault(result, handle) && !is_assert_known)
        report_fault(result, name, call, handle, stack);
    session_show(process.session, 0);
}

/* ---- Calls that the driver refuses ---- */

static __thread struct refused_launch {
    const char *kernel;
    void *function;
    CUlaunchConfig config;
} refused_launch __attribute__((tls_model("initial-exec")));

void faults_describe_launch(const char *kernel, void *function, const CUlaunchConfig *config)
{
    HOLD(state_lock);
    refused_launch = (struct refused_launch){flights_keep_name(kernel), function, *config};
}

static bool breaks_capture(CUresult result)
{
    return result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           result == CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
}

/* Libraries try allocations, images and questions to see whether they fail. Work that fails is just not done.
 * A copy's bad value is reported with its ranges, in transfer.c. */
static bool loses_work(CUresult result, const char *call)
{
    if (result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        return false;
    if (starts_with(call, "cuLaunch") || same_text(call, "cuGraphLaunch"))
        return true;
    return (starts_with(call, "cuMemcpy") || starts_with(call, "cuMemset")) &&
           result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_NOT_SUPPORTED;
}

static void note_refusal(CUresult result, const char *call, struct refused_launch launch)
{
    const CUlaunchConfig *config = &launch.config;
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s failed with %s", call, driver_error_name(result));
    if (launch.kernel)
        text_format(&detail,
                    "grid (%u,%u,%u), block (%u,%u,%u), %u bytes of dynamic shared memory; it did not run",
                    config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                    config->blockDimY, config->blockDimZ, config->sharedMemBytes);
    else if (breaks_capture(result))
        text_add(&detail, "the call is not allowed during a stream capture");
    if (launch.kernel)
        launch_limits_explain(&detail, launch.function, config, result);
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    host_finding_add((struct host_finding){
        FINDING_API, loses_work(result, call) ? SEVERITY_ERROR : SEVERITY_WARNING, text_string(&message),
        text_string(&detail), .stack = stack, .kernel = launch.kernel});
}

void faults_note(CUresult result, const char *call)
{
    struct refused_launch launch =
        starts_with(call, "cuLaunch") ? refused_launch : (struct refused_launch){0};
    refused_launch.kernel = NULL;
    if (kills_context(result))
        note_fault(result, call);
    else if (result != CUDA_SUCCESS && (loses_work(result, call) || breaks_capture(result)))
        note_refusal(result, call, launch);
}
