/* What besides its shape decides how a launch runs: into a recording, and out again. */
#pragma once

#include "core/record/recording.h"
#include "preload/compile.h"

enum { MAX_LAUNCH_ATTRIBUTES = 4 };

/* Needs a running arena. */
void settings_record(struct recording *recording, const struct jit_choices *choices, CUfunction function,
                     const CUlaunchConfig *config, bool is_cooperative);
/* These two fill `attributes`, and give how many there are. */
unsigned settings_of_node(CUgraphNode node, CUlaunchAttribute *attributes);
unsigned settings_for_launch(const struct recording *recording, CUlaunchAttribute *attributes);

struct jit_choices settings_for_load(const struct recording *recording);
/* What the driver refuses is left as it is: the launch then says so, if it matters. */
void settings_apply_to_context(const struct recording *recording);
void settings_apply_to_function(const struct recording *recording, CUfunction function);
