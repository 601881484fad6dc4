/* Run-time choice of vector instructions. A hot loop is written once, in plain C, and compiled for
 * each path. The build forbids contraction and reassociation, so all paths give the same bits. */
#ifndef TS_CORE_SIMD_H
#define TS_CORE_SIMD_H

#include "core/error.h"

typedef enum ts_simd {
    TS_SIMD_PORTABLE,
    TS_SIMD_AVX2,
    TS_SIMD_AVX512,
    TS_SIMD_COUNT
} ts_simd;

/* The path in use: the best that the processor has, unless TOLSWEEP_SIMD or ts_simd_force chose. */
extern ts_simd ts_simd_path;

const char *ts_simd_name(ts_simd path);
bool ts_simd_available(ts_simd path);

/* For tests. Call it while no other thread computes. */
void ts_simd_force(ts_simd path);

/* Fails when TOLSWEEP_SIMD names a path that is unknown, or that this processor lacks. */
bool ts_simd_check(ts_error *error);

enum {
    TS_CACHED_ELEMENTS = 1 << 17, /* a tensor with more is not in the nearer caches */
    TS_CACHE_LINE = 64
};

/* Asks for the memory a page further on, which need not exist, so that it comes during the work on
 * these bytes. The processor's own guesses stop at each page, and at each pause in the reading. A
 * line or two in each turn of a loop is best, since many at once must wait for one another. */
static inline void ts_prefetch_beyond(const void *data, size_t size) {
    for (size_t at = 0; at < size; at += TS_CACHE_LINE) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave an array. */
        __builtin_prefetch((const void *)((uintptr_t)data + 4096 + at), 0, 3);
    }
}

/* A short loop that is unrolled whole. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): i is a name being declared. */
#define TS_EACH(i, count) _Pragma("GCC unroll 8") for (int64_t i = 0; i < (count); i++)

/* Defines `static void name params`, which runs `body args` inlined, with all that it calls, into
 * a copy for each path. `args` names the parameters, in order:
 *
 *     TS_VECTORISED(scale, scale_loop, (float *x, int n), (x, n))
 *
 * TS_TUNED is the same, but calls `tuned`_avx2 and `tuned`_avx512, which are written to give the
 * body's bits. */
#if defined(__x86_64__)
#define TS_FOR_AVX2 __attribute__((flatten, target("avx2,fma,f16c,bmi2")))
#define TS_FOR_AVX512 \
    __attribute__((flatten, target("avx2,fma,f16c,bmi2,avx512f,avx512dq,avx512bw,avx512vl")))
#define TS_TUNED(name, body, tuned, params, args)                  \
    __attribute__((noinline)) static void name##_portable params { \
        body args;                                                 \
    }                                                              \
    static void name params {                                      \
        if (ts_simd_path == TS_SIMD_AVX512) {                      \
            tuned##_avx512 args;                                   \
        } else if (ts_simd_path == TS_SIMD_AVX2) {                 \
            tuned##_avx2 args;                                     \
        } else {                                                   \
            name##_portable args;                                  \
        }                                                          \
    }
#define TS_VECTORISED(name, body, params, args)      \
    TS_FOR_AVX2 static void name##_avx2 params {     \
        body args;                                   \
    }                                                \
    TS_FOR_AVX512 static void name##_avx512 params { \
        body args;                                   \
    }                                                \
    TS_TUNED(name, body, name, params, args)
#else
#define TS_VECTORISED(name, body, params, args) \
    static void name params {                   \
        body args;                              \
    }
#define TS_TUNED(name, body, tuned, params, args) TS_VECTORISED(name, body, params, args)
#endif

#endif
