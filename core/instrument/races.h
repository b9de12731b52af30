/* The race check's pass. It calls the helpers of core/device/race.cuh at accesses and at synchronisations. */
#pragma once

#include "core/instrument/pass.h"

/* Runs before the bounds pass, whose regions must not have calls added to them. */
void races_add_calls(struct pass *pass);
/* Once all functions are done. Gives whether the helpers need to be told of variables. */
bool races_start_thread(struct pass *kernel);
