/* The check of barriers and collectives. */
#pragma once

#include "core/instrument/sync_points.h"

/* Needs `uses`, and the kernel's pass to come before those of its functions. Gives whether it may have
 * changed the function. */
bool sync_add_checks(struct pass *pass);

/* For sync.c: follows what shuffles read from inactive lanes. */
void sync_follow_shuffles(struct pass *pass);

static inline struct ptx_operand sync_add_site(struct pass *pass, const struct ptx_stmt *instr)
{
    return ptx_int(pass_add_site(pass, instr, (struct site){.kind = SITE_SYNC, .argument = -1}));
}
