#include "core/base/text.h"
#include "core/session/names.h"
#include "core/session/selection.h"
#include "tests/unit/suite.h"

#define PLAIN "_Z5scalePfi"
#define TEMPLATE "_ZN2ns5scaleIfEEvPT_i"

static const struct {
    const char *symbol, *demangled, *parts;
} names[] = {
    {PLAIN, "scale(float*, int)", "scale|scale|scale"},
    {TEMPLATE, "void ns::scale<float>(float*, int)", "ns::scale<float>|ns::scale|scale"},
    {"_ZN12_GLOBAL__N_11kEPFviE", "(anonymous namespace)::k(void (*)(int))",
     "(anonymous namespace)::k|(anonymous namespace)::k|k"},
    {"_ZNK1AIN1b1cEE3runEv", "A<b::c>::run() const", "A<b::c>::run|A<b::c>::run|run"},
    {"__nv_static_26__458fa5d6_5_t2_cu__Z4looki__Z1kPfi", "k(float*, int)", "k|k|k"},
    {"__nv_static_4_unit_plain", "plain", "plain|plain|plain"},
    {"__nv_static_9_k", "__nv_static_9_k", "__nv_static_9_k|__nv_static_9_k|__nv_static_9_k"},
    {"_ZN1m4main12_3clocals_3e5scaleB2v1B4cw51E5ArrayIfLi1EE", "m::main::scale(Array<float, 1>)",
     "m::main::scale|m::main::scale|scale"},
    {"_ZN1m12_3clambda_3eB3v12B2cwEi", "m::lambda(int)", "m::lambda|m::lambda|lambda"},
    {"_Z1fB2v1v", "f[abi:v1]()", "f[abi:v1]|f[abi:v1]|f[abi:v1]"},
    {"f", "f", "f|f|f"},
    {"_Z99broken", "_Z99broken", "_Z99broken|_Z99broken|_Z99broken"},
    {"a)>", "a)>", "a)>|a)>|a)>"},
    {"", "", "||"},
};

START_TEST(demangles_and_shortens)
{
    AUTO_FREE char *demangled = demangle(names[_i].symbol);
    ck_assert_str_eq(demangled, names[_i].demangled);
    struct name_parts parts = name_parts(demangled);
    AUTO_TEXT struct text shown = {0};
    text_format(&shown, "%.*s|%.*s|%.*s", (int)parts.instance.length, parts.instance.start,
                (int)parts.qualified.length, parts.qualified.start, (int)parts.bare.length, parts.bare.start);
    ck_assert_str_eq(text_string(&shown), names[_i].parts);
}
END_TEST

static const struct {
    const char *list, *symbol;
    bool selected;
} kernels[] = {
    {NULL, PLAIN, true},
    {PLAIN, PLAIN, true},
    {"SCALE", PLAIN, true},
    {"scal", PLAIN, false},
    {"other, scale(float*, int)", PLAIN, true},
    {"scale(double*, int)", PLAIN, false},
    {"scale", TEMPLATE, true},
    {"ns::scale", TEMPLATE, true},
    {"ns::scale<float>", TEMPLATE, true},
    {"ns::scale<int>", TEMPLATE, false},
    {"k(float (*) [3])", "_Z1kPA3_f", true},
    {"!other", PLAIN, true},
    {"!sc*", PLAIN, false},
    {"!scale;s*", PLAIN, false},
    {"a*,!b*", PLAIN, false},
};

START_TEST(selects_kernels)
{
    ck_assert_int_eq(kernel_list_selects(kernels[_i].list, kernels[_i].symbol), kernels[_i].selected);
}
END_TEST

static const struct {
    const char *list, *first_eight;
} launches[] = {
    {NULL, "12345678"}, {"5", "5"}, {"2-4", "234"}, {"7, 1 - 2", "127"}, {"6-", "678"}, {"100-200", ""},
};

START_TEST(selects_launches)
{
    AUTO_TEXT struct text selected = {0};
    for (int launch = 1; launch <= 8; launch++)
        if (launch_list_selects(launches[_i].list, launch))
            text_format(&selected, "%d", launch);
    ck_assert_str_eq(text_string(&selected), launches[_i].first_eight);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, demangles_and_shortens, names);
    ADD_TABLE_TEST(tests, selects_kernels, kernels);
    ADD_TABLE_TEST(tests, selects_launches, launches);
}
