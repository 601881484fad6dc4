#include "cases/config/custom_op.h"

#include "cases/config/custom_codes.h"
#include "cases/config/custom_operand.h"
#include "cases/config/read_space.h"
#include "kernels/worker/protocol.h"

#include <ctype.h>
#include <strings.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    MOST_OPS = 256,
    LONGEST_NAME = TS_WIRE_NAME - 1,
    LONGEST_CHOICE = sizeof(ts_shown) - 1
};

/* Dims, inputs and options are keys of a case's text, of a suite's `inputs`, or of a case file's
 * metadata, where these words already mean something. */
const char *const ts_reserved_names[] = {"dtype",   "seed",  "outputs", "others", "dist",
                                         "none",    "op",    "format",  "kernel", "case",
                                         "comment", "saved", NULL};

typedef struct reader {
    ts_op *op;
    ts_arena *arena;
    ts_error *error;
} reader;

static bool check_spelling(const ts_node *node, const char *what, const char *letters, int longest,
                           ts_error *error) {
    const char *name = node->text;
    if (!ts_node_expect_text(node, what, error)) {
        return false;
    }
    if (strlen(name) > (size_t)longest) {
        return ts_node_fail(error, node, "%s \"%.20s...\" is too long; the most is %d letters",
                            what, name, longest);
    }
    return (!name[strspn(name, letters)] && (isalpha((unsigned char)*name) || *name == '_')) ||
           ts_node_fail(
               error, node,
               "%s \"%s\" must be a word of letters, digits and _ that starts with a letter", what,
               name);
}

/* A name may not repeat one of another kind, where both are keys of the same text. */
static bool check_free(const reader *r, const ts_node *key, ts_names taken, const char *kind) {
    return ts_name_find(taken, key->text) < 0 ||
           ts_node_fail(r->error, key, "\"%s\" already names %s of %s; rename one of them",
                        key->text, kind, r->op->name);
}

/* Names of one kind are looked up without regard to case. */
static bool check_distinct(const reader *r, const ts_node *key, ts_names taken) {
    for (int i = 0; ts_name_at(taken, i); i++) {
        if (strcasecmp(ts_name_at(taken, i), key->text) == 0) {
            return ts_node_fail(r->error, key, "\"%s\" repeats \"%s\"; rename one of them",
                                key->text, ts_name_at(taken, i));
        }
    }
    return true;
}

static bool check_key_name(const reader *r, const ts_node *key, const char *what) {
    if (!check_spelling(key, what, NAME_LETTERS, LONGEST_NAME, r->error)) {
        return false;
    }
    for (int i = 0; ts_reserved_names[i]; i++) {
        if (strcasecmp(key->text, ts_reserved_names[i]) == 0) {
            return ts_node_fail(
                r->error, key,
                "\"%s\" has a meaning of its own in cases; give this %s another name", key->text,
                what);
        }
    }
    return check_free(r, key, TS_ALL_NAMES(r->op->dims), "a dim") &&
           check_free(r, key, TS_ALL_NAMES(r->op->inputs), "an input");
}

static bool read_dim(const reader *r, int row, const ts_node *key, const ts_node *value) {
    if (!check_key_name(r, key, "dim") || !check_distinct(r, key, TS_ALL_NAMES(r->op->dims))) {
        return false;
    }
    if (value->kind != TS_NODE_TEXT) {
        return ts_node_fail(r->error, value,
                            "a dim takes one size or a range, as in 1..64; a list of sizes goes in "
                            "a suite's `shape`");
    }
    ts_dim *dim = &r->op->dims[row];
    const char *low, *high;
    ts_split_range(value->text, r->arena, &low, &high);
    if (!ts_parse_integer(low, 0, TS_LONGEST_DIM, &dim->low, r->error) ||
        !ts_parse_integer(high, 0, TS_LONGEST_DIM, &dim->high, r->error)) {
        ts_error_prefix(r->error, "dim %s", key->text);
        return ts_fail_at(r->error, value);
    }
    dim->name = key->text;
    return dim->low <= dim->high ||
           ts_node_fail(r->error, value, "the range %s runs backward; write %s..%s", value->text,
                        high, low);
}

