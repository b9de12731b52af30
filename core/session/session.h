/* One process's findings and coverage: merges them, logs them as they come, and words them for stderr.
 * It is for one thread at a time. */
#pragma once

#include "core/base/text.h"
#include "core/inspect/ledger.h"
#include "core/report/encode.h"
#include "core/report/in_flight.h"
#include "core/session/finding.h"
#include "core/session/options.h"

/* Gets whole lines, which are printable. */
typedef void session_output(const char *lines);

/* `options` must outlive it. NULL when memory runs out. */
struct session *session_new(const struct options *options, session_output *output);
void session_free(struct session *session);
/* Nanoseconds since session_new(). */
uint64_t session_time(const struct session *session);

/* The process has used CUDA. Opens a log that the user named, so that it is there even if nothing is found.
 */
void session_start_log(struct session *session);
/* Absolute; NULL if there is to be no log. */
const char *session_log_path(const struct session *session);

/* NULL if no finding has this key yet. */
struct finding *session_find(struct session *session, const char *key);
/* Takes over `finding`, gives it an id, a time and a count of 0, and logs it as seen once. One that is
 * suppressed becomes a note that only session_find() knows of. NULL when memory runs out. */
struct finding *session_add(struct session *session, const char *key, struct finding finding);
void session_count(struct session *session, struct finding *finding, uint64_t more);
void session_add_blocks(struct session *session, struct finding *finding, struct block_map blocks);
/* Whether a rule may match a finding in the kernel with this demangled name. */
bool session_may_suppress(const struct session *session, const char *kernel);
/* Replaces its remark, in the log too. */
void session_revise(struct session *session, struct finding *finding, const char *remark);
/* Findings that `is_allowed` says yes to are notes. It is NULL at first. */
void session_set_allowance(struct session *session, bool (*is_allowed)(const struct finding *));
/* From now on session_find() knows none of the alarms so far, nor those that were allowed. */
void session_forget_repeats(struct session *session);
/* In the order that they were added: the first for NULL, and NULL after the last. */
const struct finding *session_next(const struct session *session, const struct finding *finding);
/* Counts the findings of one launch, or of all for 0. */
struct tally session_tally(const struct session *session, uint64_t launch);

/* Takes over `members`. */
void session_log_record(struct session *session, const char *type, struct encoder members);
/* Replaces the earlier record. A log that is there only because of `starts_log` goes when that does. */
void session_log_in_flight(struct session *session, const struct in_flight *in_flight, bool starts_log);
bool session_has_log(const struct session *session);
void session_log_buffer(struct session *session, const struct buffer_record *buffer);
void session_log_inspection_gaps(struct session *session, const struct inspection_gaps *gaps);

/* Takes over a print, which is never merged, shown or counted. It waits for something to start the log. */
void session_add_print(struct session *session, struct finding print);
void session_drop_prints(struct session *session, uint64_t count, bool is_per_thread);
/* Starts the log for prints that wait. If the run ends with no finding, such a log is removed again. */
void session_save_prints(struct session *session);

/* `gap` is why the launch was not fully checked, or NULL. `change` is 1, or -1 to take a launch back. */
void session_count_launch(struct session *session, const char *kernel, const char *gap, bool partial,
                          int change);

/* Shows the findings that have not been shown, and are at least this old. */
void session_show(struct session *session, uint64_t age_ns);
/* Brings the log's counts up to date, less often the longer the run. */
void session_checkpoint(struct session *session);
/* The process may be about to end with no warning: writes and shows all that has waited. */
void session_flush(struct session *session);
/* For a process that is ending. If not, it says so. `gpudbg run` judges its own demand, over all processes.
 */
bool session_meets_required_share(const struct session *session);
/* Completes the log, and shows what is left and the summary. */
void session_end(struct session *session);
