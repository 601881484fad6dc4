#include "analysis/measure/rule_check.h"

#include "analysis/measure/rule_table.h"
#include "core/float_bits.h"
#include "core/scalar.h"
#include "core/simd.h"
#include "core/tensor.h"

#include <float.h>
#include <math.h>

ts_rule_check ts_rule_check_start(const ts_rule *rule, ts_dtype dtype, int64_t elements) {
    return (ts_rule_check){.rule = ts_rule_settle(rule, dtype, elements), .dtype = dtype};
}

/* Elements that are not finite have zeros in the tile, and are counted from the tally. */
static inline void count_misses_loop(const ts_rule *rule, bool either, const ts_error_tile *tile,
                                     int64_t *misses) {
    ts_element_limit limit = {rule->atol, rule->rtol, either};
    int64_t count = 0;
    for (int i = 0; i < tile->count; i++) {
        count += ts_misses_limit(limit, tile->magnitude[i], tile->error[i]);
    }
    *misses += count;
}

TS_VECTORISED(count_misses, count_misses_loop,
              (const ts_rule *rule, bool either, const ts_error_tile *tile, int64_t *misses),
              (rule, either, tile, misses))

void ts_add_benchdnn(ts_rule_check *check, const ts_error_tile *tile) {
    double expected[TS_TILE];
    ts_round_run(check->dtype, tile->expected, tile->count, expected);
    for (int i = 0; i < tile->count; i++) {
        double a = tile->actual[i];
        double e = expected[i];
        double diff = fabs(e - a);
        if (!isfinite(diff)) {
            check->unmatched += !ts_same_number(a, e);
            continue;
        }
        check->sum_sq_diff += diff * diff;
        check->sum_sq_expected += e * e;
        if (diff > check->rule.atol &&
            diff / (fabs(e) > FLT_MIN ? fabs(e) : 1) > check->rule.rtol) {
            check->mismatches++;
            check->max_failing_diff = fmax(check->max_failing_diff, diff);
        }
    }
}

/* Whether the tile's maxima alone show that no element misses. An ulp is at most this share of the
 * magnitude, or of the smallest normal number. */
static bool passes_plainly(const ts_rule_check *check, const ts_error_tile *tile) {
    const ts_format *format = &ts_formats[check->dtype];
    double share = tile->sums.max_ulps / (double)(1LL << format->fraction_bits) * (1 + 0x1p-50);
    return tile->sums.max_err <= check->rule.atol ||
           (format->size < sizeof(double) && share <= check->rule.rtol &&
            share * ts_power_of_two(format->min_exponent) <= check->rule.atol);
}

void ts_add_allclose(ts_rule_check *check, const ts_error_tile *tile) {
    if (!passes_plainly(check, tile)) {
        count_misses(&check->rule, false, tile, &check->mismatches);
    }
}

void ts_add_either(ts_rule_check *check, const ts_error_tile *tile) {
    if (!passes_plainly(check, tile)) {
        count_misses(&check->rule, true, tile, &check->mismatches);
    }
}

void ts_rule_check_add(ts_rule_check *check, const ts_error_tile *tile) {
    if (ts_rules[check->rule.kind].add) {
        ts_rules[check->rule.kind].add(check, tile);
    }
}

bool ts_rule_element_limit(const ts_rule *rule, const ts_tensor *output, ts_element_limit *limit) {
    const ts_rule_spec *spec = &ts_rules[rule->kind];
    ts_rule settled = ts_rule_settle(rule, output->dtype, ts_tensor_count(output));
    *limit = spec->add ? (ts_element_limit){settled.atol, settled.rtol, spec->add == ts_add_either}
                       : (ts_element_limit){INFINITY};
    return !spec->add || spec->add == ts_add_allclose || spec->add == ts_add_either;
}

void ts_rule_check_merge(ts_rule_check *check, const ts_rule_check *later) {
    check->mismatches += later->mismatches;
    check->unmatched += later->unmatched;
    check->max_failing_diff = fmax(check->max_failing_diff, later->max_failing_diff);
    check->sum_sq_diff += later->sum_sq_diff;
    check->sum_sq_expected += later->sum_sq_expected;
}

ts_rule_outcome ts_finish_benchdnn(const ts_rule_check *check) {
    bool close_in_norm =
        sqrt(check->sum_sq_diff) <= check->rule.limit * sqrt(check->sum_sq_expected);
    bool forgiven = (double)check->mismatches <= check->rule.allow && close_in_norm;
    return (ts_rule_outcome){check->unmatched == 0 && (check->mismatches == 0 || forgiven),
                             check->mismatches + check->unmatched, check->max_failing_diff};
}

static ts_rule_outcome finish_elementwise(const ts_rule_check *check, const ts_tally *tally,
                                          int64_t elements) {
    int64_t hopeless =
        tally->unmatched + (ts_rules[check->rule.kind].fails_shared_nan ? tally->shared_nans : 0);
    double allowed = check->rule.allow * (check->rule.allow < 1 ? (double)elements : 1);
    return (ts_rule_outcome){hopeless == 0 && (double)check->mismatches <= allowed,
                             check->mismatches + hopeless, tally->sums.max_err};
}

static ts_rule_outcome finish_whole_output(const ts_rule *rule, const ts_metrics *metrics) {
    ts_statistic error = ts_rules[rule->kind].statistic(metrics);
    bool pass =
        ts_rule_needs_baseline(rule->kind)
            ? metrics->nonfinite == 0 && error.own <= rule->factor * error.baseline + rule->atol
            : metrics->unmatched == 0 && error.own <= rule->limit;
    return (ts_rule_outcome){pass, !pass, error.own};
}

ts_rule_outcome ts_rule_check_finish(const ts_rule_check *check, const ts_tally *tally,
                                     const ts_metrics *metrics) {
    const ts_rule_spec *spec = &ts_rules[check->rule.kind];
    if (spec->finish) {
        return spec->finish(check);
    }
    return spec->statistic ? finish_whole_output(&check->rule, metrics)
                           : finish_elementwise(check, tally, metrics->elements);
}
