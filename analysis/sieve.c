#include "analysis/sieve.h"

#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* The line is a hair low, by more than the roundings in making and using it. One that fp64 cannot
 * hold so finely is level instead, which only lets more points through. */
static ts_line line_through(ts_point left, ts_point right) {
    const double hair = 0x1p-40;
    double slope = (right.err - left.err) / (right.ref - left.ref) * (1 - hair);
    double intercept = left.err * (1 - hair) - slope * left.ref * (1 + hair);
    bool is_held = isfinite(intercept) && slope > 0x1p-960 && left.err > 0x1p-960;
    return is_held ? (ts_line){intercept, slope} : (ts_line){left.err, 0};
}

/* Most points have a large ref, so the last edges and one chord for all the others stop them. */
void ts_sieve_set(ts_sieve *sieve, const ts_point *vertices, int size) {
    int edges = sieve->edge_count = size - 1;
    sieve->first = vertices[0].ref;
    sieve->top = vertices[edges].err;
    for (int i = 0; i < edges; i++) {
        sieve->edges[i] = line_through(vertices[i], vertices[i + 1]);
    }
    for (int i = 0; i < TS_COARSE_LINES; i++) {
        int edge = edges - TS_COARSE_LINES + i;
        sieve->coarse[i] = edge < 0 ? (ts_line){sieve->top, 0} : sieve->edges[edge];
    }
    if (edges > TS_COARSE_LINES) {
        sieve->coarse[0] = line_through(vertices[0], vertices[edges - TS_COARSE_LINES + 1]);
    }
}

static bool is_above(const ts_sieve *sieve, const ts_line *lines, int count, double ref,
                     double err) {
    double height = sieve->top;
    for (int i = 0; i < count; i++) {
        double line = lines[i].intercept + lines[i].slope * ref;
        height = line < height ? line : height;
    }
    return err > (ref < sieve->first ? 0 : height);
}

#if defined(__x86_64__)
/* is_above, with a bit for each of eight points. */
TS_FOR_AVX512 static inline unsigned above_avx512(const ts_sieve *sieve, const ts_line *lines,
                                                  int count, const double *ref, const double *err) {
    __m512d refs = _mm512_loadu_pd(ref);
    __mmask8 covered = _mm512_cmp_pd_mask(refs, _mm512_set1_pd(sieve->first), _CMP_GE_OQ);
    __m512d height = _mm512_set1_pd(sieve->top);
    for (int i = 0; i < count; i++) {
        __m512d line = _mm512_fmadd_pd(_mm512_set1_pd(lines[i].slope), refs,
                                       _mm512_set1_pd(lines[i].intercept));
        height = _mm512_min_pd(line, height);
    }
    height = _mm512_maskz_mov_pd(covered, height);
    return _mm512_cmp_pd_mask(_mm512_loadu_pd(err), height, _CMP_GT_OQ);
}

TS_FOR_AVX2 static inline unsigned above_avx2(const ts_sieve *sieve, const ts_line *lines,
                                              int count, const double *ref, const double *err) {
    __m256d refs = _mm256_loadu_pd(ref);
    __m256d covered = _mm256_cmp_pd(refs, _mm256_set1_pd(sieve->first), _CMP_GE_OQ);
    __m256d height = _mm256_set1_pd(sieve->top);
    for (int i = 0; i < count; i++) {
        __m256d line = _mm256_fmadd_pd(_mm256_set1_pd(lines[i].slope), refs,
                                       _mm256_set1_pd(lines[i].intercept));
        height = _mm256_min_pd(line, height);
    }
    height = _mm256_and_pd(covered, height);
    return (unsigned)_mm256_movemask_pd(_mm256_cmp_pd(_mm256_loadu_pd(err), height, _CMP_GT_OQ));
}

typedef unsigned above_fn(const ts_sieve *sieve, const ts_line *lines, int count, const double *ref,
                          const double *err);

/* Stops at a point that gets through, or short of the end. */
static inline __attribute__((always_inline)) int skip(above_fn *above, int width,
                                                      const ts_sieve *sieve, const double *ref,
                                                      const double *err, int at, int count) {
    for (; at + width <= count; at += width) {
        if (above(sieve, sieve->coarse, TS_COARSE_LINES, ref + at, err + at)) {
            unsigned through = above(sieve, sieve->edges, sieve->edge_count, ref + at, err + at);
            if (through) {
                return at + __builtin_ctz(through);
            }
        }
    }
    return at;
}

TS_FOR_AVX512 static int skip_avx512(const ts_sieve *sieve, const double *ref, const double *err,
                                     int at, int count) {
    return skip(above_avx512, 8, sieve, ref, err, at, count);
}

TS_FOR_AVX2 static int skip_avx2(const ts_sieve *sieve, const double *ref, const double *err,
                                 int at, int count) {
    return skip(above_avx2, 4, sieve, ref, err, at, count);
}
#endif

int ts_sieve_next(const ts_sieve *sieve, const double *ref, const double *err, int at, int count) {
    for (; at < count; at++) {
#if defined(__x86_64__)
        if (ts_simd_path != TS_SIMD_PORTABLE) {
            at = (ts_simd_path == TS_SIMD_AVX512 ? skip_avx512 : skip_avx2)(sieve, ref, err, at,
                                                                            count);
        }
#endif
        if (at == count || (is_above(sieve, sieve->coarse, TS_COARSE_LINES, ref[at], err[at]) &&
                            is_above(sieve, sieve->edges, sieve->edge_count, ref[at], err[at]))) {
            break;
        }
    }
    return at;
}
