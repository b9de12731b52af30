/* One kernel's clones, with those of the functions that it calls. */
#pragma once

#include "core/base/text.h"
#include "core/instrument/pass.h"
#include "core/instrument/survey.h"

/* Adds them to `out`, and fills in `plan`. */
void kernel_add_clones(struct rewrite *rewrite, const struct kernel_request *request,
                       const struct survey *survey, struct kernel_plan *plan, struct text *out);
