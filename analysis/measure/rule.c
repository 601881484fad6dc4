#include "analysis/measure/rule.h"

#include "analysis/measure/rule_table.h"
#include "core/text.h"

#include <math.h>

/* In the order of the TS_TAKES_ bits. ts_rule_param leaves out `allow`, which is no tolerance. */
const char *const ts_rule_param_names[] = {"atol", "rtol", "factor", "limit", "allow"};

double *ts_rule_param_of(ts_rule *rule, ts_rule_param rule_param) {
    double *const places[] = {&rule->atol, &rule->rtol, &rule->factor, &rule->limit, &rule->allow};
    return places[rule_param];
}

double ts_rule_param_value(const ts_rule *rule, ts_rule_param rule_param) {
    ts_rule copy = *rule;
    return *ts_rule_param_of(&copy, rule_param);
}

bool ts_rule_has_rule_param(ts_rule_kind kind, ts_rule_param rule_param) {
    return ts_rules[kind].takes >> rule_param & 1;
}

const char *ts_rule_name(ts_rule_kind kind) {
    return ts_rules[kind].name;
}

bool ts_rule_needs_baseline(ts_rule_kind kind) {
    return ts_rules[kind].needs_baseline;
}

bool ts_rule_reads_hull(ts_rule_kind kind) {
    return ts_rule_has_rule_param(kind, TS_RULE_PARAM_RTOL);
}

bool ts_rule_has_need(const ts_rule *rule) {
    return ts_rules[rule->kind].need && !(rule->allow > 0);
}

bool ts_rule_start(const char *name, ts_rule *rule, ts_error *error) {
    int kind;
    if (!ts_parse_name("rule", name, TS_NAMES(ts_rules, ts_rule_kind_count), &kind, error)) {
        return false;
    }
    *rule = (ts_rule){(ts_rule_kind)kind, NAN, NAN, NAN, NAN, NAN};
    return true;
}

bool ts_rule_set(ts_rule *rule, const char *key, const char *value, ts_error *error) {
    const char *taken[TS_COUNT(ts_rule_param_names)];
    int count = 0;
    for (int row = 0; row < TS_COUNT(ts_rule_param_names); row++) {
        if (ts_rule_has_rule_param(rule->kind, row)) {
            taken[count++] = ts_rule_param_names[row];
        }
    }
    int found;
    double number;
    if (!ts_parse_name("parameter", key, TS_NAMES(taken, count), &found, error) ||
        !ts_parse_real(value, &number, error)) {
        return ts_fail_in(error, "rule %s", ts_rule_name(rule->kind));
    }
    if (!(number >= 0 && isfinite(number))) {
        return ts_fail(error, TS_BAD_INPUT, "rule %s: %s must be finite and not negative, not %s",
                       ts_rule_name(rule->kind), key, value);
    }
    *ts_rule_param_of(rule, ts_name_find(TS_ALL_NAMES(ts_rule_param_names), taken[found])) = number;
    return true;
}

/* The next word, or "" at the end. All punctuation is alike, so every usual spelling works. */
static const char *next_word(const char **at, ts_arena *arena) {
    static const char punctuation[] = " \t,:={}()\"'";
    *at += strspn(*at, punctuation);
    size_t length = strcspn(*at, punctuation);
    *at += length;
    return ts_arena_copy_text(arena, *at - length, length);
}

bool ts_rule_parse(const char *text, ts_rule *rule, ts_error *error) {
    ts_arena arena = {0};
    const char *name = next_word(&text, &arena);
    bool parsed =
        ts_rule_start(strcmp(name, "rule") == 0 ? next_word(&text, &arena) : name, rule, error);
    for (const char *key; parsed && *(key = next_word(&text, &arena));) {
        parsed = ts_rule_set(rule, key, next_word(&text, &arena), error);
    }
    ts_arena_free(&arena);
    return parsed;
}

const char *ts_rule_show(const ts_rule *rule, ts_arena *arena) {
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s", ts_rule_name(rule->kind));
    for (int row = 0; row < TS_COUNT(ts_rule_param_names); row++) {
        double value = ts_rule_param_value(rule, row);
        if (ts_rule_has_rule_param(rule->kind, row) && !isnan(value)) {
            ts_buffer_print(&text, ",%s=%s", ts_rule_param_names[row], ts_show_real(value).text);
        }
    }
    return ts_buffer_finish(&text, arena);
}

ts_rule ts_rule_settle(const ts_rule *rule, ts_dtype dtype, int64_t elements) {
    const ts_rule_spec *spec = &ts_rules[rule->kind];
    ts_rule settled = spec->usual_for ? spec->usual_for(dtype, elements) : spec->usual;
    settled.kind = rule->kind;
    for (int row = 0; row < TS_COUNT(ts_rule_param_names); row++) {
        if (!isnan(ts_rule_param_value(rule, row))) {
            *ts_rule_param_of(&settled, row) = ts_rule_param_value(rule, row);
        }
    }
    return settled;
}
