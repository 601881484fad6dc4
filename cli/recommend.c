#include "analysis/tolerance/json.h"
#include "analysis/tolerance/snippet.h"
#include "analysis/tolerance/text.h"
#include "cli/pytest_run.h"
#include "cli/tolerance_common.h"

#include <stdio.h>
#include <string.h>

static void print_heading(const ts_calibration *calibration, const ts_advice *advice,
                          ts_arena *arena) {
    const char *label = ts_facet_label(advice->names, arena);
    if (advice->standing != TS_PROMISED) {
        ts_print_paragraph(0, "%s: no tolerance", label);
        return;
    }
    const ts_advice *offered = ts_offered(advice);
    ts_print_paragraph(0, "%s: %s with %s", label, ts_rule_name(offered->rule.kind),
                       ts_rule_parameters(&offered->rule, arena));
    ts_print_code(4, ts_plain_snippet(calibration, offered, arena));
    if (offered != advice) {
        ts_print_paragraph(2, "With an fp64 reference, this tighter one holds too:");
        ts_print_code(4, ts_plain_snippet(calibration, advice, arena));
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
        ts_print_advice(reading, calibration, runs, print_heading);
        bool promised = false;
        for (int a = 0; a < calibration->advice_count; a++) {
            promised |= calibration->advice[a].standing == TS_PROMISED;
        }
        if (promised) {
            ts_print_next(reading, "report", "-o report.html");
        }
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
    /* Code has no place for power, so it need not wait for it. */
    const ts_defect_runs *runs =
        ts_run_defects(reading, args, &calibration, syntax >= TS_SYNTAX_MARKDOWN, error);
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
              TS_STRICT_FLAG},
    .example = "tolsweep recommend run.h5 --rate 1e-3 --format torch",
    .run = run,
};
