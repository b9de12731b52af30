/* The model's registers, and what instructions do to them. */
#include "core/lint/fold.h"
#include "core/lint/model.h"

static uint64_t term_of_name(const char *name)
{
    uint64_t term = 0;
    for (; name && *name; name++)
        term = model_hash(term, (unsigned char)*name);
    return term;
}

static uint64_t with_cell(uint64_t term, struct cell cell)
{
    return model_hash(model_hash(term, cell.term), cell.bits);
}

static uint64_t lane_mask(const char *relation, unsigned lane)
{
    uint32_t own = UINT32_C(1) << lane, below = own - 1;
    return (strchr(relation, 'e') ? own : 0) | (*relation == 'l'   ? below
                                                : *relation == 'g' ? ~(below | own)
                                                                   : 0);
}

/* The block is the grid's first, and in every other run its second. */
static void read_special(const struct model *model, const struct ptx_operand *operand, struct held *out)
{
    const char *name = operand->symbol->name, *selector = operand->selector;
    unsigned axis = selector && selector[1] >= 'x' && selector[1] <= 'z' ? selector[1] - 'x' : 0;
    bool is_index = same_text(name, "%tid"), is_warp = same_text(name, "%warpid");
    const char *relation = starts_with(name, "%lanemask_") ? name + strlen("%lanemask_") : NULL;
    out->differs = is_index || is_warp || relation || same_text(name, "%laneid");
    for (unsigned thread = 0; out->differs && thread < MODEL_THREADS; thread++)
        out->each[thread] = (struct cell){.bits = is_index   ? model_coordinate(model, thread, axis)
                                                  : is_warp  ? thread / WARP_SIZE
                                                  : relation ? lane_mask(relation, thread % WARP_SIZE)
                                                             : thread % WARP_SIZE};
    if (same_text(name, "%ntid"))
        out->common.bits = model->shape[axis];
    else if (same_text(name, "%ctaid"))
        out->common.bits = axis == 0 ? model->run % 2 : 0;
    else
        out->common.term = model_hash(term_of_name(name), axis);
}

/* All the arrays of no size start at the same place. */
static uint64_t term_of_symbol(struct model *model, struct ptx_symbol *symbol)
{
    const struct ptx_variable *variable = symbol->kind == PTX_SYM_VARIABLE ? symbol->variable : NULL;
    uint64_t term = model_hash(term_of_name(symbol->name),
                               variable && variable->declaration ? variable->declaration->line : 0);
    if (!variable || variable->space != PTX_SHARED)
        return term;
    term = variable->size ? term : model_hash(0, PTX_SHARED);
    if (!map_get(&model->shared_variables, &term, sizeof term))
        map_put(model->lint->arena, &model->shared_variables,
                arena_copy(model->lint->arena, &term, sizeof term), sizeof term, symbol);
    return term;
}

/* `room` has a cell for each thread, and is used if need be. */
void model_read(struct model *model, const struct ptx_operand *operand, struct held *out, struct cell *room)
{
    *out = (struct held){.each = room};
    if (ptx_register_of(operand))
        *out = model->registers[operand->symbol->index];
    else if (operand->symbol && operand->symbol->kind == PTX_SYM_SPECIAL)
        read_special(model, operand, out);
    else if (operand->symbol)
        out->common.term = term_of_symbol(model, operand->symbol);
    out->common.bits = (out->common.bits + operand->bits) ^ operand->negated;
    if (!out->differs || (!operand->bits && !operand->negated))
        return;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++)
        room[thread] = (struct cell){out->each[thread].term,
                                     (out->each[thread].bits + operand->bits) ^ operand->negated};
    out->each = room;
}

static void spread(struct model *model, struct held *held)
{
    if (!held->each) {
        held->each = ARENA_ARRAY(model->lint->arena, struct cell, MODEL_THREADS);
        model->spread_registers++;
    }
    for (unsigned thread = 0; !held->differs && thread < MODEL_THREADS; thread++)
        held->each[thread] = held->common;
    held->differs = true;
}

static void write_register(struct model *model, const struct ptx_symbol *reg, const struct held *value,
                           const struct crowd *threads)
{
    struct held *held = &model->registers[reg->index];
    struct crowd others = crowd_without(model->live, threads);
    bool is_common = !value->differs && crowd_is_empty(&others);
    if (is_common) {
        held->common = value->common;
        held->differs = false;
        return;
    }
    spread(model, held);
    EACH_THREAD (thread, threads)
        held->each[thread] = held_by(value, thread);
}

static struct cell scaled(const struct fold *fold, struct cell cell, uint64_t factor)
{
    factor = fold->is_signed || fold->result_bits == fold->source_bits
                 ? (uint64_t)sign_extended(factor, fold->source_bits)
                 : low_bits(factor, fold->source_bits);
    return (struct cell){cell.term * factor, cell.bits * factor};
}

