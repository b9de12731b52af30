#include "core/instrument/taint.h"

static struct tainted_register *state_of(const struct taints *taints, const struct ptx_symbol *symbol)
{
    bool is_known = symbol && symbol->kind == PTX_SYM_REGISTER && symbol->index < taints->pass->uses.count;
    return is_known ? &taints->registers[symbol->index] : NULL;
}

struct taint taint_of(const struct taints *taints, const struct ptx_operand *operand)
{
    const struct tainted_register *state = state_of(taints, operand->symbol);
    return state && state->taint.origin.symbol ? state->taint : TAINT_NONE;
}

bool taint_has_bits(const struct taints *taints, const struct ptx_operand *operand)
{
    const struct tainted_register *state = state_of(taints, operand->symbol);
    return state && state->may_have_bits && state->needs_bits;
}

static enum step step_for(const struct taints *taints, const struct ptx_stmt *instr)
{
    enum step step = step_of(instr);
    return step >= STEP_SHUFFLE && step <= STEP_PRODUCT && !taints->rules->crosses_lanes ? STEP_EFFECT : step;
}

/* ---- Which registers need a taint ---- */

struct spreading {
    struct taints *taints;
    ptx_symbols changed;
    ptx_stmts private_loads;
    bool gives_bits;
};

static void reach(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct spreading *spreading = context;
    struct taints *taints = spreading->taints;
    struct tainted_register *state = use & PTX_WRITTEN ? state_of(taints, *symbol) : NULL;
    bool has_bits = state && spreading->gives_bits && taints->rules->has_bits &&
                    step_width(&(struct ptx_operand){.symbol = *symbol});
    if (!state || (state->is_reached && state->may_have_bits >= has_bits))
        return;
    state->is_reached = true;
    state->may_have_bits |= has_bits;
    VEC_PUSH(taints->pass->arena, spreading->changed, *symbol);
}

static void reach_results(struct spreading *spreading, struct ptx_stmt *instr, bool gives_bits)
{
    spreading->gives_bits = gives_bits;
    ptx_visit_symbols(instr, reach, spreading);
}

static bool is_read_outside(const struct taints *taints, const struct ptx_symbol *reg,
                            const struct map *blocks)
{
    VEC_EACH (read, ptx_uses_of(&taints->pass->uses, reg)->reads)
        if ((*read)->line &&
            !map_get(blocks, &ptx_block_of(taints->use->flow, *read)->index, sizeof(uint32_t)))
            return true;
    return false;
}

static void note_written(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct spreading *spreading = context;
    if (use & PTX_WRITTEN && state_of(spreading->taints, *symbol))
        VEC_PUSH(spreading->taints->pass->arena, spreading->changed, *symbol);
}

static void reach_choice(struct spreading *spreading, const struct ptx_stmt *branch)
{
    struct taints *taints = spreading->taints;
    struct arena *arena = taints->pass->arena;
    const ptx_blocks *region = value_use_idle_region(taints->use, branch);
    struct choice **choice = &taints->choices[ptx_block_of(taints->use->flow, branch)->index];
    if (!region || *choice)
        return;
    *choice = arena_copy(arena, &(struct choice){.branch = branch}, sizeof **choice);
    struct spreading written = {.taints = taints};
    struct map inside = {0}, seen = {0};
    VEC_EACH (block, *region) {
        map_put(arena, &inside, &(*block)->index, sizeof(uint32_t), *block);
        VEC_EACH (instr, (*block)->instrs)
            if ((*instr)->line)
                ptx_visit_symbols(*instr, note_written, &written);
    }
    spreading->gives_bits = false;
    VEC_EACH (reg, written.changed) {
        if (map_get(&seen, &(*reg)->index, sizeof(uint32_t)) || !is_read_outside(taints, *reg, &inside))
            continue;
        map_put(arena, &seen, &(*reg)->index, sizeof(uint32_t), *reg);
        VEC_PUSH(arena, (*choice)->chosen, *reg);
        state_of(taints, *reg)->is_variable = true;
        reach(reg, PTX_WRITTEN, spreading);
    }
}

