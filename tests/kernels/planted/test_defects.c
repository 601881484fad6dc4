/* Every planted defect is `bug` on its trigger, for each op that has it and in each dtype where it
 * changes the result. The exceptions are listed, and checked to be what the docs say. */
#include "tests/kernels/planted/triggers.h"
#include "tests/kernels/planted/useless.h"
#include "tests/support/check.h"

enum {
    SEEDS = 2,
    DEFECT_COUNT = 40
};

static ts_pool pool;
static ts_arena arena;
static ts_error error;

/* The defective kernel's outcome is the first, and that of `unfused` the second. */
static ts_trial run_beside_unfused(const char *kernel, const char *text) {
    const ts_op *op;
    CHECK_OK(ts_op_find(ts_arena_copy_text(&arena, text, strcspn(text, " ")), &op, &error));
    ts_kernel_set kernel_set = ts_kernel_set_start(op);
    kernel_set.kernel_count = 2;
    kernel_set.kernels = (const char *[]){kernel, "unfused"};
    ts_trial trial;
    CHECK_OK(run_text(&pool, &kernel_set, text, &arena, &trial, &error));
    CHECK(trial.outcomes[1].verdict == TS_OK, "unfused is %s on %s",
          ts_verdicts[trial.outcomes[1].verdict].name, text);
    return trial;
}

/* Attention may round P to the storage dtype, which hides one ulp of the output. */
static ts_verdict expected_verdict(const char *kernel, const ts_op *op) {
    bool hides = strcmp(kernel, "planted:truncating-cast") == 0 && strstr(op->name, "sdpa");
    return hides ? TS_SUSPECT : TS_BUG;
}

/* Only a defect of precision may be `imprecise`, and `precision: fused` must still reject it. */
static ts_verdict binding_verdict(const char *kernel, const char *text, const ts_trial *trial) {
    static const char *const of_precision[] = {
        "planted:rounded-statistics", "planted:narrow-accumulator", "planted:truncating-cast",
        "planted:max-plus-log-sum"};
    ts_verdict verdict = trial->outcomes[0].verdict;
    if (verdict != TS_IMPRECISE || ts_name_find(TS_ALL_NAMES(of_precision), kernel) < 0) {
        return verdict;
    }
    text = ts_arena_format(&arena, "%s precision.rounded=fused", text);
    return run_beside_unfused(kernel, text).outcomes[0].verdict;
}

static void check_pair(const char *kernel, const ts_op *op) {
    int changed = 0;
    for (int run = 0; run < FLOAT_DTYPES * SEEDS; run++) {
        ts_mark mark = ts_arena_mark(&arena);
        const char *text = trigger_text(kernel, op, run / SEEDS, 1 + run % SEEDS, &arena);
        ts_trial trial = text ? run_beside_unfused(kernel, text) : (ts_trial){0};
        if (text && (trial.outcomes[0].verdict != TS_OK ||
                     outcomes_differ(&trial, &trial.outcomes[0], &trial.outcomes[1]))) {
            changed++;
            ts_verdict verdict = binding_verdict(kernel, text, &trial);
            CHECK(verdict == expected_verdict(kernel, op), "%s is %s on %s", kernel,
                  ts_verdicts[verdict].name, text);
        }
        ts_arena_rewind(&arena, mark);
    }
    CHECK(changed >= SEEDS, "nothing sets off %s in %s", kernel, op->name);
}

TEST(each_defect_is_caught_on_its_trigger) {
    const char *seen[DEFECT_COUNT + 1] = {0};
    int defects = 0;
    int pairs = 0;
    for (int i = 0; ts_ops_with_kernels[i]; i++) {
        const ts_kernel_entry *entries;
        int count;
        CHECK_OK(ts_pool_list(&pool, ts_ops_with_kernels[i], &arena, &entries, &count, &error));
        for (const ts_kernel_entry *entry = entries; entry < entries + count; entry++) {
            if (!is_planted(entry->name)) {
                continue;
            }
            check_pair(entry->name, ts_ops_with_kernels[i]);
            pairs++;
            if (defects <= DEFECT_COUNT && ts_name_find(TS_ALL_NAMES(seen), entry->name) < 0) {
                seen[defects++] = entry->name;
            }
        }
    }
    assert_int_equal(defects, DEFECT_COUNT);
    print_message("%d pairs of defect and op\n", pairs);
}

#define ONE_KV_HEAD "batch=1 kv_heads=1 q_len=16 kv_len=32 head_dim=32 q=uniform(0,0.5) "

