/* Which registers hold a value that may still be read. */
#pragma once

#include "core/ptx/flow.h"

/* `live` holds those after `instr`, and lasts for the call. It may add statements next to `instr`. */
typedef void ptx_live_visitor(struct ptx_stmt *instr, const ptx_symbols *live, void *context);

/* So that the time stays linear, it gives NULL if more than `most` registers are live at the end of some
 * block. */
struct ptx_liveness *ptx_find_liveness(struct arena *arena, const struct ptx_flow *flow,
                                       const struct ptx_uses *uses, uint32_t most);
/* Visits the block's instructions from the last, each with the registers that are live after it. */
void ptx_visit_live(struct ptx_liveness *walk, const struct ptx_block *block, ptx_live_visitor *visit,
                    void *context);
