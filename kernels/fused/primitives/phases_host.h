/* The host's side of phases.h: a block's threads are the iterations of a loop. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_PHASES_HOST_H
#define TS_KERNELS_FUSED_PRIMITIVES_PHASES_HOST_H

#include "core/dtype.h"
#include "core/simd.h"
#include "kernels/fused/primitives/host.h"

typedef real per_thread[TS_MAX_THREADS];

/* The threads of a phase are independent by rule, which spares gcc its run-time overlap checks. */
#ifdef __clang__
#define TS_INDEPENDENT
#else
#define TS_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name being declared. */
#define TS_EACH_THREAD(t, count) TS_INDEPENDENT for (int t = 0; t < (count); t++)

/* A phase over more items than there are threads. `i` is the item's number. */
#define TS_EACH_ITEM(i, count) TS_EACH_THREAD(i, count)
/* NOLINTEND(bugprone-macro-parentheses) */

#define TS_SHARED _Alignas(64)

TS_BLOCK_CODE int ts_thread(int t) {
    return t;
}

TS_BLOCK_CODE void ts_barrier(void) {
}

TS_BLOCK_CODE real load_one(const ts_view *view, int64_t index) {
    return (real)ts_load(view->dtype, view->data, ts_view_offset(view, index));
}

TS_BLOCK_CODE int64_t load_integer(const ts_view *view, int64_t index) {
    return ((const int64_t *)view->data)[ts_view_offset(view, index)];
}

TS_BLOCK_CODE void store_one(const ts_view *view, int64_t index, real value) {
    if (view->present) {
        ts_store(view->dtype, view->data, ts_view_offset(view, index), value);
    }
}

TS_BLOCK_CODE void load_run(const ts_view *view, int64_t first, int count, per_thread values) {
    ts_host_load_run(view, first, count, TS_REAL_DTYPE, values);
}

TS_BLOCK_CODE void store_run(const ts_view *view, int64_t first, int count, per_thread values) {
    ts_host_store_run(view, first, count, TS_REAL_DTYPE, values);
}

TS_BLOCK_CODE void exp_each(per_thread values, int count, real shift, real gain) {
#if defined(__x86_64__) && !TS_WIDE
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        (ts_simd_path == TS_SIMD_AVX512 ? ts_host_exp_avx512 : ts_host_exp_avx2)(values, count,
                                                                                 shift, gain);
        return;
    }
#endif
    TS_EACH_THREAD(t, count) {
        values[t] = real_exp(values[t] - shift) * gain;
    }
}

TS_BLOCK_CODE real block_reduce(ts_thread_block block, ts_reduction how, per_thread values) {
    /* Tells the static analyser that the phases before this one ran at least once. */
    if (block.threads < 1) {
        __builtin_unreachable();
    }
    /* Unrolled, each step has a constant length, and needs no code for a remainder. */
    TS_UNROLL
    for (int half = TS_MAX_THREADS / 2; half > 0; half /= 2) {
        if (half < block.threads) {
            TS_EACH_THREAD(t, half) {
                values[t] = combine(how, values[t], values[t + half]);
            }
        }
    }
    return values[0];
}

#endif
