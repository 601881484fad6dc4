/* A diagnosis in words: the verdict first, then the evidence, and last what to run next. */
#include "analysis/measure/rule_table.h"
#include "cases/sample.h"
#include "cli/judge_command.h"
#include "runner/assess.h"
#include "runner/custom/reference.h"
#include "runner/traced/traced.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char *name_of(const ts_judging *judging, const ts_result *result) {
    return judging->diagnosis.kernel_set.op->outputs[result->output].name;
}

/* Of a column of outputs' names. */
static int name_width(const ts_judging *judging, int least) {
    const ts_op *op = judging->diagnosis.kernel_set.op;
    for (int i = 0; i < ts_op_output_count(op); i++) {
        least = (int)ts_max(least, (int64_t)strlen(op->outputs[i].name));
    }
    return least;
}

static void print_imprecision(const ts_judging *judging, const ts_result *result) {
    ts_dtype storage = judging->diagnosis.trial.instance.problem.dtype;
    printf("In %s, %s.\n", name_of(judging, result), ts_reasons[result->reason].meaning);
    printf("That costs a typical error of %.2g ulp of %s, where one rounding makes 0.29.\n",
           ts_typical_ulps(result, storage), ts_formats[storage].name);
    printf("To accept it, add --precision eager. To make it a bug, add --precision fused.\n");
}

static void print_headline(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const ts_outcome *outcome = diagnosis->outcome;
    const ts_term *verdict = &ts_verdicts[outcome->verdict];
    const ts_result *gravest =
        diagnosis->gravest < 0 ? NULL : &outcome->results[diagnosis->gravest];
    for (int i = 0; i < diagnosis->undeclared_count; i++) {
        printf("%s%s %s would explain it. If that is meant, add %s\n", i > 0 ? "Or" : verdict->name,
               i > 0 ? "" : " as declared, but", diagnosis->undeclared_precisions[i].cause,
               ts_judging_declaring_flags(judging, &diagnosis->undeclared_precisions[i]));
    }
    if (diagnosis->undeclared_count == 0) {
        printf("%s: %s.\n", verdict->name,
               ts_trial_declined(&diagnosis->trial) ? "there is nothing to compare with"
                                                    : verdict->meaning);
    }
    if (outcome->message && *outcome->message) {
        printf("%s\n", outcome->message);
    } else if (gravest && gravest->verdict == TS_IMPRECISE) {
        print_imprecision(judging, gravest);
    } else if (gravest && gravest->reason != TS_NO_REASON) {
        printf("In %s, %s.\n", name_of(judging, gravest), ts_reasons[gravest->reason].meaning);
    } else if (outcome->verdict == TS_OK && judging->rules_were_stated &&
               ts_diagnosis_breaks_a_rule(diagnosis)) {
        printf("A rule fails all the same: it allows less than rounding can make.\n");
    }
    if (gravest && (gravest->flags & TS_ESTIMATED_SCALE)) {
        printf("%s\n", ts_estimate_notice);
    }
}

static void print_kernel(const char *label, const char *kernel, const char *description) {
    printf("%-10s %s%s%s\n", label, kernel, description ? ": " : "",
           description ? description : "");
}

static void print_case(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const ts_problem *problem = ts_whole_problem(&diagnosis->trial.instance);
    const ts_op *op = problem->op;
    printf("\n%-10s %s dtype=%s", "case", op->name, ts_formats[problem->dtype].name);
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        if (problem->dims[i] != TS_ABSENT) {
            printf(" %s=%" PRId64, op->dims[i].name, problem->dims[i]);
        }
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        if (ts_name_find(TS_ALL_NAMES(op->dims), op->options[i].name) < 0) {
            printf(" %s=%s", op->options[i].name,
                   ts_option_show(&op->options[i], problem->options[i]).text);
        }
    }
    printf("\n");
    if (judging->kernel) {
        print_kernel("kernel", judging->kernel, judging->kernel_description);
    }
    if (diagnosis->trial.instance.sample) {
        printf("%-10s %s\n", "sampled",
               ts_sample_sentence(diagnosis->trial.instance.sample, judging->arena));
    }
    if (diagnosis->trial.instance.setting.text[0]) {
        printf("%-10s %s\n", "params", diagnosis->trial.instance.setting.text);
    }
    if (diagnosis->trial.baseline) {
        print_kernel("against", diagnosis->kernel_set.against, judging->against_description);
    }
    for (int i = 0; i < TS_PRECISION_KEY_COUNT; i++) {
        const char *key = ts_precision_keys[i];
        const char *value = ts_precision_get(&diagnosis->outcome->precision, key, judging->arena);
        if (value) {
            printf("%-10s %s=%s\n", "precision", key, value);
        }
    }
    for (int i = 0; i < judging->file.note_count; i++) {
        printf("%-10s %s\n", "note", judging->file.notes[i]);
    }
}

