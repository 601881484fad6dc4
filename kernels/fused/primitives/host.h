/* The host's side of a launch: the launcher, and the conversions behind its loads and stores.
 * `real` below is TS_F32 or TS_F64, and says what `values` holds. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_HOST_H
#define TS_KERNELS_FUSED_PRIMITIVES_HOST_H

#include "kernels/fused/primitives/launch.h"

extern const ts_launcher ts_host_launcher;

/* Run every block of a launch, at each width. */
void ts_host_run_f32(const ts_kernel_launch *launch);
void ts_host_run_f64(const ts_kernel_launch *launch);

/* `count` is at most TS_MAX_THREADS. */
void ts_host_load_run(const ts_view *view, int64_t first, int count, ts_dtype real, void *values);
void ts_host_store_run(const ts_view *view, int64_t first, int count, ts_dtype real,
                       const void *values);

/* `values` has rows of ts_tile_pitch(cols), and neither side is over TS_TILE_SIDE. */
void ts_host_load_tile(const ts_matrix *matrix, int rows, int cols, ts_dtype real, void *values);
void ts_host_store_tile(const ts_matrix *matrix, int rows, int cols, ts_dtype real,
                        const void *values);

/* Rounds a tile's values, in place, to the nearest of `dtype`. */
void ts_host_round(ts_dtype dtype, int count, ts_dtype real, void *values);

/* exp_each of phases.h. */
void ts_host_exp_avx2(float *values, int count, float shift, float gain);
void ts_host_exp_avx512(float *values, int count, float shift, float gain);

#endif
