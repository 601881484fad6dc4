/* The errors of attention's scores, probabilities and O, which both ops need. */
#include "kernels/ops/attention/bound.h"

#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"

/* The variances take exp as linear, which it is only while its argument's sigma is this small. */
static const double linear_limit = 0.125;

ts_operand_magnitudes ts_sizes_start(const ts_tile_errors *t, int64_t rows, int64_t dim,
                                     ts_arena *arena) {
    int64_t count = rows * dim;
    return (ts_operand_magnitudes){dim, TS_TAKE(arena, double, t->bounds ? count : 0),
                                   TS_TAKE(arena, double, count), TS_TAKE(arena, double, rows)};
}

void ts_sizes_measure(const ts_tile_errors *t, ts_dtype dtype, const double *x, int64_t rows,
                      ts_operand_magnitudes *sizes) {
    int64_t dim = sizes->dim;
    int64_t count = rows * dim;
    ts_operand_sizes(t->rounding, dtype, x, count, true, sizes->squared);
    if (t->bounds) {
        ts_operand_sizes(t->rounding, dtype, x, count, false, sizes->abs);
    }
    for (int64_t row = 0; row < rows; row++) {
        sizes->row_squares[row] = ts_run_sum(sizes->squared + row * dim, dim);
    }
    sizes->is_finite = isfinite(ts_run_sum(sizes->row_squares, rows)) || ts_run_is_finite(x, count);
    sizes->largest = ts_run_max_finite(x, count);
}

void ts_sum_squared_terms(const ts_tile_errors *t, const ts_operand_magnitudes *rows,
                          const ts_operand_magnitudes *keys, bool estimate, double *sums) {
    const ts_attention_tile *tile = &t->tile;
    int64_t dim = rows->dim;
    if (!estimate || dim == 0) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, rows->squared, keys->squared,
                   sums);
        return;
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        ts_run_affine(keys->row_squares, 0, rows->row_squares[row] / (double)dim, tile->width,
                      sums + row * tile->width);
    }
}

/* A running sum may be multiplied at every key, besides being added to. */
static double rescaling_error(const ts_rounding *rounding, int64_t keys) {
    ts_rounding to_nearest = *rounding;
    to_nearest.truncating = false;
    return ts_summing_plain(&to_nearest, keys).g;
}

void ts_tile_errors_start(ts_tile_errors *t, const ts_attention *attention,
                          const ts_problem *problem, const ts_bound_request *request,
                          ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    int64_t rows = ts_min(TS_TILE_ROWS, attention->q_len);
    int64_t keys = attention->kv_len;
    int64_t dim = attention->dim;
    int64_t v_dim = attention->v_dim;
    bool saves_lse = attention->dout && !attention->lse;
    *t = (ts_tile_errors){.attention = *attention,
                          .tile = ts_tile_start(attention, arena),
                          .rounding = rounding,
                          .bounds = request->needs_bounds,
                          .over_dim = ts_summing_products(rounding, dim),
                          .over_v_dim = ts_summing_products(rounding, v_dim),
                          .over_keys = ts_summing_products(rounding, keys),
                          .denominator = ts_summing_plain(rounding, keys),
                          .p_narrowing = ts_narrowing_to(ts_storage_of(attention, problem),
                                                         rounding->rounded & TS_ROUNDED_P),
                          .lse_narrowing = ts_narrowing_to(
                              saves_lse ? problem->inputs[TS_SDPAB_LSE].dtype : TS_F64, saves_lse),
                          .kv_head = -1};
    t->p_least =
        rounding->truncating && t->p_narrowing.u > 0 ? t->p_narrowing.tiny / t->p_narrowing.u : 0;
    t->rescaling = rescaling_error(rounding, keys);
    t->W_denominator = t->denominator.g + t->rescaling + (double)keys * rounding->eta;
    t->q = ts_sizes_start(t, rows, dim, arena);
    t->k = ts_sizes_start(t, keys, dim, arena);
    t->v = ts_sizes_start(t, keys, v_dim, arena);
    t->rho = TS_TAKE(arena, double, (rows * keys));
    t->e = TS_TAKE(arena, double, t->bounds ? (rows * keys) : 0);
    t->Vt = TS_TAKE(arena, double, attention->cap > 0 ? (rows * keys) : 0);
    t->Wt = TS_TAKE(arena, double, attention->cap > 0 && t->bounds ? (rows * keys) : 0);
    t->Vl = TS_TAKE(arena, double, rows);
    t->Wl = TS_TAKE(arena, double, rows);
    t->shared = TS_TAKE(arena, double, rows);
    t->edges = TS_TAKE(arena, unsigned, rows);
    t->VO = TS_TAKE(arena, double, (rows * v_dim));
    t->WO = TS_TAKE(arena, double, (rows * v_dim));
    t->magnitude = TS_TAKE(arena, double, (rows * v_dim));
    for (int i = 0; i < TS_COUNT(t->work); i++) {
        t->work[i] = TS_TAKE(arena, double, (rows * ts_max(keys, ts_max(dim, v_dim))));
    }
}

