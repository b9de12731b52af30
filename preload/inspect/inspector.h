/* What the rest of the preload tells the buffer inspector. Each takes the locks that it needs, unless it says
 * otherwise. */
#pragma once

#include "preload/launch.h"

struct scan;

/* The scans around one launch, or one replay of a graph. Start it with the first two members; the stream is
 * not capturing.
 */
struct inspection {
    CUstream stream;
    bool is_replay;
    CUcontext context;
    struct scan *scans; /* by subject */
    uint64_t last_launch;
    /* Those of its launches that may write to memory that they are not given. */
    struct suspects {
        uint64_t first, last; /* 0 for none */
        const char *kernel;   /* of the first */
    } roamers;
    const struct program *program; /* of the first of those */
};

/* While it is disabled, launches are not followed by scans. */
void inspector_set_enabled(bool is_enabled);

/* Call it while `launch` still has its arguments. `request` is NULL for a graph's node. */
void inspection_add_launch(struct inspection *inspection, const struct checked_launch *launch,
                           const struct request *request, uint64_t number);
/* These two go just before and after the program's call. */
void inspection_prepare(struct inspection *inspection);
void inspection_finish(struct inspection *inspection, bool was_launched);
/* Between those two: a copy or a fill in the graph writes there. */
void inspection_add_transfer(struct inspection *inspection, uint64_t address);

/* While it has scans in flight, it wants to know where the host's copies and fills are about to write. */
bool inspector_has_scans(void);
void inspector_note_transfer(uint64_t address, CUstream stream);
/* An allocation has been marked as freed. Once this returns, any scan of it is in a stream, where a free that
 * waits for the device waits for it too. */
void inspector_note_free(void);
/* The driver has destroyed a context, whose pinned memory is still there. */
void inspector_end_context(CUcontext context);

/* These two need the state lock, and make no CUDA call. */
void inspector_take_results(void);
void inspector_end_process(void);
