#include "kernels/ops/softmax/logits.h"

#include "kernels/ops/math/vector.h"

enum {
    /* Online softmax may rescale its sum at each addition, by an exp (2u) and a product (u). */
    ROUNDINGS_PER_ADDITION = 4,
    SHARED_VARIANCES = 4 /* of u^2 each: two exps, a reciprocal and a product */
};

/* u when the kernel and the reference both work in f64, which holds any x exactly. */
static const double u_of_f64 = 0x1p-52;

double ts_logits_load(const ts_tensor *x, int64_t row, int64_t cols, double *z) {
    ts_load_f64(x->dtype, x->data, row * cols, cols, z);
    double max = ts_run_max(z, cols);
    ts_run_affine(z, max, 1, cols, z);
    return max;
}

void ts_logits_softmax(const double *x, double max, int64_t cols, double *p) {
    ts_run_exp(x, max, cols, p);
    ts_run_affine(p, 0, 1 / ts_run_sum(p, cols), cols, p);
}

double ts_logits_log_sum(const double *z, int64_t cols, double *work) {
    double *exps = work;
    ts_run_exp(z, 0, cols, exps);
    double sum = ts_run_sum(exps, cols);
    if (!(sum >= 1 && sum < 2)) {
        return ts_log(sum);
    }
    double *others = work; /* all but the max's term, which is the only 1 in a sum below 2 */
    for (int64_t i = 0; i < cols; i++) {
        others[i] = z[i] == 0 ? 0 : exps[i];
    }
    return ts_log1p(ts_run_sum(others, cols));
}

/* (S1) Comparing with u / 2 keeps the reference's share of u from making x look wider. */
static double loading_error(double u, ts_dtype dtype, double max) {
    bool is_narrowed = ts_narrowing_to(dtype, true).u < u / 2 && u > u_of_f64;
    return is_narrowed ? 2 * u * fabs(max) : 0;
}

/* (S2) */
static double log_sum_bound(const ts_rounding *rounding, ts_summing sum, double sum_abs_pz,
                            double loaded) {
    return TS_EXPONENT_ROUNDINGS * (rounding->u * sum_abs_pz) + ROUNDINGS_PER_ADDITION * sum.g +
           sum.n * rounding->eta + loaded;
}

/* (S3) */
static double log_sum_variance(double u, ts_summing sum, double sum_p2, double sum_pz2,
                               double loaded) {
    return u * u * (SHARED_VARIANCES + sum_pz2) + ts_sum_variance(sum, 1, sum_p2) +
           ts_square(loaded);
}

/* (S13) Rounding lse moves it no further than to max, which is a float already. */
static double rounded_lse_error(const ts_rounding *rounding, double max, const double *p,
                                int64_t cols) {
    bool is_rounded = rounding->rounded & TS_ROUNDED_STEPS && rounding->u_part > 0;
    return is_rounded ? fmin(rounding->u_part * fabs(max), -log(ts_run_max(p, cols))) : 0;
}

ts_logit_errors ts_logit_errors_of(const ts_rounding *rounding, const ts_tensor *x, int64_t row,
                                   int64_t cols, double *z, double *work) {
    ts_summing sum = ts_summing_plain(rounding, cols);
    double max = ts_logits_load(x, row, cols, z);
    double *p = work;
    ts_logits_softmax(z, 0, cols, p);
    double sum_p2 = ts_run_dot(p, p, cols);
    double mu = rounded_lse_error(rounding, max, p, cols);
    double *pz = work;
    for (int64_t i = 0; i < cols; i++) {
        pz[i] = p[i] * (p[i] == 0 ? 0 : z[i]);
    }
    double loaded = loading_error(rounding->u, x->dtype, max);
    unsigned edges = isnan(sum_p2) ? TS_EDGE_SPOILED : ts_edge_of_size(rounding, sum.n);
    return (ts_logit_errors){
        log_sum_bound(rounding, sum, ts_run_sum_abs(pz, cols), loaded),
        log_sum_variance(rounding->u, sum, sum_p2, ts_run_dot(pz, pz, cols), loaded), loaded, mu,
        edges | (loaded > 1 && isfinite(sum_p2) ? TS_EDGE_ILL_CONDITIONED : 0)};
}
