#include "kernels/ops/product.h"

#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/op.h"

#include <cblas.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>

enum {
    TILE_ROWS = 4,
    TILE_COLS = 8,
    PANEL = 256,       /* rows of b that are packed together */
    SMALL_PRODUCT = 64 /* multiplications that cost less than a call of the BLAS */
};

/* OpenBLAS's serial build silently gives wrong products when two threads call it at once. */
static bool needs_lock;
static pthread_mutex_t blas_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct matrix {
    const double *data;
    int64_t row_step, col_step;
} matrix;

static matrix matrix_of(const double *data, int64_t rows, int64_t cols, bool transposed) {
    return transposed ? (matrix){data, 1, rows} : (matrix){data, cols, 1};
}

TS_INLINE double at(matrix a, int64_t row, int64_t col) {
    return a.data[row * a.row_step + col * a.col_step];
}

static void multiply_plainly(unsigned form, int64_t m, int64_t n, int64_t k, const double *a,
                             const double *b, double *c) {
    matrix left = matrix_of(a, m, k, form & TS_A_TRANSPOSED);
    matrix right = matrix_of(b, k, n, form & TS_B_TRANSPOSED);
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) {
            double sum = form & TS_ADD_TO_C ? c[i * n + j] : 0;
            for (int64_t l = 0; l < k; l++) {
                sum += at(left, i, l) * at(right, l, j);
            }
            c[i * n + j] = sum;
        }
    }
}

/* Adds to TILE_ROWS by TILE_COLS sums. Rows past the last repeat it. */
TS_INLINE void add_whole_tile(matrix a, const double *panel, int64_t depth, int64_t rows, double *c,
                              int64_t c_step) {
    double sums[TILE_ROWS][TILE_COLS];
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
        memcpy(sums[i], c + i * c_step, sizeof sums[i]);
    }
    for (int64_t l = 0; l < depth; l++) {
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++) {
            double factor = at(a, ts_min(i, rows - 1), l);
#pragma GCC unroll 2
            for (int j = 0; j < TILE_COLS; j++) {
                sums[i][j] = fma(factor, panel[l * TILE_COLS + j], sums[i][j]);
            }
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
        memcpy(c + i * c_step, sums[i], sizeof sums[i]);
    }
}

/* A tile at the edge of c goes by way of a whole one. */
TS_INLINE void add_tile(matrix a, const double *panel, int64_t depth, int64_t rows, int64_t cols,
                        double *c, int64_t c_step) {
    if (rows == TILE_ROWS && cols == TILE_COLS) {
        add_whole_tile(a, panel, depth, TILE_ROWS, c, c_step);
        return;
    }
    double whole[TILE_ROWS * TILE_COLS] = {0};
    for (int64_t i = 0; i < rows; i++) {
        memcpy(whole + i * TILE_COLS, c + i * c_step, (size_t)cols * sizeof *c);
    }
    add_whole_tile(a, panel, depth, rows, whole, TILE_COLS);
    for (int64_t i = 0; i < rows; i++) {
        memcpy(c + i * c_step, whole + i * TILE_COLS, (size_t)cols * sizeof *c);
    }
}

/* Columns past the last repeat it. */
TS_INLINE void pack_panel(matrix b, int64_t first, int64_t depth, int64_t col, int64_t cols,
                          double *panel) {
    bool is_whole_row = b.col_step == 1 && cols == TILE_COLS;
    for (int64_t l = 0; is_whole_row && l < depth; l++) {
        memcpy(panel + l * TILE_COLS, b.data + (first + l) * b.row_step + col,
               sizeof(double[TILE_COLS]));
    }
    for (int j = 0; !is_whole_row && j < TILE_COLS; j++) {
        for (int64_t l = 0, from = col + ts_min(j, cols - 1); l < depth; l++) {
            panel[l * TILE_COLS + j] = at(b, first + l, from);
        }
    }
}

TS_INLINE void add_panels(matrix a, matrix b, int64_t m, int64_t n, int64_t k, double *c) {
    _Alignas(64) double panel[PANEL * TILE_COLS];
    for (int64_t col = 0; col < n; col += TILE_COLS) {
        int64_t cols = ts_min(TILE_COLS, n - col);
        for (int64_t first = 0; first < k; first += PANEL) {
            int64_t depth = ts_min(PANEL, k - first);
            pack_panel(b, first, depth, col, cols, panel);
            for (int64_t row = 0; row < m; row += TILE_ROWS) {
                matrix part = a;
                part.data += row * a.row_step + first * a.col_step;
                add_tile(part, panel, depth, ts_min(TILE_ROWS, m - row), cols, c + row * n + col,
                         n);
            }
        }
    }
}

