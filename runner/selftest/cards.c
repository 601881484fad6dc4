/* Holds each card against the CPU, bit for bit. Only NaNs are compared as a class. */
#include "cases/make/make.h"
#include "runner/selftest/parts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    BATCH = 6,
    /* Cases grow, so that the first to differ is a small one. */
    FIRST_WORK_BITS = 8,
    LAST_WORK_BITS = 22
};

static const char *const models[] = {"v100", "a100", "ada", "h100", "b200"};

typedef struct card_test {
    const ts_selftest *test;
    int card;
    ts_pool pool;
    ts_arena arena;
    ts_error *error;
} card_test;

/* What the card and a twin did with some cases. */
typedef struct comparison {
    int64_t cases, values; /* that both computed */
    int64_t declined;      /* by the card alone */
    int64_t differences;   /* values, and calls that went wrong */
    char first[TS_WIRE_TEXT / 4];
    int first_trial; /* of the batch that had the first difference */
} comparison;

static bool is_same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static bool is_first_difference(comparison *c) {
    return c->differences++ == 0;
}

static void compare_output(const ts_tensor *card, const ts_tensor *twin, comparison *c) {
    int64_t count = ts_tensor_count(card);
    for (int64_t i = 0; i < count; i++) {
        double got = ts_load(card->dtype, card->data, i);
        double wanted = ts_load(twin->dtype, twin->data, i);
        if (!is_same(got, wanted) && is_first_difference(c)) {
            snprintf(c->first, sizeof c->first, "%s[%" PRId64 "] is %a, not %a", card->name, i, got,
                     wanted);
        }
    }
    c->values += count;
}

static void compare_outcomes(const ts_outcome *card, const ts_outcome *twin, comparison *c) {
    if (card->status == TS_UNSUPPORTED) {
        c->declined += twin->status != TS_UNSUPPORTED;
        return;
    }
    const ts_outcome *failed = card->status != TS_OK ? card : twin->status != TS_OK ? twin : NULL;
    if (failed) {
        if (is_first_difference(c)) {
            snprintf(c->first, sizeof c->first, "%s on the %s: %s",
                     ts_verdicts[failed->status].name, failed == card ? "card" : "CPU",
                     failed->message ? failed->message : "");
        }
        return;
    }
    c->cases++;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (card->faults[i] && is_first_difference(c)) {
            snprintf(c->first, sizeof c->first, "%s", ts_reasons[card->faults[i]].meaning);
        }
        if (card->outputs[i].tensor.present && twin->outputs[i].tensor.present) {
            compare_output(&card->outputs[i].tensor, &twin->outputs[i].tensor, c);
        }
    }
}

/* `model` is NULL for the card itself. */
static const char *kernel_name(card_test *t, const char *model, const char *variant) {
    return ts_arena_format(&t->arena, "fused%s%s%s", model ? "+" : "", model ? model : "", variant);
}

static ts_outcome *call(card_test *t, const char *name, const ts_trial *trials, int count) {
    ts_outcome *outcomes = TS_TAKE(&t->arena, ts_outcome, count);
    ts_outcome *each[BATCH];
    for (int i = 0; i < count; i++) {
        each[i] = &outcomes[i];
    }
    ts_open_kernel *kernel;
    ts_calls calls = {trials, count, TS_USUAL_TIMEOUT, TS_POISON};
    bool called = ts_pool_open(&t->pool, name, trials[0].instance.problem.op, &kernel, t->error) &&
                  ts_pool_call(&t->pool, kernel, &calls, each, &t->arena, t->error);
    return called ? outcomes : NULL;
}

static bool compare_with(card_test *t, const char *twin_name, const ts_trial *trials, int count,
                         const ts_outcome *card, comparison *c) {
    const ts_outcome *twin = card ? call(t, twin_name, trials, count) : NULL;
    for (int i = 0; twin && i < count; i++) {
        c->first_trial = c->differences == 0 ? i : c->first_trial;
        compare_outcomes(&card[i], &twin[i], c);
    }
    return twin != NULL;
}

