/* Puts a module together: what the clones need, the helpers, and the clones. */
#include "core/instrument/kernel.h"
#include "core/instrument/strip.h"
#include "core/ptx/print.h"
#include "core/ptx/signature.h"
#include "core/tool/tool.h"

struct assembly {
    struct rewrite rewrite;
    struct map needed; /* the names of the variables and undefined functions that the kernels reach */
    struct text clones, out;
};

static const char *unused_prefix(struct arena *arena, struct ptx_span source)
{
    const size_t stem = strlen(INSTRUMENT_PREFIX);
    const char *end = source.start + source.length;
    struct map used = {0};
    for (const char *at = source.start; (at = memmem(at, end - at, INSTRUMENT_PREFIX, stem)); at += stem)
        map_put(arena, &used, at, stem + strspn(at + stem, "0123456789") + 1, &used);
    const char *prefix = INSTRUMENT_PREFIX "_";
    for (unsigned attempt = 1; map_get(&used, prefix, strlen(prefix)); attempt++)
        prefix = arena_format(arena, INSTRUMENT_PREFIX "%u_", attempt);
    return prefix;
}

static bool is_needed(const struct assembly *assembly, const struct ptx_symbol *symbol)
{
    return map_get(&assembly->needed, symbol->name, strlen(symbol->name));
}

static void note_needed(struct assembly *assembly, const struct ptx_symbol *symbol)
{
    map_put(assembly->rewrite.arena, &assembly->needed, symbol->name, strlen(symbol->name), assembly);
}

/* The passes take for granted what ptxas demands, but PTX from a file has not been through ptxas. */
static const char *find_malformation(struct arena *arena, const struct survey *survey)
{
    VEC_EACH (parameter, survey->functions.items[0]->parameters)
        if ((*parameter)->kind != PTX_SYM_VARIABLE)
            return arena_format(arena, "its parameter %s is a register", (*parameter)->name);
    VEC_EACH (function, survey->functions)
        PTX_EACH_INSTR (instr, (*function)->body)
            if (instr->count < ptx_least_operands(instr))
                return arena_format(arena, "the %s at line %u of its PTX has too few operands",
                                    instr->mnemonic->text, instr->line);
    return NULL;
}

static void add_kernel(struct assembly *assembly, const struct kernel_request *request)
{
    struct rewrite *rewrite = &assembly->rewrite;
    struct arena *arena = &rewrite->plan->arena;
    struct survey survey = survey_kernel(rewrite->scratch, rewrite->request->module, request->kernel);
    const char *name = request->kernel->symbol->name;
    struct kernel_plan plan = {.name = arena_string(arena, name, strlen(name))};
    plan.may_wait = survey.may_wait_for_blocks;
    plan.refusal = find_malformation(arena, &survey);
    if (!plan.refusal)
        kernel_add_clones(rewrite, request, &survey, &plan, &assembly->clones);
    VEC_EACH (variable, survey.variables) {
        note_needed(assembly, *variable);
        if (survey_is_global(*variable))
            VEC_PUSH(arena, plan.variables, arena_format(arena, "%s", (*variable)->name));
    }
    VEC_PUSH(arena, rewrite->plan->kernels, plan);
    VEC_EACH (function, survey.functions)
        if (!(*function)->is_defined)
            note_needed(assembly, (*function)->symbol);
    arena_clear(rewrite->scratch);
}

static bool is_needed_item(const struct assembly *assembly, const struct ptx_stmt *item)
{
    if (item->kind == PTX_STMT_FUNCTION)
        return is_needed(assembly, item->symbol);
    for (uint32_t i = 0; i < item->count; i++)
        if (is_needed(assembly, item->operands[i].symbol))
            return true;
    if (item->kind == PTX_STMT_DIRECTIVE)
        return starts_with(item->text.start, ".pragma");
    return item->kind == PTX_STMT_HEADER;
}

static void print_needed_items(struct assembly *assembly)
{
    const struct ptx_module *module = assembly->rewrite.request->module;
    PTX_EACH_STMT (item, module->items) {
        /* A debug target demands debug sections, which describe the originals. */
        if (item->kind == PTX_STMT_HEADER && module->is_debug && starts_with(item->text.start, ".target"))
            text_format(&assembly->out, ".target sm_%u%.1s\n", module->target, &module->target_suffix);
        else if (is_needed_item(assembly, item))
            ptx_print_stmt(&assembly->out, item);
    }
}

static void print_original(struct assembly *assembly)
{
    const struct instrument_request *request = assembly->rewrite.request;
    const struct ptx_module *kept = request->written ? request->written : request->module;
    text_append(&assembly->out, kept->source.start, kept->source.length);
    strip_add_mark(&assembly->out, assembly->rewrite.prefix);
    PTX_EACH_STMT (item, request->module->items)
        if (item->kind == PTX_STMT_VARIABLES && item->count &&
            !ptx_find_symbol(kept, item->operands->symbol->name))
            ptx_print_stmt(&assembly->out, item);
}

static void assemble(void *context)
{
    struct assembly *assembly = context;
    struct rewrite *rewrite = &assembly->rewrite;
    const struct instrument_request *request = rewrite->request;
    if (request->module->address_size != 64)
        arena_fail(rewrite->arena, 0, 0, "the PTX has 32-bit addresses");
    rewrite->prefix = unused_prefix(rewrite->arena, request->module->source);
    for (size_t i = 0; i < request->kernel_count; i++)
        add_kernel(assembly, &request->kernels[i]);

    if (request->keeps_original)
        print_original(assembly);
    else
        print_needed_items(assembly);
    for (uint32_t i = 0; i < MAX_TOOLS; i++)
        if (rewrite->called_tools >> i & 1)
            tool_print_code(request->toolbox->tools[i], rewrite->arena, &assembly->out);
    for (int i = 0; i < HELPER_COUNT; i++)
        if (rewrite->helpers[i])
            ptx_print_function(&assembly->out, rewrite->helpers[i]);
    text_prepend(&assembly->clones, &assembly->out);
    if (!(rewrite->plan->ptx = text_take(&assembly->clones)))
        arena_fail(rewrite->arena, 0, 0, "out of memory");
}

bool instrument_module(const struct instrument_request *request, struct plan *plan, struct diag *diag)
{
    *plan = (struct plan){0};
    struct arena lasting = {0}, scratch = {0};
    struct assembly assembly = {
        .rewrite = {.request = request, .plan = plan, .arena = &lasting, .scratch = &scratch}};
    bool is_done = arena_run_together((struct arena *[]){&plan->arena, &lasting, &scratch}, 3, assemble,
                                      &assembly, diag);
    for (int i = 0; i < HELPER_COUNT; i++)
        ptx_module_free(assembly.rewrite.helper_modules[i]);
    text_release(&assembly.clones);
    text_release(&assembly.out);
    arena_release(&lasting);
    arena_release(&scratch);
    return is_done;
}
