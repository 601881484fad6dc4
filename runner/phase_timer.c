#include "runner/phase_timer.h"

#include "core/system.h"

const char *const ts_phase_names[TS_PHASE_COUNT] = {"inputs",  "reference", "kernel",
                                                    "measure", "verdict",   "record"};

static _Thread_local struct {
    ts_phase current;
    double since;
    double seconds[TS_PHASE_COUNT + 1];
} timer = {TS_PHASE_IDLE};

ts_phase ts_phase_enter(ts_phase phase) {
    ts_phase left = timer.current;
    double now = ts_now();
    timer.seconds[left] += now - timer.since;
    timer.current = phase;
    timer.since = now;
    return left;
}

void ts_phase_take(double seconds[TS_PHASE_COUNT]) {
    ts_phase_enter(TS_PHASE_IDLE);
    for (int phase = 0; phase < TS_PHASE_COUNT; phase++) {
        seconds[phase] = timer.seconds[phase];
        timer.seconds[phase] = 0;
    }
}