/* The tensor-core instructions that the kernels issue. */
static const struct {
    ts_dtype operands, accumulator;
    const char *variant;
} instructions[] = {
    {TS_F16, TS_F32, ""},          {TS_BF16, TS_F32, ""},         {TS_F32, TS_F32, "+tf32"},
    {TS_E4M3, TS_F32, ""},         {TS_E5M2, TS_F32, ""},         {TS_F16, TS_F16, "+f16-acc"},
    {TS_E4M3, TS_F16, "+f16-acc"}, {TS_E5M2, TS_F16, "+f16-acc"},
};

/* Fills a comparison for each model. */
static bool run_probe(card_test *t, const ts_op *matmul, int probe, comparison *by_model) {
    int count = (int)ts_min(1 + t->test->cases / 50, BATCH);
    for (int i = 0; i < TS_COUNT(instructions); i++) {
        ts_arena_clear(&t->arena);
        ts_random random = ts_random_start((uint64_t)probe, (uint64_t)i);
        ts_trial *trials = TS_ZEROS(&t->arena, ts_trial, count);
        for (int j = 0; j < count; j++) {
            ts_probe_make(probe, matmul, instructions[i].operands, instructions[i].accumulator,
                          &random, &t->arena, &trials[j].instance);
        }
        const char *variant = instructions[i].variant;
        const ts_outcome *card = call(t, kernel_name(t, NULL, variant), trials, count);
        for (int m = 0; m < TS_COUNT(models); m++) {
            comparison *c = &by_model[m];
            bool was_clean = c->differences == 0;
            if (!compare_with(t, kernel_name(t, models[m], variant), trials, count, card, c)) {
                return false;
            }
            if (was_clean && c->differences > 0) {
                size_t used = strlen(c->first);
                snprintf(c->first + used, sizeof c->first - used, ", with %s operands added in %s",
                         ts_formats[instructions[i].operands].name,
                         ts_formats[instructions[i].accumulator].name);
            }
        }
    }
    return true;
}

static void report_comparison(card_test *t, const char *name, const comparison *c,
                              const char *hint) {
    if (c->differences > 0) {
        ts_check_report(t->test, t->card, name, TS_CHECK_FAILED, "%s %s; the first: %s%s",
                        ts_show_count(c->differences).text,
                        c->differences == 1 ? "difference" : "differences", c->first, hint);
        return;
    }
    const char *declined = ts_arena_format(
        &t->arena, "; the card's code lacks an instruction for %" PRId64 " more", c->declined);
    ts_check_report(t->test, t->card, name, c->cases > 0 ? TS_CHECK_PASSED : TS_CHECK_NOTED,
                    "%s values of %s cases are equal%s", ts_show_count(c->values).text,
                    ts_show_count(c->cases).text, c->declined > 0 ? declined : "");
}

/* Says which models fit. Returns the one to hold the kernels against: the card's own if it has one,
 * or else one that fits, or else NULL. */
static const char *report_fit(card_test *t, int own, const comparison *totals) {
    const char *fitting = NULL;
    const char *names = "";
    for (int m = 0; m < TS_COUNT(models); m++) {
        if (totals[m].differences == 0 && totals[m].cases > 0) {
            names =
                ts_arena_format(&t->arena, "%s%sfused+%s", names, fitting ? ", " : "", models[m]);
            fitting = fitting ? fitting : models[m];
        }
    }
    names = fitting ? names : "none";
    if (own < 0) {
        ts_check_report(t->test, t->card, "model", TS_CHECK_NOTED,
                        "this card has no model of its own; those that fit: %s", names);
        return fitting;
    }
    bool fits = totals[own].differences == 0 && totals[own].cases > 0;
    ts_check_report(t->test, t->card, "model", fits ? TS_CHECK_PASSED : TS_CHECK_FAILED,
                    "this card's is fused+%s; those that fit: %s", models[own], names);
    return models[own];
}

static bool check_model(card_test *t, const ts_op *matmul, int own, const char **model) {
    comparison totals[TS_COUNT(models)] = {0};
    for (int probe = 0; probe < ts_probe_count(); probe++) {
        comparison by_model[TS_COUNT(models)] = {0};
        if (!run_probe(t, matmul, probe, by_model)) {
            return false;
        }
        for (int m = 0; m < TS_COUNT(models); m++) {
            totals[m].cases += by_model[m].cases;
            totals[m].differences += by_model[m].differences;
        }
        if (own >= 0) {
            report_comparison(t, ts_probe_rule(probe), &by_model[own], "");
        }
    }
    *model = report_fit(t, own, totals);
    return true;
}

