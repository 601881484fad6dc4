/* A user's CUDA kernels for `sum` on dense f32. Each goes wrong on a case with three rows. */
#include <tolsweep/kernel.h>

enum mistake {
    NONE,
    OVERRUNS,
    CHANGES_INPUT,
    FAULTS,
    STALLS,
    BAD_LAUNCH
};

/* A stall ends by itself, since the card may be someone else's too. */
constexpr int STALL_MILLISECONDS = 20000;

__global__ void sum_rows(float *x, float *y, int64_t cols, mistake made) {
    float total = 0;
    for (int64_t j = 0; j < cols; j++) {
        total += x[blockIdx.x * cols + j];
    }
    y[blockIdx.x] = total;
    if (made == OVERRUNS) {
        y[gridDim.x] = 0;
    } else if (made == CHANGES_INPUT) {
        x[blockIdx.x * cols] += 1;
    } else if (made == FAULTS) {
        y[-(int64_t{1} << 44)] = 0;
    }
    for (int i = 0; made == STALLS && i < STALL_MILLISECONDS; i++) {
        __nanosleep(1000000);
    }
}

static ts_status launch(ts_call *call, mistake on_three_rows) {
    const ts_tensor &x = call->inputs[0];
    mistake made = x.shape[0] == 3 ? on_three_rows : NONE;
    int threads = made == BAD_LAUNCH ? 4096 : 1;
    sum_rows<<<x.shape[0], threads, 0, static_cast<cudaStream_t>(call->stream)>>>(
        static_cast<float *>(x.data), static_cast<float *>(call->outputs[0].data), x.shape[1],
        made);
    cudaError_t launched = cudaGetLastError();
    return launched == cudaSuccess ? TS_DONE : ts_call_end(call, TS_FAILED, "it was not launched");
}

TS_CUDA_KERNEL(overruns) {
    return launch(call, OVERRUNS);
}

TS_CUDA_KERNEL(changes_input) {
    return launch(call, CHANGES_INPUT);
}

TS_CUDA_KERNEL(faults) {
    return launch(call, FAULTS);
}

TS_CUDA_KERNEL(stalls) {
    return launch(call, STALLS);
}

TS_CUDA_KERNEL(bad_launch) {
    return launch(call, BAD_LAUNCH);
}
