/* Writes one process's records to a log, each as soon as it is given.
 *
 * Other processes may be adding to the same file. One writer is for one thread at a time, and one
 * process: after fork() the child frees it and makes its own. A failure is returned in `diag`, which may be
 * NULL, as a printable line that names the file; a later call tries again. */
#pragma once

#include "core/base/diag.h"
#include "core/inspect/ledger.h"
#include "core/report/encode.h"
#include "core/report/in_flight.h"
#include "core/session/finding.h"

/* Touches no file. `checks` is the mask that the session record shows. NULL when memory runs out. */
struct log_writer *log_writer_new(const char *path, unsigned checks);
void log_writer_free(struct log_writer *log);

/* Opens the file and writes the session record, unless that is done. */
bool log_start(struct log_writer *log, struct diag *diag);
/* The path as it was given, once the log has been started; NULL before. */
const char *log_started_path(const struct log_writer *log);
/* Where it is or would be, whatever the current folder has become. */
const char *log_absolute_path(const struct log_writer *log);

/* These two start the log if need be. A later buffer with the same id replaces the earlier. */
bool log_write_buffer(struct log_writer *log, const struct buffer_record *buffer, struct diag *diag);
bool log_write_inspection_gaps(struct log_writer *log, const struct inspection_gaps *gaps, struct diag *diag);

/* Starts the log if need be, and takes over `members`. */
bool log_write_record(struct log_writer *log, const char *type, struct encoder members, struct diag *diag);

/* Removes the file if it holds only this writer's records, and is then as if it had not been started. */
void log_withdraw(struct log_writer *log);

/* Starts the log if need be. A later finding with the same id replaces the earlier. */
bool log_write_finding(struct log_writer *log, const struct finding *finding, struct diag *diag);

/* These do nothing, successfully, in a log that has not been started. */
bool log_write_count(struct log_writer *log, const struct finding *finding, struct diag *diag);
/* Its severity and remark have changed. */
bool log_write_revision(struct log_writer *log, const struct finding *finding, struct diag *diag);
bool log_write_coverage(struct log_writer *log, const struct coverage *coverage, struct diag *diag);
/* Rewrites its line, so the log does not grow. A pipe, which cannot be rewritten, gets a line now and then.
 */
bool log_write_in_flight(struct log_writer *log, const struct in_flight *in_flight, struct diag *diag);
bool log_write_end(struct log_writer *log, struct diag *diag);
