#include "analysis/tolerance/plan.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"
#include "analysis/summary/phrase.h"
#include "core/scalar.h"
#include "core/text.h"

#include <math.h>
#include <string.h>

int ts_listed_rule(const ts_suite_info *suite, const ts_rule *rule) {
    for (int i = 0; i < suite->rule_count; i++) {
        const ts_rule *listed = &suite->rules[i];
        if (listed->kind == rule->kind && ts_same_number(listed->atol, rule->atol) &&
            ts_same_number(listed->rtol, rule->rtol) &&
            ts_same_number(listed->factor, rule->factor) &&
            ts_same_number(listed->limit, rule->limit) &&
            ts_same_number(listed->allow, rule->allow)) {
            return i;
        }
    }
    return -1;
}

static bool has_baseline(const ts_suite_info *suite) {
    return !ts_is_against_reference(suite) && strcmp(suite->against, "rounded") != 0;
}

/* What a suite's config lacks for the rule, or NULL. */
static const char *obstacle(const ts_suite_info *suite, const ts_rule *rule) {
    if (ts_rule_needs_baseline(rule->kind) && !has_baseline(suite)) {
        return "the rule weighs one kernel's error against another's, so the suite needs `against: "
               "KERNEL`";
    }
    if (!ts_rule_has_need(rule) && ts_listed_rule(suite, rule) < 0) {
        return "the rule counts elements as cases run, so the suite must list it under `rules`";
    }
    return NULL;
}

static bool some_suite_serves(const ts_run_file *run, const ts_rule *rule, ts_error *error) {
    const char *why = NULL;
    for (int s = 0; s < run->manifest->suite_count; s++) {
        if (ts_run_file_selects(run, s)) {
            why = obstacle(&run->manifest->suites[s], rule);
            if (!why) {
                return true;
            }
        }
    }
    return !why ||
           ts_fail(error, TS_BAD_INPUT, "%s cannot answer for %s: %s; sweep again with that",
                   run->path, ts_rule_name(rule->kind), why);
}

bool ts_plan_rule_param(const ts_run_file *run, ts_calibration *calibration, ts_error *error) {
    static const ts_rule_param preferred[] = {TS_RULE_PARAM_FACTOR, TS_RULE_PARAM_LIMIT,
                                              TS_RULE_PARAM_ATOL, TS_RULE_PARAM_RTOL};
    const ts_rule *rule = &calibration->request.rule;
    calibration->rule_param = TS_RULE_PARAM_SCALE;
    if (calibration->request.audit) {
        return some_suite_serves(run, rule, error);
    }
    if (!ts_rule_has_need(rule)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--rule: benchdnn and `allow` count elements as cases run, so there is no "
                       "tolerance to choose; list the rule in the config, and `tolsweep audit` "
                       "gives its flake rate");
    }
    for (int i = TS_COUNT(preferred) - 1; i >= 0; i--) {
        if (ts_rule_has_rule_param(rule->kind, preferred[i]) &&
            isnan(ts_rule_param_value(rule, preferred[i]))) {
            calibration->rule_param = preferred[i];
        }
    }
    if (calibration->rule_param == TS_RULE_PARAM_SCALE) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--rule states every parameter, so there is none to choose; leave one out, "
                       "or use `tolsweep audit`");
    }
    calibration->chooses_rtol = calibration->rule_param == TS_RULE_PARAM_ATOL &&
                                ts_rule_reads_hull(rule->kind) && isnan(rule->rtol);
    return some_suite_serves(run, rule, error);
}

double ts_test_rate(double case_rate, int64_t test_cases) {
    return test_cases == 1 ? case_rate : -expm1((double)test_cases * log1p(-case_rate));
}

double ts_wanted_rate(const ts_tolerance_request *request) {
    double rate = isnan(request->rate) ? TS_USUAL_RATE : request->rate;
    return request->test_cases == 1 ? rate : -expm1(log1p(-rate) / (double)request->test_cases);
}

/* A fifth of the cases choose rtol. When the rate needs those too, a tenth will do, or 100. */
static int64_t fewest_choosers(const ts_calibration *calibration, int64_t cases) {
    return calibration->chooses_rtol ? ts_min(100, cases / 10) : 0;
}

static int64_t usual_choosers(const ts_calibration *calibration, int64_t cases) {
    return calibration->chooses_rtol ? ts_min(TS_KEPT_CASES, cases / 5) : 0;
}

int64_t ts_cases_needed(const ts_calibration *calibration, double rate) {
    int64_t setters = ts_wilks_cases(rate, calibration->request.confidence);
    int64_t cases = setters + fewest_choosers(calibration, setters);
    while (cases - fewest_choosers(calibration, cases) < setters) {
        cases++;
    }
    return cases;
}