/* A kernel's variant, with the dtypes that it is tried in, by turns. */
typedef struct variant {
    const char *name;
    int dtype_count;
    ts_dtype dtypes[BATCH];
} variant;

static const variant plain = {"", 6, {TS_F32, TS_F16, TS_BF16, TS_F64, TS_E4M3, TS_E5M2}};
static const variant by_fma = {"", 2, {TS_F32, TS_F64}};
static const variant of_products[] = {
    {"+tf32", 1, {TS_F32}},
    {"+f16-acc", 3, {TS_F16, TS_E4M3, TS_E5M2}},
    {"+p-rounded", 2, {TS_F16, TS_BF16}},
};

static bool check_kernel(card_test *t, const ts_op *op, const variant *v, const char *model) {
    ts_random random = ts_random_start(1, 0);
    comparison c = {0};
    const char *hint = "";
    for (int64_t done = 0; done < t->test->cases && c.differences == 0; done += BATCH) {
        ts_arena_clear(&t->arena);
        int count = (int)ts_min(BATCH, t->test->cases - done);
        double work = ldexp(1, (int)ts_min(FIRST_WORK_BITS + done / BATCH, LAST_WORK_BITS));
        ts_case *recipes = TS_TAKE(&t->arena, ts_case, count);
        ts_trial *trials = TS_ZEROS(&t->arena, ts_trial, count);
        for (int i = 0; i < count; i++) {
            recipes[i] = ts_draw_check_case(op, v->dtypes[i % v->dtype_count], work, &random);
            if (!ts_case_make(&recipes[i], &t->arena, &trials[i].instance, t->error)) {
                return false;
            }
        }
        const char *name = kernel_name(t, NULL, v->name);
        const char *twin = kernel_name(t, model, v->name);
        if (!compare_with(t, twin, trials, count, call(t, name, trials, count), &c)) {
            return false;
        }
        const char *text = ts_case_text(&recipes[c.first_trial], &t->arena);
        hint = ts_arena_format(&t->arena,
                               "; tolsweep replay %s --device cuda --kernel %s --against %s",
                               ts_shell_word(&t->arena, text), name, twin);
    }
    report_comparison(t, ts_arena_format(&t->arena, "%s%s", op->name, v->name), &c, hint);
    return true;
}

/* Off the tensor cores all twins are alike, so with no model those cases can still be held. */
static bool check_kernels(card_test *t, const char *model) {
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        bool multiplies = (*op)->multiplies_matrices;
        if (!check_kernel(t, *op, multiplies && !model ? &by_fma : &plain,
                          model ? model : "h100")) {
            return false;
        }
        for (int i = 0; multiplies && model && i < TS_COUNT(of_products); i++) {
            if (!check_kernel(t, *op, &of_products[i], model)) {
                return false;
            }
        }
    }
    return true;
}

static bool check_card(card_test *t, int *card_count) {
    const ts_op *matmul;
    ts_open_kernel *kernel;
    if (!ts_op_find("matmul", &matmul, t->error) ||
        !ts_pool_open(&t->pool, "fused", matmul, &kernel, t->error)) {
        return false;
    }
    const ts_kernel_facts *facts = &kernel->facts;
    *card_count = facts->card_count;
    ts_check_report(t->test, t->card, "card", TS_CHECK_NOTED, "%s, %s", facts->card,
                    facts->card_details);
    const char *model = NULL;
    return check_model(t, matmul, ts_name_find(TS_ALL_NAMES(models), facts->card_model), &model) &&
           check_kernels(t, model) &&
           ts_check_card_judge(t->test, t->card, &t->pool, &t->arena, t->error);
}

bool ts_selftest_cards(const ts_selftest *test, ts_error *error) {
    bool fine = true;
    for (int card = 0, count = 1; fine && card < count; card++) {
        card_test t = {test, card, {.settings = {TS_CUDA, .local_rank = card}}, .error = error};
        fine = check_card(&t, &count);
        ts_pool_close(&t.pool);
        ts_arena_free(&t.arena);
    }
    return fine;
}
