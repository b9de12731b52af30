/* Stands in for libFuzzer in an ordinary build, without its guidance:
 *
 *     fuzz_NAME [-runs=N] [-seed=N] FILE_OR_FOLDER...
 *
 * It runs each file, then N changed copies of them. The same arguments always give the same inputs. An input
 * that crashes is left in crash-fuzz_NAME. */
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#pragma weak LLVMFuzzerCustomMutator

enum { MOST_CHANGES = 4, MOST_GROWTH = 4096 };

static unsigned seed = 1;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room)
{
    static const uint64_t edges[] = {0, 1, 0x7f, 0x80, 0xffff, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX};
    size_t at = fuzz_random(&seed, size), length = (size_t)1 << fuzz_random(&seed, 4);
    length = length < size - at ? length : size - at;
    uint64_t noise = fuzz_random(&seed, UINT8_MAX + 1);
    switch (fuzz_random(&seed, 8)) {
    case 0:
        return at;
    case 1:
        return fuzz_splice(data, size, room, at, length, "", 0);
    case 2:
        return fuzz_splice(data, size, room, fuzz_random(&seed, size), 0, data + at, length);
    case 3:
    case 4:
        return fuzz_splice(data, size, room, at, length > 0, &noise, 1);
    default:
        at -= length ? at % length : 0;
        return fuzz_splice(data, size, room, at, length, &edges[noise % COUNT_OF(edges)], length);
    }
}

/* From a copy of just that size, so that a sanitizer sees a read past its end. */
static void run(const uint8_t *data, size_t size, FILE *evidence)
{
    rewind(evidence);
    REQUIRE(fwrite(data, 1, size, evidence) == size && fflush(evidence) == 0);
    REQUIRE(ftruncate(fileno(evidence), (off_t)size) == 0);
    AUTO_FREE uint8_t *copy = malloc(size + !size);
    REQUIRE(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, data, size), size);
}

static void run_file(const char *path, size_t changes, FILE *evidence)
{
    AUTO_TEXT struct text file = {0};
    REQUIRE(text_add_file(&file, path));
    size_t size = file.length, room = size + MOST_GROWTH;
    AUTO_FREE uint8_t *data = malloc(room);
    REQUIRE(data);
    memcpy(data, text_string(&file), size);
    while (changes--)
        size = LLVMFuzzerCustomMutator ? LLVMFuzzerCustomMutator(data, size, room, rand_r(&seed))
                                       : LLVMFuzzerMutate(data, size, room);
    run(data, size, evidence);
}

static void add_files(glob_t *files, const char *path)
{
    struct stat status;
    REQUIRE(stat(path, &status) == 0);
    AUTO_TEXT struct text pattern = {0};
    for (; *path; path++)
        text_format(&pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    text_add(&pattern, S_ISDIR(status.st_mode) ? "/*" : "");
    REQUIRE(glob(text_string(&pattern), files->gl_pathc ? GLOB_APPEND : 0, NULL, files) == 0);
}

int main(int count, char **arguments)
{
    unsigned long runs = 0;
    glob_t files = {0};
    for (int i = 1; i < count; i++) {
        if (starts_with(arguments[i], "-runs="))
            runs = strtoul(strchr(arguments[i], '=') + 1, NULL, 10);
        else if (starts_with(arguments[i], "-seed="))
            seed = strtoul(strchr(arguments[i], '=') + 1, NULL, 10);
        else
            add_files(&files, arguments[i]);
    }
    AUTO_FREE char *evidence_path = text_new("crash-%s", program_invocation_short_name);
    FILE *evidence = evidence_path ? fopen(evidence_path, "wbe") : NULL;
    REQUIRE(evidence && files.gl_pathc);
    for (size_t i = 0; i < files.gl_pathc; i++)
        run_file(files.gl_pathv[i], 0, evidence);
    for (unsigned long i = 0; i < runs; i++)
        run_file(files.gl_pathv[i % files.gl_pathc], 1 + fuzz_random(&seed, MOST_CHANGES), evidence);
    printf("%zu files, and %lu changed copies\n", files.gl_pathc, runs);
    globfree(&files);
    return fclose(evidence) != 0 || remove(evidence_path) != 0;
}
