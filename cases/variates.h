/* Random words to draws from a fill's distribution. Only +, *, / and sqrt are used, in a fixed
 * order, so every host and SIMD path gets the same bits. Stored cases depend on those bits. */
#ifndef TS_CASES_VARIATES_H
#define TS_CASES_VARIATES_H

#include "cases/fill.h"

enum {
    TS_VARIATE_TILE = 512
};

/* Draws elements first .. first + count - 1 of a dense tensor, where `first` is a multiple of the
 * tile and `count` at most one tile. `stream` and `stream + 1` are used. */
void ts_variates(const ts_fill *fill, uint64_t seed, uint64_t stream, int64_t first, int count,
                 const ts_tensor *tensor);

/* Such draws fit every storage dtype, and are stored as they are. */
bool ts_is_standard_normal(const ts_fill *fill);

#endif
