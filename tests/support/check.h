/* What every C test includes: cmocka, with the headers that it needs first, and a few checks. */
#ifndef TS_TESTS_CHECK_H
#define TS_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEST_SKIPPED = 77 /* the exit status that CTest reports as a skip */
};

/* A test, to be listed with cmocka_unit_test. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* cmocka's failures leave by longjmp; abort() tells the static analyser so. */
#define CHECK(condition, ...)      \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

/* For a call that takes the ts_error named `error`. */
#define CHECK_OK(call) CHECK(call, "%s", error.message)
#define CHECK_FAILS(call, words)                                                       \
    CHECK(!(call) && strstr(error.message, words), "wanted \"%s\", got \"%s\"", words, \
          error.message)

/* Equal, with NaN equal to NaN and the two zeros apart. */
static inline int same_value(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

#endif
