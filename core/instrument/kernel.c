#include "core/instrument/kernel.h"

#include "core/instrument/arguments.h"
#include "core/instrument/bounds.h"
#include "core/instrument/budgets.h"
#include "core/instrument/calls.h"
#include "core/instrument/float_flow.h"
#include "core/instrument/floats.h"
#include "core/instrument/fusion.h"
#include "core/instrument/load_order.h"
#include "core/instrument/prints.h"
#include "core/instrument/probes.h"
#include "core/instrument/races.h"
#include "core/instrument/room.h"
#include "core/instrument/sync.h"
#include "core/instrument/tool_calls.h"
#include "core/ptx/clone.h"
#include "core/ptx/print.h"
#include "core/ptx/votes.h"

enum { PARAMETER_BYTES = 4096, LARGE_PARAMETER_BYTES = 32764, GAPS_NAMED = 4, WARP = 32 };

struct cloning {
    struct kernel_rewrite kernel;
    const struct kernel_request *request;
    struct clones clones[VARIANT_COUNT];
    struct arena *arena;
    struct text *out;
};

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

static void add_function_parameter(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    calls_add_frame_parameter(builder, &pass->launch);
    pass->frame = PTX_VALUE(builder, PTX_B64, "ld.param.b64", ptx_mem(pass->launch, 0)).symbol;
}

