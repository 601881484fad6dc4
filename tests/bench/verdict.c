/* How often the verdict is wrong. docs/validation.md has the figures.
 *
 * usage: bench_verdict wild|ordinary|reach CASES [SEED [OP [KERNEL]]]
 *
 *   wild, ordinary   Runs CASES cases of each op on KERNEL, or else on the correct built-in
 *                    kernels in turn. Prints each false alarm, and exits 1 if any is a finding.
 *   reach            Finds the smallest relative error in an output that is a `bug`. */
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "runner/runner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH = 8,
    MOST_ALARMS = 8, /* printed for one op */
    FINEST = 26 * 4  /* relative errors are tried in quarters of a bit, down to 2^-26 */
};

/* `unstated: wild` draws dtypes, shapes, options, values and layouts as fuzz does. */
static const char wild[] = "unstated: wild";
static const char ordinary[] =
    "dtype: [f32, bf16, f16, f64], inputs: [normal, uniform, {dist: uniform, low: -9, high: 9}]";

static ts_arena lasting;
static ts_arena arena;
static ts_pool pool;
static ts_error error;
static const char *only_kernel;

static void require(bool done) {
    if (!done) {
        fprintf(stderr, "bench_verdict: %s\n", error.message);
        exit(2);
    }
}

static ts_config config_of(const ts_op *op, const char *space, uint64_t seed) {
    const char *text =
        ts_arena_format(&lasting, "{seed: %llu, suites: [{op: %s, kernels: [fused], %s}]}",
                        (unsigned long long)seed, op->name, space);
    ts_config config;
    require(ts_config_parse("the campaign", text, strlen(text), &lasting, &config, &error));
    return config;
}

typedef struct tally {
    int64_t calls[TS_VERDICT_COUNT]; /* by their worst output */
    int64_t judged;
    double score, bound_share;
    int alarms;
    bool is_strict; /* suspect and unjudged are alarms too */
} tally;

static void show_worst_element(const ts_trial *trial, const ts_outcome *outcome, int output) {
    const ts_observed *observed = &outcome->outputs[output];
    const ts_element_verdict *accounts = ts_judge_elements(
        &trial->instance.problem, &trial->reference, &outcome->precision, output, observed, &arena);
    const ts_element_verdict *worst = NULL;
    for (const ts_element_verdict *a = accounts; a < accounts + observed->inexact_count; a++) {
        if (a->verdict == outcome->verdict &&
            (!worst || a->excess / a->bound > worst->excess / worst->bound)) {
            worst = a;
        }
    }
    if (worst) {
        printf("    [%lld] is %.9g for %.9g: excess %.3g, sigma %.3g, W %.3g\n",
               (long long)worst->index, worst->actual, worst->reference, worst->excess,
               worst->sigma, worst->bound);
    }
}

static void show_alarm(const ts_case *recipe, const char *kernel, const ts_trial *trial,
                       const ts_outcome *outcome) {
    printf("tolsweep replay %s --kernel %s\n", ts_shell_word(&arena, ts_case_text(recipe, &arena)),
           kernel);
    for (const ts_result *r = outcome->results; r < outcome->results + outcome->result_count; r++) {
        if (r->verdict == outcome->verdict) {
            printf("  %s: %s %s\n", recipe->spec.op->outputs[r->output].name,
                   ts_verdicts[r->verdict].name, ts_reasons[r->reason].name);
        }
        if (r->verdict == outcome->verdict && outcome->status == TS_OK) {
            show_worst_element(trial, outcome, r->output);
        }
    }
}

static void count_outcome(tally *t, const ts_case *recipe, const char *kernel,
                          const ts_trial *trial, const ts_outcome *outcome) {
    t->calls[outcome->verdict]++;
    t->judged += outcome->verdict != TS_UNSUPPORTED;
    for (int i = 0; outcome->status == TS_OK && i < ts_op_output_count(recipe->spec.op); i++) {
        t->score = fmax(t->score, outcome->judgements[i].score);
        t->bound_share = fmax(t->bound_share, outcome->judgements[i].bound_share);
    }
    if ((ts_verdict_is_finding(outcome->verdict, t->is_strict) ||
         outcome->verdict == TS_IMPRECISE) &&
        t->alarms++ < MOST_ALARMS) {
        show_alarm(recipe, kernel, trial, outcome);
    }
}

