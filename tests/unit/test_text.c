#include "core/base/text.h"
#include "tests/unit/suite.h"

#include <errno.h>

START_TEST(grows_as_it_is_added_to)
{
    AUTO_TEXT struct text text = {0};
    ck_assert_str_eq(text_string(&text), "");
    for (int i = 0; i < 1000; i++)
        text_format(&text, "%03d", i);
    ck_assert_uint_eq(text.length, 3000);
    ck_assert_str_eq(text_string(&text) + 2994, "998999");
}
END_TEST

START_TEST(taking_empties_it)
{
    struct text text = {0};
    text_add(&text, "abc");
    AUTO_FREE char *taken = text_take(&text);
    ck_assert_str_eq(taken, "abc");
    ck_assert_uint_eq(text.length, 0);
}
END_TEST

START_TEST(adds_a_file_or_says_why_not)
{
    AUTO_TEXT struct text text = {0};
    write_file("present", "one\ntwo");
    ck_assert(text_add_file(&text, "present"));
    ck_assert_str_eq(text_string(&text), "one\ntwo");
    ck_assert(!text_add_file(&text, "absent") && errno == ENOENT);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, grows_as_it_is_added_to);
    tcase_add_test(tests, taking_empties_it);
    tcase_add_test(tests, adds_a_file_or_says_why_not);
}
