/* Keeps ptxas fusing the same multiplications and additions as in the original.
 *
 * ptxas fuses an unrounded product into its uses when all of them are additions or subtractions in its own
 * block. The checks cut blocks in two, so a product that ends up apart from its uses is moved next to them.
 */
#pragma once

#include "core/instrument/pass.h"

struct fusion {
    bool *is_fused; /* by register: a product, or a copy or negation of one */
    uint32_t count;
};

bool fusion_is_product(const struct ptx_stmt *instr);
/* A copy or a negation, which a product is fused through. */
bool fusion_is_relay(const struct ptx_stmt *instr);
/* Whether a product could be fused into, or through, this use of it. */
bool fusion_may_absorb(const struct ptx_stmt *instr);
/* Whether the register holds a product, or a copy or negation of one, that only sums read. */
bool fusion_may_fuse(const struct pass *pass, const struct ptx_symbol *reg);
/* Looking at an unrounded product would keep it from being fused. This gives a rounded twin to look at
 * instead, with code at the cursor. */
struct ptx_operand fusion_emit_twin(struct pass *pass, const struct ptx_stmt *product);
/* The register, or a twin that is made beside its write if it may be fused. It moves the cursor. */
struct ptx_symbol *fusion_look_at(struct pass *pass, struct ptx_symbol *reg);
/* For code that was assembled with --fmad=false, which the driver has no option for. */
void fusion_forbid(struct pass *pass);
/* Before any pass has changed the function. */
struct fusion fusion_find(struct pass *pass);
/* After the last new branch and label, and before any code is copied to the cold path. */
void fusion_restore(struct pass *pass, const struct fusion *fusion);
