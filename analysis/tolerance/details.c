#include "analysis/tolerance/details.h"

#include "analysis/tolerance/growth.h"
#include "analysis/tolerance/plan.h"
#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/text.h"

#include <math.h>
#include <string.h>

/* All zeros are worth a warning once they would pass in this share of the cases. */
#define ALARMING_ZEROS 0.1

typedef struct explaining {
    const ts_calibration *calibration;
    const ts_advice *advice;
    const ts_promise *promise;
    ts_arena *arena;
    ts_buffer rows;
    ts_buffer text; /* of the row in hand */
} explaining;

#define SAY(with, ...) ts_buffer_print(&(with)->text, __VA_ARGS__)

/* A NULL or empty text adds no row. */
static void add_row(explaining *with, const char *topic, const char *text, bool is_warning) {
    if (text && *text) {
        *TS_PUSH(&with->rows, ts_detail) = (ts_detail){topic, text, is_warning};
    }
}

static void end_row(explaining *with, const char *topic, bool is_warning) {
    add_row(with, topic, ts_buffer_finish(&with->text, with->arena), is_warning);
}

static void say_promise(explaining *with) {
    const ts_calibration *calibration = with->calibration;
    const ts_promise *promise = with->promise;
    add_row(with, "Promise", ts_promise_sentence(calibration, promise->rate, with->arena), false);
    SAY(with, "Based on %s.", ts_show_counted(promise->group->cases, "case").text);
    double wanted = ts_wanted_rate(&calibration->request);
    if (promise->rate > wanted) {
        SAY(with, " That is the smallest rate that they support: %s needs %s.",
            ts_show_rough(wanted).text, ts_show_count(ts_cases_needed(calibration, wanted)).text);
    }
    end_row(with, "Evidence", false);
}

static void say_old(explaining *with) {
    const ts_promise *promise = with->promise;
    const ts_tolerance_request *request = &with->calibration->request;
    ts_flakes flakes = ts_old_flakes(with->calibration, promise);
    const ts_suite_info *suite =
        &with->calibration->groups.run->manifest->suites[promise->group->suite];
    if (request->audit) {
        SAY(with, "It");
    } else {
        bool listed = ts_listed_rule(suite, &promise->old) >= 0;
        ts_rule settled = ts_old_rule_settled(promise);
        SAY(with, "The %s %s rule (%s)", listed ? "suite's" : "usual", ts_rule_name(settled.kind),
            ts_rule_parameters(&settled, with->arena));
    }
    SAY(with, " fails %s of %s%s: a flake rate of %s (%s to %s, with %.6g%% confidence).",
        ts_show_count(promise->old_failures).text,
        ts_show_counted(promise->group->cases, "case").text,
        ts_is_against_reference(suite) ? " against fp64" : "", ts_show_share(flakes.rate).text,
        ts_show_share(flakes.low).text, ts_show_share(flakes.high).text, 100 * request->confidence);
    if (request->test_cases > 1 && promise->old_failures > 0) {
        SAY(with, " A test of %s fails %s of the time.",
            ts_show_counted(request->test_cases, "case").text,
            ts_show_share(ts_test_rate(flakes.rate, request->test_cases)).text);
    }
    end_row(with, "In use", false);
}

static void say_scale(explaining *with, const ts_advice *advice, const char *opening) {
    const char *parameters = ts_rule_parameters(&advice->rule, with->arena);
    if (advice->scale == 0) {
        SAY(with, "%s could be zero: %s.", opening, parameters);
    } else {
        bool is_tighter = advice->scale < 1;
        SAY(with, "%s %s be %s times %s: %s.", opening, is_tighter ? "could" : "must",
            ts_show_rough(is_tighter ? 1 / advice->scale : advice->scale).text,
            is_tighter ? "tighter" : "looser", parameters);
    }
}

