/* The two loops of error_sums.c as one, with the same bits. Their selections become arithmetic
 * here, since a comparison costs as much as three other steps. */
#include "analysis/measure/error_sums_lanes.h"

#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

_Static_assert(TS_TALLY_LANES == 8, "the lanes are one register");

/* 0 for a zero, and otherwise 1 with the sign of x. Each digit answers one class of number. */
TS_FOR_AVX512 static inline __m512d sign_of(__m512d x) {
    return _mm512_fixupimm_pd(x, x, _mm512_set1_epi64(0xa9a9a800), 0);
}

TS_FOR_AVX512 void ts_tally_lanes_avx512(const ts_tally_task *task, ts_error_tile *tile,
                                         ts_tally_lanes *lanes) {
    ts_tally_task t = *task;
    __m512d zero = _mm512_setzero_pd();
    __m512d ref = zero, signed_err = zero, sq_err = zero, sq_ref = zero, sq_actual = zero;
    __m512d max_err = zero, max_ref = zero, binades = zero;
    __m512d near = _mm512_set1_pd(-1);
    for (int64_t at = 0; at < t.count; at += TS_TALLY_LANES) {
        ts_prefetch_beyond(t.expected + at, TS_CACHE_LINE);
        __m512d a = _mm512_loadu_pd(t.actual + at);
        __m512d e = _mm512_loadu_pd(t.expected + at);
        __m512d difference = a - e;
        __m512d magnitude = _mm512_abs_pd(e);
        __m512d error = _mm512_abs_pd(difference);
        _mm512_store_pd(tile->magnitude + at, magnitude);
        _mm512_store_pd(tile->error + at, error);
        ref += magnitude;
        signed_err = _mm512_fmadd_pd(difference, sign_of(e), signed_err);
        sq_err += difference * difference;
        sq_ref += e * e;
        sq_actual += a * a;
        __m512i binade = (__m512i)_mm512_max_pd(magnitude, _mm512_set1_pd(t.least_binade));
        __m512d inverse = (__m512d)_mm512_andnot_si512(binade, _mm512_set1_epi64(TS_EXPONENT_BITS));
        max_err = _mm512_max_pd(error, max_err);
        max_ref = _mm512_max_pd(magnitude, max_ref);
        binades = _mm512_max_pd(error * inverse, binades);
        near = _mm512_max_pd(_mm512_fnmadd_pd(_mm512_set1_pd(t.near_rel), magnitude, error), near);
    }
    _mm512_storeu_pd(lanes->ref, ref);
    _mm512_storeu_pd(lanes->signed_err, signed_err);
    _mm512_storeu_pd(lanes->sq_err, sq_err);
    _mm512_storeu_pd(lanes->sq_ref, sq_ref);
    _mm512_storeu_pd(lanes->sq_actual, sq_actual);
    _mm512_storeu_pd(lanes->max_err, max_err);
    _mm512_storeu_pd(lanes->max_ref, max_ref);
    _mm512_storeu_pd(lanes->binades, binades);
    _mm512_storeu_pd(lanes->near, near);
}
#endif
