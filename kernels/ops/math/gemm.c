/* A panel of b, one block deep, stays in the nearest cache while a patch of c at a time is summed
 * in registers. The patch's size suits the SIMD path, and changes no element's arithmetic. */
#include "kernels/ops/math/gemm.h"

#include "core/float_bits.h"
#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    PATCH_ROWS = 6,
    WIDE_PATCH = 32,   /* columns: 24 of AVX-512's 32 registers hold sums */
    NARROW_PATCH = 8,  /* 12 of AVX2's 16 */
    BAND_ROWS = 384,   /* of a, whose block stays in the second cache from panel to panel */
    SMALL_PRODUCT = 64 /* multiplications that cost less than packing a panel */
};

typedef struct matrix {
    const double *data;
    int64_t row_step, col_step;
} matrix;

static matrix matrix_of(const double *data, int64_t rows, int64_t cols, bool transposed) {
    return transposed ? (matrix){data, 1, rows} : (matrix){data, cols, 1};
}

TS_INLINE matrix from(matrix a, int64_t row, int64_t col) {
    return (matrix){a.data + row * a.row_step + col * a.col_step, a.row_step, a.col_step};
}

TS_INLINE double at(matrix a, int64_t row, int64_t col) {
    return *from(a, row, col).data;
}

/* One block's share of a rectangle of c. */
typedef struct job {
    matrix a, b;
    int64_t rows, cols, depth;
    double *c;
    int64_t c_step;
    bool adds; /* or else c starts as 0 */
} job;

TS_INLINE void multiply_plainly(job it) {
    for (int64_t i = 0; i < it.rows; i++) {
        for (int64_t j = 0; j < it.cols; j++) {
            double sum = 0;
            for (int64_t l = 0; l < it.depth; l++) {
                sum = fma(at(it.a, i, l), at(it.b, l, j), sum);
            }
            it.c[i * it.c_step + j] = (it.adds ? it.c[i * it.c_step + j] : 0) + sum;
        }
    }
}

/* multiply_plainly for `rows` rows, a constant, and a whole panel. Compilers do not keep so many
 * sums in registers unless each is written as a vector. */
typedef void patch_fn(int rows, job it);

TS_INLINE void patch_portable(int rows, job it) {
    double sums[PATCH_ROWS][NARROW_PATCH] = {0};
    for (int64_t l = 0; l < it.depth; l++) {
        TS_EACH(i, rows) {
            for (int j = 0; j < NARROW_PATCH; j++) {
                sums[i][j] = fma(at(it.a, i, l), it.b.data[l * NARROW_PATCH + j], sums[i][j]);
            }
        }
    }
    TS_EACH(i, rows) {
        double *c = it.c + i * it.c_step;
        for (int j = 0; j < NARROW_PATCH; j++) {
            c[j] = (it.adds ? c[j] : 0) + sums[i][j];
        }
    }
}

#if defined(__x86_64__)
TS_FOR_AVX2 static inline void patch_avx2(int rows, job it) {
    __m256d sums[PATCH_ROWS][NARROW_PATCH / 4] = {0};
    for (int64_t l = 0; l < it.depth; l++) {
        TS_EACH(i, rows) {
            __m256d left = _mm256_set1_pd(at(it.a, i, l));
            TS_EACH(j, NARROW_PATCH / 4) {
                __m256d right = _mm256_load_pd(it.b.data + l * NARROW_PATCH + 4 * j);
                sums[i][j] = _mm256_fmadd_pd(left, right, sums[i][j]);
            }
        }
    }
    TS_EACH(i, rows) {
        TS_EACH(j, NARROW_PATCH / 4) {
            double *c = it.c + i * it.c_step + 4 * j;
            _mm256_storeu_pd(c, (it.adds ? _mm256_loadu_pd(c) : _mm256_setzero_pd()) + sums[i][j]);
        }
    }
}

TS_FOR_AVX512 static inline void patch_avx512(int rows, job it) {
    __m512d sums[PATCH_ROWS][WIDE_PATCH / 8] = {0};
    for (int64_t l = 0; l < it.depth; l++) {
        TS_EACH(i, rows) {
            __m512d left = _mm512_set1_pd(at(it.a, i, l));
            TS_EACH(j, WIDE_PATCH / 8) {
                __m512d right = _mm512_load_pd(it.b.data + l * WIDE_PATCH + 8 * j);
                sums[i][j] = _mm512_fmadd_pd(left, right, sums[i][j]);
            }
        }
    }
    TS_EACH(i, rows) {
        TS_EACH(j, WIDE_PATCH / 8) {
            double *c = it.c + i * it.c_step + 8 * j;
            _mm512_storeu_pd(c, (it.adds ? _mm512_loadu_pd(c) : _mm512_setzero_pd()) + sums[i][j]);
        }
    }
}
#endif

TS_INLINE job rows_from(job it, int64_t row) {
    it.a = from(it.a, row, 0);
    it.c += row * it.c_step;
    it.rows -= row;
    return it;
}

TS_INLINE void multiply_patches(patch_fn *patch, job it) {
    for (; it.rows >= PATCH_ROWS; it = rows_from(it, PATCH_ROWS)) {
        patch(PATCH_ROWS, it);
    }
    for (; it.rows >= 2; it = rows_from(it, 2)) {
        patch(2, it);
    }
    if (it.rows > 0) {
        patch(1, it);
    }
}

typedef double quad __attribute__((vector_size(4 * sizeof(double))));

