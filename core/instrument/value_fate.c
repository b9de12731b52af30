/* Proves that a loaded value is bound to matter, so that it need not be followed while the kernel runs. This
 * is a backward analysis, in which a register has a fate only if it has that on every path. */
#include "core/instrument/value_use.h"

enum { EVERY_FATE = FATE_MATTERS | FATE_STORED | FATE_LEAVES };

struct fated {
    uint32_t reg, fate;
};

struct block_fates {
    bool is_known; /* until then it does not count, so a loop is taken to end */
    uint32_t weight;
    VEC(struct fated) entering;
};

struct proof {
    struct value_use *use;
    struct block_fates *blocks;
    uint8_t *now, *other; /* by register */
    VEC(uint32_t) touched;
};

static void give(struct proof *proof, const struct ptx_operand *operand, unsigned fate)
{
    for (uint32_t i = 0; i < operand->count; i++)
        give(proof, &operand->items[i], fate);
    if (!fate || !ptx_register_of(operand) || operand->selector)
        return;
    if (!proof->now[operand->symbol->index])
        VEC_PUSH(proof->use->pass->arena, proof->touched, operand->symbol->index);
    proof->now[operand->symbol->index] |= fate;
}

static bool is_read(const struct pass *pass, const struct ptx_operand *result)
{
    VEC_EACH (read, ptx_uses_of(&pass->uses, result->symbol)->reads)
        if ((*read)->line)
            return true;
    return false;
}

struct results {
    unsigned of_all, of_any, of_all_read;
};

static struct results take_results(struct proof *proof, const struct ptx_stmt *instr)
{
    const struct ptx_operand *operand = ptx_result_of(instr);
    struct results results = {EVERY_FATE, 0, EVERY_FATE};
    for (uint32_t i = 0; operand && i < ptx_element_count(operand); i++) {
        const struct ptx_operand *result = ptx_element_at(operand, i);
        unsigned fate = ptx_register_of(result) ? proof->now[result->symbol->index] : 0;
        results.of_all &= fate;
        results.of_any |= fate;
        results.of_all_read &= is_read(proof->use->pass, result) ? fate : EVERY_FATE;
        if (fate)
            proof->now[result->symbol->index] = 0;
    }
    results.of_all_read &= results.of_any;
    return results;
}

static unsigned computed(unsigned fate)
{
    return fate & FATE_STORED ? EVERY_FATE : fate;
}

/* An index that is scaled keeps some of each byte. */
static bool keeps_every_byte(const struct ptx_stmt *instr)
{
    const struct ptx_operand *last = &instr->operands[instr->count - 1];
    if (ptx_opcode(instr) == PTX_OP_CVT)
        return ptx_type_info(instr->mnemonic->types[0])->bits >= step_width(last);
    return ptx_opcode(instr) == PTX_OP_MOV ||
           (ptx_opcode(instr) == PTX_OP_SHL && last->kind == PTX_OPERAND_INTEGER && last->bits < 8);
}

static unsigned fate_of_operands(const struct ptx_stmt *instr, enum step step, struct results results)
{
    unsigned some = results.of_any & FATE_LEAVES;
    switch (step) {
    case STEP_COPY:
        return results.of_all;
    case STEP_REPACK:
        return keeps_every_byte(instr) ? results.of_all | some : some;
    case STEP_SHIFT:
        return keeps_every_byte(instr) ? computed(results.of_all) : some;
    case STEP_MASK:
        return instr->operands[2].symbol ? 0 : some;
    default:
        /* The last operand of this form of setp is a predicate, which may decide it alone. */
        return ptx_opcode(instr) == PTX_OP_SETP && instr->count == 4 ? 0 : computed(results.of_any);
    }
}

static void give_to_operands(struct proof *proof, const struct ptx_stmt *instr, uint32_t first, unsigned fate)
{
    for (const struct ptx_operand *operand = instr->operands + first;
         operand < instr->operands + instr->count; operand++)
        for (uint32_t i = 0; i < ptx_element_count(operand); i++)
            give(proof, ptx_element_at(operand, i),
                 step_narrowed_width(instr, ptx_element_at(operand, i)) ? fate & FATE_LEAVES : fate);
}

