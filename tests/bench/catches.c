/* False alarms and catches of the verdict and of the usual rules, on the same runs.
 *
 * usage: bench_catches [CASES]    (drawn cases for each op and kind of input; 100 by default)
 *
 * Each case, in f32, f16 or bf16, is run through the built-in kernels. To be fair to the rules:
 *   - a kernel that declares tf32 or a narrow accumulator is left out, as they cannot be told so;
 *   - so is a case whose rounded answer holds a NaN, which they fail on purpose;
 *   - a defect counts only where it changes the output of `unfused`, the baseline. */
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "runner/assess.h"
#include "tests/kernels/planted/triggers.h"

#include <math.h>
#include <stdio.h>

enum {
    BUG,
    BUG_IF_FUSED,
    NOT_OK,
    TORCH,
    TWICE,
    TWICE_PLUS,
    CRITERION_COUNT,
    MOST_DEFECTS = 64
};

static const char *const criteria[CRITERION_COUNT] = {
    "verdict is `bug`", "under `precision: fused`", "a finding of --strict",
    "torch's defaults", "twice the baseline",       "the same, plus 1e-5"};

static const char *const BASELINE = "unfused";
static const ts_dtype dtypes[] = {TS_F32, TS_F16, TS_BF16};

typedef struct tally {
    int64_t runs;
    int64_t flagged[CRITERION_COUNT];
} tally;

typedef struct tallies {
    tally correct, defective;
    struct {
        const char *name;
        int64_t runs, imprecise;
    } defects[MOST_DEFECTS];
} tallies;

typedef struct bench {
    ts_pool pool;
    ts_arena lasting, arena;
    ts_error error;
    ts_kernel_set kernel_set; /* the op's kernels, against the baseline */
    ts_kernel_set torch;      /* no kernels, against the rounded reference */
} bench;

static bool add_rule(ts_kernel_set *kernel_set, const char *text, ts_error *error) {
    ts_rule rule;
    return ts_rule_parse(text, &rule, error) && ts_kernel_set_add_rule(kernel_set, &rule, error);
}

static bool start_op(bench *b, const ts_op *op) {
    const ts_kernel_entry *entries;
    int count;
    if (!ts_pool_list(&b->pool, op, &b->lasting, &entries, &count, &b->error)) {
        return false;
    }
    b->torch = b->kernel_set = ts_kernel_set_start(op);
    b->torch.against = "rounded";
    b->kernel_set.against = BASELINE;
    b->kernel_set.kernels = TS_TAKE(&b->lasting, const char *, count);
    for (int i = 0; i < count; i++) {
        ts_open_kernel *kernel;
        if (!ts_pool_open(&b->pool, entries[i].name, op, &kernel, &b->error)) {
            return false;
        }
        const ts_precision *declared = &kernel->facts.precision;
        if (strcmp(kernel->name, BASELINE) != 0 && declared->tf32 != TS_YES &&
            declared->accumulator_bits == 0) {
            b->kernel_set.kernels[b->kernel_set.kernel_count++] = entries[i].name;
        }
    }
    return add_rule(&b->torch, "torch", &b->error) &&
           add_rule(&b->kernel_set, "ratio", &b->error) &&
           add_rule(&b->kernel_set, "ratio,atol=1e-5", &b->error);
}

static bool fails(const ts_outcome *outcome, int rule) {
    for (int i = 0; i < outcome->result_count; i++) {
        if (!outcome->results[i].rules[rule].pass) {
            return true;
        }
    }
    return false;
}

static bool answer_has_nan(const ts_trial *trial) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &trial->instance.problem.outputs[i];
        for (int64_t at = 0; output->present && at < ts_tensor_count(output); at++) {
            if (isnan(trial->reference.values[i][at])) {
                return true;
            }
        }
    }
    return false;
}

static void count_defect(const char *name, ts_verdict verdict, tallies *into) {
    int row = 0;
    while (into->defects[row].name && strcmp(into->defects[row].name, name) != 0) {
        row++;
    }
    into->defects[row].name = name;
    into->defects[row].runs++;
    into->defects[row].imprecise += verdict == TS_IMPRECISE;
}

static void count_trial(bench *b, const ts_kernel_set *kernel_set, const ts_trial *trial,
                        tallies *into) {
    for (int i = 0, count = answer_has_nan(trial) ? 0 : kernel_set->kernel_count; i < count; i++) {
        const ts_outcome *outcome = &trial->outcomes[i];
        bool is_defective = is_planted(kernel_set->kernels[i]);
        if (outcome->status != TS_OK ||
            (is_defective && !outcomes_differ(trial, outcome, trial->baseline))) {
            continue;
        }
        ts_outcome as_torch = *outcome;
        as_torch.precision.not_rounded = ~ts_precision_rounded(&outcome->precision);
        ts_assess(&b->torch, trial, i, &as_torch, &b->arena);
        if (is_defective) {
            count_defect(kernel_set->kernels[i], outcome->verdict, into);
        }
        tally *counts = is_defective ? &into->defective : &into->correct;
        counts->runs++;
        counts->flagged[BUG] += outcome->verdict == TS_BUG;
        counts->flagged[BUG_IF_FUSED] += as_torch.verdict == TS_BUG;
        counts->flagged[NOT_OK] += ts_verdict_is_finding(outcome->verdict, true);
        counts->flagged[TORCH] += fails(&as_torch, 0);
        counts->flagged[TWICE] += fails(outcome, 0);
        counts->flagged[TWICE_PLUS] += fails(outcome, 1);
    }
}

