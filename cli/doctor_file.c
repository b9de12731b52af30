/* gpudbg doctor: what would become of the kernels in a program, a library or an image. The kernels are
 * rewritten as in a run, so the reasons are the run's own. */
#include "cli/cli.h"
#include "cli/doctor.h"
#include "core/image/cubin.h"
#include "core/instrument/survey.h"
#include "core/load/find_program.h"
#include "core/load/link_inputs.h"
#include "core/load/source.h"
#include "core/session/names.h"
#include "core/session/printable.h"
#include "core/session/selection.h"

#include <unistd.h>

enum verdict { CHECKED, PARTLY_CHECKED, UNCHECKED, VERDICT_COUNT };

struct file {
    struct examination *examination;
    struct image_bytes bytes;
    struct arena arena;
    struct cubin host;           /* its sections, if it is ELF for the host */
    struct link_inputs unlinked; /* the parts of a program built with -rdc=true */
    unsigned counts[VERDICT_COUNT], without_lines;
};

static void add_verdict(struct file *file, enum verdict verdict, const char *kernel, const char *reason)
{
    static const char *const names[] = {"checked", "partly checked", "unchecked"};
    struct text *out = &file->examination->out;
    AUTO_FREE char *shown = demangle(kernel);
    text_format(out, "  %s: ", names[verdict]);
    text_add_printable(out, shown ? shown : kernel);
    if (reason) {
        text_add(out, ": ");
        text_add_printable(out, reason);
    }
    text_add(out, "\n");
    file->counts[verdict]++;
}

static bool try_rewrite(const struct options *options, struct source *source, const char *name,
                        struct plan *plan, struct diag *diag)
{
    if (!kernel_list_selects(options->kernels, name))
        return diag_fail(diag, "GPUDBG_KERNELS leaves it out");
    if (!options->checks)
        return diag_fail(diag, NO_CHECK_REASON);
    struct kernel_request kernel = {.kernel = source_find_kernel(source, name, diag)};
    bool uses_state;
    if (!kernel.kernel || !survey_uses_module_state(kernel.kernel, &uses_state, diag) ||
        (uses_state && !source_is_complete(source, diag)) ||
        !source_rewrite(source, &(struct source_request){options, &kernel, 1, false, NULL, NULL}, plan, diag))
        return false;
    return !plan->kernels.items->refusal || diag_fail(diag, "%s", plan->kernels.items->refusal);
}

static bool lacks_source_lines(const struct kernel_plan *kernel)
{
    VEC_EACH (site, kernel->sites)
        if (site->location)
            return false;
    return kernel->sites.count > 0;
}

/* `refusal` holds for the whole image, and may be NULL. */
static void judge_kernel(struct file *file, struct source *source, const char *name, const char *refusal)
{
    struct plan plan = {0};
    struct diag diag;
    if (refusal || !try_rewrite(&file->examination->options, source, name, &plan, &diag)) {
        add_verdict(file, UNCHECKED, name, refusal ? refusal : diag.message);
    } else {
        const struct kernel_plan *kernel = plan.kernels.items;
        add_verdict(file, kernel->gap ? PARTLY_CHECKED : CHECKED, name, kernel->gap);
        file->without_lines += lacks_source_lines(kernel);
    }
    plan_release(&plan);
}

/* It brings dozens, which the program never launches. */
static bool is_from_device_runtime(const struct image_kernel *kernel)
{
    return strstr(kernel->name, "cuda_device_runtime_cu");
}

static void judge_kernels(struct file *file, struct source *source, const char *refusal)
{
    struct diag diag;
    VEC_EACH (kernel, source->code.kernels)
        if (!is_from_device_runtime(kernel))
            judge_kernel(file, source, kernel->name, refusal);
    if (source->code.kernels.count || (!source->code.parts.count && source->code.has_cubin))
        return;
    if (!source->code.parts.count || !source_parse(source, &diag)) {
        add_verdict(file, UNCHECKED, "kernels of unknown name", refusal ? refusal : diag.message);
        return;
    }
    VEC_EACH (function, source->module->functions)
        if ((*function)->is_kernel && (*function)->is_defined)
            judge_kernel(file, source, (*function)->symbol->name, refusal);
}

/* Only the running program says which fatbin is the linked one. It is empty, or has the parts' kernels. */
static bool judge_if_linked(struct file *file, struct image_bytes image, const struct image_code *code)
{
    struct source source = {0};
    bool is_open = file->unlinked.images.count &&
                   source_open(&source, image.data, image.size, file->unlinked.images.items,
                               file->examination->capability, NULL);
    bool is_linked = is_open && !code;
    for (uint32_t i = 0; is_open && !is_linked && i < code->kernels.count; i++)
        is_linked = source_find_kernel(&source, code->kernels.items[i].name, NULL);
    if (is_linked)
        judge_kernels(file, &source, NULL);
    source_release(&source);
    return is_linked;
}

