#include "analysis/measure/hull_filter.h"

#include "core/float_bits.h"
#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    WORD = 64, /* bits */
    SIDE = 8   /* of a square of points: its rows are AVX-512's vectors */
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
void ts_hull_filter_set(ts_hull_filter *hull_filter, const ts_point *vertices, int size) {
    int edges = hull_filter->edge_count = size > 0 ? size - 1 : 0;
    hull_filter->first = size > 0 ? vertices[0].ref : 0;
    hull_filter->top = size > 0 ? vertices[edges].err : 0;
    for (int i = 0; i < edges; i++) {
        hull_filter->edges[i] = line_through(vertices[i], vertices[i + 1]);
    }
    for (int i = 0; i < TS_COARSE_LINES; i++) {
        int edge = edges - TS_COARSE_LINES + i;
        hull_filter->coarse[i] =
            edge < 0 ? (ts_line){hull_filter->top, 0} : hull_filter->edges[edge];
    }
    if (edges > TS_COARSE_LINES) {
        hull_filter->coarse[0] = line_through(vertices[0], vertices[edges - TS_COARSE_LINES + 1]);
    }
}

/* A bit for each point, of as many as the path takes at once. */
typedef unsigned above_fn(const ts_hull_filter *hull_filter, const ts_line *lines, int count,
                          const double *ref, const double *err);

static inline unsigned above_portable(const ts_hull_filter *hull_filter, const ts_line *lines,
                                      int count, const double *ref, const double *err) {
    double height = hull_filter->top;
    for (int i = 0; i < count; i++) {
        double line = lines[i].intercept + lines[i].slope * *ref;
        height = line < height ? line : height;
    }
    return *err > (*ref < hull_filter->first ? 0 : height);
}

#if defined(__x86_64__)
TS_FOR_AVX512 static inline unsigned above_avx512(const ts_hull_filter *hull_filter,
                                                  const ts_line *lines, int count,
                                                  const double *ref, const double *err) {
    __m512d refs = _mm512_loadu_pd(ref);
    __mmask8 covered = _mm512_cmp_pd_mask(refs, _mm512_set1_pd(hull_filter->first), _CMP_GE_OQ);
    __m512d height = _mm512_set1_pd(hull_filter->top);
    for (int i = 0; i < count; i++) {
        __m512d line = _mm512_fmadd_pd(_mm512_set1_pd(lines[i].slope), refs,
                                       _mm512_set1_pd(lines[i].intercept));
        height = _mm512_min_pd(line, height);
    }
    height = _mm512_maskz_mov_pd(covered, height);
    return _mm512_cmp_pd_mask(_mm512_loadu_pd(err), height, _CMP_GT_OQ);
}

