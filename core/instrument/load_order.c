#include "core/instrument/load_order.h"

/* Float instructions go last, in their own order, on which ptxas's choice of products to fuse may depend. */
enum { MOST_LOADS = 24, LAST_RANK = 4 };

struct ranked {
    struct ptx_stmt *instr;
    unsigned rank;
};

struct run {
    struct pass *pass;
    uint32_t number; /* from 1 */
    struct {
        uint32_t run;
        uint8_t ready, touched; /* the first rank that may read it, and that may write it */
    } * registers;
    VEC(struct ranked) instrs;
    unsigned loads, highest_load, rank;
    bool is_load, is_out_of_order;
};

static bool is_plain_load(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_LD && instr->mnemonic->spaces[0] != PTX_PARAM &&
           !ptx_has(instr, "volatile") && !ptx_has(instr, "relaxed") && !ptx_has(instr, "acquire") &&
           !ptx_has(instr, "cv");
}

static bool may_move(const struct ptx_stmt *stmt)
{
    if (stmt->kind != PTX_STMT_INSTR || !stmt->line || ptx_has(stmt, "cc"))
        return false;
    for (uint32_t i = 1; i < stmt->count; i++)
        if (stmt->operands[i].symbol && stmt->operands[i].symbol->kind == PTX_SYM_SPECIAL)
            return false;
    return stmt->mnemonic->traits & PTX_PURE || is_plain_load(stmt);
}

static void wait_for(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct run *run = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER)
        return;
    __typeof__(run->registers) state = &run->registers[(*symbol)->index];
    if (state->run != run->number)
        *state = (__typeof__(*state)){.run = run->number};
    unsigned first = use & PTX_WRITTEN && state->touched > state->ready ? state->touched : state->ready;
    run->rank = first > run->rank ? first : run->rank;
}

static void note_use(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct run *run = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER)
        return;
    __typeof__(run->registers) state = &run->registers[(*symbol)->index];
    state->touched = run->rank > state->touched ? run->rank : state->touched;
    if (use & PTX_WRITTEN)
        state->ready = run->rank + (run->is_load && run->rank < LAST_RANK);
}

static void add(struct run *run, struct ptx_stmt *instr)
{
    const enum ptx_type *types = instr->mnemonic->types;
    run->is_load = is_plain_load(instr);
    bool is_float = ptx_type_info(types[0])->class == PTX_CLASS_FLOAT ||
                    ptx_type_info(types[1])->class == PTX_CLASS_FLOAT;
    run->rank = is_float && !run->is_load ? LAST_RANK : 0;
    ptx_visit_symbols(instr, wait_for, run);
    ptx_visit_symbols(instr, note_use, run);
    VEC_PUSH(run->pass->arena, run->instrs, (struct ranked){instr, run->rank});
    if (!run->is_load)
        return;
    run->loads++;
    run->is_out_of_order |= run->rank < run->highest_load;
    run->highest_load = run->rank > run->highest_load ? run->rank : run->highest_load;
}

static bool finish(struct run *run, struct ptx_stmt *end)
{
    struct ptx_list *body = &run->pass->builder.function->body;
    bool moves = run->is_out_of_order;
    for (unsigned rank = 0; moves && rank <= LAST_RANK; rank++) {
        VEC_EACH (each, run->instrs) {
            if (each->rank != rank)
                continue;
            ptx_list_remove(body, each->instr);
            ptx_list_insert(body, end, each->instr);
        }
    }
    run->number++;
    run->instrs.count = run->loads = run->highest_load = 0;
    run->is_out_of_order = false;
    return moves;
}

bool load_order_improve(struct pass *pass)
{
    struct run run = {.pass = pass, .number = 1};
    run.registers = arena_alloc(pass->arena, pass->builder.function->registers.count, sizeof *run.registers);
    bool has_moved = false;
    PTX_EACH_STMT (stmt, pass->builder.function->body) {
        if (!may_move(stmt) || (run.loads == MOST_LOADS && is_plain_load(stmt)))
            has_moved |= finish(&run, stmt);
        if (may_move(stmt))
            add(&run, stmt);
    }
    return has_moved;
}
