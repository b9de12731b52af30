#include "core/load/link_inputs.h"

struct addition {
    struct link_inputs *inputs;
    struct image_bytes file;
};

static void keep(struct link_inputs *inputs, struct image_bytes image)
{
    VEC_PUSH(&inputs->arena, inputs->images,
             arena_string(&inputs->arena, (const char *)image.data, image.size));
    VEC_PUSH(&inputs->arena, inputs->images, NULL);
    inputs->images.count--;
    inputs->bytes += image.size;
}

static void add(void *context)
{
    struct addition *addition = context;
    struct image_bytes file = addition->file, image;
    struct diag diag;
    if (image_identify(file.data, file.size) == IMAGE_UNKNOWN && file.size != IMAGE_UNSIZED)
        while (image_next_fatbin(&file, &image))
            keep(addition->inputs, image);
    else if (image_measure(file.data, file.size, &image, &diag))
        keep(addition->inputs, image);
    else
        arena_fail(&addition->inputs->arena, 0, 0, "%s", diag.message);
}

void link_inputs_add(struct link_inputs *inputs, const void *data, size_t size)
{
    struct diag diag;
    if (!arena_run(&inputs->arena, add, &(struct addition){inputs, {data, size}}, &diag))
        diag_fail(&inputs->failure, "gpudbg cannot read what it was linked from: %s", diag.message);
}

void link_inputs_release(struct link_inputs *inputs)
{
    arena_release(&inputs->arena);
    *inputs = (struct link_inputs){0};
}
