#include "kernels/ops/softmax/logits.h"

#include "kernels/ops/math/vector.h"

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
    ts_run_exp(z, 0, cols, work);
    double sum = ts_run_sum(work, cols);
    if (!(sum >= 1 && sum < 2)) {
        return ts_log(sum);
    }
    for (int64_t i = 0; i < cols; i++) {
        work[i] = z[i] == 0 ? 0 : work[i];
    }
    return ts_log1p(ts_run_sum(work, cols));
}

/* Each exp(z) is wrong by 4u |z|, for the subtraction and a change of base, and by 4u of its own.
 * Online softmax may rescale the sum at every step, so each addition counts four times. */
ts_logit_errors ts_logit_errors_of(const ts_rounding *rounding, const ts_tensor *x, int64_t row,
                                   int64_t cols, double *z, double *work) {
    ts_summing sum = ts_summing_plain(rounding, cols);
    double u = rounding->u;
    double max = ts_logits_load(x, row, cols, z);
    ts_logits_softmax(z, 0, cols, work);
    double p2 = ts_run_dot(work, work, cols);
    for (int64_t i = 0; i < cols; i++) {
        work[i] *= work[i] == 0 ? 0 : z[i];
    }
    ts_logit_errors e = {.edges = isnan(p2) ? TS_EDGE_SPOILED : ts_edge_of_size(rounding, sum.n)};
    if (ts_narrowing_to(x->dtype, true).u < u / 2 && u > 0x1p-52) {
        e.loaded = 2 * u * fabs(max);
        e.edges |= e.loaded > 1 && isfinite(p2) ? TS_EDGE_ILL_CONDITIONED : 0;
    }
    e.L = 4 * (u * ts_run_sum_abs(work, cols) + sum.g) + sum.n * rounding->eta + e.loaded;
    e.V = u * u * (4 + ts_run_dot(work, work, cols)) + ts_sum_variance(sum, 1, p2) +
          ts_square(e.loaded);
    return e;
}
