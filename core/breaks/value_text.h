/* A hit's values in words. */
#pragma once

#include "core/base/text.h"
#include "core/instrument/plan.h"
#include "core/session/finding.h"

/* A float gets the fewest digits that give its bits back. `bytes` counts only for an unknown type, which is
 * shown in hexadecimal, and then as each thing that it may be. */
void text_add_element(struct text *out, uint64_t bits, enum element_type type, uint32_t bytes);
/* It is left out when memory runs out. */
void finding_add_value(struct finding *finding, const struct probe_value *shown, uint64_t bits);
