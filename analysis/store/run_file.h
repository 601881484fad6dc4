/* A run as analysis sees it, whether it is finished (run.h5), or in progress or killed (its
 * journal). */
#ifndef TS_ANALYSIS_STORE_RUN_FILE_H
#define TS_ANALYSIS_STORE_RUN_FILE_H

#include "analysis/store/journal.h"
#include "analysis/store/store.h"

/* How much of a suite the last walk met. */
typedef struct ts_holding {
    int64_t held;
    /* Cases 0 .. unbroken - 1 are all there. Only they are fair draws: past a gap, the cases that
     * are present are those that finished first. */
    int64_t unbroken;
} ts_holding;

/* Narrows a walk. Each is NULL for all. */
typedef struct ts_selection {
    const char *suite, *kernel, *dtype;
} ts_selection;

typedef struct ts_run_file {
    const char *path;
    const ts_manifest *manifest;
    ts_holding *coverage; /* for each suite */
    ts_store_reader *store;
    ts_journal *journal;         /* NULL unless the run is in progress or was killed */
    const char *ignored_journal; /* a sentence on one that belongs to another run, or NULL */

    /* What is selected: -1 for all. */
    int suite, dtype;
    int *kernel; /* for each suite; its kernel count when it lacks that kernel */
} ts_run_file;

/* Whether the path names an HDF5 file or has a journal, as opposed to a config. */
bool ts_is_run_file(const char *path, ts_arena *arena);

/* Close it whether or not this succeeds. */
bool ts_run_file_open(const char *path, ts_selection selection, ts_arena *arena, ts_run_file *run,
                      ts_error *error);
void ts_run_file_close(ts_run_file *run);

/* Visits the selected records, with at least these TS_PART_ bits filled in. */
bool ts_run_file_walk(ts_run_file *run, unsigned parts, ts_record_visitor visit, void *context,
                      ts_error *error);

/* For a visitor that needs more parts of only some records. */
void ts_run_file_fill(const ts_run_file *run, unsigned parts);

bool ts_run_file_selects(const ts_run_file *run, int suite);

/* For a visitor: whether its record may count toward a statement about fresh cases. */
static inline bool ts_is_fair_draw(const ts_run_file *run, const ts_record *record) {
    return record->index < run->coverage[record->suite].unbroken;
}

/* After a walk: a sentence on what is missing from the run, or NULL when it is whole. */
const char *ts_run_file_gaps(const ts_run_file *run, ts_arena *arena);

/* One kernel's results on one case. */
typedef struct ts_answer {
    int kernel;
    int count;
    const ts_result *results;
} ts_answer;

/* Steps through a record's answers. Start from a zeroed one. */
static inline bool ts_next_answer(const ts_record *record, ts_answer *answer) {
    int first = answer->results ? (int)(answer->results - record->results) + answer->count : 0;
    if (first == record->result_count) {
        return false;
    }
    *answer = (ts_answer){record->results[first].kernel, 0, &record->results[first]};
    while (first + answer->count < record->result_count &&
           answer->results[answer->count].kernel == answer->kernel) {
        answer->count++;
    }
    return true;
}

/* Whether a test that compares with `against` would count this result, as a pass or a failure. */
static inline bool ts_result_is_compared(const ts_result *result) {
    return result->verdict != TS_UNSUPPORTED &&
           !(ts_verdict_is_measured(result->verdict) && (result->flags & TS_NO_COMPARISON));
}

/* Whether a compared result fails one of its suite's rules. With no output it fails them all. */
static inline bool ts_result_fails_rule(const ts_result *result, int rule) {
    return !ts_verdict_is_measured(result->verdict) || !result->rules[rule].pass;
}

/* Numbers the distinct devices: a row for each origin. Returns their names. */
ts_words ts_manifest_devices(const ts_manifest *manifest, ts_arena *arena, int **device_of_origin);

#endif
