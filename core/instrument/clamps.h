/* Tells whether an address has been clamped or wrapped in this thread, as `min(i, n - 1)`, `i < n ? i : 0`
 * and `i % n` are past the end. That is how a thread with no element of its own loads one to drop. */
#pragma once

#include "core/instrument/access.h"
#include "core/ptx/values.h"

struct clamps *clamps_new(struct pass *pass, const struct ptx_dataflow *data);
/* Gives a predicate, with code at the cursor, which is before the access. It has no symbol for never. */
struct ptx_operand clamps_emit_is_clamped(struct clamps *clamps, const struct access *access);
