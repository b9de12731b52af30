#include "cli/cli.h"
#include "core/session/option_table.h"

#include <unistd.h>

bool is_help_flag(const char *argument)
{
    return same_text(argument, "--help") || same_text(argument, "-h");
}

bool asks_for_help(char **arguments)
{
    for (; *arguments && !same_text(*arguments, "--"); arguments++)
        if (is_help_flag(*arguments))
            return true;
    return false;
}

size_t flag_length(const char *argument)
{
    return strcspn(argument, "=");
}

const char *flag_value(char ***cursor)
{
    const char *flag = (*cursor)[0], *next = (*cursor)[1];
    if (flag[flag_length(flag)])
        return flag + flag_length(flag) + 1;
    if (!next || starts_with(next, "--")) {
        complain("%s needs a value", flag);
        return NULL;
    }
    return *++*cursor;
}

static void show_complaint(void *context, const char *line)
{
    (void)context;
    complain("%s", line);
}

bool load_options(struct options *options)
{
    return options_load(options, environ, show_complaint, NULL);
}

bool take_option(char ***cursor, struct options *options)
{
    const char *flag = **cursor;
    int length = (int)flag_length(flag);
    const struct option_row *option = option_by_flag(flag, length);
    if (!option)
        return complain("unknown option %.*s (see gpudbg --help)", length, flag);
    const char *value = flag_value(cursor);
    if (!value)
        return false;
    AUTO_TEXT struct text remark = {0};
    bool good = option_set(options, option, value, &remark);
    if (remark.length)
        complain("%.*s %s: %s", length, flag, value, text_string(&remark));
    return good;
}
