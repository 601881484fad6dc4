/* `tolsweep diff`, of two runs of pytest. */
#include "analysis/assertions/answer.h"
#include "analysis/assertions/growth.h"
#include "analysis/diff/diff.h"
#include "cli/pytest_run.h"

#include <stdio.h>

enum {
    MOST_SHOWN = 10
};

static bool is_regression(const ts_assertion_change *c) {
    return c->change <= TS_NEWLY_FAILS;
}

static json_t *changes_json(const ts_study *new, const ts_assertion_changes *changes) {
    json_t *rows = json_array();
    for (int i = 0; i < changes->count; i++) {
        const ts_assertion_change *c = &changes->items[i];
        const ts_assertion *a = c->new ? c->new : c->old;
        json_array_append_new(
            rows,
            json_pack("{so so si ss so sI so}", "test", ts_json_text(a->test), "file",
                      ts_json_text(a->file), "line", a->line, "change",
                      ts_error_change_names[c->change], "ratio", ts_json_real(c->ratio), "pairs",
                      (json_int_t)c->pairs, "replay",
                      ts_json_text(is_regression(c) ? ts_study_replay(new, a, c->trial) : NULL)));
    }
    return json_pack("{sb so}", "regression", changes->count > 0 && is_regression(changes->items),
                     "assertions", rows);
}

static void print_changes(const ts_study *new, const ts_assertion_changes *changes) {
    const int *counts = changes->counts;
    int worse = counts[TS_ERROR_GREW] + counts[TS_NEWLY_FAILS];
    ts_print_paragraph(
        0, "%s. Of the tests' assertions, %d got worse, %d got better, and %d show no change.",
        worse > 0 ? "Regression" : "No regression", worse, counts[TS_ERROR_SHRANK],
        counts[TS_ERROR_SAME]);
    for (int i = 0; i < ts_min(worse, MOST_SHOWN); i++) {
        const ts_assertion_change *c = &changes->items[i];
        const char *place = ts_show_line(c->new, new->arena);
        if (c->change == TS_NEWLY_FAILS) {
            ts_print_item("%s now fails %s of trials", place,
                          ts_show_flake_rate(c->new, new->arena));
        } else if (isinf(c->ratio)) {
            ts_print_item("%s: its error was zero, or is now infinite", place);
        } else {
            ts_print_item("%s: its error is %s times what it was", place,
                          ts_show_rough(c->ratio).text);
        }
        ts_print_code(6, ts_study_replay(new, c->new, c->trial));
    }
    if (worse > MOST_SHOWN) {
        printf("  and %d more, which --json lists\n", worse - MOST_SHOWN);
    }
    if (counts[TS_ONLY_OLD] + counts[TS_ONLY_NEW] + counts[TS_TOO_FEW_PAIRS] > 0) {
        ts_print_paragraph(
            0,
            "Not compared: %d only in the old run, %d only in the new, and %d with too few trials.",
            counts[TS_ONLY_OLD], counts[TS_ONLY_NEW], counts[TS_TOO_FEW_PAIRS]);
    }
}

static ts_exit conclude(const ts_study *new, const ts_assertion_changes *changes,
                        const ts_args *args, ts_error *error) {
    bool has_regression = changes->count > 0 && is_regression(changes->items);
    int64_t most_pairs = 0;
    for (int i = 0; i < changes->count; i++) {
        most_pairs = ts_max(most_pairs, changes->items[i].pairs);
    }
    if (!has_regression && most_pairs < TS_FEWEST_PAIRS) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "too little to compare: the runs need an assertion with %d trials in common",
                     TS_FEWEST_PAIRS);
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args, changes_json(new, changes));
    } else {
        print_changes(new, changes);
    }
    return has_regression ? TS_EXIT_FINDING : TS_EXIT_FINE;
}

ts_exit ts_pytest_diff(ts_reading *old, ts_reading *new, const ts_args *args, ts_error *error) {
    if (old == new || !old->run.manifest->is_pytest || !new->run.manifest->is_pytest) {
        ts_error_set(
            error, TS_BAD_INPUT,
            "a run of pytest is compared with another run of pytest: tolsweep diff old.h5 new.h5");
        return TS_EXIT_FAILED;
    }
    double min_change = TS_USUAL_MIN_CHANGE;
    ts_study studies[2] = {0};
    ts_assertion_changes changes;
    bool fine = ts_check_pytest_flags(args, error) &&
                ts_arg_share(args, "min-change", 0, TS_MOST_MIN_CHANGE, &min_change, error) &&
                ts_study_open(&studies[0], &old->run, old->arena, error) &&
                ts_study_open(&studies[1], &new->run, new->arena, error) &&
                ts_compare_studies(&studies[0], &studies[1], min_change, &changes, error);
    ts_exit status = fine ? conclude(&studies[1], &changes, args, error) : TS_EXIT_FAILED;
    ts_study_close(&studies[0]);
    ts_study_close(&studies[1]);
    return status;
}
