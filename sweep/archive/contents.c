#include "sweep/archive/contents.h"

#include "core/text.h"

/* A stride of 0 lets a small file describe any number of elements. */
static const double LARGEST_EXPANSION = 0x1p31;

static const struct {
    const char *name;
    size_t size;
    bool is_signed;
} integers[] = {{"int32", 4, true},   {"int16", 2, true},  {"int8", 1, true}, {"uint32", 4, false},
                {"uint16", 2, false}, {"uint8", 1, false}, {"bool", 1, false}};

void ts_contents_add_unusable(ts_contents *contents, const char *name, const char *why) {
    *TS_PUSH(&contents->tensors, ts_tensor) = (ts_tensor){name};
    *TS_PUSH(&contents->unusable, const char *) = why;
}

/* In doubles, which cannot overflow, and are exact for any size that could fit. */
static bool fits(const ts_stored *stored, size_t size) {
    double count = 1;
    double room = 1;
    double last = (double)stored->offset;
    bool is_sane = stored->offset >= 0;
    for (int axis = 0; axis < stored->rank; axis++) {
        is_sane = is_sane && stored->shape[axis] >= 0 && stored->strides[axis] >= 0;
        count *= (double)stored->shape[axis];
        room *= (double)ts_max(stored->shape[axis], 1);
        last += ((double)stored->shape[axis] - 1) * (double)stored->strides[axis];
    }
    double bytes = (double)stored->bytes.size;
    return is_sane && room * (double)size <= bytes + LARGEST_EXPANSION &&
           (count == 0 || (last + 1) * (double)size <= bytes);
}

static void copy_elements(const ts_stored *stored, size_t size, bool is_signed,
                          const ts_tensor *to) {
    ts_tensor from = *to;
    memcpy(from.strides, stored->strides, sizeof from.strides);
    bool is_dense = ts_tensor_is_dense(&from);
    size_t wide = ts_formats[to->dtype].size;
    int spare_bits = 64 - 8 * (int)size;
    for (int64_t i = 0, count = ts_tensor_count(to); i < count; i++) {
        int64_t at = stored->offset + (is_dense ? i : ts_tensor_offset(&from, i));
        uint64_t bits = ts_little_endian(stored->bytes.data + (size_t)at * size, size);
        bits = stored->is_swapped ? __builtin_bswap64(bits) >> spare_bits : bits;
        bits = is_signed ? (uint64_t)((int64_t)(bits << spare_bits) >> spare_bits) : bits;
        memcpy((char *)to->data + (size_t)i * wide, &bits, wide);
    }
}

bool ts_contents_add(ts_contents *contents, const char *name, const ts_stored *stored,
                     ts_error *error) {
    int integer = ts_name_find(TS_ALL_NAMES(integers), stored->dtype);
    int dtype = integer >= 0 ? TS_I64 : -1;
    for (int i = 0; integer < 0 && i < TS_DTYPE_COUNT; i++) {
        dtype = strcmp(ts_formats[i].torch_name, stored->dtype) == 0 ? i : dtype;
    }
    if (dtype < 0 || stored->rank > TS_MAX_RANK) {
        ts_arena *arena = contents->arena;
        ts_contents_add_unusable(
            contents, name,
            dtype < 0 ? ts_arena_format(arena, "tolsweep has no dtype %.40s", stored->dtype)
                      : ts_arena_format(arena, "it has more than %d axes", TS_MAX_RANK));
        return true;
    }
    size_t size = integer >= 0 ? integers[integer].size : ts_formats[dtype].size;
    if (!fits(stored, size)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "tensor \"%.100s\" does not fit the %s bytes that it has", name,
                       ts_show_count((int64_t)stored->bytes.size).text);
    }
    ts_tensor tensor = {name, NULL, 1, (ts_dtype)dtype, (int)stored->rank};
    memcpy(tensor.shape, stored->shape, sizeof tensor.shape);
    tensor = ts_tensor_new_like(&tensor, contents->arena);
    copy_elements(stored, size, integer >= 0 && integers[integer].is_signed, &tensor);
    *TS_PUSH(&contents->tensors, ts_tensor) = tensor;
    *TS_PUSH(&contents->unusable, const char *) = NULL;
    return true;
}
