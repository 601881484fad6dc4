/* A review in words: the verdict first, then the evidence, and last what to run next. */
#include "cli/hearing_command.h"
#include "sweep/case/sample.h"
#include "sweep/custom/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char *name_of(const ts_hearing *hearing, const ts_result *result) {
    return hearing->review.lineup.op->outputs[result->output].name;
}

static void print_headline(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    const ts_outcome *outcome = review->outcome;
    const ts_term *verdict = &ts_verdicts[outcome->verdict];
    const ts_result *gravest = review->gravest < 0 ? NULL : &outcome->results[review->gravest];
    for (int i = 0; i < review->excuse_count; i++) {
        printf("%s %s would explain it. If that is meant, add %s\n",
               i > 0                        ? "Or"
               : outcome->verdict == TS_BUG ? "bug as declared, but"
                                            : "suspect as declared, but",
               review->excuses[i].cause, ts_hearing_excuse_flags(hearing, &review->excuses[i]));
    }
    const ts_user_reference *user = ts_user_reference_of(&review->trial);
    if (review->excuse_count == 0) {
        printf("%s: %s.\n", verdict->name,
               user && user->declined ? "there is nothing to compare with" : verdict->meaning);
    }
    if (outcome->message && *outcome->message) {
        printf("%s\n", outcome->message);
    } else if (gravest && gravest->reason != TS_NO_REASON) {
        printf("In %s, %s.\n", name_of(hearing, gravest), ts_reasons[gravest->reason].meaning);
    } else if (outcome->verdict == TS_OK && hearing->rules_were_stated &&
               ts_review_breaks_a_rule(review)) {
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

static void print_case(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    const ts_problem *problem = ts_whole_problem(&review->trial.instance);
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
    if (hearing->kernel) {
        print_kernel("kernel", hearing->kernel, hearing->kernel_description);
    }
    if (review->trial.instance.sample) {
        printf("%-10s %s\n", "sampled",
               ts_sample_sentence(review->trial.instance.sample, hearing->arena));
    }
    if (review->trial.instance.setting.text[0]) {
        printf("%-10s %s\n", "params", review->trial.instance.setting.text);
    }
    if (review->trial.baseline) {
        print_kernel("against", review->lineup.against, hearing->against_description);
    }
    for (int i = 0; i < TS_PRECISION_KEY_COUNT; i++) {
        const char *key = ts_precision_keys[i];
        const char *value = ts_precision_get(&review->outcome->precision, key, hearing->arena);
        if (value) {
            printf("%-10s %s=%s\n", "precision", key, value);
        }
    }
    for (int i = 0; i < hearing->file.note_count; i++) {
        printf("%-10s %s\n", "note", hearing->file.notes[i]);
    }
}

static void print_table(const ts_hearing *hearing) {
    const ts_outcome *outcome = hearing->review.outcome;
    printf("\n%-10s %-6s %-9s %-15s %-10s %-18s %s\n", "output", "dtype", "verdict", "max abs err",
           "rel L2", "correctly rounded", "sigmas");
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        const char *exact = ts_arena_format(hearing->arena, "%.2f%%",
                                            floor(1e4 * result->metrics.exact_share) / 100);
        printf("%-10s %-6s %-9s %-15.8g %-10.3g %-18s %.3g\n", name_of(hearing, result),
               ts_formats[result->dtype].name, ts_verdicts[result->verdict].name,
               result->metrics.max_abs_err, result->metrics.rel_l2, exact, result->score);
    }
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        if (result->metrics.nonfinite > 0) {
            printf("The errors of %s leave out %s where it and the reference differ by a NaN or an "
                   "infinity.\n",
                   name_of(hearing, result),
                   ts_show_counted(result->metrics.nonfinite, "element").text);
        }
    }
}

