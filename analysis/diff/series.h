/* One side of a diff: for each suite, kernel, dtype and group of params, the few numbers of every
 * case that are compared. */
#ifndef TS_ANALYSIS_DIFF_SERIES_H
#define TS_ANALYSIS_DIFF_SERIES_H

#include "analysis/store/param_groups.h"
#include "analysis/summary/verdict_count.h"

static inline unsigned ts_verdict_mark(ts_verdict verdict) {
    return 1U << verdict;
}

static inline unsigned ts_missing_output_mark(int output) {
    return 1U << (TS_VERDICT_COUNT + output);
}

typedef struct ts_series_case {
    int64_t index;
    uint64_t input_hash;
    unsigned marks; /* the bit of its verdict, and that of each output that it lacks */
    bool fair;      /* see ts_is_fair_draw */
} ts_series_case;

/* A case's row of numbers holds its features (dims, elements, options); its columns, which are each
 * output's relative L2 error and then the time; and the logarithm of the root mean square of each
 * output's reference. A place with no value holds NAN. */
typedef struct ts_series {
    const ts_suite_info *info;
    int suite, kernel;
    ts_dtype dtype;
    const char *params; /* the values that its cases were chosen by, or NULL */
    ts_buffer cases;    /* of ts_series_case */
    ts_buffer numbers;  /* of float */
} ts_series;

static inline int ts_feature_count(const ts_suite_info *suite) {
    return suite->dims.count + 1 + suite->options.count;
}

static inline int ts_time_column(const ts_suite_info *suite) {
    return suite->outputs.count;
}

static inline int64_t ts_series_length(const ts_series *series) {
    return TS_LENGTH(&series->cases, ts_series_case);
}

static inline const ts_series_case *ts_series_at(const ts_series *series, int64_t row) {
    return &TS_ITEMS(&series->cases, ts_series_case)[row];
}

static inline int ts_series_width(const ts_suite_info *suite) {
    return ts_feature_count(suite) + ts_time_column(suite) + 1 + suite->outputs.count;
}

static inline float *ts_series_features(const ts_series *series, int64_t row) {
    return TS_ITEMS(&series->numbers, float) + row * ts_series_width(series->info);
}

static inline float *ts_series_columns(const ts_series *series, int64_t row) {
    return ts_series_features(series, row) + ts_feature_count(series->info);
}

static inline float *ts_series_log_sizes(const ts_series *series, int64_t row) {
    return ts_series_columns(series, row) + ts_time_column(series->info) + 1;
}

typedef struct ts_side {
    ts_run_file *run;
    ts_setting_groups *settings; /* for each suite */
    ts_series **series;          /* for each suite, by kernel, dtype and params */
    bool **wanted; /* for each suite, by kernel; the caller sets these before loading */
} ts_side;

ts_side ts_side_start(ts_run_file *run, ts_words by, ts_arena *arena);
bool ts_side_load(ts_side *side, ts_error *error);
void ts_side_free(ts_side *side);

static inline ts_series *ts_side_series(const ts_side *side, int suite, int kernel, ts_dtype dtype,
                                        int group) {
    return &side->series[suite][ts_setting_slot(&side->settings[suite], kernel, dtype, group)];
}

#endif
