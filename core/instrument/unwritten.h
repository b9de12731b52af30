/* For `init`: follows what a read of unwritten memory gives, and reports the read only if that matters.
 *
 * A read whose value is bound to matter is judged at once, by its region's test. Any other is followed: the
 * test only finds it suspect, and its cold code gives the results their taints. A suspect value that is put
 * into shared memory leaves those bytes unwritten, with its origin beside them. */
#pragma once

#include "core/instrument/bounds.h"

/* Adds the code that follows values. Comes before the accesses are found. */
struct unwritten *unwritten_follow(struct pass *pass);
/* Sets ACCESS_IS_FOLLOWED. */
void unwritten_mark_accesses(const struct unwritten *unwritten, access_list accesses);
/* Before the region's test. */
void unwritten_start_region(struct unwritten *unwritten, const struct region *region);
/* After its close look, which has numbered the region's sites from `first_site`. */
void unwritten_emit_taints(struct unwritten *unwritten, const struct region *region, uint32_t first_site);
