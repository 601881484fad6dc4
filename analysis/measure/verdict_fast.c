#include "analysis/measure/verdict_fast.h"

#include "core/simd.h"
#include "kernels/ops/math/vector.h"

typedef struct elements {
    int count;
    _Alignas(64) double actual[TS_GATHER], reference[TS_GATHER];
    double excess[TS_GATHER], sigma[TS_GATHER];
    double bound[TS_GATHER];  /* infinite in a partial bound */
    double usual[TS_GATHER];  /* the most sigmas that a plain excess has; NaN under an edge rule */
    double shares[TS_GATHER]; /* of the bound; 0 unless the element is plain */
} elements;

TS_INLINE void find_limits(const ts_error_bounds *bounds, elements *restrict e) {
    const unsigned char *is_partial = (const unsigned char *)bounds->is_partial;
    for (int i = 0, count = e->count; i < count; i++) {
        double bound = bounds->bound[i];
        double usual = bounds->edges[i] ? NAN : TS_USUAL_SIGMAS;
        e->bound[i] = is_partial[i] ? INFINITY : bound;
        e->usual[i] = is_partial[i] ? TS_LEAST_BOUND : usual;
    }
}

TS_INLINE void find_excesses(ts_format format, const ts_error_bounds *bounds,
                             elements *restrict e) {
    for (int i = 0, count = e->count; i < count; i++) {
        double root = sqrt(bounds->variance[i]);
        e->excess[i] = ts_plain_excess(&format, e->actual[i], e->reference[i]);
        e->sigma[i] = root > e->bound[i] ? e->bound[i] : root;
    }
}

TS_INLINE void find_scores(ts_format format, const ts_error_bounds *bounds, elements *restrict e,
                           double *restrict scores) {
    for (int i = 0, count = e->count; i < count; i++) {
        double excess = e->excess[i];
        double score = excess / e->sigma[i];
        double share = excess / e->bound[i];
        bool is_plain = (fabs(e->actual[i]) < format.largest) &
                        ts_variance_is_held(bounds->variance[i]) & (e->sigma[i] > 0) &
                        (excess <= e->usual[i] * e->sigma[i]) & (excess <= e->bound[i]);
        scores[i] = is_plain ? score : NAN;
        e->shares[i] = is_plain ? share : 0;
    }
}

TS_INLINE void find_leans(ts_format format, const elements *e, double *restrict leans) {
    for (int i = 0, count = e->count; i < count; i++) {
        double ulp = ts_float_ulp(&format, e->reference[i]);
        leans[i] = ts_lean_of(e->actual[i], e->reference[i], ulp, e->excess[i], e->sigma[i]);
    }
}

TS_INLINE void weigh_loops(ts_dtype dtype, const ts_error_bounds *bounds, bool wants_leans,
                           elements *restrict e, ts_weights *restrict weights) {
    find_limits(bounds, e);
    find_excesses(ts_formats[dtype], bounds, e);
    find_scores(ts_formats[dtype], bounds, e, weights->scores);
    if (wants_leans) {
        find_leans(ts_formats[dtype], e, weights->leans);
    }
}

TS_VECTORISED(weigh, weigh_loops,
              (ts_dtype dtype, const ts_error_bounds *bounds, bool wants_leans, elements *e,
               ts_weights *weights),
              (dtype, bounds, wants_leans, e, weights))

void ts_weigh(const ts_tensor *output, const double *reference, const ts_error_bounds *bounds,
              bool wants_leans, ts_weights *weights) {
    elements e;
    int count = e.count = weights->count = bounds->count;
    ts_gather_f64(output->dtype, output->data, bounds->indices, count, e.actual);
    for (int i = 0; i < count; i++) {
        e.reference[i] = reference[bounds->indices[i]];
    }
    weigh(output->dtype, bounds, wants_leans, &e, weights);
    weights->score = ts_run_max(weights->scores, count);
    weights->bound_share = ts_run_max(e.shares, count);
    weights->are_all_plain = !isnan(ts_run_sum(weights->scores, count));
}

int ts_next_to_judge(const ts_weights *weights, int first) {
    while (!weights->are_all_plain && first < weights->count && !isnan(weights->scores[first])) {
        first++;
    }
    return weights->are_all_plain ? weights->count : first;
}
