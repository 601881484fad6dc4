/* Elements with gaps between them are first packed as they are, so that every conversion is a
 * dense loop. */
#include "kernels/fused/primitives/host.h"

#include "core/dtype.h"

static ts_status launch_on_host(ts_call *call, const ts_kernel_launch *launch) {
    (void)call;
    (launch->wide ? ts_host_run_f64 : ts_host_run_f32)(launch);
    return TS_DONE;
}

const ts_launcher ts_host_launcher = {.launch = launch_on_host, .resident_blocks = 1};

static void widen(ts_dtype dtype, const void *packed, int count, ts_dtype real, void *values) {
    ts_load_runs(dtype, packed, &(ts_runs){0, count, 1}, real, values);
}

static void narrow(ts_dtype dtype, void *packed, int count, ts_dtype real, const void *values) {
    ts_store_runs(dtype, packed, &(ts_runs){0, count, 1}, real, values);
}

/* Inlined with a constant size, so that each element is one move. Steps are in elements. */
TS_INLINE void move_sized(int64_t size, char *restrict to, int64_t to_step,
                          const char *restrict from, int64_t from_step, int64_t count) {
    if (to_step == 1 && from_step == 0) {
        for (int64_t i = 0; i < count; i++) {
            memcpy(to + i * size, from, (size_t)size);
        }
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
    }
}

static inline void move(int64_t size, char *to, int64_t to_step, const char *from,
                        int64_t from_step, int64_t count) {
    if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * size));
    } else if (size == 1) {
        move_sized(1, to, to_step, from, from_step, count);
    } else if (size == 2) {
        move_sized(2, to, to_step, from, from_step, count);
    } else if (size == 4) {
        move_sized(4, to, to_step, from, from_step, count);
    } else {
        move_sized(8, to, to_step, from, from_step, count);
    }
}

typedef enum direction {
    PACK,
    UNPACK
} direction;

/* The next of `count` elements from `first` on: part of a line along the view's fastest axis, or as
 * many whole lines as are evenly spaced. */
static inline ts_runs lines_at(const ts_view *view, int64_t first, int64_t count) {
    if (view->rank == 1) {
        return (ts_runs){first * view->strides[0], count, 1};
    }
    int64_t length = view->shape[0];
    int64_t line = first / length;
    int64_t inside = first % length;
    /* Divisions are most of this function's cost, and a matrix needs fewer. */
    bool is_matrix = view->rank == 2;
    int64_t offset = is_matrix ? inside * view->strides[0] + line * view->strides[1]
                               : ts_view_offset(view, first);
    ts_runs lines = {offset, ts_min(length - inside, count), 1, view->strides[1]};
    if (lines.length == length) {
        lines.count = is_matrix ? count / length
                                : ts_min(count / length, view->shape[1] - line % view->shape[1]);
    }
    return lines;
}

static void move_run(direction way, const ts_view *view, int64_t first, int count, char *packed) {
    int64_t size = (int64_t)ts_formats[view->dtype].size;
    for (int64_t done = 0; done < count;) {
        ts_runs lines = lines_at(view, first + done, count - done);
        for (int64_t line = 0; line < lines.count; line++, done += lines.length) {
            char *strided = (char *)view->data + (lines.first + line * lines.step) * size;
            if (way == PACK) {
                move(size, packed + done * size, 1, strided, view->strides[0], lines.length);
            } else {
                move(size, strided, view->strides[0], packed + done * size, 1, lines.length);
            }
        }
    }
}

void ts_host_load_run(const ts_view *view, int64_t first, int count, ts_dtype real, void *values) {
    ts_runs lines = lines_at(view, first, count);
    if (view->strides[0] == 1 && lines.length * lines.count == count) {
        ts_load_runs(view->dtype, view->data, &lines, real, values);
        return;
    }
    _Alignas(64) char packed[TS_MAX_THREADS * sizeof(double)];
    move_run(PACK, view, first, count, packed);
    widen(view->dtype, packed, count, real, values);
}

void ts_host_store_run(const ts_view *view, int64_t first, int count, ts_dtype real,
                       const void *values) {
    ts_runs lines = lines_at(view, first, count);
    if (view->strides[0] == 1 && lines.length * lines.count == count) {
        ts_store_runs(view->dtype, view->data, &lines, real, values);
        return;
    }
    _Alignas(64) char packed[TS_MAX_THREADS * sizeof(double)];
    narrow(view->dtype, packed, count, real, values);
    move_run(UNPACK, view, first, count, packed);
}

