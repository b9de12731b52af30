/* How many of a run's launches must be checked, in millionths of them. */
#pragma once

#include "core/base/text.h"

enum { SHARE_WHOLE = 1000000 };

/* From a percentage: "90", "99.5" or "100%". */
bool share_parse(const char *percentage, unsigned *share);
/* If too few were checked, adds a sentence that says so and gives true. No launches are too few. */
bool share_falls_short(struct text *why, unsigned required, uint64_t checked, uint64_t launches);
