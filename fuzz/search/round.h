/* One round of search, on a job: fresh draws and climbing steps for one target, which is one kernel
 * of one suite. What it finds depends only on its task and on the kernel. */
#ifndef TS_FUZZ_SEARCH_ROUND_H
#define TS_FUZZ_SEARCH_ROUND_H

#include "fuzz/search/corpus.h"
#include "fuzz/search/steer.h"

enum {
    TS_MAX_BUCKETS = 96, /* in one target */
    TS_RECHECK_WORDS = 16,
};

/* What a task on a job works with. */
typedef struct ts_task_context {
    const ts_suite *suite;
    ts_kernel_set kernel_set; /* the suite's, with the target's kernel alone */
    ts_buckets known;         /* the target's buckets so far */
    ts_job *job;
} ts_task_context;

ts_kernel_set ts_target_kernel_set(const ts_suite *suite, int kernel);

typedef struct ts_suspect {
    ts_fuzz_case fuzz_case;
    ts_reason reason; /* TS_NO_REASON where there is none */
    double score;
} ts_suspect;

/* What some rounds covered. Zero-initialise one to start. */
typedef struct ts_coverage {
    int64_t cases;
    int64_t verdicts[TS_VERDICT_COUNT];
    int64_t climbed;  /* cases that were steps of a climb */
    int64_t compared; /* cases with an output that the rules could be tried on */
    int64_t longest[TS_MAX_DIMS];
    double seconds;
    double best_margin;
    char refusal[TS_NOTE_SIZE];          /* why some case was unsupported */
    ts_suspect suspects[TS_MAX_OUTPUTS]; /* the worst of each output */
} ts_coverage;

void ts_coverage_merge(ts_coverage *coverage, const ts_coverage *more);

typedef struct ts_round_task {
    uint64_t seed, stream;
    int64_t cases_before;
    int64_t most_cases;
    int batch;
    double seconds; /* 0 for no limit */
    bool climbs;
    bool stops_early;   /* stop at the first failure that no known bucket accounts for */
    bool wants_recheck; /* report one that a bucket does account for, if its sort is new */
    uint64_t rechecked[TS_RECHECK_WORDS];
    ts_steering steering;
    ts_corpus corpus;
} ts_round_task;

/* Failures follow it in memory. */
typedef struct ts_round_report {
    _Alignas(16) ts_coverage coverage;
    ts_steering steering;
    ts_corpus corpus;
    int64_t hits[TS_MAX_BUCKETS]; /* failures that each known bucket accounted for */
    int recheck_sort;             /* of the failure that is a recheck: a bit of `rechecked` */
} ts_round_report;

/* Appends the report. */
bool ts_search(const ts_task_context *context, const ts_round_task *task, ts_buffer *report,
               ts_error *error);

#endif
