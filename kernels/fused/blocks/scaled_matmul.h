/* A scaled product, a block for each tile of d. The elements that share their scales are multiplied
 * and added as they are. Each such sum then joins d by one FMA with the product of its two scales,
 * and the global scales come last. */
#ifndef TS_KERNELS_FUSED_BLOCKS_SCALED_MATMUL_H
#define TS_KERNELS_FUSED_BLOCKS_SCALED_MATMUL_H

#include "kernels/fused/primitives/tiles.h"

/* sums = a b, over first .. end - 1 of k. */
TS_BLOCK_CODE void add_unscaled(const ts_scaled_matmul_parameters *p, tile sums, int64_t row,
                                int64_t col, int64_t first, int64_t end) {
    TS_SHARED real a_room[TS_SCALED_SIDE * TS_SCALED_SIDE];
    TS_SHARED real b_room[TS_SCALED_SIDE * TS_SCALED_SIDE];
    tile_clear(sums);
    for (int64_t k = first; k < end; k += TS_SCALED_SIDE) {
        int depth = piece_length(k, TS_SCALED_SIDE, end);
        tile a = tile_in(a_room, sums.rows, depth);
        tile b = tile_in(b_room, depth, sums.cols);
        tile_load(a, matrix_from(p->a, row, k));
        tile_load(b, matrix_from(p->b, k, col));
        tile_multiply_add(&p->products, sums, as_it_is(a), b);
    }
}

TS_BLOCK_CODE void add_scaled(const ts_scaled_matmul_parameters *p, tile d, tile sums, int64_t row,
                              int64_t col, int64_t piece) {
    TS_SHARED real a_scale_room[TS_SCALED_SIDE];
    TS_SHARED real b_scale_room[TS_SCALED_SIDE];
    tile a_scales = tile_in(a_scale_room, 1, d.rows);
    tile b_scales = tile_in(b_scale_room, 1, d.cols);
    tile_load(a_scales, transposed(matrix_from(p->a_scale, row, piece)));
    tile_load(b_scales, matrix_from(p->b_scale, piece, col));
    TS_EACH_ITEM(i, d.rows * d.pitch) {
        real scale = a_scales.data[i / d.pitch] * b_scales.data[i % d.pitch];
        d.data[i] = real_fma(sums.data[i], scale, d.data[i]);
    }
    ts_barrier();
}

TS_BLOCK_CODE real global_scale(const ts_view *scale) {
    return scale->present ? load_one(scale, 0) : 1;
}

TS_BLOCK_CODE void scaled_matmul_block(ts_thread_block block,
                                       const ts_scaled_matmul_parameters *p) {
    TS_SHARED real sum_room[TS_SCALED_SIDE * TS_SCALED_SIDE];
    TS_SHARED real d_room[TS_SCALED_SIDE * TS_SCALED_SIDE];
    int64_t across = ts_pieces(p->n, TS_SCALED_SIDE);
    int64_t row = block.index / across * TS_SCALED_SIDE;
    int64_t col = block.index % across * TS_SCALED_SIDE;
    tile d = tile_in(d_room, piece_length(row, TS_SCALED_SIDE, p->m),
                     piece_length(col, TS_SCALED_SIDE, p->n));
    tile sums = tile_in(sum_room, d.rows, d.cols);
    tile_clear(d);
    for (int64_t piece = 0, first = 0; first < p->k; piece++, first += p->block) {
        add_unscaled(p, sums, row, col, first, first + p->block < p->k ? first + p->block : p->k);
        add_scaled(p, d, sums, row, col, piece);
    }
    real global = global_scale(&p->a_global) * global_scale(&p->b_global);
    TS_EACH_ITEM(i, d.rows * d.pitch) {
        d.data[i] *= global;
    }
    ts_barrier();
    tile_store(matrix_from(p->d, row, col), d);
}

#endif
