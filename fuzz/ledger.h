/* All that rank 0 knows of a search: each lane's progress, and the findings. It is what a run
 * saves, and what the same command goes on from. */
#ifndef TS_FUZZ_LEDGER_H
#define TS_FUZZ_LEDGER_H

#include "fuzz/own_files.h"
#include "fuzz/study.h"

/* One kernel of one suite. Each is searched by itself, since what one kernel declines, dies on or
 * nearly fails says nothing of the next. */
typedef struct ts_lane {
    int suite, kernel;
    uint64_t rounds; /* that have been handed out */
    ts_coverage coverage;
    ts_steering steering;
    ts_corpus corpus;
    uint64_t audited[TS_AUDIT_WORDS];
    int64_t studies;
    double study_work, study_seconds;
    int cause_count;
    ts_cause causes[TS_MAX_CAUSES];
} ts_lane;

enum {
    TS_OTHER_TRIGGERS = 4
};

typedef enum ts_stage_of_study {
    TS_SIGHTED,
    TS_SHRUNK
} ts_stage_of_study;

typedef struct ts_finding {
    int number;        /* from 1; it names the files */
    int skipped_names; /* see own_files.h */
    int lane;
    ts_stage_of_study stage;
    bool is_being_studied;
    ts_sighting sighting;   /* without its outputs, which are in its file */
    int64_t first_elements; /* before shrinking */
    int64_t failures;       /* cases that it accounts for */
    ts_reruns repeats;
    char needs[TS_NOTE_SIZE];
    char other_triggers[TS_OTHER_TRIGGERS][TS_NOTE_SIZE]; /* the needs of its duplicates */
} ts_finding;

typedef struct ts_ledger {
    const ts_config *config;
    int lane_count;
    ts_lane *lanes;
    ts_buffer findings; /* of ts_finding, oldest first */
} ts_ledger;

ts_ledger ts_ledger_start(const ts_config *config, ts_arena *arena);
void ts_ledger_free(ts_ledger *ledger);

/* After its lanes and findings were read from a file. */
void ts_ledger_bind(ts_ledger *ledger);

static inline int ts_ledger_length(const ts_ledger *ledger) {
    return (int)TS_LENGTH(&ledger->findings, ts_finding);
}

static inline ts_finding *ts_finding_at(const ts_ledger *ledger, int index) {
    return &TS_ITEMS(&ledger->findings, ts_finding)[index];
}

static inline const ts_suite *ts_lane_suite(const ts_ledger *ledger, int lane) {
    return &ledger->config->suites[ledger->lanes[lane].suite];
}

static inline const char *ts_lane_kernel(const ts_ledger *ledger, int lane) {
    return ts_lane_suite(ledger, lane)->lineup.kernels[ledger->lanes[lane].kernel];
}

static inline ts_finding_name ts_name_of(const ts_finding *finding) {
    return (ts_finding_name){finding->number, finding->skipped_names};
}

/* An audit is most likely a known defect, so users hear of it only once it proves not to be. */
static inline bool ts_finding_is_listed(const ts_finding *finding) {
    return !finding->sighting.is_audit;
}

int ts_listed_count(const ts_ledger *ledger);

bool ts_finding_is_graver(const ts_finding *a, const ts_finding *b);

/* The gravest first, and ending in NULL. */
const ts_finding **ts_listed_findings(const ts_ledger *ledger, ts_arena *arena);

/* NULL if there is none. Adding or removing a finding moves the others. */
ts_finding *ts_finding_numbered(const ts_ledger *ledger, int number);
ts_finding *ts_ledger_add(ts_ledger *ledger, int lane, const ts_sighting *sighting);
void ts_ledger_remove(ts_ledger *ledger, int number);

/* How many of a lane's findings await their study. With a symptom, only those akin to it. */
int ts_lane_waiting(const ts_ledger *ledger, int lane, const ts_symptom *symptom);

/* The finding that accounts for a sighting, or NULL. */
ts_finding *ts_ledger_explain(const ts_ledger *ledger, int lane, const ts_sighting *sighting);

/* Records a study of finding `number`. `seen` is the shrunk sighting, or NULL. Returns the finding
 * that `seen` is now the case of, or NULL. A duplicate is removed. */
ts_finding *ts_ledger_conclude(ts_ledger *ledger, int number, const ts_study_report *report,
                               const ts_sighting *seen);

/* Of all lanes together, but for `longest` and the suspects, which mean nothing across ops. */
ts_coverage ts_ledger_coverage(const ts_ledger *ledger);

#endif
