/* Keeps each thread's struct sync_thread, by which core/device/sync_joins.cuh finds skipped barriers. */
#include "core/instrument/sync.h"

#define THREAD(state, member) ptx_mem((state).symbol, offsetof(struct sync_thread, member))

/* ---- Where the joins are ---- */

static bool is_whole_barrier(const struct ptx_stmt *instr)
{
    struct sync_point point = sync_point_of(instr);
    return point.kind == SYNC_POINT_BARRIER && sync_is_literal(point.threads, 0);
}

static bool is_own_call(const struct ptx_stmt *instr)
{
    return instr->line && ptx_opcode(instr) == PTX_OP_CALL &&
           (!survey_callee(instr) || survey_callee(instr)->is_defined);
}

/* Whether it writes memory that may be another thread's too. */
static bool is_work(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = instr->line ? ptx_opcode(instr) : PTX_OP_COUNT;
    bool writes = opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED ||
                  opcode == PTX_OP_STMATRIX || (opcode == PTX_OP_WMMA && ptx_has(instr, "store"));
    return writes && ptx_address_of(instr) && instr->mnemonic->spaces[0] != PTX_LOCAL &&
           instr->mnemonic->spaces[0] != PTX_PARAM;
}

static void mark(struct arena *arena, ptx_blocks *waiting, bool *marks, struct ptx_block *block)
{
    if (!marks[block->index])
        VEC_PUSH(arena, *waiting, block);
    marks[block->index] = true;
}

/* Marks the blocks that have such an instruction, and gives them. A call counts as one if `with_calls`. */
static ptx_blocks blocks_with(struct arena *arena, const struct ptx_flow *flow, bool *marks,
                              bool (*is_wanted)(const struct ptx_stmt *), bool with_calls)
{
    ptx_blocks found = {0};
    VEC_EACH (block, flow->order)
        VEC_EACH (instr, (*block)->instrs)
            if (is_wanted(*instr) || (with_calls && is_own_call(*instr)))
                mark(arena, &found, marks, *block);
    return found;
}

static bool *blocks_before_work(struct arena *arena, const struct ptx_flow *flow)
{
    bool *marks = ARENA_ARRAY(arena, bool, flow->count + 1);
    for (ptx_blocks waiting = blocks_with(arena, flow, marks, is_work, true); waiting.count;) {
        const struct ptx_block *block = waiting.items[--waiting.count];
        VEC_EACH (before, block->predecessors)
            mark(arena, &waiting, marks, *before);
    }
    return marks;
}

/* The ways of an early return meet only at the kernel's end, where no work is left. */
ptx_blocks sync_find_joins(struct arena *arena, const struct ptx_uniform *uniform, bool has_inner_barriers)
{
    const struct ptx_flow *flow = uniform->data->flow;
    bool *is_seen = ARENA_ARRAY(arena, bool, flow->count + 1),
         *is_join = ARENA_ARRAY(arena, bool, flow->count + 1);
    const bool *is_before_work = blocks_before_work(arena, flow);
    ptx_blocks joins = {0};
    for (ptx_blocks waiting = blocks_with(arena, flow, is_seen, is_whole_barrier, has_inner_barriers);
         waiting.count;) {
        const struct ptx_block *block = waiting.items[--waiting.count];
        VEC_EACH (decider, block->dominance[PTX_BACKWARD].frontier) {
            struct ptx_block *join = (*decider)->dominance[PTX_BACKWARD].parent;
            struct ptx_stmt *branch = ptx_branch_of(*decider);
            mark(arena, &waiting, is_seen, *decider);
            while (join && !join->instrs.count)
                join = join->dominance[PTX_BACKWARD].parent;
            if (join && (is_before_work[join->index] || !flow->function->is_kernel) && branch &&
                branch->line && ptx_uniformity_of_reads(uniform, branch) < PTX_BLOCK_UNIFORM)
                mark(arena, &joins, is_join, join);
        }
    }
    return joins;
}

/* ---- What a thread notes ---- */

static struct ptx_operand load_word(struct ptx_builder *builder, struct ptx_operand from)
{
    return PTX_VALUE(builder, PTX_B32, "ld.local.b32", from);
}

static struct ptx_operand at_index(struct ptx_operand array, uint32_t index, uint32_t size)
{
    array.offset += (int64_t)index * size;
    return array;
}

