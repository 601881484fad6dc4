/* The entries of the kernels in runner/device/kernels.h. */
#include "runner/device/module/attention.cuh"
#include "runner/device/module/bytes.cuh"
#include "runner/device/module/measure.cuh"
#include "runner/device/module/operands.cuh"
#include "runner/device/module/product.cuh"

#define DEFINE_KERNEL(name, type)                                                 \
    extern "C" __global__ void __launch_bounds__(TS_CARD_ITEM_THREADS, 1)         \
        ts_judge_##name(const __grid_constant__ type parameters, int64_t items) { \
        int64_t item = (int64_t)blockIdx.x * TS_CARD_ITEM_THREADS + threadIdx.x;  \
        if (item < items) {                                                       \
            name##_item(&parameters, item);                                       \
        }                                                                         \
    }
TS_CARD_ITEM_KERNELS(DEFINE_KERNEL)

extern "C" __global__ void __launch_bounds__(TS_CARD_PRODUCT_THREADS, 1)
    ts_judge_product(const __grid_constant__ ts_card_product parameters, int64_t) {
    product_block(&parameters, blockIdx.x);
}

#define NAME_KERNEL(name, type) (const void *)ts_judge_##name,
extern "C" const void *const ts_judge_entries[TS_CARD_KERNEL_COUNT] = {
    TS_CARD_ITEM_KERNELS(NAME_KERNEL)(const void *) ts_judge_product};
