/* What a recording needs of a module, kept from its load. These need the device lock. */
#pragma once

#include "core/record/recording.h"
#include "preload/compile.h"

struct kept_module {
    struct arena arena;
    VEC(struct blob) images; /* as in a recording */
    struct jit_choices choices;
    VEC(const char *) variables;
    bool has_listed_variables;
    struct diag failure; /* why its launches cannot be recorded; else its message is empty */
};

/* NULL when memory runs out. */
struct kept_module *kept_module_new(const struct load *load, bool is_closed);
void kept_module_free(struct kept_module *module);
/* Fills in `variables`, the first time. */
bool kept_module_list_variables(struct kept_module *module, unsigned capability, struct diag *diag);

/* The images after the first, as source_open() takes them. Needs a running arena. */
const void *const *linked_inputs(struct arena *arena, const struct blob *images, uint32_t count);
