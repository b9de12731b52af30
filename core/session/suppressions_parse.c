#include "core/session/selection.h"
#include "core/session/suppressions.h"
#include "core/session/word_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define BLANKS " \t"

enum { LONGEST_QUOTE = 40 };

static const char *const field_names[RULE_FIELDS] = {"kind",     "kernel",  "file",     "line",
                                                     "function", "message", "argument", "also"};

static int quoted_length(size_t length)
{
    return length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE;
}

static const char *parse_escape(const char *at, struct text *value)
{
    if (at[1] == '\\' || at[1] == '"') {
        text_append(value, at + 1, 1);
        return at + 2;
    }
    bool is_hex = at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
    long byte = is_hex ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0;
    text_format(value, "%c", byte ? (int)byte : '\\');
    return at + (byte ? 4 : 1);
}

/* value: a run of anything but blanks, or text in quotes. Gives what follows, or NULL for an open quote. */
static const char *parse_value(const char *at, struct text *value)
{
    if (*at != '"' && *at != '\'') {
        size_t length = strcspn(at, BLANKS);
        text_append(value, at, length);
        return at + length;
    }
    char quote = *at++;
    while (*at && *at != quote) {
        if (*at == '\\')
            at = parse_escape(at, value);
        else
            text_append(value, at++, 1);
    }
    return *at ? at + 1 : NULL;
}

static bool check_kinds(const char *list, struct diag *diag)
{
    AUTO_TEXT struct text known = {0};
    kind_list_add_choices(&known);
    if (!kind_list_valid(list))
        return diag_fail(diag, "kind=%.*s: expected some of %s", LONGEST_QUOTE, list, text_string(&known));
    return !kind_list_selects(list, finding_kind_name(FINDING_PRINTF)) ||
           diag_fail(diag, "prints cannot be suppressed; GPUDBG_PRINT_BUFFER=0 keeps them out of the log");
}

bool place_list_next(const char **list, struct word *file, uint64_t *line)
{
    if (!**list)
        return false;
    size_t length = strcspn(*list, ",");
    const char *colon = memrchr(*list, ':', length), *end = *list + length;
    *file = word_trimmed((struct word){*list, colon ? colon - *list : 0});
    if (!colon || !file->length ||
        !word_number(word_trimmed((struct word){colon + 1, end - colon - 1}), line))
        *line = 0;
    *list = end + (*end == ',');
    return true;
}

static bool check_places(const char *list, struct diag *diag)
{
    struct word file;
    uint64_t line;
    for (const char *rest = list; place_list_next(&rest, &file, &line);)
        if (!line)
            return diag_fail(diag, "also=%.*s: expected places such as a.cu:12,b.cuh:40", LONGEST_QUOTE,
                             list);
    return true;
}

static bool check_value(enum rule_field field, const char *value, bool is_quoted, struct diag *diag)
{
    if (!*value)
        return diag_fail(diag, "%s= has no value", field_names[field]);
    /* Such a rule would match nothing, and nobody could see why. */
    if (!is_quoted && (starts_with(value, "\u201C") || starts_with(value, "\u2018")))
        return diag_fail(diag, "%s= has a typographic quote: use \"", field_names[field]);
    if (field == RULE_LINE && !launch_list_valid(value))
        return diag_fail(diag, "line=%.*s: expected numbers from 1 and ranges, such as 12,40-45",
                         LONGEST_QUOTE, value);
    if (field == RULE_ARGUMENT && !word_number(word_of(value), &(uint64_t){0}))
        return diag_fail(diag, "argument=%.*s: expected a number from 0", LONGEST_QUOTE, value);
    if (field == RULE_ALSO)
        return check_places(value, diag);
    return field != RULE_KIND || check_kinds(value, diag);
}

/* field: name '=' value */
static bool parse_field(const char **cursor, struct suppression *rule, struct diag *diag)
{
    struct word name = {*cursor, strcspn(*cursor, "=" BLANKS)};
    enum rule_field field = 0;
    while (field < RULE_FIELDS && !word_is(name, field_names[field]))
        field++;
    const char *at = name.start + name.length;
    at += strspn(at, BLANKS);
    if (field == RULE_FIELDS || *at != '=')
        return diag_fail(diag,
                         "expected kind=, kernel=, file=, line=, function=, message=, argument= or also=, "
                         "not '%.*s'; a value "
                         "with blanks needs quotes",
                         quoted_length(strcspn(name.start, BLANKS)), name.start);
    if (rule->fields[field])
        return diag_fail(diag, "%s= is there twice; each rule takes a line of its own", field_names[field]);
    /* In `kernel= file=a.cu` the value is missing; in `kernel = scale` it is not. */
    bool is_spaced = at > name.start + name.length;
    at++;
    at += is_spaced ? strspn(at, BLANKS) : 0;
    AUTO_TEXT struct text value = {0};
    if (!(*cursor = parse_value(at, &value)))
        return diag_fail(diag, "the quote after %s= is not closed", field_names[field]);
    if (!value.failed && !check_value(field, text_string(&value), *at == '"' || *at == '\'', diag))
        return false;
    rule->fields[field] = text_take(&value);
    return rule->fields[field] || diag_fail(diag, "out of memory");
}

