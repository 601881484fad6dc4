/* d = a b + c, for each matrix of a batch. Its error bound is (P2) of docs/bounds.md. */
#include "core/parallel.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/error_bound.h"
#include "kernels/ops/math/gemm.h"

/* clang-format off */
enum { BATCH, M, N, K };
/* clang-format on */

enum {
    BLOCK = 256,   /* rows of a, and terms of each sum, that are widened together */
    LONE_COST = 80 /* an element computed alone costs as much as this many in a whole band */
};

/* What is multiplied: the operands, or with a `rounding` their sizes (B8) or squared sizes. */
typedef struct view {
    const ts_rounding *rounding;
    bool squared;
} view;

/* Widens `rows` by `cols` elements of a matrix whose rows are `step` apart. */
static void load_block(const ts_tensor *tensor, view as, int64_t first, int64_t step, int64_t rows,
                       int64_t cols, double *block) {
    ts_load_runs(tensor->dtype, tensor->data, &(ts_runs){first, cols, rows, step}, TS_F64, block);
    if (as.rounding) {
        ts_operand_sizes(as.rounding, tensor->dtype, block, rows * cols, as.squared, block);
    }
}

/* A rectangle of one matrix of d. */
typedef struct part {
    int64_t matrix, row, col, rows, cols;
} part;

/* Writes that part of a b + c, dense. */
static void multiply(const ts_problem *problem, view as, part p, double *d, ts_arena *arena) {
    const ts_tensor *c = ts_input_or_null(problem, TS_MATMUL_C);
    int64_t n = problem->dims[N];
    int64_t k = problem->dims[K];
    int64_t top = p.matrix * problem->dims[M] + p.row;
    if (c) {
        load_block(c, as, top * n + p.col, n, p.rows, p.cols, d);
    } else {
        memset(d, 0, (size_t)(p.rows * p.cols) * sizeof *d);
    }
    ts_mark mark = ts_arena_mark(arena);
    double *a = TS_TAKE(arena, double, ts_min(p.rows, BLOCK) * ts_min(k, BLOCK));
    double *b = TS_TAKE(arena, double, ts_min(k, BLOCK) * p.cols);
    for (int64_t first = 0; first < k; first += BLOCK) {
        int64_t depth = ts_min(BLOCK, k - first);
        load_block(&problem->inputs[TS_MATMUL_B], as, (p.matrix * k + first) * n + p.col, n, depth,
                   p.cols, b);
        for (int64_t row = 0; row < p.rows; row += BLOCK) {
            int64_t rows = ts_min(BLOCK, p.rows - row);
            load_block(&problem->inputs[TS_MATMUL_A], as, (top + row) * k + first, k, rows, depth,
                       a);
            ts_product(TS_ADD_TO_C, rows, p.cols, depth, a, b, d + row * p.cols);
        }
    }
    ts_arena_rewind(arena, mark);
}

static int64_t bands_in_matrix(const ts_problem *problem) {
    return (problem->dims[M] + BLOCK - 1) / BLOCK;
}

static void solve_bands(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const ts_solving *s = context;
    int64_t m = s->problem->dims[M];
    int64_t n = s->problem->dims[N];
    int64_t bands = bands_in_matrix(s->problem);
    for (int64_t band = first; band < end; band++) {
        part p = {band / bands, band % bands * BLOCK, .cols = n};
        p.rows = ts_min(BLOCK, m - p.row);
        double *d = s->reference->values[TS_MATMUL_D] + (p.matrix * m + p.row) * n;
        multiply(s->problem, (view){0}, p, d, arena);
    }
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    int64_t elements = ts_min(BLOCK, problem->dims[M]) * problem->dims[N];
    ts_share_out(ts_dim_or_1(problem, BATCH) * bands_in_matrix(problem),
                 elements * (1 + problem->dims[K] / TS_PRODUCTS_PER_PASS), solve_bands,
                 &(ts_solving){problem, reference}, arena);
}

static ts_summing summing_of(const ts_problem *problem, const ts_rounding *rounding) {
    return ts_summing_products(rounding, problem->dims[K] + problem->inputs[TS_MATMUL_C].present);
}

/* (P2) Gives the bounds of the wanted elements, all of which lie in the part. */
static void bound_part(const ts_problem *problem, const double *d, const ts_bound_request *request,
                       part p, ts_wanted wanted, ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    ts_summing sum = summing_of(problem, rounding);
    int64_t start = (p.matrix * problem->dims[M] + p.row) * problem->dims[N] + p.col;
    ts_mark mark = ts_arena_mark(arena);
    double *magnitudes = TS_TAKE(arena, double, (p.rows * p.cols));
    double *squares = TS_TAKE(arena, double, (p.rows * p.cols));
    multiply(problem, (view){rounding, false}, p, magnitudes, arena);
    multiply(problem, (view){rounding, true}, p, squares, arena);
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t index = wanted.indices[i];
        ts_bound_give(request, TS_MATMUL_D, index,
                      ts_bound_of_sum(rounding, sum, d[index], magnitudes[index - start],
                                      squares[index - start]));
    }
    ts_arena_rewind(arena, mark);
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const double *d = reference->values[TS_MATMUL_D];
    int64_t m = problem->dims[M];
    int64_t n = problem->dims[N];
    for (ts_wanted rest = request->wanted[TS_MATMUL_D]; rest.count > 0;) {
        int64_t row = rest.indices[0] / n;
        part band = {row / m, row % m, 0, ts_min(BLOCK, m - row % m), n};
        ts_wanted wanted = ts_wanted_take(&rest, (row + band.rows) * n);
        if (wanted.count * LONE_COST >= band.rows * n) {
            bound_part(problem, d, request, band, wanted, arena);
            continue;
        }
        for (const int64_t *index = wanted.indices; index < wanted.indices + wanted.count;
             index++) {
            part lone = {band.matrix, *index / n % m, *index % n, 1, 1};
            bound_part(problem, d, request, lone, (ts_wanted){1, index}, arena);
        }
    }
}

static bool floors_of(const ts_problem *problem, const ts_extremes *extremes,
                      const ts_rounding *rounding, ts_floor *floors) {
    (void)extremes;
    floors[TS_MATMUL_D] = ts_floor_of_sum(rounding, summing_of(problem, rounding));
    return true;
}

/* Only a card uses these. The CPU bounds just the few inexact elements, which costs less. */
static const ts_screening screening = {.floors = floors_of};

const ts_op ts_matmul = {
    .name = "matmul",
    .summary = "the matrix product a b, added to c",
    .dims = {{"batch", 1, 3, true}, {"m", 1, 72}, {"n", 1, 72}, {"k", 1, 160}},
    .inputs = {{"a", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(K)}, TS_DATA},
               {"b", {TS_AXIS(BATCH), TS_AXIS(K), TS_AXIS(N)}, TS_DATA},
               {"c", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(N)}, TS_DATA, TS_ON_REQUEST, "d"}},
    .outputs = {{"d", {TS_AXIS(BATCH), TS_AXIS(M), TS_AXIS(N)}}},
    .multiplies_matrices = true,
    .ignored_roundings = TS_ROUNDED_OUTPUT_SUMS,
    .independent_dims = TS_AXIS(BATCH) | TS_AXIS(M) | TS_AXIS(N),
    .reference = solve,
    .bound = bound,
    .screening = &screening,
};
