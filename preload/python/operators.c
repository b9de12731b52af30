/* A framework's own operators, which the glue runs on the CPU where the device cannot. */
#include "preload/process.h"
#include "preload/sessions/calls.h"

EXPORTED void gpudbg_glue_count_routine(const char *family);
EXPORTED void gpudbg_glue_report_birth(const char *name, bool is_nan, const char *detail);

void gpudbg_glue_count_routine(const char *family)
{
    if (!calls_can_report())
        return;
    HOLD(state_lock);
    session_count_launch(process.session, family, "they have no PTX, and ran on the CPU", false, 1);
}

void gpudbg_glue_report_birth(const char *name, bool is_nan, const char *detail)
{
    if (!calls_can_report() || !(process.options.checks & (is_nan ? CHECK_NAN : CHECK_INF)))
        return;
    const struct host_stack *stack = host_stack_capture();
    AUTO_FREE char *message = text_new("%s born in %s", is_nan ? "NaN" : "Inf", name);
    HOLD(state_lock);
    if (message)
        host_finding_add((struct host_finding){is_nan ? FINDING_NAN : FINDING_INF, SEVERITY_WARNING, message,
                                               detail, .stack = stack});
}
