#include "analysis/sieve.h"

#include "core/float_bits.h"
#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    WORD = 64 /* bits */
};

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
    int edges = sieve->edge_count = size > 0 ? size - 1 : 0;
    sieve->first = size > 0 ? vertices[0].ref : 0;
    sieve->top = size > 0 ? vertices[edges].err : 0;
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

/* A bit for each point, of as many as the path takes at once. */
typedef unsigned above_fn(const ts_sieve *sieve, const ts_line *lines, int count, const double *ref,
                          const double *err);

static inline unsigned above_portable(const ts_sieve *sieve, const ts_line *lines, int count,
                                      const double *ref, const double *err) {
    double height = sieve->top;
    for (int i = 0; i < count; i++) {
        double line = lines[i].intercept + lines[i].slope * *ref;
        height = line < height ? line : height;
    }
    return *err > (*ref < sieve->first ? 0 : height);
}

#if defined(__x86_64__)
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

#endif

/* The coarse lines let too many through for a branch to be foreseen, so their loop has none. */
TS_INLINE int sift(above_fn *above, int width, const ts_sieve *restrict sieve, const double *ref,
                   const double *err, int count, int *restrict through) {
    int whole = count - count % width;
    int found = 0;
    for (int first = 0; first < whole; first += WORD * width) {
        uint64_t doubtful = 0; /* a bit for each vector */
        for (int at = (int)ts_min(whole, first + WORD * width) - width; at >= first; at -= width) {
            unsigned bits = above(sieve, sieve->coarse, TS_COARSE_LINES, ref + at, err + at);
            doubtful = 2 * doubtful + (bits != 0);
        }
        for (; doubtful != 0; doubtful &= doubtful - 1) {
            int at = first + width * __builtin_ctzll(doubtful);
            unsigned bits = above(sieve, sieve->edges, sieve->edge_count, ref + at, err + at);
            for (; bits != 0; bits &= bits - 1) {
                through[found++] = at + __builtin_ctz(bits);
            }
        }
    }
    for (int at = whole; at < count; at++) {
        through[found++] = at;
    }
    return found;
}

#if defined(__x86_64__)
TS_FOR_AVX512 static int sift_avx512(const ts_sieve *restrict sieve, const double *ref,
                                     const double *err, int count, int *restrict through) {
    return sift(above_avx512, 8, sieve, ref, err, count, through);
}

TS_FOR_AVX2 static int sift_avx2(const ts_sieve *restrict sieve, const double *ref,
                                 const double *err, int count, int *restrict through) {
    return sift(above_avx2, 4, sieve, ref, err, count, through);
}
#endif

int ts_sieve_sift(const ts_sieve *sieve, const double *ref, const double *err, int count,
                  int *through) {
#if defined(__x86_64__)
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        return (ts_simd_path == TS_SIMD_AVX512 ? sift_avx512 : sift_avx2)(sieve, ref, err, count,
                                                                          through);
    }
#endif
    return sift(above_portable, 1, sieve, ref, err, count, through);
}
