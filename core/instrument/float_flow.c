/* Spreads formats and marks from register to register. */
#include "core/instrument/float_flow.h"

#include "core/instrument/float_library.h"

static bool is_followed(const struct ptx_symbol *symbol)
{
    if (!symbol || symbol->kind != PTX_SYM_REGISTER || symbol->vector > 1)
        return false;
    return ptx_type_info(symbol->type)->bits >= 16 && ptx_type_info(symbol->type)->bits <= 64;
}

bool float_is(const struct float_flow *flow, const struct ptx_operand *operand, unsigned marks)
{
    const struct ptx_symbol *symbol = operand->symbol;
    return operand->kind == PTX_OPERAND_SYMBOL && is_followed(symbol) && symbol->index < flow->count &&
           (flow->marks[symbol->index] & marks) == marks;
}

enum ptx_type float_format_of(const struct float_flow *flow, const struct ptx_operand *operand)
{
    return float_is(flow, operand, FLOAT_TYPED) ? flow->formats[operand->symbol->index] : PTX_TYPE_NONE;
}

struct spread {
    struct float_flow *flow;
    unsigned mark;
    ptx_symbols pending;
    bool has_new_variable;
};

static void mark(struct spread *spread, const struct ptx_operand *operand, unsigned needs)
{
    for (uint32_t i = 0; operand && i < ptx_element_count(operand); i++) {
        const struct ptx_operand *element = ptx_element_at(operand, i);
        if (!float_is(spread->flow, element, needs) || float_is(spread->flow, element, spread->mark))
            continue;
        spread->flow->marks[element->symbol->index] |= spread->mark;
        VEC_PUSH(spread->flow->pass->arena, spread->pending, element->symbol);
    }
}

typedef void step(struct spread *spread, const struct ptx_stmt *instr, struct flow flow);

/* `seed` sees every instruction. The others, which may be NULL, see those that write or read a marked
 * register.
 */
static void spread_mark(struct float_flow *flow, unsigned which, step *seed, step *backwards, step *forwards)
{
    struct spread spread = {.flow = flow, .mark = which, .has_new_variable = true};
    while (spread.has_new_variable) {
        spread.has_new_variable = false;
        PTX_EACH_INSTR (instr, flow->pass->builder.function->body)
            seed(&spread, instr, float_flow_of(flow, instr));
        while (spread.pending.count) {
            const struct ptx_register_uses *uses =
                ptx_uses_of(&flow->pass->uses, spread.pending.items[--spread.pending.count]);
            for (uint32_t i = 0; backwards && i < uses->writes.count; i++)
                backwards(&spread, uses->writes.items[i], float_flow_of(flow, uses->writes.items[i]));
            for (uint32_t i = 0; forwards && i < uses->reads.count; i++)
                forwards(&spread, uses->reads.items[i], float_flow_of(flow, uses->reads.items[i]));
        }
    }
}

/* ---- Formats. A register keeps the first that reaches it. ---- */

static void give_format(struct spread *spread, const struct ptx_operand *operand, enum ptx_type format)
{
    for (uint32_t i = 0; format && i < ptx_element_count(operand); i++) {
        const struct ptx_operand *element = ptx_element_at(operand, i);
        if (!float_is(spread->flow, element, 0) || float_is(spread->flow, element, FLOAT_TYPED) ||
            ptx_type_info(element->symbol->type)->bits != ptx_type_info(format)->bits)
            continue;
        spread->flow->formats[element->symbol->index] = format;
        mark(spread, element, 0);
    }
}

static void seed_formats(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    (void)flow;
    bool has_policy = instr->mnemonic->traits & PTX_MEMORY && ptx_has(instr, "L2::cache_hint");
    for (uint32_t i = 0; i + has_policy < instr->count; i++)
        if (instr->operands[i].kind != PTX_OPERAND_ADDRESS)
            give_format(spread, &instr->operands[i], float_format_in(instr, i));
}

static void seed_guessed_formats(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    const struct ptx_operand *values = flow.kind == FLOW_SHARED ? instr->operands : NULL;
    if (float_is_store(instr) && float_variable_of(spread->flow, instr))
        values = &instr->operands[1];
    for (uint32_t i = 0; values && i < ptx_element_count(values); i++) {
        const struct ptx_operand *value = ptx_element_at(values, i);
        if (float_is(spread->flow, value, 0))
            give_format(spread, value, spread->flow->formats[value->symbol->index]);
    }
}

static void pass_packed_format(struct spread *spread, const struct ptx_stmt *instr)
{
    const struct ptx_operand *operands = instr->operands;
    const struct ptx_operand *whole = &operands[operands->count > 0], *halves = &operands[!operands->count];
    if (ptx_opcode(instr) == PTX_OP_PRMT) {
        enum ptx_type format = float_format_of(spread->flow, &operands[1]);
        give_format(spread, operands, float_half_of(format) ? format : PTX_TYPE_NONE);
    } else if (halves->count == 2) {
        enum ptx_type half = float_format_of(spread->flow, halves->items);
        give_format(spread, halves, float_half_of(float_format_of(spread->flow, whole)));
        if (half == float_format_of(spread->flow, &halves->items[1]))
            give_format(spread, whole, half == PTX_F32 ? PTX_F32X2 : float_packed(half));
    }
}

