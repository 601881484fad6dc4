/* The errors of attention's gradients. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/operands.h"
#include "kernels/ops/attention_scale.h"
#include "kernels/ops/runs.h"

/* The errors of dK or dV for one KV head, as [kv_len, dim] arrays. */
typedef struct kv_errors {
    double *variance, *bound, *magnitude;
    double *coherent; /* under tf32, every row meets the same cut k and v, so errors can add up */
    double *head_sum, *head_bound; /* of the query head in hand */
    double size;                   /* no partial sum exceeds it */
    unsigned edges;
    ts_narrowing head_narrowing;
    bool wanted;
} kv_errors;

typedef struct backward_errors {
    ts_tile_errors t;
    ts_summing over_queries;
    ts_narrowing ds_narrowing;
    ts_narrowing out_narrowing; /* where the op saves an O of its own */
    /* A kernel that may round P can also form dS from that P. W allows for it; sigma does so only
     * if it is declared. */
    ts_narrowing reused_p, declared_reused_p;
    double either_side; /* dS may be rounded before it is scaled, or after */

    ts_sizes dout;
    double *VS, *WS; /* [rows, width]. VS leaves out the error of D, which a row's keys share */
    double *VD, *WD; /* [rows], times the scale */
    unsigned *edges; /* [rows]: of dS */
    double *VQ, *WQ, *magnitude;
    kv_errors dk, dv;
} backward_errors;

static kv_errors kv_errors_start(const ts_tile_errors *t, const ts_problem *problem, int output,
                                 ts_arena *arena) {
    int64_t count = t->attention.kv_len * t->attention.dim;
    int64_t bounded = t->bounds ? count : 0;
    ts_dtype storage = ts_storage_of(&t->attention, problem);
    /* With one head to a group, that rounding is the output's own. */
    bool is_extra = t->attention.group > 1 || problem->outputs[output].dtype != storage;
    return (kv_errors){.variance = TS_TAKE(arena, double, count),
                       .bound = TS_TAKE(arena, double, bounded),
                       .magnitude = TS_TAKE(arena, double, bounded),
                       .coherent = TS_TAKE(arena, double, t->rounding->cut > 0 ? count : 0),
                       .head_sum = TS_TAKE(arena, double, count),
                       .head_bound = TS_TAKE(arena, double, bounded),
                       .head_narrowing = ts_narrowing_to(
                           storage, is_extra && t->rounding->rounded & TS_ROUNDED_HEAD_SUMS)};
}

static void backward_errors_start(backward_errors *b, const ts_problem *problem,
                                  const ts_scale_request *request, ts_arena *arena) {
    ts_attention attention = ts_attention_of_backward(problem);
    unsigned rounded = request->rounding.rounded;
    ts_dtype storage = ts_storage_of(&attention, problem);
    int64_t rows = ts_min(TS_TILE_ROWS, attention.q_len);
    ts_tile_errors_start(&b->t, &attention, problem, request, arena);
    b->over_queries = ts_summing_products(&request->rounding, attention.q_len * attention.group);
    b->ds_narrowing = ts_narrowing_to(storage, rounded & TS_ROUNDED_DS);
    b->out_narrowing = ts_narrowing_to(problem->inputs[TS_SDPAB_OUT].dtype, !attention.out);
    b->reused_p = ts_narrowing_to(storage, rounded & (TS_ROUNDED_P | TS_ROUNDED_P_BEFORE_DS));
    b->declared_reused_p = ts_narrowing_to(storage, rounded & TS_ROUNDED_P_BEFORE_DS);
    b->either_side = fmax(1, fabs(attention.scale));
    b->dout = ts_sizes_start(&b->t, rows * attention.dim, arena);
    b->VS = TS_TAKE(arena, double, (rows * attention.kv_len));
    b->WS = TS_TAKE(arena, double, b->t.bounds ? rows *attention.kv_len : 0);
    b->VD = TS_TAKE(arena, double, rows);
    b->WD = TS_TAKE(arena, double, rows);
    b->edges = TS_TAKE(arena, unsigned, rows);
    b->VQ = TS_TAKE(arena, double, (rows * attention.dim));
    b->WQ = TS_TAKE(arena, double, (rows * attention.dim));
    b->magnitude = TS_TAKE(arena, double, (rows * attention.dim));
    b->dk = kv_errors_start(&b->t, problem, TS_SDPAB_DK, arena);
    b->dv = kv_errors_start(&b->t, problem, TS_SDPAB_DV, arena);
}

