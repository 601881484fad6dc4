/* The errors of attention's scores, P and lse, which both ops need. */
#include "kernels/ops/attention/bound.h"

#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"

/* These count errors in units of u. */
static const double exponent_roundings = 4; /* the mask, two for a change of base, and s - max */
static const double exp_worst = 16;         /* a fast exp, and the division that normalises P */
static const double exp_usual = 2;          /* a good exp, such as rescales an online softmax */
static const double cap_roundings = 6;      /* the division by the cap, and a change of base */
static const double tanh_worst = 8;         /* of 1 - 2 / (exp(2y) + 1), however small t is */
static const double tanh_usual = 2;

/* The relative error of a GPU's tanh instruction. W allows its documented bound. */
static const double instruction_worst = 0x1p-11;
static const double instruction_usual = 0x1p-16;

/* A vector exp that multiplies by 2^(n - 1), and then doubles, flushes up to twice eta. */
static const double exp_flushes = 2;

/* The variances take exp as linear, which it is only while its argument's sigma is this small. */
static const double linear_limit = 0.125;
/* Where scores are rounded to the storage dtype, Vl counts four roundings of each at their largest.
 * Eager code makes one or two, so its true sigma is about a quarter of Vl's. */
static const double narrow_linear_limit = 0.5;

ts_operand_magnitudes ts_sizes_start(const ts_tile_errors *t, int64_t rows, int64_t dim,
                                     ts_arena *arena) {
    int64_t count = rows * dim;
    return (ts_operand_magnitudes){dim, TS_TAKE(arena, double, t->needs_bounds ? count : 0),
                                   TS_TAKE(arena, double, count), TS_TAKE(arena, double, rows)};
}

