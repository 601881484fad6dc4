#include "core/precision.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ACCUMULATOR,
    TRUNCATING,
    DEPTH,
    TF32,
    ROUNDED
};

const char *const ts_precision_keys[TS_PRECISION_KEY_COUNT] = {"accumulator", "truncating", "depth",
                                                               "tf32", "rounded"};

/* In the order of their bits. */
static const char *const intermediates[] = {"p",
                                            "ds",
                                            "head-sums",
                                            "p-before-ds",
                                            "statistics",
                                            "intermediates",
                                            "partial-sums",
                                            "steps",
                                            "output-sums"};

static const struct {
    const char *name;
    unsigned rounded;
} presets[] = {{"fused", TS_ROUNDED_BY_DEFAULT}, {"eager", TS_ROUNDED_EAGERLY}};

unsigned ts_precision_rounded(const ts_precision *precision) {
    return (TS_ROUNDED_BY_DEFAULT & ~precision->not_rounded) | precision->also_rounded;
}

ts_precision ts_precision_with(const ts_precision *precision, unsigned rounded) {
    ts_precision wider = *precision;
    wider.also_rounded |= rounded;
    wider.not_rounded &= ~rounded;
    return wider;
}

bool ts_precision_set_preset(ts_precision *precision, const char *name, ts_error *error) {
    int row;
    if (!ts_parse_name("preset", name, TS_ALL_NAMES(presets), &row, error)) {
        return false;
    }
    precision->also_rounded = presets[row].rounded;
    precision->not_rounded = ~presets[row].rounded;
    return true;
}

static bool set_accumulator(ts_precision *precision, const char *value, ts_error *error) {
    if (value[0] >= '0' && value[0] <= '9') {
        int64_t bits;
        if (!ts_parse_integer(value, 1, 52, &bits, error)) {
            return false;
        }
        precision->accumulator_bits = (int)bits;
        precision->accumulator_range = TS_F32;
        return true;
    }
    ts_dtype dtype;
    if (!ts_dtype_parse(value, &dtype, error)) {
        return false;
    }
    if (!ts_dtype_is_storage(dtype)) {
        return ts_fail(error, TS_BAD_INPUT, "expected a float format or a number of fraction bits");
    }
    precision->accumulator_bits = ts_formats[dtype].fraction_bits;
    precision->accumulator_range = dtype;
    return true;
}

static bool set_stated(ts_stated *stated, const char *value, ts_error *error) {
    bool flag;
    if (!ts_parse_flag(value, &flag, error)) {
        return false;
    }
    *stated = flag ? TS_YES : TS_NO;
    return true;
}

static bool set_rounded(ts_precision *precision, const char *list, ts_error *error) {
    if (ts_name_find(TS_ALL_NAMES(presets), list) >= 0) {
        return ts_precision_set_preset(precision, list, error);
    }
    unsigned rounded = 0;
    const char *at = strcmp(list, "none") == 0 ? "" : list;
    while (*(at += strspn(at, ", "))) {
        int length = (int)strcspn(at, ", ");
        char name[32];
        snprintf(name, sizeof name, "%.*s", length, at);
        int bit;
        if (!ts_parse_name("intermediate", name, TS_ALL_NAMES(intermediates), &bit, error)) {
            return false;
        }
        rounded |= 1U << bit;
        at += length;
    }
    precision->also_rounded = rounded;
    precision->not_rounded = ~rounded;
    return true;
}

bool ts_precision_set(ts_precision *precision, const char *key, const char *value,
                      ts_error *error) {
    int which;
    if (!ts_parse_name("precision key", key, TS_ALL_NAMES(ts_precision_keys), &which, error)) {
        return false;
    }
    bool set;
    switch (which) {
    case ACCUMULATOR:
        set = set_accumulator(precision, value, error);
        break;
    case TRUNCATING:
        set = set_stated(&precision->truncating, value, error);
        break;
    case DEPTH:
        set = ts_parse_integer(value, 1, INT64_MAX, &precision->depth, error);
        break;
    case TF32:
        set = set_stated(&precision->tf32, value, error);
        break;
    default:
        set = set_rounded(precision, value, error);
    }
    return set || ts_fail_in(error, "%s", key);
}

static const char *show_accumulator(const ts_precision *precision, ts_arena *arena) {
    const ts_format *range = &ts_formats[precision->accumulator_range];
    if (precision->accumulator_bits == 0) {
        return NULL;
    }
    if (precision->accumulator_bits == range->fraction_bits) {
        return range->name;
    }
    return ts_arena_format(arena, "%d", precision->accumulator_bits);
}

static const char *show_rounded(const ts_precision *precision, ts_arena *arena) {
    if (!precision->also_rounded && !precision->not_rounded) {
        return NULL;
    }
    if (ts_precision_rounded(precision) == TS_ROUNDED_EAGERLY) {
        return "eager";
    }
    ts_buffer list = {0};
    for (int bit = 0; bit < TS_COUNT(intermediates); bit++) {
        if (ts_precision_rounded(precision) >> bit & 1) {
            ts_buffer_print(&list, "%s%s", list.size > 0 ? "," : "", intermediates[bit]);
        }
    }
    return list.size > 0 ? ts_buffer_finish(&list, arena) : "none";
}

const char *ts_precision_get(const ts_precision *precision, const char *key, ts_arena *arena) {
    static const char *const stated[] = {
        [TS_UNSTATED] = NULL, [TS_NO] = "false", [TS_YES] = "true"};
    switch (ts_name_find(TS_ALL_NAMES(ts_precision_keys), key)) {
    case ACCUMULATOR:
        return show_accumulator(precision, arena);
    case TRUNCATING:
        return stated[precision->truncating];
    case DEPTH:
        return precision->depth ? ts_arena_format(arena, "%" PRId64, precision->depth) : NULL;
    case TF32:
        return stated[precision->tf32];
    case ROUNDED:
        return show_rounded(precision, arena);
    default:
        return NULL;
    }
}

ts_precision ts_precision_merge(const ts_precision *base, const ts_precision *over) {
    ts_precision merged = *base;
    if (over->accumulator_bits) {
        merged.accumulator_bits = over->accumulator_bits;
        merged.accumulator_range = over->accumulator_range;
    }
    merged.truncating = over->truncating ? over->truncating : base->truncating;
    merged.tf32 = over->tf32 ? over->tf32 : base->tf32;
    merged.depth = over->depth ? over->depth : base->depth;
    merged.also_rounded = (base->also_rounded & ~over->not_rounded) | over->also_rounded;
    merged.not_rounded = base->not_rounded | over->not_rounded;
    return merged;
}
