#include "core/load/cache.h"
#include "core/load/plan_bytes.h"
#include "core/load/source.h"
#include "tests/unit/ptx/modules.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRY_BYTES = 1000 };

static struct options options = {.cache = "a/b", .cache_size = 3 * ENTRY_BYTES + 100, .checks = CHECKS_ALL};

static bool put(uint64_t number, struct diag *diag)
{
    AUTO_TEXT struct text content = {0};
    text_format(&content, "%*u", ENTRY_BYTES, (unsigned)number);
    return cache_put(&options, (struct digest){number, 0}, &content, diag);
}

static bool has(uint64_t number)
{
    AUTO_TEXT struct text content = {0};
    bool is_there = cache_get(&options, (struct digest){number, 0}, &content);
    ck_assert_uint_eq(strtoul(text_string(&content), NULL, 10), is_there ? number : 0);
    return is_there;
}

static glob_t entries(void)
{
    glob_t paths = {0};
    glob("a/b/*.gpudbg*", 0, NULL, &paths);
    return paths;
}

/* The file system's clock is too coarse to tell quick uses apart. */
static void let_time_pass(void)
{
    glob_t paths = entries();
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct stat status;
        ck_assert_int_eq(stat(paths.gl_pathv[i], &status), 0);
        status.st_mtim.tv_sec -= 10;
        utimensat(AT_FDCWD, paths.gl_pathv[i], (struct timespec[]){status.st_mtim, status.st_mtim}, 0);
    }
    globfree(&paths);
}

START_TEST(drops_what_was_used_longest_ago_and_nothing_of_others)
{
    for (uint64_t number = 1; number <= 3; number++) {
        ck_assert(put(number, NULL));
        let_time_pass();
    }
    write_file("a/b/notes.txt", "not ours");
    utimensat(AT_FDCWD, "a/b/notes.txt", (struct timespec[]){{1, 0}, {1, 0}}, 0);
    ck_assert(has(1) && put(4, NULL));
    ck_assert(has(1) && !has(2) && has(3) && has(4));
    ck_assert_int_eq(access("a/b/notes.txt", F_OK), 0);
}
END_TEST

START_TEST(ignores_an_entry_that_others_can_write)
{
    ck_assert(put(1, NULL) && has(1));
    glob_t paths = entries();
    ck_assert(chmod(paths.gl_pathv[0], 0666) == 0 && !has(1));
    ck_assert(put(1, NULL) && has(1));
    globfree(&paths);
}
END_TEST

START_TEST(ignores_an_entry_under_another_name)
{
    ck_assert(put(1, NULL) && put(2, NULL));
    glob_t paths = entries();
    ck_assert(rename(paths.gl_pathv[0], paths.gl_pathv[1]) == 0 && !has(1) && !has(2));
    globfree(&paths);
}
END_TEST

START_TEST(leaves_nothing_when_a_write_fails)
{
    struct rlimit limit;
    struct diag diag;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
    bool is_written = put(1, &diag);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(!is_written && entries().gl_pathc == 0);
    ASSERT_CONTAINS(diag.message, "a/b: File too large");
}
END_TEST

/* ---- Plans ---- */

/* Lower numbers may be in a sanitizer's shadow, which is all mapped. */
static bool is_address(uintptr_t word)
{
    return word >> 46 && msync((void *)(word & ~(uintptr_t)4095), 1, MS_ASYNC) == 0;
}

/* A plan that was read back has the same bytes, but for its pointers, which must all be new. */
static void expect_faithful(const struct plan *plan)
{
    AUTO_TEXT struct text first = {0}, second = {0};
    struct plan copy;
    ck_assert(plan_to_bytes(plan, &first) && plan_from_bytes(&copy, &first) && plan_to_bytes(&copy, &second));
    ck_assert_uint_eq(first.length, second.length);
    ck_assert(same_text(plan->ptx, copy.ptx));
    for (size_t at = 0; at + sizeof(uintptr_t) + strlen(plan->ptx) <= first.length; at++) {
        uintptr_t before, after;
        memcpy(&before, first.data + at, sizeof before);
        memcpy(&after, second.data + at, sizeof after);
        if (before == after && is_address(before))
            ck_abort_msg("a pointer in plan.h has no line in plan_bytes.c (byte %zu)", at);
    }
    const struct kernel_plan *original = plan->kernels.items, *kernel = copy.kernels.items;
    ck_assert(kernel->sites.count > 0 && kernel->sites.count == original->sites.count);
    for (uint32_t i = 0; i < kernel->sites.count; i++) {
        ck_assert_str_eq(kernel->sites.items[i].instruction, original->sites.items[i].instruction);
        ck_assert_uint_eq(kernel->sites.items[i].ptx_line, original->sites.items[i].ptx_line);
    }
    plan_release(&copy);
}

START_TEST(a_plan_comes_back_whole)
{
    glob_t paths;
    ck_assert_int_eq(glob(SOURCE_ROOT "/tests/ptx/*.ptx", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        AUTO_TEXT struct text file = {0};
        ck_assert(text_add_file(&file, paths.gl_pathv[i]));
        struct source source = {.module = parsed(file.data)};
        struct kernel_request kernel = {.kernel = ptx_find_kernel(source.module, "k")};
        struct plan plan;
        ck_assert(source_rewrite(&source, &(struct source_request){&options, &kernel, 1, true, NULL, NULL},
                                 &plan, NULL));
        expect_faithful(&plan);
        plan_release(&plan);
        source_release(&source);
    }
    globfree(&paths);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, drops_what_was_used_longest_ago_and_nothing_of_others);
    tcase_add_test(tests, ignores_an_entry_that_others_can_write);
    tcase_add_test(tests, ignores_an_entry_under_another_name);
    tcase_add_test(tests, leaves_nothing_when_a_write_fails);
    tcase_add_test(tests, a_plan_comes_back_whole);
}
