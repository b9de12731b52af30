/* A kernel and its functions, as a tool sees them. */
#include "core/tool/view.h"

#include "core/ptx/uniform.h"
#include "core/session/names.h"

static const char *keep_demangled(struct arena *arena, const char *name)
{
    struct text text = {0};
    char *demangled = demangle(name);
    text_add(&text, demangled ? demangled : name);
    free(demangled);
    return text_move_to(&text, arena);
}

static void view_registers(struct function_view *view)
{
    struct arena *arena = view->kernel->arena;
    const ptx_symbols *all = &view->function->registers;
    const gpudbg_register **shown = ARENA_ARRAY(arena, const gpudbg_register *, all->count);
    int predicates = 0;
    view->registers = ARENA_ARRAY(arena, struct register_view, all->count);
    for (uint32_t i = 0; i < all->count; i++) {
        struct ptx_symbol *symbol = all->items[i];
        const struct ptx_type_info *type = ptx_type_info(symbol->type);
        view->registers[i] =
            (struct register_view){{symbol->name, type->spelling, type->bits * symbol->vector,
                                    symbol->type == PTX_PRED ? predicates++ : -1},
                                   symbol,
                                   view};
        shown[i] = &view->registers[i].shown;
    }
    view->shown.registers = shown;
    view->shown.register_count = all->count;
}

static void view_place(gpudbg_instr *shown, const struct ptx_stmt *instr, struct kernel_rewrite *kernel)
{
    const struct instrument_request *request = kernel->rewrite->request;
    const struct image_location *location = pass_locate(&(struct pass){.kernel = kernel}, instr);
    while (location && location->inlined_at && is_toolkit_file(location->file))
        location = location->inlined_at;
    shown->offset = instr->text.start - request->module->source.start;
    shown->ptx_line = request->part ? image_written_line(request->part, instr->line) : instr->line;
    shown->file = location ? location->file : NULL;
    shown->line = location ? location->line : 0;
}

static const gpudbg_block *view_block(struct arena *arena, const struct ptx_flow *flow,
                                      const struct ptx_block *block, size_t first)
{
    size_t *successors = ARENA_ARRAY(arena, size_t, block->successors.count);
    gpudbg_block shown = {first, block->instrs.count, 0, successors};
    VEC_EACH (next, block->successors)
        if (*next != flow->exit)
            successors[shown.successor_count++] = (*next)->index;
    return arena_copy(arena, &shown, sizeof shown);
}

static void view_code(struct function_view *view)
{
    struct arena *arena = view->kernel->arena;
    struct ptx_flow *flow = ptx_find_flow(arena, (struct ptx_function *)view->function);
    const struct ptx_uniform *uniform = ptx_find_uniform(arena, ptx_find_values(arena, flow));
    const gpudbg_block **blocks = ARENA_ARRAY(arena, const gpudbg_block *, flow->count);
    const gpudbg_instr **instrs = ARENA_ARRAY(arena, const gpudbg_instr *, flow->positions);
    view->instrs = ARENA_ARRAY(arena, struct instr_view, flow->positions);
    size_t count = 0;
    for (uint32_t block = 0; block < flow->count; block++) {
        blocks[block] = view_block(arena, flow, &flow->blocks[block], count);
        VEC_EACH (stmt, flow->blocks[block].instrs) {
            struct instr_view *instr = &view->instrs[count];
            *instr = (struct instr_view){
                .shown = {.index = count, .block = block}, .stmt = *stmt, .function = view};
            instr->shown.is_guard_uniform =
                (*stmt)->guard && ptx_uniformity_of(uniform, *stmt, (*stmt)->guard) != PTX_VARYING;
            view_instr(instr);
            view_place(&instr->shown, *stmt, view->kernel->rewrite);
            instrs[count++] = &instr->shown;
        }
    }
    view->shown.instrs = instrs;
    view->shown.instr_count = count;
    view->shown.blocks = blocks;
    view->shown.block_count = flow->count;
}

static bool may_call(const struct survey *survey, const struct ptx_stmt *call,
                     const struct ptx_function *function)
{
    if (survey_callee(call))
        return survey_callee(call) == function;
    VEC_EACH (target, survey->targets)
        if (survey_unaliased(*target) == function)
            return survey_call_fits(call, function);
    return false;
}

static void view_callees(struct function_view *view)
{
    const struct survey *survey = view->kernel->rewrite->survey;
    VEC(const gpudbg_function *) callees = {0};
    bool *is_listed = ARENA_ARRAY(view->kernel->arena, bool, survey->functions.count);
    PTX_EACH_INSTR (call, view->function->body) {
        for (uint32_t i = 0; ptx_callee_of(call) && i < survey->functions.count; i++) {
            if (is_listed[i] || !may_call(survey, call, survey->functions.items[i]))
                continue;
            is_listed[i] = true;
            VEC_PUSH(view->kernel->arena, callees, &view->kernel->functions[i].shown);
        }
    }
    view->shown.callees = callees.items;
    view->shown.callee_count = callees.count;
}

struct kernel_view *view_kernel(struct kernel_rewrite *kernel)
{
    struct arena *arena = kernel->rewrite->scratch;
    struct kernel_view *view = ARENA_NEW(arena, struct kernel_view);
    uint32_t count = kernel->survey->functions.count;
    *view = (struct kernel_view){
        .rewrite = kernel, .arena = arena, .functions = ARENA_ARRAY(arena, struct function_view, count)};
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_function *function = kernel->survey->functions.items[i];
        struct function_view *own = &view->functions[i];
        *own =
            (struct function_view){.shown = {.name = function->symbol->name,
                                             .demangled_name = keep_demangled(arena, function->symbol->name),
                                             .is_kernel = function->is_kernel,
                                             .is_defined = function->is_defined,
                                             .kernel = &view->functions->shown},
                                   .function = function,
                                   .kernel = view};
        if (!function->is_defined)
            continue;
        view_registers(own);
        view_code(own);
        view_callees(own);
    }
    return view;
}

const gpudbg_register *gpudbg_find_register(const gpudbg_function *function, const char *name)
{
    for (size_t i = 0; function && name && i < function->register_count; i++)
        if (same_text(function->registers[i]->name, name))
            return function->registers[i];
    return NULL;
}
