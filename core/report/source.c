#include "core/report/source.h"

#include "core/session/printable.h"
#include "core/session/word_list.h"

#include <stdio.h>
#include <sys/stat.h>

static void skip_lines(FILE *file, uint32_t count)
{
    for (int next; count && (next = getc_unlocked(file)) != EOF;)
        count -= next == '\n';
}

char *source_line(const char *path, uint32_t line)
{
    /* Opening a pipe or a device could wait for ever. */
    struct stat status;
    FILE *file = line && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    skip_lines(file, line - 1);
    char buffer[1024];
    char *start = fgets(buffer, sizeof buffer, file);
    fclose(file);
    if (!start)
        return NULL;
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    for (char *tab = start; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    struct word excerpt = word_trimmed(word_of(start));
    return excerpt.length ? strndup(excerpt.start, excerpt.length) : NULL;
}
