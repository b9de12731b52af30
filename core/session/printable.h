/* Text that came from a user's program, file or environment, made safe to show on a terminal. */
#pragma once

#include "core/base/text.h"

/* The length of the well-formed UTF-8 character that `string` starts with, or 0. */
size_t utf8_decode(const char *string, uint32_t *code_point);

/* Adds `string`, with control characters and malformed UTF-8 spelled \xNN. */
void text_add_printable(struct text *text, const char *string);
/* The same, but with "..." in place of what follows the first `limit` characters. */
void text_add_printable_up_to(struct text *text, const char *string, size_t limit);
