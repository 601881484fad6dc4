/* The names and the text form of fill.h. */
#include "cases/fill.h"

#include "core/text.h"

#include <math.h>

enum {
    WIDEST_ROW_SPREAD = 60,
    LARGEST_EXPONENT = 1022
};

static const struct {
    const char *name;
    const char *parameters[2];
    double a, b;
} dists[TS_DIST_COUNT] = {
    [TS_NORMAL] = {"normal", {"mean", "std"}, 0, 1},
    [TS_UNIFORM] = {"uniform", {"low", "high"}, 0, 1},
    [TS_INTEGERS] = {"integers", {"low", "high"}, -4, 4},
    [TS_CONSTANT] = {"constant", {"value"}, 1, 0},
    [TS_POWERS] = {"powers", {"low", "high"}, -2, 0},
    [TS_NEIGHBOURS] = {"neighbours", {"value", "ulps"}, 1, 1},
    [TS_CAUCHY] = {"cauchy", {"center", "scale"}, 0, 1},
    [TS_DERIVED] = {"derived", {NULL}, 0, 0},
    [TS_CAPTURED] = {"captured", {NULL}, 0, 0},
};

static const char *const signs[TS_SIGN_COUNT] = {"any", "positive", "negative"};
static const char *const orders[TS_ORDER_COUNT] = {"shuffled", "rising", "falling", "rising-rows",
                                                   "falling-rows"};
static const char *const places[TS_WHERE_COUNT] = {
    "nowhere",  "one",     "one-per-row", "first", "last",          "row-starts",
    "row-ends", "one-row", "all-but-one", "half",  "above-diagonal"};

enum {
    SIGN,
    ROW_SPREAD,
    ORDER,
    SPECIAL,
    WHERE,
    FIRST_PARAMETER,
    SECOND_PARAMETER
};

ts_fill ts_fill_usual(ts_dist dist) {
    return (ts_fill){.dist = dist, .a = dists[dist].a, .b = dists[dist].b};
}

bool ts_fill_start(const char *dist, ts_fill *fill, ts_error *error) {
    int row;
    if (!ts_parse_name("distribution", dist, TS_ALL_NAMES(dists), &row, error)) {
        return false;
    }
    *fill = ts_fill_usual((ts_dist)row);
    return true;
}

static bool set_field(ts_fill *fill, int field, const char *value, ts_error *error) {
    int row = 0;
    int64_t whole = 0;
    bool set;
    switch (field) {
    case SIGN:
        set = ts_parse_name("sign", value, TS_ALL_NAMES(signs), &row, error);
        fill->sign = (ts_sign)row;
        return set;
    case ROW_SPREAD:
        set = ts_parse_integer(value, 0, WIDEST_ROW_SPREAD, &whole, error);
        fill->row_spread = (int)whole;
        return set;
    case ORDER:
        set = ts_parse_name("order", value, TS_ALL_NAMES(orders), &row, error);
        fill->order = (ts_order)row;
        return set;
    case SPECIAL:
        fill->where = fill->where == TS_NOWHERE ? TS_ONE : fill->where;
        return ts_parse_real(value, &fill->special, error);
    case WHERE:
        set = ts_parse_name("place", value, TS_ALL_NAMES(places), &row, error);
        fill->where = (ts_where)row;
        return set;
    default:
        return ts_parse_real(value, field == FIRST_PARAMETER ? &fill->a : &fill->b, error);
    }
}

bool ts_fill_set(ts_fill *fill, const char *key, const char *value, ts_error *error) {
    const char *const *parameters = dists[fill->dist].parameters;
    const char *keys[] = {"sign",  "row_spread",  "order",      "special",
                          "where", parameters[0], parameters[1]};
    int field;
    if (!ts_parse_name("parameter", key, TS_NAMES(keys, parameters[0] ? TS_COUNT(keys) : 0), &field,
                       error)) {
        return ts_fail_in(error, "%s", dists[fill->dist].name);
    }
    return set_field(fill, field, value, error) || ts_fail_in(error, "%s", key);
}

