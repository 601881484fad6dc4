/* Holds what the card has found against what the CPU finds in the same tensors. Private to this
 * folder. Each function returns the name of the first thing that differs, or NULL. */
#ifndef TS_RUNNER_CARD_SELF_CHECK_H
#define TS_RUNNER_CARD_SELF_CHECK_H

#include "runner/card/call.h"

const char *ts_card_case_difference(const ts_card_case *c, uint64_t input_hash,
                                    const ts_trial *on_host);

const char *ts_card_call_difference(const ts_card_call *call, const ts_outcome *on_host);

#endif
