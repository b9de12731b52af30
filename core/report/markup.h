/* Users' text in XML and HTML. */
#pragma once

#include "core/base/text.h"

/* Adds `string` so that it is text, in an element or in a quoted attribute. Control characters and malformed
 * UTF-8 are spelled \xNN. `string` may be NULL. */
void text_add_markup(struct text *out, const char *string);
/* The same for lines that are printable already, with their newlines and tabs. Empties `lines`. */
void text_move_markup(struct text *out, struct text *lines);
