#include "preload/compile.h"

#include "core/image/assemble.h"
#include "core/load/cache.h"
#include "core/load/find_program.h"
#include "preload/process.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

enum { LOG_BYTES = 1024, ARGUMENT_BYTES = 40 };

/* The options that shape the code, and how ptxas spells each. */
static const struct {
    CUjit_option option;
    const char *flag; /* NULL if it has no spelling that takes a number */
} shaping[] = {
    {CU_JIT_MAX_REGISTERS, "-maxrregcount="},
    {CU_JIT_OPTIMIZATION_LEVEL, "--opt-level="},
    {CU_JIT_MIN_CTA_PER_SM, "-minnctapersm="},
    {CU_JIT_MAX_THREADS_PER_BLOCK, "-maxntid="},
    {CU_JIT_CACHE_MODE, NULL},
    {CU_JIT_GENERATE_DEBUG_INFO, NULL},
    {CU_JIT_OVERRIDE_DIRECTIVE_VALUES, NULL},
};

/* One attempt to load some code. */
struct compilation {
    struct jit_choices jit;
    char log[LOG_BYTES];
    struct text cubin; /* if the driver could not compile the PTX itself */
    const struct load *load;
    const char *kernel;
    void *handle;
};

_Static_assert(COUNT_OF(shaping) + 2 <= MAX_JIT_OPTIONS, "the log takes two");

static unsigned place_of(const struct jit_choices *choices, CUjit_option option)
{
    unsigned at = 0;
    while (at < choices->count && choices->options[at] != option)
        at++;
    return at;
}

static void set_option(struct jit_choices *choices, CUjit_option option, uintptr_t value)
{
    unsigned at = place_of(choices, option);
    choices->options[at] = option;
    choices->values[at] = (void *)value;
    choices->count += at == choices->count;
}

static unsigned value_of(const struct jit_choices *choices, CUjit_option option)
{
    unsigned at = place_of(choices, option);
    return at < choices->count ? (unsigned)(uintptr_t)choices->values[at] : 0;
}

void jit_choose(struct jit_choices *choices, unsigned count, const CUjit_option *options, void *const *values)
{
    for (unsigned i = 0; i < count; i++)
        for (size_t j = 0; j < COUNT_OF(shaping); j++)
            if (options[i] == shaping[j].option)
                set_option(choices, options[i], (unsigned)(uintptr_t)values[i]);
}

static void choose_options(struct compilation *compilation, const struct compile_request *request)
{
    struct jit_choices *jit = &compilation->jit;
    const struct image_options *stored = &request->source->part.options;
    *jit = (struct jit_choices){0};
    if (stored->max_registers)
        set_option(jit, CU_JIT_MAX_REGISTERS, stored->max_registers);
    if (stored->load_cache)
        set_option(jit, CU_JIT_CACHE_MODE,
                   stored->load_cache == IMAGE_CACHE_L2_ONLY ? CU_JIT_CACHE_OPTION_CG
                                                             : CU_JIT_CACHE_OPTION_CA);
    if (stored->optimisation >= 0)
        set_option(jit, CU_JIT_OPTIMIZATION_LEVEL, stored->optimisation);
    jit_choose(jit, request->choices->count, request->choices->options, request->choices->values);
    /* Debug code is not optimised, and so not fused either. */
    if (stored->debug || request->source->module->is_debug || value_of(jit, CU_JIT_GENERATE_DEBUG_INFO))
        set_option(jit, CU_JIT_OPTIMIZATION_LEVEL, 0);
    set_option(jit, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)compilation->log);
    set_option(jit, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof compilation->log - 1);
}

void keep_for_later_runs(struct digest key, const struct text *content)
{
    static bool has_failed;
    struct diag diag;
    if (cache_put(&process.options, key, content, &diag) || has_failed)
        return;
    has_failed = true;
    /* A read-only home folder is common, and nobody asked for a cache there. */
    process_say(strcasecmp(process.options.cache, "auto") == 0 ? LEVEL_DEBUG : LEVEL_WARN, "%s",
                diag.message);
}

/* ---- Without the driver's compiler ---- */

struct command {
    const char *arguments[COUNT_OF(shaping) + 3];
    char words[COUNT_OF(shaping) + 2][ARGUMENT_BYTES];
    unsigned count;
};

static char *next_word(struct command *command)
{
    command->arguments[command->count] = command->words[command->count];
    return command->words[command->count++];
}

/* With -lineinfo the cubin holds its PTX, for whatever tool is given it next. */
static void write_command(struct command *command, const struct compile_request *request,
                          const struct jit_choices *jit)
{
    snprintf(next_word(command), ARGUMENT_BYTES, "-arch=sm_%u%.1s", request->capability,
             &request->source->module->target_suffix);
    snprintf(next_word(command), ARGUMENT_BYTES, "-lineinfo");
    for (size_t i = 0; i < COUNT_OF(shaping); i++)
        if (shaping[i].flag && place_of(jit, shaping[i].option) < jit->count)
            snprintf(next_word(command), ARGUMENT_BYTES, "%s%u", shaping[i].flag,
                     value_of(jit, shaping[i].option));
    unsigned cache = value_of(jit, CU_JIT_CACHE_MODE);
    if (cache)
        snprintf(next_word(command), ARGUMENT_BYTES, "-dlcm=%s",
                 cache == CU_JIT_CACHE_OPTION_CG ? "cg" : "ca");
}

