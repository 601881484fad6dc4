#include "analysis/tolerance/snippet.h"

#include "analysis/tolerance/assertion.h"
#include "analysis/tolerance/details.h"
#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/snippet_tables.h"
#include "analysis/tolerance/text.h"

#include <string.h>

static const struct {
    const char *name;
    const char *comment_start, *comment_end;
    bool by_dtype;      /* one piece of code holds every dtype's tolerance */
    const char *remark; /* on how to use it */
} syntaxes[TS_SYNTAX_COUNT] = {
    [TS_SYNTAX_TORCH] = {"torch", "# ", ""},
    [TS_SYNTAX_OPINFO] = {"opinfo", "# ", "", true,
                          "toleranceOverride can only loosen: PyTorch keeps its default where that "
                          "is larger."},
    [TS_SYNTAX_DECOMP] = {"decomp", "# ", "", false, "Rows for tol_table in test_decomp.py."},
    [TS_SYNTAX_NUMPY] = {"numpy", "# ", ""},
    [TS_SYNTAX_JAX] =
        {"jax", "# ", "", true,
         "For assertAllClose(actual, expected, atol=atol, rtol=rtol), which looks them "
         "up by the arrays' dtype."},
    [TS_SYNTAX_GTEST] = {"gtest", "/* ", " */", false,
                         "For each element, with a the actual value and e the expected one."},
    [TS_SYNTAX_C] = {"c", "/* ", " */"},
    [TS_SYNTAX_YAML] =
        {"yaml", "# ", "", false,
         "atol, rtol and limit hold against `against`. Where that is the fp64 reference, a test "
         "with a narrower expected value needs usual_atol, usual_rtol and usual_limit."},
    [TS_SYNTAX_MARKDOWN] = {"markdown"},
};

bool ts_syntax_parse(const char *name, ts_syntax *syntax, ts_error *error) {
    int row;
    if (!ts_parse_name("format", name, TS_ALL_NAMES(syntaxes), &row, error)) {
        return false;
    }
    *syntax = (ts_syntax)row;
    return true;
}

static bool can_state(ts_syntax syntax, ts_rule_kind kind) {
    if (syntaxes[syntax].by_dtype) {
        return ts_rules[kind].is_allclose;
    }
    if (syntax == TS_SYNTAX_DECOMP) {
        return kind == TS_RULE_DECOMP;
    }
    return syntax >= TS_SYNTAX_C || ts_assertion_template(syntax, kind);
}

bool ts_syntax_check(ts_syntax syntax, ts_rule_kind kind, ts_error *error) {
    if (can_state(syntax, kind)) {
        return true;
    }
    ts_buffer able = {0};
    for (ts_syntax other = 0; other < TS_SYNTAX_COUNT; other++) {
        if (can_state(other, kind)) {
            ts_buffer_print(&able, "%s%s", able.size ? ", " : "", syntaxes[other].name);
        }
    }
    ts_error_set(error, TS_BAD_INPUT, "--format %s cannot state the rule %s; these can: %s",
                 syntaxes[syntax].name, ts_rule_name(kind), ts_buffer_text(&able));
    ts_buffer_free(&able);
    return false;
}

const char *ts_plain_snippet(const ts_calibration *calibration, const ts_advice *advice,
                             ts_arena *arena) {
    return advice->rule.kind == TS_RULE_DECOMP
               ? ts_decomp_rows(calibration->groups.run->manifest, advice, arena)
               : ts_assertion(TS_SYNTAX_TORCH, advice, arena);
}

typedef struct writing {
    const ts_calibration *calibration;
    ts_syntax syntax;
    ts_arena *arena;
    ts_buffer text;
    ts_buffer macros;
} writing;

static void write_comment(writing *out, const char *text) {
    const char *end = syntaxes[out->syntax].comment_end;
    ts_buffer_print(&out->text, "%s", syntaxes[out->syntax].comment_start);
    for (const char *at = ts_plain_text(out->arena, text); *at; at++) {
        /* Parts whatever would close a C comment, open another or make a trigraph. */
        bool parted = *end && (strncmp(at, "*/", 2) == 0 || strncmp(at, "/*", 2) == 0 ||
                               strncmp(at, "??", 2) == 0);
        ts_buffer_print(&out->text, parted ? "%c " : "%c", *at);
    }
    ts_buffer_print(&out->text, "%s\n", end);
}

