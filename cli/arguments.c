#include "cli/cli.h"

bool is_help_flag(const char *argument)
{
    return same_text(argument, "--help") || same_text(argument, "-h");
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
