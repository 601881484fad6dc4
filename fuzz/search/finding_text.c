#include "fuzz/search/finding_text.h"

#include <math.h>
#include <stdio.h>

enum {
    FEWEST_DIGITS = 5,
    MOST_DIGITS = 17
};

/* Enough to show where the two part, and two more. */
static int digits_to_tell(double a, double b) {
    double share = fabs(a - b) / fmax(fabs(a), fabs(b));
    return share > 0 ? (int)fmin(fmax(3 - log10(share), FEWEST_DIGITS), MOST_DIGITS)
                     : FEWEST_DIGITS;
}

static const char *show_value(double value, int digits, ts_arena *arena) {
    return isnan(value) ? "NaN" : ts_arena_format(arena, "%.*g", digits, value);
}

static const char *worst_element(const ts_failure *seen, ts_arena *arena) {
    ts_problem problem;
    ts_problem_shape(&problem, &seen->fuzz_case.recipe.spec);
    const ts_tensor *output = &problem.outputs[seen->signature.output];
    const ts_tensor *form = problem.op->is_made ? &seen->outputs[seen->signature.output] : output;
    const char *place = form->rank > 0 ? ts_show_place(arena, form, seen->index) : "";
    int digits = digits_to_tell(seen->actual, seen->expected);
    if (seen->signature.reason == TS_UNWRITTEN) {
        return ts_arena_format(arena, "part of %s is never written", output->name);
    }
    if (isnan(seen->actual) && isnan(seen->expected)) {
        return ts_arena_format(arena, "%s%s is NaN on both sides", output->name, place);
    }
    return ts_arena_format(arena, "%s%s is %s, not %s", output->name, place,
                           show_value(seen->actual, digits, arena),
                           show_value(seen->expected, digits, arena));
}

const char *ts_finding_summary(const ts_search_state *search_state, const ts_finding *finding,
                               ts_arena *arena) {
    const ts_failure *seen = &finding->failure;
    const ts_signature *signature = &seen->signature;
    const ts_kernel_set *kernel_set = &ts_target_suite(search_state, finding->target)->kernel_set;
    if (!ts_verdict_is_measured(signature->verdict)) {
        return ts_arena_format(arena, "%s%s%.*s", ts_verdicts[signature->verdict].meaning,
                               seen->message[0] ? ": " : "", (int)strcspn(seen->message, "\n"),
                               seen->message);
    }
    const char *what = ts_signature_strays(signature) || seen->index < 0
                           ? ts_reasons[signature->reason].meaning
                           : worst_element(seen, arena);
    if (signature->rule == TS_NO_RULE) {
        return what;
    }
    return ts_arena_format(arena, "%s, which breaks the rule %s. %s", what,
                           ts_rule_show(&kernel_set->rules[signature->rule], arena),
                           ts_blames[seen->blame].meaning);
}

const char *ts_finding_repeats(const ts_finding *finding, ts_arena *arena) {
    const ts_reruns *r = &finding->repeats;
    if (r->runs == 0) {
        return NULL;
    }
    const char *after = r->runs_after == 0
                            ? ""
                            : ts_arena_format(arena, ", and %d of %d after the case before it",
                                              r->failures_after, r->runs_after);
    const char *meaning = ": it may be a race";
    if (r->failures == r->runs) {
        meaning = "";
    } else if (!r->at_first_call && r->failures == r->runs - 1) {
        meaning = ": never a worker's first call, so the kernel keeps something between calls";
    } else if (r->failures == 0 && r->runs_after > 0 && r->failures_after == r->runs_after) {
        meaning = ": it depends on what ran before";
    }
    return ts_arena_format(arena, "fails %d of %d reruns in a fresh worker%s%s", r->failures,
                           r->runs, after, meaning);
}

bool ts_finding_needs_predecessor(const ts_finding *finding) {
    const ts_reruns *r = &finding->repeats;
    return finding->failure.has_predecessor && r->runs > 0 && r->failures == 0;
}