/* The first two lines hold nothing of a user's, since Python reads an encoding from them. */
static void write_preamble(writing *out) {
    const ts_calibration *calibration = out->calibration;
    write_comment(out, "Tolerances from tolsweep recommend.");
    const char *remark = syntaxes[out->syntax].remark;
    write_comment(out, remark ? remark : "Each holds only for the inputs that it names.");
    ts_alarms alarms = ts_calibration_alarms(calibration, out->arena);
    for (int i = 0; i < alarms.count; i++) {
        write_comment(out, ts_arena_format(out->arena, "WARNING: %s", alarms.items[i].sentence));
    }
    const char *gaps = ts_run_file_gaps(calibration->groups.run, out->arena);
    if (gaps) {
        write_comment(out, gaps);
    }
    for (int i = 0; i < calibration->notes.count; i++) {
        write_comment(out, calibration->notes.items[i]);
    }
}

static void write_comment_if_any(writing *out, const char *text) {
    if (text) {
        write_comment(out, text);
    }
}

static void write_promise(writing *out, const ts_advice *advice) {
    const ts_calibration *calibration = out->calibration;
    ts_arena *arena = out->arena;
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_promise *promise = advice->promises[p];
        const char *sentence = advice->standing == TS_PROMISED
                                   ? ts_promise_sentence(calibration, promise->rate, arena)
                                   : ts_refusal_sentence(calibration, advice, promise, arena);
        write_comment(out, ts_arena_format(arena, "%s: %s",
                                           ts_facet_label(promise->group->names, arena), sentence));
        write_comment_if_any(out,
                             ts_declined_sentence(&calibration->groups, promise->group, arena));
    }
    if (advice->standing == TS_PROMISED) {
        ts_words scopes = ts_scope_sentences(&calibration->groups, ts_offered(advice), arena);
        for (int i = 0; i < scopes.count; i++) {
            write_comment(out, scopes.items[i]);
        }
        write_comment_if_any(out, ts_assumption_sentence(ts_offered(advice), arena));
    }
}

/* The tables of PyTorch's and JAX's tests are for two tensors of one dtype. test_decomp.py has no
 * rule for integers but equality. */
static bool has_code(const writing *out, const ts_advice *advice) {
    const ts_advice *offered = ts_offered(advice);
    return advice->standing == TS_PROMISED && can_state(out->syntax, offered->rule.kind) &&
           !(syntaxes[out->syntax].by_dtype && offered->expected == TS_EXPECTED_FP64);
}

/* The line for an fp64 reference is a comment, so that a test needs only one expected value. */
static void write_assertions(writing *out, const ts_advice *advice) {
    ts_buffer_print(&out->text, "%s\n", ts_assertion(out->syntax, ts_offered(advice), out->arena));
    if (ts_offered(advice) == advice) {
        return;
    }
    write_comment(out, "With an fp64 reference, this tighter one holds too:");
    for (const char *line = ts_assertion(out->syntax, advice, out->arena); *line;) {
        size_t length = strcspn(line, "\n");
        write_comment(out, ts_arena_copy_text(out->arena, line, length));
        line += length + (line[length] == '\n');
    }
}

static const char *table_for(writing *out, const ts_advice *const *family, int count) {
    switch (out->syntax) {
    case TS_SYNTAX_OPINFO:
        return ts_opinfo_override(family, count, out->arena);
    case TS_SYNTAX_JAX:
        return ts_jax_dicts(family, count, out->arena);
    case TS_SYNTAX_DECOMP:
        return ts_decomp_rows(out->calibration->groups.run->manifest, family[0], out->arena);
    case TS_SYNTAX_C:
        return ts_c_defines(family[0], &out->macros, out->arena);
    default:
        return ts_yaml_entry(out->calibration, family[0], out->arena);
    }
}

static bool outputs_have_cases_dtype(const ts_advice *advice) {
    bool same = true;
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_group *group = advice->promises[p]->group;
        same &= group->output_dtypes == 1U << group->dtype;
    }
    return same;
}

/* JAX looks a tolerance up by the output's dtype. So an f32 statistic of a bf16 case cannot share a
 * table with the f32 cases. */
static bool share_a_table(const writing *out, const ts_advice *a, const ts_advice *b) {
    return syntaxes[out->syntax].by_dtype && a->names[TS_FACET_DTYPE] && b->names[TS_FACET_DTYPE] &&
           ts_differing_facets(a->names, b->names) == 1U << TS_FACET_DTYPE &&
           (out->syntax != TS_SYNTAX_JAX ||
            (outputs_have_cases_dtype(a) && outputs_have_cases_dtype(b)));
}

/* Writes the advice at `first`, with any later advice that belongs in the same piece of code. */
static void write_family(writing *out, int first, bool *written) {
    const ts_calibration *calibration = out->calibration;
    const ts_advice *family[TS_DTYPE_COUNT];
    int count = 0;
    ts_buffer_print(&out->text, "\n");
    for (int a = first; a < calibration->advice_count && count < TS_DTYPE_COUNT; a++) {
        const ts_advice *advice = &calibration->advice[a];
        if (a == first ||
            (!written[a] && share_a_table(out, &calibration->advice[first], advice))) {
            write_promise(out, advice);
            written[a] = true;
            family[count] = advice;
            count += has_code(out, advice);
        }
    }
    if (count > 0 && ts_assertion_template(out->syntax, family[0]->rule.kind)) {
        write_assertions(out, family[0]);
    } else if (count > 0) {
        ts_buffer_print(&out->text, "%s\n", table_for(out, family, count));
    }
}

