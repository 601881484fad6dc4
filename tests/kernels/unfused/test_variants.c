/* Every variant of `unfused`, on drawn cases and on empty ones, through the workers. */
#include "cases/config/draw.h"
#include "core/simd.h"
#include "tests/kernels/planted/triggers.h"
#include "tests/support/check.h"

static ts_pool pool;
static ts_arena lasting, arena;
static ts_error error;

/* An op's kernels whose names begin so. */
static ts_kernel_set kernel_set_of(const ts_op *op, const char *family) {
    const ts_kernel_entry *entries;
    int count;
    CHECK_OK(ts_pool_list(&pool, op, &lasting, &entries, &count, &error));
    ts_kernel_set kernel_set = ts_kernel_set_start(op);
    kernel_set.kernels = TS_TAKE(&lasting, const char *, count);
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i].name, family, strlen(family)) == 0) {
            kernel_set.kernels[kernel_set.kernel_count++] = entries[i].name;
        }
    }
    assert_true(kernel_set.kernel_count > 1);
    return kernel_set;
}

static const char *draw(const ts_op *op, const char *space, int index) {
    const char *text = ts_arena_format(
        &arena, "{suites: [{op: %s, kernels: [unfused], max_case_bytes: 60000, %s}]}", op->name,
        space);
    ts_config config;
    CHECK_OK(ts_config_parse("the test", text, strlen(text), &arena, &config, &error));
    ts_case recipe = ts_draw_case(&config, 0, index);
    return ts_case_text(&recipe, &arena);
}

static ts_trial run(ts_pool *workers, const ts_kernel_set *kernel_set, const char *text) {
    ts_trial trial;
    CHECK_OK(run_text(workers, kernel_set, text, &arena, &trial, &error));
    return trial;
}

TEST(no_variant_is_a_finding_on_wild_cases) {
    for (int op = 0; ts_ops_with_kernels[op]; op++) {
        ts_kernel_set kernel_set = kernel_set_of(ts_ops_with_kernels[op], "unfused");
        for (int index = 0; index < 25; index++) {
            ts_arena_clear(&arena);
            const char *text = draw(ts_ops_with_kernels[op], "unstated: wild", index);
            ts_trial trial = run(&pool, &kernel_set, text);
            for (int i = 0; i < kernel_set.kernel_count; i++) {
                const ts_outcome *outcome = &trial.outcomes[i];
                CHECK(outcome->status == TS_OK && outcome->verdict != TS_BUG &&
                          !(outcome->results[0].flags & TS_NONDETERMINISTIC),
                      "%s is %s on %s", kernel_set.kernels[i], ts_verdicts[outcome->verdict].name,
                      text);
            }
        }
    }
}

/* Otherwise it would be a false candidate for --explain, and no test of the verdict. */
TEST(each_listed_variant_changes_some_bit) {
    for (int op = 0; ts_ops_with_kernels[op]; op++) {
        ts_kernel_set kernel_set = kernel_set_of(ts_ops_with_kernels[op], "unfused");
        bool saves = ts_name_find(TS_ALL_NAMES(ts_ops_with_kernels[op]->options), "saved") >= 0;
        bool caps = ts_name_find(TS_ALL_NAMES(ts_ops_with_kernels[op]->options), "softcap") >= 0;
        uint32_t unchanged = (1U << kernel_set.kernel_count) - 2;
        for (int index = 0; unchanged && index < 200; index++) {
            ts_arena_clear(&arena);
            const char *text = draw(ts_ops_with_kernels[op], "dtype: [f32, bf16]", index);
            text = ts_arena_format(&arena, "%s%s%s", text, saves ? " saved=recomputed" : "",
                                   caps && index % 2 ? " softcap=5" : "");
            ts_trial trial = run(&pool, &kernel_set, text);
            for (int i = 1; i < kernel_set.kernel_count; i++) {
                unchanged &=
                    ~((uint32_t)outcomes_differ(&trial, trial.outcomes, trial.outcomes + i) << i);
            }
        }
        CHECK(!unchanged, "%s changes nothing in %s", kernel_set.kernels[__builtin_ctz(unchanged)],
              ts_ops_with_kernels[op]->name);
    }
}

TEST(every_simd_path_gives_the_same_bits) {
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (path == ts_simd_path || !ts_simd_available(path)) {
            continue;
        }
        ts_pool forced = {0};
        setenv("TOLSWEEP_SIMD", ts_simd_name(path), 1); /* read by the new pool's worker */
        for (int op = 0; ts_ops_with_kernels[op]; op++) {
            ts_arena_clear(&arena);
            ts_kernel_set kernel_set = kernel_set_of(ts_ops_with_kernels[op], "unfused");
            const char *text = draw(ts_ops_with_kernels[op], "dtype: f32", 0);
            ts_trial usual = run(&pool, &kernel_set, text);
            ts_trial other = run(&forced, &kernel_set, text);
            for (int i = 0; i < kernel_set.kernel_count; i++) {
                CHECK(!outcomes_differ(&usual, &usual.outcomes[i], &other.outcomes[i]), "%s on %s",
                      kernel_set.kernels[i], text);
            }
        }
        ts_pool_close(&forced);
    }
}

/* The planted kernels may be wrong here, but must not crash. */
TEST(any_dim_may_be_zero) {
    for (int op = 0; ts_ops_with_kernels[op]; op++) {
        const ts_dim *dims = ts_ops_with_kernels[op]->dims;
        ts_kernel_set correct = kernel_set_of(ts_ops_with_kernels[op], "unfused");
        ts_kernel_set planted = kernel_set_of(ts_ops_with_kernels[op], "planted");
        for (int empty = 0; empty < ts_op_dim_count(ts_ops_with_kernels[op]); empty++) {
            ts_arena_clear(&arena);
            const char *text = ts_ops_with_kernels[op]->name;
            for (int dim = 0; dim < ts_op_dim_count(ts_ops_with_kernels[op]); dim++) {
                text =
                    ts_arena_format(&arena, "%s %s=%d", text, dims[dim].name, dim == empty ? 0 : 2);
            }
            ts_trial trial = run(&pool, &correct, text);
            for (int i = 0; i < correct.kernel_count; i++) {
                CHECK(trial.outcomes[i].verdict == TS_OK, "%s is %s on %s", correct.kernels[i],
                      ts_verdicts[trial.outcomes[i].verdict].name, text);
            }
            trial = run(&pool, &planted, text);
            for (int i = 0; i < planted.kernel_count; i++) {
                CHECK(trial.outcomes[i].status == TS_OK, "%s on %s", planted.kernels[i], text);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_variant_is_a_finding_on_wild_cases),
        cmocka_unit_test(each_listed_variant_changes_some_bit),
        cmocka_unit_test(every_simd_path_gives_the_same_bits),
        cmocka_unit_test(any_dim_may_be_zero),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ts_pool_close(&pool);
    ts_arena_free(&arena);
    ts_arena_free(&lasting);
    return failed;
}
