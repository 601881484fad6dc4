/* All that a run of pytest says about its assertions. Memory does not grow with the trials, but
 * for one number each. docs/pytest-reference.md defines the states and the promise. */
#ifndef TS_ANALYSIS_ASSERTIONS_STUDY_H
#define TS_ANALYSIS_ASSERTIONS_STUDY_H

#include "analysis/assertions/assertion.h"
#include "analysis/store/run_file.h"

#define TS_USUAL_SUITE_RATE 0.01
#define TS_USUAL_HEADROOM 2.0

typedef struct ts_study_request {
    double rate; /* of runs of the whole suite; NAN for the usual, or the least that is supported */
    double confidence;
    double headroom;
} ts_study_request;

/* A change of one number in the source. */
typedef struct ts_edit {
    const ts_number_place *place;
    double value;
} ts_edit;

typedef struct ts_study {
    ts_run_file *run;
    ts_arena *arena;
    json_t *config, *descriptions;
    int count;
    ts_assertion *assertions; /* by the manifest's rows */
    int64_t trials;           /* on all devices, without trial 0 */

    ts_study_request request;
    double rate;           /* that the advice keeps to; NAN if there is no advice */
    double supported_rate; /* the same, even where that is too weak to give advice at */
    double headroom;       /* that all the advice has: the request's, or a little less */
    int64_t trials_needed; /* for the rate that was asked for, if it is not kept; otherwise 0 */
    int64_t tail_trials;   /* that have weakened the promise */
    ts_buffer edits;       /* of ts_edit */
} ts_study;

static inline double ts_wanted_suite_rate(const ts_study *study) {
    return isnan(study->request.rate) ? TS_USUAL_SUITE_RATE : study->request.rate;
}

/* Counts the trials, and gives each assertion its state. Close the study even if this fails. */
bool ts_study_open(ts_study *study, ts_run_file *run, ts_arena *arena, ts_error *error);
void ts_study_close(ts_study *study);

/* The command that runs an assertion's test with the seeds of one trial. */
const char *ts_study_replay(const ts_study *study, const ts_assertion *assertion, int64_t trial);

/* A sentence on the trials that the run lacks, or NULL. */
const char *ts_study_gaps(const ts_study *study);

/* "seeded" or "unseeded" if the test's file draws random numbers when it is imported; or NULL. */
const char *ts_import_draws(const ts_assertion *assertion);

/* The assertions that are listed, by file, line and test. The last pointer is NULL. */
ts_assertion **ts_study_in_order(const ts_study *study);

#endif
