/* Takes the sums of magnitudes over a group that (N18) needs, in one pass. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/norm/reference.h"

enum {
    LANES = 8 /* separate sums, in the same order on every SIMD path */
};

typedef struct lane_sums {
    double dy[LANES], a[LANES], dy_a[LANES], dy_d[LANES];
    double dy2[LANES], dy_a2[LANES], dy_d2[LANES];
    double largest_dy[LANES], largest_x[LANES];
} lane_sums;

TS_INLINE void add_element(lane_sums *sums, int64_t lane, double x, double gradient, ts_moments m) {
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
TS_INLINE void sums_by(int width, const ts_chunk *chunk, ts_moments m, lane_sums *total) {
    lane_sums sums = {0};
    const double *x = chunk->x;
    const double *dy = chunk->dy;
    int64_t whole = chunk->count - chunk->count % LANES;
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
    for (int64_t i = whole; i < chunk->count; i++) {
        add_element(total, 0, x[i], dy[i], m);
    }
}

TS_INLINE void sums_loop(const ts_chunk *chunk, ts_moments m, lane_sums *total) {
    sums_by(LANES, chunk, m, total);
}

#if defined(__x86_64__)
TS_FOR_AVX2 static void sums_avx2(const ts_chunk *chunk, ts_moments m, lane_sums *total) {
    sums_by(LANES / 2, chunk, m, total);
}

TS_FOR_AVX512 static void sums_avx512(const ts_chunk *chunk, ts_moments m, lane_sums *total) {
    sums_by(LANES, chunk, m, total);
}
#endif

TS_TUNED(add_sums, sums_loop, sums, (const ts_chunk *chunk, ts_moments m, lane_sums *total),
         (chunk, m, total))

void ts_chunk_add_to_group(const ts_chunk *chunk, const ts_moments *moments, ts_group_sums *group) {
    lane_sums lanes;
    add_sums(chunk, *moments, &lanes);
    for (int lane = 0; lane < (chunk->count < LANES ? 1 : LANES); lane++) {
        group->dy += lanes.dy[lane];
        group->a += lanes.a[lane];
        group->dy_a += lanes.dy_a[lane];
        group->dy_d += lanes.dy_d[lane];
        group->dy2 += lanes.dy2[lane];
        group->dy_a2 += lanes.dy_a2[lane];
        group->dy_d2 += lanes.dy_d2[lane];
        group->largest_dy = ts_larger(group->largest_dy, lanes.largest_dy[lane]);
        group->largest_x = ts_larger(group->largest_x, lanes.largest_x[lane]);
    }
}
