#include "runner/custom/perturb.h"

#include "core/random.h"

/* Each kind of probe has its own random numbers. */
typedef enum kind {
    SQUARES,
    MAGNITUDES,
    SWING,
    BEND,
    SINGLE,
    TIPPING,
    JUMP
} kind;

enum {
    MAGNITUDE_PROBES = 8, /* their geometric mean is three square roots */
    SWING_PAIRS = 4,
    BEND_PAIRS = 3,
    SINGLE_PAIRS = 4,
    TIPPING_PAIRS = 8,
    JUMP_PAIRS = 8
};

/* A smaller step drowns in fp64's own rounding, and a larger one makes another problem. Beyond
 * them the response is scaled. */
static const double LEAST_STEP = 0x1p-50;
static const double LARGEST_STEP = 0x1p-3;

ts_prober ts_prober_start(const ts_problem *problem, const ts_reference *reference,
                          const ts_rounding *rounding, ts_arena *arena) {
    ts_prober p = {reference, arena, ts_op_input_count(problem->op),
                   ts_op_output_count(problem->op)};
    p.wide = ts_problem_in(problem, TS_F64, arena);
    p.moved = p.wide;
    for (int i = 0; i < p.inputs; i++) {
        const double *x = p.wide.inputs[i].data;
        int64_t count = ts_tensor_count(&p.wide.inputs[i]);
        p.moved.inputs[i] = ts_tensor_new_like(&p.wide.inputs[i], arena);
        p.sizes[i] = TS_TAKE(arena, double, count);
        ts_operand_sizes(rounding, problem->inputs[i].dtype, x, count, false, p.sizes[i]);
        /* Rounding exp(x) by u of itself is moving x by u, however small x is. */
        double least = problem->op->inputs[i].role == TS_LOGITS ? 1 : 0;
        for (int64_t j = 0; j < count; j++) {
            p.sizes[i][j] =
                isfinite(x[j]) && !ts_is_code(problem, i) ? fmax(p.sizes[i][j], least) : 0;
        }
    }
    for (int i = 0; i < p.outputs; i++) {
        p.counts[i] = ts_tensor_count(&problem->outputs[i]);
    }
    return p;
}

ts_sensed ts_sensed_start(const ts_prober *p, double value) {
    ts_sensed sensed = {0};
    for (int i = 0; i < p->outputs; i++) {
        sensed.of[i] = TS_TAKE(p->arena, double, p->counts[i]);
        for (int64_t j = 0; j < p->counts[i]; j++) {
            sensed.of[i][j] = value;
        }
    }
    return sensed;
}

static const uint32_t *random_words(const ts_prober *p, kind purpose, int probe, int input,
                                    int64_t count) {
    int64_t groups = count / TS_RANDOM_GROUP + 1;
    uint32_t *words = TS_TAKE(p->arena, uint32_t, groups * TS_RANDOM_GROUP);
    ts_random_words(purpose, (uint64_t)probe * TS_MAX_INPUTS + (uint64_t)input, 0, groups, words);
    return words;
}

/* Uniform on (-1, 1), and never 0. */
static double centred(uint32_t word) {
    return ((double)word + 0.5) * 0x1p-31 - 1;
}

/* Moves each element by `step` of its size, times a uniform number, or for MAGNITUDES a ratio of
 * two. Sums of such ratios tend to Cauchy's law, whose width is the sum of the terms' widths. */
static void disturb(const ts_prober *p, kind purpose, int probe, double step) {
    for (int i = 0; i < p->inputs; i++) {
        const double *x = p->wide.inputs[i].data;
        double *moved = p->moved.inputs[i].data;
        int64_t count = ts_tensor_count(&p->wide.inputs[i]);
        bool is_ratio = purpose == MAGNITUDES;
        const uint32_t *words = random_words(p, purpose, probe, i, is_ratio ? 2 * count : count);
        for (int64_t j = 0; j < count; j++) {
            double factor = centred(words[j]) / (is_ratio ? centred(words[count + j]) : 1);
            moved[j] = x[j] + step * factor * p->sizes[i][j];
        }
    }
}

static bool ask(const ts_prober *p, const ts_problem *problem, ts_reference *answer) {
    return ts_user_reference_ask(p->reference->kept, problem, answer, p->arena);
}

/* Leaves (f(moved) - f(x)) / step in `change`. */
static bool respond(ts_prober *p, kind purpose, int probe, double step, ts_reference *change) {
    disturb(p, purpose, probe, step);
    p->failed = p->failed || !ask(p, &p->moved, change);
    for (int i = 0; !p->failed && i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            double difference = change->values[i][j] - p->reference->values[i][j];
            change->values[i][j] = isnan(difference) ? INFINITY : difference / step;
        }
    }
    return !p->failed;
}

static double feasible(double step) {
    return fmin(fmax(step, LEAST_STEP), LARGEST_STEP);
}

