/* The errors of attention's D and dS. */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

void ts_ds_errors_start(ts_ds_errors *d, const ts_problem *problem, const ts_bound_request *request,
                        ts_arena *arena) {
    ts_attention attention = ts_attention_of_backward(problem);
    unsigned rounded = request->rounding.rounded;
    ts_dtype storage = ts_storage_of(&attention, problem);
    int64_t rows = ts_min(TS_TILE_ROWS, attention.q_len);
    ts_tile_errors_start(&d->t, &attention, problem, request, arena);
    d->ds_narrowing = ts_narrowing_to(storage, rounded & TS_ROUNDED_DS);
    d->out_narrowing = ts_narrowing_to(problem->inputs[TS_SDPAB_OUT].dtype, !attention.out);
    d->reused_p = ts_narrowing_to(storage, rounded & (TS_ROUNDED_P | TS_ROUNDED_P_BEFORE_DS));
    d->declared_reused_p = ts_narrowing_to(storage, rounded & TS_ROUNDED_P_BEFORE_DS);
    d->either_side = fmax(1, fabs(attention.scale));
    d->dout = ts_sizes_start(&d->t, rows, attention.v_dim, arena);
    d->VS = TS_TAKE(arena, double, (rows * attention.kv_len));
    d->WS = TS_TAKE(arena, double, d->t.bounds ? (rows * attention.kv_len) : 0);
    d->VD = TS_TAKE(arena, double, rows);
    d->WD = TS_TAKE(arena, double, rows);
    d->edges = TS_TAKE(arena, unsigned, rows);
}

/* A kernel that recomputes takes D from its own O, or as S P dP. */
static double variance_of_delta(ts_ds_errors *d, int64_t row) {
    ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double D = tile->delta[row];
    double *terms = t->work[0];
    ts_run_multiply(tile->dout + row * v_dim, tile->o + row * v_dim, v_dim, terms);
    double squares = ts_run_dot(terms, terms, v_dim);
    double VD = ts_sum_variance(t->over_v_dim, D, squares);
    if (t->attention.out) {
        return VD;
    }
    const double *dout2 = d->dout.squared + row * v_dim;
    VD += ts_square(d->out_narrowing.u) * squares + ts_run_dot(dout2, t->VO + row * v_dim, v_dim) +
          ts_square(d->out_narrowing.tiny) * d->dout.row_squares[row];
    ts_run_multiply(tile->p + row * tile->width, tile->dp + row * tile->width, tile->width, terms);
    double relative = ts_square(t->p_narrowing.u) + t->denominator.a;
    return VD + relative * ts_run_dot(terms, terms, tile->width) +
           (t->shared[row] + relative / 4) * D * D;
}

/* On entry VS holds S (dO V)^2. The variance of the sums that dS goes into is added there. */
TS_INLINE void vs_loop(const ts_ds_errors *d, int64_t row, double *restrict VS) {
    const ts_attention_tile *tile = &d->t.tile;
    const double *p = tile->p + row * tile->width;
    const double *sloped_p = tile->sloped_p + row * tile->width;
    const double *dp = tile->dp + row * tile->width;
    const double *ds = tile->ds + row * tile->width;
    const double *rho = d->t.rho + row * tile->width;
    double D = tile->delta[row];
    double a = d->t.over_v_dim.a;
    double scale = fabs(d->t.attention.scale);
    double eta = d->t.rounding->eta;
    double p_tiny = d->declared_reused_p.tiny;
    double ds_tiny = d->ds_narrowing.tiny * d->either_side;
    double relative =
        ts_square(d->ds_narrowing.u) + ts_square(d->declared_reused_p.u) + d->t.shared[row];
    for (int64_t j = 0, width = tile->width; j < width; j++) {
        double underflow = (ts_underflow(p_tiny, p[j]) + eta) * fabs(dp[j] - D) * scale +
                           ts_underflow(ds_tiny, fabs(ds[j])) + eta * (1 + scale);
        double value = ds[j] * ds[j] * (relative + rho[j]) +
                       ts_square(scale * sloped_p[j]) * a * (dp[j] * dp[j] + VS[j]) +
                       underflow * underflow;
        VS[j] = rho[j] == 0 ? 0 : value;
    }
}

TS_VECTORISED(work_out_vs, vs_loop, (const ts_ds_errors *d, int64_t row, double *VS), (d, row, VS))

/* Where tanh is flat, a slope is all error, and so it meets the error of dP - D too. */
static void add_variance_of_slopes(ts_ds_errors *d, int64_t row) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    for (int64_t at = row * tile->width; at < (row + 1) * tile->width; at++) {
        double dp = tile->dp[at];
        double gap2 = ts_square(dp - tile->delta[row]) + t->over_v_dim.a * dp * dp;
        double weight =
            ts_square(tile->p[at]) * (ts_square(t->attention.scale) * gap2 + d->VD[row]);
        d->VS[at] += tile->p[at] == 0 ? 0 : weight * ts_variance_of_slope(t, at);
    }
}

/* `Wp` is the bound of each dP. */
static double bound_delta(const ts_ds_errors *d, int64_t row, const double *Wp, double floor) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double from_o = 0;
    double from_p = 0;
    for (int64_t i = row * v_dim; i < (row + 1) * v_dim; i++) {
        double o = fabs(tile->o[i]);
        double WO = 0;
        if (!t->attention.out) {
            WO = t->WO[i] + d->out_narrowing.u * (o + t->WO[i]) + d->out_narrowing.tiny;
        }
        from_o += d->dout.abs[i] * (WO + t->over_v_dim.g * (o + WO) + t->rounding->eta);
    }
    for (int64_t j = 0; !t->attention.out && j < tile->width; j++) {
        int64_t at = row * tile->width + j;
        double p = tile->p[at] + t->e[at];
        double Wpj =
            t->e[at] + (d->reused_p.u + t->over_keys.g) * p + ts_underflow(d->reused_p.tiny, p);
        from_p += p == 0 ? 0 : Wpj * (fabs(tile->dp[at]) + Wp[j]) + tile->p[at] * Wp[j];
    }
    return fmax(from_o, from_p) + floor +
           (t->attention.out ? 0 : t->over_keys.n * t->rounding->eta);
}

