/* What the rest of the code takes for granted of every rule's row. */
#include "analysis/measure/rule_table.h"
#include "tests/support/check.h"

#include <math.h>

TEST(every_row_is_whole) {
    for (int kind = 0; kind < ts_rule_kind_count; kind++) {
        const ts_rule_spec *spec = &ts_rules[kind];
        CHECK(spec->statistic ? !spec->allowance && !spec->add : spec->allowance && spec->add,
              "%s needs either a statistic, or an allowance and an add", spec->name);
        CHECK(spec->statistic || !spec->needs_baseline, "%s needs a statistic", spec->name);
        CHECK(!spec->need || spec->assertions.torch, "%s needs a torch assertion", spec->name);
        ts_metrics zeros = {.nmse = INFINITY};
        bool rests_on_nmse = spec->statistic && isinf(spec->statistic(&zeros).own);
        CHECK(!rests_on_nmse || spec->least_error, "%s needs a least_error", spec->name);
    }
}

TEST(the_named_kinds_are_their_rows) {
    static const char *const names[] = {
        [TS_RULE_ALLCLOSE] = "allclose", [TS_RULE_TORCH] = "torch",
        [TS_RULE_EITHER] = "either",     [TS_RULE_DECOMP] = "decomp",
        [TS_RULE_RATIO] = "ratio",       [TS_RULE_RMSE] = "rmse",
        [TS_RULE_NMSE] = "nmse",         [TS_RULE_BENCHDNN] = "benchdnn"};
    for (int kind = 0; kind < TS_COUNT(names); kind++) {
        assert_string_equal(ts_rules[kind].name, names[kind]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_whole),
        cmocka_unit_test(the_named_kinds_are_their_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
