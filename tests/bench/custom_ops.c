/* How the estimated error bound of a custom op compares with the analytic one. Every built-in
 * kernel runs on each suite's cases, and each output is judged twice: as the suite's op, and as the
 * config's op my_OP. Prints a line of JSON for each suite, and each disagreement that matters to
 * stderr.
 *
 * usage: bench_custom_ops tests/runner/custom/again.yaml CASES [SEED] */
#include "cases/config/config.h"
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "core/json.h"
#include "runner/assess.h"
#include "runner/diagnose/diagnosis.h"

#include <stdio.h>
#include <stdlib.h>

typedef int64_t verdict_counts[TS_VERDICT_COUNT];

typedef struct campaign {
    ts_pool pool;
    ts_kernel_set built_in, custom;
    ts_arena arena;
    ts_error error;
    const char *case_text;
    /* The estimate's verdicts: on correct kernels, on the planted cases that the analytic bound
     * calls `bug`, and on the reference times 1.1. */
    verdict_counts correct, planted, tenth;
    verdict_counts correct_analytic;
} campaign;

static ts_trial as_custom(const ts_trial *trial, const ts_op *op) {
    const ts_problem *problem = &trial->instance.problem;
    ts_trial twin = {.instance = trial->instance};
    twin.instance.problem.op = op;
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        int dim = ts_name_find(TS_ALL_NAMES(problem->op->dims), op->dims[i].name);
        twin.instance.problem.dims[i] = problem->dims[dim];
    }
    return twin;
}

static void count(campaign *c, verdict_counts counts, const ts_trial *twin, ts_outcome outcome,
                  const char *kernel, unsigned expected) {
    ts_mark mark = ts_arena_mark(&c->arena);
    ts_assess(&c->custom, twin, 0, &outcome, &c->arena);
    ts_arena_rewind(&c->arena, mark);
    counts[outcome.verdict]++;
    if (!(expected >> outcome.verdict & 1)) {
        fprintf(stderr, "%s %s: %s\n", ts_verdicts[outcome.verdict].name, kernel, c->case_text);
    }
}

static ts_outcome a_tenth_off(const ts_trial *trial, ts_arena *arena) {
    const ts_tensor *output = &trial->instance.problem.outputs[0];
    double *values = TS_TAKE(arena, double, ts_tensor_count(output));
    for (int64_t i = 0; i < ts_tensor_count(output); i++) {
        values[i] = 1.1 * trial->reference.values[0][i];
    }
    return (ts_outcome){.outputs = {{ts_rounded_reference(output, values, arena)}}};
}

static bool run_case(campaign *c, const ts_case *recipe, bool is_normal) {
    ts_arena_clear(&c->arena);
    c->case_text = ts_case_text(recipe, &c->arena);
    ts_trial trial = {0};
    if (!ts_case_make(recipe, &c->arena, &trial.instance, &c->error) ||
        !ts_run_trials(&c->pool, &c->built_in, &trial, 1, &c->arena, &c->error)) {
        return false;
    }
    ts_trial twin = as_custom(&trial, c->custom.op);
    if (!ts_run_trials(&c->pool, &c->custom, &twin, 1, &c->arena, &c->error)) {
        return false;
    }
    for (int k = 0; k < c->built_in.kernel_count; k++) {
        const char *kernel = c->built_in.kernels[k];
        const ts_outcome *outcome = &trial.outcomes[k];
        if (outcome->status == TS_OK && strncmp(kernel, "planted", strlen("planted")) != 0) {
            c->correct_analytic[outcome->verdict]++;
            count(c, c->correct, &twin, *outcome, kernel,
                  1U << TS_OK | 1U << TS_UNJUDGED | 1U << outcome->verdict);
        } else if (outcome->verdict == TS_BUG) {
            count(c, c->planted, &twin, *outcome, kernel, 1U << TS_BUG | 1U << TS_SUSPECT);
        }
    }
    if (is_normal) {
        count(c, c->tenth, &twin, a_tenth_off(&trial, &c->arena), "10% off", 1U << TS_BUG);
    }
    return ts_trial_is_sound(&twin, &c->error);
}

static bool line_up(campaign *c, const ts_config *config, const ts_op *op, ts_arena *arena) {
    const ts_op *custom;
    const ts_kernel_entry *entries;
    c->built_in = ts_kernel_set_start(op);
    if (!ts_op_lookup(&config->ops, ts_arena_format(arena, "my_%s", op->name), &custom,
                      &c->error) ||
        !ts_pool_list(&c->pool, op, arena, &entries, &c->built_in.kernel_count, &c->error)) {
        return false;
    }
    c->custom = ts_kernel_set_start(custom);
    c->built_in.kernels = TS_TAKE(arena, const char *, c->built_in.kernel_count);
    for (int k = 0; k < c->built_in.kernel_count; k++) {
        c->built_in.kernels[k] = entries[k].name;
    }
    return true;
}

static json_t *counts_json(const verdict_counts counts) {
    json_t *json = json_object();
    for (int verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        json_object_set_new(json, ts_verdicts[verdict].name, json_integer(counts[verdict]));
    }
    return json;
}

static bool run_suite(const ts_config *config, int suite, int64_t cases, ts_arena *arena,
                      ts_error *error) {
    const ts_suite *space = &config->suites[suite];
    campaign c = {0};
    bool fine = line_up(&c, config, space->kernel_set.op, arena);
    for (int64_t index = 0; fine && index < cases; index++) {
        ts_case recipe = ts_draw_case(config, suite, index);
        fine = run_case(&c, &recipe, space->all_inputs.count == 0);
    }
    json_t *line =
        json_pack("{ss so so so so}", "suite", space->name, "correct", counts_json(c.correct),
                  "correct_analytic", counts_json(c.correct_analytic), "planted",
                  counts_json(c.planted), "tenth", counts_json(c.tenth));
    printf("%s\n", ts_json_finish(line, arena));
    fflush(stdout);
    *error = c.error;
    ts_pool_close(&c.pool);
    ts_arena_free(&c.arena);
    return fine;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s CONFIG CASES [SEED]\n", argv[0]);
        return 2;
    }
    ts_arena arena = {0};
    ts_error error;
    ts_config config;
    int64_t cases;
    bool fine = ts_config_load(argv[1], &arena, &config, &error) &&
                ts_parse_integer(argv[2], 1, TS_MAX_CASES, &cases, &error) &&
                (argc < 4 || ts_parse_seed(argv[3], &config.seed, &error));
    for (int suite = 0; fine && suite < config.suite_count; suite++) {
        fine = run_suite(&config, suite, cases, &arena, &error);
    }
    if (!fine) {
        fprintf(stderr, "%s\n", error.message);
    }
    ts_arena_free(&arena);
    return fine ? 0 : 1;
}
