/* The errors of a norm's gradients. c is mean(G h). */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/bound.h"

/* What the elements of dx in one group share. */
typedef struct group_errors {
    ts_moment_errors moments;
    double W_mean_G, V_mean_G;
    double Wc, Vc;
    double r_share, r_variance; /* the bound and the variance of r, relative to it */
    double mean_abs_G, mean_abs_Ga;
    double largest_dy, largest_a;
} group_errors;

typedef struct backward_scales {
    ts_norm norm;
    const ts_rounding *rounding;
    const ts_moments *moments;
    ts_moment_narrowing narrowing;
    ts_piece piece;
    double largest_w;
    const ts_group_sizes *sizes; /* of each group; NULL where they do not serve */
} backward_scales;

/* The short way to a group's sums, or NULL. It regroups products, so it is only for numbers that
 * are all finite, and far from the ends of fp64's range. */
static const ts_group_sizes *sizes_of(const backward_scales *s, int64_t group,
                                      const ts_moment_errors *e) {
    if (!s->sizes || !isfinite(e->Wm + e->Vm + e->Wr + e->Vr + e->R) ||
        !isfinite(ts_group_weight(&s->norm, group))) {
        return NULL;
    }
    const ts_group_sizes *sizes = &s->sizes[group];
    return isfinite(sizes->a + sizes->dy_a2 + sizes->dy2) ? sizes : NULL;
}

static ts_moment_errors moment_errors(backward_scales *s, int64_t group) {
    return ts_moment_errors_of(&s->norm, s->rounding, &s->narrowing, &s->piece, group,
                               &s->moments[group]);
}

TS_INLINE void times_a_loop(const double *x, double m, int64_t count, double *values) {
    for (int64_t i = 0; i < count; i++) {
        values[i] *= fabs(x[i]) + fabs(m);
    }
}

TS_VECTORISED(times_a, times_a_loop, (const double *x, double m, int64_t count, double *values),
              (x, m, count, values))

/* The sums of the squares of G and of G a. */
typedef struct squares {
    double G, Ga;
} squares;

static squares measure_gradients(backward_scales *s, int64_t group, group_errors *e) {
    double n = (double)s->norm.n;
    const ts_group_sizes *sizes = sizes_of(s, group, &e->moments);
    if (sizes) {
        double w = fabs(ts_group_weight(&s->norm, group));
        e->mean_abs_G = w * sizes->dy / n;
        e->mean_abs_Ga = w * sizes->dy_a / n;
        e->largest_dy = sizes->largest_dy;
        e->largest_a = sizes->largest_x;
        return (squares){w * w * sizes->dy2, w * w * sizes->dy_a2};
    }
    ts_piece *piece = &s->piece;
    squares sums = {0};
    for (int64_t at = 0; ts_piece_load(&s->norm, piece, group, at); at += piece->count) {
        double *G = piece->work;
        ts_run_multiply(piece->dy, ts_piece_weights(&s->norm, piece), piece->count, G);
        e->mean_abs_G += ts_run_sum_abs(G, piece->count) / n;
        sums.G += ts_run_dot(G, G, piece->count);
        times_a(piece->x, s->moments[group].mean, piece->count, G);
        e->mean_abs_Ga += ts_run_sum_abs(G, piece->count) / n;
        sums.Ga += ts_run_dot(G, G, piece->count);
        e->largest_dy = fmax(e->largest_dy, ts_run_max_abs(piece->dy, piece->count));
        e->largest_a = fmax(e->largest_a, ts_run_max_abs(piece->x, piece->count));
    }
    return sums;
}

/* The errors of m and r are common to the group, so they move c by r mean(G) and by c times
 * themselves, and not by sums of magnitudes. */
static void bound_sums(backward_scales *s, int64_t group, group_errors *e) {
    const ts_moments *moments = &s->moments[group];
    ts_summing sum = ts_summing_plain(s->rounding, s->norm.n);
    double n = (double)s->norm.n;
    squares S2 = measure_gradients(s, group, e);
    const ts_moment_errors *m = &e->moments;
    double r = fabs(moments->rstd);
    double mean_G = fabs(moments->mean_G);
    double c = fabs(moments->mean_Gh);
    e->r_share = m->Wr == 0 ? 0 : m->Wr / r;
    e->r_variance = m->Vr == 0 ? 0 : m->Vr / r / r;
    e->largest_a += fabs(moments->mean) + m->Wm;
    if (s->norm.centred) {
        e->W_mean_G = sum.g * e->mean_abs_G;
        e->V_mean_G = ts_sum_variance(sum, mean_G, S2.G / n / n);
    }
    e->Wc = mean_G * m->Wm * m->R + (m->Wr == 0 ? 0 : c * m->Wr / r) +
            (sum.g + 4 * s->rounding->u) * m->R * (e->mean_abs_Ga + m->Wm * e->mean_abs_G);
    e->Vc = ts_square(mean_G * r) * m->Vm +
            ts_sum_variance(sum, c + mean_G * fabs(moments->mean) * r, S2.Ga * ts_square(r / n));
}

