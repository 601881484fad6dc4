#include "analysis/measure/measure.h"

#include "analysis/measure/rule_check.h"
#include "core/hash.h"
#include "core/parallel.h"
#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    SCAN_STEP = 32 /* elements that are passed over together when all are exact */
};

typedef struct measuring {
    const ts_comparison *comparison;
    const ts_tensor *output;
    bool compares; /* there is something to hold the hull and the rules against */
    ts_tally truth;
    ts_tally other; /* against the expected values, when those are not the reference */
    int64_t *inexact;
    int64_t inexact_count;
    int64_t nonfinite;
    ts_hull_builder hull;
    ts_rule_check checks[TS_MAX_RULES];
    _Alignas(64) double rounded[TS_TILE];
    double spare[TS_TILE]; /* for expected values that cannot be used where they lie */
    ts_error_tile tile;
} measuring;

/* Each of these writes past the end of the list, but never past its own elements' places. */
static inline void list_unequal_loop(const double *actual, const double *rounded, int start,
                                     int count, int64_t first, measuring *m) {
    for (; start < count; start += SCAN_STEP) {
        int end = (int)ts_min(start + SCAN_STEP, count);
        int64_t unequal = end - start < SCAN_STEP;
        for (int i = 0; end - start == SCAN_STEP && i < SCAN_STEP; i++) {
            unequal |= actual[start + i] != rounded[start + i];
        }
        /* No branches: in an f32 output about every other element is inexact. */
        int64_t listed = m->inexact_count;
        for (int i = start; unequal && i < end; i++) {
            m->inexact[listed] = first + i;
            listed += actual[i] != rounded[i];
        }
        m->inexact_count = listed;
    }
}

TS_VECTORISED(list_the_rest, list_unequal_loop,
              (const double *actual, const double *rounded, int start, int count, int64_t first,
               measuring *m),
              (actual, rounded, start, count, first, m))

#if defined(__x86_64__)
TS_FOR_AVX512 static void list_by_eights(int count, int64_t first, measuring *m) {
    __m512i indices = _mm512_set1_epi64(first) + _mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0);
    int64_t *end = m->inexact + m->inexact_count;
    for (int i = 0; i < count; i += 8, indices += 8) {
        __mmask8 unequal = _mm512_cmp_pd_mask(_mm512_load_pd(m->tile.actual + i),
                                              _mm512_load_pd(m->rounded + i), _CMP_NEQ_UQ);
        _mm512_storeu_si512(end, _mm512_maskz_compress_epi64(unequal, indices));
        end += __builtin_popcount(unequal);
    }
    m->inexact_count = end - m->inexact;
}
#endif

static void list_unequal(measuring *m, int64_t first) {
    int done = 0;
#if defined(__x86_64__)
    if (ts_simd_path == TS_SIMD_AVX512) {
        done = m->tile.count - m->tile.count % 8;
        list_by_eights(done, first, m);
    }
#endif
    list_the_rest(m->tile.actual, m->rounded, done, m->tile.count, first, m);
}

/* Takes shared NaNs off the end of the list, and counts the elements that are not finite. */
static void sift_nonfinite(measuring *m, int64_t from, int64_t first) {
    int64_t kept = from;
    for (int64_t at = from; at < m->inexact_count; at++) {
        double a = m->tile.actual[m->inexact[at] - first];
        double r = m->rounded[m->inexact[at] - first];
        if (!(isnan(a) && isnan(r))) {
            m->nonfinite += !(isfinite(a) && isfinite(r));
            m->inexact[kept++] = m->inexact[at];
        }
    }
    m->inexact_count = kept;
}

static void compare_tile(measuring *m, int64_t first) {
    const ts_comparison *comparison = m->comparison;
    ts_error_tile *tile = &m->tile;
    if (comparison->against == TS_AGAINST_ROUNDED) {
        tile->expected = m->rounded;
    } else if (comparison->against == TS_AGAINST_KERNEL) {
        tile->expected = m->spare;
        ts_load_f64(comparison->baseline->dtype, comparison->baseline->data, first, tile->count,
                    tile->expected);
    }
    if (comparison->against != TS_AGAINST_REFERENCE) {
        ts_tally_add(&m->other, tile, first, m->output->dtype);
    }
    ts_hull_add(&m->hull, tile->magnitude, tile->error, tile->count);
    for (int i = 0; i < comparison->rule_count; i++) {
        ts_rule_check_add(&m->checks[i], tile);
    }
}