static void judge_image(struct file *file, struct image_bytes image)
{
    image_entries entries = {0};
    if (image_list(&file->arena, image.data, image.size, &entries, NULL) && !entries.count) {
        judge_if_linked(file, image, NULL);
        return;
    }
    struct source source;
    struct diag diag;
    bool is_open = source_open(&source, image.data, image.size, NULL, file->examination->capability, &diag);
    if (!is_open && !source.code.has_cubin && entries.count) {
        /* It is for another GPU, which knows its kernels' names. */
        source_release(&source);
        source_open(&source, image.data, image.size, NULL, entries.items->arch.number, NULL);
    }
    if (is_open || !judge_if_linked(file, image, &source.code))
        judge_kernels(file, &source, is_open ? NULL : diag.message);
    source_release(&source);
}

static void judge_fatbins(struct file *file)
{
    struct image_bytes parts = cubin_section(&file->host, "__nv_relfatbin"), fatbin;
    bool is_linked = parts.size && file->host.header.e_type != ET_REL;
    if (is_linked)
        for (struct image_bytes rest = parts; image_next_fatbin(&rest, &fatbin);)
            link_inputs_add(&file->unlinked, fatbin.data, fatbin.size);
    for (struct image_bytes rest = file->bytes; image_next_fatbin(&rest, &fatbin);)
        if (!is_linked || fatbin.data < parts.data || fatbin.data >= parts.data + parts.size)
            judge_image(file, fatbin);
}

static bool holds(struct image_bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static void judge_libraries(struct file *file)
{
    struct text *out = &file->examination->out;
    bool is_simulated = file->examination->is_simulated;
    struct image_bytes names = cubin_section(&file->host, ".dynstr");
    if (holds(names, "libcudart.so"))
        text_add(out, "  runtime: shared\n");
    else if (holds(cubin_section(&file->host, ".rodata"), "cudaErrorInsufficientDriver"))
        text_format(out, "  runtime: static%s\n",
                    is_simulated && !cubin_section(&file->host, ".symtab").size
                        ? " and stripped, so it cannot start on the simulator: keep its symbols, or link "
                          "with nvcc -cudart shared"
                        : "");
    const char *end = names.size ? memrchr(names.data, '\0', names.size) : NULL;
    for (const char *name = (const char *)names.data; end && name < end; name += strlen(name) + 1) {
        if (!is_closed_library(name))
            continue;
        text_add(out, "  unchecked: any kernel of ");
        text_add_printable(out, name);
        text_format(out, ": " CLOSED_LIBRARY_REASON "%s\n",
                    is_simulated && !starts_with(name, "libcublas") ? ", which the simulator cannot run"
                                                                    : "");
    }
}

static void add_totals(const struct file *file)
{
    struct text *out = &file->examination->out;
    const unsigned *counts = file->counts,
                   total = counts[CHECKED] + counts[PARTLY_CHECKED] + counts[UNCHECKED];
    if (!total) {
        text_add(out, "  It holds no kernels. A run's summary covers those that it loads or compiles, and a "
                      "library can be given to gpudbg doctor.\n");
        return;
    }
    text_format(out, "  %u of %u kernels can be checked", counts[CHECKED], total);
    if (counts[PARTLY_CHECKED])
        text_format(out, ", and %u in part", counts[PARTLY_CHECKED]);
    if (file->without_lines)
        text_format(out, "; %u without source lines: add -lineinfo", file->without_lines);
    text_add(out, "\n");
}

static void open_host(void *context)
{
    struct file *file = context;
    file->host = cubin_open_any_elf(&file->arena, file->bytes);
}

static void judge_file(struct file *file)
{
    enum image_format format = image_identify(file->bytes.data, file->bytes.size);
    if (format != IMAGE_UNKNOWN && format != IMAGE_WRAPPER) {
        judge_image(file, file->bytes);
    } else {
        if (starts_with((const char *)file->bytes.data, ELFMAG) &&
            arena_run(&file->arena, open_host, file, NULL))
            judge_libraries(file);
        judge_fatbins(file);
    }
    add_totals(file);
}

bool examine_file(struct examination *examination, const char *path)
{
    AUTO_FREE char *found = strchr(path, '/') || access(path, F_OK) == 0 ? NULL : find_on_path(path);
    AUTO_TEXT struct text content = {0};
    if (!text_add_file(&content, found ? found : path))
        return complain("%s: %s", path, text_file_error());
    text_add(&examination->out, "\n");
    text_add_printable(&examination->out, found ? found : path);
    text_format(&examination->out, ", on %s (sm_%u):\n",
                examination->is_simulated ? "the simulator" : "device 0", examination->capability);
    struct file file = {examination, {(const uint8_t *)text_string(&content), content.length}, .counts = {0}};
    if (is_closed_library(path))
        add_verdict(&file, UNCHECKED, "every kernel", CLOSED_LIBRARY_REASON);
    else
        judge_file(&file);
    link_inputs_release(&file.unlinked);
    arena_release(&file.arena);
    return true;
}
