/* A warp-specialised kernel gives each role a budget of registers with `setmaxnreg`. ptxas compiles a
 * function for one budget. If it is called under two, ptxas fails or drops the `setmaxnreg`, so each budget
 * gets its own copy. */
#pragma once

#include "core/instrument/pass.h"

typedef VEC(struct ptx_function *) function_list;

bool budgets_are_set(const struct clones *clones);
void budgets_remove(const struct clones *clones);
/* Redirects the calls of a finished kernel, whose registers are not declared yet. `callees` has the functions
 * that were made for it, and gets the copies. */
void budgets_copy_callees(struct pass *kernel, function_list *callees);
