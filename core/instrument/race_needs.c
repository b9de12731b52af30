/* Finds the accesses that nothing can conflict with, which are most. They need no record. */
#include "core/instrument/race_pass.h"
#include "core/instrument/sync_points.h"
#include "core/ptx/flow.h"

enum { MAX_RIVALS = 16, PHASE_BITS = 64 };

static bool writes(const struct tracked *tracked)
{
    return tracked->access.shape.flags & ACCESS_WRITES;
}

/* ---- Shared memory: only accesses of one phase meet. A phase starts at the entry or at a barrier. ---- */

/* A bit for each. Barriers may share one. */
typedef uint64_t phase_set;

static phase_set phases_after(const struct ptx_stmt *instr, phase_set before, const uint32_t *numbers)
{
    if (sync_point_of(instr).kind != SYNC_POINT_BARRIER)
        return before;
    return (instr->guard ? before : 0) | 1ULL << numbers[instr->position] % PHASE_BITS;
}

static uint32_t *number_barriers(struct pass *pass, const struct ptx_flow *flow)
{
    uint32_t *numbers = ARENA_ARRAY(pass->arena, uint32_t, flow->positions), count = 0;
    PTX_EACH_INSTR (instr, flow->function->body)
        if (sync_point_of(instr).kind == SYNC_POINT_BARRIER)
            numbers[instr->position] = ++count;
    return numbers;
}

/* The phases that each statement may run in, by its position; NULL if threads may be in different ones. */
static phase_set *find_phases(const struct race_pass *race)
{
    struct pass *pass = race->pass;
    if (!(race->kernel->features & RACE_BARRIERS) || race->kernel->counted_barriers ||
        race->kernel->has_inner_barriers)
        return NULL;
    struct ptx_flow *flow = ptx_find_flow(pass->arena, pass->builder.function);
    if (!sync_block_keeps_step(pass, flow))
        return NULL;
    const uint32_t *numbers = number_barriers(pass, flow);
    phase_set *phases = ARENA_ARRAY(pass->arena, phase_set, flow->positions),
              *entering = ARENA_ARRAY(pass->arena, phase_set, flow->count + 1);
    entering[0] = 1;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        VEC_EACH (block, flow->order) {
            phase_set now = entering[(*block)->index];
            VEC_EACH (instr, (*block)->instrs)
                now = phases_after(*instr, phases[(*instr)->position] = now, numbers);
            VEC_EACH (next, (*block)->successors) {
                has_changed |= (now & ~entering[(*next)->index]) != 0;
                entering[(*next)->index] |= now;
            }
        }
    }
    return phases;
}

/* When some memory is used. */
struct usage {
    phase_set written, not_atomically;
};

struct shared_usage {
    const phase_set *phases;
    struct map by_variable;
    struct usage unknown, all;
};

/* A copy may land after any number of barriers. */
static phase_set phases_of(const struct shared_usage *shared, const struct tracked *tracked)
{
    const struct ptx_stmt *instr = tracked->access.instr;
    return shared->phases && ptx_opcode(instr) != PTX_OP_CP ? shared->phases[instr->position] : UINT64_MAX;
}

/* The variables of no size are all the launch's dynamic memory. */
static struct usage *usage_of(struct pass *pass, struct shared_usage *shared, const struct root *root)
{
    if (root->kind != ROOT_VARIABLE || !root->symbol->variable->size)
        return &shared->unknown;
    struct usage *usage = map_get(&shared->by_variable, &root->symbol, sizeof(void *));
    if (!usage)
        map_put(pass->arena, &shared->by_variable, &root->symbol, sizeof(void *),
                usage = ARENA_NEW(pass->arena, struct usage));
    return usage;
}

static void add_usage(struct usage *usage, const struct tracked *tracked, phase_set phases)
{
    usage->written |= writes(tracked) ? phases : 0;
    usage->not_atomically |= writes(tracked) && tracked->traits & RACE_STRONG ? 0 : phases;
}

/* A plain write conflicts with itself, in another thread. */
static phase_set rival_phases(const struct usage *usage, const struct tracked *tracked)
{
    return writes(tracked) ? usage->not_atomically : usage->written;
}

static void find_shared_needs(struct race_pass *race, tracked_list *all)
{
    struct shared_usage shared = {.phases = find_phases(race)};
    VEC_EACH (tracked, *all) {
        if (!(tracked->spaces & IN_SHARED))
            continue;
        add_usage(usage_of(race->pass, &shared, tracked->access.root), tracked, phases_of(&shared, tracked));
        add_usage(&shared.all, tracked, phases_of(&shared, tracked));
    }
    VEC_EACH (tracked, *all) {
        if (tracked->spaces != IN_SHARED)
            continue;
        const struct usage *own = usage_of(race->pass, &shared, tracked->access.root);
        phase_set rivals = rival_phases(own, tracked) |
                           rival_phases(own == &shared.unknown ? &shared.all : &shared.unknown, tracked);
        tracked->is_safe = !(rivals & phases_of(&shared, tracked));
    }
}

/* ---- Global memory: only accesses to one allocation meet, and the launch tells which those are ---- */

/* The roots of the accesses that some kind of access could conflict with. */
struct rivals {
    VEC(const struct root *) roots;
    bool has_others;
    struct map overlaps; /* from a root to the predicate that says that it shares an allocation with one */
};

static void add_rival(struct pass *pass, struct rivals *rivals, const struct root *root)
{
    VEC_EACH (known, rivals->roots)
        if (*known == root)
            return;
    if (root->kind > ROOT_VARIABLE || rivals->roots.count == MAX_RIVALS)
        rivals->has_others = true;
    else
        VEC_PUSH(pass->arena, rivals->roots, root);
}

