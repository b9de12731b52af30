/* A kernel's parameters, attributes and shared memory, worked out when it is first asked for. */
#include "core/ptx/instr.h"
#include "sim/exec/module.h"

/* Far more than any device has, and small enough that sums cannot wrap. */
enum { SIZE_CAP = 1 << 23, DYNAMIC_SHARED_ALIGNMENT = 16 };

/* A walk over the functions that a kernel can reach. */
struct survey {
    struct exec_kernel *kernel;
    struct arena *arena;
    bool *reached; /* by function index */
    VEC(const struct ptx_function *) queue;
    struct map used_variables;
    uint64_t shared_end;
    ptx_symbols dynamic;
};

static void reach(struct survey *survey, const struct ptx_function *function)
{
    function = function_behind_alias(function);
    if (survey->reached[function->symbol->index])
        return;
    survey->reached[function->symbol->index] = true;
    VEC_PUSH(survey->arena, survey->queue, function);
}

static void note_symbol(struct ptx_symbol **place, unsigned use, void *context)
{
    (void)use;
    struct survey *survey = context;
    const struct ptx_symbol *symbol = *place;
    if (symbol->kind == PTX_SYM_FUNCTION && !symbol->function->is_kernel)
        reach(survey, symbol->function);
    if (symbol->kind == PTX_SYM_VARIABLE && !address_get(&survey->used_variables, symbol, NULL)) {
        if (symbol->variable->space == PTX_SHARED)
            address_put(survey->arena, &survey->used_variables, symbol, 0);
    }
}

static void reach_every_function(struct survey *survey)
{
    VEC_EACH (function, survey->kernel->module->ptx->functions)
        if (!(*function)->is_kernel)
            reach(survey, *function);
}

static void survey_function(struct survey *survey, const struct ptx_function *function)
{
    PTX_EACH_INSTR (instr, function->body) {
        ptx_visit_symbols(instr, note_symbol, survey);
        const struct ptx_operand *callee = ptx_callee_of(instr);
        if (callee && ptx_register_of(callee))
            reach_every_function(survey);
    }
}

static uint64_t capped(uint64_t size)
{
    return size < SIZE_CAP ? size : SIZE_CAP;
}

static void place_shared(struct survey *survey, const ptx_symbols *symbols)
{
    VEC_EACH (symbol, *symbols) {
        const struct ptx_variable *variable = (*symbol)->variable;
        if (!address_get(&survey->used_variables, *symbol, NULL))
            continue;
        if (variable->linkage == PTX_EXTERN && variable->size == 0) {
            VEC_PUSH(survey->arena, survey->dynamic, *symbol);
            continue;
        }
        uint64_t start = variable_start(variable, survey->shared_end);
        address_put(survey->arena, &survey->kernel->addresses, *symbol, start);
        survey->shared_end = capped(start + capped(variable->size));
    }
}

/* Static variables in the order of their declarations, then the dynamic ones, all at one address. */
static void lay_out_shared(struct exec_kernel *kernel)
{
    const struct ptx_module *ptx = kernel->module->ptx;
    struct survey survey = {
        .kernel = kernel, .arena = &kernel->module->arena, .shared_end = RESERVED_SHARED_BYTES};
    survey.reached = ARENA_ARRAY(survey.arena, bool, ptx->functions.count);
    reach(&survey, kernel->function);
    for (uint32_t i = 0; i < survey.queue.count; i++)
        survey_function(&survey, survey.queue.items[i]);

    place_shared(&survey, &ptx->variables);
    VEC_EACH (function, survey.queue)
        place_shared(&survey, &(*function)->variables);
    kernel->info.shared_bytes = (uint32_t)(survey.shared_end - RESERVED_SHARED_BYTES);

    uint64_t start = align_up(survey.shared_end, DYNAMIC_SHARED_ALIGNMENT);
    VEC_EACH (symbol, survey.dynamic)
        start = capped(variable_start((*symbol)->variable, start));
    VEC_EACH (symbol, survey.dynamic)
        address_put(survey.arena, &kernel->addresses, *symbol, start);
    kernel->dynamic_shared_start = (uint32_t)start;
}

