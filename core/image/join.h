/* Links separately compiled PTX modules into one. */
#pragma once

#include "core/image/image.h"

/* `joined` lives in `arena`, and needs nothing of `parts`. It has no .loc lines, but its `locations` and
 * `written_lines` say where each instruction came from. */
bool image_join(struct arena *arena, const struct image_part *parts, size_t count, struct image_part *joined,
                struct diag *diag);
