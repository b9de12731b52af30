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

enum { LONGEST_LINE = 1024, TAB_WIDTH = 4 };

static bool add_line(struct text *out, FILE *file)
{
    char buffer[LONGEST_LINE];
    const char *start = fgets(buffer, sizeof buffer, file);
    if (!start)
        return false;
    skip_lines(file, !strchr(buffer, '\n'));
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    for (const char *at = start; *at && *at != '\r' && *at != '\n'; at++)
        text_format(out, "%*c", *at == '\t' && at < start + strspn(start, "\t") ? TAB_WIDTH : 1,
                    *at == '\t' ? ' ' : *at);
    text_add(out, "\n");
    return true;
}

char *source_lines(const char *path, uint32_t first, uint32_t count)
{
    /* Opening a pipe or a device could wait for ever. */
    struct stat status;
    FILE *file = first && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    skip_lines(file, first - 1);
    AUTO_TEXT struct text lines = {0};
    while (count && add_line(&lines, file))
        count--;
    fclose(file);
    return lines.length ? text_take(&lines) : NULL;
}

char *source_line(const char *path, uint32_t line)
{
    AUTO_FREE char *whole = source_lines(path, line, 1);
    struct word excerpt = word_trimmed(word_of(whole ? whole : ""));
    return excerpt.length ? strndup(excerpt.start, excerpt.length) : NULL;
}