/* Four rows of four, from a matrix whose columns are dense. */
TS_INLINE void turn_square(matrix b, double *to, int width) {
    quad col[4];
    TS_EACH(j, 4) {
        memcpy(&col[j], b.data + j * b.col_step, sizeof(quad));
    }
    quad even[2] = {__builtin_shufflevector(col[0], col[1], 0, 4, 2, 6),
                    __builtin_shufflevector(col[2], col[3], 0, 4, 2, 6)};
    quad odd[2] = {__builtin_shufflevector(col[0], col[1], 1, 5, 3, 7),
                   __builtin_shufflevector(col[2], col[3], 1, 5, 3, 7)};
    quad row[4] = {__builtin_shufflevector(even[0], even[1], 0, 1, 4, 5),
                   __builtin_shufflevector(odd[0], odd[1], 0, 1, 4, 5),
                   __builtin_shufflevector(even[0], even[1], 2, 3, 6, 7),
                   __builtin_shufflevector(odd[0], odd[1], 2, 3, 6, 7)};
    TS_EACH(l, 4) {
        memcpy(to + l * width, &row[l], sizeof(quad));
    }
}

/* Columns past the last are zero. */
TS_INLINE matrix pack_panel(int width, job it, double *panel) {
    int64_t done = 0;
    for (; it.cols == width && it.b.col_step == 1 && done < it.depth; done++) {
        memcpy(panel + done * width, from(it.b, done, 0).data, (size_t)width * sizeof *panel);
    }
    for (; it.cols == width && done + 4 <= it.depth; done += 4) {
        for (int j = 0; j < width; j += 4) {
            turn_square(from(it.b, done, j), panel + done * width + j, width);
        }
    }
    for (; done < it.depth; done++) {
        for (int j = 0; j < width; j++) {
            panel[done * width + j] = j < it.cols ? at(it.b, done, j) : 0;
        }
    }
    return (matrix){panel, width, 1};
}

/* The last columns of c go by way of a patch of the whole width. */
TS_INLINE void multiply_edge(patch_fn *patch, job it) {
    for (int64_t row = 0; row < it.rows; row += PATCH_ROWS) {
        double sums[PATCH_ROWS * NARROW_PATCH];
        int64_t rows = ts_min(PATCH_ROWS, it.rows - row);
        multiply_patches(patch, (job){from(it.a, row, 0), it.b, rows, NARROW_PATCH, it.depth, sums,
                                      NARROW_PATCH});
        for (int64_t i = 0; i < rows; i++) {
            double *c = it.c + (row + i) * it.c_step;
            for (int64_t j = 0; j < it.cols; j++) {
                c[j] = (it.adds ? c[j] : 0) + sums[i * NARROW_PATCH + j];
            }
        }
    }
}

/* Does the columns from `col` on. Wide patches must fit them exactly. */
TS_INLINE void multiply_panels(patch_fn *patch, int width, const job *whole, int64_t col) {
    _Alignas(64) double panel[TS_PRODUCT_BLOCK * WIDE_PATCH];
    for (; col < whole->cols; col += width) {
        job it = *whole;
        it.b = from(it.b, 0, col);
        it.c += col;
        it.cols = ts_min(width, it.cols - col);
        it.b = pack_panel(width, it, panel);
        if (width == WIDE_PATCH || it.cols == width) {
            multiply_patches(patch, it);
        } else {
            multiply_edge(patch, it);
        }
    }
}

#if defined(__x86_64__)
TS_FOR_AVX512 static void multiply_wide(const job *it) {
    multiply_panels(patch_avx512, WIDE_PATCH, it, 0);
}

TS_FOR_AVX2 static void multiply_narrow(const job *it, int64_t col) {
    multiply_panels(patch_avx2, NARROW_PATCH, it, col);
}
#endif

TS_VECTORISED(multiply_small, multiply_plainly, (job it), (it))

static void multiply_block(job it) {
    if (it.rows * it.cols * it.depth <= SMALL_PRODUCT || it.rows * it.cols == 1) {
        multiply_small(it);
        return;
    }
#if defined(__x86_64__)
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        job wide = it;
        wide.cols = ts_simd_path == TS_SIMD_AVX512 ? it.cols - it.cols % WIDE_PATCH : 0;
        if (wide.cols > 0) {
            multiply_wide(&wide);
        }
        multiply_narrow(&it, wide.cols);
        return;
    }
#endif
    multiply_panels(patch_portable, NARROW_PATCH, &it, 0);
}

void ts_product(unsigned form, int64_t m, int64_t n, int64_t k, const double *a, const double *b,
                double *c) {
    matrix left = matrix_of(a, m, k, form & TS_A_TRANSPOSED);
    matrix right = matrix_of(b, k, n, form & TS_B_TRANSPOSED);
    if (k == 0 && m * n > 0 && !(form & TS_ADD_TO_C)) {
        memset(c, 0, (size_t)(m * n) * sizeof *c);
    }
    for (int64_t row = 0; row < m; row += BAND_ROWS) {
        for (int64_t first = 0; first < k; first += TS_PRODUCT_BLOCK) {
            multiply_block((job){.a = from(left, row, first),
                                 .b = from(right, first, 0),
                                 .rows = ts_min(BAND_ROWS, m - row),
                                 .cols = n,
                                 .depth = ts_min(TS_PRODUCT_BLOCK, k - first),
                                 .c = c + row * n,
                                 .c_step = n,
                                 .adds = first > 0 || form & TS_ADD_TO_C});
        }
    }
}
