#include "analysis/summary/summary.h"

#include "analysis/stats/binomial.h"
#include "analysis/store/param_groups.h"

#include <math.h>

const char *const ts_measure_names[TS_MEASURE_COUNT] = {[TS_MAX_ABS_ERR] = "max_abs_err",
                                                        [TS_RMS_ERR] = "rms_err",
                                                        [TS_MAX_ULP_ERR] = "max_ulp_err",
                                                        [TS_REL_L2] = "rel_l2"};

typedef struct summing {
    const ts_run_file *run;
    const ts_manifest *manifest;
    ts_arena *arena;
    ts_kernel_summary ***slots;  /* for each suite, by kernel, dtype and params */
    ts_setting_groups *settings; /* for each suite */
    int64_t cases;
    ts_record_visitor also;
    void *context;
} summing;

static int slot_count(const summing *sums, int suite) {
    return ts_setting_slot_count(&sums->settings[suite], &sums->manifest->suites[suite]);
}

static ts_kernel_summary *slot_of(summing *sums, const ts_record *record, int kernel) {
    const ts_setting_groups *settings = &sums->settings[record->suite];
    int group = settings->of_setting[record->setting];
    int row = ts_setting_slot(settings, kernel, record->dtype, group);
    ts_kernel_summary **slot = &sums->slots[record->suite][row];
    if (*slot) {
        return *slot;
    }
    int output_count = sums->manifest->suites[record->suite].outputs.count;
    ts_kernel_summary *made = TS_TAKE(sums->arena, ts_kernel_summary, 1);
    *made = (ts_kernel_summary){.suite = record->suite,
                                .kernel = kernel,
                                .dtype = record->dtype,
                                .params = settings->names[group],
                                .outputs = TS_ZEROS(sums->arena, ts_output_summary, output_count)};
    for (int i = 0; i < output_count && sums->manifest->origin_count > 1; i++) {
        made->outputs[i].origins =
            TS_ZEROS(sums->arena, ts_origin_sums, sums->manifest->origin_count);
    }
    return *slot = made;
}

static void add_to_origin(ts_origin_sums *sums, const ts_result *result) {
    sums->cases += result->verdict != TS_UNSUPPORTED;
    sums->findings += ts_verdict_is_finding(result->verdict, false);
    if (ts_verdict_is_measured(result->verdict) && isnormal(result->metrics.rel_l2)) {
        double value = logf(result->metrics.rel_l2);
        double step = value - sums->mean;
        sums->count += 1;
        sums->mean += step / sums->count;
        sums->squares += step * (value - sums->mean);
    }
}

static void add_output(const summing *sums, ts_output_summary *output, const ts_record *record,
                       const ts_result *result) {
    ts_arena *arena = sums->arena;
    ts_verdict_count_add(&output->verdicts, record, result, arena);
    if (output->origins) {
        add_to_origin(&output->origins[record->origin], result);
    }
    if (!ts_verdict_is_measured(result->verdict)) {
        return;
    }
    const ts_metrics *metrics = &result->metrics;
    ts_sketch_add(&output->measures[TS_MAX_ABS_ERR], metrics->max_abs_err, arena);
    ts_sketch_add(&output->measures[TS_RMS_ERR], metrics->rms_err, arena);
    ts_sketch_add(&output->measures[TS_MAX_ULP_ERR], metrics->max_ulp_err, arena);
    ts_sketch_add(&output->measures[TS_REL_L2], metrics->rel_l2, arena);
    output->exact_share_sum += isnan(metrics->exact_share) ? 1 : metrics->exact_share;
    if (metrics->max_abs_err > output->largest.max_abs_err) {
        ts_run_file_fill(sums->run, TS_EXAMPLE_PARTS);
        output->largest = ts_example_of(record, result, arena);
    }
}

