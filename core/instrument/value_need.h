/* The condition under which a loaded value can come to matter, in terms of what is known at the load.
 *
 * In `v = row[min(i, n - 1)]; ... if (i < n) row[i] = f(v);` that is `i < n`, whatever loops, barriers and
 * shuffles lie between. A condition that cannot be known so early is taken to hold. */
#pragma once

#include "core/instrument/value_use.h"
#include "core/ptx/values.h"

struct value_needs *value_needs_find(struct value_use *use, const struct ptx_dataflow *data);
/* The other bound: a condition that cannot be known is taken to fail, and a value that goes to shared memory
 * to be dropped there. A shuffle's operand matters if its own lane wants the result. */
struct value_needs *value_needs_find_sure(struct value_use *use, const struct ptx_dataflow *data);
/* For one of the load's results. NULL if it never matters. */
const struct need *value_need_of(const struct value_needs *needs, const struct ptx_stmt *load,
                                 const struct ptx_operand *result);
bool value_needs_are_equal(const struct need *a, const struct need *b);
/* False if the value may be dropped for a reason that is not known at the load, but that taint.h can follow.
 */
bool value_need_is_exact(struct value_needs *needs, const struct need *need, const struct ptx_stmt *load);
/* Gives a predicate, with code at the cursor, which is before the load. It has no symbol for always. */
struct ptx_operand value_need_emit(struct value_needs *needs, const struct need *need,
                                   const struct ptx_stmt *load);