static void visit_access(struct proof *proof, const struct ptx_stmt *instr, enum step step)
{
    enum ptx_space space = value_use_space(proof->use, instr);
    if (space == PTX_LOCAL || space == PTX_PARAM)
        return;
    give(proof, ptx_address_of(instr), EVERY_FATE);
    if (step == STEP_STORE && space != PTX_GENERIC)
        give_to_operands(proof, instr, 1, space == PTX_GLOBAL ? FATE_STORED | FATE_LEAVES : FATE_LEAVES);
}

static void visit(struct proof *proof, const struct ptx_stmt *instr)
{
    enum step step = step_of(instr);
    if (!step)
        return;
    struct results results = take_results(proof, instr);
    if (step == STEP_LOAD)
        proof->use->fates[instr->position] = results.of_all_read;
    if (instr->guard) {
        if (step == STEP_EFFECT || (step == STEP_BRANCH && !value_use_idle_region(proof->use, instr)))
            give(proof, &(struct ptx_operand){.symbol = instr->guard}, EVERY_FATE);
    } else if (step == STEP_LOAD || step == STEP_STORE) {
        visit_access(proof, instr, step);
    } else if (step == STEP_SELECT) {
        give(proof, &instr->operands[3], computed(results.of_any));
    } else if (step < STEP_SHUFFLE) {
        give_to_operands(proof, instr, 1, fate_of_operands(instr, step, results));
    } else {
        give_to_operands(proof, instr, ptx_result_of(instr) != NULL,
                         step == STEP_EFFECT ? EVERY_FATE : FATE_LEAVES);
    }
}

static void intersect(struct proof *proof, const struct block_fates *next)
{
    VEC_EACH (each, next->entering)
        proof->other[each->reg] = each->fate;
    VEC_EACH (reg, proof->touched)
        proof->now[*reg] &= proof->other[*reg];
    VEC_EACH (each, next->entering)
        proof->other[each->reg] = 0;
}

/* Sets `now` to the fates at the block's end. False if nothing is known of those yet. */
static bool meet_successors(struct proof *proof, const struct ptx_block *block)
{
    ptx_symbols registers = proof->use->pass->builder.function->registers;
    bool has_first = false;
    VEC_EACH (successor, block->successors) {
        const struct block_fates *next = &proof->blocks[(*successor)->index];
        if (next->is_known && has_first)
            intersect(proof, next);
        for (uint32_t i = 0; next->is_known && !has_first && i < next->entering.count; i++)
            give(proof, &(struct ptx_operand){.symbol = registers.items[next->entering.items[i].reg]},
                 next->entering.items[i].fate);
        has_first |= next->is_known;
    }
    return has_first || !block->successors.count;
}

/* Gives whether the fates at its start have changed. They only ever shrink. */
static bool update_block(struct proof *proof, const struct ptx_block *block)
{
    if (!meet_successors(proof, block))
        return false;
    for (uint32_t i = block->instrs.count; i-- > 0;)
        visit(proof, block->instrs.items[i]);
    struct block_fates *own = &proof->blocks[block->index], before = *own;
    own->is_known = true;
    own->entering.count = own->weight = 0;
    VEC_EACH (reg, proof->touched) {
        if (proof->now[*reg])
            VEC_PUSH(proof->use->pass->arena, own->entering, (struct fated){*reg, proof->now[*reg]});
        own->weight += proof->now[*reg];
        proof->now[*reg] = 0;
    }
    proof->touched.count = 0;
    return !before.is_known || before.weight != own->weight;
}

static void find_fates(struct value_use *use)
{
    struct arena *arena = use->pass->arena;
    const struct ptx_flow *flow = use->flow;
    struct proof proof = {.use = use,
                          .blocks = ARENA_ARRAY(arena, struct block_fates, flow->count + 1),
                          .now = ARENA_ARRAY(arena, uint8_t, use->pass->uses.count),
                          .other = ARENA_ARRAY(arena, uint8_t, use->pass->uses.count)};
    use->fates = ARENA_ARRAY(arena, uint8_t, flow->positions);
    proof.blocks[flow->exit->index].is_known = true;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t i = flow->order.count; i-- > 0;)
            has_changed |= update_block(&proof, flow->order.items[i]);
    }
}

unsigned value_use_fate(struct value_use *use, const struct ptx_stmt *load)
{
    if (!use->fates)
        find_fates(use);
    return use->fates[load->position];
}
