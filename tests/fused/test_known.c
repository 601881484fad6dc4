/* Cases whose answers are known from elsewhere. */
#include "tests/fused/calls.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_sample_batch_norm_backward_has_the_cuda_kernels_bits),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
