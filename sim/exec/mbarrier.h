/* What asynchronous copies need of an mbarrier. */
#pragma once

#include "sim/exec/decode.h"

/* Counts `bytes` as delivered at the mbarrier that `address` names. */
void mbarrier_complete_bytes(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                             uint64_t address, uint32_t bytes);
family_decoder decode_copy_arrival;
