/* The sizes of a group, in one pass. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/norm/reference.h"

enum {
    LANES = 8 /* separate sums, in the same order on every SIMD path */
};

typedef struct size_lanes {
    double dy[LANES], a[LANES], dy_a[LANES], dy_d[LANES];
    double dy2[LANES], dy_a2[LANES], dy_d2[LANES];
    double largest_dy[LANES], largest_x[LANES];
} size_lanes;

TS_INLINE void add_element(size_lanes *sums, int64_t lane, double x, double gradient,
                           ts_moments m) {
    double dy = fabs(gradient);
    double a = fabs(x) + fabs(m.mean);
    double dy_d = dy * fabs((x - m.mean) - m.mean_low);
    sums->dy[lane] += dy;
    sums->a[lane] += a;
    sums->dy_a[lane] += dy * a;
    sums->dy_d[lane] += dy_d;
    sums->dy2[lane] = fma(dy, dy, sums->dy2[lane]);
    sums->dy_a2[lane] = fma(dy * a, dy * a, sums->dy_a2[lane]);
    sums->dy_d2[lane] = fma(dy_d, dy_d, sums->dy_d2[lane]);
    sums->largest_dy[lane] = ts_larger(sums->largest_dy[lane], dy);
    sums->largest_x[lane] = ts_larger(sums->largest_x[lane], fabs(x));
}

/* Each pass does `width` of the lanes, a constant: as many as the registers have sums for. */
TS_INLINE void sizes_by(int width, const ts_piece *piece, ts_moments m, size_lanes *total) {
    size_lanes sums = {0};
    const double *x = piece->x;
    const double *dy = piece->dy;
    int64_t whole = piece->count - piece->count % LANES;
    int passes = LANES / width;
    TS_EACH(pass, passes) {
        for (int64_t start = 0; start < whole; start += LANES) {
#pragma GCC unroll 2
            for (int64_t lane = pass * width; lane < (pass + 1) * width; lane++) {
                add_element(&sums, lane, x[start + lane], dy[start + lane], m);
            }
        }
    }
    *total = sums;
    for (int64_t i = whole; i < piece->count; i++) {
        add_element(total, 0, x[i], dy[i], m);
    }
}

TS_INLINE void sizes_loop(const ts_piece *piece, ts_moments m, size_lanes *total) {
    sizes_by(LANES, piece, m, total);
}

#if defined(__x86_64__)
TS_FOR_AVX2 static void sizes_avx2(const ts_piece *piece, ts_moments m, size_lanes *total) {
    sizes_by(LANES / 2, piece, m, total);
}

TS_FOR_AVX512 static void sizes_avx512(const ts_piece *piece, ts_moments m, size_lanes *total) {
    sizes_by(LANES, piece, m, total);
}
#endif

TS_TUNED(add_sizes, sizes_loop, sizes, (const ts_piece *piece, ts_moments m, size_lanes *total),
         (piece, m, total))

void ts_piece_add_sizes(const ts_piece *piece, const ts_moments *moments, ts_group_sizes *sizes) {
    size_lanes lanes;
    add_sizes(piece, *moments, &lanes);
    for (int lane = 0; lane < (piece->count < LANES ? 1 : LANES); lane++) {
        sizes->dy += lanes.dy[lane];
        sizes->a += lanes.a[lane];
        sizes->dy_a += lanes.dy_a[lane];
        sizes->dy_d += lanes.dy_d[lane];
        sizes->dy2 += lanes.dy2[lane];
        sizes->dy_a2 += lanes.dy_a2[lane];
        sizes->dy_d2 += lanes.dy_d2[lane];
        sizes->largest_dy = ts_larger(sizes->largest_dy, lanes.largest_dy[lane]);
        sizes->largest_x = ts_larger(sizes->largest_x, lanes.largest_x[lane]);
    }
}
