/* Works round a fault of ptxas 13.0.
 *
 * ptxas turns tests of the single bits of one register into an instruction that sets seven predicates at
 * once. Among votes and calls it can then find no predicate free, and gives up with C7600. CUB's radix sort
 * is such code, once a check has added a call. */
#pragma once

#include "core/ptx/builder.h"
#include "core/ptx/uses.h"

/* Where a vote is on one bit, makes that bit's mask a value that ptxas does not know. */
void ptx_hide_voted_bits(struct ptx_builder *builder, const struct ptx_uses *uses);
