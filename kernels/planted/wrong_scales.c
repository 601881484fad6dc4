/* Defects in how `scaled_matmul` reads its scales and its fp4 elements. Each hands the correct
 * decomposition one input as the faulty kernel would have read it. */
#include "core/op_operands.h"
#include "kernels/planted/defect.h"

/* The value that is found for element (row, col). */
typedef double misreading(const ts_tensor *matrix, int64_t row, int64_t col);

static double element(const ts_tensor *matrix, int64_t row, int64_t col) {
    return ts_tensor_get(matrix, row * matrix->shape[1] + col);
}

static void run_misreading(ts_planted *planted, ts_call *call, int input, misreading *read) {
    ts_tensor found = ts_scratch_like(call, &call->inputs[input]);
    for (int64_t i = 0, cols = found.shape[1]; i < ts_tensor_count(&found); i++) {
        ts_store(found.dtype, found.data, i, read(&call->inputs[input], i / cols, i % cols));
    }
    ts_tensor inputs[TS_MAX_INPUTS];
    ts_copy_inputs(call, inputs);
    inputs[input] = found;
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

/* A pipeline that loads the next block's elements, and its scale one step late. */
static double from_the_block_before(const ts_tensor *scales, int64_t row, int64_t block) {
    return element(scales, row, ts_max(block - 1, 0));
}

void ts_wrap_wrong_scale_block(ts_planted *planted, ts_call *call) {
    run_misreading(planted, call, TS_SCALED_A_SCALE, from_the_block_before);
}

static double from_the_first_tile(const ts_tensor *scales, int64_t row, int64_t block) {
    return element(scales, row % TS_PLANTED_TILE, block);
}

void ts_wrap_wrong_scale_row(ts_planted *planted, ts_call *call) {
    run_misreading(planted, call, TS_SCALED_A_SCALE, from_the_first_tile);
}

static double from_the_other_nibble(const ts_tensor *a, int64_t row, int64_t col) {
    bool is_paired = a->dtype == TS_E2M1 && (col ^ 1) < a->shape[1];
    return element(a, row, is_paired ? col ^ 1 : col);
}

void ts_wrap_swapped_nibbles(ts_planted *planted, ts_call *call) {
    run_misreading(planted, call, TS_SCALED_A, from_the_other_nibble);
}

/* A decoder that shifts the bits into a wider format makes 0.5 a subnormal, which is flushed. */
static double without_subnormals(const ts_tensor *a, int64_t row, int64_t col) {
    double value = element(a, row, col);
    return a->dtype == TS_E2M1 && fabs(value) == 0.5 ? 0 : value;
}

void ts_wrap_fp4_flushed(ts_planted *planted, ts_call *call) {
    run_misreading(planted, call, TS_SCALED_A, without_subnormals);
}

void ts_wrap_global_scale_twice(ts_planted *planted, ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS];
    ts_copy_inputs(call, inputs);
    inputs[TS_SCALED_B_GLOBAL] = call->inputs[TS_SCALED_A_GLOBAL];
    ts_planted_run_on(planted, call, inputs, call->outputs);
}
