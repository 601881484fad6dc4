/* From a file's shapes to an op's dims, by the op's tables alone. */
#include "cases/file/reader.h"

#include <inttypes.h>

static const int64_t UNKNOWN = -2;

static bool may_lose_its_axis(const ts_dim *dim) {
    return dim->optional && !dim->follows;
}

static unsigned optional_dims(const ts_op *op) {
    unsigned dims = 0;
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        dims |= may_lose_its_axis(&op->dims[dim]) ? TS_AXIS(dim) : 0;
    }
    return dims;
}

static bool is_optional_axis(const ts_op *op, unsigned axis) {
    return !(axis & ~optional_dims(op));
}

static bool is_folded(const ts_op *op, const ts_operand *operand) {
    return op->folds_rows && operand->axes[0] == TS_AXIS(0);
}

const char *ts_operand_axes(const ts_op *op, const ts_operand *operand, ts_arena *arena) {
    if (operand->shape) {
        return operand->shape;
    }
    ts_buffer text = {0};
    ts_buffer_print(&text, "[");
    for (int axis = 0; axis < ts_operand_rank(operand); axis++) {
        const char *joint = axis > 0 ? ", " : "";
        for (unsigned dims = operand->axes[axis]; dims; dims &= dims - 1) {
            const ts_dim *dim = &op->dims[__builtin_ctz(dims)];
            ts_buffer_print(&text, "%s%s%s", joint, dim->name, may_lose_its_axis(dim) ? "?" : "");
            joint = " * ";
        }
    }
    ts_buffer_print(&text, "]");
    return ts_buffer_finish(&text, arena);
}

/* The tensor with its leading axes made one, where the op counts them as rows. */
static ts_tensor folded(const ts_op *op, const ts_operand *operand, const ts_tensor *tensor) {
    ts_tensor view = *tensor;
    int leading = tensor->rank - (ts_operand_rank(operand) - 1);
    if (!is_folded(op, operand) || leading < 0) {
        return view;
    }
    view.rank = ts_operand_rank(operand);
    view.shape[0] = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (axis < leading) {
            view.shape[0] *= tensor->shape[axis];
        } else {
            view.shape[axis - leading + 1] = tensor->shape[axis];
        }
    }
    return view;
}

/* The axes that a tensor of this rank has: all that are required, and the last of the optional
 * ones. False where no choice gives the rank. */
static bool choose_axes(const ts_op *op, const ts_operand *operand, int rank, unsigned *axes,
                        unsigned *left_out) {
    int surplus = ts_operand_rank(operand) - rank;
    int count = 0;
    *left_out = 0;
    for (int axis = 0; axis < ts_operand_rank(operand); axis++) {
        if (surplus > 0 && is_optional_axis(op, operand->axes[axis])) {
            *left_out |= operand->axes[axis];
            surplus--;
        } else {
            axes[count++] = operand->axes[axis];
        }
    }
    return surplus == 0;
}

/* Learns the one dim of an axis that is still unknown, if just one is. */
static bool learn_axis(ts_file_reader *reader, const ts_tensor *tensor, unsigned axis,
                       int64_t length, ts_error *error) {
    int64_t *dims = reader->spec.dims;
    int64_t known = 1;
    unsigned unknown = 0;
    const char *known_name = "";
    for (; axis; axis &= axis - 1) {
        int dim = __builtin_ctz(axis);
        unknown |= dims[dim] == UNKNOWN ? TS_AXIS(dim) : 0;
        if (dims[dim] >= 0) {
            known = __builtin_mul_overflow(known, dims[dim], &known) ? INT64_MAX : known;
            known_name = reader->op->dims[dim].name;
        }
    }
    if (__builtin_popcount(unknown) != 1) {
        return true;
    }
    if (known > 0 && length % known != 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "tensor \"%s\" has an axis of %" PRId64
                       "; expected a multiple of %s, which is %" PRId64,
                       tensor->name, length, known_name, known);
    }
    dims[__builtin_ctz(unknown)] = known > 0 ? length / known : 1;
    return true;
}

