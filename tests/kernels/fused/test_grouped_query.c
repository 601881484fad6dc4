/* uxlfoundation/oneDNN#4814: a bf16 kernel failed benchdnn on 8,232 elements of dq, by up to
 * 0.1875. Rounding P before dS reproduces that, on the same inputs. */
#include "tests/kernels/fused/calls.h"
#include "tests/support/tensor_files.h"

#include <float.h>
#include <stdio.h>

static ts_safetensors file;

static ts_tensor dq_of(const char *kernel) {
    static const char *const names[] = {"dout", "q", "k", "v", "mask", "out", "lse"};
    operands it = {.options = {0.25}};
    for (int i = 0; i < TS_COUNT(names); i++) {
        int row = find_tensor(&file, names[i]);
        CHECK(row >= 0, "the file lacks %s", names[i]);
        it.inputs[i] = file.tensors[row];
    }
    for (int i = 0; i < 3; i++) {
        it.outputs[i] = new_tensor(TS_BF16, 4, it.inputs[TS_SDPAB_Q + i].shape);
    }
    assert_int_equal(call_kernel(kernel, "sdpa_backward", &it), TS_DONE);
    return it.outputs[TS_SDPAB_DQ];
}

/* benchdnn's rule for one bf16 point. */
static int count_failures(const char *kernel, double *largest) {
    ts_tensor expected = dq_of("unfused");
    ts_tensor actual = dq_of(kernel);
    int count = 0;
    *largest = 0;
    for (int64_t i = 0; i < ts_tensor_count(&actual); i++) {
        double wanted = ts_tensor_get(&expected, i);
        double diff = fabs(ts_tensor_get(&actual, i) - wanted);
        double relative = diff / (fabs(wanted) > FLT_MIN ? fabs(wanted) : 1);
        count += !(diff <= 0x1p-7 || relative <= 0x1p-7);
        *largest = fmax(*largest, diff);
    }
    printf("%s: %d points fail, and the largest diff is %g\n", kernel, count, *largest);
    return count;
}

TEST(rounding_p_before_ds_gives_the_reported_failure) {
    double largest;
    assert_in_range(count_failures("fused+p-rounded", &largest), 8232 - 40, 8232 + 40);
    assert_true(largest == 0.1875);
}

TEST(the_plain_kernel_is_within_the_allowance) {
    double largest;
    assert_in_range(count_failures("fused", &largest), 0, 256);
}

int main(void) {
    ts_error error;
    const char *path = test_data_path("cases/gqa-backward.safetensors");
    CHECK_OK(read_safetensors(path, &test_arena, &file, &error));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_p_before_ds_gives_the_reported_failure),
        cmocka_unit_test(the_plain_kernel_is_within_the_allowance),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
