/* What both libraries need to turn a row of their table of calls into a function. */
#pragma once

#define EXPORT __attribute__((visibility("default")))

/* From a list of types: PARAMETERS(int, char *) is `int a2, char *a1`, and ARGUMENTS of it is `a2, a1`. */
#define PARAMETERS(...) \
    PICK(__VA_ARGS__, P12, P11, P10, P9, P8, P7, P6, P5, P4, P3, P2, P1, )(PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) \
    PICK(__VA_ARGS__, P12, P11, P10, P9, P8, P7, P6, P5, P4, P3, P2, P1, )(ARGUMENT, __VA_ARGS__)

/* The types in parentheses, or `(void)` if there are none. */
#define TYPE_LIST(...) FIRST(__VA_OPT__((__VA_ARGS__), )(void), )

#define FIRST(...) FIRST_OF(__VA_ARGS__)
#define FIRST_OF(first, ...) first
#define PARAMETER(name, ...) __VA_OPT__(__VA_ARGS__ name)
#define ARGUMENT(name, ...) __VA_OPT__(name)
#define PICK(t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, chosen, ...) chosen
#define P1(each, type) each(a1, type)
#define P2(each, type, ...) each(a2, type), P1(each, __VA_ARGS__)
#define P3(each, type, ...) each(a3, type), P2(each, __VA_ARGS__)
#define P4(each, type, ...) each(a4, type), P3(each, __VA_ARGS__)
#define P5(each, type, ...) each(a5, type), P4(each, __VA_ARGS__)
#define P6(each, type, ...) each(a6, type), P5(each, __VA_ARGS__)
#define P7(each, type, ...) each(a7, type), P6(each, __VA_ARGS__)
#define P8(each, type, ...) each(a8, type), P7(each, __VA_ARGS__)
#define P9(each, type, ...) each(a9, type), P8(each, __VA_ARGS__)
#define P10(each, type, ...) each(a10, type), P9(each, __VA_ARGS__)
#define P11(each, type, ...) each(a11, type), P10(each, __VA_ARGS__)
#define P12(each, type, ...) each(a12, type), P11(each, __VA_ARGS__)

/* Returns at once unless the call succeeds. Both APIs use 0 for success. */
#define TRY(call)                         \
    do {                                  \
        __typeof__(call) tried_ = (call); \
        if (tried_)                       \
            return tried_;                \
    } while (0)