/* On entry rho holds S (q k)^2, and `mask` the row's mask. */
TS_INLINE void rho_loop(const ts_tile_errors *t, int64_t row, double *restrict rho) {
    const ts_attention_tile *tile = &t->tile;
    const double *s = tile->s + row * tile->width;
    const double *mask = tile->mask;
    double u2 = ts_square(t->rounding->u);
    double a = t->over_dim.a;
    double scale2 = ts_square(t->attention.scale);
    double max = tile->max[row];
    for (int64_t j = 0, width = tile->width; j < width; j++) {
        double products = ts_square(s[j] - mask[j]) + scale2 * rho[j];
        double value = a * products + u2 * (s[j] * s[j] + ts_square(s[j] - max) + 4);
        rho[j] = s[j] == -INFINITY ? 0 : value;
    }
}

TS_VECTORISED(work_out_rho, rho_loop, (const ts_tile_errors *t, int64_t row, double *rho),
              (t, row, rho))

/* The same under a cap, where the products' error comes through tanh. */
static void work_out_capped_rho(ts_tile_errors *t, int64_t row) {
    const ts_attention_tile *tile = &t->tile;
    double u2 = ts_square(t->rounding->u);
    ts_variance_of_tanh(t, row);
    for (int64_t i = row * tile->width; i < (row + 1) * tile->width; i++) {
        double s = tile->s[i];
        double value = ts_square(t->attention.cap) * t->Vt[i] +
                       u2 * (s * s + ts_square(s - tile->max[row]) + 4);
        t->rho[i] = s == -INFINITY ? 0 : value;
    }
}

/* The most that a score, or a factor of one, can be. */
static double score_size(const ts_tile_errors *t, int64_t row) {
    int64_t dim = t->attention.dim;
    double largest_q = ts_run_max_finite(t->tile.q + row * dim, dim);
    return 2 * (double)dim * (1 + largest_q) * (1 + t->k.largest) * (1 + fabs(t->attention.scale)) *
           ts_cap_gain(&t->attention);
}

/* The part of E that all of a row's keys have. Online softmax may rescale a term at every key, each
 * time by an exponential that is wrong by 2u. */
static double common_exponent_error(const ts_tile_errors *t, int64_t row) {
    const ts_rounding *rounding = t->rounding;
    double steps = (double)ts_min(t->attention.kv_len, rounding->depth);
    return rounding->u * (4 * fabs(t->tile.max[row]) + 2 * steps + 16) +
           rounding->eta * score_size(t, row);
}

/* What a backward op adds to every exponent by taking P from an lse. */
static double lse_exponent_error(const ts_tile_errors *t, int64_t row) {
    double share = 4 * t->rounding->u + t->lse_narrowing.u;
    return t->attention.dout ? share * fabs(t->tile.lse[row]) + t->lse_narrowing.tiny : 0;
}

/* P expm1(x), where P = exp(log_p) may have underflowed. */
static double grown(double p, double log_p, double x) {
    return x <= 1 ? p * (x + x * x) : exp(log_p + x) - p;
}

/* On entry e holds S|q k|. A score's error E changes the denominator by at most exp(B). */
static void bound_row(ts_tile_errors *t, int64_t row, double sum_p) {
    const ts_attention_tile *tile = &t->tile;
    const double *s = tile->s + row * tile->width;
    const double *p = tile->p + row * tile->width;
    double *e = t->e + row * tile->width;
    double lse = tile->lse[row];
    double common = common_exponent_error(t, row);
    double growth = 0;
    bool is_capped = t->attention.cap > 0;
    if (is_capped) {
        ts_bound_of_tanh(t, row);
    }
    for (int64_t j = 0; j < tile->width; j++) {
        if (s[j] != -INFINITY) {
            double of_products = is_capped ? t->attention.cap * t->Wt[row * tile->width + j]
                                           : t->over_dim.g * fabs(t->attention.scale) * e[j];
            e[j] = of_products + common + 4 * t->rounding->u * fabs(s[j]) +
                   4 * t->rounding->u * fabs(tile->mask[j]);
            growth += grown(p[j], s[j] - lse, e[j]);
        }
    }
    double B = log1p(growth / sum_p);
    t->Wl[row] = B + t->W_denominator + 4 * t->rounding->u * fabs(lse);
    double of_lse = t->attention.dout ? B + t->W_denominator : B;
    double shift = (t->attention.lse ? 0 : of_lse) + lse_exponent_error(t, row);
    /* A vector exp that scales by 2^(n - 1), and then doubles, flushes up to twice eta. */
    double flushed = 2 * t->rounding->eta;
    for (int64_t j = 0; j < tile->width; j++) {
        e[j] = s[j] == -INFINITY ? 0 : grown(p[j], s[j] - lse, e[j] + shift) + flushed;
    }
    if (!(B + t->W_denominator + lse_exponent_error(t, row) <= 1) &&
        !(t->edges[row] & TS_EDGE_DISPUTED) && !isnan(sum_p)) {
        t->edges[row] |= TS_EDGE_ILL_CONDITIONED;
    }
}

