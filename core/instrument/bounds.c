/* The quick test before each region. */
#include "core/instrument/bounds.h"

#include "core/instrument/indices.h"
#include "core/instrument/marks.h"
#include "core/instrument/unwritten.h"

struct limits {
    struct ptx_operand lowest, highest; /* that the span's address may be */
    bool vouch_for_alignment;           /* of the argument that it comes from */
};

/* What a span's limits depend on, beside its root. */
struct demand {
    const struct root *root;
    int64_t before, after; /* the offsets of its first byte, and past its last */
    uint32_t alignment;
    uint16_t is_generic, type;
    uint64_t writes;
};

struct testing {
    struct pass *pass;
    struct roots *roots;
    struct marks *marks;
    struct unwritten *unwritten;
    struct map fixed;         /* from a struct demand to its limits */
    struct ptx_operand fails; /* the current region's predicate; no symbol before its first comparison */
};

struct form span_form(const struct span *span)
{
    const struct access *first = span->accesses.items;
    if (!root_is_outside_global(first->root) || first->space == PTX_GENERIC)
        return GENERIC_FORM;
    const struct ptx_symbol *base = ptx_register_of(&span->address);
    bool is_narrow = first->space == PTX_SHARED || (base && ptx_type_info(base->type)->bits == 32);
    return (struct form){false, is_narrow ? PTX_S32 : PTX_S64};
}

/* An address within a state space may be negative until its offset is added. */
static void make_generic(struct pass *pass, struct span *span)
{
    int32_t offset = span->accesses.items->shape.offset;
    span->address =
        pass_emit_generic(pass, pass_emit_sum(pass, span->address, offset), span->accesses.items->space);
    VEC_EACH (access, span->accesses)
        access->shape.offset -= offset;
}

/* Puts the address into a register, in the form that its root's bounds have. */
static void settle_address(struct pass *pass, struct span *span)
{
    struct ptx_builder *builder = &pass->builder;
    const struct access *first = span->accesses.items;
    struct form form = span_form(span);
    if (!span->address.symbol)
        span->address = PTX_VALUE(builder, PTX_B64, "mov.b64", span->address);
    else if (!ptx_register_of(&span->address))
        span->address = object_emit_start(pass, object_whole(span->address.symbol), form, 0);
    /* The hardware takes only the low half of an address in shared memory. */
    if (first->space == PTX_SHARED && ptx_type_info(span->address.symbol->type)->bits == 64)
        span->address = PTX_VALUE(builder, PTX_B32, "cvt.u32.u64", span->address);
    if (form.is_generic && first->space != PTX_GENERIC && first->space != PTX_GLOBAL)
        make_generic(pass, span);
}

static struct demand demand_of(const struct span *span)
{
    struct form form = span_form(span);
    struct demand demand = {
        span->accesses.items->root, INT64_MAX, INT64_MIN, 1, form.is_generic, form.type, false};
    VEC_EACH (access, span->accesses) {
        int64_t offset = access->shape.offset;
        int64_t start = offset + access_first_used(access), end = offset + access_end_of_used(access);
        demand.before = start < demand.before ? start : demand.before;
        demand.after = end > demand.after ? end : demand.after;
        if (demand.root->kind != ROOT_ARGUMENT)
            continue;
        demand.writes |= access->shape.flags & ACCESS_WRITES;
        if (access->is_aligned && access->shape.alignment > demand.alignment)
            demand.alignment = access->shape.alignment;
    }
    return demand;
}

static struct pointer_argument pointer_for(const struct demand *demand)
{
    return (struct pointer_argument){.argument = demand->root->argument.argument,
                                     .offset = demand->root->argument.offset,
                                     .before = demand->before,
                                     .after = demand->after,
                                     .alignment = demand->alignment,
                                     .is_written = demand->writes};
}

static struct limits emit_limits(struct pass *pass, const struct demand *demand)
{
    const struct root *root = demand->root;
    if (root->kind == ROOT_VARIABLE) {
        struct form form = {demand->is_generic, demand->type};
        struct ptx_operand lowest = object_emit_start(pass, root->object, form, -demand->before);
        return (struct limits){lowest, object_emit_end(pass, root->object, form, -demand->after), true};
    }
    int32_t place =
        root->kind == ROOT_ARGUMENT && root->is_fixed ? pass_pointer_place(pass, pointer_for(demand)) : -1;
    const struct ptx_operand *bounds =
        (place < 0 ? root_emit_bounds(pass, root) : pass_load_limits(pass, place, PTX_B64)).items;
    if (place >= 0)
        return (struct limits){bounds[0], bounds[1], true};
    struct ptx_operand lowest = pass_emit_sum(pass, bounds[0], -demand->before);
    return (struct limits){lowest, pass_emit_sum(pass, bounds[1], -demand->after),
                           root->kind != ROOT_ARGUMENT};
}

