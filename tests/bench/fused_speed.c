/* The speed of the fused kernels alone, in CPU time: the best of several rounds.
 * usage: bench_fused [OP]      (TOLSWEEP_SIMD chooses the path) */
#include "core/simd.h"
#include "tests/kernels/fused/problems.h"

#include <stdio.h>
#include <time.h>

typedef struct workload {
    const char *op, *kernel;
    ts_dtype dtype;
    int64_t dims[TS_MAX_DIMS];
    int products; /* how many matrix products it holds; 0 to count elements instead */
} workload;

static const workload workloads[] = {
    {"batch_norm_backward", "fused", TS_BF16, {2, 1, TS_ABSENT, TS_ABSENT, TS_ABSENT}},
    {"batch_norm_backward", "fused", TS_BF16, {32, 16, TS_ABSENT, 8, 8}},
    {"batch_norm_backward", "fused", TS_BF16, {10, 10, 16, 64, 64}},
    {"batch_norm", "fused", TS_BF16, {10, 10, 16, 64, 64}},
    {"layer_norm", "fused", TS_BF16, {64, 1024}},
    {"layer_norm_backward", "fused", TS_BF16, {64, 1024}},
    {"softmax", "fused", TS_BF16, {64, 1024}},
    {"matmul", "fused", TS_BF16, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused", TS_F16, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused", TS_F64, {TS_ABSENT, 256, 256, 256}, 1},
    {"sdpa", "fused", TS_BF16, {2, 2, 8, 128, 128, 64}, 2},
    {"sdpa_backward", "fused", TS_BF16, {2, 2, 8, 128, 128, 64}, 5},
    {"matmul", "fused+v100", TS_F16, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+a100", TS_BF16, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+a100+tf32", TS_F32, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+ada", TS_E4M3, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+h100", TS_BF16, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+h100", TS_E4M3, {TS_ABSENT, 256, 256, 256}, 1},
    {"matmul", "fused+h100+f16-acc", TS_F16, {TS_ABSENT, 256, 256, 256}, 1},
    {"sdpa_backward", "fused+h100", TS_BF16, {2, 2, 8, 128, 128, 64}, 5},
};

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double best_seconds(const ts_kernel *kernel, const char *op, operands *it, int64_t calls) {
    double best = INFINITY;
    for (int round = 0; round < 60; round++) {
        double start = cpu_seconds();
        for (int64_t i = 0; i < calls; i++) {
            CHECK(call_opened(kernel, op, it) == TS_DONE, "%s did not run", op);
        }
        best = fmin(best, (cpu_seconds() - start) / (double)calls);
    }
    return best;
}

static void measure(const workload *load) {
    ts_error error;
    const ts_op *op;
    ts_kernel kernel;
    CHECK_OK(ts_op_find(load->op, &op, &error));
    CHECK_OK(ts_kernel_open(&(ts_kernel_request){load->kernel, load->op, TS_CPU}, &test_arena,
                            &kernel, &error));
    ts_problem_spec spec = ts_problem_spec_start(op, load->dtype);
    int64_t work = ts_max(load->products, 1);
    for (int i = 0; i < ts_op_dim_count(op) && !op->dims[i].follows; i++) {
        spec.dims[i] = load->dims[i];
        work *= ts_max(load->dims[i], 1);
    }
    ts_random random = ts_random_start(1, 0);
    ts_problem problem = fill_problem(&spec, &random);
    operands it = dense_operands(&problem);
    double seconds = best_seconds(&kernel, load->op, &it, 1 + 2000000 / (work + 500));
    printf("%-20s %-19s %-5s %-22s %9s  ", load->op, load->kernel, ts_formats[load->dtype].name,
           ts_show_shape(&test_arena, it.inputs[0].rank, it.inputs[0].shape),
           ts_show_duration(seconds).text);
    if (load->products) {
        printf("%5.1fe9 products a second\n", 1e-9 * (double)work / seconds);
    } else {
        printf("%7.2f ns an element\n", 1e9 * seconds / (double)work);
    }
    ts_arena_free(&test_arena);
}

int main(int argc, char **argv) {
    printf("SIMD path: %s\n", ts_simd_name(ts_simd_path));
    for (int i = 0; i < TS_COUNT(workloads); i++) {
        if (argc < 2 || strcmp(argv[1], workloads[i].op) == 0) {
            measure(&workloads[i]);
        }
    }
    return 0;
}
