/* Stops the process after a hit, once the work that made it is over. */
#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "preload/breaks/breaks.h"
#include "preload/breaks/points.h"
#include "preload/breaks/prompt.h"
#include "preload/process.h"
#include "preload/trace/timers.h"
#include "preload/watch.h"

#include <signal.h>
#include <unistd.h>

enum { MOST_HITS_SHOWN = 16 };
/* A kernel may be waiting for something that the program has yet to do. */
static const uint64_t patience_ns = 10000000000;

/* Under the state lock. */
static struct halt due;
static uint32_t due_count;
static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;

bool pause_is_wanted(void)
{
    const struct options *options = &process.options;
    return options->on_break == ON_BREAK_PAUSE ||
           (options->on_break == ON_BREAK_AUTO && options->on_error == ON_ERROR_PAUSE);
}

static void add_frames(struct text *out, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        text_format(out, "#%u ", i);
        text_add_printable(out, frame->function ? frame->function : "?");
        text_add(out, " at ");
        text_add_printable(out, frame->file ? frame->file : frame->object ? frame->object : "?");
        text_format(out, frame->file ? ":%llu\n" : "+0x%llx\n",
                    (unsigned long long)(frame->file ? frame->line : frame->offset));
    }
}

void pause_for(const struct finding *hit, bool is_new)
{
    if (!pause_is_wanted() || due_count++ >= MOST_HITS_SHOWN)
        return;
    due.is_shown = (due.is_shown || !due.hits.length) && is_new && process.options.level >= LEVEL_INFO;
    render_finding(&due.hits, hit);
    if (!due.host_stack.length)
        add_frames(&due.host_stack, &hit->host_stack);
}

static struct halt take_due(void)
{
    HOLD(state_lock);
    struct halt halt = due;
    due = (struct halt){0};
    due_count = 0;
    session_show(process.session, 0);
    session_checkpoint(process.session);
    return halt;
}

static void pause_if_due(void)
{
    pthread_mutex_lock(&pause_lock);
    struct halt halt = take_due();
    enum prompt_result result = halt.hits.length ? prompt_run(&halt) : PROMPT_CONTINUE;
    if (result == PROMPT_NO_TERMINAL) {
        AUTO_TEXT struct text line = {0};
        text_format(&line,
                    "gpudbg: paused at a hit; attach with `gdb -p %d`, or go on with `kill -CONT %d`\n",
                    getpid(), getpid());
        process_write(text_string(&line));
        raise(SIGSTOP);
    }
    text_release(&halt.hits);
    text_release(&halt.host_stack);
    pthread_mutex_unlock(&pause_lock);
    if (result == PROMPT_QUIT)
        exit(EXIT_FAILURE);
}

void breaks_synchronised(void)
{
    if (!points_exist())
        return;
    if (pthread_mutex_trylock(&process.device_lock) == 0) {
        breaks_read_counts(NULL, false);
        pthread_mutex_unlock(&process.device_lock);
    }
    if (pause_is_wanted()) {
        pause_if_due();
        return;
    }
    HOLD(state_lock);
    session_show(process.session, 0);
}

static CUresult wait_for(CUstream stream, uint64_t patience)
{
    CUcontext context;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    CUevent event = driver_event_after(stream, &context);
    CUresult result = event ? completion_poll(event, patience) : CUDA_ERROR_UNKNOWN;
    if (event)
        driver.cuEventDestroy(event);
    return result;
}

/* After one wait has run out, what is queued behind it is not waited for. */
void pause_after(void *stream)
{
    static atomic_bool is_behind;
    if (!pause_is_wanted())
        return;
    bool was_behind = is_behind;
    is_behind = wait_for(stream, was_behind ? 0 : patience_ns) == CUDA_ERROR_NOT_READY;
    if (is_behind && !was_behind)
        process_say(
            LEVEL_WARN,
            "a launch is still running; if it makes a hit, the pause comes at a later synchronisation");
    if (is_behind)
        return;
    timers_collect(NULL);
    watch_synchronised();
}
