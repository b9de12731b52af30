#include "core/session/call_groups.h"

#include "core/session/word_list.h"

#include <ctype.h>
#include <limits.h>

enum call_group call_group_of(const char *name)
{
    /* The first that the name contains. */
    static const struct {
        const char *part;
        enum call_group group;
    } parts[] = {
        {"cuLaunch", CALLS_LAUNCH}, {"cuGraphLaunch", CALLS_LAUNCH}, {"cuGraphics", CALLS_MEMORY},
        {"cuGraph", CALLS_GRAPH},   {"Capture", CALLS_GRAPH},        {"Synchronize", CALLS_SYNC},
        {"Query", CALLS_SYNC},      {"Memcpy", CALLS_COPY},          {"Memset", CALLS_COPY},
        {"Decompress", CALLS_COPY}, {"cuStream", CALLS_STREAM},      {"cuEvent", CALLS_STREAM},
        {"Mem", CALLS_MEMORY},      {"Array", CALLS_MEMORY},         {"cuPointer", CALLS_MEMORY},
        {"cuModule", CALLS_MODULE}, {"cuLibrary", CALLS_MODULE},     {"cuLink", CALLS_MODULE},
        {"cuFunc", CALLS_MODULE},   {"cuKernel", CALLS_MODULE},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i].part))
            return parts[i].group;
    return CALLS_CONTEXT;
}

static bool read_item(struct word item, unsigned *bits)
{
    static const struct {
        const char *name;
        unsigned bits;
    } names[] = {
#define X(name, spelling, bit) {spelling, bit},
        CALL_GROUPS(X)
#undef X
            {"all", UINT_MAX},
        {"none", 0},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *bits = names[i].bits;
        if (word_is(item, names[i].name))
            return true;
    }
    if (!item.length || !isdigit((unsigned char)*item.start))
        return false;
    char *end;
    unsigned long long number =
        strtoull(item.start, &end, item.length > 1 && tolower(item.start[1]) == 'x' ? 16 : 10);
    *bits = number;
    return end == item.start + item.length && number <= UINT_MAX;
}

bool call_mask_parse(const char *list, unsigned *mask)
{
    unsigned chosen = 0, bits;
    bool is_first = true;
    for (struct word item; word_list_next(&list, &item); is_first = false) {
        bool is_removed = word_take_mark(&item, '-');
        if (!read_item(item, &bits))
            return false;
        chosen = is_removed ? (is_first ? UINT_MAX : chosen) & ~bits : chosen | bits;
    }
    if (!is_first)
        *mask = chosen;
    return !is_first;
}

bool call_mask_valid(const char *list)
{
    return call_mask_parse(list, &(unsigned){0});
}
