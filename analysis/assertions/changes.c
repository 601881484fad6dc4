#include "analysis/assertions/changes.h"

#include "analysis/stats/order.h"
#include "analysis/summary/phrase.h"

#include <string.h>

/* A bare metric measures a loss that its test expects. One that is this much smaller is suspect. */
#define SUSPICIOUS_GAIN 1e5

static bool is_on_line_of(const ts_assertion *a, const ts_assertion *b) {
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

/* Equal for the assertions of one change. */
static const char *key_of(const ts_assertion *a, ts_arena *arena) {
    if (!a->has_advice) {
        return ts_arena_format(arena, "%s %s", ts_show_line(a, arena), a->why_no_advice);
    }
    bool has_rtol = a->in_use.rtol > 0 && !a->keeps_rtol;
    const char *numbers =
        ts_arena_format(arena, "%s %s %s", ts_place_key(ts_place_of(a, 0), arena),
                        has_rtol ? ts_place_key(ts_place_of(a, 1), arena) : "",
                        a->tolerance_varies ? "" : ts_show_tolerance(a, a->in_use, arena));
    return a->why_no_edit
               ? ts_arena_format(arena, "%s %d %s", ts_show_line(a, arena), a->form, numbers)
               : numbers;
}

static ts_tolerance looser_of(const ts_assertion *a, ts_tolerance first, ts_tolerance second) {
    bool is_floor = a->form == TS_FORM_LOWER && !a->tolerance_varies;
    return (ts_tolerance){(is_floor ? fmin : fmax)(first.atol, second.atol),
                          fmax(first.rtol, second.rtol)};
}

static void add_to_change(ts_site *site, const ts_assertion *a, const ts_assertion *last,
                          ts_arena *arena) {
    site->advice = looser_of(a, site->advice, a->advice);
    site->stay_vacuous += a->stays_vacuous;
    site->concerned += is_on_line_of(a, site->worst) && a->owner != last->owner;
    if (!is_on_line_of(a, last)) {
        const char *line = strcmp(a->file, site->worst->file) == 0
                               ? ts_arena_format(arena, "%d", a->line)
                               : ts_show_line(a, arena);
        site->other_lines =
            site->other_lines ? ts_arena_format(arena, "%s, %s", site->other_lines, line) : line;
    }
}

/* `first` is the first assertion of its line, in a study's order. */
static int tests_on_line(ts_assertion *const *first) {
    int count = 1;
    for (ts_assertion *const *at = first + 1; *at && is_on_line_of(*at, *first); at++) {
        count += at[-1]->owner != at[0]->owner;
    }
    return count;
}

/* A value that is set by hand must also hold for the line's tests that need no change. */
static void widen_for_the_rest(ts_site *site, ts_assertion *const *first) {
    const ts_assertion *a = site->worst;
    for (ts_assertion *const *at = first; a->why_no_edit && *at && is_on_line_of(*at, a); at++) {
        const ts_assertion *other = *at;
        bool has_same_number =
            a->tolerance_varies ? other->tolerance_varies
                                : other->in_use.atol == a->in_use.atol && !other->tolerance_varies;
        if (other->gain > 0 && !other->has_advice && other->form == a->form && has_same_number) {
            site->advice = looser_of(a, site->advice, other->advice);
        }
    }
}

ts_sites ts_study_changes(const ts_study *study) {
    ts_sites sites = {0, TS_ZEROS(study->arena, ts_site, study->count + 1)};
    const ts_assertion **lasts = TS_TAKE(study->arena, const ts_assertion *, study->count + 1);
    json_t *rows = json_object();
    ts_assertion **first = ts_study_in_order(study);
    const ts_assertion *previous = NULL;
    for (ts_assertion **at = first; *at; at++) {
        const ts_assertion *a = *at;
        first = previous && is_on_line_of(a, previous) ? first : at;
        previous = a;
        if (!(a->has_advice || a->is_flaky || a->is_vacuous)) {
            continue;
        }
        const char *key = key_of(a, study->arena);
        const json_t *known = json_object_get(rows, key);
        int row = known ? (int)json_integer_value(known) : sites.count++;
        if (known) {
            add_to_change(&sites.items[row], a, lasts[row], study->arena);
        } else {
            json_object_set_new_nocheck(rows, key, json_integer(row));
            sites.items[row] = (ts_site){a, 1, tests_on_line(first), a->advice, a->stays_vacuous};
            widen_for_the_rest(&sites.items[row], first);
        }
        lasts[row] = a;
    }
    json_decref(rows);
    return sites;
}

static bool shares_place_with_other_lines(const ts_study *study, const ts_assertion *a) {
    const ts_number_place *place = ts_main_place(a);
    bool shares = false;
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *other = &study->assertions[i];
        const ts_number_place *its = ts_main_place(other);
        shares |= its->file && its->line == place->line && strcmp(its->file, place->file) == 0 &&
                  !is_on_line_of(a, other);
    }
    return shares;
}

