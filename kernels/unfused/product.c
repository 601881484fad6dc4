/* Matrix products, and the op `matmul`. */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/unfused/ops.h"

enum {
    TF32_LOST_BITS = 13,
    F32_LOST_BITS = 29,  /* of a double's fraction */
    TRUNCATING_BLOCK = 8 /* products that a tensor core adds before it rounds */
};

/* An operand as the multiplier sees it. */
static double operand(const ts_work *work, double value) {
    const ts_style *style = work->style;
    if (!style->tf32 || work->storage != TS_F32 || !isfinite(value)) {
        return value;
    }
    uint32_t half = style->tf32_nearest ? 1U << (TF32_LOST_BITS - 1) : 0;
    uint32_t bits = ts_f32_bits((float)value) + half;
    return ts_f32_of_bits(bits >> TF32_LOST_BITS << TF32_LOST_BITS);
}

/* d += a b for one row of f32 values, each element adding its products in sequence. */
static inline void add_row_loop(bool fused, float *restrict d, const float *a, const float *b,
                                int64_t depth, int64_t cols) {
    for (int64_t k = 0; k < depth; k++) {
        for (int64_t j = 0; j < cols; j++) {
            d[j] = fused ? fmaf(a[k], b[k * cols + j], d[j]) : d[j] + a[k] * b[k * cols + j];
        }
    }
}

TS_VECTORISED(add_row, add_row_loop,
              (bool fused, float *d, const float *a, const float *b, int64_t depth, int64_t cols),
              (fused, d, a, b, depth, cols))

static void pack_row(const ts_work *work, ts_grid from, int64_t row, float *to) {
    for (int64_t j = 0; j < from.cols; j++) {
        to[j] = (float)operand(work, ts_grid_get(from, row, j));
    }
}

static void product_by_rows(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    int64_t floats = (b.rows + 1) * b.cols + a.cols;
    float *packed = (void *)ts_work_room(work, TS_ROOM_PACKED, floats / 2 + 1);
    float *d_row = packed + b.rows * b.cols;
    float *a_row = d_row + b.cols;
    for (int64_t k = 0; k < b.rows; k++) {
        pack_row(work, b, k, packed + k * b.cols);
    }
    for (int64_t i = 0; i < d.rows; i++) {
        pack_row(work, a, i, a_row);
        for (int64_t j = 0; j < d.cols; j++) {
            d_row[j] = (float)d.at[i * d.cols + j];
        }
        add_row(work->in.fma, d_row, a_row, packed, a.cols, d.cols);
        for (int64_t j = 0; j < d.cols; j++) {
            d.at[i * d.cols + j] = d_row[j];
        }
    }
}

/* Each block of exact products joins the total with one rounding, toward zero. */
static double truncating_dot(double total, const double *a, const double *b, int64_t n) {
    for (int64_t first = 0; first < n; first += TRUNCATING_BLOCK) {
        for (int64_t k = first; k < ts_min(n, first + TRUNCATING_BLOCK); k++) {
            total += a[k] * b[k];
        }
        total = (float)ts_f64_of_bits(ts_f64_bits(total) >> F32_LOST_BITS << F32_LOST_BITS);
    }
    return total;
}

static void product_by_dots(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    int64_t depth = a.cols;
    double *columns = ts_work_room(work, TS_ROOM_PACKED, (b.cols + 1) * depth);
    double *row = columns + b.cols * depth;
    for (int64_t j = 0; j < b.cols; j++) {
        for (int64_t k = 0; k < depth; k++) {
            columns[j * depth + k] = operand(work, ts_grid_get(b, k, j));
        }
    }
    for (int64_t i = 0; i < d.rows; i++) {
        for (int64_t k = 0; k < depth; k++) {
            row[k] = operand(work, ts_grid_get(a, i, k));
        }
        for (int64_t j = 0; j < d.cols; j++) {
            double *total = &d.at[i * d.cols + j];
            const double *column = columns + j * depth;
            *total = work->style->truncating && work->in.single
                         ? truncating_dot(*total, row, column, depth)
                         : add(work->in, *total, ts_step_dot(work, row, column, depth));
        }
    }
}

void ts_step_product(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    const ts_style *style = work->style;
    bool in_sequence = style->order == TS_ORDER_USUAL || style->order == TS_ORDER_SEQUENTIAL;
    if (in_sequence && work->in.single && !style->truncating) {
        product_by_rows(work, d, a, b);
    } else {
        product_by_dots(work, d, a, b);
    }
}

void ts_unfused_matmul(ts_work *work) {
    const ts_tensor *inputs = work->call->inputs;
    const ts_tensor *output = &work->call->outputs[TS_MATMUL_D];
    int rank = output->rank;
    int64_t batch = ts_axes_length(output, 0, rank - 2);
    int64_t m = output->shape[rank - 2];
    int64_t n = output->shape[rank - 1];
    int64_t k = inputs[TS_MATMUL_A].shape[rank - 1];
    double *a = ts_work_read(work, &inputs[TS_MATMUL_A]);
    double *b = ts_work_read(work, &inputs[TS_MATMUL_B]);
    double *c = ts_work_read(work, &inputs[TS_MATMUL_C]);
    double *d = c ? c : ts_work_zeros(work, batch * m * n);
    for (int64_t i = 0; i < batch; i++) {
        work->steps->product(work, ts_grid_of(d + i * m * n, m, n), ts_grid_of(a + i * m * k, m, k),
                             ts_grid_of(b + i * k * n, k, n));
    }
    ts_work_write(work, output, d);
}
