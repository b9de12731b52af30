/* The lists that choose kernels and launches. NULL chooses everything. */
#pragma once

#include "core/base/text.h"

/* Globs, each tried on the mangled name, the demangled name and its shorter forms. One that starts with
 * '!' excludes. `symbol` is the name in the module. */
bool kernel_list_valid(const char *list);
bool kernel_list_selects(const char *list, const char *symbol);
/* Whether it has a glob that does not exclude. */
bool kernel_list_names_any(const char *list);

#define LEFT_OUT_REASON "GPUDBG_KERNELS leaves it out"

/* One such glob, without the '!'. */
bool name_glob_matches(const char *glob, const char *demangled);

/* The list with its mangled names demangled, for names that are known only that way. The caller frees it.
 * NULL when memory runs out. */
char *kernel_list_demangle(const char *list);

/* Numbers from 1 and ranges: "5,100-200,1000-". */
bool launch_list_valid(const char *list);
bool launch_list_selects(const char *list, uint64_t launch);

/* Kinds of finding: "oob,nan". */
bool kind_list_valid(const char *list);
bool kind_list_selects(const char *list, const char *kind);
/* Adds all that there are, for a message. */
void kind_list_add_choices(struct text *out);