/* Those that never change are computed once, at the function's entry. */
static struct limits limits_of(struct testing *testing, const struct span *span)
{
    struct pass *pass = testing->pass;
    struct demand demand = demand_of(span);
    if (!demand.root->is_fixed)
        return emit_limits(pass, &demand);
    struct limits *known = map_get(&testing->fixed, &demand, sizeof demand);
    if (known)
        return *known;
    struct ptx_stmt *cursor = pass->builder.before;
    ptx_build_before(&pass->builder, pass->entry);
    struct limits limits = emit_limits(pass, &demand);
    ptx_build_before(&pass->builder, cursor);
    map_put(pass->arena, &testing->fixed, arena_copy(pass->arena, &demand, sizeof demand), sizeof demand,
            arena_copy(pass->arena, &limits, sizeof limits));
    return limits;
}

/* The comparisons are signed, so that empty bounds, whose limits may be negative, let nothing through. */
static void fail_if(struct testing *testing, struct ptx_operand guard, struct ptx_operand a,
                    const char *relation, struct ptx_operand b)
{
    struct ptx_builder *builder = &testing->pass->builder;
    struct ptx_operand *fails = &testing->fails;
    bool is_unsigned = same_text(relation, "lo") || same_text(relation, "hi");
    const char *joiner = fails->symbol ? ".or" : guard.symbol ? ".and" : "";
    const char *mnemonic = arena_format(builder->arena, "setp.%s%s.%c%d", relation, joiner,
                                        is_unsigned ? 'u' : 's', ptx_type_info(a.symbol->type)->bits);
    if (fails->symbol)
        ptx_guard(PTX_EMIT(builder, mnemonic, *fails, a, b, *fails), guard.symbol, guard.negated);
    else if (guard.symbol)
        *fails = PTX_VALUE(builder, PTX_PRED, mnemonic, a, b, guard);
    else
        *fails = PTX_VALUE(builder, PTX_PRED, mnemonic, a, b);
}

static void test_alignment(struct testing *testing, const struct span *span, bool trusts_proofs)
{
    struct ptx_builder *builder = &testing->pass->builder;
    enum ptx_type bits = ptx_type_info(span->address.symbol->type)->bits == 64 ? PTX_B64 : PTX_B32;
    struct device_access tested = {.alignment = 1};
    VEC_EACH (access, span->accesses) {
        struct device_access shape = access->shape;
        int32_t mask = shape.alignment - 1;
        bool is_implied = shape.alignment <= tested.alignment && !((shape.offset ^ tested.offset) & mask);
        if (is_implied || (access->is_aligned && trusts_proofs))
            continue;
        fail_if(testing, access->guard,
                PTX_VALUE(builder, bits, ptx_typed(builder, "and", bits), span->address, ptx_int(mask)), "ne",
                ptx_int(-(int64_t)shape.offset & mask));
        tested = shape;
    }
}

static void test_span(struct testing *testing, const struct span *span)
{
    const struct access *first = span->accesses.items;
    struct limits limits = limits_of(testing, span);
    struct ptx_operand top =
        first->most ? span->address
                    : pass_emit_reach(&testing->pass->builder, span->address, ptx_sym(first->length));
    fail_if(testing, first->guard, span->address, "lt", limits.lowest);
    fail_if(testing, first->guard, top, "gt", limits.highest);
    test_alignment(testing, span, limits.vouch_for_alignment);
}

static struct indexed index_of(const struct testing *testing, const struct region *region,
                               const struct span *span)
{
    const struct access *first = span->accesses.items;
    if (first->root->kind != ROOT_ARGUMENT || !first->root->is_fixed || first->length)
        return (struct indexed){0};
    return indexed_form(testing->roots, first->root, span->address.symbol, region->first);
}

static void compare_index(struct testing *testing, struct ptx_operand guard, struct indexed form,
                          int32_t place)
{
    static const char *const relations[][2] = {{"lt", "gt"}, {"lo", "hi"}};
    struct ptx_builder *builder = &testing->pass->builder;
    struct ptx_stmt *cursor = builder->before;
    uintptr_t key = place;
    struct ptx_operand *limits = map_get(&testing->fixed, &key, sizeof key);
    if (!limits) {
        ptx_build_before(builder, testing->pass->entry);
        limits = pass_load_limits(testing->pass, place, form.type == PTX_S64 ? PTX_B64 : PTX_B32).items;
        ptx_build_before(builder, cursor);
        map_put(builder->arena, &testing->fixed, arena_copy(builder->arena, &key, sizeof key), sizeof key,
                limits);
    }
    for (int side = 0; side < 2; side++)
        fail_if(testing, guard, ptx_sym(form.index), relations[form.type == PTX_U32][side], limits[side]);
}