/* rule: field+ ['#' comment] */
static bool parse_rule(const char *line, struct suppression *rule, struct diag *diag)
{
    const char *end = line;
    for (const char *at = line; *at && *at != '#'; at = end + strspn(end, BLANKS)) {
        if (!parse_field(&at, rule, diag))
            return false;
        end = at;
    }
    if (rule->fields[RULE_LINE] && !rule->fields[RULE_FILE])
        return diag_fail(diag, "line= needs file=");
    return (rule->text = strndup(line, end - line)) || diag_fail(diag, "out of memory");
}

/* header: 'gpudbg-suppressions' version ['#' comment] */
static bool parse_header(const char *line, struct diag *diag)
{
    line += strlen(SUPPRESSIONS_FORMAT);
    uint64_t version;
    if (!word_number(word_trimmed((struct word){line, strcspn(line, "#")}), &version) || !version)
        return diag_fail(diag, "expected '" SUPPRESSIONS_FORMAT " %d'", SUPPRESSIONS_VERSION);
    return version <= SUPPRESSIONS_VERSION ||
           diag_fail(diag,
                     "the file has format version %llu and this gpudbg reads version %d: use a newer one",
                     (unsigned long long)version, SUPPRESSIONS_VERSION);
}

static bool parse_line(struct suppressions *all, struct word whole, uint32_t number, struct diag *diag)
{
    if (whole.length > SUPPRESSION_MOST_BYTES)
        return diag_fail(diag, "the line is longer than %d bytes", SUPPRESSION_MOST_BYTES);
    whole = word_trimmed(whole);
    AUTO_FREE char *copy = strndup(whole.start, whole.length);
    if (!copy)
        return diag_fail(diag, "out of memory");
    /* On any line, since files may have been joined. */
    const char *line = copy + (starts_with(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    line += strspn(line, BLANKS);
    if (!*line || *line == '#')
        return true;
    if (strncasecmp(line, SUPPRESSIONS_FORMAT, strlen(SUPPRESSIONS_FORMAT)) == 0)
        return parse_header(line, diag);
    if (*line == '{' || *line == '<')
        return diag_fail(diag, "not gpudbg's suppressions: `gpudbg report --write-suppressions` writes some");
    bool is_full = !(all->count & (all->count - 1));
    struct suppression *rules =
        is_full ? reallocarray(all->rules, 2 * all->count + 1, sizeof *rules) : all->rules;
    if (!rules)
        return diag_fail(diag, "out of memory");
    all->rules = rules;
    rules[all->count] = (struct suppression){.line = number};
    return parse_rule(line, &rules[all->count++], diag);
}

bool suppressions_parse(struct suppressions *suppressions, const char *bytes, size_t length,
                        struct diag *diag)
{
    suppressions_release(suppressions);
    *diag = (struct diag){0};
    if (length > (size_t)SUPPRESSIONS_MOST_MIB << 20)
        return diag_fail(diag, "it is larger than %d MiB", SUPPRESSIONS_MOST_MIB);
    if (length && memchr(bytes, '\0', length))
        return diag_fail(diag, "it is binary or UTF-16: save it as UTF-8 text");
    uint32_t number = 1;
    for (size_t start = 0, end; start < length; start = end + 1, number++) {
        for (end = start; end < length && bytes[end] != '\n' && bytes[end] != '\r';)
            end++;
        if (!parse_line(suppressions, (struct word){bytes + start, end - start}, number, diag)) {
            diag->line = number;
            suppressions_release(suppressions);
            return false;
        }
        end += end + 1 < length && bytes[end] == '\r' && bytes[end + 1] == '\n';
    }
    return true;
}

bool suppressions_load(struct suppressions *suppressions, const char *path, struct diag *diag)
{
    suppressions_release(suppressions);
    *diag = (struct diag){0};
    size_t room = ((size_t)SUPPRESSIONS_MOST_MIB << 20) + 1;
    AUTO_FREE char *bytes = malloc(room);
    FILE *file = bytes ? fopen(path, "rbe") : NULL;
    size_t length = file ? fread(bytes, 1, room, file) : 0;
    bool is_read = file && !ferror(file);
    int error = errno;
    if (file)
        fclose(file);
    if (!is_read)
        return diag_fail(diag, "%s", strerror(error));
    if (!suppressions_parse(suppressions, bytes, length, diag))
        return false;
    if ((suppressions->path = strdup(path)))
        return true;
    suppressions_release(suppressions);
    return diag_fail(diag, "out of memory");
}

void suppressions_release(struct suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->count; i++) {
        free(suppressions->rules[i].text);
        for (enum rule_field field = 0; field < RULE_FIELDS; field++)
            free(suppressions->rules[i].fields[field]);
    }
    free(suppressions->rules);
    free(suppressions->path);
    *suppressions = (struct suppressions){0};
}
