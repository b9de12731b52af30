#include "preload/kernel.h"

#include "core/session/selection.h"
#include "preload/breaks/breaks.h"
#include "preload/device_state.h"
#include "preload/memory/heap.h"
#include "preload/process.h"
#include "preload/stack_limit.h"
#include "preload/watch.h"

#include <limits.h>
#include <utlist.h>

static struct {
    struct instance **items;
    uint32_t count;
} by_id;

struct instance *instance_with_id(uint32_t id)
{
    return id < by_id.count ? by_id.items[id] : NULL;
}

uint32_t instance_ids(void)
{
    return by_id.count;
}

static bool give_id(struct instance *instance)
{
    HOLD(state_lock);
    struct instance **items = reallocarray(by_id.items, by_id.count + 1, sizeof(struct instance *));
    if (!items)
        return false;
    by_id.items = items;
    instance->id = by_id.count++;
    items[instance->id] = instance;
    return true;
}

static const struct kernel_plan *find_plan(const struct plan *plan, const char *name)
{
    VEC_EACH (kernel, plan->kernels)
        if (same_text(kernel->name, name))
            return kernel;
    return NULL;
}

static bool make_plan(struct kernel *kernel, CUfunction original, struct diag *diag)
{
    struct program *program = kernel->program;
    if (!program_rewrites_all() && !kernel->probes &&
        !(program && find_plan(&program->replacement, kernel->name)))
        return diag_fail(diag, NO_CHECK_REASON);
    if (!program)
        return diag_fail(diag, "its module was loaded in a way that gpudbg does not see");
    if (!kernel_list_selects(process.options.kernels, kernel->name))
        return diag_fail(diag, LEFT_OUT_REASON);
    if (program->refusal)
        return diag_fail(diag, "%s", program->refusal);
    const struct kernel_plan *plan = find_plan(&program->replacement, kernel->name);
    if (!plan) {
        const struct ptx_function *function = source_find_kernel(&program->source, kernel->name, diag);
        if (!function || !program_rewrite_kernel(program, program_request(function, original, false),
                                                 kernel->probes, &kernel->own_plan, diag))
            return false;
        plan = kernel->own_plan.kernels.items;
    }
    kernel->plan = plan->refusal ? NULL : plan;
    return kernel->plan || diag_fail(diag, "%s", plan->refusal);
}

static bool has_plan(struct kernel *kernel, CUfunction original, struct diag *diag)
{
    if (kernel->refusal)
        return diag_fail(diag, "%s", kernel->refusal);
    if (kernel->plan || make_plan(kernel, original, diag))
        return true;
    kernel->refusal = strdup(diag->message);
    return false;
}

static bool find_module(struct instance *instance, CUmodule *module, struct diag *diag)
{
    const struct kernel *kernel = instance->kernel;
    const struct program *program = kernel->program;
    CUdevice device;
    if (driver_capability(&device) != program->capability)
        return diag_fail(diag, "its library was first used on another kind of GPU");
    if (kernel->own_plan.ptx) {
        if (!program_load_module(program, kernel->own_plan.ptx, module, diag))
            return false;
        instance->own_module = *module;
        return true;
    }
    *module = program->handle;
    CUresult result = program->is_library ? driver.cuLibraryGetModule(module, program->handle) : CUDA_SUCCESS;
    return result == CUDA_SUCCESS ||
           diag_fail(diag, "the driver could not load the checked code: %s", driver_error_name(result));
}

static CUresult find_clones(struct instance *instance, CUmodule module)
{
    instance->max_threads = UINT32_MAX;
    for (int variant = 0; variant < VARIANT_COUNT; variant++) {
        const char *name = instance->kernel->plan->clones[variant];
        int threads = 0, stack_bytes = 0;
        if (!name)
            continue;
        CUresult result = driver.cuModuleGetFunction(&instance->clones[variant], module, name);
        if (result == CUDA_SUCCESS)
            result = driver.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                               instance->clones[variant]);
        if (result == CUDA_SUCCESS)
            result = driver.cuFuncGetAttribute(&stack_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                                               instance->clones[variant]);
        if (result != CUDA_SUCCESS)
            return result;
        if ((uint32_t)stack_bytes > instance->stack_bytes)
            instance->stack_bytes = stack_bytes;
        instance->max_threads =
            (uint32_t)threads < instance->max_threads ? (uint32_t)threads : instance->max_threads;
    }
    return CUDA_SUCCESS;
}

/* A kernel may keep a variable's address in memory, and then only the table can vouch for it. */
static void note_variables(const struct instance *instance, CUmodule module)
{
    const struct kernel *kernel = instance->kernel;
    VEC_EACH (name, kernel->plan->variables) {
        CUdeviceptr address;
        size_t size;
        if (driver.cuModuleGetGlobal(&address, &size, module, *name) == CUDA_SUCCESS)
            contexts_add_variable(address, size, *name, kernel->program, true);
        else
            contexts_allow_unknown_memory("the driver does not tell where a variable is");
    }
    if (kernel->plan->reaches_unknown_memory) {
        contexts_allow_unknown_memory("a kernel uses memory that no driver call allocated");
        heap_distrust();
    }
}

static bool locate_used_variables(struct instance *instance, CUmodule module)
{
    const struct kernel_plan *plan = instance->kernel->plan;
    uint32_t count = plan->variable_uses.count;
    if (count && !(instance->variables = calloc(count, sizeof *instance->variables)))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (driver.cuModuleGetGlobal(&instance->variables[i], &(size_t){0}, module,
                                     plan->variable_uses.items[i].name))
            instance->variables[i] = 0;
    return true;
}

