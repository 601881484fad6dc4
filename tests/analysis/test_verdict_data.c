/* The verdict on results from outside: dot products that Khattak and Mikaitis measured on eight
 * GPUs, and the inputs of uxlfoundation/oneDNN#4814. */
#include "core/system.h"
#include "tests/analysis/judged.h"
#include "tests/kernels/fused/calls.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/tensor_files.h"

#include <glob.h>

static const char *vectors;
static const char *grouped_query;

/* Each file has this header, and then samples of a[k], b[k], c and d. */
typedef struct header {
    char magic[4];
    uint32_t samples;
    uint16_t k;
    uint8_t operands, accumulator, unused[12];
} header;

static const ts_dtype dtypes[] = {[1] = TS_F32, TS_F32, TS_F16, TS_BF16, TS_E4M3, TS_E5M2};

/* Copies one field of every sample, and returns the offset of the next field. */
static size_t read_field(const ts_buffer *file, size_t offset, const ts_tensor *to) {
    size_t samples = (size_t)to->shape[0];
    size_t size = ts_tensor_bytes(to) / samples;
    size_t step = (file->size - sizeof(header)) / samples;
    for (size_t i = 0; i < samples; i++) {
        memcpy((char *)to->data + i * size, file->data + offset + i * step, size);
    }
    return offset + size;
}

/* Only an f16 accumulator is declared, and tensor cores for f32 operands, which are exact in tf32.
 */
static judged judge_file(const char *path) {
    ts_buffer file = {0};
    ts_error error;
    header head;
    CHECK_OK(ts_read_file(path, 1 << 24, &file, &error));
    memcpy(&head, file.data, sizeof head);
    ts_problem_spec spec = ts_problem_spec_start(op_named("matmul"), dtypes[head.operands]);
    spec.dims[dim_at(spec.op, "batch")] = head.samples;
    spec.dims[dim_at(spec.op, "k")] = head.k;
    spec.absent = 0;
    spec.output_dtypes[TS_MATMUL_D] = (int)dtypes[head.accumulator];
    ts_problem problem = empty_problem(&spec, &test_arena);
    size_t offset = sizeof head;
    for (int input = TS_MATMUL_A; input <= TS_MATMUL_C; input++) {
        offset = read_field(&file, offset, &problem.inputs[input]);
    }
    judged j = judged_start(&problem, &test_arena);
    read_field(&file, offset, &j.observed[TS_MATMUL_D].tensor);
    ts_buffer_free(&file);
    if (dtypes[head.accumulator] == TS_F16) {
        CHECK_OK(ts_precision_set(&j.precision, "accumulator", "f16", &error));
    }
    j.precision.truncating = spec.dtype == TS_F32 ? TS_YES : TS_UNSTATED;
    CHECK(judged_verdict(&j, &test_arena) == TS_OK, "%s is not ok", path);
    return j;
}

TEST(every_result_measured_on_a_gpu_is_ok) {
    glob_t files;
    assert_int_equal(glob(ts_arena_format(&test_arena, "%s/*.tcv", vectors), 0, NULL, &files), 0);
    int64_t count = 0;
    ts_judgement worst = {0};
    for (size_t i = 0; i < files.gl_pathc; i++) {
        judged j = judge_file(files.gl_pathv[i]);
        count += ts_tensor_count(&j.observed[0].tensor);
        worst.score = fmax(worst.score, j.judgements[0].score);
        worst.bound_share = fmax(worst.bound_share, j.judgements[0].bound_share);
    }
    globfree(&files);
    print_message("at most %.2f sigma and %.2f W\n", worst.score, worst.bound_share);
    assert_int_equal(count, 96000);
}

TEST(the_grouped_query_backward_is_rounding_under_the_default_precision) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("sdpa_backward"), TS_BF16);
    memcpy(spec.dims, (int64_t[]){2, 2, 8, 128, 128, 64}, 6 * sizeof(int64_t));
    spec.options[TS_SDPA_SCALE] = 0.25;
    spec.absent &= ~(1U << TS_SDPAB_MASK);
    ts_problem problem = empty_problem(&spec, &test_arena);
    ts_safetensors file;
    ts_error error;
    CHECK_OK(read_safetensors(grouped_query, &test_arena, &file, &error));
    for (int i = 0; i <= TS_SDPAB_LSE; i++) {
        int row = find_tensor(&file, spec.op->inputs[i].name);
        CHECK(row >= 0, "the file has no %s", spec.op->inputs[i].name);
        problem.inputs[i] = file.tensors[row];
    }
    static const char *const kernels[] = {"fused+p-rounded", "unfused"};
    for (int i = 0; i < TS_COUNT(kernels); i++) {
        judged j = judged_start(&problem, &test_arena);
        operands call = {0};
        memcpy(call.inputs, problem.inputs, sizeof call.inputs);
        memcpy(call.options, problem.options, sizeof call.options);
        for (int output = TS_SDPAB_DQ; output <= TS_SDPAB_DV; output++) {
            call.outputs[output] = j.observed[output].tensor;
        }
        assert_int_equal(call_kernel(kernels[i], "sdpa_backward", &call), TS_DONE);
        assert_int_equal(judged_verdict(&j, &test_arena), TS_OK);
        assert_true(j.observed[TS_SDPAB_DQ].inexact_count > 8000);
        print_message("%s: dq reaches %.2f sigma\n", kernels[i], j.judgements[0].score);
    }
}

int main(void) {
    vectors = test_data_path("tensor-core/vectors");
    grouped_query = test_data_path("cases/gqa-backward.safetensors");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_result_measured_on_a_gpu_is_ok),
        cmocka_unit_test(the_grouped_query_backward_is_rounding_under_the_default_precision),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
