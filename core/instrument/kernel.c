#include "core/instrument/kernel.h"

#include "core/instrument/bounds.h"
#include "core/instrument/floats.h"
#include "core/instrument/fusion.h"
#include "core/ptx/clone.h"
#include "core/ptx/print.h"

enum { PARAMETER_BYTES = 4096, LARGE_PARAMETER_BYTES = 32764, GAPS_NAMED = 4 };

struct cloning {
    struct kernel_rewrite kernel;
    const struct kernel_request *request;
    const struct survey *survey;
    enum variant variant;
    const char *stem; /* of this variant's names */
    struct arena *arena;
    struct text *out;
};

static const char *clone_name(const struct cloning *cloning, const struct ptx_function *original)
{
    return arena_format(cloning->arena, "%s%s", cloning->stem, original->symbol->name);
}

static void prepend(struct arena *arena, ptx_symbols *list, struct ptx_symbol *symbol)
{
    VEC_PUSH(arena, *list, symbol);
    memmove(list->items + 1, list->items, (list->count - 1) * sizeof(struct ptx_symbol *));
    list->items[0] = symbol;
}

/* It goes last, so that the others keep their places. Its size, and the frame's, are set later. */
static void add_kernel_parameter(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    pass->launch = ptx_new_bytes(builder, PTX_PARAM, 0);
    VEC_PUSH(pass->arena, builder->function->parameters, pass->launch);
    pass->frame = ptx_new_bytes(builder, PTX_LOCAL, 0);
    ptx_emit_declaration(builder, pass->frame);
    if (pass->kernel->calls_functions)
        pass_store_launch(pass);
}

/* It goes first, since a function's last parameter may have no fixed size. */
static void add_function_parameter(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    pass->launch = ptx_new_variable(builder, PTX_PARAM, PTX_B64);
    prepend(pass->arena, &builder->function->parameters, pass->launch);
    pass->frame = PTX_VALUE(builder, PTX_B64, "ld.param.b64", ptx_mem(pass->launch, 0)).symbol;
}

static bool uses_private_memory(const struct pass *kernel)
{
    VEC_EACH (variable, kernel->original->variables)
        if ((*variable)->variable->space == PTX_LOCAL || (*variable)->variable->space == PTX_PARAM)
            return true;
    return kernel->kernel->calls_functions;
}

static void add_own_parameter(struct pass *pass)
{
    ptx_build_before(&pass->builder, pass->entry);
    if (!pass->original->is_kernel) {
        add_function_parameter(pass);
        return;
    }
    add_kernel_parameter(pass);
    if (pass->variant == VARIANT_EXACT && uses_private_memory(pass))
        PTX_EMIT(&pass->builder, "st.local.b32", PASS_FRAME(pass, origin), ptx_int(0));
}

/* The passes need a place before all code that no branch leads to, and code that does not run off the end. */
static void frame_body(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_list *body = &builder->function->body;
    ptx_build_at_end(builder, body);
    if (!body->last || !ptx_ends_block(body->last) || body->last->guard)
        ptx_emit(builder, ptx_find_attribute(builder->function, "noreturn") ? "trap" : "ret", NULL, 0);
    ptx_build_before(builder, body->first);
    pass->entry = ptx_emit_label(builder, ptx_new_label(builder));
}

static void redirect_call(const struct cloning *cloning, struct pass *pass, struct ptx_stmt *call)
{
    struct ptx_builder *builder = &pass->builder;
    ptx_build_before(builder, call);
    struct ptx_operand argument =
        ptx_emit_argument(builder, PTX_B64, PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(pass->frame)));
    uint32_t at = ptx_callee_of(call) - call->operands;
    struct ptx_operand *operands = ARENA_ARRAY(pass->arena, struct ptx_operand, at + 2);
    struct ptx_symbol callee = {.name = clone_name(cloning, survey_callee(call)), .kind = PTX_SYM_UNDECLARED};
    struct ptx_operand old = at + 1 < call->count ? call->operands[at + 1] : (struct ptx_operand){0};
    operands[0] = call->operands[0];
    operands[at] = ptx_sym(arena_copy(pass->arena, &callee, sizeof callee));
    operands[at + 1] = (struct ptx_operand){.kind = PTX_OPERAND_LIST, .count = old.count + 1};
    operands[at + 1].items = ARENA_ARRAY(pass->arena, struct ptx_operand, old.count + 1);
    operands[at + 1].items[0] = argument;
    for (uint32_t i = 0; i < old.count; i++)
        operands[at + 1].items[i + 1] = old.items[i];
    call->operands = operands;
    call->count = at + 2;
}

static void redirect_calls(const struct cloning *cloning, struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        const struct ptx_function *callee = survey_callee(instr);
        if (callee && callee->is_defined)
            redirect_call(cloning, pass, instr);
        else if (callee)
            ptx_callee_of(instr)->symbol = callee->symbol;
    }
}

