#include "analysis/tolerance/json.h"
#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/snippet.h"
#include "analysis/tolerance/text.h"
#include "cli/advice_text.h"
#include "cli/pytest_run.h"
#include "cli/tolerance_common.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_PASTED =
        6 /* tolerances whose code follows their table; for more it would fill the screen */
};

static const char *code_of(const ts_advice_row *row, const ts_advice *advice) {
    return ts_plain_snippet(row->calibration, advice, row->arena);
}

static void print_heading(const ts_advice_row *row, bool is_verbose) {
    ts_print_coloured(TS_BOLD, 0, "%s, against %s:", row->label, row->expected);
    ts_print_code(4, code_of(row, ts_offered(row->advice)));
    if (is_verbose && ts_offered(row->advice) != row->advice) {
        ts_print_paragraph(2, "With an fp64 reference, this tighter one holds too:");
        ts_print_code(4, code_of(row, row->advice));
    }
}

/* A tolerance that several groups share is no better founded than the smallest of them. */
static int64_t fewest_cases(const ts_advice *advice) {
    int64_t fewest = INT64_MAX;
    for (int p = 0; p < advice->promise_count; p++) {
        fewest = ts_min(fewest, advice->promises[p]->group->cases);
    }
    return fewest;
}

static void print_sentences(const ts_advice_row *row) {
    ts_print_paragraph(0, "It fails at most %s of %s like the %s swept (%.6g%% confidence).%s",
                       ts_show_test_rate(row, row->advice->rate), ts_test_noun(row),
                       ts_show_count(fewest_cases(row->advice)).text,
                       100 * row->calibration->request.confidence, ts_catch_sentence(row));
}

static void print_title(const ts_advice_row *first) {
    ts_print_coloured(TS_BOLD, 0, "Tolerances against %s:", first->expected);
}

static void add_cells(ts_table *table, const ts_advice_row *row) {
    ts_table_cell(table, "%s", ts_show_count(fewest_cases(row->advice)).text);
    ts_table_cell(table, "%s", ts_show_test_rate(row, row->advice->rate));
}

static void print_code_of_table(ts_advice_rows rows) {
    for (int r = 0; r < rows.count; r++) {
        ts_print_coloured(TS_FAINT, 2, "# %s", rows.items[r].label);
        ts_print_code(2, code_of(&rows.items[r], ts_offered(rows.items[r].advice)));
    }
    putchar('\n');
}

static void print_cases_needed(ts_advice_rows rows) {
    const ts_calibration *calibration = rows.items[0].calibration;
    double wanted = ts_wanted_rate(&calibration->request);
    bool falls_short = false;
    for (int r = 0; r < rows.count; r++) {
        falls_short |= rows.items[r].advice->rate > wanted;
    }
    if (falls_short) {
        ts_print_paragraph(0, "%s would need %s cases%s.",
                           ts_show_test_rate(&rows.items[0], wanted),
                           ts_show_count(ts_cases_needed(calibration, wanted)).text,
                           rows.count > 1 ? " in each row" : "");
    }
}

static void print_assumptions(ts_advice_rows rows) {
    ts_arena *arena = rows.items[0].arena;
    ts_words said = {.items = TS_TAKE(arena, const char *, rows.count)};
    for (int r = 0; r < rows.count; r++) {
        const ts_advice *offered = ts_offered(rows.items[r].advice);
        const char *sentence = ts_brief_assumption(offered, arena);
        if (offered->expected == TS_EXPECTED_CAST &&
            ts_name_find(TS_WORD_NAMES(said), sentence) < 0) {
            said.items[said.count++] = sentence;
            ts_print_paragraph(0, "%s", sentence);
        }
    }
    if (said.count > 0) {
        ts_print_paragraph(0, "If you compare with another kernel, sweep with `against: KERNEL`.");
    }
}

static void print_ending(ts_advice_rows rows) {
    if (rows.count > 1 && rows.count <= MOST_PASTED) {
        print_code_of_table(rows);
    }
    if (rows.count > 1) {
        ts_print_paragraph(0, "Each rate is for %s like those swept, with %.6g%% confidence.",
                           ts_test_noun(&rows.items[0]),
                           100 * rows.items[0].calibration->request.confidence);
    }
    print_cases_needed(rows);
    print_assumptions(rows);
}

