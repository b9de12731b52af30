/* Colour for the lines of text_lines.h. */
#pragma once

#include "core/base/text.h"

/* Whether it is a terminal, and neither NO_COLOR nor TERM speaks against colour. */
bool wants_colour(int descriptor);
/* Adds whole lines, with escapes around the words that say how grave each is. */
void text_add_coloured(struct text *out, const char *lines);
