/* The sequences of launches that several parts of the card's judge use. */
#include "core/tensor.h"
#include "runner/card/case.h"

enum {
    LARGEST_FAN = 64, /* elements for each thread, in one pass of a maximum */
    GATHER_FAN = 4    /* merging hulls is slow, so each thread merges few */
};

static double *largest_of_patches(const ts_card_case *c, ts_card_array array, ts_patches patches) {
    int64_t count = ts_pieces(patches.rows, patches.tall) * ts_patches_across(&patches);
    ts_card_largest p = {array, patches, ts_card_doubles(c, count)};
    ts_device_launch(c->device, TS_CARD_largest, count, &p);
    return p.to;
}

/* A patch that is the whole would be one thread's, so it takes several passes instead. */
double *ts_card_largest_of(const ts_card_case *c, ts_card_array array, ts_patches patches) {
    if (patches.tall < patches.rows || patches.wide < patches.cols) {
        return largest_of_patches(c, array, patches);
    }
    int64_t count = patches.rows * patches.cols;
    do {
        double *largest = largest_of_patches(c, array, (ts_patches){1, count, 1, LARGEST_FAN});
        array = (ts_card_array){largest, TS_F64};
        count = ts_pieces(count, LARGEST_FAN);
    } while (count > 1);
    return array.data;
}

double ts_card_read_largest(const ts_card_case *c, ts_card_array array, int64_t count) {
    ts_device_mark mark = c->device->next;
    double largest;
    ts_device_download(c->device, &largest,
                       ts_card_largest_of(c, array, (ts_patches){1, count, 1, count}),
                       sizeof largest);
    c->device->next = mark;
    return largest;
}

double *ts_card_values_of(const ts_card_case *c, int input) {
    int64_t count = ts_tensor_count(&c->problem.inputs[input]);
    ts_card_widen p = {ts_card_input(c, input), ts_card_doubles(c, count)};
    ts_device_launch(c->device, TS_CARD_widen, count, &p);
    return p.to;
}

ts_card_matrices ts_card_dense(double *data, int64_t rows, int64_t cols) {
    return (ts_card_matrices){data, cols, 1, rows * cols, .share = 1};
}

ts_card_matrices ts_card_transposed(ts_card_matrices matrices) {
    int64_t row_step = matrices.row_step;
    matrices.row_step = matrices.col_step;
    matrices.col_step = row_step;
    return matrices;
}

void ts_card_multiply(const ts_card_case *c, int64_t batch, const ts_card_product *product) {
    int64_t squares =
        ts_pieces(product->m, TS_CARD_PRODUCT_SIDE) * ts_pieces(product->n, TS_CARD_PRODUCT_SIDE);
    ts_device_launch(c->device, TS_CARD_product, batch * squares, product);
}

/* The host takes the last block or two, since XXH3 treats the end in a way of its own. */
uint64_t ts_card_hash(const ts_card_case *c, const void *data, size_t size) {
    ts_device_mark mark = c->device->next;
    int64_t blocks = ts_max(ts_pieces((int64_t)size, TS_HASH_BLOCK) - 2, 0);
    ts_card_hashing p = {data, blocks, ts_hash_begin(),
                         ts_device_take(c->device, blocks * TS_HASH_LANES, sizeof(uint64_t)),
                         ts_device_take(c->device, TS_HASH_LANES, sizeof(uint64_t))};
    ts_device_launch(c->device, TS_CARD_hash_blocks, blocks * TS_HASH_LANES, &p);
    ts_device_launch(c->device, TS_CARD_hash_lanes, TS_HASH_LANES, &p);
    size_t done = (size_t)blocks * TS_HASH_BLOCK;
    uint64_t lanes[TS_HASH_LANES];
    char rest[2 * TS_HASH_BLOCK];
    ts_device_download(c->device, lanes, p.lanes, sizeof lanes);
    ts_device_download(c->device, rest, (const char *)data + done, size - done);
    c->device->next = mark;
    return ts_hash_end(lanes, done, rest, size - done);
}

static void gather(const ts_card_case *c, ts_card_kernel kernel, ts_card_gather p) {
    ts_device_launch(c->device, kernel, ts_pieces(p.count, p.step * p.fan), &p);
}

ts_tile_totals ts_card_totals(const ts_card_case *c, ts_card_tally tally) {
    ts_device_mark mark = c->device->next;
    int64_t count = ts_pieces(tally.count, TS_TILE);
    ts_tile_totals *tiles = tally.tiles = ts_device_zeros(c->device, count, sizeof(ts_tile_totals));
    ts_device_launch(c->device, TS_CARD_tally, count, &tally);
    ts_device_launch(c->device, TS_CARD_compare_tile, count, &tally);
    ts_device_launch(c->device, TS_CARD_clear_tile, tally.sums.squares ? count : 0, &tally);

    const int64_t in_stretch = TS_STRETCH / TS_TILE;
    gather(c, TS_CARD_add_in_order, (ts_card_gather){tiles, count, 1, in_stretch});
    gather(c, TS_CARD_add_in_order, (ts_card_gather){tiles, count, in_stretch, count});
    for (int64_t step = 1; step < count; step *= GATHER_FAN) {
        gather(c, TS_CARD_gather, (ts_card_gather){tiles, count, step, GATHER_FAN});
    }
    ts_tile_totals totals;
    ts_device_download(c->device, &totals, tiles, sizeof totals);
    c->device->next = mark;
    return totals;
}
