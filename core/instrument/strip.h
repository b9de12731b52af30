/* From an instrumented module back to the original. */
#pragma once

#include "core/base/text.h"

/* Adds the mark that ends the original text. `prefix` starts the names of all that follows. */
void strip_add_mark(struct text *out, const char *prefix);
/* How much of `ptx` is the original: all of it, unless it was instrumented. `ptx[length]` must be NUL. */
size_t strip_original_length(const char *ptx, size_t length);
