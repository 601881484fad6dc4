/* The errors of attention's D and dS. */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

/* In units of u: dP - D, its product with P, and the scale and its product. */
static const double ds_roundings = 4;

/* In units of u. A kernel may get t back by dividing a capped score by the cap, and autograd
 * multiplies the gradient by the cap and divides it again. Then 1 - t^2 is formed and used. */
static const double slope_roundings = 12;

/* The steps from P to dS that can flush: two products, and three more under a cap. */
static const double ds_flushes = 2;
static const double capped_ds_flushes = 5;

/* Unless (A15) holds, a P's own exponent and its row's lse are each taken to err by at most 1. */
static const double largest_exponent_error = 2;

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
    d->scale_gain = fmax(1, fabs(attention.scale));
    d->dout = ts_sizes_start(&d->t, rows, attention.v_dim, arena);
    d->VS = TS_TAKE(arena, double, (rows * attention.kv_len));
    d->WS = TS_TAKE(arena, double, d->t.needs_bounds ? (rows * attention.kv_len) : 0);
    d->VD = TS_TAKE(arena, double, rows);
    d->WD = TS_TAKE(arena, double, rows);
    d->edges = TS_TAKE(arena, unsigned, rows);
}

/* (A23) dov_abs is S|dO V|. */
static double bound_of_dp(const ts_tile_errors *t, double dov_abs) {
    return t->over_v_dim.g * dov_abs + ts_product_floor(t->rounding, t->over_v_dim);
}

/* (A24) D as S dO O. */
static double bound_of_delta_from_o(const ts_ds_errors *d, int64_t row) {
    const ts_tile_errors *t = &d->t;
    ts_narrowing to = d->out_narrowing;
    double sum = 0;
    for (int64_t i = row * t->attention.v_dim; i < (row + 1) * t->attention.v_dim; i++) {
        double o = fabs(t->tile.o[i]);
        double WO = t->attention.out ? 0 : t->WO[i] + to.u * (o + t->WO[i]) + to.tiny;
        sum += d->dout.abs[i] * (WO + t->over_v_dim.g * (o + WO) + t->rounding->eta);
    }
    return sum;
}

/* (A25) The bound of a P that may be rounded, and then meets a relative error of `more`. */
static double bound_of_reused_p(const ts_ds_errors *d, int64_t at, double more) {
    double p = d->t.tile.p[at] + d->t.e[at];
    return d->t.e[at] + (d->reused_p.u + more) * p + ts_underflow(d->reused_p.tiny, p);
}

/* (A26) A kernel that recomputes may also take D as S P dP. W_dp is (A23) for the row's keys. */
static double bound_of_delta(const ts_ds_errors *d, int64_t row, const double *W_dp) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    double from_p = 0;
    for (int64_t j = 0, at = row * tile->width; !t->attention.out && j < tile->width; j++, at++) {
        double W_p = bound_of_reused_p(d, at, t->over_keys.g);
        double term = W_p * (fabs(tile->dp[at]) + W_dp[j]) + tile->p[at] * W_dp[j];
        from_p += tile->p[at] + t->e[at] == 0 ? 0 : term;
    }
    return fmax(bound_of_delta_from_o(d, row), from_p) +
           ts_product_floor(t->rounding, t->over_v_dim) +
           (t->attention.out ? 0 : t->over_keys.n * t->rounding->eta);
}

/* Of dS before it is scaled: the worst error, and the most that a kernel's value can be. */
typedef struct unscaled_ds {
    double W, size;
} unscaled_ds;

/* (A27) P (dP - D), where `gap` is |dP - D|. */
static unscaled_ds bound_of_product(const ts_ds_errors *d, int64_t at, double gap, double W_gap) {
    double p = d->t.tile.p[at];
    double W_p = bound_of_reused_p(d, at, ds_roundings * d->t.rounding->u);
    double W = W_p * (gap + W_gap) + p * W_gap;
    return (unscaled_ds){W, p * gap + W};
}

