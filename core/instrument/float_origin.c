/* Carries each float's origin (see layout.h) beside it, without a branch.
 *
 * A value that goes through the thread's own memory, or into or out of a call, leaves its origin in one
 * word of local memory if it is not finite. Whatever comes back from there not finite takes that origin. */
#include "core/instrument/floats.h"
#include "core/instrument/fusion.h"

#include <math.h>

static const uint32_t foreign_inf = ORIGIN_NOT_FINITE | ORIGIN_OLD;

struct carrying {
    const struct float_flow *flow;
    struct pass *pass;
    struct ptx_builder *builder;
    struct ptx_symbol **origins;
    struct ptx_stmt *instr;
};

static uint32_t birth_here(struct carrying *carrying)
{
    return 1 +
           pass_add_site(carrying->pass, carrying->instr, (struct site){.kind = SITE_BIRTH, .argument = -1});
}

static double literal_value(const struct ptx_operand *literal, enum ptx_type type)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } view = {ptx_literal_bits(literal, type)};
    return type == PTX_F32 ? view.f32 : view.f64;
}

static bool is_literal(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_INTEGER || operand->kind == PTX_OPERAND_F32 ||
           operand->kind == PTX_OPERAND_F64;
}

/* A NaN that is written as a float is born here. One written as an integer may be just a bit mask. */
static struct ptx_operand origin_of(struct carrying *carrying, const struct ptx_operand *source,
                                    const struct ptx_operand *result)
{
    if (float_is(carrying->flow, source, FLOAT_TRACKED))
        return ptx_sym(carrying->origins[source->symbol->index]);
    if (!is_literal(source) || !float_is(carrying->flow, result, FLOAT_TYPED))
        return ptx_int(0);
    double value = literal_value(source, float_type_of(result->symbol));
    if (!isnan(value))
        return ptx_int(isinf(value) ? foreign_inf : 0);
    return ptx_int(foreign_inf | ORIGIN_NAN |
                   (source->kind == PTX_OPERAND_INTEGER ? 0 : birth_here(carrying)));
}

static struct ptx_operand larger(struct ptx_builder *builder, const char *max, struct ptx_operand a,
                                 struct ptx_operand b)
{
    if (!a.symbol && !a.bits)
        return b;
    return !b.symbol && !b.bits ? a : PTX_VALUE(builder, PTX_B32, max, a, b);
}

/* The math library overflows by adding or multiplying by +Inf, so that is a birth; -Inf is a mask. */
static bool is_overflow(const struct carrying *carrying, struct flow flow, const struct ptx_operand *source)
{
    return flow.kind == FLOW_ARITHMETIC && is_literal(source) &&
           literal_value(source, carrying->instr->mnemonic->types[0]) == INFINITY;
}

static struct ptx_operand inherited(struct carrying *carrying, struct flow flow,
                                    const struct ptx_operand *result, const char *max)
{
    struct ptx_operand origin = ptx_int(0);
    if (flow.kind == FLOW_PRIVATE)
        return PTX_VALUE(carrying->builder, PTX_B32, "ld.local.b32", PASS_FRAME(carrying->pass, origin));
    for (uint32_t i = 0; i < flow.count; i++) {
        const struct ptx_operand *source = &carrying->instr->operands[flow.first + i];
        for (uint32_t j = 0; j < ptx_element_count(source); j++) {
            const struct ptx_operand *element = ptx_element_at(source, j);
            if ((flow.kind != FLOW_BITS || !is_literal(element)) && !is_overflow(carrying, flow, element))
                origin = larger(carrying->builder, max, origin, origin_of(carrying, element, result));
        }
    }
    return origin;
}

static struct ptx_operand test(struct ptx_builder *builder, const char *mnemonic, struct ptx_operand value)
{
    return PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, mnemonic, float_type_of(value.symbol)), value);
}

