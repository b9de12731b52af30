/* A plan as bytes, which only the build that wrote them can read. */
#pragma once

#include "core/base/text.h"
#include "core/instrument/plan.h"

bool plan_to_bytes(const struct plan *plan, struct text *bytes);
/* Release the plan either way. */
bool plan_from_bytes(struct plan *plan, const struct text *bytes);
