#include "core/session/checks.h"

#include "core/session/word_list.h"

static const struct check_name {
    const char *name;
    unsigned bits;
} check_names[] = {
    {"bounds", CHECK_BOUNDS}, {"nan", CHECK_NAN},   {"inf", CHECK_INF},   {"race", CHECK_RACE},
    {"init", CHECK_INIT},     {"sync", CHECK_SYNC}, {"leak", CHECK_LEAK},
};

static const struct check_name *find_check(struct word word)
{
    static const struct check_name all = {"all", CHECKS_ALL};
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        if (word_is(word, check_names[i].name))
            return &check_names[i];
    return word_is(word, all.name) ? &all : NULL;
}

bool checks_parse(const char *list, unsigned *checks)
{
    unsigned chosen = 0;
    bool first = true;
    for (struct word item; word_list_next(&list, &item); first = false) {
        if (word_is(item, "none")) {
            chosen = 0;
            continue;
        }
        bool removed = word_take_mark(&item, '-');
        const struct check_name *check = find_check(item);
        if (!check)
            return false;
        /* "-inf" alone must not mean that nothing is checked. */
        if (removed && first)
            checks_parse(DEFAULT_CHECKS, &chosen);
        chosen = removed ? chosen & ~check->bits : chosen | check->bits;
    }
    if (!first)
        *checks = chosen;
    return !first;
}

void checks_format(struct text *out, unsigned checks)
{
    size_t start = out->length;
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        if (checks & check_names[i].bits)
            text_format(out, "%s%s", out->length > start ? "," : "", check_names[i].name);
    if (!checks)
        text_add(out, "none");
}
