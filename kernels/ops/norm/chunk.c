/* Walks a norm's groups in chunks that fit the cache, wherever their elements lie. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/reference.h"

ts_chunk ts_chunk_start(const ts_norm *norm, ts_arena *arena) {
    int64_t room = (int64_t)ts_align_up((size_t)ts_min(norm->n, TS_RUN), 8);
    double *memory = TS_TAKE(arena, double, 4 * room);
    return (ts_chunk){.group = -1,
                      .x = memory,
                      .dy = memory + room,
                      .w = memory + 2 * room,
                      .work = memory + 3 * room};
}

ts_runs ts_chunk_runs(const ts_norm *norm, const ts_chunk *chunk, int64_t at) {
    int64_t step = norm->groups * norm->segment;
    int64_t inside = (chunk->first + at) % norm->segment;
    int64_t start = (chunk->first + at) / norm->segment * step + chunk->group * norm->segment;
    int64_t length = ts_min(norm->segment - inside, chunk->count - at);
    int64_t count = length == norm->segment ? (chunk->count - at) / length : 1;
    return (ts_runs){start + inside, length, count, step};
}

static void gather(const ts_norm *norm, const ts_chunk *chunk, const ts_tensor *tensor,
                   double *values) {
    for (int64_t at = 0; at < chunk->count;) {
        ts_runs runs = ts_chunk_runs(norm, chunk, at);
        ts_load_runs(tensor->dtype, tensor->data, &runs, TS_F64, values + at);
        at += runs.length * runs.count;
    }
}

/* The channel of a chunk's first element. A group of several channels is one segment. */
static int64_t first_channel(const ts_norm *norm, const ts_chunk *chunk) {
    int64_t index =
        chunk->group * norm->segment + (ts_norm_has_one_channel(norm) ? 0 : chunk->first);
    return index / norm->repeat % norm->channels;
}

/* How many elements from `at` on share a channel. */
static int64_t channel_span(const ts_norm *norm, const ts_chunk *chunk, int64_t at) {
    if (ts_norm_has_one_channel(norm)) {
        return chunk->count;
    }
    return ts_min(norm->repeat - (chunk->first + at) % norm->repeat, chunk->count - at);
}

void ts_chunk_spread(const ts_norm *norm, const ts_chunk *chunk, const ts_tensor *parameter,
                     double *values) {
    int64_t channel = first_channel(norm, chunk);
    if (norm->repeat == 1 && !ts_norm_has_one_channel(norm)) {
        ts_load_f64(parameter->dtype, parameter->data, channel, chunk->count, values);
        return;
    }
    for (int64_t at = 0, span; at < chunk->count; at += span, channel++) {
        span = channel_span(norm, chunk, at);
        ts_run_fill(values + at, span, ts_load(parameter->dtype, parameter->data, channel));
    }
}

/* Pieces whose first elements have the same place among the weights have the same weights. */
const double *ts_chunk_weights(const ts_norm *norm, ts_chunk *chunk) {
    int64_t place = 0;
    if (norm->weight) {
        int64_t inside = ts_norm_has_one_channel(norm) ? 0 : chunk->first % norm->repeat;
        place = first_channel(norm, chunk) * norm->repeat + inside;
    }
    if (chunk->w_place == place && chunk->w_count >= chunk->count) {
        return chunk->w;
    }
    chunk->w_place = place;
    chunk->w_count = chunk->count;
    if (norm->weight) {
        ts_chunk_spread(norm, chunk, norm->weight, chunk->w);
    } else {
        ts_run_fill(chunk->w, chunk->count, 1);
    }
    return chunk->w;
}

bool ts_chunk_load(const ts_norm *norm, ts_chunk *chunk, int64_t group, int64_t first) {
    if (first >= norm->n) {
        return false;
    }
    if (chunk->group == group && chunk->first == first) {
        return true;
    }
    chunk->group = group;
    chunk->first = first;
    chunk->count = ts_min(TS_RUN, norm->n - first);
    gather(norm, chunk, norm->x, chunk->x);
    if (norm->dy) {
        gather(norm, chunk, norm->dy, chunk->dy);
    }
    return true;
}

void ts_chunk_scatter(const ts_norm *norm, const ts_chunk *chunk, const double *values,
                      double *tensor) {
    for (int64_t at = 0; at < chunk->count;) {
        ts_runs runs = ts_chunk_runs(norm, chunk, at);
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

void ts_chunk_normalise(const ts_chunk *chunk, const ts_moments *moments, double *h) {
    normalise(chunk->x, *moments, chunk->count, h);
}

void ts_chunk_add_to_channels(const ts_norm *norm, const ts_chunk *chunk, const double *terms,
                              double *sums) {
    double *sum = sums + first_channel(norm, chunk);
    if (norm->repeat == 1 && !ts_norm_has_one_channel(norm)) {
        ts_run_add(terms, chunk->count, sum);
        return;
    }
    for (int64_t at = 0, span; at < chunk->count; at += span, sum++) {
        span = channel_span(norm, chunk, at);
        *sum += ts_run_sum(terms + at, span);
    }
}