static void store_four(struct ptx_builder *builder, struct ptx_operand to, struct ptx_operand first)
{
    PTX_EMIT(builder, "st.local.v4.b32", to,
             ptx_vector(builder, PTX_OPERANDS(first, ptx_int(0), ptx_int(0), ptx_int(0))));
}

static struct ptx_operand find_state(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    ptx_build_before(builder, pass->entry);
    if (!pass->original->is_kernel)
        return PTX_VALUE(builder, PTX_B64, "ld.local.u32", PASS_FRAME(pass, sync));
    struct ptx_symbol *variable = ptx_new_bytes(builder, PTX_LOCAL, sizeof(struct sync_thread));
    ptx_emit_declaration(builder, variable);
    struct ptx_operand state = PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(variable));
    PTX_EMIT(builder, "st.local.u32", PASS_FRAME(pass, sync), state);
    for (size_t at = 0; at < offsetof(struct sync_thread, barriers_at); at += 4 * sizeof(uint32_t))
        store_four(builder, ptx_mem(state.symbol, at), ptx_int(0));
    return state;
}

static void add_to_word(struct ptx_builder *builder, struct ptx_operand word, const char *operation,
                        uint32_t value)
{
    PTX_EMIT(builder, "st.local.b32", word,
             PTX_VALUE(builder, PTX_B32, operation, load_word(builder, word), ptx_int(value)));
}

/* The compiler makes joins too, between the parts of a loop that it unrolls. Those follow a loop's branch. */
static bool ends_if_in_loop(const struct ptx_block *join)
{
    VEC_EACH (before, join->predecessors)
        VEC_EACH (next, (*before)->successors)
            if (ptx_dominates(*next, *before, PTX_FORWARD))
                return false;
    return join->instrs.items[0]->is_in_loop;
}

/* Joins that share a place add different steps to its `passes`, so that they are not taken for each other. */
static void note_join(struct pass *pass, struct ptx_operand state, uint32_t number, bool is_in_loop)
{
    struct ptx_builder *builder = &pass->builder;
    uint32_t function = pass->original->is_kernel ? 0 : pass->original->symbol->index + 1;
    uint32_t join = (number + function * (SYNC_JOINS - 3)) % SYNC_JOINS;
    add_to_word(builder, at_index(THREAD(state, passes), join, sizeof(uint32_t)), "add.u32",
                sync_mix(function + 1, number << 16) | 1);
    add_to_word(builder, THREAD(state, joined), "or.b32", 1U << join);
    add_to_word(builder, THREAD(state, idle_after), "or.b32", (1U | is_in_loop << 16) << join);
    PTX_EMIT(builder, "st.local.b32", at_index(THREAD(state, barriers_at), join, sizeof(uint32_t)),
             load_word(builder, THREAD(state, barriers)));
    struct ptx_operand place = ptx_vector(builder, PTX_OPERANDS(ptx_sym(ptx_new_register(builder, PTX_B64)),
                                                                ptx_sym(ptx_new_register(builder, PTX_B64))));
    PTX_EMIT(builder, "ld.local.v2.b64", place, THREAD(state, barrier));
    PTX_EMIT(builder, "st.local.v2.b64",
             at_index(THREAD(state, barrier_at), join, SYNC_PLACE_SITES * sizeof(uint32_t)), place);
}

/* The block's other warps may meet this one at a barrier that has a count, or at an arrival. */
static bool may_meet_whole_block(const struct pass *pass, const struct ptx_stmt *instr)
{
    struct sync_point point = sync_point_of(instr);
    return point.kind == SYNC_POINT_BARRIER &&
           (point.number.kind != PTX_OPERAND_INTEGER ||
            pass->kernel->sync->whole_barriers >> point.number.bits % SYNC_BARRIERS & 1);
}

static void note_barrier(struct pass *pass, struct ptx_operand state, struct ptx_stmt *barrier)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand site = sync_add_site(pass, barrier);
    struct ptx_symbol *past = sync_begin_before(builder, barrier);
    struct ptx_operand count =
        PTX_VALUE(builder, PTX_B32, "add.u32", load_word(builder, THREAD(state, barriers)), ptx_int(1));
    PTX_EMIT(builder, "st.local.v2.b32", THREAD(state, barriers),
             ptx_vector(builder, PTX_OPERANDS(count, ptx_int(0))));
    if (pass->original->is_kernel)
        store_four(builder, THREAD(state, barrier), ptx_int(site.bits + 1));
    else
        ptx_emit_call(builder, pass_helper(pass, HELPER_SYNC_NOTE_BARRIER),
                      PTX_OPERANDS(pass_prepare_frame(pass), site));
    sync_end_before(builder, past);
}

