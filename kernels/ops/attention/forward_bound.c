/* The errors of attention's out and lse, with the edge rules that are theirs alone. */
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

/* A non-finite v must reach the output through any P above this. */
static const double negligible_p = 0x1p-100;

/* Only the fp8 formats have a unit roundoff this large. */
static const double u_fp8 = 0x1p-4;

/* (A16) A kernel that may round P may take the denominator from that P, which moves lse by K. If
 * rounding can take half of the sum or more, the term of the largest score still remains. */
static double bound_of_rounded_denominator(const ts_tile_errors *t, int64_t row) {
    double max = t->tile.max[row];
    double lse = t->tile.lse[row];
    double um = t->p_narrowing.u;
    double underflow = (double)t->tile.width * t->p_narrowing.tiny * exp(max - lse);
    return um + underflow < 0.5 ? -log1p(-um - underflow) : 1 + lse - max;
}

/* (A17) */
static double variance_of_lse_output(const ts_tile_errors *t, int64_t row) {
    const double *p = t->tile.p + row * t->tile.width;
    return t->Vl[row] + ts_square(t->p_narrowing.u) * ts_run_dot(p, p, t->tile.width);
}

/* (A18) R. */
static inline double rounding_of_p(ts_narrowing to, double p) {
    return to.u * p + ts_underflow(to.tiny, p);
}

double ts_p_operand_bound(const ts_tile_errors *t, ts_summing summing, double p) {
    ts_narrowing to = t->p_narrowing;
    double rounding = rounding_of_p(to, p);
    double aligned = t->p_least > 0 ? ts_underflow(t->p_least, p / to.u) : 0;
    return rounding + summing.g * (p + rounding > aligned ? p + rounding : aligned);
}

/* (A19) The weight of |V| in WO. The numerator may flush a P that the denominator keeps. */
static double weight_of_abs_v(const ts_tile_errors *t, double p) {
    return ts_p_operand_bound(t, t->over_keys, p) + t->rescaling * p +
           (p == 0 ? 0 : t->rounding->eta);
}

/* Adds S e |V - O| to a row of WO. */
TS_INLINE void score_errors_loop(const ts_tile_errors *t, int64_t row, double *restrict WO) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    const double *o = tile->o + row * v_dim;
    for (int64_t j = 0; j < tile->width; j++) {
        double e = t->e[row * tile->width + j];
        const double *v = tile->v + j * v_dim;
        for (int64_t i = 0; i < v_dim; i++) {
            WO[i] += e * fabs(v[i] - o[i]);
        }
    }
}

TS_VECTORISED(add_score_errors, score_errors_loop,
              (const ts_tile_errors *t, int64_t row, double *WO), (t, row, WO))

/* (A20) Raises a row's X to X' where that is larger. A denominator that is the sum of the rounded P
 * makes their roundings meet V - O, and not V. `change` is room for one row of O. */
TS_INLINE void rounded_denominator_loop(const ts_tile_errors *t, int64_t row,
                                        double *restrict change, double *restrict X) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    const double *o = tile->o + row * v_dim;
    double sum_R = 0;
    ts_run_clear(change, v_dim);
    for (int64_t j = 0, at = row * tile->width; j < tile->width; j++, at++) {
        double R = rounding_of_p(t->p_narrowing, tile->p[at] + t->e[at]);
        const double *v = tile->v + j * v_dim;
        for (int64_t i = 0; i < v_dim; i++) {
            change[i] += R * (fabs(v[i] - o[i]) - fabs(v[i]));
        }
        sum_R += R;
    }
    double least = fmax(exp(-bound_of_rounded_denominator(t, row)), 1 - sum_R);
    for (int64_t i = 0; i < v_dim; i++) {
        double other = (X[i] + change[i]) / least;
        X[i] = other > X[i] ? other : X[i];
    }
}

TS_VECTORISED(allow_rounded_denominator, rounded_denominator_loop,
              (const ts_tile_errors *t, int64_t row, double *change, double *X),
              (t, row, change, X))

