/* From an event of the race check to a finding. These are like their namesakes in events.h. */
#pragma once

#include "core/session/events.h"

bool race_event_is_sound(const struct device_event *event, const struct kernel_plan *plan);
bool race_is_error(const struct device_event *event);
/* The same for a pair of source lines, in either order. */
void race_add_key(struct text *key, const struct sighting *sighting);
struct finding race_describe(const struct sighting *sighting, const struct allocations *allocations,
                             const struct allocation **buffer);

/* What a fix must do, as a set of bits. Those of all a finding's events add up. */
unsigned race_needs(const struct sighting *sighting);
/* Names the other thread of the event, and a fix that meets all of `needs`. */
char *race_remark(const struct device_event *event, unsigned needs);
