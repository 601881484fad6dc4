#include "cases/config/custom_operand.h"

#include <ctype.h>
#include <math.h>

const char *const ts_custom_roles[TS_STATISTIC + 1] = {
    [TS_DATA] = "data",           [TS_LOGITS] = "logits",     [TS_GRADIENT] = "gradient",
    [TS_PARAMETER] = "parameter", [TS_VARIANCE] = "positive", [TS_TARGET] = "code",
    [TS_STATISTIC] = "statistic"};

typedef struct reader {
    const ts_op *op;
    ts_arena *arena;
    ts_error *error;
} reader;

/* "cols", or a product: "heads * head_dim". */
static bool read_axis(const reader *r, const ts_node *node, unsigned *axis) {
    if (!ts_node_expect_text(node, "an axis", r->error)) {
        return false;
    }
    for (const char *at = node->text;; at++) {
        at += strspn(at, " ");
        const char *name = ts_arena_copy_text(r->arena, at, strcspn(at, " *"));
        int dim;
        if (isdigit((unsigned char)*name)) {
            return ts_node_fail(r->error, node,
                                "an axis names dims; for a fixed size, declare one, as in dims: "
                                "{width: %.20s}",
                                name);
        }
        if (!ts_parse_name("dim", name, TS_ALL_NAMES(r->op->dims), &dim, r->error)) {
            return ts_fail_at(r->error, node);
        }
        at += strlen(name);
        at += strspn(at, " ");
        if ((*axis & TS_AXIS(dim)) || (*at && *at != '*')) {
            return ts_node_fail(r->error, node,
                                "an axis is a dim or a product of different dims, as in heads * "
                                "head_dim");
        }
        *axis |= TS_AXIS(dim);
        if (!*at) {
            return true;
        }
    }
}

static bool read_shape(const reader *r, const ts_node *node, ts_operand *operand) {
    if (node->kind != TS_NODE_LIST) {
        return ts_node_fail(r->error, node,
                            "a shape lists its axes, as in [rows, cols]; one number is []");
    }
    if (node->count > TS_MAX_RANK) {
        return ts_node_fail(r->error, node, "a tensor has at most %d axes", TS_MAX_RANK);
    }
    for (int i = 0; i < node->count; i++) {
        if (!read_axis(r, node->items[i], &operand->axes[i])) {
            return false;
        }
    }
    return true;
}

static bool read_role(const reader *r, const ts_node *node, bool is_input, ts_operand *operand) {
    static const ts_role of_inputs[] = {TS_DATA,      TS_LOGITS,   TS_GRADIENT,
                                        TS_PARAMETER, TS_VARIANCE, TS_TARGET};
    static const ts_role of_outputs[] = {TS_DATA, TS_STATISTIC};
    const ts_role *roles = is_input ? of_inputs : of_outputs;
    int count = is_input ? TS_COUNT(of_inputs) : TS_COUNT(of_outputs);
    const char *names[TS_COUNT(of_inputs)];
    for (int i = 0; i < count; i++) {
        names[i] = ts_custom_roles[roles[i]];
    }
    int row;
    if (!ts_node_expect_text(node, "role", r->error)) {
        return false;
    }
    if (!ts_parse_name("role", node->text, TS_NAMES(names, count), &row, r->error)) {
        return ts_fail_at(r->error, node);
    }
    operand->role = roles[row];
    return true;
}

static bool read_below(const reader *r, const ts_node *node, bool is_input, ts_operand *operand) {
    if (!is_input) {
        return ts_node_fail(r->error, node,
                            "only an input takes `below`; give an output a `dtype`");
    }
    operand->role = TS_TARGET;
    return read_axis(r, node, &operand->below);
}

static bool read_dtype(const reader *r, const ts_node *node, ts_operand *operand) {
    if (!ts_node_expect_text(node, "dtype", r->error)) {
        return false;
    }
    if (!ts_dtype_parse(node->text, &operand->integer_dtype, r->error)) {
        return ts_fail_at(r->error, node);
    }
    operand->is_integer = true;
    return !ts_formats[operand->integer_dtype].is_float ||
           ts_node_fail(r->error, node,
                        "only an integer dtype is declared here; a float dtype goes in a "
                        "suite's `dtypes`");
}

