#include "core/breaks/spec.h"

#include "core/session/selection.h"
#include "core/session/word_list.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

static const char blanks[] = " \t\r\n";

/* Gives the text before the word `if`, and in `*condition` what is after it, or NULL. */
static struct word split_condition(const char *text, const char **condition)
{
    for (const char *at = text; *at; at++) {
        if (isspace((unsigned char)at[0]) && !strncasecmp(at + 1, "if", 2) && strchr(" \t\r\n(!%", at[3])) {
            *condition = at + 3;
            return word_trimmed((struct word){text, at - text});
        }
    }
    *condition = NULL;
    return word_trimmed(word_of(text));
}

static bool set_target(struct point_spec *spec, struct word word, struct diag *diag)
{
    word = word_trimmed(word);
    if (word.length > LONGEST_TARGET)
        return diag_fail(diag, "it is longer than %d characters", LONGEST_TARGET);
    memset(spec->target, 0, sizeof spec->target);
    memcpy(spec->target, word.start, word.length);
    return true;
}

static bool parse_duration(struct point_spec *spec, struct diag *diag)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    const char *at = spec->target;
    double value = 0, scale = 1;
    bool has_digit = false;
    for (bool in_fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !in_fraction); at++) {
        in_fraction |= *at == '.';
        if (*at == '.')
            continue;
        value = value * 10 + (*at - '0');
        scale *= in_fraction ? 10 : 1;
        has_digit = true;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double nanoseconds = value * units[i].nanoseconds / scale;
        if (has_digit && word_is(word_trimmed(word_of(at)), units[i].name) && nanoseconds < 0x1p63) {
            spec->nanoseconds = (uint64_t)nanoseconds;
            return true;
        }
    }
    return diag_fail(diag, "slower= takes a time in ns, us, ms or s, such as 5ms");
}

static bool parse_line(struct point_spec *spec, struct word place, struct diag *diag)
{
    const char *colon = memrchr(place.start, ':', place.length);
    uint64_t line = 0;
    if (!colon || colon == place.start)
        return diag_fail(diag, "it is no kind of breakpoint");
    if (!word_number(word_trimmed((struct word){colon + 1, place.start + place.length - colon - 1}), &line) ||
        !line || line > UINT32_MAX)
        return diag_fail(diag, "a line is a number from 1");
    struct word file = word_trimmed((struct word){place.start, colon - place.start});
    spec->line = line;
    spec->kind = word_is(file, "ptx") ? POINT_PTX : POINT_LINE;
    return spec->kind == POINT_PTX || set_target(spec, file, diag);
}

static bool parse_place(struct point_spec *spec, struct word place, struct diag *diag)
{
    const char *equals = memchr(place.start, '=', place.length);
    struct word key =
        equals ? word_trimmed((struct word){place.start, equals - place.start}) : (struct word){"", 0};
    spec->kind = word_is(place, "nonfinite") ? POINT_NONFINITE
                 : word_is(key, "kernel")    ? POINT_KERNEL
                 : word_is(key, "launch")    ? POINT_LAUNCH
                 : word_is(key, "slower")    ? POINT_SLOWER
                                             : POINT_LINE;
    if (spec->kind == POINT_NONFINITE)
        return true;
    if (spec->kind == POINT_LINE || !equals)
        return parse_line(spec, place, diag);
    if (!set_target(spec, (struct word){equals + 1, place.start + place.length - equals - 1}, diag))
        return false;
    if (spec->kind == POINT_KERNEL)
        return kernel_list_valid(spec->target) || diag_fail(diag, "kernel= takes a name or a glob");
    if (spec->kind == POINT_LAUNCH)
        return launch_list_valid(spec->target) || diag_fail(diag, "launch= takes numbers from 1, and ranges");
    return parse_duration(spec, diag);
}

bool breakpoint_parse(struct point_spec *spec, const char *text, struct diag *diag)
{
    const char *condition;
    memset(spec, 0, sizeof *spec);
    if (!parse_place(spec, split_condition(text, &condition), diag))
        return false;
    enum condition_scope scope = point_is_in_code(spec)          ? SCOPE_CODE
                                 : spec->kind == POINT_NONFINITE ? SCOPE_ACCESS
                                                                 : SCOPE_LAUNCH;
    return !condition || condition_parse(&spec->condition, condition, scope, diag);
}

