/* d = A B, where A and B are the dequantised a and b: each element times its scales. Those products
 * have at most 30 significant bits, so in fp64 they are exact. docs/bounds.md derives the error
 * bound, (P3) to (P5). */
#include "kernels/ops/describe.h"
#include "kernels/ops/error_bound.h"
#include "kernels/ops/math/gemm.h"
#include "kernels/ops/quantise.h"

#include <inttypes.h>

/* clang-format off */
enum { M, N, K };
/* clang-format on */

enum {
    BAND = 256,      /* rows of a, and terms of each sum, that are widened together */
    SCALE_COUNT = 4, /* the most scales that multiply one term */
    UNDERFLOWS = 8   /* for each term: five multiplications, an addition, and two spare */
};

static const ts_scaling *scaling_of(const double *options) {
    return &ts_scalings[(int)options[TS_SCALED_SCALING]];
}

ts_quantised ts_scaled_factor(const ts_problem *problem, int side) {
    const ts_scaling *scaling = scaling_of(problem->options);
    int64_t along = scaling->block > 0 ? scaling->block : ts_max(problem->dims[K], 1);
    int64_t across = scaling->by_row ? 1 : ts_max(problem->dims[side == TS_SCALED_A ? M : N], 1);
    return (ts_quantised){&problem->inputs[side], &problem->inputs[TS_SCALED_A_SCALE + side],
                          ts_input_or_null(problem, TS_SCALED_A_GLOBAL + side),
                          side == TS_SCALED_A ? across : along,
                          side == TS_SCALED_A ? along : across};
}

static ts_dtype quantised_dtype(const double *options, const ts_operand *operand) {
    const ts_scaling *scaling = scaling_of(options);
    return operand->scale ? scaling->elements : operand->axes[0] ? scaling->scales : TS_F32;
}

static void settle(ts_problem *problem) {
    const ts_scaling *scaling = scaling_of(problem->options);
    int64_t block = scaling->block;
    if (isnan(problem->options[TS_SCALED_BLOCK])) {
        problem->options[TS_SCALED_BLOCK] = (double)block;
    }
    for (int side = TS_SCALED_A; side <= TS_SCALED_B; side++) {
        ts_tensor *scales = &problem->inputs[TS_SCALED_A_SCALE + side];
        int k_axis = side == TS_SCALED_A ? 1 : 0;
        scales->shape[k_axis] = block > 0 ? (problem->dims[K] + block - 1) / block : 1;
        scales->shape[1 - k_axis] = scaling->by_row ? scales->shape[1 - k_axis] : 1;
        ts_tensor_set_dense_strides(scales);
        problem->inputs[TS_SCALED_A_GLOBAL + side].present &= scaling->has_global;
    }
}

static const char *scaling_name(const ts_problem *problem) {
    return problem->op->options[TS_SCALED_SCALING]
        .choices[(int)problem->options[TS_SCALED_SCALING]];
}

static bool admits_block(const ts_problem *problem, ts_error *error) {
    int block = scaling_of(problem->options)->block;
    double stated = problem->options[TS_SCALED_BLOCK];
    if (stated != block && block == 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "block is %.0f, but scaling=%s has no blocks; mxfp8 and mxfp4 have blocks "
                       "of 32, and nvfp4 of 16",
                       stated, scaling_name(problem));
    }
    return stated == block ||
           ts_fail(error, TS_BAD_INPUT,
                   "block is %.0f, but scaling=%s has only blocks of %d; leave `block` out", stated,
                   scaling_name(problem), block);
}

static bool admits_dtype(const ts_problem *problem, int input, ts_error *error) {
    const ts_operand *operand = &problem->op->inputs[input];
    ts_dtype usual = quantised_dtype(problem->options, operand);
    ts_dtype dtype = problem->inputs[input].dtype;
    bool has_choice = operand->scale && usual != TS_E2M1;
    if (dtype == usual || (has_choice && (dtype == TS_E5M2 || dtype == TS_E2M1))) {
        return true;
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "%s is %s, but under scaling=%s it is %s%s. State the right `scaling`; or if a "
                   "file holds it widened, dtypes.%s=%s",
                   operand->name, ts_formats[dtype].name, scaling_name(problem),
                   ts_formats[usual].name, has_choice ? ", e5m2 or e2m1" : "", operand->name,
                   ts_formats[usual].name);
}

static bool admits(const ts_problem *problem, ts_error *error) {
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        if (problem->inputs[i].present && !admits_dtype(problem, i, error)) {
            return false;
        }
    }
    return admits_block(problem, error);
}