/* A kernel that recomputes takes D from its own O, or as S P dP. */
static double variance_of_delta(backward_errors *b, int64_t row) {
    ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double D = tile->delta[row];
    double *terms = t->work[0];
    ts_run_multiply(tile->dout + row * dim, tile->o + row * dim, dim, terms);
    double squares = ts_run_dot(terms, terms, dim);
    double VD = ts_sum_variance(t->over_dim, D, squares);
    if (t->attention.out) {
        return VD;
    }
    const double *dout2 = b->dout.squared + row * dim;
    VD += ts_square(b->out_narrowing.u) * squares + ts_run_dot(dout2, t->VO + row * dim, dim) +
          ts_square(b->out_narrowing.tiny) * ts_run_sum(dout2, dim);
    ts_run_multiply(tile->p + row * tile->width, tile->dp + row * tile->width, tile->width, terms);
    double relative = ts_square(t->p_narrowing.u) + t->denominator.a;
    return VD + relative * ts_run_dot(terms, terms, tile->width) +
           (t->shared[row] + relative / 4) * D * D;
}

/* On entry VS holds S (dO V)^2. The variance of the sums that dS goes into is added there. */
TS_INLINE void vs_loop(const backward_errors *b, int64_t row, double *restrict VS) {
    const ts_tile *tile = &b->t.tile;
    const double *p = tile->p + row * tile->width;
    const double *dp = tile->dp + row * tile->width;
    const double *ds = tile->ds + row * tile->width;
    const double *rho = b->t.rho + row * tile->width;
    double D = tile->delta[row];
    double a = b->t.over_dim.a;
    double scale = fabs(b->t.attention.scale);
    double eta = b->t.rounding->eta;
    double p_tiny = b->declared_reused_p.tiny;
    double ds_tiny = b->ds_narrowing.tiny * b->either_side;
    double relative =
        ts_square(b->ds_narrowing.u) + ts_square(b->declared_reused_p.u) + b->t.shared[row];
    for (int64_t j = 0, width = tile->width; j < width; j++) {
        double underflow = (ts_underflow(p_tiny, p[j]) + eta) * fabs(dp[j] - D) * scale +
                           ts_underflow(ds_tiny, fabs(ds[j])) + eta * (1 + scale);
        double value = ds[j] * ds[j] * (relative + rho[j]) +
                       ts_square(scale * p[j]) * a * (dp[j] * dp[j] + VS[j]) +
                       underflow * underflow;
        VS[j] = rho[j] == 0 ? 0 : value;
    }
}

TS_VECTORISED(work_out_vs, vs_loop, (const backward_errors *b, int64_t row, double *VS),
              (b, row, VS))

/* `Wp` is the bound of each dP. */
static double bound_delta(const backward_errors *b, int64_t row, const double *Wp, double floor) {
    const ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double from_o = 0;
    double from_p = 0;
    for (int64_t i = row * dim; i < (row + 1) * dim; i++) {
        double o = fabs(tile->o[i]);
        double WO = 0;
        if (!t->attention.out) {
            WO = t->WO[i] + b->out_narrowing.u * (o + t->WO[i]) + b->out_narrowing.tiny;
        }
        from_o += b->dout.abs[i] * (WO + t->over_dim.g * (o + WO) + t->rounding->eta);
    }
    for (int64_t j = 0; !t->attention.out && j < tile->width; j++) {
        int64_t at = row * tile->width + j;
        double p = tile->p[at] + t->e[at];
        double Wpj =
            t->e[at] + (b->reused_p.u + t->over_keys.g) * p + ts_underflow(b->reused_p.tiny, p);
        from_p += p == 0 ? 0 : Wpj * (fabs(tile->dp[at]) + Wp[j]) + tile->p[at] * Wp[j];
    }
    return fmax(from_o, from_p) + floor +
           (t->attention.out ? 0 : t->over_keys.n * t->rounding->eta);
}

