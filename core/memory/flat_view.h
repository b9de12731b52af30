/* Keeps the table that kernels read in step with the layers: it has the innermost allocation at each address,
 * so one with blocks inside is there in pieces, and a pool not at all. For core/memory alone. */
#pragma once

#include "core/memory/allocations.h"

/* What lies in [base, end) has changed, for the launches after `changed_after`. Allocations that have left
 * the layers may be freed after this. */
void flat_view_redraw(struct allocations *all, uint64_t base, uint64_t end);
/* Only the properties of what lies there have changed. */
void flat_view_refresh(struct allocations *all, uint64_t base, uint64_t end);
