/* The device's side of phases.h. Formats convert by the same integer code as on the host. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_PHASES_DEVICE_CUH
#define TS_KERNELS_FUSED_PRIMITIVES_PHASES_DEVICE_CUH

typedef real per_thread[1];

#define TS_EACH_THREAD(t, count) for (int t = 0; t < 1 && (int)threadIdx.x < (count); t++)
#define TS_EACH_ITEM(i, count) \
    _Pragma("unroll 1") for (int i = (int)threadIdx.x; i < (count); i += (int)blockDim.x)
#define TS_SHARED __shared__

enum {
    TS_WARP = 32
};

TS_BLOCK_CODE int ts_thread(int) {
    return (int)threadIdx.x;
}

TS_BLOCK_CODE void ts_barrier(void) {
    __syncthreads();
}

TS_BLOCK_CODE void exp_each(per_thread values, int count, real shift, real gain) {
    TS_EACH_THREAD(t, count) {
        values[t] = real_exp(values[t] - shift) * gain;
    }
}

/* A value's code in a format of 16 bits or fewer, and back. e2m1 and e8m0 are only read. */
TS_BLOCK_CODE uint32_t narrow_code(ts_dtype dtype, float value) {
    return dtype == TS_BF16   ? ts_bf16_of_f32(value)
           : dtype == TS_F16  ? ts_f16_of_f32(value)
           : dtype == TS_E4M3 ? ts_e4m3_of_f32(value)
                              : ts_e5m2_of_f32(value);
}

TS_BLOCK_CODE float narrow_value(ts_dtype dtype, uint32_t code) {
    return dtype == TS_BF16   ? ts_f32_of_bf16((uint16_t)code)
           : dtype == TS_F16  ? ts_f32_of_f16((uint16_t)code)
           : dtype == TS_E4M3 ? ts_f32_of_e4m3((uint8_t)code)
           : dtype == TS_E2M1 ? ts_f32_of_e2m1((uint8_t)code)
           : dtype == TS_E8M0 ? ts_f32_of_e8m0((uint8_t)code)
                              : ts_f32_of_e5m2((uint8_t)code);
}

TS_BLOCK_CODE float for_narrowing(real value) {
    return TS_WIDE ? ts_f32_for_narrowing(value) : (float)value;
}

/* An f64 operand makes the whole kernel wide, so a narrow kernel never meets one. */
TS_BLOCK_CODE real load_element(ts_dtype dtype, const void *data, int64_t offset) {
    if (TS_WIDE && dtype == TS_F64) {
        return (real)((const double *)data)[offset];
    }
    if (dtype == TS_F32) {
        return ((const float *)data)[offset];
    }
    bool two_bytes = dtype == TS_F16 || dtype == TS_BF16;
    return narrow_value(dtype, two_bytes ? ((const uint16_t *)data)[offset]
                                         : ((const uint8_t *)data)[offset]);
}

TS_BLOCK_CODE void store_element(ts_dtype dtype, void *data, int64_t offset, real value) {
    if (TS_WIDE && dtype == TS_F64) {
        ((double *)data)[offset] = value;
    } else if (dtype == TS_F32) {
        ((float *)data)[offset] = (float)value;
    } else if (dtype == TS_F16 || dtype == TS_BF16) {
        ((uint16_t *)data)[offset] = (uint16_t)narrow_code(dtype, for_narrowing(value));
    } else {
        ((uint8_t *)data)[offset] = (uint8_t)narrow_code(dtype, for_narrowing(value));
    }
}

TS_BLOCK_CODE real load_one(const ts_view *view, int64_t index) {
    return load_element(view->dtype, view->data, ts_view_offset(view, index));
}

TS_BLOCK_CODE int64_t load_integer(const ts_view *view, int64_t index) {
    return ((const int64_t *)view->data)[ts_view_offset(view, index)];
}

TS_BLOCK_CODE void store_one(const ts_view *view, int64_t index, real value) {
    if (view->present && threadIdx.x == 0) {
        store_element(view->dtype, view->data, ts_view_offset(view, index), value);
    }
}

TS_BLOCK_CODE void load_run(const ts_view *view, int64_t first, int count, per_thread values) {
    TS_EACH_THREAD(t, count) {
        values[t] = load_one(view, first + ts_thread(t));
    }
}

TS_BLOCK_CODE void store_run(const ts_view *view, int64_t first, int count, per_thread values) {
    TS_EACH_THREAD(t, count) {
        int64_t offset = ts_view_offset(view, first + ts_thread(t));
        store_element(view->dtype, view->data, offset, values[t]);
    }
}

/* Halves through shared memory down to one warp's worth, which every warp finishes by shuffles. */
TS_BLOCK_CODE real block_reduce(ts_thread_block block, ts_reduction how, per_thread values) {
    TS_SHARED real slots[TS_MAX_THREADS];
    int thread = (int)threadIdx.x;
    real value = values[0];
    int half = block.threads / 2;
    if (half >= TS_WARP) {
        slots[thread] = value;
        ts_barrier();
        for (; half >= TS_WARP; half /= 2) {
            if (thread < half) {
                slots[thread] = combine(how, slots[thread], slots[thread + half]);
            }
            ts_barrier();
        }
        value = slots[thread % TS_WARP];
        ts_barrier();
    }
    unsigned lanes = block.threads < TS_WARP ? (1U << block.threads) - 1 : ~0U;
    for (; half > 0; half /= 2) {
        value = combine(how, value, __shfl_xor_sync(lanes, value, half));
    }
    /* Lanes may differ in the sign of a zero maximum. Lane 0 has combined in the host's order. */
    return __shfl_sync(lanes, value, 0);
}

#endif
