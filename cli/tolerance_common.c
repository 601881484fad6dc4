#include "cli/tolerance_common.h"

#include "analysis/store/param_groups.h"
#include "analysis/tolerance/text.h"
#include "runner/reference_error.h"
#include "runner/run_defects.h"

#include <math.h>
#include <string.h>

enum {
    USUAL_POWER_CASES = 300,
    MOST_POWER_CASES = 100000
};

static bool read_split(const ts_reading *reading, ts_words words, ts_split *split,
                       ts_error *error) {
    split->by_params.items = TS_TAKE(reading->arena, const char *, words.count);
    for (int i = 0; i < words.count; i++) {
        if (ts_names_params(reading->run.manifest, words.items[i])) {
            split->by_params.items[split->by_params.count++] = words.items[i];
            continue;
        }
        int facet = ts_name_find(TS_ALL_NAMES(ts_facet_names), words.items[i]);
        split->by_output |= facet == TS_FACET_OUTPUT;
        split->by_device |= facet == TS_FACET_DEVICE;
        if (facet >= 0 && facet != TS_FACET_SIZE) {
            continue;
        }
        if (split->by_size) {
            return ts_fail(error, TS_BAD_INPUT, "--by takes one size, but has %s and %s",
                           split->by_size, words.items[i]);
        }
        split->by_size = facet == TS_FACET_SIZE ? "elements" : words.items[i];
    }
    return true;
}

/* A tolerance that holds across a facet must hold for each part of it, so that is split too. */
static bool read_across(ts_words words, ts_tolerance_request *request, ts_error *error) {
    static const char *all_params[] = {TS_ALL_PARAMS};
    ts_split *split = &request->split;
    for (int i = 0; i < words.count; i++) {
        int facet;
        if (strcmp(words.items[i], "all") == 0) {
            request->across = (1U << TS_FACET_COUNT) - 1;
        } else if (ts_parse_name("facet", words.items[i], TS_ALL_NAMES(ts_facet_names), &facet,
                                 error)) {
            request->across |= 1U << facet;
            split->by_output |= facet == TS_FACET_OUTPUT;
            split->by_device |= facet == TS_FACET_DEVICE;
            if (facet == TS_FACET_PARAMS && split->by_params.count == 0) {
                split->by_params = (ts_words){1, all_params};
            }
            split->by_size =
                facet == TS_FACET_SIZE && !split->by_size ? "elements" : split->by_size;
        } else {
            return ts_fail_in(error, "--across");
        }
    }
    return true;
}

static bool read_probability(const ts_args *args, const char *flag, double least, double *value,
                             ts_error *error) {
    const char *text = ts_arg(args, flag);
    if (!ts_arg_share(args, flag, -INFINITY, INFINITY, value, error)) {
        return false;
    }
    return !text || (*value >= least && *value < 1) ||
           ts_fail(error, TS_BAD_INPUT,
                   "--%s: %s must be at least %g and below 1; a percentage needs its %%", flag,
                   text, least);
}

/* The suites share about half a second's work. */
static const ts_reference_errors *estimate_references(const ts_reading *reading) {
    const ts_manifest *manifest = reading->run.manifest;
    ts_reference_errors *errors =
        TS_ZEROS(reading->arena, ts_reference_errors, manifest->suite_count);
    for (int s = 0; reading->has_config && s < manifest->suite_count; s++) {
        if (ts_run_file_selects(&reading->run, s) &&
            ts_is_against_reference(&manifest->suites[s])) {
            errors[s] = ts_estimate_reference_errors(&reading->config, &manifest->suites[s], s,
                                                     0.5 / manifest->suite_count, reading->arena);
        }
    }
    return errors;
}

bool ts_request_from_args(const ts_args *args, const char *usual_rule, const ts_reading *reading,
                          ts_tolerance_request *request, ts_error *error) {
    *request = (ts_tolerance_request){.rate = NAN, .confidence = 0.95, .test_cases = 1};
    const char *rule = ts_arg(args, "rule");
    if (!ts_rule_parse(rule ? rule : usual_rule, &request->rule, error)) {
        return ts_fail_in(error, "--rule");
    }
    request->reference_errors = estimate_references(reading);
    int64_t checked_early = 0;
    return read_probability(args, "rate", 1e-15, &request->rate, error) &&
           read_probability(args, "confidence", 0.01, &request->confidence, error) &&
           ts_arg_integer(args, "test-cases", 1, TS_MAX_CASES, &request->test_cases, error) &&
           ts_arg_integer(args, "power", 0, MOST_POWER_CASES, &checked_early, error) &&
           read_split(reading, ts_listed_words(args, "by", reading->arena), &request->split,
                      error) &&
           read_across(ts_listed_words(args, "across", reading->arena), request, error);
}

/* Reading a run must not start a user's code, or a GPU, unasked. */
static bool needs_consent(const ts_manifest *manifest, const ts_suite_info *suite) {
    static const char *const own[] = {"reference", "rounded", "unfused", "fused"};
    size_t length = strcspn(suite->against, "+");
    for (int i = 0; i < TS_COUNT(own); i++) {
        if (length == strlen(own[i]) && strncmp(suite->against, own[i], length) == 0) {
            return strcmp(own[i], "fused") == 0 && strcmp(manifest->device, "cpu") != 0;
        }
    }
    return true;
}

