/* Groups failures by cause. needs.c finds the needs. */
#include "fuzz/cause.h"

#include "fuzz/severity.h"
#include "sweep/pool/extras.h"

enum {
    /* One defect has one threshold of size. Thresholds this far apart are two defects. */
    SIZE_RATIO = 8,
    /* An output may be trivial along a shorter dim than this, as a norm's dx is. */
    TRIVIAL_LENGTH = 4
};

/* Needs in outline: those of one defect differ in detail from case to case. */
enum {
    LAID_OUT = 1,
    NONFINITE = 2,
    NARROW = 4,
    VALUES = 8,
    OPERANDS = 16,
    PARTED = 32,
    PERMUTED = 64,
    BROADCAST = 128,
    FIRST_OPTION = 256
};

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

/* A broken rule is the user's one problem however it is reached, and an error names its cause. */
static bool symptom_says_all(const ts_symptom *symptom) {
    return symptom->verdict == TS_OK || symptom->verdict == TS_ERROR;
}

bool ts_cause_accounts_for(const ts_cause *cause, const ts_symptom *symptom,
                           const ts_specimen *specimen, const ts_problem *problem) {
    const ts_symptom *known = &cause->symptom;
    if (!ts_symptoms_are_akin(known, symptom)) {
        return false;
    }
    if (symptom_says_all(symptom)) {
        return true;
    }
    bool adds_rule = symptom->rule != TS_NO_RULE && known->rule == TS_NO_RULE;
    bool adds_output = symptom->verdict == TS_BUG && !(known->outputs >> symptom->output & 1);
    return !adds_rule && !adds_output && known->reason == symptom->reason &&
           !ts_is_clearly_larger(symptom->size, known->size) &&
           ts_needs_are_met(&cause->needs, specimen, problem);
}

static unsigned traits_of(const ts_needs *needs) {
    bool narrow = needs->spared_dtypes >> TS_F32 & 1;
    return (needs->strided || needs->misaligned ? LAID_OUT : 0) |
           (needs->nonfinite ? NONFINITE : 0) | (narrow ? NARROW : 0) |
           (needs->unusual || needs->very_values ? VALUES : 0) |
           (needs->present & ~needs->strided ? OPERANDS : 0) | (needs->parted ? PARTED : 0) |
           (needs->permuted ? PERMUTED : 0) | (needs->broadcast ? BROADCAST : 0) |
           needs->options * FIRST_OPTION;
}

/* Traits that choose a path through a kernel. The others only make an error large enough to see. */
static unsigned path_traits(const ts_op *op) {
    unsigned traits = LAID_OUT | PERMUTED | BROADCAST | NONFINITE | PARTED;
    for (int i = 0; i < ts_op_option_count(op); i++) {
        traits |= op->options[i].kind == TS_CHOICE ? (unsigned)FIRST_OPTION << i : 0;
    }
    return traits;
}

/* Traits that can only magnify an error: the values, a narrow dtype, and options such as eps. An
 * option whose default is 0 switches a feature on. */
static unsigned magnifying_traits(const ts_op *op) {
    unsigned traits = VALUES | NARROW;
    for (int i = 0; i < ts_op_option_count(op); i++) {
        bool is_magnitude = op->options[i].kind == TS_REAL && op->options[i].usual != 0;
        traits |= is_magnitude ? (unsigned)FIRST_OPTION << i : 0;
    }
    return traits;
}

/* The product of the least lengths that the dims must have. */
static double least_volume(const ts_needs *needs) {
    double volume = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        volume *= (double)(needs->over[i] + 1);
    }
    return volume;
}

/* The longest that any dim must be. */
static int64_t least_length(const ts_needs *needs) {
    int64_t length = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        length = ts_max(length, needs->over[i] + 1);
    }
    return length;
}

/* Whether `large` has a far larger error than `small`, for some other reason than that its
 * values magnify the same one. */
