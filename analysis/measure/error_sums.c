#include "analysis/measure/error_sums.h"

#include "analysis/measure/error_sums_lanes.h"
#include "core/float_bits.h"
#include "core/scalar.h"
#include "core/simd.h"

#include <math.h>

static inline double max_of(const ts_lanes x) {
    return ts_larger(ts_larger(ts_larger(x[0], x[4]), ts_larger(x[1], x[5])),
                     ts_larger(ts_larger(x[2], x[6]), ts_larger(x[3], x[7])));
}

static inline void add_sums(const double *restrict actual, const double *restrict expected,
                            int count, ts_error_tile *restrict tile,
                            ts_tally_lanes *restrict lanes) {
    for (int64_t start = 0; start < count; start += TS_TALLY_LANES) {
        ts_prefetch_beyond(expected + start, TS_CACHE_LINE);
#pragma GCC unroll 2
        for (int lane = 0; lane < TS_TALLY_LANES; lane++) {
            double a = actual[start + lane];
            double e = expected[start + lane];
            double difference = a - e;
            tile->magnitude[start + lane] = fabs(e);
            tile->error[start + lane] = fabs(difference);
            lanes->ref[lane] += fabs(e);
            lanes->signed_err[lane] += e == 0 ? 0 : difference * copysign(1, e);
            lanes->sq_err[lane] += difference * difference;
            lanes->sq_ref[lane] += e * e;
            lanes->sq_actual[lane] += a * a;
        }
    }
}

static inline void add_maxima(ts_tally_task task, const ts_error_tile *restrict tile,
                              ts_tally_lanes *restrict lanes) {
    for (int64_t start = 0; start < task.count; start += TS_TALLY_LANES) {
#pragma GCC unroll 2
        for (int lane = 0; lane < TS_TALLY_LANES; lane++) {
            double error = tile->error[start + lane];
            double magnitude = tile->magnitude[start + lane];
            /* 2 over the power of two below the magnitude, by negating its exponent. */
            uint64_t binade = ts_f64_bits(ts_larger(magnitude, task.least_binade));
            double inverse = ts_f64_of_bits(~binade & TS_EXPONENT_BITS);
            lanes->max_err[lane] = ts_larger(lanes->max_err[lane], error);
            lanes->max_ref[lane] = ts_larger(lanes->max_ref[lane], magnitude);
            lanes->binades[lane] = ts_larger(lanes->binades[lane], error * inverse);
            lanes->near[lane] = ts_larger(lanes->near[lane], error - task.near_rel * magnitude);
        }
    }
}

static inline void lanes_loops(const ts_tally_task *task, ts_error_tile *tile,
                               ts_tally_lanes *result) {
    ts_tally_lanes lanes = {.near = {-1, -1, -1, -1, -1, -1, -1, -1}};
    add_sums(task->actual, task->expected, task->count, tile, &lanes);
    add_maxima(*task, tile, &lanes);
    *result = lanes;
}

TS_TUNED(fill_lanes, lanes_loops, ts_tally_lanes,
         (const ts_tally_task *task, ts_error_tile *tile, ts_tally_lanes *lanes),
         (task, tile, lanes))

static inline void relative_loop(const ts_error_tile *tile, int count, double *largest) {
    ts_lanes rel = {0};
    for (int64_t start = 0; start < count; start += TS_TALLY_LANES) {
#pragma GCC unroll 2
        for (int lane = 0; lane < TS_TALLY_LANES; lane++) {
            double magnitude = tile->magnitude[start + lane];
            double ratio = tile->error[start + lane] / magnitude;
            rel[lane] = ts_larger(rel[lane], magnitude > 0 ? ratio : 0);
        }
    }
    *largest = max_of(rel);
}

TS_VECTORISED(find_largest_relative_error, relative_loop,
              (const ts_error_tile *tile, int count, double *largest), (tile, count, largest))

/* A division costs as much as all the rest, and few tiles hold a new largest relative error. So
 * `max_rel` is left at 0 unless some element comes within a hair of the largest so far. */
