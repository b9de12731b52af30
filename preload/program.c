#include "preload/program.h"

#include "core/instrument/survey.h"
#include "core/session/selection.h"
#include "preload/process.h"

#include <dlfcn.h>
#include <errno.h>

enum { LOG_BYTES = 1024 };

static bool is_in_closed_library(const void *address)
{
    static const char *const names[] = {"libcublas",   "libcudnn",    "libcufft",    "libcurand",
                                        "libcusolver", "libcusparse", "libcutensor", "libnpp",
                                        "libnvjpeg",   "libnvinfer",  "libcudss"};
    Dl_info info;
    if (!address || !dladdr(address, &info) || !info.dli_fname)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(basename(info.dli_fname), names[i]))
            return true;
    return false;
}

static void set_jit_option(struct program *program, CUjit_option option, uintptr_t value)
{
    unsigned at = 0;
    while (at < program->jit.count && program->jit.options[at] != option)
        at++;
    program->jit.options[at] = option;
    program->jit.values[at] = (void *)value;
    program->jit.count += at == program->jit.count;
}

static void choose_jit_options(struct program *program, const struct load *load)
{
    static const CUjit_option passed_on[] = {CU_JIT_MAX_REGISTERS, CU_JIT_OPTIMIZATION_LEVEL,
                                             CU_JIT_CACHE_MODE, CU_JIT_GENERATE_DEBUG_INFO};
    const struct image_options *stored = &program->code.parts.items[0].options;
    if (stored->max_registers)
        set_jit_option(program, CU_JIT_MAX_REGISTERS, stored->max_registers);
    /* Debug code is not optimised, and so not fused either. */
    if (stored->debug || program->module->is_debug)
        set_jit_option(program, CU_JIT_OPTIMIZATION_LEVEL, 0);
    else if (stored->optimisation >= 0)
        set_jit_option(program, CU_JIT_OPTIMIZATION_LEVEL, stored->optimisation);
    /* The program's options apply only where the driver compiled the original. */
    for (unsigned i = 0; i < load->jit.count && !program->code.has_cubin; i++)
        for (size_t j = 0; j < COUNT_OF(passed_on); j++)
            if (load->jit.options[i] == passed_on[j])
                set_jit_option(program, passed_on[j], (uintptr_t)load->jit.values[i]);
}

static bool parse(struct program *program, struct diag *diag)
{
    if (program->code.parts.count > 1)
        return diag_fail(diag, "it is linked from several files (-rdc=true)");
    const struct image_part *part = program->code.parts.items;
    struct diag cause;
    program->module = ptx_parse(part->ptx, part->length, &cause);
    return program->module || diag_fail(diag, "gpudbg cannot read its PTX: line %u, column %u: %s",
                                        cause.line, cause.column, cause.message);
}

static bool read_code(struct program *program, const struct call *call, const struct load *load,
                      struct diag *diag)
{
    CUdevice device;
    AUTO_TEXT struct text file = {0};
    if (!process.options.checks)
        return diag_fail(diag, "GPUDBG_CHECKS asks for no check");
    if (is_in_closed_library(call->caller) || is_in_closed_library(load->image))
        return diag_fail(diag, "it belongs to one of NVIDIA's closed libraries");
    if (load->path && !text_add_file(&file, load->path))
        return diag_fail(diag, "gpudbg cannot read %s: %s", load->path, strerror(errno));
    program->capability = driver_capability(&device);
    const void *image = load->path ? text_string(&file) : load->image;
    if (image_select(image, load->path ? file.length : IMAGE_UNSIZED, program->capability, &program->code,
                     diag) ||
        !parse(program, diag))
        return false;
    choose_jit_options(program, load);
    return true;
}