/* On entry WS holds S|dO V|. Returns the most that a dS can be, scaled or not. */
static double bound_ds_row(ts_ds_errors *d, int64_t row) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    double *WS = d->WS + row * tile->width;
    double scale = fabs(t->attention.scale);
    double eta = t->rounding->eta;
    double floor = (t->over_v_dim.n + 4) * eta;
    for (int64_t j = 0; j < tile->width; j++) {
        WS[j] = t->over_v_dim.g * WS[j] + floor;
    }
    double WD = bound_delta(d, row, WS, floor);
    d->WD[row] = scale * WD;
    bool is_capped = t->attention.cap > 0;
    double flushes = is_capped ? 5 * ts_cap_gain(&t->attention) : 2;
    double largest = 0;
    for (int64_t j = 0; j < tile->width; j++) {
        int64_t at = row * tile->width + j;
        double p = tile->p[at] + t->e[at];
        double gap = fabs(tile->dp[at] - tile->delta[row]);
        double W_gap = WS[j] + WD;
        double W_p =
            t->e[at] + (d->reused_p.u + 4 * t->rounding->u) * p + ts_underflow(d->reused_p.tiny, p);
        double unscaled = W_p * (gap + W_gap) + tile->p[at] * W_gap;
        double size = tile->p[at] * gap + unscaled;
        largest = p > 0 && size > largest ? size : largest;
        if (is_capped && p != 0) {
            double W_slope = ts_bound_of_slope(t, at);
            unscaled = unscaled * tile->slope[at] + size * W_slope;
            size *= tile->slope[at] + W_slope;
        }
        WS[j] = p == 0 ? 0
                       : scale * (unscaled + d->ds_narrowing.u * size) +
                             ts_underflow(d->ds_narrowing.tiny * d->either_side, scale * size) +
                             flushes * eta * (1 + scale) * (1 + gap);
    }
    return largest * d->either_side;
}

/* Kernels differ too much in where a NaN or infinity goes for more to be asked than that the
 * outputs it cannot reach are right. */
static void edges_of_row(ts_ds_errors *d, int64_t row, double largest_ds) {
    ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double range = t->rounding->range;
    bool lse_is_finite = tile->max[row] == -INFINITY || isfinite(tile->lse[row]);
    if (t->edges[row] & TS_EDGE_SPOILED || !lse_is_finite ||
        !ts_run_is_finite(tile->dout + row * v_dim, v_dim)) {
        t->edges[row] |= TS_EDGE_SPOILED | TS_EDGE_DISPUTED;
    }
    /* Unless the row is ill-conditioned, no exponent that matters is wrong by more than 2. */
    double largest_p = exp(2) * ts_run_max_abs(tile->p + row * tile->width, tile->width);
    t->edges[row] |= ts_edge_past(largest_p, fmin(range, d->reused_p.largest));
    d->edges[row] = t->edges[row];
    if (!tile->v_is_finite || !ts_run_is_finite(tile->o + row * v_dim, v_dim)) {
        d->edges[row] |= TS_EDGE_SPOILED | TS_EDGE_DISPUTED;
    }
    double dout = ts_run_max_finite(tile->dout + row * v_dim, v_dim);
    double values = 1 + t->v.largest + ts_run_max_finite(tile->o + row * v_dim, v_dim);
    double sums = (double)v_dim * (1 + dout) * values * d->either_side;
    if (!t->attention.out) {
        sums = fmax(sums, (t->over_keys.n + 1) * values);
        d->edges[row] |= ts_edge_past(2 * ts_run_max_finite(tile->o + row * v_dim, v_dim),
                                      d->out_narrowing.largest);
    }
    d->edges[row] |= ts_edge_past(sums * ts_cap_gain(&t->attention), range) |
                     ts_edge_past(largest_ds, d->ds_narrowing.largest) |
                     ts_edge_past(t->over_keys.n * largest_ds * (1 + t->k.largest), range);
    d->dk_size += largest_ds * (1 + t->q.largest);
    d->dv_size += largest_p * dout;
}

void ts_ds_errors_of_tile(ts_ds_errors *d, int64_t head, int64_t first) {
    ts_tile_errors *t = &d->t;
    ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    ts_tile_errors_of_p(t, head, first);
    ts_tile_output(&t->attention, tile);
    if (!t->attention.out) {
        ts_tile_errors_of_o(t);
    }
    ts_tile_backward(&t->attention, tile);
    ts_sizes_measure(t, t->attention.dout->dtype, tile->dout, tile->rows, &d->dout);
    bool is_lost = ts_is_lost_beside(t->over_v_dim.a * (double)v_dim, d->ds_narrowing);
    ts_sum_squared_terms(t, &d->dout, &t->v, is_lost, d->VS);
    if (t->bounds) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, v_dim, d->dout.abs, t->v.abs, d->WS);
    }
    d->dk_size = d->dv_size = 0;
    for (int64_t row = 0; row < tile->rows; row++) {
        d->VD[row] = ts_square(t->attention.scale) * variance_of_delta(d, row);
        work_out_vs(d, row, d->VS + row * tile->width);
        if (t->attention.cap > 0) {
            add_variance_of_slopes(d, row);
        }
        if (t->bounds) {
            edges_of_row(d, row, bound_ds_row(d, row));
        }
    }
}
