/* The errors of a norm's gradients. c is mean(G h), and the bracket is G - mean(G) - h c. */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/bound.h"

enum {
    G_ROUNDINGS = 4,         /* dy w, two subtractions, and one to spare */
    DX_ROUNDINGS = 4,        /* r w, the product with the bracket, and converting r and w */
    FROZEN_DX_ROUNDINGS = 6, /* two products, converting their three factors, and one to spare */
    DX_UNDERFLOWS = 8        /* an allowance: twice y's, for a formula twice as long */
};

/* What the bounds need to know of a group's G and x. A 2 marks a sum of squares. */
typedef struct gradient_measures {
    double mean_abs_G, mean_abs_Ga;
    double G2, Ga2;
    double largest_dy, largest_x;
} gradient_measures;

/* What the elements of dx in one group share. */
typedef struct group_errors {
    ts_moment_errors moments;
    gradient_measures measures;
    double W_mean_G, V_mean_G;
    double Wc, Vc;
    double relative_Wr, relative_Vr;
    double size; /* (N14) */
} group_errors;

typedef struct backward_context {
    ts_norm norm;
    const ts_rounding *rounding;
    const ts_moments *moments;
    ts_moment_narrowing narrowing;
    ts_chunk chunk;
    double largest_w;
    const ts_group_sums *group_sums; /* NULL if the reference kept none */
} backward_context;

/* The sums that the reference kept for a group, or NULL if its elements must be read again. Using
 * them regroups products, which is safe only for finite numbers far from fp64's limits. */
static const ts_group_sums *kept_sums(const backward_context *s, int64_t group,
                                      const ts_moment_errors *e) {
    if (!s->group_sums || !isfinite(e->Wm + e->Vm + e->Wr + e->Vr + e->R) ||
        !isfinite(ts_group_weight(&s->norm, group))) {
        return NULL;
    }
    const ts_group_sums *S = &s->group_sums[group];
    return isfinite(S->a + S->dy_a2 + S->dy2) ? S : NULL;
}

static inline double relative_variance(double Vr, double r) {
    return Vr == 0 ? 0 : Vr / r / r;
}

static ts_moment_errors moment_errors(backward_context *s, int64_t group) {
    return ts_moment_errors_of(&s->norm, s->rounding, &s->narrowing, &s->chunk, group,
                               &s->moments[group]);
}

TS_INLINE void times_a_loop(const double *x, double m, int64_t count, double *values) {
    for (int64_t i = 0; i < count; i++) {
        values[i] *= fabs(x[i]) + fabs(m);
    }
}

TS_VECTORISED(times_a, times_a_loop, (const double *x, double m, int64_t count, double *values),
              (x, m, count, values))

static gradient_measures measure_gradients(backward_context *s, int64_t group,
                                           const ts_moment_errors *e) {
    double n = (double)s->norm.n;
    const ts_group_sums *S = kept_sums(s, group, e);
    if (S) {
        double w = fabs(ts_group_weight(&s->norm, group));
        return (gradient_measures){w * S->dy / n,    w * S->dy_a / n, w * w * S->dy2,
                                   w * w * S->dy_a2, S->largest_dy,   S->largest_x};
    }
    ts_chunk *chunk = &s->chunk;
    gradient_measures of = {0};
    for (int64_t at = 0; ts_chunk_load(&s->norm, chunk, group, at); at += chunk->count) {
        double *G = chunk->work;
        ts_run_multiply(chunk->dy, ts_chunk_weights(&s->norm, chunk), chunk->count, G);
        of.mean_abs_G += ts_run_sum_abs(G, chunk->count) / n;
        of.G2 += ts_run_dot(G, G, chunk->count);
        double *Ga = G; /* overwrites it */
        times_a(chunk->x, s->moments[group].mean, chunk->count, Ga);
        of.mean_abs_Ga += ts_run_sum_abs(Ga, chunk->count) / n;
        of.Ga2 += ts_run_dot(Ga, Ga, chunk->count);
        of.largest_dy = fmax(of.largest_dy, ts_run_max_abs(chunk->dy, chunk->count));
        of.largest_x = fmax(of.largest_x, ts_run_max_abs(chunk->x, chunk->count));
    }
    return of;
}

