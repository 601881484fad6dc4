#include "analysis/tolerance/snippet_lines.h"

#include "analysis/tolerance/explain.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* $A, $R, $F and $L are the rule's parameters, and $N is equal_nan where it is needed. */
static const struct {
    ts_syntax syntax;
    ts_rule_kind kind;
    const char *text;
} assertions[] = {
    {TS_SYNTAX_TORCH, TS_RULE_ALLCLOSE,
     "torch.testing.assert_close(actual, expected, atol=$A, rtol=$R$N)"},
    {TS_SYNTAX_TORCH, TS_RULE_EITHER,
     "assert ((actual.double() - expected.double()).abs() <= ($R * expected.double().abs())"
     ".clamp(min=$A)).all()"},
    {TS_SYNTAX_TORCH, TS_RULE_DECOMP,
     "assert (actual - reference).abs().max() <= (baseline - reference).abs().max() + $A"},
    {TS_SYNTAX_TORCH, TS_RULE_RATIO,
     "assert (actual - reference).abs().max() <= $F * (baseline - reference).abs().max() + $A"},
    {TS_SYNTAX_TORCH, TS_RULE_RMSE,
     "assert (actual - reference).square().mean().sqrt() <= $F * (baseline - reference).square()"
     ".mean().sqrt() + $A"},
    {TS_SYNTAX_TORCH, TS_RULE_NMSE,
     "assert (actual.double() - expected.double()).square().sum() <= $L * actual.double().square()"
     ".sum()"},
    {TS_SYNTAX_NUMPY, TS_RULE_ALLCLOSE,
     "np.testing.assert_allclose(actual, desired, atol=$A, rtol=$R)"},
    {TS_SYNTAX_GTEST, TS_RULE_ALLCLOSE, "EXPECT_NEAR(a, e, $A + $R * std::abs(e));"},
    {TS_SYNTAX_GTEST, TS_RULE_EITHER, "EXPECT_NEAR(a, e, std::fmax($A, $R * std::abs(e)));"},
};

const char *ts_assertion_template(ts_syntax syntax, ts_rule_kind kind) {
    kind = kind == TS_RULE_TORCH ? TS_RULE_ALLCLOSE : kind;
    for (int i = 0; i < TS_COUNT(assertions); i++) {
        if (assertions[i].syntax == syntax && assertions[i].kind == kind) {
            return assertions[i].text;
        }
    }
    return NULL;
}

static unsigned flags_of(const ts_advice *advice) {
    unsigned flags = 0;
    for (int p = 0; p < advice->promise_count; p++) {
        flags |= advice->promises[p]->group->flags;
    }
    return flags;
}

/* An assertion that subtracts would fail on a NaN or an infinity that is right. So those are
 * compared apart, and the assertion sees the rest. */
static const char *past_nonfinite(ts_syntax syntax, ts_rule_kind kind, const char *assertion,
                                  ts_arena *arena) {
    if (syntax == TS_SYNTAX_GTEST) {
        return ts_arena_format(arena,
                               "if (std::isfinite(e)) {\n  %s\n} else {\n"
                               "  EXPECT_TRUE(a == e || (std::isnan(a) && std::isnan(e)));\n}",
                               assertion);
    }
    if (!ts_after(assertion, "assert ")) {
        return assertion; /* the library's own function compares them */
    }
    bool weighs = ts_rule_needs_baseline(kind);
    const char *other = weighs ? "reference" : "expected";
    const char *tensors = weighs ? "actual, baseline, reference" : "actual, expected";
    return ts_arena_format(
        arena,
        "finite = actual.isfinite() & %s.isfinite()\n"
        "torch.testing.assert_close(actual[~finite], %s[~finite].to(actual.dtype), "
        "equal_nan=True)\n%s = (t.where(finite, 0) for t in (%s))\n%s",
        other, other, tensors, tensors, assertion);
}

const char *ts_assertion(ts_syntax syntax, const ts_advice *advice, ts_arena *arena) {
    static const char letters[] = "ARFL"; /* in the order of ts_knob */
    unsigned flags = flags_of(advice);
    ts_buffer line = {0};
    for (const char *at = ts_assertion_template(syntax, advice->rule.kind); *at; at++) {
        if (*at != '$') {
            ts_buffer_append(&line, at, 1);
        } else if (*++at == 'N') {
            ts_buffer_print(&line, "%s", flags & TS_SHARED_NAN ? ", equal_nan=True" : "");
        } else {
            ts_knob knob = (ts_knob)(strchr(letters, *at) - letters);
            ts_buffer_print(&line, "%s", ts_show_real(ts_knob_value(&advice->rule, knob)).text);
        }
    }
    const char *assertion = ts_buffer_finish(&line, arena);
    return flags & (TS_SHARED_NAN | TS_SHARED_INFINITY)
               ? past_nonfinite(syntax, advice->rule.kind, assertion, arena)
               : assertion;
}

