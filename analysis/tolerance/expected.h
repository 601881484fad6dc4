/* From the errors that a sweep measured to those that a user's test will see. That test may have
 * its two tensors in either order, and its expected value may be less exact than the sweep's.
 * docs/tolerances.md derives the bounds. */
#ifndef TS_ANALYSIS_TOLERANCE_EXPECTED_H
#define TS_ANALYSIS_TOLERANCE_EXPECTED_H

#include "analysis/tolerance/bands.h"
#include "analysis/tolerance/need.h"

/* What a test's expected value is. */
typedef enum ts_expected {
    TS_EXPECTED_AS_SWEPT, /* the suite's `against`, which has the output's dtype */
    TS_EXPECTED_FP64,     /* the fp64 reference */
    TS_EXPECTED_CAST      /* the usual test: an f32 reference, cast to the output's dtype */
} ts_expected;

enum {
    /* How far an f32 reference may be from fp64 on any inputs, in f32 ulps of the output's largest
     * element. tests/bench/torch_promise.py tries it on PyTorch's own f32 code. */
    TS_REFERENCE_ULPS = 8
};

/* The largest error that an ordinary f32 reference makes in each output of one case. */
typedef struct ts_reference_case {
    ts_dtype dtype;
    ts_case_sizes sizes;
    double errors[TS_MAX_OUTPUTS];
} ts_reference_case;

/* Of a suite's first cases. runner/reference_error.h estimates them. */
typedef struct ts_reference_errors {
    int64_t count;
    ts_reference_case *cases;
} ts_reference_errors;

/* What a group's tests compare with. */
typedef struct ts_test_model {
    ts_expected expected;
    /* For a cast reference: the error in each output that it stays within at the promised rate. */
    double reference_errors[TS_MAX_OUTPUTS];
} ts_test_model;

/* Holds the result of ts_errors_in_test. A hull may gain a vertex at each end. */
typedef struct ts_test_errors_room {
    ts_output_errors outputs[TS_MAX_OUTPUTS];
    ts_point hulls[TS_MAX_OUTPUTS][TS_HULL_SIZE + 2];
} ts_test_errors_room;

/* Errors that need at least as much of any rule as the test's own will. */
ts_case_errors ts_errors_in_test(ts_case_errors measured, const ts_test_model *test,
                                 ts_test_errors_room *room);

/* The largest difference that a test may allow in an integer output. An 8-bit one holds quantised
 * values, which rounding can tip by a step. A wider one holds indices or counts, where a near miss
 * is as wrong as any other. */
static inline double ts_integer_steps(ts_dtype dtype) {
    return ts_formats[dtype].size == 1 ? 1 : 0;
}

#endif
