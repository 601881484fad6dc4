/* All that rank 0 knows of a search: each target's progress, and the findings. It is what a run
 * saves, and what the same command goes on from. */
#ifndef TS_FUZZ_SEARCH_SEARCH_STATE_H
#define TS_FUZZ_SEARCH_SEARCH_STATE_H

#include "fuzz/search/own_files.h"
#include "fuzz/search/triage.h"

/* One kernel of one suite. Each is searched by itself, since what one kernel declines, dies on or
 * nearly fails says nothing of the next. */
typedef struct ts_target {
    int suite, kernel;
    uint64_t rounds; /* how many have been handed out */
    ts_coverage coverage;
    ts_steering steering;
    ts_corpus corpus;
    uint64_t rechecked[TS_RECHECK_WORDS];
    int64_t triages;
    double triage_work, triage_seconds;
    int bucket_count;
    ts_bucket buckets[TS_MAX_BUCKETS];
} ts_target;

enum {
    TS_OTHER_TRIGGERS = 4
};

typedef enum ts_stage_of_triage {
    TS_AWAITS_TRIAGE,
    TS_SHRUNK
} ts_stage_of_triage;

/* A shrunk failure that was grouped with a finding, though its conditions differ. Nothing proves
 * that the two have one bucket, so it keeps a case of its own. */
typedef struct ts_trigger {
    char needs[TS_NOTE_SIZE]; /* "" where there is no trigger */
    ts_fuzz_case fuzz_case;
    int rule; /* that the case breaks, or TS_NO_RULE */
} ts_trigger;

typedef struct ts_finding {
    int number;        /* from 1; it names the files */
    int skipped_names; /* see own_files.h */
    int target;
    ts_stage_of_triage stage;
    bool is_being_triaged;
    ts_failure failure;     /* without its outputs, which are in its file */
    int64_t first_elements; /* before shrinking */
    int64_t failures;       /* cases that it accounts for */
    ts_reruns repeats;
    char needs[TS_NOTE_SIZE];
    ts_trigger other_triggers[TS_OTHER_TRIGGERS];
} ts_finding;

typedef struct ts_search_state {
    const ts_config *config;
    int target_count;
    ts_target *targets;
    ts_buffer findings; /* of ts_finding, oldest first */
} ts_search_state;

ts_search_state ts_search_state_start(const ts_config *config, ts_arena *arena);
void ts_search_state_free(ts_search_state *search_state);

/* Restores the pointers to ops, after the targets and findings were read from a file. */
void ts_search_state_bind(ts_search_state *search_state);

static inline int ts_search_state_length(const ts_search_state *search_state) {
    return (int)TS_LENGTH(&search_state->findings, ts_finding);
}

static inline ts_finding *ts_finding_at(const ts_search_state *search_state, int index) {
    return &TS_ITEMS(&search_state->findings, ts_finding)[index];
}

static inline const ts_suite *ts_target_suite(const ts_search_state *search_state, int target) {
    return &search_state->config->suites[search_state->targets[target].suite];
}

static inline const char *ts_target_kernel(const ts_search_state *search_state, int target) {
    return ts_target_suite(search_state, target)
        ->kernel_set.kernels[search_state->targets[target].kernel];
}

static inline ts_finding_name ts_name_of(const ts_finding *finding) {
    return (ts_finding_name){finding->number, finding->skipped_names};
}

static inline int ts_other_trigger_count(const ts_finding *finding) {
    int count = 0;
    while (count < TS_OTHER_TRIGGERS && finding->other_triggers[count].needs[0]) {
        count++;
    }
    return count;
}

/* A recheck is most likely a known defect, so it is listed only once it proves not to be. */
static inline bool ts_finding_is_listed(const ts_finding *finding) {
    return !finding->failure.is_recheck;
}

int ts_listed_count(const ts_search_state *search_state);

bool ts_finding_is_graver(const ts_finding *a, const ts_finding *b);

/* The gravest first, and ending in NULL. */
const ts_finding **ts_listed_findings(const ts_search_state *search_state, ts_arena *arena);

/* NULL if there is none. Adding or removing a finding moves the others. */
ts_finding *ts_finding_numbered(const ts_search_state *search_state, int number);
ts_finding *ts_search_state_add(ts_search_state *search_state, int target,
                                const ts_failure *failure);
void ts_search_state_remove(ts_search_state *search_state, int number);

/* How many of a target's findings await their triage. With a signature, only those akin to it. */
int ts_target_waiting(const ts_search_state *search_state, int target,
                      const ts_signature *signature);

/* The finding that accounts for a failure, or NULL. */
ts_finding *ts_search_state_explain(const ts_search_state *search_state, int target,
                                    const ts_failure *failure);

/* Records a triage of finding `number`. `seen` is the shrunk failure, or NULL. Returns the finding
 * that `seen` is now the case of, or NULL. A duplicate is removed. */
ts_finding *ts_search_state_conclude(ts_search_state *search_state, int number,
                                     const ts_triage_report *report, const ts_failure *seen);

/* The coverage of all targets together. Its `longest` and its suspects mean nothing across ops. */
ts_coverage ts_search_state_coverage(const ts_search_state *search_state);

#endif