/* An f16 accumulator cannot resolve even ordinary scores, so attention's is left to wild inputs. */
static ts_buffer correct_kernels(const ts_op *op, bool is_ordinary) {
    const ts_kernel_entry *entries;
    int count;
    require(ts_pool_list(&pool, op, &lasting, &entries, &count, &error));
    ts_buffer names = {0};
    if (only_kernel) {
        *TS_PUSH(&names, const char *) = only_kernel;
        return names;
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i].name;
        bool is_correct = strncmp(name, "fused", 5) == 0 || strncmp(name, "unfused", 7) == 0;
        bool is_too_narrow = is_ordinary && strstr(op->name, "sdpa") && strstr(name, "f16-acc");
        if (is_correct && !is_too_narrow) {
            *TS_PUSH(&names, const char *) = name;
        }
    }
    return names;
}

static void run_batch(const ts_config *config, const ts_kernel_set *kernel_set, int64_t first,
                      int count, tally *t) {
    ts_case recipes[BATCH];
    ts_trial trials[BATCH] = {0};
    for (int i = 0; i < count; i++) {
        recipes[i] = ts_draw_case(config, 0, first + i);
        require(ts_case_make(&recipes[i], &arena, &trials[i].instance, &error));
    }
    require(ts_run_trials(&pool, kernel_set, trials, count, &arena, &error));
    for (int i = 0; i < count; i++) {
        count_outcome(t, &recipes[i], kernel_set->kernels[0], &trials[i], trials[i].outcomes);
    }
    ts_arena_clear(&arena);
}

/* Returns how many calls were findings. */
static int64_t count_false_alarms(const ts_op *op, const char *space, int64_t cases,
                                  uint64_t seed) {
    ts_config config = config_of(op, space, seed);
    ts_buffer names = correct_kernels(op, space == ordinary);

    ts_kernel_set kernel_set = ts_kernel_set_start(op);
    kernel_set.kernel_count = 1;
    tally t = {.is_strict = space == ordinary};
    /* A case that its kernel declines, for a dtype that a card lacks, does not count. */
    for (int64_t batch = 0; t.judged < cases && batch < cases; batch++) {
        int64_t turn = batch % ts_max(TS_LENGTH(&names, const char *), 1);
        kernel_set.kernels = TS_ITEMS(&names, const char *) + turn;
        run_batch(&config, &kernel_set, batch * BATCH, (int)ts_min(BATCH, cases - t.judged), &t);
    }
    int64_t findings =
        t.calls[TS_BUG] + t.calls[TS_CRASH] + t.calls[TS_TIMEOUT] + t.calls[TS_ERROR];
    printf("| `%s` | %lld | %s | %lld | %lld | %lld | %.2f%% | %.3g | %.3f |\n", op->name,
           (long long)TS_LENGTH(&names, const char *), ts_show_count(t.judged).text,
           (long long)findings, (long long)t.calls[TS_SUSPECT], (long long)t.calls[TS_IMPRECISE],
           100.0 * (double)t.calls[TS_UNJUDGED] / (double)t.judged, t.score, t.bound_share);
    ts_buffer_free(&names);
    return findings;
}

/* The verdict on one output that is the reference times 1 + wrong_by, rounded. It is `unsupported`
 * when that changes nothing. */
static ts_verdict verdict_on_scaled(const ts_problem *problem, const ts_reference *reference,
                                    int output, double wrong_by) {
    ts_mark mark = ts_arena_mark(&arena);
    ts_observed observed[TS_MAX_OUTPUTS] = {0};
    ts_observed *scaled = &observed[output];
    int64_t count = ts_tensor_count(&problem->outputs[output]);
    ts_dtype dtype = problem->outputs[output].dtype;
    int64_t *indices = TS_TAKE(&arena, int64_t, count);
    *scaled = (ts_observed){ts_tensor_new_like(&problem->outputs[output], &arena), 0, indices};
    for (int64_t i = 0; i < count; i++) {
        double exact = reference->values[output][i];
        ts_store(dtype, scaled->tensor.data, i, exact * (1 + wrong_by));
        if (fabs(ts_load(dtype, scaled->tensor.data, i) - ts_round_to(dtype, exact)) > 0) {
            indices[scaled->inexact_count++] = i;
        }
    }
    ts_judgement judgements[TS_MAX_OUTPUTS];
    ts_judge(problem, reference, &(ts_precision){0}, observed, judgements, &arena);
    ts_arena_rewind(&arena, mark);
    return scaled->inexact_count == 0 ? TS_UNSUPPORTED : judgements[output].verdict;
}

static double error_at(int step) {
    return exp2(-step / 4.0);
}

/* The last step whose error is a bug, or -1. */
static int finest_step(const ts_problem *problem, const ts_reference *reference, int output) {
    int caught = -1;
    for (int missed = FINEST + 1; missed - caught > 1;) {
        int step = (caught + missed) / 2;
        bool is_bug = verdict_on_scaled(problem, reference, output, error_at(step)) == TS_BUG;
        *(is_bug ? &caught : &missed) = step;
    }
    return caught;
}

