#include "fuzz/search/gaps.h"

#include "cases/config/custom_op.h"

#include <math.h>

const char *ts_why_unmeasured(const ts_search_state *search_state, int target, ts_arena *arena) {
    const ts_coverage *done = &search_state->targets[target].coverage;
    const ts_kernel_set *kernel_set = &ts_target_suite(search_state, target)->kernel_set;
    int64_t answered = done->cases - done->verdicts[TS_UNSUPPORTED];
    if (done->cases == 0) {
        return "the run ended before its first case";
    }
    if (answered == 0) {
        return ts_arena_format(arena, "every case was declined: %.*s",
                               (int)strcspn(done->refusal, "\n"), done->refusal);
    }
    if (answered == done->verdicts[TS_UNJUDGED]) {
        return "no case that was answered has a bound";
    }
    int64_t passed =
        done->verdicts[TS_OK] + done->verdicts[TS_IMPRECISE] + done->verdicts[TS_SUSPECT];
    if (kernel_set->rule_count > 0 && passed > 0 && done->compared == 0) {
        return ts_arena_format(arena, "no rule was tried, since %s gave no output to compare with",
                               kernel_set->against);
    }
    return NULL;
}

static const char *cause_of_no_variety(const ts_suite *suite, const ts_target *target, int option) {
    const ts_op *op = suite->kernel_set.op;
    const ts_option_spec *spec = &op->options[option];
    if (target->steering.tried[TS_SETS_OPTION + option] > 0) {
        return "every case with another value was declined";
    }
    if (suite->capture_count == 0 && (spec->kind == TS_CHOICE || spec->unusual_count > 0)) {
        return "no case with another value has been drawn yet";
    }
    return suite->capture_count == 0 && ts_custom_of(op)
               ? "list its `values` in the op's declaration, or in the suite's `options`"
               : "list its values in the suite's `options`";
}

const char *ts_why_unvaried(const ts_search_state *search_state, int row, int option,
                            ts_arena *arena) {
    const ts_suite *suite = ts_target_suite(search_state, row);
    const ts_target *target = &search_state->targets[row];
    const ts_op *op = suite->kernel_set.op;
    const ts_option_spec *spec = &op->options[option];
    bool follows_a_dim = ts_name_find(TS_ALL_NAMES(op->dims), spec->name) >= 0;
    if (follows_a_dim || spec->is_convention || suite->options[option].count > 0 ||
        target->steering.answered[TS_SETS_OPTION + option] > 0 ||
        target->coverage.cases == target->coverage.verdicts[TS_UNSUPPORTED]) {
        return NULL;
    }
    return ts_arena_format(arena, "%s was never varied from %s: %s", spec->name,
                           isnan(spec->usual) ? "its default"
                                              : ts_option_show(spec, spec->usual).text,
                           cause_of_no_variety(suite, target, option));
}
