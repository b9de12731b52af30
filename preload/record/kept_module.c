#include "preload/record/kept_module.h"

#include "core/image/fatbin.h"
#include "preload/links.h"

#include <dlfcn.h>
#include <errno.h>

struct keeping {
    struct kept_module *module;
    const void *image;
    size_t size;
    const struct load *load;
};

static void keep_image(struct kept_module *module, const void *image, size_t size, bool stays_loaded)
{
    struct image_bytes bytes;
    struct diag diag;
    if (!image_measure(image, size, &bytes, &diag))
        arena_fail(&module->arena, 0, 0, "gpudbg cannot read its module: %s", diag.message);
    void *kept = stays_loaded ? (void *)bytes.data
                              : arena_string(&module->arena, (const char *)bytes.data, bytes.size);
    VEC_PUSH(&module->arena, module->images, (struct blob){kept, bytes.size});
}

static void keep_images(void *context)
{
    const struct keeping *keeping = context;
    const struct load *load = keeping->load;
    const struct link *link = link_that_made(keeping->image, keeping->size);
    struct fatbin_wrapper wrapper = {0};
    Dl_info object;
    /* A runtime registers gigabytes of these, which are part of the executable or a library. */
    bool stays_loaded = image_identify(keeping->image, keeping->size) == IMAGE_WRAPPER &&
                        fatbin_unwrap(keeping->image, keeping->size, &wrapper, NULL) &&
                        dladdr(wrapper.fatbin, &object);
    keep_image(keeping->module, keeping->image, keeping->size, stays_loaded);
    const void *const *inputs = link           ? link->inputs.images.items
                                : load->inputs ? load->inputs
                                               : wrapper.unlinked;
    for (; inputs && *inputs; inputs++)
        keep_image(keeping->module, *inputs, IMAGE_UNSIZED, stays_loaded);
    if (link)
        keeping->module->choices = link->choices;
    else
        jit_choose(&keeping->module->choices, load->jit.count, load->jit.options, load->jit.values);
}

struct kept_module *kept_module_new(const struct load *load, bool is_closed)
{
    struct kept_module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    AUTO_TEXT struct text file = {0};
    if (is_closed)
        diag_fail(&module->failure, CLOSED_LIBRARY_REASON);
    else if (load->path && !text_add_file(&file, load->path))
        diag_fail(&module->failure, "gpudbg cannot read %s: %s", load->path, strerror(errno));
    else
        arena_run(&module->arena, keep_images,
                  &(struct keeping){module, load->path ? text_string(&file) : load->image,
                                    load->path ? file.length : IMAGE_UNSIZED, load},
                  &module->failure);
    return module;
}

void kept_module_free(struct kept_module *module)
{
    if (module)
        arena_release(&module->arena);
    free(module);
}

const void *const *linked_inputs(struct arena *arena, const struct blob *images, uint32_t count)
{
    const void **inputs = count > 1 ? ARENA_ARRAY(arena, const void *, count) : NULL;
    for (uint32_t i = 1; i < count; i++)
        inputs[i - 1] = images[i].data;
    return inputs;
}

struct listing {
    struct kept_module *module;
    unsigned capability;
    struct source source;
};

static void add_variable(struct kept_module *module, const char *name)
{
    VEC_PUSH(&module->arena, module->variables, arena_string(&module->arena, name, strlen(name)));
}

static void list_variables(void *context)
{
    struct listing *listing = context;
    struct kept_module *module = listing->module;
    struct source *source = &listing->source;
    const struct blob *images = module->images.items;
    bool has_ptx =
        source_open(source, images->data, images->size,
                    linked_inputs(&module->arena, images, module->images.count), listing->capability, NULL);
    if (has_ptx && source_is_stateless(source))
        return;
    if (!has_ptx || !source_parse(source, NULL)) {
        VEC_EACH (name, source->code.variables)
            add_variable(module, *name);
        return;
    }
    VEC_EACH (symbol, source->module->variables)
        if ((*symbol)->variable->space == PTX_GLOBAL || (*symbol)->variable->space == PTX_CONST)
            add_variable(module, (*symbol)->name);
}

bool kept_module_list_variables(struct kept_module *module, unsigned capability, struct diag *diag)
{
    if (!module->has_listed_variables && !module->failure.message[0]) {
        struct listing listing = {module, .capability = capability};
        module->has_listed_variables = arena_run(&module->arena, list_variables, &listing, &module->failure);
        source_release(&listing.source);
    }
    return module->has_listed_variables || diag_fail(diag, "%s", module->failure.message);
}
