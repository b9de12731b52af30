#include "core/record/choice.h"

#include "core/session/selection.h"
#include "core/session/word_list.h"

#include <stdio.h>

enum { LONGEST_RANGE = 64 };

/* With a `launch` of 0, whether the item is a range at all. */
static bool is_range_with(struct word item, uint64_t launch)
{
    char range[LONGEST_RANGE];
    return snprintf(range, sizeof range, "%.*s", (int)item.length, item.start) < LONGEST_RANGE &&
           launch_list_valid(range) && (!launch || launch_list_selects(range, launch));
}

bool record_list_valid(const char *list)
{
    bool has_any = false;
    for (struct word item; word_list_next(&list, &item); has_any = true)
        if (!word_is(item, "error") && !is_range_with(item, 0))
            return false;
    return has_any;
}

bool record_list_has_error(const char *list)
{
    for (struct word item; word_list_next(&list, &item);)
        if (word_is(item, "error"))
            return true;
    return false;
}

bool record_list_selects(const char *list, uint64_t launch)
{
    for (struct word item; word_list_next(&list, &item);)
        if (is_range_with(item, launch))
            return true;
    return false;
}
