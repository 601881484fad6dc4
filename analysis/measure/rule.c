#include "analysis/measure/rule.h"

#include "core/text.h"

#include <math.h>

enum {
    ATOL = 1,
    RTOL = 2,
    FACTOR = 4,
    LIMIT = 8,
    ALLOW = 16
};

/* In the order of their bits. */
static const struct {
    const char *name;
    size_t offset;
} parameters[] = {
    {"atol", offsetof(ts_rule, atol)},     {"rtol", offsetof(ts_rule, rtol)},
    {"factor", offsetof(ts_rule, factor)}, {"limit", offsetof(ts_rule, limit)},
    {"allow", offsetof(ts_rule, allow)},
};

static const struct {
    const char *name;
    unsigned takes;
} kinds[TS_RULE_KIND_COUNT] = {
    [TS_RULE_ALLCLOSE] = {"allclose", ATOL | RTOL | ALLOW},
    [TS_RULE_TORCH] = {"torch", ATOL | RTOL | ALLOW},
    [TS_RULE_EITHER] = {"either", ATOL | RTOL | ALLOW},
    [TS_RULE_DECOMP] = {"decomp", ATOL},
    [TS_RULE_RATIO] = {"ratio", ATOL | FACTOR},
    [TS_RULE_RMSE] = {"rmse", ATOL | FACTOR},
    [TS_RULE_NMSE] = {"nmse", LIMIT},
    [TS_RULE_BENCHDNN] = {"benchdnn", 0},
};

/* JAX uses one number for atol and rtol. torch.testing wants fp8 and integers to be equal. */
static const struct {
    double jax, torch_atol, torch_rtol;
} usual[TS_DTYPE_COUNT] = {
    [TS_F32] = {1e-6, 1e-5, 1.3e-6},  [TS_F16] = {1e-3, 1e-5, 1e-3},
    [TS_BF16] = {1e-2, 1e-5, 1.6e-2}, [TS_F64] = {1e-15, 1e-7, 1e-7},
    [TS_E4M3] = {1e-1, 0, 0},         [TS_E5M2] = {1e-1, 0, 0},
};

static double *parameter_of(const ts_rule *rule, int row) {
    return (double *)((char *)rule + parameters[row].offset);
}

const char *ts_rule_name(ts_rule_kind kind) {
    return kinds[kind].name;
}

bool ts_rule_needs_baseline(ts_rule_kind kind) {
    return kind == TS_RULE_DECOMP || kind == TS_RULE_RATIO || kind == TS_RULE_RMSE;
}

bool ts_rule_start(const char *name, ts_rule *rule, ts_error *error) {
    int kind;
    if (!ts_parse_name("rule", name, TS_ALL_NAMES(kinds), &kind, error)) {
        return false;
    }
    *rule = (ts_rule){(ts_rule_kind)kind, NAN, NAN, NAN, NAN, NAN};
    return true;
}

bool ts_rule_set(ts_rule *rule, const char *key, const char *value, ts_error *error) {
    const char *taken[TS_COUNT(parameters)];
    int count = 0;
    for (int row = 0; row < TS_COUNT(parameters); row++) {
        if (kinds[rule->kind].takes >> row & 1) {
            taken[count++] = parameters[row].name;
        }
    }
    int found;
    double number;
    if (!ts_parse_name("parameter", key, TS_NAMES(taken, count), &found, error) ||
        !ts_parse_real(value, &number, error)) {
        return ts_fail_in(error, "rule %s", kinds[rule->kind].name);
    }
    if (!(number >= 0 && isfinite(number))) {
        return ts_fail(error, TS_BAD_INPUT, "rule %s: %s must be finite and not negative, not %s",
                       kinds[rule->kind].name, key, value);
    }
    *parameter_of(rule, ts_name_find(TS_ALL_NAMES(parameters), taken[found])) = number;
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
    ts_buffer_print(&text, "%s", kinds[rule->kind].name);
    for (int row = 0; row < TS_COUNT(parameters); row++) {
        double value = *parameter_of(rule, row);
        if ((kinds[rule->kind].takes >> row & 1) && !isnan(value)) {
            ts_buffer_print(&text, ",%s=%s", parameters[row].name, ts_show_real(value).text);
        }
    }
    return ts_buffer_finish(&text, arena);
}

static ts_rule usual_rule(ts_rule_kind kind, ts_dtype dtype, int64_t elements) {
    double epsilon = ts_ulp(dtype, 1);
    switch (kind) {
    case TS_RULE_TORCH:
        return (ts_rule){.atol = usual[dtype].torch_atol, .rtol = usual[dtype].torch_rtol};
    case TS_RULE_DECOMP:
        return (ts_rule){.atol = 1e-7, .factor = 1};
    case TS_RULE_RATIO:
        return (ts_rule){.factor = 2};
    case TS_RULE_RMSE:
        return (ts_rule){.atol = 1e-5,
                         .factor = ts_formats[dtype].size <= 2 || elements < 1000 ? 3 : 2};
    case TS_RULE_NMSE:
        return (ts_rule){.limit = 1e-7};
    case TS_RULE_BENCHDNN:
        return (ts_rule){.atol = fmax(epsilon, 2e-5),
                         .rtol = fmax(epsilon, 8e-6),
                         .limit = 3e-3,
                         .allow = floor((double)elements / 1024)};
    default:
        return (ts_rule){.atol = usual[dtype].jax, .rtol = usual[dtype].jax};
    }
}

ts_rule ts_rule_settle(const ts_rule *rule, ts_dtype dtype, int64_t elements) {
    ts_rule settled = usual_rule(rule->kind, dtype, elements);
    settled.kind = rule->kind;
    for (int row = 0; row < TS_COUNT(parameters); row++) {
        if (!isnan(*parameter_of(rule, row))) {
            *parameter_of(&settled, row) = *parameter_of(rule, row);
        }
    }
    return settled;
}
