#include "preload/trace/touches.h"

#include "core/session/names.h"
#include "preload/memory/parameters.h"
#include "preload/process.h"

#include <inttypes.h>
#include <stdio.h>

static void add(struct touches *touches, struct touch touch)
{
    struct touch *items = reallocarray(touches->items, touches->count + 1, sizeof *items);
    touches->is_guess |= !items;
    if (!items)
        return;
    touches->items = items;
    items[touches->count++] = touch;
}

static void add_known(struct touches *touches, const struct checked_launch *launch)
{
    const struct kernel_plan *plan = launch->kernel->plan;
    VEC_EACH (use, plan->buffers)
        add(touches, (struct touch){launch_pointer(launch, use->argument, use->offset), 0, use->is_read,
                                    use->is_written, false});
    for (uint32_t i = 0; i < plan->variable_uses.count; i++) {
        struct buffer_argument use = plan->variable_uses.items[i].use;
        add(touches, (struct touch){launch->instance->variables[i], 0, use.is_read, use.is_written, false});
    }
}

/* What the code does with pointers that it does not account for, it may do with any other argument. */
static void add_guesses(struct touches *touches, const struct request *request, struct buffer_argument use)
{
    struct words words = {0};
    size_t known = touches->count;
    parameters_read_words(&words, request);
    for (size_t i = 0; i < words.count; i++) {
        size_t at = 0;
        while (at < known && touches->items[at].address != words.items[i])
            at++;
        if (at == known)
            add(touches, (struct touch){words.items[i], 0, use.is_read, use.is_written, true});
    }
    touches->is_guess = true;
}

struct touches touches_of_launch(const struct checked_launch *launch, const struct request *request)
{
    struct touches touches = {0};
    struct buffer_argument elsewhere = {.is_read = true, .is_written = true};
    if (launch->arguments) {
        add_known(&touches, launch);
        elsewhere = launch->kernel->plan->elsewhere;
    }
    if (elsewhere.is_read || elsewhere.is_written)
        add_guesses(&touches, request, elsewhere);
    return touches;
}

void touches_add_transfer(struct touches *touches, const struct transfer *transfer)
{
    if (box_extent(&transfer->from))
        add(touches, (struct touch){transfer->from.address, box_extent(&transfer->from), .is_read = true});
    if (box_extent(&transfer->to))
        add(touches, (struct touch){transfer->to.address, box_extent(&transfer->to), .is_written = true});
}

void touches_release(struct touches *touches)
{
    free(touches->items);
    *touches = (struct touches){0};
}

static bool record_buffer(const struct allocation *buffer, const struct touch *touch, struct trace *trace)
{
    char label[32];
    snprintf(label, sizeof label, buffer->number ? "#%" PRIu64 : "0x%" PRIx64,
             buffer->number ? buffer->number : buffer->base);
    return trace_add_use(trace, !buffer->number && buffer->name ? buffer->name : label, touch->is_read,
                         touch->is_written);
}

/* A kernel may be given an end pointer, or a 1-based one. */
static const struct allocation *buffer_of(const struct touch *touch)
{
    const struct allocations *all = &process.allocations;
    const struct allocation *buffer = allocations_at_or_before(all, touch->address);
    if (allocation_holds(buffer, touch->address, 1))
        return allocation_is_live(buffer) || !touch->is_guess ? buffer : NULL;
    uint64_t base = touch->is_guess || touch->size ? 0 : allocations_bounds_for(all, touch->address).base;
    return base ? allocations_at_or_before(all, base) : NULL;
}

/* A copy or a fill may cover many blocks of a pool. */
static bool record_touch(const struct touch *touch, struct trace *trace)
{
    const struct allocations *all = &process.allocations;
    const struct allocation *buffer = buffer_of(touch);
    bool is_whole = !buffer || record_buffer(buffer, touch, trace);
    for (uint64_t at = touch->address; touch->size && (buffer = allocations_after(all, at)) &&
                                       buffer->base > at && buffer->base - touch->address < touch->size;
         at = buffer->base)
        is_whole &= !allocation_is_live(buffer) || record_buffer(buffer, touch, trace);
    return is_whole;
}

static bool is_in_global_use(const struct kernel_plan *plan, const char *name)
{
    VEC_EACH (variable, plan->variable_uses)
        if (same_text(variable->name, name))
            return true;
    return false;
}

/* The compiler's own, such as the strings of printf and assert, are left out. */
static bool record_constants(const struct kernel_plan *plan, struct trace *trace)
{
    bool is_whole = true;
    VEC_EACH (name, plan->variables) {
        if (**name == '$' || starts_with(*name, "__") || is_in_global_use(plan, *name))
            continue;
        AUTO_FREE char *shown = demangle(*name);
        is_whole &= shown && trace_add_use(trace, shown, true, false);
    }
    return is_whole;
}

void touches_record(const struct touches *touches, const struct kernel *kernel, struct trace *trace)
{
    bool is_whole = !kernel || !kernel->plan || record_constants(kernel->plan, trace);
    for (size_t i = 0; i < touches->count; i++)
        is_whole &= record_touch(&touches->items[i], trace);
    trace->operations[trace->count - 1].is_guess = touches->is_guess || !is_whole;
}
