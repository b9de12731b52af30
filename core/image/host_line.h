/* The source line of an address in a program or library for the host. */
#pragma once

#include "core/base/util.h"

struct host_line {
    char *file; /* for the caller to free; NULL if the line is not known */
    uint32_t line;
};

/* `address` is as the file has it. This reads through the file's line table, and knows nothing of inlining.
 */
struct host_line host_line_in_file(const char *path, uint64_t address);