/* The first tensor to give a dim decides it. Those that disagree are refused later, by shape. */
static bool learn_operand(ts_file_reader *reader, int number, ts_error *error) {
    const ts_op *op = reader->op;
    const ts_operand *operand = ts_operand_at(op, number);
    const ts_tensor *found = &reader->found[number];
    ts_tensor tensor = folded(op, operand, found);
    unsigned axes[TS_MAX_RANK] = {0};
    unsigned left_out;
    if (!choose_axes(op, operand, tensor.rank, axes, &left_out)) {
        bool must_fit = number < TS_MAX_INPUTS && operand->presence == TS_REQUIRED &&
                        operand->role != TS_STATISTIC;
        return !must_fit ||
               ts_fail(error, TS_BAD_INPUT, "tensor \"%s\" has shape %s; expected %s as %s",
                       found->name, ts_show_shape(reader->arena, found->rank, found->shape),
                       operand->name, ts_operand_axes(op, operand, reader->arena));
    }
    for (; left_out; left_out &= left_out - 1) {
        int64_t *dim = &reader->spec.dims[__builtin_ctz(left_out)];
        *dim = *dim == UNKNOWN ? TS_ABSENT : *dim;
    }
    for (int axis = 0; axis < tensor.rank; axis++) {
        if (!learn_axis(reader, found, axes[axis], tensor.shape[axis], error)) {
            return false;
        }
    }
    return true;
}

static void learn_mask(ts_file_reader *reader, int input) {
    const ts_tensor *mask = &reader->found[input];
    int missing = (int)ts_max(ts_operand_rank(&reader->op->inputs[input]) - mask->rank, 0);
    reader->spec.missing_axes[input] = missing;
    for (int axis = 0; axis < mask->rank; axis++) {
        reader->spec.unit_axes[input] |= (unsigned)(mask->shape[axis] == 1) << (axis + missing);
    }
}

static void learn_options(ts_file_reader *reader) {
    const ts_op *op = reader->op;
    for (int i = 0; i < ts_op_option_count(op); i++) {
        int dim = ts_name_find(TS_ALL_NAMES(op->dims), op->options[i].name);
        if (dim >= 0 && op->options[i].kind == TS_INTEGER && (reader->stated_options >> i & 1)) {
            reader->spec.dims[dim] = (int64_t)reader->spec.options[i];
        }
    }
}

static bool check_dims(ts_file_reader *reader, ts_error *error) {
    const ts_op *op = reader->op;
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        const char *name = op->dims[dim].name;
        int64_t *length = &reader->spec.dims[dim];
        *length = *length == UNKNOWN && op->dims[dim].optional ? TS_ABSENT : *length;
        if (*length == UNKNOWN &&
            (op->dims[dim].is_stated || ts_name_find(TS_ALL_NAMES(op->options), name) >= 0)) {
            return ts_fail(error, TS_BAD_INPUT,
                           "the shapes do not give %s; expected it in the metadata, or as --option "
                           "%s=N",
                           name, name);
        }
        if (*length == UNKNOWN) {
            return ts_fail(error, TS_BAD_INPUT, "no tensor in the file gives the dim %s", name);
        }
        if (*length > TS_LONGEST_DIM) {
            return ts_fail(error, TS_BAD_INPUT, "%s is %" PRId64 "; expected at most %d", name,
                           *length, TS_LONGEST_DIM);
        }
    }
    return ts_problem_spec_bytes(&reader->spec) < 0x1p40 ||
           ts_fail(error, TS_BAD_INPUT, "these shapes make a case of over a terabyte");
}

/* So that a search which cuts the file's case down keeps equal what was equal. */
static void let_dims_follow(ts_problem_spec *spec) {
    const ts_op *op = spec->op;
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        const char *follows = op->dims[dim].follows;
        if (follows &&
            spec->dims[dim] == spec->dims[ts_name_find(TS_ALL_NAMES(op->dims), follows)]) {
            spec->dims[dim] = TS_ABSENT;
        }
    }
}

