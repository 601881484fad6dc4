/* The study of one sighting, on a job: shrinks it, finds what it needs, says whether it is a known
 * defect, and if not, how well it repeats in a fresh worker. */
#ifndef TS_FUZZ_STUDY_H
#define TS_FUZZ_STUDY_H

#include "fuzz/search.h"

typedef struct ts_study_order {
    ts_sighting sighting; /* without its outputs */
    double seconds;
} ts_study_order;

typedef struct ts_reruns {
    int runs, failures;             /* in one fresh worker; no runs where time ran out first */
    bool at_first_call;             /* of that worker */
    int runs_after, failures_after; /* each straight after its predecessor, in another */
} ts_reruns;

/* The shrunk sighting follows it in memory, unless the failure was never seen again. */
typedef struct ts_study_report {
    _Alignas(16) ts_cause cause; /* its `finding` is 0 for a new one */
    bool is_better;              /* than the case of the finding that it belongs to */
    ts_reruns repeats;
    bool was_cut_short; /* by a signal, so that the next run must study it again */
    double work, seconds;
} ts_study_report;

/* Calls `send` with the report as soon as the case is shrunk, and leaves the last in `report`. */
bool ts_study(const ts_bench *bench, const ts_study_order *order,
              void (*send)(ts_job *job, const ts_buffer *report), ts_buffer *report,
              ts_error *error);

#endif
