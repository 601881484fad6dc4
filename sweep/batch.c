#include "sweep/batch.h"

#include "analysis/store/record.h"
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "runner/assess.h"
#include "runner/card/judge.h"
#include "runner/phase_timer.h"
#include "runner/runner.h"

#include <inttypes.h>

enum {
    CASES_PER_SECOND_CALL = 100
};

typedef struct batch {
    const ts_batch_context *context;
    const ts_suite *suite;
    ts_span *span;
    double least_card_work;
    ts_buffer *records;
    int64_t *findings;
} batch;

static ts_case recipe_at(const batch *b, int offset) {
    return ts_draw_case(b->context->config, b->span->suite, b->span->first + offset);
}

static bool is_called_twice(const ts_case *recipe) {
    return recipe->seed % CASES_PER_SECOND_CALL == 0;
}

static bool is_for_card(const batch *b, const ts_case *recipe) {
    return b->context->pool->settings.device == TS_CUDA &&
           ts_problem_spec_work(&recipe->spec) >= b->least_card_work &&
           ts_card_can_judge(b->context->pool, &b->suite->kernel_set, recipe);
}

static bool fail_in_case(const batch *b, int offset, ts_error *error) {
    return ts_fail_in(error, "case %" PRId64 " of suite \"%s\"", b->span->first + offset,
                      b->suite->name);
}

/* Appends the record of the span's first case, and takes that off the span. */
static void finish_case(const batch *b, ts_record *record, int setting) {
    bool found = false;
    for (int i = 0; i < record->result_count; i++) {
        found = found || ts_verdict_is_finding(record->results[i].verdict, false);
    }
    record->setting = setting;
    ts_record_pack(record, &b->context->manifest->suites[b->span->suite], b->records);
    *b->findings += found;
    b->span->first++;
    b->span->count--;
}

static bool compute_on_card(const batch *b, const ts_case *recipe, ts_error *error) {
    ts_card_request request = {&b->suite->kernel_set, recipe, is_called_twice(recipe)};
    ts_record record;
    if (!ts_card_judge(b->context->pool, &request, b->context->arena, &record, &(bool){0}, error)) {
        return fail_in_case(b, 0, error);
    }
    ts_phase_enter(TS_PHASE_RECORD);
    finish_case(b, &record, ts_setting_row(b->suite, recipe));
    return true;
}

/* They end before any case that is for the card. */
static bool make_trials(const batch *b, const ts_case *first, ts_trial *trials, int *settings,
                        int *count, ts_error *error) {
    int64_t most = ts_min(b->span->count, TS_BATCH_TRIALS);
    for (double bytes = 0; *count < most && bytes < TS_BATCH_BYTES; ++*count) {
        ts_case recipe = *count == 0 ? *first : recipe_at(b, *count);
        if (*count > 0 && is_for_card(b, &recipe)) {
            break;
        }
        ts_trial *trial = &trials[*count];
        settings[*count] = ts_setting_row(b->suite, &recipe);
        trial->twice = is_called_twice(&recipe);
        trial->screens = true;
        if (!ts_case_make(&recipe, b->context->arena, &trial->instance, error)) {
            return fail_in_case(b, *count, error);
        }
        bytes += ts_problem_spec_bytes(&recipe.spec);
    }
    return true;
}

static bool compute_on_host(const batch *b, const ts_case *first, ts_error *error) {
    const ts_kernel_set *kernel_set = &b->suite->kernel_set;
    ts_arena *arena = b->context->arena;
    ts_trial *trials = TS_TAKE(arena, ts_trial, TS_BATCH_TRIALS);
    int settings[TS_BATCH_TRIALS];
    int count = 0;
    ts_device_trim(&b->context->pool->judge);
    if (!make_trials(b, first, trials, settings, &count, error) ||
        !ts_run_trials(b->context->pool, kernel_set, trials, count, arena, error)) {
        return false;
    }
    ts_phase_enter(TS_PHASE_RECORD);
    for (int i = 0; i < count; i++) {
        ts_mark mark = ts_arena_mark(arena);
        ts_record record = ts_trial_record(kernel_set, &trials[i], arena);
        finish_case(b, &record, settings[i]);
        ts_arena_rewind(arena, mark);
    }
    return true;
}

bool ts_compute_batch(const ts_batch_context *batch_context, ts_span *span, ts_buffer *records,
                      int64_t *findings, ts_error *error) {
    batch b = {batch_context, &batch_context->config->suites[span->suite], span, 0, records,
               findings};
    ts_phase_enter(TS_PHASE_INPUTS);
    ts_arena_clear(batch_context->arena);
    if (!ts_card_least_work(&b.least_card_work, error)) {
        return false;
    }
    ts_case first = recipe_at(&b, 0);
    return is_for_card(&b, &first) ? compute_on_card(&b, &first, error)
                                   : compute_on_host(&b, &first, error);
}