/* With a point, or C would read an int and YAML 1.1 a string. */
static ts_shown show_float(double value) {
    ts_shown plain = ts_show_real(value);
    ts_shown shown = plain;
    if (!strchr(plain.text, '.')) {
        int digits = (int)strcspn(plain.text, "e");
        snprintf(shown.text, sizeof shown.text, "%.*s.0%.8s", digits % 24, plain.text,
                 plain.text + digits);
    }
    return shown;
}

/* What PyTorch calls the ops that it decomposes. */
static const struct {
    const char *op, *overload;
} aten_names[] = {
    {"batch_norm", "native_batch_norm.default"},
    {"batch_norm_backward", "native_batch_norm_backward.default"},
    {"var_mean", "var_mean.correction"},
    {"softmax", "_softmax.default"},
    {"log_softmax", "_log_softmax.default"},
    {"softmax_backward", "_softmax_backward_data.default"},
    {"matmul", "matmul.default"},
    {"scaled_matmul", "_scaled_mm.default"},
    {"sdpa", "scaled_dot_product_attention.default"},
    {"sdpa_backward", "_scaled_dot_product_flash_attention_backward.default"},
    {"layer_norm", "native_layer_norm.default"},
    {"layer_norm_backward", "native_layer_norm_backward.default"},
    {"rms_norm", "rms_norm.default"},
    {"rms_norm_backward", "_fused_rms_norm_backward.default"},
    {"group_norm", "native_group_norm.default"},
    {"group_norm_backward", "native_group_norm_backward.default"},
    {"sum", "sum.dim_IntList"},
    {"cross_entropy", "cross_entropy_loss.default"},
    {"cross_entropy_backward", "_log_softmax_backward_data.default"},
};

const char *ts_decomp_rows(const ts_manifest *manifest, const ts_advice *advice, ts_arena *arena) {
    ts_words rows = {.items = TS_TAKE(arena, const char *, advice->promise_count)};
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_group *group = advice->promises[p]->group;
        const char *op = manifest->suites[group->suite].op;
        int known = ts_name_find(TS_ALL_NAMES(aten_names), op);
        const char *key =
            known >= 0 ? ts_arena_format(arena, "torch.ops.aten.%s", aten_names[known].overload)
                       : ts_arena_format(arena, "getattr(torch.ops.aten, %s).default",
                                         ts_quoted_text(arena, op));
        const char *row =
            ts_arena_format(arena, "(torch.%s, %s): %s,", ts_formats[group->dtype].torch_name, key,
                            ts_show_real(advice->rule.atol).text);
        if (ts_name_find(TS_WORD_NAMES(rows), row) < 0) {
            rows.items[rows.count++] = row;
        }
    }
    return ts_join(arena, "\n", rows.items, rows.count);
}

static void rules_by_dtype(const ts_advice *const *family, int count,
                           const ts_rule *rules[TS_DTYPE_COUNT]) {
    for (int a = 0; a < count; a++) {
        for (int p = 0; p < family[a]->promise_count; p++) {
            rules[family[a]->promises[p]->group->dtype] = &family[a]->rule;
        }
    }
}

const char *ts_opinfo_override(const ts_advice *const *family, int count, ts_arena *arena) {
    const ts_rule *rules[TS_DTYPE_COUNT] = {0};
    const char *entries[TS_DTYPE_COUNT] = {0};
    rules_by_dtype(family, count, rules);
    for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        if (rules[dtype]) {
            entries[dtype] =
                ts_arena_format(arena, "torch.%s: tol(%s)", ts_formats[dtype].torch_name,
                                ts_rule_parameters(rules[dtype], arena));
        }
    }
    return ts_arena_format(arena, "toleranceOverride({%s})",
                           ts_join(arena, ", ", entries, TS_DTYPE_COUNT));
}

