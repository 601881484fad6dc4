#include "runner/diagnose/error_pattern.h"

#include "core/scalar.h"

#include <inttypes.h>
#include <math.h>

const char *const ts_pattern_names[TS_PATTERN_KIND_COUNT] = {"index", "last-tile", "range",
                                                             "periodic"};

enum {
    SMALLEST_TILE = 4
};

/* A pattern is reported when elements placed at random would show it less often than this. */
static const double RARE = 0.01;

/* The name of the axis-th of the axes that this problem has. */
static const char *axis_name(const ts_problem *problem, int output, int axis, ts_arena *arena) {
    const ts_op *op = problem->op;
    if (op->is_made) {
        return ts_arena_format(arena, "axis %d", axis);
    }
    ts_buffer name = {0};
    for (int row = 0; row < TS_MAX_RANK && axis >= 0; row++) {
        ts_buffer_clear(&name);
        for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
            if ((op->outputs[output].axes[row] >> dim & 1) && problem->dims[dim] != TS_ABSENT) {
                ts_buffer_print(&name, "%s%s", name.size > 0 ? " * " : "", op->dims[dim].name);
            }
        }
        axis -= name.size > 0;
    }
    return ts_buffer_finish(&name, arena);
}

/* The narrowest low, low + step, ... high that holds every element's place on one axis. */
static ts_pattern cover(const ts_tensor *tensor, int axis, const int64_t *indices, int64_t count) {
    int64_t inner = 1;
    for (int later = axis + 1; later < tensor->rank; later++) {
        inner *= tensor->shape[later];
    }
    int64_t first = indices[0] / inner % tensor->shape[axis];
    ts_pattern pattern = {.axis = axis, .low = first, .high = first};
    for (int64_t i = 1; i < count; i++) {
        int64_t place = indices[i] / inner % tensor->shape[axis];
        pattern.low = ts_min(pattern.low, place);
        pattern.high = ts_max(pattern.high, place);
        pattern.step = ts_gcd(place > first ? place - first : first - place, pattern.step);
    }
    return pattern;
}

/* The smallest power of two whose last tile holds all from `low` on, and is mostly theirs; or 0. */
static int64_t last_tile(int64_t length, int64_t low) {
    for (int64_t tile = SMALLEST_TILE; tile < length; tile *= 2) {
        int64_t start = (length - 1) / tile * tile;
        if (start <= low) {
            return 2 * (low - start) < length - start ? tile : 0;
        }
    }
    return 0;
}

static bool find_pattern(const ts_tensor *tensor, int axis, const int64_t *indices, int64_t count,
                         ts_pattern *found) {
    int64_t length = tensor->shape[axis];
    ts_pattern pattern = cover(tensor, axis, indices, count);
    int64_t places = pattern.step > 0 ? (pattern.high - pattern.low) / pattern.step + 1 : 1;
    int64_t tile = last_tile(length, pattern.low);
    /* The first element may fall anywhere, and the second sets any step. */
    int64_t free_elements = pattern.step > 1 ? 2 : 1;
    if (pow((double)places / (double)length, (double)(count - free_elements)) > RARE) {
        return false;
    }
    if (tile > 0 && pattern.step <= 1 && (places > 1 || length % tile == 1)) {
        pattern =
            (ts_pattern){TS_IN_LAST_TILE, axis, NULL, (length - 1) / tile * tile, length - 1, tile};
    } else if (places == 1) {
        pattern.kind = TS_AT_ONE_INDEX;
    } else {
        pattern.kind = pattern.step > 1 ? TS_EVERY_STEP : TS_IN_RANGE;
    }
    *found = pattern;
    return true;
}

static void describe(const ts_pattern *pattern, int64_t length, ts_buffer *text) {
    switch (pattern->kind) {
    case TS_AT_ONE_INDEX:
        ts_buffer_print(text, "at one index of %s (%" PRId64 ")", pattern->dim, pattern->low);
        break;
    case TS_IN_LAST_TILE:
        ts_buffer_print(text, "in the last tile of %s (%" PRId64 "..%" PRId64 "%s)", pattern->dim,
                        pattern->low, pattern->high,
                        length % pattern->step ? ", a partial one" : "");
        break;
    case TS_IN_RANGE:
        ts_buffer_print(text, "in %s %" PRId64 "..%" PRId64 " of %" PRId64, pattern->dim,
                        pattern->low, pattern->high, length);
        break;
    default:
        ts_buffer_print(text, "in %s %" PRId64 "..%" PRId64 " in steps of %" PRId64, pattern->dim,
                        pattern->low, pattern->high, pattern->step);
    }
}

ts_error_pattern ts_locate(const ts_problem *problem, int output, const int64_t *indices,
                           int64_t count, ts_arena *arena) {
    const ts_tensor *tensor = &problem->outputs[output];
    ts_error_pattern where = {.count = count};
    if (count == 0) {
        return where;
    }
    ts_buffer text = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        ts_pattern *pattern = &where.patterns[where.pattern_count];
        if (find_pattern(tensor, axis, indices, count, pattern)) {
            pattern->dim = axis_name(problem, output, axis, arena);
            ts_buffer_print(&text, where.pattern_count++ > 0 ? ", and " : "all ");
            describe(pattern, tensor->shape[axis], &text);
        }
    }
    if (where.pattern_count == 0) {
        bool is_most = 2 * count > ts_tensor_count(tensor);
        ts_buffer_print(&text, "%s",
                        count == 1 ? "alone"
                        : is_most  ? "throughout the output"
                                   : "with no pattern along any axis");
    }
    where.text = ts_buffer_finish(&text, arena);
    return where;
}
