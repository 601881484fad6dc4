/* The narrow formats, on every code and every rounding boundary. Expected values come from the
 * formats' definitions and from MPFR. */
#include "core/dtype.h"
#include "core/random.h"
#include "core/simd.h"
#include "tests/support/check.h"

#include <mpfr.h>

typedef struct definition {
    ts_dtype dtype;
    int exponent_bits, fraction_bits;
    bool ieee; /* the top exponent holds infinity and NaN; otherwise only the top code is NaN */
} definition;

static const definition narrow[] = {
    {TS_F16, 5, 10, true}, {TS_BF16, 8, 7, true}, {TS_E4M3, 4, 3, false}, {TS_E5M2, 5, 2, true}};

static int bias_of(const definition *d) {
    return (1 << (d->exponent_bits - 1)) - 1;
}

static int positive_codes(const definition *d) {
    return 1 << (d->exponent_bits + d->fraction_bits);
}

/* As if the top exponent were an ordinary one. */
static double plain_value(const definition *d, int code) {
    int exponent = code >> d->fraction_bits;
    int fraction = code & ((1 << d->fraction_bits) - 1);
    int significand = exponent == 0 ? fraction : fraction + (1 << d->fraction_bits);
    return ldexp(significand, (exponent == 0 ? 1 : exponent) - bias_of(d) - d->fraction_bits);
}

static int first_special(const definition *d) {
    return positive_codes(d) - (d->ieee ? 1 << d->fraction_bits : 1);
}

static double value_of(const definition *d, int code) {
    if (code < first_special(d)) {
        return plain_value(d, code);
    }
    return d->ieee && code == first_special(d) ? INFINITY : NAN;
}

/* By one element, by a run of fp64 and, where the value is an f32, by a run of those. */
static void check_rounds(ts_dtype dtype, double value, double expected) {
    enum {
        RUN = 37 /* whole vectors and a tail */
    };
    double wide[RUN];
    float single[RUN];
    uint64_t codes[RUN];
    CHECK(same_value(ts_round_to(dtype, value), expected), "%s of %a", ts_formats[dtype].name,
          value);
    for (int i = 0; i < RUN; i++) {
        wide[i] = value;
        single[i] = (float)value;
    }
    ts_store_f64(dtype, codes, 0, RUN, wide);
    ts_load_f64(dtype, codes, 0, RUN, wide);
    CHECK(same_value(wide[0], expected) && same_value(wide[RUN - 1], expected), "a run of %a",
          value);
    if (same_value(single[0], value)) {
        ts_store_f32(dtype, codes, 0, RUN, single);
        ts_load_f32(dtype, codes, 0, RUN, single);
        CHECK(same_value(single[0], expected) && same_value(single[RUN - 1], expected),
              "an f32 run of %a", value);
    }
}

static void check_both_signs(ts_dtype dtype, double value, double expected) {
    check_rounds(dtype, value, expected);
    check_rounds(dtype, -value, -expected);
}

static void check_every_code(const definition *d) {
    for (int code = 0; code < 2 * positive_codes(d); code++) {
        uint16_t stored = (uint16_t)code;
        double magnitude = value_of(d, code % positive_codes(d));
        double expected = code < positive_codes(d) ? magnitude : -magnitude;
        CHECK(same_value(ts_load(d->dtype, &stored, 0), expected), "%s code %#x",
              ts_formats[d->dtype].name, code);
    }
}

/* One fp64 ulp beside a tie is where rounding through f32 goes wrong. */
static void check_every_boundary(const definition *d) {
    for (int code = 0; code < first_special(d); code++) {
        double tie = (plain_value(d, code) + plain_value(d, code + 1)) / 2;
        double below = value_of(d, code);
        double above = value_of(d, code + 1);
        check_both_signs(d->dtype, below, below);
        check_both_signs(d->dtype, tie, code % 2 == 0 ? below : above);
        check_both_signs(d->dtype, nextafter(tie, 0), below);
        check_both_signs(d->dtype, nextafter(tie, INFINITY), above);
        check_both_signs(d->dtype, nextafterf((float)tie, 0), below);
        check_both_signs(d->dtype, nextafterf((float)tie, INFINITY), above);
    }
    double overflow = d->ieee ? INFINITY : NAN;
    check_both_signs(d->dtype, 1e300, overflow);
    check_both_signs(d->dtype, INFINITY, overflow);
    check_both_signs(d->dtype, NAN, NAN);
    check_both_signs(d->dtype, 0x1p-1074, 0);
}

TEST(every_code_and_boundary_on_every_path) {
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        for (int i = 0; ts_simd_available(path) && i < TS_COUNT(narrow); i++) {
            ts_simd_force(path);
            check_every_code(&narrow[i]);
            check_every_boundary(&narrow[i]);
        }
    }
}

