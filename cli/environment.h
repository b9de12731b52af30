/* The environment that a checked program runs in. Each function complains before it returns false. */
#pragma once

#include "core/base/text.h"

#define PRELOAD_FILE "libgpudbg.so"

bool set_variable(const char *name, const char *value);

bool environment_add_preload(void);
bool environment_add_simulator(void);
/* Asks each framework to keep its kernels' PTX, unless the user has said otherwise. */
bool environment_add_framework_switches(void);

void environment_list_framework_switches(struct text *out);
/* The caller frees these. NULL, having complained, if the library is not there. */
char *environment_preload_folder(void);
char *environment_simulator_folder(void);
