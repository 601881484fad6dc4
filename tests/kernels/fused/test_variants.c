/* What the variants' names mean: which are refused, which decline, and what they declare. */
#include "tests/kernels/fused/calls.h"

static bool open_kernel(const char *name, const char *op, ts_kernel *kernel, ts_error *error) {
    return ts_kernel_open(&(ts_kernel_request){name, op, TS_CPU}, &test_arena, kernel, error);
}

TEST(bad_names_say_how_to_fix_them) {
    ts_error error;
    ts_kernel kernel;
    CHECK_FAILS(open_kernel("fused+h10", "matmul", &kernel, &error), "did you mean \"h100\"");
    CHECK_FAILS(open_kernel("fused+a100+h100", "matmul", &kernel, &error), "more than one card");
    CHECK_FAILS(open_kernel("fused+tf32", "matmul", &kernel, &error), "\"fused+h100+tf32\"");
    CHECK_FAILS(open_kernel("fused", "swiglu", &kernel, &error), "kernel for the op \"swiglu\"");
}

static ts_precision declared_by(const char *name, const char *op) {
    ts_error error;
    ts_kernel kernel;
    CHECK_OK(open_kernel(name, op, &kernel, &error));
    return kernel.precision;
}

TEST(variants_declare_their_roundings) {
    assert_int_equal(declared_by("fused", "matmul").truncating, TS_UNSTATED);
    assert_int_equal(declared_by("fused+v100", "matmul").truncating, TS_YES);
    assert_int_equal(declared_by("fused+h100+tf32", "sdpa").tf32, TS_YES);
    assert_int_equal(declared_by("fused+f16-acc+ada", "matmul").accumulator_bits, 10);
    assert_int_equal(declared_by("fused+p-rounded", "sdpa_backward").also_rounded,
                     TS_ROUNDED_P_BEFORE_DS);
    ts_precision none = declared_by("fused+h100+f16-acc+p-rounded", "softmax");
    assert_true(!none.truncating && !none.accumulator_bits && !none.also_rounded);
}

typedef struct pairing {
    const char *kernel;
    ts_dtype dtype;
    double wanted; /* NAN where the card must decline */
} pairing;

/* 1 - 2^-13 2^-12: an FMA rounds it to 1, and so does a card that cuts the product off. */
TEST(each_pair_gets_its_own_arithmetic_or_is_declined) {
    static const pairing pairs[] = {
        {"fused", TS_F16, 1},
        {"fused+a100", TS_F16, 1},
        {"fused+h100", TS_F16, 1 - 0x1p-24},
        {"fused+h100", TS_F32, 1},
        {"fused+h100+tf32", TS_F32, 1 - 0x1p-24},
        {"fused+h100+tf32", TS_F64, 1},
        {"fused+v100", TS_F32, 1},
        {"fused+v100", TS_BF16, NAN},
        {"fused+v100+tf32", TS_F32, NAN},
        {"fused+a100", TS_E5M2, NAN},
        {"fused+h100+f16-acc", TS_BF16, NAN},
        {"fused+h100+f16-acc", TS_F32, NAN},
        {"fused+b200+wgmma", TS_E5M2, NAN},
    };
    for (const pairing *pair = pairs; pair < pairs + TS_COUNT(pairs); pair++) {
        operands it = {.inputs = {HOLDING(TENSOR(pair->dtype, 1, 1), -0x1p-13),
                                  HOLDING(TENSOR(pair->dtype, 1, 1), 0x1p-12),
                                  HOLDING(TENSOR(TS_F32, 1, 1), 1)},
                       .outputs = {TENSOR(TS_F32, 1, 1)}};
        ts_status status = call_kernel(pair->kernel, "matmul", &it);
        double d = ts_tensor_get(&it.outputs[TS_MATMUL_D], 0);
        CHECK(status == (isnan(pair->wanted) ? TS_DECLINED : TS_DONE) &&
                  same_value(d, pair->wanted),
              "%s on %s gave %a", pair->kernel, ts_formats[pair->dtype].name, d);
    }
}

static int count_listed(const char *op) {
    ts_buffer entries = {0};
    ts_kernel_list(op, &test_arena, &entries);
    int count = 0;
    for (int i = 0; i < TS_LENGTH(&entries, ts_kernel_entry); i++) {
        const char *name = TS_ITEMS(&entries, ts_kernel_entry)[i].name;
        if (strncmp(name, "fused", 5) == 0) {
            declared_by(name, op);
            assert_true(count++ > 0 || strcmp(name, "fused") == 0);
        }
    }
    ts_buffer_free(&entries);
    return count;
}

/* Plain; five cards; each with f16-acc; four with tf32; and the H100's wgmma, in f32 and f16. */
TEST(every_listed_kernel_opens_and_the_plain_one_is_first) {
    assert_int_equal(count_listed("softmax"), 1);
    assert_int_equal(count_listed("matmul"), 1 + 5 + 5 + 4 + 2);
    assert_int_equal(count_listed("sdpa_backward"), 2 * count_listed("sdpa"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_names_say_how_to_fix_them),
        cmocka_unit_test(variants_declare_their_roundings),
        cmocka_unit_test(each_pair_gets_its_own_arithmetic_or_is_declined),
        cmocka_unit_test(every_listed_kernel_opens_and_the_plain_one_is_first),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
