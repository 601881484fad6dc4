/* One source for CUDA and the CPU.
 *
 * A fused kernel has three parts:
 *
 *   a parameter struct   in parameters.h: plain data, the same on both sides and at both widths
 *   a block function     in blocks/: what one thread block does, written with this header
 *   a grid               chosen by plan_*.c: how many blocks, of how many threads
 *
 * A plan is ordinary host C. It reads shapes, strides and options but never a tensor's data, takes
 * memory only from call->scratch, and hands each kernel to a ts_launcher (launch.h). So one plan
 * serves both sides. The host's launcher (host.c) calls the block function for each block in turn;
 * CUDA's starts the __global__ function that kernels/cuda/ wraps around the same block function.
 * Launches of one call run in order. The blocks of one launch never talk to each other.
 *
 * A block function is a sequence of phases:
 *
 *     per_thread x, sum;
 *     TS_EACH_THREAD(t, count) {
 *         sum[t] += x[t];
 *     }
 *
 * Under nvcc the body runs once, in each of the first `count` threads, and a per_thread is one
 * register. On the host the phase is a loop, which the compiler vectorises, and a per_thread is an
 * array. Whatever stands outside a phase is block-wide: every thread computes the same value.
 * The rules that keep the two sides equal, bit for bit:
 *
 *   - `t` only indexes a per_thread. The thread's number is ts_thread(t).
 *   - A phase never writes a block-wide variable, nor reads what another thread writes in it.
 *   - ts_barrier() stands between a write to shared or scratch memory and another thread's use.
 *   - Arithmetic is +, -, *, / and the functions of real.h. Both compilers are told not to fuse.
 *
 * Only a few operations have a body for each side: the loads, stores and reductions here, and the
 * tile operations in tiles.h. All threads of the block must call them together.
 *
 * Each side compiles the block functions twice, with `real` as float and as double (real.h). The
 * dtypes of operands are run-time values, met only in loads and stores. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_PHASES_H
#define TS_KERNELS_FUSED_PRIMITIVES_PHASES_H

#include "kernels/fused/primitives/parameters.h"
#include "kernels/fused/primitives/real.h"

typedef struct ts_thread_block {
    int64_t index; /* of this block in the grid */
    int64_t count; /* blocks in the grid */
    int threads;   /* a power of two, at most TS_MAX_THREADS */
} ts_thread_block;

typedef enum ts_reduction {
    TS_SUM,
    TS_MAXIMUM
} ts_reduction;

TS_BLOCK_CODE real combine(ts_reduction how, real a, real b) {
    return how == TS_SUM ? a + b : a > b ? a : b;
}

/* How much of a piece of `size` that starts at `first` lies inside `length`. */
TS_BLOCK_CODE int piece_length(int64_t first, int size, int64_t length) {
    return length - first < size ? (int)(length - first) : size;
}

/* Each side defines:
 *
 *   load_one(view, index)                  one element, for the whole block
 *   load_integer(view, index)              the same, from an i64 view
 *   store_one(view, index, value)          one block-wide value; nothing if the view is absent
 *   load_run(view, first, count, values)   element first + i, for each thread i below count
 *   store_run(view, first, count, values)
 *   exp_each(values, count, shift, gain)   each of the first count becomes exp(value - shift) gain
 *   block_reduce(block, how, values)       Thread i takes in thread i + half, for half = threads/2,
 *                                          threads/4, ... 1. All get the result; `values` is spent.
 */
#ifdef __CUDACC__
#include "kernels/fused/primitives/phases_device.cuh"
#else
#include "kernels/fused/primitives/phases_host.h"
#endif

TS_BLOCK_CODE void fill(per_thread values, int count, real value) {
    TS_EACH_THREAD(t, count) {
        values[t] = value;
    }
}

#endif
