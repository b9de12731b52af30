/* Takes records from a ring of print_layout.h, and words them as findings. */
#pragma once

#include "core/instrument/plan.h"
#include "core/session/finding.h"

/* `record` lasts until this returns. All `words` of it are there, but nothing else has been checked. */
typedef void print_taker(const struct print_header *record, void *context);

/* Shows each sealed record once, oldest first, and frees the room of those before the first unsealed one. It
 * stops at that one unless `is_thorough`: a thread that is killed leaves its record unsealed for good. */
void print_ring_drain(uint64_t *ring, uint64_t words, uint64_t *consumed, bool is_thorough, print_taker *take,
                      void *context);

/* The site that made the record; NULL if its numbers are not ones that the kernel could have written. */
const struct site *print_record_site(const struct print_header *record, const struct kernel_plan *plan);
/* For a record that has a site. Fills in all but the host's stack and the time. False if its entry is cut. */
bool print_record_describe(const struct print_header *record, const struct kernel_plan *plan,
                           struct finding *finding);
