/* The environment that a checked program runs in. Each function complains before it returns false. */
#pragma once

#include "core/base/util.h"

bool set_variable(const char *name, const char *value);

bool environment_add_preload(void);
bool environment_add_simulator(void);
/* Asks each framework to keep its kernels' PTX, unless the user has said otherwise. */
bool environment_add_framework_switches(void);
