/* One call of a kernel on a case that lies on the card. Private to this folder. */
#ifndef TS_RUNNER_CARD_CALL_H
#define TS_RUNNER_CARD_CALL_H

#include "runner/card/case.h"
#include "runner/pool/pool.h"

typedef struct ts_card_call {
    /* From the caller. */
    ts_card_case *c;
    const ts_kernel_set *kernel_set;
    const ts_trial *trial;
    int row;     /* of the kernel, in the kernel set */
    int poison;  /* for the outputs, and for what the kernel allocates */
    bool checks; /* the card must show that it would see a stray write */

    /* From ts_card_call_kernel. */
    ts_open_kernel *kernel;
    ts_resident resident;
    char *tensors;  /* the kernel's memory */
    char *pristine; /* the judge's copy of that, from before the call */
    ts_outcome outcome;
    bool is_blind;    /* under `checks`, it missed that stray write */
    bool is_measured; /* the outcome has results, though perhaps no verdict */
    bool is_settled;  /* the outcome is complete, and the CPU need not see the tensors */
} ts_card_call;

/* Returns false where the work cannot go on. */
bool ts_card_call_kernel(ts_card_call *call, ts_pool *pool, ts_error *error);

/* Brings the tensors of a call that is not settled, or that is measured, to the host, and fills an
 * outcome's fields "from the call". The trial must have its inputs by now. */
void ts_card_call_fetch(const ts_card_call *call, ts_outcome *outcome);

#endif
