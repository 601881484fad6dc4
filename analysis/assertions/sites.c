#include "analysis/assertions/sites.h"

#include "analysis/assertions/changes.h"
#include "analysis/stats/binomial.h"
#include "analysis/summary/phrase.h"

#include <stdlib.h>
#include <string.h>

const char *const ts_concern_headings[TS_CONCERN_COUNT] = {
    "Flaky, as some seeds fail",
    "Vacuous, as a wrong answer passes",
    "Failing as written, and in every trial",
    "Heavy tails, or rare large errors, which may be bugs",
    "Leaking state between trials",
    "Tied to their seeds",
    "Constant data",
    "Expected to fail",
    "Tolerances",
    "Assertions"};

const char ts_audit_headings[] = "line|tests|state|tolerance|fails|looser by|catches";

static double rate_of(const ts_assertion *a) {
    return (double)a->failures / (double)ts_max(a->trials, 1);
}

static double least_caught(const ts_assertion *a) {
    return ts_least_caught(a, a->in_use);
}

/* How grave an assertion is as a case of the concern, or NAN if it is none. */
static double gravity_of(const ts_assertion *a, ts_concern concern) {
    static const ts_state states[TS_CONCERN_COUNT] = {[TS_CONCERN_LEAKING] = TS_STATE_LEAKING,
                                                      [TS_CONCERN_SEED_TIED] = TS_STATE_SEED_TIED,
                                                      [TS_CONCERN_CONSTANT] = TS_STATE_CONSTANT,
                                                      [TS_CONCERN_EXPECTED] =
                                                          TS_STATE_EXPECTED_FAILURE};
    switch (concern) {
    case TS_CONCERN_FLAKY:
        return a->is_flaky ? rate_of(a) : NAN;
    case TS_CONCERN_VACUOUS:
        /* Constant data may involve no kernel at all, so it comes after all that is swept. */
        return a->is_vacuous ? (a->state == TS_STATE_SWEPT) - 1 / (2 + fmax(least_caught(a), 0))
                             : NAN;
    case TS_CONCERN_BROKEN:
        return a->is_broken ? 0 : NAN;
    case TS_CONCERN_TAIL:
        return a->tail.is_set && !a->is_flaky ? a->tail.size : NAN;
    case TS_CONCERN_ANY:
        return 4 * a->is_flaky + 2 * a->is_vacuous + rate_of(a) + fmin(a->largest_share, 1) / 1000;
    default:
        return a->state == states[concern] ? rate_of(a) : NAN;
    }
}

static int compare_gravity(const void *first, const void *second, void *concern) {
    const ts_assertion *a = ((const ts_site *)first)->worst;
    const ts_assertion *b = ((const ts_site *)second)->worst;
    double x = gravity_of(a, *(ts_concern *)concern);
    double y = gravity_of(b, *(ts_concern *)concern);
    int order = (x < y) - (x > y);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : a->line - b->line;
}

ts_sites ts_study_sites(const ts_study *study, ts_concern concern) {
    if (concern == TS_CONCERN_ADVICE) {
        return ts_study_changes(study);
    }
    ts_sites sites = {0, TS_ZEROS(study->arena, ts_site, study->count + 1)};
    const ts_assertion *last_concerned = NULL;
    for (ts_assertion **at = ts_study_in_order(study); *at; at++) {
        ts_site *site = &sites.items[sites.count];
        double gravity = gravity_of(*at, concern);
        /* One test's assertions at a line lie together. */
        site->all += site->all == 0 || at[-1]->owner != at[0]->owner;
        if (!isnan(gravity) && (site->concerned == 0 || last_concerned != at[0]->owner)) {
            site->concerned++;
            last_concerned = at[0]->owner;
        }
        if (!isnan(gravity) && (!site->worst || gravity > gravity_of(site->worst, concern))) {
            site->worst = *at;
        }
        if (!at[1] || at[1]->line != at[0]->line || strcmp(at[1]->file, at[0]->file) != 0) {
            sites.count += site->worst != NULL;
            sites.items[sites.count] = (ts_site){0};
        }
    }
    if (concern < TS_CONCERN_ADVICE) {
        qsort_r(sites.items, (size_t)sites.count, sizeof(ts_site), compare_gravity, &concern);
    }
    return sites;
}

const char *ts_show_line(const ts_assertion *assertion, ts_arena *arena) {
    return ts_arena_format(arena, "%s:%d", assertion->file, assertion->line);
}

const char *ts_show_flake_rate(const ts_assertion *a, ts_arena *arena) {
    if (a->trials == 0) {
        return "-";
    }
    ts_shown most = ts_show_share(ts_rate_upper_bound(a->failures, a->trials, 0.975));
    if (a->failures == 0) {
        return ts_arena_format(arena, "0 (under %s)", most.text);
    }
    return ts_arena_format(arena, "%s (%s to %s)", ts_show_share(rate_of(a)).text,
                           ts_show_share(ts_rate_lower_bound(a->failures, a->trials, 0.975)).text,
                           most.text);
}

