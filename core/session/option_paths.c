#include "core/session/option_paths.h"

#include "core/session/log_path.h"
#include "core/session/option_table.h"
#include "core/session/word_list.h"

#include <unistd.h>

static bool is_relative(const struct option_row *option, const char *path)
{
    if (!*path || *path == '/' || word_is(word_of(path), option->null_word) ||
        word_is(word_of(path), option->default_value))
        return false;
    if (option->path == PATH_PATTERN) {
        AUTO_FREE char *expanded = log_path_expand(path);
        return expanded && *expanded != '/';
    }
    /* A bare name may be for the PATH or the loader to find. */
    return option->path == PATH_FILE || strchr(path, '/') ||
           (option->path == PATH_LIBRARIES && access(path, F_OK) == 0);
}

/* Gives whether it was relative. */
static bool add_absolute(struct text *out, const struct option_row *option, struct word word)
{
    AUTO_FREE char *path = strndup(word.start, word.length);
    AUTO_FREE char *folder = path && is_relative(option, path) ? getcwd(NULL, 0) : NULL;
    /* A list has no way to quote these. */
    bool is_moved = folder && !(option->path == PATH_LIBRARIES && strpbrk(folder, ",;"));
    for (const char *at = folder; is_moved && *at; at++)
        text_format(out, "%s%c", *at == '%' && option->path == PATH_PATTERN ? "%" : "", *at);
    text_add(out, is_moved && folder[1] ? "/" : "");
    text_append(out, word.start, word.length);
    return is_moved;
}

static void make_absolute(char **entry)
{
    size_t length = strcspn(*entry, "=");
    const struct option_row *option = option_by_variable(*entry, length);
    if (!option || !option->path || !(*entry)[length])
        return;
    const char *value = *entry + length + 1;
    AUTO_TEXT struct text changed = {0};
    text_append(&changed, *entry, length + 1);
    bool has_changed =
        option->path != PATH_LIBRARIES && add_absolute(&changed, option, word_trimmed(word_of(value)));
    for (struct word item; option->path == PATH_LIBRARIES && word_list_next(&value, &item);) {
        text_add(&changed, changed.length > length + 1 ? "," : "");
        has_changed |= add_absolute(&changed, option, item);
    }
    if (has_changed && !changed.failed)
        *entry = text_take(&changed);
}

void option_paths_make_absolute(char **environment)
{
    for (char **entry = environment; entry && *entry; entry++)
        if (starts_with(*entry, OPTION_PREFIX))
            make_absolute(entry);
}

const char *path_from_here(const char *path)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    const char *rest = folder && starts_with(path, folder) ? path + strlen(folder) : "";
    return rest[0] == '/' && rest[1] && rest[1] != '/' ? rest + 1 : path;
}