/* With no --power, whatever keeps the defects from running is only remarked on. */
static void run_briefly(const ts_reading *reading, ts_power_request request, ts_defect_runs *runs) {
    ts_arena *arena = reading->arena;
    const char *why = NULL;
    ts_error error;
    if (needs_consent(reading->run.manifest, request.info)) {
        why = ts_arena_format(arena, "that starts %s", request.info->against);
    } else if (!ts_power_run(&request, arena, runs, &error)) {
        why = ts_arena_format(arena, "%s", error.message);
    } else if (runs->names.count > 0 && runs->count == 0) {
        why = "these cases take too long";
    }
    if (why) {
        *runs = (ts_defect_runs){
            .why_not = ts_arena_format(
                arena,
                "The planted defects were not run: %s. `--power 100` runs them on 100 cases.",
                why)};
    }
}

/* For each suite, whether it has a rule whose power can be weighed. Returns how many do. */
static int find_weighed_suites(const ts_calibration *calibration, bool *weighed) {
    int count = 0;
    for (int a = 0; a < calibration->advice_count; a++) {
        const ts_advice *advice = &calibration->advice[a];
        bool has_rule = advice->standing == TS_PROMISED ||
                        (calibration->request.audit && ts_rule_has_need(&advice->rule));
        for (int p = 0; has_rule && p < advice->promise_count; p++) {
            int suite = advice->promises[p]->group->suite;
            count += !weighed[suite];
            weighed[suite] = true;
        }
    }
    return count;
}

static bool run_as_asked(const ts_reading *reading, ts_power_request request, ts_defect_runs *runs,
                         ts_error *error) {
    const ts_manifest *manifest = reading->run.manifest;
    if (strcmp(manifest->device, "cuda") == 0 && needs_consent(manifest, request.info)) {
        request.device = TS_CUDA;
    }
    return ts_power_run(&request, reading->arena, runs, error);
}

const ts_defect_runs *ts_run_defects(ts_reading *reading, const ts_args *args,
                                     const ts_calibration *calibration, bool by_default,
                                     ts_error *error) {
    const ts_manifest *manifest = reading->run.manifest;
    ts_defect_runs *runs = TS_ZEROS(reading->arena, ts_defect_runs, manifest->suite_count);
    bool asked = ts_arg(args, "power") != NULL;
    int64_t cases = by_default ? USUAL_POWER_CASES : 0;
    if (!ts_arg_integer(args, "power", 0, MOST_POWER_CASES, &cases, error)) {
        return NULL;
    }
    if (asked && cases > 0 && !reading->has_config) {
        ts_error_set(error, TS_BAD_INPUT, "--power: this build cannot read the config in %s",
                     reading->run.path);
        return NULL;
    }
    if (cases == 0 || !reading->has_config) {
        return runs;
    }
    bool *weighed = TS_ZEROS(reading->arena, bool, manifest->suite_count);
    int weighed_count = find_weighed_suites(calibration, weighed);
    for (int s = 0; s < manifest->suite_count; s++) {
        if (!weighed[s]) {
            continue;
        }
        ts_power_request request = {&reading->config,
                                    &manifest->suites[s],
                                    s,
                                    TS_CPU,
                                    ts_min(cases, reading->run.coverage[s].unbroken),
                                    asked ? INFINITY : 1.0 / weighed_count};
        if (!asked) {
            run_briefly(reading, request, &runs[s]);
        } else if (!run_as_asked(reading, request, &runs[s], error)) {
            return NULL;
        }
    }
    return runs;
}

static const char *how_to_extend(const ts_reading *reading, int suite, int64_t cases) {
    ts_arena *arena = reading->arena;
    int64_t captures = reading->run.manifest->suites[suite].captures;
    if (captures > 0 && cases > captures) {
        return ts_arena_format(
            arena,
            "Each of the %s distinct captured calls counts once. Capture %s, and sweep those.",
            ts_show_count(captures).text, ts_show_count(cases).text);
    }
    return ts_arena_format(arena, "To extend the run: tolsweep sweep CONFIG -o %s --cases %lld",
                           ts_shell_word(arena, reading->run.path), (long long)cases);
}

static bool check_enough_cases(const ts_reading *reading, const ts_calibration *calibration,
                               ts_error *error) {
    const ts_advice *advice = NULL;
    const ts_promise *neediest = NULL;
    int64_t most = 0;
    for (int a = 0; a < calibration->advice_count; a++) {
        for (int p = 0; p < calibration->advice[a].promise_count; p++) {
            const ts_promise *promise = calibration->advice[a].promises[p];
            int64_t needed = ts_suite_cases_needed(calibration, promise->group);
            if (promise->standing == TS_TOO_FEW_CASES && needed > most) {
                advice = &calibration->advice[a];
                neediest = promise;
                most = needed;
            }
        }
    }
    ts_arena *arena = reading->arena;
    return !neediest || ts_fail(error, TS_TOO_LITTLE, "%s: %s\n%s",
                                ts_plain_text(arena, ts_facet_label(neediest->group->names, arena)),
                                ts_refusal_sentence(calibration, advice, neediest, arena),
                                how_to_extend(reading, neediest->group->suite, most));
}

ts_exit ts_advice_status(const ts_reading *reading, const ts_args *args,
                         const ts_calibration *calibration, bool refuted, ts_error *error) {
    bool strict = ts_arg(args, "strict") != NULL;
    int64_t findings = refuted;
    for (int g = 0; g < calibration->groups.count; g++) {
        findings += ts_finding_count(&calibration->groups.items[g]->verdicts, strict);
    }
    if (findings > 0) {
        return TS_EXIT_FINDING;
    }
    if (calibration->advice_count == 0) {
        return ts_fail_empty(reading, error);
    }
    if (calibration->unmeasured) {
        ts_error_set(error, TS_TOO_LITTLE, "%s To leave it out, choose with --kernel or --dtype",
                     ts_plain_text(reading->arena, calibration->unmeasured));
        return TS_EXIT_FAILED;
    }
    return check_enough_cases(reading, calibration, error) ? TS_EXIT_FINE : TS_EXIT_FAILED;
}
