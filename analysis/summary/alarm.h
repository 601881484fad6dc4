/* The findings and suspects of a run, each as the sentences that lead an answer. */
#ifndef TS_ANALYSIS_SUMMARY_ALARM_H
#define TS_ANALYSIS_SUMMARY_ALARM_H

#include "analysis/summary/phrase.h"

/* A verdict other than `ok` in a group of cases. */
typedef struct ts_alarm {
    ts_verdict verdict;
    const ts_verdict_count *counts;
    const char *sentence; /* on one line, so without the traceback of its worst case */
} ts_alarm;

typedef struct ts_alarms {
    int count;
    ts_alarm *items;
} ts_alarms;

/* Findings and suspects, the gravest first, and then by sigma. `labels` name the groups. */
ts_alarms ts_alarms_of(const ts_manifest *manifest, const ts_verdict_count *const *groups,
                       const char *const *labels, int count, ts_arena *arena);

#endif