enum {
    ROOM = 256 /* elements of any dtype */
};

/* Loads, and then stores other values, into memory whose every byte can be compared. */
static void convert_on(ts_simd path, ts_dtype dtype, ts_dtype wide, ts_runs runs,
                       uint64_t after[2][ROOM]) {
    uint64_t values[ROOM];
    ts_random random = ts_random_start(2, (uint64_t)runs.length);
    for (int i = 0; i < ROOM; i++) {
        after[0][i] = after[1][i] = ts_random_bits(&random);
        values[i] = ts_random_bits(&random);
    }
    ts_simd_force(path);
    ts_load_runs(dtype, after[0], &runs, wide, after[1]);
    ts_store_runs(dtype, after[0], &runs, wide, values);
}

TEST(runs_of_every_length_convert_as_on_the_portable_path) {
    ts_simd best = ts_simd_path;
    for (int i = 0; i < 2 * TS_COUNT(narrow); i++) {
        for (int64_t length = 0; length <= 70; length++) {
            ts_runs runs = {length % 3, length, 3, length + length % 5};
            ts_dtype wide = i % 2 ? TS_F32 : TS_F64;
            uint64_t plain[2][ROOM];
            uint64_t tuned[2][ROOM];
            convert_on(TS_SIMD_PORTABLE, narrow[i / 2].dtype, wide, runs, plain);
            for (ts_simd path = TS_SIMD_AVX2; path <= best; path++) {
                convert_on(path, narrow[i / 2].dtype, wide, runs, tuned);
                assert_memory_equal(tuned, plain, sizeof plain);
            }
        }
    }
    ts_simd_force(best);
}

static double round_by_mpfr(const definition *d, double value) {
    mpfr_t x;
    mpfr_init2(x, d->fraction_bits + 1);
    mpfr_set_emin(2 - bias_of(d) - d->fraction_bits);
    mpfr_set_emax(bias_of(d) + 1);
    mpfr_subnormalize(x, mpfr_set_d(x, value, MPFR_RNDN), MPFR_RNDN);
    double rounded = mpfr_get_d(x, MPFR_RNDN);
    mpfr_clear(x);
    return rounded;
}

TEST(random_values_round_as_mpfr_does) {
    static const definition formats[] = {
        {TS_F32, 8, 23, true}, {TS_F16, 5, 10, true}, {TS_BF16, 8, 7, true}, {TS_E5M2, 5, 2, true}};
    ts_random random = ts_random_start(1, 0);
    for (int i = 0; i < 40000; i++) {
        const definition *d = &formats[i % TS_COUNT(formats)];
        int exponent = (int)ts_random_between(&random, -bias_of(d) - 30, bias_of(d) + 2);
        double value = ldexp(1 + ts_random_unit(&random), exponent);
        check_both_signs(d->dtype, value, round_by_mpfr(d, value));
    }
    mpfr_free_cache();
}

static void check_ulp(ts_dtype dtype, double value, double gap) {
    for (int sign = -1; sign <= 1; sign += 2) {
        CHECK(ts_ulp(dtype, sign * value) == gap &&
                  ts_float_ulp(&ts_formats[dtype], sign * value) == gap,
              "%s: the ulp at %a is %a", ts_formats[dtype].name, sign * value, gap);
    }
}

TEST(the_table_and_the_ulp_match_the_definitions) {
    for (int i = 0; i < TS_COUNT(narrow); i++) {
        const definition *d = &narrow[i];
        assert_true(ts_formats[d->dtype].largest == plain_value(d, first_special(d) - 1));
        for (int code = 0; code < first_special(d); code++) {
            double value = plain_value(d, code);
            double next = plain_value(d, code + 1);
            check_ulp(d->dtype, value, next - value);
            check_ulp(d->dtype, nextafter(next, 0), next - value);
        }
    }
    assert_true(ts_ulp(TS_F64, 0) == 0x1p-1074 && ts_ulp(TS_F32, 1.5) == 0x1p-23);
}

TEST(the_ulp_of_a_wide_format_is_the_gap_to_its_next_value) {
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        double power = ldexp(1, exponent);
        double below = nextafter(power, 0);
        check_ulp(TS_F64, power, nextafter(power, INFINITY) - power);
        check_ulp(TS_F64, below, power - below);
    }
    for (int exponent = -149; exponent <= 127; exponent++) {
        float power = ldexpf(1, exponent);
        float below = nextafterf(power, 0);
        check_ulp(TS_F32, power, nextafterf(power, INFINITY) - power);
        check_ulp(TS_F32, below, power - below);
    }
    assert_true(ts_ulp(TS_F32, INFINITY) == 0x1p1001 && ts_ulp(TS_F64, NAN) == 0x1p972);
}

