/* A variable in global or constant memory may be declared inside a function. It exists once all the same, so
 * it must move out before the function can have clones. */
#pragma once

#include "core/ptx/ir.h"

bool ptx_has_inner_globals(const struct ptx_module *module);
/* A new module with those variables at module scope, and every instruction on the line that it was on. NULL,
 * with the cause in `diag`, on failure. */
struct ptx_module *ptx_hoist_globals(const struct ptx_module *module, struct diag *diag);