static void reach_private_memory(struct spreading *spreading)
{
    spreading->taints->has_private = true;
    while (spreading->private_loads.count)
        reach_results(spreading, spreading->private_loads.items[--spreading->private_loads.count], true);
}

/* Whether its results have suspect bits only where its operands do. */
static bool keeps_bits(enum step step)
{
    return step == STEP_COPY || step == STEP_SELECT || step == STEP_BITWISE || step == STEP_CARRY ||
           step == STEP_SHUFFLE;
}

static bool makes_bits(const struct ptx_stmt *instr, enum step step)
{
    return step == STEP_REPACK || step == STEP_SHIFT || step == STEP_MASK || step == STEP_PAIR ||
           step == STEP_TRANSPOSE || (step == STEP_VOTE && ptx_has(instr, "ballot")) ||
           (step == STEP_PRODUCT && instr->mnemonic->types[0] == PTX_F16);
}

static void reach_reader(struct spreading *spreading, struct ptx_stmt *reader, const struct ptx_symbol *reg)
{
    struct taints *taints = spreading->taints;
    enum step step = step_for(taints, reader);
    taints->has_shuffles |= step == STEP_SHUFFLE;
    taints->has_votes |= step == STEP_VOTE;
    if (step == STEP_BRANCH)
        reach_choice(spreading, reader);
    else if (step == STEP_STORE && taint_may_be_private(taints, reader))
        reach_private_memory(spreading);
    else if (step && step != STEP_EFFECT &&
             (step != STEP_LOAD || reader->guard == reg || value_use_space(taints->use, reader) == PTX_LOCAL))
        reach_results(spreading, reader,
                      makes_bits(reader, step) || (keeps_bits(step) && state_of(taints, reg)->may_have_bits));
}

static void find_reach(struct taints *taints)
{
    struct spreading spreading = {.taints = taints};
    PTX_EACH_INSTR (instr, taints->builder->function->body) {
        bool is_load = step_of(instr) == STEP_LOAD;
        if (instr->line &&
            (taints->rules->is_source(taints, instr) || (is_load && taint_may_be_passed(taints, instr))))
            reach_results(&spreading, instr, true);
        if (is_load && taint_may_be_private(taints, instr))
            VEC_PUSH(taints->pass->arena, spreading.private_loads, instr);
    }
    if (taints->rules->crosses_memory && taints->pass->kernel->calls_functions)
        reach_private_memory(&spreading);
    while (spreading.changed.count) {
        const struct ptx_symbol *reg = spreading.changed.items[--spreading.changed.count];
        VEC_EACH (reader, ptx_uses_of(&taints->pass->uses, reg)->reads)
            reach_reader(&spreading, *reader, reg);
    }
}

/* ---- Which of them need bits ---- */

static void need_bits(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct spreading *spreading = context;
    struct tainted_register *state = use & PTX_READ ? state_of(spreading->taints, *symbol) : NULL;
    if (!state || !state->may_have_bits || state->needs_bits)
        return;
    state->needs_bits = true;
    VEC_PUSH(spreading->taints->pass->arena, spreading->changed, *symbol);
}

static bool looks_at_bits(const struct ptx_stmt *instr, enum step step)
{
    return step == STEP_REPACK || step == STEP_SHIFT || step == STEP_MASK || step == STEP_TRANSPOSE ||
           step == STEP_PRODUCT || step == STEP_STORE ||
           (step == STEP_ARITHMETIC && instr->count == 2 && step_narrowed_width(instr, &instr->operands[1]));
}

static void find_needed_bits(struct taints *taints)
{
    struct spreading spreading = {.taints = taints};
    PTX_EACH_INSTR (instr, taints->builder->function->body)
        if (looks_at_bits(instr, step_of(instr)))
            ptx_visit_symbols(instr, need_bits, &spreading);
    while (spreading.changed.count) {
        const struct ptx_symbol *reg = spreading.changed.items[--spreading.changed.count];
        VEC_EACH (write, ptx_uses_of(&taints->pass->uses, reg)->writes) {
            taints->has_shuffled_bits |= step_of(*write) == STEP_SHUFFLE;
            if (keeps_bits(step_of(*write)))
                ptx_visit_symbols(*write, need_bits, &spreading);
        }
    }
}