TS_VECTORISED(add_product, add_panels,
              (matrix a, matrix b, int64_t m, int64_t n, int64_t k, double *c), (a, b, m, n, k, c))

void ts_product_in_order(unsigned form, int64_t m, int64_t n, int64_t k, const double *a,
                         const double *b, double *c) {
    if (!(form & TS_ADD_TO_C)) {
        memset(c, 0, (size_t)(m * n) * sizeof *c);
    }
    add_product(matrix_of(a, m, k, form & TS_A_TRANSPOSED),
                matrix_of(b, k, n, form & TS_B_TRANSPOSED), m, n, k, c);
}

void ts_product(unsigned form, int64_t m, int64_t n, int64_t k, const double *a, const double *b,
                double *c) {
    if (k == 0) {
        ts_product_in_order(form, m, n, k, a, b, c);
        return;
    }
    if (m * n * k <= SMALL_PRODUCT || ts_max(m, ts_max(n, k)) > INT_MAX) {
        multiply_plainly(form, m, n, k, a, b, c);
        return;
    }
    bool turn_a = form & TS_A_TRANSPOSED;
    bool turn_b = form & TS_B_TRANSPOSED;
    if (needs_lock) {
        pthread_mutex_lock(&blas_lock);
    }
    cblas_dgemm(CblasRowMajor, turn_a ? CblasTrans : CblasNoTrans,
                turn_b ? CblasTrans : CblasNoTrans, (int)m, (int)n, (int)k, 1, a,
                (int)(turn_a ? m : k), b, (int)(turn_b ? k : n), form & TS_ADD_TO_C ? 1 : 0, c,
                (int)n);
    if (needs_lock) {
        pthread_mutex_unlock(&blas_lock);
    }
}

/* Integers of 20 bits: their sums of products are exact in any order in fp64, and in nothing
 * narrower. */
static double *test_matrix(ts_arena *arena, int64_t count, uint32_t salt) {
    double *values = TS_TAKE(arena, double, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = (double)(((uint32_t)(i * i + salt) * 2654435761U) >> 12) - 0x1p19;
    }
    return values;
}

static bool blas_agrees(unsigned form, int64_t m, int64_t n, int64_t k, ts_arena *arena) {
    const double *a = test_matrix(arena, m * k, 1);
    const double *b = test_matrix(arena, k * n, 2);
    double *fast = test_matrix(arena, m * n, 3);
    double *plain = test_matrix(arena, m * n, 3);
    ts_product(form, m, n, k, a, b, fast);
    ts_product_in_order(form, m, n, k, a, b, plain);
    for (int64_t i = 0; i < m * n; i++) {
        if (fast[i] != plain[i]) {
            return false;
        }
    }
    return true;
}

/* OpenBLAS exports this for its own use around fork. Its serial build lacks it. */
int blas_thread_shutdown_(void) __attribute__((weak));

void ts_ops_dismiss_blas_threads(void) {
    openblas_set_num_threads(1);
    if (blas_thread_shutdown_) {
        blas_thread_shutdown_();
    }
}

bool ts_ops_start(ts_error *error) {
    if (openblas_get_num_threads() != 1) {
        openblas_set_num_threads(1);
    }
    needs_lock = openblas_get_parallel() == 0;

    /* Every form at a size with ragged edges, and one too large for the small-matrix kernels. */
    ts_arena arena = {0};
    bool agrees = blas_agrees(0, 103, 101, 99, &arena);
    for (unsigned form = 0; form < 2 * TS_ADD_TO_C; form++) {
        agrees = agrees && blas_agrees(form, 19, 27, 13, &arena);
    }
    ts_arena_free(&arena);
    return agrees ||
           ts_fail(error, TS_SYSTEM,
                   "OpenBLAS's %s kernels give wrong products on this processor; install "
                   "a newer OpenBLAS, or choose others, as with OPENBLAS_CORETYPE=Haswell",
                   openblas_get_corename());
}
