/* What a run measured, for each suite, kernel and dtype: verdicts, errors, rules and times. One
 * walk makes it, in memory that does not grow with the run. */
#ifndef TS_ANALYSIS_SUMMARY_SUMMARY_H
#define TS_ANALYSIS_SUMMARY_SUMMARY_H

#include "analysis/stats/sketch.h"
#include "analysis/summary/alarm.h"

typedef enum ts_measure_kind {
    TS_MAX_ABS_ERR,
    TS_RMS_ERR,
    TS_MAX_ULP_ERR,
    TS_REL_L2,
    TS_MEASURE_COUNT
} ts_measure_kind;

extern const char *const ts_measure_names[TS_MEASURE_COUNT];

/* A case with no output fails every rule. One that the kernel declines is not counted. */
typedef struct ts_rule_count {
    int64_t cases, failures;
} ts_rule_count;

/* Welford's sums of log(rel_l2), over the results that are not exact. */
typedef struct ts_origin_sums {
    int64_t cases, findings;
    double count, mean, squares;
} ts_origin_sums;

typedef struct ts_output_summary {
    ts_verdict_count verdicts;
    ts_sketch measures[TS_MEASURE_COUNT];
    double exact_share_sum;
    ts_rule_count rules[TS_MAX_RULES];
    ts_example largest;      /* by max_abs_err */
    ts_origin_sums *origins; /* NULL in a run with one origin */
} ts_output_summary;

typedef struct ts_kernel_summary {
    int suite, kernel;
    ts_dtype dtype;
    const char *params;        /* the values that its cases were chosen by, or NULL */
    ts_verdict_count verdicts; /* of cases, each by its worst output */
    ts_sketch seconds;
    ts_sketch quantisation_error;      /* of the cases, and no fault of the kernel's */
    ts_rule_count rules[TS_MAX_RULES]; /* a case fails when any output does */
    ts_example first_failures[TS_MAX_RULES];
    int64_t nondeterministic, did_not_repeat, sampled;
    bool is_estimated; /* its op has no analytic error bound */
    ts_example first_nondeterministic;
    ts_output_summary *outputs; /* for each of the suite's; one that never came has no cases */
} ts_kernel_summary;

/* A host whose results are worse than the other hosts', beyond any doubt. */
typedef struct ts_outlier {
    int origin;
    const ts_kernel_summary *where;
    int output;
    double error_ratio; /* of its typical relative error to theirs */
    int64_t findings, cases, other_findings, other_cases;
} ts_outlier;

typedef struct ts_summary {
    int64_t cases;
    int kernel_count;
    ts_kernel_summary **kernels; /* in order of suite, kernel, dtype and params */
    int outlier_count;
    ts_outlier *outliers;   /* at most one for each origin */
    ts_verdict_count calls; /* of all kernels, with no examples */
    int64_t broken_rules;   /* calls that fail a listed rule, once for each rule */
} ts_summary;

/* Splits by the parameters in `by` too. `also`, unless NULL, sees every record of the same walk,
 * with its shape. */
bool ts_summarise(ts_run_file *run, ts_words by, ts_record_visitor also, void *context,
                  ts_arena *arena, ts_summary *summary, ts_error *error);

/* The share of an output's elements that are correctly rounded, in the average case. */
double ts_mean_exact_share(const ts_output_summary *output);

/* The run in a line: "No bug among 1,000 cases. Kernel calls: 2,000 ok." */
const char *ts_summary_sentence(const ts_summary *summary, ts_arena *arena);

/* "suite, kernel, dtype", and any params. */
const char *ts_kernel_label(const ts_manifest *manifest, const ts_kernel_summary *kernel,
                            ts_arena *arena);

/* Of any output. It is not present when all are exact. */
const ts_example *ts_largest_error(const ts_suite_info *suite, const ts_kernel_summary *kernel);

/* A sentence for each kernel that declined every case of one of its suite's dtypes. */
ts_words ts_summary_unmeasured(const ts_manifest *manifest, const ts_summary *summary,
                               ts_arena *arena);

ts_alarms ts_summary_alarms(const ts_manifest *manifest, const ts_summary *summary,
                            ts_arena *arena);
const char *ts_outlier_sentence(const ts_manifest *manifest, const ts_outlier *outlier,
                                ts_arena *arena);

#endif
