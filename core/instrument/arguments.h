/* Which pointer arguments and variables a kernel reads and writes through, and as what type. */
#pragma once

#include "core/instrument/pass.h"

/* Adds what this function does to the plan. Needs pass->uses. */
void arguments_note_uses(struct pass *pass);
