/* Copying, setting and comparing, with and without cores to borrow. */
#include "core/bulk.h"
#include "core/parallel.h"
#include "tests/support/check.h"

enum {
    MOST = (3 << 20) + 77 /* many shares, and a short last one */
};

static char from[MOST], to[MOST + 2];

static void check_size(size_t size) {
    memset(to, 9, sizeof to);
    ts_bulk_set(to + 1, 5, size);
    for (size_t i = 0; i < sizeof to; i++) {
        CHECK(to[i] == (i >= 1 && i <= size ? 5 : 9), "byte %zu, after setting %zu", i, size);
    }
    ts_bulk_copy(to + 1, from, size);
    assert_true(to[0] == 9 && to[size + 1] == 9 && memcmp(to + 1, from, size) == 0);
    assert_true(ts_bulk_equal(to + 1, from, size));
    for (size_t part = 0; size > 0 && part <= 20; part++) {
        size_t at = 1 + (size - 1) * part / 20;
        to[at] ^= 1;
        CHECK(!ts_bulk_equal(to + 1, from, size), "a change at %zu of %zu", at, size);
        to[at] ^= 1;
    }
}

TEST(every_byte_is_reached_and_no_other) {
    for (size_t i = 0; i < MOST; i++) {
        from[i] = (char)(10 + i % 101);
    }
    for (int spare = 0; spare <= 3; spare += 3) {
        ts_cores_spare(spare);
        check_size(0);
        check_size(1000);
        check_size(MOST);
        ts_cores_spare(-spare);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_is_reached_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
