/* A row op reduces its last axis. A framework's call may reduce any others, as `dim` or
 * `normalized_shape` says. Those are moved to the end, and made one. Sets of axes are bits. */
#include "cases/file/reader.h"

bool ts_op_reduces_rows(const ts_op *op) {
    return op->folds_rows && ts_operand_rank(&op->inputs[0]) == 2;
}

static bool has_cols(const ts_op *op, const ts_operand *operand) {
    int rank = ts_operand_rank(operand);
    return rank > 0 && operand->axes[rank - 1] == op->inputs[0].axes[1];
}

static unsigned last_axes(const ts_tensor *x, int count) {
    return ((1U << count) - 1) << (x->rank - count);
}

/* The shape of some of a tensor's axes. */
static ts_tensor part_of(const ts_tensor *x, unsigned axes) {
    ts_tensor part = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (axes >> axis & 1) {
            part.shape[part.rank++] = x->shape[axis];
        }
    }
    return part;
}

/* The last axes, if they have this shape, or else 0. */
static unsigned axes_with_shape(const ts_tensor *x, const ts_tensor *shape) {
    if (shape->rank < 1 || shape->rank > x->rank) {
        return 0;
    }
    ts_tensor last = part_of(x, last_axes(x, shape->rank));
    return ts_tensor_same_shape(&last, shape) ? last_axes(x, shape->rank) : 0;
}

static bool read_normalized_shape(ts_file_reader *reader, unsigned *axes, ts_error *error) {
    const ts_key *key = &reader->stated[TS_KEY_NORMALIZED_SHAPE];
    const ts_tensor *x = &reader->found[0];
    ts_tensor shape = {0};
    shape.rank = ts_value_integers(key->value, shape.shape, reader->arena);
    *axes = axes_with_shape(x, &shape);
    if (!*axes && shape.rank > 0 && ts_shape_size(&shape) == (double)x->shape[x->rank - 1]) {
        *axes = last_axes(x, 1); /* the tensors were flattened before they were saved */
    }
    return *axes ||
           ts_fail(error, TS_BAD_INPUT,
                   "%.100s is %.60s; expected the last axes of \"%.100s\", which is %s", key->name,
                   key->value, x->name, ts_show_shape(reader->arena, x->rank, x->shape));
}

/* To a reduction, such as PyTorch's sum, no axis at all means every axis. */
static unsigned axes_of_none(const ts_file_reader *reader) {
    const ts_op *op = reader->op;
    bool is_reduction = ts_op_input_count(op) == 1 && !has_cols(op, &op->outputs[0]);
    return is_reduction ? last_axes(&reader->found[0], reader->found[0].rank) : 0;
}

static bool read_dim(ts_file_reader *reader, unsigned *axes, ts_error *error) {
    const ts_key *key = &reader->stated[TS_KEY_DIM];
    const ts_tensor *x = &reader->found[0];
    int64_t list[TS_MAX_RANK];
    int count =
        ts_value_is_none(key->value) ? 0 : ts_value_integers(key->value, list, reader->arena);
    bool is_valid = count >= 0;
    *axes = count == 0 ? axes_of_none(reader) : 0;
    for (int i = 0; is_valid && i < count; i++) {
        is_valid = list[i] >= -x->rank && list[i] < x->rank;
        *axes |= is_valid ? 1U << (list[i] + x->rank) % x->rank : 0;
    }
    if (is_valid) {
        return true;
    }
    /* Many models call their width `dim`. */
    *axes = 0;
    if (key->source == TS_FROM_NESTED_DICT || ts_key_is_harmless(reader, key)) {
        return ts_file_skip_key(reader, key, error);
    }
    return ts_fail(error, TS_BAD_INPUT, "%.100s is %.60s; expected axes of \"%.100s\", which is %s",
                   key->name, key->value, x->name, ts_show_shape(reader->arena, x->rank, x->shape));
}

/* A weight has the shape of the reduced axes. PyTorch's targets lack the second axis of their
 * logits. An output decides nothing, or a kernel that reduced the wrong axis would be believed. */
static unsigned axes_from_inputs(const ts_file_reader *reader) {
    const ts_op *op = reader->op;
    const ts_tensor *x = &reader->found[0];
    ts_tensor usual_rows = part_of(x, ~last_axes(x, 1));
    ts_tensor usual_cols = part_of(x, last_axes(x, 1));
    ts_tensor rows_of_classes = part_of(x, ~(1U << 1));
    for (int i = 1; i < ts_op_input_count(op); i++) {
        const ts_tensor *input = &reader->found[i];
        if (!input->present || ts_operand_rank(&op->inputs[i]) != 1) {
            continue;
        }
        if (has_cols(op, &op->inputs[i]) && !ts_same_squeezed(input, &usual_cols)) {
            return axes_with_shape(x, input);
        }
        if (op->inputs[i].role == TS_TARGET && x->rank > 2 &&
            !ts_same_squeezed(input, &usual_rows) &&
            ts_tensor_same_shape(input, &rows_of_classes)) {
            return 1U << 1;
        }
    }
    return 0;
}