static void print_text(ts_reading *reading, const ts_args *args, const ts_calibration *calibration,
                       const ts_defect_runs *runs) {
    static const ts_advice_layout layout = {print_heading,         print_sentences, print_title,
                                            "cases|fails at most", add_cells,       print_ending};
    int promised = 0;
    for (int a = 0; a < calibration->advice_count; a++) {
        promised += calibration->advice[a].standing == TS_PROMISED;
    }
    if (ts_print_advice(reading, args, calibration, runs, &layout) && promised > 0) {
        bool lacks_code = promised > MOST_PASTED && !ts_wants_details(args);
        ts_print_next(reading, args, lacks_code ? "recommend" : "report",
                      lacks_code ? "--format torch" : NULL);
    }
}

static bool read_syntax(const ts_args *args, ts_syntax *syntax, ts_error *error) {
    const char *name = ts_arg(args, "format");
    *syntax = TS_SYNTAX_COUNT;
    if (ts_arg(args, "headroom") || (name && strcmp(name, "patch") == 0)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--format patch and --headroom are for a run of `tolsweep pytest`, and this "
                       "is a sweep of a config");
    }
    return !name || ts_syntax_parse(name, syntax, error) || ts_fail_in(error, "--format");
}

static void print_answer(ts_reading *reading, const ts_args *args,
                         const ts_calibration *calibration, const ts_defect_runs *runs,
                         ts_syntax syntax) {
    ts_arena *arena = reading->arena;
    const char *snippet =
        syntax < TS_SYNTAX_COUNT ? ts_snippet(calibration, runs, syntax, arena) : NULL;
    if (args->json) {
        json_t *document =
            ts_calibration_json(calibration, runs, ts_reading_replayer(reading), arena);
        json_object_set_new(document, "code", ts_json_text(snippet));
        ts_give_json(args, document);
    } else if (snippet) {
        fputs(snippet, stdout);
    } else {
        print_text(reading, args, calibration, runs);
    }
}

static ts_exit recommend(ts_reading *reading, const ts_args *args, ts_error *error) {
    if (reading->run.manifest->is_pytest) {
        return ts_pytest_recommend(reading, args, error);
    }
    ts_syntax syntax;
    ts_tolerance_request request;
    ts_calibration calibration;
    if (!read_syntax(args, &syntax, error) ||
        !ts_request_from_args(args, syntax == TS_SYNTAX_DECOMP ? "decomp" : "allclose", reading,
                              &request, error) ||
        (syntax < TS_SYNTAX_COUNT && !ts_syntax_check(syntax, request.rule.kind, error)) ||
        !ts_calibrate(&reading->run, &request, reading->arena, &calibration, error)) {
        return TS_EXIT_FAILED;
    }
    /* Neither code nor a brief answer has a place for the defects, so they need not wait for them.
     */
    bool shows_defects = syntax == TS_SYNTAX_MARKDOWN ||
                         (syntax == TS_SYNTAX_COUNT && (args->json || ts_wants_details(args)));
    const ts_defect_runs *runs = ts_run_defects(reading, args, &calibration, shows_defects, error);
    if (!runs) {
        return TS_EXIT_FAILED;
    }
    print_answer(reading, args, &calibration, runs, syntax);
    bool hopeless = false;
    for (int a = 0; a < calibration.advice_count; a++) {
        ts_standing standing = calibration.advice[a].standing;
        hopeless |= standing == TS_NO_FINITE_TOLERANCE || standing == TS_PASSES_ZEROS;
    }
    return ts_advice_status(reading, args, &calibration, hopeless, error);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(recommend, args, arena, error);
}

const ts_command ts_recommend_command = {
    .name = "recommend",
    .summary = "Recommend a test tolerance, with a promised flake rate",
    .operands = "run.h5",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {{"rule", "RULE", "allclose (default), torch, either, decomp, ratio, rmse or nmse",
               .once = true},
              {"format", "NAME",
               "torch, opinfo, decomp, numpy, jax, gtest, c, yaml, markdown or patch"},
              {"across", "LIST", "one tolerance for every suite, kernel, dtype, device...; or all"},
              TS_SPLIT_FLAG,
              TS_PROMISE_FLAGS,
              TS_HEADROOM_FLAG,
              TS_STRICT_FLAG,
              TS_VERBOSE_FLAG},
    .example = "tolsweep recommend run.h5 --rate 1e-3 --format torch",
    .run = run,
};