static void measure_tile(measuring *m, int64_t first, int count) {
    ts_dtype dtype = m->output->dtype;
    ts_error_tile *tile = &m->tile;
    tile->count = count;
    ts_load_f64(dtype, m->output->data, first, count, tile->actual);
    tile->expected = (double *)m->comparison->reference + first;
    if (count % TS_TALLY_LANES != 0) {
        tile->expected = memcpy(m->spare, tile->expected, (size_t)count * sizeof(double));
    }
    ts_tally_add(&m->truth, tile, first, dtype);
    /* An error under half an ulp is that of the correctly rounded value, and in a narrow output
     * most tiles have no other. */
    bool in_range = tile->is_ordinary && tile->sums.max_ref <= ts_formats[dtype].largest;
    bool all_exact = in_range && tile->sums.max_ulps < 0.5 && ts_formats[dtype].is_float;
    if (!all_exact || m->comparison->against == TS_AGAINST_ROUNDED) {
        int64_t listed = m->inexact_count;
        ts_round_run(dtype, tile->expected, count, m->rounded);
        list_unequal(m, first);
        if (!in_range) {
            sift_nonfinite(m, listed, first);
        }
    }
    if (m->compares) {
        compare_tile(m, first);
    }
}

/* Zero over zero is no error. */
static double ratio(double part, double whole) {
    return part == 0 ? 0 : part / whole;
}

static ts_metrics metrics_of(const measuring *m, const ts_tally *compared, int64_t elements) {
    const ts_sums *truth = &m->truth.sums;
    double finite = (double)(elements - m->truth.skipped);
    return (ts_metrics){
        .elements = elements,
        .max_abs_err = truth->max_err,
        .rms_err = sqrt(ratio(truth->sum_sq_err, finite)),
        .bias = ratio(truth->sum_signed, finite),
        .worst_index = m->truth.worst_index,
        .nonfinite = m->nonfinite,
        .max_rel_err = (float)truth->max_rel,
        .max_ulp_err = (float)truth->max_ulps,
        .rel_l2 = (float)sqrt(ratio(truth->sum_sq_err, truth->sum_sq_ref)),
        .exact_share = (float)(1 - ratio((double)m->inexact_count, (double)elements)),
        .unmatched = compared->unmatched,
        .mean_ref = ratio(compared->sums.sum_ref, (double)(elements - compared->skipped)),
        .max_ref = compared->sums.max_ref,
        .nmse = ratio(compared->sums.sum_sq_err, compared->sums.sum_sq_actual),
        .base_max_err = NAN,
        .base_rms_err = NAN,
    };
}

/* Every NaN hashes alike. */
static uint64_t hash_output(const ts_tensor *output, bool has_nan, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    ts_tensor plain = *output;
    if (has_nan) {
        plain = ts_tensor_new_like(output, arena);
        ts_tensor_copy(&plain, output);
        ts_tensor_settle_nans(&plain);
    }
    uint64_t hash = ts_hash(plain.data, ts_tensor_bytes(&plain), 0);
    ts_arena_rewind(arena, mark);
    return hash;
}

static void finish(measuring *m, int64_t elements, ts_result *result) {
    const ts_comparison *comparison = m->comparison;
    const ts_tally *compared = comparison->against == TS_AGAINST_REFERENCE ? &m->truth : &m->other;
    result->metrics = metrics_of(m, compared, elements);
    if (comparison->baseline) {
        const ts_metrics *base = comparison->baseline_metrics;
        result->metrics.base_max_err = (base ? base : &result->metrics)->max_abs_err;
        result->metrics.base_rms_err = (base ? base : &result->metrics)->rms_err;
    }
    int64_t shared_infinities = compared->skipped - compared->unmatched - compared->shared_nans;
    result->flags = (m->compares ? 0 : TS_NO_COMPARISON) |
                    (compared->shared_nans ? TS_SHARED_NAN : 0) |
                    (shared_infinities ? TS_SHARED_INFINITY : 0);
    ts_hull_finish(&m->hull, &result->hull);
    for (int i = 0; i < comparison->rule_count; i++) {
        result->rules[i] = m->compares
                               ? ts_rule_check_finish(&m->checks[i], compared, &result->metrics)
                               : (ts_rule_outcome){.max_diff = NAN};
    }
}

