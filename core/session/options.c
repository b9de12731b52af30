#include "core/session/option_table.h"
#include "core/session/printable.h"
#include "core/session/share.h"
#include "core/session/word_list.h"

enum { LONGEST_QUOTE = 120 };

static void *field_of(struct options *options, const struct option_row *option)
{
    return (char *)options + option->offset;
}

static bool refuse(const struct option_row *option, struct text *remark)
{
    text_add(remark, "expected ");
    if (option->type == OPTION_NUMBER)
        text_format(remark, "a number from %u to %u", option->least, option->most);
    else if (option->type == OPTION_SIZE)
        text_add(remark, "a size in bytes, or with K, M or G, such as 64M");
    else if (option->type == OPTION_CHOICE || option->type == OPTION_SWITCH)
        text_format(remark, "one of %s", option->values);
    else
        text_add(remark, option->allowed);
    return false;
}

/* An enum without negative values is compatible with unsigned. */
static bool set_choice(unsigned *choice, const char *words, const char *value)
{
    for (unsigned index = 0; *words; index++) {
        size_t length = strcspn(words, "|");
        if (word_is((struct word){words, length}, value)) {
            *choice = index;
            return true;
        }
        words += length + (words[length] == '|');
    }
    return false;
}

static bool set_switch(bool *field, const char *value)
{
    unsigned index;
    if (!set_choice(&index, "0|1|off|on|false|true|no|yes", value))
        return false;
    *field = index % 2;
    return true;
}

static bool set_number(unsigned *field, const struct option_row *option, const char *value)
{
    uint64_t number;
    if (!word_number(word_of(value), &number) || number < option->least || number > option->most)
        return false;
    *field = number;
    return true;
}

static bool set_size(uint64_t *field, const char *value)
{
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    struct word digits = {value, strspn(value, "0123456789")};
    struct word unit = word_trimmed(word_of(value + digits.length));
    uint64_t number;
    if (!word_number(digits, &number))
        return false;
    for (unsigned power = 0; power < COUNT_OF(units); power++) {
        for (size_t i = 0; i < COUNT_OF(units[power]); i++) {
            if (word_is(unit, units[power][i]) && number <= UINT64_MAX >> 10 * power) {
                *field = number << 10 * power;
                return true;
            }
        }
    }
    return false;
}

/* Takes the string out of `value` if it keeps it. */
static bool set_text(char **field, const struct option_row *option, char **value, struct text *remark)
{
    bool is_null = word_is(word_of(*value), option->null_word);
    if (!is_null && option->valid && !option->valid(*value))
        return false;
    struct diag diag;
    if (!is_null && option->judge && !option->judge(*value, &diag)) {
        text_add_printable(remark, diag.message);
        text_add(remark, "; ");
        return false;
    }
    free(*field);
    *field = NULL;
    if (!is_null) {
        *field = *value;
        *value = NULL;
    }
    return true;
}

bool option_set(struct options *options, const struct option_row *option, const char *value,
                struct text *remark)
{
    struct word word = word_trimmed(word_of(value));
    if (!word.length)
        return true;
    AUTO_FREE char *trimmed = strndup(word.start, word.length);
    if (!trimmed) {
        text_add(remark, "out of memory");
        return false;
    }
    void *field = field_of(options, option);
    bool good = true;
    switch (option->type) {
    case OPTION_CHECKS:
        good = checks_parse(trimmed, field);
        break;
    case OPTION_CHOICE:
        good = set_choice(field, option->values, trimmed);
        break;
    case OPTION_NUMBER:
        good = set_number(field, option, trimmed);
        break;
    case OPTION_SHARE:
        good = share_parse(trimmed, field);
        break;
    case OPTION_SIZE:
        good = set_size(field, trimmed);
        break;
    case OPTION_SWITCH:
        good = set_switch(field, trimmed);
        break;
    case OPTION_TEXT:
        good = set_text(field, option, &trimmed, remark);
        options->log_named |= good && field == &options->log && options->log;
        break;
    }
    return good || refuse(option, remark);
}

static bool refuse_name(struct text *remark)
{
    text_add(remark, "unknown variable; expected " OPTION_PREFIX " and one of");
    for (const struct option_row *option = option_table; option->name; option++)
        text_format(remark, "%s %s", option == option_table ? "" : ",", option->name);
    return false;
}

static bool load_variable(struct options *options, const char *entry, options_complaint *complain,
                          void *context)
{
    size_t length = strcspn(entry, "=");
    const char *value = entry[length] ? entry + length + 1 : "";
    const struct option_row *option = option_by_variable(entry, length);
    AUTO_TEXT struct text remark = {0};
    bool good = option ? option_set(options, option, value, &remark) : refuse_name(&remark);
    if (remark.length) {
        AUTO_TEXT struct text line = {0};
        text_add_printable_up_to(&line, entry, LONGEST_QUOTE);
        text_format(&line, ": %s", text_string(&remark));
        complain(context, text_string(&line));
    }
    return good;
}

bool options_load(struct options *options, char *const *environment, options_complaint *complain,
                  void *context)
{
    *options = (struct options){0};
    bool good = true;
    AUTO_TEXT struct text remark = {0};
    for (const struct option_row *option = option_table; option->name && good; option++)
        good = !option->default_value || option_set(options, option, option->default_value, &remark);
    if (!good)
        complain(context, "out of memory while reading the options");
    options->log_named = false;

    for (char *const *entry = environment; entry && *entry; entry++)
        if (starts_with(*entry, OPTION_PREFIX))
            good &= load_variable(options, *entry, complain, context);
    return good;
}

void options_release(struct options *options)
{
    for (const struct option_row *option = option_table; option->name; option++)
        if (option->type == OPTION_TEXT)
            free(*(char **)field_of(options, option));
    *options = (struct options){0};
}
