/* Holds the judge on a card against the CPU's. */
#include "runner/card/judge.h"
#include "runner/selftest/parts.h"

#include <inttypes.h>

/* Between them these use every kernel of the judge, on several tiles and blocks of terms. */
static const char *const texts[] = {
    "matmul dtype=bf16 batch=2 m=9 n=70 k=150 c=normal(1,2) layout.b=permuted:1",
    "scaled_matmul dtype=bf16 m=5 n=9 k=40 scaling=nvfp4",
    "sdpa dtype=f16 batch=1 kv_heads=1 group=2 q_len=35 kv_len=40 head_dim=8 causal=true",
    "sdpa_backward dtype=bf16 batch=1 kv_heads=1 group=2 q_len=35 kv_len=20 head_dim=8",
};

/* With more cases asked for, the dims grow, up to this many times. */
enum {
    CASES_PER_ROUND = 20,
    MOST_GROWTH = 16
};

static ts_case grown(ts_case recipe, int64_t round) {
    const ts_op *op = recipe.spec.op;
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        /* The long dims are the lengths, and not the counts of heads or matrices. */
        recipe.spec.dims[i] *= recipe.spec.dims[i] > 2 ? ts_min(1 + 2 * round, MOST_GROWTH) : 1;
    }
    recipe.seed = (uint64_t)round;
    return recipe;
}

static void check_text(const ts_selftest *test, int card, ts_pool *pool, const ts_case *smallest,
                       ts_arena *arena) {
    const char *kernel = "fused";
    ts_kernel_set kernel_set = ts_kernel_set_start(smallest->spec.op);
    kernel_set.kernel_count = 1;
    kernel_set.kernels = &kernel;
    ts_error error;
    bool agree = ts_rule_start("torch", &kernel_set.rules[kernel_set.rule_count++], &error);
    int64_t rounds = 1 + test->cases / CASES_PER_ROUND;
    int64_t cleared = 0;
    for (int64_t round = 0; agree && round < rounds; round++) {
        ts_arena_clear(arena);
        ts_case recipe = grown(*smallest, round);
        ts_card_request request = {&kernel_set, &recipe, .checks = true};
        bool is_cleared;
        agree = ts_card_judge(pool, &request, arena, &(ts_record){0}, &is_cleared, &error);
        cleared += is_cleared;
    }
    const char *name = ts_arena_format(arena, "judging %s", smallest->spec.op->name);
    if (!agree || pool->judge.state != TS_DEVICE_RESTING) {
        ts_check_report(test, card, name, TS_CHECK_FAILED, "%s",
                        agree ? pool->judge.why.message : error.message);
        return;
    }
    ts_check_report(test, card, name, cleared > 0 ? TS_CHECK_PASSED : TS_CHECK_NOTED,
                    "the card cleared %" PRId64 " of %" PRId64 " cases, and the CPU agrees",
                    cleared, rounds);
}

bool ts_check_card_judge(const ts_selftest *test, int card, ts_pool *pool, ts_arena *arena,
                         ts_error *error) {
    for (int i = 0; i < TS_COUNT(texts); i++) {
        ts_case smallest;
        if (!ts_case_parse(texts[i], NULL, &smallest, error)) {
            return false;
        }
        check_text(test, card, pool, &smallest, arena);
    }
    return true;
}