static void print_table(const ts_judging *judging) {
    const ts_outcome *outcome = judging->diagnosis.outcome;
    printf("\n%-*s %-6s %-9s %-15s %-10s %-18s %s\n", name_width(judging, 10), "output", "dtype",
           "verdict", "max abs err", "rel L2", "correctly rounded", "times usual error");
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        const char *exact = ts_arena_format(judging->arena, "%.2f%%",
                                            floor(1e4 * result->metrics.exact_share) / 100);
        printf("%-*s %-6s %-9s %-15.8g %-10.3g %-18s %.3g\n", name_width(judging, 10),
               name_of(judging, result), ts_formats[result->dtype].name,
               ts_verdicts[result->verdict].name, result->metrics.max_abs_err,
               result->metrics.rel_l2, exact, result->score);
    }
    printf("The last column compares the worst error with the usual one of rounding. Up to 6 is "
           "ordinary.\n");
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        if (result->metrics.nonfinite > 0) {
            printf("The errors of %s leave out %s where it and the reference differ by a NaN or an "
                   "infinity.\n",
                   name_of(judging, result),
                   ts_show_counted(result->metrics.nonfinite, "element").text);
        }
    }
}

static void print_quantisation(const ts_judging *judging) {
    const ts_trial *trial = &judging->diagnosis.trial;
    double error =
        ts_quantisation_error(&trial->instance.problem, &trial->reference, judging->arena);
    if (!isnan(error)) {
        printf(
            "\nApart from that, quantising the inputs moved the answer by a relative L2 of %.3g.\n",
            error);
    }
}

static const char *show_fold(double fold, ts_arena *arena) {
    if (fold > 1e15) {
        return isinf(fold) ? "completely" : ts_arena_format(arena, "%.2g-fold", fold);
    }
    return ts_arena_format(arena, "%s-fold", ts_show_count(llround(fold)).text);
}

static void print_error(const ts_element_verdict *worst, ts_dtype dtype, ts_arena *arena) {
    double error = fabs(worst->actual - worst->reference);
    if (isfinite(error)) {
        printf("  error      %.8g, or %.3g ulp; %.3g of it is beyond the rounding to %s\n", error,
               error / ts_ulp(dtype, worst->reference), worst->excess, ts_formats[dtype].name);
    }
    if (worst->verdict == TS_UNJUDGED) {
        printf("  bounds     none: %s\n", ts_reasons[worst->reason].meaning);
    } else if (isfinite(worst->bound)) {
        printf("  bounds     rounding usually adds under %.3g, and at worst %.3g\n",
               fmin(6 * worst->sigma, worst->bound), worst->bound);
    }
    double fold = worst->magnitude / fabs(worst->reference);
    if (isfinite(worst->magnitude) && fold >= 2) {
        printf("  terms      of total size %.3g cancel %s\n", worst->magnitude,
               show_fold(fold, arena));
    } else if (isfinite(fold)) {
        printf("  terms      hardly cancel\n");
    }
}

