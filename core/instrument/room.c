#include "core/instrument/room.h"

#include "core/instrument/fusion.h"
#include "core/ptx/liveness.h"

/* In 32-bit registers. The slack is for what ptxas reserves, and for its expansions of instructions. */
enum { HELPER_REGISTERS = 32, SLACK = 6, SUBROUTINE_SLACK = 20, SPARE_PREDICATES = 2, MOST_LIVE = 512 };

/* In the order in which they are saved. */
enum value_class {
    VALUE_OWN = 1, /* the thread's */
    VALUE_COMMON,  /* the block's. Once saved, ptxas no longer knows that its threads agree */
    VALUE_PRODUCT, /* another use would keep it from being fused */
    VALUE_FREE,    /* ptxas takes it from the constant bank when it is needed */
};

struct room {
    struct pass *pass;
    uint8_t *classes; /* by register */
    uint32_t pressure, cap;
    uint32_t start; /* of the saved values, in the frame */
};

static bool is_rare_call(const struct pass *pass, const struct ptx_stmt *call)
{
    const struct ptx_symbol *callee = ptx_callee_of(call)->symbol;
    const struct ptx_function *report = pass->kernel->rewrite->helpers[HELPER_REPORT_ORIGIN];
    return (report && callee == report->symbol) || callee == pass->kernel->region_helper.symbol;
}

/* Nothing may touch the registers of an asynchronous product, and its kernels share out registers themselves.
 */
static bool is_suitable(const struct pass *pass)
{
    bool calls = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        enum ptx_opcode opcode = ptx_opcode(instr);
        if (opcode == PTX_OP_WGMMA || opcode == PTX_OP_TCGEN05 || opcode == PTX_OP_SETMAXNREG ||
            opcode == PTX_OP_UNKNOWN || (opcode == PTX_OP_CALL && !is_rare_call(pass, instr)))
            return false;
        calls |= opcode == PTX_OP_CALL;
    }
    return calls && !(pass_checks(pass) & ~(CHECK_BOUNDS | CHECK_NAN | CHECK_INF | CHECK_LEAK));
}

static enum value_class class_of_operand(const struct room *room, const struct ptx_operand *operand)
{
    const struct ptx_symbol *symbol = operand->symbol;
    if (operand->count)
        return VALUE_OWN;
    if (!symbol || symbol->kind == PTX_SYM_VARIABLE)
        return VALUE_FREE;
    if (symbol->kind == PTX_SYM_SPECIAL)
        return starts_with(symbol->name, "%ctaid")                                          ? VALUE_COMMON
               : starts_with(symbol->name, "%ntid") || starts_with(symbol->name, "%nctaid") ? VALUE_FREE
                                                                                            : VALUE_OWN;
    enum value_class class = symbol->kind == PTX_SYM_REGISTER ? room->classes[symbol->index] : VALUE_OWN;
    return class && class != VALUE_PRODUCT ? class : VALUE_OWN;
}

static enum value_class class_of_result(const struct room *room, const struct ptx_stmt *write)
{
    int64_t offset;
    bool loads_parameter = ptx_opcode(write) == PTX_OP_LD && write->mnemonic->spaces[0] == PTX_PARAM;
    if (fusion_is_product(write))
        return VALUE_PRODUCT;
    if (!loads_parameter && !(write->mnemonic->traits & PTX_PURE))
        return VALUE_OWN;
    enum value_class class =
        loads_parameter || ptx_opcode(write) == PTX_OP_MOV || pass_displaced_operand(write, &offset)
            ? VALUE_FREE
            : VALUE_COMMON;
    for (uint32_t i = 1; i < write->count; i++)
        if (class_of_operand(room, &write->operands[i]) < class)
            class = class_of_operand(room, &write->operands[i]);
    return class;
}

static void classify(struct room *room)
{
    const struct ptx_uses *uses = &room->pass->uses;
    room->classes = ARENA_ARRAY(room->pass->arena, uint8_t, uses->count);
    PTX_EACH_INSTR (instr, room->pass->builder.function->body) {
        const struct ptx_operand *results = ptx_result_of(instr);
        for (uint32_t i = 0; results && i < ptx_element_count(results); i++) {
            const struct ptx_symbol *result = ptx_register_of(ptx_element_at(results, i));
            if (result)
                room->classes[result->index] =
                    ptx_only_write(uses, result) ? class_of_result(room, instr) : VALUE_OWN;
        }
    }
}

static uint32_t words_in(const struct room *room, const struct ptx_symbol *reg)
{
    if (room->classes[reg->index] == VALUE_FREE)
        return 0;
    return align_up(ptx_type_info(reg->type)->bits * reg->vector, 32) / 32;
}

