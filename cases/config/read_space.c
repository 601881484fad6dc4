#include "cases/config/read_space.h"

#include <ctype.h>
#include <strings.h>

const char *const ts_layout_modes[TS_LAYOUT_MODE_COUNT] = {"contiguous", "channels_last", "any"};

/* Reads one end of a range. `what` is the thing that it is a value of. */
typedef bool (*value_parser)(const void *what, const char *text, double *value, ts_error *error);

bool ts_expect_choices(const ts_node *node, const char *what, ts_error *error) {
    return ts_node_count(node) > 0 || ts_node_fail(error, node, "%s is an empty list", what);
}

static const char *trimmed(const char *text, size_t length, ts_arena *arena) {
    for (; length > 0 && *text == ' '; length--) {
        text++;
    }
    while (length > 0 && text[length - 1] == ' ') {
        length--;
    }
    return ts_arena_copy_text(arena, text, length);
}

void ts_split_range(const char *text, ts_arena *arena, const char **low, const char **high) {
    const char *dots = strstr(text, "..");
    *low = dots ? trimmed(text, (size_t)(dots - text), arena) : text;
    *high = dots ? trimmed(dots + 2, strlen(dots + 2), arena) : text;
}

typedef struct value_kind {
    const char *name;
    bool takes_ranges;
    value_parser parse;
    const void *what;
} value_kind;

static bool read_range(const ts_suite_reader *r, const ts_node *node, const value_kind *kind,
                       ts_range *range) {
    if (!ts_node_expect_text(node, kind->name, r->error)) {
        return false;
    }
    const char *low = node->text;
    const char *high = node->text;
    if (kind->takes_ranges) {
        ts_split_range(node->text, r->arena, &low, &high);
    }
    if (*high == '.' && high != low) {
        return ts_node_fail(r->error, node,
                            "a range has two dots, and then a digit: 2..32, 0..0.5");
    }
    if (!kind->parse(kind->what, low, &range->low, r->error) ||
        !kind->parse(kind->what, high, &range->high, r->error)) {
        return ts_fail_at(r->error, node);
    }
    return range->low <= range->high ||
           ts_node_fail(r->error, node, "the range %s runs backward; write %s..%s", node->text,
                        high, low);
}

static bool read_values(const ts_suite_reader *r, const ts_node *node, const value_kind *kind,
                        ts_values *values) {
    if (!ts_expect_choices(node, kind->name, r->error)) {
        return false;
    }
    values->count = ts_node_count(node);
    values->items = TS_TAKE(r->arena, ts_range, values->count);
    for (int i = 0; i < values->count; i++) {
        if (!read_range(r, ts_node_item(node, i), kind, &values->items[i])) {
            return false;
        }
    }
    return true;
}

static bool parse_dtype(const void *unused, const char *text, double *value, ts_error *error) {
    (void)unused;
    ts_dtype dtype = TS_F32;
    bool parsed = ts_storage_dtype_parse(text, &dtype, error);
    *value = dtype;
    return parsed;
}

bool ts_read_dtype(const ts_suite_reader *r, const ts_node *node) {
    return read_values(r, node, &(value_kind){"dtype", false, parse_dtype}, &r->suite->dtypes);
}

typedef struct named_operand {
    const ts_op *op;
    const char *name;
    int *number;
} named_operand;

static bool parse_operand_dtype(const void *what, const char *text, double *value,
                                ts_error *error) {
    const named_operand *operand = what;
    ts_dtype dtype = TS_F32;
    bool parsed =
        ts_operand_dtype_parse(operand->op, operand->name, text, operand->number, &dtype, error);
    *value = dtype;
    return parsed;
}

bool ts_read_dtypes(const ts_suite_reader *r, const ts_node *node) {
    if (node->kind != TS_NODE_MAP) {
        return ts_node_fail(r->error, node,
                            "`dtypes` names single operands, as in {weight: f32}; for the whole "
                            "case, write `dtype`");
    }
    for (int i = 0; i < node->count; i++) {
        int number = 0;
        named_operand operand = {r->suite->kernel_set.op, node->keys[i]->text, &number};
        ts_values values;
        if (!read_values(r, node->items[i],
                         &(value_kind){operand.name, false, parse_operand_dtype, &operand},
                         &values)) {
            return false;
        }
        r->suite->operand_dtypes[number] = values;
    }
    return true;
}

static bool parse_layout(const void *unused, const char *text, double *value, ts_error *error) {
    (void)unused;
    int mode;
    bool parsed = ts_parse_name("layout", text, TS_ALL_NAMES(ts_layout_modes), &mode, error);
    *value = mode;
    return parsed;
}

