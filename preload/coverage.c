#include "preload/coverage.h"

#include "preload/process.h"

/* The driver makes a program wait long before it has this many launches pending. */
enum { REMEMBERED_LAUNCHES = 1 << 16 };

/* The latest launches of clones. */
static struct counted {
    uint64_t number;
    uint32_t instance; /* its id */
    bool is_whole;
    const char *later_gap; /* why it has stopped being so */
} launches[REMEMBERED_LAUNCHES];

static struct counted *counted_as(uint64_t number)
{
    struct counted *counted = &launches[number % REMEMBERED_LAUNCHES];
    return number && counted->number == number ? counted : NULL;
}

void coverage_count(const struct launch_record *record, struct instance *instance)
{
    session_count_launch(process.session, record->kernel, record->gap, record->is_partial, 1);
    if (!instance)
        return;
    launches[record->number % REMEMBERED_LAUNCHES] =
        (struct counted){.number = record->number, .instance = instance->id, .is_whole = !record->gap};
    instance->kernel->checked_launches++;
    instance->whole_launches += !record->gap;
    instance->has_run = true;
}

void coverage_take_back(const struct launch_record *record)
{
    struct counted *counted = counted_as(record->number);
    const char *gap = counted && counted->later_gap ? counted->later_gap : record->gap;
    session_count_launch(process.session, record->kernel, gap, record->is_partial, -1);
    if (!counted)
        return;
    struct instance *instance = instance_with_id(counted->instance);
    if (instance) {
        instance->kernel->checked_launches--;
        instance->whole_launches -= counted->is_whole && instance->whole_launches;
    }
    *counted = (struct counted){0};
}

static bool recount_one(struct instance *instance, const char *reason)
{
    if (!instance || !instance->whole_launches)
        return false;
    instance->whole_launches--;
    session_count_launch(process.session, instance->kernel->shown_name, NULL, false, -1);
    session_count_launch(process.session, instance->kernel->shown_name, reason, true, 1);
    return true;
}

void coverage_mark_partial(uint64_t launch, const char *reason)
{
    struct counted *counted = counted_as(launch);
    if (!counted || !counted->is_whole || !recount_one(instance_with_id(counted->instance), reason))
        return;
    counted->is_whole = false;
    counted->later_gap = reason;
}

static void take_gap(uint64_t word)
{
    static const char *const reasons[GAP_COUNT] = {
#define X(name, reason) [GAP_##name] = (reason),
        DEVICE_GAPS(X)
#undef X
    };
    uint32_t instance = word >> 32, gap = (uint32_t)word >> GAP_LAUNCH_BITS;
    if (gap == GAP_NONE || gap >= GAP_COUNT)
        return;
    const struct counted *counted = &launches[word % REMEMBERED_LAUNCHES];
    /* A persistent kernel can outlast its entry. */
    if (counted->instance == instance && !((counted->number ^ word) & GAP_LAUNCH_MASK))
        coverage_mark_partial(counted->number, reasons[gap]);
    else
        recount_one(instance_with_id(instance), reasons[gap]);
}

void coverage_take_gaps(struct context *context)
{
    struct gap_inbox *inbox = &context->mailbox->gaps;
    if (!__atomic_load_n(&inbox->has_any, __ATOMIC_RELAXED))
        return;
    __atomic_exchange_n(&inbox->has_any, 0, __ATOMIC_SEQ_CST);
    for (uint64_t *slot = inbox->slots; slot < inbox->slots + GAP_SLOTS; slot++)
        if (__atomic_load_n(slot, __ATOMIC_RELAXED))
            take_gap(__atomic_exchange_n(slot, 0, __ATOMIC_RELAXED));
}
