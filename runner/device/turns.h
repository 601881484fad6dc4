/* A process's jobs take turns at the judge's private memory on the card. A few cases at a time keep
 * the card busy, and more would only fill it. */
#ifndef TS_RUNNER_DEVICE_TURNS_H
#define TS_RUNNER_DEVICE_TURNS_H

#include "core/memory.h"

/* Waits for a turn. Returns the list of blocks that an earlier turn left, which may be empty. */
ts_buffer ts_turn_take(void);
void ts_turn_end(ts_buffer blocks);

/* Hands over a list that no turn is using, or an empty one. That is only if no turn has ended in so
 * many seconds. */
ts_buffer ts_turn_take_idle(double seconds);

#endif
