/* The errors of a norm's statistics, and of its forward results. */
#include "kernels/ops/norm/bound.h"

#include "core/op_operands.h"
#include "kernels/ops/math/vector.h"

ts_moment_narrowing ts_moment_narrowing_of(const ts_norm *norm, const ts_problem *problem,
                                           const ts_rounding *rounding) {
    bool recomputes = norm->dy && !norm->rstd;
    return (ts_moment_narrowing){
        ts_narrowing_to(problem->dtype, rounding->rounded & TS_ROUNDED_STATISTICS),
        ts_narrowing_to(recomputes ? problem->inputs[norm->mean_at].dtype : TS_F64, recomputes),
        ts_narrowing_to(recomputes ? problem->inputs[norm->rstd_at].dtype : TS_F64, recomputes)};
}

/* Adds one more rounding to the errors of a value. */
static unsigned narrow(ts_narrowing to, double value, double *W, double *V) {
    if (to.u == 0) {
        return 0;
    }
    double size = fabs(value) + *W;
    *W += to.u * size + to.tiny;
    *V += ts_square(to.u * value) + ts_square(to.tiny);
    return size >= to.largest && isfinite(size) ? TS_EDGE_RANGE : 0;
}

/* Welford's running mean can underflow at every step, and merging two means multiplies one of them
 * by a count. */
static void bound_mean(const ts_norm *norm, const ts_rounding *rounding, ts_piece *piece,
                       int64_t group, const ts_moments *moments, ts_moment_errors *e) {
    ts_summing sum = ts_summing_plain(rounding, norm->n);
    double n = sum.n;
    double m = moments->mean;
    double sum_abs = 0;
    for (int64_t at = 0; ts_piece_load(norm, piece, group, at); at += piece->count) {
        sum_abs += ts_run_sum_abs(piece->x, piece->count);
    }
    e->mean_abs_x = sum_abs / n;
    e->Wm = sum.g * e->mean_abs_x + (n + 4) * rounding->eta;
    e->Vm = ts_sum_variance(sum, m, (moments->var + m * m) / n) + ts_square(rounding->u * m) +
            n * ts_square(rounding->eta);
    e->mean_edges = ts_edge_of_size(rounding, 2 * n * sum_abs);
}

/* Two passes add the square of the mean's error. Welford's method uses a mean that is wrong by up
 * to Wm in each of its terms, and so adds a multiple of Wm mean|d| <= Wm sqrt(v). */
static void bound_variance(const ts_norm *norm, const ts_rounding *rounding,
                           const ts_moments *moments, ts_moment_errors *e) {
    ts_summing sum = ts_summing_plain(rounding, norm->n);
    double u = rounding->u;
    double m = moments->mean;
    double v = moments->var;
    e->Wv = sum.g * (v + e->Wm * e->Wm) + 3 * e->Wm * sqrt(v) + e->Wm * e->Wm +
            (sum.n + 4) * rounding->eta;
    e->Vv = ts_sum_variance(sum, v, v * v) + 4 * ts_square(u * v) + ts_square(u * m) * v +
            ts_square(e->Vm) + ts_square(rounding->eta);
    e->var_edges = ts_edge_of_size(rounding, 4 * sum.n * sum.n * (v + m * m));
}

/* The changes in 1/sqrt(v + eps), in forms that do not cancel. A kernel's v can fall to exactly 0,
 * so this bound is attained, and must itself be accurate where eps is far below v. */
static void bound_rstd(const ts_norm *norm, const ts_rounding *rounding, const ts_moments *moments,
                       ts_moment_errors *e) {
    double u = rounding->u;
    double r = moments->rstd;
    double total = moments->var + norm->eps;
    double var_fall = fmin(e->Wv, fabs(moments->var));
    double eps_fall = u * norm->eps + rounding->eta;
    double fall = var_fall + eps_fall;
    double least = (moments->var - var_fall) + (norm->eps - eps_fall);
    double rise = e->Wv + u * norm->eps;
    double low = sqrt(least);
    double high = sqrt(total + rise);
    double change = fmax(fall / (low + sqrt(total)) / low, rise / (high + sqrt(total)) / high) * r;
    e->Wr = change + 4 * u * (r + change);
    e->Vr = r * r * (e->Vv / total / total / 4 + 4 * u * u);
    e->edges |= e->var_edges | ts_edge_of_size(rounding, norm->eps);
    if (total >= 0 && least <= 0 && isfinite(total)) {
        e->edges |= TS_EDGE_ILL_CONDITIONED;
        e->Wr = INFINITY;
        e->Vr = NAN;
    }
}

