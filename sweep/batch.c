#include "sweep/batch.h"

#include "analysis/store/record.h"
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "runner/assess.h"
#include "runner/phase_timer.h"
#include "runner/runner.h"

#include <inttypes.h>

enum {
    CASES_PER_SECOND_CALL = 100
};

static bool make_trials(const ts_batch_context *batch_context, const ts_span *span,
                        ts_trial *trials, int *settings, int *count, ts_error *error) {
    double bytes = 0;
    for (*count = 0; *count < ts_min(span->count, TS_BATCH_TRIALS) && bytes < TS_BATCH_BYTES;) {
        int64_t index = span->first + *count;
        ts_case recipe = ts_draw_case(batch_context->config, span->suite, index);
        settings[*count] = ts_setting_row(&batch_context->config->suites[span->suite], &recipe);
        ts_trial *trial = &trials[(*count)++];
        trial->twice = recipe.seed % CASES_PER_SECOND_CALL == 0;
        if (!ts_case_make(&recipe, batch_context->arena, &trial->instance, error)) {
            return ts_fail_in(error, "case %" PRId64 " of suite \"%s\"", index,
                              batch_context->config->suites[span->suite].name);
        }
        bytes += ts_problem_spec_bytes(&recipe.spec);
    }
    return true;
}

static bool holds_finding(const ts_kernel_set *kernel_set, const ts_trial *trial) {
    bool found = false;
    for (int kernel = 0; kernel < kernel_set->kernel_count; kernel++) {
        found = found || ts_verdict_is_finding(trial->outcomes[kernel].verdict, false);
    }
    return found;
}

bool ts_compute_batch(const ts_batch_context *batch_context, ts_span *span, ts_buffer *records,
                      int64_t *findings, ts_error *error) {
    const ts_kernel_set *kernel_set = &batch_context->config->suites[span->suite].kernel_set;
    ts_arena *arena = batch_context->arena;
    ts_phase_enter(TS_PHASE_INPUTS);
    ts_arena_clear(arena);
    ts_trial *trials = TS_TAKE(arena, ts_trial, TS_BATCH_TRIALS);
    int settings[TS_BATCH_TRIALS];
    int count;
    if (!make_trials(batch_context, span, trials, settings, &count, error) ||
        !ts_run_trials(batch_context->pool, kernel_set, trials, count, arena, error)) {
        return false;
    }
    ts_phase_enter(TS_PHASE_RECORD);
    for (int i = 0; i < count; i++) {
        ts_mark mark = ts_arena_mark(arena);
        ts_record record = ts_trial_record(kernel_set, &trials[i], arena);
        record.setting = settings[i];
        ts_record_pack(&record, &batch_context->manifest->suites[span->suite], records);
        *findings += holds_finding(kernel_set, &trials[i]);
        ts_arena_rewind(arena, mark);
    }
    span->first += count;
    span->count -= count;
    return true;
}
