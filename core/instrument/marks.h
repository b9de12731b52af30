/* The quick way for `init`: reads and sets the marks of init.cuh in line. A read that finds any mark missing
 * fails its region's test, and the helper then goes through the accesses in their order. */
#pragma once

#include "core/instrument/bounds.h"

struct marks;

struct marks *marks_new(struct pass *pass);
/* Whether every access of the region that has marks can go this way. */
bool marks_are_quick(struct marks *marks, const struct region *region);
/* Follows the test of the bounds, whose predicate it adds to. */
void marks_emit(struct marks *marks, const struct region *region, struct ptx_operand fails);
