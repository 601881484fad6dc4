/* Counts of verdicts, each with the case that best shows it. */
#ifndef TS_ANALYSIS_SUMMARY_VERDICT_COUNT_H
#define TS_ANALYSIS_SUMMARY_VERDICT_COUNT_H

#include "analysis/store/run_file.h"

/* Enough to describe one result, and to replay its case. */
typedef struct ts_example {
    bool present;
    int suite, kernel, output;
    int64_t index;
    ts_dtype dtype; /* the case's */
    ts_verdict verdict;
    ts_reason reason;
    unsigned flags;
    double score, max_abs_err;
    const char *message; /* or NULL */
} ts_example;

/* Gives the command that replays an example, with a rule or NULL. Only a caller that can draw cases
 * knows it; the line is NULL when even that cannot. */
typedef struct ts_replayer {
    const char *(*line)(void *context, const ts_example *example, const ts_rule *rule);
    void *context;
} ts_replayer;

typedef struct ts_verdict_count {
    int64_t cases;
    int64_t counts[TS_VERDICT_COUNT];
    ts_example worst[TS_VERDICT_COUNT];   /* by score; none for `ok` */
    uint64_t *settings[TS_VERDICT_COUNT]; /* a bit for each that those cases have */
    int64_t reasons[TS_REASON_COUNT];     /* the cases that each accounts for */
    ts_example worst_by_reason[TS_REASON_COUNT];
    unsigned outputs[TS_VERDICT_COUNT]; /* a bit for each output that gave a case that verdict */
    int64_t wrong_baselines;            /* cases in which the `against` kernel has a bug */
    ts_example wrong_baseline;          /* the first */
} ts_verdict_count;

/* What a walk must read for these. */
enum {
    TS_EXAMPLE_PARTS = TS_PART_JUDGEMENT | TS_PART_ERRORS
};

ts_example ts_example_of(const ts_record *record, const ts_result *result, ts_arena *arena);

void ts_verdict_count_add(ts_verdict_count *verdicts, const ts_record *record,
                          const ts_result *result, ts_arena *arena);

/* The result that gives an answer its verdict. An output that a kernel leaves out does not. */
const ts_result *ts_answer_worst(ts_answer answer);

/* Whether some of the cases have this verdict for this reason. */
static inline bool ts_has_reason(const ts_verdict_count *verdicts, ts_verdict verdict,
                                 ts_reason reason) {
    return verdicts->reasons[reason] > 0 && verdicts->worst_by_reason[reason].verdict == verdict;
}

int64_t ts_measured_count(const ts_verdict_count *verdicts);
int64_t ts_finding_count(const ts_verdict_count *verdicts, bool strict);

#endif
