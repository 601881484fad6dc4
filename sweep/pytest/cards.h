/* Which of a node's cards a rank's tests should see. It does not start CUDA. */
#ifndef TS_SWEEP_PYTEST_CARDS_H
#define TS_SWEEP_PYTEST_CARDS_H

#include "core/text.h"

/* Those that this process may use, as CUDA_VISIBLE_DEVICES names them. */
ts_names ts_visible_cards(ts_arena *arena);

/* The value of that variable for this rank's workers, or NULL to leave it. A rank that has its node
 * to itself keeps all the cards, since its tests may want several. */
const char *ts_own_card(ts_names cards);

#endif