static struct digest key_of(const char *ptxas, const struct command *command, const char *ptx)
{
    struct digest key = {0};
    struct stat status = {0};
    stat(ptxas, &status);
    digest_add_text(&key, ptxas);
    digest_add_number(&key, status.st_size);
    digest_add_number(&key, status.st_mtime);
    for (unsigned i = 0; i < command->count; i++)
        digest_add_text(&key, command->arguments[i]);
    digest_add_text(&key, ptx);
    return key;
}

static bool assemble(struct compilation *compilation, const struct compile_request *request,
                     struct diag *diag)
{
    AUTO_FREE char *ptxas = find_ptxas(&process.options);
    if (!ptxas)
        return diag_fail(diag, "there is no ptxas");
    struct command command = {0};
    write_command(&command, request, &compilation->jit);
    struct digest key = key_of(ptxas, &command, request->ptx);
    if (cache_get(&process.options, key, &compilation->cubin))
        return true;
    AUTO_TEXT struct text log = {0};
    process_say(LEVEL_TRACE, "running %s", ptxas);
    if (!ptxas_run(ptxas, command.arguments, request->ptx, strlen(request->ptx), &compilation->cubin, &log,
                   diag))
        return false;
    struct image_bytes whole;
    if (!image_measure(text_string(&compilation->cubin), compilation->cubin.length, &whole, NULL))
        return diag_fail(diag, "%s says: %.*s", ptxas, (int)strcspn(text_string(&log), "\n"),
                         text_string(&log));
    keep_for_later_runs(key, &compilation->cubin);
    return true;
}

/* ---- Loading ---- */

static CUresult load_module(struct compilation *compilation, const void *image)
{
    struct jit_choices *jit = &compilation->jit;
    return driver.cuModuleLoadDataEx((CUmodule *)&compilation->handle, image, jit->count, jit->options,
                                     jit->values);
}

/* A library is compiled when it is first used. By then it would be too late to go back to the original. */
static CUresult force_compilation(CUlibrary library, const char *name)
{
    CUmodule module;
    CUkernel kernel;
    CUdevice device;
    int threads;
    CUresult result = driver_context() ? driver.cuLibraryGetModule(&module, library) : CUDA_SUCCESS;
    if (result || (result = driver.cuLibraryGetKernel(&kernel, library, name)))
        return result;
    if (!driver_capability(&device))
        return CUDA_ERROR_INVALID_DEVICE;
    return driver.cuKernelGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, device);
}

static CUresult load_library(struct compilation *compilation, const void *image)
{
    struct jit_choices *jit = &compilation->jit;
    const struct load *load = compilation->load;
    CUresult result =
        driver.cuLibraryLoadData((CUlibrary *)&compilation->handle, image, jit->options, jit->values,
                                 jit->count, load->own.options, load->own.values, load->own.count);
    if (result == CUDA_SUCCESS && (result = force_compilation(compilation->handle, compilation->kernel)))
        driver.cuLibraryUnload(compilation->handle);
    return result;
}

static bool lacks_compiler(CUresult result)
{
    return result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
           result == CUDA_ERROR_JIT_COMPILATION_DISABLED;
}

static bool compile(struct compilation *compilation, const struct compile_request *request,
                    CUresult (*load)(struct compilation *, const void *), struct diag *diag)
{
    choose_options(compilation, request);
    CUresult result = load(compilation, request->ptx);
    if (lacks_compiler(result)) {
        struct diag cause;
        unsigned version = request->source->module->version;
        if (!assemble(compilation, request, &cause))
            return diag_fail(
                diag, "the driver cannot compile PTX %u.%u (%s): set GPUDBG_PTXAS to a ptxas that can (%s)",
                version / 10, version % 10, driver_error_name(result), cause.message);
        choose_options(compilation, request);
        result = load(compilation, compilation->cubin.data);
    }
    int shown = (int)strcspn(compilation->log, "\n");
    return result == CUDA_SUCCESS ||
           diag_fail(diag, "the driver rejected the checked code: %s%s%.*s", driver_error_name(result),
                     shown ? ": " : "", shown, compilation->log);
}

bool compile_module(const struct compile_request *request, CUmodule *module, struct diag *diag)
{
    struct compilation compilation = {0};
    bool is_loaded = compile(&compilation, request, load_module, diag);
    text_release(&compilation.cubin);
    *module = compilation.handle;
    return is_loaded;
}

bool compile_library(const struct compile_request *request, const struct load *load, const char *kernel,
                     CUlibrary *library, struct compilation **kept, struct diag *diag)
{
    struct compilation *compilation = *kept = malloc(sizeof *compilation);
    if (!compilation)
        return diag_fail(diag, "out of memory");
    *compilation = (struct compilation){.load = load, .kernel = kernel};
    bool is_loaded = compile(compilation, request, load_library, diag);
    *library = compilation->handle;
    return is_loaded;
}

void compilation_free(struct compilation *compilation)
{
    if (compilation)
        text_release(&compilation->cubin);
    free(compilation);
}