TS_FOR_AVX2 static inline unsigned above_avx2(const ts_hull_filter *hull_filter,
                                              const ts_line *lines, int count, const double *ref,
                                              const double *err) {
    __m256d refs = _mm256_loadu_pd(ref);
    __m256d covered = _mm256_cmp_pd(refs, _mm256_set1_pd(hull_filter->first), _CMP_GE_OQ);
    __m256d height = _mm256_set1_pd(hull_filter->top);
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
TS_INLINE int sift(above_fn *above, int width, const ts_hull_filter *restrict hull_filter,
                   const double *ref, const double *err, int count, int *restrict through) {
    int whole = count - count % width;
    int found = 0;
    for (int first = 0; first < whole; first += WORD * width) {
        uint64_t doubtful = 0; /* a bit for each vector */
        for (int at = (int)ts_min(whole, first + WORD * width) - width; at >= first; at -= width) {
            unsigned bits =
                above(hull_filter, hull_filter->coarse, TS_COARSE_LINES, ref + at, err + at);
            doubtful = 2 * doubtful + (bits != 0);
        }
        for (; doubtful != 0; doubtful &= doubtful - 1) {
            int at = first + width * __builtin_ctzll(doubtful);
            unsigned bits =
                above(hull_filter, hull_filter->edges, hull_filter->edge_count, ref + at, err + at);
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
/* A bit for each column of a square that has a point over the coarse lines, or left of the hull.
 * Signs say so, since comparisons would cost as much as the rest. */
TS_FOR_AVX512 static inline uint64_t doubtful_columns(const ts_hull_filter *hull_filter,
                                                      const double *ref, const double *err) {
    __m512d refs[SIDE], heights[SIDE];
    TS_EACH(row, SIDE) {
        refs[row] = _mm512_loadu_pd(ref + SIDE * row);
        heights[row] = _mm512_set1_pd(hull_filter->top);
    }
    TS_EACH(i, TS_COARSE_LINES) {
        __m512d slope = _mm512_set1_pd(hull_filter->coarse[i].slope);
        __m512d intercept = _mm512_set1_pd(hull_filter->coarse[i].intercept);
        TS_EACH(row, SIDE) {
            heights[row] =
                _mm512_min_pd(_mm512_fmadd_pd(slope, refs[row], intercept), heights[row]);
        }
    }
    /* Magnitudes are in the order of their bits, and other units than the lines' compare those. */
    __m512i least = (__m512i)refs[0];
    __m512i signs = _mm512_setzero_si512();
    TS_EACH(row, SIDE) {
        least = _mm512_min_epi64(least, (__m512i)refs[row]);
        signs |= (__m512i)(heights[row] - _mm512_loadu_pd(err + SIDE * row));
    }
    return _mm512_movepi64_mask(signs | (__m512i)((__m512d)least - hull_filter->first));
}

/* A bit for each point of a square that is over the edges, in one of the given columns. */
TS_FOR_AVX512 static inline uint64_t above_in_columns(const ts_hull_filter *hull_filter,
                                                      const double *ref, const double *err,
                                                      uint64_t columns) {
    uint64_t points = 0;
    for (; columns != 0; columns &= columns - 1) {
        int column = __builtin_ctzll(columns);
        double refs[SIDE], errs[SIDE];
        TS_EACH(row, SIDE) {
            refs[row] = ref[SIDE * row + column];
            errs[row] = err[SIDE * row + column];
        }
        unsigned rows =
            above_avx512(hull_filter, hull_filter->edges, hull_filter->edge_count, refs, errs);
        points |= _pdep_u64(rows, 0x0101010101010101ULL << column);
    }
    return points;
}

TS_FOR_AVX512 static int sift_avx512(const ts_hull_filter *restrict hull_filter, const double *ref,
                                     const double *err, int count, int *restrict through) {
    _Static_assert(TS_HULL_FILTER_LOAD == SIDE * WORD,
                   "a full load has a byte of doubts for each square");
    if (count < TS_HULL_FILTER_LOAD) {
        return sift(above_avx512, 8, hull_filter, ref, err, count, through);
    }
    uint64_t doubts = 0;
    for (int at = 0; at < TS_HULL_FILTER_LOAD; at += WORD) {
        doubts |= doubtful_columns(hull_filter, ref + at, err + at) << at / SIDE;
    }
    int found = 0;
    while (doubts != 0) {
        int shift = __builtin_ctzll(doubts) / SIDE * SIDE;
        int at = shift * SIDE;
        uint64_t points = above_in_columns(hull_filter, ref + at, err + at, doubts >> shift & 0xff);
        for (; points != 0; points &= points - 1) {
            through[found++] = at + __builtin_ctzll(points);
        }
        doubts &= ~(0xffULL << shift);
    }
    return found;
}

TS_FOR_AVX2 static int sift_avx2(const ts_hull_filter *restrict hull_filter, const double *ref,
                                 const double *err, int count, int *restrict through) {
    return sift(above_avx2, 4, hull_filter, ref, err, count, through);
}
#endif

int ts_hull_filter_sift(const ts_hull_filter *hull_filter, const double *ref, const double *err,
                        int count, int *through) {
#if defined(__x86_64__)
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        return (ts_simd_path == TS_SIMD_AVX512 ? sift_avx512 : sift_avx2)(hull_filter, ref, err,
                                                                          count, through);
    }
#endif
    return sift(above_portable, 1, hull_filter, ref, err, count, through);
}
