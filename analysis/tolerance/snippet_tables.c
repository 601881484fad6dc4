#include "analysis/tolerance/snippet_tables.h"

#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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

/* PyTorch looks a tolerance up by the dtype of the case. */
static void rules_by_case_dtype(const ts_advice *const *family, int count,
                                const ts_rule *rules[TS_DTYPE_COUNT]) {
    for (int a = 0; a < count; a++) {
        for (int p = 0; p < family[a]->promise_count; p++) {
            rules[family[a]->promises[p]->group->dtype] = &ts_offered(family[a])->rule;
        }
    }
}

/* JAX looks it up by the dtype of the output. */
static void rules_by_output_dtype(const ts_advice *const *family, int count,
                                  const ts_rule *rules[TS_DTYPE_COUNT]) {
    for (int a = 0; a < count; a++) {
        for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
            if (ts_output_dtypes(family[a]) >> dtype & 1) {
                rules[dtype] = &ts_offered(family[a])->rule;
            }
        }
    }
}

const char *ts_opinfo_override(const ts_advice *const *family, int count, ts_arena *arena) {
    const ts_rule *rules[TS_DTYPE_COUNT] = {0};
    const char *entries[TS_DTYPE_COUNT] = {0};
    rules_by_case_dtype(family, count, rules);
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
    rules_by_output_dtype(family, count, rules);
    for (ts_rule_param rule_param = TS_RULE_PARAM_ATOL; rule_param <= TS_RULE_PARAM_RTOL;
         rule_param++) {
        const char *entries[TS_DTYPE_COUNT] = {0};
        for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
            if (rules[dtype]) {
                entries[dtype] = ts_arena_format(
                    arena, "jnp.%s: %s", ts_formats[dtype].torch_name,
                    ts_show_real(ts_rule_param_value(rules[dtype], rule_param)).text);
            }
        }
        lines[rule_param] = ts_arena_format(arena, "%s = {%s}", ts_rule_param_names[rule_param],
                                            ts_join(arena, ", ", entries, TS_DTYPE_COUNT));
    }
    return ts_join(arena, "\n", lines, TS_COUNT(lines));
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

static const char *defines_of(const ts_rule *rule, const char *prefix, const char *suffix,
                              ts_arena *arena) {
    static const char *const names[TS_RULE_PARAM_SCALE] = {"ATOL", "RTOL", "FACTOR", "LIMIT"};
    const char *lines[TS_RULE_PARAM_SCALE] = {0};
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        if (ts_rule_has_rule_param(rule->kind, rule_param)) {
            lines[rule_param] =
                ts_arena_format(arena, "#define %s%s%s %s", prefix, names[rule_param], suffix,
                                show_float(ts_rule_param_value(rule, rule_param)).text);
        }
    }
    return ts_join(arena, "\n", lines, TS_RULE_PARAM_SCALE);
}

const char *ts_c_defines(const ts_advice *advice, ts_buffer *taken, ts_arena *arena) {
    const char *stem = macro_words(ts_join(arena, " ", advice->names, TS_FACET_COUNT), arena);
    ts_names others = TS_NAMES(TS_ITEMS(taken, const char *), (int)TS_LENGTH(taken, const char *));
    const char *prefix = stem;
    for (int copy = 2; ts_name_find(others, prefix) >= 0; copy++) {
        prefix = ts_arena_format(arena, "%s%d_", stem, copy);
    }
    *TS_PUSH(taken, const char *) = prefix;
    const ts_advice *offered = ts_offered(advice);
    const char *parts[] = {defines_of(&offered->rule, prefix, "", arena),
                           offered == advice ? NULL
                                             : defines_of(&advice->rule, prefix, "_FP64", arena)};
    return ts_join(arena, "\n/* With an fp64 reference, these tighter ones hold too. */\n", parts,
                   TS_COUNT(parts));
}

static void print_yaml_rule_params(ts_buffer *text, const ts_rule *rule, const char *prefix) {
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        if (ts_rule_has_rule_param(rule->kind, rule_param)) {
            ts_buffer_print(text, "\n    %s%s: %s", prefix, ts_rule_param_names[rule_param],
                            show_float(ts_rule_param_value(rule, rule_param)).text);
        }
    }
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
        print_yaml_rule_params(&text, &advice->rule, "");
        if (ts_offered(advice)->expected == TS_EXPECTED_CAST) {
            print_yaml_rule_params(&text, &ts_offered(advice)->rule, "usual_");
        }
        ts_buffer_print(
            &text, "\n    shapes: %s\n    declined: %lld",
            ts_quoted_text(arena, ts_promised_shapes(&calibration->groups, group, arena)),
            (long long)group->uncompared);
        ts_buffer_print(&text, "\n    rate: %s\n    confidence: %s\n    cases: %lld",
                        show_float(promise->rate).text,
                        show_float(calibration->request.confidence).text, (long long)group->cases);
    }
    return ts_buffer_finish(&text, arena);
}