const struct ptx_function *program_find_kernel(const struct program *program, const char *name,
                                               struct diag *diag)
{
    const struct ptx_function *kernel = ptx_find_kernel(program->module, name);
    const struct image_kernel *compiled = image_find_kernel(&program->code, name);
    bool is_same = kernel && (!compiled || compiled->parameter_count == kernel->parameters.count);
    for (uint32_t i = 0; is_same && i < kernel->parameters.count; i++) {
        const struct ptx_symbol *parameter = kernel->parameters.items[i];
        is_same = parameter->kind == PTX_SYM_VARIABLE &&
                  (!compiled || compiled->parameter_sizes[i] == parameter->variable->size);
    }
    if (!is_same)
        diag_fail(diag, "the module's PTX does not match its machine code");
    return is_same ? kernel : NULL;
}

static uint32_t attribute_of(void *handle, bool is_kernel, CUfunction_attribute attribute)
{
    int value = 0;
    CUdevice device;
    if (is_kernel)
        return driver_capability(&device) && !driver.cuKernelGetAttribute(&value, attribute, handle, device)
                   ? value
                   : 0;
    return driver.cuFuncGetAttribute(&value, attribute, handle) ? 0 : value;
}

struct kernel_request program_request(const struct ptx_function *kernel, void *handle, bool is_kernel)
{
    return (struct kernel_request){kernel, attribute_of(handle, is_kernel, CU_FUNC_ATTRIBUTE_NUM_REGS),
                                   attribute_of(handle, is_kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)};
}

static bool rewrite(const struct program *program, const struct kernel_request *kernels, size_t count,
                    bool keeps_original, struct plan *plan, struct diag *diag)
{
    struct instrument_request request = {
        .module = program->module,
        .part = program->code.parts.items,
        .checks = process.options.checks,
        .float_origin = process.options.float_origin,
        .kernels = kernels,
        .kernel_count = count,
        .keeps_original = keeps_original,
    };
    struct diag cause;
    process_say(LEVEL_TRACE, "rewriting %s%s", kernels->kernel->symbol->name, count > 1 ? " and others" : "");
    return instrument_module(&request, plan, &cause) ||
           diag_fail(diag, "gpudbg could not rewrite it: %s", cause.message);
}

bool program_rewrite_kernel(const struct program *program, struct kernel_request kernel, struct plan *plan,
                            struct diag *diag)
{
    bool uses_state;
    if (!survey_uses_module_state(kernel.kernel, &uses_state, diag))
        return false;
    if (uses_state)
        return diag_fail(diag, "%s",
                         program->replacement_failure ? program->replacement_failure : "out of memory");
    return rewrite(program, &kernel, 1, false, plan, diag);
}

/* The program's options for the compiler, and a place for its complaints. */
struct compilation {
    unsigned count;
    CUjit_option options[MAX_JIT_OPTIONS + 2];
    void *values[MAX_JIT_OPTIONS + 2];
    char log[LOG_BYTES];
};

static void prepare_compilation(struct compilation *compilation, const struct program *program)
{
    *compilation = (struct compilation){
        .count = 2 + program->jit.count,
        .options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
        .values = {compilation->log, (void *)(sizeof compilation->log - 1)},
    };
    memcpy(compilation->options + 2, program->jit.options, sizeof program->jit.options);
    memcpy(compilation->values + 2, program->jit.values, sizeof program->jit.values);
}

static bool is_compiled(CUresult result, const struct compilation *compilation, struct diag *diag)
{
    int shown = (int)strcspn(compilation->log, "\n");
    return result == CUDA_SUCCESS ||
           diag_fail(diag, "the driver rejected the checked code: %s%s%.*s", driver_error_name(result),
                     shown ? ": " : "", shown, compilation->log);
}

bool program_load_module(const struct program *program, const char *ptx, CUmodule *module, struct diag *diag)
{
    struct compilation compilation;
    prepare_compilation(&compilation, program);
    return is_compiled(
        driver.cuModuleLoadDataEx(module, ptx, compilation.count, compilation.options, compilation.values),
        &compilation, diag);
}