/* On entry WS holds S|dO V|. Returns the most that a dS can be, scaled or not. */
static double bound_ds_row(backward_errors *b, int64_t row) {
    const ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    double *WS = b->WS + row * tile->width;
    double scale = fabs(t->attention.scale);
    double eta = t->rounding->eta;
    double floor = (t->over_dim.n + 4) * eta;
    for (int64_t j = 0; j < tile->width; j++) {
        WS[j] = t->over_dim.g * WS[j] + floor;
    }
    double WD = bound_delta(b, row, WS, floor);
    b->WD[row] = scale * WD;
    double largest = 0;
    for (int64_t j = 0; j < tile->width; j++) {
        int64_t at = row * tile->width + j;
        double p = tile->p[at] + t->e[at];
        double gap = fabs(tile->dp[at] - tile->delta[row]);
        double W_gap = WS[j] + WD;
        double W_p =
            t->e[at] + (b->reused_p.u + 4 * t->rounding->u) * p + ts_underflow(b->reused_p.tiny, p);
        double unscaled = W_p * (gap + W_gap) + tile->p[at] * W_gap;
        double size = tile->p[at] * gap + unscaled;
        WS[j] = p == 0 ? 0
                       : scale * (unscaled + b->ds_narrowing.u * size) +
                             ts_underflow(b->ds_narrowing.tiny * b->either_side, scale * size) +
                             2 * eta * (1 + scale) * (1 + gap);
        largest = p > 0 && size > largest ? size : largest;
    }
    return largest * b->either_side;
}

/* Kernels differ too much in where a NaN or infinity goes for more to be asked than that the
 * outputs it cannot reach are right. */
static void edges_of_row(backward_errors *b, int64_t row, double largest_ds) {
    ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double range = t->rounding->range;
    bool lse_is_finite = tile->max[row] == -INFINITY || isfinite(tile->lse[row]);
    if (t->edges[row] & TS_EDGE_SPOILED || !lse_is_finite ||
        !ts_run_is_finite(tile->dout + row * dim, dim)) {
        t->edges[row] |= TS_EDGE_SPOILED | TS_EDGE_DISPUTED;
    }
    double largest_p = ts_run_max(tile->p + row * tile->width, tile->width);
    t->edges[row] |= ts_edge_past(8 * largest_p, fmin(range, b->reused_p.largest));
    b->edges[row] = t->edges[row];
    if (!tile->v_is_finite || !ts_run_is_finite(tile->o + row * dim, dim)) {
        b->edges[row] |= TS_EDGE_SPOILED | TS_EDGE_DISPUTED;
    }
    double dout = ts_run_max_finite(tile->dout + row * dim, dim);
    double values = 1 + t->v.largest + ts_run_max_finite(tile->o + row * dim, dim);
    double sums = (double)dim * (1 + dout) * values * b->either_side;
    if (!t->attention.out) {
        sums = fmax(sums, (t->over_keys.n + 1) * values);
        b->edges[row] |=
            ts_edge_past(2 * ts_run_max_finite(tile->o + row * dim, dim), b->out_narrowing.largest);
    }
    b->edges[row] |= ts_edge_past(sums, range) | ts_edge_past(largest_ds, b->ds_narrowing.largest) |
                     ts_edge_past(t->over_keys.n * largest_ds * (1 + t->k.largest), range);
    b->dk.edges |= b->edges[row];
    b->dv.edges |= t->edges[row];
    b->dk.size += largest_ds * (1 + t->q.largest);
    b->dv.size += 8 * fmax(largest_p, 0) * dout;
}

static void errors_of_ds(backward_errors *b, int64_t head, int64_t first) {
    ts_tile_errors *t = &b->t;
    ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    ts_tile_errors_of_p(t, head, first);
    ts_tile_output(&t->attention, tile);
    if (!t->attention.out) {
        ts_tile_errors_of_o(t);
    }
    ts_tile_backward(&t->attention, tile);
    ts_sizes_measure(t, t->attention.dout->dtype, tile->dout, tile->rows * dim, &b->dout);
    ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, b->dout.squared, t->v.squared, b->VS);
    if (t->bounds) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, b->dout.abs, t->v.abs, b->WS);
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        b->VD[row] = ts_square(t->attention.scale) * variance_of_delta(b, row);
        work_out_vs(b, row, b->VS + row * tile->width);
        if (t->bounds) {
            edges_of_row(b, row, bound_ds_row(b, row));
        }
    }
}

