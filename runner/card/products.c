/* matmul and scaled_matmul on a card: kernels/ops/matmul/ has the formulas. */
#include "core/op_operands.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/math/gemm.h"
#include "kernels/ops/quantise.h"
#include "runner/card/case.h"

/* What is multiplied: the operands, or with a `rounding` their squared sizes. */
typedef struct view {
    const ts_rounding *rounding;
} view;

static ts_card_widen widening(const ts_card_case *c, int input, view v, double *to) {
    ts_card_array from = ts_card_input(c, input);
    return (ts_card_widen){from, to, v.rounding ? TS_TERM_SQUARES : TS_TERM_VALUES,
                           v.rounding ? ts_sizing_of(v.rounding, from.dtype) : (ts_sizing){0}};
}

static int64_t count_of(const ts_card_case *c, int input) {
    return ts_tensor_count(&c->problem.inputs[input]);
}

/* Each element is multiplied by its patch's factor, if there are any. */
static double *widen(const ts_card_case *c, int input, view v, const double *factors,
                     ts_patches patches) {
    ts_card_widen p = widening(c, input, v, ts_card_doubles(c, count_of(c, input)));
    p.factors = factors;
    p.patches = patches;
    ts_device_launch(c->device, TS_CARD_widen, count_of(c, input), &p);
    return p.to;
}

static double *widen_plainly(const ts_card_case *c, int input, view v) {
    return widen(c, input, v, NULL, (ts_patches){0});
}

/* d = a b, or d += a b. The operands are the op's first two inputs. */
static void multiply(const ts_card_case *c, double *a, double *b, double *d, bool adds) {
    const ts_tensor *left = &c->problem.inputs[0];
    const ts_tensor *right = &c->problem.inputs[1];
    int64_t m = left->shape[left->rank - 2];
    int64_t k = left->shape[left->rank - 1];
    int64_t n = right->shape[right->rank - 1];
    ts_card_product product = {ts_card_dense(a, m, k),
                               ts_card_dense(b, k, n),
                               ts_card_dense(d, m, n),
                               m,
                               n,
                               k,
                               TS_PRODUCT_BLOCK,
                               .adds = adds};
    ts_card_multiply(c, ts_tensor_count(left) / (m * k), &product);
}

/* Gives a view of the op's one output. The widened operands do not outlast it. */
typedef void product_fn(const ts_card_case *c, view v, double *d);

static double *take_output(const ts_card_case *c) {
    return ts_card_doubles(c, ts_tensor_count(&c->problem.outputs[0]));
}

static double *product_into(const ts_card_case *c, product_fn *product, view v, double *d) {
    ts_device_mark mark = c->device->next;
    product(c, v, d);
    c->device->next = mark;
    return d;
}

static double *product_of(const ts_card_case *c, product_fn *product) {
    return product_into(c, product, (view){0}, take_output(c));
}

static void solve_with(ts_card_case *c, product_fn *product) {
    c->reference[0] = product_of(c, product);
    c->sums[0].squares = c->sums[0].shares = take_output(c);
}

/* Most kernels size the operands alike, and then share the sums. */
static void sum_squares(ts_card_case *c, product_fn *product, const ts_rounding *rounding) {
    bool is_known = c->has_squares;
    for (int i = 0; i < ts_op_input_count(c->problem.op); i++) {
        ts_sizing now = ts_sizing_of(rounding, c->problem.inputs[i].dtype);
        ts_sizing *then = &c->sizings[i];
        is_known &=
            now.least == then->least && now.tiny == then->tiny && now.flushed == then->flushed;
        *then = now;
    }
    if (!is_known) {
        product_into(c, product, (view){rounding}, c->sums[0].squares);
    }
    c->has_squares = true;
}

static void plain_product(const ts_card_case *c, view v, double *d) {
    bool adds = c->problem.inputs[TS_MATMUL_C].present;
    if (adds) {
        ts_card_widen p = widening(c, TS_MATMUL_C, v, d);
        ts_device_launch(c->device, TS_CARD_widen, count_of(c, TS_MATMUL_C), &p);
    }
    double *a = widen_plainly(c, TS_MATMUL_A, v);
    multiply(c, a, widen_plainly(c, TS_MATMUL_B, v), d, adds);
}

