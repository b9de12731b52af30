/* An entry is a file named after its key: a seal, then the content. It is written under another name and
 * renamed, so there are no locks. The seal covers the key, so an entry is no good under another's name. */
#include "core/load/cache.h"

#include "core/report/quiet_write.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".gpudbg"
#define DRAFT_SUFFIX "-XXXXXX"

enum { KEY_DIGITS = 32, BLOCK_BYTES = 4096 };

bool cache_folder(const struct options *options, struct text *folder)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!options->cache || !options->cache_size)
        return false;
    if (strcasecmp(options->cache, "auto") != 0)
        text_add(folder, options->cache);
    else if (caches && *caches == '/')
        text_format(folder, "%s/gpudbg", caches);
    else if (home && *home == '/')
        text_format(folder, "%s/.cache/gpudbg", home);
    return folder->length && !folder->failed;
}

/* Also ties `key` to this build. */
static bool find_path(const struct options *options, struct digest *key, struct text *path)
{
    if (!cache_folder(options, path) || !digest_add_build(key))
        return false;
    text_format(path, "/%016" PRIx64 "%016" PRIx64 SUFFIX, key->high, key->low);
    return !path->failed;
}

static struct digest seal_of(struct digest key, const struct text *content)
{
    digest_add(&key, content->data, content->length);
    return key;
}

/* An entry is code that will run, so one that somebody else could have written is not used. */
static bool is_own(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool read_entry(int file, struct digest key, struct text *content)
{
    struct stat status;
    struct digest seal;
    if (fstat(file, &status) != 0 || !is_own(&status) || read(file, &seal, sizeof seal) != sizeof seal)
        return false;
    char block[BLOCK_BYTES];
    for (ssize_t count; !content->failed && (count = read(file, block, sizeof block)) > 0;)
        text_append(content, block, count);
    return digest_equals(seal, seal_of(key, content));
}

bool cache_get(const struct options *options, struct digest key, struct text *content)
{
    AUTO_TEXT struct text path = {0};
    if (!find_path(options, &key, &path))
        return false;
    int file = open(path.data, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_good = read_entry(file, key, content);
    if (is_good)
        futimens(file, NULL);
    else
        text_release(content);
    close(file);
    return is_good;
}

/* ---- Making room ---- */

struct entry {
    char name[KEY_DIGITS + sizeof SUFFIX DRAFT_SUFFIX];
    struct timespec used;
    uint64_t size;
};

struct listing {
    struct entry *entries;
    size_t count, capacity;
    uint64_t size;
};

/* The folder may be one that holds other things too. A draft that a killed process left counts. */
static bool is_entry_name(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && starts_with(name + KEY_DIGITS, SUFFIX) &&
           strlen(name) < sizeof((struct entry){0}).name;
}

static void list_entries(DIR *folder, struct listing *listing)
{
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat status;
        if (!is_entry_name(item->d_name) ||
            fstatat(dirfd(folder), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            status.st_uid != geteuid())
            continue;
        if (listing->count == listing->capacity) {
            struct entry *more = reallocarray(listing->entries, 2 * listing->count + 64, sizeof *more);
            if (!more)
                return;
            listing->entries = more;
            listing->capacity = 2 * listing->count + 64;
        }
        struct entry *entry = &listing->entries[listing->count++];
        *entry = (struct entry){.used = status.st_mtim, .size = status.st_size};
        memcpy(entry->name, item->d_name, strlen(item->d_name));
        listing->size += entry->size;
    }
}

static int by_last_use(const void *first, const void *second)
{
    struct timespec a = ((const struct entry *)first)->used, b = ((const struct entry *)second)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static void trim(const char *path, uint64_t limit)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct listing listing = {0};
    list_entries(folder, &listing);
    if (listing.count && listing.size > limit)
        qsort(listing.entries, listing.count, sizeof *listing.entries, by_last_use);
    for (size_t i = 0; i < listing.count && listing.size > limit; i++) {
        unlinkat(dirfd(folder), listing.entries[i].name, 0);
        listing.size -= listing.entries[i].size;
    }
    free(listing.entries);
    closedir(folder);
}

/* ---- Writing ---- */

/* If this fails, so does what follows. */
static void make_folders_above(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* Returns 0 or an errno. */
static int write_entry(const char *path, struct digest seal, const struct text *content)
{
    AUTO_TEXT struct text draft = {0};
    text_format(&draft, "%s" DRAFT_SUFFIX, path);
    if (draft.failed)
        return ENOMEM;
    make_folders_above(draft.data);
    int file = mkostemp(draft.data, O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = quiet_write(file, (const char *)&seal, sizeof seal);
    if (!error)
        error = quiet_write(file, content->data, content->length);
    close(file);
    /* Another process that is making room may have removed the draft. */
    if (!error && rename(draft.data, path) != 0 && errno != ENOENT)
        error = errno;
    if (error)
        unlink(draft.data);
    return error;
}

bool cache_put(const struct options *options, struct digest key, const struct text *content,
               struct diag *diag)
{
    AUTO_TEXT struct text path = {0};
    if (content->failed || !find_path(options, &key, &path))
        return true;
    bool fits = sizeof key + content->length <= options->cache_size;
    int error = fits ? write_entry(path.data, seal_of(key, content), content) : 0;
    *strrchr(path.data, '/') = '\0';
    trim(path.data, options->cache_size);
    return !error || diag_fail(diag, "cannot write to the cache in %s: %s", path.data, strerror(error));
}