static void add_rule(const summing *sums, ts_kernel_summary *kernel, int rule,
                     const ts_record *record, ts_answer answer) {
    const ts_result *failure = NULL;
    bool applied = false;
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        if (!ts_result_is_compared(result)) {
            continue;
        }
        bool failed = ts_result_fails_rule(result, rule);
        ts_rule_count *count = &kernel->outputs[result->output].rules[rule];
        count->cases++;
        count->failures += failed;
        applied = true;
        failure = failed && !failure ? result : failure;
    }
    kernel->rules[rule].cases += applied;
    if (failure && kernel->rules[rule].failures++ == 0) {
        ts_run_file_fill(sums->run, TS_EXAMPLE_PARTS);
        kernel->first_failures[rule] = ts_example_of(record, failure, sums->arena);
    }
}

static void add_answer(summing *sums, const ts_record *record, ts_answer answer) {
    ts_kernel_summary *kernel = slot_of(sums, record, answer.kernel);
    const ts_result *worst = ts_answer_worst(answer);
    ts_verdict_count_add(&kernel->verdicts, record, worst, sums->arena);
    if (ts_verdict_is_measured(worst->verdict)) {
        ts_sketch_add(&kernel->seconds, worst->seconds, sums->arena);
    }
    ts_sketch_add(&kernel->quantisation_error, record->quantisation_error, sums->arena);
    unsigned flags = 0;
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        add_output(sums, &kernel->outputs[result->output], record, result);
        if ((result->flags & TS_NONDETERMINISTIC) && !kernel->first_nondeterministic.present) {
            kernel->first_nondeterministic = ts_example_of(record, result, sums->arena);
        }
        flags |= result->flags;
    }
    kernel->is_estimated |= (flags & TS_ESTIMATED_SCALE) != 0;
    kernel->nondeterministic += (flags & TS_NONDETERMINISTIC) != 0;
    kernel->sampled += (flags & TS_SAMPLED) != 0;
    kernel->did_not_repeat += (flags & TS_DID_NOT_REPEAT) != 0;
    for (int rule = 0; rule < sums->manifest->suites[record->suite].rule_count; rule++) {
        add_rule(sums, kernel, rule, record, answer);
    }
}

static bool add_record(void *context, const ts_record *record, ts_error *error) {
    summing *sums = context;
    sums->cases++;
    for (int i = 0; i < record->result_count; i++) {
        if (record->results[i].verdict != TS_OK || record->results[i].flags) {
            ts_run_file_fill(sums->run, TS_EXAMPLE_PARTS);
        }
    }
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        add_answer(sums, record, answer);
    }
    return !sums->also || sums->also(sums->context, record, error);
}

/* Chan's rule for joining two sets of Welford's sums. A negative sign takes `b` out of `a`. */
static ts_origin_sums joined(ts_origin_sums a, ts_origin_sums b, int sign) {
    ts_origin_sums sum = {a.cases + sign * b.cases, a.findings + sign * b.findings,
                          a.count + sign * b.count};
    if (sum.count > 0) {
        double step = b.mean - a.mean;
        sum.mean = a.mean + step * sign * b.count / sum.count;
        sum.squares = a.squares + sign * (b.squares + step * step * a.count * b.count / sum.count);
    }
    return sum;
}

/* Thousands of hosts and outputs may be tested, so the thresholds are far out: chance passes each
 * about once in a billion. */
static bool stands_apart(ts_origin_sums own, ts_origin_sums rest) {
    const double least_ratio = 1.1;
    const double least_z = 6;
    const double least_count = 30;
    if (own.findings > 0 && rest.cases > 0) {
        double share = (double)own.cases / (double)(own.cases + rest.cases);
        if (ts_binomial_at_least(own.findings, own.findings + rest.findings, share) < 1e-9) {
            return true;
        }
    }
    if (own.count < least_count || rest.count < least_count) {
        return false;
    }
    double variance = (own.squares + rest.squares) / (own.count + rest.count - 2);
    double gap = own.mean - rest.mean;
    return gap > log(least_ratio) &&
           gap > least_z * sqrt(fmax(variance, 0) * (1 / own.count + 1 / rest.count));
}

