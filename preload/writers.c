#include "preload/writers.h"

#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

enum { REMEMBERED_WRITES = 1 << 14, NO_INSTANCE = UINT32_MAX };

/* In order of what is the better answer, when one launch has both. */
enum writer_kind { WRITER_ANYWHERE, WRITER_LAUNCH, WRITER_OF_NAN, WRITER_HOST };

static struct write {
    struct device_bounds range;
    uint64_t launch; /* for the host's, the latest before it */
    const struct host_stack *stack;
    uint32_t instance;
    enum writer_kind kind;
} writes[REMEMBERED_WRITES];

static uint64_t write_count;

static void note(struct write write)
{
    if (process.options.checks & CHECK_NAN)
        writes[write_count++ % REMEMBERED_WRITES] = write;
}

void writers_note_transfer(uint64_t address, uint64_t size, const struct host_stack *stack)
{
    note((struct write){{address, address + size}, process.launches, stack, NO_INSTANCE, WRITER_HOST});
}

void writers_note_launch(const struct checked_launch *launch, uint64_t number)
{
    const struct kernel_plan *plan = launch ? launch->kernel->plan : NULL;
    if (!plan || plan->writes_elsewhere || plan->has_unseen_accesses)
        note((struct write){{0, UINT64_MAX}, number, NULL, NO_INSTANCE, WRITER_ANYWHERE});
    for (uint32_t i = 0; plan && i < plan->pointers.count; i++) {
        const struct pointer_argument *pointer = &plan->pointers.items[i];
        struct device_bounds limits = ((const struct device_bounds *)(launch->ours + 1))[i];
        if (pointer->is_written && pointer->before != pointer->after)
            note((struct write){{limits.base + pointer->before, limits.end + pointer->after},
                                number,
                                NULL,
                                launch->instance->id,
                                WRITER_LAUNCH});
    }
}

/* Only a site's first NaN is known, so it stands for the whole buffer. */
void writers_note_nan(const struct instance *instance, uint64_t address, uint64_t launch)
{
    const struct allocation *buffer = allocations_at_or_before(&process.allocations, address);
    if (allocation_holds(buffer, address, 1))
        note((struct write){
            {buffer->base, allocation_end(buffer)}, launch, NULL, instance->id, WRITER_OF_NAN});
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
        if (write->launch < launch && address >= write->range.base && address < write->range.end &&
            is_later(write, *best))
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
