#include "core/session/log_path.h"

#include "core/base/text.h"
#include "core/report/ranks.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Each of these returns what follows the part that it expanded, or NULL if that is malformed. */

static const char *expand_variable(struct text *path, const char *braces)
{
    const char *end = strchr(braces, '}');
    if (braces[0] != '{' || !end || end == braces + 1)
        return NULL;
    AUTO_FREE char *name = strndup(braces + 1, end - braces - 1);
    const char *value = name ? getenv(name) : NULL;
    path->failed |= !name;
    text_add(path, value ? value : "");
    return end + 1;
}

static const char *expand_field(struct text *path, const char *letter)
{
    struct utsname system;
    switch (*letter) {
    case 'p':
        text_format(path, "%d", getpid());
        return letter + 1;
    case 'h':
        text_add(path, uname(&system) == 0 ? system.nodename : "unknown");
        return letter + 1;
    case 'r':
        text_format(path, "%" PRIu64, rank_from_environment().number);
        return letter + 1;
    case 'q':
        return expand_variable(path, letter + 1);
    case '%':
        text_add(path, "%");
        return letter + 1;
    default:
        return NULL;
    }
}

static bool expand(struct text *path, const char *pattern)
{
    while (pattern && *pattern) {
        if (*pattern == '%')
            pattern = expand_field(path, pattern + 1);
        else
            text_append(path, pattern++, 1);
    }
    return pattern != NULL;
}

bool log_path_valid(const char *pattern)
{
    AUTO_TEXT struct text path = {0};
    return expand(&path, pattern);
}

char *log_path_expand(const char *pattern)
{
    AUTO_TEXT struct text path = {0};
    return expand(&path, pattern) ? text_take(&path) : NULL;
}
