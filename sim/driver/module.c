#include "sim/driver/module.h"

#include "sim/driver/context.h"

struct loading {
    CUmodule module;
    size_t managed_count;
    struct list scratch; /* memory for initial values that are not wanted */
    bool is_out_of_memory;
};

static struct allocation *allocate_listed(struct heap *heap, struct list *list, uint64_t size)
{
    struct allocation *allocation = heap_allocate(heap, size);
    if (!allocation || list_add(list, allocation))
        return allocation;
    heap_free(allocation);
    return NULL;
}

/* A library's managed variables keep their address and their values when a second context loads it, so that
 * load writes their initial values to scratch memory. */
static bool allocate_shared_managed(struct loading *loading, uint64_t size, struct exec_range *range)
{
    CUlibrary library = loading->module->library;
    size_t index = loading->managed_count++;
    bool exists = index < library->managed.count;
    const struct allocation *fresh =
        allocate_listed(&library->managed_heap, exists ? &loading->scratch : &library->managed, size);
    if (!fresh)
        return false;
    const struct allocation *kept = library->managed.items[index];
    *range =
        (struct exec_range){.address = kept->span.address, .size = size, .host = (void *)fresh->span.address};
    return true;
}

static bool allocate_own(CUmodule module, uint64_t size, bool managed, struct exec_range *range)
{
    struct heap *heap = managed ? &module->context->managed_heap : &module->context->variable_heap;
    struct allocation *allocation = allocate_listed(heap, &module->allocations, size);
    if (!allocation)
        return false;
    allocation->is_variable = true;
    uint64_t address = allocation->span.address;
    *range = (struct exec_range){.address = address, .size = size, .host = address_space_bytes(address)};
    return true;
}

static bool allocate_variables(void *context, uint64_t size, bool managed, struct exec_range *range)
{
    struct loading *loading = context;
    bool allocated = managed && loading->module->library
                         ? allocate_shared_managed(loading, size, range)
                         : allocate_own(loading->module, size, managed, range);
    loading->is_out_of_memory |= !allocated;
    return allocated;
}

static void free_listed(struct list *allocations)
{
    LIST_EACH (struct allocation, allocation, *allocations)
        heap_free(allocation);
    list_release(allocations);
}

static CUresult load_code(CUmodule module)
{
    struct loading loading = {.module = module};
    struct diag diag;
    module->code =
        exec_module_load(module->program->ptx, &(struct exec_loader){allocate_variables, &loading}, &diag);
    free_listed(&loading.scratch);
    REQUIRE(!loading.is_out_of_memory, OUT_OF_MEMORY);
    if (!module->code) {
        complain("cannot load a module: %s", diag.message);
        return CUDA_ERROR_INVALID_PTX;
    }
    for (uint32_t i = 0; i < exec_kernel_count(module->code); i++) {
        CUfunction function = HANDLE_NEW(HANDLE_FUNCTION, struct CUfunc_st);
        if (!function || !list_add(&module->functions, function)) {
            handle_delete(function);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        function->module = module;
        function->code = exec_kernel_at(module->code, i);
    }
    return CUDA_SUCCESS;
}

CUresult module_create(CUcontext context, struct program *program, CUlibrary library, CUmodule *out)
{
    TRY(context_find_working(&context));
    CUmodule module = HANDLE_NEW(HANDLE_MODULE, struct CUmod_st);
    REQUIRE(module, OUT_OF_MEMORY);
    *module = (struct CUmod_st){module->handle, 1, context, library, program, .code = NULL};
    program->references++;
    bool is_listed = list_add(&context->modules, module) && (!library || list_add(&library->modules, module));
    CUresult result = is_listed ? load_code(module) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        module_discard(module);
        return result;
    }
    statistics.modules_loaded++;
    *out = module;
    return CUDA_SUCCESS;
}

void module_discard(CUmodule module)
{
    handle_retire(module);
    LIST_EACH (struct CUfunc_st, function, module->functions) {
        handle_retire(function);
        function->kernel = NULL;
    }
    free_listed(&module->allocations);
    list_remove(&module->context->modules, module);
    if (module->library)
        list_remove(&module->library->modules, module);
    module->context = NULL;
    module->library = NULL;
    module_release(module);
}

void module_release(CUmodule module)
{
    if (--module->references > 0)
        return;
    LIST_EACH (struct CUfunc_st, function, module->functions)
        free(function);
    list_release(&module->functions);
    if (module->code)
        exec_module_free(module->code);
    program_release(module->program);
    free(module);
}

static CUresult load_program(CUmodule *module, struct program *program, const struct jit_options *options)
{
    TRY(program_compile(program, options));
    TRY(context_drain(context_current()));
    return module_create(context_current(), program, NULL, module);
}

static CUresult load_image(CUmodule *module, const void *image, size_t size,
                           const struct jit_options *options)
{
    REQUIRE(module, INVALID_VALUE);
    struct program *program;
    TRY(program_open(image, size, options, &program));
    CUresult result = load_program(module, program, options);
    program_release(program);
    return result;
}

CUresult module_load_with_options(CUmodule *module, const void *image, unsigned count, CUjit_option *names,
                                  void **values)
{
    struct jit_options options;
    TRY(jit_options_read(count, names, values, &options));
    return load_image(module, image, IMAGE_UNSIZED, &options);
}

CUresult module_load_data(CUmodule *module, const void *image)
{
    return module_load_with_options(module, image, 0, NULL, NULL);
}

CUresult module_load_file(CUmodule *module, const char *path)
{
    AUTO_TEXT struct text content = {0};
    TRY(program_read_file(path, &content));
    return load_image(module, text_string(&content), content.length, &(struct jit_options){0});
}

CUresult module_unload(CUmodule module)
{
    REQUIRE(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    REQUIRE(!module->library, NOT_PERMITTED);
    module->references++;
    CUresult result = context_drain(module->context);
    if (module->context)
        module_discard(module);
    module_release(module);
    return result;
}

CUresult module_get_function(CUfunction *out, CUmodule module, const char *name)
{
    REQUIRE(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    REQUIRE(name, INVALID_VALUE);
    const struct exec_kernel *code = exec_find_kernel(module->code, name);
    LIST_EACH (struct CUfunc_st, function, module->functions)
        if (function->code == code)
            return GIVE(out, function);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult module_count_functions(unsigned *count, CUmodule module)
{
    REQUIRE(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    return GIVE(count, (unsigned)module->functions.count);
}

CUresult module_list_functions(CUfunction *functions, unsigned capacity, CUmodule module)
{
    REQUIRE(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    REQUIRE(functions, INVALID_VALUE);
    for (size_t i = 0; i < capacity && i < module->functions.count; i++)
        functions[i] = module->functions.items[i];
    return CUDA_SUCCESS;
}

CUresult module_get_global(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    REQUIRE(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    REQUIRE(name && (address || size), INVALID_VALUE);
    struct exec_variable variable;
    REQUIRE(exec_find_variable(module->code, name, &variable), NOT_FOUND);
    if (address)
        *address = variable.address;
    if (size)
        *size = variable.size;
    return CUDA_SUCCESS;
}