static void find_calls(struct taints *taints)
{
    struct ptx_stmt *place = NULL;
    bool is_in_call = false;
    taints->places = ARENA_ARRAY(taints->pass->arena, struct ptx_stmt *, taints->use->flow->positions);
    PTX_EACH_INSTR (instr, taints->builder->function->body) {
        bool was_in_call = is_in_call;
        place = was_in_call ? place : instr;
        is_in_call = pass_is_in_call(taints->pass, instr, was_in_call);
        taints->places[instr->position] = was_in_call || is_in_call ? place : NULL;
    }
}

bool taints_can_follow(const struct pass *pass)
{
    if (!pass->original->is_kernel)
        return pass->kernel->can_follow_taints;
    pass->kernel->can_follow_taints = true;
    VEC_EACH (function, pass->kernel->survey->functions)
        PTX_EACH_INSTR (instr, (*function)->body)
            pass->kernel->can_follow_taints &=
                ptx_opcode(instr) != PTX_OP_WGMMA && ptx_opcode(instr) != PTX_OP_TCGEN05;
    return pass->kernel->can_follow_taints;
}

struct taints *taints_find(struct value_use *use, const struct taint_rules *rules, void *context)
{
    struct pass *pass = use->pass;
    struct taints *taints = ARENA_NEW(pass->arena, struct taints);
    /* Lanes may meet at different shuffles, so all of a kernel's get the same additions. */
    bool is_unknown = pass->kernel->calls_functions;
    *taints =
        (struct taints){.rules = rules,
                        .context = context,
                        .use = use,
                        .pass = pass,
                        .builder = &pass->builder,
                        .registers = ARENA_ARRAY(pass->arena, struct tainted_register, pass->uses.count),
                        .choices = ARENA_ARRAY(pass->arena, struct choice *, use->flow->count),
                        .has_shuffles = is_unknown,
                        .has_shuffled_bits = is_unknown && rules->has_bits,
                        .has_votes = is_unknown};
    find_calls(taints);
    find_reach(taints);
    if (rules->has_bits)
        find_needed_bits(taints);
    return taints;
}

/* ---- Setting taints ---- */

/* Then its taint can stay wherever that write has computed it. */
static bool is_written_before_every_read(const struct taints *taints, const struct ptx_symbol *reg)
{
    const struct ptx_flow *flow = taints->use->flow;
    const struct ptx_stmt *write = ptx_only_write(&taints->pass->uses, reg);
    if (!write || !write->line || taints->places[write->position])
        return false;
    VEC_EACH (read, ptx_uses_of(&taints->pass->uses, reg)->reads)
        if (ptx_block_of(flow, *read) == ptx_block_of(flow, write)
                ? (*read)->position <= write->position
                : !ptx_dominates(ptx_block_of(flow, write), ptx_block_of(flow, *read), PTX_FORWARD))
            return false;
    return true;
}

static void start_variables(struct taints *taints)
{
    struct ptx_builder *builder = taints->builder;
    ptx_build_before(builder, taints->pass->entry);
    for (uint32_t i = 0; i < taints->pass->uses.count; i++) {
        struct tainted_register *state = &taints->registers[i];
        struct ptx_operand reg = ptx_sym(builder->function->registers.items[i]);
        state->is_variable |= state->is_reached && !is_written_before_every_read(taints, reg.symbol);
        if (!state->is_variable)
            continue;
        state->taint.origin = taint_new_word(builder, 32, 0);
        state->taint.bits =
            taint_has_bits(taints, &reg) ? taint_new_word(builder, step_width(&reg), 0) : ptx_int(0);
    }
    for (uint32_t i = 0; i < taints->use->flow->count; i++)
        if (taints->choices[i])
            taints->choices[i]->origin = taint_new_word(builder, 32, 0);
    taints->first_temporary = builder->function->registers.count;
}