/* (N11) mean(G). */
static void bound_mean_G(ts_summing sum, const ts_moments *moments, group_errors *e) {
    e->W_mean_G = sum.g * e->measures.mean_abs_G;
    e->V_mean_G = ts_sum_variance(sum, fabs(moments->mean_G), e->measures.G2 / sum.n / sum.n);
}

/* (N12) c. Every term has the same error in m and in r, so those errors multiply the signed sums
 * mean(G) and c, and not sums of magnitudes. */
static void bound_c(ts_summing sum, double u, const ts_moments *moments, group_errors *e) {
    const ts_moment_errors *m = &e->moments;
    const gradient_measures *of = &e->measures;
    double r = fabs(moments->rstd);
    double mean_G = fabs(moments->mean_G);
    double c = fabs(moments->mean_Gh);
    e->Wc = mean_G * m->Wm * m->R + (m->Wr == 0 ? 0 : c * m->Wr / r) +
            (sum.g + TS_H_ROUNDINGS * u) * m->R * (of->mean_abs_Ga + m->Wm * of->mean_abs_G);
    e->Vc =
        ts_square(mean_G * r) * m->Vm +
        ts_sum_variance(sum, c + mean_G * fabs(moments->mean) * r, of->Ga2 * ts_square(r / sum.n));
}

/* (N13) The bracket, for an element with |G|, d and a. */
static ts_error_bound bound_of_bracket(double u, double G, double d, double a,
                                       const ts_moments *moments, const group_errors *e) {
    double r = fabs(moments->rstd);
    double c = fabs(moments->mean_Gh);
    double h = fabs(d) * r;
    double H = ts_h_bound(&e->moments, u, a, d);
    return (ts_error_bound){
        .variance = u * u * (G * G + ts_square(moments->mean_G)) + e->V_mean_G +
                    ts_square(c * r) * (e->moments.Vm + TS_H_ROUNDINGS * ts_square(u * a)) +
                    h * h * e->Vc,
        .bound = G_ROUNDINGS * u * G + e->W_mean_G + H * (c + e->Wc) + h * e->Wc};
}

/* (N14) A bound on every product in dx, and on every factor that can multiply an underflow. Kernels
 * multiply dy, w, x twice and r three times, in any order. */
static double size_of_dx(double largest_w, double mean, const group_errors *e) {
    double R = e->moments.R;
    double largest_a = e->measures.largest_x + (fabs(mean) + e->moments.Wm);
    return (1 + e->measures.largest_dy) * (1 + largest_w) * ts_square(1 + largest_a) *
           ts_square(1 + R) * (1 + R);
}

/* (N15) dx, which is r times the bracket. `size` ignores NaNs, so the edge adds mean|G a|. */
static ts_error_bound bound_of_dx(const backward_context *s, const ts_norm_elements *elements,
                                  int i, double dx, const ts_moments *moments,
                                  const group_errors *e) {
    double u = s->rounding->u;
    double eta = s->rounding->eta;
    double x = elements->x[i];
    double w = fabs(elements->w[i]);
    double G = fabs(elements->dy[i]) * w;
    double r = fabs(moments->rstd);
    double c = fabs(moments->mean_Gh);
    double d = (x - moments->mean) - moments->mean_low;
    double h = fabs(d) * r;
    ts_error_bound bracket = bound_of_bracket(u, G, d, fabs(x) + fabs(moments->mean), moments, e);
    double largest_sum = (double)s->norm.n * e->size + e->measures.mean_abs_Ga;
    return (ts_error_bound){
        .variance = r * r * bracket.variance + e->relative_Vr * ts_square(2 * r * h * c) +
                    (e->relative_Vr + DX_ROUNDINGS * u * u) * dx * dx +
                    ts_square(eta * (1 + r) * (1 + w)),
        .bound = e->moments.R * bracket.bound + fabs(dx) * (e->relative_Wr + DX_ROUNDINGS * u) +
                 DX_UNDERFLOWS * eta * e->size,
        .magnitude = r * (G + (s->norm.centred ? e->measures.mean_abs_G : 0) + h * c),
        .edges = e->moments.edges | ts_edge_of_size(s->rounding, largest_sum)};
}

