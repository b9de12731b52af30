/* The attributes and parameters of functions and of kernels. Neither kind of handle stands in for the other.
 */
#include "sim/driver/context.h"
#include "sim/driver/module.h"

#define ATTRIBUTE(name) CU_FUNC_ATTRIBUTE_##name

/* What a function and a kernel have in common. */
struct traits {
    const struct exec_kernel_info *info;
    const struct program *program;
    struct kernel_needs needs;
    struct tuning *tuning;
    const struct tuning *inherited; /* a function's, from its kernel; may be NULL */
};

static struct traits function_traits(CUfunction function)
{
    const struct exec_kernel_info *info = exec_kernel_info(function->code);
    CUmodule module = function->module;
    if (!function->needs.registers)
        function->needs = program_needs(module->program, info);
    const struct tuning *inherited =
        function->kernel ? &function->kernel->tunings[module->context->device] : NULL;
    return (struct traits){info, module->program, function->needs, &function->tuning, inherited};
}

static CUresult kernel_traits(CUkernel kernel, CUdevice device, struct traits *traits)
{
    REQUIRE(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    TRY(device_check(device));
    struct program *program = kernel->library->program;
    struct exec_module *outline = program_outline(program);
    REQUIRE(outline, INVALID_PTX);
    const struct exec_kernel_info *info = exec_kernel_info(exec_find_kernel(outline, kernel->name));
    *traits = (struct traits){info, program, program_needs(program, info), &kernel->tunings[device], NULL};
    return CUDA_SUCCESS;
}

static int max_threads(const struct traits *traits)
{
    int by_registers = occupancy_warps_by_registers(traits->needs.registers) * WARP_SIZE;
    bool has_maxntid = traits->info->max_threads && !traits->info->required_block[0];
    int declared = has_maxntid ? (int)traits->info->max_threads : MAX_BLOCK_THREADS;
    return by_registers < declared ? by_registers : declared;
}

static int attribute_value(const struct traits *traits, CUfunction_attribute attribute)
{
    if (traits->tuning->is_set[attribute])
        return traits->tuning->values[attribute];
    if (traits->inherited && traits->inherited->is_set[attribute])
        return traits->inherited->values[attribute];
    const struct exec_kernel_info *info = traits->info;
    const int defaults[ATTRIBUTE(MAX)] = {
        [ATTRIBUTE(MAX_THREADS_PER_BLOCK)] = max_threads(traits),
        [ATTRIBUTE(SHARED_SIZE_BYTES)] = (int)info->shared_bytes,
        [ATTRIBUTE(CONST_SIZE_BYTES)] = (int)info->const_bytes,
        [ATTRIBUTE(LOCAL_SIZE_BYTES)] = (int)traits->needs.stack_bytes,
        [ATTRIBUTE(NUM_REGS)] = (int)traits->needs.registers,
        [ATTRIBUTE(PTX_VERSION)] = (int)traits->program->ptx->target,
        [ATTRIBUTE(BINARY_VERSION)] = (int)settings.arch,
        [ATTRIBUTE(MAX_DYNAMIC_SHARED_SIZE_BYTES)] = DEFAULT_SHARED_BYTES - (int)info->shared_bytes,
        [ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT)] = CU_SHAREDMEM_CARVEOUT_DEFAULT,
        [ATTRIBUTE(CLUSTER_SIZE_MUST_BE_SET)] = info->explicit_cluster,
        [ATTRIBUTE(REQUIRED_CLUSTER_WIDTH)] = (int)info->required_cluster[0],
        [ATTRIBUTE(REQUIRED_CLUSTER_HEIGHT)] = (int)info->required_cluster[1],
        [ATTRIBUTE(REQUIRED_CLUSTER_DEPTH)] = (int)info->required_cluster[2],
    };
    return defaults[attribute];
}

static CUresult get_attribute(int *value, const struct traits *traits, CUfunction_attribute attribute)
{
    REQUIRE((unsigned)attribute < ATTRIBUTE(MAX), INVALID_VALUE);
    return GIVE(value, attribute_value(traits, attribute));
}