static void assign(struct ptx_builder *builder, struct ptx_operand to, struct ptx_operand from,
                   struct ptx_operand guard)
{
    if (to.symbol && to.symbol != from.symbol)
        ptx_guard(PTX_EMIT(builder, ptx_typed(builder, "mov", to.symbol->type), to, from), guard.symbol,
                  guard.negated);
}

static void assign_variable(struct taints *taints, struct taint to, struct taint from,
                            struct ptx_operand guard)
{
    assign(taints->builder, to.bits, from.bits, guard);
    assign(taints->builder, to.origin, from.origin, guard);
}

static struct ptx_operand pinned(struct taints *taints, struct ptx_operand word)
{
    if (!word.symbol || word.symbol->index >= taints->first_temporary)
        return word;
    return PTX_VALUE(taints->builder, word.symbol->type, ptx_typed(taints->builder, "mov", word.symbol->type),
                     word);
}

static void spoil_variable(struct taints *taints, const struct tainted_register *state,
                           struct ptx_operand origin)
{
    if (origin.symbol)
        assign_variable(taints, state->taint, taint_spoiled(taints, state->taint, origin),
                        (struct ptx_operand){0});
}

void taint_set(struct taints *taints, const struct ptx_stmt *instr, const struct ptx_operand *result,
               struct taint taint)
{
    struct tainted_register *state = state_of(taints, result->symbol);
    if (!state || !state->is_reached)
        return;
    taint = taint_has_bits(taints, result) ? taint_with_bits(taints, taint, step_width(result))
                                           : taint_whole(taint.origin);
    if (!state->is_variable) {
        state->taint = (struct taint){pinned(taints, taint.origin), pinned(taints, taint.bits)};
        return;
    }
    struct ptx_operand guard = taint_guard_of(instr),
                       of_guard = pinned(taints, taint_of(taints, &guard).origin);
    /* Writing one element of a vector register keeps the others. */
    if (result->selector)
        taint.origin = taint_merge(taints, taint.origin, state->taint.origin);
    assign_variable(taints, state->taint, taint, guard);
    spoil_variable(taints, state, of_guard);
}

void taint_set_all(struct taints *taints, const struct ptx_stmt *instr, struct taint taint)
{
    const struct ptx_operand *results = ptx_result_of(instr);
    for (uint32_t i = 0; results && i < ptx_element_count(results); i++)
        taint_set(taints, instr, ptx_element_at(results, i), taint);
}

struct ptx_operand taint_of_operands(struct taints *taints, const struct ptx_stmt *instr, uint32_t first,
                                     uint32_t end)
{
    struct ptx_operand origin = ptx_int(0);
    for (uint32_t at = first; at < end && at < instr->count; at++) {
        const struct ptx_operand *operand = &instr->operands[at];
        origin = taint_merge(taints, origin, taint_of(taints, operand).origin);
        for (uint32_t i = 0; i < operand->count; i++)
            origin = taint_merge(taints, origin, taint_of(taints, &operand->items[i]).origin);
    }
    return origin;
}

/* ---- Where a value matters ---- */

struct detour taint_begin_cold(struct taints *taints, const struct ptx_stmt *instr,
                               struct ptx_operand condition)
{
    taints->resume = taints->builder->before;
    if (instr && instr->guard && instr->guard_negated)
        condition = pass_emit_both(taints->pass, taint_guard_of(instr), condition);
    else if (instr && instr->guard)
        condition = PTX_VALUE(taints->builder, PTX_PRED, "and.pred", condition, taint_guard_of(instr));
    return pass_begin_detour(taints->pass, condition);
}

void taint_end_cold(struct taints *taints, struct detour detour)
{
    PTX_EMIT(taints->builder, "bra", ptx_sym(detour.back));
    ptx_build_before(taints->builder, taints->resume);
}

static void check(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand origin,
                  bool is_guard)
{
    if (!origin.symbol)
        return;
    struct ptx_stmt *cursor = taints->builder->before, *place = taints->places[instr->position];
    /* A call cannot be broken into, so the check of an argument goes before the first of them. */
    if (place)
        ptx_build_before(taints->builder, place);
    struct detour detour =
        taint_begin_cold(taints, is_guard ? NULL : instr, taint_is_set(taints->builder, origin));
    taints->rules->report(taints, instr, origin, !is_guard && !place);
    taint_end_cold(taints, detour);
    ptx_build_before(taints->builder, cursor);
}

