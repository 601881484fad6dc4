#include "cases/fill.h"

#include "cases/variates.h"
#include "core/parallel.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

/* An operand's streams, from its first. The variates use two. */
enum {
    VALUE_STREAM = 0,
    SPREAD_STREAM = 2,
    PLACE_STREAM = 3,
    STREAMS_PER_OPERAND = 4
};

typedef struct grid {
    const ts_tensor *tensor;
    int64_t rows, cols;
} grid;

static double saturate(ts_dtype dtype, double value) {
    return fmax(ts_formats[dtype].lowest, fmin(value, ts_formats[dtype].largest));
}

typedef struct drawing {
    const ts_fill *fill;
    uint64_t seed, stream;
    const ts_tensor *tensor;
    int64_t count;
} drawing;

static void draw_tiles(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    (void)arena;
    const drawing *d = context;
    for (int64_t at = first * TS_VARIATE_TILE; at < end * TS_VARIATE_TILE; at += TS_VARIATE_TILE) {
        int length = (int)ts_min(TS_VARIATE_TILE, d->count - at);
        ts_variates(d->fill, d->seed, d->stream, at, length, d->tensor);
    }
}

static void spread_rows(const grid *g, int spread, ts_random *random) {
    ts_dtype dtype = g->tensor->dtype;
    for (int64_t row = 0; row < g->rows; row++) {
        double factor = ldexp(1, (int)ts_random_between(random, -spread, spread));
        for (int64_t i = row * g->cols; i < (row + 1) * g->cols; i++) {
            double value = ts_load(dtype, g->tensor->data, i);
            if (isfinite(value)) {
                ts_store(dtype, g->tensor->data, i, saturate(dtype, value * factor));
            }
        }
    }
}

/* -0 comes before +0, so that the result does not depend on the library's sort. */
static int compare_rising(const void *a, const void *b) {
    double x = *(const double *)a;
    double y = *(const double *)b;
    return x == y ? !signbit(x) - !signbit(y) : (x > y) - (x < y);
}

static int compare_falling(const void *a, const void *b) {
    return compare_rising(b, a);
}

static void sort_values(const grid *g, ts_order order, ts_arena *arena) {
    int64_t count = g->rows * g->cols;
    int64_t length = order == TS_RISING || order == TS_FALLING ? count : g->cols;
    bool rising = order == TS_RISING || order == TS_RISING_ROWS;
    ts_mark mark = ts_arena_mark(arena);
    double *values = TS_TAKE(arena, double, length);
    for (int64_t first = 0; first < count; first += length) {
        ts_load_f64(g->tensor->dtype, g->tensor->data, first, length, values);
        qsort(values, (size_t)length, sizeof *values, rising ? compare_rising : compare_falling);
        ts_store_f64(g->tensor->dtype, g->tensor->data, first, length, values);
    }
    ts_arena_rewind(arena, mark);
}

static void put_run(const grid *g, int64_t row, int64_t from, int64_t to, double value) {
    for (int64_t col = from; col < to; col++) {
        ts_store(g->tensor->dtype, g->tensor->data, row * g->cols + col, value);
    }
}

/* `part` is how many columns the row-starts and row-ends cover. */
static void place_in_row(const grid *g, int64_t row, ts_where where, int64_t part, double value,
                         ts_random *random) {
    int64_t chosen = ts_random_between(random, 0, g->cols - 1);
    int rank = g->tensor->rank;
    if (where == TS_ONE_PER_ROW) {
        put_run(g, row, chosen, chosen + 1, value);
    } else if (where == TS_ROW_STARTS) {
        put_run(g, row, 0, part, value);
    } else if (where == TS_ROW_ENDS) {
        put_run(g, row, g->cols - part, g->cols, value);
    } else if (where == TS_ALL_BUT_ONE) {
        put_run(g, row, 0, chosen, value);
        put_run(g, row, chosen + 1, g->cols, value);
    } else if (where == TS_ABOVE_DIAGONAL) {
        put_run(g, row, (rank < 2 ? 0 : row % g->tensor->shape[rank - 2]) + 1, g->cols, value);
    }
    for (int64_t col = 0; where == TS_HALF && col < g->cols; col++) {
        put_run(g, row, col, col + ts_random_between(random, 0, 1), value);
    }
}

static void place_special(const grid *g, const ts_fill *fill, ts_random *random) {
    double value =
        isfinite(fill->special) ? saturate(g->tensor->dtype, fill->special) : fill->special;
    int64_t row = ts_random_between(random, 0, g->rows - 1);
    int64_t col = ts_random_between(random, 0, g->cols - 1);
    if (fill->where == TS_ONE) {
        put_run(g, row, col, col + 1, value);
    } else if (fill->where == TS_FIRST) {
        put_run(g, 0, 0, 1, value);
    } else if (fill->where == TS_LAST) {
        put_run(g, g->rows - 1, g->cols - 1, g->cols, value);
    } else if (fill->where == TS_ONE_ROW) {
        put_run(g, row, 0, g->cols, value);
    } else {
        for (row = 0; row < g->rows; row++) {
            place_in_row(g, row, fill->where, ts_min(col + 1, g->cols - 1), value, random);
        }
    }
}

/* The streams below 2^32 are left to the ops' derived inputs. */
uint64_t ts_fill_first_stream(int stream) {
    return (1ULL << 32) + (uint64_t)stream * STREAMS_PER_OPERAND;
}

void ts_fill_tensor(const ts_fill *fill, uint64_t seed, int stream, const ts_tensor *tensor,
                    ts_arena *arena) {
    uint64_t streams = ts_fill_first_stream(stream);
    int64_t count = ts_tensor_count(tensor);
    if (count == 0) {
        return;
    }
    ts_share_out((count - 1) / TS_VARIATE_TILE + 1, TS_VARIATE_TILE, draw_tiles,
                 &(drawing){fill, seed, streams + VALUE_STREAM, tensor, count}, arena);
    int64_t cols = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 1;
    grid g = {tensor, count / cols, cols};
    if (fill->row_spread > 0) {
        ts_random random = ts_random_start(seed, streams + SPREAD_STREAM);
        spread_rows(&g, fill->row_spread, &random);
    }
    if (fill->order != TS_SHUFFLED) {
        sort_values(&g, fill->order, arena);
    }
    if (fill->where != TS_NOWHERE) {
        ts_random random = ts_random_start(seed, streams + PLACE_STREAM);
        place_special(&g, fill, &random);
    }
}
