/* Finds the operands of the elements whose bounds are wanted. */
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/bound.h"

/* Writes index / length % period for each rising index. Most need no division. */
static void find_places(const int64_t *indices, int count, int64_t length, int64_t period,
                        int64_t *places) {
    int64_t start = 0; /* of the stretch that the last index lay in */
    int64_t end = 0;
    int64_t place = 0;
    int64_t stretch = length == 1 ? period : length;
    for (int i = 0; i < count; i++) {
        if (indices[i] >= end) {
            start = indices[i] - indices[i] % stretch;
            end = start + stretch;
            place = start / length % period;
        }
        places[i] = length == 1 ? indices[i] - start : place;
    }
}

static void gather_or_fill(const ts_tensor *tensor, const int64_t *indices, int count,
                           double absent, double *values) {
    if (tensor) {
        ts_gather_f64(tensor->dtype, tensor->data, indices, count, values);
    } else {
        ts_run_fill(values, count, absent);
    }
}

bool ts_norm_elements_take(const ts_norm *norm, ts_wanted *rest, ts_norm_elements *elements) {
    int count = elements->count = (int)ts_min(rest->count, TS_GATHER);
    if (count == 0) {
        return false;
    }
    const int64_t *indices = elements->indices = rest->indices;
    *rest = (ts_wanted){rest->count - count, indices + count};
    int64_t channels[TS_GATHER];
    find_places(indices, count, norm->segment, norm->groups, elements->groups);
    find_places(indices, count, norm->repeat, norm->channels, channels);
    gather_or_fill(norm->x, indices, count, 0, elements->x);
    gather_or_fill(norm->dy, indices, count, 0, elements->dy);
    gather_or_fill(norm->weight, channels, count, 1, elements->w);
    gather_or_fill(norm->bias, channels, count, 0, elements->b);
    return true;
}