/* Hardware gives NVFP4's scales no sign, so kernels would rightly disagree on a negative one. */
static bool check(const ts_problem *problem, ts_error *error) {
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_tensor *input = &problem->inputs[i];
        bool is_block_scale = !problem->op->inputs[i].scale && input->dtype == TS_E4M3;
        int64_t count = is_block_scale || input->dtype == TS_E2M1 ? ts_tensor_count(input) : 0;
        for (int64_t at = 0; input->present && at < count; at++) {
            double value = ts_load(input->dtype, input->data, at);
            if (is_block_scale ? value < 0 : isnan(value)) {
                return ts_fail(error, TS_BAD_INPUT, "element %" PRId64 " of %s is %s", at,
                               input->name,
                               is_block_scale ? "negative, and NVFP4's scales have no sign"
                                              : "no e2m1 code; unpack it to an element a byte");
            }
        }
    }
    return true;
}

static const float *values_before(const ts_problem *problem, int side, ts_arena *arena) {
    const ts_tensor *elements = &problem->inputs[side];
    if (problem->unquantised[side]) {
        return problem->unquantised[side];
    }
    float *values = TS_TAKE(arena, float, ts_tensor_count(elements));
    ts_load_f32(elements->dtype, elements->data, 0, ts_tensor_count(elements), values);
    return values;
}

static void derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    (void)seed;
    for (int side = TS_SCALED_A; side <= TS_SCALED_B; side++) {
        ts_quantised factor = ts_scaled_factor(problem, side);
        bool wants_global = which >> (TS_SCALED_A_GLOBAL + side) & 1;
        if (which >> (TS_SCALED_A_SCALE + side) & 1) {
            const float *values = values_before(problem, side, arena);
            if (wants_global) {
                ts_choose_global_scale(&factor, values);
            }
            ts_quantise(&factor, values);
        } else if (wants_global) {
            ts_tensor_set(factor.global, 0, 1);
        }
    }
}

/* What stands for each element and each scale, in a product. */
typedef enum quantity {
    VALUES,
    UNQUANTISED, /* the values before quantisation where they are known, or else VALUES */
    SIZES,
    SQUARES,
    REACH /* max(1, |x|): the product of these bounds every partial product of a term */
} quantity;

typedef struct view {
    quantity as;
    const ts_rounding *rounding; /* for SIZES and SQUARES */
} view;

static void load_run(const ts_tensor *tensor, view v, int64_t first, int64_t count, double *x) {
    ts_load_f64(tensor->dtype, tensor->data, first, count, x);
    if (v.as == SIZES || v.as == SQUARES) {
        ts_operand_sizes(v.rounding, tensor->dtype, x, count, v.as == SQUARES, x);
    }
    for (int64_t i = 0; v.as == REACH && i < count; i++) {
        x[i] = fabs(x[i]) < 1 ? 1 : fabs(x[i]);
    }
}

/* A factor's scales, with the global one multiplied in. */
static const double *load_scales(const ts_quantised *factor, view v, ts_arena *arena) {
    int64_t count = ts_tensor_count(factor->scales);
    double *scales = TS_TAKE(arena, double, count);
    double global = 1;
    load_run(factor->scales, v, 0, count, scales);
    if (factor->global) {
        load_run(factor->global, v, 0, 1, &global);
    }
    for (int64_t i = 0; i < count; i++) {
        scales[i] *= global;
    }
    return scales;
}

typedef struct reader {
    ts_quantised factor;
    view v;
    const double *scales;
    const float *unquantised; /* or NULL */
} reader;

static reader reader_of(const ts_problem *problem, int side, view v, ts_arena *arena) {
    ts_quantised factor = ts_scaled_factor(problem, side);
    return (reader){factor, v, load_scales(&factor, v, arena),
                    v.as == UNQUANTISED ? problem->unquantised[side] : NULL};
}

/* Columns left .. left + count - 1 of one row. */
static void read_row(const reader *r, int64_t row, int64_t left, int64_t count, double *x) {
    const ts_quantised *factor = &r->factor;
    int64_t first = row * factor->elements->shape[1] + left;
    if (r->unquantised) {
        ts_load_f64(TS_F32, r->unquantised, first, count, x);
        return;
    }
    load_run(factor->elements, r->v, first, count, x);
    const double *scales = r->scales + row / factor->tall * factor->scales->shape[1];
    for (int64_t block = left / factor->wide, j = 0; j < count; block++) {
        for (int64_t end = ts_min((block + 1) * factor->wide - left, count); j < end; j++) {
            x[j] *= scales[block];
        }
    }
}

