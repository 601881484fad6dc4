#include "core/random.h"
#include "core/simd.h"
#include "core/text.h"
#include "tests/support/check.h"

TEST(whole_numbers_in_every_spelling) {
    static const char *const millions[] = {"1000000", "1e6", "1_000_000", "+1.0E6", "0xF4240"};
    ts_error error = {0};
    int64_t value;
    for (int i = 0; i < TS_COUNT(millions); i++) {
        CHECK_OK(ts_parse_integer(millions[i], 0, INT64_MAX, &value, &error));
        assert_int_equal(value, 1000000);
    }
    CHECK_FAILS(ts_parse_integer("1.5", 0, 9, &value, &error), "whole number");
    CHECK_FAILS(ts_parse_integer("1,000", 0, 9999, &value, &error), "whole number");
    CHECK_FAILS(ts_parse_integer("nan", 0, 9, &value, &error), "whole number");
    CHECK_FAILS(ts_parse_integer("10", 0, 9, &value, &error), "the most is 9");
    CHECK_FAILS(ts_parse_integer("9007199254740993", 0, INT64_MAX, &value, &error), "too large");
    uint64_t seed;
    CHECK_OK(ts_parse_seed("18446744073709551615", &seed, &error));
    assert_true(seed == UINT64_MAX);
    CHECK_FAILS(ts_parse_seed("-1", &seed, &error), "from 0");
    CHECK_FAILS(ts_parse_seed("18446744073709551616", &seed, &error), "from 0");
}

TEST(times_and_sizes) {
    ts_error error = {0};
    double seconds;
    int64_t bytes;
    assert_true(ts_parse_duration("0.5s", &seconds, &error) && seconds == 0.5);
    assert_true(ts_parse_duration("1h30m", &seconds, &error) && seconds == 5400);
    assert_true(ts_parse_duration("250 ms", &seconds, &error) && seconds == 0.25);
    assert_true(ts_parse_duration("90", &seconds, &error) && seconds == 90);
    static const char *const wrong[] = {"", "0", "-1s", "1x", "s", "1 2", "inf", "."};
    for (int i = 0; i < TS_COUNT(wrong); i++) {
        CHECK_FAILS(ts_parse_duration(wrong[i], &seconds, &error), "expected a time");
    }
    assert_true(ts_parse_bytes("2 GiB", &bytes, &error) && bytes == INT64_C(2) << 30);
    assert_true(ts_parse_bytes("1_000kB", &bytes, &error) && bytes == 1000000);
    CHECK_FAILS(ts_parse_bytes("lots", &bytes, &error), "expected a size");
}

TEST(shown_numbers_read_back_exactly) {
    ts_random random = ts_random_start(2, 0);
    for (int i = 0; i < 2000; i++) {
        double value =
            ldexp(ts_random_unit(&random) - 0.5, (int)ts_random_between(&random, -1070, 1020));
        assert_true(strtod(ts_show_real(value).text, NULL) == value);
    }
    assert_string_equal(ts_show_real(1e-5).text, "1e-05");
    assert_string_equal(ts_show_count(-1234567).text, "-1,234,567");
    assert_string_equal(ts_show_count(999).text, "999");
}

TEST(users_text_stays_text) {
    ts_arena arena = {0};
    assert_string_equal(ts_shell_word(&arena, "fused+h100"), "fused+h100");
    assert_string_equal(ts_shell_word(&arena, "it's $(x)"), "'it'\\''s $(x)'");
    assert_string_equal(ts_shell_word(&arena, ""), "''");
    assert_string_equal(ts_valid_utf8(&arena, "\xc3\xa9\xff\xc0\x80"),
                        "\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd");
    ts_arena_free(&arena);
}

/* The first known-answer vector of Philox 4x32-10, from its authors: a zero key and counter. */
static void check_generator(void) {
    uint32_t words[TS_RANDOM_GROUP];
    ts_random_words(0, 0, 0, 1, words);
    assert_int_equal(words[0], 0x6627e8d5);
    assert_int_equal(words[16], 0xe169c58d);
    assert_int_equal(words[32], 0xbc57ac4c);
    assert_int_equal(words[48], 0x9b00dbd8);
    /* The bulk and the sequence are one stream, also where the counter carries. */
    const int64_t first_group = (1LL << 28) - 1;
    ts_random random = ts_random_start(0x123456789abcdef, 0xfedcba987654321);
    random.drawn = first_group * TS_RANDOM_GROUP / 2;
    uint32_t later[3 * TS_RANDOM_GROUP];
    ts_random_words(random.seed, random.stream, first_group, 3, later);
    for (int block = 0; block < 48; block++) {
        const uint32_t *at = &later[block / 16 * TS_RANDOM_GROUP + block % 16];
        assert_true(ts_random_bits(&random) == ((uint64_t)at[16] << 32 | at[0]));
        assert_true(ts_random_bits(&random) == ((uint64_t)at[48] << 32 | at[32]));
    }
}

TEST(the_generator_is_philox_on_every_path) {
    for (ts_simd path = 0; path < TS_SIMD_COUNT && ts_simd_available(path); path++) {
        ts_simd_force(path);
        check_generator();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_in_every_spelling),
        cmocka_unit_test(times_and_sizes),
        cmocka_unit_test(shown_numbers_read_back_exactly),
        cmocka_unit_test(users_text_stays_text),
        cmocka_unit_test(the_generator_is_philox_on_every_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