/* The origin of `value`, given the one that it may inherit, and its site of birth (or 0) if it does not. */
static struct ptx_operand classify(struct ptx_builder *builder, struct ptx_operand value,
                                   struct ptx_operand older, uint32_t birth)
{
    bool inherits = older.symbol || older.bits;
    uint32_t as_inf = ORIGIN_NOT_FINITE | birth | (inherits ? 0 : ORIGIN_OLD);
    struct ptx_operand is_nan = test(builder, "testp.notanumber", value);
    struct ptx_operand origin =
        PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(as_inf | ORIGIN_NAN), ptx_int(as_inf), is_nan);
    if (inherits) {
        origin = PTX_VALUE(builder, PTX_B32, "max.u32", origin, older);
        origin = PTX_VALUE(builder, PTX_B32, "or.b32", origin, ptx_int(ORIGIN_OLD));
    }
    struct ptx_operand is_finite = test(builder, "testp.finite", value);
    return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), origin, is_finite);
}

/* Looking at an unrounded product would keep it from being fused, so a rounded twin is looked at instead. */
static struct ptx_operand emit_twin(struct carrying *carrying)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_stmt *product = carrying->instr, *cursor = builder->before;
    enum ptx_type type = product->mnemonic->types[0];
    struct ptx_operand factor = product->operands[2];
    ptx_build_before(builder, product);
    if (ptx_opcode(product) == PTX_OP_DIV)
        factor = PTX_VALUE(builder, type, ptx_typed(builder, "rcp.approx", type), factor);
    const char *multiply = ptx_has(product, "ftz") ? "mul.rn.ftz" : "mul.rn";
    struct ptx_operand twin =
        PTX_VALUE(builder, type, ptx_typed(builder, multiply, type), product->operands[1], factor);
    ptx_build_before(builder, cursor);
    return twin;
}

static bool may_be_fused(const struct carrying *carrying, const struct ptx_symbol *result)
{
    if (!fusion_is_product(carrying->instr) || ptx_has(carrying->instr, "sat"))
        return false;
    VEC_EACH (read, ptx_uses_of(&carrying->pass->uses, result)->reads)
        if (fusion_may_absorb(*read))
            return true;
    return false;
}

/* The result is a NaN only if it inherits one. Otherwise a NaN operand, which is negative, was dropped. */
static struct ptx_operand origin_of_extreme(struct carrying *carrying, struct flow flow,
                                            const struct ptx_operand *result)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_operand value = float_operand(carrying->pass, result->symbol);
    struct ptx_operand as_nan = inherited(carrying, flow, result, "max.u32");
    struct ptx_operand as_inf = inherited(carrying, flow, result, "max.s32");
    struct ptx_operand is_nan = test(builder, "testp.notanumber", value),
                       is_finite = test(builder, "testp.finite", value);
    struct ptx_operand origin = PTX_VALUE(builder, PTX_B32, "selp.b32", as_nan, as_inf, is_nan);
    return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), origin, is_finite);
}

/* It goes first, since the original may overwrite its lane or mask. */
static struct ptx_operand origin_of_shuffle(struct carrying *carrying, const struct ptx_operand *result)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, carrying->instr);
    struct ptx_operand sent =
        PTX_VALUE(builder, PTX_B32, "mov.b32", origin_of(carrying, &carrying->instr->operands[1], result));
    struct ptx_stmt *shuffle = ptx_emit_copy(builder, carrying->instr);
    shuffle->operands[0] = ptx_sym(ptx_new_register(builder, PTX_B32));
    shuffle->operands[1] = sent;
    ptx_build_before(builder, cursor);
    return shuffle->operands[0];
}

static bool is_always_finite(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_CVT &&
           ptx_type_info(instr->mnemonic->types[1])->class != PTX_CLASS_FLOAT;
}

static struct ptx_operand origin_after(struct carrying *carrying, const struct ptx_operand *result)
{
    struct ptx_stmt *instr = carrying->instr;
    struct flow flow = float_flow_of(carrying->pass, instr);
    const struct ptx_operand *sources = instr->operands + flow.first;
    bool is_followed = float_is(carrying->flow, sources, 0) || is_literal(sources);
    if (flow.kind == FLOW_COPY && is_followed)
        return origin_of(carrying, sources, result);
    if (flow.kind == FLOW_SELECT) {
        struct ptx_operand a = origin_of(carrying, sources, result),
                           b = origin_of(carrying, sources + 1, result);
        return PTX_VALUE(carrying->builder, PTX_B32, "selp.b32", a, b, sources[2]);
    }
    if (flow.kind == FLOW_SHUFFLE)
        return origin_of_shuffle(carrying, result);
    if (flow.kind == FLOW_EXTREME)
        return origin_of_extreme(carrying, flow, result);
    if (!float_is(carrying->flow, result, FLOAT_TYPED) || is_always_finite(instr))
        return flow.kind == FLOW_BITS ? inherited(carrying, flow, result, "max.u32") : ptx_int(0);
    struct ptx_operand value = may_be_fused(carrying, result->symbol)
                                   ? emit_twin(carrying)
                                   : float_operand(carrying->pass, result->symbol);
    struct ptx_operand older = inherited(carrying, flow, result, "max.u32");
    return classify(carrying->builder, value, older, flow.kind == FLOW_ARITHMETIC ? birth_here(carrying) : 0);
}