/* A debug build reaches its locals by generic addresses. Gives whether the note is always made. */
static bool note_work(struct pass *pass, struct ptx_operand state, struct ptx_stmt *write)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand counts = {.symbol = write->guard, .negated = write->guard_negated};
    struct ptx_symbol *base = ptx_address_of(write)->symbol;
    ptx_build_before(builder, write);
    if (write->mnemonic->spaces[0] == PTX_GENERIC) {
        if (!base || base->kind != PTX_SYM_REGISTER || ptx_type_info(base->type)->bits != 64)
            return false;
        struct ptx_operand is_others = PTX_VALUE(builder, PTX_PRED, "isspacep.local", ptx_sym(base));
        is_others.negated = true;
        counts = counts.symbol ? pass_emit_both(pass, counts, is_others) : is_others;
    }
    struct ptx_stmt *notes[] = {
        PTX_EMIT(builder, "st.local.b16", THREAD(state, worked_after),
                 PTX_VALUE(builder, PTX_B16, "ld.local.b16", THREAD(state, joined))),
        PTX_EMIT(builder, "st.local.b16", THREAD(state, idle_after), ptx_int(0)),
        PTX_EMIT(builder, "st.local.b32", THREAD(state, work_site),
                 ptx_int(sync_add_site(pass, write).bits + 1)),
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        ptx_guard(notes[i], counts.symbol, counts.negated);
    return !counts.symbol;
}

static const bool *blocks_after(struct arena *arena, const struct ptx_flow *flow, ptx_blocks joins)
{
    bool *marks = ARENA_ARRAY(arena, bool, flow->count + 1);
    ptx_blocks waiting = {0};
    VEC_EACH (join, joins)
        mark(arena, &waiting, marks, *join);
    while (waiting.count) {
        const struct ptx_block *block = waiting.items[--waiting.count];
        VEC_EACH (next, block->successors)
            mark(arena, &waiting, marks, *next);
    }
    return marks;
}

static void note_block(struct pass *pass, struct ptx_operand state, const struct ptx_block *block,
                       bool notes_work)
{
    bool has_noted = false;
    VEC_EACH (instr, block->instrs) {
        has_noted &= !is_own_call(*instr);
        if (may_meet_whole_block(pass, *instr))
            note_barrier(pass, state, *instr);
        else if (notes_work && !has_noted && is_work(*instr))
            has_noted = note_work(pass, state, *instr);
    }
}

void sync_follow_joins(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    bool has_inner_barriers = pass->kernel->sync->has_inner_barriers;
    struct ptx_flow *flow = ptx_find_flow(pass->arena, builder->function);
    ptx_blocks joins = sync_find_joins(
        pass->arena, ptx_find_uniform(pass->arena, ptx_find_values(pass->arena, flow)), has_inner_barriers);
    const bool *is_after_join = blocks_after(pass->arena, flow, joins);
    struct ptx_operand state = find_state(pass);
    for (uint32_t i = 0; i < joins.count; i++) {
        ptx_build_before(builder, joins.items[i]->instrs.items[0]);
        note_join(pass, state, i, ends_if_in_loop(joins.items[i]));
    }
    VEC_EACH (block, flow->order)
        note_block(pass, state, *block,
                   has_inner_barriers || !pass->original->is_kernel || is_after_join[(*block)->index]);
    uint32_t count = pass->kernel->calls_functions || joins.count > SYNC_JOINS ? SYNC_JOINS : joins.count;
    PTX_EACH_INSTR (instr, builder->function->body) {
        if (!sync_ends_thread(pass, instr))
            continue;
        struct ptx_symbol *past = sync_begin_before(builder, instr);
        ptx_emit_call(builder, pass_helper(pass, HELPER_SYNC_COMPARE_JOINS),
                      PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(count)));
        sync_end_before(builder, past);
    }
}