/* Writes rows top .. top + rows - 1 of A B. */
static void multiply(const ts_problem *problem, view v, int64_t top, int64_t rows, double *d,
                     ts_arena *arena) {
    int64_t n = problem->dims[N];
    int64_t k = problem->dims[K];
    ts_mark mark = ts_arena_mark(arena);
    reader of_a = reader_of(problem, TS_SCALED_A, v, arena);
    reader of_b = reader_of(problem, TS_SCALED_B, v, arena);
    double *a = TS_TAKE(arena, double, ts_min(rows, BAND) * ts_min(k, BAND));
    double *b = TS_TAKE(arena, double, ts_min(k, BAND) * n);
    memset(d, 0, (size_t)(rows * n) * sizeof *d);
    for (int64_t first = 0; first < k; first += BAND) {
        int64_t depth = ts_min(BAND, k - first);
        for (int64_t l = 0; l < depth; l++) {
            read_row(&of_b, first + l, 0, n, b + l * n);
        }
        for (int64_t row = 0; row < rows; row += BAND) {
            int64_t height = ts_min(BAND, rows - row);
            for (int64_t i = 0; i < height; i++) {
                read_row(&of_a, top + row + i, first, depth, a + i * depth);
            }
            ts_product(TS_ADD_TO_C, height, n, depth, a, b, d + row * n);
        }
    }
    ts_arena_rewind(arena, mark);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    multiply(problem, (view){VALUES}, 0, problem->dims[M], reference->values[TS_SCALED_D], arena);
}

static double quantisation_error(const ts_problem *problem, const ts_reference *reference,
                                 ts_arena *arena) {
    if (!problem->unquantised[TS_SCALED_A] && !problem->unquantised[TS_SCALED_B]) {
        return NAN;
    }
    int64_t count = problem->dims[M] * problem->dims[N];
    ts_mark mark = ts_arena_mark(arena);
    double *ideal = TS_TAKE(arena, double, count);
    multiply(problem, (view){UNQUANTISED}, 0, problem->dims[M], ideal, arena);
    double errors = 0;
    double sizes = 0;
    for (int64_t i = 0; i < count; i++) {
        double error = reference->values[TS_SCALED_D][i] - ideal[i];
        errors += isfinite(error) ? ts_square(error) : 0;
        sizes += isfinite(error) ? ts_square(ideal[i]) : 0;
    }
    ts_arena_rewind(arena, mark);
    return sizes > 0 ? sqrt(errors / sizes) : NAN;
}

/* (P3) The sum in the wide accumulator, and one more rounding for each scale. */
static ts_summing wide_summing(const ts_rounding *rounding, int64_t k) {
    ts_rounding wide = *rounding;
    wide.u_product = rounding->u_sum;
    ts_summing sum = ts_summing_products(&wide, k);
    return (ts_summing){sum.n, sum.g + SCALE_COUNT * rounding->u * (1 + sum.g),
                        sum.a + SCALE_COUNT * ts_square(rounding->u)};
}

/* (P4) Scales that change along k must be applied between blocks, so the narrow accumulator of fp8
 * holds one block at most. It holds a block of e2m1 products exactly. */
static ts_summing summing_of(const ts_problem *problem, const ts_rounding *rounding) {
    int64_t k = problem->dims[K];
    int64_t block = scaling_of(problem->options)->block;
    bool is_fp4 = problem->inputs[TS_SCALED_A].dtype == TS_E2M1 &&
                  problem->inputs[TS_SCALED_B].dtype == TS_E2M1;
    ts_summing wide = wide_summing(rounding, k);
    if (rounding->u_product <= rounding->u_sum || (is_fp4 && block > 0)) {
        return wide;
    }
    ts_summing narrow = ts_summing_products(rounding, block > 0 ? ts_min(k, block) : k);
    return (ts_summing){wide.n, wide.g + narrow.g * (1 + wide.g), wide.a + narrow.a};
}

/* An empty sum is 0, but a kernel may still multiply it by scales whose product is not finite. */
static unsigned edges_of_empty_sum(const ts_problem *problem, const ts_rounding *rounding) {
    double reach = 1;
    for (int i = TS_SCALED_A_SCALE; i <= TS_SCALED_B_GLOBAL; i++) {
        const ts_tensor *scales = &problem->inputs[i];
        double largest = 1;
        for (int64_t at = 0; scales->present && at < ts_tensor_count(scales); at++) {
            double size = fabs(ts_tensor_get(scales, at));
            largest = fmax(largest, isnan(size) ? INFINITY : size);
        }
        reach *= largest;
    }
    return reach < rounding->range ? 0 : TS_EDGE_MAY_SPOIL;
}

