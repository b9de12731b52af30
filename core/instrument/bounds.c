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

/* In the form that check_span() takes. */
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

static void emit_close_look(struct pass *pass, const struct span *span, struct ptx_operand skipped,
                            uint32_t first_bit)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_symbol *done = span->guard.symbol ? ptx_new_label(builder) : NULL;
    if (done)
        ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(done)), span->guard.symbol, !span->guard.negated);
    struct ptx_operand base = ptx_sym(span->root->base), end = ptx_sym(span->root->end);
    struct ptx_operand pointer = root_emit_pointer(pass, span->root);
    struct ptx_symbol *verdict =
        pass_call_helper(pass, HELPER_CHECK_SPAN,
                         PTX_OPERANDS(ptx_int(add_sites(pass, span)), span->address, pointer, base, end));
    if (!span->root->is_fixed) {
        PTX_EMIT(builder, "ld.param.b64", base,
                 ptx_mem(verdict, offsetof(struct device_verdict, bounds.base)));
        PTX_EMIT(builder, "ld.param.b64", end, ptx_mem(verdict, offsetof(struct device_verdict, bounds.end)));
    }
    struct ptx_operand bits =
        PTX_VALUE(builder, PTX_B32, "ld.param.b32", ptx_mem(verdict, offsetof(struct device_verdict, skip)));
    PTX_EMIT(builder, "mad.lo.u32", skipped, bits, ptx_int(INT64_C(1) << first_bit), skipped);
    if (done)
        ptx_emit_label(builder, done);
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

    struct ptx_operand skipped = PTX_VALUE(builder, PTX_B32, "mov.b32", ptx_int(0));
    uint32_t bit = 0;
    VEC_EACH (span, region->spans) {
        emit_close_look(pass, span, skipped, bit);
        bit += span->accesses.count;
    }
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
