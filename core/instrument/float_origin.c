#include "core/instrument/float_origin.h"

#include "core/instrument/float_library.h"

/* The library treats an infinite argument as it does one that is too large. */
static struct ptx_operand unless_passed_on(struct carrying *carrying, struct ptx_operand birth)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_operand tested = library_tested_by(carrying->pass, carrying->instr);
    if (!float_is(carrying->flow, &tested, FLOAT_TRACKED) || !carrying->origins[tested.symbol->index])
        return birth;
    struct ptx_operand older =
        PTX_VALUE(builder, PTX_B32, "and.b32", ptx_sym(carrying->origins[tested.symbol->index]),
                  ptx_int(~ORIGIN_OVERFLOW));
    return PTX_VALUE(builder, PTX_B32, "selp.b32", older, birth,
                     PTX_VALUE(builder, PTX_PRED, "setp.gt.s32", older, ptx_int(0)));
}

struct ptx_operand origin_of_operand(struct carrying *carrying, const struct ptx_operand *source,
                                     const struct ptx_operand *result)
{
    if (float_is(carrying->flow, source, FLOAT_TRACKED) && carrying->origins[source->symbol->index])
        return ptx_sym(carrying->origins[source->symbol->index]);
    enum float_class class = float_class_of_literal(carrying->flow, carrying->instr, source, result);
    if (class == FLOAT_FINITE)
        return ptx_int(0);
    bool is_born = float_literal_is_born(carrying->flow, carrying->instr, source, class);
    struct site site = {.cause = class == FLOAT_NAN                        ? CAUSE_LITERAL
                                 : ptx_literal_bits(source, PTX_F64) >> 63 ? CAUSE_POLE
                                                                           : CAUSE_OVERFLOW};
    struct ptx_operand origin = ptx_int(ORIGIN_FOREIGN_INF | (class == FLOAT_NAN ? ORIGIN_NAN : 0) |
                                        (is_born ? origin_born_at(carrying, carrying->instr, site) : 0));
    return is_born && class == FLOAT_INF ? unless_passed_on(carrying, origin) : origin;
}

static struct ptx_operand larger(struct carrying *carrying, const char *max, struct ptx_operand a,
                                 struct ptx_operand b)
{
    if (!a.symbol && !a.bits)
        return b;
    return !b.symbol && !b.bits ? a : PTX_VALUE(carrying->builder, PTX_B32, max, a, b);
}

struct ptx_operand origin_larger(struct carrying *carrying, struct ptx_operand a, struct ptx_operand b)
{
    return larger(carrying, "max.u32", a, b);
}

struct float_value origin_look_at(struct carrying *carrying, const struct ptx_operand *value)
{
    struct ptx_symbol *twin = carrying->twins[value->symbol->index];
    return float_value_in(carrying->pass, twin ? twin : value->symbol,
                          float_format_of(carrying->flow, value));
}

struct ptx_operand origin_state(struct carrying *carrying, int kind)
{
    struct ptx_builder *builder = carrying->builder;
    if (!carrying->state[0].symbol) {
        struct ptx_list *list = builder->list;
        struct ptx_stmt *cursor = builder->before;
        if (carrying->pass->variant == VARIANT_EXACT)
            ptx_build_before(builder, carrying->pass->entry);
        carrying->state[0] = PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(carrying->pass->kernel->state));
        carrying->state[1] = pass_emit_sum(carrying->pass, carrying->state[0], sizeof(struct device_birth));
        builder->list = list;
        builder->before = cursor;
    }
    return carrying->state[kind];
}

void origin_guard(struct carrying *carrying, struct ptx_stmt *instr, struct ptx_operand condition)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_operand own = {.symbol = carrying->instr->guard, .negated = carrying->instr->guard_negated};
    if (own.symbol && !carrying->copied_operands) {
        ptx_build_before(builder, instr);
        condition = pass_emit_both(carrying->pass, own, condition);
        ptx_build_after(builder, instr);
    }
    ptx_guard(instr, condition.symbol, condition.negated);
}

struct ptx_operand origin_by_class(struct carrying *carrying, struct float_value value,
                                   struct ptx_operand as_nan, struct ptx_operand as_inf)
{
    struct float_tests tests = float_emit_tests(carrying->pass, value);
    struct ptx_operand origin =
        PTX_VALUE(carrying->builder, PTX_B32, "selp.b32", as_nan, as_inf, tests.is_nan);
    return PTX_VALUE(carrying->builder, PTX_B32, "selp.b32", ptx_int(0), origin, tests.is_finite);
}

