/* What a failure's trigger needs, found by taking each thing away from its shrunk case. Needs say
 * in words when the fault shows, tell later failures that it accounts for from those that it does
 * not, and decide whether two findings are one. */
#ifndef TS_FUZZ_SEARCH_BUCKET_H
#define TS_FUZZ_SEARCH_BUCKET_H

#include "fuzz/search/still_fails.h"

/* Each set has a bit for each input, option, dim or dtype. */
typedef struct ts_conditions {
    unsigned strided;
    unsigned permuted;  /* strided inputs whose axes must be in another order: gaps will not do */
    unsigned broadcast; /* and those that must have a stride of 0 */
    unsigned misaligned;
    unsigned nonfinite;
    unsigned unusual; /* inputs whose values cannot be unit normals */
    unsigned present;
    unsigned absent;
    unsigned options; /* that cannot be at their default */
    unsigned parted;  /* dims that must differ from those that they follow */
    unsigned spared_dtypes;
    bool mixed_dtypes;
    bool very_values;          /* no other seed shows it */
    int64_t over[TS_MAX_DIMS]; /* a length at which it does not fail, or 0 */
    int64_t only[TS_MAX_DIMS]; /* the one length near which it fails, or 0 */
    ts_setting setting;        /* the parameters that no other value will do for */
} ts_conditions;

typedef struct ts_bucket {
    /* Its `outputs` are those that fail in the shrunk case. Its `size` is that case's, and at least
     * one rounding. */
    ts_signature signature;
    unsigned reach; /* the outputs that also failed in larger cases of the same layout */
    ts_conditions needs;
    int64_t elements;
    bool is_erratic; /* the same call does not always fail, so its needs are not known */
    int finding;     /* the number of the one that it belongs to */
    bool is_first;   /* of that finding's causes: the one that its case shows */
} ts_bucket;

/* What the budget did not reach is not claimed. */
ts_conditions ts_conditions_find(ts_probe *probe, const ts_fuzz_case *fuzz_case);

bool ts_conditions_equal(const ts_conditions *a, const ts_conditions *b);

/* `problem` is the fuzz case's. */
bool ts_conditions_are_met(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                           const ts_problem *problem);

/* "only when dy is not contiguous, and cols is over 16", or "" if nothing is needed. */
void ts_conditions_print(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                         ts_buffer *text);

/* Whether a failure looks like more of a known cause. */
bool ts_bucket_accounts_for(const ts_bucket *cause, const ts_signature *signature,
                            const ts_fuzz_case *fuzz_case, const ts_problem *problem);

/* Whether two shrunk failures count as one defect. */
bool ts_buckets_are_one(const ts_op *op, const ts_bucket *a, const ts_bucket *b);

#endif
