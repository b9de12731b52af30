/* What a kernel does with each pointer among its arguments, for the buffer inspector. */
#pragma once

#include "core/instrument/pass.h"

/* Adds a function's accesses to the plan's `uses` and `has_other_writes`. Needs pass->uses. */
void argument_uses_note(struct pass *pass);