/* False unless the result is a sum of multiples of the operands. */
static bool linear(const struct fold *fold, const struct cell *in, struct cell *out)
{
    switch (fold->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVTA:
    case PTX_OP_CVT:
        *out = in[0];
        return fold->result_bits >= 32 || fold->opcode == PTX_OP_MOV;
    case PTX_OP_ADD:
        *out = (struct cell){in[0].term + in[1].term, in[0].bits + in[1].bits};
        return true;
    case PTX_OP_SUB:
        *out = (struct cell){in[0].term - in[1].term, in[0].bits - in[1].bits};
        return true;
    case PTX_OP_SHL:
        *out = scaled(fold, in[0], UINT64_C(1) << in[1].bits % 16);
        return !in[1].term && in[1].bits < 16;
    case PTX_OP_MUL:
    case PTX_OP_MAD:
        if (fold->is_high || (in[0].term && in[1].term))
            return false;
        bool is_second_scaled = in[1].term;
        uint64_t sources[FOLD_MAX_SOURCES] = {in[0].bits, in[1].bits, in[2].bits};
        *out = scaled(fold, in[is_second_scaled], in[!is_second_scaled].bits);
        if (!in[is_second_scaled].term)
            fold_apply(fold, sources, &out->bits);
        else
            out->bits += in[2].bits;
        out->term += in[2].term;
        return true;
    case PTX_OP_SELP:
        *out = in[!(in[2].bits & 1)];
        return !in[2].term;
    default:
        return false;
    }
}

/* False unless a known operand settles it, or leaves the other. */
static bool logical(enum ptx_opcode opcode, const struct cell *in, struct cell *out)
{
    if (opcode == PTX_OP_NOT) {
        *out = (struct cell){in[0].term, in[0].bits ^ 1};
        return true;
    }
    bool is_true = in[in[0].term != 0].bits & 1;
    *out = in[in[0].term == 0];
    if (opcode == PTX_OP_XOR)
        out->bits ^= is_true;
    else if (is_true == (opcode == PTX_OP_OR))
        *out = (struct cell){.bits = is_true};
    return !in[0].term || !in[1].term;
}

/* The same test gets the same term however it is spelled, so that the guesses about it agree. */
static struct cell compared(const struct fold *fold, const struct cell *in)
{
    bool is_equality = fold->relation == FOLD_EQUAL, is_swapped = fold->relation == FOLD_GREATER;
    if (is_equality && in[0].term == in[1].term)
        return (struct cell){.bits =
                                 !low_bits(in[0].bits ^ in[1].bits, fold->source_bits) != fold->is_negated};
    uint64_t term = is_equality ? model_hash(with_cell(0, in[0]) + with_cell(0, in[1]), 0)
                                : with_cell(with_cell(FOLD_LESS, in[is_swapped]), in[!is_swapped]);
    return (struct cell){term, fold->is_negated};
}

static struct cell evaluate(const struct fold *fold, const struct cell *in)
{
    struct cell out = {0};
    uint64_t sources[FOLD_MAX_SOURCES] = {in[0].bits, in[1].bits, in[2].bits};
    bool is_logic = fold->source_bits == 1 && fold->opcode != PTX_OP_MOV;
    if (!(in[0].term | in[1].term | in[2].term) && fold_apply(fold, sources, &out.bits))
        return out;
    if (fold->opcode == PTX_OP_SETP)
        return compared(fold, in);
    if (is_logic ? !logical(fold->opcode, in, &out) : !linear(fold, in, &out))
        return (struct cell){.term = with_cell(with_cell(with_cell(fold->opcode, in[0]), in[1]), in[2])};
    if (!is_logic && fold->result_bits > 1)
        out.bits = out.term ? (uint64_t)sign_extended(out.bits, fold->result_bits)
                            : low_bits(out.bits, fold->result_bits);
    return out;
}

static void compute(struct model *model, const struct ptx_stmt *instr, const struct fold *fold,
                    const struct crowd *threads)
{
    struct cell room[FOLD_MAX_SOURCES + 1][MODEL_THREADS];
    struct held in[FOLD_MAX_SOURCES] = {0}, out = {.each = room[FOLD_MAX_SOURCES]};
    for (unsigned i = 0; i < fold->sources; i++) {
        model_read(model, &instr->operands[i + 1], &in[i], room[i]);
        out.differs |= in[i].differs;
    }
    EACH_THREAD (thread, threads) {
        struct cell cells[] = {held_by(&in[0], thread), held_by(&in[1], thread), held_by(&in[2], thread)};
        out.common = out.each[thread] = evaluate(fold, cells);
        if (!out.differs)
            break;
    }
    write_register(model, instr->operands->symbol, &out, threads);
}

