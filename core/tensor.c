#include "core/tensor.h"

#include "core/bulk.h"
#include "core/scalar.h"

#include <inttypes.h>
#include <math.h>

int64_t ts_tensor_count(const ts_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        count *= tensor->shape[axis];
    }
    return count;
}

size_t ts_tensor_bytes(const ts_tensor *tensor) {
    return (size_t)ts_tensor_count(tensor) * ts_formats[tensor->dtype].size;
}

int64_t ts_tensor_span(const ts_tensor *tensor) {
    int64_t last = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] == 0) {
            return 0;
        }
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    }
    return last + 1;
}

bool ts_tensor_is_dense(const ts_tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride) {
            return ts_tensor_count(tensor) == 0;
        }
        stride *= tensor->shape[axis];
    }
    return true;
}

bool ts_tensor_same_shape(const ts_tensor *a, const ts_tensor *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(int64_t)) == 0;
}

void ts_tensor_set_dense_strides(ts_tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= ts_max(tensor->shape[axis], 1);
    }
}

int64_t ts_tensor_offset(const ts_tensor *tensor, int64_t index) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0 && index > 0; axis--) {
        offset += index % tensor->shape[axis] * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    return offset;
}

double ts_tensor_get(const ts_tensor *tensor, int64_t index) {
    return ts_load(tensor->dtype, tensor->data, ts_tensor_offset(tensor, index));
}

void ts_tensor_set(const ts_tensor *tensor, int64_t index, double value) {
    ts_store(tensor->dtype, tensor->data, ts_tensor_offset(tensor, index), value);
}

/* Inlined with a constant size, so that each element is one move. Steps are in bytes. */
static inline void copy_line_of(size_t size, char *to, int64_t to_step, const char *from,
                                int64_t from_step, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step, from + i * from_step, size);
    }
}

static void copy_line(int64_t size, char *to, int64_t to_step, const char *from, int64_t from_step,
                      int64_t count) {
    if (to_step == size && from_step == size) {
        memcpy(to, from, (size_t)(count * size));
    } else if (size == 1) {
        copy_line_of(1, to, to_step, from, from_step, count);
    } else if (size == 2) {
        copy_line_of(2, to, to_step, from, from_step, count);
    } else if (size == 4) {
        copy_line_of(4, to, to_step, from, from_step, count);
    } else {
        copy_line_of(8, to, to_step, from, from_step, count);
    }
}

static void copy_from_axis(const ts_tensor *to, char *to_data, const ts_tensor *from,
                           const char *from_data, int axis) {
    int64_t size = (int64_t)ts_formats[to->dtype].size;
    int64_t to_step = to->strides[axis] * size;
    int64_t from_step = from->strides[axis] * size;
    if (axis == to->rank - 1) {
        copy_line(size, to_data, to_step, from_data, from_step, to->shape[axis]);
        return;
    }
    for (int64_t i = 0; i < to->shape[axis]; i++) {
        copy_from_axis(to, to_data + i * to_step, from, from_data + i * from_step, axis + 1);
    }
}

void ts_tensor_copy(const ts_tensor *to, const ts_tensor *from) {
    size_t bytes = ts_tensor_bytes(to);
    if (bytes == 0) {
        return;
    }
    if (ts_tensor_is_dense(to) && ts_tensor_is_dense(from)) {
        ts_bulk_copy(to->data, from->data, bytes);
    } else {
        copy_from_axis(to, to->data, from, from->data, 0);
    }
}

ts_tensor ts_tensor_new_like(const ts_tensor *tensor, ts_arena *arena) {
    ts_tensor fresh = *tensor;
    ts_tensor_set_dense_strides(&fresh);
    fresh.data = ts_arena_take(arena, ts_tensor_bytes(tensor), 1);
    return fresh;
}

ts_tensor ts_tensor_dense(const ts_tensor *tensor, ts_arena *arena) {
    if (ts_tensor_is_dense(tensor)) {
        ts_tensor same = *tensor;
        ts_tensor_set_dense_strides(&same);
        return same;
    }
    ts_tensor copy = ts_tensor_new_like(tensor, arena);
    ts_tensor_copy(&copy, tensor);
    return copy;
}

int64_t ts_tensor_recast(ts_tensor *tensor, ts_dtype dtype, ts_arena *arena) {
    ts_tensor recast = *tensor;
    recast.dtype = dtype;
    recast = ts_tensor_new_like(&recast, arena);
    for (int64_t i = 0, count = ts_tensor_count(tensor); i < count; i++) {
        double value = ts_load(tensor->dtype, tensor->data, i);
        ts_store(dtype, recast.data, i, value);
        double kept = ts_load(dtype, recast.data, i);
        if (!ts_same_number(kept, value)) {
            return i;
        }
    }
    *tensor = recast;
    return -1;
}

void ts_tensor_settle_nans(const ts_tensor *tensor) {
    enum {
        RUN = 1024
    };
    float values[RUN];
    for (int64_t first = 0, total = ts_tensor_count(tensor); first < total; first += RUN) {
        int64_t count = ts_min(RUN, total - first);
        int nans = 0;
        ts_load_f32(tensor->dtype, tensor->data, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            nans += isnan(values[i]) != 0;
        }
        for (int64_t i = 0; nans > 0 && i < count; i++) {
            if (isnan(values[i])) {
                ts_store(tensor->dtype, tensor->data, first + i, NAN);
            }
        }
    }
}

bool ts_tensor_broadcast(const ts_tensor *tensor, int rank, const int64_t *shape, ts_tensor *view) {
    if (tensor->rank > rank) {
        return false;
    }
    ts_tensor stretched = *tensor;
    stretched.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        int own = axis - (rank - tensor->rank);
        int64_t length = own < 0 ? 1 : tensor->shape[own];
        if (length != 1 && length != shape[axis]) {
            return false;
        }
        stretched.shape[axis] = shape[axis];
        stretched.strides[axis] = length == 1 ? 0 : tensor->strides[own];
    }
    *view = stretched;
    return true;
}

const char *ts_show_shape(ts_arena *arena, int rank, const int64_t *shape) {
    ts_buffer text = {0};
    ts_buffer_print(&text, "[");
    for (int axis = 0; axis < rank; axis++) {
        ts_buffer_print(&text, "%s%" PRId64, axis > 0 ? ", " : "", shape[axis]);
    }
    ts_buffer_print(&text, "]");
    return ts_buffer_finish(&text, arena);
}

const char *ts_show_place(ts_arena *arena, const ts_tensor *tensor, int64_t index) {
    int64_t place[TS_MAX_RANK] = {0};
    for (int axis = tensor->rank - 1; axis >= 0 && index > 0; axis--) {
        place[axis] = index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
    return ts_show_shape(arena, tensor->rank, place);
}