ts_sensed ts_probe_squares(ts_prober *p, double step, int first, int count) {
    ts_sensed squares = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference change;
    double weight = 3.0 / count; /* the uniform numbers have the variance 1/3 */
    for (int k = first; k < first + count && respond(p, SQUARES, k, feasible(step), &change); k++) {
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                squares.of[i][j] += weight * ts_square(change.values[i][j]);
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    return squares;
}

ts_sensed ts_probe_magnitudes(ts_prober *p, const ts_sensed *unit) {
    ts_sensed product = ts_sensed_start(p, 1);
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference change;
    for (int k = 0; k < MAGNITUDE_PROBES && respond(p, MAGNITUDES, k, 0x1p-36, &change); k++) {
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                product.of[i][j] *= fabs(change.values[i][j]) / unit->of[i][j];
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    for (int i = 0; i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            product.of[i][j] = sqrt(sqrt(sqrt(product.of[i][j])));
        }
    }
    return product;
}

ts_sensed ts_probe_swing(ts_prober *p, double step) {
    ts_sensed swing = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference up, down;
    for (int k = 0; k < SWING_PAIRS && respond(p, SWING, k, feasible(step), &up) &&
                    respond(p, SWING, k, -feasible(step), &down);
         k++) {
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                double slope = fmax(fabs(up.values[i][j]), fabs(down.values[i][j]));
                swing.of[i][j] = fmax(swing.of[i][j], slope * step);
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    return swing;
}

ts_sensed ts_probe_bend(ts_prober *p, double step) {
    ts_sensed bend = ts_sensed_start(p, 0);
    ts_sensed swing = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    step = feasible(step);
    double other = step * (step * 0x1p-10 >= LEAST_STEP ? 0x1p-10 : 0x1p10);
    ts_reference at_step, at_other;
    for (int k = 0; k < BEND_PAIRS && respond(p, BEND, k, step, &at_step) &&
                    respond(p, BEND, k, other, &at_other);
         k++) {
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                double slope = at_step.values[i][j];
                swing.of[i][j] = fmax(swing.of[i][j], fabs(slope) * step);
                bend.of[i][j] = fmax(bend.of[i][j], fabs(slope - at_other.values[i][j]) * step);
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    for (int i = 0; i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            bend.of[i][j] = bend.of[i][j] > swing.of[i][j] / 2 ? bend.of[i][j] : 0;
        }
    }
    return bend;
}

ts_sensed ts_probe_jump(ts_prober *p, double step) {
    ts_sensed jump = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    step = feasible(step);
    ts_reference tangent, up, down;
    for (int k = 0; k < JUMP_PAIRS && respond(p, JUMP, k, 0x1p-36, &tangent) &&
                    respond(p, JUMP, k, step, &up) && respond(p, JUMP, k, -step, &down);
         k++) {
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                double slope = tangent.values[i][j];
                double off = fmax(fabs(up.values[i][j] - slope), fabs(down.values[i][j] - slope));
                if (isfinite(off) && off > fabs(slope)) {
                    jump.of[i][j] = fmax(jump.of[i][j], off * step);
                }
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    return jump;
}

/* Calls the reference on the moved inputs, rounded to f32: in f32, and in fp64. */
static bool ask_both(const ts_prober *p, ts_reference *single, ts_reference *exact) {
    ts_problem narrow = ts_problem_in(&p->moved, TS_F32, p->arena);
    ts_problem wide = ts_problem_in(&narrow, TS_F64, p->arena);
    return ask(p, &narrow, single) && ask(p, &wide, exact);
}

/* A reference in C may take f32 for fp64 unawares. Its nonsense would undeclared precision any
 * error, so it must first be within 1% on mild inputs. */
static bool works_in_f32(const ts_prober *p) {
    for (int i = 0; i < p->inputs; i++) {
        const double *x = p->wide.inputs[i].data;
        double *mild = p->moved.inputs[i].data;
        int64_t count = ts_tensor_count(&p->moved.inputs[i]);
        const uint32_t *words = random_words(p, SINGLE, 0, i, count);
        for (int64_t j = 0; j < count; j++) {
            mild[j] = ts_is_code(&p->wide, i) ? x[j] : 0.75 + centred(words[j]) / 4;
        }
    }
    ts_reference single, exact;
    bool works = ask_both(p, &single, &exact);
    for (int i = 0; works && i < p->outputs; i++) {
        double errors = 0;
        double sizes = 0;
        for (int64_t j = 0; j < p->counts[i]; j++) {
            if (isfinite(exact.values[i][j]) && !p->wide.op->outputs[i].is_integer) {
                errors += fabs(single.values[i][j] - exact.values[i][j]);
                sizes += fabs(exact.values[i][j]) + 0x1p-10;
            }
        }
        works = errors <= sizes / 100;
    }
    return works;
}

/* One rounding may happen to be exact, so all but the first pair run some way from the inputs. */
ts_sensed ts_probe_f32(const ts_prober *p) {
    ts_sensed errors = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    bool works = works_in_f32(p);
    for (int k = 0; works && k < SINGLE_PAIRS; k++) {
        ts_reference single, exact;
        disturb(p, SINGLE, k, k == 0 ? 0 : 0x1p-6);
        if (!ask_both(p, &single, &exact)) {
            break;
        }
        for (int i = 0; i < p->outputs; i++) {
            for (int64_t j = 0; j < p->counts[i]; j++) {
                double error = fabs(single.values[i][j] - exact.values[i][j]);
                error = isnan(error) ? INFINITY : error;
                errors.of[i][j] = fmax(errors.of[i][j], isfinite(exact.values[i][j]) ? error : 0);
            }
        }
        ts_arena_rewind(p->arena, mark);
    }
    return errors;
}

/* A small element moves by a share of its tensor's largest, since it may be added to that. Where
 * all are 0 it moves by a share of 1, or else an exponential would hide that they tie. */
static void tip(const ts_prober *p, int probe, double sign, double step, double floor) {
    for (int i = 0; i < p->inputs; i++) {
        const double *x = p->wide.inputs[i].data;
        double *moved = p->moved.inputs[i].data;
        int64_t count = ts_tensor_count(&p->wide.inputs[i]);
        const uint32_t *words = random_words(p, TIPPING, probe, i, count);
        double largest = ts_largest_finite(&p->wide.inputs[i]);
        double least = floor + step * 0x1p-10 * (largest > 0 ? largest : 1);
        bool stays = p->wide.op->inputs[i].is_integer;
        bool is_positive = p->wide.op->inputs[i].role == TS_VARIANCE;
        for (int64_t j = 0; j < count; j++) {
            double move = sign * centred(words[j]) * (step * p->sizes[i][j] + least);
            moved[j] = stays ? x[j] : is_positive ? fabs(x[j] + move) : x[j] + move;
        }
    }
}

/* Logits of -inf tie with each other, so each becomes a different number well below the rest,
 * but not so far that its exponential must be 0. */
static void part_masked_logits(const ts_prober *p, int probe, double sign) {
    for (int i = 0; i < p->inputs; i++) {
        if (p->wide.op->inputs[i].role != TS_LOGITS) {
            continue;
        }
        double *moved = p->moved.inputs[i].data;
        int64_t count = ts_tensor_count(&p->wide.inputs[i]);
        const uint32_t *words = random_words(p, TIPPING, probe, i, count);
        double low = -64 - ts_largest_finite(&p->wide.inputs[i]);
        for (int64_t j = 0; j < count; j++) {
            moved[j] = moved[j] == -INFINITY ? low * (2 + sign * centred(words[j])) : moved[j];
        }
    }
}

static void raise_to_change(const ts_prober *p, const ts_reference *answer, const ts_sensed *most) {
    for (int i = 0; i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            double change = fabs(answer->values[i][j] - p->reference->values[i][j]);
            most->of[i][j] = fmax(most->of[i][j], change);
        }
    }
}

ts_sensed ts_probe_tipping(ts_prober *p, double step, double floor, bool in_f32) {
    ts_sensed most = ts_sensed_start(p, 0);
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference answer;
    for (int k = 0; k < 2 * TIPPING_PAIRS && !p->failed; k++) {
        tip(p, k / 2, k % 2 ? -1 : 1, feasible(step), floor);
        part_masked_logits(p, k / 2, k % 2 ? -1 : 1);
        p->failed = !ask(p, &p->moved, &answer);
        if (!p->failed) {
            raise_to_change(p, &answer, &most);
        }
        ts_arena_rewind(p->arena, mark);
    }
    if (in_f32) {
        ts_problem narrow = ts_problem_in(&p->wide, TS_F32, p->arena);
        if (ask(p, &narrow, &answer)) {
            raise_to_change(p, &answer, &most);
        }
        ts_arena_rewind(p->arena, mark);
    }
    return most;
}

/* Without an answer, every element counts as changed. */
static void mark_changed(const ts_prober *p, const ts_reference *answer, const ts_sensed *changed) {
    for (int i = 0; i < TS_MAX_OUTPUTS && changed->of[i]; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            bool same = answer && answer->values[i][j] == p->reference->values[i][j];
            changed->of[i][j] = same ? changed->of[i][j] : 1;
        }
    }
}

/* Such an element changes when a large number of one sign or the other takes that input's place. */
ts_sensed ts_probe_spoiled(const ts_prober *p) {
    ts_sensed spoiled = ts_sensed_start(p, 0);
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int i = 0; i < p->inputs; i++) {
            const double *x = p->wide.inputs[i].data;
            double *moved = p->moved.inputs[i].data;
            double large = sign * 0x1p10 * (1 + ts_largest_finite(&p->wide.inputs[i]));
            for (int64_t j = 0, count = ts_tensor_count(&p->wide.inputs[i]); j < count; j++) {
                moved[j] = ts_is_stray(x[j], p->wide.op->inputs[i].role) ? large : x[j];
            }
        }
        ts_reference answer;
        mark_changed(p, ask(p, &p->moved, &answer) ? &answer : NULL, &spoiled);
    }
    return spoiled;
}