/* The worst case grows with a reduction's length, and with each rounding that is allowed. */
TEST(slight_defects_come_out_once_the_precision_is_declared) {
    static const struct {
        const char *kernel, *text, *declaration;
    } slight[] = {
        {"planted:one-pass-variance", "var_mean rows=4 cols=65536 x=normal(30,1)", "depth=64"},
        {"planted:wrong-correction", "var_mean rows=4 cols=8192", "depth=512"},
        {"planted:truncating-cast",
         "sdpa dtype=bf16 batch=1 kv_heads=2 group=1 q_len=64 kv_len=64 head_dim=32",
         "rounded=none"},
    };
    for (int i = 0; i < TS_COUNT(slight); i++) {
        const char *kernel = slight[i].kernel;
        ts_verdict verdict = run_beside_unfused(kernel, slight[i].text).outcomes[0].verdict;
        CHECK(verdict == TS_SUSPECT, "%s is %s", kernel, ts_verdicts[verdict].name);
        const char *text =
            ts_arena_format(&arena, "%s precision.%s", slight[i].text, slight[i].declaration);
        verdict = run_beside_unfused(kernel, text).outcomes[0].verdict;
        CHECK(verdict == TS_BUG, "%s is %s on %s", kernel, ts_verdicts[verdict].name, text);
    }
}

static void expect(ts_verdict expected, const char *kernel, const char *text) {
    ts_verdict verdict = run_beside_unfused(kernel, text).outcomes[0].verdict;
    CHECK(verdict == expected, "%s is %s on %s", kernel, ts_verdicts[verdict].name, text);
}

TEST(on_noise_a_long_reduction_needs_no_declared_depth) {
    expect(TS_BUG, "planted:silent-tf32", "matmul m=8 n=8 k=8192");
    expect(TS_BUG, "planted:dropped-tail", "sum rows=4 cols=131073");
    /* Terms that rise could come in the worst order, so W stands. */
    expect(TS_SUSPECT, "planted:dropped-tail",
           "sum rows=4 cols=131073 x=normal(0,1,order=rising-rows)");
}

TEST(a_rough_tanh_is_not_held_to_the_bound_on_noise) {
    expect(TS_SUSPECT, "unfused+narrow-tanh",
           "sdpa_backward dtype=f16 batch=1 kv_heads=2 group=1 q_len=8 kv_len=8 head_dim=8 "
           "softcap=0.5 precision.rounded=fused seed=4");
}

TEST(rounded_statistics_are_a_bug_once_they_destroy_the_answer) {
    const char *kernel = "planted:rounded-statistics";
    expect(TS_IMPRECISE, kernel, "layer_norm dtype=bf16 rows=16 cols=64 x=normal(4,1)");
    expect(TS_BUG, kernel, "layer_norm dtype=bf16 rows=16 cols=64 x=normal(100,1)");
    expect(TS_OK, kernel,
           "layer_norm dtype=bf16 rows=16 cols=64 x=normal(4,1) precision.rounded=eager");
}

TEST(a_narrow_accumulator_is_a_bug_in_long_sums) {
    static const char *const texts[] = {"sum rows=32 cols=1024",
                                        "matmul m=16 n=16 k=512",
                                        "softmax rows=32 cols=4096",
                                        "rms_norm rows=32 cols=4096",
                                        "layer_norm_backward rows=1024 cols=32",
                                        "rms_norm_backward rows=1024 cols=32"};
    for (int i = 0; i < 2 * TS_COUNT(texts); i++) {
        expect(TS_BUG, "planted:narrow-accumulator",
               ts_arena_format(&arena, "%s dtype=%s", texts[i / 2], i % 2 ? "f16" : "bf16"));
    }
}

TEST(all_zeros_never_pass) {
    useless_tally tally = {.one_in = 7};
    for (const ts_op *const *op = ts_ops; *op; op++) {
        CHECK_OK(judge_zeros(*op, 1024, 1, &tally, &error));
    }
    assert_true(tally.bugs > 0 && tally.far_off > 0);
    assert_int_equal(tally.passes, 0);
}

