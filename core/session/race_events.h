/* From an event of the race check to a finding. These are like their namesakes in events.h. */
#pragma once

#include "core/session/events.h"

bool race_event_is_sound(const struct device_event *event, const struct kernel_plan *plan);
/* `checks_bounds` says that an access outside its buffer has a finding of its own, and is skipped. */
bool race_is_error(const struct sighting *sighting, const struct allocations *allocations,
                   bool checks_bounds);
/* The same for a pair of source lines, in either order. */
void race_add_key(struct text *key, const struct sighting *sighting);
struct finding race_describe(const struct sighting *sighting, const struct allocations *allocations,
                             bool is_error, const struct allocation **buffer);
