#include "cases/layout.h"

#include "core/text.h"

#include <stdio.h>

enum {
    LARGEST_OFFSET = 4096
};

static const struct {
    const char *name;
    int least, most; /* of the amount; 0 and 0 where there is none */
} kinds[TS_LAYOUT_KIND_COUNT] = {
    [TS_DENSE] = {"dense", 0, 0},
    [TS_CHANNELS_LAST] = {"channels_last", 0, 0},
    [TS_PERMUTED] = {"permuted", 0, 40319},
    [TS_STEPPED] = {"stepped", 1, 16},
    [TS_PADDED] = {"padded", 1, 64},
    [TS_BROADCAST] = {"broadcast", 1, 255},
    [TS_UNIT_STRIDE] = {"unit_stride", 0, 1000000},
    [TS_AS_CAPTURED] = {"captured", 0, 0},
};

/* Cuts the text at the mark, and reads the number after it. */
static bool cut_number(char *text, char mark, int least, int most, int *number, ts_error *error) {
    char *at = strchr(text, mark);
    int64_t value = least;
    if (at) {
        *at = '\0';
        if (!ts_parse_integer(at + 1, least, most, &value, error)) {
            return false;
        }
    }
    *number = (int)value;
    return true;
}

bool ts_layout_parse(const char *text, ts_layout *layout, ts_error *error) {
    char copy[64];
    char name[64];
    snprintf(copy, sizeof copy, "%s", text);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(text, ":+"), text);
    int kind;
    if (!ts_parse_name("layout", name, TS_ALL_NAMES(kinds), &kind, error)) {
        return false;
    }
    layout->kind = (ts_layout_kind)kind;
    return cut_number(copy, '+', 0, LARGEST_OFFSET, &layout->offset, error) &&
           cut_number(copy, ':', kinds[kind].least, kinds[kind].most, &layout->amount, error);
}

void ts_layout_print(const ts_layout *layout, ts_buffer *text) {
    ts_buffer_print(text, "%s", kinds[layout->kind].name);
    if (kinds[layout->kind].most > 0) {
        ts_buffer_print(text, ":%d", layout->amount);
    }
    if (layout->offset > 0) {
        ts_buffer_print(text, "+%d", layout->offset);
    }
}

/* Lists the axes from the one that varies fastest. */
static void order_axes(const ts_layout *layout, int rank, int *order) {
    for (int i = 0; i < rank; i++) {
        order[i] = layout->kind == TS_PERMUTED ? i : rank - 1 - i;
    }
    if (layout->kind == TS_CHANNELS_LAST && rank >= 3) {
        memmove(order + 1, order, (size_t)(rank - 2) * sizeof *order);
        order[0] = 1;
    }
    /* The amount's digits, in the factorial base, drive a shuffle. */
    int digits = layout->kind == TS_PERMUTED ? layout->amount : 0;
    for (int i = 0; i < rank && digits > 0; i++) {
        int other = i + digits % (rank - i);
        int axis = order[other];
        order[other] = order[i];
        order[i] = axis;
        digits /= rank - i;
    }
}

void ts_layout_place(const ts_layout *layout, const ts_tensor *tensor, ts_placement *placement) {
    placement->offset = layout->offset;
    placement->strided = layout->kind != TS_DENSE;
    if (!placement->strided) {
        return;
    }
    int order[TS_MAX_RANK];
    order_axes(layout, tensor->rank, order);
    int64_t stride = layout->kind == TS_STEPPED ? layout->amount : 1;
    for (int i = 0; i < tensor->rank; i++) {
        int axis = order[i];
        if (layout->kind == TS_BROADCAST && (layout->amount >> axis & 1)) {
            placement->strides[axis] = 0;
        } else if (layout->kind == TS_UNIT_STRIDE && tensor->shape[axis] == 1) {
            placement->strides[axis] = layout->amount;
        } else {
            placement->strides[axis] = stride;
            stride *= ts_max(tensor->shape[axis], 1);
            stride += layout->kind == TS_PADDED && i == 0 ? layout->amount : 0;
        }
    }
}

ts_tensor ts_placed(const ts_tensor *tensor, const ts_placement *placement) {
    ts_tensor placed = *tensor;
    if (placement->strided) {
        memcpy(placed.strides, placement->strides, (size_t)tensor->rank * sizeof(int64_t));
    }
    return placed;
}

void ts_repeat_broadcast_axes(const ts_tensor *tensor, const ts_placement *placement,
                              ts_arena *arena) {
    bool repeats = false;
    for (int axis = 0; placement->strided && axis < tensor->rank; axis++) {
        repeats |= placement->strides[axis] == 0 && tensor->shape[axis] > 1;
    }
    if (!repeats) {
        return;
    }
    ts_mark mark = ts_arena_mark(arena);
    ts_tensor source = ts_tensor_new_like(tensor, arena);
    ts_tensor_copy(&source, tensor);
    for (int axis = 0; axis < tensor->rank; axis++) {
        source.strides[axis] = placement->strides[axis] == 0 ? 0 : source.strides[axis];
    }
    ts_tensor_copy(tensor, &source);
    ts_arena_rewind(arena, mark);
}