static const char *show_axes(unsigned axes, ts_arena *arena) {
    ts_buffer text = {0};
    for (; axes; axes &= axes - 1) {
        ts_buffer_print(&text, "%s%d", text.size > 0 ? "," : "", __builtin_ctz(axes));
    }
    return ts_buffer_finish(&text, arena);
}

static void offer_axes(ts_file_reader *reader, unsigned axes) {
    const char *value = show_axes(axes, reader->arena);
    const char *cause = ts_arena_format(reader->arena, "a reduction over %s %s",
                                        axes & (axes - 1) ? "axes" : "axis", value);
    ts_file_offer(reader, (ts_alternative){cause, "dim", value});
}

static void offer_other_axes(ts_file_reader *reader) {
    const ts_tensor *x = &reader->found[0];
    for (int axis = x->rank - 2; axis >= 0; axis--) {
        offer_axes(reader, 1U << axis);
        offer_axes(reader, last_axes(x, x->rank - axis));
    }
}

static void move_last(ts_file_reader *reader, int operand, unsigned axes) {
    const ts_tensor *tensor = &reader->found[operand];
    ts_tensor moved = part_of(tensor, ~axes);
    ts_tensor reduced = part_of(tensor, axes);
    int order[TS_MAX_RANK];
    for (int axis = 0, kept = 0, last = moved.rank; axis < tensor->rank; axis++) {
        order[axes >> axis & 1 ? last++ : kept++] = axis;
    }
    moved.shape[moved.rank++] = ts_tensor_count(&reduced);
    ts_file_rearrange(reader, operand, order, moved.rank, moved.shape);
}

static void move_all(ts_file_reader *reader, unsigned axes) {
    const ts_tensor x = reader->found[0];
    ts_tensor reduced = part_of(&x, axes);
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        const ts_operand *operand = ts_operand_at(reader->op, i);
        const ts_tensor *tensor = &reader->found[i];
        if (!tensor->present || !has_cols(reader->op, operand)) {
            continue;
        }
        if (ts_operand_rank(operand) == 2 && ts_tensor_same_shape(tensor, &x)) {
            move_last(reader, i, axes);
        } else if (ts_operand_rank(operand) == 1 && ts_same_squeezed(tensor, &reduced)) {
            move_last(reader, i, last_axes(tensor, tensor->rank));
        }
    }
}

/* The axes that the keys give, or 0. Where both keys give some, the one from the stronger source
 * counts. */
static bool read_axes(ts_file_reader *reader, unsigned *axes, ts_error *error) {
    const ts_key *dim = &reader->stated[TS_KEY_DIM];
    const ts_key *shape = &reader->stated[TS_KEY_NORMALIZED_SHAPE];
    unsigned of_shape = 0;
    if (dim->name && !read_dim(reader, axes, error)) {
        return false;
    }
    if (!shape->name || ts_value_is_none(shape->value) || (*axes && dim->source > shape->source)) {
        return true;
    }
    if (!read_normalized_shape(reader, &of_shape, error)) {
        return false;
    }
    if (*axes && *axes != of_shape && dim->source == shape->source) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%.100s=%.60s and %.100s=%.60s disagree; choose with --option dim=AXES",
                       dim->name, dim->value, shape->name, shape->value);
    }
    *axes = of_shape;
    return true;
}

bool ts_file_arrange_rows(ts_file_reader *reader, ts_error *error) {
    const ts_tensor *x = &reader->found[0];
    const ts_key *dim = &reader->stated[TS_KEY_DIM];
    unsigned axes = 0;
    if (x->rank == 0) {
        return true;
    }
    if (!read_axes(reader, &axes, error)) {
        return false;
    }
    axes = axes ? axes : axes_from_inputs(reader);
    /* ONNX's norms reduce from their `axis` to the end. */
    if (!axes || (dim->name && strcmp(ts_last_part(dim->name), "axis") == 0)) {
        offer_other_axes(reader);
    }
    if (axes && axes != last_axes(x, 1)) {
        ts_file_note(reader, ts_arena_format(reader->arena, "each row runs along %s %s of %s",
                                             axes & (axes - 1) ? "axes" : "axis",
                                             show_axes(axes, reader->arena),
                                             ts_show_shape(reader->arena, x->rank, x->shape)));
        move_all(reader, axes);
    }
    return true;
}