/* The usual test's errors are only bounded, so a rule in use is never accused of flaking there. */
static void say_margin(explaining *with, const ts_advice *advice) {
    const ts_advice *usual = advice->usual;
    if (with->promise->group->is_integer) {
        SAY(with, "These integers need %s.", ts_rule_parameters(&advice->rule, with->arena));
    } else {
        say_scale(with, advice, usual ? "Against fp64, it" : "For a promise, it");
    }
    end_row(with, "Safe value", false);
    say_promise(with);
    if (usual && usual->standing == TS_PROMISED && usual->scale <= 1) {
        say_scale(with, usual, "Against an f32 reference, it");
        SAY(with, " %s", ts_assumption_sentence(usual, with->arena));
        end_row(with, "Against f32", false);
    } else if (usual) {
        add_row(with, "Against f32", "Against an f32 reference, it is not shown to keep the rate.",
                !ts_old_flakes(with->calibration, with->promise).too_many);
    }
}

static void say_least_error(explaining *with, const ts_power *power) {
    ts_shown median = ts_show_share(power->median_error);
    ts_shown least = ts_show_share(power->least_error);
    SAY(with, "%s catches a relative error of ",
        with->calibration->request.audit ? "As it stands, it" : "It");
    if (strcmp(median.text, least.text) != 0) {
        SAY(with, "%s in half the cases, and of ", median.text);
    }
    SAY(with, "%s in nine cases of ten (in %s, the hardest output).", least.text,
        power->least_error_output);
    end_row(with, "Catches", false);
}

static void say_corruptions(explaining *with, const ts_power *power) {
    const char *rejected[TS_CORRUPTION_COUNT] = {0};
    for (int c = 0; c < TS_CORRUPTION_COUNT; c++) {
        const ts_catch *counts = &power->corruptions[c];
        double passed = (double)(counts->cases - counts->caught) / (double)counts->cases;
        if (passed > 0) {
            SAY(with, "It would pass %s in %s, in %s of cases.", ts_corruptions[c].meaning,
                counts->output, ts_show_share(passed).text);
            end_row(with, "Misses", c == TS_ALL_ZEROS && passed >= ALARMING_ZEROS);
        } else {
            rejected[c] = ts_corruptions[c].meaning;
        }
    }
    const char *list = ts_join(with->arena, ", ", rejected, TS_CORRUPTION_COUNT);
    if (*list) {
        SAY(with, "It rejects every time: %s.", list);
        end_row(with, "Rejects", false);
    }
}

/* "planted:" is said once. */
static const char *short_name(const ts_catch *defect) {
    const char *colon = strchr(defect->name, ':');
    return colon ? colon + 1 : defect->name;
}

static void say_defects(explaining *with, const ts_power *power) {
    const char **shown = TS_ZEROS(with->arena, const char *, power->defect_count);
    const char **hidden = TS_ZEROS(with->arena, const char *, power->defect_count);
    for (int d = 0; d < power->defect_count; d++) {
        const ts_catch *counts = &power->defects[d];
        ts_shown share = ts_show_share((double)counts->caught / (double)counts->cases);
        if (counts->changed == 0) {
            hidden[d] = short_name(counts);
        } else if (10 * counts->bugs_caught >= 9 * counts->bugs) {
            shown[d] = ts_arena_format(with->arena, "%s %s", short_name(counts), share.text);
        } else {
            shown[d] = ts_arena_format(
                with->arena, "%s %s (`tolsweep judge` catches %s)", short_name(counts), share.text,
                ts_show_share((double)counts->bugs / (double)counts->cases).text);
        }
    }
    const char *list = ts_join(with->arena, ", ", shown, power->defect_count);
    if (power->defect_count > 0) {
        SAY(with, "Planted defects caught, on %s of the same cases: %s.",
            ts_show_count(power->defects[0].cases).text, *list ? list : "none");
        end_row(with, "Defects", false);
    }
    list = ts_join(with->arena, ", ", hidden, power->defect_count);
    if (*list) {
        SAY(with, "These planted defects change nothing on such inputs: %s.", list);
        end_row(with, "Not tested", false);
    }
}

