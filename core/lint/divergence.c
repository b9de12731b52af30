/* Barriers and collectives under thread-dependent control. The model says which conditions part threads, and
 * who was absent; control dependence says which instructions those conditions govern. */
#include "core/lint/model.h"

/* For each way to part threads, a jump that does so and that decides whether the block runs. */
struct governors {
    const struct ptx_stmt *by[PARTINGS];
};

static void spread_parting(const struct model *model, const ptx_blocks *governed, struct governors *governors,
                           enum parting parting)
{
    struct lint *lint = model->lint;
    ptx_blocks work = {0};
    VEC_EACH (start, lint->flow->order) {
        const struct ptx_stmt *jump = ptx_branch_of(*start);
        if (!jump || !(model->records[jump->position].partings >> parting & 1))
            continue;
        VEC_PUSH(lint->arena, work, *start);
        while (work.count) {
            const ptx_blocks *blocks = &governed[work.items[--work.count]->index];
            VEC_EACH (block, *blocks) {
                if (governors[(*block)->index].by[parting])
                    continue;
                governors[(*block)->index].by[parting] = jump;
                VEC_PUSH(lint->arena, work, *block);
            }
        }
    }
}

static struct governors *find_governors(const struct model *model)
{
    struct lint *lint = model->lint;
    ptx_blocks *governed = ARENA_ARRAY(lint->arena, ptx_blocks, lint->flow->count + 1);
    VEC_EACH (block, lint->flow->order)
        VEC_EACH (decider, (*block)->dominance[PTX_BACKWARD].frontier)
            VEC_PUSH(lint->arena, governed[(*decider)->index], *block);
    struct governors *governors = ARENA_ARRAY(lint->arena, struct governors, lint->flow->count + 1);
    for (enum parting parting = 0; parting < PARTINGS; parting++)
        spread_parting(model, governed, governors, parting);
    return governors;
}

static bool calls_barrier(const struct lint *lint, const struct ptx_stmt *instr)
{
    const struct ptx_operand *callee = ptx_callee_of(instr);
    return callee && callee->symbol->kind == PTX_SYM_FUNCTION && lint->has_barrier[callee->symbol->index];
}

static void say_absence(const struct model *model, const struct ptx_stmt *instr, enum lint_rule rule,
                        const struct ptx_stmt *condition, bool may_be_guessed)
{
    static const char *const fates[] = {[HAS_EXITED] = "has exited",
                                        [WENT_PAST] = "goes past it",
                                        [WAITS_ELSEWHERE] = "waits somewhere else"};
    const struct record *record = &model->records[instr->position];
    enum meeting meeting = meeting_of(instr);
    /* Only the .aligned forms ask that every thread decide alike. */
    bool is_aligned =
        ptx_has(instr, "aligned") || (meeting == MEETS_BLOCK && ptx_opcode(instr) == PTX_OP_BAR);
    enum absence harmless = meeting == MEETS_WARP ? NONE_ABSENT : is_aligned ? HAS_EXITED : WENT_PAST;
    if (is_aligned || record->absence > HAS_EXITED)
        lint_say(model->lint, instr, rule, lint_error_if(record->absence > harmless && !may_be_guessed),
                 "%s reaches %s, but %s %s: the condition on line %u parts them",
                 model_thread_name(model, record->present), instr->mnemonic->text,
                 model_thread_name(model, record->absent), fates[record->absence], condition->line);
}

static const struct ptx_stmt *governor(const struct model *model, const struct ptx_stmt *instr,
                                       const struct governors *governors, enum parting parting)
{
    return model->records[instr->position].partings >> parting & 1 ? instr : governors->by[parting];
}

/* A mask that a loop or a choice sets is meant to shrink, whether or not a run saw that. */
static bool needs_whole_warp(const struct model *model, const struct ptx_stmt *instr)
{
    const struct record *record = &model->records[instr->position];
    if (meeting_of(instr) == MEETS_WARP)
        return true;
    const struct ptx_value *mask =
        ptx_value_read(model->lint->data, instr, instr->operands[instr->count - 1].symbol);
    return record->was_reached && !record->may_name_fewer && (!mask || mask->kind != PTX_VALUE_JOIN);
}

static void check_meeting(const struct model *model, const struct ptx_stmt *instr,
                          const struct governors *governors)
{
    enum meeting meeting = meeting_of(instr);
    bool is_call = calls_barrier(model->lint, instr), is_of_block = is_call || meeting == MEETS_BLOCK;
    if (!is_of_block && meeting != MEETS_WARP && meeting != MEETS_MASK)
        return;
    const struct record *record = &model->records[instr->position];
    const struct ptx_stmt *known = governor(model, instr, governors, PARTS_WARP);
    const struct ptx_stmt *unknown = governor(model, instr, governors, MAY_PART_WARP);
    known = known || !is_of_block ? known : governor(model, instr, governors, PARTS_BLOCK);
    unknown = unknown || !is_of_block ? unknown : governor(model, instr, governors, MAY_PART_BLOCK);
    enum lint_rule rule = is_of_block ? LINT_DIVERGENT_BARRIER : LINT_DIVERGENT_COLLECTIVE;
    if (known && record->absence)
        say_absence(model, instr, rule, known, unknown);
    unknown = is_call && known ? known : unknown;
    if (unknown && (is_of_block || needs_whole_warp(model, instr)))
        lint_say(model->lint, instr, rule, LINT_WARNING,
                 "%s needs the whole %s, but the condition on line %u may differ among its threads",
                 is_call ? "the barrier in the called function" : instr->mnemonic->text,
                 is_of_block ? "block" : "warp", unknown->line);
}

static bool involves_other_threads(const struct lint *lint)
{
    PTX_EACH_INSTR (instr, lint->function->body)
        if (instr->mnemonic->traits & PTX_COLLECTIVE || instr->mnemonic->spaces[0] == PTX_SHARED ||
            calls_barrier(lint, instr))
            return true;
    return false;
}

/* The races are reported as the model runs. */
void lint_threads(struct lint *lint)
{
    if (!involves_other_threads(lint))
        return;
    struct model *model = model_new(lint);
    model_run(model);
    const struct governors *governors = find_governors(model);
    VEC_EACH (block, lint->flow->order)
        VEC_EACH (instr, (*block)->instrs)
            check_meeting(model, *instr, &governors[(*block)->index]);
}

void lint_find_barriers(struct lint *lint)
{
    struct arena *arena = &lint->module->arena;
    ptx_symbols *callers = ARENA_ARRAY(arena, ptx_symbols, lint->module->functions.count), work = {0};
    lint->has_barrier = ARENA_ARRAY(arena, bool, lint->module->functions.count);
    VEC_EACH (function, lint->module->functions) {
        PTX_EACH_INSTR (instr, (*function)->body) {
            const struct ptx_operand *callee = ptx_callee_of(instr);
            if (callee && callee->symbol->kind == PTX_SYM_FUNCTION)
                VEC_PUSH(arena, callers[callee->symbol->index], (*function)->symbol);
            if (meeting_of(instr) == MEETS_BLOCK)
                VEC_PUSH(arena, work, (*function)->symbol);
        }
    }
    while (work.count) {
        uint32_t index = work.items[--work.count]->index;
        if (lint->has_barrier[index])
            continue;
        lint->has_barrier[index] = true;
        VEC_EACH (caller, callers[index])
            VEC_PUSH(arena, work, *caller);
    }
}
