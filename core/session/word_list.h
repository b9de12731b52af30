/* Pieces of an option's value, found without copying. */
#pragma once

#include "core/base/util.h"

struct word {
    const char *start;
    size_t length;
};

struct word word_of(const char *string);
struct word word_trimmed(struct word word);
/* Ignores case. */
bool word_is(struct word word, const char *spelling);
/* Removes `mark` and the blanks after it from the front, if it is there. */
bool word_take_mark(struct word *word, char mark);
/* Decimal digits only. */
bool word_number(struct word word, uint64_t *number);

/* Takes the next item off a list that commas or semicolons divide, skipping empty ones. A comma inside
 * brackets, as in `scale(float*, int)`, divides nothing. Returns false at the end. */
bool word_list_next(const char **list, struct word *item);
