/* Private to variates.c, which has the plain form. */
#ifndef TS_CASES_NORMALS_TUNED_H
#define TS_CASES_NORMALS_TUNED_H

#include <stdint.h>

void ts_normals_avx2(const uint32_t *words, int groups, float *z);
void ts_normals_avx512(const uint32_t *words, int groups, float *z);

#endif
