#include "cli/report_files.h"

#include "cli/cli.h"
#include "core/report/log_format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    bool complains;
    log_taker *take;
    void *context;
    size_t found;
    bool has_failed;
};

bool complain_of_file(const char *path, const struct diag *diag)
{
    return diag->line ? complain("%s:%u: %s", path, diag->line, diag->message)
                      : complain("%s: %s", path, diag->message);
}

/* A log may have any name, and a job's folder has other JSON Lines in it. */
static bool is_log(const char *path)
{
    char head[4096] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* Reading will then say why. */
    if (file < 0)
        return fnmatch("*.jsonl", path, 0) == 0;
    ssize_t length = read(file, head, sizeof head - 1);
    close(file);
    char *line = head + (starts_with(head, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    line += strspn(line, " \t\r\n");
    line[strcspn(line, "\n")] = '\0';
    return length > 0 && *line == '{' && (strstr(line, "\"" LOG_FORMAT "\"") || log_starts_session(line));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void search_folder(struct search *search, const char *folder);

/* A link to a folder is not followed, since it may lead in a circle. */
static void search_entry(struct search *search, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        search_folder(search, path);
    } else if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return;
    } else if (is_log(path)) {
        search->found++;
        search->has_failed |= !search->take(search->context, path);
    } else if (search->complains && strstr(basename(path), ".jsonl")) {
        complain("skipping %s, which is %s", path, status.st_size ? "not a plain gpudbg log" : "empty");
    }
}

static void search_folder(struct search *search, const char *folder)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0 && search->complains)
        search->has_failed = !complain("%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path =
            text_new("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", entries[i]->d_name);
        if (path)
            search_entry(search, path);
        else
            search->has_failed = !complain("out of memory");
        free(entries[i]);
    }
}

bool for_each_log(const char *path, bool complains, log_taker *take, void *context)
{
    struct stat status;
    if (same_text(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return take(context, path);
    struct search search = {complains, take, context, 0, false};
    search_folder(&search, path);
    if (!search.found && !search.has_failed && complains)
        return complain("%s: no gpudbg log is in this folder; a clean run leaves one only if --log names it",
                        path);
    return !search.has_failed;
}
