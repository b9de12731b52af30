#include "core/load/source.h"

#include "core/base/limits.h"
#include "core/image/join.h"
#include "core/ptx/hoist.h"
#include "core/ptx/lexer.h"

#include <ctype.h>

bool is_closed_library(const char *path)
{
    static const char *const names[] = {"libcublas",   "libcudnn",    "libcufft",    "libcurand",
                                        "libcusolver", "libcusparse", "libcutensor", "libnpp",
                                        "libnvjpeg",   "libnvinfer",  "libcudss"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(basename(path), names[i]))
            return true;
    return false;
}

bool source_open(struct source *source, const void *image, size_t size, const void *const *inputs,
                 unsigned capability, struct diag *diag)
{
    *source = (struct source){0};
    return (inputs ? image_select_linked(image, size, inputs, capability, &source->code, diag)
                   : image_select(image, size, capability, &source->code, diag)) == IMAGE_OK;
}

void source_release(struct source *source)
{
    ptx_module_free(source->module);
    image_code_release(&source->code);
    *source = (struct source){0};
}

/* In an instruction the word follows the opcode or another modifier. */
static bool has_directive(const struct image_part *part, const char *word)
{
    for (const char *at = part->ptx; (at = strstr(at, word)); at++) {
        const char *start = at;
        while (start > part->ptx && (isalnum((unsigned char)start[-1]) || strchr("._:", start[-1])))
            start--;
        if (*start == '.')
            return true;
    }
    return false;
}

bool source_is_stateless(const struct source *source)
{
    static const char *const directives[] = {".global", ".const", ".func", ".tex"};
    for (uint32_t i = 0; i < source->code.parts.count; i++)
        for (size_t j = 0; j < COUNT_OF(directives); j++)
            if (has_directive(&source->code.parts.items[i], directives[j]))
                return false;
    return true;
}

static bool parse(struct source *source, struct diag *cause)
{
    struct image_code *code = &source->code;
    uint64_t length = 0;
    VEC_EACH (part, code->parts)
        length += part->length;
    if (!size_within(length, MAX_PTX_MIB, "it", cause))
        return false;
    if (code->parts.count == 1)
        source->part = code->parts.items[0];
    else if (!source->part.ptx &&
             !image_join(&code->arena, code->parts.items, code->parts.count, &source->part, cause))
        return false;
    source->module = ptx_parse(source->part.ptx, source->part.length, cause);
    if (source->module && ptx_has_inner_globals(source->module)) {
        struct ptx_module *written = source->module;
        source->module = ptx_hoist_globals(written, cause);
        ptx_module_free(written);
    }
    return source->module;
}

bool source_parse(struct source *source, struct diag *diag)
{
    struct diag cause = {0};
    if (source->module || (!source->failure.message[0] && parse(source, &cause)))
        return true;
    if (cause.line)
        diag_fail(&source->failure, "gpudbg cannot read its PTX: line %u, column %u: %s", cause.line,
                  cause.column, cause.message);
    else if (cause.message[0])
        diag_fail(&source->failure, "gpudbg cannot read its PTX: %s", cause.message);
    return diag_fail(diag, "%s", source->failure.message);
}

void source_forget_module(struct source *source)
{
    ptx_module_free(source->module);
    source->module = NULL;
}

static bool has_same_parameters(const struct ptx_function *kernel, const struct image_kernel *compiled)
{
    if (compiled && compiled->parameter_count != kernel->parameters.count)
        return false;
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const struct ptx_symbol *parameter = kernel->parameters.items[i];
        if (parameter->kind != PTX_SYM_VARIABLE ||
            (compiled && compiled->parameter_sizes[i] != parameter->variable->size))
            return false;
    }
    return true;
}

const struct ptx_function *source_find_kernel(struct source *source, const char *name, struct diag *diag)
{
    if (!source_parse(source, diag))
        return NULL;
    const struct ptx_function *kernel = ptx_find_kernel(source->module, name);
    if (!kernel)
        diag_fail(diag, IMAGE_NO_PTX_REASON);
    else if (!has_same_parameters(kernel, image_find_kernel(&source->code, name)))
        diag_fail(diag, "the module's PTX does not match its machine code");
    else
        return kernel;
    return NULL;
}

static bool is_in_device_runtime(const struct ptx_function *function)
{
    static const char *const prefixes[] = {"__cudaCDP", "cudaLaunchDevice", "cudaGetParameterBuffer"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!function->is_defined && starts_with(function->symbol->name, prefixes[i]))
            return true;
    return false;
}