void ts_sizes_measure(const ts_tile_errors *t, ts_dtype dtype, const double *x, int64_t rows,
                      ts_operand_magnitudes *sizes) {
    int64_t dim = sizes->dim;
    int64_t count = rows * dim;
    ts_operand_sizes(t->rounding, dtype, x, count, true, sizes->squared);
    if (t->needs_bounds) {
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

/* (A10) Online softmax may multiply a running sum at every key, besides adding to it. */
static void bound_denominator(ts_tile_errors *t, int64_t keys) {
    ts_rounding to_nearest = *t->rounding;
    to_nearest.truncating = false;
    t->rescaling = ts_summing_plain(&to_nearest, keys).g;
    t->W_denominator = t->denominator.g + t->rescaling + (double)keys * t->rounding->eta;
}

void ts_tile_errors_start(ts_tile_errors *t, const ts_attention *attention,
                          const ts_problem *problem, const ts_bound_request *request,
                          ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    int64_t rows = ts_min(TS_TILE_ROWS, attention->q_len);
    int64_t keys = attention->kv_len;
    int64_t dim = attention->dim;
    int64_t v_dim = attention->v_dim;
    ts_rounding of_outputs = ts_rounding_of_outputs(problem, rounding);
    bool saves_lse = attention->dout && !attention->lse;
    *t = (ts_tile_errors){.attention = *attention,
                          .tile = ts_tile_start(attention, arena),
                          .rounding = rounding,
                          .of_outputs = of_outputs,
                          .needs_bounds = request->needs_bounds,
                          .over_dim = ts_summing_products(rounding, dim),
                          .over_v_dim = ts_summing_products(rounding, v_dim),
                          .over_keys = ts_summing_products(&of_outputs, keys),
                          .denominator = ts_summing_plain(rounding, keys),
                          .p_narrowing = ts_narrowing_to(ts_storage_of(attention, problem),
                                                         rounding->rounded & TS_ROUNDED_P),
                          .lse_narrowing = ts_narrowing_to(
                              saves_lse ? problem->inputs[TS_SDPAB_LSE].dtype : TS_F64, saves_lse),
                          .kv_head = -1};
    t->p_least =
        rounding->truncating && t->p_narrowing.u > 0 ? t->p_narrowing.tiny / t->p_narrowing.u : 0;
    bound_denominator(t, keys);
    t->q = ts_sizes_start(t, rows, dim, arena);
    t->k = ts_sizes_start(t, keys, dim, arena);
    t->v = ts_sizes_start(t, keys, v_dim, arena);
    t->rho = TS_TAKE(arena, double, (rows * keys));
    t->e = TS_TAKE(arena, double, t->needs_bounds ? (rows * keys) : 0);
    t->Vt = TS_TAKE(arena, double, attention->cap > 0 ? (rows * keys) : 0);
    t->Wt = TS_TAKE(arena, double, attention->cap > 0 && t->needs_bounds ? (rows * keys) : 0);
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

/* (A2) The most that a score, or a factor of one, can be. The 2 leaves room for s - max. */
static double score_size(const ts_tile_errors *t, int64_t row) {
    int64_t dim = t->attention.dim;
    double largest_q = ts_run_max_finite(t->tile.q + row * dim, dim);
    return 2 * (double)dim * (1 + largest_q) * (1 + t->k.largest) * (1 + fabs(t->attention.scale)) *
           ts_cap_gain(&t->attention);
}

/* (A3) C, the part of E that all of a row's keys have. */
static double common_exponent_error(const ts_tile_errors *t, int64_t row) {
    double steps = (double)ts_min(t->attention.kv_len, t->rounding->depth);
    double units = exponent_roundings * fabs(t->tile.max[row]) + exp_worst;
    return t->rounding->u * units + t->rounding->u_sum * exp_usual * steps +
           t->rounding->eta * score_size(t, row);
}

/* Only a kernel that rounds P at least as coarsely is taken to use the tanh instruction. */
static bool may_use_instruction(const ts_tile_errors *t) {
    return t->p_narrowing.u >= instruction_worst;
}

/* (A4) tanh is steepest at the end of y +- Wy that is nearer 0, and never moves by more than 2. */
static double bound_of_tanh(const ts_tile_errors *t, int64_t at, double qk_abs) {
    double u = t->rounding->u;
    double cap = t->attention.cap;
    double relative = may_use_instruction(t) ? instruction_worst : 0;
    double y = fabs(t->tile.x[at]) / cap;
    double Wy = t->over_dim.g * fabs(t->attention.scale) * qk_abs / cap + cap_roundings * u * y;
    double moved = fmin(2, Wy / ts_square(cosh(fmax(0, y - Wy))));
    return moved + relative * (fabs(t->tile.t[at]) + moved) + tanh_worst * u;
}

/* (A5) Writes E for each key of a row, and Wt under a cap. qk_abs is the row's S|q k|. */
static void bound_exponents(ts_tile_errors *t, int64_t row, const double *qk_abs, double *E) {
    const ts_attention_tile *tile = &t->tile;
    double C = common_exponent_error(t, row);
    double share = exponent_roundings * t->rounding->u;
    for (int64_t j = 0, at = row * tile->width; j < tile->width; j++, at++) {
        double of_products = t->over_dim.g * fabs(t->attention.scale) * qk_abs[j];
        if (t->attention.cap > 0) {
            t->Wt[at] = bound_of_tanh(t, at, qk_abs[j]);
            of_products = t->attention.cap * t->Wt[at];
        }
        E[j] = of_products + C + share * fabs(tile->s[at]) + share * fabs(tile->mask[j]);
    }
}

/* (A6) The 2 u^2 are for multiplying by the scale and dividing by the cap. */
static inline double variance_of_tanh(const ts_tile_errors *t, int64_t at, double qk_squares) {
    double u2 = ts_square(t->rounding->u);
    double relative = may_use_instruction(t) ? ts_square(instruction_usual) : 0;
    double x2 = ts_square(t->tile.x[at]);
    double Vx = t->over_dim.a * (x2 + ts_square(t->attention.scale) * qk_squares) + 2 * u2 * x2;
    return ts_square(t->tile.slope[at] / t->attention.cap) * Vx +
           relative * ts_square(t->tile.t[at]) + ts_square(tanh_usual) * u2;
}

/* (A7) */
static inline double variance_of_exponent(double of_products, double u, double s, double max) {
    double rho = of_products + u * u * (s * s + ts_square(s - max) + ts_square(exp_usual));
    return s == -INFINITY ? 0 : rho;
}

/* Writes a row's rho, and Vt under a cap. qk_squares is the row's S (q k)^2. */
TS_INLINE void rho_loop(const ts_tile_errors *t, int64_t row, const double *qk_squares,
                        double *restrict Vt, double *restrict rho) {
    int64_t width = t->tile.width;
    const double *s = t->tile.s + row * width;
    const double *mask = t->tile.mask;
    double u = t->rounding->u;
    double max = t->tile.max[row];
    double scale2 = ts_square(t->attention.scale);
    if (t->attention.cap > 0) {
        for (int64_t j = 0, at = row * width; j < width; j++, at++) {
            Vt[at] = variance_of_tanh(t, at, qk_squares[j]);
            rho[at] = variance_of_exponent(ts_square(t->attention.cap) * Vt[at], u, s[j], max);
        }
        return;
    }
    for (int64_t j = 0; j < width; j++) {
        double of_products = ts_sum_variance(t->over_dim, s[j] - mask[j], scale2 * qk_squares[j]);
        rho[row * width + j] = variance_of_exponent(of_products, u, s[j], max);
    }
}

TS_VECTORISED(work_out_rho, rho_loop,
              (const ts_tile_errors *t, int64_t row, const double *qk_squares, double *Vt,
               double *rho),
              (t, row, qk_squares, Vt, rho))

/* (A8) At least P expm1(x), where P = exp(log_p) may have underflowed. */
static double growth(double p, double log_p, double x) {
    return x <= 1 ? p * (x + x * x) : exp(log_p + x) - p;
}

/* (A9) B: the exponents' errors change the denominator by a factor of at most exp(B). */
static double bound_of_log_sum(const ts_attention_tile *tile, int64_t row, const double *E,
                               double sum_p) {
    double sum = 0;
    for (int64_t j = 0, at = row * tile->width; j < tile->width; j++, at++) {
        if (tile->s[at] != -INFINITY) {
            sum += growth(tile->p[at], tile->s[at] - tile->lse[row], E[j]);
        }
    }
    return log1p(sum / sum_p);
}

double ts_bound_of_lse(const ts_tile_errors *t, int64_t row, double B) {
    double lse = t->tile.max[row] == -INFINITY ? 0 : t->tile.lse[row];
    return B + t->W_denominator + exponent_roundings * t->rounding->u * fabs(lse);
}

/* (A12) What a backward op adds to every exponent by taking P from an lse. */
static double lse_exponent_error(const ts_tile_errors *t, int64_t row) {
    double share = exponent_roundings * t->rounding->u + t->lse_narrowing.u;
    return t->attention.dout ? share * fabs(t->tile.lse[row]) + t->lse_narrowing.tiny : 0;
}

/* (A13) Writes a row's e. */
static void bound_p(ts_tile_errors *t, int64_t row, const double *E, double B) {
    const ts_attention_tile *tile = &t->tile;
    double of_lse = t->attention.dout ? B + t->W_denominator : B;
    double H = (t->attention.lse ? 0 : of_lse) + lse_exponent_error(t, row);
    double lse = tile->lse[row];
    double flushed = exp_flushes * t->rounding->eta;
    for (int64_t j = 0, at = row * tile->width; j < tile->width; j++, at++) {
        double s = tile->s[at];
        t->e[at] = s == -INFINITY ? 0 : growth(tile->p[at], s - lse, E[j] + H) + flushed;
    }
}

/* (A14) It weights rho by P and not P^2, since a row's scores can all err together. */
static double variance_of_lse(const ts_tile_errors *t, int64_t row, double sum_p) {
    int64_t width = t->tile.width;
    double lse = t->tile.lse[row];
    double of_rounding = ts_square(t->rounding->u * lse) + ts_square(t->lse_narrowing.u * lse) +
                         ts_square(t->lse_narrowing.tiny);
    double of_scores = ts_run_dot(t->tile.p + row * width, t->rho + row * width, width) / sum_p;
    return of_rounding + (of_scores + (t->attention.lse ? 0 : t->denominator.a));
}

/* (A15) Whether the denominator can be wrong by a factor of more than exp(1). */
static bool is_ill_conditioned(const ts_tile_errors *t, int64_t row, double B) {
    return !(B + t->W_denominator + lse_exponent_error(t, row) <= 1);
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

/* The arrays are the row's S (q k)^2 and S|q k|. */
static void errors_of_row(ts_tile_errors *t, int64_t row, const double *qk_squares,
                          const double *qk_abs) {
    const ts_attention_tile *tile = &t->tile;
    double sum_p = ts_run_sum(tile->p + row * tile->width, tile->width);
    bool is_empty = tile->max[row] == -INFINITY && sum_p == 0;
    ts_tile_load_mask(&t->attention, tile, row);
    work_out_rho(t, row, qk_squares, t->Vt, t->rho);
    t->Vl[row] = is_empty ? 0 : variance_of_lse(t, row, sum_p);
    double limit = t->rounding->u_part > 0 ? narrow_linear_limit : linear_limit;
    t->shared[row] = t->Vl[row] <= ts_square(limit) ? t->Vl[row] : NAN;
    t->edges[row] = 0;
    if (!t->needs_bounds) {
        return;
    }
    t->edges[row] =
        nonfinite_edges(t, row, sum_p) | ts_edge_past(score_size(t, row), t->rounding->range);
    if (is_empty) {
        t->Wl[row] = 0;
        ts_run_clear(t->e + row * tile->width, tile->width);
        return;
    }
    double *E = t->work[2];
    bound_exponents(t, row, qk_abs, E);
    double B = bound_of_log_sum(tile, row, E, sum_p);
    t->Wl[row] = ts_bound_of_lse(t, row, B);
    bound_p(t, row, E, B);
    if (is_ill_conditioned(t, row, B) && !(t->edges[row] & TS_EDGE_DISPUTED) && !isnan(sum_p)) {
        t->edges[row] |= TS_EDGE_ILL_CONDITIONED;
    }
    t->edges[row] |= fabs(tile->lse[row]) >= t->lse_narrowing.largest ? TS_EDGE_RANGE : 0;
}

void ts_tile_errors_of_p(ts_tile_errors *t, int64_t head, int64_t first) {
    const ts_attention *attention = &t->attention;
    ts_attention_tile *tile = &t->tile;
    int64_t dim = attention->dim;
    double *qk_squares = t->work[0];
    double *qk_abs = t->work[1];
    ts_tile_scores(attention, tile, head, first);
    if (t->kv_head != tile->kv_head) {
        t->kv_head = tile->kv_head;
        ts_sizes_measure(t, attention->k->dtype, tile->k, attention->kv_len, &t->k);
        ts_sizes_measure(t, attention->v->dtype, tile->v, attention->kv_len, &t->v);
    }
    ts_sizes_measure(t, attention->q->dtype, tile->q, tile->rows, &t->q);
    double largest = attention->scale * t->q.largest * t->k.largest;
    bool is_negligible =
        ts_is_negligible_beside(t->over_dim.a * (double)dim * largest * largest, t->p_narrowing);
    ts_sum_squared_terms(t, &t->q, &t->k, is_negligible, qk_squares);
    if (t->needs_bounds) {
        ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, t->q.abs, t->k.abs, qk_abs);
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        errors_of_row(t, row, qk_squares + row * tile->width, qk_abs + row * tile->width);
    }
}