/* A code that was taken for a number would be disturbed by the probes, so there is no default. */
static bool settle_integer(const reader *r, const ts_node *node, bool is_input,
                           ts_operand *operand) {
    if (operand->role == TS_TARGET && !operand->is_integer) {
        operand->is_integer = true;
        operand->integer_dtype = TS_I64;
    }
    if (operand->below && operand->role != TS_TARGET) {
        return ts_node_fail(r->error, node, "%s has `below`, so its role is code", operand->name);
    }
    if (!operand->is_integer || operand->role == TS_TARGET) {
        return true;
    }
    return (operand->role == TS_DATA && (!is_input || ts_node_get(node, "role"))) ||
           ts_node_fail(r->error, node, "%s is an integer, so it needs `role: data`%s",
                        operand->name,
                        is_input ? " if it holds numbers to compute with, or `role: code` if it "
                                   "holds indices or packed bits"
                                 : "");
}

static bool read_ignore(const reader *r, const ts_node *node, ts_operand *operand) {
    if (!operand->below) {
        return ts_node_fail(
            r->error, node,
            "`ignore` names the value of an index that is skipped, so %s needs `below` too",
            operand->name);
    }
    if (!ts_node_expect_text(node, "ignore", r->error)) {
        return false;
    }
    const ts_format *format = &ts_formats[operand->integer_dtype];
    int64_t low = (int64_t)fmax(format->lowest, 1 - 0x1p53);
    int64_t high = (int64_t)fmin(format->largest, 0x1p53 - 1);
    if (!ts_parse_integer(node->text, low, high, &operand->ignored, r->error)) {
        ts_error_prefix(r->error, "`ignore` of the %s input %s", format->name, operand->name);
        return ts_fail_at(r->error, node);
    }
    operand->has_ignored = true;
    return true;
}

/* An operand of an op with `make_inputs`, whose integers all stay as they were made. */
static bool read_made(const reader *r, const ts_node *node, bool is_input, ts_operand *operand) {
    static const char *const keys[] = {"shape", "dtype", "sign"};
    const ts_node *shape = ts_node_get(node, "shape");
    const ts_node *dtype = ts_node_get(node, "dtype");
    const ts_node *sign = ts_node_get(node, "sign");
    operand->role = dtype && is_input ? TS_TARGET : TS_DATA;
    operand->made_sign = !sign ? 0 : strcmp(sign->text, "negative") == 0 ? -1 : 1;
    return ts_node_check_keys(node, TS_ALL_NAMES(keys), r->error) &&
           read_shape(r, shape ? shape : node, operand) &&
           (!dtype || read_dtype(r, dtype, operand));
}

bool ts_custom_operand_read(const ts_node *node, const ts_op *op, bool is_input, ts_arena *arena,
                            ts_operand *operand, ts_error *error) {
    static const char *const keys[] = {"shape", "role", "dtype", "below", "ignore"};
    const reader *r = &(reader){op, arena, error};
    if (node->kind != TS_NODE_MAP) {
        return read_shape(r, node, operand);
    }
    if (op->is_made) {
        return read_made(r, node, is_input, operand);
    }
    const ts_node *shape = ts_node_get(node, "shape");
    const ts_node *below = ts_node_get(node, "below");
    const ts_node *role = ts_node_get(node, "role");
    const ts_node *dtype = ts_node_get(node, "dtype");
    const ts_node *ignore = ts_node_get(node, "ignore");
    return ts_node_check_keys(node, TS_ALL_NAMES(keys), error) &&
           read_shape(r, shape ? shape : node, operand) &&
           (!below || read_below(r, below, is_input, operand)) &&
           (!role || read_role(r, role, is_input, operand)) &&
           (!dtype || read_dtype(r, dtype, operand)) &&
           settle_integer(r, node, is_input, operand) &&
           (!ignore || read_ignore(r, ignore, operand));
}