static void plan_rate(const ts_calibration *calibration, ts_promise *promise) {
    const ts_tolerance_request *request = &calibration->request;
    int64_t cases = promise->group->cases;
    int64_t most_setters = cases - fewest_choosers(calibration, cases);
    double least = ts_rate_upper_bound(0, most_setters, request->confidence);
    promise->supported_rate = ts_round_up(least * (1 + 1e-12));
    promise->rate = ts_wanted_rate(request);
    if (isnan(request->rate) && cases < ts_cases_needed(calibration, promise->rate) &&
        promise->supported_rate < 1) {
        promise->rate = promise->supported_rate;
    }
    promise->cases_needed = ts_cases_needed(calibration, promise->rate);
    promise->standing = cases < promise->cases_needed ? TS_TOO_FEW_CASES : TS_PROMISED;
    int64_t spare = cases - ts_wilks_cases(promise->rate, request->confidence);
    int64_t wanted = promise->group->is_integer ? 0 : usual_choosers(calibration, cases);
    promise->choosers = ts_max(0, ts_min(wanted, spare));
}

int64_t ts_suite_cases_needed(const ts_calibration *calibration, const ts_group *group) {
    int64_t in_group = ts_cases_needed(calibration, ts_wanted_rate(&calibration->request));
    int64_t drawn = calibration->groups.run->coverage[group->suite].unbroken;
    if (drawn == group->cases) {
        return in_group;
    }
    /* A group is a random share of its suite, which was itself measured with some error. */
    double needed = (double)in_group;
    double margin = 1 + 3 * sqrt(1 / needed + 1 / (double)group->cases);
    return (int64_t)fmin(ts_round_up(needed * margin * (double)drawn / (double)group->cases), 1e18);
}

ts_rule ts_old_rule_settled(const ts_promise *promise) {
    const ts_output_errors *output = promise->group->kept[0].errors.outputs;
    return ts_rule_settle(&promise->old, output->dtype, output->metrics.elements);
}

static void plan_old_rule(const ts_calibration *calibration, ts_promise *promise) {
    const ts_rule *asked = &calibration->request.rule;
    const ts_suite_info *suite = &calibration->groups.run->manifest->suites[promise->group->suite];
    promise->has_old = true;
    promise->old = *asked;
    if (calibration->request.audit) {
        return;
    }
    bool is_allclose = ts_rules[asked->kind].is_allclose;
    for (int i = 0; i < suite->rule_count; i++) {
        ts_rule_kind kind = suite->rules[i].kind;
        if (kind == asked->kind || (is_allclose && ts_rules[kind].is_allclose)) {
            promise->old = suite->rules[i];
            return;
        }
    }
    promise->has_old = !ts_rules[asked->kind].borrows_usual;
    promise->old = (ts_rule){is_allclose ? TS_RULE_TORCH : asked->kind, NAN, NAN, NAN, NAN, NAN};
}

/* They come from cases that set the tolerance too. That keeps the promise, since they can only
 * widen it. */
static void plan_reference_errors(const ts_calibration *calibration, ts_promise *promise) {
    const ts_group *group = promise->group;
    const ts_reference_errors *all = &calibration->request.reference_errors[group->suite];
    ts_buffer errors = {0};
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        ts_buffer_clear(&errors);
        for (int64_t i = 0; i < all->count; i++) {
            const ts_reference_case *own = &all->cases[i];
            if (own->dtype == group->dtype &&
                ts_band_of(&calibration->groups.bands[group->suite], &own->sizes) == group->band) {
                *TS_PUSH(&errors, double) = own->errors[output];
            }
        }
        if (errors.size > 0) {
            promise->knows_reference_errors = true;
            promise->reference_errors[output] = ts_quantile(
                TS_ITEMS(&errors, double), TS_LENGTH(&errors, double), 1 - promise->rate);
        }
    }
    ts_buffer_free(&errors);
}

/* Takes the first promise, and all that share its tolerance, out of `waiting`. */
static ts_advice gather(ts_promise **waiting, int count, unsigned across, ts_arena *arena) {
    const ts_group *first = waiting[0]->group;
    ts_advice advice = {0};
    memcpy(advice.names, first->names, sizeof advice.names);
    ts_buffer members = {0};
    for (int i = 0; i < (across ? count : 1); i++) {
        if (!waiting[i] || waiting[i]->group->is_integer != first->is_integer ||
            (ts_differing_facets(first->names, waiting[i]->group->names) & ~across)) {
            continue;
        }
        unsigned differing = ts_differing_facets(first->names, waiting[i]->group->names);
        for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
            if (differing >> facet & 1) {
                advice.names[facet] = NULL;
            }
        }
        advice.rate = fmax(advice.rate, waiting[i]->rate);
        advice.standing = waiting[i]->standing ? waiting[i]->standing : advice.standing;
        advice.promise_count++;
        *TS_PUSH(&members, ts_promise *) = waiting[i];
        waiting[i] = NULL;
    }
    advice.promises = ts_buffer_finish(&members, arena);
    return advice;
}

