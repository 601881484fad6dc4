/* A bucket is a shrunk failure's signature and its conditions: what its trigger needs, found by
 * taking each thing away from the shrunk case. The conditions say in words when the fault shows,
 * tell which later failures the bucket accounts for, and decide whether two buckets share a
 * finding. */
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
    unsigned options;       /* that cannot be at their default */
    unsigned parted;        /* dims that must differ from those that they follow */
    unsigned spared_dtypes; /* storage dtypes in which it does not fail */
    bool mixed_dtypes;
    bool very_values;          /* it needs these very values: no other seed shows it */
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
    int finding;     /* the number of the finding that it belongs to */
    bool is_first;   /* the finding's case is this bucket's */
} ts_bucket;

/* A condition that the predicate's budget leaves untested is not claimed. */
ts_conditions ts_conditions_find(ts_predicate *predicate, const ts_fuzz_case *fuzz_case);

bool ts_conditions_equal(const ts_conditions *a, const ts_conditions *b);

/* `problem` is the fuzz case's. */
bool ts_conditions_are_met(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                           const ts_problem *problem);

/* "only when dy is not contiguous, and cols is over 16", or "" if nothing is needed. */
void ts_conditions_print(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                         ts_buffer *text);

/* Whether a failure looks like more of a known bucket. */
bool ts_bucket_accounts_for(const ts_bucket *bucket, const ts_signature *signature,
                            const ts_fuzz_case *fuzz_case, const ts_problem *problem);

/* Whether two shrunk failures count as one defect. */
bool ts_buckets_are_one(const ts_op *op, const ts_bucket *a, const ts_bucket *b);

#endif