bool ts_read_layout(const ts_suite_reader *r, const ts_node *node) {
    return read_values(r, node, &(value_kind){"layout", false, parse_layout}, &r->suite->layouts);
}

static bool parse_length(const void *what, const char *text, double *value, ts_error *error) {
    const ts_dim *dim = what;
    int64_t length = TS_ABSENT;
    if (strcasecmp(text, "none") == 0 && !dim->optional) {
        return ts_fail(error, TS_BAD_INPUT, "dim %s cannot be left out", dim->name);
    }
    if (strcasecmp(text, "none") != 0 &&
        !ts_parse_integer(text, 0, TS_LONGEST_DIM, &length, error)) {
        return ts_fail_in(error, "dim %s", dim->name);
    }
    *value = (double)length;
    return true;
}

static bool names_a_dim(const ts_node *node) {
    return node->kind == TS_NODE_TEXT &&
           (isalpha((unsigned char)*node->text) || *node->text == '_') &&
           strcasecmp(node->text, "none") != 0;
}

static bool may_be_absent(const ts_op *op, const ts_shape_space *shape, int dim) {
    bool absent = op->dims[dim].optional && shape->dims[dim].count == 0;
    for (int i = 0; i < shape->dims[dim].count; i++) {
        absent |= shape->dims[dim].items[i].low < 0;
    }
    return absent;
}

/* Points each copy straight at a dim that is drawn. */
static bool resolve_copies(const ts_suite_reader *r, const ts_node *node, ts_shape_space *shape) {
    const ts_op *op = r->suite->kernel_set.op;
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        int source = shape->copies[dim];
        for (int steps = 0; source >= 0 && shape->copies[source] >= 0; steps++) {
            if (steps == TS_MAX_DIMS) {
                return ts_node_fail(r->error, node,
                                    "dim %s names dims in a circle; give one a size",
                                    op->dims[dim].name);
            }
            source = shape->copies[source];
        }
        if (source >= 0 && !op->dims[dim].optional && may_be_absent(op, shape, source)) {
            return ts_node_fail(r->error, node, "dim %s names %s, which has no size here",
                                op->dims[dim].name, op->dims[source].name);
        }
        shape->copies[dim] = source;
    }
    return true;
}

static bool read_dim(const ts_suite_reader *r, const ts_node *key, const ts_node *value,
                     ts_shape_space *shape) {
    const ts_op *op = r->suite->kernel_set.op;
    int dim;
    if (!ts_parse_name("dim", key->text, TS_ALL_NAMES(op->dims), &dim, r->error)) {
        return ts_fail_at(r->error, key);
    }
    if (names_a_dim(value)) {
        return ts_parse_name("dim", value->text, TS_ALL_NAMES(op->dims), &shape->copies[dim],
                             r->error) ||
               ts_fail_at(r->error, value);
    }
    return read_values(r, value, &(value_kind){key->text, true, parse_length, &op->dims[dim]},
                       &shape->dims[dim]);
}

static bool read_one_shape(const ts_suite_reader *r, const ts_node *node, ts_shape_space *shape) {
    if (node->kind != TS_NODE_MAP) {
        const ts_dim *first = &r->suite->kernel_set.op->dims[0];
        return ts_node_fail(r->error, node,
                            "a shape gives dims by name, as in {%s: 1..8}; `tolsweep list %s` "
                            "shows them",
                            first->name, r->suite->kernel_set.op->name);
    }
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        shape->copies[dim] = -1;
    }
    for (int i = 0; i < node->count; i++) {
        if (!read_dim(r, node->keys[i], node->items[i], shape)) {
            return false;
        }
    }
    return resolve_copies(r, node, shape);
}

bool ts_read_shape(const ts_suite_reader *r, const ts_node *node) {
    ts_suite *suite = r->suite;
    suite->shape_count = ts_node_count(node);
    suite->shapes = TS_ZEROS(r->arena, ts_shape_space, suite->shape_count);
    for (int i = 0; i < suite->shape_count; i++) {
        if (!read_one_shape(r, ts_node_item(node, i), &suite->shapes[i])) {
            return false;
        }
    }
    return ts_expect_choices(node, "shape", r->error);
}

static bool parse_option(const void *what, const char *text, double *value, ts_error *error) {
    return ts_option_parse(what, text, value, error);
}