/* Suites that compare with fp64 get two tolerances: one for that, and one for the usual test. Only
 * the second is made where no single line could take an fp64 expected value. */
static void plan_expected(const ts_groups *groups, ts_advice *advice, ts_arena *arena) {
    int against_reference = 0;
    for (int p = 0; p < advice->promise_count; p++) {
        int suite = advice->promises[p]->group->suite;
        against_reference += ts_is_against_reference(&groups->run->manifest->suites[suite]);
    }
    advice->expected = against_reference > 0 ? TS_EXPECTED_CAST : TS_EXPECTED_AS_SWEPT;
    if (against_reference == advice->promise_count && !advice->promises[0]->group->is_integer) {
        ts_advice *usual = TS_TAKE(arena, ts_advice, 1);
        *usual = *advice;
        advice->usual = usual;
        advice->expected = TS_EXPECTED_FP64;
    }
}

static void add_note(ts_words *notes, const char *note) {
    if (ts_name_find(TS_WORD_NAMES(*notes), note) < 0) {
        notes->items[notes->count++] = note;
    }
}

static bool is_measured_elsewhere(const ts_groups *groups, const ts_group *group) {
    for (int g = 0; g < groups->count; g++) {
        const ts_group *other = groups->items[g];
        if (other->suite == group->suite && other->kernel == group->kernel &&
            other->dtype == group->dtype && other->cases + other->sampled > 0) {
            return true;
        }
    }
    return false;
}

/* A kernel may leave out an output, a size or a setting. To leave out a whole dtype of its suite is
 * to leave the question unanswered. */
static void note_unmeasured(ts_calibration *calibration, const ts_group *group, ts_arena *arena) {
    const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
    const char *reason = group->verdicts.worst[TS_UNSUPPORTED].message;
    const char *note = ts_arena_format(
        arena, "%s has no tolerance: %s declined all %s%s%s.",
        ts_join(arena, ", ", group->names, TS_FACET_COUNT),
        group->flags & TS_NO_COMPARISON ? suite->against : "the kernel",
        ts_show_counted(group->uncompared, "case").text,
        reason && *reason ? ". In the first: " : "", reason ? ts_first_line(arena, reason) : "");
    add_note(&calibration->notes, note);
    if (!calibration->unmeasured && !is_measured_elsewhere(&calibration->groups, group)) {
        calibration->unmeasured = note;
    }
}

/* Whether a group gets a promise. If not, a note says why, unless that is obvious. */
static bool deserves_promise(ts_calibration *calibration, const ts_group *group, ts_arena *arena) {
    const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
    const char *kernel = group->names[TS_FACET_KERNEL];
    const char *why = obstacle(suite, &calibration->request.rule);
    if (why) {
        add_note(&calibration->notes,
                 ts_arena_format(arena, "%s is left out: %s.", suite->name, why));
        return false;
    }
    if (strcmp(kernel, suite->against) == 0 && suite->kernels.count > 1) {
        return false; /* it would be compared with itself */
    }
    if (group->sampled > 0) {
        add_note(
            &calibration->notes,
            ts_arena_format(arena,
                            "%s: no tolerance is promised for its cases over %s. They were judged "
                            "on a sample, which says nothing of a whole tensor's largest error.",
                            suite->name, ts_show_bytes((double)suite->sampled_past).text));
    }
    if (group->cases == 0 && group->uncompared > 0) {
        note_unmeasured(calibration, group, arena);
    }
    return group->cases > 0;
}

void ts_plan_advice(ts_calibration *calibration, ts_arena *arena) {
    const ts_groups *groups = &calibration->groups;
    ts_promise **waiting = TS_TAKE(arena, ts_promise *, groups->count);
    int count = 0;
    calibration->notes.items = TS_TAKE(arena, const char *, 2 * groups->count);
    for (int g = 0; g < groups->count; g++) {
        if (deserves_promise(calibration, groups->items[g], arena)) {
            ts_promise *promise = waiting[count++] = TS_ZEROS(arena, ts_promise, 1);
            promise->group = groups->items[g];
            plan_rate(calibration, promise);
            plan_old_rule(calibration, promise);
            plan_reference_errors(calibration, promise);
        }
    }
    calibration->advice = TS_TAKE(arena, ts_advice, count);
    for (int i = 0; i < count; i++) {
        if (waiting[i]) {
            ts_advice *advice = &calibration->advice[calibration->advice_count++];
            *advice = gather(waiting + i, count - i, calibration->request.across, arena);
            plan_expected(groups, advice, arena);
        }
    }
}