static const char *by_hand_phrase(const ts_study *study, const ts_assertion *a) {
    const ts_number_place *place = ts_main_place(a);
    if (!place->file || a->is_set_at_call[0] || a->is_set_at_call[1]) {
        return "set that by hand at this call";
    }
    return ts_arena_format(study->arena,
                           shares_place_with_other_lines(study, a)
                               ? "set that by hand at this call, not at %s:%d"
                               : "edit %s:%d by hand",
                           place->file, place->line);
}

/* The source has only what a computed tolerance is made from, and that can be scaled. */
static const char *factor_phrase(const ts_assertion *a, ts_tolerance advice, ts_arena *arena) {
    double factor = fmax(advice.atol / a->in_use.atol, advice.rtol / a->in_use.rtol);
    bool is_computed = a->why_no_edit && strcmp(a->why_no_edit, "it is computed") == 0;
    return is_computed && a->form != TS_FORM_LOWER && isfinite(factor) &&
                   (factor < 1 || a->is_flaky)
               ? ts_arena_format(arena, ", or %g times what it is", ts_round_up(factor))
               : "";
}

const char *ts_show_change(const ts_study *study, const ts_site *site) {
    const ts_assertion *a = site->worst;
    ts_arena *arena = study->arena;
    if (!a->has_advice) {
        return ts_arena_format(arena, "gets no tolerance: %s", a->why_no_advice);
    }
    ts_buffer text = {0};
    if (site->other_lines) {
        ts_buffer_print(&text, "(and %s) ", site->other_lines);
    }
    if (a->tolerance_varies) {
        ts_buffer_print(&text, "should allow %g times the error that it does", site->advice.atol);
    } else {
        bool drops_rtol = a->in_use.rtol > 0 && site->advice.rtol == 0;
        ts_buffer_print(&text, "%s should be %s%s%s", ts_show_tolerance(a, a->in_use, arena),
                        ts_show_tolerance(a, site->advice, arena), drops_rtol ? ", rtol=0" : "",
                        factor_phrase(a, site->advice, arena));
    }
    bool raises_one = site->advice.atol > a->in_use.atol || site->advice.rtol > a->in_use.rtol;
    if (a->form == TS_FORM_CLOSE && !a->tolerance_varies && !a->is_flaky && raises_one &&
        a->gain > 1) {
        ts_buffer_print(&text, ", which is %s times tighter in all", ts_show_rough(a->gain).text);
    }
    if (a->why_no_edit) {
        ts_buffer_print(&text, "; %s, since %s", by_hand_phrase(study, a), a->why_no_edit);
    } else if (a->is_set_at_call[0] || a->is_set_at_call[1]) {
        ts_buffer_print(&text, ", at this call alone");
    }
    if (site->stay_vacuous > 0) {
        ts_buffer_print(&text, "; %s would still be vacuous",
                        ts_show_counted(site->stay_vacuous, "assertion").text);
    }
    if (a->form > TS_FORM_CLOSE && a->gain >= SUSPICIOUS_GAIN) {
        ts_buffer_print(&text,
                        "; that is far less error than it expects, so check that the kernel runs");
    }
    return ts_buffer_finish(&text, arena);
}
