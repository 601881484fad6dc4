/* d = a b + c, for each matrix of a batch. */
#include "kernels/ops/describe.h"
#include "kernels/ops/product.h"

/* clang-format off */
enum { BATCH, M, N, K };
/* clang-format on */

enum {
    BLOCK = 256 /* rows of a, and terms of each sum, that are widened together */
};

/* Widens `rows` by `cols` elements of a matrix whose rows are `step` apart. */
static void load_block(const ts_tensor *tensor, int64_t first, int64_t step, int64_t rows,
                       int64_t cols, double *block) {
    if (cols == step) {
        ts_load_f64(tensor->dtype, tensor->data, first, rows * cols, block);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        ts_load_f64(tensor->dtype, tensor->data, first + row * step, cols, block + row * cols);
    }
}

/* Adds one matrix's a b to d. */
static void add_product(const ts_problem *problem, int64_t matrix, double *d, ts_arena *arena) {
    int64_t m = problem->dims[M];
    int64_t n = problem->dims[N];
    int64_t k = problem->dims[K];
    ts_mark mark = ts_arena_mark(arena);
    double *a = TS_TAKE(arena, double, ts_min(m, BLOCK) * ts_min(k, BLOCK));
    double *b = TS_TAKE(arena, double, ts_min(k, BLOCK) * n);
    for (int64_t first = 0; first < k; first += BLOCK) {
        int64_t depth = ts_min(BLOCK, k - first);
        load_block(&problem->inputs[TS_MATMUL_B], (matrix * k + first) * n, n, depth, n, b);
        for (int64_t row = 0; row < m; row += BLOCK) {
            int64_t rows = ts_min(BLOCK, m - row);
            load_block(&problem->inputs[TS_MATMUL_A], (matrix * m + row) * k + first, k, rows,
                       depth, a);
            ts_product(TS_ADD_TO_C, rows, n, depth, a, b, d + row * n);
        }
    }
    ts_arena_rewind(arena, mark);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    const ts_tensor *c = ts_input_or_null(problem, TS_MATMUL_C);
    int64_t size = problem->dims[M] * problem->dims[N];
    for (int64_t matrix = 0; matrix < ts_dim_or_1(problem, BATCH); matrix++) {
        double *d = reference->values[TS_MATMUL_D] + matrix * size;
        if (c) {
            ts_load_f64(c->dtype, c->data, matrix * size, size, d);
        } else {
            memset(d, 0, (size_t)size * sizeof *d);
        }
        add_product(problem, matrix, d, arena);
    }
}

const ts_op ts_matmul = {
    .name = "matmul",
    .summary = "the matrix product a b, added to c",
    .dims = {{"batch", 1, 3, true}, {"m", 1, 72}, {"n", 1, 72}, {"k", 1, 160}},
    .inputs = {{"a", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(K)}, TS_DATA},
               {"b", {TS_AXIS(BATCH), TS_AXIS(K), TS_AXIS(N)}, TS_DATA},
               {"c", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(N)}, TS_DATA, TS_ON_REQUEST, "d"}},
    .outputs = {{"d", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(N)}}},
    .reference = solve,
};
