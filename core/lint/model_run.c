/* Takes the model's threads through a function. The steps are bounded by its length, so the time is linear.
 */
#include "core/lint/model.h"

enum {
    MAX_RUNS = 4,
    MAX_ITERATIONS = 10, /* enough to halve a block down to one thread */
    STEPS_PER_INSTR = 16,
    SPARE_STEPS = 512,
    MAX_SPREAD_REGISTERS = 1 << 15, /* 128 MiB */
};

struct runner {
    struct model *model;
    uint8_t **iterations; /* by a loop's first block, for each thread */
    uint32_t *rank;       /* by block: its place in reverse postorder */
    bool *is_visited;
    bool has_seen_more;
    uint64_t steps_left;
};

static void add_group(struct model *model, struct group added)
{
    if (crowd_is_empty(&added.threads))
        return;
    for (struct group *group = model->groups; group < model->groups + model->group_count; group++) {
        if (group->block == added.block && group->next == added.next &&
            group->is_waiting == added.is_waiting) {
            crowd_join(&group->threads, &added.threads);
            return;
        }
    }
    model->groups[model->group_count++] = added;
}

/* After some iterations the loop's variables become unknown, and so a guess can leave it. */
static void count_iteration(struct runner *runner, const struct ptx_block *head, const struct crowd *threads)
{
    struct lint *lint = runner->model->lint;
    uint8_t **counts = &runner->iterations[head->index];
    *counts = *counts ? *counts : ARENA_ARRAY(lint->arena, uint8_t, MODEL_THREADS);
    struct crowd tired = {0};
    EACH_THREAD (thread, threads)
        if (++(*counts)[thread] >= MAX_ITERATIONS)
            crowd_add(&tired, thread);
    if (crowd_is_empty(&tired))
        return;
    VEC_EACH (join, lint->data->joins[head->index])
        if ((*join)->inputs.count)
            model_blur(runner->model, (*join)->reg, &tired);
}

static void go_to(struct runner *runner, const struct ptx_block *from, const struct ptx_block *to,
                  const struct crowd *threads)
{
    struct model *model = runner->model;
    bool is_back = runner->rank[to->index] <= runner->rank[from->index];
    if (is_back)
        count_iteration(runner, to, threads);
    EACH_THREAD (thread, threads) {
        if (!is_back && runner->iterations[to->index])
            runner->iterations[to->index][thread] = 0;
        if (model->threads[thread].guess_ends == to)
            model->threads[thread].guess_ends = NULL;
    }
    if (to == model->lint->flow->exit)
        model->live = crowd_without(model->live, threads);
    else
        add_group(model, (struct group){.threads = *threads, .block = to});
}

static void jump_by_table(struct runner *runner, const struct ptx_block *block, const struct ptx_stmt *brx,
                          const struct crowd *threads)
{
    struct model *model = runner->model;
    const struct ptx_stmt *table = brx->operands[brx->count - 1].symbol->label;
    struct cell room[MODEL_THREADS];
    struct held index;
    model_read(model, brx->operands, &index, room);
    model_note_parting(model, brx, &index, threads);
    EACH_THREAD (thread, threads) {
        struct cell cell = held_by(&index, thread);
        struct crowd one = {0};
        crowd_add(&one, thread);
        if (cell.term) {
            model->guessed_barrier_at = model->time;
            model->threads[thread].guess_ends = model->lint->flow->exit;
        }
        const struct ptx_operand *target =
            &table->operands[(cell.term ? model->run : cell.bits) % table->count];
        go_to(runner, block, ptx_block_of(model->lint->flow, target->symbol->label), &one);
    }
}

static void leave_block(struct runner *runner, const struct ptx_block *block, const struct crowd *jumping,
                        const struct crowd *others)
{
    const struct ptx_stmt *last = block->instrs.count ? block->instrs.items[block->instrs.count - 1] : NULL;
    /* A trap ends the launch. */
    if (!block->successors.count || (last && ptx_opcode(last) == PTX_OP_TRAP && !crowd_is_empty(jumping))) {
        runner->steps_left = 0;
        return;
    }
    if (last && ptx_opcode(last) == PTX_OP_BRX && block->successors.count > 1 && !crowd_is_empty(jumping))
        jump_by_table(runner, block, last, jumping);
    else
        go_to(runner, block, block->successors.items[0], jumping);
    go_to(runner, block, block + 1, others);
}

