/* Chooses among fresh draws, so that time goes where it can find something: mostly to small cases,
 * and seldom to those that the kernel declines or is known to die on. */
#ifndef TS_FUZZ_SEARCH_STEER_H
#define TS_FUZZ_SEARCH_STEER_H

#include "core/random.h"
#include "fuzz/search/bucket.h"

/* The features of a case, each a bit. */
enum {
    TS_HAS_DTYPE = 0,
    TS_HAS_STRIDES = TS_HAS_DTYPE + TS_I64,
    TS_HAS_OFFSET,
    TS_HAS_MIXED_DTYPES,
    TS_HAS_NONFINITE,
    TS_MAY_BE_FATAL, /* it meets the conditions of a known crash or hang */
    TS_HAS_INPUT,
    TS_LACKS_INPUT = TS_HAS_INPUT + TS_MAX_INPUTS,
    TS_SETS_OPTION = TS_LACKS_INPUT + TS_MAX_INPUTS,
    TS_HAS_DIM = TS_SETS_OPTION + TS_MAX_OPTIONS, /* over 1, or unlike the one it follows */
    TS_FEATURE_COUNT = TS_HAS_DIM + TS_MAX_DIMS,

    TS_SIZE_CLASSES = 3
};

/* What has been run. Zero-initialise one to start. */
typedef struct ts_steering {
    double work[TS_SIZE_CLASSES];
    int64_t tried[TS_FEATURE_COUNT];
    int64_t answered[TS_FEATURE_COUNT]; /* not declined; for TS_MAY_BE_FATAL, survived */
} ts_steering;

typedef struct ts_buckets {
    int count;
    const ts_bucket *items;
} ts_buckets;

uint64_t ts_features_of(const ts_fuzz_case *fuzz_case, ts_buckets known);

/* Whether the case's size class has had no more than its share, so that it may be run now. */
bool ts_steering_affords(const ts_steering *steering, const ts_case *recipe);

/* The features that are not worth drawing. */
uint64_t ts_steering_shunned(const ts_steering *steering);

/* A fresh draw, with its features. */
uint64_t ts_steer(const ts_steering *steering, const ts_suite *suite, ts_buckets known,
                  ts_random *random, ts_fuzz_case *fuzz_case);

void ts_steering_charge(ts_steering *steering, const ts_case *recipe);
void ts_steering_learn(ts_steering *steering, uint64_t features, ts_verdict verdict);

/* Adds what a copy has learned since it was `before`. */
void ts_steering_merge(ts_steering *steering, const ts_steering *before, const ts_steering *after);

#endif
