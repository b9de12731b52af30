/* Which addresses are aligned whatever the data, so that they need no test for it. */
#pragma once

#include "core/instrument/roots.h"

struct alignments *alignments_find(struct roots *roots);
/* For an address whose root is an argument, the answer holds only if the argument is so aligned itself. */
bool alignment_is_known(const struct alignments *all, const struct ptx_operand *address, uint32_t alignment);