/* (N16) dx = r G, under frozen statistics. */
static ts_error_bound bound_of_frozen_dx(const backward_context *s,
                                         const ts_norm_elements *elements, int i, double dx,
                                         const ts_moment_errors *e) {
    double u = s->rounding->u;
    double dy = fabs(elements->dy[i]);
    double w = fabs(elements->w[i]);
    double size = (1 + dy) * (1 + w) * (1 + e->R);
    double underflow = TS_UNDERFLOWS * s->rounding->eta * size;
    return (ts_error_bound){ts_square(dy * w) * e->Vr + DX_ROUNDINGS * ts_square(u * dx) +
                                ts_square(underflow),
                            dy * w * (e->Wr + FROZEN_DX_ROUNDINGS * u * e->R) + underflow, fabs(dx),
                            e->edges | ts_edge_of_size(s->rounding, size)};
}

static group_errors errors_of_group(backward_context *s, int64_t group) {
    group_errors e = {moment_errors(s, group)};
    if (s->norm.frozen) {
        return e;
    }
    const ts_moments *moments = &s->moments[group];
    ts_summing sum = ts_summing_plain(s->rounding, s->norm.n);
    e.measures = measure_gradients(s, group, &e.moments);
    e.relative_Wr = e.moments.Wr == 0 ? 0 : e.moments.Wr / fabs(moments->rstd);
    e.relative_Vr = relative_variance(e.moments.Vr, fabs(moments->rstd));
    e.size = size_of_dx(s->largest_w, moments->mean, &e);
    if (s->norm.centred) {
        bound_mean_G(sum, moments, &e);
    }
    bound_c(sum, s->rounding->u, moments, &e);
    return e;
}

static void give_dx(backward_context *s, const double *dx, const ts_bound_request *request,
                    ts_arena *arena) {
    const ts_norm *norm = &s->norm;
    group_errors *errors = TS_TAKE(arena, group_errors, norm->groups);
    bool *known = TS_ZEROS(arena, bool, norm->groups);
    s->largest_w = norm->weight ? ts_largest_finite(norm->weight) : 1;
    ts_norm_elements elements;
    ts_wanted rest = request->wanted[TS_NORMB_DX];
    while (ts_norm_elements_take(norm, &rest, &elements)) {
        for (int i = 0; i < elements.count; i++) {
            int64_t index = elements.indices[i];
            int64_t group = elements.groups[i];
            if (!known[group]) {
                known[group] = true;
                errors[group] = errors_of_group(s, group);
            }
            const group_errors *e = &errors[group];
            ts_bound_give(request, TS_NORMB_DX, index,
                          norm->frozen
                              ? bound_of_frozen_dx(s, &elements, i, dx[index], &e->moments)
                              : bound_of_dx(s, &elements, i, dx[index], &s->moments[group], e));
        }
    }
}

/* The terms whose sums over a channel give the errors of dweight and dbias. */
enum {
    ABS_DY,
    DY_SQUARED,
    MAGNITUDE,
    BOUND,
    VARIANCE,
    COMMON, /* the variance of the error that all the h of a group share */
    RELATIVE_VR,
    SIZE,
    TERM_COUNT
};

/* Padded, or the runs would all compete for the same cache sets. */
typedef double run[TS_RUN + 8];

