#include "analysis/summary/verdict_count.h"

#include "core/params.h"

ts_example ts_example_of(const ts_record *record, const ts_result *result, ts_arena *arena) {
    return (ts_example){.present = true,
                        .suite = record->suite,
                        .kernel = result->kernel,
                        .output = result->output,
                        .index = record->index,
                        .dtype = record->dtype,
                        .verdict = result->verdict,
                        .reason = result->reason,
                        .flags = result->flags,
                        .score = result->score,
                        .max_abs_err = result->metrics.max_abs_err,
                        .message =
                            result->message ? ts_arena_format(arena, "%s", result->message) : NULL};
}

static void keep_if_worst(ts_example *worst, const ts_record *record, const ts_result *result,
                          ts_arena *arena) {
    if (!worst->present || result->score > worst->score) {
        *worst = ts_example_of(record, result, arena);
    }
}

void ts_verdict_count_add(ts_verdict_count *verdicts, const ts_record *record,
                          const ts_result *result, ts_arena *arena) {
    verdicts->cases++;
    verdicts->counts[result->verdict]++;
    if (result->flags & TS_WRONG_BASELINE && verdicts->wrong_baselines++ == 0) {
        verdicts->wrong_baseline = ts_example_of(record, result, arena);
    }
    if (result->verdict == TS_OK) {
        return;
    }
    keep_if_worst(&verdicts->worst[result->verdict], record, result, arena);
    verdicts->outputs[result->verdict] |= 1U << result->output;
    if (result->reason != TS_NO_REASON) {
        verdicts->reasons[result->reason]++;
        keep_if_worst(&verdicts->worst_by_reason[result->reason], record, result, arena);
    }
    uint64_t **settings = &verdicts->settings[result->verdict];
    *settings = *settings ? *settings : TS_ZEROS(arena, uint64_t, TS_MAX_SETTINGS / 64);
    (*settings)[record->setting / 64] |= 1ULL << record->setting % 64;
}

const ts_result *ts_answer_worst(ts_answer answer) {
    const ts_result *worst = &answer.results[0];
    for (int i = 1; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        bool may_be_far = worst->verdict == TS_SUSPECT || worst->verdict == TS_UNJUDGED;
        if (may_be_far && (result->reason == TS_FAR_OFF) != (worst->reason == TS_FAR_OFF) &&
            !ts_verdict_is_finding(result->verdict, false)) {
            worst = result->reason == TS_FAR_OFF ? result : worst;
        } else if (result->verdict == worst->verdict) {
            worst = result->score > worst->score ? result : worst;
        } else if (worst->verdict == TS_UNSUPPORTED ||
                   (result->verdict != TS_UNSUPPORTED &&
                    ts_verdict_worse(worst->verdict, result->verdict) == result->verdict)) {
            worst = result;
        }
    }
    return worst;
}

int64_t ts_finding_count(const ts_verdict_count *verdicts, bool strict) {
    int64_t findings = verdicts->wrong_baselines;
    for (int verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        findings +=
            ts_verdict_is_finding((ts_verdict)verdict, strict) ? verdicts->counts[verdict] : 0;
    }
    return findings;
}

int64_t ts_measured_count(const ts_verdict_count *verdicts) {
    int64_t measured = 0;
    for (ts_verdict verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        measured += ts_verdict_is_measured(verdict) ? verdicts->counts[verdict] : 0;
    }
    return measured;
}
