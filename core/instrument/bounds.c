#include "core/instrument/bounds.h"

struct testing {
    struct pass *pass;
    struct map limits; /* the registers that hold a fixed bound plus a constant */
};

/* bound + offset. For a bound that never changes it is computed once, at the function's entry. */
static struct ptx_operand limit(struct testing *testing, const struct root *root, struct ptx_symbol *bound,
                                int64_t offset)
{
    struct ptx_builder *builder = &testing->pass->builder;
    if (!offset)
        return ptx_sym(bound);
    if (!root->is_fixed)
        return PTX_VALUE(builder, PTX_B64, "add.s64", ptx_sym(bound), ptx_int(offset));
    int64_t key[] = {bound->index, offset};
    struct ptx_symbol *known = map_get(&testing->limits, key, sizeof key);
    if (!known) {
        struct ptx_stmt *cursor = builder->before;
        ptx_build_before(builder, testing->pass->entry);
        known = PTX_VALUE(builder, PTX_B64, "add.s64", ptx_sym(bound), ptx_int(offset)).symbol;
        ptx_build_before(builder, cursor);
        map_put(builder->arena, &testing->limits, arena_copy(builder->arena, key, sizeof key), sizeof key,
                known);
    }
    return ptx_sym(known);
}

/* The comparisons are signed, so that empty bounds, whose limits may be negative, let nothing through. */
static void emit_comparison(struct ptx_builder *builder, const struct span *span, const char *relation,
                            struct ptx_operand limit, struct ptx_operand *fails)
{
    if (!fails->symbol && !span->guard.symbol) {
        *fails = PTX_VALUE(builder, PTX_PRED, arena_format(builder->arena, "setp.%s.s64", relation),
                           span->address, limit);
        return;
    }
    if (!fails->symbol) {
        *fails = PTX_VALUE(builder, PTX_PRED, arena_format(builder->arena, "setp.%s.and.s64", relation),
                           span->address, limit, span->guard);
        return;
    }
    ptx_guard(PTX_EMIT(builder, arena_format(builder->arena, "setp.%s.or.s64", relation), *fails,
                       span->address, limit, *fails),
              span->guard.symbol, span->guard.negated);
}

static void emit_span_test(struct testing *testing, struct span *span, struct ptx_operand *fails)
{
    struct ptx_builder *builder = &testing->pass->builder;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    VEC_EACH (access, span->accesses) {
        int64_t end = (int64_t)access->offset + ptx_access_size(access->instr);
        lowest = access->offset < lowest ? access->offset : lowest;
        highest = end > highest ? end : highest;
    }
    if (!ptx_register_of(&span->address))
        span->address =
            PTX_VALUE(builder, PTX_B64, span->address.symbol ? "cvta.global.u64" : "mov.b64", span->address);
    emit_comparison(builder, span, "lt", limit(testing, span->root, span->root->base, -lowest), fails);
    emit_comparison(builder, span, "gt", limit(testing, span->root, span->root->end, -highest), fails);
}

static enum site_kind kind_of(const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_ATOM || ptx_opcode(instr) == PTX_OP_RED)
        return SITE_ATOMIC;
    return ptx_opcode(instr) == PTX_OP_ST ? SITE_WRITE : SITE_READ;
}

/* In the form that struct device_span has. */
static uint32_t add_sites(struct pass *pass, const struct span *span)
{
    uint32_t first = pass->kernel->plan->sites.count;
    VEC_EACH (access, span->accesses)
        pass_add_site(
            pass, access->instr,
            (struct site){
                .kind = kind_of(access->instr),
                .offset = access->offset,
                .size = ptx_access_size(access->instr),
                .argument = span->root->kind == ROOT_ARGUMENT ? (int32_t)span->root->argument.argument : -1,
            });
    return first | span->accesses.count << SITE_BITS;
}

static struct ptx_operand span_member(const struct pass *pass, uint32_t index, size_t offset)
{
    return ptx_mem(pass->frame, sizeof(struct device_frame) + index * sizeof(struct device_span) + offset);
}

#define SPAN_MEMBER(pass, index, member) span_member(pass, index, offsetof(struct device_span, member))

static void describe_span(struct pass *pass, const struct span *span, uint32_t index)
{
    struct ptx_builder *builder = &pass->builder;
    const struct root *root = span->root;
    struct ptx_operand sites = ptx_int(add_sites(pass, span));
    if (span->guard.symbol) {
        struct ptx_operand choices[] = {sites, ptx_int(sites.bits | SPAN_IS_OFF)};
        sites = PTX_VALUE(builder, PTX_B32, "selp.b32", choices[span->guard.negated],
                          choices[!span->guard.negated], ptx_sym(span->guard.symbol));
    }
    PTX_EMIT(builder, "st.local.v2.b64", SPAN_MEMBER(pass, index, bounds), root_bounds(pass, root));
    PTX_EMIT(builder, "st.local.b64", SPAN_MEMBER(pass, index, address), span->address);
    PTX_EMIT(builder, "st.local.b64", SPAN_MEMBER(pass, index, root), root_emit_pointer(pass, root));
    PTX_EMIT(builder, "st.local.b32", SPAN_MEMBER(pass, index, sites), sites);
    PTX_EMIT(builder, "st.local.b32", SPAN_MEMBER(pass, index, slot), ptx_int(root->slot));
}

