#include "cli/ptx_input.h"

#include "cli/cli.h"
#include "core/image/embedded.h"
#include "core/image/fatbin.h"
#include "core/image/ptxas_options.h"

static void add_module(struct input *input, const struct image_entry *entry, struct image_part part)
{
    const char *origin = arena_format(
        &input->arena, "%s sm_%u%.1s%s%s", part.is_embedded ? "from the cubin for" : "for",
        entry->arch.number, &entry->arch.suffix, *entry->source_name ? ", " : "", entry->source_name);
    VEC_PUSH(&input->arena, input->modules, (struct input_module){part, origin});
}

static void add_ptx(struct input *input, const struct image_entry *entry)
{
    struct image_bytes text = fatbin_unpack(&input->arena, entry);
    struct image_part part = {.ptx = (const char *)text.data, .length = text.size};
    part.options = ptxas_options_parse(&input->arena, entry->options);
    add_module(input, entry, part);
}

/* The copy in a cubin has lost its .loc lines, so it serves only where the PTX itself is missing. */
static void add_embedded(struct input *input, const struct image_entry *entry, image_entries others)
{
    struct cubin cubin = cubin_open(&input->arena, fatbin_unpack(&input->arena, entry));
    VEC_EACH (other, others)
        if (other->format == IMAGE_PTX && other->arch.number == cubin_source_arch(&cubin))
            return;
    image_parts parts = {0};
    embedded_add_parts(&input->arena, &parts, &cubin);
    VEC_EACH (part, parts)
        add_module(input, entry, *part);
}

static void add_image(struct input *input, struct image_bytes image)
{
    image_entries entries;
    struct diag diag;
    if (!image_list(&input->arena, image.data, image.size, &entries, &diag))
        arena_fail(&input->arena, 0, 0, "%s", diag.message);
    VEC_EACH (entry, entries) {
        if (entry->format == IMAGE_PTX)
            add_ptx(input, entry);
        else if (entry->format == IMAGE_CUBIN)
            add_embedded(input, entry, entries);
    }
}

/* Whether text is PTX is for the parser to say, which can point at the place. */
static void add_text(struct input *input, struct image_bytes file)
{
    size_t skipped = starts_with((const char *)file.data, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    struct image_part part = {.ptx = (const char *)file.data + skipped};
    part.length = strlen(part.ptx);
    input->is_text = true;
    VEC_PUSH(&input->arena, input->modules, (struct input_module){part, ""});
}

/* The compilers' own copies of PTX end in NUL, and are often saved with it. */
static bool is_text(struct image_bytes file)
{
    while (file.size > 0 && !file.data[file.size - 1])
        file.size--;
    return !memchr(file.data, '\0', file.size);
}

static void find_modules(void *context)
{
    struct input *input = context;
    const char *start = text_string(&input->file);
    struct image_bytes file = {(const uint8_t *)start, input->file.length}, fatbin;
    enum image_format format = image_identify(file.data, file.size);
    if (starts_with(start, "\xff\xfe") || starts_with(start, "\xfe\xff"))
        arena_fail(&input->arena, 0, 0, "this is UTF-16 text; save it as UTF-8");
    if (format == IMAGE_CUBIN || format == IMAGE_LTO_IR) {
        add_image(input, file);
    } else if (format != IMAGE_FATBIN && is_text(file)) {
        add_text(input, file);
    } else if (format == IMAGE_PTX) {
        arena_fail(&input->arena, 0, 0, "the text has a NUL byte, at offset %zu", strlen(start));
    } else {
        struct diag diag;
        if (format == IMAGE_FATBIN && !image_measure(file.data, file.size, &fatbin, &diag))
            arena_fail(&input->arena, 0, 0, "%s", diag.message);
        if (!image_next_fatbin(&file, &fatbin))
            arena_fail(&input->arena, 0, 0, "it is not PTX, and holds no CUDA code");
        do
            add_image(input, fatbin);
        while (image_next_fatbin(&file, &fatbin));
    }
}

bool input_read(struct input *input, const char *path)
{
    bool is_stdin = same_text(path, "-");
    *input = (struct input){.name = is_stdin ? "<stdin>" : path};
    if (is_stdin ? !text_add_stream(&input->file, stdin) : !text_add_file(&input->file, path))
        return complain("%s: %s", input->name, text_file_error());
    struct diag diag;
    if (!arena_run(&input->arena, find_modules, input, &diag))
        return complain("%s: %s", input->name, diag.message);
    return input->modules.count || complain("%s: " IMAGE_NO_PTX_REASON, input->name);
}

void input_release(struct input *input)
{
    text_release(&input->file);
    arena_release(&input->arena);
}
