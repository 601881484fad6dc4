/* How a trial failed, or how near it came to failing. Each kernel set here has one kernel. */
#ifndef TS_FUZZ_SEARCH_SIGNATURE_H
#define TS_FUZZ_SEARCH_SIGNATURE_H

#include "fuzz/search/candidate.h"
#include "runner/pool/trial.h"

enum {
    TS_NO_RULE = -1,
    TS_NOTE_SIZE = 400,
    TS_MESSAGE_SIZE = 2048 /* which holds a traceback */
};

/* What shrinking must keep. */
typedef struct ts_signature {
    /* bug, crash, timeout or error; or TS_OK, where only a rule is broken. */
    ts_verdict verdict;
    ts_reason reason; /* for a rule alone: TS_MISPLACED_NONFINITE if no tolerance could pass */
    int rule;         /* the first that is broken, or TS_NO_RULE */
    int output;       /* the one that the reason and the rule are of */
    unsigned outputs; /* a bit for each that fails */
    uint64_t wording; /* a hash of an error's message, without its numbers */
    double size;      /* of the error in `output`, for a `bug`: see severity.h */
} ts_signature;

/* Whether the trial fails. Its `output` is not among `shunned`, if it can be helped, and is then
 * the one with the largest error. */
bool ts_signature_read(const ts_kernel_set *kernel_set, const ts_trial *trial, unsigned shunned,
                       ts_arena *arena, ts_signature *signature);

/* Whether the trial fails in this way. If so, `outputs` gets those that fail. */
bool ts_signature_recurs(const ts_kernel_set *kernel_set, const ts_trial *trial,
                         const ts_signature *signature, unsigned *outputs);

/* Whether two failures are of one sort: wrong values, stray writes, crashes, the same rule... */
bool ts_signatures_are_akin(const ts_signature *a, const ts_signature *b);

/* Whether akin signatures are one finding, whatever their conditions. A broken rule is one problem
 * however it is reached, and an error's message names its cause. */
static inline bool ts_signature_says_all(const ts_signature *signature) {
    return signature->verdict == TS_OK || signature->verdict == TS_ERROR;
}

/* Whether the failure ends the worker process. */
static inline bool ts_signature_is_fatal(const ts_signature *signature) {
    return ts_verdict_is_fatal(signature->verdict);
}

/* Whether the kernel wrote where it must not, so that no element of an output shows it. */
static inline bool ts_signature_strays(const ts_signature *signature) {
    return signature->reason == TS_WROTE_OUTSIDE || signature->reason == TS_CHANGED_INPUT;
}

/* What climbing raises: the share of its allowance that a passing trial used. It is of the rules in
 * `open_rules`, a bit each, or of the verdict if there are none. */
double ts_margin(const ts_kernel_set *kernel_set, const ts_trial *trial, unsigned open_rules);

/* Who must fix a broken rule. */
typedef enum ts_blame {
    TS_BLAME_KERNEL,
    TS_BLAME_TOLERANCE,
    TS_BLAME_BASELINE, /* the kernel in `against` has the bug */
    TS_BLAME_UNDECIDED,
    TS_BLAME_COUNT
} ts_blame;

extern const ts_term ts_blames[TS_BLAME_COUNT];

/* One failure as it was seen. The kernel's outputs, dense, follow it in memory. */
typedef struct ts_failure {
    _Alignas(16) ts_fuzz_case fuzz_case;
    ts_signature signature;
    ts_verdict verdict; /* the kernel's own, which may be `ok` where a rule is broken */
    ts_blame blame;
    ts_precision precision;

    /* The worst element of the signature's output. `index` is -1 where there is none. */
    int64_t index;
    double actual, expected;
    double allowed; /* the largest |actual - expected| that passes; NAN if no one element decides */

    char message[TS_MESSAGE_SIZE];
    char undeclared[TS_NOTE_SIZE]; /* an undeclared precision that would make it right */

    bool has_predecessor;
    ts_fuzz_case predecessor; /* the case that the worker ran before it */
    int64_t found_after;      /* how many cases its target had run, this one included */
    bool is_recheck; /* a known bucket seems to account for it, and triage will test that */

    /* Without their names and data. Only these tell the shapes that a traced reference gave. */
    ts_tensor outputs[TS_MAX_OUTPUTS];
    size_t size; /* with the outputs */
} ts_failure;

/* Records how the trial failed at the end of `to`, and returns the record. */
ts_failure *ts_failure_add(const ts_kernel_set *kernel_set, const ts_trial *trial,
                           const ts_fuzz_case *fuzz_case, const ts_signature *signature,
                           ts_arena *arena, ts_buffer *to);

/* Views of the outputs that follow it. `problem` is its fuzz case's. */
void ts_failure_outputs(const ts_failure *failure, const ts_problem *problem, ts_tensor *outputs);

/* Restores the pointers to the op, after the failure came from another rank or from a file. */
void ts_failure_bind(ts_failure *failure, const ts_op *op);

#endif
