/* docs/custom-ops.md has these formulas, under the same names. A rough estimate of sigma, from a
 * few probes, clears most cases. Only where it does not is the fine one made, with W. Every other
 * verdict than `ok` rests on the fine one. */
#include "runner/custom/estimated_bound.h"

#include "kernels/ops/math/vector.h"
#include "runner/custom/perturb.h"

enum {
    ROUGH_PROBES = 6,
    FINE_PROBES = 10,
    OTHER_ROUNDINGS = 16, /* allowed to the steps around the longest sum */
    NARROW_ROUNDINGS = 3, /* before a quantiser's own: of its scale, a reciprocal and a product */
    TRANSFORM_ROUNDINGS = 256 /* of N, in a product by Winograd's or Fourier's transform */
};

/* Other formulas are allowed for only while their error stays this small beside the output. */
static const double largest_share = 0x1p-8;
/* The largest level, over Y, that a kernel may take a tail from. */
static const double most_cancellation = 0x1p10;

/* What holds for all of a case's elements. */
typedef struct allowance {
    const ts_rounding *rounding;
    ts_summing summing;     /* n, g and a */
    ts_narrowing narrowing; /* um, of an intermediate that is held in the storage dtype */
    bool narrows;           /* that is declared, so it is usual and not merely possible */
    double reach;           /* X: the largest input but for logits, and at least 1 */
    unsigned edges;
} allowance;

/* What holds for all of one output's. */
typedef struct output_facts {
    double largest; /* Y: the largest finite |y| */
    double single;  /* E: the reference's largest error in f32, scaled to the accumulator */
    double hidden;  /* H: the largest such error that moving the inputs does not account for */
    double beyond;  /* H': the largest of those that no drift of a long sum accounts for either */
    double product; /* N: the size of a product of inputs, were one of them large throughout */
} output_facts;

static bool has_stray_nonfinite(const ts_tensor *input, ts_role role) {
    const double *x = input->data;
    for (int64_t i = 0, count = ts_tensor_count(input); i < count; i++) {
        if (ts_is_stray(x[i], role)) {
            return true;
        }
    }
    return false;
}

static ts_summing summing_of(const ts_rounding *rounding, int64_t chain) {
    ts_rounding deeper = *rounding;
    deeper.depth = ts_min(rounding->depth, chain) + OTHER_ROUNDINGS;
    return ts_summing_products(&deeper, chain + OTHER_ROUNDINGS);
}

static allowance allow(const ts_problem *problem, const ts_prober *p, const ts_rounding *rounding,
                       int64_t chain) {
    /* Nobody holds intermediates in fp8; a kernel with such operands may hold them in bf16. */
    size_t size = ts_formats[problem->dtype].size;
    /* Any rounding that has a name may be one of this op's steps. Only `none` rules them all out.
     */
    bool may_narrow = size <= 2 && rounding->rounded != 0;
    allowance all = {rounding, summing_of(rounding, chain),
                     ts_narrowing_to(size == 1 ? TS_BF16 : problem->dtype, may_narrow),
                     rounding->rounded & TS_ROUNDED_INTERMEDIATES, 1};
    double product = 1;
    for (int i = 0; i < p->inputs; i++) {
        ts_role role = problem->op->inputs[i].role;
        bool is_factor = role != TS_LOGITS && role != TS_TARGET;
        double largest = !is_factor ? 1 : fmax(1, ts_largest_finite(&p->wide.inputs[i]));
        all.reach = fmax(all.reach, largest);
        product *= largest;
        all.edges |= has_stray_nonfinite(&p->wide.inputs[i], role) ? TS_EDGE_MAY_SPOIL : 0;
    }
    /* A term may have a factor from each input, and one of them squared. */
    if (4 * all.summing.n * product * all.reach >= rounding->range ||
        (all.narrows && ts_square(all.reach) >= all.narrowing.largest)) {
        all.edges |= TS_EDGE_RANGE;
    }
    return all;
}

/* The relative error that a correct kernel usually makes of each term. */
static double usual_step(const allowance *all) {
    return sqrt(all->summing.a + (all->narrows ? ts_square(all->narrowing.u) : 0));
}

/* The most that declared roundings move a value, relative to it, before it meets a threshold. */
static double declared_drift(const allowance *all) {
    return all->narrows ? NARROW_ROUNDINGS * all->narrowing.u : 0;
}

static double variance_of(const allowance *all, double y, double S2) {
    double underflow = all->rounding->eta + (all->narrows ? all->narrowing.tiny : 0);
    return ts_square(usual_step(all)) * (y * y + S2) + ts_square(2 * underflow * all->reach);
}

