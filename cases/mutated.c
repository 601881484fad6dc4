#include "cases/mutated.h"

#include <stdio.h>

bool ts_mutated_parse(const ts_op *op, const char *list, unsigned *mutated, ts_error *error) {
    for (const char *at = list; *(at += strspn(at, ", "));) {
        int length = (int)strcspn(at, ", ");
        char name[128];
        snprintf(name, sizeof name, "%.*s", length, at);
        int input;
        if (!ts_parse_name("input", name, TS_ALL_NAMES(op->inputs), &input, error)) {
            return false;
        }
        *mutated |= 1U << input;
        at += length;
    }
    return true;
}

const char *ts_mutated_text(const ts_op *op, unsigned mutated, const char *separator,
                            ts_arena *arena) {
    ts_buffer text = {0};
    for (unsigned left = mutated; left; left &= left - 1) {
        ts_buffer_print(&text, "%s%s", left == mutated ? "" : separator,
                        op->inputs[__builtin_ctz(left)].name);
    }
    return mutated ? ts_buffer_finish(&text, arena) : NULL;
}

void ts_place_for_writing(const ts_tensor *tensor, ts_placement *placement) {
    ts_tensor placed = ts_placed(tensor, placement);
    bool overlaps = ts_tensor_span(&placed) < ts_tensor_count(&placed);
    for (int axis = 0; axis < placed.rank; axis++) {
        overlaps = overlaps || (placed.strides[axis] == 0 && placed.shape[axis] > 1);
    }
    placement->strided = placement->strided && !overlaps;
}