static void append_cold_code(struct pass *pass)
{
    while (pass->cold.first) {
        struct ptx_stmt *stmt = pass->cold.first;
        ptx_list_remove(&pass->cold, stmt);
        ptx_list_insert(&pass->builder.function->body, NULL, stmt);
    }
}

static void run_passes(const struct cloning *cloning, struct pass *pass)
{
    unsigned checks = cloning->kernel.rewrite->request->checks;
    const struct image_part *part = cloning->kernel.rewrite->request->part;
    if (part && part->options.no_fma)
        fusion_forbid(pass);
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct fusion fusion = fusion_find(pass);
    regions tested = {0};
    if (checks & (CHECK_NAN | CHECK_INF))
        floats_add_checks(pass);
    if (checks & CHECK_BOUNDS)
        tested = bounds_add_tests(pass);
    fusion_restore(pass, &fusion);
    bounds_add_copies(pass, &tested);
    redirect_calls(cloning, pass);
    append_cold_code(pass);
    ptx_declare_registers(&pass->builder);
}

static struct pass *clone_function(struct cloning *cloning, const struct ptx_function *original)
{
    struct pass *pass = ARENA_NEW(cloning->arena, struct pass);
    *pass = (struct pass){
        .kernel = &cloning->kernel,
        .original = original,
        .variant = cloning->variant,
        .arena = cloning->arena,
        .builder = {.arena = cloning->arena, .prefix = cloning->kernel.rewrite->prefix},
    };
    ptx_clone_function(&pass->builder, original, clone_name(cloning, original));
    frame_body(pass);
    add_own_parameter(pass);
    run_passes(cloning, pass);
    if (cloning->survey->calls_indirectly)
        kernel_note_gap(pass->kernel, "functions called through pointers");
    return pass;
}

/* The clone must take blocks as large as the original does. If blocks may wait for each other, as many of
 * them must be resident too. A multiprocessor has four banks, and gives out registers eight at a time. */
static uint32_t register_limit(const struct kernel_request *request, const struct survey *survey)
{
    enum { BANKS = 4, BANK_REGISTERS = 16384, WARP = 32, STEP = 8, FREE_REGISTERS = 32, MOST = 255 };
    if (!request->max_threads)
        return 0;
    uint32_t warps_per_bank = align_up(request->max_threads, BANKS * WARP) / (BANKS * WARP);
    uint32_t limit = BANK_REGISTERS / (warps_per_bank * WARP) / STEP * STEP;
    if (survey->may_wait_for_blocks && request->registers)
        limit = request->registers < FREE_REGISTERS ? FREE_REGISTERS : align_up(request->registers, STEP);
    return limit < MOST ? limit : MOST;
}

/* For a kernel that states its block size, ptxas works out a limit that lets one block run. */
static void limit_registers(struct pass *pass, const struct cloning *cloning)
{
    struct ptx_function *clone = pass->builder.function;
    uint32_t limit = register_limit(cloning->request, cloning->survey);
    bool states_size = ptx_find_attribute(clone, "maxntid") || ptx_find_attribute(clone, "reqntid");
    if (!limit || ptx_find_attribute(clone, "maxnreg") ||
        (states_size && !cloning->survey->may_wait_for_blocks))
        return;
    VEC_PUSH(pass->arena, clone->attributes,
             (struct ptx_attribute){.name = "maxnreg", .values = {limit}, .count = 1});
}

static uint32_t launch_size(const struct kernel_plan *plan)
{
    return sizeof(struct device_launch) + plan->pointers.count * sizeof(struct device_bounds);
}

static void print_variant(const struct cloning *cloning, struct pass *const *passes)
{
    uint32_t count = cloning->survey->functions.count;
    passes[0]->launch->variable->size = launch_size(cloning->kernel.plan);
    passes[0]->frame->variable->size =
        sizeof(struct device_frame) + cloning->kernel.most_spans * sizeof(struct device_span);
    limit_registers(passes[0], cloning);
    for (uint32_t i = 1; i < count; i++)
        if (passes[i])
            ptx_print_declaration(cloning->out, passes[i]->builder.function);
    for (uint32_t i = count; i-- > 0;)
        if (passes[i])
            ptx_print_function(cloning->out, passes[i]->builder.function);
}

static bool has_floats_to_watch(const struct kernel_plan *plan)
{
    VEC_EACH (site, plan->sites)
        if (site->kind == SITE_STORE || site->kind == SITE_CONVERSION)
            return true;
    return false;
}

static bool is_wanted(const struct cloning *cloning, enum variant variant)
{
    const struct instrument_request *request = cloning->kernel.rewrite->request;
    if (!(request->checks & (CHECK_NAN | CHECK_INF)) || request->float_origin == FLOAT_ORIGIN_STORE)
        return variant == VARIANT_CHEAP;
    /* The exact variant is made first. With no float that gets out, it is as cheap as the other. */
    return variant == VARIANT_EXACT ||
           (request->float_origin == FLOAT_ORIGIN_AUTO && has_floats_to_watch(cloning->kernel.plan));
}

