#include "tests/kernels/planted/useless.h"

#include "analysis/measure/verdict.h"
#include "cases/make/make.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const ts_dtype dtypes[] = {TS_F64, TS_F32, TS_F16, TS_BF16, TS_E4M3, TS_E5M2};

/* Each is one or two keys, with their values. */
static const char *const declarations[][4] = {{"rounded", "fused"},
                                              {"rounded", "eager"},
                                              {"tf32", "true", "truncating", "true"},
                                              {"depth", "8"},
                                              {"accumulator", "f16"},
                                              {"accumulator", "bf16"},
                                              {"accumulator", "3", "truncating", "true"},
                                              {"accumulator", "bf16", "rounded", "eager"},
                                              {NULL}};

enum {
    SHORT_DIM = 2,
    FEW_FEATURES = 3 /* with two, a norm's dx cancels to nothing */
};

static const char *case_text(const ts_op *op, ts_dtype dtype, int long_dim, int64_t length,
                             uint64_t seed, ts_arena *arena) {
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s dtype=%s seed=%" PRIu64, op->name, ts_formats[dtype].name, seed);
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        int64_t usual = strstr(op->name, "sdpa") ? SHORT_DIM : FEW_FEATURES;
        if (!op->dims[dim].optional) {
            ts_buffer_print(&text, " %s=%" PRId64, op->dims[dim].name,
                            dim == long_dim ? length : usual);
        }
    }
    return ts_buffer_finish(&text, arena);
}

static ts_observed zeros_for(const ts_tensor *output, const double *reference, ts_arena *arena) {
    ts_observed zeros = {ts_tensor_new_like(output, arena)};
    int64_t *indices = TS_TAKE(arena, int64_t, ts_tensor_count(output));
    for (int64_t i = 0; i < ts_tensor_count(output); i++) {
        ts_store(output->dtype, zeros.tensor.data, i, 0);
        indices[zeros.inexact_count] = i;
        zeros.inexact_count += ts_round_to(output->dtype, reference[i]) != 0;
    }
    zeros.inexact = indices;
    return zeros;
}

/* No element is past the first few subnormal numbers of its dtype. */
static bool is_next_to_zero(const ts_tensor *output, const double *reference) {
    double largest = 0;
    for (int64_t i = 0; i < ts_tensor_count(output); i++) {
        largest = fmax(largest, fabs(reference[i]));
    }
    return largest <= 4 * ts_ulp(output->dtype, 0);
}

static bool declare(const char *const *words, ts_precision *precision, ts_error *error) {
    *precision = (ts_precision){0};
    return (!words[0] || ts_precision_set(precision, words[0], words[1], error)) &&
           (!words[2] || ts_precision_set(precision, words[2], words[3], error));
}

static bool judge_output(const char *text, const ts_problem *problem, const ts_reference *reference,
                         int output, useless_tally *tally, ts_arena *arena, ts_error *error) {
    ts_observed observed[TS_MAX_OUTPUTS] = {0};
    ts_judgement judgements[TS_MAX_OUTPUTS];
    observed[output] = zeros_for(&problem->outputs[output], reference->values[output], arena);
    for (int i = 0; i < TS_COUNT(declarations); i++) {
        ts_precision precision;
        if (tally->offered++ % tally->one_in != 0) {
            continue;
        }
        if (!declare(declarations[i], &precision, error)) {
            return false;
        }
        ts_judge(problem, reference, &precision, observed, judgements, arena);
        tally->outputs++;
        if (judgements[output].verdict == TS_BUG) {
            tally->bugs++;
        } else if (judgements[output].reason == TS_FAR_OFF) {
            tally->far_off++;
        } else if (is_next_to_zero(&problem->outputs[output], reference->values[output])) {
            tally->next_to_zero++;
        } else {
            tally->passes++;
            printf("%s: zeros for %s are %s under declaration %d\n", text,
                   problem->op->outputs[output].name, ts_verdicts[judgements[output].verdict].name,
                   i);
        }
    }
    return true;
}

static bool judge_case(const char *text, useless_tally *tally, ts_arena *arena, ts_error *error) {
    ts_case recipe;
    ts_instance instance;
    if (!ts_case_parse(text, NULL, &recipe, error) ||
        !ts_case_make(&recipe, arena, &instance, error)) {
        return ts_fail_in(error, "%s", text);
    }
    ts_reference reference;
    ts_problem_solve(&instance.problem, &reference, arena);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (instance.problem.outputs[i].present &&
            !judge_output(text, &instance.problem, &reference, i, tally, arena, error)) {
            return false;
        }
    }
    return true;
}

static bool is_reduced(const ts_op *op, int dim) {
    static const char *const of_products[] = {"k", "q_len", "kv_len"};
    static const char *const of_others[] = {"rows", "cols", "n", "group_size"};
    const char *name = op->dims[dim].name;
    return op->multiplies_matrices ? ts_name_find(TS_ALL_NAMES(of_products), name) >= 0
                                   : ts_name_find(TS_ALL_NAMES(of_others), name) >= 0;
}

bool judge_zeros(const ts_op *op, int64_t length, uint64_t seed, useless_tally *tally,
                 ts_error *error) {
    ts_arena arena = {0};
    bool done = true;
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        for (int i = 0; done && is_reduced(op, dim) && i < TS_COUNT(dtypes); i++) {
            ts_arena_clear(&arena);
            const char *text = case_text(op, dtypes[i], dim, length, seed, &arena);
            done = judge_case(text, tally, &arena, error);
        }
    }
    ts_arena_free(&arena);
    return done;
}
