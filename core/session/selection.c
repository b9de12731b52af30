#include "core/session/selection.h"

#include "core/session/finding.h"
#include "core/session/names.h"

#include <fnmatch.h>

bool kernel_list_valid(const char *list)
{
    bool any = false;
    for (struct word glob; word_list_next(&list, &glob); any = true)
        if (word_take_mark(&glob, '!') && !glob.length)
            return false;
    return any;
}

static bool glob_matches(struct word glob, struct word name)
{
    AUTO_FREE char *pattern = strndup(glob.start, glob.length);
    AUTO_FREE char *string = strndup(name.start, name.length);
    /* A name pasted from a report may have brackets, which mean something else in a glob. */
    return pattern && string && (word_is(name, pattern) || fnmatch(pattern, string, FNM_CASEFOLD) == 0);
}

static bool glob_matches_kernel(struct word glob, const char *symbol, const char *demangled)
{
    struct name_parts parts = name_parts(demangled);
    struct word names[] = {word_of(symbol), word_of(demangled), parts.instance, parts.qualified, parts.bare};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (glob_matches(glob, names[i]))
            return true;
    return false;
}

bool name_glob_matches(const char *glob, const char *demangled)
{
    return glob_matches_kernel(word_of(glob), demangled, demangled);
}

bool kernel_list_selects(const char *list, const char *symbol)
{
    if (!list)
        return true;
    AUTO_FREE char *demangled = demangle(symbol);
    bool only_excludes = true, included = false;
    for (struct word glob; word_list_next(&list, &glob);) {
        bool excludes = word_take_mark(&glob, '!');
        bool matches = glob_matches_kernel(glob, symbol, demangled ? demangled : symbol);
        if (excludes && matches)
            return false;
        only_excludes &= excludes;
        included |= matches;
    }
    return included || only_excludes;
}

bool kernel_list_names_any(const char *list)
{
    for (struct word glob; list && word_list_next(&list, &glob);)
        if (!word_take_mark(&glob, '!'))
            return true;
    return false;
}

char *kernel_list_demangle(const char *list)
{
    struct text out = {0};
    for (struct word glob; word_list_next(&list, &glob);) {
        bool excludes = word_take_mark(&glob, '!');
        AUTO_FREE char *symbol = strndup(glob.start, glob.length);
        AUTO_FREE char *demangled = symbol ? demangle(symbol) : NULL;
        out.failed |= !demangled;
        text_format(&out, "%s%s%s", out.length ? "," : "", excludes ? "!" : "", demangled ? demangled : "");
    }
    return text_take(&out);
}

static bool parse_range(struct word range, uint64_t *first, uint64_t *last)
{
    const char *end = range.start + range.length, *dash = memchr(range.start, '-', range.length);
    struct word from = dash ? word_trimmed((struct word){range.start, dash - range.start}) : range;
    struct word to = dash ? word_trimmed((struct word){dash + 1, end - dash - 1}) : range;
    *last = UINT64_MAX;
    return word_number(from, first) && (!to.length || word_number(to, last)) && *first && *first <= *last;
}

bool launch_list_valid(const char *list)
{
    bool any = false;
    uint64_t first, last;
    for (struct word range; word_list_next(&list, &range); any = true)
        if (!parse_range(range, &first, &last))
            return false;
    return any;
}

bool launch_list_selects(const char *list, uint64_t launch)
{
    if (!list)
        return true;
    uint64_t first, last;
    for (struct word range; word_list_next(&list, &range);)
        if (parse_range(range, &first, &last) && first <= launch && launch <= last)
            return true;
    return false;
}

bool kind_list_valid(const char *list)
{
    bool any = false;
    for (struct word word; word_list_next(&list, &word); any = true) {
        enum finding_kind kind = 0;
        while (kind < FINDING_KIND_COUNT && !word_is(word, finding_kind_name(kind)))
            kind++;
        if (kind == FINDING_KIND_COUNT)
            return false;
    }
    return any;
}

bool kind_list_selects(const char *list, const char *kind)
{
    if (!list)
        return true;
    for (struct word word; word_list_next(&list, &word);)
        if (word_is(word, kind))
            return true;
    return false;
}

void kind_list_add_choices(struct text *out)
{
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        text_format(out, "%s%s", kind ? ", " : "", finding_kind_name(kind));
}