static void print_worst(const ts_judging *judging, const ts_output_diagnosis *output) {
    const ts_result *result = output->result;
    const ts_element_verdict *worst = &output->worst;
    printf("\nThe worst element is %s%s:\n", name_of(judging, result),
           ts_show_place(judging->arena, ts_judging_shape(judging, result->output),
                         ts_judging_index(judging, result->output, worst->index)));
    printf("  value      %s\n", ts_show_real(worst->actual).text);
    printf("  reference  %s\n", ts_show_real(worst->reference).text);
    print_error(worst, result->dtype, judging->arena);
    if (output->where.count > 0) {
        printf("  %-10s %s of %s, %s\n", output->counts[TS_BUG] > 0 ? "wrong" : "suspect",
               ts_show_count(output->where.count).text,
               ts_show_counted(result->metrics.elements, "element").text, output->where.text);
    }
    if (output->counts[TS_UNJUDGED] > 0) {
        printf("  unjudged   %s of %s\n", ts_show_count(output->counts[TS_UNJUDGED]).text,
               ts_show_counted(result->metrics.elements, "element").text);
    }
    if (output->bound_is_wide) {
        printf("  The worst case is so wide here that even zero would be inside it. If the kernel "
               "adds\n  in a tree or in blocks, --precision depth=N (its longest chain of "
               "additions) narrows it.\n");
    }
}

/* A NaN or an infinity is not off by any amount, so such elements are counted apart. */
static void print_failure(const ts_rule *rule, const ts_rule_outcome *outcome, int64_t nonfinite,
                          const ts_metrics *metrics) {
    if (nonfinite > 0) {
        printf("%s with a NaN or an infinity that it never passes",
               ts_show_counted(nonfinite, "element").text);
        if (outcome->mismatches <= nonfinite) {
            return;
        }
        printf(", and ");
    }
    const ts_rule_spec *spec = &ts_rules[rule->kind];
    if (spec->needs_baseline) {
        ts_statistic error = spec->statistic(metrics);
        printf("%s of %.8g, beside the other kernel's %.8g", error.phrase, outcome->max_diff,
               error.baseline);
    } else if (spec->statistic) {
        printf("%s of %.3g", spec->statistic(metrics).phrase, outcome->max_diff);
    } else {
        printf("%s off, by up to %.8g",
               ts_show_counted(outcome->mismatches - nonfinite, "element").text, outcome->max_diff);
    }
}

static void print_rule(const ts_judging *judging, const ts_output_diagnosis *output, int i) {
    const ts_result *result = output->result;
    const ts_rule *rule = &judging->diagnosis.kernel_set.rules[i];
    bool passes = result->rules[i].pass;
    printf("  %-*s %-6s %s%s", name_width(judging, 8), name_of(judging, result),
           passes ? "passes" : "FAILS", ts_judging_rule_text(judging, result, i),
           passes ? "" : ": ");
    if (!passes) {
        print_failure(rule, &result->rules[i], output->nonfinite[i], &result->metrics);
    }
    if (!output->perfect[i].pass) {
        printf("\n  %-15s It would %sreject the correctly rounded answer: ", "",
               passes ? "" : "also ");
        print_failure(rule, &output->perfect[i], output->perfect_nonfinite[i], &result->metrics);
    }
    printf("\n");
}

/* The declared roundings that one of two correct kernels makes and the other does not. */
static void print_differences(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    unsigned own = ts_precision_rounded(&diagnosis->outcome->precision);
    unsigned extra = own & ~ts_precision_rounded(&diagnosis->trial.baseline->precision);
    if (extra && judging->kernel && diagnosis->outcome->verdict != TS_BUG) {
        ts_precision alone = {.also_rounded = extra, .not_rounded = ~extra};
        printf("  %s makes a rounding that %s does not: %s.\n", judging->kernel,
               diagnosis->kernel_set.against, ts_precision_get(&alone, "rounded", judging->arena));
    }
}