ts_moment_errors ts_moment_errors_of(const ts_norm *norm, const ts_rounding *rounding,
                                     const ts_moment_narrowing *narrowing, ts_piece *piece,
                                     int64_t group, const ts_moments *moments) {
    ts_moment_errors e = {0};
    bool measured = !norm->rstd && !norm->var;
    double m = moments->mean;
    double r = moments->rstd;
    if (measured && norm->centred) {
        bound_mean(norm, rounding, piece, group, moments, &e);
    }
    if (norm->centred) {
        e.mean_edges |= narrow(narrowing->early, m, &e.Wm, &e.Vm);
    }
    if (measured) {
        bound_variance(norm, rounding, moments, &e);
    }
    if (norm->var) {
        e.Wv = rounding->u * fabs(moments->var);
        e.var_edges = ts_edge_of_size(rounding, fabs(moments->var));
    }
    if (!norm->rstd) {
        bound_rstd(norm, rounding, moments, &e);
    }
    e.edges |= e.mean_edges | narrow(narrowing->early, r, &e.Wr, &e.Vr);
    e.edges |= narrow(narrowing->saved_rstd, r, &e.Wr, &e.Vr);
    if (norm->centred) {
        e.edges |= narrow(narrowing->saved_mean, m, &e.Wm, &e.Vm);
    }
    e.R = fabs(r) + e.Wr;
    return e;
}

/* An underflow can be multiplied by any of the factors that exceed 1. */
static ts_error_bound scale_of_y(const ts_rounding *rounding, const ts_norm_elements *elements,
                                 int i, const ts_moments *moments, const ts_moment_errors *e,
                                 ts_narrowing steps) {
    double u = rounding->u;
    double x = elements->x[i];
    double w = fabs(elements->w[i]);
    double b = fabs(elements->b[i]);
    double m = moments->mean;
    double r = moments->rstd;
    double d = (x - m) - moments->mean_low;
    double a = fabs(x) + fabs(m);
    double gain = (1 + w) * (1 + e->R);
    double size = gain * (1 + a + e->Wm) + b;
    double H = ts_h_bound(e, u, a, d);
    ts_error_bound scale = {.variance = ts_square(r * w) * (e->Vm + u * u * (x * x + m * m)) +
                                        ts_square(d * w) * e->Vr + ts_square(u * b) +
                                        ts_square(rounding->eta * (1 + w) * (1 + r)),
                            .bound = w * H + 3 * u * b + 4 * rounding->eta * size,
                            .magnitude = a * r * w + b,
                            .edges = e->edges | ts_edge_of_size(rounding, size)};
    if (steps.u > 0) {
        /* h is rounded before its weight, and their product before the bias. */
        double h = fabs(d * r) + H;
        double each = steps.u * h * w + steps.tiny * (1 + w);
        scale.variance += ts_square(steps.u * d * r * w) + ts_square(steps.tiny * (1 + w));
        scale.bound += (2 + steps.u) * each;
        scale.edges |= h * (1 + w) < steps.largest / 2 ? 0 : TS_EDGE_RANGE;
    }
    return scale;
}

typedef struct forward_scales {
    ts_norm norm;
    const ts_rounding *rounding;
    const ts_moments *moments;
    ts_moment_narrowing narrowing;
    ts_piece piece;
    ts_moment_errors *errors;
    bool *known;
} forward_scales;

static const ts_moment_errors *errors_of(forward_scales *s, int64_t group) {
    if (!s->known[group]) {
        s->known[group] = true;
        s->errors[group] = ts_moment_errors_of(&s->norm, s->rounding, &s->narrowing, &s->piece,
                                               group, &s->moments[group]);
    }
    return &s->errors[group];
}

static void give_y(forward_scales *s, ts_narrowing steps, const ts_bound_request *request) {
    ts_norm_elements elements;
    ts_wanted rest = request->wanted[TS_NORM_Y];
    while (ts_norm_elements_take(&s->norm, &rest, &elements)) {
        for (int i = 0; i < elements.count; i++) {
            int64_t group = elements.groups[i];
            const ts_moment_errors *e = errors_of(s, group);
            ts_bound_give(request, TS_NORM_Y, elements.indices[i],
                          scale_of_y(s->rounding, &elements, i, &s->moments[group], e, steps));
        }
    }
}

void ts_norm_forward_scale(const ts_problem *problem, const ts_reference *reference,
                           const ts_bound_request *request, ts_arena *arena) {
    forward_scales s = {ts_norm_of_forward(problem), &request->rounding, reference->kept};
    const ts_norm *norm = &s.norm;
    s.narrowing = ts_moment_narrowing_of(norm, problem, s.rounding);
    s.piece = ts_piece_start(norm, arena);
    s.errors = TS_TAKE(arena, ts_moment_errors, norm->groups);
    s.known = TS_ZEROS(arena, bool, norm->groups);
    ts_narrowing steps =
        ts_narrowing_to(problem->dtype, s.rounding->rounded & TS_ROUNDED_INTERMEDIATES);
    give_y(&s, steps, request);
    for (int output = TS_NORM_Y + 1; output <= norm->rstd_at; output++) {
        for (int64_t i = 0; i < request->wanted[output].count; i++) {
            int64_t group = request->wanted[output].indices[i];
            const ts_moment_errors *e = errors_of(&s, group);
            ts_error_bound rstd = {e->Vr, e->Wr, s.moments[group].rstd, e->edges};
            ts_bound_give(request, output, group,
                          output == norm->rstd_at ? rstd : ts_bound_of_mean(e));
        }
    }
}