static void lay_out_parameters(struct exec_kernel *kernel)
{
    const struct ptx_function *function = kernel->function;
    struct arena *arena = &kernel->module->arena;
    uint32_t count = function->parameters.count;
    struct exec_parameter *parameters = ARENA_ARRAY(arena, struct exec_parameter, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_symbol *symbol = function->parameters.items[i];
        if (symbol->kind != PTX_SYM_VARIABLE)
            arena_fail(arena, 0, 0, "a kernel's parameter cannot be a register");
        parameters[i] =
            (struct exec_parameter){ptx_parameter_offset(function, i), (uint32_t)symbol->variable->size};
        address_put(arena, &kernel->addresses, symbol, ARGUMENTS_START + (uint64_t)parameters[i].offset);
    }
    kernel->info.parameters = parameters;
    kernel->info.parameter_count = count;
    kernel->info.argument_bytes = ptx_parameter_offset(function, count);
}

/* The product of the attribute's dimensions; 0, with `shape` untouched, if the kernel lacks it. */
static uint32_t read_shape(const struct ptx_function *function, const char *name, uint32_t shape[3])
{
    const struct ptx_attribute *attribute = ptx_find_attribute(function, name);
    if (!attribute)
        return 0;
    for (uint32_t axis = 0; axis < 3; axis++)
        shape[axis] = axis < attribute->count ? attribute->values[axis] : 1;
    return shape[0] * shape[1] * shape[2];
}

static void read_attributes(const struct ptx_function *function, struct exec_kernel_info *info)
{
    uint32_t unused[3];
    info->max_threads = read_shape(function, "reqntid", info->required_block);
    if (!info->max_threads)
        info->max_threads = read_shape(function, "maxntid", unused);
    read_shape(function, "reqnctapercluster", info->required_cluster);
    info->max_registers = read_shape(function, "maxnreg", unused);
    info->explicit_cluster = ptx_find_attribute(function, "explicitcluster") != NULL;
}

static uint32_t own_local_bytes(const struct ptx_function *function)
{
    uint64_t bytes = 0;
    VEC_EACH (symbol, function->variables)
        if ((*symbol)->variable->space == PTX_LOCAL)
            bytes = capped(variable_start((*symbol)->variable, bytes) + capped((*symbol)->variable->size));
    return (uint32_t)bytes;
}

static void lay_out(void *context)
{
    struct exec_kernel *kernel = context;
    struct exec_module *module = kernel->module;
    kernel->info.name = kernel->function->symbol->name;
    kernel->info.const_bytes = module->const_bytes;
    kernel->info.local_bytes = own_local_bytes(kernel->function);
    read_attributes(kernel->function, &kernel->info);
    lay_out_parameters(kernel);
    lay_out_shared(kernel);
    kernel->routines = arena_alloc(&module->arena, module->ptx->functions.count, sizeof(void *));
}

struct exec_kernel *exec_kernel_at(struct exec_module *module, uint32_t index)
{
    if (index >= module->kernels.count)
        return NULL;
    struct exec_kernel *kernel = &module->kernels.items[index];
    pthread_mutex_lock(&module->lock);
    bool ready = kernel->routines || arena_run(&module->arena, lay_out, kernel, NULL);
    pthread_mutex_unlock(&module->lock);
    return ready ? kernel : NULL;
}

struct exec_kernel *exec_find_kernel(struct exec_module *module, const char *name)
{
    const struct ptx_function *function = ptx_find_kernel(module->ptx, name);
    for (uint32_t i = 0; i < module->kernels.count; i++)
        if (module->kernels.items[i].function == function)
            return exec_kernel_at(module, i);
    return NULL;
}

uint32_t exec_kernel_count(const struct exec_module *module)
{
    return module->kernels.count;
}

const struct exec_kernel_info *exec_kernel_info(const struct exec_kernel *kernel)
{
    return &kernel->info;
}
