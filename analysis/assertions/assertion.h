/* One assertion of one parametrised test, or the test itself: what its worker said of it, what the
 * trials showed, and what tolerance it should have. */
#ifndef TS_ANALYSIS_ASSERTIONS_ASSERTION_H
#define TS_ANALYSIS_ASSERTIONS_ASSERTION_H

#include "analysis/measure/result.h"
#include "core/json.h"

enum {
    TS_KEPT_TRIALS = 64 /* of each device, from which the shape of a tolerance is chosen */
};

typedef enum ts_form {
    TS_FORM_TEST,  /* its failures are crashes and timeouts */
    TS_FORM_OTHER, /* any failure that we cannot measure, by its line */
    TS_FORM_EXACT, /* of integers */
    TS_FORM_CLOSE, /* |first - second| <= atol + rtol * |second| */
    TS_FORM_UPPER, /* a metric that must stay below a limit */
    TS_FORM_LOWER,
    TS_FORM_COUNT
} ts_form;

typedef enum ts_metric_kind {
    TS_UNKNOWN_METRIC,
    TS_ERROR_METRIC,      /* 0 is exact */
    TS_SIMILARITY_METRIC, /* 1 is exact */
    TS_DECIBEL_METRIC
} ts_metric_kind;

typedef enum ts_kernel_side {
    TS_EITHER_SIDE,
    TS_FIRST_SIDE,
    TS_SECOND_SIDE
} ts_kernel_side;

typedef enum ts_state {
    TS_STATE_SWEPT,
    TS_STATE_CONSTANT,
    TS_STATE_SEED_TIED,
    TS_STATE_LEAKING,
    TS_STATE_EXPECTED_FAILURE,
    TS_STATE_COUNT
} ts_state;

extern const char *const ts_form_names[TS_FORM_COUNT];
extern const char *const ts_state_names[TS_STATE_COUNT];

/* Where the source gives an atol, an rtol or a limit. With no file, the assertion has none. */
typedef struct ts_number_place {
    const char *file;
    int line;
    const char *why_not;   /* it may not be edited; or NULL, and then the rest is set */
    int column, length;    /* in bytes */
    const char *keyword;   /* to add at that column, in place of a default; or NULL */
    const json_t *uses;    /* from the test inward: [this assertion's use, how many there are] */
    const char *serves;    /* the tag of the tests that the number serves */
    int tests;             /* how many have that tag, selected or not */
    const char *name;      /* that stands at that column, in a call; or NULL for a literal */
    const char *condition; /* under which the new number stands for that name; NULL for always */
} ts_number_place;

/* A pair of numbers. A limit is an atol, in the units of ts_error_of_metric. */
typedef struct ts_tolerance {
    double atol, rtol;
} ts_tolerance;

/* What one trial showed. */
typedef struct ts_trial_sample {
    int device;
    int64_t trial;
    int hull_size;
    const ts_point *hull;
    double error; /* the largest; infinite if no tolerance would have passed */
    double share; /* of the tolerance in use */
    double mean_ref, max_ref, max_actual;
} ts_trial_sample;

/* A trial to show. */
typedef struct ts_trial_example {
    bool is_set;
    int device;
    int64_t trial;
    double size; /* of a heavy tail: how many times the usual error */
    const char *message;
} ts_trial_example;

