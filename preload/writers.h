/* Remembers what wrote where lately, to tell where a NaN in memory came from. Each needs the state lock. */
#pragma once

#include "preload/host_stack.h"
#include "preload/launch.h"

/* A copy or a fill of the host's. */
void writers_note_transfer(uint64_t address, uint64_t size, const struct host_stack *stack);
/* With NULL, a launch that may write anywhere. */
void writers_note_launch(const struct checked_launch *launch, uint64_t number);
/* A launch has stored a NaN or an Inf. */
void writers_note_not_finite(const struct instance *instance, const struct device_event *event);
/* Whether the launch could have read one that was reported. */
bool writers_may_have_fed(uint64_t launch);

struct writer_story {
    char *text;                     /* the caller frees it; NULL if nothing is known */
    const struct host_stack *stack; /* may be NULL */
};

/* Of what was at `address` when a launch read it. */
struct writer_story writers_tell(uint64_t address, uint64_t launch);
