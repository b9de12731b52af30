/* Where the model's threads wait for each other, and who fails to come. */
#include "core/lint/model.h"

static enum meeting meeting_at_barrier(const struct ptx_stmt *instr)
{
    if (ptx_has(instr, "warp"))
        return instr->count ? MEETS_MASK : MEETS_NONE;
    bool has_count = instr->count != (ptx_has(instr, "red") ? 3 : 1);
    return has_count || ptx_has(instr, "arrive") || ptx_has(instr, "cluster") ? MEETS_OTHERS : MEETS_BLOCK;
}

enum meeting meeting_of(const struct ptx_stmt *instr)
{
    const struct ptx_operand *callee = ptx_callee_of(instr);
    switch (ptx_opcode(instr)) {
    case PTX_OP_BAR:
    case PTX_OP_BARRIER:
        return meeting_at_barrier(instr);
    case PTX_OP_CALL:
        return callee && same_text(callee->symbol->name, "vprintf") ? MEETS_NONE : MEETS_OTHERS;
    case PTX_OP_FENCE:
    case PTX_OP_MEMBAR:
    case PTX_OP_MBARRIER:
    case PTX_OP_UNKNOWN:
        return MEETS_OTHERS;
    case PTX_OP_LD:
    case PTX_OP_ST:
    case PTX_OP_ATOM:
    case PTX_OP_RED:
        return ptx_has(instr, "acquire") || ptx_has(instr, "release") || ptx_has(instr, "acq_rel")
                   ? MEETS_OTHERS
                   : MEETS_NONE;
    default:
        if (!(instr->mnemonic->traits & PTX_COLLECTIVE))
            return MEETS_NONE;
        return ptx_has(instr, "aligned")                ? MEETS_WARP
               : ptx_has(instr, "sync") && instr->count ? MEETS_MASK
                                                        : MEETS_NONE;
    }
}

static const struct ptx_stmt *instr_of(const struct group *group)
{
    return group->block->instrs.items[group->next];
}

/* A thread that has exited is not waited for. But one that did the work that follows has skipped the wait. */
static enum absence absence_of(const struct model *model, const struct group *group, unsigned thread)
{
    const struct ptx_stmt *last = model->threads[thread].last_access;
    if (crowd_next(&model->live, thread) == thread)
        return WAITS_ELSEWHERE;
    bool went_past = last && last->position > instr_of(group)->position &&
                     ptx_dominates(ptx_block_of(model->lint->flow, last), group->block, PTX_BACKWARD);
    return went_past ? WENT_PAST : HAS_EXITED;
}

static void note_absent(struct model *model, const struct group *group, const struct crowd *absent)
{
    struct record *record = &model->records[instr_of(group)->position];
    EACH_THREAD (thread, absent) {
        enum absence absence = absence_of(model, group, thread);
        if (absence <= record->absence)
            continue;
        unsigned neighbour = crowd_next(&group->threads, thread - thread % WARP_SIZE);
        record->absence = absence;
        record->absent = thread;
        record->present = neighbour < MODEL_THREADS ? neighbour : crowd_next(&group->threads, 0);
    }
}

/* Those that wait at this instruction, or at one that may stand in for it: only .aligned forms must be the
 * very same. */
static struct crowd company_of(const struct model *model, const struct group *group)
{
    const struct ptx_stmt *instr = instr_of(group);
    struct crowd company = group->threads;
    enum meeting meeting = meeting_of(instr);
    bool is_aligned =
        ptx_has(instr, "aligned") || (meeting == MEETS_BLOCK && ptx_opcode(instr) == PTX_OP_BAR);
    for (const struct group *other = model->groups; !is_aligned && other < model->groups + model->group_count;
         other++)
        if (other->is_waiting && meeting_of(instr_of(other)) == meeting)
            crowd_join(&company, &other->threads);
    return company;
}

static struct crowd expected_by(struct model *model, const struct group *group)
{
    const struct ptx_stmt *instr = instr_of(group);
    if (meeting_of(instr) == MEETS_BLOCK)
        return model->all;
    struct cell room[MODEL_THREADS];
    struct held mask = {.common.bits = UINT32_MAX};
    if (meeting_of(instr) == MEETS_MASK)
        model_read(model, &instr->operands[instr->count - 1], &mask, room);
    struct crowd expected = {0};
    EACH_THREAD (thread, &group->threads) {
        struct cell lanes = held_by(&mask, thread);
        expected.warps[thread / WARP_SIZE] |=
            lanes.term ? 0 : lanes.bits & model->all.warps[thread / WARP_SIZE];
        model->records[instr->position].may_name_fewer |= lanes.term || (uint32_t)lanes.bits != UINT32_MAX;
    }
    return expected;
}

static void pass(struct model *model, struct group *group)
{
    model->records[instr_of(group)->position].was_reached = true;
    model_execute(model, instr_of(group), &group->threads);
    EACH_THREAD (thread, &group->threads)
        model->threads[thread].warp_synced_at = model->time;
    group->is_waiting = false;
    group->next++;
}

/* Lets go of the groups at one kind of meeting: all of them, or those that wait for no living thread. */
static bool release(struct model *model, bool is_of_block, bool is_forced)
{
    bool is_ready[MODEL_THREADS] = {0}, is_any_ready = false;
    for (uint32_t i = 0; i < model->group_count; i++) {
        const struct group *group = &model->groups[i];
        if ((meeting_of(instr_of(group)) == MEETS_BLOCK) != is_of_block)
            continue;
        struct crowd company = company_of(model, group);
        struct crowd absent = crowd_without(expected_by(model, group), &company);
        struct crowd exited = crowd_without(absent, &model->live), awaited = crowd_without(absent, &exited);
        is_ready[i] = is_forced || crowd_is_empty(&awaited);
        is_any_ready |= is_ready[i];
        if (is_ready[i])
            note_absent(model, group, &absent);
    }
    for (uint32_t i = 0; i < model->group_count; i++)
        if (is_ready[i])
            pass(model, &model->groups[i]);
    return is_any_ready;
}

void model_release(struct model *model)
{
    model->time++;
    if (release(model, false, false) || release(model, false, true))
        return;
    release(model, true, true);
    model->barrier_at = model->time;
    EACH_THREAD (thread, &model->live) {
        model->threads[thread].last_access = NULL;
        model->threads[thread].has_signalled = false;
    }
}
