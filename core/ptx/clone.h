/* A copy of a function, in the shape that passes need. */
#pragma once

#include "core/ptx/builder.h"

/* Makes builder->function a copy of `original`, called `name`.
 *
 * The copy has one scope, so that new code anywhere can name anything. It has no debug directives, no
 * unused labels and no register declarations. A value that lives within one block has a register to itself,
 * so hand-written code looks more like a compiler's. */
void ptx_clone_function(struct ptx_builder *builder, const struct ptx_function *original, const char *name);
/* The same, but each register is used just as the original's of the same index is. */
void ptx_copy_function(struct ptx_builder *builder, const struct ptx_function *original, const char *name);
