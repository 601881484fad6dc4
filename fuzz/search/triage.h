/* The triage of one failure, on a job: shrinks it, finds its conditions, says whether it is a known
 * defect, and if not, how well it repeats in a fresh worker. */
#ifndef TS_FUZZ_SEARCH_TRIAGE_H
#define TS_FUZZ_SEARCH_TRIAGE_H

#include "fuzz/search/round.h"

typedef struct ts_triage_task {
    ts_failure failure; /* without its outputs */
    double seconds;
} ts_triage_task;

typedef struct ts_reruns {
    int runs, failures;             /* in one fresh worker; no runs where time ran out first */
    bool at_first_call;             /* of that worker */
    int runs_after, failures_after; /* each straight after its predecessor, in another */
} ts_reruns;

/* The shrunk failure follows it in memory, unless the failure was never seen again. */
typedef struct ts_triage_report {
    _Alignas(16) ts_bucket bucket; /* its `finding` is 0 for a new one */
    bool is_better;                /* its case should replace that of the finding that it joins */
    ts_reruns repeats;
    bool was_cut_short; /* a signal stopped it, so the next run must triage it again */
    double work, seconds;
} ts_triage_report;

/* Calls `send` with the report as soon as the case is shrunk, and leaves the last in `report`. */
bool ts_triage(const ts_task_context *context, const ts_triage_task *task,
               void (*send)(ts_job *job, const ts_buffer *report), ts_buffer *report,
               ts_error *error);

#endif