static ts_problem solved_case(const ts_config *config, int64_t index, ts_reference *reference) {
    ts_arena_clear(&arena);
    ts_case recipe = ts_draw_case(config, 0, index);
    ts_instance instance;
    require(ts_case_make(&recipe, &arena, &instance, &error));
    ts_problem_solve(&instance.problem, reference, &arena);
    return instance.problem;
}

/* Outputs that the error does not change, such as all zeros, are left out. */
static bool can_be_wrong(const ts_problem *problem, const ts_reference *reference, int output,
                         double wrong_by) {
    return problem->outputs[output].present &&
           verdict_on_scaled(problem, reference, output, wrong_by) != TS_UNSUPPORTED;
}

/* The error that is a bug in 95% of cases. */
static double reliable_error(const ts_config *config, int output, int64_t cases) {
    int64_t cases_at[FINEST + 2] = {0};
    int64_t total = 0;
    for (int64_t index = 0; index < cases; index++) {
        ts_reference reference;
        ts_problem problem = solved_case(config, index, &reference);
        if (can_be_wrong(&problem, &reference, output, 1)) {
            cases_at[finest_step(&problem, &reference, output) + 1]++;
            total++;
        }
    }
    int step = FINEST;
    for (int64_t caught = cases_at[step + 1]; step >= 0 && 20 * caught < 19 * total; step--) {
        caught += cases_at[step];
    }
    return step < 0 ? INFINITY : error_at(step);
}

static void show_shares(const ts_config *config, int output, int64_t cases, double wrong_by) {
    static const ts_verdict columns[] = {TS_BUG, TS_SUSPECT, TS_UNJUDGED};
    double counts[TS_VERDICT_COUNT] = {0};
    double total = 0;
    for (int64_t index = 0; index < cases; index++) {
        ts_reference reference;
        ts_problem problem = solved_case(config, index, &reference);
        if (can_be_wrong(&problem, &reference, output, wrong_by)) {
            counts[verdict_on_scaled(&problem, &reference, output, wrong_by)]++;
            total++;
        }
    }
    for (int i = 0; i < TS_COUNT(columns); i++) {
        printf(" %.0f%% |", 100 * counts[columns[i]] / total);
    }
    printf("\n");
}

static void show_reach(const ts_op *op, int64_t cases, uint64_t seed) {
    static const char *const spaces[] = {"dtype: f32", "dtype: f16", "dtype: bf16"};
    for (int output = 0; output < ts_op_output_count(op); output++) {
        printf("| `%s` | %s |", op->name, op->outputs[output].name);
        for (int i = 0; i < TS_COUNT(spaces); i++) {
            ts_config config = config_of(op, spaces[i], seed);
            printf(" %.1e |", reliable_error(&config, output, cases));
        }
        ts_config config = config_of(op, wild, seed);
        show_shares(&config, output, 5 * cases, 0.1);
    }
}

int main(int argc, char **argv) {
    static const char *const modes[] = {"wild", "ordinary", "reach"};
    int mode;
    int64_t cases;
    uint64_t seed = 1;
    const ts_op *only = NULL;
    require(argc >= 3 ||
            ts_fail(&error, TS_BAD_INPUT,
                    "usage: bench_verdict wild|ordinary|reach CASES [SEED [OP [KERNEL]]]"));
    require(ts_parse_name("mode", argv[1], TS_ALL_NAMES(modes), &mode, &error) &&
            ts_parse_integer(argv[2], 1, TS_MAX_CASES, &cases, &error) &&
            (argc < 4 || ts_parse_seed(argv[3], &seed, &error)) &&
            (argc < 5 || ts_op_find(argv[4], &only, &error)));
    only_kernel = argc > 5 ? argv[5] : NULL;
    bool is_reach = strcmp(modes[mode], "reach") == 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(is_reach ? "| Op | Output | f32 | f16 | bf16 | Wild: `bug` | `suspect` | `unjudged` |"
                  : "| Op | Kernels | Cases | `bug` | `suspect` | `imprecise` | `unjudged` | Most "
                    "sigmas | Most "
                    "of W |");
    int64_t findings = 0;
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        if (only && *op != only) {
            continue;
        }
        if (is_reach) {
            show_reach(*op, cases, seed);
        } else {
            findings += count_false_alarms(*op, mode == 0 ? wild : ordinary, cases, seed);
        }
    }
    ts_pool_close(&pool);
    return findings > 0;
}
