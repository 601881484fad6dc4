#include "kernels/ops/logits.h"

#include "kernels/ops/runs.h"

void ts_logits_load(const ts_tensor *x, int64_t row, int64_t cols, double *z) {
    ts_load_f64(x->dtype, x->data, row * cols, cols, z);
    ts_run_affine(z, ts_run_max(z, cols), 1, cols, z);
}

void ts_logits_softmax(const double *z, int64_t cols, double *p) {
    ts_run_exp(z, 0, cols, p);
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
