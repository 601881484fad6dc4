#include "analysis/tolerance/assertion.h"

#include <string.h>

const char *ts_assertion_template(ts_syntax syntax, ts_rule_kind kind) {
    const char *templates[TS_SYNTAX_COUNT] = {[TS_SYNTAX_TORCH] = ts_rules[kind].assertions.torch,
                                              [TS_SYNTAX_NUMPY] = ts_rules[kind].assertions.numpy,
                                              [TS_SYNTAX_GTEST] = ts_rules[kind].assertions.gtest};
    return templates[syntax];
}

static unsigned flags_of(const ts_advice *advice) {
    unsigned flags = 0;
    for (int p = 0; p < advice->promise_count; p++) {
        flags |= advice->promises[p]->group->flags;
    }
    return flags;
}

/* PyTorch compares these only bit for bit. */
static bool has_8_bit_float(const ts_advice *advice) {
    bool found = false;
    for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        found |= (ts_output_dtypes(advice) >> dtype & 1) && ts_formats[dtype].is_float &&
                 ts_formats[dtype].size == 1;
    }
    return found;
}

/* What a template's letters stand for. */
typedef struct tensor_names {
    const char *actual, *expected;
    const char *wide_actual, *wide_expected;
} tensor_names;

static bool takes_fp64(const ts_advice *advice) {
    return advice->expected == TS_EXPECTED_FP64 || ts_rule_needs_baseline(advice->rule.kind);
}

/* numpy's assertions take no bf16, and would work out an f16 allowance in f16. */
static tensor_names names_in(ts_syntax syntax, const ts_advice *advice) {
    bool fp64 = takes_fp64(advice);
    if (syntax == TS_SYNTAX_GTEST) {
        return (tensor_names){.wide_expected = fp64 ? "e_fp64" : "e"};
    }
    if (syntax == TS_SYNTAX_NUMPY) {
        return (tensor_names){.wide_actual = "np.asarray(actual, float)",
                              .wide_expected =
                                  fp64 ? "expected_fp64" : "np.asarray(expected, float)"};
    }
    const char *wide_expected = fp64 ? "expected_fp64" : "expected.double()";
    bool widens = fp64 || has_8_bit_float(advice);
    return (tensor_names){widens ? "actual.double()" : "actual",
                          widens ? wide_expected : "expected", "actual.double()", wide_expected};
}

static const char *letter_text(char letter, const ts_advice *advice, const tensor_names *names,
                               ts_arena *arena) {
    static const char rule_param_letters[] = "ARFL"; /* in the order of ts_rule_param */
    switch (letter) {
    case 'a':
        return names->actual;
    case 'e':
        return names->expected;
    case 'X':
        return names->wide_actual;
    case 'Y':
        return names->wide_expected;
    case 'N':
        return flags_of(advice) & TS_SHARED_NAN ? ", equal_nan=True" : "";
    default: {
        ts_rule_param rule_param =
            (ts_rule_param)(strchr(rule_param_letters, letter) - rule_param_letters);
        return ts_arena_format(arena, "%s",
                               ts_show_real(ts_rule_param_value(&advice->rule, rule_param)).text);
    }
    }
}

static const char *filled(const char *template, const ts_advice *advice, const tensor_names *names,
                          ts_arena *arena) {
    ts_buffer line = {0};
    for (const char *at = template; *at; at++) {
        if (*at == '$') {
            ts_buffer_print(&line, "%s", letter_text(*++at, advice, names, arena));
        } else {
            ts_buffer_append(&line, at, 1);
        }
    }
    return ts_buffer_finish(&line, arena);
}

/* An assertion that subtracts would fail on a NaN or an infinity that is right. So those are
 * compared apart, and the assertion sees the rest. */
static const char *past_nonfinite(ts_syntax syntax, const ts_advice *advice, const char *template,
                                  ts_arena *arena) {
    if (syntax == TS_SYNTAX_GTEST) {
        return ts_arena_format(arena,
                               "if (std::isfinite($Y)) {\n  %s\n} else {\n"
                               "  EXPECT_TRUE(a == $Y || (std::isnan(a) && std::isnan($Y)));\n}",
                               template);
    }
    if (!ts_after(template, "assert ")) {
        return template; /* the library's own function compares them */
    }
    const char *tensors = ts_arena_format(
        arena, "actual, %s%s", ts_rule_needs_baseline(advice->rule.kind) ? "baseline, " : "",
        takes_fp64(advice) ? "expected_fp64" : "expected");
    return ts_arena_format(arena,
                           "finite = $X.isfinite() & $Y.isfinite()\n"
                           "torch.testing.assert_close($X[~finite], $Y[~finite], equal_nan=True)\n"
                           "%s = (t.double().where(finite, 0) for t in (%s))\n%s",
                           tensors, tensors, template);
}

const char *ts_assertion(ts_syntax syntax, const ts_advice *advice, ts_arena *arena) {
    const char *template = ts_assertion_template(syntax, advice->rule.kind);
    if (flags_of(advice) & (TS_SHARED_NAN | TS_SHARED_INFINITY)) {
        template = past_nonfinite(syntax, advice, template, arena);
    }
    tensor_names names = names_in(syntax, advice);
    return filled(template, advice, &names, arena);
}
