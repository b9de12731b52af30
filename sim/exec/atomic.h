/* Read-modify-write, for the instructions that do it to one value or to many. */
#pragma once

#include "sim/exec/decode.h"

uint8_t take_atomic_mode(struct decoder *decoder);
/* Takes the operation into op.mode, and sets the op's types from the instruction's. */
void take_atomic_operation(struct decoder *decoder);
/* The bytes of one value: a packed pair counts as one. */
uint32_t atomic_size(const struct op *op);
/* Gives the old value. `x` has the instruction's operands. */
uint64_t atomic_update(const struct op *op, char *host, const uint64_t x[2], bool is_global, bool *changed);
