/* The logs that the arguments of `gpudbg report` stand for. */
#pragma once

#include "core/base/diag.h"

/* Gives false for a log that it could not read, having complained. */
typedef bool log_taker(void *context, const char *path);

/* Gives `take` the path, or if it is a folder, each log in it and below it. With `complains`, names the files
 * that look like logs and are not, and fails for a folder with no log. */
bool for_each_log(const char *path, bool complains, log_taker *take, void *context);

/* Returns false. */
bool complain_of_file(const char *path, const struct diag *diag);
