#include "preload/prints.h"

#include "core/report/text_lines.h"
#include "core/session/print_records.h"
#include "preload/memory/flights.h"
#include "preload/process.h"
#include "preload/sessions/sessions.h"
#include "preload/watch.h"

enum {
    COST_OF_A_PRINT = 64, /* against GPUDBG_PRINT_BUFFER, beside its text */
    ASSERTION_RING_BYTES = 1 << 16,
    SMALLEST_RING_BYTES = 1 << 17,
    LARGEST_RING_BYTES = 1 << 26,
    RECENT = 100,
    MARKED_LAUNCHES = 1024,
    MOST_RUNNING = 256,
};

static const uint64_t second = 1000000000;

/* One context's pinned memory. The device knows only of the board and the rings. */
struct print_inbox {
    struct print_board board;
    uint64_t words[RING_COUNT];
    uint64_t dropped[DROP_REASONS]; /* that the session has been told of */
    bool has_failed_assert;
    uint64_t rings[];
};

/* The latest prints that the driver has not had a chance to print. Records `first` to `next` are kept. */
static struct {
    struct print_header *records[RECENT];
    uint64_t first, next;
    uint64_t earlier; /* how many more there were */
    unsigned showings;
} unflushed;

static uint64_t spent; /* of GPUDBG_PRINT_BUFFER */
static atomic_int launches_to_mark;

/* ---- Setting up ---- */

/* A record is larger than its text, and a burst that fits the log should fit the ring. */
static uint64_t ring_bytes(void)
{
    uint64_t bytes = SMALLEST_RING_BYTES;
    while (bytes / 2 < process.options.print_buffer && bytes < LARGEST_RING_BYTES)
        bytes *= 2;
    return bytes;
}

static CUresult add_inbox(struct context *context)
{
    const uint64_t bytes[RING_COUNT] = {
        [RING_PRINTS] = ring_bytes(), [RING_ASSERTIONS] = ASSERTION_RING_BYTES};
    CUdeviceptr address;
    struct print_inbox *inbox =
        context_pin(context, sizeof *inbox + bytes[RING_PRINTS] + bytes[RING_ASSERTIONS], &address, NULL);
    if (!inbox)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct print_counters counters = {.board = address, .per_thread = process.options.print_per_thread};
    address += offsetof(struct print_inbox, rings);
    for (int i = 0; i < RING_COUNT; address += bytes[i++])
        counters.rings[i] = (struct print_ring){.address = address, .words = inbox->words[i] = bytes[i] / 8};
    CUresult result = context_upload(context, context->counters + offsetof(struct device_counters, prints),
                                     &counters, sizeof counters);
    HOLD(state_lock);
    context->prints = result == CUDA_SUCCESS ? inbox : NULL;
    return result;
}

CUresult prints_prepare(struct context *context, const struct kernel_plan *plan)
{
    VEC_EACH (site, plan->sites)
        if (site->kind == SITE_PRINT && site->print == PRINT_BAD_COMMENT)
            process_say(LEVEL_WARN, "%s: %s", plan->name, site->instruction);
    if (plan->prints)
        launches_to_mark = MARKED_LAUNCHES;
    return (plan->prints || plan->asserts) && !context->prints ? add_inbox(context) : CUDA_SUCCESS;
}

/* Markers cost time, and many kernels print only on a path that is never taken. */
bool prints_want_marker(void)
{
    return launches_to_mark > 0 && launches_to_mark-- > 0;
}

/* ---- Taking records ---- */

static void show(const struct finding *print)
{
    AUTO_TEXT struct text line = {0};
    render_finding(&line, print);
    process_write(text_string(&line));
}

static void forget_oldest(void)
{
    free(unflushed.records[unflushed.first++ % RECENT]);
}

static void remember(const struct print_header *record)
{
    void *copy = calloc(record->words, sizeof(uint64_t));
    if (!copy)
        return;
    if (unflushed.next - unflushed.first == RECENT) {
        forget_oldest();
        unflushed.earlier++;
    }
    unflushed.records[unflushed.next++ % RECENT] = memcpy(copy, record, record->words * sizeof(uint64_t));
    launches_to_mark = MARKED_LAUNCHES;
}

/* Nothing else prints a comment's text, so that is always shown. */
static void take_print(const struct print_header *record, const struct kernel_plan *plan, bool is_comment)
{
    if (!is_comment)
        remember(record);
    struct finding print = {0};
    if (spent < process.options.print_buffer && print_record_describe(record, plan, &print) && print.message)
        spent += COST_OF_A_PRINT + strlen(print.message);
    if (!print.message || spent > process.options.print_buffer) {
        finding_release(&print);
        session_drop_prints(process.session, 1, false);
        return;
    }
    if (is_comment && process.options.level >= LEVEL_INFO)
        show(&print);
    sessions_note_print(&print);
    session_add_print(process.session, print);
}

static void take_assertion(const struct print_header *record, struct instance *instance,
                           bool is_counted_there)
{
    struct finding finding;
    if (!print_record_describe(record, instance->kernel->plan, &finding))
        return;
    AUTO_TEXT struct text key = {0};
    text_format(&key, "assert %s %s", instance->kernel->name, finding.message ? finding.message : "");
    for (uint32_t i = 0; i < finding.stack.count; i++) {
        const struct frame *frame = &finding.stack.frames[i];
        text_format(&key, " %s:%u", frame->file ? frame->file : "", frame->line);
    }
    struct finding *known = session_find(process.session, text_string(&key)), *found = known;
    if (known) {
        finding_release(&finding);
    } else {
        finding.host_stack = host_stack_resolve(watch_launch_stack(record->launch));
        found = session_add(process.session, text_string(&key), finding);
    }
    if (!found)
        return;
    session_count(process.session, found, 1);
    if (is_counted_there)
        watch_follow_count(instance, record->site, ASSERT_FAILURES, found);
    if (!known && found->severity == SEVERITY_ERROR)
        process_react_to_error();
}

