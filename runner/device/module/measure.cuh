/* Measuring and clearing an output: a thread for each tile, and then the tiles' totals gathered. */
#ifndef TS_RUNNER_DEVICE_MODULE_MEASURE_CUH
#define TS_RUNNER_DEVICE_MODULE_MEASURE_CUH

#include "analysis/measure/hull_insert.h"
#include "runner/device/module/arrays.cuh"

TS_DEVICE int64_t end_of_tile(const ts_card_tally *p, int64_t tile) {
    return ts_min((tile + 1) * TS_TILE, p->count);
}

TS_DEVICE double expected_at(const ts_card_tally *p, int64_t index) {
    double reference = p->reference[index];
    return p->is_against_rounded ? rounded_to(p->actual.dtype, reference) : reference;
}

/* Such as the lse of a row that sees no key. It counts in no sum. */
TS_DEVICE bool is_shared_infinity(double actual, double expected) {
    return actual == expected && fabs(actual) == INFINITY;
}

typedef struct lane_sums {
    double ref[TS_TALLY_LANES], signed_err[TS_TALLY_LANES];
    double sq_err[TS_TALLY_LANES], sq_ref[TS_TALLY_LANES], sq_actual[TS_TALLY_LANES];
} lane_sums;

TS_DEVICE void add_to_lane(lane_sums *lanes, int lane, double actual, double expected) {
    if (is_shared_infinity(actual, expected)) {
        return;
    }
    double difference = actual - expected;
    lanes->ref[lane] += fabs(expected);
    lanes->signed_err[lane] += expected == 0 ? 0 : difference * copysign(1.0, expected);
    lanes->sq_err[lane] += difference * difference;
    lanes->sq_ref[lane] += expected * expected;
    lanes->sq_actual[lane] += actual * actual;
}

/* The sums whose order matters. */
TS_DEVICE void tally_item(const ts_card_tally *p, int64_t tile) {
    lane_sums lanes = {};
    int64_t end = end_of_tile(p, tile);
    for (int64_t start = tile * TS_TILE; start < end; start += TS_TALLY_LANES) {
        TS_UNROLL_BY(8)
        for (int lane = 0; lane < TS_TALLY_LANES; lane++) {
            if (start + lane < end) {
                add_to_lane(&lanes, lane, load(p->actual, start + lane),
                            expected_at(p, start + lane));
            }
        }
    }
    ts_sums *sums = &p->tiles[tile].sums;
    sums->sum_ref = ts_sum_of_tally_lanes(lanes.ref);
    sums->sum_signed = ts_sum_of_tally_lanes(lanes.signed_err);
    sums->sum_sq_err = ts_sum_of_tally_lanes(lanes.sq_err);
    sums->sum_sq_ref = ts_sum_of_tally_lanes(lanes.sq_ref);
    sums->sum_sq_actual = ts_sum_of_tally_lanes(lanes.sq_actual);
}

/* The host cuts a hull that grows this long, and how it does so depends on the order of points. */
TS_DEVICE void add_to_hull(ts_tile_totals *totals, ts_point point) {
    if (totals->hull_size + 1 < TS_HULL_WORKING_SIZE) {
        ts_hull_insert(totals->hull, &totals->hull_size, point);
    } else {
        totals->irregular++;
    }
}

TS_DEVICE void raise_maxima(ts_tile_totals *totals, const ts_format *format, int64_t index,
                            ts_point point) {
    ts_sums *sums = &totals->sums;
    totals->worst_index = point.err > sums->max_err ? index : totals->worst_index;
    sums->max_err = ts_larger(sums->max_err, point.err);
    sums->max_ref = ts_larger(sums->max_ref, point.ref);
    sums->max_rel = ts_larger(sums->max_rel, point.ref > 0 ? point.err / point.ref : 0);
    sums->max_ulps = ts_larger(sums->max_ulps, point.err / ts_float_ulp(format, point.ref));
}

/* The maxima, the rules and the hull. */
TS_DEVICE void compare_tile_item(const ts_card_tally *p, int64_t tile) {
    ts_tile_totals *totals = &p->tiles[tile];
    for (int64_t index = tile * TS_TILE; index < end_of_tile(p, tile); index++) {
        double expected = expected_at(p, index);
        double actual = load(p->actual, index);
        if (is_shared_infinity(actual, expected)) {
            totals->shared_infinities++;
            continue;
        }
        ts_point point = {fabs(expected), fabs(actual - expected)};
        if (!(point.err < INFINITY && point.ref <= p->format.largest)) {
            totals->irregular++;
            return;
        }
        raise_maxima(totals, &p->format, index, point);
        for (int i = 0; i < p->limit_count; i++) {
            totals->misses[i] += ts_misses_limit(p->limits[i], point.ref, point.err);
        }
        add_to_hull(totals, point);
    }
}

TS_DEVICE void clear_tile_item(const ts_card_tally *p, int64_t tile) {
    ts_clearing clearing = {};
    int64_t inexact = 0;
    for (int64_t index = tile * TS_TILE; index < end_of_tile(p, tile); index++) {
        double actual = load(p->actual, index);
        double reference = p->reference[index];
        if (actual != rounded_to(p->actual.dtype, reference)) {
            inexact++;
            ts_clearing_add(&clearing, &p->format, &p->floor, &p->sums, index, actual, reference);
        }
    }
    p->tiles[tile].inexact = inexact;
    p->tiles[tile].clearing = clearing;
}

TS_DEVICE int64_t end_of_run(const ts_card_gather *p, int64_t first) {
    return ts_min(first + p->fan * p->step, p->count);
}

TS_DEVICE void add_in_order_item(const ts_card_gather *p, int64_t run) {
    int64_t first = run * p->fan * p->step;
    ts_sums sums = p->tiles[first].sums;
    for (int64_t at = first + p->step; at < end_of_run(p, first); at += p->step) {
        const ts_sums *part = &p->tiles[at].sums;
        sums.sum_ref += part->sum_ref;
        sums.sum_signed += part->sum_signed;
        sums.sum_sq_err += part->sum_sq_err;
        sums.sum_sq_ref += part->sum_sq_ref;
        sums.sum_sq_actual += part->sum_sq_actual;
    }
    p->tiles[first].sums = sums;
}

/* All but the sums that are added in order. */
TS_DEVICE void merge_totals(ts_tile_totals *totals, const ts_tile_totals *later) {
    ts_sums *sums = &totals->sums;
    if (later->sums.max_err > sums->max_err) {
        totals->worst_index = later->worst_index;
        sums->max_err = later->sums.max_err;
    }
    sums->max_ref = ts_larger(sums->max_ref, later->sums.max_ref);
    sums->max_rel = ts_larger(sums->max_rel, later->sums.max_rel);
    sums->max_ulps = ts_larger(sums->max_ulps, later->sums.max_ulps);
    totals->inexact += later->inexact;
    totals->shared_infinities += later->shared_infinities;
    totals->irregular += later->irregular;
    for (int i = 0; i < TS_MAX_RULES; i++) {
        totals->misses[i] += later->misses[i];
    }
    ts_clearing_merge(&totals->clearing, &later->clearing);
    for (int i = 0; i < later->hull_size; i++) {
        add_to_hull(totals, later->hull[i]);
    }
}

TS_DEVICE void gather_item(const ts_card_gather *p, int64_t run) {
    int64_t first = run * p->fan * p->step;
    for (int64_t at = first + p->step; at < end_of_run(p, first); at += p->step) {
        merge_totals(&p->tiles[first], &p->tiles[at]);
    }
}

#endif
