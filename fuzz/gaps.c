#include "fuzz/gaps.h"

#include "sweep/custom/declaration.h"

#include <math.h>

const char *ts_why_unmeasured(const ts_ledger *ledger, int lane, ts_arena *arena) {
    const ts_coverage *done = &ledger->lanes[lane].coverage;
    const ts_lineup *lineup = &ts_lane_suite(ledger, lane)->lineup;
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
    int64_t passed = done->verdicts[TS_OK] + done->verdicts[TS_SUSPECT];
    if (lineup->rule_count > 0 && passed > 0 && done->compared == 0) {
        return ts_arena_format(arena, "no rule was tried, since %s gave no output to compare with",
                               lineup->against);
    }
    return NULL;
}

static const char *cause_of_no_variety(const ts_suite *suite, const ts_lane *lane, int option) {
    const ts_op *op = suite->lineup.op;
    const ts_option_spec *spec = &op->options[option];
    if (lane->steering.tried[TS_SETS_OPTION + option] > 0) {
        return "every case with another value was declined";
    }
    if (suite->capture_count == 0 && (spec->kind == TS_CHOICE || spec->unusual_count > 0)) {
        return "no case with another value has been drawn yet";
    }
    return suite->capture_count == 0 && ts_custom_of(op)
               ? "list its `values` in the op's declaration, or in the suite's `options`"
               : "list its values in the suite's `options`";
}

const char *ts_why_unvaried(const ts_ledger *ledger, int row, int option, ts_arena *arena) {
    const ts_suite *suite = ts_lane_suite(ledger, row);
    const ts_lane *lane = &ledger->lanes[row];
    const ts_op *op = suite->lineup.op;
    const ts_option_spec *spec = &op->options[option];
    bool follows_a_dim = ts_name_find(TS_ALL_NAMES(op->dims), spec->name) >= 0;
    if (follows_a_dim || suite->options[option].count > 0 ||
        lane->steering.answered[TS_SETS_OPTION + option] > 0 ||
        lane->coverage.cases == lane->coverage.verdicts[TS_UNSUPPORTED]) {
        return NULL;
    }
    return ts_arena_format(arena, "%s was never varied from %s: %s", spec->name,
                           isnan(spec->usual) ? "its default"
                                              : ts_option_show(spec, spec->usual).text,
                           cause_of_no_variety(suite, lane, option));
}
