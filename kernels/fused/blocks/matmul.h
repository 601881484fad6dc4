/* d = a b + c, a block for each tile of d. Every element starts from c and takes its products in
 * order of k, so its bits do not depend on the tiling. */
#ifndef TS_KERNELS_FUSED_BLOCKS_MATMUL_H
#define TS_KERNELS_FUSED_BLOCKS_MATMUL_H

#include "kernels/fused/primitives/tiles.h"

TS_BLOCK_CODE void matmul_block(ts_thread_block block, const ts_matmul_parameters *p) {
    TS_SHARED real a_room[TILE_SIDE * TILE_SIDE];
    TS_SHARED real b_room[TILE_SIDE * TILE_SIDE];
    TS_SHARED real d_room[TILE_SIDE * TILE_SIDE];
    int64_t down = ts_pieces(p->m, TILE_SIDE);
    int64_t across = ts_pieces(p->n, TILE_SIDE);
    int64_t batch = block.index / across / down;
    int64_t row = block.index / across % down * TILE_SIDE;
    int64_t col = block.index % across * TILE_SIDE;
    tile d =
        tile_in(d_room, piece_length(row, TILE_SIDE, p->m), piece_length(col, TILE_SIDE, p->n));
    if (p->c.present) {
        tile_load(d, matrix_from(matrix_in(&p->c, batch, 0), row, col));
    } else {
        tile_clear(d);
    }
    for (int64_t k = 0; k < p->k; k += TILE_SIDE) {
        int depth = piece_length(k, TILE_SIDE, p->k);
        tile a = tile_in(a_room, d.rows, depth);
        tile b = tile_in(b_room, depth, d.cols);
        tile_load(a, matrix_from(matrix_in(&p->a, batch, 0), row, k));
        tile_load(b, matrix_from(matrix_in(&p->b, batch, 0), k, col));
        tile_multiply_add(&p->products, d, as_it_is(a), b);
    }
    tile_store(matrix_from(matrix_in(&p->d, batch, 0), row, col), d);
}

#endif
