/* The errors of a norm's statistics, and of its forward results. */
#include "kernels/ops/norm/bound.h"

#include "core/op_operands.h"
#include "kernels/ops/math/vector.h"

enum {
    EXTRA_UNDERFLOWS = 4, /* n + 4 operations can underflow in a mean, as n + 4 round in g */
    RANGE_MARGIN = 2,     /* a difference of two values can be twice the larger */
    WELFORD_FACTOR = 3,   /* of Wm sqrt(v); (N3) shows that the sequential method needs 2.13 */
    SQUARE_VARIANCE = 4,  /* squaring d doubles its relative error, to 2u */
    RSTD_ROUNDINGS = 4,   /* adding eps, the root and the reciprocal need 2.5 */
    BIAS_ROUNDINGS = 3    /* converting b, and the two additions of the folded form */
};

ts_moment_narrowing ts_moment_narrowing_of(const ts_norm *norm, const ts_problem *problem,
                                           const ts_rounding *rounding) {
    bool recomputes = norm->dy && !norm->rstd;
    return (ts_moment_narrowing){
        ts_narrowing_to(problem->dtype, rounding->rounded & TS_ROUNDED_STATISTICS),
        ts_narrowing_to(recomputes ? problem->inputs[norm->mean_at].dtype : TS_F64, recomputes),
        ts_narrowing_to(recomputes ? problem->inputs[norm->rstd_at].dtype : TS_F64, recomputes)};
}

/* (N1) Adds a rounding to a narrower format to the errors of a value, and returns its edges. */
static unsigned narrow(ts_narrowing to, double value, double *W, double *V) {
    if (to.u == 0) {
        return 0;
    }
    double size = fabs(value) + *W;
    *W += to.u * size + to.tiny;
    *V += ts_square(to.u * value) + ts_square(to.tiny);
    return size >= to.largest && isfinite(size) ? TS_EDGE_RANGE : 0;
}

/* (N2) The mean. Merging two partial means multiplies by a count, hence the n in the edge. */
static void bound_mean(const ts_norm *norm, const ts_rounding *rounding, ts_chunk *chunk,
                       int64_t group, const ts_moments *moments, ts_moment_errors *e) {
    ts_summing sum = ts_summing_plain(rounding, norm->n);
    double n = sum.n;
    double m = moments->mean;
    double sum_abs = 0;
    for (int64_t at = 0; ts_chunk_load(norm, chunk, group, at); at += chunk->count) {
        sum_abs += ts_run_sum_abs(chunk->x, chunk->count);
    }
    e->mean_abs_x = sum_abs / n;
    e->Wm = sum.g * e->mean_abs_x + (n + EXTRA_UNDERFLOWS) * rounding->eta;
    e->Vm = ts_sum_variance(sum, m, (moments->var + m * m) / n) + ts_square(rounding->u * m) +
            n * ts_square(rounding->eta);
    e->mean_edges = ts_edge_of_size(rounding, RANGE_MARGIN * n * sum_abs);
}

/* (N3) The variance. The mean's error adds Wm^2 in two passes, and a multiple of Wm sqrt(v) in
 * Welford's method. */
static void bound_variance(const ts_norm *norm, const ts_rounding *rounding,
                           const ts_moments *moments, ts_moment_errors *e) {
    ts_summing sum = ts_summing_plain(rounding, norm->n);
    double u = rounding->u;
    double m = moments->mean;
    double v = moments->var;
    e->Wv = sum.g * (v + e->Wm * e->Wm) + WELFORD_FACTOR * e->Wm * sqrt(v) + e->Wm * e->Wm +
            (sum.n + EXTRA_UNDERFLOWS) * rounding->eta;
    e->Vv = ts_sum_variance(sum, v, v * v) + SQUARE_VARIANCE * ts_square(u * v) +
            ts_square(u * m) * v + ts_square(e->Vm) + ts_square(rounding->eta);
    e->var_edges = ts_edge_of_size(rounding, ts_square(RANGE_MARGIN) * sum.n * sum.n * (v + m * m));
}

/* (N4) A running variance, which a kernel only converts to its accumulator's format, or flushes. */
static void bound_running_variance(const ts_rounding *rounding, double v, ts_moment_errors *e) {
    e->Wv = rounding->u * fabs(v) + rounding->eta;
    e->var_edges = ts_edge_of_size(rounding, fabs(v));
}

/* (N5) The largest relative change in 1/sqrt(total) when total falls by `fall`, to `least`, or
 * rises by `rise`. A kernel can attain it, so it is written in forms that do not cancel. */
static double rstd_relative_change(double total, double least, double fall, double rise) {
    double low = sqrt(least);
    double high = sqrt(total + rise);
    return fmax(fall / (low + sqrt(total)) / low, rise / (high + sqrt(total)) / high);
}

/* (N6) r. A kernel's variance is never negative, so it falls by at most v. */
static void bound_rstd(const ts_norm *norm, const ts_rounding *rounding, const ts_moments *moments,
                       ts_moment_errors *e) {
    double u = rounding->u;
    double r = moments->rstd;
    double total = moments->var + norm->eps;
    double var_fall = fmin(e->Wv, fabs(moments->var));
    double eps_fall = u * norm->eps + rounding->eta;
    double least = (moments->var - var_fall) + (norm->eps - eps_fall);
    double rise = e->Wv + u * norm->eps;
    double change = rstd_relative_change(total, least, var_fall + eps_fall, rise) * r;
    e->Wr = change + RSTD_ROUNDINGS * u * (r + change);
    e->Vr = r * r * (e->Vv / total / total / 4 + RSTD_ROUNDINGS * u * u);
    e->edges |= e->var_edges | ts_edge_of_size(rounding, norm->eps);
    if (total >= 0 && least <= 0 && isfinite(total)) {
        e->edges |= TS_EDGE_ILL_CONDITIONED;
        e->Wr = INFINITY;
        e->Vr = NAN;
    }
}

