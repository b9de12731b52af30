/* Libraries load lazily: the PTX is parsed when a kernel is first named, and enters a context when it is
 * first needed there. Errors surface just as late. */
#include "sim/driver/context.h"
#include "sim/driver/module.h"

CUresult library_get_loading_mode(CUmoduleLoadingMode *mode)
{
    return GIVE(mode, CU_MODULE_LAZY_LOADING);
}

static CUresult create(CUlibrary *out, const void *image, size_t size, bool is_preserved,
                       const struct jit_options *options)
{
    REQUIRE(out && image, INVALID_VALUE);
    struct program *program = NULL;
    CUresult error = is_preserved ? CUDA_SUCCESS : program_open(image, size, options, &program);
    CUlibrary library = HANDLE_NEW(HANDLE_LIBRARY, struct CUlib_st);
    if (!library) {
        program_release(program);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    library->preserved_image = is_preserved ? image : NULL;
    library->max_registers = options->max_registers;
    library->program = program;
    library->error = error;
    library->managed_heap.kind = MEMORY_MANAGED;
    *out = library;
    return CUDA_SUCCESS;
}

CUresult library_load_data(CUlibrary *library, const void *image, CUjit_option *jit_names, void **jit_values,
                           unsigned jit_count, CUlibraryOption *names, void **values, unsigned count)
{
    struct jit_options options;
    TRY(jit_options_read(jit_count, jit_names, jit_values, &options));
    REQUIRE(count == 0 || (names && values), INVALID_VALUE);
    bool is_preserved = false;
    for (unsigned i = 0; i < count; i++)
        is_preserved |= names[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    return create(library, image, IMAGE_UNSIZED, is_preserved, &options);
}

CUresult library_load_file(CUlibrary *library, const char *path, CUjit_option *jit_names, void **jit_values,
                           unsigned jit_count, CUlibraryOption *names, void **values, unsigned count)
{
    struct jit_options options;
    TRY(jit_options_read(jit_count, jit_names, jit_values, &options));
    REQUIRE(count == 0 || (names && values), INVALID_VALUE);
    AUTO_TEXT struct text content = {0};
    TRY(program_read_file(path, &content));
    return create(library, text_string(&content), content.length, false, &options);
}

static void delete_kernels(CUlibrary library)
{
    LIST_EACH (struct CUkern_st, kernel, library->kernels)
        handle_delete(kernel);
    list_release(&library->kernels);
}

CUresult library_unload(CUlibrary library)
{
    REQUIRE(handle_is(library, HANDLE_LIBRARY), INVALID_HANDLE);
    handle_retire(library);
    LIST_EACH (struct CUkern_st, kernel, library->kernels)
        handle_retire(kernel);
    for (CUmodule module; (module = list_last(&library->modules));) {
        context_drain(module->context);
        if (list_has(&library->modules, module))
            module_discard(module);
    }
    delete_kernels(library);
    list_release(&library->modules);
    list_release(&library->managed);
    heap_release(&library->managed_heap);
    program_release(library->program);
    free(library);
    return CUDA_SUCCESS;
}

static bool add_kernel(CUlibrary library, const char *name)
{
    CUkernel kernel =
        handle_new(HANDLE_KERNEL, sizeof *kernel + settings.device_count * sizeof(struct tuning));
    if (!kernel || !list_add(&library->kernels, kernel)) {
        handle_delete(kernel);
        return false;
    }
    kernel->library = library;
    kernel->name = name;
    return true;
}

static CUresult prepare(CUlibrary library)
{
    REQUIRE(handle_is(library, HANDLE_LIBRARY), INVALID_HANDLE);
    if (library->has_kernels)
        return CUDA_SUCCESS;
    TRY(library->error);
    struct jit_options options = {.max_registers = library->max_registers};
    if (!library->program)
        TRY(program_open(library->preserved_image, IMAGE_UNSIZED, &options, &library->program));
    TRY(program_compile(library->program, &options));
    VEC_EACH (function, library->program->ptx->functions) {
        if ((*function)->is_kernel && (*function)->is_defined &&
            !add_kernel(library, (*function)->symbol->name)) {
            delete_kernels(library);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    library->has_kernels = true;
    return CUDA_SUCCESS;
}

CUresult library_get_kernel(CUkernel *out, CUlibrary library, const char *name)
{
    TRY(prepare(library));
    REQUIRE(name, INVALID_VALUE);
    LIST_EACH (struct CUkern_st, kernel, library->kernels)
        if (same_text(kernel->name, name))
            return GIVE(out, kernel);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult library_count_kernels(unsigned *count, CUlibrary library)
{
    TRY(prepare(library));
    return GIVE(count, (unsigned)library->kernels.count);
}

CUresult library_list_kernels(CUkernel *kernels, unsigned capacity, CUlibrary library)
{
    TRY(prepare(library));
    REQUIRE(kernels, INVALID_VALUE);
    for (size_t i = 0; i < capacity && i < library->kernels.count; i++)
        kernels[i] = library->kernels.items[i];
    return CUDA_SUCCESS;
}

static CUmodule loaded_module(CUlibrary library, CUcontext context)
{
    LIST_EACH (struct CUmod_st, module, library->modules)
        if (module->context == context)
            return module;
    return NULL;
}

static CUresult find_module(CUlibrary library, CUcontext context, CUmodule *module)
{
    TRY(prepare(library));
    if (!loaded_module(library, context))
        TRY(context_drain(context));
    REQUIRE(handle_is(library, HANDLE_LIBRARY), INVALID_HANDLE);
    *module = loaded_module(library, context);
    if (*module)
        return CUDA_SUCCESS;
    TRY(module_create(context, library->program, library, module));
    LIST_EACH (struct CUkern_st, kernel, library->kernels) {
        CUfunction function;
        TRY(module_get_function(&function, *module, kernel->name));
        function->kernel = kernel;
    }
    return CUDA_SUCCESS;
}

CUresult library_get_module(CUmodule *module, CUlibrary library)
{
    REQUIRE(module, INVALID_VALUE);
    return find_module(library, context_current(), module);
}

CUresult library_get_global(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    CUmodule module;
    TRY(library_get_module(&module, library));
    return module_get_global(address, size, module, name);
}

CUresult library_get_managed(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    CUmodule module;
    TRY(library_get_module(&module, library));
    REQUIRE(name, INVALID_VALUE);
    struct exec_variable variable;
    REQUIRE(exec_find_variable(module->code, name, &variable) && variable.is_managed, NOT_FOUND);
    return module_get_global(address, size, module, name);
}

CUresult function_find(CUfunction *function, CUcontext context)
{
    if (!handle_is(*function, HANDLE_KERNEL))
        return handle_is(*function, HANDLE_FUNCTION) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    CUkernel kernel = (CUkernel)*function;
    CUmodule module;
    TRY(context_find(&context));
    TRY(find_module(kernel->library, context, &module));
    return module_get_function(function, module, kernel->name);
}

CUresult kernel_get_function(CUfunction *out, CUkernel kernel)
{
    REQUIRE(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    CUfunction function = (CUfunction)kernel;
    TRY(function_find(&function, NULL));
    return GIVE(out, function);
}

CUresult kernel_get_library(CUlibrary *library, CUkernel kernel)
{
    REQUIRE(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    return GIVE(library, kernel->library);
}

CUresult kernel_get_name(const char **name, CUkernel kernel)
{
    REQUIRE(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    return GIVE(name, kernel->name);
}
