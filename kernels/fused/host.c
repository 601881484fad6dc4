/* Strided elements are first packed as they are, so that every conversion is one dense loop. */
#include "kernels/fused/host.h"

#include "core/dtype.h"

static ts_status launch_on_host(ts_call *call, const ts_launch *launch) {
    (void)call;
    (launch->wide ? ts_host_run_f64 : ts_host_run_f32)(launch);
    return TS_DONE;
}

const ts_launcher ts_host_launcher = {.launch = launch_on_host, .resident_blocks = 1};

static void widen(ts_dtype dtype, const void *data, int64_t first, int count, ts_dtype real,
                  void *values) {
    if (real == TS_F64) {
        ts_load_f64(dtype, data, first, count, values);
    } else {
        ts_load_f32(dtype, data, first, count, values);
    }
}

static void narrow(ts_dtype dtype, void *data, int64_t first, int count, ts_dtype real,
                   const void *values) {
    if (real == TS_F64) {
        ts_store_f64(dtype, data, first, count, values);
    } else {
        ts_store_f32(dtype, data, first, count, values);
    }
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

/* The stretch of a view that lies along its fastest axis, from some element to the end of it. */
typedef struct line {
    int64_t offset, length;
    int64_t more; /* whole lines that follow it, each strides[1] after the last */
} line;

static inline line line_at(const ts_view *view, int64_t first) {
    if (view->rank == 1) {
        return (line){first * view->strides[0], view->shape[0] - first, 0};
    }
    int64_t row = first / view->shape[0];
    return (line){ts_view_offset(view, first), view->shape[0] - first % view->shape[0],
                  view->shape[1] - 1 - (row < view->shape[1] ? row : row % view->shape[1])};
}

static inline line next_line(const ts_view *view, line it, int64_t first) {
    if (it.more == 0) {
        return line_at(view, first);
    }
    int64_t start = it.offset - (view->shape[0] - it.length) * view->strides[0];
    return (line){start + view->strides[1], view->shape[0], it.more - 1};
}

static void move_run(direction way, const ts_view *view, int64_t first, line it, int count,
                     char *packed) {
    int64_t size = (int64_t)ts_formats[view->dtype].size;
    for (int64_t done = 0; done < count;) {
        it = done > 0 ? next_line(view, it, first + done) : it;
        char *strided = (char *)view->data + it.offset * size;
        int64_t length = ts_min(it.length, count - done);
        if (way == PACK) {
            move(size, packed + done * size, 1, strided, view->strides[0], length);
        } else {
            move(size, strided, view->strides[0], packed + done * size, 1, length);
        }
        done += length;
    }
}

void ts_host_load_run(const ts_view *view, int64_t first, int count, ts_dtype real, void *values) {
    line it = line_at(view, first);
    if (view->strides[0] == 1 && it.length >= count) {
        widen(view->dtype, view->data, it.offset, count, real, values);
        return;
    }
    _Alignas(64) char packed[TS_MAX_THREADS * sizeof(double)];
    move_run(PACK, view, first, it, count, packed);
    widen(view->dtype, packed, 0, count, real, values);
}

void ts_host_store_run(const ts_view *view, int64_t first, int count, ts_dtype real,
                       const void *values) {
    line it = line_at(view, first);
    if (view->strides[0] == 1 && it.length >= count) {
        narrow(view->dtype, view->data, it.offset, count, real, values);
        return;
    }
    _Alignas(64) char packed[TS_MAX_THREADS * sizeof(double)];
    narrow(view->dtype, packed, 0, count, real, values);
    move_run(UNPACK, view, first, it, count, packed);
}

enum {
    TILE_BYTES = sizeof(float) * TS_TILE_SIDE * TS_TILE_SIDE
};
_Static_assert(sizeof(double) * TS_WIDE_TILE_SIDE * TS_WIDE_TILE_SIDE <= TILE_BYTES,
               "a wide tile is no larger");

static bool is_dense_tile(const ts_matrix *matrix, int cols) {
    return matrix->col_step == 1 && matrix->row_step == cols && cols == ts_tile_pitch(cols);
}

static void move_tile(direction way, const ts_matrix *matrix, int rows, int cols, char *packed) {
    int64_t size = (int64_t)ts_formats[matrix->dtype].size;
    int64_t pitch = ts_tile_pitch(cols);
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
    if (is_dense_tile(matrix, cols)) {
        widen(matrix->dtype, matrix->data, matrix->offset, count, real, values);
        return;
    }
    _Alignas(64) char room[TILE_BYTES];
    char *packed = matrix->dtype == real ? values : room;
    if (cols < ts_tile_pitch(cols)) {
        memset(packed, 0, (size_t)count * ts_formats[matrix->dtype].size);
    }
    move_tile(PACK, matrix, rows, cols, packed);
    if (matrix->dtype != real) {
        widen(matrix->dtype, packed, 0, count, real, values);
    }
}

void ts_host_store_tile(const ts_matrix *matrix, int rows, int cols, ts_dtype real,
                        const void *values) {
    _Alignas(64) char packed[TILE_BYTES];
    narrow(matrix->dtype, packed, 0, rows * ts_tile_pitch(cols), real, values);
    move_tile(UNPACK, matrix, rows, cols, packed);
}

void ts_host_round(ts_dtype dtype, int count, ts_dtype real, void *values) {
    if (dtype != real) {
        _Alignas(64) char packed[TILE_BYTES];
        narrow(dtype, packed, 0, count, real, values);
        widen(dtype, packed, 0, count, real, values);
    }
}
