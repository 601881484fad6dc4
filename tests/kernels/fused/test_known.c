/* Cases whose answers are known from elsewhere. */
#include "tests/kernels/fused/calls.h"

#include <float.h>

/* pytorch/pytorch#116092: the CUDA kernel's bits, which its one FMA decides. */
TEST(two_sample_batch_norm_backward_has_the_cuda_kernels_bits) {
    operands it = {
        .inputs = {HOLDING(TENSOR(TS_BF16, 2, 1), -0.546875, 0.78125),
                   HOLDING(TENSOR(TS_BF16, 2, 1), -1.5234375, -4.1875),
                   HOLDING(TENSOR(TS_BF16, 1), 8.8125), HOLDING(TENSOR(TS_F32, 1), -2.85546875),
                   HOLDING(TENSOR(TS_F32, 1), 0x1.805fdp-1)},
        .outputs = {TENSOR(TS_BF16, 2, 1), TENSOR(TS_BF16, 1), TENSOR(TS_BF16, 1)},
        .options = {1e-5, 1},
    };
    assert_int_equal(call_kernel("fused", "batch_norm_backward", &it), TS_DONE);
    assert_int_equal(*(uint16_t *)it.outputs[TS_NORMB_DX].data, 0xb7d3);
    assert_true(ts_tensor_get(&it.outputs[TS_NORMB_DWEIGHT], 0) == -1.328125);
    assert_true(ts_tensor_get(&it.outputs[TS_NORMB_DBIAS], 0) == 0.234375);
}

static void check_values(const ts_tensor *tensor, const double *wanted, int count) {
    assert_int_equal(ts_tensor_count(tensor), count);
    for (int i = 0; i < count; i++) {
        double value = ts_tensor_get(tensor, i);
        CHECK(value == wanted[i] || same_value(value, wanted[i]), "element %d is %g, not %g", i,
              value, wanted[i]);
    }
}
#define CHECK_VALUES(tensor, ...) \
    check_values(&(tensor), (double[]){__VA_ARGS__}, TS_COUNT(((double[]){__VA_ARGS__})))

TEST(welford_ignores_a_huge_offset) {
    operands it = {.inputs = {HOLDING(TENSOR(TS_F32, 1, 4), 1e7, 1e7 + 2, 1e7 + 4, 1e7 + 6)},
                   .outputs = {TENSOR(TS_F32, 1), TENSOR(TS_F32, 1)}};
    assert_int_equal(call_kernel("fused", "var_mean", &it), TS_DONE);
    CHECK_VALUES(it.outputs[TS_VAR_MEAN_VAR], 5);
    CHECK_VALUES(it.outputs[TS_VAR_MEAN_MEAN], 1e7 + 3);
}

TEST(softmax_takes_any_logits) {
    operands it = {
        .inputs = {HOLDING(TENSOR(TS_F32, 6, 2), -INFINITY, 3, -FLT_MAX, -FLT_MAX, -FLT_MAX,
                           FLT_MAX, -INFINITY, -INFINITY, NAN, 1, 1, INFINITY)},
        .outputs = {TENSOR(TS_F32, 6, 2)}};
    assert_int_equal(call_kernel("fused", "softmax", &it), TS_DONE);
    CHECK_VALUES(it.outputs[TS_ROW_Y], 0, 1, 0.5, 0.5, 0, 1, NAN, NAN, NAN, NAN, NAN, NAN);
}

/* Three queries and two keys, whose scores are all equal unless a query is NaN. */
static operands attend(double scale, int causal, double last_query) {
    operands it = {.inputs = {HOLDING(TENSOR(TS_F32, 1, 1, 3, 1), 1, 1, last_query),
                              HOLDING(TENSOR(TS_F32, 1, 1, 2, 1), 1, 1),
                              HOLDING(TENSOR(TS_F32, 1, 1, 2, 1), 1, 3)},
                   .outputs = {TENSOR(TS_F32, 1, 1, 3, 1), TENSOR(TS_F32, 1, 1, 3)},
                   .options = {scale, causal}};
    assert_int_equal(call_kernel("fused", "sdpa", &it), TS_DONE);
    return it;
}

TEST(causal_masks_survive_any_scale) {
    for (int scale = -1; scale <= 1; scale++) {
        operands top_left = attend(scale, TS_CAUSAL_TOP_LEFT, 1);
        CHECK_VALUES(top_left.outputs[TS_SDPA_OUT], 1, 2, 2);
        operands bottom_right = attend(scale, TS_CAUSAL_BOTTOM_RIGHT, NAN);
        CHECK_VALUES(bottom_right.outputs[TS_SDPA_OUT], 0, 1, NAN);
    }
}

TEST(heads_are_added_in_f32) {
    enum {
        HEADS = 512
    };
    ts_tensor ones = HOLDING(TENSOR(TS_BF16, 1, 1, 1, 1), 1);
    ts_tensor many = ones;
    many.shape[1] = HEADS;
    many.strides[1] = 0;
    operands it = {.inputs = {many, many, ones, ones},
                   .outputs = {TENSOR(TS_BF16, 1, HEADS, 1, 1), TENSOR(TS_BF16, 1, 1, 1, 1),
                               TENSOR(TS_BF16, 1, 1, 1, 1)},
                   .options = {1}};
    assert_int_equal(call_kernel("fused", "sdpa_backward", &it), TS_DONE);
    CHECK_VALUES(it.outputs[TS_SDPAB_DV], HEADS);
    CHECK_VALUES(it.outputs[TS_SDPAB_DK], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_sample_batch_norm_backward_has_the_cuda_kernels_bits),
        cmocka_unit_test(welford_ignores_a_huge_offset),
        cmocka_unit_test(softmax_takes_any_logits),
        cmocka_unit_test(causal_masks_survive_any_scale),
        cmocka_unit_test(heads_are_added_in_f32),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
