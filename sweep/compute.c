#include "sweep/compute.h"

#include "analysis/record.h"
#include "sweep/config/draw.h"
#include "sweep/phase.h"
#include "sweep/runner.h"
#include "sweep/case/make.h"
#include "sweep/assess.h"

#include <inttypes.h>

enum {
    CASES_PER_SECOND_CALL = 100
};

static bool make_trials(const ts_computer *computer, const ts_span *span, ts_trial *trials,
                        int *settings, int *count, ts_error *error) {
    double bytes = 0;
    for (*count = 0; *count < ts_min(span->count, TS_BATCH_TRIALS) && bytes < TS_BATCH_BYTES;) {
        int64_t index = span->first + *count;
        ts_case recipe = ts_draw_case(computer->config, span->suite, index);
        settings[*count] = ts_setting_row(&computer->config->suites[span->suite], &recipe);
        ts_trial *trial = &trials[(*count)++];
        trial->twice = recipe.seed % CASES_PER_SECOND_CALL == 0;
        if (!ts_case_make(&recipe, computer->arena, &trial->instance, error)) {
            return ts_fail_in(error, "case %" PRId64 " of suite \"%s\"", index,
                              computer->config->suites[span->suite].name);
        }
        bytes += ts_outline_bytes(&recipe.outline);
    }
    return true;
}

static bool holds_finding(const ts_lineup *lineup, const ts_trial *trial) {
    bool found = false;
    for (int kernel = 0; kernel < lineup->kernel_count; kernel++) {
        found = found || ts_verdict_is_finding(trial->outcomes[kernel].verdict, false);
    }
    return found;
}

bool ts_compute_batch(const ts_computer *computer, ts_span *span, ts_buffer *records,
                      int64_t *findings, ts_error *error) {
    const ts_lineup *lineup = &computer->config->suites[span->suite].lineup;
    ts_arena *arena = computer->arena;
    ts_phase_enter(TS_PHASE_INPUTS);
    ts_arena_clear(arena);
    ts_trial *trials = TS_TAKE(arena, ts_trial, TS_BATCH_TRIALS);
    int settings[TS_BATCH_TRIALS];
    int count;
    if (!make_trials(computer, span, trials, settings, &count, error) ||
        !ts_run_trials(computer->pool, lineup, trials, count, arena, error)) {
        return false;
    }
    ts_phase_enter(TS_PHASE_RECORD);
    for (int i = 0; i < count; i++) {
        ts_mark mark = ts_arena_mark(arena);
        ts_record record = ts_trial_record(lineup, &trials[i], arena);
        record.setting = settings[i];
        ts_record_pack(&record, &computer->manifest->suites[span->suite], records);
        *findings += holds_finding(lineup, &trials[i]);
        ts_arena_rewind(arena, mark);
    }
    span->first += count;
    span->count -= count;
    return true;
}