/* What each dS costs a product that sums as `summing` does, for each unit of the other operand.
 * Tensor cores align on a subnormal dS as if it were normal. */
static void ds_operand_bounds(const backward_errors *b, ts_summing summing, double *bounds,
                              double *magnitudes) {
    const ts_tile *tile = &b->t.tile;
    ts_narrowing to = b->ds_narrowing;
    for (int64_t i = 0; i < tile->rows * tile->width; i++) {
        magnitudes[i] = fabs(tile->ds[i]);
        double size = magnitudes[i] + b->WS[i];
        if (b->t.rounding->truncating && to.u > 0) {
            size = fmax(size, ts_underflow(to.tiny * b->either_side, size) / to.u);
        }
        bounds[i] = b->WS[i] + summing.g * size;
    }
}

/* weights = VS + a dS^2 + (VD P^2, unless `VD` is NULL). */
TS_INLINE void ds_weights_loop(const backward_errors *b, double a, const double *VD,
                               double *restrict weights) {
    const ts_tile *tile = &b->t.tile;
    const double *p = tile->p;
    const double *ds = tile->ds;
    const double *VS = b->VS;
    for (int64_t row = 0, width = tile->width; row < tile->rows; row++) {
        double shared = VD ? VD[row] : 0;
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            weights[i] = VS[i] + a * ds[i] * ds[i] + shared * p[i] * p[i];
        }
    }
}

TS_VECTORISED(ds_weights, ds_weights_loop,
              (const backward_errors *b, double a, const double *VD, double *weights),
              (b, a, VD, weights))

/* The variance that an element has in proportion to its own square: that of its sum, and of equal
 * terms that all round the same way. */
static double own_variance(ts_summing summing, ts_narrowing terms) {
    return summing.a + ts_square(terms.u / 2);
}

/* All of a row's dS have the same error of D, which therefore meets P . K and not P . |K|. */
static void bound_dq(backward_errors *b, const double *mean_k) {
    ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    ds_operand_bounds(b, t->over_keys, t->work[0], t->work[1]);
    for (int64_t row = 0; row < tile->rows; row++) {
        for (int64_t i = row * tile->width; i < (row + 1) * tile->width; i++) {
            t->work[0][i] -= b->WD[row] * tile->p[i];
        }
    }
    ts_product(0, tile->rows, dim, tile->width, t->work[0], t->k.abs, b->WQ);
    ts_product(0, tile->rows, dim, tile->width, t->work[1], t->k.abs, b->magnitude);
    double floor = (t->over_keys.n + 4) * t->rounding->eta * b->either_side;
    for (int64_t i = 0; i < tile->rows * dim; i++) {
        b->WQ[i] += b->WD[i / dim] * fabs(mean_k[i]) + floor;
    }
}

static void give_dq(backward_errors *b, const double *dq, ts_wanted wanted,
                    const ts_scale_request *request) {
    ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double *mean_k = t->work[2];
    ds_weights(b, t->over_keys.a, NULL, t->work[0]);
    ts_product(0, tile->rows, dim, tile->width, t->work[0], t->k.squared, b->VQ);
    ts_product(0, tile->rows, dim, tile->width, tile->p, tile->k, mean_k);
    if (t->bounds) {
        bound_dq(b, mean_k);
    }
    double own = own_variance(t->over_keys, b->ds_narrowing);
    for (int64_t i = 0, row = 0; i < wanted.count; i++) {
        int64_t index = wanted.indices[i];
        int64_t at = index - tile->row * dim;
        while (at >= (row + 1) * dim) {
            row++;
        }
        double variance = b->VQ[at] + b->VD[row] * ts_square(mean_k[at]) +
                          (own + t->shared[row]) * ts_square(dq[index]) +
                          ts_square(t->rounding->eta);
        unsigned edges = t->bounds ? b->edges[row] : 0;
        ts_scale_give(request, TS_SDPAB_DQ, index,
                      ts_attention_scale(t, variance, b->WQ, b->magnitude, at, edges));
    }
}