static bool read_operand(const reader *r, const ts_node *key, const ts_node *value, bool is_input,
                         ts_operand *operand) {
    if (!check_distinct(r, key, TS_ALL_NAMES(r->op->inputs)) ||
        !check_distinct(r, key, TS_ALL_NAMES(r->op->outputs))) {
        return false;
    }
    operand->name = key->text;
    return ts_custom_operand_read(value, r->op, is_input, r->arena, operand, r->error);
}

static bool read_input(const reader *r, int row, const ts_node *key, const ts_node *value) {
    return check_key_name(r, key, "input") &&
           read_operand(r, key, value, true, &r->op->inputs[row]);
}

static bool read_output(const reader *r, int row, const ts_node *key, const ts_node *value) {
    return check_spelling(key, "output", NAME_LETTERS, LONGEST_NAME, r->error) &&
           read_operand(r, key, value, false, &r->op->outputs[row]);
}

static bool read_choices(const reader *r, const ts_node *node, ts_option_spec *option) {
    option->kind = TS_CHOICE;
    if (ts_node_count(node) > TS_MAX_CHOICES) {
        return ts_node_fail(r->error, node, "an option has at most %d choices", TS_MAX_CHOICES);
    }
    for (int i = 0; i < ts_node_count(node); i++) {
        const ts_node *item = ts_node_item(node, i);
        double number;
        if (item->kind != TS_NODE_TEXT || ts_parse_real(item->text, &number, r->error) ||
            strstr(item->text, "..") || strcasecmp(item->text, "true") == 0 ||
            strcasecmp(item->text, "false") == 0) {
            return ts_node_fail(r->error, item,
                                "an option takes its default here, or a list of words to choose "
                                "from; the values to sweep go in a suite's `options`, and those "
                                "to fuzz here, as in {default: 1, values: [2, 10]}");
        }
        if (!check_spelling(item, "choice", NAME_LETTERS "-", LONGEST_CHOICE, r->error) ||
            !check_distinct(r, item, TS_ALL_NAMES(option->choices))) {
            return false;
        }
        option->choices[i] = item->text;
    }
    return ts_expect_choices(node, option->name, r->error);
}

/* The default's spelling gives the kind: 1.0 is real, 1 whole, true a flag, and words a choice. */
static bool read_default(const reader *r, const ts_node *key, const ts_node *value,
                         ts_option_spec *option) {
    const char *text = value->text;
    *option = (ts_option_spec){key->text, .low = -INFINITY, .high = INFINITY};
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        option->kind = TS_CHOICE;
        option->choices[0] = "false";
        option->choices[1] = "true";
    } else if (!ts_parse_real(text, &option->usual, r->error)) {
        option->usual = 0;
        return read_choices(r, value, option);
    } else if (!text[strspn(text, "+-_0123456789")]) {
        *option = (ts_option_spec){key->text, TS_INTEGER, .low = -0x1p53, .high = 0x1p53};
    }
    return ts_option_parse(option, text, &option->usual, r->error) || ts_fail_at(r->error, value);
}

static bool read_values(const reader *r, const ts_node *node, ts_option_spec *option) {
    if (option->kind == TS_CHOICE) {
        return ts_node_fail(r->error, node,
                            "only a number has `values`; a search tries every choice and flag");
    }
    if (ts_node_count(node) > TS_MAX_CHOICES) {
        return ts_node_fail(r->error, node, "an option has at most %d `values`", TS_MAX_CHOICES);
    }
    for (int i = 0; i < ts_node_count(node); i++) {
        const ts_node *item = ts_node_item(node, i);
        if (item->kind != TS_NODE_TEXT || strstr(item->text, "..")) {
            return ts_node_fail(
                r->error, item,
                "`values` lists single numbers; a range goes in a suite's `options`");
        }
        if (!ts_option_parse(option, item->text, &option->unusual[i], r->error)) {
            return ts_fail_at(r->error, item);
        }
    }
    option->unusual_count = ts_node_count(node);
    return ts_expect_choices(node, "values", r->error);
}

