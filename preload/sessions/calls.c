#include "preload/sessions/calls.h"

#include "preload/process.h"
#include "preload/trace/timers.h"
#include "preload/watch.h"

const char calls_out_of_memory[] = "out of memory";

static bool has_driver(void)
{
    return driver.cuCtxGetCurrent;
}

bool calls_are_answered(void)
{
    return !has_driver() || process_is_checking();
}

bool calls_can_report(void)
{
    if (!process_has_session())
        return false;
    process_note_use();
    return true;
}

gpudbg_status calls_refuse_if(const char *call, const char *why)
{
    if (!why)
        return GPUDBG_DONE;
    AUTO_FREE char *message = text_new("%s was refused", call);
    if (!message || !calls_can_report())
        return GPUDBG_REFUSED;
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    host_finding_add((struct host_finding){FINDING_API, SEVERITY_WARNING, message, why, .stack = stack});
    return GPUDBG_REFUSED;
}

void calls_catch_up(void)
{
    if (!has_driver())
        return;
    timers_collect(NULL);
    /* Another thread's load may be waiting for a kernel that waits for this thread. */
    if (pthread_mutex_trylock(&process.device_lock) != 0) {
        watch_synchronised();
        return;
    }
    watch_last_look(NULL, false);
    pthread_mutex_unlock(&process.device_lock);
}

const char *calls_give_text(struct text *text, char **out)
{
    if (!out)
        return "it was given nowhere to put the text";
    text_add(text, "");
    return (*out = text_take(text)) ? NULL : calls_out_of_memory;
}
