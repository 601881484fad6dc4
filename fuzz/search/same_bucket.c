/* Decides whether two shrunk failures are one defect: ts_buckets_are_one of bucket.h. */
#include "fuzz/search/bucket.h"

#include "fuzz/search/severity.h"

enum {
    /* One defect has one threshold of size. Thresholds this far apart are two defects. */
    SIZE_RATIO = 8,
    /* An output may be trivial along a shorter dim than this, as a norm's dx is. */
    TRIVIAL_LENGTH = 4,
    /* Any defect may need a pair along some axis, to have an order or a variance. */
    SHORTEST_TRIGGER = 3,
    THRESHOLD_SHARE = 16
};

/* The kinds of condition. Only the kinds are compared, since one defect's conditions differ in
 * detail from case to case. */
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

static unsigned traits_of(const ts_conditions *needs) {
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
static double least_volume(const ts_conditions *needs) {
    double volume = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        volume *= (double)(needs->over[i] + 1);
    }
    return volume;
}

/* By half at least, since a long case may owe its last few elements to where its values fall. */
static bool needs_larger_case(const ts_bucket *bucket, const ts_bucket *other) {
    return least_volume(&bucket->needs) >= 1.5 * least_volume(&other->needs);
}

/* The longest that any dim must be. */
static int64_t least_length(const ts_conditions *needs) {
    int64_t length = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        length = ts_max(length, needs->over[i] + 1);
    }
    return length;
}

static bool needs_another_dim(const ts_conditions *needs, const ts_conditions *other) {
    bool found = false;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        found = found || needs->over[i] > other->over[i];
    }
    return found;
}

static bool spoils_another_output(const ts_bucket *bucket, const ts_bucket *other) {
    return !(other->signature.outputs >> bucket->signature.output & 1);
}

/* Whether `large` has a far larger error than `small`, for some other reason than that its
 * values magnify the same one. */
static bool is_graver_fault(const ts_op *op, const ts_bucket *large, const ts_bucket *small) {
    if (!ts_is_far_larger(large->signature.size, small->signature.size)) {
        return false;
    }
    unsigned of_large = traits_of(&large->needs);
    unsigned of_small = traits_of(&small->needs);
    if (of_large & ~of_small & ~magnifying_traits(op)) {
        return true;
    }
    if ((of_small & ~of_large & NARROW) ||
        (spoils_another_output(large, small) && needs_another_dim(&large->needs, &small->needs))) {
        return true;
    }
    /* A rounding may grow along a dim, though seldom until the answer is simply wrong. */
    return (!(of_small & NARROW) || ts_is_gross(large->signature.size)) &&
           needs_larger_case(large, small);
}

/* Whether `a` spoils an output that `b` leaves alone, and only from a length that `b` does not
 * need. */
static bool is_longer_fault(const ts_bucket *a, const ts_bucket *b) {
    return spoils_another_output(a, b) &&
           least_length(&a->needs) > ts_max(TRIVIAL_LENGTH, 2 * least_length(&b->needs));
}

/* An error that builds up along a dim has no length at which it starts, though its case is long. */
static bool is_magnified(const ts_bucket *large, const ts_bucket *small) {
    return ts_is_clearly_larger(large->signature.size, small->signature.size) &&
           !large->needs.very_values && !needs_larger_case(large, small);
}

/* Two defects would hardly start at the same length. Shrinking finds it only to within a little. */
static bool have_one_threshold(const ts_bucket *a, const ts_bucket *b) {
    int64_t shorter = ts_min(least_length(&a->needs), least_length(&b->needs));
    int64_t longer = ts_max(least_length(&a->needs), least_length(&b->needs));
    return shorter > TRIVIAL_LENGTH && longer - shorter <= shorter / THRESHOLD_SHARE;
}

/* Whether `a` is simply wrong in f32 too, where `b` is a matter of rounding. Cancellation can make
 * a rounding look as large as `a`, so the sizes would not tell them apart. An overflow may be only
 * what a narrow dtype makes of `a`, unless it needs the strides of another input. */
static bool is_more_than_rounding(const ts_bucket *a, const ts_bucket *b) {
    return ts_is_gross(a->signature.size) &&
           (traits_of(&b->needs) & ~traits_of(&a->needs) & NARROW) &&
           (b->signature.reason == TS_PAST_BOUND || a->needs.strided != b->needs.strided);
}

/* Whether `a` needs a length of some dim along which `b` needs none. */
static bool needs_own_dim(const ts_conditions *a, const ts_conditions *b) {
    bool found = false;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        found = found || (a->over[i] + 1 >= SHORTEST_TRIGGER && b->over[i] == 0);
    }
    return found;
}

/* Each needs a length of a dim that the other can do without. One defect does that if any long axis
 * will do, but then it starts at about the same volume. An error that needs odd values or a narrow
 * dtype starts at no fixed length, so its lengths say nothing. Nor do they under a layout, whose
 * gaps make a small tensor span as much memory as a large one. */
static bool have_independent_triggers(const ts_bucket *a, const ts_bucket *b) {
    return !((traits_of(&a->needs) | traits_of(&b->needs)) & (VALUES | NARROW | LAID_OUT)) &&
           needs_own_dim(&a->needs, &b->needs) && needs_own_dim(&b->needs, &a->needs) &&
           (needs_larger_case(a, b) || needs_larger_case(b, a));
}

static bool stands_apart(const ts_op *op, const ts_bucket *a, const ts_bucket *b) {
    bool is_rounding = traits_of(&a->needs) & traits_of(&b->needs) & NARROW;
    return a->signature.verdict == TS_BUG && !have_one_threshold(a, b) &&
           (is_graver_fault(op, a, b) || is_more_than_rounding(a, b) ||
            (!is_rounding && is_longer_fault(a, b)));
}

bool ts_buckets_are_one(const ts_op *op, const ts_bucket *a, const ts_bucket *b) {
    if (!ts_signatures_are_akin(&a->signature, &b->signature)) {
        return false;
    }
    if (ts_signature_says_all(&a->signature)) {
        return true;
    }
    if (a->signature.verdict == TS_BUG && !(a->reach & b->reach)) {
        return false;
    }
    if (a->is_erratic || b->is_erratic) {
        return a->is_erratic && b->is_erratic;
    }
    if (stands_apart(op, a, b) || stands_apart(op, b, a) ||
        (have_independent_triggers(a, b) && !have_one_threshold(a, b))) {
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
        a->signature.reason == b->signature.reason || same_setting || (of_a & of_b & LAID_OUT);
    bool is_alike = (same_path && same_sign) || have_one_threshold(a, b);
    return (same_size || is_rounding) && (of_a == of_b || (nested && is_alike));
}