static void take_record(const struct print_header *record, void *context)
{
    struct print_inbox *inbox = context;
    struct instance *instance = instance_with_id(record->kernel);
    const struct site *site = instance ? print_record_site(record, instance->kernel->plan) : NULL;
    if (!site)
        return;
    inbox->has_failed_assert |= site->print == PRINT_ASSERT;
    if (site->print < PRINT_ASSERT)
        take_print(record, instance->kernel->plan, site->print == PRINT_COMMENT);
    else
        take_assertion(record, instance, site->print != PRINT_ASSERT);
}

static void take_drops(struct print_inbox *inbox, int reason)
{
    uint64_t total = inbox->dropped[reason];
    for (int slot = 0; slot < DROP_SLOTS; slot++) {
        uint64_t told = __atomic_load_n(&inbox->board.dropped[reason][slot], __ATOMIC_RELAXED);
        total = told > total ? told : total;
    }
    session_drop_prints(process.session, total - inbox->dropped[reason], reason == DROP_PER_THREAD);
    inbox->dropped[reason] = total;
}

static void drain_ring(struct print_inbox *inbox, int ring, bool is_thorough)
{
    print_ring_drain(inbox->rings + (ring == RING_PRINTS ? 0 : inbox->words[RING_PRINTS]), inbox->words[ring],
                     &inbox->board.consumed[ring], is_thorough, take_record, inbox);
}

static void drain(struct print_inbox *inbox, bool is_thorough)
{
    if (!inbox)
        return;
    drain_ring(inbox, RING_PRINTS, is_thorough);
    drain_ring(inbox, RING_ASSERTIONS, is_thorough);
    for (int reason = 0; reason < DROP_REASONS; reason++)
        take_drops(inbox, reason);
}

void prints_take(struct context *context)
{
    drain(context->prints, false);
}

/* ---- What the program would lose ---- */

static bool describe_again(const struct print_header *record, struct finding *print)
{
    const struct instance *instance = instance_with_id(record->kernel);
    return instance && print_record_describe(record, instance->kernel->plan, print);
}

static void show_unflushed(const char *why)
{
    if (unflushed.first == unflushed.next)
        return;
    session_save_prints(process.session);
    if (unflushed.earlier)
        process_say(LEVEL_WARN,
                    "%s; these are the last %d of %llu prints that the driver may not have shown:", why,
                    (int)(unflushed.next - unflushed.first),
                    (unsigned long long)(unflushed.next - unflushed.first + unflushed.earlier));
    else
        process_say(LEVEL_WARN, "%s; the driver may not have shown these prints:", why);
    for (; unflushed.first < unflushed.next; forget_oldest()) {
        struct finding print = {0};
        if (process.options.level >= LEVEL_WARN &&
            describe_again(unflushed.records[unflushed.first % RECENT], &print))
            show(&print);
        finding_release(&print);
    }
    unflushed.earlier = 0;
}

/* The launches that may be running, if any print is waiting for them. */
static size_t find_running(struct flight *running, size_t room)
{
    size_t count = 0;
    for (struct context *each = contexts; each && unflushed.first < unflushed.next; each = each->next)
        count += each->has_failed ? 0 : flights_running(each->handle, running + count, room - count);
    return count;
}

static bool is_among(uint64_t launch, const struct flight *running, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (launch - running[i].number < running[i].count)
            return true;
    return false;
}

void prints_synchronised(void)
{
    struct flight running[MOST_RUNNING];
    size_t count = find_running(running, MOST_RUNNING);
    while (unflushed.first < unflushed.next &&
           !is_among(unflushed.records[unflushed.first % RECENT]->launch, running, count)) {
        forget_oldest();
        unflushed.earlier = unflushed.showings = 0;
    }
}

struct change {
    uint64_t value, time;
};

static uint64_t time_unchanged(struct change *last, uint64_t value, uint64_t now)
{
    if (value != last->value)
        *last = (struct change){value, now};
    return now - last->time;
}

/* A hang is when one launch stays the oldest to be running, and no more is printed. A long kernel looks the
 * same, so its prints are shown ever more rarely. */
void prints_watch_for_hang(void)
{
    static uint64_t next_look;
    static struct change last_launch, last_print;
    uint64_t now = session_time(process.session);
    if (now < next_look)
        return;
    next_look = now + second / 4;
    for (struct context *context = contexts; context; context = context->next)
        drain(context->prints, !context->has_failed && flights_are_open());
    struct flight oldest = {0};
    bool is_running = find_running(&oldest, 1);
    uint64_t stuck = time_unchanged(&last_launch, oldest.number, now);
    uint64_t silent = time_unchanged(&last_print, unflushed.next, now);
    if (is_running && stuck)
        session_save_prints(process.session);
    if (!is_running || (stuck < silent ? stuck : silent) >> unflushed.showings < 2 * second)
        return;
    show_unflushed("a kernel is still running");
    unflushed.showings++;
}

bool prints_note_fault(struct context *context, CUresult result)
{
    if (!context || !context->prints)
        return false;
    drain(context->prints, true);
    bool is_assert = result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_LAUNCH_FAILED;
    show_unflushed("a kernel has ended its context");
    return is_assert && context->prints->has_failed_assert;
}

/* An assertion may have led here, from the middle of draining its ring. */
void prints_rescue(void)
{
    for (struct context *context = contexts; context; context = context->next)
        if (context->prints)
            drain_ring(context->prints, RING_PRINTS, true);
    show_unflushed("the process is stopping");
}
