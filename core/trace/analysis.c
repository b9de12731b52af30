#include "core/trace/analysis.h"

#include "core/session/selection.h"
#include "core/trace/past.h"

/* The longest chain that ends in an operation. */
struct chain {
    struct path_length length;
    const struct chain *before;
    const struct operation *last; /* NULL if it has been folded */
};

/* What is kept for each name of the trace. */
struct slot {
    const struct chain *writer; /* of a buffer: the latest */
    struct trace_totals *as_name, *as_part;
    struct chain folded;
};

struct walk {
    const struct trace *trace;
    struct trace_analysis *analysis;
    struct slot *slots;
    struct chain *chains; /* one for each operation */
    const struct chain *longest;
    struct chain longest_folded;
};

enum verdict { UNASKED, CHOSEN, LEFT_OUT };

bool *trace_choose(const struct trace *trace, struct trace_filter filter)
{
    AUTO_FREE unsigned char *verdicts = calloc(HASH_COUNT(trace->names) + 1, 1);
    bool *chosen = verdicts ? calloc(trace->count + 1, sizeof *chosen) : NULL;
    for (size_t i = 0; chosen && i < trace->count; i++) {
        const struct operation *operation = &trace->operations[i];
        if ((filter.part && (!operation->part || !same_text(operation->part->text, filter.part))) ||
            (filter.kernels && operation->kind != OPERATION_KERNEL))
            continue;
        unsigned char *verdict = &verdicts[operation->name->number];
        if (*verdict == UNASKED)
            *verdict = kernel_list_selects(filter.kernels, operation->name->text) ? CHOSEN : LEFT_OUT;
        chosen[i] = *verdict == CHOSEN;
    }
    return chosen;
}

