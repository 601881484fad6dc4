/* The errors of attention's gradients, from those of P and dS. */
#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

/* The errors of dK or dV for one KV head, as [kv_len, dim] arrays. */
typedef struct kv_errors {
    int64_t dim;
    double *variance, *bound, *magnitude;
    double *coherent;              /* T of (A42), only under tf32 */
    double *head_sum, *head_bound; /* of the query head in hand */
    double size;                   /* no partial sum exceeds it */
    unsigned edges;
    ts_narrowing head_narrowing;
    bool wanted;
} kv_errors;

/* What a tile's terms add to the sums of dK or dV, for each unit of the other operand. */
typedef struct term_weights {
    double *variance;
    const double *bound, *magnitude;
} term_weights;

typedef struct backward_errors {
    ts_ds_errors ds;
    ts_summing over_queries;
    double *VQ, *WQ, *magnitude; /* [rows, dim] */
    kv_errors dk, dv;
} backward_errors;

static kv_errors kv_errors_start(const ts_tile_errors *t, const ts_problem *problem, int output,
                                 ts_arena *arena) {
    int64_t dim = output == TS_SDPAB_DK ? t->attention.dim : t->attention.v_dim;
    int64_t count = t->attention.kv_len * dim;
    int64_t bounded = t->needs_bounds ? count : 0;
    return (kv_errors){.dim = dim,
                       .variance = TS_TAKE(arena, double, count),
                       .bound = TS_TAKE(arena, double, bounded),
                       .magnitude = TS_TAKE(arena, double, bounded),
                       .coherent = TS_TAKE(arena, double, t->rounding->cut > 0 ? count : 0),
                       .head_sum = TS_TAKE(arena, double, bounded),
                       .head_bound = TS_TAKE(arena, double, bounded),
                       .head_narrowing =
                           ts_head_narrowing(&t->attention, problem, output, t->rounding)};
}

static void backward_errors_start(backward_errors *b, const ts_problem *problem,
                                  const ts_bound_request *request, ts_arena *arena) {
    ts_ds_errors_start(&b->ds, problem, request, arena);
    const ts_attention *attention = &b->ds.t.attention;
    int64_t rows = ts_min(TS_TILE_ROWS, attention->q_len);
    b->over_queries = ts_summing_products(&b->ds.t.of_outputs, attention->q_len * attention->group);
    b->VQ = TS_TAKE(arena, double, (rows * attention->dim));
    b->WQ = TS_TAKE(arena, double, (rows * attention->dim));
    b->magnitude = TS_TAKE(arena, double, (rows * attention->dim));
    b->dk = kv_errors_start(&b->ds.t, problem, TS_SDPAB_DK, arena);
    b->dv = kv_errors_start(&b->ds.t, problem, TS_SDPAB_DV, arena);
}

static void visit_tile(backward_errors *b, int64_t head, int64_t first) {
    const ts_tile_errors *t = &b->ds.t;
    ts_ds_errors_of_tile(&b->ds, head, first);
    b->dk.size += b->ds.dk_size;
    b->dv.size += b->ds.dv_size;
    for (int64_t row = 0; t->needs_bounds && row < t->tile.rows; row++) {
        b->dk.edges |= b->ds.edges[row];
        b->dv.edges |= t->edges[row];
    }
}

/* (A33) What each dS costs a product, for each unit of the other operand, and each |dS|. Tensor
 * cores align on a subnormal dS as if it were normal. */
static void ds_operand_bounds(const backward_errors *b, ts_summing summing, double *bounds,
                              double *magnitudes) {
    const ts_attention_tile *tile = &b->ds.t.tile;
    ts_narrowing to = b->ds.ds_narrowing;
    for (int64_t i = 0; i < tile->rows * tile->width; i++) {
        magnitudes[i] = fabs(tile->ds[i]);
        double size = magnitudes[i] + b->ds.WS[i];
        if (b->ds.t.rounding->truncating && to.u > 0) {
            size = fmax(size, ts_underflow(to.tiny * b->ds.scale_gain, size) / to.u);
        }
        bounds[i] = b->ds.WS[i] + summing.g * size;
    }
}

/* (A34) All of a row's dS have the same error of D, which therefore meets mean_k = (P slope) . K,
 * and is taken out of the weights of |K|. */
