#include "analysis/tolerance/scope.h"

#include "analysis/summary/phrase.h"

#include <string.h>

static const char other_kernel[] =
    "If the test compares with another kernel, such as eager bf16 code, sweep with `against: "
    "KERNEL`.";

static bool knows_reference_errors(const ts_advice *advice) {
    bool knows = true;
    for (int p = 0; p < advice->promise_count; p++) {
        knows &= advice->promises[p]->knows_reference_errors;
    }
    return knows;
}

static const char *cast_assumption(const ts_advice *advice, ts_arena *arena) {
    if (advice->promises[0]->group->is_integer) {
        return "The reference is assumed to be as accurate as the kernel.";
    }
    return ts_arena_format(arena,
                           "The expected value is a reference computed in f32 or wider, and cast "
                           "to the output's dtype. "
                           "That reference is assumed to be as accurate as the kernel, or %s.",
                           knows_reference_errors(advice)
                               ? "as ordinary f32 code is on these inputs"
                               : ts_arena_format(arena, "within %d f32 ulps of the largest element",
                                                 TS_REFERENCE_ULPS));
}

const char *ts_assumption_sentence(const ts_advice *advice, ts_arena *arena) {
    if (advice->expected == TS_EXPECTED_CAST) {
        return ts_arena_format(arena, "%s %s", cast_assumption(advice, arena), other_kernel);
    }
    if (advice->expected == TS_EXPECTED_FP64) {
        return ts_arena_format(
            arena,
            "The expected value must be in fp64: against an f32 reference cast to the output's "
            "dtype, %s. %s",
            advice->usual->standing == TS_PASSES_ZEROS
                ? "the tolerance would have to pass all zeros"
                : "small elements need a larger atol than this rule allows",
            other_kernel);
    }
    return NULL;
}

const char *ts_brief_assumption(const ts_advice *advice, ts_arena *arena) {
    if (advice->promises[0]->group->is_integer) {
        return cast_assumption(advice, arena);
    }
    return knows_reference_errors(advice)
               ? "Assumes the reference has ordinary f32 accuracy."
               : ts_arena_format(arena, "Assumes a reference within %d f32 ulps.",
                                 TS_REFERENCE_ULPS);
}

static const ts_suite_info *suite_of(const ts_groups *groups, const ts_group *group) {
    return &groups->run->manifest->suites[group->suite];
}

const char *ts_expected_phrase(const ts_groups *groups, const ts_advice *advice, ts_arena *arena) {
    ts_words phrases = {.items = TS_TAKE(arena, const char *, advice->promise_count)};
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_suite_info *suite = suite_of(groups, advice->promises[p]->group);
        const char *phrase = advice->expected == TS_EXPECTED_CAST && ts_is_against_reference(suite)
                                 ? "an f32 reference cast to the output's dtype"
                                 : ts_against_phrase(suite, arena);
        if (ts_name_find(TS_WORD_NAMES(phrases), phrase) < 0) {
            phrases.items[phrases.count++] = phrase;
        }
    }
    return ts_join(arena, ", or ", phrases.items, phrases.count);
}

const char *ts_declined_sentence(const ts_groups *groups, const ts_group *group, ts_arena *arena) {
    if (group->uncompared == 0) {
        return NULL;
    }
    int64_t drawn = group->cases + group->uncompared;
    const char *who =
        group->flags & TS_NO_COMPARISON
            ? ts_arena_format(arena, "The kernel or %s", suite_of(groups, group)->against)
            : "The kernel";
    const char *reason = group->verdicts.worst[TS_UNSUPPORTED].message;
    return ts_arena_format(
        arena, "%s declined %s of the cases (%s of %s), and nothing is promised for those%s%s.",
        who, ts_show_share((double)group->uncompared / (double)drawn).text,
        ts_show_count(group->uncompared).text, ts_show_count(drawn).text,
        reason && *reason ? ". In the first: " : "", reason ? ts_first_line(arena, reason) : "");
}

static const char *dim_range(const char *name, ts_interval range, ts_arena *arena) {
    if (range.high < range.low) {
        return NULL; /* no case has this dim */
    }
    return range.low == range.high
               ? ts_arena_format(arena, "%s %.0f", name, range.low)
               : ts_arena_format(arena, "%s %.0f..%.0f", name, range.low, range.high);
}

/* Only an option of which some value was never taken. */
static const char *option_range(const ts_suite_info *suite, const ts_case_ranges *ranges, int row,
                                ts_arena *arena) {
    ts_interval taken = ranges->options[row];
    ts_interval drawn = ranges->drawn_options[row];
    if (taken.low != taken.high || drawn.low == drawn.high) {
        return NULL;
    }
    ts_words choices = suite->choices[row];
    return ts_arena_format(arena, "%s %s", suite->options.items[row],
                           taken.low >= 0 && taken.low < choices.count
                               ? choices.items[(int)taken.low]
                               : ts_show_real(taken.low).text);
}