/* Tests the first span together with the later ones that have its index. Gives a bit for each, or 0. */
static uint32_t test_by_index(struct testing *testing, const struct span *spans, const struct indexed *forms,
                              uint32_t count)
{
    struct pointer_argument pointers[MAX_REGION_ACCESSES];
    struct ptx_operand guard = spans->accesses.items->guard;
    uint32_t members = 0, found = 0;
    for (uint32_t i = 0; forms->index && i < count; i++) {
        struct ptx_operand own = spans[i].accesses.items->guard;
        if (forms[i].index != forms->index || forms[i].type != forms->type || own.symbol != guard.symbol ||
            own.negated != guard.negated)
            continue;
        struct demand demand = demand_of(&spans[i]);
        demand.before += forms[i].offset;
        demand.after += forms[i].offset;
        pointers[found] = pointer_for(&demand);
        pointers[found].index_type = forms->type;
        pointers[found].index_shift = forms[i].shift;
        pointers[found++].shares_index = members != 0;
        members |= 1U << i;
    }
    int32_t place = found ? pass_pointers_place(testing->pass, pointers, found) : -1;
    if (place < 0)
        return 0;
    compare_index(testing, guard, *forms, place);
    return members;
}

static void test_spans(struct testing *testing, const struct region *region)
{
    const struct span *spans = region->spans.items;
    struct indexed forms[MAX_REGION_ACCESSES];
    uint32_t count = region->spans.count, done = 0;
    for (uint32_t i = 0; i < count; i++)
        forms[i] = index_of(testing, region, &spans[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (!(done >> i & 1))
            done |= test_by_index(testing, spans + i, forms + i, count - i) << i;
        if (done >> i & 1)
            test_alignment(testing, &spans[i], true);
        else
            test_span(testing, &spans[i]);
    }
}

static bool has_marks(const struct pass *pass, const struct region *region)
{
    VEC_EACH (span, region->spans)
        if (access_has_marks(pass, span->accesses.items))
            return true;
    return false;
}

/* Gives the condition for a close look; it has no symbol if there always is one. */
static struct ptx_operand emit_test(struct testing *testing, const struct region *region)
{
    const struct ptx_stmt *collective = region->collective;
    struct ptx_operand guard = {0};
    if (collective)
        guard = (struct ptx_operand){.symbol = collective->guard, .negated = collective->guard_negated};
    VEC_EACH (span, region->spans)
        settle_address(testing->pass, span);
    bool is_marked = has_marks(testing->pass, region);
    if (is_marked && !marks_are_quick(testing->marks, region))
        return guard;
    testing->fails = (struct ptx_operand){0};
    test_spans(testing, region);
    if (is_marked)
        marks_emit(testing->marks, region, testing->fails);
    if (collective)
        ptx_guard(pass_emit_any_lane(testing->pass, testing->fails), guard.symbol, guard.negated);
    return testing->fails;
}

static void add_test(struct testing *testing, struct region *region)
{
    struct pass *pass = testing->pass;
    struct ptx_builder *builder = &pass->builder;
    ptx_build_after(builder, region->last);
    ptx_emit_label(builder, region->end = ptx_new_label(builder));
    unwritten_start_region(testing->unwritten, region);
    ptx_build_before(builder, region->first);
    region->start = pass_begin_detour(pass, emit_test(testing, region)).back;

    uint32_t first_site = pass->kernel->plan->sites.count;
    struct ptx_operand skipped = region_emit_close_look(pass, region);
    unwritten_emit_taints(testing->unwritten, region, first_site);
    struct ptx_operand skips_any = PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", skipped, ptx_int(0));
    if (region->collective)
        pass_emit_any_lane(pass, skips_any);
    ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(region->start)), skips_any.symbol, true);
    region->way_out = PTX_EMIT(builder, "bra", ptx_sym(region->end));
    region->skipped = skipped.symbol;
}

regions bounds_add_tests(struct pass *pass)
{
    struct unwritten *unwritten = unwritten_follow(pass);
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct roots *roots = roots_find(pass);
    access_list accesses = accesses_find(pass, roots);
    unwritten_mark_accesses(unwritten, accesses);
    VEC_EACH (access, accesses)
        roots_keep_bounds(roots, access->root);
    if (pass->kernel->survey->frees_blocks)
        roots_forget_bounds_after_calls(roots);
    regions all = regions_find(pass, accesses);
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct testing testing = {.pass = pass, .roots = roots, .marks = marks_new(pass), .unwritten = unwritten};
    VEC_EACH (region, all)
        add_test(&testing, region);
    return all;
}