typedef struct ts_assertion {
    const char *test, *file;
    int line;
    const json_t *description;
    ts_form form;
    ts_metric_kind metric;
    ts_kernel_side kernel;
    ts_number_place places[2];  /* of atol and rtol */
    ts_number_place calls[2];   /* where each could be given to this call alone, if it is shared */
    struct ts_assertion *owner; /* its test; of a test, itself */

    /* From the trials. Trial 0 is not among those that are counted. */
    int64_t trials, failures;
    unsigned flags;
    ts_dtype precision;
    bool ran_as_written, failed_as_written, has_power_as_written;
    bool is_vacuous_as_written;
    bool data_varies, tolerance_varies;
    bool is_misread;     /* it passed where our reading of it fails */
    ts_tolerance in_use; /* as the test has it, in the first trial */
    double largest_error, largest_share;
    int64_t nonzero, passed_zeros, passed_flipped; /* trials */
    int64_t skips, passes;                         /* of a test, with trial 0 */
    int measured; /* of a test: how many of its assertions have a tolerance */
    ts_trial_example failure;
    const char *notes; /* of a test: lines that begin "seeds " or "unread " */
    ts_buffer kept;    /* of ts_trial_sample, trial 0 among them */
    int digest_device;
    uint64_t digest;

    ts_state state;
    bool is_flaky, is_vacuous;
    bool is_vacuous_by_seed; /* under its own, but not under nearly all */
    bool is_broken;          /* it fails as written, and in every trial */

    /* From calibrating. */
    ts_trial_example tail;
    bool is_set_at_call[2]; /* so it no longer takes the shared number */
    bool keeps_rtol;        /* which cannot be edited, and need not be */
    double gain;            /* how many times as much the tolerance in use allows as the advice */
    bool has_advice;
    bool stays_vacuous;  /* even with that */
    ts_tolerance advice; /* as the test would have it; if its tolerance varies, a factor */
    const char *why_no_advice, *why_no_edit;
} ts_assertion;

static inline bool ts_has_tolerance(const ts_assertion *assertion) {
    return assertion->form >= TS_FORM_CLOSE;
}

/* Where its new atol (0) or rtol (1) goes. */
static inline const ts_number_place *ts_place_of(const ts_assertion *assertion, int which) {
    return assertion->is_set_at_call[which] ? &assertion->calls[which] : &assertion->places[which];
}

/* The one to show: that of its atol, if it has any. */
static inline const ts_number_place *ts_main_place(const ts_assertion *assertion) {
    return ts_place_of(assertion, assertion->places[0].file ? 0 : 1);
}

/* Equal for two places that are one number. */
const char *ts_place_key(const ts_number_place *place, ts_arena *arena);

/* Whether it is known to compare a result with a reference. */
static inline bool ts_measures_error(const ts_assertion *assertion) {
    return assertion->form == TS_FORM_CLOSE || assertion->metric != TS_UNKNOWN_METRIC;
}

/* A test is listed among the assertions only if it has crashed or hung. */
static inline bool ts_is_listed(const ts_assertion *assertion) {
    return assertion->form == TS_FORM_TEST ? assertion->failures > 0 || assertion->failed_as_written
                                           : assertion->trials > 0 || assertion->ran_as_written;
}

/* Fills all that a description gives but the owner. The description must outlive the assertion. */
void ts_assertion_describe(ts_assertion *assertion, const json_t *description);

/* A metric, or its limit, as an error that is 0 at best. NAN where that has no meaning. */
double ts_error_of_metric(const ts_assertion *assertion, double value);

/* A limit for the test to have, that allows at least this error. NAN if there is none. */
double ts_limit_for_error(const ts_assertion *assertion, double error);

/* Its hull is the result's. */
ts_trial_sample ts_sample_of(const ts_assertion *assertion, const ts_record *record,
                             const ts_result *result);

enum {
    TS_EXPECTS_ZERO = 1,
    TS_ZEROS_PASS = 2,
    TS_FLIPPED_PASSES = 4
};

/* Which wrong kernels would pass a tolerance in that trial. Where the source does not show which
 * side is the kernel's, they must pass as either. */
unsigned ts_wrong_kernels_passing(const ts_assertion *assertion, const ts_trial_sample *sample,
                                  ts_tolerance tolerance);

/* The least relative error in a whole output that a tolerance catches in half the trials, or NAN.
 */
double ts_least_caught(const ts_assertion *assertion, ts_tolerance tolerance);

/* "atol=0.01, rtol=0.001", or "< 0.5". */
const char *ts_show_tolerance(const ts_assertion *assertion, ts_tolerance tolerance,
                              ts_arena *arena);

#endif