static void bound_dq(backward_errors *b, const double *mean_k) {
    ts_tile_errors *t = &b->ds.t;
    const ts_attention_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double *weights = t->work[0];
    double *abs_ds = t->work[1];
    ds_operand_bounds(b, t->over_keys, weights, abs_ds);
    for (int64_t row = 0; row < tile->rows; row++) {
        for (int64_t i = row * tile->width; i < (row + 1) * tile->width; i++) {
            weights[i] -= b->ds.WD[row] * tile->sloped_p[i];
        }
    }
    ts_product(0, tile->rows, dim, tile->width, weights, t->k.abs, b->WQ);
    ts_product(0, tile->rows, dim, tile->width, abs_ds, t->k.abs, b->magnitude);
    double floor = ts_product_floor(&t->of_outputs, t->over_keys) * b->ds.scale_gain;
    for (int64_t i = 0; i < tile->rows * dim; i++) {
        b->WQ[i] += b->ds.WD[i / dim] * fabs(mean_k[i]) + floor;
    }
}

/* (A35) The weights of K^2 in the variance of dQ, for which VD is NULL, or of Q^2 in that of dK. */
TS_INLINE void ds_weights_loop(const backward_errors *b, double a, const double *VD,
                               double *restrict weights) {
    const ts_attention_tile *tile = &b->ds.t.tile;
    const double *p = tile->sloped_p;
    const double *ds = tile->ds;
    const double *VS = b->ds.VS;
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

/* (A36) The variance that an element has in proportion to its own square. */
static double own_variance(ts_summing summing, ts_narrowing terms) {
    return summing.a + ts_common_rounding(terms);
}

/* (A37) Adds to VQ the errors that a row's keys share. */
TS_INLINE void vq_loop(const backward_errors *b, const double *dq, const double *mean_k,
                       double *restrict VQ) {
    const ts_tile_errors *t = &b->ds.t;
    double own = own_variance(t->over_keys, b->ds.ds_narrowing);
    double floor = ts_square(t->of_outputs.eta);
    for (int64_t row = 0, dim = t->attention.dim; row < t->tile.rows; row++) {
        double VD = b->ds.VD[row];
        double relative = own + t->shared[row];
        for (int64_t i = row * dim; i < (row + 1) * dim; i++) {
            VQ[i] = VQ[i] + VD * ts_square(mean_k[i]) + relative * ts_square(dq[i]) + floor;
        }
    }
}

TS_VECTORISED(finish_vq, vq_loop,
              (const backward_errors *b, const double *dq, const double *mean_k, double *VQ),
              (b, dq, mean_k, VQ))

static void give_dq(backward_errors *b, const double *dq, ts_wanted wanted,
                    const ts_bound_request *request) {
    ts_tile_errors *t = &b->ds.t;
    const ts_attention_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    double *weights = t->work[0];
    double *mean_k = t->work[2];
    ds_weights(b, t->over_keys.a, NULL, weights);
    ts_product(0, tile->rows, dim, tile->width, weights, t->k.squared, b->VQ);
    ts_product(0, tile->rows, dim, tile->width, tile->sloped_p, tile->k, mean_k);
    int64_t start = tile->row * dim;
    finish_vq(b, dq + start, mean_k, b->VQ);
    if (!t->needs_bounds) {
        ts_give_variances(request, TS_SDPAB_DQ, wanted, start, b->VQ);
        return;
    }
    bound_dq(b, mean_k);
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t at = wanted.indices[i] - start;
        ts_bound_give(
            request, TS_SDPAB_DQ, wanted.indices[i],
            ts_attention_bound(t, b->VQ[at], b->WQ, b->magnitude, at, b->ds.edges[at / dim]));
    }
}

/* (A38) Adds the errors of terms^T . operand, the tile's share of dK or dV. */
static void add_tile(const ts_tile_errors *t, kv_errors *kv, term_weights weights,
                     const double *terms, const double *operand,
                     const ts_operand_magnitudes *sizes) {
    int64_t rows = t->tile.rows;
    int64_t width = t->tile.width;
    int64_t dim = kv->dim;
    unsigned form = TS_A_TRANSPOSED | TS_ADD_TO_C;
    ts_product(form, width, dim, rows, weights.variance, sizes->squared, kv->variance);
    if (t->rounding->cut > 0) {
        double *sigmas = weights.variance; /* the variances are not needed again */
        for (int64_t i = 0; i < rows * width; i++) {
            sigmas[i] = sqrt(weights.variance[i]);
        }
        ts_product(form, width, dim, rows, sigmas, operand, kv->coherent);
    }
    if (t->needs_bounds && kv->head_narrowing.u > 0) {
        ts_product(form, width, dim, rows, terms, operand, kv->head_sum);
    }
    if (t->needs_bounds) {
        ts_product(form, width, dim, rows, weights.bound, sizes->abs, kv->head_bound);
        ts_product(form, width, dim, rows, weights.magnitude, sizes->abs, kv->magnitude);
    }
}

