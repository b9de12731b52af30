/* Loading and unloading, and the handles that come out of modules and libraries. */
#include "preload/completion.h"
#include "preload/handles.h"
#include "preload/process.h"
#include "preload/watch.h"

CUresult loaded(const struct call *call, CUresult result, struct load load)
{
    if (result != CUDA_SUCCESS)
        return result;
    HOLD(device_lock);
    struct program *program = program_open(call, &load);
    if (program)
        handles_add_program(program);
    return result;
}

static bool has_instances(const struct program *program)
{
    HOLD(state_lock);
    for (const struct kernel *kernel = program->kernels; kernel; kernel = kernel->hh.next)
        if ((kernel->plan && kernel->instances) || kernel->twin)
            return true;
    return false;
}

/* The lock keeps another thread's load, which may be given the same handle, from coming in between. */
CUresult hook_unload(const struct call *call, void *handle, bool is_library)
{
    CUresult (*real)(void *) = call->real;
    HOLD(device_lock);
    struct program *program = handles_find(handle).program;
    if (!program || program->handle != handle || program->is_library != is_library)
        return real(handle);
    if (has_instances(program))
        watch_last_look(NULL, false);
    CUresult result = real(handle);
    if (result != CUDA_SUCCESS)
        return result;
    for (const struct kernel *kernel = program->kernels; kernel; kernel = kernel->hh.next)
        kernel_unload_clones(kernel);
    handles_drop_program(program);
    return result;
}

CUresult got_module(CUresult result, const CUmodule *module, CUlibrary library)
{
    struct program *program = result == CUDA_SUCCESS ? handles_find(library).program : NULL;
    if (program)
        handles_add(*module, (struct handle){.program = program, .context = driver_context()});
    return result;
}

/* This is how a program loads kernels that will wait for each other, so the clones are loaded here too. */
static void load_ahead(struct kernel *kernel, CUcontext context, void *original, bool is_kernel)
{
    if (!kernel_needs_load(kernel, context) || !completion_is_stuck(context, NULL))
        kernel_instance(kernel, context, original, is_kernel);
}

static void note_function(CUfunction function, struct kernel *kernel, CUcontext context)
{
    if (!kernel)
        return;
    handles_add(function, (struct handle){kernel->program, kernel, false, context});
    load_ahead(kernel, context, function, false);
}

CUresult function_loaded(CUresult result, CUfunction function)
{
    struct handle handle = result == CUDA_SUCCESS ? handles_identify(function) : (struct handle){0};
    if (handle.program && handle.kernel && !handle.is_kernel)
        load_ahead(handle.kernel, handle.context, function, false);
    return result;
}

CUresult got_function(CUresult result, const CUfunction *function, CUmodule module, const char *name)
{
    struct handle owner = result == CUDA_SUCCESS ? handles_find(module) : (struct handle){0};
    if (owner.program)
        note_function(*function, handles_kernel(owner.program, name), owner.context);
    return result;
}

static bool loads_eagerly(void)
{
    CUmoduleLoadingMode mode;
    return driver.cuModuleGetLoadingMode(&mode) == CUDA_SUCCESS && mode == CU_MODULE_EAGER_LOADING;
}

CUresult got_kernel(CUresult result, const CUkernel *kernel, CUlibrary library, const char *name)
{
    struct program *program = result == CUDA_SUCCESS ? handles_find(library).program : NULL;
    struct kernel *found = program ? handles_kernel(program, name) : NULL;
    if (!found)
        return result;
    handles_add(*kernel, (struct handle){program, found, true, NULL});
    if (loads_eagerly() && driver_context())
        load_ahead(found, driver_context(), *kernel, true);
    return result;
}

CUresult got_kernels_function(CUresult result, const CUfunction *function, CUkernel kernel)
{
    struct handle handle = result == CUDA_SUCCESS ? handles_identify(kernel) : (struct handle){0};
    if (!handle.program)
        return result;
    /* This leads to the library's module, whose other functions a driver before 12.3 could not name. */
    CUmodule module;
    if (!driver.cuFuncGetModule(&module, *function))
        handles_add(module, (struct handle){.program = handle.program, .context = driver_context()});
    note_function(*function, handle.kernel, driver_context());
    return result;
}

static bool is_own_kernel(const struct ptx_function *function)
{
    return function->is_kernel && function->is_defined;
}

/* A replaced program also holds clones, which are not the program's to see. */
static const struct program *replaced_program(CUresult result, const void *handle)
{
    const struct program *program = result == CUDA_SUCCESS ? handles_find(handle).program : NULL;
    return program && program->replacement.ptx ? program : NULL;
}

CUresult counted_kernels(CUresult result, unsigned *count, const void *handle)
{
    const struct program *program = replaced_program(result, handle);
    if (!program)
        return result;
    *count = 0;
    VEC_EACH (function, program->source.module->functions)
        *count += is_own_kernel(*function);
    return result;
}

CUresult listed_kernels(CUresult result, CUfunction *functions, CUkernel *kernels, unsigned room,
                        void *handle)
{
    const struct program *program = replaced_program(result, handle);
    unsigned count = 0;
    for (uint32_t i = 0; program && i < program->source.module->functions.count && count < room && !result;
         i++) {
        const struct ptx_function *function = program->source.module->functions.items[i];
        if (!is_own_kernel(function))
            continue;
        result = functions ? driver.cuModuleGetFunction(&functions[count++], handle, function->symbol->name)
                           : driver.cuLibraryGetKernel(&kernels[count++], handle, function->symbol->name);
    }
    return result;
}

CUresult hook_get_variable(const struct call *call, CUdeviceptr *address, size_t *size, void *handle,
                           const char *name)
{
    CUresult (*real)(CUdeviceptr *, size_t *, void *, const char *) = call->real;
    size_t own_size = 0;
    size_t *found_size = size || !address ? size : &own_size;
    CUresult result = real(address, found_size, handle, name);
    if (result == CUDA_SUCCESS && address)
        contexts_add_variable(*address, *found_size, name, handles_find(handle).program, false);
    return result;
}

CUresult set_attribute(CUresult result, const void *handle)
{
    struct kernel *kernel = result == CUDA_SUCCESS ? handles_identify((void *)handle).kernel : NULL;
    for (; kernel; kernel = kernel->twin)
        kernel->attributes_set++;
    return result;
}

/* The driver cannot be asked for it later. A function's own comes before its kernel's, whenever it was set.
 */
CUresult set_cache_config(CUresult result, void *handle, CUfunc_cache config)
{
    struct handle known = result == CUDA_SUCCESS ? handles_identify(handle) : (struct handle){0};
    for (struct kernel *kernel = known.kernel; kernel; kernel = kernel->twin)
        if (!known.is_kernel || !kernel->has_functions_cache_config) {
            kernel->cache_config = config;
            kernel->has_functions_cache_config = !known.is_kernel;
        }
    return set_attribute(result, handle);
}
