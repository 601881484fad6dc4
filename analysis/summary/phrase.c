#include "analysis/summary/phrase.h"

#include <math.h>
#include <stdio.h>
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
        if (point == '\n') {
            ts_buffer_print(&plain, "\\n");
        } else if (is_unsafe(point)) {
            ts_buffer_print(&plain, "\\u%04x", point);
        } else {
            ts_buffer_append(&plain, at, length);
        }
        at += length;
    }
    return ts_buffer_finish(&plain, arena);
}

const char *ts_first_line(ts_arena *arena, const char *message) {
    size_t length = (size_t)ts_min((int64_t)strcspn(message, "\n"), 300);
    return ts_arena_copy_text(arena, message, length - (length > 0 && message[length - 1] == '.'));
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

const char *ts_score_phrase(double score, ts_arena *arena) {
    if (!(score < 1e6)) {
        return "over a million times the usual rounding error";
    }
    return ts_arena_format(arena, "%s times the usual rounding error",
                           score < 100 ? ts_show_rough(score).text
                                       : ts_show_count(llround(score)).text);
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
    if (ts_is_against_reference(suite)) {
        return "the fp64 reference";
    }
    if (strcmp(suite->against, "rounded") == 0) {
        return "the fp64 reference, rounded to the output's dtype";
    }
    return ts_arena_format(arena, "the kernel %s", suite->against);
}

const char *ts_verdict_list(const ts_verdict_count *verdicts, ts_arena *arena) {
    static const ts_verdict order[] = {TS_BUG,       TS_CRASH,   TS_TIMEOUT,
                                       TS_ERROR,     TS_SUSPECT, TS_UNJUDGED,
                                       TS_IMPRECISE, TS_OK,      TS_UNSUPPORTED};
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