/* Adds terms^T . operand for the tile, and its errors, whose weights are in t->work. */
static void add_tile(ts_tile_errors *t, kv_errors *kv, const double *terms, const double *operand,
                     const ts_sizes *sizes) {
    int64_t rows = t->tile.rows;
    int64_t width = t->tile.width;
    int64_t dim = t->attention.dim;
    unsigned form = TS_A_TRANSPOSED | TS_ADD_TO_C;
    ts_product(form, width, dim, rows, t->work[2], sizes->squared, kv->variance);
    if (t->rounding->cut > 0) {
        for (int64_t i = 0; i < rows * width; i++) {
            t->work[2][i] = sqrt(t->work[2][i]);
        }
        ts_product(form, width, dim, rows, t->work[2], operand, kv->coherent);
    }
    if (kv->head_narrowing.u > 0) {
        ts_product(form, width, dim, rows, terms, operand, kv->head_sum);
    }
    if (t->bounds) {
        ts_product(form, width, dim, rows, t->work[0], sizes->abs, kv->head_bound);
        ts_product(form, width, dim, rows, t->work[1], sizes->abs, kv->magnitude);
    }
}

static void add_to_dk(backward_errors *b) {
    ts_tile_errors *t = &b->t;
    ds_weights(b, b->over_queries.a, b->VD, t->work[2]);
    if (t->bounds) {
        ds_operand_bounds(b, b->over_queries, t->work[0], t->work[1]);
    }
    add_tile(t, &b->dk, t->tile.ds, t->tile.q, &t->q);
}

TS_INLINE void p_weights_loop(const backward_errors *b, double *restrict weights) {
    const ts_tile_errors *t = &b->t;
    const double *p = t->tile.p;
    const double *rho = t->rho;
    double tiny = t->p_narrowing.tiny;
    double eta = t->rounding->eta;
    for (int64_t row = 0, width = t->tile.width; row < t->tile.rows; row++) {
        double relative = ts_square(t->p_narrowing.u) + b->over_queries.a + t->shared[row];
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            double underflow = ts_underflow(tiny, p[i]) + (rho[i] == 0 ? 0 : eta);
            weights[i] = p[i] * p[i] * (relative + rho[i]) + underflow * underflow;
        }
    }
}

TS_VECTORISED(p_weights, p_weights_loop, (const backward_errors *b, double *weights), (b, weights))

static void add_to_dv(backward_errors *b) {
    ts_tile_errors *t = &b->t;
    const ts_tile *tile = &t->tile;
    p_weights(b, t->work[2]);
    for (int64_t i = 0; t->bounds && i < tile->rows * tile->width; i++) {
        t->work[0][i] = t->e[i] + ts_p_operand_bound(t, b->over_queries, tile->p[i] + t->e[i]);
        t->work[1][i] = tile->p[i];
    }
    add_tile(t, &b->dv, tile->p, tile->dout, &b->dout);
}

static void clear(double *values, int64_t count) {
    memset(values, 0, (size_t)count * sizeof *values);
}

static void begin_kv_head(const ts_tile_errors *t, kv_errors *kv, bool wanted) {
    int64_t count = wanted ? t->attention.kv_len * t->attention.dim : 0;
    int64_t bounded = t->bounds ? count : 0;
    kv->wanted = wanted;
    kv->size = 0;
    kv->edges = 0;
    clear(kv->variance, count);
    clear(kv->coherent, t->rounding->cut > 0 ? count : 0);
    clear(kv->head_sum, count);
    clear(kv->bound, bounded);
    clear(kv->head_bound, bounded);
    clear(kv->magnitude, bounded);
}