static void estimate_roughly(const ts_problem *problem, const ts_reference *reference,
                             ts_estimates *known, ts_arena *arena) {
    ts_prober p = ts_prober_start(problem, reference, &known->rounding, arena);
    known->separable = ts_probe_separable(&p);
    allowance all =
        allow(problem, &p, &known->rounding, ts_longest_chain(problem, known->separable));
    ts_sensed S2 = ts_probe_squares(&p, usual_step(&all), 0, ROUGH_PROBES);
    for (int i = 0; i < p.outputs; i++) {
        for (int64_t j = 0; j < p.counts[i]; j++) {
            double variance = variance_of(&all, reference->values[i][j], S2.of[i][j]);
            bool is_unknown = p.failed || !isfinite(variance) || problem->op->outputs[i].is_integer;
            known->rough[i][j] = is_unknown ? NAN : variance;
        }
    }
    known->has_rough = true;
}

/* All that the probes found for one element. */
typedef struct element {
    double y;
    double S; /* the root of the sum of its terms' squares */
    double T; /* a bound on the sum of their magnitudes */
    double swing, bend;
    double jump;   /* J */
    double level;  /* C */
    double single; /* its error in f32 */
    double rough;
} element;

/* All that they found for the case. One that was not made has no numbers. */
typedef struct findings {
    ts_sensed S, swing, bend;
    ts_sensed spread; /* the sum of the terms' magnitudes, over S */
    ts_sensed jump, level, single, spoiled;
    double products[TS_MAX_OUTPUTS];
} findings;

static double found_at(const ts_sensed *sensed, int output, int64_t index) {
    return sensed->of[output] ? sensed->of[output][index] : 0;
}

static element element_at(const ts_prober *p, const allowance *all, const findings *found, int i,
                          int64_t j) {
    double S = found->S.of[i][j];
    /* T is three times its estimate, within what Cauchy and Schwarz allow. */
    double spread = fmax(2, fmin(3 * found_at(&found->spread, i, j), 4 * sqrt(all->summing.n)));
    return (element){.y = p->reference->values[i][j],
                     .S = S,
                     .T = S * spread,
                     .swing = found->swing.of[i][j],
                     .bend = found->bend.of[i][j],
                     .jump = found_at(&found->jump, i, j),
                     .level = found_at(&found->level, i, j),
                     .single = found_at(&found->single, i, j)};
}

static output_facts study_output(const ts_prober *p, const allowance *all, const findings *found,
                                 int output) {
    output_facts facts = {.largest =
                              ts_run_max_finite(p->reference->values[output], p->counts[output]),
                          .product = found->products[output]};
    double f32_underflow = all->summing.n * 0x1p-126 * ts_square(all->reach);
    for (int64_t j = 0; j < p->counts[output]; j++) {
        element e = element_at(p, all, found, output, j);
        double error = (e.single - f32_underflow) * all->rounding->u / 0x1p-24;
        if (isfinite(error) && error > 0) {
            bool is_hidden = ts_square(error / 3) > variance_of(all, e.y, ts_square(e.S));
            bool is_drift = error <= all->summing.g * (fabs(e.y) + e.T);
            facts.single = fmax(facts.single, error);
            facts.hidden = fmax(facts.hidden, is_hidden ? error : 0);
            facts.beyond = fmax(facts.beyond, is_hidden && !is_drift ? error : 0);
        }
    }
    return facts;
}

/* The variance of what no derivative shows: the reference's own hidden error, a tail that is taken
 * from a level, and a jump. That is within 6 sigma, unless it is much of the whole output. */
static double unseen_variance(const allowance *all, const output_facts *facts, const element *e) {
    double Y = facts->largest;
    double tail = fmin(usual_step(all) * fmin(e->level, most_cancellation * Y), largest_share * Y);
    return ts_square(2 * facts->hidden) + ts_square(tail) + ts_square(fmin(e->jump, Y / 4) / 5);
}

/* The last terms are for underflow, and for cancellation against a constant in the fp64 of the
 * reference itself. */
static double bound_of(const allowance *all, const output_facts *facts, const element *e) {
    double n = all->summing.n;
    double um = all->narrowing.u;
    double outputs = fabs(e->y) + facts->largest;
    double transform = fmin(TRANSFORM_ROUNDINGS * all->rounding->u, largest_share) * facts->product;
    return all->summing.g * (outputs + e->T) + 2 * um * outputs +
           fmax(2 * e->swing, 3 * um * e->S) + e->jump + transform + 4 * facts->single +
           n * facts->beyond + 4 * all->narrowing.tiny * all->reach +
           2 * n * (all->rounding->eta * all->reach + 0x1p-53) * all->reach;
}

