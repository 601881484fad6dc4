#include "analysis/diff/series.h"

#include <float.h>
#include <math.h>

static int series_count(const ts_side *side, int suite) {
    return ts_setting_slot_count(&side->settings[suite], &side->run->manifest->suites[suite]);
}

static void start_suite(const ts_side *side, int suite) {
    const ts_suite_info *info = &side->run->manifest->suites[suite];
    const ts_setting_groups *settings = &side->settings[suite];
    for (int kernel = 0; kernel < info->kernels.count; kernel++) {
        for (ts_dtype dtype = 0; (int)dtype < TS_DTYPE_COUNT; dtype++) {
            for (int group = 0; group < settings->count; group++) {
                *ts_side_series(side, suite, kernel, dtype, group) =
                    (ts_series){info, suite, kernel, dtype, settings->names[group]};
            }
        }
    }
}

ts_side ts_side_start(ts_run_file *run, ts_words by, ts_arena *arena) {
    const ts_manifest *manifest = run->manifest;
    ts_side side = {run, ts_group_settings(manifest, by, arena),
                    TS_TAKE(arena, ts_series *, manifest->suite_count),
                    TS_TAKE(arena, bool *, manifest->suite_count)};
    for (int s = 0; s < manifest->suite_count; s++) {
        side.wanted[s] = TS_ZEROS(arena, bool, manifest->suites[s].kernels.count);
        side.series[s] = TS_TAKE(arena, ts_series, series_count(&side, s));
        start_suite(&side, s);
    }
    return side;
}

static void add_numbers(ts_series *series, const ts_record *record, ts_answer answer) {
    const ts_suite_info *info = series->info;
    float *at = ts_buffer_grow(&series->numbers, (size_t)ts_series_width(info) * sizeof(float));
    for (int i = 0; i < info->dims.count; i++) {
        *at++ = (float)record->dims[i];
    }
    *at++ = (float)record->elements;
    for (int i = 0; i < info->options.count; i++) {
        *at++ = isnan(record->options[i]) ? 0 : (float)record->options[i];
    }
    for (int i = 0; i < ts_series_width(info) - ts_feature_count(info); i++) {
        at[i] = NAN;
    }
    float *log_sizes = ts_series_log_sizes(series, ts_series_length(series) - 1);
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        if (ts_verdict_is_measured(result->verdict)) {
            /* An error in an output that should be all zeros is infinite, relative to it. */
            at[result->output] = isinf(result->metrics.rel_l2) ? FLT_MAX : result->metrics.rel_l2;
            log_sizes[result->output] =
                (float)log(result->metrics.rms_err / result->metrics.rel_l2);
            at[ts_time_column(info)] = result->seconds;
        }
    }
}

static unsigned marks_of(const ts_suite_info *info, ts_answer answer) {
    unsigned marks = ts_verdict_mark(ts_answer_worst(answer)->verdict);
    for (int output = 0; output < info->outputs.count; output++) {
        marks |= ts_missing_output_mark(output);
    }
    for (int i = 0; i < answer.count; i++) {
        if (ts_verdict_is_measured(answer.results[i].verdict)) {
            marks &= ~ts_missing_output_mark(answer.results[i].output);
        }
    }
    return marks;
}

static bool add_record(void *context, const ts_record *record, ts_error *error) {
    const ts_side *side = context;
    int group = side->settings[record->suite].of_setting[record->setting];
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        if (!side->wanted[record->suite][answer.kernel]) {
            continue;
        }
        ts_series *series =
            ts_side_series(side, record->suite, answer.kernel, record->dtype, group);
        if (ts_series_length(series) == INT32_MAX) {
            return ts_fail(error, TS_BAD_INPUT, "%s has too many cases to compare",
                           side->run->path);
        }
        *TS_PUSH(&series->cases, ts_series_case) =
            (ts_series_case){record->index, record->input_hash, marks_of(series->info, answer),
                             ts_is_fair_draw(side->run, record)};
        add_numbers(series, record, answer);
    }
    return true;
}

bool ts_side_load(ts_side *side, ts_error *error) {
    unsigned parts =
        TS_PART_SHAPES | TS_PART_HASHES | TS_PART_ERRORS | TS_PART_RELATIVE | TS_PART_TIMES;
    return ts_run_file_walk(side->run, parts, add_record, side, error);
}

void ts_side_free(ts_side *side) {
    const ts_manifest *manifest = side->run->manifest;
    for (int s = 0; s < manifest->suite_count; s++) {
        for (int i = 0; i < series_count(side, s); i++) {
            ts_buffer_free(&side->series[s][i].cases);
            ts_buffer_free(&side->series[s][i].numbers);
        }
    }
}