static bool has_infinity(const double *x, int64_t count) {
    return ts_run_max_abs(x, count) == INFINITY;
}

/* A NaN must propagate from the keys that the row sees, and may from the others. An infinite score
 * is a NaN to some kernels and a hidden key to others. */
static unsigned nonfinite_edges(const ts_tile_errors *t, int64_t row, double sum_p) {
    const ts_attention_tile *tile = &t->tile;
    int64_t dim = t->attention.dim;
    const double *q = tile->q + row * dim;
    if (t->k.is_finite && ts_run_is_finite(q, dim) && !isnan(sum_p)) {
        return 0;
    }
    bool infinite = has_infinity(q, dim);
    for (int64_t j = 0; j < tile->width; j++) {
        infinite |= tile->mask[j] != -INFINITY && has_infinity(tile->k + j * dim, dim);
    }
    return TS_EDGE_SPOILED | (infinite ? TS_EDGE_DISPUTED : 0);
}

static void errors_of_row(ts_tile_errors *t, int64_t row) {
    const ts_attention_tile *tile = &t->tile;
    const double *p = tile->p + row * tile->width;
    double *rho = t->rho + row * tile->width;
    double sum_p = ts_run_sum(p, tile->width);
    bool is_empty = tile->max[row] == -INFINITY && sum_p == 0;
    ts_tile_load_mask(&t->attention, tile, row);
    if (t->attention.cap > 0) {
        work_out_capped_rho(t, row);
    } else {
        work_out_rho(t, row, rho);
    }
    t->edges[row] = 0;
    if (t->bounds) {
        t->edges[row] =
            nonfinite_edges(t, row, sum_p) | ts_edge_past(score_size(t, row), t->rounding->range);
    }
    if (is_empty) {
        t->Vl[row] = t->Wl[row] = t->shared[row] = 0;
        if (t->bounds) {
            memset(t->e + row * tile->width, 0, (size_t)tile->width * sizeof *t->e);
        }
        return;
    }
    double lse = tile->lse[row];
    t->Vl[row] = ts_square(t->rounding->u * lse) + ts_square(t->lse_narrowing.u * lse) +
                 ts_square(t->lse_narrowing.tiny);
    /* Like keys have like errors, and all of a row's scores share the cutting of its q. */
    t->Vl[row] +=
        ts_run_dot(p, rho, tile->width) / sum_p + (t->attention.lse ? 0 : t->denominator.a);
    t->shared[row] = t->Vl[row] <= ts_square(linear_limit) ? t->Vl[row] : NAN;
    if (t->bounds) {
        bound_row(t, row, sum_p);
        t->edges[row] |= fabs(lse) >= t->lse_narrowing.largest ? TS_EDGE_RANGE : 0;
    }
}

void ts_tile_errors_of_p(ts_tile_errors *t, int64_t head, int64_t first) {
    const ts_attention *attention = &t->attention;
    ts_attention_tile *tile = &t->tile;
    int64_t dim = attention->dim;
    ts_tile_scores(attention, tile, head, first);
    if (t->kv_head != tile->kv_head) {
        t->kv_head = tile->kv_head;
        ts_sizes_measure(t, attention->k->dtype, tile->k, attention->kv_len, &t->k);
        ts_sizes_measure(t, attention->v->dtype, tile->v, attention->kv_len, &t->v);
    }
    ts_sizes_measure(t, attention->q->dtype, tile->q, tile->rows, &t->q);
    double largest = attention->scale * t->q.largest * t->k.largest;
    bool is_lost =
        ts_is_lost_beside(t->over_dim.a * (double)dim * largest * largest, t->p_narrowing);
    ts_sum_squared_terms(t, &t->q, &t->k, is_lost, t->rho);
    if (t->bounds) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, t->q.abs, t->k.abs, t->e);
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        errors_of_row(t, row);
    }
}