static bool may_be_set(const struct traits *traits, CUfunction_attribute attribute, int value)
{
    if (attribute == ATTRIBUTE(MAX_DYNAMIC_SHARED_SIZE_BYTES))
        return value >= 0 && value <= device_max_shared_bytes() - (int)traits->info->shared_bytes;
    if (attribute == ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT))
        return value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED;
    return attribute >= ATTRIBUTE(REQUIRED_CLUSTER_WIDTH) && attribute < ATTRIBUTE(MAX) && value >= 0;
}

static CUresult set_attribute(const struct traits *traits, CUfunction_attribute attribute, int value)
{
    REQUIRE(may_be_set(traits, attribute, value), INVALID_VALUE);
    traits->tuning->values[attribute] = value;
    traits->tuning->is_set[attribute] = true;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const struct exec_kernel_info *info, size_t index, size_t *offset, size_t *size)
{
    REQUIRE(index < info->parameter_count, INVALID_VALUE);
    if (size)
        *size = info->parameters[index].size;
    return GIVE(offset, info->parameters[index].offset);
}

static CUresult set_cache_config(struct tuning *tuning, CUfunc_cache config)
{
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL, INVALID_VALUE);
    tuning->cache_config = config;
    return CUDA_SUCCESS;
}

CUfunc_cache function_cache_config(CUfunction function)
{
    struct traits traits = function_traits(function);
    if (traits.tuning->cache_config)
        return traits.tuning->cache_config;
    return traits.inherited && traits.inherited->cache_config ? traits.inherited->cache_config
                                                              : function->module->context->cache_config;
}

int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    struct traits traits = function_traits(function);
    return attribute_value(&traits, attribute);
}

CUresult function_get_attribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    TRY(function->module->context->error);
    struct traits traits = function_traits(function);
    return get_attribute(value, &traits, attribute);
}

CUresult function_set_attribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    struct traits traits = function_traits(function);
    return set_attribute(&traits, attribute, value);
}

CUresult function_set_cache_config(CUfunction function, CUfunc_cache config)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    return set_cache_config(&function->tuning, config);
}

/* Only cuLaunchGrid would use the shape, but PyCUDA sets it before each cuLaunchKernel too. */
CUresult function_set_block_shape(CUfunction function, int x, int y, int z)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    REQUIRE(x > 0 && y > 0 && z > 0 && z <= MAX_BLOCK_DEPTH && (int64_t)x * y <= MAX_BLOCK_THREADS / z,
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult function_get_parameter(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    return get_parameter(exec_kernel_info(function->code), index, offset, size);
}

CUresult function_get_module(CUmodule *module, CUfunction function)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    return GIVE(module, function->module);
}

CUresult function_get_name(const char **name, CUfunction function)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    return GIVE(name, exec_kernel_info(function->code)->name);
}

/* A module's functions are all loaded with it. */
CUresult function_load(CUfunction function)
{
    return handle_is(function, HANDLE_FUNCTION) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult function_is_loaded(CUfunctionLoadingState *state, CUfunction function)
{
    TRY(function_load(function));
    return GIVE(state, CU_FUNCTION_LOADING_STATE_LOADED);
}

CUresult kernel_get_attribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
{
    struct traits traits;
    TRY(kernel_traits(kernel, device, &traits));
    return get_attribute(value, &traits, attribute);
}

CUresult kernel_set_attribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device)
{
    struct traits traits;
    TRY(kernel_traits(kernel, device, &traits));
    return set_attribute(&traits, attribute, value);
}

CUresult kernel_set_cache_config(CUkernel kernel, CUfunc_cache config, CUdevice device)
{
    REQUIRE(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    TRY(device_check(device));
    return set_cache_config(&kernel->tunings[device], config);
}

CUresult kernel_get_parameter(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    struct traits traits;
    TRY(kernel_traits(kernel, 0, &traits));
    return get_parameter(traits.info, index, offset, size);
}

CUresult function_set_bank_config(CUfunction function, CUsharedconfig config)
{
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    return context_set_bank_config(config);
}