static bool read_option(const reader *r, int row, const ts_node *key, const ts_node *value) {
    static const char *const keys[] = {"default", "values"};
    ts_option_spec *option = &r->op->options[row];
    if (!check_key_name(r, key, "option") ||
        !check_distinct(r, key, TS_ALL_NAMES(r->op->options))) {
        return false;
    }
    if (value->kind != TS_NODE_MAP) {
        return read_default(r, key, value, option);
    }
    if (!ts_node_check_keys(value, TS_ALL_NAMES(keys), r->error)) {
        return false;
    }
    const ts_node *usual = ts_node_get(value, "default");
    const ts_node *values = ts_node_get(value, "values");
    if (!usual) {
        return ts_node_fail(r->error, value,
                            "option %s has no `default`; write {default: 1, values: [2, 10]}",
                            key->text);
    }
    return read_default(r, key, usual, option) && (!values || read_values(r, values, option));
}

/* Read in this order: shapes need the dims. */
static const struct {
    const char *name;
    bool (*read)(const reader *r, int row, const ts_node *key, const ts_node *value);
    int least, most;
    const char *example;
} sections[] = {
    {"name"},
    {"reference"},
    {"make_inputs"},
    {"dims", read_dim, 1, TS_MAX_DIMS, "{rows: 1..64, cols: 1..4096}"},
    {"inputs", read_input, 1, TS_MAX_INPUTS, "{x: [rows, cols]}"},
    {"outputs", read_output, 1, TS_MAX_OUTPUTS, "{y: [rows, cols]}"},
    {"options", read_option, 0, TS_MAX_OPTIONS, "{eps: 1e-5}"},
};

static bool read_section(const reader *r, const ts_node *declaration, int section) {
    const char *name = sections[section].name;
    const ts_node *node = ts_node_get(declaration, name);
    bool may_be_empty = sections[section].least == 0 || (r->op->is_made && node);
    if (may_be_empty && (!node || (node->kind == TS_NODE_MAP && node->count == 0))) {
        return true;
    }
    if (!node || node->kind != TS_NODE_MAP || node->count < sections[section].least) {
        return ts_node_fail(r->error, node ? node : declaration,
                            "op %s needs its %s by name, as in %s: %s", r->op->name, name, name,
                            sections[section].example);
    }
    if (node->count > sections[section].most) {
        return ts_node_fail(r->error, node, "an op has at most %d %s", sections[section].most,
                            name);
    }
    for (int i = 0; i < node->count; i++) {
        if (!sections[section].read(r, i, node->keys[i], node->items[i])) {
            return false;
        }
    }
    return true;
}

static bool read_name(const reader *r, const ts_node *declaration, const ts_custom_ops *earlier) {
    const ts_node *name = ts_node_get(declaration, "name");
    if (!name) {
        return ts_node_fail(r->error, declaration, "this op has no `name`");
    }
    if (!check_spelling(name, "op", NAME_LETTERS "-", LONGEST_NAME, r->error)) {
        return false;
    }
    const ts_op *namesake;
    r->op->name = name->text;
    if (!ts_op_lookup(earlier, name->text, &namesake, r->error)) {
        return true;
    }
    return ts_custom_of(namesake)
               ? ts_node_fail(r->error, name, "two ops are named \"%s\"", name->text)
               : ts_node_fail(r->error, name, "%s is a built-in op; call yours my_%s, say",
                              namesake->name, namesake->name);
}

static bool read_reference(const reader *r, const ts_node *declaration, const char *folder) {
    const ts_node *node = ts_node_get(declaration, "reference");
    if (!node) {
        return ts_node_fail(r->error, declaration,
                            "op %s has no `reference`; name a function that computes it in fp64, "
                            "as in reference: \"torch:mine.py:%s\"",
                            r->op->name, r->op->name);
    }
    if (!ts_node_expect_text(node, "reference", r->error)) {
        return false;
    }
    if (strlen(node->text) >= TS_WIRE_TEXT / 2 ||
        strchr(node->text, ':') == strrchr(node->text, ':')) {
        return ts_node_fail(r->error, node,
                            "a reference is torch:FILE:FUNC, numpy:FILE:FUNC or plugin:PATH:NAME, "
                            "in under %d bytes",
                            TS_WIRE_TEXT / 2);
    }
    ts_custom *custom = TS_TAKE(r->arena, ts_custom, 1);
    const ts_node *maker = ts_node_get(declaration, "make_inputs");
    *custom =
        (ts_custom){node->text, ts_node_place(node, r->arena), folder, maker ? maker->text : NULL};
    r->op->family = custom;
    return true;
}

/* Every dim must size or limit something. A first dim that only ever leads counts rows, so that a
 * tensor from a user may have any number of axes in its place. */
