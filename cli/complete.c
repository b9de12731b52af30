/* Answers the shells' completion scripts, from the option table and the text of --help.
 *
 * It is given the words after `gpudbg`, up to the one being typed. It prints `files`, or `program N` if the
 * Nth of them starts another command line, or `words` and then one a line, each perhaps with a tab and what
 * it means. */
#include "cli/cli.h"
#include "core/session/option_table.h"

#include <ctype.h>

#define COMMAND_MARK "\n  gpudbg "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz-"

struct span {
    const char *start;
    size_t length;
};

struct completion {
    const char *command, *tool;
    const char *typed;
    int kept; /* of `typed`: the items of a list that are finished */
    struct text words;
};

static bool span_is(struct span span, const char *text)
{
    return strlen(text) == span.length && strncmp(span.start, text, span.length) == 0;
}

static void offer(struct completion *completion, struct span word, const char *meaning)
{
    AUTO_TEXT struct text line = {0};
    text_format(&line, "\n%.*s%.*s\t", completion->kept, completion->typed, (int)word.length, word.start);
    if (line.failed || !starts_with(line.data + 1, completion->typed) ||
        strstr(text_string(&completion->words), line.data))
        return;
    text_add(&completion->words, line.data);
    for (; *meaning && !starts_with(meaning, ". ") && !starts_with(meaning, ": "); meaning++)
        text_append(&completion->words, meaning, *meaning != '`' && !same_text(meaning, "."));
}

/* Takes the first word from `a|b|c`. */
static struct span next_choice(struct span *choices)
{
    size_t length = strcspn(choices->start, "|");
    struct span word = {choices->start, length < choices->length ? length : choices->length};
    size_t taken = word.length + (word.length < choices->length);
    *choices = (struct span){choices->start + taken, choices->length - taken};
    return word;
}

static void offer_choices(struct completion *completion, struct span choices)
{
    while (choices.length)
        offer(completion, next_choice(&choices), "");
}

/* ---- The usage text ---- */

/* What `gpudbg ptx extract|instrument FILE` and the lines under it say. */
struct section {
    struct span command, tools;
    const char *end;
};

static struct span word_at(const char *start)
{
    return (struct span){start, strcspn(start, " ,]\n")};
}

/* `section` starts as all zeroes. */
static bool next_section(struct section *section)
{
    const char *start = strstr(section->end ? section->end : usage_text, COMMAND_MARK);
    if (!start)
        return false;
    section->command = word_at(start + strlen(COMMAND_MARK));
    const char *rest = section->command.start + section->command.length + 1;
    section->tools = islower((unsigned char)*rest) ? word_at(rest) : (struct span){rest, 0};
    section->end = strstr(rest, COMMAND_MARK);
    if (!section->end)
        section->end = strchr(rest, '\n');
    return true;
}

static bool applies(const struct section *section, const struct completion *completion)
{
    bool has_tool = !section->tools.length;
    for (struct span tools = section->tools; tools.length && completion->tool;)
        has_tool |= span_is(next_choice(&tools), completion->tool);
    return has_tool && span_is(section->command, completion->command);
}

static bool find_section(const struct completion *completion, struct section *section)
{
    for (*section = (struct section){0}; next_section(section);)
        if (applies(section, completion))
            return true;
    return false;
}

/* `flag` starts as all zeroes. */
static bool next_flag(const struct section *section, struct span *flag)
{
    do {
        flag->start = strstr(flag->start ? flag->start + flag->length : section->command.start, "--");
        flag->length = flag->start ? strspn(flag->start, NAME_LETTERS) : 0;
    } while (flag->length == 2);
    return flag->start && flag->start < section->end;
}

static bool takes_option_table(const struct completion *completion)
{
    return !same_text(completion->command, "report") && !same_text(completion->command, "ptx");
}

/* As in `a|b` or `FILE`; empty if the flag takes none. */
static struct span values_of(const struct completion *completion, struct span wanted)
{
    struct section section;
    bool is_found = find_section(completion, &section);
    for (struct span flag = {0}; is_found && next_flag(&section, &flag);) {
        struct span values = word_at(flag.start + flag.length + (flag.start[flag.length] == ' '));
        if (flag.length == wanted.length && strncmp(flag.start, wanted.start, flag.length) == 0 &&
            (isupper((unsigned char)*values.start) || memchr(values.start, '|', values.length)))
            return values;
    }
    const struct option_row *option = option_by_flag(wanted.start, wanted.length);
    return option ? word_at(option->values) : (struct span){"", 0};
}

