/* The loops of error_sums.c, with the same bits. Sixteen registers hold the sums of only half of
 * the lanes, so each half has its own pass. */
#include "analysis/measure/error_sums_lanes.h"

#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    HALF = 4
};

_Static_assert(TS_TALLY_LANES == 2 * HALF, "the lanes are two registers");

TS_FOR_AVX2 static inline __m256d abs_of(__m256d x) {
    return _mm256_andnot_pd(_mm256_set1_pd(-0.0), x);
}

/* x times the sign of e, which is 0 for a zero. */
TS_FOR_AVX2 static inline __m256d signed_by(__m256d x, __m256d e, __m256d magnitude) {
    __m256d is_zero = (__m256d)_mm256_cmpeq_epi64((__m256i)magnitude, _mm256_setzero_si256());
    return _mm256_andnot_pd(is_zero, _mm256_xor_pd(x, _mm256_xor_pd(e, magnitude)));
}

TS_FOR_AVX2 static inline void add_sums(ts_tally_task t, int first, ts_error_tile *tile,
                                        ts_tally_lanes *lanes) {
    __m256d zero = _mm256_setzero_pd();
    __m256d ref = zero, signed_err = zero, sq_err = zero, sq_ref = zero, sq_actual = zero;
    __m256d max_err = zero, max_ref = zero;
    for (int64_t at = first; at < t.count; at += TS_TALLY_LANES) {
        __m256d a = _mm256_loadu_pd(t.actual + at);
        __m256d e = _mm256_loadu_pd(t.expected + at);
        __m256d difference = a - e;
        __m256d magnitude = abs_of(e);
        __m256d error = abs_of(difference);
        _mm256_store_pd(tile->magnitude + at, magnitude);
        _mm256_store_pd(tile->error + at, error);
        ref += magnitude;
        signed_err += signed_by(difference, e, magnitude);
        sq_err += difference * difference;
        sq_ref += e * e;
        sq_actual += a * a;
        max_err = _mm256_max_pd(error, max_err);
        max_ref = _mm256_max_pd(magnitude, max_ref);
    }
    _mm256_storeu_pd(lanes->ref + first, ref);
    _mm256_storeu_pd(lanes->signed_err + first, signed_err);
    _mm256_storeu_pd(lanes->sq_err + first, sq_err);
    _mm256_storeu_pd(lanes->sq_ref + first, sq_ref);
    _mm256_storeu_pd(lanes->sq_actual + first, sq_actual);
    _mm256_storeu_pd(lanes->max_err + first, max_err);
    _mm256_storeu_pd(lanes->max_ref + first, max_ref);
}

TS_FOR_AVX2 static inline void add_ratios(ts_tally_task t, const ts_error_tile *tile,
                                          ts_tally_lanes *lanes) {
    __m256d binades[2] = {_mm256_setzero_pd(), _mm256_setzero_pd()};
    __m256d near[2] = {_mm256_set1_pd(-1), _mm256_set1_pd(-1)};
    for (int64_t at = 0; at < t.count; at += TS_TALLY_LANES) {
        ts_prefetch_beyond(t.expected + at, TS_CACHE_LINE);
        TS_EACH(half, 2) {
            __m256d magnitude = _mm256_load_pd(tile->magnitude + at + half * HALF);
            __m256d error = _mm256_load_pd(tile->error + at + half * HALF);
            __m256i binade = (__m256i)_mm256_max_pd(magnitude, _mm256_set1_pd(t.least_binade));
            __m256d inverse = (__m256d)(~binade & TS_EXPONENT_BITS);
            __m256d excess = _mm256_fnmadd_pd(_mm256_set1_pd(t.near_rel), magnitude, error);
            binades[half] = _mm256_max_pd(error * inverse, binades[half]);
            near[half] = _mm256_max_pd(excess, near[half]);
        }
    }
    TS_EACH(half, 2) {
        _mm256_storeu_pd(lanes->binades + half * HALF, binades[half]);
        _mm256_storeu_pd(lanes->near + half * HALF, near[half]);
    }
}

TS_FOR_AVX2 void ts_tally_lanes_avx2(const ts_tally_task *task, ts_error_tile *tile,
                                     ts_tally_lanes *lanes) {
    add_sums(*task, 0, tile, lanes);
    add_sums(*task, HALF, tile, lanes);
    add_ratios(*task, tile, lanes);
}
#endif
