/* Excerpts from the user's source files. */
#pragma once

#include "core/base/util.h"

/* The start of a line (from 1) without the blanks around it, for the caller to free. NULL if it is blank or
 * cannot be read. */
char *source_line(const char *path, uint32_t line);
/* Up to `count` lines as they are, but for tabs and the ends of long ones, each with a newline. NULL if there
 * is none. */
char *source_lines(const char *path, uint32_t first, uint32_t count);