static ts_error_bound scale_of_frozen_dx(const backward_scales *s, const ts_norm_elements *elements,
                                         int i, double dx, const ts_moment_errors *e) {
    double u = s->rounding->u;
    double dy = fabs(elements->dy[i]);
    double w = fabs(elements->w[i]);
    double size = (1 + dy) * (1 + w) * (1 + e->R);
    double floor = 4 * s->rounding->eta * size;
    return (ts_error_bound){ts_square(dy * w) * e->Vr + 4 * ts_square(u * dx) + ts_square(floor),
                            dy * w * (e->Wr + 6 * u * e->R) + floor, fabs(dx),
                            e->edges | ts_edge_of_size(s->rounding, size)};
}

/* dx = r (G - mean(G) - h c). Kernels multiply dy, w, x twice and r three times in every order, so
 * `size` is the most that an intermediate, or the factor that follows an underflow, can be. */
static ts_error_bound scale_of_dx(const backward_scales *s, const ts_norm_elements *elements, int i,
                                  double dx, const ts_moments *moments, const group_errors *e) {
    const ts_norm *norm = &s->norm;
    const ts_moment_errors *m = &e->moments;
    double u = s->rounding->u;
    double eta = s->rounding->eta;
    double x = elements->x[i];
    double w = fabs(elements->w[i]);
    double G = fabs(elements->dy[i]) * w;
    double r = fabs(moments->rstd);
    double c = fabs(moments->mean_Gh);
    double d = (x - moments->mean) - moments->mean_low;
    double a = fabs(x) + fabs(moments->mean);
    double h = fabs(d) * r;
    double H = ts_h_bound(m, u, a, d);
    double inside = 4 * u * G + e->W_mean_G + H * (c + e->Wc) + h * e->Wc;
    double size = (1 + e->largest_dy) * (1 + s->largest_w) * ts_square(1 + e->largest_a) *
                  ts_square(1 + m->R) * (1 + m->R);
    double V_inside = u * u * (G * G + ts_square(moments->mean_G)) + e->V_mean_G +
                      ts_square(c * r) * (m->Vm + 4 * ts_square(u * a)) + h * h * e->Vc;
    return (ts_error_bound){
        .variance = r * r * V_inside + e->r_variance * ts_square(2 * r * h * c) +
                    (e->r_variance + 4 * u * u) * dx * dx + ts_square(eta * (1 + r) * (1 + w)),
        .bound = m->R * inside + fabs(dx) * (e->r_share + 4 * u) + 8 * eta * size,
        .magnitude = r * (G + (norm->centred ? e->mean_abs_G : 0) + h * c),
        .edges = m->edges | ts_edge_of_size(s->rounding, (double)norm->n * size + e->mean_abs_Ga)};
}

static group_errors errors_of_group(backward_scales *s, int64_t group) {
    group_errors e = {moment_errors(s, group)};
    if (!s->norm.frozen) {
        bound_sums(s, group, &e);
    }
    return e;
}

static void give_dx(backward_scales *s, const double *dx, const ts_bound_request *request,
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
                              ? scale_of_frozen_dx(s, &elements, i, dx[index], &e->moments)
                              : scale_of_dx(s, &elements, i, dx[index], &s->moments[group], e));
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
    COMMON, /* the part of an element's error that the rest of its group has too, squared */
    R_VARIANCE,
    SIZE,
    TERM_COUNT
};

/* Padded, or the runs would all compete for the same cache sets. */
typedef double run[TS_RUN + 8];

TS_INLINE void terms_loop(const ts_piece *piece, const ts_moments *moments,
                          const ts_moment_errors *errors, ts_summing sum, double u,
                          run *restrict terms) {
    ts_moments m = *moments;
    ts_moment_errors e = *errors;
    const double *x = piece->x;
    const double *gradient = piece->dy;
    double r = fabs(m.rstd);
    double common = r * r * (e.Vm + sum.a * m.mean * m.mean);
    double r_variance = e.Vr == 0 ? 0 : e.Vr / r / r;
    for (int64_t i = 0, count = piece->count; i < count; i++) {
        double dy = fabs(gradient[i]);
        double d = (x[i] - m.mean) - m.mean_low;
        double a = fabs(x[i]) + fabs(m.mean);
        terms[ABS_DY][i] = dy;
        terms[DY_SQUARED][i] = dy * dy;
        terms[MAGNITUDE][i] = dy * fabs(d) * r;
        terms[BOUND][i] = dy * (ts_h_bound(&e, u, a, d) + sum.g * (a + e.Wm) * e.R);
        terms[VARIANCE][i] = dy * dy * (r * r * (e.Vm + (sum.a + u * u) * a * a) + d * d * e.Vr);
        terms[COMMON][i] = common;
        terms[R_VARIANCE][i] = r_variance;
        terms[SIZE][i] = (1 + dy) * (1 + a + e.Wm) * (1 + e.R);
    }
}

TS_VECTORISED(work_out_terms, terms_loop,
              (const ts_piece *piece, const ts_moments *moments, const ts_moment_errors *errors,
               ts_summing sum, double u, run *terms),
              (piece, moments, errors, sum, u, terms))

