/* Answers that are useless, on normal inputs with one long dim. */
#ifndef TS_TESTS_KERNELS_PLANTED_USELESS_H
#define TS_TESTS_KERNELS_PLANTED_USELESS_H

#include "kernels/ops/op.h"

typedef struct useless_tally {
    int64_t one_in; /* the caller sets this, to judge only every so many combinations */
    int64_t offered, outputs;
    int64_t bugs, far_off;
    int64_t next_to_zero; /* the zeros are `ok`, and so they should be */
    int64_t passes;       /* all others */
} useless_tally;

/* Judges all zeros as each output: in each float dtype, under each kind of precision that can be
 * declared, and with each dim that some op reduces in turn this long. It prints each pass. */
bool judge_zeros(const ts_op *op, int64_t length, uint64_t seed, useless_tally *tally,
                 ts_error *error);

#endif