static void write_code(writing *out) {
    write_preamble(out);
    if (out->syntax == TS_SYNTAX_C) {
        ts_buffer_print(&out->text,
                        "#ifndef TOLSWEEP_TOLERANCES_H\n#define TOLSWEEP_TOLERANCES_H\n");
    } else if (out->syntax == TS_SYNTAX_YAML) {
        ts_buffer_print(&out->text, "tolerances:\n");
    }
    bool *written = TS_ZEROS(out->arena, bool, out->calibration->advice_count);
    for (int a = 0; a < out->calibration->advice_count; a++) {
        if (!written[a]) {
            write_family(out, a, written);
        }
    }
    if (out->syntax == TS_SYNTAX_C) {
        ts_buffer_print(&out->text, "\n#endif\n");
    }
}

/* Escapes all that Markdown or GitHub gives a meaning: markup, HTML, links, mentions and maths. */
static const char *markdown(const char *text, ts_arena *arena) {
    ts_buffer escaped = {0};
    for (const char *at = ts_plain_text(arena, text); *at; at++) {
        if (strchr("<>&", *at)) {
            ts_buffer_print(&escaped, "%s", *at == '<' ? "&lt;" : (*at == '>' ? "&gt;" : "&amp;"));
        } else if (strchr("@#", *at)) {
            ts_buffer_print(&escaped, "\\%c&#8203;", *at);
        } else {
            bool special = strchr("\\`*_[]|~$", *at) || strncmp(at, "://", 3) == 0;
            ts_buffer_print(&escaped, special ? "\\%c" : "%c", *at);
        }
    }
    return ts_buffer_finish(&escaped, arena);
}

static void write_markdown_table(writing *out) {
    const ts_calibration *calibration = out->calibration;
    ts_buffer_print(&out->text,
                    "| For | Rule | Tolerance | Flake rate, at most |\n|---|---|---|---|\n");
    for (int a = 0; a < calibration->advice_count; a++) {
        const ts_advice *advice = ts_offered(&calibration->advice[a]);
        bool promised = advice->standing == TS_PROMISED;
        ts_buffer_print(&out->text, "| %s | %s | %s | %s |\n",
                        markdown(ts_facet_label(advice->names, out->arena), out->arena),
                        ts_rule_name(advice->rule.kind),
                        promised ? ts_rule_parameters(&advice->rule, out->arena) : "none",
                        promised ? ts_show_rough(advice->rate).text : "-");
    }
}

static void write_markdown(writing *out, const ts_defect_runs *runs) {
    const ts_calibration *calibration = out->calibration;
    const ts_run_file *run = calibration->groups.run;
    ts_arena *arena = out->arena;
    ts_alarms alarms = ts_calibration_alarms(calibration, arena);
    for (int i = 0; i < alarms.count; i++) {
        ts_buffer_print(&out->text, "**Warning:** %s\n\n",
                        markdown(alarms.items[i].sentence, arena));
    }
    write_markdown_table(out);
    for (int a = 0; a < calibration->advice_count; a++) {
        const ts_advice *advice = &calibration->advice[a];
        for (int p = 0; p < advice->promise_count; p++) {
            const ts_group *group = advice->promises[p]->group;
            ts_details details =
                ts_details_of(calibration, advice, advice->promises[p], runs, arena);
            ts_buffer_print(&out->text, "\n**For %s.**",
                            markdown(ts_facet_label(group->names, arena), arena));
            for (int i = 0; i < details.count; i++) {
                ts_buffer_print(&out->text, " %s", markdown(details.items[i].text, arena));
            }
            ts_buffer_print(&out->text, "\n");
        }
    }
    const char *gaps = ts_run_file_gaps(run, arena);
    if (gaps) {
        ts_buffer_print(&out->text, "\n%s\n", gaps);
    }
    for (int i = 0; i < calibration->notes.count; i++) {
        ts_buffer_print(&out->text, "\n%s\n", markdown(calibration->notes.items[i], arena));
    }
}

const char *ts_snippet(const ts_calibration *calibration, const ts_defect_runs *runs,
                       ts_syntax syntax, ts_arena *arena) {
    writing out = {calibration, syntax, arena};
    if (syntax == TS_SYNTAX_MARKDOWN) {
        write_markdown(&out, runs);
    } else {
        write_code(&out);
    }
    ts_buffer_free(&out.macros);
    return ts_buffer_finish(&out.text, arena);
}