static void find_outliers(const ts_kernel_summary *kernel, int output, int origin_count,
                          ts_outlier *by_origin) {
    const ts_origin_sums *origins = kernel->outputs[output].origins;
    ts_origin_sums all = {0};
    for (int o = 0; o < origin_count; o++) {
        all = joined(all, origins[o], +1);
    }
    for (int o = 0; o < origin_count; o++) {
        ts_origin_sums own = origins[o];
        ts_origin_sums rest = joined(all, own, -1);
        double ratio = own.count > 0 && rest.count > 0 ? exp(own.mean - rest.mean) : 1;
        if ((!by_origin[o].where || ratio > by_origin[o].error_ratio) && stands_apart(own, rest)) {
            by_origin[o] = (ts_outlier){o,         kernel,        output,    ratio, own.findings,
                                        own.cases, rest.findings, rest.cases};
        }
    }
}

static void list_outliers(const ts_manifest *manifest, ts_arena *arena, ts_summary *summary) {
    summary->outliers = TS_ZEROS(arena, ts_outlier, manifest->origin_count);
    for (int k = 0; k < summary->kernel_count && manifest->origin_count > 1; k++) {
        const ts_kernel_summary *kernel = summary->kernels[k];
        for (int output = 0; output < manifest->suites[kernel->suite].outputs.count; output++) {
            find_outliers(kernel, output, manifest->origin_count, summary->outliers);
        }
    }
    for (int o = 0; o < manifest->origin_count; o++) {
        if (summary->outliers[o].where) {
            summary->outliers[summary->outlier_count++] = summary->outliers[o];
        }
    }
}

static void add_up(ts_summary *summary) {
    for (int k = 0; k < summary->kernel_count; k++) {
        const ts_kernel_summary *kernel = summary->kernels[k];
        summary->calls.cases += kernel->verdicts.cases;
        summary->calls.reasons[TS_FAR_OFF] += kernel->verdicts.reasons[TS_FAR_OFF];
        summary->calls.wrong_baselines += kernel->verdicts.wrong_baselines;
        for (int verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
            summary->calls.counts[verdict] += kernel->verdicts.counts[verdict];
        }
        for (int rule = 0; rule < TS_MAX_RULES; rule++) {
            summary->broken_rules += kernel->rules[rule].failures;
        }
    }
}

bool ts_summarise(ts_run_file *run, ts_words by, ts_record_visitor also, void *context,
                  ts_arena *arena, ts_summary *summary, ts_error *error) {
    const ts_manifest *manifest = run->manifest;
    summing sums = {
        .run = run, .manifest = manifest, .arena = arena, .also = also, .context = context};
    sums.slots = TS_TAKE(arena, ts_kernel_summary **, manifest->suite_count);
    sums.settings = ts_group_settings(manifest, by, arena);
    for (int s = 0; s < manifest->suite_count; s++) {
        sums.slots[s] = TS_ZEROS(arena, ts_kernel_summary *, slot_count(&sums, s));
    }
    unsigned parts = TS_PART_ERRORS | TS_PART_RELATIVE | TS_PART_TIMES | TS_PART_RULES |
                     (also ? TS_PART_SHAPES : 0);
    if (!ts_run_file_walk(run, parts, add_record, &sums, error)) {
        return false;
    }
    ts_buffer kernels = {0};
    for (int s = 0; s < manifest->suite_count; s++) {
        for (int i = 0; i < slot_count(&sums, s); i++) {
            if (sums.slots[s][i]) {
                *TS_PUSH(&kernels, ts_kernel_summary *) = sums.slots[s][i];
            }
        }
    }
    *summary = (ts_summary){sums.cases, (int)TS_LENGTH(&kernels, ts_kernel_summary *)};
    summary->kernels = ts_buffer_finish(&kernels, arena);
    add_up(summary);
    list_outliers(manifest, arena, summary);
    return true;
}

double ts_mean_exact_share(const ts_output_summary *output) {
    return output->exact_share_sum / (double)ts_measured_count(&output->verdicts);
}

const ts_example *ts_largest_error(const ts_suite_info *suite, const ts_kernel_summary *kernel) {
    const ts_example *largest = &kernel->outputs[0].largest;
    for (int row = 1; row < suite->outputs.count; row++) {
        if (kernel->outputs[row].largest.max_abs_err > largest->max_abs_err) {
            largest = &kernel->outputs[row].largest;
        }
    }
    return largest;
}