/* (N17) The terms of each element of a chunk. */
TS_INLINE void terms_loop(const ts_chunk *chunk, const ts_moments *moments,
                          const ts_moment_errors *errors, ts_summing sum, double u,
                          run *restrict terms) {
    ts_moments m = *moments;
    ts_moment_errors e = *errors;
    const double *x = chunk->x;
    const double *gradient = chunk->dy;
    double r = fabs(m.rstd);
    double common = r * r * (e.Vm + sum.a * m.mean * m.mean);
    double relative_Vr = relative_variance(e.Vr, r);
    for (int64_t i = 0, count = chunk->count; i < count; i++) {
        double dy = fabs(gradient[i]);
        double d = (x[i] - m.mean) - m.mean_low;
        double a = fabs(x[i]) + fabs(m.mean);
        terms[ABS_DY][i] = dy;
        terms[DY_SQUARED][i] = dy * dy;
        terms[MAGNITUDE][i] = dy * fabs(d) * r;
        terms[BOUND][i] = dy * (ts_h_bound(&e, u, a, d) + sum.g * (a + e.Wm) * e.R);
        terms[VARIANCE][i] = dy * dy * (r * r * (e.Vm + (sum.a + u * u) * a * a) + d * d * e.Vr);
        terms[COMMON][i] = common;
        terms[RELATIVE_VR][i] = relative_Vr;
        terms[SIZE][i] = (1 + dy) * (1 + a + e.Wm) * (1 + e.R);
    }
}

TS_VECTORISED(work_out_terms, terms_loop,
              (const ts_chunk *chunk, const ts_moments *moments, const ts_moment_errors *errors,
               ts_summing sum, double u, run *terms),
              (chunk, moments, errors, sum, u, terms))

typedef struct channel_sums {
    ts_summing summing;
    double *of[TERM_COUNT];
    unsigned *edges;
} channel_sums;

/* (N18) Adds the sums of (N17) over a group that lies in one channel, without reading it. */
static void add_group_terms(const backward_context *s, const ts_group_sums *S, const ts_moments *m,
                            const ts_moment_errors *e, int64_t channel, channel_sums *sums) {
    double n = (double)s->norm.n;
    double u = s->rounding->u;
    double g = sums->summing.g;
    double alpha = sums->summing.a;
    double r = fabs(m->rstd);
    const double terms[TERM_COUNT] = {
        [ABS_DY] = S->dy,
        [DY_SQUARED] = S->dy2,
        [MAGNITUDE] = S->dy_d * r,
        [BOUND] = (e->Wm * S->dy + (TS_H_ROUNDINGS * u + g) * (S->dy_a + e->Wm * S->dy)) * e->R +
                  S->dy_d * e->Wr,
        [VARIANCE] = r * r * (e->Vm * S->dy2 + (alpha + u * u) * S->dy_a2) + S->dy_d2 * e->Vr,
        [COMMON] = n * r * r * (e->Vm + alpha * m->mean * m->mean),
        [RELATIVE_VR] = n * relative_variance(e->Vr, r),
        [SIZE] = ((n + S->dy) * (1 + e->Wm) + S->a + S->dy_a) * (1 + e->R),
    };
    for (int term = 0; term < TERM_COUNT; term++) {
        sums->of[term][channel] += terms[term];
    }
}

static channel_sums sum_channels(backward_context *s, const ts_bound_request *request,
                                 ts_arena *arena) {
    const ts_norm *norm = &s->norm;
    channel_sums sums = {ts_summing_plain(s->rounding, norm->groups * norm->n / norm->channels)};
    for (int term = 0; term < TERM_COUNT; term++) {
        sums.of[term] = TS_ZEROS(arena, double, norm->channels);
    }
    sums.edges = TS_ZEROS(arena, unsigned, norm->channels);
    bool *wanted = TS_ZEROS(arena, bool, norm->channels);
    for (int output = TS_NORMB_DWEIGHT; output <= TS_NORMB_DBIAS; output++) {
        for (int64_t i = 0; i < request->wanted[output].count; i++) {
            wanted[request->wanted[output].indices[i]] = true;
        }
    }
    run *terms = TS_TAKE(arena, run, TERM_COUNT);
    for (int64_t group = 0; norm->n > 0 && group < norm->groups; group++) {
        int64_t span = norm->segment / norm->repeat;
        int64_t first = group * span % norm->channels;
        if (!memchr(wanted + first, true, (size_t)span)) {
            continue;
        }
        ts_moment_errors e = moment_errors(s, group);
        for (int64_t channel = first; e.edges && channel < first + span; channel++) {
            sums.edges[channel] |= e.edges;
        }
        const ts_group_sums *S = kept_sums(s, group, &e);
        if (S) {
            add_group_terms(s, S, &s->moments[group], &e, first, &sums);
            continue;
        }
        for (int64_t at = 0; ts_chunk_load(norm, &s->chunk, group, at); at += s->chunk.count) {
            work_out_terms(&s->chunk, &s->moments[group], &e, sums.summing, s->rounding->u, terms);
            for (int term = 0; term < TERM_COUNT; term++) {
                ts_chunk_add_to_channels(norm, &s->chunk, terms[term], sums.of[term]);
            }
        }
    }
    return sums;
}

