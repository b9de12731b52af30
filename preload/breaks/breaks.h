/* What the rest of the preload tells breakpoints and watchpoints. Each takes the locks that it needs, unless
 * it says otherwise. */
#pragma once

#include "preload/launch.h"
#include "preload/memory/transfer.h"

struct probe_set;

/* These two act on all points, and work before the first CUDA call. */
void breakpoints_set_enabled(bool is_enabled);
void breakpoints_clear(void);

/* ---- twins.c. A kernel has a twin, with clones of its own, for each set of probes that it has needed. ----
 */

/* The twin that the enabled points call for, or the kernel itself. */
struct kernel *breaks_choose_kernel(struct kernel *kernel);
/* For a module that is about to be replaced, and so cannot change later. The caller frees it; NULL for none.
 */
struct probe_set *breaks_lasting_probes(void);
/* Changes whenever the choice may. */
uint64_t breaks_generation(void);

/* ---- channel.c ---- */

/* Gives a launch its table, if it needs one, and gives whether that changed. */
bool breaks_refresh_launch(struct checked_launch *launch);
bool breaks_lack_table(const struct checked_launch *launch);
/* With NULL, in every context. Needs the device lock. */
void breaks_read_counts(const struct context *context, bool is_last);
/* These two need the state lock, and make no CUDA call. */
void breaks_take_hits(void);
void breaks_end_context(const struct context *context);

/* ---- launches.c ---- */

/* One launch, or one replay of a graph. */
struct passage {
    CUstream stream;
    struct timer *timer;
    struct timed *timed;
    bool may_hit;
};

/* Just before the program's call. */
struct passage passage_start(CUstream stream);
/* Just after it, for each launch that it has made. */
void passage_add(struct passage *passage, const struct checked_launch *launch,
                 const struct launch_record *record, bool is_clone);
/* Last of all, since it may pause the process. */
void passage_finish(struct passage *passage);

/* ---- transfers.c ---- */

/* Around the program's call. The first may come several times, and the second may pause the process. */
void breaks_begin_transfer(const struct call *call, const struct transfer *transfer, CUstream stream);
void breaks_end_transfers(bool were_sent);
/* Gives whether it touches a watched range. */
bool breaks_note_graph_transfer(const struct transfer *transfer);

/* ---- hits.c and pause.c ---- */

/* The device has caught up with something. It may pause the process. */
void breaks_synchronised(void);
/* Says which points could never have been hit. Needs the state lock. */
void breaks_end_process(void);