/* The weights of V^2 and of V in VO. */
TS_INLINE void weights_loop(const ts_tile_errors *t, double *restrict of_square,
                            double *restrict of_v) {
    const double *p = t->tile.p;
    const double *rho = t->rho;
    double relative = ts_square(t->p_narrowing.u) + t->over_keys.a;
    double eta = t->rounding->eta;
    /* In fp8 a long row's normalised P all underflow, and O is 0. W allows that, but it is usual
     * only to round exp(s - max). */
    bool is_fp8 = t->p_narrowing.u >= 0x1p-4;
    for (int64_t row = 0, width = t->tile.width; row < t->tile.rows; row++) {
        double tiny = t->p_narrowing.tiny * (is_fp8 ? ts_run_max_abs(p + row * width, width) : 1);
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            double underflow = ts_underflow(tiny, p[i]) + (rho[i] == 0 ? 0 : eta);
            of_v[i] = p[i] * p[i] * rho[i];
            of_square[i] = of_v[i] + p[i] * p[i] * relative + underflow * underflow;
        }
    }
}

TS_VECTORISED(work_out_weights, weights_loop,
              (const ts_tile_errors *t, double *of_square, double *of_v), (t, of_square, of_v))

/* An error in one score moves O toward that key's V, which gives S P^2 rho (V - O)^2. Equal
 * probabilities all round the same way, which gives the half of um O. */
TS_INLINE void vo_loop(const ts_tile_errors *t, const double *of_v, const double *pull,
                       double *restrict VO) {
    const ts_attention_tile *tile = &t->tile;
    const double *o = tile->o;
    double relative = t->over_keys.a + t->denominator.a + ts_square(t->p_narrowing.u / 2);
    for (int64_t row = 0, v_dim = t->attention.v_dim; row < tile->rows; row++) {
        double weight = ts_run_sum(of_v + row * tile->width, tile->width);
        double floor = isnan(t->shared[row]) ? NAN : ts_square(t->rounding->eta);
        for (int64_t i = row * v_dim; i < (row + 1) * v_dim; i++) {
            VO[i] += (weight + relative) * o[i] * o[i] - 2 * o[i] * pull[i] + floor;
        }
    }
}

TS_VECTORISED(finish_vo, vo_loop,
              (const ts_tile_errors *t, const double *of_v, const double *pull, double *VO),
              (t, of_v, pull, VO))

static void variance_of_o(ts_tile_errors *t) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double *pull = t->work[2];
    work_out_weights(t, t->work[0], t->work[1]);
    ts_product(0, tile->rows, v_dim, tile->width, t->work[0], t->v.squared, t->VO);
    bool is_lost = ts_is_lost_beside(ts_run_max(t->Vl, tile->rows), t->p_narrowing);
    ts_product(0, tile->rows, v_dim, is_lost ? 0 : tile->width, t->work[1], tile->v, pull);
    finish_vo(t, t->work[1], pull, t->VO);
}

double ts_p_operand_bound(const ts_tile_errors *t, ts_summing summing, double p) {
    ts_narrowing to = t->p_narrowing;
    double rounding = to.u * p + ts_underflow(to.tiny, p);
    double aligned = t->p_least > 0 ? ts_underflow(t->p_least, p / to.u) : 0;
    return rounding + summing.g * (p + rounding > aligned ? p + rounding : aligned);
}

TS_INLINE void pull_loop(const ts_tile_errors *t, int64_t row, double *restrict WO) {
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

TS_VECTORISED(add_pull, pull_loop, (const ts_tile_errors *t, int64_t row, double *WO), (t, row, WO))

/* A flushed P is lost to the denominator and the numerator apart, so its eta counts twice. */
static void bound_o(ts_tile_errors *t) {
    const ts_attention_tile *tile = &t->tile;
    int64_t v_dim = t->attention.v_dim;
    double eta = t->rounding->eta;
    for (int64_t i = 0; i < tile->rows * tile->width; i++) {
        double p = tile->p[i] + t->e[i];
        t->work[0][i] =
            ts_p_operand_bound(t, t->over_keys, p) + t->rescaling * p + (p == 0 ? 0 : eta);
    }
    ts_product(0, tile->rows, v_dim, tile->width, t->work[0], t->v.abs, t->WO);
    ts_product(0, tile->rows, v_dim, tile->width, tile->p, t->v.abs, t->magnitude);

    double common = expm1(t->W_denominator);
    for (int64_t row = 0; row < tile->rows; row++) {
        add_pull(t, row, t->WO + row * v_dim);
        for (int64_t i = row * v_dim; i < (row + 1) * v_dim; i++) {
            t->WO[i] += common * (fabs(tile->o[i]) + t->WO[i]) + (t->over_keys.n + 4) * eta;
        }
    }
}

void ts_tile_errors_of_o(ts_tile_errors *t) {
    variance_of_o(t);
    if (t->bounds) {
        bound_o(t);
    }
}