/* Each head's part may be rounded anyway, and a few more such roundings look the same. */
TEST(a_narrow_sum_shows_only_over_many_heads) {
    const char *few = "sdpa_backward dtype=bf16 group=4 " ONE_KV_HEAD "dout=uniform(1,2)";
    const char *many = "sdpa_backward dtype=bf16 group=32 " ONE_KV_HEAD "dout=uniform(1,2)";
    ts_trial trial = run_beside_unfused("planted:narrow-group-sum", few);
    assert_true(outcomes_differ(&trial, &trial.outcomes[0], &trial.outcomes[1]));
    assert_int_equal(trial.outcomes[0].verdict, TS_OK);
    trial = run_beside_unfused("planted:narrow-group-sum", many);
    assert_int_equal(trial.outcomes[0].verdict, TS_BUG);
}

/* A defect that always shows would flatter every rate of catches. */
TEST(a_defect_is_silent_without_its_trigger) {
    static const char *const attention = "sdpa batch=1 kv_heads=2 group=2 q_len=8 kv_len=32 "
                                         "head_dim=16";
    const char *const quiet[][2] = {
        {"planted:dropped-tail", "matmul m=32 n=16 k=64"},
        {"planted:padding-times-zero", "matmul m=8 n=8 k=45"},
        {"planted:wrong-scale-block", "scaled_matmul m=8 n=8 k=32 scaling=mxfp8"},
        {"planted:wrong-scale-row", "scaled_matmul m=16 n=8 k=64 scaling=row"},
        {"planted:global-scale-twice", "scaled_matmul m=8 n=8 k=64 scaling=mxfp4"},
        {"planted:swapped-nibbles", "scaled_matmul m=8 n=8 k=64 scaling=mxfp8"},
        {"planted:fp4-flushed", "scaled_matmul m=8 n=8 k=64 scaling=mxfp4 a=uniform(2,4)"},
        {"planted:ignored-stride", "layer_norm rows=8 cols=45"},
        {"planted:index-wrap", "softmax rows=256 cols=256"},
        {"planted:layout-confusion", "rms_norm_backward rows=8 cols=9 layout.x=padded:3 "
                                     "layout.dy=padded:3"},
        {"planted:missed-rescale", "softmax rows=8 cols=64 x=normal(0,1,order=falling-rows)"},
        {"planted:ignored-rows-counted", "cross_entropy rows=64 cols=4 ignore_index=1"},
        {"planted:ignored-rows-counted", "cross_entropy_backward rows=64 cols=4 ignore_index=1"},
        {"planted:mean-over-all-rows", "cross_entropy_backward rows=8 cols=4 target=constant(1)"},
        {"planted:unsmoothed-gradient", "cross_entropy_backward rows=64 cols=4"},
        {"planted:no-max-subtraction", "softmax rows=8 cols=64"},
        {"planted:wrong-head-map", attention},
        {"planted:causal-off-by-one", attention},
        {"planted:window-off-by-one", attention},
        {"planted:kv-length-ignored", attention},
        {"planted:q-length-ignored", attention},
        {"planted:first-length-for-all", attention},
        {"planted:padded-diagonal", attention},
        {"planted:hard-cap", attention},
        {"planted:cap-after-mask", "sdpa " ONE_KV_HEAD "group=1 softcap=1 causal=true"},
        {"planted:cap-slope-dropped", "sdpa_backward " ONE_KV_HEAD "group=1"},
        {"planted:v-rows-as-k", attention},
        {"planted:nan-dropped", attention},
        {"planted:empty-tile-nan", attention},
        {"planted:finite-sentinel", attention},
    };
    for (int i = 0; i < TS_COUNT(quiet); i++) {
        ts_verdict verdict = run_beside_unfused(quiet[i][0], quiet[i][1]).outcomes[0].verdict;
        CHECK(verdict == TS_OK, "%s is %s", quiet[i][0], ts_verdicts[verdict].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_defect_is_caught_on_its_trigger),
        cmocka_unit_test(slight_defects_come_out_once_the_precision_is_declared),
        cmocka_unit_test(on_noise_a_long_reduction_needs_no_declared_depth),
        cmocka_unit_test(a_rough_tanh_is_not_held_to_the_bound_on_noise),
        cmocka_unit_test(rounded_statistics_are_a_bug_once_they_destroy_the_answer),
        cmocka_unit_test(a_narrow_accumulator_is_a_bug_in_long_sums),
        cmocka_unit_test(all_zeros_never_pass),
        cmocka_unit_test(a_narrow_sum_shows_only_over_many_heads),
        cmocka_unit_test(a_defect_is_silent_without_its_trigger),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ts_pool_close(&pool);
    ts_arena_free(&arena);
    return failed;
}
