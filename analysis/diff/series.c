#include "analysis/diff/series.h"

#include <float.h>
#include <math.h>

ts_side ts_side_start(ts_run_file *run, ts_arena *arena) {
    const ts_manifest *manifest = run->manifest;
    ts_side side = {run, TS_TAKE(arena, ts_series *, manifest->suite_count),
                    TS_TAKE(arena, bool *, manifest->suite_count)};
    for (int s = 0; s < manifest->suite_count; s++) {
        const ts_suite_info *info = &manifest->suites[s];
        int count = info->kernels.count * TS_DTYPE_COUNT;
        side.wanted[s] = TS_ZEROS(arena, bool, info->kernels.count);
        side.series[s] = TS_TAKE(arena, ts_series, count);
        for (int i = 0; i < count; i++) {
            side.series[s][i] =
                (ts_series){info, s, i / TS_DTYPE_COUNT, (ts_dtype)(i % TS_DTYPE_COUNT)};
        }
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

static bool add_record(void *context, const ts_record *record, ts_error *error) {
    const ts_side *side = context;
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        if (!side->wanted[record->suite][answer.kernel]) {
            continue;
        }
        ts_series *series = ts_side_series(side, record->suite, answer.kernel, record->dtype);
        if (ts_series_length(series) == INT32_MAX) {
            return ts_fail(error, TS_BAD_INPUT, "%s has too many cases to compare",
                           side->run->path);
        }
        *TS_PUSH(&series->cases, ts_series_case) =
            (ts_series_case){record->index, record->input_hash, ts_answer_worst(answer)->verdict,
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
        for (int i = 0; i < manifest->suites[s].kernels.count * TS_DTYPE_COUNT; i++) {
            ts_buffer_free(&side->series[s][i].cases);
            ts_buffer_free(&side->series[s][i].numbers);
        }
    }
}
