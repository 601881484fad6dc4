#include "fuzz/reproducer/python_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SPELLED_OUT = 300,
    LINE_WIDTH = 96
};

static const char *const modules[] = {[TS_TORCH] = "torch", [TS_NUMPY] = "np"};

void ts_python_string(ts_python *python, const char *text) {
    ts_arena arena = {0};
    ts_buffer_print(python->text, "\"");
    for (const char *at = ts_valid_utf8(&arena, text); *at; at++) {
        bool is_plain = (unsigned char)*at >= ' ' && *at != '"' && *at != '\\';
        ts_buffer_print(python->text, is_plain ? "%c" : "\\x%02x", (unsigned char)*at);
    }
    ts_buffer_print(python->text, "\"");
    ts_arena_free(&arena);
}

/* Only printable ASCII is kept, and "coding" cannot name an encoding, so a comment stays one. */
void ts_python_comment(ts_buffer *text, const char *words) {
    int column = 0;
    for (const char *at = words; *at; at++) {
        if (column == 0) {
            ts_buffer_print(text, "# ");
        }
        bool wraps = *at == ' ' && column + (int)strcspn(at + 1, " ") >= LINE_WIDTH;
        bool is_plain = *at >= ' ' && *at <= '~';
        bool declares = at - words >= 6 && strncmp(at - 6, "coding", 6) == 0 && strchr(":=", *at);
        ts_buffer_print(text, "%s%c", declares ? " " : "", wraps ? '\n' : is_plain ? *at : '?');
        column = wraps ? 0 : column + 1;
    }
    ts_buffer_print(text, "\n");
}

void ts_python_number(ts_python *python, double value) {
    if (isfinite(value)) {
        bool is_negative_zero = value == 0 && signbit(value);
        ts_buffer_print(python->text, "%s", is_negative_zero ? "-0.0" : ts_show_real(value).text);
    } else {
        ts_buffer_print(python->text, "%s", isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    }
}

void ts_python_real(ts_python *python, double value) {
    size_t start = python->text->size;
    ts_python_number(python, value);
    if (isfinite(value) && !strpbrk(python->text->data + start, ".e")) {
        ts_buffer_print(python->text, ".0");
    }
}

/* An f32 gets the fewest digits that read back as it. A narrower one is short when exact. */
static void print_element(ts_python *python, ts_dtype dtype, double value) {
    char digits[32];
    for (int count = 1; dtype == TS_F32 && isfinite(value) && count <= 9; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (ts_round_to(dtype, strtod(digits, NULL)) == value) {
            value = strtod(digits, NULL);
            break;
        }
    }
    ts_python_number(python, value);
}

void ts_python_dtype(ts_python *python, ts_dtype dtype) {
    dtype = python->library == TS_TORCH && dtype == TS_E2M1 ? TS_U8 : dtype;
    bool is_narrow_float = ts_formats[dtype].is_float && ts_formats[dtype].size == 1;
    bool is_foreign = python->library == TS_NUMPY && (dtype == TS_BF16 || is_narrow_float);
    ts_buffer_print(python->text, "%s.%s", is_foreign ? "ml_dtypes" : modules[python->library],
                    ts_formats[dtype].torch_name);
}

void ts_python_tuple(ts_python *python, int count, const int64_t *numbers) {
    ts_buffer_print(python->text, "(");
    for (int i = 0; i < count; i++) {
        ts_buffer_print(python->text, "%s%" PRId64, i > 0 ? ", " : "", numbers[i]);
    }
    ts_buffer_print(python->text, count == 1 ? ",)" : ")");
}

/* The least length with which the elements repeat, if that is short enough to spell out. */
static int64_t period_of(const ts_tensor *tensor) {
    int64_t count = ts_tensor_count(tensor);
    size_t size = ts_formats[tensor->dtype].size;
    const char *data = tensor->data;
    for (int64_t period = 1; period < ts_min(count, MOST_SPELLED_OUT); period++) {
        if (count % period == 0 &&
            memcmp(data, data + (size_t)period * size, (size_t)(count - period) * size) == 0) {
            return period;
        }
    }
    return count;
}

static void print_list(ts_python *python, const ts_tensor *tensor, int64_t count) {
    ts_buffer *text = python->text;
    size_t line = text->size;
    ts_buffer_print(text, "[");
    for (int64_t i = 0; i < count; i++) {
        bool wraps = text->size - line > LINE_WIDTH - 24;
        ts_buffer_print(text, "%s", i == 0 ? "" : wraps ? ",\n    " : ", ");
        line = wraps ? text->size : line;
        /* torch has no e2m1 of a byte, so it is given the codes. */
        ts_dtype dtype =
            python->library == TS_TORCH && tensor->dtype == TS_E2M1 ? TS_U8 : tensor->dtype;
        print_element(python, dtype, ts_load(dtype, tensor->data, i));
    }
    ts_buffer_print(text, "]");
}

/* A case file holds e2m1 as e4m3. This ends the call that loads it, and opens the one that narrows
 * it. The e4m3 codes of its sizes are 0, then 48 for 0.5, and from 56 on every fourth. */
static void print_stored_e2m1(ts_python *python) {
    if (python->library == TS_TORCH) {
        ts_buffer_print(python->text, "torch.uint8).apply_(\n    lambda c: c // 128 * 8 + "
                                      "[0, 48, 56, 60, 64, 68, 72, 76].index(c %% 128)");
        return;
    }
    ts_python_dtype(python, TS_E4M3);
    ts_buffer_print(python->text, ").astype(np.float32).astype(");
    ts_python_dtype(python, TS_E2M1);
}

static void print_dense(ts_python *python, const ts_tensor *tensor) {
    int64_t count = ts_tensor_count(tensor);
    int64_t period = period_of(tensor);
    if (period > MOST_SPELLED_OUT) {
        ts_buffer_print(python->text, "load(");
        ts_python_string(python, tensor->name);
        ts_buffer_print(python->text, ", ");
        ts_python_string(python, python->case_file);
    } else {
        ts_buffer_print(python->text, python->library == TS_TORCH ? "torch.tensor(" : "np.array(");
        print_list(python, tensor, period);
        if (period < count) {
            ts_buffer_print(python->text, " * %" PRId64, count / period);
        }
    }
    ts_buffer_print(python->text, ", dtype=");
    if (period > MOST_SPELLED_OUT && tensor->dtype == TS_E2M1) {
        print_stored_e2m1(python);
    } else {
        ts_python_dtype(python, tensor->dtype);
    }
    ts_buffer_print(python->text, ")%s", python->on_cuda ? ".cuda()" : "");
    if (tensor->rank != 1) {
        ts_buffer_print(python->text, ".reshape");
        ts_buffer_print(python->text, tensor->rank == 0 ? "(())" : "");
    }
    if (tensor->rank > 1) {
        ts_python_tuple(python, tensor->rank, tensor->shape);
    }
}

void ts_python_tensor(ts_python *python, const ts_tensor *tensor, const ts_placement *placement) {
    ts_tensor placed = ts_placed(tensor, placement);
    size_t size = (size_t)tensor->rank * sizeof(int64_t);
    if (!python->places_all && placement->offset == 0 &&
        memcmp(placed.strides, tensor->strides, size) == 0) {
        print_dense(python, tensor);
        return;
    }
    ts_buffer_print(python->text, "strided(");
    print_dense(python, tensor);
    ts_buffer_print(python->text, ", ");
    ts_python_tuple(python, placed.rank, placed.strides);
    if (placement->offset > 0) {
        ts_buffer_print(python->text, ", offset=%" PRId64, placement->offset);
    }
    ts_buffer_print(python->text, ")");
}
