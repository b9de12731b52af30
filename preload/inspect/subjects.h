/* The buffers that the inspector follows. All of this needs the state lock. */
#pragma once

#include "core/inspect/ledger.h"
#include "core/memory/allocation.h"

#include <stdatomic.h>

enum attention { ATTENTION_AS_LISTED, ATTENTION_WATCHED, ATTENTION_UNWATCHED };

/* An allocation or a block; or a part of one, which the program has declared. */
struct subject {
    struct allocation owner; /* a copy, with its own name */
    uint64_t base;
    struct layout declared;
    enum attention attention;
    bool is_singled_out; /* a call has named it */
    struct buffer_record *record;

    uint32_t scans_in_flight;
    bool has_stream;
    unsigned long long stream;         /* that of the oldest of those */
    bool is_shared;                    /* since then, work in another stream may have written it */
    bool is_onset_weak[TROUBLE_KINDS]; /* so a better suspect replaces it */

    struct subject *next_part; /* of the same owner */
    struct subject_key {
        uint64_t number, base;
    } key;
    UT_hash_handle hh;
};

/* Whether any buffer has been watched. It needs no lock. */
extern atomic_bool subjects_are_watched;

/* The allocation or block that a pointer is in; NULL for none, or for the space between a pool's blocks. */
struct allocation *subjects_owner_at(uint64_t pointer);
/* The first of an allocation's, which is at its start; NULL if it has none yet. */
struct subject *subjects_of(const struct allocation *owner);
/* Makes it if need be. NULL when memory runs out. It lasts until the state lock is released, or for as long
 * as it has a scan in flight. */
struct subject *subject_get(const struct allocation *owner, uint64_t base);

bool subjects_are_listed(const struct allocation *owner);
/* The items of GPUDBG_INSPECT that have chosen a buffer so far; see buffer_list_matches(). */
uint64_t subjects_matched_items(void);

bool subject_is_live(const struct subject *subject);
/* As declared, else as kernels have used its owner. It also brings the record's names up to date. */
struct layout subject_layout(struct subject *subject, const struct allocation *owner);