/* Each defect on its own trigger, beside every correct kernel. */
static bool run_triggers(bench *b, tallies *into) {
    ts_kernel_set kernel_set = b->kernel_set;
    kernel_set.kernels = TS_TAKE(&b->lasting, const char *, b->kernel_set.kernel_count);
    kernel_set.kernel_count = 1;
    for (int i = 0; i < b->kernel_set.kernel_count; i++) {
        if (!is_planted(b->kernel_set.kernels[i])) {
            kernel_set.kernels[kernel_set.kernel_count++] = b->kernel_set.kernels[i];
        }
    }
    for (int i = 0; i < b->kernel_set.kernel_count; i++) {
        kernel_set.kernels[0] = b->kernel_set.kernels[i];
        for (int run = 0; is_planted(kernel_set.kernels[0]) && run < 3 * TS_COUNT(dtypes); run++) {
            ts_arena_clear(&b->arena);
            ts_dtype dtype = dtypes[run % TS_COUNT(dtypes)];
            const char *text =
                trigger_text(kernel_set.kernels[0], kernel_set.op, dtype, run, &b->arena);
            ts_trial trial;
            if (!run_text(&b->pool, &kernel_set, text, &b->arena, &trial, &b->error)) {
                return false;
            }
            count_trial(b, &kernel_set, &trial, into);
        }
    }
    return true;
}

static bool run_drawn(bench *b, const char *settings, int64_t cases, tallies *into) {
    const char *text = ts_arena_format(
        &b->lasting, "{suites: [{op: %s, kernels: [fused], dtype: [f32, f16, bf16], %s}]}",
        b->kernel_set.op->name, settings);
    ts_config config;
    if (!ts_config_parse("bench", text, strlen(text), &b->lasting, &config, &b->error)) {
        return false;
    }
    for (int64_t index = 0; index < cases; index++) {
        ts_arena_clear(&b->arena);
        ts_case recipe = ts_draw_case(&config, 0, index);
        ts_trial trial = {0};
        if (!ts_case_make(&recipe, &b->arena, &trial.instance, &b->error) ||
            !ts_run_trials(&b->pool, &b->kernel_set, &trial, 1, &b->arena, &b->error)) {
            return false;
        }
        count_trial(b, &b->kernel_set, &trial, into);
    }
    return true;
}

static void print_table(const char *inputs, const tallies *counts) {
    printf("\n%s: %s correct runs, %s defective\n", inputs,
           ts_show_count(counts->correct.runs).text, ts_show_count(counts->defective.runs).text);
    printf("  %-24s %20s %9s\n", "", "false alarms", "caught");
    for (int i = 0; i < CRITERION_COUNT; i++) {
        int64_t alarms = counts->correct.flagged[i];
        printf("  %-24s %11s (%5.2f%%) %8.1f%%\n", criteria[i], ts_show_count(alarms).text,
               100.0 * (double)alarms / (double)counts->correct.runs,
               100.0 * (double)counts->defective.flagged[i] / (double)counts->defective.runs);
    }
    for (int i = 0; counts->defects[i].name; i++) {
        if (counts->defects[i].imprecise > 0) {
            printf("  %-28s is imprecise in %s of %s\n", counts->defects[i].name,
                   ts_show_count(counts->defects[i].imprecise).text,
                   ts_show_count(counts->defects[i].runs).text);
        }
    }
}

static bool run(bench *b, int64_t cases) {
    tallies triggers = {0};
    tallies ordinary = {0};
    tallies wild = {0};
    for (int i = 0; ts_ops_with_kernels[i]; i++) {
        if (!start_op(b, ts_ops_with_kernels[i]) || !run_triggers(b, &triggers) ||
            !run_drawn(b, "inputs: normal", cases, &ordinary) ||
            !run_drawn(b, "inputs: wild, layout: any", cases, &wild)) {
            return false;
        }
    }
    print_table("Each defect's trigger", &triggers);
    print_table("Normal inputs, dense", &ordinary);
    print_table("Wild inputs, any layout", &wild);
    return true;
}

int main(int argc, char **argv) {
    bench b = {0};
    int64_t cases = 100;
    bool ran = (argc < 2 || ts_parse_integer(argv[1], 1, TS_MAX_CASES, &cases, &b.error)) &&
               run(&b, cases);
    if (!ran) {
        fprintf(stderr, "bench_catches: %s\n", b.error.message);
    }
    ts_pool_close(&b.pool);
    ts_arena_free(&b.arena);
    ts_arena_free(&b.lasting);
    return !ran;
}