static const char *tail_phrase(const ts_assertion *a, ts_arena *arena) {
    if (isinf(a->tail.size)) {
        return ts_arena_format(arena, "in trial %lld it is far from its usual error, or is NaN",
                               (long long)a->tail.trial);
    }
    return ts_arena_format(arena, "in trial %lld its error is %s times the usual",
                           (long long)a->tail.trial, ts_show_rough(a->tail.size).text);
}

static const char *failure_phrase(const ts_assertion *a, ts_arena *arena) {
    const char *cause = a->tail.is_set ? tail_phrase(a, arena) : a->failure.message;
    if (a->tail.is_set && a->failure.is_set && a->tail.trial != a->failure.trial) {
        cause = ts_arena_format(arena, "%s, and in trial %lld it fails", cause,
                                (long long)a->failure.trial);
    }
    return ts_arena_format(arena, "%s %s of trials%s%s",
                           a->form == TS_FORM_TEST ? "is lost in" : "fails",
                           ts_show_flake_rate(a, arena), cause ? "; " : "", cause ? cause : "");
}

/* Another assertion of the same test may catch what this one misses. */
static bool test_is_vacuous(const ts_study *study, const ts_assertion *a) {
    bool is_vacuous = true;
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *other = &study->assertions[i];
        is_vacuous &= other->owner != a->owner || other->form < TS_FORM_EXACT || other->is_vacuous;
    }
    return is_vacuous;
}

static const char *vacuous_phrase(const ts_study *study, const ts_assertion *a) {
    const ts_trial_sample *kept = TS_ITEMS(&a->kept, ts_trial_sample);
    const char *sizes =
        a->kept.size > 0
            ? ts_arena_format(study->arena, " on %svalues up to %.2g",
                              a->state == TS_STATE_CONSTANT ? "constant " : "", kept->max_ref)
            : "";
    return ts_arena_format(study->arena, "passes %s: %s%s%s",
                           a->passed_zeros >= a->passed_flipped ? "all zeros" : "a flipped sign",
                           ts_show_tolerance(a, a->in_use, study->arena), sizes,
                           test_is_vacuous(study, a) ? "; so does its whole test" : "");
}

static const char *finding_of(const ts_study *study, const ts_assertion *a, ts_concern concern) {
    switch (concern) {
    case TS_CONCERN_VACUOUS:
        return vacuous_phrase(study, a);
    case TS_CONCERN_TAIL:
        return tail_phrase(a, study->arena);
    default:
        return a->is_broken && a->failure.message ? a->failure.message
                                                  : failure_phrase(a, study->arena);
    }
}

const char *ts_site_finding(const ts_study *study, const ts_site *site, ts_concern concern) {
    const char *finding = concern == TS_CONCERN_ADVICE ? ts_show_change(study, site)
                                                       : finding_of(study, site->worst, concern);
    bool goes_unsaid =
        site->all == 1 || (concern == TS_CONCERN_ADVICE && site->concerned >= site->all);
    return goes_unsaid ? finding
                       : ts_arena_format(study->arena, "%s [%d of %d tests]", finding,
                                         site->concerned, site->all);
}

const char *ts_site_replay(const ts_study *study, const ts_site *site, ts_concern concern) {
    const ts_assertion *a = site->worst;
    bool is_of_tail = concern == TS_CONCERN_TAIL || concern == TS_CONCERN_ADVICE;
    const ts_trial_example *example = is_of_tail ? &a->tail : &a->failure;
    bool has_replay = example->is_set &&
                      (is_of_tail || concern == TS_CONCERN_FLAKY || concern == TS_CONCERN_BROKEN);
    return has_replay ? ts_study_replay(study, a, example->trial) : NULL;
}

static const char *state_word(const ts_assertion *a) {
    if (a->is_flaky || a->is_broken) {
        return a->is_flaky ? "flaky" : "broken";
    }
    return a->is_vacuous ? "vacuous" : ts_state_names[a->state];
}

static const char *looseness_phrase(const ts_assertion *a, ts_arena *arena) {
    if (!ts_has_tolerance(a) || a->largest_share > 1 || isnan(ts_error_of_metric(a, 0))) {
        return "-";
    }
    return a->largest_share == 0
               ? "exact here"
               : ts_arena_format(arena, "%sx", ts_show_rough(1 / a->largest_share).text);
}

static const char *power_phrase(const ts_assertion *a, ts_arena *arena) {
    double caught = least_caught(a);
    if (a->is_vacuous || isnan(caught)) {
        return a->is_vacuous ? "nothing" : "unknown";
    }
    return ts_arena_format(arena, "errors of %.2g", caught);
}

void ts_audit_row(const ts_site *site, ts_arena *arena, const char *cells[TS_AUDIT_COLUMNS]) {
    const ts_assertion *a = site->worst;
    cells[0] = ts_show_line(a, arena);
    cells[1] = ts_arena_format(arena, "%d", site->all);
    cells[TS_AUDIT_STATE] = state_word(a);
    cells[3] = ts_show_tolerance(a, a->in_use, arena);
    cells[4] = ts_show_flake_rate(a, arena);
    cells[5] = looseness_phrase(a, arena);
    cells[6] = power_phrase(a, arena);
}
