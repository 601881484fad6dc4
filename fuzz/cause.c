/* Whether a known cause accounts for a failure. needs.c finds the needs, and same_cause.c compares
 * two causes. */
#include "fuzz/cause.h"

#include "fuzz/severity.h"
#include "sweep/pool/extras.h"

bool ts_needs_equal(const ts_needs *a, const ts_needs *b) {
    return memcmp(a, b, offsetof(ts_needs, mixed_dtypes)) == 0 &&
           a->mixed_dtypes == b->mixed_dtypes && a->very_values == b->very_values &&
           memcmp(a->over, b->over, sizeof a->over) == 0 &&
           memcmp(a->only, b->only, sizeof a->only) == 0 &&
           strcmp(a->setting.text, b->setting.text) == 0;
}

static bool input_meets(const ts_needs *needs, const ts_specimen *specimen,
                        const ts_problem *problem, int input) {
    const ts_case *recipe = &specimen->recipe;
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
           (!(needs->nonfinite & bit) || ts_specimen_has_nonfinite(specimen, input)) &&
           (!(needs->unusual & bit) || !ts_fill_equal(&recipe->fills[input], &usual));
}

bool ts_needs_are_met(const ts_needs *needs, const ts_specimen *specimen,
                      const ts_problem *problem) {
    bool met = !(needs->spared_dtypes >> problem->dtype & 1) &&
               !(needs->parted & ~ts_parted_dims(problem)) &&
               ts_setting_includes(specimen->recipe.setting.text, needs->setting.text);
    for (int i = 0; met && i < TS_MAX_DIMS; i++) {
        /* Not the problem's, which may be a sample. */
        int64_t length = specimen->recipe.outline.dims[i];
        length = length == TS_ABSENT ? 1 : length;
        met = length >= needs->over[i] + (needs->over[i] > 0) &&
              (needs->only[i] == 0 || length == needs->only[i]);
    }
    for (int i = 0; met && i < TS_MAX_OPTIONS; i++) {
        met = !(needs->options >> i & 1) || ts_case_sets_option(&specimen->recipe, i);
    }
    for (int i = 0; met && i < TS_MAX_INPUTS; i++) {
        met = input_meets(needs, specimen, problem, i);
    }
    return met;
}

bool ts_cause_accounts_for(const ts_cause *cause, const ts_symptom *symptom,
                           const ts_specimen *specimen, const ts_problem *problem) {
    const ts_symptom *known = &cause->symptom;
    if (!ts_symptoms_are_akin(known, symptom)) {
        return false;
    }
    if (ts_symptom_says_all(symptom)) {
        return true;
    }
    bool adds_rule = symptom->rule != TS_NO_RULE && known->rule == TS_NO_RULE;
    bool adds_output = symptom->verdict == TS_BUG && !(known->outputs >> symptom->output & 1);
    return !adds_rule && !adds_output && known->reason == symptom->reason &&
           !ts_is_clearly_larger(symptom->size, known->size) &&
           ts_needs_are_met(&cause->needs, specimen, problem);
}
