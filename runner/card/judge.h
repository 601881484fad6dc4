/* Judges large matrix products and attention on the card that their kernels run on. The card makes
 * the inputs and the reference, checks the memory, measures, and clears outputs that are plainly
 * `ok`. The CPU judges any other output from the same bytes, so the card never gives another
 * verdict. docs/gpus.md has the rules. */
#ifndef TS_RUNNER_CARD_JUDGE_H
#define TS_RUNNER_CARD_JUDGE_H

#include "runner/pool/pool.h"

/* Whether the card could judge a case, at any size. The kernel set must have been prepared. */
bool ts_card_can_judge(ts_pool *pool, const ts_kernel_set *kernel_set, const ts_case *recipe);

/* The fewest multiply-adds for which that is worth it: TOLSWEEP_CARD_WORK, or the default. */
bool ts_card_least_work(double *work, ts_error *error);

typedef struct ts_card_request {
    const ts_kernel_set *kernel_set;
    const ts_case *recipe;
    bool twice;  /* as in ts_trial */
    bool checks; /* the CPU judges it too, even if it is not the first of its kind */
} ts_card_request;

/* Gives the record that ts_trial_record would, and says whether the card cleared every output.
 * Fails if the card and the CPU disagree. */
bool ts_card_judge(ts_pool *pool, const ts_card_request *request, ts_arena *arena,
                   ts_record *record, bool *is_cleared, ts_error *error);

#endif