/* A log may hold any numbers. */
static uint64_t sum_of(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static void add_to_totals(struct trace_totals *totals, const struct operation *operation)
{
    totals->count++;
    totals->in_graphs += operation->graph && !operation->is_timed;
    if (!operation->is_timed)
        return;
    if (!totals->timed++ || operation->duration_ns < totals->min_ns)
        totals->min_ns = operation->duration_ns;
    if (operation->duration_ns > totals->max_ns)
        totals->max_ns = operation->duration_ns;
    totals->total_ns = sum_of(totals->total_ns, operation->duration_ns);
}

static void count_name(struct walk *walk, const struct operation *operation)
{
    struct trace_totals **totals = &walk->slots[operation->name->number].as_name;
    if (!*totals)
        *totals = &walk->analysis->names[walk->analysis->name_count++];
    (*totals)->name = operation->name;
    add_to_totals(*totals, operation);
}

static void count_part(struct walk *walk, const struct operation *operation)
{
    struct trace_totals **totals = &walk->slots[operation->part->number].as_part;
    if (!*totals)
        *totals = &walk->analysis->parts[walk->analysis->part_count++];
    (*totals)->name = operation->part;
    add_to_totals(*totals, operation);
}

static void rank(struct trace_analysis *analysis, const struct operation *operation)
{
    size_t place = analysis->slowest_count;
    analysis->slowest_count += place < SLOWEST_KEPT;
    for (; place && analysis->slowest[place - 1]->duration_ns < operation->duration_ns; place--)
        if (place < SLOWEST_KEPT)
            analysis->slowest[place] = analysis->slowest[place - 1];
    if (place < SLOWEST_KEPT)
        analysis->slowest[place] = operation;
}

/* Of two that are as long, the later wins, so that a path keeps the operations that have no time. */
static const struct chain *longer(const struct chain *a, const struct chain *b)
{
    if (!a || !b)
        return a ? a : b;
    if (a->length.ns != b->length.ns)
        return a->length.ns > b->length.ns ? a : b;
    return a->last && (!b->last || a->last > b->last) ? a : b;
}

/* The operations from `first` to `end` are one. */
static void extend_chains(struct walk *walk, const struct operation *first, const struct operation *end)
{
    struct chain *chain = &walk->chains[first - walk->trace->operations];
    for (const struct operation *each = first; each < end; each++)
        EACH_USE (use, walk->trace, each)
            if (use->is_read)
                chain->before = longer(chain->before, walk->slots[use->buffer->number].writer);
    struct path_length before = chain->before ? chain->before->length : (struct path_length){0};
    chain->length = (struct path_length){sum_of(before.ns, first->is_timed ? first->duration_ns : 0),
                                         before.operations + 1};
    chain->last = first;
    for (const struct operation *each = first; each < end; each++)
        EACH_USE (use, walk->trace, each)
            if (use->is_written)
                walk->slots[use->buffer->number].writer = chain;
    walk->longest = longer(walk->longest, chain);
}

static void take(struct walk *walk, const struct operation *first, const struct operation *end)
{
    struct trace_analysis *analysis = walk->analysis;
    if (first->is_timed)
        rank(analysis, first);
    if (first->is_folded)
        return;
    bool is_checked = false, is_guess = false;
    for (const struct operation *each = first; each < end; each++) {
        count_name(walk, each);
        is_checked |= each->is_checked;
        is_guess |= each->is_guess;
    }
    analysis->checked += is_checked;
    analysis->guessed += is_guess;
    add_to_totals(&analysis->whole, first);
    if (first->part)
        count_part(walk, first);
    extend_chains(walk, first, end);
}

static bool list_path(const struct walk *walk)
{
    struct trace_analysis *analysis = walk->analysis;
    size_t count = 0;
    for (const struct chain *chain = walk->longest; chain && chain->last; chain = chain->before)
        count++;
    if (!(analysis->path = calloc(count + 1, sizeof(struct operation *))))
        return false;
    analysis->path_count = count;
    for (const struct chain *chain = walk->longest; chain && chain->last; chain = chain->before)
        analysis->path[--count] = chain->last;
    analysis->path_ns = walk->longest ? walk->longest->length.ns : 0;
    analysis->path_folded = walk->longest ? walk->longest->length.operations - analysis->path_count : 0;
    if (analysis->path_ns)
        analysis->parallelism = (double)analysis->whole.total_ns / (double)analysis->path_ns;
    return true;
}

static int by_falling_total(const void *left, const void *right)
{
    const struct trace_totals *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return (a->name->number > b->name->number) - (a->name->number < b->name->number);
}

static struct trace_totals *resume_totals(struct trace_totals *list, size_t *count, struct trace_totals past,
                                          const struct trace_name *name)
{
    if (!past.count)
        return NULL;
    past.name = name;
    list[*count] = past;
    return &list[(*count)++];
}

static void resume(struct walk *walk, const struct trace_past *past)
{
    struct trace_analysis *analysis = walk->analysis;
    analysis->whole = past->whole;
    analysis->checked = past->checked;
    analysis->guessed = past->guessed;
    walk->longest_folded.length = past->longest;
    walk->longest = &walk->longest_folded;
    for (const struct trace_name *name = walk->trace->names; name; name = name->hh.next) {
        struct slot *slot = &walk->slots[name->number];
        if (!name->past)
            continue;
        slot->as_name = resume_totals(analysis->names, &analysis->name_count, name->past->as_name, name);
        slot->as_part = resume_totals(analysis->parts, &analysis->part_count, name->past->as_part, name);
        slot->folded.length = name->past->written;
        slot->writer = slot->folded.length.operations ? &slot->folded : NULL;
    }
}

static void walk_release(struct walk *walk)
{
    free(walk->slots);
    free(walk->chains);
}

#define AUTO_WALK __attribute__((cleanup(walk_release)))

/* Through the first `count` operations. */
static bool walk_through(struct walk *walk, struct trace_filter filter, size_t count)
{
    const struct trace *trace = walk->trace;
    struct trace_analysis *analysis = walk->analysis;
    size_t names = HASH_COUNT(trace->names) + 1;
    AUTO_FREE bool *chosen = trace_choose(trace, filter);
    walk->slots = calloc(names, sizeof *walk->slots);
    walk->chains = calloc(count + 1, sizeof *walk->chains);
    *analysis = (struct trace_analysis){.names = calloc(names, sizeof *analysis->names),
                                        .parts = calloc(names, sizeof *analysis->parts),
                                        .parallelism = 1};
    if (!chosen || !walk->slots || !walk->chains || !analysis->names || !analysis->parts)
        return false;
    if (trace->past)
        resume(walk, trace->past);
    for (size_t i = 0, span; i < count; i += span) {
        const struct operation *first = &trace->operations[i];
        span = chosen[i] ? 1 + trace_node_count(trace, first) : 1;
        if (chosen[i])
            take(walk, first, first + span);
    }
    return true;
}

bool trace_analyse(const struct trace *trace, struct trace_filter filter, struct trace_analysis *analysis)
{
    AUTO_WALK struct walk walk = {.trace = trace, .analysis = analysis};
    if (!walk_through(&walk, filter, trace->count))
        return false;
    qsort(analysis->names, analysis->name_count, sizeof *analysis->names, by_falling_total);
    return list_path(&walk);
}

bool trace_sum_up(struct trace *trace, size_t count, struct trace_analysis *analysis)
{
    AUTO_WALK struct walk walk = {.trace = trace, .analysis = analysis};
    if (!walk_through(&walk, (struct trace_filter){0}, count) ||
        (!trace->past && !(trace->past = malloc(sizeof *trace->past))))
        return false;
    *trace->past = (struct trace_past){analysis->whole, analysis->checked, analysis->guessed,
                                       walk.longest ? walk.longest->length : (struct path_length){0}};
    for (struct trace_name *name = trace->names; name; name = name->hh.next) {
        const struct slot *slot = &walk.slots[name->number];
        if (!slot->as_name && !slot->as_part && !slot->writer)
            continue;
        if (!name->past && !(name->past = malloc(sizeof *name->past)))
            return false;
        *name->past = (struct name_past){slot->as_name ? *slot->as_name : (struct trace_totals){0},
                                         slot->as_part ? *slot->as_part : (struct trace_totals){0},
                                         slot->writer ? slot->writer->length : (struct path_length){0}};
    }
    return true;
}

void trace_analysis_release(struct trace_analysis *analysis)
{
    free(analysis->names);
    free(analysis->parts);
    free(analysis->path);
    *analysis = (struct trace_analysis){0};
}