static void pass_format(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (flow.kind == FLOW_PACKING)
        pass_packed_format(spread, instr);
    if (flow.kind < FLOW_COPY || flow.kind > FLOW_BITS)
        return;
    const struct ptx_operand *result = ptx_element_at(instr->operands, 0);
    for (const struct ptx_operand *source = instr->operands + flow.first;
         source < instr->operands + flow.first + flow.count; source++) {
        give_format(spread, result, float_format_of(spread->flow, source));
        give_format(spread, source, float_format_of(spread->flow, result));
    }
}

/* ---- Marks ---- */

static bool has_mark(const struct spread *spread, const struct ptx_operand *operands, uint32_t count)
{
    for (const struct ptx_operand *operand = operands; operand < operands + count; operand++)
        for (uint32_t i = 0; i < ptx_element_count(operand); i++)
            if (float_is(spread->flow, ptx_element_at(operand, i), spread->mark))
                return true;
    return false;
}

static void mark_sources(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    for (uint32_t i = 0; i < flow.count; i++)
        mark(spread, &instr->operands[flow.first + i], 0);
}

static void mark_any_sources(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (instr->mnemonic->traits & PTX_PURE && instr->count)
        flow = (struct flow){FLOW_BITS, 1, instr->count - 1};
    mark_sources(spread, instr, flow);
}

static void mark_result(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    struct float_variable *variable = float_variable_of(spread->flow, instr);
    if (variable && !(variable->marks & spread->mark) && float_kept(spread->flow, instr) &&
        has_mark(spread, &instr->operands[1], 1)) {
        variable->marks |= spread->mark;
        spread->has_new_variable = true;
    }
    /* Logic may make a sorting key of a float, whose bits mean nothing as a float's. */
    if ((spread->mark != FLOAT_COMPUTED || flow.kind != FLOW_BITS) &&
        has_mark(spread, instr->operands + flow.first, flow.count))
        mark(spread, ptx_result_of(instr), 0);
}

static void seed_feeds(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (float_computes(flow))
        mark_sources(spread, instr, flow);
}

static void seed_computed(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (float_computes(flow) || flow.kind == FLOW_PRIVATE ||
        (flow.kind == FLOW_SHARED && float_variable_of(spread->flow, instr)->marks & spread->mark))
        mark(spread, ptx_result_of(instr), FLOAT_TYPED);
}

static void seed_born(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    seed_computed(spread, instr, flow);
    if ((flow.kind == FLOW_PRIVATE && spread->flow->follows_untyped) ||
        library_builds_pole(spread->flow->pass, instr))
        mark(spread, ptx_result_of(instr), 0);
    for (uint32_t i = 0; i < flow.count; i++) {
        enum ptx_operand_kind kind = instr->operands[flow.first + i].kind;
        if (kind == PTX_OPERAND_F32 || kind == PTX_OPERAND_F64)
            mark(spread, ptx_result_of(instr), FLOAT_TYPED);
    }
}

/* What comes through a call or the thread's own memory may have been made by any function. */
static void seed_exponential(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    const struct pass *pass = spread->flow->pass;
    bool is_from_elsewhere = flow.kind == FLOW_PRIVATE && pass->kernel->survey->has_exponentials &&
                             !(pass->original->is_kernel && float_may_be_private(spread->flow, instr));
    if (is_from_elsewhere || library_starts_exponential(instr))
        mark(spread, ptx_result_of(instr), 0);
}

static void pass_exponential(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (flow.kind == FLOW_SHUFFLE || float_keeps_growth(instr))
        mark(spread, ptx_result_of(instr), 0);
}

static void seed_overflows(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (!float_computes(flow) || float_starts_overflow(spread->flow, instr))
        seed_computed(spread, instr, flow);
    if (flow.kind == FLOW_PRIVATE && spread->flow->follows_untyped)
        mark(spread, ptx_result_of(instr), 0);
}

static void pass_overflows(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (!float_ends_overflow(spread->flow, instr))
        mark_result(spread, instr, flow);
}

static void seed_tracked(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    (void)flow;
    struct ptx_operand escaping = float_escaping(spread->flow, instr);
    mark(spread, &escaping, FLOAT_BORN);
    mark(spread, float_kept(spread->flow, instr),
         float_variable_of(spread->flow, instr) ? 0
         : spread->flow->follows_untyped        ? FLOAT_BORN
                                                : FLOAT_TYPED);
    mark(spread, float_kept(spread->flow, instr), FLOAT_TYPED);
}

