#include "tests/kernels/unfused/direct.h"

#include "tests/support/check.h"

static ts_arena scratch_arena;

static void *take_scratch(ts_call *call, size_t bytes) {
    (void)call;
    return memset(ts_arena_take(&scratch_arena, bytes, 1), 0xff, bytes);
}

ts_tensor tensor_of(ts_arena *arena, ts_dtype dtype, int rank, const int64_t *shape,
                    const double *values) {
    ts_tensor tensor = {.name = "", .present = 1, .dtype = dtype, .rank = rank};
    memcpy(tensor.shape, shape, (size_t)rank * sizeof *shape);
    tensor = ts_tensor_new_like(&tensor, arena);
    for (int64_t i = 0; i < ts_tensor_count(&tensor); i++) {
        ts_tensor_set(&tensor, i, values ? values[i] : NAN);
    }
    return tensor;
}

ts_kernel open_kernel(ts_arena *arena, const char *name, const char *op) {
    ts_kernel kernel;
    ts_error error;
    CHECK_OK(ts_kernel_open(&(ts_kernel_request){name, op, TS_CPU}, arena, &kernel, &error));
    return kernel;
}

void call_kernel(const ts_kernel *kernel, ts_call *call) {
    call->scratch = take_scratch;
    call->state = kernel->state;
    ts_status status = kernel->run(call);
    ts_arena_free(&scratch_arena);
    CHECK(status == TS_DONE, "the kernel gave status %d", status);
}
