/* The check of barriers and collectives. */
#pragma once

#include "core/instrument/sync_points.h"

/* Needs `uses`, and the kernel's pass to come before those of its functions. Gives whether it may have
 * changed the function. */
bool sync_add_checks(struct pass *pass);

/* For sync.c: follows what shuffles read from inactive lanes. */
void sync_follow_shuffles(struct pass *pass);

/* Likewise, for threads that skip a barrier. */
void sync_follow_joins(struct pass *pass);

/* Puts the cursor before `instr`, in code that runs only if that will. Gives the label for sync_end_before().
 */
struct ptx_symbol *sync_begin_before(struct ptx_builder *builder, struct ptx_stmt *instr);
void sync_end_before(struct ptx_builder *builder, struct ptx_symbol *past);
bool sync_ends_thread(const struct pass *pass, const struct ptx_stmt *instr);
uint32_t sync_mix(uint32_t hash, uint32_t value);

static inline struct ptx_operand sync_add_site(struct pass *pass, const struct ptx_stmt *instr)
{
    return ptx_int(pass_add_site(pass, instr, (struct site){.kind = SITE_SYNC, .argument = -1}));
}
