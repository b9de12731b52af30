/* Chooses among an image's entries as the driver does, then looks for the PTX of what was chosen. */
#include "core/image/embedded.h"
#include "core/image/fatbin.h"
#include "core/image/ptxas_options.h"

/* Only NVIDIA's device runtime defines this. */
#define DEVICE_RUNTIME_FUNCTION "__cudaCDP2GetLastError"

struct selection {
    const void *image;
    size_t size;
    const void *const *inputs; /* NULL unless it was linked */
    unsigned capability;
    struct image_code *code;
    struct diag *diag;
    enum image_status status;
};

/* What the driver would take from one image. A cubin wins over any PTX. */
struct choice {
    image_entries entries;
    const struct image_entry *binary; /* NULL when no cubin suits */
    struct cubin cubin;
    const struct image_entry *ptx; /* the cubin's own; without a cubin, the best that suits; or NULL */
};

bool image_arch_suits(enum image_format format, struct image_arch arch, unsigned capability)
{
    if (arch.suffix == 'a')
        return arch.number == capability;
    bool same_family = arch.number / 10 == capability / 10;
    return arch.number <= capability && (same_family || (format == IMAGE_PTX && !arch.suffix));
}

static unsigned rank(struct image_arch arch)
{
    return arch.number * 3 + (arch.suffix == 'a' ? 2 : arch.suffix == 'f');
}

static const struct image_entry *best_entry(image_entries entries, enum image_format format,
                                            unsigned capability)
{
    const struct image_entry *best = NULL;
    VEC_EACH (entry, entries)
        if (entry->format == format && image_arch_suits(format, entry->arch, capability) &&
            (!best || rank(entry->arch) > rank(best->arch)))
            best = entry;
    return best;
}

/* PTX for any other target saw another __CUDA_ARCH__, and so may be another program. */
static const struct image_entry *source_entry(const struct choice *choice)
{
    struct image_arch source = {.number = cubin_source_arch(&choice->cubin)};
    if (source.number == choice->binary->arch.number)
        source.suffix = choice->binary->arch.suffix;
    image_entries entries = choice->entries;
    VEC_EACH (entry, entries)
        if (entry->format == IMAGE_PTX && rank(entry->arch) == rank(source))
            return entry;
    return NULL;
}

static struct choice choose(struct selection *selection, const void *image, size_t size)
{
    struct arena *arena = &selection->code->arena;
    struct choice choice = {0};
    struct diag diag;
    if (!image_list(arena, image, size, &choice.entries, &diag))
        arena_fail(arena, 0, 0, "%s", diag.message);
    choice.binary = best_entry(choice.entries, IMAGE_CUBIN, selection->capability);
    if (choice.binary) {
        choice.cubin = cubin_open(arena, fatbin_unpack(arena, choice.binary));
        choice.ptx = source_entry(&choice);
    } else {
        choice.ptx = best_entry(choice.entries, IMAGE_PTX, selection->capability);
    }
    return choice;
}

static bool add_parts(struct image_code *code, const struct choice *choice)
{
    uint32_t before = code->parts.count;
    if (choice->ptx) {
        struct image_bytes text = fatbin_unpack(&code->arena, choice->ptx);
        struct image_part part = {.ptx = (const char *)text.data, .length = text.size};
        part.options = ptxas_options_parse(&code->arena, choice->ptx->options);
        VEC_PUSH(&code->arena, code->parts, part);
    } else if (choice->binary) {
        embedded_add_parts(&code->arena, &code->parts, &choice->cubin);
    }
    return code->parts.count > before;
}

static const char *arch_name(struct arena *arena, const struct image_entry *entry)
{
    const char *kind = entry->format == IMAGE_CUBIN ? "sm" : entry->format == IMAGE_PTX ? "compute" : "lto";
    return arena_format(arena, "%s_%u%.1s", kind, entry->arch.number, &entry->arch.suffix);
}

