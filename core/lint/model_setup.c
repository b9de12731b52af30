/* What the model of a function needs before it runs. */
#include "core/lint/model.h"

enum { MAX_EXTENT = 1024 };

struct survey {
    struct model *model;
    ptx_symbols work;
    bool reads_axis[3], reads_height, uses_warps;
};

static void track(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct survey *survey = context;
    struct held *held =
        (*symbol)->kind == PTX_SYM_REGISTER ? &survey->model->registers[(*symbol)->index] : NULL;
    if (!held || held->is_tracked || !(use & PTX_READ))
        return;
    held->is_tracked = true;
    VEC_PUSH(survey->model->lint->arena, survey->work, *symbol);
}

static bool is_special(const struct ptx_operand *operand, const char *name, char axis)
{
    return operand->symbol && operand->selector && operand->selector[1] == axis &&
           same_text(operand->symbol->name, name);
}

static void survey_instr(struct survey *survey, struct ptx_stmt *instr)
{
    struct ptx_operand *address = ptx_address_of(instr);
    enum ptx_space space = instr->mnemonic->spaces[0];
    if (instr->guard)
        track(&instr->guard, PTX_READ, survey);
    if (address && address->symbol && (space == PTX_SHARED || space == PTX_GENERIC))
        track(&address->symbol, PTX_READ, survey);
    if (ptx_opcode(instr) == PTX_OP_BRX)
        ptx_visit_symbols(instr, track, survey);
    if (meeting_of(instr) == MEETS_MASK && instr->operands[instr->count - 1].symbol)
        track(&instr->operands[instr->count - 1].symbol, PTX_READ, survey);
    survey->uses_warps |= meeting_of(instr) == MEETS_MASK || meeting_of(instr) == MEETS_WARP;
    for (uint32_t i = 0; i < instr->count; i++) {
        for (unsigned axis = 0; axis < 3; axis++)
            survey->reads_axis[axis] |= is_special(&instr->operands[i], "%tid", "xyz"[axis]);
        survey->reads_height |= is_special(&instr->operands[i], "%ntid", 'y');
    }
}

static void track_sources(struct survey *survey)
{
    struct lint *lint = survey->model->lint;
    struct ptx_uses uses = ptx_find_uses(lint->arena, lint->function);
    while (survey->work.count) {
        const struct ptx_register_uses *found = ptx_uses_of(&uses, survey->work.items[--survey->work.count]);
        VEC_EACH (write, found->writes)
            ptx_visit_symbols(*write, track, survey);
    }
}

/* The shape that such code is most often launched with. Code that reads all three indices and the height
 * wants a thread's rank, and mostly gets a row of threads. */
static void guess_shape(uint32_t *shape, uint32_t count, const struct survey *survey)
{
    bool is_row = survey->reads_axis[2] ? survey->reads_height : !survey->reads_axis[1];
    uint32_t width = is_row ? count : survey->uses_warps ? WARP_SIZE : survey->reads_axis[2] ? 8 : 16;
    shape[0] = width < count ? width : count;
    uint32_t rows = count / shape[0];
    shape[1] = survey->reads_axis[2] && rows > 4 ? 4 : rows;
    shape[2] = rows / shape[1] < 4 ? rows / shape[1] : 4;
}

static void choose_shape(struct model *model, const struct survey *survey)
{
    const struct ptx_attribute *exact = ptx_find_attribute(model->lint->function, "reqntid");
    const struct ptx_attribute *bound = exact ? exact : ptx_find_attribute(model->lint->function, "maxntid");
    uint32_t *shape = model->shape;
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t extent = bound && bound->values[axis] ? bound->values[axis] : 1;
        shape[axis] = extent < MAX_EXTENT ? extent : MAX_EXTENT;
    }
    if (!exact)
        guess_shape(shape, bound ? shape[0] * shape[1] * shape[2] : MODEL_THREADS, survey);
    model->is_shape_declared = exact || (bound && shape[1] == 1);
    for (unsigned thread = 0; thread < shape[0] * shape[1] * shape[2] && thread < MODEL_THREADS; thread++)
        crowd_add(&model->all, thread);
}

static void find_barrier_guards(struct model *model)
{
    struct lint *lint = model->lint;
    ptx_blocks work = {0};
    VEC_EACH (block, lint->flow->order)
        VEC_EACH (instr, (*block)->instrs)
            if (meeting_of(*instr) != MEETS_NONE)
                VEC_PUSH(lint->arena, work, *block);
    bool *is_done = ARENA_ARRAY(lint->arena, bool, lint->flow->count + 1);
    while (work.count) {
        const struct ptx_block *block = work.items[--work.count];
        if (is_done[block->index])
            continue;
        is_done[block->index] = true;
        VEC_EACH (decider, block->dominance[PTX_BACKWARD].frontier) {
            model->guards_barrier[(*decider)->index] = true;
            VEC_PUSH(lint->arena, work, *decider);
        }
    }
}

struct model *model_new(struct lint *lint)
{
    struct model *model = ARENA_NEW(lint->arena, struct model);
    model->lint = lint;
    model->uniform = ptx_find_uniform(lint->arena, lint->data);
    model->records = ARENA_ARRAY(lint->arena, struct record, lint->flow->positions);
    model->guards_barrier = ARENA_ARRAY(lint->arena, bool, lint->flow->count + 1);
    model->registers = ARENA_ARRAY(lint->arena, struct held, lint->function->registers.count);
    struct survey survey = {.model = model};
    PTX_EACH_INSTR (instr, lint->function->body)
        survey_instr(&survey, instr);
    track_sources(&survey);
    choose_shape(model, &survey);
    find_barrier_guards(model);
    races_start(model);
    return model;
}

uint32_t model_coordinate(const struct model *model, unsigned thread, unsigned axis)
{
    for (unsigned lower = 0; lower < axis; lower++)
        thread /= model->shape[lower];
    return thread % model->shape[axis];
}

const char *model_thread_name(const struct model *model, unsigned thread)
{
    if (model->shape[1] == 1 && model->shape[2] == 1)
        return arena_format(model->lint->arena, "thread %u", thread);
    return arena_format(model->lint->arena, "thread (%u,%u,%u)", model_coordinate(model, thread, 0),
                        model_coordinate(model, thread, 1), model_coordinate(model, thread, 2));
}
