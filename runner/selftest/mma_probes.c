/* The measurements behind the tensor-core model have ordinary operands, a small positive c and one
 * block. Each probe after the first aims at a rule that they leave untested. Where the operands'
 * format cannot reach a rule, their values saturate or vanish, and the probe is an ordinary one. */
#include "core/op_operands.h"
#include "runner/selftest/parts.h"

#include <math.h>

enum {
    M = 16,
    N = 8,
    LONGEST_K = 64,
    TF32_FRACTION_BITS = 10
};

typedef struct dots {
    const ts_format *operands, *accumulator;
    ts_random *random;
    int k;
    double a[M][LONGEST_K], b[LONGEST_K][N], c[M][N];
} dots;

typedef struct exponents {
    int low, high;
} exponents;

/* Of either sign. */
static double draw(ts_random *random, exponents range, int fraction_bits) {
    int64_t one = INT64_C(1) << fraction_bits;
    double significand = (double)ts_random_between(random, one, 2 * one - 1) / (double)one;
    return ldexp(ts_random_chance(random, 0.5) ? significand : -significand,
                 (int)ts_random_between(random, range.low, range.high));
}

static void draw_operands(dots *d, int k, exponents of_a, exponents of_b) {
    int bits = (int)ts_min(d->operands->fraction_bits, TF32_FRACTION_BITS);
    d->k = k;
    for (int i = 0; i < M * k; i++) {
        d->a[i / k][i % k] = draw(d->random, of_a, bits);
    }
    for (int i = 0; i < k * N; i++) {
        d->b[i / N][i % N] = draw(d->random, of_b, bits);
    }
}

static void draw_c(dots *d, exponents range, bool positive) {
    for (int i = 0; i < M * N; i++) {
        double value = draw(d->random, range, d->accumulator->fraction_bits);
        d->c[i / N][i % N] = positive ? fabs(value) : value;
    }
}

static const exponents ordinary = {-4, 1};

static void as_measured(dots *d) {
    draw_operands(d, 4, ordinary, ordinary);
    draw_c(d, (exponents){-4, -1}, true);
}

static void any_c(dots *d) {
    draw_operands(d, 4, ordinary, ordinary);
    draw_c(d, (exponents){-12, 12}, false);
}

static void many_blocks(dots *d) {
    draw_operands(d, LONGEST_K, ordinary, ordinary);
}

static void all_bits(dots *d) {
    as_measured(d);
    for (int i = 0; i < M * d->k; i++) {
        d->a[i / d->k][i % d->k] = draw(d->random, ordinary, d->operands->fraction_bits);
    }
}

static void subnormal_operands(dots *d) {
    int least = d->operands->min_exponent;
    draw_operands(d, 4, (exponents){least - 3, least}, (exponents){-least - 2, -least});
}

/* Two products that the accumulator cannot hold, whose difference it can. */
static void huge_products(dots *d) {
    int half = (ilogb(d->accumulator->largest) + 1) / 2;
    draw_operands(d, 2, (exponents){half, half}, (exponents){half, half});
    for (int i = 0; i < M; i++) {
        d->a[i][1] = -0.875 * d->a[i][0];
    }
    memcpy(d->b[1], d->b[0], sizeof d->b[0]);
}

/* The first product lies where rounding changes its mind: at the least subnormal number for an
 * accumulator that truncates, and at half of it for one that rounds. The second, of either sign,
 * is smaller by 2^-10 to 2^-28, and tips the result unless the floor has cut it off. */
static void below_the_floor(dots *d) {
    int least = d->accumulator->min_exponent - d->accumulator->fraction_bits;
    d->k = 2;
    for (int i = 0; i < M; i++) {
        d->a[i][0] = ldexp(1, least / 2 - i % 2);
        d->a[i][1] = ldexp(1, least / 2 - 5 - i / 2);
    }
    for (int j = 0; j < N; j++) {
        d->b[0][j] = ldexp(1, least - least / 2);
        d->b[1][j] = ldexp(j % 2 ? -1 : 1, least - least / 2 - (j < N / 2 ? 0 : 6) - j / 2 * 2);
    }
}

