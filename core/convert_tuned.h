/* The commonest conversions of convert.c, which has their plain form. Compilers spend twice as many
 * shuffles on them, and finish a short run element by element. Private to convert.c. */
#ifndef TS_CORE_CONVERT_TUNED_H
#define TS_CORE_CONVERT_TUNED_H

#include "core/dtype.h"

void ts_bf16_to_f64_avx2(const void *data, const ts_runs *runs, double *values);
void ts_bf16_to_f32_avx2(const void *data, const ts_runs *runs, float *values);
void ts_bf16_from_f32_avx2(void *data, const ts_runs *runs, const float *values);

void ts_bf16_to_f64_avx512(const void *data, const ts_runs *runs, double *values);
void ts_bf16_to_f32_avx512(const void *data, const ts_runs *runs, float *values);
void ts_bf16_from_f32_avx512(void *data, const ts_runs *runs, const float *values);

#endif
