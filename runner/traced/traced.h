/* An error bound that Python works out through the graph of a PyTorch reference. The judge asks
 * for the elements that it needs, as it asks a built-in op. python/tolsweep/functions/solved.py
 * answers, in a worker or in the caller's own process. */
#ifndef TS_RUNNER_TRACED_TRACED_H
#define TS_RUNNER_TRACED_TRACED_H

#include "analysis/store/manifest.h"
#include "core/json.h"
#include "kernels/ops/error_bound.h"
#include "runner/pool/trial.h"

enum {
    TS_TRACED_TEXT = 16 << 10 /* the room for an answer that is JSON */
};

typedef struct ts_question {
    json_t *request; /* whoever asks it frees it */
    const void *payload;
    size_t payload_size, answer_size;
} ts_question;

/* What the ts_reference of a traced op keeps. */
typedef struct ts_traced {
    /* The answer is in the arena. NULL means that `breakdown` has been set. */
    void *(*ask)(const struct ts_traced *traced, ts_question question, ts_arena *arena);
    void *context;
    const char *declined; /* why there is no reference, or NULL */
    bool is_estimated;    /* some step of the reference has no rule */
    ts_error *breakdown;  /* has a fault once a question could not be answered */
} ts_traced;

ts_bound_fn ts_traced_bound;

/* NULL for a trial whose reference is not traced. */
static inline const ts_traced *ts_traced_of(const ts_trial *trial) {
    return trial->reference.estimate == ts_traced_bound ? trial->reference.kept : NULL;
}

/* Sentences on one output's verdict: steps that have no rule, where its bound was lost, and, if
 * `explains`, the changed step that gives a wrong output. */
ts_words ts_traced_remarks(const ts_trial *trial, const ts_outcome *outcome, int output,
                           bool explains, ts_arena *arena);

#endif
