/* Decides whether an access that landed in another allocation is an overrun. Its pointer may have been meant
 * to start outside its buffer, as a 1-based one is, or one that is shifted for global indices. */
#pragma once

#include "preload/kernel.h"

static inline bool crossing_is_unsure(const struct device_event *event)
{
    return event->outcome == OUTCOME_MAYBE_CROSSED || event->outcome == OUTCOME_MAYBE_SHIFTED;
}

/* Gives OUTCOME_CROSSED or OUTCOME_MAYBE_CROSSED; or OUTCOME_COUNT while the launch may yet show more.
 * `sites` are the kernel's, or NULL to decide without them. Needs the state lock. */
enum outcome crossing_judge(const struct device_event *event, const struct kernel_plan *plan,
                            const struct device_site *sites);
