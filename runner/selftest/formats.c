/* Every code of each narrow format, and every boundary between two codes, against the formats'
 * definition. It finds a miscompiled conversion, or a library that has turned subnormals off. */
#include "runner/selftest/parts.h"

#include <math.h>

enum {
    RUN = 128 /* codes at a time: enough for the vector loops, and all of an 8-bit format's */
};

/* The value of a positive code. Past the largest number, the one that the next code would have. */
static double value_of_code(const ts_format *format, uint32_t code) {
    uint32_t one = 1U << format->fraction_bits;
    int exponent = (int)(code / one);
    double significand = code % one + (exponent > 0 ? one : 0);
    return ldexp(significand,
                 format->min_exponent + (int)ts_max(exponent - 1, 0) - format->fraction_bits);
}

typedef union codes {
    uint8_t bytes[RUN];
    uint16_t pairs[RUN];
} codes;

static uint32_t code_at(const ts_format *format, const codes *run, int i) {
    return format->size == 1 ? run->bytes[i] : run->pairs[i];
}

typedef struct code_run {
    ts_dtype dtype;
    uint32_t first;
    bool negative;
    int count; /* of them that are finite */
} code_run;

static uint32_t sign_bit(const code_run *run) {
    return (uint32_t)run->negative << (8 * ts_formats[run->dtype].size - 1);
}

static bool check_loads(const code_run *run, ts_error *error) {
    const ts_format *format = &ts_formats[run->dtype];
    codes given;
    for (int i = 0; i < RUN; i++) {
        uint32_t code = (run->first + (uint32_t)i) | sign_bit(run);
        if (format->size == 1) {
            given.bytes[i] = (uint8_t)code;
        } else {
            given.pairs[i] = (uint16_t)code;
        }
    }
    float narrow[RUN];
    double wide[RUN];
    ts_load_f32(run->dtype, &given, 0, RUN, narrow);
    ts_load_f64(run->dtype, &given, 0, RUN, wide);
    for (int i = 0; i < RUN; i++) {
        double wanted = value_of_code(format, run->first + (uint32_t)i) * (run->negative ? -1 : 1);
        bool right = i < run->count ? narrow[i] == wanted && wide[i] == wanted
                                    : !isfinite(narrow[i]) && !isfinite(wide[i]);
        if (!right) {
            return ts_fail(error, TS_SYSTEM, "%s code 0x%x is read as %a and %a", format->name,
                           code_at(format, &given, i), narrow[i], wide[i]);
        }
    }
    return true;
}

/* Stores what lies just below (-1), at (0) or just above (1) the midpoint after each code. */
static bool check_stores(const code_run *run, int side, ts_error *error) {
    const ts_format *format = &ts_formats[run->dtype];
    float narrow[RUN];
    double wide[RUN];
    for (int i = 0; i < run->count; i++) {
        uint32_t code = run->first + (uint32_t)i;
        double middle = (value_of_code(format, code) + value_of_code(format, code + 1)) / 2;
        middle = run->negative ? -middle : middle;
        double toward = side == 0 ? middle : side < 0 ? 0 : copysign(INFINITY, middle);
        narrow[i] = nextafterf((float)middle, (float)toward);
        wide[i] = nextafter(middle, toward);
    }
    codes from_narrow;
    codes from_wide;
    ts_store_f32(run->dtype, &from_narrow, 0, run->count, narrow);
    ts_store_f64(run->dtype, &from_wide, 0, run->count, wide);
    for (int i = 0; i < run->count; i++) {
        uint32_t code = run->first + (uint32_t)i;
        uint32_t wanted = code + (side == 0 ? code & 1 : side > 0);
        /* What overflows e4m3 becomes NaN, whose sign means nothing. */
        bool is_nan = !format->has_infinity && value_of_code(format, wanted) > format->largest;
        uint32_t spare = is_nan ? 0x80 : 0;
        wanted |= sign_bit(run) | spare;
        if ((code_at(format, &from_narrow, i) | spare) != wanted ||
            (code_at(format, &from_wide, i) | spare) != wanted) {
            return ts_fail(error, TS_SYSTEM, "%a is not rounded to %s code 0x%x", wide[i],
                           format->name, wanted);
        }
    }
    return true;
}

static bool check_format(ts_dtype dtype, bool negative, ts_error *error) {
    const ts_format *format = &ts_formats[dtype];
    for (uint32_t first = 0; first < 1U << (8 * format->size - 1); first += RUN) {
        code_run run = {dtype, first, negative};
        while (run.count < RUN &&
               value_of_code(format, first + (uint32_t)run.count) <= format->largest) {
            run.count++;
        }
        if (!check_loads(&run, error) || !check_stores(&run, -1, error) ||
            !check_stores(&run, 0, error) || !check_stores(&run, 1, error)) {
            return false;
        }
    }
    return true;
}

bool ts_check_formats(ts_error *error) {
    for (ts_dtype dtype = 0; dtype < TS_I64; dtype++) {
        if (ts_formats[dtype].size <= 2 &&
            !(check_format(dtype, false, error) && check_format(dtype, true, error))) {
            return false;
        }
    }
    return true;
}
