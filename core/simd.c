#include "core/simd.h"

#include <stdlib.h>
#include <strings.h>

static const char *const names[TS_SIMD_COUNT] = {"portable", "avx2", "avx512"};

ts_simd ts_simd_path;

const char *ts_simd_name(ts_simd path) {
    return names[path];
}

bool ts_simd_available(ts_simd path) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    if (path == TS_SIMD_AVX2) {
        return avx2;
    }
    if (path == TS_SIMD_AVX512) {
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    }
#endif
    return path == TS_SIMD_PORTABLE;
}

void ts_simd_force(ts_simd path) {
    ts_simd_path = path;
}

static bool choose(ts_simd *chosen, ts_error *error) {
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        *chosen = ts_simd_available(path) ? path : *chosen;
    }
    const char *wanted = getenv("TOLSWEEP_SIMD");
    if (!wanted || !*wanted) {
        return true;
    }
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (strcasecmp(wanted, names[path]) != 0) {
            continue;
        }
        if (!ts_simd_available(path)) {
            return ts_fail(error, TS_BAD_INPUT,
                           "TOLSWEEP_SIMD: this processor lacks %s; its best path is %s", wanted,
                           names[*chosen]);
        }
        *chosen = path;
        return true;
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "TOLSWEEP_SIMD: unknown path \"%s\"; use portable, avx2 or avx512", wanted);
}

bool ts_simd_check(ts_error *error) {
    ts_simd unused = TS_SIMD_PORTABLE;
    return choose(&unused, error);
}

/* At load time, so that hot code reads a plain variable. ts_simd_check reports any failure. */
__attribute__((constructor)) static void choose_at_load(void) {
    ts_error unused;
    choose(&ts_simd_path, &unused);
}
