/* Makes findings of hits, and of points that cannot be hit. */
#include "core/breaks/value_text.h"
#include "core/inspect/element.h"
#include "preload/breaks/breaks.h"
#include "preload/breaks/channel.h"
#include "preload/breaks/points.h"
#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>

bool point_passes(struct point *point, struct condition_facts facts)
{
    facts.hits = ++point->passes;
    return condition_holds(point->spec->condition.steps, point->spec->condition.count, &facts);
}

struct finding *hits_add(struct point *point, const char *place, struct finding hit,
                         const struct host_stack *stack, uint64_t count)
{
    AUTO_FREE char *key = text_new("point %u %s", point->id, place), *event = hit.message;
    struct finding *known = key ? session_find(process.session, key) : NULL;
    hit.kind = point->kind == POINT_WATCH ? FINDING_WATCHPOINT : FINDING_BREAKPOINT;
    hit.severity = SEVERITY_NOTE;
    hit.point = point->id;
    hit.message = text_new("%s %u (%s)%s%s", point_noun(point), point->id, point->text, event ? ": " : "",
                           event ? event : "");
    if (!known || pause_is_wanted()) {
        hit.host_stack = host_stack_resolve(stack);
        if (!hit.stack.count)
            hit.stack = host_stack_resolve(stack);
        pause_for(&hit, !known);
    }
    if (known || !key)
        finding_release(&hit);
    else
        known = session_add(process.session, key, hit);
    if (known)
        session_count(process.session, known, count);
    point->hits += count;
    return known;
}

enum element_type hit_type_at(uint64_t address, uint32_t bytes)
{
    const struct allocation *buffer = allocations_at_or_before(&process.allocations, address);
    return allocation_holds(buffer, address, 1) && element_format(buffer->element.type).bytes == bytes
               ? buffer->element.type
               : ELEMENT_UNKNOWN;
}

void hit_describe_access(struct finding *hit, uint64_t address, unsigned flags, const uint64_t *values,
                         enum element_type type, uint32_t bytes)
{
    const struct allocation *buffer = allocations_at_or_before(&process.allocations, address);
    if (flags & PROBE_IS_UNTYPED)
        type = hit_type_at(address, bytes);
    hit->has_address = true;
    hit->address = address;
    for (int which = VALUE_OLD; which <= VALUE_NEW; which++)
        if (flags & (which == VALUE_OLD ? PROBE_HAS_OLD : PROBE_HAS_NEW))
            finding_add_value(hit,
                              &(struct probe_value){.variable = which == VALUE_NEW     ? "new"
                                                                : flags & PROBE_WRITES ? "old"
                                                                                       : "value",
                                                    .type = type,
                                                    .bytes = bytes},
                              values[which]);
    if (!allocation_holds(buffer, address, 1)) {
        hit->detail = text_new("at 0x%" PRIx64 ", which is in no allocation", address);
        return;
    }
    AUTO_TEXT struct text detail = {0};
    text_format(&detail, "at offset %" PRIu64 " of ", address - buffer->base);
    text_add_buffer(&detail, buffer);
    hit->detail = text_take(&detail);
    hit->has_buffer = true;
    hit->buffer = (struct finding_buffer){buffer->number, buffer->base, buffer->size, -1,
                                          .allocated_at = host_stack_resolve(buffer->allocated_at)};
}

void hits_note(const char *kernel, const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *key = text_new("points %s %s", kernel ? kernel : "", text_string(&message));
    if (!key || session_find(process.session, key))
        return;
    struct finding *added = session_add(process.session, key,
                                        (struct finding){.kind = FINDING_API,
                                                         .severity = SEVERITY_NOTE,
                                                         .message = text_take(&message),
                                                         .kernel = kernel ? strdup(kernel) : NULL});
    if (added)
        session_count(process.session, added, 1);
}

static void note_unmatched(const struct point *point)
{
    const struct surroundings *seen = &point->seen;
    AUTO_TEXT struct text why = {0};
    if (seen->below && seen->above)
        text_format(&why, "the nearest lines that do are %u and %u", seen->below, seen->above);
    else if (seen->below || seen->above)
        text_format(&why, "the nearest line that does is %u", seen->below + seen->above);
    else
        text_add(&why, !seen->has_code ? "no kernel with PTX was used"
                       : seen->has_line_table
                           ? "they have none from that file"
                           : "they have no line information: build with -lineinfo, or use ptx:LINE");
    hits_note(NULL, "breakpoint %u (%s) matches no code in the kernels that were used; %s", point->id,
              point->text, text_string(&why));
}

void breaks_end_process(void)
{
    transfers_give_up(NULL);
    EACH_ENABLED_POINT(point)
    {
        if (point_is_in_code(point->spec) && !point->seen.is_matched)
            note_unmatched(point);
        else if ((point->kind == POINT_KERNEL || point->kind == POINT_LAUNCH) && !point->passes)
            hits_note(NULL, "breakpoint %u (%s) matches none of the %" PRIu64 " launches", point->id,
                      point->text, process.launches);
        else if (point->spec->allocation > process.allocations.numbered)
            hits_note(NULL, "watchpoint %u (%s) matches nothing: the last allocation was #%" PRIu64,
                      point->id, point->text, process.allocations.numbered);
    }
}
