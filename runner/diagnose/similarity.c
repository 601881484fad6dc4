#include "runner/diagnose/similarity.h"

#include "core/scalar.h"

#include <math.h>

enum {
    RUN = 512
};

static double mean_finite_size(const double *values, int64_t count) {
    double mean = 0;
    for (int64_t i = 0; i < count; i++) {
        mean += isfinite(values[i]) ? fabs(values[i]) / (double)count : 0;
    }
    return mean;
}

static void compare(const ts_tensor *a, const ts_tensor *b, const double *reference,
                    ts_similarity *similarity) {
    int64_t total = ts_tensor_count(a);
    double ulp = ts_ulp(a->dtype, mean_finite_size(reference, total));
    double farthest = ldexp(4, ts_formats[a->dtype].fraction_bits);
    double from_a[RUN];
    double from_b[RUN];
    for (int64_t first = 0; first < total; first += RUN) {
        int64_t count = ts_min(RUN, total - first);
        ts_load_f64(a->dtype, a->data, first, count, from_a);
        ts_load_f64(b->dtype, b->data, first, count, from_b);
        for (int64_t i = 0; i < count; i++) {
            if (!ts_same_number(from_a[i], from_b[i])) {
                similarity->differing++;
                similarity->distance += fmin(fabs(from_a[i] - from_b[i]) / ulp, farthest);
            }
        }
    }
    similarity->elements += total;
}

ts_similarity ts_similarity_of(const ts_outcome *outcome, const ts_tensor *others,
                               const ts_reference *reference) {
    ts_similarity similarity = {0};
    for (int i = 0; outcome->status == TS_OK && i < TS_MAX_OUTPUTS; i++) {
        if (outcome->outputs[i].tensor.present && others[i].present) {
            compare(&outcome->outputs[i].tensor, &others[i], reference->values[i], &similarity);
        }
    }
    return similarity;
}

void ts_outcome_tensors(const ts_outcome *outcome, ts_tensor *tensors) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        tensors[i] = outcome->status == TS_OK ? outcome->outputs[i].tensor : (ts_tensor){0};
    }
}
