/* The PTX modules in a file of any kind. */
#pragma once

#include "core/base/text.h"
#include "core/image/image.h"

struct input_module {
    struct image_part part;
    const char *origin; /* "for sm_90", and the source file where that is recorded */
};

struct input {
    const char *name; /* for messages */
    bool is_text;     /* the file is the one module */
    VEC(struct input_module) modules;
    struct text file;
    struct arena arena;
};

/* `-` is stdin. Returns false, having complained, unless there is a module. Release `input` either way. */
bool input_read(struct input *input, const char *path);
void input_release(struct input *input);
