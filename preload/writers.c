#include "preload/writers.h"

#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

enum { REMEMBERED_WRITES = 1 << 14, REMEMBERED_SPOILT = 256, NO_INSTANCE = UINT32_MAX };

/* In order of what is the better answer, when one launch has both. */
enum writer_kind { WRITER_ONLY_READS, WRITER_ANYWHERE, WRITER_LAUNCH, WRITER_OF_NAN, WRITER_HOST };

static struct write {
    struct device_bounds range;
    uint64_t launch; /* for the host's, the latest before it */
    const struct host_stack *stack;
    uint32_t instance;
    enum writer_kind kind;
} writes[REMEMBERED_WRITES], spoilt[REMEMBERED_SPOILT];

static uint64_t write_count, spoilt_count;

static void note(struct write write)
{
    if (process.options.checks & (CHECK_NAN | CHECK_INF))
        writes[write_count++ % REMEMBERED_WRITES] = write;
}

void writers_note_transfer(uint64_t address, uint64_t size, const struct host_stack *stack)
{
    note((struct write){{address, address + size}, process.launches, stack, NO_INSTANCE, WRITER_HOST});
}

static void note_use(struct buffer_argument use, struct write write)
{
    if (use.is_written)
        note(write);
    write.kind = WRITER_ONLY_READS;
    if (use.is_read)
        note(write);
}

void writers_note_launch(const struct checked_launch *launch, uint64_t number)
{
    const struct kernel_plan *plan = launch ? launch->kernel->plan : NULL;
    note_use(plan ? plan->elsewhere : (struct buffer_argument){.is_read = true, .is_written = true},
             (struct write){{0, UINT64_MAX}, number, NULL, NO_INSTANCE, WRITER_ANYWHERE});
    for (uint32_t i = 0; plan && i < plan->buffers.count; i++) {
        struct buffer_argument use = plan->buffers.items[i];
        struct device_bounds range =
            allocations_bounds_for(&process.allocations, launch_pointer(launch, use.argument, use.offset));
        note_use(use, (struct write){range, number, NULL, launch->instance->id, WRITER_LAUNCH});
    }
}

/* Only a site's first is known, so it stands for the whole buffer. */
void writers_note_not_finite(const struct instance *instance, const struct device_event *event)
{
    const struct allocation *buffer = allocations_at_or_before(&process.allocations, event->base);
    struct write write = {.launch = event->launch, .instance = instance->id, .kind = WRITER_OF_NAN};
    if (allocation_holds(buffer, event->base, 1))
        write.range = (struct device_bounds){buffer->base, allocation_end(buffer)};
    spoilt[spoilt_count++ % REMEMBERED_SPOILT] = write;
    if (event->outcome == OUTCOME_NAN)
        note(write);
}

static bool is_spoilt(struct device_bounds range, uint64_t launch)
{
    for (const struct write *write = spoilt; write < spoilt + REMEMBERED_SPOILT; write++)
        if (write->launch < launch && write->range.base < range.end && range.base < write->range.end)
            return true;
    return false;
}

bool writers_may_have_fed(uint64_t launch)
{
    bool is_remembered = false;
    for (const struct write *write = writes; write < writes + REMEMBERED_WRITES; write++) {
        bool is_own = write->launch == launch && write->kind <= WRITER_LAUNCH;
        is_remembered |= is_own;
        if (is_own && write->kind == WRITER_ONLY_READS && is_spoilt(write->range, launch))
            return true;
    }
    return !is_remembered && is_spoilt((struct device_bounds){0, UINT64_MAX}, launch);
}

static bool is_later(const struct write *a, const struct write *b)
{
    return !b || a->launch > b->launch || (a->launch == b->launch && a->kind >= b->kind);
}

static void add_launch(struct text *text, const struct write *write)
{
    const struct instance *instance = instance_with_id(write->instance);
    text_format(text, "launch %" PRIu64, write->launch);
    if (instance)
        text_format(text, " (%s)", instance->kernel->shown_name);
}

struct writer_story writers_tell(uint64_t address, uint64_t launch)
{
    const struct write *latest = NULL, *anywhere = NULL;
    for (uint64_t i = write_count > REMEMBERED_WRITES ? write_count - REMEMBERED_WRITES : 0; i < write_count;
         i++) {
        const struct write *write = &writes[i % REMEMBERED_WRITES];
        const struct write **best = write->kind == WRITER_ANYWHERE ? &anywhere : &latest;
        if (write->kind != WRITER_ONLY_READS && write->launch < launch && address >= write->range.base &&
            address < write->range.end && is_later(write, *best))
            *best = write;
    }
    if (!latest)
        return (struct writer_story){0};
    struct text text = {0};
    if (latest->kind == WRITER_HOST)
        text_add(&text, "a copy or fill from the host");
    else
        add_launch(&text, latest);
    text_add(&text, latest->kind == WRITER_HOST     ? " put it there"
                    : latest->kind == WRITER_OF_NAN ? " stored a NaN in that buffer"
                                                    : " was the last to write to that buffer");
    if (anywhere && anywhere->launch > latest->launch)
        text_format(&text, ", unless launch %" PRIu64 " wrote there since", anywhere->launch);
    return (struct writer_story){text_take(&text),
                                 latest->stack ? latest->stack : watch_launch_stack(latest->launch)};
}