static void add_to_dk(backward_errors *b) {
    ts_tile_errors *t = &b->ds.t;
    double *bounds = t->work[0];
    double *abs_ds = t->work[1];
    double *variances = t->work[2];
    ds_weights(b, b->over_queries.a, b->ds.VD, variances);
    if (t->needs_bounds) {
        ds_operand_bounds(b, b->over_queries, bounds, abs_ds);
    }
    add_tile(t, &b->dk, (term_weights){variances, bounds, abs_ds}, t->tile.ds, t->tile.q, &t->q);
}

/* (A39) The weights of dO^2 in the variance of dV. */
TS_INLINE void p_weights_loop(const backward_errors *b, double *restrict weights) {
    const ts_tile_errors *t = &b->ds.t;
    const double *p = t->tile.p;
    const double *rho = t->rho;
    double tiny = t->p_narrowing.tiny;
    double eta = t->rounding->eta;
    for (int64_t row = 0, width = t->tile.width; row < t->tile.rows; row++) {
        double relative = ts_square(t->p_narrowing.u) + b->over_queries.a + t->shared[row];
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            double underflow = ts_p_underflow(tiny, eta, p[i], rho[i]);
            weights[i] = p[i] * p[i] * (relative + rho[i]) + underflow * underflow;
        }
    }
}

TS_VECTORISED(p_weights, p_weights_loop, (const backward_errors *b, double *weights), (b, weights))

static void add_to_dv(backward_errors *b) {
    ts_tile_errors *t = &b->ds.t;
    const ts_attention_tile *tile = &t->tile;
    double *bounds = t->work[0];
    double *variances = t->work[2];
    p_weights(b, variances);
    for (int64_t i = 0; t->needs_bounds && i < tile->rows * tile->width; i++) {
        bounds[i] = t->e[i] + ts_p_operand_bound(t, b->over_queries, tile->p[i] + t->e[i]);
    }
    add_tile(t, &b->dv, (term_weights){variances, bounds, tile->p}, tile->p, tile->dout,
             &b->ds.dout);
}

static void begin_kv_head(const ts_tile_errors *t, kv_errors *kv, bool wanted) {
    int64_t count = wanted ? t->attention.kv_len * kv->dim : 0;
    int64_t bounded = t->needs_bounds ? count : 0;
    kv->wanted = wanted;
    kv->size = 0;
    kv->edges = 0;
    ts_run_clear(kv->variance, count);
    ts_run_clear(kv->coherent, t->rounding->cut > 0 ? count : 0);
    ts_run_clear(kv->head_sum, bounded);
    ts_run_clear(kv->bound, bounded);
    ts_run_clear(kv->head_bound, bounded);
    ts_run_clear(kv->magnitude, bounded);
}

/* (A40) Adds a query head's bound. Its sum may be rounded, before or after it meets `factor`. */
static void end_query_head(const ts_tile_errors *t, kv_errors *kv, double factor, double g) {
    int64_t count = kv->wanted && t->needs_bounds ? t->attention.kv_len * kv->dim : 0;
    ts_narrowing to = kv->head_narrowing;
    double tiny = to.tiny * fmax(1, factor);
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(kv->head_sum[i]) + kv->head_bound[i];
        kv->bound[i] += kv->head_bound[i] + (1 + g) * (to.u * size + ts_underflow(tiny, size));
        kv->head_sum[i] = kv->head_bound[i] = 0;
        double unscaled = factor > 0 ? size / fmin(1, factor) : kv->size;
        if (unscaled >= to.largest) {
            kv->bound[i] = INFINITY;
        }
    }
}