static void subnormal_results(dots *d) {
    int least = d->accumulator->min_exponent;
    exponents half = {least / 2 - 4, least / 2};
    draw_operands(d, 4, half, half);
    draw_c(d, (exponents){least - 8, least}, false);
}

static void overflowing_sums(dots *d) {
    int top = ilogb(d->accumulator->largest);
    draw_operands(d, 4, (exponents){top / 2, top / 2}, (exponents){top / 2 - 1, top / 2});
    draw_c(d, (exponents){top - 1, top}, false);
}

static void special_values(dots *d) {
    static const double specials[] = {INFINITY, -INFINITY, NAN, 0};
    as_measured(d);
    for (int i = 0; i < M / 2; i++) {
        d->a[i][i / 4] = specials[i % 4];
        d->b[i / 4][i / 2] = specials[(i + 3) % 4];
        d->c[M - 1 - i][N - 1 - i] = specials[i % 4];
    }
}

/* Products that cancel, or are zeros of either sign, on top of -0. */
static void zero_sums(dots *d) {
    draw_operands(d, 2, ordinary, ordinary);
    for (int i = 0; i < M; i++) {
        d->a[i][0] *= i % 2;
        d->a[i][1] = i % 4 == 0 ? d->a[i][0] : -d->a[i][0];
        for (int j = 0; j < N; j++) {
            d->c[i][j] = -0.0;
        }
    }
    memcpy(d->b[1], d->b[0], sizeof d->b[0]);
}

static const struct {
    const char *rule;
    void (*draw)(dots *d);
} probes[] = {
    {"ordinary values", as_measured},
    {"a c of any sign and size", any_c},
    {"the length and order of blocks", many_blocks},
    {"tf32 ignores its low bits", all_bits},
    {"subnormal operands are kept", subnormal_operands},
    {"products do not overflow", huge_products},
    {"the floor under the exponent", below_the_floor},
    {"subnormal results are kept", subnormal_results},
    {"overflow gives infinity", overflowing_sums},
    {"NaN and infinity", special_values},
    {"a zero sum is +0", zero_sums},
};

int ts_probe_count(void) {
    return TS_COUNT(probes);
}

const char *ts_probe_rule(int probe) {
    return probes[probe].rule;
}

static void fill(ts_tensor *matrix, const double *values, int pitch, ts_arena *arena) {
    double largest = ts_formats[matrix->dtype].largest;
    int64_t cols = matrix->shape[1];
    *matrix = ts_tensor_new_like(matrix, arena);
    for (int64_t i = 0; i < ts_tensor_count(matrix); i++) {
        double value = values[i / cols * pitch + i % cols];
        ts_tensor_set(matrix, i, isfinite(value) ? fmax(-largest, fmin(value, largest)) : value);
    }
}

void ts_probe_make(int probe, const ts_op *matmul, ts_dtype operands, ts_dtype accumulator,
                   ts_random *random, ts_arena *arena, ts_instance *instance) {
    dots d = {&ts_formats[operands], &ts_formats[accumulator], random};
    probes[probe].draw(&d);

    ts_problem_spec spec = ts_problem_spec_start(matmul, operands);
    spec.dims[ts_name_find(TS_ALL_NAMES(matmul->dims), "m")] = M;
    spec.dims[ts_name_find(TS_ALL_NAMES(matmul->dims), "n")] = N;
    spec.dims[ts_name_find(TS_ALL_NAMES(matmul->dims), "k")] = d.k;
    spec.absent = 0;
    spec.input_dtypes[TS_MATMUL_C] = spec.output_dtypes[TS_MATMUL_D] = (int)accumulator;

    *instance = (ts_instance){0};
    ts_problem_shape(&instance->problem, &spec);
    ts_tensor *inputs = instance->problem.inputs;
    fill(&inputs[TS_MATMUL_A], (const double *)d.a, LONGEST_K, arena);
    fill(&inputs[TS_MATMUL_B], (const double *)d.b, N, arena);
    fill(&inputs[TS_MATMUL_C], (const double *)d.c, N, arena);
}
