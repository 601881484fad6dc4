/* An RMS norm in f32, f16 and bf16, as a CUDA plugin. One warp takes each row. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <tolsweep/kernel.h>

constexpr int WARP = 32;

template <typename T>
__global__ void rms_norm_rows(ts_tensor x, ts_tensor weight, ts_tensor y, float *rstd, float eps) {
    const T *from = static_cast<const T *>(x.data) + blockIdx.x * x.strides[0];
    const T *w = static_cast<const T *>(weight.data);
    T *to = static_cast<T *>(y.data) + blockIdx.x * y.strides[0];
    int64_t cols = x.shape[1];

    float squares = 0;
    for (int64_t j = threadIdx.x; j < cols; j += WARP) {
        float value = from[j * x.strides[1]];
        squares += value * value;
    }
    for (int reach = WARP / 2; reach > 0; reach /= 2) {
        squares += __shfl_xor_sync(0xffffffff, squares, reach);
    }
    float r = rsqrtf(squares / cols + eps);
    for (int64_t j = threadIdx.x; j < cols; j += WARP) {
        float scale = weight.present ? float(w[j * weight.strides[0]]) : 1.0f;
        to[j * y.strides[1]] = T(float(from[j * x.strides[1]]) * r * scale);
    }
    if (threadIdx.x == 0) {
        rstd[blockIdx.x] = r;
    }
}

TS_CUDA_KERNEL(my_rms_norm) {
    if (strcmp(call->op, "rms_norm") != 0) {
        return ts_call_end(call, TS_DECLINED, "this is an RMS norm");
    }
    const ts_tensor &x = call->inputs[0], &weight = call->inputs[1];
    const ts_tensor &y = call->outputs[0], &rstd = call->outputs[1];
    auto kernel = x.dtype == TS_F32    ? rms_norm_rows<float>
                  : x.dtype == TS_F16  ? rms_norm_rows<__half>
                  : x.dtype == TS_BF16 ? rms_norm_rows<__nv_bfloat16>
                                       : nullptr;
    if (!kernel || weight.dtype != x.dtype || y.dtype != x.dtype || rstd.dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "needs f32, f16 or bf16 throughout, and rstd in f32");
    }
    if (x.shape[0] == 0) {
        return TS_DONE;
    }
    kernel<<<x.shape[0], WARP, 0, static_cast<cudaStream_t>(call->stream)>>>(
        x, weight, y, static_cast<float *>(rstd.data), ts_call_option(call, "eps", 1e-5));
    cudaError_t launched = cudaGetLastError();
    return launched == cudaSuccess ? TS_DONE
                                   : ts_call_end(call, TS_FAILED, cudaGetErrorString(launched));
}
