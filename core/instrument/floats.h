/* NaN and Inf checks: one is reported if it gets out, to memory or to a conversion. */
#pragma once

#include "core/instrument/float_flow.h"

void floats_add_checks(struct pass *pass);

/* float_origin.c: gives each tracked register another that holds its origin, and returns them by register. */
struct ptx_symbol **floats_carry_origins(const struct float_flow *flow);