static void assign_origin(struct carrying *carrying, struct ptx_symbol *symbol, struct ptx_operand origin,
                          bool is_fresh)
{
    struct ptx_symbol *own = carrying->origins[symbol->index];
    struct ptx_stmt *instr = carrying->instr, *last = carrying->builder->before->previous;
    if (is_fresh && last != instr && last->operands[0].symbol == origin.symbol)
        last->operands[0].symbol = own;
    else
        last = PTX_EMIT(carrying->builder, "mov.b32", ptx_sym(own), origin);
    ptx_guard(last, instr->guard, instr->guard_negated);
}

static void follow_results(struct carrying *carrying)
{
    /* An asynchronous result may not be looked at yet; see note_gaps(). */
    const struct ptx_operand *results = ptx_result_of(carrying->instr);
    if (!results || ptx_opcode(carrying->instr) == PTX_OP_WGMMA ||
        ptx_opcode(carrying->instr) == PTX_OP_TCGEN05)
        return;
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (!float_is(carrying->flow, result, FLOAT_TRACKED))
            continue;
        uint32_t known = carrying->builder->function->registers.count;
        struct ptx_operand origin = origin_after(carrying, result);
        assign_origin(carrying, result->symbol, origin, origin.symbol && origin.symbol->index >= known);
    }
}

static void follow_private_store(struct carrying *carrying)
{
    const struct ptx_operand *kept = float_kept_privately(carrying->pass, carrying->instr);
    struct ptx_operand origin = ptx_int(0);
    for (uint32_t i = 0; kept && i < ptx_element_count(kept); i++)
        if (float_is(carrying->flow, ptx_element_at(kept, i), FLOAT_TRACKED))
            origin = larger(carrying->builder, "max.u32", origin,
                            origin_of(carrying, ptx_element_at(kept, i), kept));
    if (!origin.symbol)
        return;
    struct ptx_operand matters = PTX_VALUE(carrying->builder, PTX_PRED, "setp.ne.b32", origin, ptx_int(0));
    ptx_guard(PTX_EMIT(carrying->builder, "st.local.b32", PASS_FRAME(carrying->pass, origin), origin),
              matters.symbol, false);
}

static bool is_written_before_every_read(const struct pass *pass, const struct ptx_symbol *symbol)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
    VEC_EACH (read, ptx_uses_of(&pass->uses, symbol)->reads)
        if (!write || (*read)->block != write->block || (*read)->position <= write->position)
            return false;
    return true;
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
        if (ptx_uses_of(&carrying->pass->uses, value.symbol)->is_parameter &&
            float_is(carrying->flow, &value, FLOAT_TYPED))
            origin = classify(builder, float_operand(carrying->pass, value.symbol), origin, 0);
        if (!is_written_before_every_read(carrying->pass, value.symbol))
            ptx_emit_move(builder, carrying->origins[i], origin);
    }
}

struct ptx_symbol **floats_carry_origins(const struct float_flow *flow)
{
    struct pass *pass = flow->pass;
    struct carrying carrying = {flow, pass, &pass->builder,
                                ARENA_ARRAY(pass->arena, struct ptx_symbol *, flow->count), NULL};
    start_origins(&carrying);
    /* The body ends in a return, so every instruction that matters has a next. */
    for (struct ptx_stmt *stmt = pass->entry, *next; (next = stmt->next); stmt = next) {
        if (stmt->kind != PTX_STMT_INSTR)
            continue;
        carrying.instr = stmt;
        ptx_build_before(carrying.builder, next);
        follow_results(&carrying);
        follow_private_store(&carrying);
    }
    return carrying.origins;
}
