#include "analysis/tolerance/json.h"
#include "analysis/tolerance/text.h"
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

static void print_heading(const ts_calibration *calibration, const ts_advice *advice,
                          ts_arena *arena) {
    const ts_promise *promise = advice->promises[0];
    ts_flakes flakes = ts_old_flakes(calibration, promise);
    ts_rule rule = ts_old_rule_settled(promise);
    const char *parameters = ts_rule_parameters(&rule, arena);
    const char *answer = flakes.proven ? "keeps to" : "is not yet shown to keep to";
    ts_print_paragraph(0, "%s: %s%s%s %s a rate of %s%s", ts_facet_label(advice->names, arena),
                       ts_rule_name(rule.kind), *parameters ? " with " : "", parameters,
                       flakes.too_many ? "flakes more often than" : answer,
                       ts_show_rough(ts_wanted_rate(&calibration->request)).text,
                       advice->expected == TS_EXPECTED_AS_SWEPT ? "" : " against fp64");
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
        !(runs = ts_run_defects(reading, args, &calibration, true, error))) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args,
                     ts_calibration_json(&calibration, runs, ts_reading_replayer(reading), arena));
    } else if (calibration.advice_count > 0) {
        ts_print_advice(reading, &calibration, runs, print_heading);
        bool has_rule_params = ts_rule_has_need(&request.rule);
        ts_print_next(reading, "recommend",
                      has_rule_params
                          ? ts_arena_format(arena, "--rule %s", ts_rule_name(request.rule.kind))
                          : "");
    }
    bool flakes = false;
    for (int a = 0; a < calibration.advice_count; a++) {
        flakes |= ts_old_flakes(&calibration, calibration.advice[a].promises[0]).too_many;
    }
    return ts_advice_status(reading, args, &calibration, flakes, error);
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
              TS_STRICT_FLAG},
    .example = "tolsweep audit run.h5 --atol 1e-5 --rtol 1.6e-2 --rate 1e-3",
    .run = run,
};