static void track_sources(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    struct ptx_operand tested = library_tested_by(spread->flow->pass, instr);
    mark(spread, &tested, FLOAT_TYPED);
    mark_sources(spread, instr, flow);
}

static bool comes_from_outside(const struct ptx_stmt *instr, struct flow flow)
{
    return flow.kind == FLOW_NONE && !(instr->mnemonic->traits & PTX_PURE) && ptx_result_of(instr);
}

static void seed_foreign(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (comes_from_outside(instr, flow))
        mark(spread, ptx_result_of(instr), 0);
    if (instr != ptx_instr_from(spread->flow->pass->builder.function->body.first))
        return;
    VEC_EACH (parameter, spread->flow->pass->builder.function->parameters)
        mark(spread, &(struct ptx_operand){.kind = PTX_OPERAND_SYMBOL, .symbol = *parameter}, 0);
}

static void pass_foreign(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if ((instr->mnemonic->traits & PTX_PURE || flow.kind == FLOW_SHUFFLE) && !float_computes(flow) &&
        !float_converts_integer(instr))
        mark(spread, ptx_result_of(instr), 0);
}

/* What is loaded and then used many times is tested at once, and from there on is like any other value. */
static void seed_made(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    const struct ptx_operand *results = ptx_result_of(instr);
    if (float_computes(flow) || flow.kind == FLOW_PRIVATE || flow.kind == FLOW_SHARED ||
        float_makes_literal(spread->flow, instr, flow))
        mark(spread, results, 0);
    for (uint32_t i = 0; results && i < ptx_element_count(results); i++)
        if (float_is(spread->flow, ptx_element_at(results, i), FLOAT_FOREIGN) &&
            float_is_reused(spread->flow, ptx_element_at(results, i)))
            mark(spread, ptx_element_at(results, i), 0);
}

static void seed_masked(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    for (uint32_t i = 0; i < flow.count; i++) {
        const struct ptx_operand *source = &instr->operands[flow.first + i];
        bool has_literal_lane = source->count && !source->items[source->count - 1].symbol &&
                                source->items[source->count - 1].bits;
        enum float_class class = float_class_of_literal(spread->flow, instr, source, instr->operands);
        bool is_birth = float_computes(flow) ? library_overflows_with(spread->flow->pass, instr, source)
                                             : float_literal_is_born(spread->flow, instr, source, class);
        if (has_literal_lane || (class == FLOAT_INF && !is_birth))
            mark(spread, ptx_result_of(instr), 0);
    }
    if (flow.kind == FLOW_SHARED && float_variable_of(spread->flow, instr)->marks & spread->mark)
        mark(spread, ptx_result_of(instr), 0);
}

/* An exponential turns a mask into 0, and the library's arithmetic with +Inf is a birth. */
static void pass_masked(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (!float_ends_overflow(spread->flow, instr))
        mark_result(spread, instr, flow);
}

struct float_flow float_flow_find(struct pass *pass)
{
    uint32_t count = pass->uses.count;
    const struct survey *survey = pass->kernel->survey;
    bool hides_floats =
        pass->kernel->rewrite->request->module->is_debug ? survey->has_floats : survey->has_halves;
    struct float_flow flow = {.pass = pass,
                              .marks = ARENA_ARRAY(pass->arena, uint16_t, count),
                              .formats = ARENA_ARRAY(pass->arena, uint8_t, count),
                              .count = count,
                              .roots = roots_find(pass),
                              .follows_untyped = pass->variant == VARIANT_EXACT &&
                                                 pass->kernel->calls_functions && hides_floats};
    spread_mark(&flow, FLOAT_TYPED, seed_formats, pass_format, pass_format);
    float_find_variables(&flow);
    spread_mark(&flow, FLOAT_TYPED, seed_guessed_formats, NULL, pass_format);
    spread_mark(&flow, FLOAT_FEEDS, seed_feeds, mark_any_sources, NULL);
    spread_mark(&flow, FLOAT_COMPUTED, seed_computed, NULL, mark_result);
    spread_mark(&flow, FLOAT_BORN, seed_born, NULL, mark_result);
    spread_mark(&flow, FLOAT_EXPONENTIAL, seed_exponential, NULL, pass_exponential);
    spread_mark(&flow, FLOAT_OVERFLOWS, seed_overflows, NULL, pass_overflows);
    float_find_prints(&flow);
    spread_mark(&flow, FLOAT_TRACKED, seed_tracked, track_sources, NULL);
    if (pass->variant == VARIANT_EXACT)
        return flow;
    spread_mark(&flow, FLOAT_FOREIGN, seed_foreign, NULL, pass_foreign);
    spread_mark(&flow, FLOAT_MADE, seed_made, NULL, mark_result);
    spread_mark(&flow, FLOAT_MASKED, seed_masked, NULL, pass_masked);
    return flow;
}