static enum image_status refuse_no_code(struct selection *selection, const struct choice *choice)
{
    enum { MAX_NAMED = 10 };
    struct arena *arena = &selection->code->arena;
    const char *held = "nothing";
    for (uint32_t i = 0; i < choice->entries.count && i < MAX_NAMED; i++) {
        const char *name = arch_name(arena, &choice->entries.items[i]);
        held = i ? arena_format(arena, "%s, %s", held, name) : name;
    }
    diag_fail(selection->diag, "no code for this device: build with -arch=sm_%u (the image has %s%s)",
              selection->capability, held, choice->entries.count > MAX_NAMED ? " and more" : "");
    return IMAGE_NO_CODE;
}

static enum image_status refuse(struct selection *selection, const struct choice *choice)
{
    selection->code->parts.count = 0;
    if (!choice->binary)
        return refuse_no_code(selection, choice);
    struct arena *arena = &selection->code->arena;
    const struct image_entry *other = best_entry(choice->entries, IMAGE_PTX, selection->capability);
    if (other)
        diag_fail(selection->diag,
                  IMAGE_NO_PTX_REASON " (the %s PTX is not the source of the %s code that runs)",
                  arch_name(arena, other), arch_name(arena, choice->binary));
    else
        diag_fail(selection->diag, IMAGE_NO_PTX_REASON);
    return IMAGE_NO_PTX;
}

/* With -rdc=true the linked fatbin has no PTX, but those that went into it may. */
static enum image_status add_unlinked(struct selection *selection, const void *const *fatbins)
{
    for (; *fatbins; fatbins++) {
        struct choice choice = choose(selection, *fatbins, IMAGE_UNSIZED);
        if (choice.binary && cubin_defines(&choice.cubin, DEVICE_RUNTIME_FUNCTION))
            selection->code->needs_device_runtime = true;
        else if (choice.entries.count > 0 && !add_parts(selection->code, &choice))
            return refuse(selection, &choice);
    }
    return IMAGE_OK;
}

static void select_code(void *context)
{
    struct selection *selection = context;
    struct image_code *code = selection->code;
    struct choice choice = choose(selection, selection->image, selection->size);
    code->has_cubin = choice.binary != NULL;
    if (code->has_cubin)
        cubin_list_symbols(&code->arena, &choice.cubin, code);

    if (selection->inputs) {
        selection->status = add_unlinked(selection, selection->inputs);
        if (code->parts.count > 0 || (selection->status != IMAGE_OK && !code->has_cubin))
            return;
    }
    selection->status = add_parts(code, &choice) ? IMAGE_OK : refuse(selection, &choice);
}

enum image_status image_select(const void *image, size_t size, unsigned capability, struct image_code *code,
                               struct diag *diag)
{
    struct fatbin_wrapper wrapper;
    bool is_wrapped =
        image_identify(image, size) == IMAGE_WRAPPER && fatbin_unwrap(image, size, &wrapper, NULL);
    return image_select_linked(image, size, is_wrapped ? wrapper.unlinked : NULL, capability, code, diag);
}

enum image_status image_select_linked(const void *image, size_t size, const void *const *inputs,
                                      unsigned capability, struct image_code *code, struct diag *diag)
{
    *code = (struct image_code){0};
    struct selection selection = {image, size, inputs, capability, code, diag, IMAGE_INVALID};
    if (arena_run(&code->arena, select_code, &selection, diag))
        return selection.status;
    image_code_release(code);
    return IMAGE_INVALID;
}

void image_code_release(struct image_code *code)
{
    arena_release(&code->arena);
    *code = (struct image_code){0};
}

const struct image_kernel *image_find_kernel(const struct image_code *code, const char *name)
{
    for (uint32_t i = 0; i < code->kernels.count; i++)
        if (same_text(code->kernels.items[i].name, name))
            return &code->kernels.items[i];
    return NULL;
}
