/* How near one set of outputs is to another, bit for bit and in size. */
#ifndef TS_RUNNER_DIAGNOSE_SIMILARITY_H
#define TS_RUNNER_DIAGNOSE_SIMILARITY_H

#include "runner/pool/trial.h"

/* Over the outputs that both sets have. NaNs count as equal, and so do zeros of either sign. */
typedef struct ts_similarity {
    int64_t elements;
    int64_t differing;
    /* The sum of the differences, each output's in ulps of its typical element. No one difference
     * counts for more than a few times that element, so that a NaN can be weighed too. */
    double distance;
} ts_similarity;

/* `others` has a dense tensor, present or not, for each of the op's outputs. */
ts_similarity ts_similarity_of(const ts_outcome *outcome, const ts_tensor *others,
                               const ts_reference *reference);

static inline double ts_share_identical(ts_similarity similarity) {
    return similarity.elements > 0 ? 1 - (double)similarity.differing / (double)similarity.elements
                                   : 1;
}

/* Fills a tensor for each of TS_MAX_OUTPUTS. None is present if the call gave no outputs. */
void ts_outcome_tensors(const ts_outcome *outcome, ts_tensor *tensors);

#endif