static void check_e2m1(void) {
    static const double sizes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    for (int code = 0; code < 256; code++) {
        double expected = code > 15 ? NAN : code > 7 ? -sizes[code - 8] : sizes[code];
        assert_true(same_value(ts_load(TS_E2M1, &(uint8_t){(uint8_t)code}, 0), expected));
    }
    for (int code = 0; code < 7; code++) {
        double tie = (sizes[code] + sizes[code + 1]) / 2;
        check_both_signs(TS_E2M1, tie, sizes[code + code % 2]);
        check_both_signs(TS_E2M1, nextafter(tie, 0), sizes[code]);
        check_both_signs(TS_E2M1, nextafter(tie, INFINITY), sizes[code + 1]);
    }
    check_both_signs(TS_E2M1, 7, 6);
    check_both_signs(TS_E2M1, INFINITY, 6);
}

static void check_e8m0(void) {
    for (int code = 0; code < 255; code++) {
        double power = ldexp(1, code - 127);
        assert_true(ts_load(TS_E8M0, &(uint8_t){(uint8_t)code}, 0) == power);
        check_rounds(TS_E8M0, power, power);
        check_rounds(TS_E8M0, 1.5 * power, code < 254 ? 2 * power : NAN);
        check_rounds(TS_E8M0, nextafter(1.5 * power, 0), power);
    }
    check_rounds(TS_E8M0, 0, NAN);
    check_rounds(TS_E8M0, -1, NAN);
}

TEST(the_scaled_formats_on_every_path) {
    ts_simd best = ts_simd_path;
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_simd_force(path);
            check_e2m1();
            check_e8m0();
        }
    }
    ts_simd_force(best);
}

TEST(integers_round_to_even_and_saturate) {
    static const struct {
        ts_dtype dtype;
        double value, expected;
    } cases[] = {{TS_I8, -2.5, -2},        {TS_I8, -129, -128},        {TS_I8, 128, 127},
                 {TS_U8, -1, 0},           {TS_U8, 254.6, 255},        {TS_U8, 256, 255},
                 {TS_I32, -1e10, -0x1p31}, {TS_I32, 1e10, 0x1p31 - 1}, {TS_I64, -0x1p60, -0x1p60}};
    for (int i = 0; i < TS_COUNT(cases); i++) {
        assert_true(ts_round_to(cases[i].dtype, cases[i].value) == cases[i].expected);
    }
    assert_true(ts_ulp(TS_I32, 1e6) == 1);
}

TEST(names_as_people_type_them) {
    static const char *const names[] = {"bf16", "BF16", "bfloat16", "torch.bfloat16",
                                        "jnp.bfloat16"};
    ts_error error = {0};
    ts_dtype dtype;
    for (int i = 0; i < TS_COUNT(names); i++) {
        CHECK_OK(ts_dtype_parse(names[i], &dtype, &error));
        assert_int_equal(dtype, TS_BF16);
    }
    CHECK_FAILS(ts_dtype_parse("bf61", &dtype, &error), "did you mean \"bf16\"");
}

/* A new row that lacks its conversions, or whose numbers are not theirs, fails here. */
static void every_row_agrees_with_its_conversions(void **state) {
    (void)state;
    for (ts_dtype dtype = 0; (int)dtype < TS_DTYPE_COUNT; dtype++) {
        const ts_format *format = &ts_formats[dtype];
        ts_dtype named;
        assert_non_null(format->name);
        assert_true(ts_dtype_parse(format->torch_name, &named, &(ts_error){0}) && named == dtype);
        assert_true(ts_round_to(dtype, format->largest) == format->largest);
        assert_true(ts_round_to(dtype, format->lowest) == format->lowest);
        assert_true(format->is_float || !format->is_storage);
        for (int code = 0; format->size == 1 && code <= UINT8_MAX; code++) {
            double value = ts_load(dtype, &(uint8_t){(uint8_t)code}, 0);
            double next = fabs(value) + ts_ulp(dtype, value);
            assert_true(!isinf(value) || format->has_infinity);
            assert_true(!isfinite(value) || (value >= format->lowest && value <= format->largest));
            assert_true(isnan(value) || ts_round_to(dtype, value) == value);
            assert_true(!(next <= format->largest) || ts_round_to(dtype, next) == next);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_and_boundary_on_every_path),
        cmocka_unit_test(runs_of_every_length_convert_as_on_the_portable_path),
        cmocka_unit_test(random_values_round_as_mpfr_does),
        cmocka_unit_test(the_table_and_the_ulp_match_the_definitions),
        cmocka_unit_test(the_ulp_of_a_wide_format_is_the_gap_to_its_next_value),
        cmocka_unit_test(the_scaled_formats_on_every_path),
        cmocka_unit_test(integers_round_to_even_and_saturate),
        cmocka_unit_test(every_row_agrees_with_its_conversions),
        cmocka_unit_test(names_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