bool ts_read_options(const ts_suite_reader *r, const ts_node *node) {
    const ts_op *op = r->suite->kernel_set.op;
    if (!ts_node_expect_map(node, "options", r->error)) {
        return false;
    }
    for (int i = 0; i < node->count; i++) {
        const ts_node *key = node->keys[i];
        int row;
        if (!ts_parse_name("option", key->text, TS_ALL_NAMES(op->options), &row, r->error)) {
            return ts_fail_at(r->error, key);
        }
        const ts_option_spec *option = &op->options[row];
        if (ts_name_find(TS_ALL_NAMES(op->dims), option->name) >= 0) {
            return ts_node_fail(r->error, key, "%s is also a dim; state it under `shape`",
                                key->text);
        }
        value_kind kind = {option->name, option->kind != TS_CHOICE, parse_option, option};
        if (!read_values(r, node->items[i], &kind, &r->suite->options[row])) {
            return false;
        }
    }
    return true;
}

static bool read_fill_map(const ts_suite_reader *r, const ts_node *node, ts_fill *fill) {
    const ts_node *dist = ts_node_get(node, "dist");
    if (dist && !ts_node_expect_text(dist, "dist", r->error)) {
        return false;
    }
    if (!ts_fill_start(dist ? dist->text : "normal", fill, r->error)) {
        return ts_fail_at(r->error, dist ? dist : node);
    }
    for (int i = 0; i < node->count; i++) {
        const char *key = node->keys[i]->text;
        if (!ts_node_expect_text(node->items[i], key, r->error)) {
            return false;
        }
        if (strcmp(key, "dist") != 0 && !ts_fill_set(fill, key, node->items[i]->text, r->error)) {
            return ts_fail_at(r->error, node->keys[i]);
        }
    }
    return ts_fill_check(fill, r->error) || ts_fail_at(r->error, node);
}

/* `operand` is NULL for a choice that is for all of them. */
static bool read_input_choice(const ts_suite_reader *r, const ts_node *node,
                              const ts_operand *operand, ts_input_choice *choice) {
    const ts_operand every = {.name = "every input", .is_made = r->suite->kernel_set.op->is_made};
    const ts_node *dist = ts_node_get(node, "dist");
    const char *word = dist && node->count == 1 ? dist->text : node->text;
    operand = operand ? operand : &every;
    *choice = (ts_input_choice){0};
    if (strcasecmp(word, "wild") == 0) {
        choice->source = TS_FROM_WILD;
        return true;
    }
    if (strcasecmp(word, "none") == 0) {
        choice->source = TS_FROM_NONE;
        return operand->presence != TS_REQUIRED ||
               ts_node_fail(r->error, node, "%s cannot be left out", operand->name);
    }
    if (node->kind == TS_NODE_MAP ? !read_fill_map(r, node, &choice->fill)
                                  : !ts_node_expect_text(node, "a distribution", r->error)) {
        return false;
    }
    return ((node->kind == TS_NODE_MAP || ts_fill_parse(word, &choice->fill, r->error)) &&
            ts_fill_suits(&choice->fill, operand, r->error)) ||
           ts_fail_at(r->error, node);
}

static bool read_input_space(const ts_suite_reader *r, const ts_node *node,
                             const ts_operand *operand, ts_input_space *space) {
    space->count = ts_node_count(node);
    space->items = TS_TAKE(r->arena, ts_input_choice, space->count);
    for (int i = 0; i < space->count; i++) {
        if (!read_input_choice(r, ts_node_item(node, i), operand, &space->items[i])) {
            return false;
        }
    }
    return ts_expect_choices(node, operand ? operand->name : "inputs", r->error);
}

bool ts_read_inputs(const ts_suite_reader *r, const ts_node *node) {
    ts_suite *suite = r->suite;
    const ts_op *op = suite->kernel_set.op;
    if (node->kind != TS_NODE_MAP || ts_node_get(node, "dist")) {
        return read_input_space(r, node, NULL, &suite->all_inputs);
    }
    for (int i = 0; i < node->count; i++) {
        const ts_node *key = node->keys[i];
        const ts_operand *operand = NULL;
        ts_input_space *space = &suite->all_inputs;
        int row;
        if (strcmp(key->text, "others") != 0) {
            if (!ts_parse_name("input", key->text, TS_ALL_NAMES(op->inputs), &row, r->error)) {
                return ts_fail_at(r->error, key);
            }
            operand = &op->inputs[row];
            space = &suite->inputs[row];
        }
        if (!read_input_space(r, node->items[i], operand, space)) {
            return false;
        }
    }
    return true;
}