static void solve_plain(ts_card_case *c) {
    solve_with(c, plain_product);
}

static void sum_plain_terms(ts_card_case *c, const ts_rounding *rounding) {
    sum_squares(c, plain_product, rounding);
}

const ts_card_op ts_card_matmul = {&ts_matmul, NULL, solve_plain, sum_plain_terms};

static ts_patches patches_of(const ts_quantised *factor) {
    const int64_t *shape = factor->elements->shape;
    return (ts_patches){shape[0], shape[1], factor->tall, factor->wide};
}

static void quantise(const ts_card_case *c, int side) {
    ts_quantised factor = ts_scaled_factor(&c->problem, side);
    ts_patches patches = patches_of(&factor);
    ts_card_array values = {c->unquantised[side], TS_F32};
    ts_card_array global = ts_card_input(c, TS_SCALED_A_GLOBAL + side);
    if (factor.global) {
        ts_patches whole = {patches.rows, patches.cols, patches.rows, patches.cols};
        ts_card_quantising p = {ts_global_scale_rule_of(&factor),
                                ts_card_largest_of(c, values, whole), global};
        ts_device_launch(c->device, TS_CARD_scale, 1, &p);
    }
    ts_card_quantising p = {ts_scale_rule_of(&factor),
                            ts_card_largest_of(c, values, patches),
                            ts_card_input(c, TS_SCALED_A_SCALE + side),
                            global,
                            values,
                            ts_card_input(c, side),
                            patches};
    ts_device_launch(c->device, TS_CARD_scale, ts_tensor_count(factor.scales), &p);
    ts_device_launch(c->device, TS_CARD_quantise, count_of(c, side), &p);
}

/* The card takes only cases in which every scale is derived. */
static void derive_scales(ts_card_case *c, unsigned which) {
    (void)which;
    quantise(c, TS_SCALED_A);
    quantise(c, TS_SCALED_B);
}

static double *dequantised(const ts_card_case *c, int side, view v) {
    ts_quantised factor = ts_scaled_factor(&c->problem, side);
    int64_t count = ts_tensor_count(factor.scales);
    double *global = factor.global ? widen_plainly(c, TS_SCALED_A_GLOBAL + side, v) : NULL;
    double *scales =
        widen(c, TS_SCALED_A_SCALE + side, v, global, (ts_patches){1, count, 1, count});
    return widen(c, side, v, scales, patches_of(&factor));
}

static void scaled_product(const ts_card_case *c, view v, double *d) {
    double *a = dequantised(c, TS_SCALED_A, v);
    multiply(c, a, dequantised(c, TS_SCALED_B, v), d, false);
}

static void unquantised_product(const ts_card_case *c, view v, double *d) {
    ts_card_case before = *c;
    for (int side = TS_SCALED_A; side <= TS_SCALED_B; side++) {
        before.inputs[side] = c->unquantised[side];
        before.problem.inputs[side].dtype = TS_F32;
    }
    double *a = widen_plainly(&before, TS_SCALED_A, v);
    multiply(c, a, widen_plainly(&before, TS_SCALED_B, v), d, false);
}

static void solve_scaled(ts_card_case *c) {
    solve_with(c, scaled_product);
    ts_device_mark mark = c->device->next;
    ts_card_tally tally = {{c->reference[TS_SCALED_D], TS_F64},
                           product_of(c, unquantised_product),
                           ts_tensor_count(&c->problem.outputs[TS_SCALED_D]),
                           ts_formats[TS_F64]};
    ts_sums sums = ts_card_totals(c, tally).sums;
    c->quantisation_error = sums.sum_sq_ref > 0 ? sqrt(sums.sum_sq_err / sums.sum_sq_ref) : NAN;
    c->device->next = mark;
}

static void sum_scaled_terms(ts_card_case *c, const ts_rounding *rounding) {
    sum_squares(c, scaled_product, rounding);
}

const ts_card_op ts_card_scaled_matmul = {&ts_scaled_matmul, derive_scales, solve_scaled,
                                          sum_scaled_terms};