/* (N19) dweight. An error in r multiplies dweight, and one in m multiplies dbias. Where a channel
 * spans several groups, the variances of those errors are averaged over it. */
static ts_error_bound bound_of_dweight(const ts_rounding *rounding, const channel_sums *sums,
                                       int64_t c, double dweight, double dbias) {
    double n = fmax(1, sums->summing.n);
    double size = sums->of[SIZE][c];
    double relative = sums->summing.a + ts_square(rounding->u) + sums->of[RELATIVE_VR][c] / n;
    return (ts_error_bound){
        sums->of[VARIANCE][c] + relative * dweight * dweight +
            sums->of[COMMON][c] / n * dbias * dbias + n * ts_square(rounding->eta),
        sums->of[BOUND][c] + TS_UNDERFLOWS * rounding->eta * size, sums->of[MAGNITUDE][c],
        sums->edges[c] | ts_edge_of_size(rounding, size)};
}

/* dbias is a plain sum, so (N20) is ts_bound_of_sum. */
static void give_parameters(backward_context *s, const ts_reference *reference,
                            const ts_bound_request *request, ts_arena *arena) {
    const double *dweight = reference->values[TS_NORMB_DWEIGHT];
    const double *dbias = reference->values[TS_NORMB_DBIAS];
    channel_sums sums = sum_channels(s, request, arena);
    for (int64_t i = 0; i < request->wanted[TS_NORMB_DWEIGHT].count; i++) {
        int64_t c = request->wanted[TS_NORMB_DWEIGHT].indices[i];
        ts_bound_give(request, TS_NORMB_DWEIGHT, c,
                      bound_of_dweight(s->rounding, &sums, c, dweight[c], dbias ? dbias[c] : 0));
    }
    for (int64_t i = 0; dbias && i < request->wanted[TS_NORMB_DBIAS].count; i++) {
        int64_t c = request->wanted[TS_NORMB_DBIAS].indices[i];
        ts_bound_give(request, TS_NORMB_DBIAS, c,
                      ts_bound_of_sum(s->rounding, sums.summing, dbias[c], sums.of[ABS_DY][c],
                                      sums.of[DY_SQUARED][c]));
    }
}

void ts_norm_backward_bound(const ts_problem *problem, const ts_reference *reference,
                            const ts_bound_request *request, ts_arena *arena) {
    const ts_kept_groups *kept = reference->kept;
    backward_context s = {ts_norm_of_backward(problem), &request->rounding, kept->moments,
                          .group_sums = kept->sums};
    s.narrowing = ts_moment_narrowing_of(&s.norm, problem, s.rounding);
    s.chunk = ts_chunk_start(&s.norm, arena);
    if (request->wanted[TS_NORMB_DX].count > 0) {
        give_dx(&s, reference->values[TS_NORMB_DX], request, arena);
    }
    if (request->wanted[TS_NORMB_DWEIGHT].count + request->wanted[TS_NORMB_DBIAS].count > 0) {
        give_parameters(&s, reference, request, arena);
    }
}