static bool study_dims(const reader *r, const ts_node *declaration) {
    unsigned leading = 0;
    unsigned elsewhere = 0;
    unsigned limits = 0;
    unsigned shown = 0; /* by an axis of an input */
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        const unsigned *axes = ts_operand_at(r->op, i)->axes;
        limits |= ts_operand_at(r->op, i)->below;
        for (int axis = 0; axis < TS_MAX_RANK; axis++) {
            *(axis == 0 && axes[0] == TS_AXIS(0) ? &leading : &elsewhere) |= axes[axis];
            shown |= i < TS_MAX_INPUTS && __builtin_popcount(axes[axis]) == 1 ? axes[axis] : 0;
        }
    }
    r->op->folds_rows =
        r->op->inputs[0].axes[0] == TS_AXIS(0) && !((elsewhere | limits) & TS_AXIS(0));
    for (int dim = 0; dim < ts_op_dim_count(r->op); dim++) {
        r->op->dims[dim].is_stated = !(shown & TS_AXIS(dim));
        r->op->dims[dim].only_limits = !((leading | elsewhere) & TS_AXIS(dim));
        if (!((leading | elsewhere | limits) & TS_AXIS(dim))) {
            return ts_node_fail(
                r->error, ts_node_get(declaration, "dims")->keys[dim],
                "no operand has the dim %s; use it in a shape, or make it an option",
                r->op->dims[dim].name);
        }
    }
    return true;
}

/* The operands that made_op.h describes. A case file states every dim. */
static bool complete_made_op(const reader *r, const ts_node *declaration) {
    ts_op *op = r->op;
    int count = ts_op_input_count(op);
    if (count > TS_MAX_INPUTS - 2) {
        return ts_node_fail(r->error, declaration, "an op with `make_inputs` has at most %d inputs",
                            TS_MAX_INPUTS - 2);
    }
    op->inputs[count] =
        (ts_operand){"arguments", .role = TS_TARGET, .is_integer = true, .integer_dtype = TS_U8};
    op->inputs[count + 1] = (ts_operand){"upstream", .role = TS_RESULT};
    for (int i = 0; i < count + 2; i++) {
        op->inputs[i].is_made = true;
    }
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        op->dims[dim].is_stated = true;
    }
    op->check = NULL;
    op->derive = NULL;
    return true;
}

static bool read_op(const reader *r, const ts_node *node, const ts_custom_ops *earlier,
                    const char *folder) {
    /* Nothing says that it has no matrix product, so it is allowed a tensor core's arithmetic. */
    *r->op = (ts_op){.summary = "a custom op",
                     .is_made = ts_node_get(node, "make_inputs") != NULL,
                     .multiplies_matrices = true,
                     .check = ts_codes_check,
                     .derive = ts_codes_draw};
    if (!ts_node_expect_map(node, "an op", r->error) ||
        !ts_node_check_keys(node, TS_ALL_NAMES(sections), r->error) ||
        !read_name(r, node, earlier)) {
        return false;
    }
    for (int i = 0; i < TS_COUNT(sections); i++) {
        if (sections[i].read && !read_section(r, node, i)) {
            return false;
        }
    }
    return (r->op->is_made ? complete_made_op(r, node) : study_dims(r, node)) &&
           read_reference(r, node, folder);
}

bool ts_custom_op_add(const ts_node *node, const char *folder, ts_arena *arena, ts_custom_ops *ops,
                      ts_error *error) {
    if (ops->count == MOST_OPS) {
        return ts_node_fail(error, node, "a config has at most %d ops", MOST_OPS);
    }
    reader r = {TS_TAKE(arena, ts_op, 1), arena, error};
    if (!read_op(&r, node, ops, folder)) {
        return false;
    }
    ops->items = ops->items ? ops->items : ts_arena_take(arena, MOST_OPS, sizeof(void *));
    ops->items[ops->count++] = r.op;
    return true;
}

bool ts_custom_ops_read(const ts_node *node, const char *folder, ts_arena *arena,
                        ts_custom_ops *ops, ts_error *error) {
    *ops = (ts_custom_ops){0};
    for (int i = 0; i < ts_node_count(node); i++) {
        if (!ts_custom_op_add(ts_node_item(node, i), folder, arena, ops, error)) {
            return false;
        }
    }
    return true;
}
