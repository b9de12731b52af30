/* NaN and Inf checks: one is reported if it gets out, to memory or to an integer. */
#pragma once

#include "core/instrument/pass.h"

void floats_add_checks(struct pass *pass);