static bool load_instance(struct instance *instance, void *original, bool is_kernel, struct diag *diag)
{
    AUTO_VISIT struct visit visit = driver_visit(instance->handle);
    instance->original = original;
    CUresult result = is_kernel ? driver.cuKernelGetFunction(&instance->original, original) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
        return diag_fail(diag, "the driver could not load it: %s", driver_error_name(result));
    CUmodule module;
    struct context *context = has_plan(instance->kernel, instance->original, diag) ? context_get(diag) : NULL;
    if (!context || !find_module(instance, &module, diag))
        return false;
    if (!locate_used_variables(instance, module) || !give_id(instance))
        return diag_fail(diag, "out of memory");
    if ((result = find_clones(instance, module)) || (result = device_state_upload(instance, context, module)))
        return diag_fail(diag, "the driver could not load the checked code: %s", driver_error_name(result));
    note_variables(instance, module);
    instance->context = context;
    /* If this fails, each launch asks again. */
    stack_limit_meet(instance);
    return true;
}

static struct instance *existing_instance(const struct kernel *kernel, CUcontext handle)
{
    HOLD(state_lock);
    struct instance *instance;
    LL_SEARCH_SCALAR(kernel->instances, instance, handle, handle);
    return instance;
}

bool kernel_needs_load(const struct kernel *kernel, CUcontext handle)
{
    const struct program *program = kernel->program;
    return program && !program->refusal && !existing_instance(kernel, handle) && program_rewrites_all() &&
           !find_plan(&program->replacement, kernel->name) &&
           kernel_list_selects(process.options.kernels, kernel->name);
}

struct instance *kernel_instance(struct kernel *kernel, CUcontext handle, void *original, bool is_kernel)
{
    kernel = breaks_choose_kernel(kernel);
    struct instance *instance = existing_instance(kernel, handle);
    if (instance)
        return instance;
    HOLD(device_lock);
    if ((instance = existing_instance(kernel, handle)) || !(instance = calloc(1, sizeof *instance)))
        return instance;
    struct diag diag;
    *instance = (struct instance){.kernel = kernel, .handle = handle, .id = UINT32_MAX};
    if (!load_instance(instance, original, is_kernel, &diag))
        instance->refusal = strdup(diag.message);
    HOLD(state_lock);
    LL_PREPEND(kernel->instances, instance);
    return instance;
}

void instance_copy_attributes(struct instance *instance)
{
    static const CUfunction_attribute settable[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    };
    unsigned changes = instance->kernel->attributes_set;
    if (instance->attributes_copied == changes)
        return;
    for (int variant = 0; variant < VARIANT_COUNT; variant++) {
        if (instance->clones[variant])
            driver.cuFuncSetCacheConfig(instance->clones[variant], instance->kernel->cache_config);
        for (size_t i = 0; i < COUNT_OF(settable) && instance->clones[variant]; i++) {
            int wanted, present;
            /* If one cannot be set, the clone fails to launch, and then the original runs. */
            if (!driver.cuFuncGetAttribute(&wanted, settable[i], instance->original) &&
                !driver.cuFuncGetAttribute(&present, settable[i], instance->clones[variant]) &&
                wanted != present)
                driver.cuFuncSetAttribute(instance->clones[variant], settable[i], wanted);
        }
    }
    instance->attributes_copied = changes;
}

/* The cap on a clone's registers should see to this, but only the driver knows what it has made. */
bool instance_keeps_occupancy(struct instance *instance, uint64_t blocks, uint32_t threads,
                              uint32_t shared_bytes)
{
    uint64_t shape = (uint64_t)instance->attributes_copied << 44 | (uint64_t)threads << 32 | shared_bytes;
    if (!instance->kernel->plan->may_wait || instance->shape_that_fits == shape)
        return true;
    AUTO_VISIT struct visit visit = driver_visit(instance->handle);
    int originals, least = INT_MAX, multiprocessors;
    /* Then the launch fails either way. */
    if (driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&originals, instance->original, (int)threads,
                                                           shared_bytes))
        return true;
    for (int variant = 0; variant < VARIANT_COUNT; variant++) {
        int clones = 0;
        if (!instance->clones[variant])
            continue;
        driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&clones, instance->clones[variant], (int)threads,
                                                           shared_bytes);
        least = clones < least ? clones : least;
    }
    if (least >= originals) {
        instance->shape_that_fits = shape;
        return true;
    }
    return blocks &&
           !driver.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                        instance->context->device) &&
           blocks <= (uint64_t)least * multiprocessors;
}

void kernel_unload_clones(const struct kernel *kernel)
{
    if (kernel->twin)
        kernel_unload_clones(kernel->twin);
    for (struct instance *instance = kernel->instances; instance; instance = instance->next) {
        if (!instance->own_module)
            continue;
        AUTO_VISIT struct visit visit = driver_visit(instance->handle);
        driver.cuModuleUnload(instance->own_module);
    }
}

void kernel_drop_instances(struct kernel *kernel, CUcontext handle)
{
    if (kernel->twin)
        kernel_drop_instances(kernel->twin, handle);
    HOLD(state_lock);
    watch_take_events();
    struct instance *instance, *next;
    LL_FOREACH_SAFE (kernel->instances, instance, next) {
        if (handle && instance->handle != handle)
            continue;
        LL_DELETE(kernel->instances, instance);
        if (instance->id < by_id.count)
            by_id.items[instance->id] = NULL;
        watch_forget(instance);
        free(instance->variables);
        free(instance->refusal);
        free(instance);
    }
}

void kernel_free(struct kernel *kernel)
{
    kernel_drop_instances(kernel, NULL);
    if (kernel->twin)
        kernel_free(kernel->twin);
    free(kernel->probes);
    plan_release(&kernel->own_plan);
    free(kernel->refusal);
    free(kernel->name);
    free(kernel->shown_name);
    free(kernel);
}
