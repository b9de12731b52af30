/* Addresses that are a kernel's argument plus a scaled index. The launch passes limits for the index itself,
 * which is often narrower than the address, and often serves several arguments. */
#pragma once

#include "core/instrument/roots.h"

/* The address is the argument, plus `offset`, plus `index` shifted left. */
struct indexed {
    struct ptx_symbol *index; /* NULL if it has no such form */
    enum ptx_type type;       /* PTX_S32, PTX_U32 or PTX_S64 */
    unsigned shift;
    int64_t offset;
};

/* As things stand just before `at`. Needs pass->uses. */
struct indexed indexed_form(struct roots *roots, const struct root *argument, struct ptx_symbol *address,
                            const struct ptx_stmt *at);
