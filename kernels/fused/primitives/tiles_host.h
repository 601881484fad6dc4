/* The host's side of tiles.h. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_TILES_HOST_H
#define TS_KERNELS_FUSED_PRIMITIVES_TILES_HOST_H

#include "core/simd.h"
#include "kernels/tensor_core/model.h"

_Static_assert((int)TS_TILE_SIDE <= TS_MMA_SIDE && (int)TS_TILE_LANES == TS_MMA_LANES,
               "a tile suits the tensor-core model");

TS_BLOCK_CODE void tile_load(tile into, ts_matrix matrix) {
    ts_host_load_tile(&matrix, into.rows, into.cols, TS_REAL_DTYPE, into.data);
}

TS_BLOCK_CODE void tile_store(ts_matrix matrix, tile from) {
    ts_host_store_tile(&matrix, from.rows, from.cols, TS_REAL_DTYPE, from.data);
}

TS_BLOCK_CODE void tile_round(tile it, ts_dtype dtype) {
    ts_host_round(dtype, it.rows * it.pitch, TS_REAL_DTYPE, it.data);
}

enum {
    /* Four rows of two vectors: enough independent sums to keep two FMA units busy. */
    PATCH_ROWS = 4,
    TALL_PATCH_ROWS = 8, /* which load less for each FMA, and need AVX-512's 32 registers */
    AVX2_PATCH_COLS = 64 / sizeof(real),
    AVX512_PATCH_COLS = 128 / sizeof(real)
};

/* A patch of c stays in registers. `rows` and `cols` are constants once this is inlined. */
TS_INLINE void multiply_patch(int rows, int cols, tile c, factor a, tile b, int row, int col) {
    real sums[TALL_PATCH_ROWS][AVX512_PATCH_COLS];
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < cols; j++) {
            sums[i][j] = tile_row(c, row + i)[col + j];
        }
    }
    for (int k = 0; k < b.rows; k++) {
        const real *right = tile_row(b, k) + col;
        TS_UNROLL
        for (int i = 0; i < rows; i++) {
            real left = a.data[(int64_t)(row + i) * a.row_step + (int64_t)k * a.col_step];
#pragma GCC unroll 2
            for (int j = 0; j < cols; j++) {
                sums[i][j] = real_fma(left, right[j], sums[i][j]);
            }
        }
    }
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < cols; j++) {
            tile_row(c, row + i)[col + j] = sums[i][j];
        }
    }
}

TS_INLINE void multiply_columns(int cols, tile c, factor a, tile b, int col) {
    int row = 0;
    for (; cols == AVX512_PATCH_COLS && row + TALL_PATCH_ROWS <= c.rows; row += TALL_PATCH_ROWS) {
        multiply_patch(TALL_PATCH_ROWS, cols, c, a, b, row, col);
    }
    for (; row + PATCH_ROWS <= c.rows; row += PATCH_ROWS) {
        multiply_patch(PATCH_ROWS, cols, c, a, b, row, col);
    }
    for (; row < c.rows; row++) {
        multiply_patch(1, cols, c, a, b, row, col);
    }
}

static inline void multiply_patches(tile c, factor a, tile b) {
    int col = 0;
    for (; ts_simd_path == TS_SIMD_AVX512 && col + AVX512_PATCH_COLS <= c.pitch;
         col += AVX512_PATCH_COLS) {
        multiply_columns(AVX512_PATCH_COLS, c, a, b, col);
    }
    for (; col < c.cols; col += AVX2_PATCH_COLS) {
        multiply_columns(AVX2_PATCH_COLS, c, a, b, col);
    }
}

TS_VECTORISED(multiply_by_fma, multiply_patches, (tile c, factor a, tile b), (c, a, b))

/* Out of line, or each of its callers on each SIMD path would get a copy. */
__attribute__((noinline, unused)) static void tile_multiply_add(const ts_products *products, tile c,
                                                                factor a, tile b) {
#if !TS_WIDE
    if (products->on_tensor_cores) {
        ts_mma_product product = {c.rows,     c.cols,     b.rows, c.pitch, a.data,
                                  a.row_step, a.col_step, b.data, c.data};
        ts_mma_multiply_add(&products->mma, &product);
        return;
    }
#endif
    (void)products;
    multiply_by_fma(c, a, b);
}

#endif
