/* What a tolerance rejects. Generic corruptions of an output follow from its stored magnitudes.
 * Planted defects must be run, which runner/run_defects.h does; this module only weighs their
 * results. */
#ifndef TS_ANALYSIS_TOLERANCE_DETECTION_H
#define TS_ANALYSIS_TOLERANCE_DETECTION_H

#include "analysis/tolerance/calibrate.h"

typedef struct ts_defect_case {
    int defect;
    ts_dtype dtype;
    ts_case_sizes sizes;
    unsigned bugs;    /* a bit for each output whose verdict is `bug` */
    unsigned changed; /* a bit for each output that the defect changes at all */
    ts_case_errors errors;
} ts_defect_case;

/* One suite's planted defects, run on its first cases. Zeroed when they were not. */
typedef struct ts_defect_runs {
    ts_words names;
    int64_t count;
    ts_defect_case *cases;
    const char *why_not; /* they were not run; or NULL */
} ts_defect_runs;

/* Pushes a ts_defect_case for each defect, from a record whose kernel 0 is the right kernel that
 * they are planted in, and whose other kernels are the defects. */
void ts_defect_cases_add(const ts_suite_info *suite, const ts_record *record, ts_buffer *cases,
                         ts_arena *arena);

typedef enum ts_corruption {
    TS_ALL_ZEROS,
    TS_FLIPPED_SIGN,
    TS_ONE_ZERO, /* in place of an element of average size */
    TS_CORRUPTION_COUNT
} ts_corruption;

extern const ts_term ts_corruptions[TS_CORRUPTION_COUNT];

/* A wrong kernel's errors on some of a group's cases. */
typedef struct ts_wrong_cases {
    int count;
    ts_case_errors *errors;
    bool *is_changed; /* if not, a failure is only the right kernel's rounding */
    bool *is_bug;     /* the defect shows on this case, beyond doubt */
} ts_wrong_cases;

ts_wrong_cases ts_corrupted_cases(const ts_group *group, int output, ts_corruption corruption,
                                  ts_arena *arena);
ts_wrong_cases ts_defective_cases(const ts_groups *groups, const ts_group *group,
                                  const ts_defect_runs *runs, int defect, ts_arena *arena);

typedef struct ts_passed_zeros {
    int output;   /* or -1 */
    double share; /* of the cases in which that output should not be all zeros */
} ts_passed_zeros;

/* The output in which all zeros would pass the rule most often, if that is in nine cases of ten
 * or more. A smaller share is only reported: an output that cancels is often next to zero, and a
 * test of a few cases still catches it. */
ts_passed_zeros ts_output_passing_zeros(const ts_rule *rule, const ts_group *group);

typedef struct ts_catch {
    const char *name;
    const char *output; /* of a corruption: the one in which it is caught least */
    int64_t cases, changed, caught;
    int64_t bugs, bugs_caught;
    /* No setting of the rule that keeps the flake rate catches even half of the bugs. */
    bool inseparable;
} ts_catch;

typedef struct ts_power {
    ts_catch corruptions[TS_CORRUPTION_COUNT];
    /* The least relative error in a whole output that is caught in half the cases, and in nine of
     * ten, for the output where the second is largest. NAN when every right answer is zero. */
    double median_error, least_error;
    const char *least_error_output;
    int defect_count;
    ts_catch *defects;
} ts_power;

/* The power of the advice's rule, or in an audit of the rule in use. `runs` has one for each
 * suite. */
ts_power ts_power_find(const ts_calibration *calibration, const ts_advice *advice,
                       const ts_promise *promise, const ts_defect_runs *runs, ts_arena *arena);

#endif