static ts_error_bound bound_of_element(const allowance *all, const output_facts *facts,
                                       const element *e) {
    if (!isfinite(e->y)) {
        unsigned why = all->edges & TS_EDGE_MAY_SPOIL ? TS_EDGE_DISPUTED : TS_EDGE_RANGE;
        return (ts_error_bound){NAN, INFINITY, NAN, TS_EDGE_SPOILED | why};
    }
    ts_error_bound bound = {variance_of(all, e->y, ts_square(e->S)) +
                                unseen_variance(all, facts, e),
                            bound_of(all, facts, e), NAN, all->edges};
    /* What the rough estimate clears, this one must clear too. */
    bound.variance = fmax(bound.variance, e->rough / 4);
    bound.bound = fmax(bound.bound, 6 * sqrt(bound.variance));
    if (isinf(e->single) || !(fabs(e->y) + e->T < all->rounding->range)) {
        bound.edges |= TS_EDGE_RANGE;
    }
    /* Where rounding moves the inputs out of the linear range, no sample finds the worst case. */
    if (e->bend > 8 * all->summing.g * fabs(e->y) + all->rounding->eta) {
        bound.edges |= TS_EDGE_ILL_CONDITIONED;
    }
    if (!isfinite(e->S + e->swing)) {
        bound = (ts_error_bound){e->rough, e->rough >= 0 ? 6 * sqrt(e->rough) : INFINITY, NAN,
                                 all->edges | TS_EDGE_ILL_CONDITIONED};
    }
    return bound;
}

static findings sense(ts_prober *p, const allowance *all) {
    findings r = {ts_probe_squares(p, usual_step(all), ROUGH_PROBES, FINE_PROBES)};
    r.swing = ts_probe_swing(p, all->summing.g + all->narrowing.u);
    r.bend = ts_probe_bend(p, all->summing.g);
    for (int i = 0; i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            r.S.of[i][j] = sqrt(r.S.of[i][j]);
        }
    }
    return r;
}

/* The reference may refuse the doubled shape. Then there is only the case's own to go by. */
static void add_doubled(const ts_problem *problem, const ts_prober *p, const allowance *all,
                        unsigned separable, const findings *r) {
    ts_problem doubled;
    if (p->failed || !ts_double_short_dims(problem, separable, &doubled, p->arena)) {
        return;
    }
    ts_reference reference = {.kept = p->reference->kept};
    ts_prober twin = ts_prober_start(&doubled, &reference, all->rounding, p->arena);
    twin.failed = !ts_user_reference_ask(reference.kept, &twin.wide, &reference, p->arena);
    findings theirs = sense(&twin, all);
    if (!twin.failed) {
        ts_sensed_raise(p, &r->S, &twin, &theirs.S);
        ts_sensed_raise(p, &r->swing, &twin, &theirs.swing);
        ts_sensed_raise(p, &r->bend, &twin, &theirs.bend);
    }
}

static bool has_float_input(const ts_op *op) {
    bool found = false;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        found |= !op->inputs[i].is_integer;
    }
    return found;
}

/* Whether an integer output holds an input's values on a grid, and so no indices. */
static bool is_quantised(const ts_op *op, const ts_operand *output) {
    bool mirrors = false;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        mirrors |= !op->inputs[i].is_integer &&
                   memcmp(op->inputs[i].axes, output->axes, sizeof output->axes) == 0;
    }
    return mirrors && ts_formats[output->integer_dtype].size == 1;
}

/* An integer is exact unless rounding can tip it. One that the usual roundings tip by 1 may be off
 * by 1. Any other that can be tipped has no bound: an argmax may land anywhere. A quantised value
 * has `drift` besides. No probe shows that for a row's largest, which sets its own scale. */
static ts_error_bound bound_of_integer(unsigned edges, double near, double far, double drift) {
    edges |= edges & TS_EDGE_MAY_SPOIL ? TS_EDGE_DISPUTED : 0; /* no integer shows a NaN */
    edges |= near > 0 || far > 0 ? TS_EDGE_ILL_CONDITIONED : 0;
    double steps = fmax(near == 1 ? 1 : 0, far > 0 ? ceil(drift) : floor(drift + 0.5));
    return (ts_error_bound){steps * steps, steps, NAN, edges};
}

