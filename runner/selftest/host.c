#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "core/simd.h"
#include "core/system.h"
#include "runner/runner.h"
#include "runner/selftest/parts.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    NO_CARD = -1,
    HOST_WORK = 20000
};

void ts_check_report(const ts_selftest *test, int card, const char *name, ts_check_result result,
                     const char *format, ...) {
    char detail[TS_WIRE_TEXT];
    va_list values;
    va_start(values, format);
    vsnprintf(detail, sizeof detail, format, values);
    va_end(values);
    test->report(test->context, &(ts_check){card, name, result, detail});
}

ts_case ts_draw_check_case(const ts_op *op, ts_dtype dtype, double most_work, ts_random *random) {
    ts_suite suite = {.kernel_set = ts_kernel_set_start(op),
                      .explores = true,
                      .dtypes = {1, &(ts_range){dtype, dtype}}};
    for (;;) {
        ts_case recipe = ts_draw_from(&suite, random);
        if (ts_problem_spec_work(&recipe.spec) <= most_work) {
            return recipe;
        }
    }
}

static void check_files(const ts_selftest *test, ts_arena *arena) {
    static const char *const files[] = {"tolsweep-worker", "tolsweep-python-worker.so",
                                        "tolsweep-torch-hook.so",
                                        "python/tolsweep/worker/__main__.py"};
    for (int i = 0; i < TS_COUNT(files); i++) {
        const char *path = ts_own_file(arena, files[i]);
        if (access(path, R_OK) != 0) {
            ts_check_report(test, NO_CARD, "installation", TS_CHECK_FAILED,
                            "%s is missing; install tolsweep again", path);
            return;
        }
    }
    const char *module = ts_own_file(arena, "libtolsweep-cuda.so");
    ts_check_report(test, NO_CARD, "installation", TS_CHECK_PASSED, "%s, %s the CUDA module",
                    ts_folder_of(arena, module), access(module, R_OK) == 0 ? "with" : "without");
}

static void check_conversions(const ts_selftest *test, ts_arena *arena) {
    ts_simd chosen = ts_simd_path;
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_error wrong;
            ts_simd_force(path);
            bool right = ts_check_formats(&wrong);
            ts_check_report(
                test, NO_CARD, ts_arena_format(arena, "formats, %s", ts_simd_name(path)),
                right ? TS_CHECK_PASSED : TS_CHECK_FAILED, "%s",
                right ? "every code and every tie of f16, bf16, e4m3 and e5m2" : wrong.message);
        }
    }
    ts_simd_force(chosen);
}

static bool judge(ts_pool *pool, const char *kernel, const ts_case *recipe, ts_verdict *verdict,
                  ts_arena *arena, ts_error *error) {
    ts_kernel_set kernel_set = ts_kernel_set_start(recipe->spec.op);
    kernel_set.kernel_count = 1;
    kernel_set.kernels = &kernel;
    ts_trial trial = {0};
    if (!ts_case_make(recipe, arena, &trial.instance, error) ||
        !ts_run_trials(pool, &kernel_set, &trial, 1, arena, error)) {
        return false;
    }
    *verdict = trial.outcomes[0].verdict;
    return true;
}

/* A case of each op in each dtype. */
static bool check_kernel(const ts_selftest *test, ts_pool *pool, const char *kernel,
                         ts_arena *arena, ts_error *error) {
    ts_random random = ts_random_start(1, 0);
    int ok = 0;
    int count = 0;
    for (; ts_ops_with_kernels[count / TS_I64]; count++) {
        ts_case recipe = ts_draw_check_case(ts_ops_with_kernels[count / TS_I64], count % TS_I64,
                                            HOST_WORK, &random);
        ts_verdict verdict;
        if (!judge(pool, kernel, &recipe, &verdict, arena, error)) {
            return false;
        }
        if (ts_verdict_is_finding(verdict, false)) {
            ts_check_report(test, NO_CARD, kernel, TS_CHECK_FAILED,
                            "%s: tolsweep replay %s --kernel %s", ts_verdicts[verdict].name,
                            ts_shell_word(arena, ts_case_text(&recipe, arena)), kernel);
            return true;
        }
        ok += verdict == TS_OK;
    }
    ts_check_report(test, NO_CARD, kernel, ok > 0 ? TS_CHECK_PASSED : TS_CHECK_FAILED,
                    "no finding in %d cases of every op and dtype, of which %d are ok", count, ok);
    return true;
}

/* The checks above would also pass if nothing could be called a bug. */
static bool check_verdict(const ts_selftest *test, ts_pool *pool, ts_arena *arena,
                          ts_error *error) {
    const char *kernel = "planted:dropped-tail";
    ts_case recipe;
    ts_verdict verdict;
    if (!ts_case_parse("sum dtype=f32 rows=4 cols=1001 seed=1", NULL, &recipe, error) ||
        !judge(pool, kernel, &recipe, &verdict, arena, error)) {
        return false;
    }
    ts_check_report(test, NO_CARD, "a planted defect",
                    verdict == TS_BUG ? TS_CHECK_PASSED : TS_CHECK_FAILED, "%s is judged: %s",
                    kernel, ts_verdicts[verdict].name);
    return true;
}

bool ts_selftest_host(const ts_selftest *test, ts_error *error) {
    ts_arena arena = {0};
    ts_pool pool = {0};
    check_files(test, &arena);
    check_conversions(test, &arena);
    bool fine = check_kernel(test, &pool, "fused", &arena, error) &&
                check_kernel(test, &pool, "unfused", &arena, error) &&
                check_verdict(test, &pool, &arena, error);
    ts_pool_close(&pool);
    ts_arena_free(&arena);
    return fine;
}