static void print_rules(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const ts_outcome *baseline = diagnosis->trial.baseline;
    printf("\n%s, against %s:\n", judging->rules_were_stated ? "Rules" : "The usual rules",
           diagnosis->kernel_set.against);
    for (int i = 0; i < diagnosis->outcome->result_count; i++) {
        const ts_output_diagnosis *output = &diagnosis->outputs[i];
        if (output->result->flags & TS_NO_COMPARISON) {
            printf("  %-8s not compared: %s gave none\n", name_of(judging, output->result),
                   diagnosis->kernel_set.against);
            continue;
        }
        for (int rule = 0; rule < diagnosis->kernel_set.rule_count; rule++) {
            print_rule(judging, output, rule);
        }
    }
    if (baseline && baseline->verdict != TS_OK) {
        printf("  %s is itself %s: %s.\n", diagnosis->kernel_set.against,
               ts_verdicts[baseline->verdict].name,
               baseline->message && *baseline->message ? baseline->message
                                                       : ts_verdicts[baseline->verdict].meaning);
    } else if (baseline && ts_diagnosis_breaks_a_rule(diagnosis)) {
        print_differences(judging);
    }
}

static void print_repeats(const ts_judging *judging) {
    const ts_outcome *outcome = judging->diagnosis.outcome;
    unsigned flags = outcome->results[0].flags;
    bool is_unwritten = false;
    for (int i = 0; i < outcome->result_count; i++) {
        is_unwritten |= outcome->results[i].reason == TS_UNWRITTEN;
    }
    printf("\n%s\n", flags & TS_DID_NOT_REPEAT
                         ? "The kernel is non-deterministic: a second call did not show this bug."
                     : flags & TS_NONDETERMINISTIC
                         ? "The kernel is non-deterministic: a second call gave other bits. If "
                           "either call was wrong, that is the one shown."
                     : is_unwritten ? "A second call also left part of the output as it found it."
                                    : "A second call gave the same bits.");
    if (judging->of_file.elements > 0) {
        printf("Of the %s output elements in the file, %s differ from this run's.\n",
               ts_show_count(judging->of_file.elements).text,
               ts_show_count(judging->of_file.differing).text);
    }
}

/* This command again, as it was typed. */
static const char *same_command(const ts_judging *judging) {
    const ts_args *args = judging->args;
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep %s", judging->command);
    for (int i = 0; i < args->operand_count; i++) {
        ts_buffer_print(&line, " %s", ts_shell_word(judging->arena, args->operands[i]));
    }
    for (int i = 0; i < args->given_count; i++) {
        const char *value = args->given[i].value;
        ts_buffer_print(&line, " --%s%s%s", args->given[i].name, *value ? " " : "",
                        *value ? ts_shell_word(judging->arena, value) : "");
    }
    return ts_buffer_finish(&line, judging->arena);
}

static bool may_be_explained(const ts_judging *judging) {
    const ts_trial *trial = &judging->diagnosis.trial;
    if (ts_traced_of(trial)) {
        return judging->diagnosis.outcome->verdict == TS_BUG && !ts_arg(judging->args, "explain");
    }
    return !judging->is_explained && !ts_user_reference_of(trial);
}

static void print_next(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const char *saved = ts_arg(judging->args, "save");
    if (saved) {
        printf("\nThe case is saved in %s.\n", saved);
    }
    if (diagnosis->outcome->status != TS_OK) {
        return;
    }
    if (diagnosis->undeclared_count > 0) {
        printf("\nTo judge it so:\n  %s %s\n", same_command(judging),
               ts_judging_declaring_flags(judging, &diagnosis->undeclared_precisions[0]));
    } else if (may_be_explained(judging)) {
        printf("\nTo look for the %s that made this output:\n  %s --explain\n",
               diagnosis->outcome->verdict == TS_BUG ? "defect" : "rounding",
               same_command(judging));
    }
}

void ts_judging_print(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const ts_outcome *outcome = diagnosis->outcome;
    print_headline(judging);
    print_case(judging);
    if (outcome->status == TS_OK && outcome->result_count > 0) {
        print_table(judging);
        print_quantisation(judging);
        for (int i = 0; i < outcome->result_count; i++) {
            const ts_output_diagnosis *output = &diagnosis->outputs[i];
            if (output->has_worst && (i == diagnosis->gravest || output->worst.verdict != TS_OK)) {
                print_worst(judging, output);
            }
        }
        print_rules(judging);
        if (judging->kernel) {
            print_repeats(judging);
        }
    }
    if (judging->is_explained) {
        printf("\n");
        ts_judging_print_explanation(judging);
    }
    print_next(judging);
}
