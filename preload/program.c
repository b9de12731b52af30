#include "preload/program.h"

#include "core/instrument/strip.h"
#include "core/instrument/survey.h"
#include "core/load/cache.h"
#include "core/load/plan_bytes.h"
#include "core/session/selection.h"
#include "preload/breaks/breaks.h"
#include "preload/completion.h"
#include "preload/links.h"
#include "preload/memory/heap.h"
#include "preload/process.h"
#include "preload/record/kept_module.h"
#include "preload/tool/tools.h"
#include "preload/trace/journal.h"

#include <dlfcn.h>
#include <errno.h>

/* The inspector and the recorder learn from the rewrite, though it is not run. */
bool program_rewrites_all(void)
{
    return process.options.checks || process.options.inspect || journal_is_on() || tools_loaded();
}

static bool is_in_closed_library(const void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) && info.dli_fname && is_closed_library(info.dli_fname);
}

static bool open_source(struct program *program, const void *image, size_t size, const struct load *load,
                        struct diag *diag)
{
    CUdevice device;
    const struct link *link = link_that_made(image, size);
    if (link && link->inputs.failure.message[0])
        return diag_fail(diag, "%s", link->inputs.failure.message);
    program->capability = driver_capability(&device);
    if (!source_open(&program->source, image, size, link ? link->inputs.images.items : load->inputs,
                     load->capability ? load->capability : program->capability, diag))
        return false;
    /* The options of a load apply only where the driver compiles the PTX. */
    if (link)
        program->choices = link->choices;
    else if (!program->source.code.has_cubin || load->inputs)
        jit_choose(&program->choices, load->jit.count, load->jit.options, load->jit.values);
    return true;
}

