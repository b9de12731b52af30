/* Writing from inside someone else's process, which a closed pipe or a file size limit must not kill. */
#pragma once

#include "core/base/util.h"

/* Writes all of `bytes`, in one call if the system takes them, and raises neither SIGPIPE nor SIGXFSZ.
 * Returns 0, or the errno of the failure. */
int quiet_write(int descriptor, const char *bytes, size_t length);
