/* Walks a norm's groups in pieces that fit the cache, wherever their elements lie. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/norm.h"
#include "kernels/ops/runs.h"

ts_piece ts_piece_start(const ts_norm *norm, ts_arena *arena) {
    int64_t room = (int64_t)ts_align_up((size_t)ts_min(norm->n, TS_RUN), 8);
    double *memory = TS_TAKE(arena, double, 4 * room);
    return (ts_piece){.group = -1,
                      .x = memory,
                      .dy = memory + room,
                      .w = memory + 2 * room,
                      .work = memory + 3 * room,
                      .w_channel = -1};
}

static void gather(const ts_norm *norm, const ts_piece *piece, const ts_tensor *tensor,
                   double *values) {
    int64_t inside = piece->first % norm->segment;
    int64_t start = (piece->first / norm->segment * norm->groups + piece->group) * norm->segment;
    for (int64_t done = 0; done < piece->count; start += norm->groups * norm->segment) {
        int64_t count = ts_min(norm->segment - inside, piece->count - done);
        if (count == 1) {
            values[done] = ts_load(tensor->dtype, tensor->data, start + inside);
        } else {
            ts_load_f64(tensor->dtype, tensor->data, start + inside, count, values + done);
        }
        done += count;
        inside = 0;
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

TS_INLINE void fill_loop(double *values, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = value;
    }
}

TS_VECTORISED(fill, fill_loop, (double *values, int64_t count, double value),
              (values, count, value))

void ts_piece_spread(const ts_norm *norm, const ts_piece *piece, const ts_tensor *parameter,
                     double *values) {
    int64_t channel = first_channel(norm, piece);
    if (norm->repeat == 1 && !ts_norm_has_one_channel(norm)) {
        ts_load_f64(parameter->dtype, parameter->data, channel, piece->count, values);
        return;
    }
    for (int64_t at = 0, span; at < piece->count; at += span, channel++) {
        span = channel_span(norm, piece, at);
        fill(values + at, span, ts_load(parameter->dtype, parameter->data, channel));
    }
}

/* A group's first piece is its longest, so its weights serve the rest if they are all alike. */
static void load_weights(const ts_norm *norm, ts_piece *piece) {
    if (!norm->weight) {
        if (piece->w_channel < 0) {
            fill(piece->w, ts_min(norm->n, TS_RUN), 1);
        }
        piece->w_channel = 0;
    } else if (!ts_norm_has_one_channel(norm) || piece->w_channel != first_channel(norm, piece)) {
        ts_piece_spread(norm, piece, norm->weight, piece->w);
        piece->w_channel = first_channel(norm, piece);
    }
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
    load_weights(norm, piece);
    return true;
}

void ts_piece_scatter(const ts_norm *norm, const ts_piece *piece, const double *values,
                      double *tensor) {
    int64_t inside = piece->first % norm->segment;
    int64_t start = (piece->first / norm->segment * norm->groups + piece->group) * norm->segment;
    for (int64_t done = 0; done < piece->count; start += norm->groups * norm->segment) {
        int64_t count = ts_min(norm->segment - inside, piece->count - done);
        if (count == 1) {
            tensor[start + inside] = values[done];
        } else {
            memcpy(tensor + start + inside, values + done, (size_t)count * sizeof *values);
        }
        done += count;
        inside = 0;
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
