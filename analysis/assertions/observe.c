#include "analysis/assertions/observe.h"

#include "core/float_bits.h"
#include "core/hash.h"
#include "core/scalar.h"

#include <string.h>

enum {
    BLOCK = 1024,
    F64_FRACTION_BITS = 52
};

/* The start of what on_card.py gives. The bins' lower edges follow, and then their errors. */
typedef struct reduced_head {
    double count, checksum, max_first, max_second, sum_second, shared, unmatched;
} reduced_head;

double ts_epsilon_of(ts_dtype dtype) {
    return ldexp(1, -ts_formats[dtype].fraction_bits);
}

/* `bits` is the union of the values' bits as f64s. */
static ts_dtype narrowest_dtype(uint64_t bits) {
    static const ts_dtype narrower[] = {TS_BF16, TS_F16, TS_F32};
    for (int i = 0; i < TS_COUNT(narrower); i++) {
        int unused = F64_FRACTION_BITS - ts_formats[narrower[i]].fraction_bits;
        if ((bits & ((UINT64_C(1) << unused) - 1)) == 0) {
            return narrower[i];
        }
    }
    return TS_F64;
}

double ts_hull_share(const ts_point *points, int size, double atol, double rtol) {
    double share = 0;
    for (int i = 0; i < size; i++) {
        share = ts_larger(share, points[i].err / (atol + rtol * points[i].ref));
    }
    return share;
}

ts_result ts_observe_nothing(void) {
    ts_result result = {
        .dtype = TS_BF16, .verdict = TS_UNJUDGED, .score = NAN, .asserted = {NAN, NAN, NAN, NAN}};
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        ts_metric_clear(&ts_metric_table[i], &result.metrics);
    }
    return result;
}

static ts_result start_elements(int64_t count, double atol, double rtol) {
    ts_result result = ts_observe_nothing();
    result.asserted = (ts_asserted){atol, rtol};
    result.metrics.elements = count;
    result.metrics.mean_ref = result.metrics.max_ref = 0;
    return result;
}

static void finish_elements(ts_hull_builder *builder, ts_result *result) {
    ts_hull *hull = &result->hull;
    ts_hull_finish(builder, hull);
    result->metrics.max_abs_err = hull->size > 0 ? hull->points[hull->size - 1].err : 0;
    result->asserted.value =
        result->metrics.unmatched > 0
            ? INFINITY
            : ts_hull_share(hull->points, hull->size, result->asserted.atol, result->asserted.rtol);
    result->score = (float)result->asserted.value;
}

/* Counts the elements whose error is not finite, and sets both of their sides to zero. */
static void take_out_nonfinite(double *first, double *second, int count, ts_result *result) {
    for (int i = 0; i < count; i++) {
        if (isfinite(first[i] - second[i])) {
            continue;
        }
        if (ts_same_number(first[i], second[i])) {
            result->flags |= isnan(first[i]) ? TS_SHARED_NAN : TS_SHARED_INFINITY;
        } else {
            result->metrics.unmatched++;
        }
        first[i] = second[i] = 0;
    }
}

/* Turns the sides into the errors and the sizes of the second, and returns their bits. Magnitudes
 * are compared as integers, which have the same order and vectorise. */
static uint64_t measure_block(double *first, double *second, int count, ts_result *result) {
    uint64_t bits = 0;
    int64_t largest[2] = {(int64_t)ts_f64_bits(result->asserted.max_actual),
                          (int64_t)ts_f64_bits(result->metrics.max_ref)};
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double a = first[i];
        double b = second[i];
        bits |= ts_f64_bits(a) | ts_f64_bits(b);
        largest[0] = ts_max(largest[0], (int64_t)ts_f64_bits(fabs(a)));
        largest[1] = ts_max(largest[1], (int64_t)ts_f64_bits(fabs(b)));
        first[i] = fabs(a - b);
        second[i] = fabs(b);
        sum += second[i];
    }
    memcpy(&result->asserted.max_actual, &largest[0], sizeof(double));
    memcpy(&result->metrics.max_ref, &largest[1], sizeof(double));
    result->metrics.mean_ref += sum / (double)result->metrics.elements;
    return bits;
}