static const char *fault_of(const ts_fill *fill) {
    ts_dist dist = fill->dist;
    bool is_range = dist == TS_UNIFORM || dist == TS_INTEGERS || dist == TS_POWERS;
    bool whole = fill->a == floor(fill->a) && fill->b == floor(fill->b);
    if (dist != TS_CONSTANT && !(isfinite(fill->a) && isfinite(fill->b))) {
        return "its parameters must be finite; use `special` for infinities and NaN";
    }
    if (is_range && fill->a > fill->b) {
        return "low is above high; swap them";
    }
    if (!is_range && fill->b < 0) {
        return "its spread must not be negative";
    }
    if ((dist == TS_INTEGERS || dist == TS_POWERS) && !whole) {
        return "low and high must be whole numbers";
    }
    if (dist == TS_POWERS && (fill->a < -LARGEST_EXPONENT || fill->b > LARGEST_EXPONENT)) {
        return "low and high are exponents, from -1022 to 1022";
    }
    return NULL;
}

bool ts_fill_check(const ts_fill *fill, ts_error *error) {
    const char *fault = fault_of(fill);
    return !fault || ts_fail(error, TS_BAD_INPUT, "%s: %s", dists[fill->dist].name, fault);
}

/* Changes the list, which is the caller's copy. */
static bool parse_arguments(char *list, ts_fill *fill, ts_error *error) {
    int position = 0;
    char *rest = NULL;
    for (char *item = strtok_r(list, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest)) {
        char *equals = strchr(item, '=');
        const char *key = position < 2 ? dists[fill->dist].parameters[position] : NULL;
        if (equals) {
            *equals = '\0';
        } else if (!key) {
            return ts_fail(error, TS_BAD_INPUT, "%s: one number too many: %s",
                           dists[fill->dist].name, item);
        }
        if (!ts_fill_set(fill, equals ? item : key, equals ? equals + 1 : item, error)) {
            return false;
        }
        position++;
    }
    return true;
}

bool ts_fill_parse(const char *text, ts_fill *fill, ts_error *error) {
    size_t length = strlen(text);
    size_t name_length = strcspn(text, "(");
    if (name_length < length && text[length - 1] != ')') {
        return ts_fail(error, TS_BAD_INPUT, "\"%.200s\" lacks its closing bracket", text);
    }
    ts_arena arena = {0};
    bool parsed = ts_fill_start(ts_arena_copy_text(&arena, text, name_length), fill, error);
    if (parsed && name_length < length) {
        char *list = ts_arena_copy_text(&arena, text + name_length + 1, length - name_length - 2);
        parsed = parse_arguments(list, fill, error) && ts_fill_check(fill, error);
    }
    ts_arena_free(&arena);
    return parsed;
}

void ts_fill_print(const ts_fill *fill, ts_buffer *text) {
    ts_buffer_print(text, "%s", dists[fill->dist].name);
    if (!dists[fill->dist].parameters[0]) {
        return;
    }
    ts_buffer_print(text, "(%s", ts_show_real(fill->a).text);
    if (dists[fill->dist].parameters[1]) {
        ts_buffer_print(text, ",%s", ts_show_real(fill->b).text);
    }
    if (fill->sign != TS_ANY_SIGN) {
        ts_buffer_print(text, ",sign=%s", signs[fill->sign]);
    }
    if (fill->row_spread != 0) {
        ts_buffer_print(text, ",row_spread=%d", fill->row_spread);
    }
    if (fill->order != TS_SHUFFLED) {
        ts_buffer_print(text, ",order=%s", orders[fill->order]);
    }
    if (fill->where != TS_NOWHERE) {
        ts_buffer_print(text, ",special=%s,where=%s", ts_show_real(fill->special).text,
                        places[fill->where]);
    }
    ts_buffer_print(text, ")");
}
