/* gpudbg report --follow */
#pragma once

#include "core/report/report.h"

/* Prints lines of the text report. Gives false, having complained, if it cannot. */
typedef bool line_printer(const struct text *lines);

/* Reads the logs as they appear and grow, until every run in them has ended or the user interrupts. `print`,
 * which may be NULL, gets each finding as it comes. False, having complained, if a log was unreadable. */
bool follow_logs(struct report *report, char *const *paths, size_t count, line_printer *print);
