/* `scaled_matmul` as a framework emulates it: dequantise both operands, and multiply them. */
#include "core/op_operands.h"
#include "kernels/unfused/ops.h"

/* `side` is TS_SCALED_A or TS_SCALED_B. An axis of scales that has length 1 is shared. */
static ts_grid dequantised(ts_work *work, int side) {
    const ts_tensor *inputs = work->call->inputs;
    const int64_t *shape = inputs[side].shape;
    const int64_t *counts = inputs[TS_SCALED_A_SCALE + side].shape;
    int64_t block = ts_max((int64_t)work->call->options[TS_SCALED_BLOCK].value, 1);
    int64_t tall = counts[0] == 1 ? shape[0] : side == TS_SCALED_B ? block : 1;
    int64_t wide = counts[1] == 1 ? shape[1] : side == TS_SCALED_A ? block : 1;
    double *x = ts_work_read(work, &inputs[side]);
    const double *scales = ts_work_read(work, &inputs[TS_SCALED_A_SCALE + side]);
    const double *global = ts_work_read(work, &inputs[TS_SCALED_A_GLOBAL + side]);
    for (int64_t i = 0; i < shape[0]; i++) {
        for (int64_t j = 0; j < shape[1]; j++) {
            double *at = &x[i * shape[1] + j];
            *at = multiply(work->in, *at, scales[i / tall * counts[1] + j / wide]);
            *at = global ? multiply(work->in, *at, *global) : *at;
        }
    }
    return ts_grid_of(x, shape[0], shape[1]);
}

void ts_unfused_scaled_matmul(ts_work *work) {
    const ts_tensor *output = &work->call->outputs[TS_SCALED_D];
    work->storage = output->dtype; /* nothing is ever held in the operands' formats */
    ts_grid a = dequantised(work, TS_SCALED_A);
    ts_grid b = dequantised(work, TS_SCALED_B);
    double *d = ts_work_zeros(work, a.rows * b.cols);
    work->steps->product(work, ts_grid_of(d, a.rows, b.cols), a, b);
    ts_work_write(work, output, d);
}
