/* Tolerances with a promise: with the stated confidence, a fresh case of a group fails with
 * probability at most its rate. The tolerance is an order statistic of what the cases need, so the
 * promise assumes no distribution. docs/tolerances.md gives the argument. */
#ifndef TS_ANALYSIS_TOLERANCE_CALIBRATE_H
#define TS_ANALYSIS_TOLERANCE_CALIBRATE_H

#include "analysis/tolerance/expected.h"
#include "analysis/tolerance/groups.h"

#define TS_USUAL_RATE 1e-3

typedef struct ts_tolerance_request {
    /* Its unstated parameters are chosen. In an audit it is the rule in use, and is only scaled. */
    ts_rule rule;
    bool audit;
    double rate; /* of a whole test; NAN for TS_USUAL_RATE, or else the least that is supported */
    double confidence;
    int64_t test_cases; /* that one test runs */
    ts_split split;
    const ts_reference_errors *reference_errors; /* for each suite */
    unsigned across; /* a bit for each facet over which one tolerance must hold */
} ts_tolerance_request;

typedef enum ts_standing {
    TS_PROMISED,
    TS_PASSES_ZEROS, /* the tolerance that keeps the rate would check nothing */
    TS_TOO_FEW_CASES,
    TS_NO_FINITE_TOLERANCE
} ts_standing;

/* The evidence from one group. */
typedef struct ts_promise {
    const ts_group *group;
    ts_standing standing;
    double rate; /* of one case */
    bool knows_reference_errors;
    double reference_errors[TS_MAX_OUTPUTS]; /* as in a ts_test_model */
    double supported_rate;                   /* the least that these cases support */
    int64_t choosers;     /* its first cases, which may choose rtol and so may not set atol */
    int64_t cases_needed; /* for this rate, choosers included */
    int64_t hopeless;     /* cases that no value passes */

    /* The rule in use: an audit's, else the suite's own of this kind, else the usual one. */
    bool has_old;
    ts_rule old;
    int64_t old_failures;
} ts_promise;

/* One tolerance, and the groups that it holds for: one, unless `across` joins several. */
typedef struct ts_advice {
    ts_standing standing;
    ts_rule rule;                      /* with every parameter stated */
    double scale;                      /* in an audit: of this rule to the one in use */
    double rate;                       /* the largest of its promises' */
    const char *names[TS_FACET_COUNT]; /* those that its groups share; otherwise NULL */
    int promise_count;
    ts_promise **promises;
    ts_expected expected;
    /* With TS_EXPECTED_FP64: the looser tolerance that makes the same promises to the usual test.
     */
    struct ts_advice *usual;
} ts_advice;

/* Whether its rule is settled and keeps the rate, even if it checks too little to be offered. */
static inline bool ts_keeps_rate(const ts_advice *advice) {
    return advice->standing <= TS_PASSES_ZEROS;
}

/* The advice to lead with. The usual test's holds against fp64 too. */
static inline const ts_advice *ts_offered(const ts_advice *advice) {
    return advice->usual && advice->usual->standing == TS_PROMISED ? advice->usual : advice;
}

/* A bit for each dtype that the advice's outputs have. */
unsigned ts_output_dtypes(const ts_advice *advice);

/* What a promise's tests compare with, under this advice. That may join suites that differ in it.
 */
ts_test_model ts_test_of(const ts_groups *groups, const ts_advice *advice,
                         const ts_promise *promise);

typedef struct ts_calibration {
    ts_tolerance_request request;
    ts_rule_param rule_param; /* the parameter that the order statistic sets */
    bool chooses_rtol;
    ts_groups groups;
    int advice_count;
    ts_advice *advice;
    ts_words notes; /* on what was left out, and why */
    const char
        *unmeasured; /* the note on the first kernel and dtype with no case at all, or NULL */
} ts_calibration;

bool ts_calibrate(ts_run_file *run, const ts_tolerance_request *request, ts_arena *arena,
                  ts_calibration *calibration, ts_error *error);

/* How often a test of independent cases fails, when each does so at this rate. */
double ts_test_rate(double case_rate, int64_t test_cases);

/* The rate for one case that the request asks for. */
double ts_wanted_rate(const ts_tolerance_request *request);

/* That a group needs for a rate, with those that choose rtol. */
int64_t ts_cases_needed(const ts_calibration *calibration, double rate);

/* The --cases that would give a group enough for the wanted rate. */
int64_t ts_suite_cases_needed(const ts_calibration *calibration, const ts_group *group);

/* The rule in use, with its usual values for the group's first output. */
ts_rule ts_old_rule_settled(const ts_promise *promise);

#endif
