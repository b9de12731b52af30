/* Guards: whom they let through, and a guess where that is not known. */
#include "core/lint/model.h"

static enum parting parting_of(struct cell a, struct cell b, bool is_in_warp)
{
    if (a.term == b.term && a.bits == b.bits)
        return PARTINGS;
    if (a.term == b.term)
        return is_in_warp ? PARTS_WARP : PARTS_BLOCK;
    return is_in_warp ? MAY_PART_WARP : MAY_PART_BLOCK;
}

void model_note_parting(struct model *model, const struct ptx_stmt *instr, const struct held *value,
                        const struct crowd *threads)
{
    struct record *record = &model->records[instr->position];
    unsigned before = crowd_next(threads, 0), partings = 0;
    if (value->differs) {
        EACH_THREAD (thread, threads) {
            partings |= 1U << parting_of(value->each[before], value->each[thread],
                                         before / WARP_SIZE == thread / WARP_SIZE);
            before = thread;
        }
    }
    /* A condition that was known before is unknown only because a long loop was cut short. */
    unsigned counted = record->was_known ? 1U << PARTS_BLOCK | 1U << PARTS_WARP : (1U << PARTINGS) - 1;
    record->partings |= partings & counted;
    record->was_known |= !held_by(value, before).term;
}

/* A jump goes the way less taken, and the first time into the code that it could skip. */
static bool preference(struct model *model, const struct ptx_stmt *instr)
{
    const struct ptx_block *block = ptx_block_of(model->lint->flow, instr);
    const uint32_t *guesses = model->records[instr->position].guesses;
    if (!ptx_ends_block(instr))
        return model->run % 2 == 0;
    if (instr != ptx_branch_of(block))
        return false;
    const struct ptx_block *target = block->successors.items[0], *next = block + 1;
    bool target_aborts = !target->dominance[PTX_BACKWARD].enter,
         next_aborts = !next->dominance[PTX_BACKWARD].enter;
    if (target_aborts != next_aborts)
        return next_aborts;
    return guesses[0] == guesses[1] ? next == block->dominance[PTX_BACKWARD].parent : guesses[1] < guesses[0];
}

/* Threads guess together, as the first of them did if it met the same condition before. */
static bool guess(struct model *model, const struct ptx_stmt *instr, struct cell condition)
{
    static bool answers[] = {false, true};
    const bool *earlier = map_get(&model->guesses, &condition.term, sizeof condition.term);
    bool is_negated = condition.bits & 1,
         answer = earlier ? *earlier != is_negated : preference(model, instr);
    struct arena *arena = model->lint->arena;
    if (!earlier)
        map_put(arena, &model->guesses, arena_copy(arena, &condition.term, sizeof condition.term),
                sizeof condition.term, &answers[answer != is_negated]);
    model->records[instr->position].guesses[answer]++;
    return answer;
}

static void note_guess(struct model *model, const struct ptx_stmt *instr, const struct crowd *guessing)
{
    const struct ptx_flow *flow = model->lint->flow;
    const struct ptx_block *block = ptx_block_of(flow, instr),
                           *meeting = block->dominance[PTX_BACKWARD].parent;
    bool is_jump = instr == ptx_branch_of(block);
    if (is_jump ? model->guards_barrier[block->index] : meeting_of(instr) != MEETS_NONE)
        model->guessed_barrier_at = model->time;
    if (!is_jump || ptx_uniformity_of(model->uniform, instr, instr->guard) == PTX_BLOCK_UNIFORM)
        return;
    EACH_THREAD (thread, guessing)
        if (!model->threads[thread].guess_ends)
            model->threads[thread].guess_ends = meeting ? meeting : flow->exit;
}

struct crowd model_guard(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads)
{
    if (!instr->guard)
        return *threads;
    struct cell room[MODEL_THREADS];
    struct held condition;
    model_read(model, &(struct ptx_operand){.symbol = instr->guard, .negated = instr->guard_negated},
               &condition, room);
    model_note_parting(model, instr, &condition, threads);
    struct crowd passing = {0}, guessing = {0};
    EACH_THREAD (thread, threads) {
        struct cell cell = held_by(&condition, thread);
        if (cell.term)
            crowd_add(&guessing, thread);
        else if (cell.bits & 1)
            crowd_add(&passing, thread);
    }
    if (crowd_is_empty(&guessing))
        return passing;
    note_guess(model, instr, &guessing);
    if (guess(model, instr, held_by(&condition, crowd_next(&guessing, 0))))
        crowd_join(&passing, &guessing);
    return passing;
}
