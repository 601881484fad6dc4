#include "tests/kernels/fused/calls.h"

#include <stdio.h>
#include <unistd.h>

ts_arena test_arena;

int free_test_arena(void **state) {
    (void)state;
    ts_arena_free(&test_arena);
    return 0;
}

/* A byte of all ones makes NaN in every float format. */
static void *take_nans(size_t bytes) {
    return memset(ts_arena_take(&test_arena, bytes, 1), 0xff, bytes);
}

ts_tensor new_tensor(ts_dtype dtype, int rank, const int64_t *shape) {
    ts_tensor tensor = {.present = 1, .dtype = dtype, .rank = rank};
    memcpy(tensor.shape, shape, (size_t)rank * sizeof *shape);
    ts_tensor_set_dense_strides(&tensor);
    tensor.data = take_nans(ts_tensor_bytes(&tensor));
    return tensor;
}

ts_tensor holding(ts_tensor tensor, const double *values) {
    ts_store_f64(tensor.dtype, tensor.data, 0, ts_tensor_count(&tensor), values);
    return tensor;
}

static void *scratch(ts_call *call, size_t bytes) {
    (void)call;
    return take_nans(bytes);
}

ts_status call_opened(const ts_kernel *kernel, const char *op, operands *given) {
    ts_mark mark = ts_arena_mark(&test_arena);
    ts_option options[TS_MAX_OPTIONS];
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        options[i] = (ts_option){.name = "", .value = given->options[i]};
    }
    char message[200] = "";
    ts_call call = {
        .op = op,
        .input_count = TS_MAX_INPUTS,
        .output_count = TS_MAX_OUTPUTS,
        .option_count = TS_MAX_OPTIONS,
        .inputs = given->inputs,
        .outputs = given->outputs,
        .options = options,
        .scratch = scratch,
        .message = message,
        .message_size = sizeof message,
        .state = kernel->state,
    };
    ts_status status = kernel->run(&call);
    CHECK(status == TS_DONE || message[0], "%s gave no reason", op);
    ts_arena_rewind(&test_arena, mark);
    return status;
}

ts_status call_kernel(const char *name, const char *op, operands *given) {
    ts_error error;
    ts_kernel kernel;
    CHECK_OK(ts_kernel_open(&(ts_kernel_request){name, op, TS_CPU}, &test_arena, &kernel, &error));
    return call_opened(&kernel, op, given);
}

const char *test_data_path(const char *name) {
    const char *root = getenv("TOLSWEEP_TEST_DATA");
    root = root ? root : "";
    const char *base = root[0] == '/' ? "" : TS_SOURCE_DIR;
    const char *path = ts_arena_format(&test_arena, "%s/%s/%s", base, root, name);
    if (!root[0] || access(path, R_OK) != 0) {
        printf("skipped: TOLSWEEP_TEST_DATA does not name a folder that has %s\n", name);
        exit(TEST_SKIPPED);
    }
    return path;
}
