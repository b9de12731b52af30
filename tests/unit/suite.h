/* What every unit test includes. A suite is one file that defines add_tests(); suite.c has main().
 *
 * Each test runs in a process of its own, in an empty folder that is removed afterwards. SOURCE_ROOT is
 * the path of the checkout. */
#pragma once

#include "core/base/util.h"

#include <check.h>

void add_tests(TCase *tests);

/* Runs `test` once for each row of `table`, with the row's index in `_i`. */
#define ADD_TABLE_TEST(tests, test, table) tcase_add_loop_test(tests, test, 0, COUNT_OF(table))

#define ASSERT_CONTAINS(text, part) ck_assert_msg(strstr(text, part), "no \"%s\" in: %.1500s", part, text)
#define ASSERT_LACKS(text, part) ck_assert_msg(!strstr(text, part), "\"%s\" in: %.1500s", part, text)

void write_file(const char *path, const char *content);