static void say_inseparable(explaining *with, const ts_power *power) {
    const char **names = TS_ZEROS(with->arena, const char *, power->defect_count + 1);
    const ts_catch *zeros = &power->corruptions[TS_ALL_ZEROS];
    if (zeros->inseparable) {
        names[0] = ts_arena_format(with->arena, "all zeros in %s", zeros->output);
    }
    for (int d = 0; d < power->defect_count; d++) {
        names[d + 1] = power->defects[d].inseparable ? power->defects[d].name : NULL;
    }
    const char *list = ts_join(with->arena, ", ", names, power->defect_count + 1);
    if (*list) {
        SAY(with,
            "No constant separates right from wrong for %s: every setting that keeps the rate "
            "misses most such errors. Narrow the inputs, or test with the verdict (`tolsweep "
            "judge`).",
            list);
        end_row(with, "Cannot catch", zeros->inseparable);
    }
}

static void say_growth(explaining *with) {
    ts_growth growth = ts_growth_find(with->calibration, with->advice, with->promise);
    if (growth.size && !with->calibration->request.split.by_size) {
        SAY(with,
            "The error grows with %s: nine cases in ten use at most %s of this tolerance up to "
            "%lld, but %s from %lld on. `--by %s` gives tolerances by size.",
            growth.size, ts_show_share(growth.small_need).text, (long long)growth.small_size,
            ts_show_share(growth.large_need).text, (long long)growth.large_size,
            ts_shell_word(with->arena, growth.size));
        end_row(with, "Size", false);
    }
}

static void say_power(explaining *with, const ts_power *power, const ts_defect_runs *runs) {
    if (power->least_error_output) {
        say_least_error(with, power);
        say_corruptions(with, power);
    }
    say_defects(with, power);
    add_row(with, "Defects", runs[with->promise->group->suite].why_not, false);
}

static void say_scope(explaining *with) {
    const ts_groups *groups = &with->calibration->groups;
    const ts_group *group = with->promise->group;
    add_row(with, "Holds for", ts_scope_sentence(groups, with->advice, group, with->arena),
            ts_scope_is_narrowed(group));
    if (group->flags & TS_ESTIMATED_SCALE) {
        SAY(with, "%s The verdicts rest on that; the tolerance does not.", ts_estimate_notice);
        end_row(with, "Custom op", false);
    }
}

static void say_answer(explaining *with, const ts_advice *advice) {
    bool audit = with->calibration->request.audit;
    if (audit) {
        say_old(with);
    }
    if (advice->standing == TS_PROMISED) {
        audit ? say_margin(with, advice) : say_promise(with);
    } else if (ts_rule_has_need(&advice->rule)) {
        add_row(with, audit ? "Safe value" : "Reason",
                ts_refusal_sentence(with->calibration, advice, with->promise, with->arena), true);
    }
    add_row(with, "Declined",
            ts_declined_sentence(&with->calibration->groups, with->promise->group, with->arena),
            true);
    if (advice->standing == TS_PROMISED && !audit && with->promise == advice->promises[0]) {
        add_row(with, "Assumes", ts_assumption_sentence(with->advice, with->arena),
                with->advice->expected == TS_EXPECTED_FP64);
    }
    if (!audit && with->promise->has_old) {
        say_old(with);
    }
}

ts_details ts_details_of(const ts_calibration *calibration, const ts_advice *advice,
                         const ts_promise *promise, const ts_defect_runs *runs, ts_arena *arena) {
    bool audit = calibration->request.audit;
    explaining with = {calibration, audit ? advice : ts_offered(advice), promise, arena};
    bool has_tolerance = audit || advice->standing == TS_PROMISED;
    ts_details details = {.least_error = NAN};
    say_answer(&with, advice);
    if (has_tolerance || promise->standing == TS_PASSES_ZEROS) {
        ts_power power = ts_power_find(calibration, with.advice, promise, runs, arena);
        details.least_error = power.least_error;
        if (has_tolerance) {
            say_power(&with, &power, runs);
        }
        say_inseparable(&with, &power);
    }
    if (advice->standing == TS_PROMISED) {
        say_growth(&with);
    }
    if (has_tolerance) {
        say_scope(&with);
    }
    details.count = (int)TS_LENGTH(&with.rows, ts_detail);
    details.items = ts_buffer_finish(&with.rows, arena);
    return details;
}