const char *ts_jax_dicts(const ts_advice *const *family, int count, ts_arena *arena) {
    const ts_rule *rules[TS_DTYPE_COUNT] = {0};
    const char *lines[2];
    rules_by_dtype(family, count, rules);
    for (ts_knob knob = TS_KNOB_ATOL; knob <= TS_KNOB_RTOL; knob++) {
        const char *entries[TS_DTYPE_COUNT] = {0};
        for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
            if (rules[dtype]) {
                entries[dtype] =
                    ts_arena_format(arena, "jnp.%s: %s", ts_formats[dtype].torch_name,
                                    ts_show_real(ts_knob_value(rules[dtype], knob)).text);
            }
        }
        lines[knob] = ts_arena_format(arena, "%s = {%s}", ts_knob_names[knob],
                                      ts_join(arena, ", ", entries, TS_DTYPE_COUNT));
    }
    const char *caveat =
        "# The keys are the cases' dtypes. If this output has another, pass one entry.\n";
    return ts_arena_format(arena, "%s%s", family[0]->names[TS_FACET_OUTPUT] ? caveat : "",
                           ts_join(arena, "\n", lines, TS_COUNT(lines)));
}

/* Capitals and digits, with one underscore for each run of anything else, and one at the end. */
static const char *macro_words(const char *text, ts_arena *arena) {
    ts_buffer words = {0};
    for (const char *at = ts_arena_format(arena, "TOL %s ", text); *at; at++) {
        if (*at >= 'a' && *at <= 'z') {
            ts_buffer_print(&words, "%c", *at - 'a' + 'A');
        } else if ((*at >= 'A' && *at <= 'Z') || (*at >= '0' && *at <= '9')) {
            ts_buffer_append(&words, at, 1);
        } else if (words.size > 0 && words.data[words.size - 1] != '_') {
            ts_buffer_print(&words, "_");
        }
    }
    return ts_buffer_finish(&words, arena);
}

const char *ts_c_defines(const ts_advice *advice, ts_buffer *taken, ts_arena *arena) {
    const char *stem = macro_words(ts_join(arena, " ", advice->names, TS_FACET_COUNT), arena);
    ts_names others = TS_NAMES(TS_ITEMS(taken, const char *), (int)TS_LENGTH(taken, const char *));
    const char *prefix = stem;
    for (int copy = 2; ts_name_find(others, prefix) >= 0; copy++) {
        prefix = ts_arena_format(arena, "%s%d_", stem, copy);
    }
    *TS_PUSH(taken, const char *) = prefix;
    static const char *const suffixes[TS_KNOB_SCALE] = {"ATOL", "RTOL", "FACTOR", "LIMIT"};
    const char *lines[TS_KNOB_SCALE] = {0};
    for (ts_knob knob = 0; knob < TS_KNOB_SCALE; knob++) {
        if (ts_rule_has_knob(advice->rule.kind, knob)) {
            lines[knob] = ts_arena_format(arena, "#define %s%s %s", prefix, suffixes[knob],
                                          show_float(ts_knob_value(&advice->rule, knob)).text);
        }
    }
    return ts_join(arena, "\n", lines, TS_KNOB_SCALE);
}

const char *ts_yaml_entry(const ts_calibration *calibration, const ts_advice *advice,
                          ts_arena *arena) {
    ts_buffer text = {0};
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_promise *promise = advice->promises[p];
        const ts_group *group = promise->group;
        const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
        for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
            if (group->names[facet]) {
                ts_buffer_print(&text, "%s  %s %s: %s", text.size ? "\n" : "", facet ? " " : "-",
                                ts_facet_names[facet], ts_quoted_text(arena, group->names[facet]));
            }
        }
        ts_buffer_print(&text, "\n    op: %s\n    against: %s\n    rule: %s",
                        ts_quoted_text(arena, suite->op), ts_quoted_text(arena, suite->against),
                        ts_rule_name(advice->rule.kind));
        for (ts_knob knob = 0; knob < TS_KNOB_SCALE; knob++) {
            if (ts_rule_has_knob(advice->rule.kind, knob)) {
                ts_buffer_print(&text, "\n    %s: %s", ts_knob_names[knob],
                                show_float(ts_knob_value(&advice->rule, knob)).text);
            }
        }
        ts_buffer_print(&text, "\n    rate: %s\n    confidence: %s\n    cases: %lld",
                        show_float(promise->rate).text,
                        show_float(calibration->request.confidence).text, (long long)group->cases);
    }
    return ts_buffer_finish(&text, arena);
}
