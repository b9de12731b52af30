#include "core/session/word_list.h"

#include <ctype.h>
#include <strings.h>

struct word word_of(const char *string)
{
    return (struct word){string, strlen(string)};
}

struct word word_trimmed(struct word word)
{
    while (word.length && isspace((unsigned char)word.start[0]))
        word.start++, word.length--;
    while (word.length && isspace((unsigned char)word.start[word.length - 1]))
        word.length--;
    return word;
}

bool word_is(struct word word, const char *spelling)
{
    return strlen(spelling) == word.length && strncasecmp(word.start, spelling, word.length) == 0;
}

bool word_take_mark(struct word *word, char mark)
{
    if (!word->length || word->start[0] != mark)
        return false;
    *word = word_trimmed((struct word){word->start + 1, word->length - 1});
    return true;
}

bool word_number(struct word word, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (!isdigit((unsigned char)word.start[i]) || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, word.start[i] - '0', number))
            return false;
    }
    return word.length > 0;
}

static const char *item_end(const char *at)
{
    for (size_t depth = 0; *at && *at != ';' && (*at != ',' || depth); at++) {
        if (strchr("(<[", *at))
            depth++;
        else if (depth && strchr(")>]", *at))
            depth--;
    }
    return at;
}

bool word_list_next(const char **list, struct word *item)
{
    while (**list) {
        const char *end = item_end(*list);
        *item = word_trimmed((struct word){*list, end - *list});
        *list = *end ? end + 1 : end;
        if (item->length)
            return true;
    }
    return false;
}