const char *ts_promised_shapes(const ts_groups *groups, const ts_group *group, ts_arena *arena) {
    const ts_suite_info *suite = suite_of(groups, group);
    if (!group->ranges) {
        return suite->shapes;
    }
    const char *parts[TS_MAX_DIMS + TS_MAX_OPTIONS] = {0};
    for (int i = 0; i < suite->dims.count; i++) {
        parts[i] = dim_range(suite->dims.items[i], group->ranges->dims[i], arena);
    }
    for (int i = 0; i < suite->options.count; i++) {
        parts[TS_MAX_DIMS + i] = option_range(suite, group->ranges, i, arena);
    }
    return ts_arena_format(arena, "those that the kernel took, within %s",
                           ts_join(arena, ", ", parts, TS_COUNT(parts)));
}

/* The op, or those of its outputs that the group has in every case, if it lacks some. */
static const char *subject_of(const ts_suite_info *suite, const ts_group *group, ts_arena *arena) {
    int covered = 0;
    const char *outputs[TS_MAX_OUTPUTS] = {0};
    for (int i = 0; i < suite->outputs.count; i++) {
        bool is_covered = group->output_cases[i] == group->cases;
        outputs[i] = is_covered ? suite->outputs.items[i] : NULL;
        covered += is_covered;
    }
    if (covered == 0 || covered == suite->outputs.count) {
        return suite->op;
    }
    return ts_arena_format(arena, "%s (%s only)", suite->op,
                           ts_join(arena, ", ", outputs, TS_MAX_OUTPUTS));
}

static bool is_partial(const ts_group *group, int output) {
    return group->output_cases[output] > 0 && group->output_cases[output] < group->cases;
}

bool ts_scope_is_narrowed(const ts_group *group) {
    bool is_narrowed = group->ranges != NULL;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        is_narrowed |= is_partial(group, i);
    }
    return is_narrowed;
}

/* A rate for all of the cases says little of an output that few of them have. */
static void print_partial_outputs(const ts_suite_info *suite, const ts_group *group,
                                  ts_buffer *text) {
    for (int i = 0; i < suite->outputs.count; i++) {
        if (is_partial(group, i)) {
            ts_buffer_print(
                text,
                " Only %s of the %s cases gave %s, so nothing is promised for it; `--by "
                "output` does that.",
                ts_show_count(group->output_cases[i]).text, ts_show_count(group->cases).text,
                suite->outputs.items[i]);
        }
    }
}

static void print_suite_limits(const ts_suite_info *suite, ts_buffer *text) {
    if (suite->sampled_past > 0) {
        ts_buffer_print(text, " It does not hold for cases over %s, which were only sampled.",
                        ts_show_bytes((double)suite->sampled_past).text);
    }
    if (suite->captures > 0) {
        ts_buffer_print(text, " A fresh case is a call picked at random from those that the "
                              "capture sampled. Other data, or other weights, may need more.");
    }
    if (suite->settings.count == 1) {
        ts_buffer_print(text, " Params: %s.", suite->settings.items[0]);
    } else if (suite->settings.count > 1) {
        ts_buffer_print(text,
                        " Params: any that are not named are drawn at random from %d settings.",
                        suite->settings.count);
    }
}

const char *ts_scope_sentence(const ts_groups *groups, const ts_advice *advice,
                              const ts_group *group, ts_arena *arena) {
    const ts_suite_info *suite = suite_of(groups, group);
    bool is_cast = advice->expected == TS_EXPECTED_CAST && ts_is_against_reference(suite);
    ts_buffer text = {0};
    ts_buffer_print(&text, "This holds for %s against %s. Inputs: %s. Shapes: %s.",
                    subject_of(suite, group, arena),
                    is_cast ? "an f32 or fp64 reference" : ts_against_phrase(suite, arena),
                    suite->inputs, ts_promised_shapes(groups, group, arena));
    print_partial_outputs(suite, group, &text);
    print_suite_limits(suite, &text);
    return ts_buffer_finish(&text, arena);
}

ts_words ts_scope_sentences(const ts_groups *groups, const ts_advice *advice, ts_arena *arena) {
    ts_words sentences = {.items = TS_TAKE(arena, const char *, advice->promise_count)};
    for (int p = 0; p < advice->promise_count; p++) {
        const char *sentence = ts_scope_sentence(groups, advice, advice->promises[p]->group, arena);
        if (ts_name_find(TS_WORD_NAMES(sentences), sentence) < 0) {
            sentences.items[sentences.count++] = sentence;
        }
    }
    return sentences;
}
