/* Excerpts from the user's source files. */
#pragma once

#include "core/base/util.h"

/* The start of a line (from 1) without the blanks around it, for the caller to free. NULL if it is blank or
 * cannot be read. */
char *source_line(const char *path, uint32_t line);