enum {
    TILE_BYTES = sizeof(float) * TS_TILE_SIDE * TS_TILE_SIDE
};
_Static_assert(sizeof(double) * TS_WIDE_TILE_SIDE * TS_WIDE_TILE_SIDE <= TILE_BYTES,
               "a wide tile is no larger");

/* Whether each row is one run, and fills its pitch. */
static bool has_dense_rows(const ts_matrix *matrix, int cols) {
    return matrix->col_step == 1 && cols == ts_tile_pitch(cols);
}

enum {
    SQUARE = 8
};

typedef uint16_t eight_halves __attribute__((vector_size(SQUARE * sizeof(uint16_t))));

/* Transposes a square of 16-bit elements, by three perfect shuffles. Steps are in elements. */
static inline void turn_square(char *to, int64_t to_step, const char *from, int64_t from_step) {
    eight_halves lines[SQUARE];
    for (int64_t i = 0; i < SQUARE; i++) {
        memcpy(&lines[i], from + 2 * i * from_step, sizeof *lines);
    }
    for (int round = 0; round < 3; round++) {
        eight_halves mixed[SQUARE];
        for (int64_t i = 0; i < SQUARE / 2; i++) {
            eight_halves a = lines[i];
            eight_halves b = lines[i + SQUARE / 2];
            mixed[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
        }
        memcpy(lines, mixed, sizeof lines);
    }
    for (int64_t i = 0; i < SQUARE; i++) {
        memcpy(to + 2 * i * to_step, &lines[i], sizeof *lines);
    }
}

/* move_tile for whole squares of 16-bit elements, whose columns are dense. */
static void turn_tile(direction way, const ts_matrix *matrix, int rows, int cols, char *packed) {
    int64_t pitch = ts_tile_pitch(cols);
    for (int64_t col = 0; col < cols; col += SQUARE) {
        for (int64_t row = 0; row < rows; row += SQUARE) {
            char *strided =
                (char *)matrix->data + 2 * (matrix->offset + row + col * matrix->col_step);
            char *dense = packed + 2 * (row * pitch + col);
            if (way == PACK) {
                turn_square(dense, pitch, strided, matrix->col_step);
            } else {
                turn_square(strided, matrix->col_step, dense, pitch);
            }
        }
    }
}

static void move_tile(direction way, const ts_matrix *matrix, int rows, int cols, char *packed) {
    int64_t size = (int64_t)ts_formats[matrix->dtype].size;
    int64_t pitch = ts_tile_pitch(cols);
    if (size == 2 && matrix->row_step == 1 && rows % SQUARE == 0 && cols % SQUARE == 0) {
        turn_tile(way, matrix, rows, cols, packed);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *strided = (char *)matrix->data + (matrix->offset + row * matrix->row_step) * size;
        if (way == PACK) {
            move(size, packed + row * pitch * size, 1, strided, matrix->col_step, cols);
        } else {
            move(size, strided, matrix->col_step, packed + row * pitch * size, 1, cols);
        }
    }
}

void ts_host_load_tile(const ts_matrix *matrix, int rows, int cols, ts_dtype real, void *values) {
    int count = rows * ts_tile_pitch(cols);
    if (has_dense_rows(matrix, cols)) {
        ts_load_runs(matrix->dtype, matrix->data,
                     &(ts_runs){matrix->offset, cols, rows, matrix->row_step}, real, values);
        return;
    }
    _Alignas(64) char room[TILE_BYTES];
    char *packed = matrix->dtype == real ? values : room;
    if (cols < ts_tile_pitch(cols)) {
        memset(packed, 0, (size_t)count * ts_formats[matrix->dtype].size);
    }
    move_tile(PACK, matrix, rows, cols, packed);
    if (matrix->dtype != real) {
        widen(matrix->dtype, packed, count, real, values);
    }
}

void ts_host_store_tile(const ts_matrix *matrix, int rows, int cols, ts_dtype real,
                        const void *values) {
    if (has_dense_rows(matrix, cols)) {
        ts_store_runs(matrix->dtype, matrix->data,
                      &(ts_runs){matrix->offset, cols, rows, matrix->row_step}, real, values);
        return;
    }
    _Alignas(64) char packed[TILE_BYTES];
    narrow(matrix->dtype, packed, rows * ts_tile_pitch(cols), real, values);
    move_tile(UNPACK, matrix, rows, cols, packed);
}

void ts_host_round(ts_dtype dtype, int count, ts_dtype real, void *values) {
    if (dtype != real) {
        _Alignas(64) char packed[TILE_BYTES];
        narrow(dtype, packed, count, real, values);
        widen(dtype, packed, count, real, values);
    }
}
