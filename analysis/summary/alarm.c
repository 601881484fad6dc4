#include "analysis/summary/alarm.h"

#include "analysis/store/param_groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* "In 60, an error exceeds the worst case of rounding; in 2, a NaN is out of place". It is NULL
 * when all have one reason, in one output. */
static const char *reasons_phrase(const ts_verdict_count *counts, ts_verdict verdict,
                                  ts_arena *arena) {
    const char *parts[TS_REASON_COUNT];
    int count = 0;
    for (ts_reason reason = 0; reason < TS_REASON_COUNT; reason++) {
        if (ts_has_reason(counts, verdict, reason)) {
            bool is_all = counts->reasons[reason] == counts->counts[verdict];
            parts[count] =
                ts_arena_format(arena, "%s %s, %s", count ? "in" : "In",
                                is_all ? "each" : ts_show_count(counts->reasons[reason]).text,
                                ts_reasons[reason].meaning);
            count++;
        }
    }
    bool is_mixed = count > 1 || (count == 1 && __builtin_popcount(counts->outputs[verdict]) > 1);
    return is_mixed ? ts_join(arena, "; ", parts, count) : NULL;
}

static void print_causes(const ts_manifest *manifest, const ts_verdict_count *counts,
                         ts_verdict verdict, ts_buffer *text, ts_arena *arena) {
    const ts_example *worst = &counts->worst[verdict];
    const char *output = manifest->suites[worst->suite].outputs.items[worst->output];
    const char *meaning =
        worst->reason ? ts_reasons[worst->reason].meaning : ts_verdicts[verdict].meaning;
    const char *reasons = reasons_phrase(counts, verdict, arena);
    if (!ts_verdict_is_measured(verdict)) {
        ts_buffer_print(text, "In the first, %s", meaning);
        return;
    }
    if (reasons) {
        ts_buffer_print(text, "%s. The worst is in %s", reasons, output);
    } else {
        ts_buffer_print(text, "In %s, %s", output, meaning);
    }
    bool is_about_size = worst->reason == TS_PAST_BOUND || worst->reason == TS_PAST_SIGMA;
    if (is_about_size && worst->score > 0) {
        ts_buffer_print(text, " (%s)", ts_score_phrase(worst->score, arena));
    }
}

static const char *alarm_sentence(const ts_manifest *manifest, const ts_verdict_count *counts,
                                  ts_verdict verdict, const char *label, ts_arena *arena) {
    const ts_example *worst = &counts->worst[verdict];
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s in %s: %s of %s. ", ts_verdicts[verdict].name, label,
                    ts_show_count(counts->counts[verdict]).text,
                    ts_show_counted(counts->cases, "case").text);
    print_causes(manifest, counts, verdict, &text, arena);
    if (worst->message && *worst->message) {
        ts_buffer_print(&text, ": %s", ts_first_line(arena, worst->message));
    }
    ts_buffer_print(&text, ".%s",
                    worst->flags & TS_DID_NOT_REPEAT ? " It did not repeat when run alone." : "");
    if (verdict == TS_IMPRECISE) {
        ts_buffer_print(&text, " In the suite, `precision: eager` accepts that, and `precision: "
                               "fused` makes it a bug.");
    }
    const char *shared = ts_shared_setting_sentence(
        &manifest->suites[worst->suite], counts->settings[verdict], counts->counts[verdict], arena);
    if (shared) {
        ts_buffer_print(&text, " %s", shared);
    }
    return ts_buffer_finish(&text, arena);
}

/* It has counts of its own, in which those cases are the bugs. */
static ts_alarm baseline_alarm(const ts_manifest *manifest, const ts_verdict_count *group,
                               const char *label, ts_arena *arena) {
    ts_verdict_count *counts = TS_ZEROS(arena, ts_verdict_count, 1);
    counts->cases = group->cases;
    counts->counts[TS_BUG] = group->wrong_baselines;
    counts->worst[TS_BUG] = group->wrong_baseline;
    return (ts_alarm){TS_BUG, counts,
                      ts_arena_format(arena,
                                      "bug in %s, the `against` kernel of %s: %s of %s. Rules and "
                                      "tolerances then measure its error.",
                                      manifest->suites[group->wrong_baseline.suite].against, label,
                                      ts_show_count(group->wrong_baselines).text,
                                      ts_show_counted(group->cases, "case").text)};
}

static int gravest_first(const void *left, const void *right) {
    const ts_alarm *a = left;
    const ts_alarm *b = right;
    if (a->verdict != b->verdict) {
        return ts_verdict_worse(a->verdict, b->verdict) == a->verdict ? -1 : 1;
    }
    double first = a->counts->worst[a->verdict].score;
    double second = b->counts->worst[b->verdict].score;
    first = isnan(first) ? 0 : first;
    second = isnan(second) ? 0 : second;
    return first != second ? (first > second ? -1 : 1) : strcmp(a->sentence, b->sentence);
}

static bool is_worth_telling(const ts_verdict_count *counts, ts_verdict verdict) {
    return verdict == TS_UNJUDGED ? counts->reasons[TS_FAR_OFF] > 0
                                  : ts_verdict_is_finding(verdict, true);
}

ts_alarms ts_alarms_of(const ts_manifest *manifest, const ts_verdict_count *const *groups,
                       const char *const *labels, int count, ts_arena *arena) {
    ts_alarms alarms = {.items = TS_TAKE(arena, ts_alarm, count * TS_VERDICT_COUNT)};
    for (int g = 0; g < count; g++) {
        if (groups[g]->wrong_baselines > 0) {
            alarms.items[alarms.count++] = baseline_alarm(manifest, groups[g], labels[g], arena);
        }
        for (ts_verdict verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
            if (groups[g]->counts[verdict] > 0 && is_worth_telling(groups[g], verdict)) {
                alarms.items[alarms.count++] =
                    (ts_alarm){verdict, groups[g],
                               alarm_sentence(manifest, groups[g], verdict, labels[g], arena)};
            }
        }
    }
    qsort(alarms.items, (size_t)alarms.count, sizeof(ts_alarm), gravest_first);
    return alarms;
}
