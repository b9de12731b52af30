/* From what a check on the device saw, to a finding in the user's terms. */
#pragma once

#include "core/base/text.h"
#include "core/instrument/plan.h"
#include "core/memory/allocations.h"
#include "core/memory/tensors.h"
#include "core/session/finding.h"

struct sighting {
    struct device_event event;
    const struct kernel_plan *plan;
    bool has_faulted;        /* the context died of a bad address after an OUTCOME_UNKNOWN */
    bool follows_skip;       /* an access was skipped earlier in the same launch */
    bool follows_not_finite; /* the launch could read a NaN or an Inf that was reported before */
    struct tensors tensors;  /* the launch's arguments, if a framework has described them */
    const char *host_memory; /* the kind that its address is in, if it is in any */
};

/* Whether the event's numbers are ones that the kernel could have written. */
bool event_is_sound(const struct device_event *event, const struct kernel_plan *plan);
/* Adds text that is the same for sightings that are one finding, such as unrolled copies of an access. */
void sighting_add_key(struct text *key, const struct sighting *sighting,
                      const struct allocations *allocations);
/* Fills in all but the host stacks. `*buffer` is the allocation that it is about, or NULL. A string that
 * there was no memory for is left NULL. */
struct finding sighting_describe(const struct sighting *sighting, const struct allocations *allocations,
                                 const struct allocation **buffer);

/* For events.c and the files that word each kind. */

struct stack sighting_stack(const struct sighting *sighting);

static inline const struct site *sighting_site(const struct sighting *sighting)
{
    return &sighting->plan->sites.items[sighting->event.site];
}

static inline bool sighting_is_unverified(const struct sighting *sighting)
{
    return sighting->event.outcome == OUTCOME_UNKNOWN && !sighting->has_faulted;
}

const struct allocation *sighting_describe_access(struct finding *finding, const struct sighting *sighting,
                                                  const struct allocations *allocations);
/* Says only where the event's address lies. */
const struct allocation *sighting_describe_place(struct finding *finding, const struct sighting *sighting,
                                                 const struct allocations *allocations, bool is_global);
void sighting_add_sync_key(struct text *key, const struct sighting *sighting);
void sighting_describe_sync(struct finding *finding, const struct sighting *sighting);
void sighting_describe_float(struct finding *finding, const struct sighting *sighting,
                             const struct allocations *allocations);
