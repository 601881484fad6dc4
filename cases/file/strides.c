/* Where an operand's elements lie: the order of its axes, `strides.NAME` and `offset.NAME`. */
#include "cases/file/reader.h"

#include <stdio.h>

enum {
    LARGEST_OFFSET = 4096, /* a larger one is reduced: only its alignment can matter */
    ALIGNMENT = 64
};

static const int64_t LARGEST_STRIDE = (int64_t)1 << 40;
static const double LARGEST_GAPS = 0x1p31; /* bytes */

/* A view of a tensor that has the saved shape, with the axes in the op's order. */
static ts_tensor in_order(const ts_tensor *tensor, const int *order) {
    ts_tensor view = *tensor;
    for (int axis = 0; axis < tensor->rank; axis++) {
        view.shape[axis] = tensor->shape[order[axis]];
        view.strides[axis] = tensor->strides[order[axis]];
    }
    return view;
}

int64_t ts_saved_index(const ts_saved_axes *saved, int64_t index) {
    ts_tensor view = in_order(&saved->tensor, saved->order);
    return ts_tensor_offset(&view, index);
}

void ts_file_set_found(ts_file_reader *reader, int operand, ts_tensor tensor) {
    reader->found[operand] = reader->saved[operand].tensor = tensor;
    for (int axis = 0; axis < TS_MAX_RANK; axis++) {
        reader->saved[operand].order[axis] = axis;
    }
}

void ts_file_rearrange(ts_file_reader *reader, int operand, const int *order, int rank,
                       const int64_t *shape) {
    ts_tensor *tensor = &reader->found[operand];
    if (order) {
        memcpy(reader->saved[operand].order, order, (size_t)tensor->rank * sizeof *order);
        ts_tensor view = in_order(tensor, order);
        *tensor = ts_tensor_dense(&view, reader->arena);
    }
    tensor->rank = rank;
    memcpy(tensor->shape, shape, (size_t)rank * sizeof *shape);
    ts_tensor_set_dense_strides(tensor);
}

void ts_file_replace(ts_file_reader *reader, int operand, ts_tensor tensor) {
    ts_file_set_found(reader, operand, tensor);
    reader->strides[operand] = NULL;
}

/* Takes 6,1 and Python's [6, 1] or (6, 1). */
static bool parse_strides(const char *text, ts_tensor *tensor, ts_error *error) {
    static const char separators[] = "[](), ";
    int count = 0;
    for (const char *at = text; *(at += strspn(at, separators)); count++) {
        int length = (int)strcspn(at, separators);
        char word[32];
        snprintf(word, sizeof word, "%.*s", length, at);
        if (count < tensor->rank &&
            !ts_parse_integer(word, 0, LARGEST_STRIDE, &tensor->strides[count], error)) {
            return false;
        }
        at += length;
    }
    return count == tensor->rank ||
           ts_fail(error, TS_BAD_INPUT, "expected %d strides, one for each axis, and found %d",
                   tensor->rank, count);
}

/* Gives `to` strides that reach the same places as those of `from`, which has the same elements in
 * more or fewer axes. False where axes that became one are not evenly spaced. */
static bool carry_strides(const ts_tensor *from, ts_tensor *to) {
    if (ts_tensor_same_shape(from, to)) {
        memcpy(to->strides, from->strides, sizeof to->strides);
        return true;
    }
    ts_tensor_set_dense_strides(to);
    for (int axis = 0; axis < to->rank; axis++) {
        to->strides[axis] = to->shape[axis] > 1 ? ts_tensor_offset(from, to->strides[axis]) : 1;
    }
    for (int64_t i = 0; i < ts_tensor_count(to); i++) {
        if (ts_tensor_offset(from, i) != ts_tensor_offset(to, i)) {
            return false;
        }
    }
    return true;
}

static bool has_room(const ts_tensor *tensor) {
    double span = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        span += (double)(tensor->shape[axis] - 1) * (double)tensor->strides[axis];
    }
    return (span - (double)ts_tensor_count(tensor)) * (double)ts_formats[tensor->dtype].size <
           LARGEST_GAPS;
}

/* Whether the axes are a dense tensor's in some order. */
static bool is_permutation(const ts_tensor *tensor) {
    int64_t count = ts_tensor_count(tensor);
    for (int64_t covered = 1; covered < count;) {
        int axis = 0;
        while (axis < tensor->rank &&
               (tensor->shape[axis] == 1 || tensor->strides[axis] != covered)) {
            axis++;
        }
        if (axis == tensor->rank) {
            return false;
        }
        covered *= tensor->shape[axis];
    }
    return true;
}

/* Elements that share a place must be equal, or a kernel would not see the file's values. */
static bool survives_placing(const ts_tensor *dense, ts_tensor placed, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    placed.data =
        ts_arena_take(arena, (size_t)ts_tensor_span(&placed), ts_formats[placed.dtype].size);
    ts_tensor back = ts_tensor_new_like(dense, arena);
    ts_tensor_copy(&placed, dense);
    ts_tensor_copy(&back, &placed);
    bool same = memcmp(back.data, dense->data, ts_tensor_bytes(dense)) == 0;
    ts_arena_rewind(arena, mark);
    return same;
}

static bool read_strides(ts_file_reader *reader, int operand, const ts_tensor *tensor,
                         ts_placement *placement, ts_error *error) {
    bool is_input = operand < TS_MAX_INPUTS;
    const ts_saved_axes *saved = &reader->saved[operand];
    ts_tensor stated = saved->tensor.present ? saved->tensor : *tensor;
    ts_tensor placed = *tensor;
    if (!parse_strides(reader->strides[operand], &stated, error)) {
        return false;
    }
    if (ts_tensor_count(tensor) == 0) {
        return true;
    }
    stated = saved->tensor.present ? in_order(&stated, saved->order) : stated;
    if (!has_room(&stated)) {
        return ts_fail(error, TS_BAD_INPUT, "expected strides that leave under 2 GiB of gaps");
    }
    if (!carry_strides(&stated, &placed) || (!is_input && !is_permutation(&placed))) {
        ts_file_note(reader,
                     ts_arena_format(reader->arena, "strides.%s was not used: %s", tensor->name,
                                     is_input ? "its rows are not evenly spaced"
                                              : "an output is never given gaps or overlaps"));
        return true;
    }
    if (is_input && !survives_placing(tensor, placed, reader->arena)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "these strides give one place to elements whose values differ");
    }
    placement->strided = true;
    memcpy(placement->strides, placed.strides, sizeof placement->strides);
    return true;
}

bool ts_file_placement(ts_file_reader *reader, int operand, const ts_tensor *tensor,
                       ts_placement *placement, ts_error *error) {
    *placement = (ts_placement){0};
    if (reader->offsets[operand] &&
        !ts_parse_integer(reader->offsets[operand], 0, LARGEST_STRIDE, &placement->offset, error)) {
        return ts_fail_in(error, "offset.%s", tensor->name);
    }
    placement->offset %= placement->offset > LARGEST_OFFSET ? ALIGNMENT : INT64_MAX;
    return !reader->strides[operand] || read_strides(reader, operand, tensor, placement, error) ||
           ts_fail_in(error, "strides.%s", tensor->name);
}
