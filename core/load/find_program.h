/* Where programs are. The caller frees each result, which is NULL if there is no such program. */
#pragma once

#include "core/session/options.h"

char *find_on_path(const char *name);
/* The assembler for PTX that the driver cannot compile. */
char *find_ptxas(const struct options *options);