static void add_variants(struct cloning *cloning)
{
    static const char *const names[] = {[VARIANT_CHEAP] = "cheap", [VARIANT_EXACT] = "exact"};
    struct kernel_plan *plan = cloning->kernel.plan;
    const struct survey *survey = cloning->survey;
    struct pass **passes[VARIANT_COUNT] = {0};
    for (int variant = VARIANT_COUNT; variant-- > 0;) {
        if (!is_wanted(cloning, variant))
            continue;
        cloning->variant = variant;
        cloning->stem = arena_format(cloning->arena, "%s%s%u_", cloning->kernel.rewrite->prefix,
                                     names[variant], cloning->request->kernel->symbol->index);
        plan->clones[variant] = arena_format(&cloning->kernel.rewrite->plan->arena, "%s",
                                             clone_name(cloning, cloning->request->kernel));
        passes[variant] = ARENA_ARRAY(cloning->arena, struct pass *, survey->functions.count);
        for (uint32_t i = 0; i < survey->functions.count; i++)
            if (survey->functions.items[i]->is_defined)
                passes[variant][i] = clone_function(cloning, survey->functions.items[i]);
    }
    /* Only now is the size of the launch parameter, which the variants share, known. */
    for (int variant = 0; variant < VARIANT_COUNT; variant++)
        if (passes[variant])
            print_variant(cloning, passes[variant]);
}

static const char *describe_gaps(struct kernel_rewrite *kernel, struct arena *arena)
{
    const char *list = NULL;
    for (uint32_t i = 0; i < kernel->gaps.count && i < GAPS_NAMED; i++)
        list = arena_format(arena, "%s%s%s", list ? list : "not checked: ", list ? ", " : "",
                            kernel->gaps.items[i]);
    return kernel->gaps.count > GAPS_NAMED ? arena_format(arena, "%s and more", list) : list;
}

static void add_state(struct rewrite *rewrite, const struct ptx_function *kernel, struct kernel_plan *plan,
                      struct text *out)
{
    struct ptx_builder builder = {.arena = rewrite->scratch, .prefix = rewrite->prefix};
    struct ptx_list items = {0};
    struct ptx_symbol *state = ptx_new_bytes(
        &builder, PTX_GLOBAL, sizeof(struct device_kernel) + plan->sites.count * sizeof(struct device_site));
    state->name = plan->state =
        arena_format(&rewrite->plan->arena, "%sstate%u", rewrite->prefix, kernel->symbol->index);
    state->variable->linkage = PTX_VISIBLE;
    ptx_build_at_end(&builder, &items);
    ptx_emit_declaration(&builder, state);
    ptx_print_stmt(out, items.first);
}

void kernel_add_clones(struct rewrite *rewrite, const struct kernel_request *request,
                       const struct survey *survey, struct kernel_plan *plan, struct text *out)
{
    struct arena *arena = &rewrite->plan->arena;
    const struct ptx_function *kernel = request->kernel;
    uint32_t used = ptx_parameter_offset(kernel, kernel->parameters.count);
    uint64_t launch_at = align_up(used, PTX_BYTES_ALIGNMENT),
             needed = launch_at + sizeof(struct device_launch);
    uint64_t room = used > PARAMETER_BYTES || rewrite->request->module->version >= 81 ? LARGE_PARAMETER_BYTES
                                                                                      : PARAMETER_BYTES;
    if (needed > room)
        plan->refusal = "its parameters leave no room for ours";
    if (survey->has_own_globals)
        plan->refusal = "it declares a global or constant variable inside a function: move that outside";
    if (plan->refusal)
        return;

    struct cloning cloning = {
        .kernel = {.rewrite = rewrite,
                   .plan = plan,
                   .pointer_room = (room - needed) / sizeof(struct device_bounds)},
        .request = request,
        .survey = survey,
        .arena = rewrite->scratch,
        .out = out,
    };
    VEC_EACH (function, survey->functions)
        cloning.kernel.calls_functions |= *function != kernel && (*function)->is_defined;
    add_variants(&cloning);
    add_state(rewrite, kernel, plan, out);
    if (cloning.kernel.has_generic_access && cloning.kernel.generic_gap)
        kernel_note_gap(&cloning.kernel, cloning.kernel.generic_gap);
    plan->gap = describe_gaps(&cloning.kernel, arena);
    plan->reaches_unknown_memory = survey->reaches_unknown_memory;
    plan->stack = survey->stack;
    for (uint32_t i = 0; i < kernel->parameters.count; i++)
        VEC_PUSH(arena, plan->parameters,
                 (struct kernel_parameter){ptx_parameter_offset(kernel, i),
                                           kernel->parameters.items[i]->variable->size});
    VEC_PUSH(arena, plan->parameters, (struct kernel_parameter){launch_at, launch_size(plan)});
}
