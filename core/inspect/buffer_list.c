#include "core/inspect/buffer_list.h"

#include "core/session/word_list.h"

#include <fnmatch.h>

static uint64_t next_bit(uint64_t bit)
{
    return bit << 1 ? bit << 1 : bit;
}

bool buffer_list_valid(const char *list)
{
    bool has_any = false;
    uint64_t number;
    for (struct word item; word_list_next(&list, &item); has_any = true)
        if (word_take_mark(&item, '#') && (!word_number(item, &number) || !number))
            return false;
    return has_any;
}

static bool item_matches(struct word item, uint64_t number, const char *name)
{
    uint64_t wanted;
    if (word_is(item, "all"))
        return true;
    if (word_take_mark(&item, '#'))
        return word_number(item, &wanted) && wanted == number;
    if (!name)
        return false;
    AUTO_FREE char *glob = strndup(item.start, item.length);
    return word_is(item, name) || (glob && fnmatch(glob, name, FNM_CASEFOLD) == 0);
}

uint64_t buffer_list_matches(const char *list, uint64_t number, const char *name)
{
    uint64_t matches = 0, bit = 1;
    for (struct word item; list && word_list_next(&list, &item); bit = next_bit(bit))
        matches |= item_matches(item, number, name) ? bit : 0;
    return matches;
}

void buffer_list_add_unmatched(struct text *out, const char *list, uint64_t matched)
{
    uint64_t bit = 1;
    for (struct word item; list && word_list_next(&list, &item); bit = next_bit(bit))
        if (!(matched & bit) && !word_is(item, "all"))
            text_format(out, "%s%.*s", out->length ? ", " : "", (int)item.length, item.start);
}
