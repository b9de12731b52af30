/* Which values are provably the same in all the threads of a warp, or of a block, that reach an instruction.
 * A value that a thread-dependent jump chose is not, even if each choice is a constant. */
#pragma once

#include "core/ptx/values.h"

/* Each promises more than the one before. */
enum ptx_uniformity { PTX_VARYING, PTX_WARP_UNIFORM, PTX_BLOCK_UNIFORM };

struct ptx_uniform {
    const struct ptx_dataflow *data;
    uint8_t *values; /* an enum ptx_uniformity, by a value's index */
};

struct ptx_uniform *ptx_find_uniform(struct arena *arena, const struct ptx_dataflow *data);
/* Of a register or special register that `instr` reads, such as its guard; NULL is uniform. */
enum ptx_uniformity ptx_uniformity_of(const struct ptx_uniform *uniform, const struct ptx_stmt *instr,
                                      const struct ptx_symbol *symbol);
/* Of everything that `instr` reads. For a jump, that is of where it goes. */
enum ptx_uniformity ptx_uniformity_of_reads(const struct ptx_uniform *uniform, struct ptx_stmt *instr);
