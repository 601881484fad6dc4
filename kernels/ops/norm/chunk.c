/* Walks a norm's groups in pieces that fit the cache, wherever their elements lie. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/reference.h"

ts_piece ts_piece_start(const ts_norm *norm, ts_arena *arena) {
    int64_t room = (int64_t)ts_align_up((size_t)ts_min(norm->n, TS_RUN), 8);
    double *memory = TS_TAKE(arena, double, 4 * room);
    return (ts_piece){.group = -1,
                      .x = memory,
                      .dy = memory + room,
                      .w = memory + 2 * room,
                      .work = memory + 3 * room};
}

ts_runs ts_piece_runs(const ts_norm *norm, const ts_piece *piece, int64_t at) {
    int64_t step = norm->groups * norm->segment;
    int64_t inside = (piece->first + at) % norm->segment;
    int64_t start = (piece->first + at) / norm->segment * step + piece->group * norm->segment;
    int64_t length = ts_min(norm->segment - inside, piece->count - at);
    int64_t count = length == norm->segment ? (piece->count - at) / length : 1;
    return (ts_runs){start + inside, length, count, step};
}

static void gather(const ts_norm *norm, const ts_piece *piece, const ts_tensor *tensor,
                   double *values) {
    for (int64_t at = 0; at < piece->count;) {
        ts_runs runs = ts_piece_runs(norm, piece, at);
        ts_load_runs(tensor->dtype, tensor->data, &runs, TS_F64, values + at);
        at += runs.length * runs.count;
    }
}

/* Where a piece starts. A group of several channels is one segment. */
static int64_t first_channel(const ts_norm *norm, const ts_piece *piece) {
    int64_t index =
        piece->group * norm->segment + (ts_norm_has_one_channel(norm) ? 0 : piece->first);
    return index / norm->repeat % norm->channels;
}

/* How many elements from `at` on share a channel. */
static int64_t channel_span(const ts_norm *norm, const ts_piece *piece, int64_t at) {
    if (ts_norm_has_one_channel(norm)) {
        return piece->count;
    }
    return ts_min(norm->repeat - (piece->first + at) % norm->repeat, piece->count - at);
}

void ts_piece_spread(const ts_norm *norm, const ts_piece *piece, const ts_tensor *parameter,
                     double *values) {
    int64_t channel = first_channel(norm, piece);
    if (norm->repeat == 1 && !ts_norm_has_one_channel(norm)) {
        ts_load_f64(parameter->dtype, parameter->data, channel, piece->count, values);
        return;
    }
    for (int64_t at = 0, span; at < piece->count; at += span, channel++) {
        span = channel_span(norm, piece, at);
        ts_run_fill(values + at, span, ts_load(parameter->dtype, parameter->data, channel));
    }
}

/* Pieces whose first elements have the same place among the weights have the same weights. */
const double *ts_piece_weights(const ts_norm *norm, ts_piece *piece) {
    int64_t place = 0;
    if (norm->weight) {
        int64_t inside = ts_norm_has_one_channel(norm) ? 0 : piece->first % norm->repeat;
        place = first_channel(norm, piece) * norm->repeat + inside;
    }
    if (piece->w_place == place && piece->w_count >= piece->count) {
        return piece->w;
    }
    piece->w_place = place;
    piece->w_count = piece->count;
    if (norm->weight) {
        ts_piece_spread(norm, piece, norm->weight, piece->w);
    } else {
        ts_run_fill(piece->w, piece->count, 1);
    }
    return piece->w;
}

bool ts_piece_load(const ts_norm *norm, ts_piece *piece, int64_t group, int64_t first) {
    if (first >= norm->n) {
        return false;
    }
    if (piece->group == group && piece->first == first) {
        return true;
    }
    piece->group = group;
    piece->first = first;
    piece->count = ts_min(TS_RUN, norm->n - first);
    gather(norm, piece, norm->x, piece->x);
    if (norm->dy) {
        gather(norm, piece, norm->dy, piece->dy);
    }
    return true;
}

void ts_piece_scatter(const ts_norm *norm, const ts_piece *piece, const double *values,
                      double *tensor) {
    for (int64_t at = 0; at < piece->count;) {
        ts_runs runs = ts_piece_runs(norm, piece, at);
        ts_store_runs(TS_F64, tensor, &runs, TS_F64, values + at);
        at += runs.length * runs.count;
    }
}

TS_INLINE void normalise_loop(const double *restrict x, ts_moments moments, int64_t count,
                              double *restrict h) {
    for (int64_t i = 0; i < count; i++) {
        h[i] = ((x[i] - moments.mean) - moments.mean_low) * moments.rstd;
    }
}

TS_VECTORISED(normalise, normalise_loop,
              (const double *x, ts_moments moments, int64_t count, double *h),
              (x, moments, count, h))

void ts_piece_normalise(const ts_piece *piece, const ts_moments *moments, double *h) {
    normalise(piece->x, *moments, piece->count, h);
}

void ts_piece_add_to_channels(const ts_norm *norm, const ts_piece *piece, const double *terms,
                              double *sums) {
    double *sum = sums + first_channel(norm, piece);
    if (norm->repeat == 1 && !ts_norm_has_one_channel(norm)) {
        ts_run_add(terms, piece->count, sum);
        return;
    }
    for (int64_t at = 0, span; at < piece->count; at += span, sum++) {
        span = channel_span(norm, piece, at);
        *sum += ts_run_sum(terms + at, span);
    }
}