/* A library is compiled when it is first used. By then it would be too late to go back to the original. */
static bool load_library(struct program *program, const struct load *load, CUlibrary *library,
                         struct diag *diag)
{
    /* The driver may write to the log for as long as the library is loaded. */
    struct compilation *compilation = program->compilation = malloc(sizeof *compilation);
    if (!compilation)
        return diag_fail(diag, "out of memory");
    prepare_compilation(compilation, program);
    CUresult result =
        driver.cuLibraryLoadData(library, program->replacement.ptx, compilation->options, compilation->values,
                                 compilation->count, load->own.options, load->own.values, load->own.count);
    if (!is_compiled(result, compilation, diag))
        return false;
    CUkernel kernel;
    CUmodule module;
    if (driver_context())
        result = driver.cuLibraryGetModule(&module, *library);
    if (result == CUDA_SUCCESS)
        result = driver.cuLibraryGetKernel(&kernel, *library, program->replacement.kernels.items[0].name);
    if (result == CUDA_SUCCESS && !attribute_of(kernel, true, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK))
        result = CUDA_ERROR_INVALID_PTX;
    if (result != CUDA_SUCCESS)
        driver.cuLibraryUnload(*library);
    return is_compiled(result, compilation, diag);
}

static bool request_if_stateful(const struct program *program, const struct ptx_function *function,
                                struct kernel_request *request)
{
    const char *name = function->symbol->name;
    bool uses_state = false;
    if (!function->is_kernel || !program_find_kernel(program, name, NULL) ||
        !survey_uses_module_state(function, &uses_state, NULL) || !uses_state ||
        !kernel_list_selects(process.options.kernels, name))
        return false;
    void *handle;
    if (program->is_library ? driver.cuLibraryGetKernel((CUkernel *)&handle, program->handle, name)
                            : driver.cuModuleGetFunction((CUfunction *)&handle, program->handle, name))
        return false;
    *request = program_request(function, handle, program->is_library);
    return true;
}

static bool replace_if_stateful(struct program *program, const struct load *load, struct diag *diag)
{
    AUTO_FREE struct kernel_request *requests =
        calloc(program->module->functions.count + 1, sizeof *requests);
    size_t count = 0;
    if (!requests)
        return diag_fail(diag, "out of memory");
    VEC_EACH (function, program->module->functions)
        count += request_if_stateful(program, *function, &requests[count]);
    if (!count)
        return true;
    if (!rewrite(program, requests, count, true, &program->replacement, diag))
        return false;

    void *original = program->handle, *replacement;
    if (program->is_library
            ? !load_library(program, load, (CUlibrary *)&replacement, diag)
            : !program_load_module(program, program->replacement.ptx, (CUmodule *)&replacement, diag))
        return false;
    program->handle = replacement;
    if (program->is_library) {
        *load->library = replacement;
        driver.cuLibraryUnload(original);
    } else {
        *load->module = replacement;
        driver.cuModuleUnload(original);
    }
    return true;
}

struct program *program_open(const struct call *call, const struct load *load)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program)
        return NULL;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    program->is_library = load->library;
    program->handle = load->library ? (void *)*load->library : (void *)*load->module;
    program->context = load->library ? NULL : driver_context();
    struct diag diag;
    if (!read_code(program, call, load, &diag)) {
        image_code_release(&program->code);
        if (!(program->refusal = strdup(diag.message))) {
            program_free(program);
            return NULL;
        }
    } else if (!replace_if_stateful(program, load, &diag)) {
        plan_release(&program->replacement);
        program->replacement_failure = strdup(diag.message);
    }
    return program;
}

void program_free(struct program *program)
{
    plan_release(&program->replacement);
    ptx_module_free(program->module);
    image_code_release(&program->code);
    free(program->refusal);
    free(program->replacement_failure);
    free(program->compilation);
    free(program);
}