static struct ptx_operand emit_base_of(struct pass *pass, const struct root *root)
{
    if (root->kind == ROOT_VARIABLE)
        return object_emit_start(pass, root->object, GENERIC_FORM, 0);
    struct pointer_argument pointer = {root->argument.argument, root->argument.offset, .alignment = 1};
    int32_t place = pass_pointer_place(pass, pointer);
    return place < 0 ? (struct ptx_operand){0} : pass_load_limits(pass, place, PTX_B64).items[0];
}

/* Memory that the host knows nothing of has the base 0, so it all counts as one allocation. `overlaps` has a
 * symbol if it alone tells whether accesses through the root meet each other. */
static struct ptx_operand emit_overlap(struct pass *pass, const struct rivals *rivals,
                                       const struct root *root, struct ptx_operand overlaps)
{
    bool is_apart = overlaps.symbol;
    struct ptx_operand own = emit_base_of(pass, root);
    VEC_EACH (rival, rivals->roots) {
        if (*rival == root && is_apart)
            continue;
        struct ptx_operand base = emit_base_of(pass, *rival);
        if (*rival == root || !own.symbol || !base.symbol)
            return (struct ptx_operand){0};
        overlaps = overlaps.symbol
                       ? PTX_VALUE(&pass->builder, PTX_PRED, "setp.eq.or.u64", own, base, overlaps)
                       : PTX_VALUE(&pass->builder, PTX_PRED, "setp.eq.u64", own, base);
    }
    return overlaps;
}

static void meet_rivals(struct pass *pass, struct rivals *rivals, struct tracked *tracked,
                        struct ptx_operand meets_itself)
{
    const struct root *root = tracked->access.root;
    tracked->is_safe = !rivals->has_others && !rivals->roots.count;
    if (tracked->is_safe || rivals->has_others || root->kind > ROOT_VARIABLE)
        return;
    struct ptx_operand *known = map_get(&rivals->overlaps, &tracked->access.root, sizeof(void *));
    if (!known) {
        ptx_build_before(&pass->builder, pass->entry);
        struct ptx_operand overlaps = emit_overlap(pass, rivals, root, meets_itself);
        known = arena_copy(pass->arena, &overlaps, sizeof overlaps);
        map_put(pass->arena, &rivals->overlaps, &tracked->access.root, sizeof(void *), known);
    }
    tracked->is_needed = *known;
}

static bool is_wide_update(const struct tracked *tracked)
{
    return writes(tracked) && (tracked->traits & (RACE_STRONG | RACE_NARROW)) == RACE_STRONG;
}

/* Whether the kernel writes through the root, and each thread keeps to an element of its own. */
static bool is_parted(struct race_pass *race, const tracked_list *all, const struct root *root)
{
    uint32_t element = 0;
    bool is_written = false;
    VEC_EACH (tracked, *all) {
        if (tracked->access.root != root)
            continue;
        uint32_t own = race_own_element(race, &tracked->access);
        if (!own || (element && own != element))
            return false;
        element = own;
        is_written |= writes(tracked);
    }
    return is_written;
}

static void find_parted_needs(struct race_pass *race, tracked_list *all)
{
    struct pass *pass = race->pass;
    struct rivals rivals = {.has_others = race->kernel->used_in_callees & IN_GLOBAL};
    struct ptx_operand is_not_flat = {0};
    VEC_EACH (tracked, *all)
        if (tracked->spaces & IN_GLOBAL)
            add_rival(pass, &rivals, tracked->access.root);
    VEC_EACH (root, rivals.roots) {
        if (rivals.has_others || !is_parted(race, all, *root))
            continue;
        ptx_build_before(&pass->builder, pass->entry);
        if (!is_not_flat.symbol)
            is_not_flat = race_emit_is_not_flat(pass);
        VEC_EACH (tracked, *all)
            if (tracked->access.root == *root && !tracked->is_safe && !tracked->is_needed.symbol)
                meet_rivals(pass, &rivals, tracked, is_not_flat);
    }
}

static void find_global_needs(struct race_pass *race, tracked_list *all)
{
    struct rivals of_reads = {.has_others = race->kernel->written_in_callees & IN_GLOBAL},
                  of_updates = {.has_others = race->kernel->used_in_callees & IN_GLOBAL};
    VEC_EACH (tracked, *all) {
        if (tracked->spaces & IN_GLOBAL && writes(tracked))
            add_rival(race->pass, &of_reads, tracked->access.root);
        if (tracked->spaces & IN_GLOBAL && !is_wide_update(tracked))
            add_rival(race->pass, &of_updates, tracked->access.root);
    }
    VEC_EACH (tracked, *all)
        if (tracked->spaces == IN_GLOBAL && (!writes(tracked) || is_wide_update(tracked)))
            meet_rivals(race->pass, writes(tracked) ? &of_updates : &of_reads, tracked,
                        (struct ptx_operand){0});
}

void race_find_needs(struct race_pass *race, tracked_list *all)
{
    const struct race_rewrite *kernel = race->kernel;
    if (race->pass->original->is_kernel) {
        find_global_needs(race, all);
        find_parted_needs(race, all);
        if (!(kernel->used_in_callees & IN_SHARED) && !(kernel->features & RACE_CLUSTERS))
            find_shared_needs(race, all);
    }
    VEC_EACH (tracked, *all)
        tracked->is_safe |= !(tracked->spaces & kernel->written);
}
