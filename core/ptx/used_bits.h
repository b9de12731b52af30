/* Which bits of each value can change what the function does. LLVM calls them the demanded bits. */
#pragma once

#include "core/ptx/values.h"

struct ptx_used_bits *ptx_find_used_bits(struct arena *arena, const struct ptx_dataflow *data);
/* A bit for each byte that the `ld` or `ldu` reads and the function uses, from the lowest address. */
uint32_t ptx_used_bytes(const struct ptx_used_bits *used, const struct ptx_stmt *load);