static bool uses_private_memory(const struct pass *kernel)
{
    VEC_EACH (variable, kernel->original->variables)
        if ((*variable)->variable->space == PTX_LOCAL || (*variable)->variable->space == PTX_PARAM)
            return true;
    return kernel->kernel->calls_functions || kernel->kernel->view;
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

/* The passes need a place before all code that no branch leads to, where they can name the variables; and
 * code that does not run off the end. */
static void frame_body(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_list *body = &builder->function->body;
    ptx_build_at_end(builder, body);
    if (!body->last || !ptx_ends_block(body->last) || body->last->guard)
        ptx_emit(builder, ptx_find_attribute(builder->function, "noreturn") ? "trap" : "ret", NULL, 0);
    ptx_build_before(builder, body->first);
    pass->entry = ptx_emit_label(builder, ptx_new_label(builder));
    for (struct ptx_stmt *stmt = pass->entry, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind != PTX_STMT_VARIABLES || !stmt->count ||
            stmt->operands->symbol->variable->space == PTX_PARAM)
            continue;
        ptx_list_remove(body, stmt);
        ptx_list_insert(body, pass->entry, stmt);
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

static void run_passes(struct pass *pass)
{
    const struct image_part *part = pass->kernel->rewrite->request->part;
    if (part && part->options.no_fma)
        fusion_forbid(pass);
    prints_find_marks(pass);
    access_find_unused_bytes(pass);
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct fusion fusion = fusion_find(pass);
    if (tool_calls_for(pass))
        tool_calls_add(pass, tool_calls_for(pass));
    if (pass_checks(pass) & (CHECK_NAN | CHECK_INF))
        float_expose_atomic_sums(pass);
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    if (prints_expand(pass))
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    arguments_note_uses(pass);
    if (probes_add(pass, &fusion))
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    if (pass_checks(pass) & CHECK_BOUNDS && load_order_improve(pass))
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    if (pass_checks(pass) & CHECK_SYNC && sync_add_checks(pass))
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    if (pass_checks(pass) & CHECK_RACE) {
        races_add_calls(pass);
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    }
    regions tested = {0};
    if (pass_checks(pass) & (CHECK_NAN | CHECK_INF))
        floats_add_checks(pass);
    if (pass_checks(pass) & (CHECK_BOUNDS | CHECK_INIT))
        tested = bounds_add_tests(pass);
    fusion_restore(pass, &fusion);
    bounds_add_copies(pass, &tested);
    ptx_hide_voted_bits(&pass->builder, &pass->uses);
    calls_redirect(pass);
    append_cold_code(pass);
}

static void clone_function(struct cloning *cloning, enum variant variant, const struct ptx_function *original)
{
    struct pass *pass = ARENA_NEW(cloning->arena, struct pass);
    *pass = (struct pass){
        .kernel = &cloning->kernel,
        .original = original,
        .variant = variant,
        .clones = &cloning->clones[variant],
        .arena = cloning->arena,
        .builder = {.arena = cloning->arena, .prefix = cloning->kernel.rewrite->prefix},
    };
    (tool_calls_for(pass) ? ptx_copy_function : ptx_clone_function)(&pass->builder, original,
                                                                    pass_clone_name(pass, original));
    pass_restore_inline_chains(pass);
    frame_body(pass);
    add_own_parameter(pass);
    run_passes(pass);
    VEC_PUSH(cloning->arena, pass->clones->passes, pass);
}

/* The clone must take blocks as large as the original does. If blocks may wait for each other, as many of
 * them must be resident too. A multiprocessor has four banks, and gives out registers eight at a time. */
static uint32_t register_limit(const struct kernel_request *request, const struct survey *survey)
{
    enum { BANKS = 4, BANK_REGISTERS = 16384, STEP = 8, FREE_REGISTERS = 32, MOST = 255 };
    if (!request->max_threads)
        return 0;
    uint32_t warps_per_bank = align_up(request->max_threads, BANKS * WARP) / (BANKS * WARP);
    uint32_t limit = BANK_REGISTERS / (warps_per_bank * WARP) / STEP * STEP;
    if (survey->may_wait_for_blocks && request->registers)
        limit = request->registers < FREE_REGISTERS ? FREE_REGISTERS : align_up(request->registers, STEP);
    return limit < MOST ? limit : MOST;
}

/* ptxas works out a limit itself from a stated block size, and number of blocks. */
static void limit_registers(struct pass *pass, const struct cloning *cloning)
{
    struct ptx_function *clone = pass->builder.function;
    struct kernel_request request = *cloning->request;
    const struct ptx_attribute *own = ptx_find_attribute(clone, "maxnreg"),
                               *blocks = ptx_find_attribute(clone, "minnctapersm");
    uint32_t threads = ptx_stated_threads(clone);
    if (threads)
        request.max_threads = align_up(threads, WARP) * (blocks ? blocks->values[0] : 1);
    /* The roles of a warp-specialised kernel share out just the registers that it starts with. */
    const struct image_part *part = cloning->kernel.rewrite->request->part;
    bool has_stated_registers = own || (threads ? blocks != NULL : part && part->options.max_registers);
    if (has_stated_registers && budgets_are_set(pass->clones))
        return;
    bool may_wait = cloning->kernel.survey->may_wait_for_blocks;
    uint32_t limit = register_limit(&request, cloning->kernel.survey);
    if (own && (!may_wait || !limit || own->values[0] < limit))
        limit = own->values[0];
    uint32_t cap = room_make(pass, request.registers, limit);
    if (own)
        clone->attributes.items[own - clone->attributes.items].values[0] = limit;
    if (!cap && (!threads || may_wait))
        cap = limit;
    if (!cap || own)
        return;
    VEC_PUSH(pass->arena, clone->attributes,
             (struct ptx_attribute){.name = "maxnreg", .values = {cap}, .count = 1});
    /* ptxas ignored them in the original. With a cap it would not, and a warp could wait for ever for
     * registers. */
    budgets_remove(pass->clones);
}

static uint32_t tool_bytes(const struct rewrite *rewrite)
{
    return rewrite->request->toolbox ? rewrite->request->toolbox->count * TOOL_WORDS * sizeof(uint64_t) : 0;
}

static uint32_t launch_size(const struct kernel_rewrite *kernel)
{
    return kernel->plan->tool_words_at + tool_bytes(kernel->rewrite) +
           (kernel->plan->has_probes ? sizeof(struct probe_launch) : 0);
}

/* Gives whether the helper needs to be told of variables. */
static bool choose_region_helper(struct pass *pass)
{
    struct kernel_rewrite *kernel = pass->kernel;
    if (!kernel->has_regions)
        return false;
    kernel->reaches_anywhere |= kernel->has_generic_access && kernel->has_generic_variable;
    enum helper helper = pass_checks(pass) & CHECK_INIT                        ? HELPER_CHECK_INIT
                         : kernel->reaches_anywhere || kernel->plan->uses_heap ? HELPER_CHECK_ANYWHERE
                         : kernel->has_changing_root                           ? HELPER_CHECK_REGION
                                                                               : HELPER_CHECK_ROOTS;
    kernel->region_helper.symbol->name = pass_helper(pass, helper)->symbol->name;
    return helper > HELPER_CHECK_REGION;
}

static void print_variant(const struct cloning *cloning, const struct clones *clones)
{
    struct pass *kernel = clones->passes.items[0];
    function_list callees = {0};
    VEC_EACH (dispatcher, clones->dispatchers)
        VEC_PUSH(cloning->arena, callees, *dispatcher);
    for (uint32_t i = clones->passes.count; i-- > 1;) {
        ptx_declare_registers(&clones->passes.items[i]->builder);
        VEC_PUSH(cloning->arena, callees, clones->passes.items[i]->builder.function);
    }
    budgets_copy_callees(kernel, &callees);
    ptx_declare_registers(&kernel->builder);
    VEC_EACH (callee, callees)
        ptx_print_declaration(cloning->out, *callee);
    VEC_EACH (callee, callees)
        ptx_print_function(cloning->out, *callee);
    ptx_print_function(cloning->out, kernel->builder.function);
}

static void finish_variant(const struct cloning *cloning, const struct clones *clones)
{
    struct pass *kernel = clones->passes.items[0];
    kernel->launch->variable->size = launch_size(&cloning->kernel);
    pass_need_frame(kernel, sizeof(struct device_frame));
    kernel->frame->variable->size = cloning->kernel.frame_size;
    if (cloning->kernel.plan->has_probes) {
        cloning->kernel.plan->probes_at = kernel->launch->variable->size - sizeof(struct probe_launch);
        probes_start_thread(kernel, cloning->kernel.plan->probes_at);
    }
    limit_registers(kernel, cloning);
    pass_start_private_origins(kernel);
    tool_calls_add_words(kernel, cloning->kernel.plan->tool_words_at);
    prints_start_thread(kernel);
    bool needs_scopes = choose_region_helper(kernel);
    needs_scopes |= races_start_thread(kernel);
    if (needs_scopes)
        VEC_EACH (pass, clones->passes)
            variables_add_scope(*pass);
    print_variant(cloning, clones);
}

static bool has_floats_to_watch(const struct kernel_plan *plan)
{
    VEC_EACH (site, plan->sites)
        if (site->kind >= SITE_STORE)
            return true;
    return false;
}

static bool is_wanted(const struct cloning *cloning, enum variant variant)
{
    const struct instrument_request *request = cloning->kernel.rewrite->request;
    bool checks_floats = request->checks & (CHECK_NAN | CHECK_INF);
    /* Debug code passes floats through calls as plain bits, which only origins can follow. */
    if (checks_floats && request->module->is_debug && cloning->kernel.calls_functions)
        return variant == VARIANT_EXACT;
    if (!checks_floats || request->float_origin == FLOAT_ORIGIN_STORE)
        return variant == VARIANT_CHEAP;
    /* The exact variant is made first. With no float that gets out, it is as cheap as the other. */
    return variant == VARIANT_EXACT ||
           (request->float_origin == FLOAT_ORIGIN_AUTO && has_floats_to_watch(cloning->kernel.plan));
}

static void print_state(const struct cloning *cloning)
{
    struct ptx_builder builder = {.arena = cloning->arena};
    struct ptx_list items = {0};
    cloning->kernel.state->variable->size =
        sizeof(struct device_kernel) + cloning->kernel.plan->sites.count * sizeof(struct device_site);
    ptx_build_at_end(&builder, &items);
    ptx_emit_declaration(&builder, cloning->kernel.state);
    ptx_print_stmt(cloning->out, items.first);
}

static void add_variants(struct cloning *cloning)
{
    static const char *const names[] = {[VARIANT_CHEAP] = "cheap", [VARIANT_EXACT] = "exact"};
    struct rewrite *rewrite = cloning->kernel.rewrite;
    const struct ptx_function *kernel = cloning->request->kernel;
    for (int variant = VARIANT_COUNT; variant-- > 0;) {
        struct clones *clones = &cloning->clones[variant];
        if (!is_wanted(cloning, variant))
            continue;
        clones->stem =
            arena_format(cloning->arena, "%s%s%u_", rewrite->prefix, names[variant], kernel->symbol->index);
        cloning->kernel.plan->clones[variant] =
            arena_format(&rewrite->plan->arena, "%s%s", clones->stem, kernel->symbol->name);
        VEC_EACH (function, cloning->kernel.survey->functions)
            if ((*function)->is_defined)
                clone_function(cloning, variant, *function);
    }
    /* Only now are the sizes of the state and the launch parameter, which the variants share, known. */
    print_state(cloning);
    cloning->kernel.plan->tool_words_at =
        sizeof(struct device_launch) + cloning->kernel.plan->pointers.count * sizeof(struct device_bounds);
    for (int variant = 0; variant < VARIANT_COUNT; variant++)
        if (cloning->clones[variant].stem)
            finish_variant(cloning, &cloning->clones[variant]);
}

/* Its kernels may be handed blocks that others of the module have taken. */
static bool has_heap_call(const struct ptx_module *module)
{
    const struct ptx_symbol *found = ptx_find_symbol(module, "malloc");
    return found && found->kind == PTX_SYM_FUNCTION && survey_is_heap_call(found->function);
}

static void start_kernel(struct kernel_rewrite *kernel, struct arena *arena)
{
    struct rewrite *rewrite = kernel->rewrite;
    kernel->state =
        ptx_new_bytes(&(struct ptx_builder){.arena = arena, .prefix = rewrite->prefix}, PTX_GLOBAL, 0);
    kernel->state->name = kernel->plan->state =
        arena_format(&rewrite->plan->arena, "%sstate%u", rewrite->prefix,
                     kernel->survey->functions.items[0]->symbol->index);
    kernel->state->variable->linkage = PTX_VISIBLE;
    /* Every version of the helper takes just the frame. */
    kernel->region_helper.symbol = ARENA_NEW(arena, struct ptx_symbol);
    struct ptx_symbol frame = {.type = PTX_B64};
    VEC_PUSH(arena, kernel->region_helper.parameters, arena_copy(arena, &frame, sizeof frame));
    kernel->reaches_anywhere = kernel->survey->has_generic_parameter;
    kernel->calls_functions = kernel->survey->calls_heap;
    for (uint32_t i = 1; i < kernel->survey->functions.count; i++)
        kernel->calls_functions |= kernel->survey->functions.items[i]->is_defined;
    kernel->plan->uses_heap = kernel->survey->calls_heap || has_heap_call(kernel->rewrite->request->module);
    kernel->plan->reaches_unknown_memory = kernel->survey->reaches_unknown_memory;
}

static const char *describe_gaps(struct kernel_rewrite *kernel, struct arena *arena)
{
    const char *list = NULL;
    for (uint32_t i = 0; i < kernel->gaps.count && i < GAPS_NAMED; i++)
        list = arena_format(arena, "%s%s%s", list ? list : "not checked: ", list ? ", " : "",
                            kernel->gaps.items[i]);
    return kernel->gaps.count > GAPS_NAMED ? arena_format(arena, "%s and more", list) : list;
}

void kernel_add_clones(struct rewrite *rewrite, const struct kernel_request *request,
                       const struct survey *survey, struct kernel_plan *plan, struct text *out)
{
    struct arena *arena = &rewrite->plan->arena;
    const struct ptx_function *kernel = request->kernel;
    uint32_t used = ptx_parameter_offset(kernel, kernel->parameters.count);
    uint64_t launch_at = align_up(used, PTX_BYTES_ALIGNMENT),
             needed = launch_at + sizeof(struct device_launch) + tool_bytes(rewrite) +
                      (rewrite->request->probes ? sizeof(struct probe_launch) : 0);
    uint64_t room = used > PARAMETER_BYTES || rewrite->request->module->version >= 81 ? LARGE_PARAMETER_BYTES
                                                                                      : PARAMETER_BYTES;
    if (needed > room) {
        plan->refusal = "its parameters leave no room for ours: pass the large ones by pointer";
        return;
    }

    struct cloning cloning = {
        .kernel = {.rewrite = rewrite,
                   .plan = plan,
                   .survey = survey,
                   .pointer_room = (room - needed) / sizeof(struct device_bounds)},
        .request = request,
        .arena = rewrite->scratch,
        .out = out,
    };
    const struct toolbox *toolbox = rewrite->request->toolbox;
    if (toolbox && (cloning.kernel.view = toolbox->edit_kernel(&cloning.kernel))->mistake.message[0]) {
        plan->refusal = arena_format(arena, "%s", cloning.kernel.view->mistake.message);
        return;
    }
    start_kernel(&cloning.kernel, cloning.arena);
    add_variants(&cloning);
    plan->gap = describe_gaps(&cloning.kernel, arena);
    plan->stack = survey->stack;
    for (uint32_t i = 0; i < kernel->parameters.count; i++)
        VEC_PUSH(arena, plan->parameters,
                 (struct kernel_parameter){ptx_parameter_offset(kernel, i),
                                           kernel->parameters.items[i]->variable->size});
    VEC_PUSH(arena, plan->parameters, (struct kernel_parameter){launch_at, launch_size(&cloning.kernel)});
}
