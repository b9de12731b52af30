/* Keeps a long trace in bounded memory. */
#include "core/trace/past.h"

/* A program may allocate anew for every launch. Beyond this many, buffers that have not been used since the
 * last fold are forgotten, and a chain through one of them starts afresh. */
enum { REMEMBERED_BUFFERS = 1 << 14 };

static bool move_pasts(struct trace *to, struct trace *from)
{
    bool forgets = HASH_COUNT(from->names) > REMEMBERED_BUFFERS;
    for (struct trace_name *name = from->names; name; name = name->hh.next) {
        const struct name_past *past = name->past;
        if (!past || (forgets && !name->latest_use && !past->as_name.count && !past->as_part.count))
            continue;
        struct trace_name *moved = trace_intern(to, name->text);
        if (!moved)
            return false;
        moved->past = name->past;
        name->past = NULL;
    }
    return true;
}

static bool copy_operations(struct trace *to, const struct trace *from, const struct operation *first,
                            size_t count, bool are_folded)
{
    for (const struct operation *each = first; each < first + count; each++) {
        struct operation *copy = trace_add(to, *each, each->name->text, each->part ? each->part->text : NULL);
        if (!copy)
            return false;
        copy->is_folded |= are_folded;
        EACH_USE (use, from, each)
            if (!trace_add_use(to, use->buffer->text, use->is_read, use->is_written))
                return false;
    }
    return true;
}

static int by_place(const void *left, const void *right)
{
    const struct operation *a = *(const struct operation *const *)left,
                           *b = *(const struct operation *const *)right;
    return (a > b) - (a < b);
}

bool trace_fold(struct trace *trace, size_t kept)
{
    size_t count = trace->count > kept ? trace->count - kept : 0;
    while (count && count < trace->count && trace->operations[count].graph)
        count--;
    if (!count)
        return true;
    AUTO_ANALYSIS struct trace_analysis analysis;
    __attribute__((cleanup(trace_release))) struct trace rest = {0};
    if (!trace_sum_up(trace, count, &analysis) || !move_pasts(&rest, trace))
        return false;
    qsort(analysis.slowest, analysis.slowest_count, sizeof(struct operation *), by_place);
    for (size_t i = 0; i < analysis.slowest_count; i++)
        if (!copy_operations(&rest, trace, analysis.slowest[i],
                             1 + trace_node_count(trace, analysis.slowest[i]), true))
            return false;
    if (!copy_operations(&rest, trace, trace->operations + count, trace->count - count, false))
        return false;
    struct trace old = *trace;
    *trace = rest;
    trace->metadata = old.metadata;
    trace->past = old.past;
    rest = old;
    rest.metadata = NULL;
    rest.past = NULL;
    return true;
}
