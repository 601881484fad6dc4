#include "analysis/phrase.h"

#include "analysis/settings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_unsafe(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
           point == 0xfeff || point == 0xfffe || point == 0xffff;
}

const char *ts_plain_text(ts_arena *arena, const char *text) {
    ts_buffer plain = {0};
    for (const unsigned char *at = (const unsigned char *)ts_valid_utf8(arena, text); *at;) {
        size_t length = 1 + (size_t)(*at >= 0xc0) + (size_t)(*at >= 0xe0) + (size_t)(*at >= 0xf0);
        uint32_t point = length == 1 ? *at : *at & (0x7fU >> length);
        for (size_t i = 1; i < length; i++) {
            point = point << 6 | (at[i] & 0x3fU);
        }
        if (is_unsafe(point)) {
            ts_buffer_print(&plain, "\\u%04x", point);
        } else {
            ts_buffer_append(&plain, at, length);
        }
        at += length;
    }
    return ts_buffer_finish(&plain, arena);
}

const char *ts_quoted_text(ts_arena *arena, const char *text) {
    ts_buffer escaped = {0};
    for (const char *at = text; *at; at++) {
        ts_buffer_append(&escaped, "\\", *at == '"' || *at == '\\');
        ts_buffer_append(&escaped, at, 1);
    }
    return ts_arena_format(arena, "\"%s\"",
                           ts_plain_text(arena, ts_buffer_finish(&escaped, arena)));
}

ts_shown ts_show_share(double share) {
    ts_shown shown;
    double percent = 100 * share;
    if (percent > 99.9 && percent < 100) {
        return (ts_shown){">99.9%"};
    }
    bool whole = percent >= 100 && percent < 1e6;
    snprintf(shown.text, sizeof shown.text, whole ? "%.0f%%" : (percent > 99 ? "%.3g%%" : "%.2g%%"),
             percent);
    return shown;
}

ts_shown ts_show_rough(double value) {
    ts_shown shown = {"-"};
    if (!isnan(value)) {
        snprintf(shown.text, sizeof shown.text, value >= 999.5 && value < 1e6 ? "%.0f" : "%.3g",
                 value);
    }
    return shown;
}

const char *ts_join(ts_arena *arena, const char *separator, const char *const *texts, int count) {
    ts_buffer joined = {0};
    for (int i = 0; i < count; i++) {
        if (texts[i]) {
            ts_buffer_print(&joined, "%s%s", joined.size ? separator : "", texts[i]);
        }
    }
    return ts_buffer_finish(&joined, arena);
}

const char *ts_against_phrase(const ts_suite_info *suite, ts_arena *arena) {
    if (strcmp(suite->against, "reference") == 0) {
        return "the fp64 reference";
    }
    if (strcmp(suite->against, "rounded") == 0) {
        return "the fp64 reference, rounded to the output's dtype";
    }
    return ts_arena_format(arena, "the kernel %s", suite->against);
}

const char *ts_verdict_list(const ts_verdict_count *verdicts, ts_arena *arena) {
    static const ts_verdict order[] = {TS_BUG,     TS_CRASH,    TS_TIMEOUT, TS_ERROR,
                                       TS_SUSPECT, TS_UNJUDGED, TS_OK,      TS_UNSUPPORTED};
    const char *parts[TS_COUNT(order)] = {0};
    for (int i = 0; i < TS_COUNT(order); i++) {
        if (verdicts->counts[order[i]] > 0) {
            parts[i] =
                ts_arena_format(arena, "%s %s", ts_show_count(verdicts->counts[order[i]]).text,
                                ts_verdicts[order[i]].name);
        }
    }
    return ts_join(arena, ", ", parts, TS_COUNT(parts));
}

static const char *alarm_sentence(const ts_manifest *manifest, const ts_verdict_count *counts,
                                  ts_verdict verdict, const char *label, ts_arena *arena) {
    const ts_example *worst = &counts->worst[verdict];
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s in %s: %s of %s. ", ts_verdicts[verdict].name, label,
                    ts_show_count(counts->counts[verdict]).text,
                    ts_show_counted(counts->cases, "case").text);
    if (ts_verdict_is_measured(verdict)) {
        ts_buffer_print(
            &text, "In %s, %s", manifest->suites[worst->suite].outputs.items[worst->output],
            worst->reason ? ts_reasons[worst->reason].meaning : ts_verdicts[verdict].meaning);
        if (isfinite(worst->score) && worst->score > 0) {
            ts_buffer_print(&text, " (%s sigma)", ts_show_rough(worst->score).text);
        }
    } else {
        ts_buffer_print(&text, "In the first, %s", ts_verdicts[verdict].meaning);
    }
    if (worst->message && *worst->message) {
        ts_buffer_print(&text, ": %.300s", worst->message);
    }
    ts_buffer_print(&text, ".%s",
                    worst->flags & TS_DID_NOT_REPEAT ? " It did not repeat when run alone." : "");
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

ts_alarms ts_alarms_of(const ts_manifest *manifest, const ts_verdict_count *const *groups,
                       const char *const *labels, int count, ts_arena *arena) {
    ts_alarms alarms = {.items = TS_TAKE(arena, ts_alarm, count * TS_VERDICT_COUNT)};
    for (int g = 0; g < count; g++) {
        if (groups[g]->wrong_baselines > 0) {
            alarms.items[alarms.count++] = baseline_alarm(manifest, groups[g], labels[g], arena);
        }
        for (ts_verdict verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
            if (groups[g]->counts[verdict] > 0 &&
                (verdict == TS_SUSPECT || ts_verdict_is_finding(verdict, false))) {
                alarms.items[alarms.count++] =
                    (ts_alarm){verdict, groups[g],
                               alarm_sentence(manifest, groups[g], verdict, labels[g], arena)};
            }
        }
    }
    qsort(alarms.items, (size_t)alarms.count, sizeof(ts_alarm), gravest_first);
    return alarms;
}
