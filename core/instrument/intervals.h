/* Proves accesses inside their variable, as `table[x & 255]` is. */
#pragma once

#include "core/instrument/variables.h"

/* Needs pass->uses. */
bool interval_is_inside(const struct pass *pass, const struct ptx_operand *address, uint32_t size,
                        struct object object);
