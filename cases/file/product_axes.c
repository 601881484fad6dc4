/* The op's product takes matrices, or one batch axis on all of them. A framework's also takes any
 * leading axes, which broadcast, a `c` that broadcasts, and operands that it transposes. */
#include "cases/file/reader.h"

#include "core/op_operands.h"

static const double LARGEST_BROADCAST = 0x1p30; /* elements */

enum {
    D = TS_MAX_INPUTS + TS_MATMUL_D
};

/* Of the ops that multiply matrices, only it has a first dim that may be left out, and a `c`. */
bool ts_op_is_plain_product(const ts_op *op) {
    return op->multiplies_matrices && op->dims[0].optional &&
           op->inputs[TS_MATMUL_C].presence == TS_ON_REQUEST;
}

static bool read_transposed(ts_file_reader *reader, int operand, bool *is_transposed,
                            ts_error *error) {
    static const char *const names[] = {"transpose_a", "transpose_b"};
    const ts_key *key = &reader->stated[TS_KEY_TRANSPOSE_A + operand];
    *is_transposed = false;
    if (key->name && !ts_value_is_none(key->value)) {
        return ts_parse_flag(key->value, is_transposed, error) ||
               ts_fail_in(error, "%.100s", key->name);
    }
    const char *cause = ts_arena_format(reader->arena, "%s saved as its transpose",
                                        reader->op->inputs[operand].name);
    ts_file_offer(reader, (ts_alternative){cause, names[operand], "true"});
    return true;
}

static void transpose(ts_file_reader *reader, int operand) {
    ts_tensor shape = reader->found[operand];
    int order[TS_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        order[axis] = axis < shape.rank - 2 ? axis : 2 * shape.rank - 3 - axis;
        shape.shape[axis] = reader->found[operand].shape[order[axis]];
    }
    ts_file_rearrange(reader, operand, order, shape.rank, shape.shape);
}

/* The shape of d, by numpy's rules. */
static ts_tensor product_shape(const ts_tensor *a, const ts_tensor *b) {
    ts_tensor d = {.rank = (int)ts_max(a->rank, b->rank)};
    for (int back = 1; back <= d.rank; back++) {
        int64_t of_a = back <= a->rank ? a->shape[a->rank - back] : 1;
        int64_t of_b = back <= b->rank ? b->shape[b->rank - back] : 1;
        d.shape[d.rank - back] = back == 1 || (back > 2 && of_a == 1) ? of_b : of_a;
    }
    return d;
}

/* An operand that does not broadcast is left as it is, and is refused later by its shape. */
static void stretch(ts_file_reader *reader, int operand, const ts_tensor *shape) {
    const ts_tensor *tensor = &reader->found[operand];
    ts_tensor view;
    if (tensor->present && !ts_tensor_same_shape(tensor, shape) &&
        ts_shape_size(shape) <= LARGEST_BROADCAST &&
        ts_tensor_broadcast(tensor, shape->rank, shape->shape, &view)) {
        ts_file_replace(reader, operand, ts_tensor_dense(&view, reader->arena));
    }
}

/* Makes all the axes one, but for the last `kept`, if they are those of d. */
static void fold(ts_file_reader *reader, int operand, const ts_tensor *d, int kept) {
    const ts_tensor *tensor = &reader->found[operand];
    int leading = d->rank - kept;
    if (!tensor->present || tensor->rank != d->rank ||
        memcmp(tensor->shape, d->shape, (size_t)leading * sizeof(int64_t)) != 0) {
        return;
    }
    int64_t shape[TS_MAX_RANK] = {1};
    for (int axis = 0; axis < d->rank; axis++) {
        shape[0] *= axis < leading ? tensor->shape[axis] : 1;
        shape[ts_max(axis - leading + 1, 1)] = tensor->shape[axis];
    }
    ts_file_rearrange(reader, operand, NULL, kept + 1, shape);
}

bool ts_file_arrange_product(ts_file_reader *reader, ts_error *error) {
    static const int operands[] = {TS_MATMUL_A, TS_MATMUL_B, TS_MATMUL_C, D};
    const ts_tensor *found = reader->found;
    if (found[TS_MATMUL_A].rank < 2 || found[TS_MATMUL_B].rank < 2) {
        return true;
    }
    for (int i = TS_MATMUL_B; i >= TS_MATMUL_A; i--) {
        bool is_transposed;
        if (!read_transposed(reader, i, &is_transposed, error)) {
            return false;
        }
        if (is_transposed) {
            transpose(reader, i);
        }
    }
    ts_tensor d = product_shape(&found[TS_MATMUL_A], &found[TS_MATMUL_B]);
    /* With one b for all, as in a linear layer, the leading axes are only more rows. */
    bool shares_b = found[TS_MATMUL_B].rank == 2;
    for (int i = TS_MATMUL_A; !shares_b && i <= TS_MATMUL_B; i++) {
        ts_tensor shape = d;
        memcpy(&shape.shape[d.rank - 2], &found[i].shape[found[i].rank - 2], 2 * sizeof(int64_t));
        stretch(reader, i, &shape);
    }
    stretch(reader, TS_MATMUL_C, &d);
    for (int i = 0; d.rank > 2 && i < TS_COUNT(operands); i++) {
        fold(reader, operands[i], &d, shares_b ? 1 : 2);
    }
    return true;
}
