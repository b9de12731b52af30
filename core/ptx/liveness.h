/* Which registers hold a value that may still be read. */
#pragma once

#include "core/ptx/flow.h"

/* `live` holds those after `instr`, and lasts for the call. It may add statements next to `instr`. */
typedef void ptx_live_visitor(struct ptx_stmt *instr, const ptx_symbols *live, void *context);

/* Visits each instruction, a block at a time and backwards. So that the time stays linear, it gives false and
 * visits nothing if more than `most` registers are live at the end of a block. */
bool ptx_visit_live(struct arena *arena, const struct ptx_flow *flow, const struct ptx_uses *uses,
                    uint32_t most, ptx_live_visitor *visit, void *context);