static bool is_graver_fault(const ts_op *op, const ts_cause *large, const ts_cause *small) {
    if (!ts_is_far_larger(large->symptom.size, small->symptom.size)) {
        return false;
    }
    unsigned of_large = traits_of(&large->needs);
    unsigned of_small = traits_of(&small->needs);
    if (of_large & ~of_small & ~magnifying_traits(op)) {
        return true;
    }
    if (of_small & ~of_large & NARROW) {
        return true;
    }
    /* A rounding may grow along a dim, though seldom until the answer is simply wrong. */
    return (!(of_small & NARROW) || ts_is_gross(large->symptom.size)) &&
           least_volume(&large->needs) > least_volume(&small->needs);
}

/* Whether `a` spoils an output that `b` leaves alone, and only from a length that `b` does not
 * need. */
static bool is_longer_fault(const ts_cause *a, const ts_cause *b) {
    return !(b->symptom.outputs >> a->symptom.output & 1) &&
           least_length(&a->needs) > ts_max(TRIVIAL_LENGTH, 2 * least_length(&b->needs));
}

/* An error that builds up along a dim has no length at which it starts, though its case is long. */
static bool is_magnified(const ts_cause *large, const ts_cause *small) {
    return ts_is_clearly_larger(large->symptom.size, small->symptom.size) &&
           !large->needs.very_values && least_volume(&large->needs) <= least_volume(&small->needs);
}

/* Two defects would hardly start at the very same length. */
static bool have_one_threshold(const ts_cause *a, const ts_cause *b) {
    int64_t length = least_length(&a->needs);
    return length > TRIVIAL_LENGTH && length == least_length(&b->needs);
}

static bool stands_apart(const ts_op *op, const ts_cause *a, const ts_cause *b) {
    bool is_rounding = traits_of(&a->needs) & traits_of(&b->needs) & NARROW;
    return a->symptom.verdict == TS_BUG && !have_one_threshold(a, b) &&
           (is_graver_fault(op, a, b) || (!is_rounding && is_longer_fault(a, b)));
}

bool ts_causes_are_one(const ts_op *op, const ts_cause *a, const ts_cause *b) {
    if (!ts_symptoms_are_akin(&a->symptom, &b->symptom)) {
        return false;
    }
    if (symptom_says_all(&a->symptom)) {
        return true;
    }
    if (a->symptom.verdict == TS_BUG && !(a->reach & b->reach)) {
        return false;
    }
    if (a->is_erratic || b->is_erratic) {
        return a->is_erratic && b->is_erratic;
    }
    if (stands_apart(op, a, b) || stands_apart(op, b, a)) {
        return false;
    }
    unsigned of_a = traits_of(&a->needs);
    unsigned of_b = traits_of(&b->needs);
    /* How soon rounding shows depends on the dtype and the values, so its size says nothing. */
    bool is_rounding = of_a & of_b & NARROW;
    bool same_size = ts_max(a->elements, b->elements) <=
                         SIZE_RATIO * ts_max(ts_min(a->elements, b->elements), 2) - 1 ||
                     is_magnified(a, b) || is_magnified(b, a);
    bool nested = (of_a & of_b) == of_a || (of_a & of_b) == of_b;
    bool same_path = !((of_a ^ of_b) & path_traits(op));
    /* Extreme values can turn a wrong number into a NaN. That alone might be a second defect, but
     * hardly one that needs the very same parameters. */
    bool same_setting =
        a->needs.setting.text[0] && strcmp(a->needs.setting.text, b->needs.setting.text) == 0;
    /* A kernel that misreads strides meets either another element or the NaN in a gap. */
    bool same_sign =
        a->symptom.reason == b->symptom.reason || same_setting || (of_a & of_b & LAID_OUT);
    bool is_alike = (same_path && same_sign) || have_one_threshold(a, b);
    return (same_size || is_rounding) && (of_a == of_b || (nested && is_alike));
}