/* Folds in a query head, whose sum may be rounded, and that before it is scaled by `factor`. */
static void end_query_head(const ts_tile_errors *t, kv_errors *kv, double factor, double g) {
    int64_t count = kv->wanted ? t->attention.kv_len * t->attention.dim : 0;
    ts_narrowing to = kv->head_narrowing;
    double tiny = to.tiny * fmax(1, factor);
    for (int64_t i = 0; t->bounds && i < count; i++) {
        double size = fabs(kv->head_sum[i]) + kv->head_bound[i];
        kv->bound[i] += kv->head_bound[i] + (1 + g) * (to.u * size + ts_underflow(tiny, size));
        kv->head_bound[i] = 0;
        if (size >= to.largest * fmin(1, factor) && factor > 0) {
            kv->bound[i] = INFINITY;
        }
    }
    for (int64_t i = 0; to.u > 0 && i < count; i++) {
        double size = fabs(kv->head_sum[i]);
        kv->variance[i] += ts_square(to.u * size) + ts_square(ts_underflow(tiny, size));
        kv->head_sum[i] = 0;
    }
}

static void give_kv(const backward_errors *b, const kv_errors *kv, int output, const double *values,
                    ts_wanted wanted, const ts_scale_request *request) {
    const ts_tile_errors *t = &b->t;
    int64_t count = t->attention.kv_len * t->attention.dim;
    double own =
        own_variance(b->over_queries, output == TS_SDPAB_DK ? b->ds_narrowing : t->p_narrowing);
    double floor = (b->over_queries.n + 4) * t->rounding->eta * b->either_side;
    unsigned edges = kv->edges | ts_edge_past(kv->size, t->rounding->range);
    int64_t start = wanted.count > 0 ? wanted.indices[0] / count * count : 0;
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t index = wanted.indices[i];
        int64_t at = index - start;
        double variance =
            kv->variance[at] + own * ts_square(values[index]) + ts_square(t->rounding->eta);
        variance += t->rounding->cut > 0 ? ts_square(kv->coherent[at]) : 0;
        if (t->bounds) {
            kv->bound[at] += floor;
        }
        ts_scale_give(request, output, index,
                      ts_attention_scale(t, variance, kv->bound, kv->magnitude, at, edges));
    }
}

static void scale_query_head(backward_errors *b, const ts_reference *reference, int64_t head,
                             ts_wanted *dqs, const ts_scale_request *request) {
    const ts_attention *attention = &b->t.attention;
    for (int64_t first = 0; first < attention->q_len; first += TS_TILE_ROWS) {
        int64_t end = head * attention->q_len + ts_min(first + TS_TILE_ROWS, attention->q_len);
        ts_wanted dq = ts_wanted_take(dqs, end * attention->dim);
        if (dq.count > 0 || b->dk.wanted || b->dv.wanted) {
            errors_of_ds(b, head, first);
        }
        if (dq.count > 0) {
            give_dq(b, reference->values[TS_SDPAB_DQ], dq, request);
        }
        if (b->dk.wanted) {
            add_to_dk(b);
        }
        if (b->dv.wanted) {
            add_to_dv(b);
        }
    }
    end_query_head(&b->t, &b->dk, fabs(attention->scale), b->over_queries.g);
    end_query_head(&b->t, &b->dv, 1, b->over_queries.g);
}

void ts_attention_backward_scale(const ts_problem *problem, const ts_reference *reference,
                                 const ts_scale_request *request, ts_arena *arena) {
    backward_errors b;
    backward_errors_start(&b, problem, request, arena);
    const ts_attention *attention = &b.t.attention;
    ts_wanted dqs = request->wanted[TS_SDPAB_DQ];
    ts_wanted dks = request->wanted[TS_SDPAB_DK];
    ts_wanted dvs = request->wanted[TS_SDPAB_DV];
    for (int64_t kv_head = 0; kv_head < attention->kv_heads; kv_head++) {
        int64_t end = (kv_head + 1) * attention->kv_len * attention->dim;
        ts_wanted dk = ts_wanted_take(&dks, end);
        ts_wanted dv = ts_wanted_take(&dvs, end);
        begin_kv_head(&b.t, &b.dk, dk.count > 0);
        begin_kv_head(&b.t, &b.dv, dv.count > 0);
        for (int64_t member = 0; member < attention->group; member++) {
            scale_query_head(&b, reference, kv_head * attention->group + member, &dqs, request);
        }
        give_kv(&b, &b.dk, TS_SDPAB_DK, reference->values[TS_SDPAB_DK], dk, request);
        give_kv(&b, &b.dv, TS_SDPAB_DV, reference->values[TS_SDPAB_DV], dv, request);
    }
}