static bool read_code(struct program *program, const struct call *call, const struct load *load,
                      struct diag *diag)
{
    AUTO_TEXT struct text file = {0};
    if (is_in_closed_library(call->caller) || is_in_closed_library(load->image))
        return diag_fail(diag, CLOSED_LIBRARY_REASON);
    if (!load->path)
        return open_source(program, load->image, IMAGE_UNSIZED, load, diag);
    if (!text_add_file(&file, load->path))
        return diag_fail(diag, "gpudbg cannot read %s: %s", load->path, strerror(errno));
    return open_source(program, text_string(&file), file.length, load, diag);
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

static bool rewrite(struct program *program, const struct kernel_request *kernels, size_t count,
                    bool keeps_original, const struct probe_set *probes, struct plan *plan, struct diag *diag)
{
    const struct source_request request = {&process.options, kernels, count,
                                           keeps_original,   probes,  tools_loaded()};
    if (request.toolbox)
        return source_rewrite(&program->source, &request, plan, diag);
    const char *name = kernels->kernel->symbol->name, *others = count > 1 ? " and others" : "";
    struct digest key = source_key(&program->source, &request);
    AUTO_TEXT struct text bytes = {0};
    if (cache_get(&process.options, key, &bytes) && plan_from_bytes(plan, &bytes)) {
        process_say(LEVEL_TRACE, "found %s%s in the cache", name, others);
        return true;
    }
    plan_release(plan);
    text_release(&bytes);
    process_say(LEVEL_TRACE, "rewriting %s%s", name, others);
    if (!source_rewrite(&program->source, &request, plan, diag))
        return false;
    if (plan_to_bytes(plan, &bytes))
        keep_for_later_runs(key, &bytes);
    return true;
}

bool program_rewrite_kernel(struct program *program, struct kernel_request kernel,
                            const struct probe_set *probes, struct plan *plan, struct diag *diag)
{
    bool uses_state;
    if (!survey_uses_module_state(kernel.kernel, &uses_state, diag))
        return false;
    if (uses_state)
        return diag_fail(diag, "%s",
                         program->replacement_failure ? program->replacement_failure : "out of memory");
    return rewrite(program, &kernel, 1, false, probes, plan, diag);
}

bool program_load_module(const struct program *program, const char *ptx, CUmodule *module, struct diag *diag)
{
    return compile_module(
        &(struct compile_request){ptx, &program->source, &program->choices, program->capability}, module,
        diag);
}

/* A tool may read any constant variable, whether or not the kernel does. */
static bool may_use_state(const struct program *program, const struct ptx_function *kernel)
{
    VEC_EACH (variable, program->source.module->variables)
        if (tools_loaded() && (*variable)->variable->space == PTX_CONST)
            return true;
    bool uses_state = false;
    return survey_uses_module_state(kernel, &uses_state, NULL) && uses_state;
}

static bool request_if_stateful(struct program *program, const struct ptx_function *function,
                                struct kernel_request *request)
{
    const char *name = function->symbol->name;
    if (!function->is_kernel || !source_find_kernel(&program->source, name, NULL) ||
        !may_use_state(program, function) || !kernel_list_selects(process.options.kernels, name))
        return false;
    void *handle;
    if (program->is_library ? driver.cuLibraryGetKernel((CUkernel *)&handle, program->handle, name)
                            : driver.cuModuleGetFunction((CUfunction *)&handle, program->handle, name))
        return false;
    *request = program_request(function, handle, program->is_library);
    return true;
}

static bool replace(struct program *program, const struct load *load, struct diag *diag)
{
    const struct plan *plan = &program->replacement;
    const struct compile_request request = {plan->ptx, &program->source, &program->choices,
                                            program->capability};
    CUlibrary library;
    CUmodule module;
    if (load->library) {
        if (!compile_library(&request, load, plan->kernels.items[0].name, &library, &program->compilation,
                             diag))
            return false;
        driver.cuLibraryUnload(program->handle);
        program->handle = *load->library = library;
    } else {
        if (!compile_module(&request, &module, diag))
            return false;
        driver.cuModuleUnload(program->handle);
        program->handle = *load->module = module;
    }
    return true;
}

/* Unless it is replaced, `diag` says why a kernel that uses module state must go unchecked. */
static bool replace_if_stateful(struct program *program, const struct load *load, struct diag *diag)
{
    struct source *source = &program->source;
    if (source_is_stateless(source))
        return diag_fail(diag, "it uses the address of a kernel");
    if (!(program->probes = breaks_lasting_probes()) && !program_rewrites_all())
        return diag_fail(diag, "its module has variables, and was loaded with no check or point in force");
    if (!source_parse(source, diag))
        return false;
    AUTO_FREE struct kernel_request *requests = calloc(source->module->functions.count + 1, sizeof *requests);
    size_t count = 0;
    if (!requests)
        return diag_fail(diag, "out of memory");
    /* The output of `gpudbg ptx instrument` has clones already, which nothing launches. */
    struct ptx_span text = source->module->source;
    const char *own_end = text.start + strip_original_length(text.start, text.length);
    VEC_EACH (function, source->module->functions)
        if ((*function)->body.first && (*function)->body.first->text.start < own_end)
            count += request_if_stateful(program, *function, &requests[count]);
    if (!count)
        return diag_fail(diag, "the driver did not find it when its module was loaded");
    /* The program's own library is not loaded until it is used, but a replacement must be tried at once. */
    if (load->library && driver_context() && completion_is_stuck(driver_context(), NULL))
        return diag_fail(diag,
                         "its library has variables, and loading the checked code would have waited for a "
                         "kernel that did not end: load it before launching that kernel");
    return source_is_complete(source, diag) &&
           rewrite(program, requests, count, true, program->probes, &program->replacement, diag) &&
           replace(program, load, diag);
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
    if (process.options.record)
        program->kept =
            kept_module_new(load, is_in_closed_library(call->caller) || is_in_closed_library(load->image));
    struct diag diag;
    bool is_read = read_code(program, call, load, &diag);
    program->may_use_heap = heap_is_named_in(&program->source.code);
    if (!is_read) {
        /* An older driver does not describe parameters, but the machine code does. */
        if (driver.describes_parameters)
            source_release(&program->source);
        if (!(program->refusal = strdup(diag.message))) {
            program_free(program);
            return NULL;
        }
    } else if (!replace_if_stateful(program, load, &diag)) {
        plan_release(&program->replacement);
        program->replacement_failure = strdup(diag.message);
        /* A runtime registers thousands of libraries, and runs kernels from a few. */
        if (program->is_library)
            source_forget_module(&program->source);
    }
    tools_note_module(program);
    return program;
}

void program_free(struct program *program)
{
    plan_release(&program->replacement);
    source_release(&program->source);
    kept_module_free(program->kept);
    free(program->refusal);
    free(program->replacement_failure);
    free(program->probes);
    compilation_free(program->compilation);
    free(program);
}