static void estimate_integers(ts_prober *p, const allowance *all, const ts_estimates *known) {
    const ts_op *op = p->wide.op;
    bool rounds = has_float_input(op);
    ts_sensed near = {0};
    ts_sensed far = {0};
    for (int i = 0; i < p->outputs; i++) {
        if (!op->outputs[i].is_integer) {
            continue;
        }
        if (rounds && !near.of[i]) {
            double floor = 4 * (all->rounding->eta + all->narrowing.tiny);
            near = ts_probe_tipping(p, all->summing.g + declared_drift(all), 0, false);
            far = ts_probe_tipping(p, 4 * (all->summing.g + all->narrowing.u), floor,
                                   all->rounding->u > 0x1p-30);
        }
        unsigned edges = p->failed ? TS_EDGE_UNKNOWN : all->edges;
        double share = is_quantised(op, &op->outputs[i]) ? declared_drift(all) : 0;
        for (int64_t j = 0; j < p->counts[i]; j++) {
            double drift = share * fabs(p->reference->values[i][j]);
            known->fine[i][j] = rounds ? bound_of_integer(edges, near.of[i][j], far.of[i][j], drift)
                                       : bound_of_integer(0, 0, 0, 0);
        }
    }
}

static void estimate_finely(const ts_problem *problem, const ts_reference *reference,
                            ts_estimates *known, ts_arena *arena) {
    ts_prober p = ts_prober_start(problem, reference, &known->rounding, arena);
    int64_t chain = ts_probe_windowed_chain(&p, known->separable);
    allowance all = allow(problem, &p, &known->rounding, chain);
    /* A window narrows only W. Sigma stays that of the rough estimate, which looks for none. */
    int64_t whole = ts_longest_chain(problem, known->separable);
    all.summing.a = summing_of(&known->rounding, whole).a;
    findings found = sense(&p, &all);
    add_doubled(problem, &p, &all, known->separable, &found);
    found.spread = ts_probe_magnitudes(&p, &found.S);
    found.single = ts_probe_f32(&p);
    if (all.edges & TS_EDGE_MAY_SPOIL) {
        found.spoiled = ts_probe_spoiled(&p);
    }
    if (declared_drift(&all) > 0) {
        found.jump = ts_probe_jump(&p, 2 * declared_drift(&all));
    }
    if (chain == 1) {
        found.level = ts_probe_levels(&p);
    } else if (p.inputs > 1) {
        ts_probe_products(&p, found.products);
    }
    for (int i = 0; i < p.outputs; i++) {
        output_facts facts = study_output(&p, &all, &found, i);
        for (int64_t j = 0; j < p.counts[i]; j++) {
            element e = element_at(&p, &all, &found, i, j);
            e.rough = known->rough[i][j];
            ts_error_bound none = {e.rough, INFINITY, NAN, TS_EDGE_UNKNOWN};
            known->fine[i][j] = p.failed ? none : bound_of_element(&all, &facts, &e);
            known->fine[i][j].edges |= found_at(&found.spoiled, i, j) > 0 ? TS_EDGE_DISPUTED : 0;
        }
    }
    estimate_integers(&p, &all, known);
    known->has_fine = true;
}

static bool same_rounding(const ts_rounding *a, const ts_rounding *b) {
    return a->u == b->u && a->u_product == b->u_product && a->cut == b->cut &&
           a->truncating == b->truncating && a->depth == b->depth && a->rounded == b->rounded &&
           a->eta == b->eta && a->range == b->range;
}

void ts_estimated_bound(const ts_problem *problem, const ts_reference *reference,
                        const ts_bound_request *request, ts_arena *arena) {
    ts_estimates *known = ((const ts_user_reference *)reference->kept)->estimates;
    if (!known->has_rough || !same_rounding(&known->rounding, &request->rounding)) {
        ts_mark mark = ts_arena_mark(arena);
        known->rounding = request->rounding;
        known->has_fine = false;
        estimate_roughly(problem, reference, known, arena);
        ts_arena_rewind(arena, mark);
    }
    if (request->needs_bounds && !known->has_fine) {
        estimate_finely(problem, reference, known, arena);
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        for (int64_t k = 0; k < request->wanted[i].count; k++) {
            int64_t j = request->wanted[i].indices[k];
            ts_error_bound rough = {known->rough[i][j], .is_partial = true};
            ts_bound_give(request, i, j, request->needs_bounds ? known->fine[i][j] : rough);
        }
    }
}
