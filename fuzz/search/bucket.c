/* Whether a known bucket accounts for a failure. conditions.c finds its conditions, and
 * same_bucket.c compares two buckets. */
#include "fuzz/search/bucket.h"

#include "fuzz/search/severity.h"
#include "runner/pool/optional_features.h"

bool ts_conditions_equal(const ts_conditions *a, const ts_conditions *b) {
    return memcmp(a, b, offsetof(ts_conditions, mixed_dtypes)) == 0 &&
           a->mixed_dtypes == b->mixed_dtypes && a->very_values == b->very_values &&
           memcmp(a->over, b->over, sizeof a->over) == 0 &&
           memcmp(a->only, b->only, sizeof a->only) == 0 &&
           strcmp(a->setting.text, b->setting.text) == 0;
}

static bool input_meets(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                        const ts_problem *problem, int input) {
    const ts_case *recipe = &fuzz_case->recipe;
    unsigned bit = 1U << input;
    if (!problem->inputs[input].present) {
        return !(bit & (needs->present | needs->strided | needs->misaligned | needs->nonfinite |
                        needs->unusual));
    }
    ts_fill usual = ts_fill_usual(TS_NORMAL);
    return !(needs->absent & bit) &&
           (!(needs->strided & bit) || ts_case_is_strided(recipe, problem, input)) &&
           (!(needs->permuted & bit) || ts_layout_permutes(&recipe->layouts[input])) &&
           (!(needs->broadcast & bit) || recipe->layouts[input].kind == TS_BROADCAST) &&
           (!(needs->misaligned & bit) || recipe->layouts[input].offset > 0) &&
           (!(needs->nonfinite & bit) || ts_fuzz_case_has_nonfinite(fuzz_case, input)) &&
           (!(needs->unusual & bit) || !ts_fill_equal(&recipe->fills[input], &usual));
}

bool ts_conditions_are_met(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                           const ts_problem *problem) {
    bool met = !(needs->spared_dtypes >> problem->dtype & 1) &&
               !(needs->parted & ~ts_parted_dims(problem)) &&
               ts_setting_includes(fuzz_case->recipe.setting.text, needs->setting.text);
    for (int i = 0; met && i < TS_MAX_DIMS; i++) {
        /* Not the problem's, which may be a sample. */
        int64_t length = fuzz_case->recipe.spec.dims[i];
        length = length == TS_ABSENT ? 1 : length;
        met = length >= needs->over[i] + (needs->over[i] > 0) &&
              (needs->only[i] == 0 || length == needs->only[i]);
    }
    for (int i = 0; met && i < TS_MAX_OPTIONS; i++) {
        met = !(needs->options >> i & 1) || ts_case_sets_option(&fuzz_case->recipe, i);
    }
    for (int i = 0; met && i < TS_MAX_INPUTS; i++) {
        met = input_meets(needs, fuzz_case, problem, i);
    }
    return met;
}

bool ts_bucket_accounts_for(const ts_bucket *bucket, const ts_signature *signature,
                            const ts_fuzz_case *fuzz_case, const ts_problem *problem) {
    const ts_signature *known = &bucket->signature;
    if (!ts_signatures_are_akin(known, signature)) {
        return false;
    }
    if (ts_signature_says_all(signature)) {
        return true;
    }
    bool adds_rule = signature->rule != TS_NO_RULE && known->rule == TS_NO_RULE;
    bool adds_output = signature->verdict == TS_BUG && !(known->outputs >> signature->output & 1);
    return !adds_rule && !adds_output && known->reason == signature->reason &&
           !ts_is_clearly_larger(signature->size, known->size) &&
           ts_conditions_are_met(&bucket->needs, fuzz_case, problem);
}
