/* The operands that instructions take. The parser accepts any. */
#pragma once

#include "core/ptx/instr.h"

/* A letter for each operand, in lower case if it may be left out:
 *   T, S  the instruction's first type, and its second    R, Q  the same, but a wider register will do
 *   W     the first type, doubled by .wide                U, P  a 32-bit integer, and a predicate
 *   A     an address                                      X     anything
 * NULL for an instruction whose forms are too many for that. */
const char *ptx_signature(const struct ptx_stmt *instr);
/* No form of the instruction has fewer. */
uint32_t ptx_least_operands(const struct ptx_stmt *instr);