void taint_check(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand origin)
{
    check(taints, instr, origin, false);
}

void taint_check_operands(struct taints *taints, const struct ptx_stmt *instr, uint32_t first)
{
    struct ptx_stmt *cursor = taints->builder->before;
    if (taints->places[instr->position])
        ptx_build_before(taints->builder, taints->places[instr->position]);
    struct ptx_operand origin = taint_of_operands(taints, instr, first, instr->count);
    ptx_build_before(taints->builder, cursor);
    taint_check(taints, instr, origin);
}

/* A result in a register is not followed into the caller. */
static struct ptx_operand taint_of_results(struct taints *taints)
{
    struct ptx_operand origin = ptx_int(0);
    VEC_EACH (result, taints->builder->function->results)
        origin =
            taint_merge(taints, origin, taint_of(taints, &(struct ptx_operand){.symbol = *result}).origin);
    return origin;
}

/* Nothing may come between the instructions that work on the registers of an asynchronous product. */
static void follow_effect(struct taints *taints, struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_WGMMA)
        return;
    if (ptx_opcode(instr) == PTX_OP_RET)
        taint_check(taints, instr, taint_of_results(taints));
    taint_check_operands(taints, instr, ptx_result_of(instr) != NULL);
    taint_set_all(taints, instr, TAINT_NONE);
}

static void follow_guard(struct taints *taints, struct ptx_stmt *instr, enum step step)
{
    struct ptx_operand guard = taint_guard_of(instr), origin = taint_of(taints, &guard).origin;
    struct choice *choice = taints->choices[ptx_block_of(taints->use->flow, instr)->index];
    if (step == STEP_BRANCH && choice) {
        assign(taints->builder, choice->origin, taint_merge(taints, choice->origin, origin),
               (struct ptx_operand){0});
    } else if (step >= STEP_SHUFFLE && step != STEP_LOAD) {
        check(taints, instr, origin, true);
    }
}

static void follow(struct taints *taints, struct ptx_stmt *instr)
{
    enum step step = step_for(taints, instr);
    if (!step)
        return;
    ptx_build_before(taints->builder, instr);
    if (instr->guard)
        follow_guard(taints, instr, step);
    ptx_build_before(taints->builder, instr);
    if (taints->rules->follow(taints, instr))
        return;
    if (step < STEP_SHUFFLE)
        taint_follow_arithmetic(taints, instr);
    else if (step == STEP_SHUFFLE)
        taint_follow_shuffle(taints, instr);
    else if (step == STEP_VOTE)
        taint_follow_vote(taints, instr);
    else if (step == STEP_TRANSPOSE)
        taint_follow_transposition(taints, instr);
    else if (step == STEP_PRODUCT)
        taint_follow_product(taints, instr);
    else if (step == STEP_LOAD || step == STEP_STORE)
        taint_follow_access(taints, instr, &(struct taint_access){0});
    else if (step == STEP_EFFECT)
        follow_effect(taints, instr);
}

static void end_choice(struct taints *taints, const struct choice *choice)
{
    const struct ptx_block *join =
        ptx_block_of(taints->use->flow, choice->branch)->dominance[PTX_BACKWARD].parent;
    if (!join->instrs.count)
        return;
    ptx_build_before(taints->builder, join->instrs.items[0]);
    VEC_EACH (reg, choice->chosen)
        spoil_variable(taints, state_of(taints, *reg), choice->origin);
    assign(taints->builder, choice->origin, ptx_int(0), (struct ptx_operand){0});
}

/* In this order a register's only write comes before its reads. */
void taints_follow(struct taints *taints)
{
    const struct ptx_flow *flow = taints->use->flow;
    start_variables(taints);
    taint_start_memory(taints);
    for (uint32_t i = 0; i < flow->count; i++)
        if (taints->choices[i])
            end_choice(taints, taints->choices[i]);
    VEC_EACH (block, flow->order)
        VEC_EACH (instr, (*block)->instrs)
            follow(taints, *instr);
}
