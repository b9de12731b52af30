/* The list that chooses buffers: `all`, numbers such as `#3`, and globs for names. NULL chooses none. */
#pragma once

#include "core/base/text.h"

bool buffer_list_valid(const char *list);
/* A bit for each item that matches; the 64th and later ones share the last. `name` may be NULL. */
uint64_t buffer_list_matches(const char *list, uint64_t number, const char *name);
/* Adds the items, other than `all`, that have no bit in `matched`. */
void buffer_list_add_unmatched(struct text *out, const char *list, uint64_t matched);