/* ---- What can come next ---- */

static void offer_commands(struct completion *completion)
{
    for (struct section section = {0}; next_section(&section);)
        if (!completion->command)
            offer(completion, section.command, "");
        else if (span_is(section.command, completion->command))
            offer_choices(completion, section.tools);
    if (!completion->command)
        offer(completion, word_at("--version"), "");
}

static void offer_flags(struct completion *completion)
{
    bool has_table = takes_option_table(completion);
    for (const struct option_row *option = option_table; has_table && option->name; option++) {
        AUTO_TEXT struct text flag = {0};
        option_add_flag(&flag, option);
        offer(completion, word_at(text_string(&flag)), option->help);
    }
    struct section section;
    bool is_found = find_section(completion, &section);
    for (struct span flag = {0}; is_found && next_flag(&section, &flag);)
        offer(completion, flag, "");
    offer(completion, word_at("--help"), "");
}

/* The plain words that an option's help quotes, and that it takes. */
static void offer_quoted(struct completion *completion, const struct option_row *option)
{
    for (const char *at = option->help; (at = strchr(at, '`')); at = strchr(at + 1, '`') + 1) {
        struct span word = {at + 1, strspn(at + 1, NAME_LETTERS)};
        AUTO_FREE char *value = word.start[word.length] == '`' ? strndup(word.start, word.length) : NULL;
        AUTO_TEXT struct text remark = {0};
        struct options options = {0};
        if (value && option_set(&options, option, value, &remark) && !remark.length)
            offer(completion, word, "");
        options_release(&options);
    }
}

/* False if the value is a path. */
static bool offer_values(struct completion *completion, struct span flag)
{
    struct span values = values_of(completion, flag);
    const struct option_row *option = option_by_flag(flag.start, flag.length);
    if (span_is(values, "PATH") || span_is(values, "FILE") || span_is(values, "FOLDER") ||
        span_is(flag, "--tools"))
        return false;
    const char *comma = strrchr(completion->typed, ',');
    if (comma)
        completion->kept = (int)(comma + 1 - completion->typed) + (comma[1] == '-');
    if (memchr(values.start, '|', values.length))
        offer_choices(completion, values);
    else if (option)
        offer_quoted(completion, option);
    return true;
}

static bool has_tools(const char *command)
{
    for (struct section section = {0}; next_section(&section);)
        if (section.tools.length && span_is(section.command, command))
            return true;
    return false;
}

static void answer(struct text *out, struct completion *completion, char **words, size_t last)
{
    struct span flag = {0}; /* one whose value is still to come */
    bool has_flags_ended = false;
    for (size_t i = 0; i <= last; i++) {
        const char *word = words[i];
        bool is_flag = !has_flags_ended && *word == '-';
        if (!flag.start && !is_flag && completion->command && same_text(completion->command, "run")) {
            text_format(out, "program %zu", i + 1);
            return;
        }
        if (i == last)
            break;
        if (!completion->command)
            completion->command = word;
        else if (flag.start)
            flag.start = NULL;
        else if (same_text(word, "--"))
            has_flags_ended = true;
        else if (is_flag && values_of(completion, word_at(word)).length)
            flag = word_at(word);
        else if (!is_flag && !completion->tool)
            completion->tool = word;
    }
    const char *typed = words[last], *equals = strchr(typed, '=');
    bool is_flag = !flag.start && !has_flags_ended && *typed == '-', has_words = true;
    if (is_flag && equals && completion->command)
        flag = (struct span){typed, equals - typed};
    completion->typed = is_flag && equals ? equals + 1 : typed;
    if (flag.start)
        has_words = offer_values(completion, flag);
    else if (!completion->command || (!completion->tool && has_tools(completion->command)))
        offer_commands(completion);
    else if (is_flag)
        offer_flags(completion);
    else
        has_words = false;
    text_format(out, "%s%s", has_words ? "words" : "files", text_string(&completion->words));
}

int command_complete(char **arguments)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    if (!count)
        return EXIT_TROUBLE;
    AUTO_TEXT struct text out = {0};
    struct completion completion = {0};
    answer(&out, &completion, arguments, count - 1);
    text_add(&out, "\n");
    text_release(&completion.words);
    return print_text(&out) ? EXIT_CLEAN : EXIT_TROUBLE;
}