/* (A28) The same, times the slope 1 - t^2. */
static unscaled_ds times_slope(const ts_tile_errors *t, int64_t at, unscaled_ds x) {
    double slope = t->tile.slope[at];
    double W_slope =
        (2 * fabs(t->tile.t[at]) + t->Wt[at]) * t->Wt[at] + slope_roundings * t->rounding->u;
    return (unscaled_ds){x.W * slope + x.size * W_slope, x.size * (slope + W_slope)};
}

/* (A29) `flushed` is f eta. */
static double bound_of_ds(const ts_ds_errors *d, unscaled_ds x, double gap, double flushed) {
    double scale = fabs(d->t.attention.scale);
    return scale * (x.W + d->ds_narrowing.u * x.size) +
           ts_underflow(d->ds_narrowing.tiny * d->scale_gain, scale * x.size) +
           flushed * (1 + scale) * (1 + gap);
}

/* Writes a row's WD and WS, from its S|dO V|. Returns the most that a dS can be, scaled or not. */
static double bound_row(ts_ds_errors *d, int64_t row, const double *dov_abs) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    double *W_dp = t->work[0];
    for (int64_t j = 0; j < tile->width; j++) {
        W_dp[j] = bound_of_dp(t, dov_abs[j]);
    }
    double WD = bound_of_delta(d, row, W_dp);
    d->WD[row] = fabs(t->attention.scale) * WD;
    bool is_capped = t->attention.cap > 0;
    double flushes = is_capped ? capped_ds_flushes * ts_cap_gain(&t->attention) : ds_flushes;
    double flushed = flushes * t->rounding->eta;
    double largest = 0;
    for (int64_t j = 0, at = row * tile->width; j < tile->width; j++, at++) {
        double p = tile->p[at] + t->e[at];
        double gap = fabs(tile->dp[at] - tile->delta[row]);
        unscaled_ds x = bound_of_product(d, at, gap, W_dp[j] + WD);
        largest = p > 0 && x.size > largest ? x.size : largest;
        d->WS[at] =
            p == 0 ? 0 : bound_of_ds(d, is_capped ? times_slope(t, at, x) : x, gap, flushed);
    }
    return largest * d->scale_gain;
}

/* (A30) A kernel that recomputes takes D from its own O, or as S P dP, so both variances count. */
static double variance_of_delta(ts_ds_errors *d, int64_t row) {
    ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double D = tile->delta[row];
    double *o_terms = t->work[0];
    ts_run_multiply(tile->dout + row * v_dim, tile->o + row * v_dim, v_dim, o_terms);
    double squares = ts_run_dot(o_terms, o_terms, v_dim);
    double VD = ts_sum_variance(t->over_v_dim, D, squares);
    if (t->attention.out) {
        return VD;
    }
    const double *dout2 = d->dout.squared + row * v_dim;
    VD += ts_square(d->out_narrowing.u) * squares + ts_run_dot(dout2, t->VO + row * v_dim, v_dim) +
          ts_square(d->out_narrowing.tiny) * d->dout.row_squares[row];
    double *p_terms = t->work[0];
    ts_run_multiply(tile->p + row * tile->width, tile->dp + row * tile->width, tile->width,
                    p_terms);
    double relative = ts_square(t->p_narrowing.u) + t->denominator.a;
    return VD + relative * ts_run_dot(p_terms, p_terms, tile->width) +
           (t->shared[row] + relative / 4) * D * D;
}

