/* The probes that move one input far from its values, to learn which other formulas a kernel may
 * use for the op. The reference may refuse such inputs, and then nothing is learnt. */
#include "core/random.h"
#include "kernels/ops/math/vector.h"
#include "runner/custom/perturb.h"

/* Past the knee of any activation or soft cap. */
static const double FAR = 0x1p20;
/* The largest bend, beside the response, that fp64's own rounding explains. */
static const double STRAIGHT = 0x1p-30;

static bool holds_numbers(const ts_prober *p, int input) {
    ts_role role = p->wide.op->inputs[input].role;
    return role != TS_TARGET && role != TS_LOGITS && role != TS_VARIANCE;
}

/* The reference's answer when one input has its moved values, and the others their own. */
static bool ask_with_moved(const ts_prober *p, int input, ts_reference *answer) {
    ts_problem problem = p->wide;
    problem.inputs[input] = p->moved.inputs[input];
    return ts_user_reference_ask(p->reference->kept, &problem, answer, p->arena);
}

static bool ask_at_constant(const ts_prober *p, int input, double value, ts_reference *answer) {
    double *moved = p->moved.inputs[input].data;
    for (int64_t j = 0, count = ts_tensor_count(&p->wide.inputs[input]); j < count; j++) {
        moved[j] = value;
    }
    return ask_with_moved(p, input, answer);
}

static void raise_to_level(const ts_prober *p, int input, double far, const ts_sensed *levels) {
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference at_far, beyond;
    bool answers =
        ask_at_constant(p, input, far, &at_far) && ask_at_constant(p, input, 2 * far, &beyond);
    for (int i = 0; answers && i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            double level = at_far.values[i][j];
            if (isfinite(level) && level == beyond.values[i][j]) {
                levels->of[i][j] = fmax(levels->of[i][j], fabs(level));
            }
        }
    }
    ts_arena_rewind(p->arena, mark);
}

ts_sensed ts_probe_levels(const ts_prober *p) {
    ts_sensed levels = ts_sensed_start(p, 0);
    for (int input = 0; input < p->inputs; input++) {
        if (holds_numbers(p, input)) {
            raise_to_level(p, input, FAR, &levels);
            raise_to_level(p, input, -FAR, &levels);
        }
    }
    return levels;
}

/* Moves each element of one input by up to `size`. */
static bool ask_shaken(const ts_prober *p, int input, double size, ts_reference *answer) {
    const double *x = p->wide.inputs[input].data;
    double *moved = p->moved.inputs[input].data;
    ts_random random = ts_random_start(0, (uint64_t)input);
    for (int64_t j = 0, count = ts_tensor_count(&p->wide.inputs[input]); j < count; j++) {
        moved[j] = x[j] + size * (2 * ts_random_unit(&random) - 1);
    }
    return ask_with_moved(p, input, answer);
}

/* The largest change from y, if the three lie on a straight line; or else NAN. */
static double straight_change(const double *y, const double *up, const double *down,
                              int64_t count) {
    double change = 0;
    double bend = 0;
    for (int64_t j = 0; j < count; j++) {
        if (isfinite(y[j])) {
            double off = fabs((up[j] - y[j]) + (down[j] - y[j]));
            change = fmax(change, fabs(up[j] - y[j]));
            bend = isfinite(off) ? fmax(bend, off) : INFINITY;
        }
    }
    return isfinite(bend) && bend <= STRAIGHT * change ? change : NAN;
}

void ts_probe_products(const ts_prober *p, double *largest) {
    int factors[TS_MAX_OUTPUTS] = {0};
    ts_run_clear(largest, p->outputs);
    for (int input = 0; input < p->inputs; input++) {
        ts_mark mark = ts_arena_mark(p->arena);
        double size = ts_largest_finite(&p->wide.inputs[input]);
        ts_reference up, down;
        bool answers = holds_numbers(p, input) && ask_shaken(p, input, size, &up) &&
                       ask_shaken(p, input, -size, &down);
        for (int i = 0; answers && i < p->outputs; i++) {
            double change = straight_change(p->reference->values[i], up.values[i], down.values[i],
                                            p->counts[i]);
            factors[i] += !isnan(change);
            largest[i] = fmax(largest[i], change);
        }
        ts_arena_rewind(p->arena, mark);
    }
    for (int i = 0; i < p->outputs; i++) {
        largest[i] = factors[i] >= 2 ? largest[i] : 0;
    }
}
