/* What --explain found, in words. */
#include "cli/judge_command.h"

#include <stdio.h>

enum {
    FITS_SHOWN = 8,
    MISFITS_SHOWN = 3
};

/* Rounded down, so that only an exact match reads 100%. */
static double percent_identical(ts_similarity similarity) {
    int64_t hundredths =
        10000 * (similarity.elements - similarity.differing) / ts_max(similarity.elements, 1);
    return similarity.differing == 0 ? 100 : (double)hundredths / 100;
}

static void print_candidates(const ts_candidate *candidates, int count) {
    for (int i = 0; i < count; i++) {
        printf("    %6.2f%%  %s: %s\n", percent_identical(candidates[i].similarity),
               candidates[i].kernel, candidates[i].description);
    }
}

static void print_fits(const ts_explanation *explanation) {
    const ts_candidate *best = &explanation->candidates[0];
    int others = explanation->fit_count - 1;
    printf("Explanation%s: %s.\n", best->is_defect ? " (a known defect)" : "", best->description);
    if (best->fit == TS_FITS_EXACTLY) {
        printf("  %s reproduces the output: 100%% identical bits", best->kernel);
    } else {
        printf("  %s nearly reproduces the output: it accounts for %.1f%% of the error, with "
               "%.2f%% identical bits",
               best->kernel, 100 * (1 - best->unexplained), percent_identical(best->similarity));
    }
    printf(" over %s.\n", ts_show_counted(best->similarity.elements, "element").text);
    if (others == 0) {
        printf("  No other of the %d kernels tried fits as well.\n", explanation->tried);
        return;
    }
    printf("  Several fit, and this case cannot tell them apart. That is the simplest; the "
           "other%s:\n",
           others > 1 ? "s" : "");
    print_candidates(best + 1, (int)ts_min(others, FITS_SHOWN));
    if (others > FITS_SHOWN) {
        printf("    and %d more, which --json lists\n", others - FITS_SHOWN);
    }
}

void ts_judging_print_explanation(const ts_judging *judging) {
    const ts_explanation *explanation = &judging->explanation;
    int misfits = explanation->count - explanation->fit_count;
    if (explanation->tried == 0) {
        printf("Explanation: none. No built-in kernel takes this case.\n");
        return;
    }
    if (explanation->fit_count > 0) {
        print_fits(explanation);
    } else {
        printf("Explanation: none of the %d kernels tried reproduces the output.\n",
               explanation->tried);
    }
    if (explanation->fit_count == 0 && misfits > 0) {
        printf("  The nearest, with their shares of identical bits:\n");
        print_candidates(explanation->candidates, (int)ts_min(misfits, MISFITS_SHOWN));
    }
    for (int i = explanation->fit_count; explanation->fit_count > 0 && i < explanation->count;
         i++) {
        const ts_candidate *plain = &explanation->candidates[i];
        if (plain->changes == 0) {
            printf("  Plain %s does not fit: %.2f%% identical.\n", plain->kernel,
                   percent_identical(plain->similarity));
        }
    }
    printf("  The correctly rounded answer is %.2f%% identical.\n",
           percent_identical(explanation->of_rounded));
    if (explanation->is_weak && explanation->fit_count > 0) {
        printf("  Too few elements differ from it to rule out a fit by chance.\n");
    }
}