bool spec_take_size(const char **at, uint64_t *size)
{
    static const char units[] = "KMG";
    const char *start = *at + strspn(*at, blanks);
    if (!isdigit((unsigned char)*start))
        return false;
    char *end;
    errno = 0;
    *size = strtoull(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (errno || (unit && __builtin_mul_overflow(*size, 1024ULL << 10 * (unit - units), size)))
        return false;
    end += unit != NULL;
    *at = end + strspn(end, blanks);
    return true;
}

static bool take_after(const char **at, char mark, uint64_t *size)
{
    if (**at != mark)
        return false;
    ++*at;
    return spec_take_size(at, size);
}

static bool parse_range(struct point_spec *spec, const char **at, struct diag *diag)
{
    if (**at != '#') {
        if (!spec_take_size(at, &spec->offset) || !take_after(at, '+', &spec->size))
            return diag_fail(diag, "a range is ADDRESS+SIZE, or starts with #");
    } else if (!take_after(at, '#', &spec->allocation) || !spec->allocation) {
        return diag_fail(diag, "allocations are numbered from 1");
    } else if (**at != '+') {
        return true;
    } else if (!take_after(at, '+', &spec->offset) || !take_after(at, '+', &spec->size)) {
        return diag_fail(diag, "part of an allocation needs both +OFFSET and +SIZE, in bytes");
    }
    if (spec->size > UINT64_MAX - spec->offset)
        return diag_fail(diag, "the range runs past the last address");
    return spec->size || diag_fail(diag, "the range is empty");
}

bool watchpoint_parse(struct point_spec *spec, const char *text, struct diag *diag)
{
    const char *condition, *at = spec->target;
    memset(spec, 0, sizeof *spec);
    spec->kind = POINT_WATCH;
    if (!set_target(spec, split_condition(text, &condition), diag) || !parse_range(spec, &at, diag))
        return false;
    struct word mode = word_of(at);
    spec->accesses = !mode.length                  ? PROBE_WRITES
                     : !word_take_mark(&mode, ':') ? 0
                     : word_is(mode, "r")          ? PROBE_READS
                     : word_is(mode, "w")          ? PROBE_WRITES
                     : word_is(mode, "rw")         ? PROBE_READS | PROBE_WRITES
                                                   : 0;
    if (!spec->accesses)
        return diag_fail(diag, "only :r, :w or :rw may follow the range");
    return !condition || condition_parse(&spec->condition, condition, SCOPE_ACCESS, diag);
}

char *spec_list_next(const char **list)
{
    *list += strspn(*list, "; \t\r\n");
    struct word item = {*list, strcspn(*list, ";")};
    *list += item.length;
    return item.length ? strndup(item.start, word_trimmed(item).length) : NULL;
}

/* Each of the two lists may have half of the points. */
static bool list_valid(const char *list, spec_parser *parse, struct diag *diag)
{
    for (unsigned count = 0;; count++) {
        AUTO_FREE char *item = spec_list_next(&list);
        struct point_spec spec;
        struct diag cause;
        if (!item)
            return true;
        if (count == MAX_POINTS / 2)
            return diag_fail(diag, "there are more than %d", MAX_POINTS / 2);
        if (!parse(&spec, item, &cause))
            return diag_fail(diag, "in `%.60s`, %s", item, cause.message);
    }
}

bool breakpoint_list_valid(const char *list, struct diag *diag)
{
    return list_valid(list, breakpoint_parse, diag);
}

bool watchpoint_list_valid(const char *list, struct diag *diag)
{
    return list_valid(list, watchpoint_parse, diag);
}

void probe_set_add(struct probe_set *set, uint32_t point, const struct point_spec *spec)
{
    set->flags |= spec->kind == POINT_NONFINITE ? PROBE_IS_NONFINITE : spec->accesses;
    if (!point_is_in_code(spec))
        return;
    struct stop *stop = &set->stops[set->count++];
    *stop = (struct stop){.point = point, .line = spec->line, .values = spec->condition.values};
    if (spec->kind == POINT_LINE)
        memcpy(stop->file, spec->target, sizeof stop->file);
}

static void add_list(struct probe_set *set, const char *list, spec_parser *parse)
{
    struct point_spec spec;
    uint32_t point = 0;
    for (char *item; list && (item = spec_list_next(&list)); free(item))
        if (parse(&spec, item, NULL))
            probe_set_add(set, ++point, &spec);
}

struct probe_set *probe_set_of_lists(const char *breakpoints, const char *watchpoints)
{
    struct probe_set *set = calloc(1, probe_set_size(MAX_POINTS));
    if (set) {
        add_list(set, breakpoints, breakpoint_parse);
        add_list(set, watchpoints, watchpoint_parse);
    }
    return set;
}