static void print_quantisation(const ts_hearing *hearing) {
    const ts_trial *trial = &hearing->review.trial;
    double error =
        ts_quantisation_error(&trial->instance.problem, &trial->reference, hearing->arena);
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

static void print_error(const ts_account *worst, ts_dtype dtype, ts_arena *arena) {
    double error = fabs(worst->actual - worst->reference);
    if (isfinite(error)) {
        printf("  error      %.8g, or %.3g ulp; %.3g of it is beyond the rounding to %s\n", error,
               error / ts_ulp(dtype, worst->reference), worst->excess, ts_formats[dtype].name);
    }
    if (worst->verdict == TS_UNJUDGED) {
        printf("  bounds     none: %s\n", ts_reasons[worst->reason].meaning);
    } else if (isfinite(worst->bound)) {
        printf("  bounds     rounding usually adds under %.3g (6 sigma), and at worst %.3g\n",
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

static void print_worst(const ts_hearing *hearing, const ts_output_review *output) {
    const ts_result *result = output->result;
    const ts_account *worst = &output->worst;
    printf("\nThe worst element is %s%s:\n", name_of(hearing, result),
           ts_show_place(hearing->arena, ts_hearing_shape(hearing, result->output),
                         ts_hearing_index(hearing, result->output, worst->index)));
    printf("  value      %s\n", ts_show_real(worst->actual).text);
    printf("  reference  %s\n", ts_show_real(worst->reference).text);
    print_error(worst, result->dtype, hearing->arena);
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
    if (ts_rule_needs_baseline(rule->kind)) {
        bool is_rms = rule->kind == TS_RULE_RMSE;
        printf("%s error of %.8g, beside the other kernel's %.8g", is_rms ? "an RMS" : "a largest",
               outcome->max_diff, is_rms ? metrics->base_rms_err : metrics->base_max_err);
    } else if (rule->kind == TS_RULE_NMSE) {
        printf("an NMSE of %.3g", outcome->max_diff);
    } else {
        printf("%s off, by up to %.8g",
               ts_show_counted(outcome->mismatches - nonfinite, "element").text, outcome->max_diff);
    }
}

static void print_rule(const ts_hearing *hearing, const ts_output_review *output, int i) {
    const ts_result *result = output->result;
    const ts_rule *rule = &hearing->review.lineup.rules[i];
    bool passes = result->rules[i].pass;
    printf("  %-8s %-6s %s%s", name_of(hearing, result), passes ? "passes" : "FAILS",
           ts_hearing_rule_text(hearing, result, i), passes ? "" : ": ");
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
static void print_differences(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    unsigned own = ts_precision_rounded(&review->outcome->precision);
    unsigned extra = own & ~ts_precision_rounded(&review->trial.baseline->precision);
    if (extra && hearing->kernel && review->outcome->verdict != TS_BUG) {
        ts_precision alone = {.also_rounded = extra, .not_rounded = ~extra};
        printf("  %s makes a rounding that %s does not: %s.\n", hearing->kernel,
               review->lineup.against, ts_precision_get(&alone, "rounded", hearing->arena));
    }
}

static void print_rules(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    const ts_outcome *baseline = review->trial.baseline;
    printf("\n%s, against %s:\n", hearing->rules_were_stated ? "Rules" : "The usual rules",
           review->lineup.against);
    for (int i = 0; i < review->outcome->result_count; i++) {
        const ts_output_review *output = &review->outputs[i];
        if (output->result->flags & TS_NO_COMPARISON) {
            printf("  %-8s not compared: %s gave none\n", name_of(hearing, output->result),
                   review->lineup.against);
            continue;
        }
        for (int rule = 0; rule < review->lineup.rule_count; rule++) {
            print_rule(hearing, output, rule);
        }
    }
    if (baseline && baseline->verdict != TS_OK) {
        printf("  %s is itself %s: %s.\n", review->lineup.against,
               ts_verdicts[baseline->verdict].name,
               baseline->message && *baseline->message ? baseline->message
                                                       : ts_verdicts[baseline->verdict].meaning);
    } else if (baseline && ts_review_breaks_a_rule(review)) {
        print_differences(hearing);
    }
}

static void print_repeats(const ts_hearing *hearing) {
    const ts_outcome *outcome = hearing->review.outcome;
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
    if (hearing->of_file.elements > 0) {
        printf("Of the %s output elements in the file, %s differ from this run's.\n",
               ts_show_count(hearing->of_file.elements).text,
               ts_show_count(hearing->of_file.differing).text);
    }
}

/* This command again, as it was typed. */
static const char *same_command(const ts_hearing *hearing) {
    const ts_args *args = hearing->args;
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep %s", hearing->command);
    for (int i = 0; i < args->operand_count; i++) {
        ts_buffer_print(&line, " %s", ts_shell_word(hearing->arena, args->operands[i]));
    }
    for (int i = 0; i < args->given_count; i++) {
        const char *value = args->given[i].value;
        ts_buffer_print(&line, " --%s%s%s", args->given[i].name, *value ? " " : "",
                        *value ? ts_shell_word(hearing->arena, value) : "");
    }
    return ts_buffer_finish(&line, hearing->arena);
}

static void print_next(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    const char *saved = ts_arg(hearing->args, "save");
    if (saved) {
        printf("\nThe case is saved in %s.\n", saved);
    }
    if (review->outcome->status != TS_OK) {
        return;
    }
    if (review->excuse_count > 0) {
        printf("\nTo judge it so:\n  %s %s\n", same_command(hearing),
               ts_hearing_excuse_flags(hearing, &review->excuses[0]));
    } else if (!hearing->is_explained && !ts_user_reference_of(&review->trial)) {
        printf("\nTo look for the %s that made this output:\n  %s --explain\n",
               review->outcome->verdict == TS_BUG ? "defect" : "rounding", same_command(hearing));
    }
}

void ts_hearing_print(const ts_hearing *hearing) {
    const ts_review *review = &hearing->review;
    const ts_outcome *outcome = review->outcome;
    print_headline(hearing);
    print_case(hearing);
    if (outcome->status == TS_OK && outcome->result_count > 0) {
        print_table(hearing);
        print_quantisation(hearing);
        for (int i = 0; i < outcome->result_count; i++) {
            const ts_output_review *output = &review->outputs[i];
            if (output->has_worst && (i == review->gravest || output->worst.verdict != TS_OK)) {
                print_worst(hearing, output);
            }
        }
        print_rules(hearing);
        if (hearing->kernel) {
            print_repeats(hearing);
        }
    }
    if (hearing->is_explained) {
        printf("\n");
        ts_hearing_print_explanation(hearing);
    }
    print_next(hearing);
}
