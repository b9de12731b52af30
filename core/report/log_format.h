/* What the log's writer and reader agree on. docs/log-format.md describes the records. */
#pragma once

#include "core/base/util.h"

#define LOG_FORMAT "gpudbg-log"

/* Raised only by a change that an older reader would misread. New members and record types are free. */
enum { LOG_VERSION = 1 };

/* The line of an in_flight record is filled up to this length with blanks, and rewritten in place. */
enum { LOG_SLOT_BYTES = 4096 };

/* Whether `line` is a session record as we write it, even one that was cut short. A brace alone is not
 * enough: that is how indented JSON starts. */
static inline bool log_starts_session(const char *line)
{
    static const char opening[] = "{\"type\":\"session\",\"format\":\"" LOG_FORMAT "\"";
    size_t length = strcspn(line, "\r\n");
    return length > 1 && strncmp(line, opening, length < strlen(opening) ? length : strlen(opening)) == 0;
}