ts_result ts_observe_elements(ts_compared first, ts_compared second, int64_t count, double atol,
                              double rtol) {
    ts_result result = start_elements(count, atol, rtol);
    ts_hull_builder builder;
    ts_hull_start(&builder);
    uint64_t bits = 0;
    for (int64_t at = 0; at < count; at += BLOCK) {
        int size = (int)ts_min(BLOCK, count - at);
        double a[BLOCK];
        double b[BLOCK];
        ts_load_f64(first.dtype, first.data, at, size, a);
        ts_load_f64(second.dtype, second.data, at, size, b);
        take_out_nonfinite(a, b, size, &result);
        bits |= measure_block(a, b, size, &result);
        ts_hull_add(&builder, b, a, size);
    }
    if (count > 0) {
        uint64_t hash = ts_hash(first.data, (size_t)count * ts_formats[first.dtype].size, 0);
        result.output_hash =
            ts_hash(second.data, (size_t)count * ts_formats[second.dtype].size, hash);
    }
    result.dtype = narrowest_dtype(bits);
    finish_elements(&builder, &result);
    return result;
}

ts_result ts_observe_reduced(ts_dtype dtype, const double *numbers, int64_t count, double atol,
                             double rtol) {
    reduced_head head;
    memcpy(&head, numbers, sizeof head);
    const double *edges = numbers + sizeof head / sizeof(double);
    int bins = (int)((numbers + count - edges) / 2);
    ts_result result = start_elements((int64_t)head.count, atol, rtol);
    result.dtype = dtype;
    result.output_hash = (uint64_t)head.checksum;
    result.flags = head.shared > 0 ? TS_SHARED_INFINITY : 0;
    result.asserted.max_actual = head.max_first;
    result.metrics.max_ref = head.max_second;
    result.metrics.mean_ref = head.sum_second / fmax(head.count, 1);
    result.metrics.unmatched = (int64_t)head.unmatched;
    ts_hull_builder builder;
    ts_hull_start(&builder);
    ts_hull_add(&builder, edges, edges + bins, bins);
    finish_elements(&builder, &result);
    return result;
}

ts_result ts_observe_metric(double value, double limit, bool is_upper) {
    ts_result result = ts_observe_nothing();
    result.asserted = (ts_asserted){limit, NAN, value, NAN};
    result.dtype = narrowest_dtype(ts_f64_bits(value));
    result.metrics.elements = 1;
    result.metrics.unmatched = isnan(value);
    result.output_hash = ts_hash((double[]){value, limit}, 2 * sizeof(double), 0);
    /* The score orders the calls of a trial by how near they came to failing. It is an f32, so a
     * lower bound is scored by its margin, which keeps the digits in which the calls differ. */
    double nearness = !is_upper ? limit - value : limit > 0 ? value / limit : value - limit;
    result.score = isnan(value) ? INFINITY : (float)nearness;
    return result;
}

static void join_hulls(ts_hull *hull, const ts_hull *more) {
    ts_hull_builder builder;
    ts_hull_start(&builder);
    for (int i = 0; i < hull->size + more->size; i++) {
        const ts_point *point = i < hull->size ? &hull->points[i] : &more->points[i - hull->size];
        ts_hull_add(&builder, &point->ref, &point->err, 1);
    }
    ts_hull_finish(&builder, hull);
}

void ts_observations_join(ts_result *sample, const ts_result *call) {
    ts_metrics *all = &sample->metrics;
    const ts_metrics *more = &call->metrics;
    ts_asserted *asserted = &sample->asserted;
    bool varies = !ts_same_number(asserted->atol, call->asserted.atol) ||
                  !ts_same_number(asserted->rtol, call->asserted.rtol);
    sample->flags |= call->flags | (varies ? TS_TOLERANCE_VARIED : 0);
    sample->output_hash = ts_hash(&call->output_hash, sizeof(uint64_t), sample->output_hash);
    if (ts_epsilon_of(call->dtype) < ts_epsilon_of(sample->dtype)) {
        sample->dtype = call->dtype;
    }
    double max_actual = fmax(asserted->max_actual, call->asserted.max_actual);
    if (call->score > sample->score) {
        sample->score = call->score;
        *asserted = call->asserted;
    }
    asserted->max_actual = max_actual;
    join_hulls(&sample->hull, &call->hull);
    all->elements += more->elements;
    all->mean_ref +=
        (more->mean_ref - all->mean_ref) * (double)more->elements / fmax((double)all->elements, 1);
    all->max_ref = fmax(all->max_ref, more->max_ref);
    all->max_abs_err = fmax(all->max_abs_err, more->max_abs_err);
    all->unmatched += more->unmatched;
}