/* As a signed number, the origin of a NaN is the smaller. */
struct ptx_operand origin_matched(struct carrying *carrying, struct float_value value,
                                  struct ptx_operand older)
{
    struct ptx_operand as_nan = larger(carrying, "max.u32", older, ptx_int(ORIGIN_FOREIGN_INF | ORIGIN_NAN));
    return origin_by_class(carrying, value, as_nan,
                           larger(carrying, "max.s32", older, ptx_int(ORIGIN_FOREIGN_INF)));
}

struct ptx_operand origin_adopted(struct carrying *carrying, const struct ptx_operand *value,
                                  struct ptx_operand older)
{
    if (!float_is(carrying->flow, value, FLOAT_TYPED))
        return older;
    return origin_matched(carrying, origin_look_at(carrying, value), older);
}

static struct ptx_operand inherited(struct carrying *carrying, struct flow flow,
                                    const struct ptx_operand *result, const char *max)
{
    struct ptx_operand origin = ptx_int(0);
    for (uint32_t i = 0; i < flow.count; i++) {
        const struct ptx_operand *source = &carrying->instr->operands[flow.first + i];
        for (uint32_t j = 0; j < ptx_element_count(source); j++) {
            const struct ptx_operand *element = ptx_element_at(source, j);
            if (flow.kind == FLOW_EXTREME || !float_is_literal(element))
                origin = larger(carrying, max, origin, origin_of_operand(carrying, element, result));
        }
    }
    return origin;
}

/* The result is a NaN only if it inherits one. Otherwise a NaN operand was dropped. */
static struct ptx_operand origin_of_extreme(struct carrying *carrying, struct flow flow,
                                            const struct ptx_operand *result)
{
    struct ptx_operand as_nan = inherited(carrying, flow, result, "max.u32");
    struct ptx_operand as_inf = inherited(carrying, flow, result, "max.s32");
    return origin_by_class(carrying, origin_look_at(carrying, result), as_nan, as_inf);
}

/* It goes first, since the original may overwrite its lane or mask. */
static struct ptx_operand origin_of_shuffle(struct carrying *carrying, const struct ptx_operand *result)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, carrying->instr);
    struct ptx_operand sent = PTX_VALUE(builder, PTX_B32, "mov.b32",
                                        origin_of_operand(carrying, &carrying->instr->operands[1], result));
    struct ptx_stmt *shuffle = ptx_emit_copy(builder, carrying->instr);
    shuffle->operands[0] = ptx_sym(ptx_new_register(builder, PTX_B32));
    shuffle->operands[1] = sent;
    ptx_build_before(builder, cursor);
    return shuffle->operands[0];
}

struct ptx_operand origin_after(struct carrying *carrying, struct flow flow, uint32_t element)
{
    const struct ptx_operand *sources = carrying->instr->operands + flow.first;
    const struct ptx_operand *result = ptx_element_at(ptx_result_of(carrying->instr), element);
    bool is_typed = float_is(carrying->flow, result, FLOAT_TYPED);
    if (flow.kind == FLOW_COPY && (float_is(carrying->flow, sources, 0) || float_is_literal(sources)))
        return origin_of_operand(carrying, sources, result);
    if (flow.kind == FLOW_SELECT) {
        struct ptx_operand a = origin_of_operand(carrying, sources, result);
        return PTX_VALUE(carrying->builder, PTX_B32, "selp.b32", a,
                         origin_of_operand(carrying, sources + 1, result),
                         carrying->copied_operands ? carrying->copied_operands[3] : sources[2]);
    }
    if (flow.kind == FLOW_SHUFFLE)
        return origin_of_shuffle(carrying, result);
    if (flow.kind == FLOW_EXTREME && is_typed)
        return origin_of_extreme(carrying, flow, result);
    if (flow.kind == FLOW_ARITHMETIC && is_typed)
        return origin_of_arithmetic(carrying, flow, result);
    if (is_typed && library_flips_exponent(carrying->instr))
        return origin_of_arithmetic(carrying, (struct flow){FLOW_ARITHMETIC, 1, 1}, result);
    if (is_typed && library_builds_pole(carrying->pass, carrying->instr))
        return origin_of_arithmetic(carrying, (struct flow){FLOW_ARITHMETIC, 1, 0}, result);
    if (ptx_opcode(carrying->instr) == PTX_OP_LD || flow.kind == FLOW_SHARED)
        return origin_of_load(carrying, flow, element);
    if (ptx_opcode(carrying->instr) == PTX_OP_CVT && flow.kind == FLOW_NONE)
        return ptx_int(0);
    return origin_adopted(carrying, result, inherited(carrying, flow, result, "max.u32"));
}