static void sum_tile(const double *actual, const double *expected, int count, ts_dtype dtype,
                     double rel_so_far, ts_error_tile *tile) {
    const ts_format *format = &ts_formats[dtype];
    double least_binade = ts_power_of_two(format->min_exponent);
    ts_tally_task task = {actual, expected, count, least_binade, rel_so_far * (1 - 0x1p-50)};
    ts_tally_lanes lanes;
    fill_lanes(&task, tile, &lanes);
    tile->sums = (ts_sums){
        .max_err = max_of(lanes.max_err),
        .max_ulps = max_of(lanes.binades) / 2 * (double)(1LL << format->fraction_bits),
        .max_ref = max_of(lanes.max_ref),
        .sum_ref = ts_sum_of_tally_lanes(lanes.ref),
        .sum_signed = ts_sum_of_tally_lanes(lanes.signed_err),
        .sum_sq_err = ts_sum_of_tally_lanes(lanes.sq_err),
        .sum_sq_ref = ts_sum_of_tally_lanes(lanes.sq_ref),
        .sum_sq_actual = ts_sum_of_tally_lanes(lanes.sq_actual),
    };
    if (tile->sums.max_err > 0 && max_of(lanes.near) >= 0) {
        find_largest_relative_error(tile, count, &tile->sums.max_rel);
    }
}

/* Sums again, with zeros in place of the elements that are not finite, and counts those. */
static void sum_finite_part(ts_tally *tally, ts_error_tile *tile, int padded, ts_dtype dtype) {
    double actual[TS_TILE] = {0};
    double expected[TS_TILE] = {0};
    for (int i = 0; i < padded; i++) {
        double a = tile->actual[i];
        double e = tile->expected[i];
        if (isfinite(a - e)) {
            actual[i] = a;
            expected[i] = e;
        } else {
            tally->skipped++;
            tally->unmatched += !ts_same_number(a, e);
            tally->actual_nan |= isnan(a) != 0;
            tally->shared_nans += isnan(a) && isnan(e);
        }
    }
    sum_tile(actual, expected, padded, dtype, tally->sums.max_rel, tile);
}

static void merge_sums(ts_sums *sums, const ts_sums *part) {
    sums->max_err = ts_larger(sums->max_err, part->max_err);
    sums->max_rel = ts_larger(sums->max_rel, part->max_rel);
    sums->max_ulps = ts_larger(sums->max_ulps, part->max_ulps);
    sums->max_ref = ts_larger(sums->max_ref, part->max_ref);
    sums->sum_ref += part->sum_ref;
    sums->sum_signed += part->sum_signed;
    sums->sum_sq_err += part->sum_sq_err;
    sums->sum_sq_ref += part->sum_sq_ref;
    sums->sum_sq_actual += part->sum_sq_actual;
}

void ts_tally_add(ts_tally *tally, ts_error_tile *tile, int64_t first, ts_dtype dtype) {
    int padded = (int)ts_align_up((size_t)tile->count, TS_TALLY_LANES);
    for (int i = tile->count; i < padded; i++) {
        tile->actual[i] = tile->expected[i] = 0;
    }
    sum_tile(tile->actual, tile->expected, padded, dtype, tally->sums.max_rel, tile);
    tile->is_ordinary = isfinite(tile->sums.sum_sq_err);
    if (!tile->is_ordinary) {
        sum_finite_part(tally, tile, padded, dtype);
    }
    if (tile->sums.max_err > tally->sums.max_err) {
        int worst = 0;
        while (tile->error[worst] != tile->sums.max_err) {
            worst++;
        }
        tally->worst_index = first + worst;
    }
    merge_sums(&tally->sums, &tile->sums);
}

void ts_tally_merge(ts_tally *tally, const ts_tally *later) {
    if (later->sums.max_err > tally->sums.max_err) {
        tally->worst_index = later->worst_index;
    }
    merge_sums(&tally->sums, &later->sums);
    tally->skipped += later->skipped;
    tally->unmatched += later->unmatched;
    tally->shared_nans += later->shared_nans;
    tally->actual_nan |= later->actual_nan;
}

void ts_round_run(ts_dtype dtype, const double *values, int count, double *rounded) {
    uint64_t codes[TS_TILE];
    for (int first = 0; first < count; first += TS_TILE) {
        int64_t length = ts_min(TS_TILE, count - first);
        ts_store_f64(dtype, codes, 0, length, values + first);
        ts_load_f64(dtype, codes, 0, length, rounded + first);
    }
}
