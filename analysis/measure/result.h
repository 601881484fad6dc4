/* What tolsweep keeps of a case: one small result for each kernel and output, never a tensor. */
#ifndef TS_ANALYSIS_MEASURE_RESULT_H
#define TS_ANALYSIS_MEASURE_RESULT_H

#include "analysis/measure/hull.h"
#include "analysis/measure/metrics.h"
#include "analysis/measure/rule.h"

/* Journals store these numbers: add at the end. */
typedef enum ts_verdict {
    TS_OK,
    TS_SUSPECT,
    TS_BUG,
    TS_UNJUDGED,
    TS_CRASH, /* under these four there was no output to measure */
    TS_TIMEOUT,
    TS_ERROR,
    TS_UNSUPPORTED,
    TS_IMPRECISE,
    TS_VERDICT_COUNT
} ts_verdict;

/* Why a verdict is not `ok`. Journals store these numbers too. */
typedef enum ts_reason {
    TS_NO_REASON,
    TS_PAST_BOUND, /* bug */
    TS_MISPLACED_NONFINITE,
    TS_UNWRITTEN,
    TS_WROTE_OUTSIDE,
    TS_CHANGED_INPUT,
    TS_PAST_SIGMA, /* suspect */
    TS_BIASED,
    TS_OUT_OF_RANGE, /* unjudged */
    TS_ILL_CONDITIONED,
    TS_NONFINITE_INPUT,
    TS_NO_SCALE,
    TS_FAR_OFF,
    TS_STEPS_ROUNDED, /* imprecise */
    TS_STATISTICS_ROUNDED,
    TS_SUMS_ROUNDED,
    TS_REASON_COUNT
} ts_reason;

typedef struct ts_term {
    const char *name;    /* in files and JSON */
    const char *meaning; /* for people */
} ts_term;

extern const ts_term ts_verdicts[TS_VERDICT_COUNT];
extern const ts_term ts_reasons[TS_REASON_COUNT];

/* What to tell people of a result that has the flag TS_ESTIMATED_SCALE. */
extern const char ts_estimate_notice[];

/* And of one that has TS_SAMPLED. */
extern const char ts_sample_notice[];

static inline bool ts_verdict_is_measured(ts_verdict verdict) {
    return verdict < TS_CRASH || verdict == TS_IMPRECISE;
}

/* Whether the worker ended in the call. */
static inline bool ts_verdict_is_fatal(ts_verdict verdict) {
    return verdict == TS_CRASH || verdict == TS_TIMEOUT;
}

/* bug, crash, timeout and error; when strict, imprecise, suspect and unjudged too. */
bool ts_verdict_is_finding(ts_verdict verdict, bool strict);

/* The one that a user should hear of first. */
ts_verdict ts_verdict_worse(ts_verdict a, ts_verdict b);

/* Bits of ts_result.flags. */
enum {
    TS_NONDETERMINISTIC = 1, /* a second call gave other bits */
    TS_DID_NOT_REPEAT = 2,   /* it failed in a batch, and not when run alone */
    TS_ESTIMATED_SCALE = 4,  /* the op has no analytic bound */
    TS_NO_COMPARISON = 8,    /* the `against` kernel gave no such output: no hull, no rules */
    TS_SHARED_NAN = 16,      /* both sides hold a NaN in one place: torch needs equal_nan=True */
    TS_REPEATED = 32,        /* a second rank computed it too */
    TS_SAMPLED = 64,         /* only some rows were measured and judged */
    TS_WRONG_BASELINE = 128, /* the `against` kernel has a bug in this case */
    TS_SHARED_INFINITY =
        256, /* both sides hold it in one place, so a test must not subtract them */

    /* In a run of pytest. */
    TS_ASSERTION_FAILED = 1 << 9,  /* an assertion did; or, of a test, one that should not have */
    TS_EXPECTED_TO_FAIL = 1 << 10, /* a negative assertion, or a test that is marked so */
    TS_TOLERANCE_VARIED = 1 << 11, /* between this trial's calls of the assertion */
    TS_SEEDED = 1 << 12,           /* the test, or an import, fixed a seed */
    TS_LEAKS = 1 << 13,            /* the test's results depend on the trials before */

    TS_JUDGED_ON_CARD = 1 << 14 /* the output never came to the host */
};

typedef struct ts_rule_outcome {
    bool pass;
    /* Elements that miss. A rule on the whole output counts 1 when it fails. */
    int64_t mismatches;
    /* The largest |actual - expected|. For benchdnn, over the failing elements, as it prints it.
     * For a rule on the whole output, the quantity on the left of its inequality. */
    double max_diff;
} ts_rule_outcome;

/* What only a result of an assertion in a user's test has. */
typedef struct ts_asserted {
    double atol, rtol; /* in use; the limit of a bare comparison is its atol */
    double value; /* its metric, or else the largest share of the tolerance that an error took */
    double max_actual; /* of |first side|, as max_ref is of the second */
} ts_asserted;

typedef struct ts_result {
    int kernel; /* a row of the suite's kernels */
    int output; /* a row of the op's outputs */
    ts_dtype dtype;
    ts_verdict verdict;
    ts_reason reason;
    unsigned flags;
    uint64_t output_hash;
    float seconds; /* of the whole call, so the same in each of its outputs' results */
    float score;   /* the largest excess over its sigma */
    ts_metrics metrics;
    ts_asserted asserted;
    ts_hull hull;
    ts_rule_outcome rules[TS_MAX_RULES]; /* one for each of the suite's rules */
    const char *message;                 /* why there is no output, a note, or NULL */
} ts_result;

/* The RMS error, in ulps of a dtype at the reference's sizes. An ulp is on average 0.72 of the
 * dtype's epsilon times the value. */
static inline double ts_typical_ulps(const ts_result *result, ts_dtype dtype) {
    return ldexp(result->metrics.rel_l2, ts_formats[dtype].fraction_bits) / 0.72;
}

/* Whether its relative L2 error is under a quarter, so that it cannot be far off. */
static inline bool ts_result_is_near(const ts_result *result) {
    return result->metrics.rel_l2 < 0.25;
}

/* One case, with its results in order of kernel, then output. */
typedef struct ts_record {
    int suite;
    int origin; /* a row of the manifest's origins: who computed it */
    int64_t index;
    uint64_t input_hash;
    ts_dtype dtype;
    int64_t elements; /* of the largest input */
    int64_t dims[TS_MAX_DIMS];
    double options[TS_MAX_OPTIONS];
    float quantisation_error; /* relative L2; NAN where the case has none */
    int result_count;
    ts_result *results;
    int setting; /* a row of the suite's, or 0 if it has none */
} ts_record;

#endif