/* (A20) A kernel may normalise through an lse, as split-K does, so O has that rounding too. */
static void bound_o(ts_tile_errors *t) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double *weights = t->work[0];
    for (int64_t i = 0; i < tile->rows * tile->width; i++) {
        weights[i] = weight_of_abs_v(t, tile->p[i] + t->e[i]);
    }
    ts_product(0, tile->rows, v_dim, tile->width, weights, t->v.abs, t->WO);
    ts_product(0, tile->rows, v_dim, tile->width, tile->p, t->v.abs, t->magnitude);

    double floor = ts_product_floor(&t->of_outputs, t->over_keys);
    for (int64_t row = 0; row < tile->rows; row++) {
        double of_denominator = expm1(ts_bound_of_lse(t, row, 0));
        add_score_errors(t, row, t->WO + row * v_dim);
        if (t->p_narrowing.u > 0) {
            allow_rounded_denominator(t, row, t->work[1], t->WO + row * v_dim);
        }
        for (int64_t i = row * v_dim; i < (row + 1) * v_dim; i++) {
            t->WO[i] += of_denominator * (fabs(tile->o[i]) + t->WO[i]) + floor;
        }
    }
}

/* The weights of V^2 and of V in (A22). */
TS_INLINE void weights_loop(const ts_tile_errors *t, double *restrict of_square,
                            double *restrict of_v) {
    const double *p = t->tile.p;
    const double *rho = t->rho;
    double relative = ts_square(t->p_narrowing.u) + t->over_keys.a;
    double eta = t->rounding->eta;
    /* In fp8 a long row's normalised P all underflow, and O is 0. W allows that, but it is usual
     * only to round exp(s - max). */
    bool is_fp8 = t->p_narrowing.u >= u_fp8;
    for (int64_t row = 0, width = t->tile.width; row < t->tile.rows; row++) {
        double tiny = t->p_narrowing.tiny * (is_fp8 ? ts_run_max_abs(p + row * width, width) : 1);
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            double underflow = ts_p_underflow(tiny, eta, p[i], rho[i]);
            of_v[i] = p[i] * p[i] * rho[i];
            of_square[i] = of_v[i] + p[i] * p[i] * relative + underflow * underflow;
        }
    }
}

TS_VECTORISED(work_out_weights, weights_loop,
              (const ts_tile_errors *t, double *of_square, double *of_v), (t, of_square, of_v))

/* Adds the terms of (A22) that hold O. `cross` is (P^2 rho) . V. */
TS_INLINE void vo_loop(const ts_tile_errors *t, const double *of_v, const double *cross,
                       double *restrict VO) {
    const ts_attention_tile *tile = &t->tile;
    const double *o = tile->o;
    double relative = t->over_keys.a + t->denominator.a + ts_common_rounding(t->p_narrowing);
    for (int64_t row = 0, v_dim = t->attention.v_dim; row < tile->rows; row++) {
        double weight = ts_run_sum(of_v + row * tile->width, tile->width);
        double floor = isnan(t->shared[row]) ? NAN : ts_square(t->of_outputs.eta);
        for (int64_t i = row * v_dim; i < (row + 1) * v_dim; i++) {
            VO[i] += (weight + relative) * o[i] * o[i] - 2 * o[i] * cross[i] + floor;
        }
    }
}

TS_VECTORISED(finish_vo, vo_loop,
              (const ts_tile_errors *t, const double *of_v, const double *cross, double *VO),
              (t, of_v, cross, VO))

/* (A22) S P^2 rho (V - O)^2 is multiplied out, so that matrix products can sum it. */
static void variance_of_o(ts_tile_errors *t) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double *of_square = t->work[0];
    double *of_v = t->work[1];
    double *cross = t->work[2];
    work_out_weights(t, of_square, of_v);
    ts_product(0, tile->rows, v_dim, tile->width, of_square, t->v.squared, t->VO);
    bool is_negligible = ts_is_negligible_beside(ts_run_max(t->Vl, tile->rows), t->p_narrowing);
    ts_product(0, tile->rows, v_dim, is_negligible ? 0 : tile->width, of_v, tile->v, cross);
    finish_vo(t, of_v, cross, t->VO);
}

void ts_tile_errors_of_o(ts_tile_errors *t) {
    variance_of_o(t);
    if (t->needs_bounds) {
        bound_o(t);
    }
}