static void assign_origin(struct carrying *carrying, struct ptx_symbol *symbol, struct ptx_operand origin,
                          bool is_fresh)
{
    struct ptx_symbol *own = carrying->origins[symbol->index];
    struct ptx_stmt *instr = carrying->instr, *last = carrying->builder->before->previous;
    /* The code that has just made the origin writes it in one instruction, or in one and a guarded one. */
    struct ptx_stmt *first = last->guard && last != instr ? last->previous : last;
    if (!is_fresh || instr->guard || first == instr || first->operands[0].symbol != origin.symbol) {
        ptx_guard(PTX_EMIT(carrying->builder, "mov.b32", ptx_sym(own), origin), instr->guard,
                  instr->guard_negated);
        return;
    }
    first->operands[0].symbol = last->operands[0].symbol = own;
}

/* Each result adds the product to the addend in its own place. */
static void follow_matrix(struct carrying *carrying)
{
    const struct ptx_operand *results = carrying->instr->operands, *addends = &results[3];
    struct ptx_operand factors = {.kind = PTX_OPERAND_SINK};
    uint32_t birth = 0;
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (!float_is(carrying->flow, result, FLOAT_TRACKED | FLOAT_TYPED))
            continue;
        if (!birth) {
            birth = origin_born_at(carrying, carrying->instr, (struct site){0});
            factors = origin_of_factors(carrying);
        }
        const struct ptx_operand *addend =
            ptx_element_at(addends, i * ptx_element_count(addends) / ptx_element_count(results));
        struct ptx_operand older =
            origin_larger(carrying, factors, origin_of_operand(carrying, addend, result));
        assign_origin(carrying, result->symbol,
                      origin_of_result(carrying, origin_look_at(carrying, result), older, birth,
                                       (struct ptx_operand){0}),
                      true);
    }
}

static void follow_results(struct carrying *carrying, struct flow flow)
{
    const struct ptx_operand *results = ptx_result_of(carrying->instr);
    for (uint32_t i = 0; results && i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (!float_is(carrying->flow, result, FLOAT_TRACKED))
            continue;
        uint32_t known = carrying->builder->function->registers.count;
        struct ptx_operand origin = origin_after(carrying, flow, i);
        assign_origin(carrying, result->symbol, origin, origin.symbol && origin.symbol->index >= known);
    }
}

static void follow_instr(struct carrying *carrying)
{
    struct flow flow = float_flow_of(carrying->flow, carrying->instr);
    origin_settle_async(carrying);
    origin_relay_twin(carrying);
    if (flow.kind == FLOW_MATRIX)
        follow_matrix(carrying);
    else if (ptx_opcode(carrying->instr) != PTX_OP_WGMMA && ptx_opcode(carrying->instr) != PTX_OP_TCGEN05)
        follow_results(carrying, flow);
    origin_keep(carrying);
    origin_note_call(carrying);
}

static bool is_written_before_every_read(const struct pass *pass, const struct ptx_symbol *symbol)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
    VEC_EACH (read, ptx_uses_of(&pass->uses, symbol)->reads)
        if (!write || (*read)->block != write->block || (*read)->position <= write->position)
            return false;
    return !write || ptx_opcode(write) != PTX_OP_TCGEN05;
}

static void start_origins(struct carrying *carrying)
{
    struct ptx_builder *builder = carrying->builder;
    ptx_build_before(builder, carrying->pass->entry);
    for (uint32_t i = 0; i < carrying->flow->count; i++) {
        struct ptx_operand value = ptx_sym(builder->function->registers.items[i]), origin = ptx_int(0);
        if (!float_is(carrying->flow, &value, FLOAT_TRACKED))
            continue;
        carrying->origins[i] = ptx_new_register(builder, PTX_B32);
        if (ptx_uses_of(&carrying->pass->uses, value.symbol)->is_parameter)
            origin = origin_adopted(carrying, &value, origin);
        if (!is_written_before_every_read(carrying->pass, value.symbol))
            ptx_emit_move(builder, carrying->origins[i], origin);
    }
}

struct carrying origin_start(const struct float_flow *flow)
{
    struct pass *pass = flow->pass;
    struct carrying carrying = {.flow = flow,
                                .pass = pass,
                                .builder = &pass->builder,
                                .origins = ARENA_ARRAY(pass->arena, struct ptx_symbol *, flow->count),
                                .twins = ARENA_ARRAY(pass->arena, struct ptx_symbol *, flow->count)};
    origin_find_library(&carrying);
    return carrying;
}

struct ptx_symbol **floats_carry_origins(const struct float_flow *flow)
{
    struct carrying carrying = origin_start(flow);
    start_origins(&carrying);
    origin_find_async_writers(&carrying);
    /* The body ends in a return, so every instruction that matters has a next. */
    for (struct ptx_stmt *stmt = flow->pass->entry, *next; (next = stmt->next); stmt = next) {
        if (stmt->kind != PTX_STMT_INSTR)
            continue;
        carrying.instr = stmt;
        ptx_build_before(carrying.builder, next);
        follow_instr(&carrying);
    }
    return carrying.origins;
}
