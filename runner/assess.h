/* From what a kernel returned in a trial to its results. */
#ifndef TS_RUNNER_ASSESS_H
#define TS_RUNNER_ASSESS_H

#include "runner/pool/trial.h"

/* Measures and judges an outcome's outputs, wherever they came from. `kernel` only labels the
 * results. Where `against` is a kernel and the trial has no baseline yet, this is the baseline. */
void ts_assess(const ts_kernel_set *kernel_set, const ts_trial *trial, int kernel,
               ts_outcome *outcome, ts_arena *arena);

/* Judging a custom op calls its reference. This fails if such a call was cancelled or could not be
 * made, in which case the verdicts must not be kept. */
bool ts_trial_is_sound(const ts_trial *trial, ts_error *error);

/* The outcome's result for one of the op's outputs, or NULL. */
const ts_result *ts_outcome_result(const ts_outcome *outcome, int output);

/* The trial's record, but for its suite, index and origin. */
ts_record ts_trial_record(const ts_kernel_set *kernel_set, const ts_trial *trial, ts_arena *arena);

/* The same, but for the input hash and the quantisation error too. It reads no tensor. */
ts_record ts_record_of_outcomes(const ts_kernel_set *kernel_set, const ts_trial *trial,
                                ts_arena *arena);

/* Why the user's reference gave no answer for the trial, or NULL. */
const char *ts_trial_declined(const ts_trial *trial);

#endif