/* Gives the bits of the accesses to skip. */
static struct ptx_operand emit_close_look(struct pass *pass, const struct region *region)
{
    struct ptx_builder *builder = &pass->builder;
    uint32_t count = region->spans.count;
    pass->kernel->most_spans = count > pass->kernel->most_spans ? count : pass->kernel->most_spans;
    for (uint32_t i = 0; i < count; i++)
        describe_span(pass, &region->spans.items[i], i);
    PTX_EMIT(builder, "st.local.b32", PASS_FRAME(pass, span_count), ptx_int(count));
    pass_call_helper(pass, HELPER_CHECK_REGION, PTX_OPERANDS(pass_prepare_frame(pass)));
    for (uint32_t i = 0; i < count; i++)
        if (!region->spans.items[i].root->is_fixed)
            PTX_EMIT(builder, "ld.local.v2.b64", root_bounds(pass, region->spans.items[i].root),
                     SPAN_MEMBER(pass, i, bounds));
    return PTX_VALUE(builder, PTX_B32, "ld.local.b32", PASS_FRAME(pass, skip));
}

static void add_test(struct testing *testing, struct region *region)
{
    struct pass *pass = testing->pass;
    struct ptx_builder *builder = &pass->builder;
    ptx_build_after(builder, region->last);
    ptx_emit_label(builder, region->end = ptx_new_label(builder));

    ptx_build_before(builder, region->first);
    struct ptx_operand fails = {0};
    VEC_EACH (span, region->spans)
        emit_span_test(testing, span, &fails);
    region->start = pass_begin_detour(pass, fails).back;

    struct ptx_operand skipped = emit_close_look(pass, region);
    struct ptx_operand all_good = PTX_VALUE(builder, PTX_PRED, "setp.eq.b32", skipped, ptx_int(0));
    ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(region->start)), all_good.symbol, false);
    region->way_out = PTX_EMIT(builder, "bra", ptx_sym(region->end));
    region->skipped = skipped.symbol;
}

regions bounds_add_tests(struct pass *pass)
{
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct roots *roots = roots_find(pass);
    checked_accesses accesses = accesses_find(pass, roots);
    VEC_EACH (access, accesses)
        roots_keep_bounds(roots, access->root);
    regions all = regions_find(pass, accesses);
    struct testing testing = {.pass = pass};
    VEC_EACH (region, all)
        add_test(&testing, region);
    return all;
}

/* The access's bit in `skipped`, or 0 for any other instruction. */
static uint32_t bit_of(const struct region *region, const struct ptx_stmt *instr)
{
    uint32_t bit = 1;
    VEC_EACH (span, region->spans) {
        VEC_EACH (access, span->accesses) {
            if (access->instr == instr)
                return bit;
            bit <<= 1;
        }
    }
    return 0;
}

/* A load that is skipped gives zero. */
static void emit_skippable(struct ptx_builder *builder, const struct ptx_stmt *access,
                           struct ptx_symbol *skipped, uint32_t bit)
{
    struct ptx_operand flag = PTX_VALUE(builder, PTX_B32, "and.b32", ptx_sym(skipped), ptx_int(bit));
    struct ptx_operand is_skipped = PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", flag, ptx_int(0));
    struct ptx_operand runs = {.symbol = is_skipped.symbol, .negated = true};
    if (access->guard)
        runs = PTX_VALUE(builder, PTX_PRED, "setp.eq.and.b32", flag, ptx_int(0),
                         ((struct ptx_operand){.symbol = access->guard, .negated = access->guard_negated}));
    ptx_guard(ptx_emit_copy(builder, access), runs.symbol, runs.negated);
    if (ptx_result_of(access))
        ptx_emit_zero(builder, ptx_result_of(access), is_skipped.symbol);
}

void bounds_add_copies(struct pass *pass, const regions *all)
{
    struct ptx_builder *builder = &pass->builder;
    VEC_EACH (region, *all) {
        builder->list = &pass->cold;
        builder->before = region->way_out;
        for (struct ptx_stmt *stmt = region->start->label->next; stmt != region->end->label;
             stmt = stmt->next) {
            uint32_t bit = bit_of(region, stmt);
            if (bit)
                emit_skippable(builder, stmt, region->skipped, bit);
            else
                ptx_emit_copy(builder, stmt);
        }
    }
}
