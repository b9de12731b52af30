/* The log's name: %p is the process id, %h the host, %q{VAR} an environment variable, %% a percent sign. */
#pragma once

#include "core/base/util.h"

bool log_path_valid(const char *pattern);
/* The name for this process, which the caller frees. NULL for a bad pattern, or when memory runs out. */
char *log_path_expand(const char *pattern);
