/* The lists that choose kernels and launches. NULL chooses everything. */
#pragma once

#include "core/base/util.h"

/* Globs, each tried on the mangled name, the demangled name and its shorter forms. One that starts with
 * '!' excludes. `symbol` is the name in the module. */
bool kernel_list_valid(const char *list);
bool kernel_list_selects(const char *list, const char *symbol);

/* Numbers from 1 and ranges: "5,100-200,1000-". */
bool launch_list_valid(const char *list);
bool launch_list_selects(const char *list, uint64_t launch);
