/* The source variables of a module that was built with -G, from the DWARF that its PTX spells out. */
#pragma once

#include "core/device/elements.h"
#include "core/ptx/ir.h"

/* Where a variable is, between two labels. It has an entry for each stretch. */
struct source_variable {
    const char *name;
    const char *holder; /* a register, or a parameter */
    const char *from, *to;
    enum element_type type; /* unknown for anything but a number or a pointer */
};

typedef VEC(struct source_variable) source_variables;

/* Inner scopes come after the outer ones. What cannot be read is left out. Needs `arena` running. */
source_variables debug_info_read(struct arena *arena, const struct ptx_module *module);