/* (A31) Writes a row's VS, from its S (dO V)^2. */
TS_INLINE void vs_loop(const ts_ds_errors *d, int64_t row, const double *dov_squares,
                       double *restrict VS) {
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
    double ds_tiny = d->ds_narrowing.tiny * d->scale_gain;
    double relative =
        ts_square(d->ds_narrowing.u) + ts_square(d->declared_reused_p.u) + d->t.shared[row];
    for (int64_t j = 0, width = tile->width; j < width; j++) {
        double underflow = (ts_underflow(p_tiny, p[j]) + eta) * fabs(dp[j] - D) * scale +
                           ts_underflow(ds_tiny, fabs(ds[j])) + eta * (1 + scale);
        double value = ds[j] * ds[j] * (relative + rho[j]) +
                       ts_square(scale * sloped_p[j]) * a * (dp[j] * dp[j] + dov_squares[j]) +
                       underflow * underflow;
        VS[j] = rho[j] == 0 ? 0 : value;
    }
}

TS_VECTORISED(work_out_vs, vs_loop,
              (const ts_ds_errors *d, int64_t row, const double *dov_squares, double *VS),
              (d, row, dov_squares, VS))

/* (A32) Where tanh is flat, the slope's error is all of the slope, so its product with the error of
 * dP - D counts too. The 2 u^2 are for squaring t and subtracting. */
static void add_variance_of_slopes(ts_ds_errors *d, int64_t row) {
    const ts_tile_errors *t = &d->t;
    const ts_attention_tile *tile = &t->tile;
    for (int64_t at = row * tile->width; at < (row + 1) * tile->width; at++) {
        double dp = tile->dp[at];
        double gap2 = ts_square(dp - tile->delta[row]) + t->over_v_dim.a * dp * dp;
        double weight =
            ts_square(tile->p[at]) * (ts_square(t->attention.scale) * gap2 + d->VD[row]);
        double V_slope = 4 * ts_square(tile->t[at]) * t->Vt[at] + 2 * ts_square(t->rounding->u);
        d->VS[at] += tile->p[at] == 0 ? 0 : weight * V_slope;
    }
}

/* (A46) Kernels differ in where they carry a NaN or an infinity, so only the outputs that it cannot
 * reach are judged. */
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
    double largest_p =
        exp(largest_exponent_error) * ts_run_max_abs(tile->p + row * tile->width, tile->width);
    t->edges[row] |= ts_edge_past(largest_p, fmin(range, d->reused_p.largest));
    d->edges[row] = t->edges[row];
    if (!tile->v_is_finite || !ts_run_is_finite(tile->o + row * v_dim, v_dim)) {
        d->edges[row] |= TS_EDGE_SPOILED | TS_EDGE_DISPUTED;
    }
    double dout = ts_run_max_finite(tile->dout + row * v_dim, v_dim);
    double values = 1 + t->v.largest + ts_run_max_finite(tile->o + row * v_dim, v_dim);
    double sums = (double)v_dim * (1 + dout) * values * d->scale_gain;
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
    double *dov_squares = t->work[1];
    double *dov_abs = t->work[2];
    ts_tile_errors_of_p(t, head, first);
    ts_tile_output(&t->attention, tile);
    if (!t->attention.out) {
        ts_tile_errors_of_o(t);
    }
    ts_tile_backward(&t->attention, tile);
    ts_sizes_measure(t, t->attention.dout->dtype, tile->dout, tile->rows, &d->dout);
    bool is_negligible = ts_is_negligible_beside(t->over_v_dim.a * (double)v_dim, d->ds_narrowing);
    ts_sum_squared_terms(t, &d->dout, &t->v, is_negligible, dov_squares);
    if (t->needs_bounds) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, v_dim, d->dout.abs, t->v.abs, dov_abs);
    }
    d->dk_size = d->dv_size = 0;
    for (int64_t row = 0; row < tile->rows; row++) {
        d->VD[row] = ts_square(t->attention.scale) * variance_of_delta(d, row);
        work_out_vs(d, row, dov_squares + row * tile->width, d->VS + row * tile->width);
        if (t->attention.cap > 0) {
            add_variance_of_slopes(d, row);
        }
        if (t->needs_bounds) {
            edges_of_row(d, row, bound_row(d, row, dov_abs + row * tile->width));
        }
    }
}