/* Field by field, since zeroing the tile would cost more than measuring a tiny output. */
static void start_measuring(measuring *m, const ts_comparison *comparison, const ts_tensor *output,
                            int64_t elements) {
    m->comparison = comparison;
    m->output = output;
    m->compares = comparison->against != TS_AGAINST_KERNEL || comparison->baseline;
    m->truth = m->other = (ts_tally){0};
    m->inexact_count = m->nonfinite = 0;
    ts_hull_start(&m->hull);
    for (int i = 0; i < comparison->rule_count; i++) {
        m->checks[i] = ts_rule_check_start(&comparison->rules[i], output->dtype, elements);
    }
}

typedef struct stretches {
    const ts_comparison *comparison;
    const ts_tensor *output;
    int64_t elements;
    int64_t *inexact; /* each stretch lists its own from its first element's place on */
    measuring *each;
} stretches;

static void measure_stretches(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    (void)arena;
    const stretches *all = context;
    for (int64_t start = first * TS_STRETCH; start < end * TS_STRETCH; start += TS_STRETCH) {
        measuring *m = &all->each[start / TS_STRETCH];
        start_measuring(m, all->comparison, all->output, all->elements);
        m->inexact = all->inexact + start;
        for (int64_t at = start; at < ts_min(start + TS_STRETCH, all->elements); at += TS_TILE) {
            measure_tile(m, at, (int)ts_min(TS_TILE, all->elements - at));
        }
    }
}

static void merge(measuring *m, const measuring *later) {
    ts_tally_merge(&m->truth, &later->truth);
    ts_tally_merge(&m->other, &later->other);
    memmove(m->inexact + m->inexact_count, later->inexact,
            (size_t)later->inexact_count * sizeof *m->inexact);
    m->inexact_count += later->inexact_count;
    m->nonfinite += later->nonfinite;
    for (int i = 0; i < later->hull.size; i++) {
        ts_hull_add(&m->hull, &later->hull.points[i].ref, &later->hull.points[i].err, 1);
    }
    for (int i = 0; i < m->comparison->rule_count; i++) {
        ts_rule_check_merge(&m->checks[i], &later->checks[i]);
    }
}

bool ts_measure(const ts_comparison *comparison, ts_observed *observed, ts_result *result,
                ts_arena *arena) {
    const ts_tensor *output = &observed->tensor;
    int64_t elements = ts_tensor_count(output);
    int64_t count = ts_max(elements - 1, 0) / TS_STRETCH + 1;
    stretches all = {comparison, output, elements, TS_TAKE(arena, int64_t, elements)};
    ts_mark mark = ts_arena_mark(arena);
    measuring *m = all.each = TS_TAKE(arena, measuring, count);
    ts_share_out(count, TS_STRETCH, measure_stretches, &all, arena);
    for (int64_t i = 1; i < count; i++) {
        merge(m, &all.each[i]);
    }
    finish(m, elements, result);
    bool has_nan = m->truth.actual_nan;
    observed->inexact = all.inexact;
    observed->inexact_count = m->inexact_count;
    ts_arena_rewind(arena, mark);
    result->dtype = output->dtype;
    result->output_hash = hash_output(output, has_nan, arena);
    return has_nan;
}

void ts_measure_from_totals(const ts_comparison *comparison, const ts_tensor *output,
                            const ts_tile_totals *truth, const ts_tile_totals *compared,
                            ts_result *result) {
    int64_t elements = ts_tensor_count(output);
    measuring m;
    start_measuring(&m, comparison, output, elements);
    m.truth = (ts_tally){truth->sums, truth->worst_index, truth->shared_infinities};
    m.other = (ts_tally){compared->sums, compared->worst_index, compared->shared_infinities};
    m.inexact_count = truth->inexact;
    for (int i = 0; i < compared->hull_size; i++) {
        ts_hull_add(&m.hull, &compared->hull[i].ref, &compared->hull[i].err, 1);
    }
    for (int i = 0; i < comparison->rule_count; i++) {
        m.checks[i].mismatches = compared->misses[i];
    }
    finish(&m, elements, result);
    result->dtype = output->dtype;
}

void ts_measure_nothing(const ts_tensor *output, int rule_count, ts_result *result) {
    int64_t elements = ts_tensor_count(output);
    result->dtype = output->dtype;
    result->output_hash = 0;
    result->flags = 0;
    result->hull.size = 0;
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        ts_metric_clear(&ts_metric_table[i], &result->metrics);
    }
    result->metrics.elements = result->metrics.unmatched = elements;
    for (int i = 0; i < rule_count; i++) {
        result->rules[i] = (ts_rule_outcome){.mismatches = elements, .max_diff = NAN};
    }
}