/* An axis that is a product of dims may have to wait for a later tensor to give a factor. Outputs
 * wait until the inputs have said all they can, so that a wrong one gets the blame. */
static bool learn_shapes(ts_file_reader *reader, ts_error *error) {
    const ts_op *op = reader->op;
    for (int pass = 0; pass < 2 * TS_MAX_DIMS; pass++) {
        for (int i = 0; i < (pass < TS_MAX_DIMS ? TS_MAX_INPUTS : TS_MAX_OPERANDS); i++) {
            if (!reader->found[i].present || ts_operand_at(op, i)->role == TS_SCALE) {
                continue;
            }
            if (i < TS_MAX_INPUTS && op->inputs[i].role == TS_MASK) {
                learn_mask(reader, i);
            } else if (!learn_operand(reader, i, error)) {
                return false;
            }
        }
    }
    return true;
}

bool ts_file_infer_dims(ts_file_reader *reader, ts_error *error) {
    const ts_op *op = reader->op;
    int64_t *dims = reader->spec.dims;
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        dims[dim] = reader->stated_dims & TS_AXIS(dim) ? dims[dim] : UNKNOWN;
    }
    learn_options(reader);
    if (!learn_shapes(reader, error)) {
        return false;
    }
    /* What is neither stated nor shown has its declared length, if that is just one. */
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        const ts_dim *declared = &op->dims[dim];
        if (dims[dim] == UNKNOWN && declared->is_stated && declared->low == declared->high) {
            dims[dim] = declared->low;
            if (!learn_shapes(reader, error)) {
                return false;
            }
        }
    }
    let_dims_follow(&reader->spec);
    return check_dims(reader, error);
}

/* The first `rank` axes, without those of length 1. */
static ts_tensor squeezed(const ts_tensor *tensor, int rank) {
    ts_tensor view = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (tensor->shape[axis] != 1) {
            view.shape[view.rank++] = tensor->shape[axis];
        }
    }
    return view;
}

double ts_shape_size(const ts_tensor *shape) {
    double size = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        size *= (double)shape->shape[axis];
    }
    return size;
}

bool ts_same_squeezed(const ts_tensor *a, const ts_tensor *b) {
    ts_tensor first = squeezed(a, a->rank);
    ts_tensor second = squeezed(b, b->rank);
    return ts_tensor_same_shape(&first, &second);
}

/* Rows that are split over several axes must be split as the first input's are. */
static bool rows_agree(const ts_file_reader *reader, const ts_operand *operand,
                       const ts_tensor *tensor) {
    const ts_tensor *first = &reader->found[0];
    ts_tensor rows = squeezed(tensor, tensor->rank - (ts_operand_rank(operand) - 1));
    ts_tensor first_rows =
        squeezed(first, first->rank - (ts_operand_rank(&reader->op->inputs[0]) - 1));
    return rows.rank <= 1 || first_rows.rank <= 1 || ts_tensor_same_shape(&rows, &first_rows);
}

bool ts_file_shape_fits(const ts_file_reader *reader, int number, const ts_tensor *tensor,
                        const ts_tensor *expected) {
    const ts_op *op = reader->op;
    const ts_operand *operand = ts_operand_at(op, number);
    ts_tensor view = folded(op, operand, tensor);
    if (operand->role == TS_MASK) {
        return ts_tensor_broadcast(tensor, expected->rank, expected->shape, &view);
    }
    if (is_folded(op, operand) && !rows_agree(reader, operand, tensor)) {
        return false;
    }
    /* What is reduced from the first input may keep its reduced axes, with length 1. A scale
     * may lack such axes. */
    if (ts_operand_rank(operand) < ts_operand_rank(&op->inputs[0]) ||
        (operand->role == TS_SCALE && tensor->rank < expected->rank)) {
        return ts_same_squeezed(&view, expected);
    }
    return ts_tensor_same_shape(&view, expected);
}