typedef struct channel_sums {
    ts_summing summing;
    double *of[TERM_COUNT];
    unsigned *edges;
} channel_sums;

/* Adds what terms_loop would, for a whole group in one channel. */
static void add_sizes(const backward_scales *s, const ts_group_sizes *S, const ts_moments *m,
                      const ts_moment_errors *e, int64_t channel, channel_sums *sums) {
    double n = (double)s->norm.n;
    double u = s->rounding->u;
    double g = sums->summing.g;
    double a = sums->summing.a;
    double r = fabs(m->rstd);
    const double terms[TERM_COUNT] = {
        [ABS_DY] = S->dy,
        [DY_SQUARED] = S->dy2,
        [MAGNITUDE] = S->dy_d * r,
        [BOUND] =
            (e->Wm * S->dy + (4 * u + g) * (S->dy_a + e->Wm * S->dy)) * e->R + S->dy_d * e->Wr,
        [VARIANCE] = r * r * (e->Vm * S->dy2 + (a + u * u) * S->dy_a2) + S->dy_d2 * e->Vr,
        [COMMON] = n * r * r * (e->Vm + a * m->mean * m->mean),
        [R_VARIANCE] = e->Vr == 0 ? 0 : n * (e->Vr / r / r),
        [SIZE] = ((n + S->dy) * (1 + e->Wm) + S->a + S->dy_a) * (1 + e->R),
    };
    for (int term = 0; term < TERM_COUNT; term++) {
        sums->of[term][channel] += terms[term];
    }
}

static channel_sums sum_channels(backward_scales *s, const ts_bound_request *request,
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
        const ts_group_sizes *sizes = sizes_of(s, group, &e);
        if (sizes) {
            add_sizes(s, sizes, &s->moments[group], &e, first, &sums);
            continue;
        }
        for (int64_t at = 0; ts_piece_load(norm, &s->piece, group, at); at += s->piece.count) {
            work_out_terms(&s->piece, &s->moments[group], &e, sums.summing, s->rounding->u, terms);
            for (int term = 0; term < TERM_COUNT; term++) {
                ts_piece_add_to_channels(norm, &s->piece, terms[term], sums.of[term]);
            }
        }
    }
    return sums;
}

/* The common errors of m and r multiply whole sums, here taken at their mean over the channel. */
static ts_error_bound scale_of_dweight(const ts_rounding *rounding, const channel_sums *sums,
                                       int64_t c, double dweight, double dbias) {
    double n = fmax(1, sums->summing.n);
    double size = sums->of[SIZE][c];
    double relative = sums->summing.a + ts_square(rounding->u) + sums->of[R_VARIANCE][c] / n;
    return (ts_error_bound){sums->of[VARIANCE][c] + relative * dweight * dweight +
                                sums->of[COMMON][c] / n * dbias * dbias +
                                n * ts_square(rounding->eta),
                            sums->of[BOUND][c] + 4 * rounding->eta * size, sums->of[MAGNITUDE][c],
                            sums->edges[c] | ts_edge_of_size(rounding, size)};
}

static void give_parameters(backward_scales *s, const ts_reference *reference,
                            const ts_bound_request *request, ts_arena *arena) {
    const double *dweight = reference->values[TS_NORMB_DWEIGHT];
    const double *dbias = reference->values[TS_NORMB_DBIAS];
    channel_sums sums = sum_channels(s, request, arena);
    for (int64_t i = 0; i < request->wanted[TS_NORMB_DWEIGHT].count; i++) {
        int64_t c = request->wanted[TS_NORMB_DWEIGHT].indices[i];
        ts_bound_give(request, TS_NORMB_DWEIGHT, c,
                      scale_of_dweight(s->rounding, &sums, c, dweight[c], dbias ? dbias[c] : 0));
    }
    for (int64_t i = 0; dbias && i < request->wanted[TS_NORMB_DBIAS].count; i++) {
        int64_t c = request->wanted[TS_NORMB_DBIAS].indices[i];
        ts_bound_give(request, TS_NORMB_DBIAS, c,
                      ts_bound_of_sum(s->rounding, sums.summing, dbias[c], sums.of[ABS_DY][c],
                                      sums.of[DY_SQUARED][c]));
    }
}

void ts_norm_backward_scale(const ts_problem *problem, const ts_reference *reference,
                            const ts_bound_request *request, ts_arena *arena) {
    const ts_kept_groups *kept = reference->kept;
    backward_scales s = {ts_norm_of_backward(problem), &request->rounding, kept->moments,
                         .sizes = kept->sizes};
    s.narrowing = ts_moment_narrowing_of(&s.norm, problem, s.rounding);
    s.piece = ts_piece_start(&s.norm, arena);
    if (request->wanted[TS_NORMB_DX].count > 0) {
        give_dx(&s, reference->values[TS_NORMB_DX], request, arena);
    }
    if (request->wanted[TS_NORMB_DWEIGHT].count + request->wanted[TS_NORMB_DBIAS].count > 0) {
        give_parameters(&s, reference, request, arena);
    }
}
