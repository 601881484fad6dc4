/* Where a job's time goes. Each thread is in one phase at a time, and keeps its own totals. */
#ifndef TS_RUNNER_PHASE_TIMER_H
#define TS_RUNNER_PHASE_TIMER_H

typedef enum ts_phase {
    TS_PHASE_INPUTS, /* drawing, filling and deriving */
    TS_PHASE_REFERENCE,
    TS_PHASE_KERNEL, /* with the copies, the round trip and the memory checks */
    TS_PHASE_MEASURE,
    TS_PHASE_VERDICT,
    TS_PHASE_RECORD, /* hashing the inputs, and packing */
    TS_PHASE_COUNT,
    TS_PHASE_IDLE = TS_PHASE_COUNT
} ts_phase;

extern const char *const ts_phase_names[TS_PHASE_COUNT];

/* Returns the phase that it leaves. */
ts_phase ts_phase_enter(ts_phase phase);

/* Moves this thread's totals, in seconds on the clock, to the caller, and leaves it idle. */
void ts_phase_take(double seconds[TS_PHASE_COUNT]);

#endif
