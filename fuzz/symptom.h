/* How a trial failed, or how near it came to failing. Each lineup here has one kernel. */
#ifndef TS_FUZZ_SYMPTOM_H
#define TS_FUZZ_SYMPTOM_H

#include "fuzz/specimen.h"
#include "sweep/trial.h"

enum {
    TS_NO_RULE = -1,
    TS_NOTE_SIZE = 400,
    TS_MESSAGE_SIZE = 2048 /* which holds a traceback */
};

/* What shrinking must keep. */
typedef struct ts_symptom {
    /* bug, crash, timeout or error; or TS_OK, where only a rule is broken. */
    ts_verdict verdict;
    ts_reason reason; /* for a rule alone: TS_MISPLACED_NONFINITE if no tolerance could pass */
    int rule;         /* the first that is broken, or TS_NO_RULE */
    int output;       /* the one that the reason and the rule are of */
    unsigned outputs; /* a bit for each that fails */
    uint64_t wording; /* a hash of an error's message, without its numbers */
    double size;      /* of the error in `output`, for a `bug`: see severity.h */
} ts_symptom;

/* Whether the trial fails. Its `output` is not among `shunned`, if it can be helped, and is then
 * the one with the largest error. */
bool ts_symptom_read(const ts_lineup *lineup, const ts_trial *trial, unsigned shunned,
                     ts_arena *arena, ts_symptom *symptom);

/* Whether the trial fails in this way. If so, `outputs` gets those that fail. */
bool ts_symptom_recurs(const ts_lineup *lineup, const ts_trial *trial, const ts_symptom *symptom,
                       unsigned *outputs);

/* Whether two failures are of one sort: wrong values, stray writes, crashes, the same rule... */
bool ts_symptoms_are_akin(const ts_symptom *a, const ts_symptom *b);

/* A broken rule is the user's one problem however it is reached, and an error names its cause. */
static inline bool ts_symptom_says_all(const ts_symptom *symptom) {
    return symptom->verdict == TS_OK || symptom->verdict == TS_ERROR;
}

/* Whether it costs the worker its life. */
static inline bool ts_symptom_is_fatal(const ts_symptom *symptom) {
    return symptom->verdict == TS_CRASH || symptom->verdict == TS_TIMEOUT;
}

/* Whether the kernel wrote where it must not, so that no element of an output shows it. */
static inline bool ts_symptom_strays(const ts_symptom *symptom) {
    return symptom->reason == TS_WROTE_OUTSIDE || symptom->reason == TS_CHANGED_INPUT;
}

/* The error that a settled rule on single elements allows beside an expected value. */
double ts_allowance(const ts_rule *rule, double expected);

/* What climbing raises: the share of its allowance that a passing trial used. It is of the rules in
 * `open_rules`, a bit each, or of the verdict if there are none. */
double ts_margin(const ts_lineup *lineup, const ts_trial *trial, unsigned open_rules);

/* Who must mend a broken rule. */
typedef enum ts_blame {
    TS_BLAME_KERNEL,
    TS_BLAME_TOLERANCE,
    TS_BLAME_BASELINE, /* the kernel in `against` has the bug */
    TS_BLAME_UNDECIDED,
    TS_BLAME_COUNT
} ts_blame;

extern const ts_term ts_blames[TS_BLAME_COUNT];

/* One failure as it was seen. The kernel's outputs, dense, follow it in memory. */
typedef struct ts_sighting {
    _Alignas(16) ts_specimen specimen;
    ts_symptom symptom;
    ts_verdict verdict; /* the kernel's own, which may be `ok` where a rule is broken */
    ts_blame blame;
    ts_precision precision;

    /* The worst element of the symptom's output. `index` is -1 where there is none. */
    int64_t index;
    double actual, expected;
    double allowed; /* the largest |actual - expected| that passes; NAN if no one element decides */

    char message[TS_MESSAGE_SIZE];
    char excuse[TS_NOTE_SIZE]; /* an undeclared precision that would make it right */

    bool has_predecessor;
    ts_specimen predecessor; /* the case that the worker ran before it */
    int64_t found_after;     /* cases of its lane, itself included */
    bool is_audit;           /* a known cause could account for it */

    int output_dtypes[TS_MAX_OUTPUTS]; /* TS_DEFAULT_DTYPE for one that was not given */
    size_t size;                       /* with the outputs */
} ts_sighting;

/* Appends a sighting of the trial to `to`, and returns it. */
ts_sighting *ts_sighting_add(const ts_lineup *lineup, const ts_trial *trial,
                             const ts_specimen *specimen, const ts_symptom *symptom,
                             ts_arena *arena, ts_buffer *to);

/* Views of the outputs that follow it. `problem` is its specimen's. */
void ts_sighting_outputs(const ts_sighting *sighting, const ts_problem *problem,
                         ts_tensor *outputs);

/* After a journey between ranks, or through a file. */
void ts_sighting_bind(ts_sighting *sighting, const ts_op *op);

#endif
