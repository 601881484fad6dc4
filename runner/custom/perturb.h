/* What can be learnt of an op by calling its reference on disturbed inputs. The disturbances are
 * seeded, so a case always gets the same estimate. All results are in the prober's arena. */
#ifndef TS_RUNNER_CUSTOM_PERTURB_H
#define TS_RUNNER_CUSTOM_PERTURB_H

#include "runner/custom/reference.h"

typedef struct ts_prober {
    const ts_reference *reference;
    ts_arena *arena;
    int inputs, outputs;
    ts_problem wide;  /* the problem in fp64 */
    ts_problem moved; /* the same, as the last probe disturbed it */
    /* |x|, and more for a subnormal or a small logit; 0 for a code, or if not finite */
    double *sizes[TS_MAX_INPUTS];
    int64_t counts[TS_MAX_OUTPUTS];
    bool failed; /* the reference refused a probe that the estimate needs */
} ts_prober;

/* A number for each element of each output. */
typedef struct ts_sensed {
    double *of[TS_MAX_OUTPUTS];
} ts_sensed;

ts_prober ts_prober_start(const ts_problem *problem, const ts_reference *reference,
                          const ts_rounding *rounding, ts_arena *arena);

ts_sensed ts_sensed_start(const ts_prober *prober, double value);

/* S^2 = sum (x df/dx)^2, as the mean of probes first .. first + count - 1. Each moves every input
 * element by about `step` of itself. */
ts_sensed ts_probe_squares(ts_prober *prober, double step, int first, int count);

/* sum |x df/dx| over `unit`, which should be of about that size. */
ts_sensed ts_probe_magnitudes(ts_prober *prober, const ts_sensed *unit);

/* The largest change seen when inputs move by up to `step` of themselves, both ways. Unlike a
 * derivative, it sees a threshold that lies that near. */
ts_sensed ts_probe_swing(ts_prober *prober, double step);

/* How far the response to such a step is from a straight line, where that is over half of it. */
ts_sensed ts_probe_bend(ts_prober *prober, double step);

/* The largest jump seen when inputs move by up to `step` of themselves, both ways: a change that
 * is further from the tangent than the tangent is from the start. */
ts_sensed ts_probe_jump(ts_prober *prober, double step);

/* The reference's own largest error when it runs in f32, at and around the inputs; infinite where
 * it overflows. Zero if it cannot run in f32. */
ts_sensed ts_probe_f32(const ts_prober *prober);

/* For integer outputs: the largest change seen when the float inputs move by up to `step` of
 * themselves, both ways, and by `floor` besides. With `in_f32` a run in f32 counts too. */
ts_sensed ts_probe_tipping(ts_prober *prober, double step, double floor, bool in_f32);

/* 1 for each element that depends on an input that is not finite, and else 0. */
ts_sensed ts_probe_spoiled(const ts_prober *prober);

static inline bool ts_is_code(const ts_problem *problem, int input) {
    return problem->op->inputs[input].role == TS_TARGET;
}

/* Whether a value is a NaN or an infinity, other than a logit of -inf. */
static inline bool ts_is_stray(double x, ts_role role) {
    return !isfinite(x) && !(role == TS_LOGITS && x < 0);
}

/* perturb_dims.c */

/* The dims, as TS_AXIS bits, whose slices are problems of their own: a norm's rows. */
unsigned ts_probe_separable(ts_prober *prober);

/* The longest sum that the op can hold: the most elements of one input that reach one output. */
int64_t ts_longest_chain(const ts_problem *problem, unsigned separable);

/* The same, but shorter where an output sees only a window of a dim, as a convolution's does. */
int64_t ts_probe_windowed_chain(ts_prober *prober, unsigned separable);

/* A short dim can hide terms from every probe: in a norm of one element, x - mean is 0 whatever x
 * is, and yet a kernel rounds both. Two copies of the inputs along that dim show them. False if
 * there is no such dim. */
bool ts_double_short_dims(const ts_problem *problem, unsigned separable, ts_problem *doubled,
                          ts_arena *arena);

/* Raises each number to what was sensed at its place in the doubled problem. */
void ts_sensed_raise(const ts_prober *prober, const ts_sensed *sensed, const ts_prober *doubled,
                     const ts_sensed *theirs);

/* perturb_far.c */

/* The largest size at which each element levels off as one input goes to either infinity; or 0.
 * tanh levels off at 1, and a kernel may compute it as 1 less a tail. */
ts_sensed ts_probe_levels(const ts_prober *prober);

/* For each output that is linear in two inputs or more: its largest change when all of one of them
 * moves by up to that input's largest element. 0 for any other output. */
void ts_probe_products(const ts_prober *prober, double *largest);

#endif