/* (P5) A kernel may multiply a term's factors in any order. So no intermediate exceeds R, the sum
 * of the terms' reaches, and one that underflows loses eta times at most its term's reach. */
static ts_error_bound with_reach(const ts_rounding *rounding, ts_error_bound sum, double R) {
    return (ts_error_bound){sum.variance + ts_square(rounding->eta_sum * R),
                            sum.bound + UNDERFLOWS * rounding->eta_sum * R, sum.magnitude,
                            ts_edge_of_size(rounding, R)};
}

static void bound_band(const ts_problem *problem, const double *d, const ts_bound_request *request,
                       int64_t top, int64_t rows, ts_wanted wanted, ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    int64_t n = problem->dims[N];
    ts_summing sum = summing_of(problem, rounding);
    unsigned edges = problem->dims[K] == 0 ? edges_of_empty_sum(problem, rounding) : 0;
    ts_mark mark = ts_arena_mark(arena);
    double *sums[REACH + 1];
    for (quantity as = SIZES; as <= REACH; as++) {
        sums[as] = TS_TAKE(arena, double, (rows * n));
        multiply(problem, (view){as, rounding}, top, rows, sums[as], arena);
    }
    for (const int64_t *index = wanted.indices; index < wanted.indices + wanted.count; index++) {
        int64_t at = *index - top * n;
        ts_error_bound of_sum =
            ts_bound_of_sum(rounding, sum, d[*index], sums[SIZES][at], sums[SQUARES][at]);
        ts_error_bound of_d = with_reach(rounding, of_sum, sums[REACH][at]);
        of_d.edges |= edges;
        ts_bound_give(request, TS_SCALED_D, *index, of_d);
    }
    ts_arena_rewind(arena, mark);
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    int64_t n = problem->dims[N];
    for (ts_wanted rest = request->wanted[TS_SCALED_D]; rest.count > 0;) {
        int64_t top = rest.indices[0] / n;
        ts_wanted wanted = ts_wanted_take(&rest, (top + BAND) * n);
        int64_t rows = wanted.indices[wanted.count - 1] / n - top + 1;
        bound_band(problem, reference->values[TS_SCALED_D], request, top, rows, wanted, arena);
    }
}

/* (P5) only adds to these. */
static bool floors_of(const ts_problem *problem, const ts_extremes *extremes,
                      const ts_rounding *rounding, ts_floor *floors) {
    (void)extremes;
    floors[TS_SCALED_D] = ts_floor_of_sum(rounding, summing_of(problem, rounding));
    return true;
}

static const ts_screening screening = {.floors = floors_of};

const ts_op ts_scaled_matmul = {
    .name = "scaled_matmul",
    .summary = "the product of fp8 or fp4 matrices, scaled by tensor, row or block",
    .dims = {{"m", 1, 72}, {"n", 1, 72}, {"k", 1, 160}},
    .inputs = {{"a", {TS_AXIS(M), TS_AXIS(K)}, TS_DATA, .scale = "a_scale"},
               {"b", {TS_AXIS(K), TS_AXIS(N)}, TS_DATA, .scale = "b_scale"},
               {"a_scale",
                {TS_AXIS(M), TS_AXIS(K)},
                TS_SCALE,
                .shape = "[1, 1], [m, 1] or [m, k/block], by `scaling`"},
               {"b_scale",
                {TS_AXIS(K), TS_AXIS(N)},
                TS_SCALE,
                .shape = "[1, 1], [1, n] or [k/block, n], by `scaling`"},
               {"a_global_scale", {0}, TS_SCALE, TS_USUAL, .shape = "[], in nvfp4"},
               {"b_global_scale", {0}, TS_SCALE, TS_USUAL, .shape = "[], in nvfp4"}},
    .outputs = {{"d", {TS_AXIS(M), TS_AXIS(N)}}},
    .options = {{"scaling",
                 TS_CHOICE,
                 TS_SCALING_TENSOR,
                 0,
                 TS_SCALING_NVFP4,
                 {"tensor", "row", "mxfp8", "mxfp4", "nvfp4"}},
                {"block", TS_INTEGER, NAN, 0, INT32_MAX}},
    .multiplies_matrices = true,
    .ignored_roundings = TS_ROUNDED_OUTPUT_SUMS,
    .settle = settle,
    .admits = admits,
    .check = check,
    .derive = derive,
    .reference = solve,
    .bound = bound,
    .screening = &screening,
    .quantised_dtype = quantised_dtype,
    .quantisation_error = quantisation_error,
};