static uint32_t words_in_all(const struct room *room, const ptx_symbols *live)
{
    uint32_t words = 0, predicates = 0;
    VEC_EACH (reg, *live)
        words += (*reg)->type == PTX_PRED ? ++predicates > SPARE_PREDICATES : words_in(room, *reg);
    return words;
}

static bool is_subroutine(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return (opcode == PTX_OP_DIV || opcode == PTX_OP_REM || opcode == PTX_OP_RCP || opcode == PTX_OP_SQRT ||
            opcode == PTX_OP_RSQRT) &&
           ptx_type_info(instr->mnemonic->types[0])->bits == 64;
}

static void measure(struct ptx_stmt *instr, const ptx_symbols *live, void *context)
{
    struct room *room = context;
    if (live->count > MOST_LIVE || room->pressure > MOST_LIVE) {
        room->pressure = UINT32_MAX;
        return;
    }
    uint32_t needed = words_in_all(room, live) + (is_subroutine(instr) ? SUBROUTINE_SLACK : SLACK);
    room->pressure = needed > room->pressure ? needed : room->pressure;
}

/* The most registers that let as many warps run as these do; 0 if one more step would be no cap. */
static uint32_t occupancy_step(uint32_t registers)
{
    static const uint32_t steps[] = {32, 40, 48, 56, 64, 72, 80, 96, 128, 168};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (registers <= steps[i])
            return steps[i];
    return 0;
}

static struct ptx_stmt *first_argument(struct ptx_stmt *call)
{
    struct ptx_stmt *first = call;
    for (struct ptx_stmt *stmt = call->previous;
         stmt->kind == PTX_STMT_VARIABLES ||
         (ptx_opcode(stmt) == PTX_OP_ST && stmt->mnemonic->spaces[0] == PTX_PARAM);
         stmt = stmt->previous)
        first = stmt;
    return first;
}

/* Gives where the next one goes. */
static uint32_t save_across(struct pass *pass, struct ptx_stmt *call, struct ptx_symbol *reg, uint32_t at)
{
    struct ptx_builder *builder = &pass->builder;
    unsigned bits = ptx_type_info(reg->type)->bits;
    at = align_up(at, bits / 8);
    ptx_build_before(builder, first_argument(call));
    PTX_EMIT(builder, arena_format(pass->arena, "st.local.b%u", bits), ptx_mem(pass->frame, at),
             ptx_sym(reg));
    ptx_build_after(builder, call);
    PTX_EMIT(builder, arena_format(pass->arena, "ld.local.b%u", bits), ptx_sym(reg),
             ptx_mem(pass->frame, at));
    return at + bits / 8;
}

static void save(struct ptx_stmt *call, const ptx_symbols *live, void *context)
{
    struct room *room = context;
    if (ptx_opcode(call) != PTX_OP_CALL)
        return;
    uint32_t needed = words_in_all(room, live) + HELPER_REGISTERS, at = room->start;
    for (enum value_class class = VALUE_OWN; class <= VALUE_COMMON; class ++) {
        VEC_EACH (reg, *live) {
            unsigned bits = ptx_type_info((*reg)->type)->bits;
            if (needed <= room->cap || room->classes[(*reg)->index] != class || bits < 16 || bits > 64 ||
                (*reg)->vector > 1)
                continue;
            at = save_across(room->pass, call, *reg, at);
            needed -= words_in(room, *reg);
        }
    }
    if (at > room->pass->frame->variable->size)
        room->pass->frame->variable->size = at;
}

static bool has_call(const struct ptx_block *block)
{
    VEC_EACH (instr, block->instrs)
        if (ptx_opcode(*instr) == PTX_OP_CALL)
            return true;
    return false;
}

uint32_t room_make(struct pass *kernel, uint32_t registers, uint32_t limit)
{
    if (!is_suitable(kernel))
        return 0;
    struct ptx_function *clone = kernel->builder.function;
    kernel->uses = ptx_find_uses(kernel->arena, clone);
    struct ptx_flow *flow = ptx_find_flow(kernel->arena, clone);
    struct room room = {.pass = kernel, .start = kernel->frame->variable->size, .pressure = registers};
    classify(&room);
    struct ptx_liveness *liveness = ptx_find_liveness(kernel->arena, flow, &kernel->uses, MOST_LIVE);
    if (!liveness)
        return 0;
    for (const struct ptx_block *block = flow->blocks; block < flow->exit; block++)
        ptx_visit_live(liveness, block, measure, &room);
    room.cap = occupancy_step(room.pressure);
    if (limit && (!room.cap || limit < room.cap))
        room.cap = limit;
    for (const struct ptx_block *block = flow->blocks; room.cap && block < flow->exit; block++)
        if (has_call(block))
            ptx_visit_live(liveness, block, save, &room);
    return room.cap;
}