/* Returns those that go straight on. */
static struct crowd step(struct model *model, const struct group *group, const struct ptx_stmt *instr)
{
    struct crowd active = model_guard(model, instr, &group->threads);
    enum meeting meeting = meeting_of(instr);
    if (crowd_is_empty(&active))
        return group->threads;
    if (meeting != MEETS_NONE && meeting != MEETS_OTHERS) {
        add_group(model, (struct group){active, group->block, group->next, true});
        return crowd_without(group->threads, &active);
    }
    if (meeting == MEETS_OTHERS || instr->mnemonic->traits & PTX_MEMORY) {
        EACH_THREAD (thread, &active) {
            model->threads[thread].last_access = instr;
            model->threads[thread].has_signalled |= meeting == MEETS_OTHERS;
        }
        races_check(model, instr, &active);
    }
    model_execute(model, instr, &active);
    return group->threads;
}

static void run_group(struct runner *runner, struct group group)
{
    struct model *model = runner->model;
    const struct ptx_block *block = group.block;
    runner->has_seen_more |= !runner->is_visited[block->index];
    runner->is_visited[block->index] = true;
    struct crowd jumping = {0};
    for (; group.next < block->instrs.count; group.next++) {
        const struct ptx_stmt *instr = block->instrs.items[group.next];
        model->time++;
        runner->steps_left -= runner->steps_left > 0;
        if (ptx_ends_block(instr))
            jumping = model_guard(model, instr, &group.threads);
        else
            group.threads = step(model, &group, instr);
        if (crowd_is_empty(&group.threads))
            return;
    }
    struct crowd others = crowd_without(group.threads, &jumping);
    leave_block(runner, block, &jumping, &others);
}

/* The group that is furthest behind goes first, so that threads meet again. */
static struct group *next_group(struct model *model)
{
    struct group *first = NULL;
    for (struct group *group = model->groups; group < model->groups + model->group_count; group++)
        if (!group->is_waiting && (!first || group->block < first->block))
            first = group;
    return first;
}

static void run_once(struct runner *runner)
{
    struct model *model = runner->model;
    const struct ptx_flow *flow = model->lint->flow;
    model_forget_registers(model);
    memset(model->threads, 0, sizeof model->threads);
    model->guesses = (struct map){0};
    model->barrier_at = ++model->time;
    model->live = model->all;
    model->groups[0] = (struct group){.threads = model->all, .block = flow->blocks};
    model->group_count = 1;
    runner->steps_left = (uint64_t)flow->positions * STEPS_PER_INSTR + SPARE_STEPS;
    while (model->group_count && runner->steps_left && model->spread_registers < MAX_SPREAD_REGISTERS) {
        struct group *group = next_group(model);
        runner->steps_left--;
        if (!group) {
            model_release(model);
            continue;
        }
        struct group taken = *group;
        *group = model->groups[--model->group_count];
        run_group(runner, taken);
    }
}

void model_run(struct model *model)
{
    struct arena *arena = model->lint->arena;
    const struct ptx_flow *flow = model->lint->flow;
    struct runner runner = {
        .model = model,
        .iterations = ARENA_ARRAY(arena, uint8_t *, flow->count + 1),
        .rank = ARENA_ARRAY(arena, uint32_t, flow->count + 1),
        .is_visited = ARENA_ARRAY(arena, bool, flow->count + 1),
        .has_seen_more = true,
    };
    for (uint32_t i = 0; i < flow->order.count; i++)
        runner.rank[flow->order.items[i]->index] = i;
    for (model->run = 0; model->run < MAX_RUNS && runner.has_seen_more; model->run++) {
        runner.has_seen_more = false;
        run_once(&runner);
    }
}
