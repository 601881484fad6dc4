/* All that sets one rule apart from another. A rule limits either the error of every element, and
 * has an `allowance`, or one number for the whole output, and has a `statistic`. */
#ifndef TS_ANALYSIS_MEASURE_RULE_TABLE_H
#define TS_ANALYSIS_MEASURE_RULE_TABLE_H

#include "analysis/measure/rule_check.h"

enum {
    TS_TAKES_ATOL = 1,
    TS_TAKES_RTOL = 2,
    TS_TAKES_FACTOR = 4,
    TS_TAKES_LIMIT = 8,
    TS_TAKES_ALLOW = 16
};

typedef struct ts_output_errors {
    int output;
    ts_dtype dtype;
    bool lost; /* to a crash, a timeout or an error */
    int hull_size;
    const ts_point *hull;
    ts_metrics metrics;
} ts_output_errors;

/* `own` may be at most factor * baseline + atol or, in a rule with no baseline, at most limit. */
typedef struct ts_statistic {
    double own, baseline;
    const char *phrase;     /* as in "an RMS error of 0.1" */
    bool is_of_one_element; /* so a search can point to the element that fails */
} ts_statistic;

/* The least value of one parameter at which an output passes. The rule is settled. */
typedef double ts_need_function(const ts_rule *rule, ts_rule_param rule_param,
                                const ts_output_errors *output);
ts_need_function ts_allclose_need, ts_either_need, ts_baseline_need, ts_limit_need;

typedef struct ts_rule_spec {
    const char *name;
    unsigned takes;
    ts_rule usual; /* unless there is a `usual_for` */
    ts_rule (*usual_for)(ts_dtype dtype, int64_t elements);

    ts_statistic (*statistic)(const ts_metrics *metrics);
    double (*allowance)(const ts_rule *rule, double magnitude);
    void (*add)(ts_rule_check *check, const ts_error_tile *tile); /* counts those past it */
    ts_rule_outcome (*finish)(const ts_rule_check *check); /* only if counting is not enough */
    ts_need_function *need;                                /* NULL if a stored result cannot tell */

    /* The least relative error that fails, given an output of all zeros. It may be NULL where the
     * need is proportional to the error, which one that rests on the NMSE is not. */
    double (*least_error)(const ts_rule *rule, const ts_metrics *zeros);

    /* Assertions, of which a rule with a need has at least the first. $A, $R, $F and $L are the
     * parameters, and $N is equal_nan where it is needed. $a and $e are the actual and the expected
     * tensor in one dtype, and $X and $Y are the two in fp64. */
    struct {
        const char *torch, *numpy, *gtest;
    } assertions;

    bool needs_baseline;
    bool is_allclose;      /* so a library's own table of atol and rtol can state it */
    bool borrows_usual;    /* no test suite uses those values, so `recommend` does not rate them */
    bool fails_shared_nan; /* even a NaN that both sides hold */
    bool rounds_expected;  /* to the output's dtype, before it compares */
} ts_rule_spec;

extern const ts_rule_spec ts_rules[];
extern const int ts_rule_kind_count;

#endif