/* The edge rules for the NaNs and infinities in one column of v. */
static unsigned edges_from_v(const ts_tile_errors *t, int64_t row, int64_t column) {
    const ts_attention *attention = &t->attention;
    const ts_attention_tile *tile = &t->tile;
    unsigned edges = 0;
    for (int64_t j = 0; j < attention->kv_len; j++) {
        int64_t index = (tile->kv_head * attention->kv_len + j) * attention->v_dim + column;
        if (tile->v[j * attention->v_dim + column] != 0 ||
            isfinite(ts_load(attention->v->dtype, attention->v->data, index))) {
            continue;
        }
        bool is_seen = j < tile->width && tile->s[row * tile->width + j] != -INFINITY;
        if (is_seen && tile->p[row * tile->width + j] > fmax(negligible_p, t->rounding->eta)) {
            return TS_EDGE_SPOILED;
        }
        edges |= TS_EDGE_SPOILED | (is_seen ? TS_EDGE_DISPUTED : 0);
    }
    return edges;
}

static void give_out(ts_tile_errors *t, const ts_reference *reference, ts_wanted wanted,
                     const ts_bound_request *request) {
    ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    int64_t start = tile->row * v_dim;
    if (tile->v_is_finite) {
        memcpy(tile->o, reference->values[TS_SDPA_OUT] + start,
               (size_t)(tile->rows * v_dim) * sizeof *tile->o);
    } else {
        ts_tile_output(&t->attention, tile);
    }
    ts_tile_errors_of_o(t);
    if (!t->needs_bounds) {
        ts_give_variances(request, TS_SDPA_OUT, wanted, start, t->VO);
        return;
    }
    unsigned range = ts_edge_past((t->over_keys.n + 1) * (1 + t->v.largest), t->rounding->range);
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t at = wanted.indices[i] - start;
        unsigned edges = range | t->edges[at / v_dim] |
                         (tile->v_is_finite ? 0 : edges_from_v(t, at / v_dim, at % v_dim));
        ts_bound_give(request, TS_SDPA_OUT, wanted.indices[i],
                      ts_attention_bound(t, t->VO[at], t->WO, t->magnitude, at, edges));
    }
}

/* An ill-conditioned row's lse keeps its W. It has the edge all the same, because a kernel that
 * scales max and s apart can overflow there. */
static void give_lse(const ts_tile_errors *t, ts_wanted wanted, const ts_bound_request *request) {
    const ts_attention_tile *tile = &t->tile;
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t row = wanted.indices[i] - tile->row;
        double max = tile->max[row];
        double magnitude = fabs(max) + (tile->lse[row] - max);
        double V = variance_of_lse_output(t, row);
        double W = t->needs_bounds ? t->Wl[row] + bound_of_rounded_denominator(t, row) : 0;
        ts_error_bound bound = ts_attention_bound(t, V, &W, &magnitude, 0, 0);
        bound.edges = t->edges[row] | (tile->lse[row] == -INFINITY ? TS_EDGE_FREE : 0);
        bound.is_partial &= !(bound.edges & TS_EDGE_FREE);
        ts_bound_give(request, TS_SDPA_LSE, wanted.indices[i], bound);
    }
}

void ts_attention_forward_bound(const ts_problem *problem, const ts_reference *reference,
                                const ts_bound_request *request, ts_arena *arena) {
    ts_attention attention = ts_attention_of_forward(problem);
    ts_tile_errors t;
    ts_tile_errors_start(&t, &attention, problem, request, arena);
    ts_wanted outs = request->wanted[TS_SDPA_OUT];
    ts_wanted lses = request->wanted[TS_SDPA_LSE];
    for (int64_t head = 0; head < attention.kv_heads * attention.group; head++) {
        for (int64_t first = 0; first < attention.q_len; first += TS_TILE_ROWS) {
            int64_t end = head * attention.q_len + ts_min(first + TS_TILE_ROWS, attention.q_len);
            ts_wanted out = ts_wanted_take(&outs, end * attention.v_dim);
            ts_wanted lse = ts_wanted_take(&lses, end);
            if (out.count + lse.count == 0) {
                continue;
            }
            ts_tile_errors_of_p(&t, head, first);
            give_lse(&t, lse, request);
            if (out.count > 0) {
                give_out(&t, reference, out, request);
            }
        }
    }
}