ts_moment_errors ts_moment_errors_of(const ts_norm *norm, const ts_rounding *rounding,
                                     const ts_moment_narrowing *narrowing, ts_chunk *chunk,
                                     int64_t group, const ts_moments *moments) {
    ts_moment_errors e = {0};
    bool measured = !norm->rstd && !norm->var;
    double m = moments->mean;
    double r = moments->rstd;
    if (measured && norm->centred) {
        bound_mean(norm, rounding, chunk, group, moments, &e);
    }
    if (norm->centred) {
        e.mean_edges |= narrow(narrowing->early, m, &e.Wm, &e.Vm);
    }
    if (measured) {
        bound_variance(norm, rounding, moments, &e);
    }
    if (norm->var) {
        bound_running_variance(rounding, moments->var, &e);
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

/* (N10) Adds the declared roundings of h and of h w to the bound of y. */
static void add_rounded_intermediates(ts_narrowing to, double d, double r, double w, double H,
                                      ts_error_bound *y) {
    double largest_h = fabs(d * r) + H;
    double each = to.u * largest_h * w + to.tiny * (1 + w);
    y->variance += ts_square(to.u * d * r * w) + ts_square(to.tiny * (1 + w));
    y->bound += (2 + to.u) * each;
    y->edges |= largest_h * (1 + w) < to.largest / RANGE_MARGIN ? 0 : TS_EDGE_RANGE;
}

/* (N9) y. `size` bounds every intermediate, and every factor that can multiply an underflow. */
static ts_error_bound bound_of_y(const ts_rounding *rounding, const ts_norm_elements *elements,
                                 int i, const ts_moments *moments, const ts_moment_errors *e,
                                 ts_narrowing intermediates) {
    double u = rounding->u;
    double x = elements->x[i];
    double w = fabs(elements->w[i]);
    double b = fabs(elements->b[i]);
    double m = moments->mean;
    double r = moments->rstd;
    double d = (x - m) - moments->mean_low;
    double a = fabs(x) + fabs(m);
    double size = (1 + w) * (1 + e->R) * (1 + a + e->Wm) + b;
    double H = ts_h_bound(e, u, a, d);
    ts_error_bound y = {.variance = ts_square(r * w) * (e->Vm + u * u * (x * x + m * m)) +
                                    ts_square(d * w) * e->Vr + ts_square(u * b) +
                                    ts_square(rounding->eta * (1 + w) * (1 + r)),
                        .bound =
                            w * H + BIAS_ROUNDINGS * u * b + TS_UNDERFLOWS * rounding->eta * size,
                        .magnitude = a * r * w + b,
                        .edges = e->edges | ts_edge_of_size(rounding, size)};
    if (intermediates.u > 0) {
        add_rounded_intermediates(intermediates, d, r, w, H, &y);
    }
    return y;
}

typedef struct forward_context {
    ts_norm norm;
    const ts_rounding *rounding;
    const ts_moments *moments;
    ts_moment_narrowing narrowing;
    ts_chunk chunk;
    ts_moment_errors *errors;
    bool *known;
} forward_context;

static const ts_moment_errors *errors_of(forward_context *s, int64_t group) {
    if (!s->known[group]) {
        s->known[group] = true;
        s->errors[group] = ts_moment_errors_of(&s->norm, s->rounding, &s->narrowing, &s->chunk,
                                               group, &s->moments[group]);
    }
    return &s->errors[group];
}

static void give_y(forward_context *s, ts_narrowing intermediates,
                   const ts_bound_request *request) {
    ts_norm_elements elements;
    ts_wanted rest = request->wanted[TS_NORM_Y];
    while (ts_norm_elements_take(&s->norm, &rest, &elements)) {
        for (int i = 0; i < elements.count; i++) {
            int64_t group = elements.groups[i];
            const ts_moment_errors *e = errors_of(s, group);
            ts_bound_give(
                request, TS_NORM_Y, elements.indices[i],
                bound_of_y(s->rounding, &elements, i, &s->moments[group], e, intermediates));
        }
    }
}

void ts_norm_forward_bound(const ts_problem *problem, const ts_reference *reference,
                           const ts_bound_request *request, ts_arena *arena) {
    forward_context s = {ts_norm_of_forward(problem), &request->rounding, reference->kept};
    const ts_norm *norm = &s.norm;
    s.narrowing = ts_moment_narrowing_of(norm, problem, s.rounding);
    s.chunk = ts_chunk_start(norm, arena);
    s.errors = TS_TAKE(arena, ts_moment_errors, norm->groups);
    s.known = TS_ZEROS(arena, bool, norm->groups);
    ts_narrowing intermediates =
        ts_narrowing_to(problem->dtype, s.rounding->rounded & TS_ROUNDED_INTERMEDIATES);
    give_y(&s, intermediates, request);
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