bool source_is_complete(struct source *source, struct diag *diag)
{
    VEC_EACH (function, source->module->functions)
        if (is_in_device_runtime(*function))
            return diag_fail(diag, "its module launches kernels from the device, which gpudbg cannot follow");
    struct diag cause;
    VEC_EACH (kernel, source->code.kernels)
        if (!source_find_kernel(source, kernel->name, &cause))
            return diag_fail(diag, "it shares a module and its variables with a kernel that has %s",
                             ptx_find_kernel(source->module, kernel->name) ? "damaged PTX" : cause.message);
    VEC_EACH (name, source->code.variables)
        if (!ptx_find_symbol(source->module, *name))
            return diag_fail(
                diag, "it is linked with a file, that of the variable %.100s, that has " IMAGE_NO_PTX_REASON,
                *name);
    return true;
}

/* ---- Rewriting ---- */

/* With no stray bytes, since they go into the key. */
static void set_choices(struct instrument_request *to, const struct source_request *request)
{
    memset(to, 0, sizeof *to);
    to->checks = request->options->checks;
    to->float_origin = request->options->float_origin;
    to->kernel_count = request->kernel_count;
    to->keeps_original = request->keeps_original;
}

static bool is_fusable_product(const struct ptx_token *token)
{
    return token->kind == PTX_TOKEN_INSTRUCTION && starts_with(token->text, "mul.") &&
           !memmem(token->text, token->length, ".r", 2) &&
           (memmem(token->text, token->length, "f16", 3) || memmem(token->text, token->length, ".f32", 4) ||
            memmem(token->text, token->length, ".f64", 4));
}

/* The driver has no option for ptxas's --fmad=false, but a product with a rounding mode is never fused. */
static bool round_products(struct plan *plan, struct diag *diag)
{
    struct text out = {0};
    const char *copied = plan->ptx;
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, plan->ptx, strlen(plan->ptx));
    for (struct ptx_token token; (token = ptx_lexer_next(&lexer)).kind > PTX_TOKEN_ERROR;) {
        if (!is_fusable_product(&token))
            continue;
        text_append(&out, copied, (size_t)(token.text - copied));
        text_add(&out, "mul.rn");
        copied = token.text + strlen("mul");
    }
    text_add(&out, copied);
    free(plan->ptx);
    return (plan->ptx = text_take(&out)) || diag_fail(diag, "out of memory");
}

bool source_rewrite(const struct source *source, const struct source_request *request, struct plan *plan,
                    struct diag *diag)
{
    struct instrument_request whole;
    set_choices(&whole, request);
    whole.module = source->module;
    whole.part = &source->part;
    whole.kernels = request->kernels;
    whole.probes = request->probes;
    whole.toolbox = request->toolbox;
    struct diag cause;
    if (!instrument_module(&whole, plan, &cause))
        return diag_fail(diag, "gpudbg could not rewrite it: %s", cause.message);
    VEC_EACH (kernel, plan->kernels)
        VEC_EACH (site, kernel->sites)
            site->ptx_line = image_written_line(&source->part, site->ptx_line);
    return !request->keeps_original || !source->part.options.no_fma || round_products(plan, diag);
}

/* Two cubins may hold the same PTX, and differ only in their line tables. */
static struct digest digest_part(const struct image_part *part)
{
    struct digest digest = {0};
    digest_add(&digest, part->ptx, part->length);
    digest_add_text(&digest, part->options.text);
    digest_add_number(&digest, part->options.no_fma << 1 | part->options.debug);
    if (part->written_lines)
        digest_add(&digest, part->written_lines, (part->line_count + 1) * sizeof *part->written_lines);
    const struct image_location *previous = NULL;
    for (uint32_t line = 1; line <= part->line_count; line++) {
        const struct image_location *location = image_locate(part, line);
        if (location == previous)
            continue;
        digest_add_number(&digest, line);
        for (previous = location; location; location = location->inlined_at) {
            digest_add_text(&digest, location->file);
            digest_add_number(&digest, (uint64_t)location->line << 32 | location->column);
        }
    }
    return digest;
}

struct digest source_key(struct source *source, const struct source_request *request)
{
    if (digest_equals(source->digest, (struct digest){0}))
        source->digest = digest_part(&source->part);
    struct digest key = source->digest;
    struct instrument_request choices;
    set_choices(&choices, request);
    digest_add(&key, &choices, sizeof choices);
    if (request->probes)
        digest_add(&key, request->probes, probe_set_size(request->probes->count));
    for (size_t i = 0; i < request->kernel_count; i++) {
        struct kernel_request limits = request->kernels[i];
        digest_add_text(&key, limits.kernel->symbol->name);
        limits.kernel = NULL;
        digest_add(&key, &limits, sizeof limits);
    }
    return key;
}