static void mix_in(struct model *model, const struct ptx_operand *operand, struct held *out,
                   const struct crowd *threads)
{
    struct cell room[MODEL_THREADS];
    struct held in;
    model_read(model, operand, &in, room);
    if (in.differs)
        spread(model, out);
    out->common.term = with_cell(out->common.term, in.common);
    if (out->differs)
        EACH_THREAD (thread, threads)
            out->each[thread].term = with_cell(out->each[thread].term, held_by(&in, thread));
    for (uint32_t i = 0; i < operand->count; i++)
        mix_in(model, &operand->items[i], out, threads);
}

/* Memory is taken not to change between barriers, unless the load is of a kind that waits for a change. */
static uint64_t occasion_of(const struct model *model, const struct ptx_stmt *instr)
{
    enum ptx_space space = instr->mnemonic->spaces[0];
    bool is_load = ptx_opcode(instr) == PTX_OP_LD || ptx_opcode(instr) == PTX_OP_LDU;
    if (instr->mnemonic->traits & PTX_PURE || (is_load && (space == PTX_PARAM || space == PTX_CONST)))
        return 0;
    return is_load && meeting_of(instr) == MEETS_NONE && !ptx_has(instr, "volatile") ? model->barrier_at
                                                                                     : model->time;
}

/* A warp's collectives and reductions are taken to give all its lanes one answer, as they mostly do. */
static void name_results(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads,
                         struct held *out)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    out->common.term = model_hash(term_of_name(instr->mnemonic->text), occasion_of(model, instr));
    if (opcode == PTX_OP_ATOM) {
        out->differs = true;
        EACH_THREAD (thread, threads)
            out->each[thread] = (struct cell){.term = model_hash(out->common.term, thread)};
    } else if (instr->mnemonic->traits & PTX_COLLECTIVE) {
        out->common.term = model_hash(instr->position, model->barrier_at);
    } else if (opcode != PTX_OP_MBARRIER && opcode != PTX_OP_CALL) {
        for (uint32_t i = 1; i < instr->count; i++)
            mix_in(model, &instr->operands[i], out, threads);
    }
}

/* The two ways in which libraries find a warp's number and its leader. */
static bool is_known_collective(struct model *model, const struct ptx_stmt *instr,
                                const struct ptx_symbol *reg, const struct crowd *threads, struct held *out)
{
    const struct ptx_operand *operands = instr->operands;
    bool elects = ptx_opcode(instr) == PTX_OP_ELECT && reg->type == PTX_PRED;
    bool broadcasts = ptx_opcode(instr) == PTX_OP_SHFL && instr->count > 3 && ptx_has(instr, "idx") &&
                      reg->type != PTX_PRED;
    if (!elects && !broadcasts)
        return false;
    struct cell room[3][MODEL_THREADS];
    struct held in[3] = {0};
    for (unsigned i = 0; broadcasts && i < 3; i++)
        model_read(model, &operands[i + 1], &in[i], room[i]);
    EACH_THREAD (thread, threads) {
        struct cell lane = held_by(&in[1], thread), clamp = held_by(&in[2], thread);
        if (broadcasts && (lane.term || clamp.term || clamp.bits != WARP_SIZE - 1))
            return false;
        unsigned first = thread - thread % WARP_SIZE;
        out->each[thread] = elects ? (struct cell){.bits = thread == crowd_next(threads, first)}
                                   : held_by(&in[0], first + lane.bits % WARP_SIZE);
    }
    return out->differs = true;
}

static void write_result(struct model *model, const struct ptx_stmt *instr, const struct ptx_symbol *reg,
                         uint32_t element, const struct crowd *threads)
{
    struct cell room[MODEL_THREADS];
    struct held out = {.each = room};
    if (!is_known_collective(model, instr, reg, threads, &out)) {
        name_results(model, instr, threads, &out);
        out.common.term = model_hash(out.common.term, element);
        if (out.differs)
            EACH_THREAD (thread, threads)
                room[thread].term = model_hash(room[thread].term, element);
    }
    write_register(model, reg, &out, threads);
}

void model_execute(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads)
{
    uint32_t element = 0;
    VEC_EACH (result, model->lint->data->writes[instr->position]) {
        struct fold fold;
        element++;
        if (!model->registers[(*result)->reg->index].is_tracked)
            continue;
        if (fold_decode(instr, &fold))
            compute(model, instr, &fold, threads);
        else
            write_result(model, instr, (*result)->reg, element, threads);
    }
}

void model_blur(struct model *model, const struct ptx_symbol *reg, const struct crowd *threads)
{
    struct held *held = &model->registers[reg->index];
    if (!held->is_tracked)
        return;
    spread(model, held);
    EACH_THREAD (thread, threads)
        held->each[thread].term += model_hash(reg->index, model->barrier_at);
}

void model_forget_registers(struct model *model)
{
    for (uint32_t i = 0; i < model->lint->function->registers.count; i++) {
        model->registers[i].differs = false;
        model->registers[i].common = (struct cell){.term = model_hash(i, PTX_REG)};
    }
}