/* (A42) Adds what the whole sum costs to the variances of the wanted elements. */
static void finish_kv_variances(const backward_errors *b, const kv_errors *kv, int output,
                                const ts_reference *reference, ts_wanted wanted, int64_t start) {
    const ts_tile_errors *t = &b->ds.t;
    double own =
        own_variance(b->over_queries, output == TS_SDPAB_DK ? b->ds.ds_narrowing : t->p_narrowing);
    const ts_head_squares *kept = reference->kept;
    const double *head_squares = output == TS_SDPAB_DK ? kept->dk : kept->dv;
    const double *values = reference->values[output];
    double head_tiny = kv->head_narrowing.tiny * (output == TS_SDPAB_DK ? b->ds.scale_gain : 1);
    double all_tiny = (double)t->attention.group * head_tiny * head_tiny;
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t index = wanted.indices[i];
        int64_t at = index - start;
        double variance =
            kv->variance[at] + own * ts_square(values[index]) + ts_square(t->of_outputs.eta);
        variance += ts_square(kv->head_narrowing.u) * head_squares[index] +
                    ts_underflow(all_tiny, head_squares[index]);
        kv->variance[at] = variance + (t->rounding->cut > 0 ? ts_square(kv->coherent[at]) : 0);
    }
}

/* (A41) Completes W, and gives the wanted elements. */
static void give_kv(const backward_errors *b, const kv_errors *kv, int output,
                    const ts_reference *reference, ts_wanted wanted,
                    const ts_bound_request *request) {
    const ts_tile_errors *t = &b->ds.t;
    int64_t count = t->attention.kv_len * kv->dim;
    int64_t start = wanted.count > 0 ? wanted.indices[0] / count * count : 0;
    finish_kv_variances(b, kv, output, reference, wanted, start);
    if (!t->needs_bounds) {
        ts_give_variances(request, output, wanted, start, kv->variance);
        return;
    }
    double floor = ts_product_floor(&t->of_outputs, b->over_queries) * b->ds.scale_gain;
    unsigned edges = kv->edges | ts_edge_past(kv->size, t->rounding->range);
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t at = wanted.indices[i] - start;
        kv->bound[at] += floor;
        ts_bound_give(request, output, wanted.indices[i],
                      ts_attention_bound(t, kv->variance[at], kv->bound, kv->magnitude, at, edges));
    }
}

static void visit_query_head(backward_errors *b, const ts_reference *reference, int64_t head,
                             ts_wanted *dqs, const ts_bound_request *request) {
    const ts_attention *attention = &b->ds.t.attention;
    for (int64_t first = 0; first < attention->q_len; first += TS_TILE_ROWS) {
        int64_t end = head * attention->q_len + ts_min(first + TS_TILE_ROWS, attention->q_len);
        ts_wanted dq = ts_wanted_take(dqs, end * attention->dim);
        if (dq.count > 0 || b->dk.wanted || b->dv.wanted) {
            visit_tile(b, head, first);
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
    end_query_head(&b->ds.t, &b->dk, fabs(attention->scale), b->over_queries.g);
    end_query_head(&b->ds.t, &b->dv, 1, b->over_queries.g);
}

void ts_attention_backward_bound(const ts_problem *problem, const ts_reference *reference,
                                 const ts_bound_request *request, ts_arena *arena) {
    backward_errors b;
    backward_errors_start(&b, problem, request, arena);
    const ts_attention *attention = &b.ds.t.attention;
    ts_wanted dqs = request->wanted[TS_SDPAB_DQ];
    ts_wanted dks = request->wanted[TS_SDPAB_DK];
    ts_wanted dvs = request->wanted[TS_SDPAB_DV];
    for (int64_t kv_head = 0; kv_head < attention->kv_heads; kv_head++) {
        int64_t keys = (kv_head + 1) * attention->kv_len;
        ts_wanted dk = ts_wanted_take(&dks, keys * attention->dim);
        ts_wanted dv = ts_wanted_take(&dvs, keys * attention->v_dim);
        begin_kv_head(&b.ds.t, &b.dk, dk.count > 0);
        begin_kv_head(&b.ds.t, &b.dv, dv.count > 0);
        for (int64_t member = 0; member < attention->group; member++) {
            visit_query_head(&b, reference, kv_head * attention->group + member, &dqs, request);
        }
        give_kv(&b, &b.dk, TS_SDPAB_DK, reference, dk, request);
        give_kv(&b, &b.dv, TS_SDPAB_DV, reference, dv, request);
    }
}
