#include "analysis/tolerance/json.h"
#include "analysis/tolerance/text.h"
#include "cli/advice_text.h"
#include "cli/pytest_run.h"
#include "cli/tolerance_common.h"

#include <math.h>

/* allclose's usual values are JAX's, which nobody who gives only one number means. */
static bool read_rule(const ts_args *args, ts_rule *rule, ts_error *error) {
    bool stated = false;
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        const char *value = ts_arg(args, ts_rule_param_names[rule_param]);
        if (value && !ts_rule_set(rule, ts_rule_param_names[rule_param], value, error)) {
            return ts_fail_in(error, "--%s", ts_rule_param_names[rule_param]);
        }
        stated |= value != NULL;
    }
    if (ts_arg(args, "rule")) {
        return true;
    }
    rule->atol = isnan(rule->atol) ? 0 : rule->atol;
    rule->rtol = isnan(rule->rtol) ? 0 : rule->rtol;
    return stated || ts_fail(error, TS_BAD_INPUT,
                             "audit needs the tolerance in use: --atol A --rtol R, or --rule torch "
                             "for PyTorch's defaults");
}

typedef struct result {
    const char *word, *phrase;
    ts_colour colour;
} result;

static result result_of(const ts_calibration *calibration, const ts_promise *promise) {
    ts_flakes flakes = ts_old_flakes(calibration, promise);
    if (flakes.too_many) {
        return (result){"flaky", "is flaky", TS_RED};
    }
    if (ts_old_is_vacuous(promise)) {
        return (result){"vacuous", "is vacuous", TS_RED};
    }
    return flakes.proven ? (result){"ok", "is ok", TS_GREEN}
                         : (result){"unproven", "needs more cases to be called ok", TS_YELLOW};
}

static void print_heading(const ts_advice_row *row, bool is_verbose) {
    (void)is_verbose;
    result found = result_of(row->calibration, row->advice->promises[0]);
    const char *parameters = ts_rule_parameters(&row->rule, row->arena);
    ts_print_coloured(found.colour, 0, "%s, against %s: %s%s%s %s.", row->label, row->expected,
                      ts_rule_name(row->rule.kind), *parameters ? " with " : "", parameters,
                      found.phrase);
}

static const char *show_target(const ts_advice_row *row) {
    return ts_show_test_rate(row, ts_wanted_rate(&row->calibration->request));
}

static const char *show_flake_rate(const ts_advice_row *row) {
    double rate = ts_old_flakes(row->calibration, row->advice->promises[0]).rate;
    return ts_arena_format(
        row->arena, "%s",
        ts_show_share(ts_test_rate(rate, row->calibration->request.test_cases)).text);
}

static void print_sentences(const ts_advice_row *row) {
    const ts_promise *promise = row->advice->promises[0];
    bool is_of_tests = row->calibration->request.test_cases > 1;
    ts_print_paragraph(0, "It fails %s of %s (%s%s%s), and the target is %s.%s",
                       ts_show_count(promise->old_failures).text,
                       ts_show_counted(promise->group->cases, "case").text, show_flake_rate(row),
                       is_of_tests ? " of " : "", is_of_tests ? ts_test_noun(row) : "",
                       show_target(row), ts_catch_sentence(row));
    if (row->advice->standing == TS_PROMISED) {
        ts_print_paragraph(
            0, "%s, %s fails at most %s (%.6g%% confidence).",
            row->advice->expected == TS_EXPECTED_FP64 ? "Against fp64" : "By comparison",
            ts_rule_parameters(&row->advice->rule, row->arena),
            ts_show_test_rate(row, row->advice->rate), 100 * row->calibration->request.confidence);
    }
}

static void print_title(const ts_advice_row *first) {
    ts_print_coloured(TS_BOLD, 0, "The %s rule against %s, which should fail at most %s of %s:",
                      ts_rule_name(first->rule.kind), first->expected, show_target(first),
                      ts_test_noun(first));
}

static void add_cells(ts_table *table, const ts_advice_row *row) {
    const ts_promise *promise = row->advice->promises[0];
    result found = result_of(row->calibration, promise);
    ts_table_cell(table, "%s", found.word);
    ts_table_colour(table, found.colour);
    ts_table_cell(table, "%s", ts_show_count(promise->group->cases).text);
    ts_table_cell(table, "%s", show_flake_rate(row));
}

static void print_text(ts_reading *reading, const ts_args *args, const ts_calibration *calibration,
                       const ts_defect_runs *runs) {
    static const ts_advice_layout layout = {print_heading, print_sentences, print_title,
                                            "result|cases|fails", add_cells};
    const ts_rule *rule = &calibration->request.rule;
    bool names_rule = ts_rule_has_need(rule) && !ts_rules[rule->kind].is_allclose;
    if (ts_print_advice(reading, args, calibration, runs, &layout)) {
        ts_print_next(reading, args, "recommend",
                      names_rule
                          ? ts_arena_format(reading->arena, "--rule %s", ts_rule_name(rule->kind))
                          : NULL);
    }
}

static ts_exit audit(ts_reading *reading, const ts_args *args, ts_error *error) {
    if (reading->run.manifest->is_pytest) {
        return ts_pytest_audit(reading, args, error);
    }
    ts_arena *arena = reading->arena;
    ts_tolerance_request request;
    if (!ts_request_from_args(args, "allclose", reading, &request, error) ||
        !read_rule(args, &request.rule, error)) {
        return TS_EXIT_FAILED;
    }
    request.audit = true;
    ts_calibration calibration;
    const ts_defect_runs *runs;
    if (!ts_calibrate(&reading->run, &request, arena, &calibration, error) ||
        !(runs = ts_run_defects(reading, args, &calibration, args->json || ts_wants_details(args),
                                error))) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args,
                     ts_calibration_json(&calibration, runs, ts_reading_replayer(reading), arena));
    } else if (calibration.advice_count > 0) {
        print_text(reading, args, &calibration, runs);
    }
    bool is_refuted = false;
    for (int a = 0; a < calibration.advice_count; a++) {
        const ts_promise *promise = calibration.advice[a].promises[0];
        is_refuted |= ts_old_flakes(&calibration, promise).too_many || ts_old_is_vacuous(promise);
    }
    return ts_advice_status(reading, args, &calibration, is_refuted, error);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(audit, args, arena, error);
}

const ts_command ts_audit_command = {
    .name = "audit",
    .summary = "Measure how often a tolerance in use flakes, and what it catches",
    .operands = "run.h5 --atol A --rtol R",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {{"atol", "A", "the absolute tolerance in use"},
              {"rtol", "R", "the relative tolerance in use"},
              {"rule", "RULE", "the rule in use (default: allclose)", .once = true},
              {"factor", "F", "for ratio and rmse"},
              {"limit", "L", "for nmse"},
              TS_SPLIT_FLAG,
              TS_PROMISE_FLAGS,
              TS_STRICT_FLAG,
              TS_VERBOSE_FLAG},
    .example = "tolsweep audit run.h5 --atol 1e-5 --rtol 1.6e-2 --rate 1e-3",
    .run = run,
};
