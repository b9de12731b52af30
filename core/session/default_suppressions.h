/* The rules of default.suppressions, for what libraries do on purpose. */
#pragma once

#include "core/session/suppressions.h"

/* Leaves `defaults` empty if memory runs out. */
void default_suppressions_load(struct suppressions *defaults);
/* Whether a rule is for the kernel with this demangled name. */
bool default_suppressions_name(const struct suppressions *defaults, const char *kernel);
bool default_suppressions_take(struct suppressions *defaults, const struct finding *finding);
