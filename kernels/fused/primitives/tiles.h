/* Tiles: small matrices of `real` that a whole block works on, in shared or scratch memory.
 *
 * Each side defines these. Each of them ends with a barrier.
 *
 *   tile_load(into, matrix)            from the matrix's corner; the padding becomes zero
 *   tile_store(matrix, from)
 *   tile_round(it, dtype)              to the nearest values of a format
 *   tile_multiply_add(products, c, a, b)
 *                                      c += a b, for increasing k. Either a chain of FMAs, or
 *                                      tensor cores: mma.sync on the device, its model on the host
 *
 * A tile's rows are padded to whole vectors for the host. Only the host computes in the padding,
 * and no result depends on it. A block that uses tiles has TS_TILE_THREADS threads. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_TILES_H
#define TS_KERNELS_FUSED_PRIMITIVES_TILES_H

#include "kernels/fused/primitives/phases.h"

enum {
    TILE_SIDE = TS_WIDE ? TS_WIDE_TILE_SIDE : TS_TILE_SIDE
};

typedef struct tile {
    real *data;
    int rows, cols;
    int pitch;
} tile;

/* A tile as the left factor of a product, which may read it transposed. */
typedef struct factor {
    const real *data;
    int row_step, col_step;
} factor;

TS_BLOCK_CODE tile tile_in(real *room, int rows, int cols) {
    tile it = {room, rows, cols, ts_tile_pitch(cols)};
    return it;
}

TS_BLOCK_CODE real *tile_row(tile it, int row) {
    return &it.data[(int64_t)row * it.pitch];
}

TS_BLOCK_CODE factor as_it_is(tile it) {
    factor left = {it.data, it.pitch, 1};
    return left;
}

TS_BLOCK_CODE factor transpose_of(tile it) {
    factor left = {it.data, 1, it.pitch};
    return left;
}

TS_BLOCK_CODE ts_matrix matrix_in(const ts_matrices *stack, int64_t batch, int64_t head) {
    ts_matrix matrix = stack->first;
    matrix.offset += batch * stack->batch_step + head * stack->head_step;
    return matrix;
}

/* The part of a matrix from this row and column onward. */
TS_BLOCK_CODE ts_matrix matrix_from(ts_matrix matrix, int64_t row, int64_t col) {
    matrix.offset += row * matrix.row_step + col * matrix.col_step;
    return matrix;
}

TS_BLOCK_CODE ts_matrix transposed(ts_matrix matrix) {
    ts_matrix turned = {matrix.data, matrix.dtype, matrix.offset, matrix.col_step, matrix.row_step};
    return turned;
}

#ifdef __CUDACC__
#include "kernels/fused/primitives/tiles_device.cuh"
#else
#include "kernels/fused/primitives/tiles_host.h"
#endif

TS_BLOCK_CODE void tile_clear(tile it) {
    TS_EACH_ITEM(i, it.rows * it.pitch) {
        it.data[i] = 0;
    }
    ts_barrier();
}

#endif
