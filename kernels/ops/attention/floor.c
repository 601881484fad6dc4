/* The equations (F2) to (F5) of docs/bounds-attention.md. */
#include "kernels/ops/attention/floor.h"

#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

/* The mean of (s - max)^2 under P is at most (ln n + 2)^2, which is under 600 for any length. Three
 * of those, and the square of a good exp's error, stay under this. */
static const double spread_of_exponents = 2048;

/* Half of the variance past which the full bound gives no sigma. */
static const double largest_lse_variance = 1.0 / 128;

/* Each exponent has at least a good exp's variance, in units of u^2. */
static const double least_exponent_variance = 4;

/* (A22) has terms in rho that cancel. While rho is under so many u^2, their roundings take less
 * than a hair from the variance. */
static const double largest_cancellation = 0x1p38;
static const double hair = 1 - 0x1p-12;

TS_INLINE void view_loop(ts_term_view view, const double *restrict x, int64_t count,
                         double *restrict viewed) {
    for (int64_t i = 0; i < count; i++) {
        viewed[i] = ts_viewed(view, x[i]);
    }
}

TS_VECTORISED(view_run, view_loop,
              (ts_term_view view, const double *x, int64_t count, double *viewed),
              (view, x, count, viewed))

static ts_term_adder adder_start(const ts_attention *attention, ts_term_view view,
                                 ts_arena *arena) {
    int64_t rows = ts_min(TS_TILE_ROWS, attention->q_len);
    int64_t dim = ts_max(attention->dim, attention->v_dim);
    return (ts_term_adder){attention,
                           view,
                           .kv_head = -1,
                           .keys = TS_TAKE(arena, double, (attention->kv_len * dim)),
                           .rows = TS_TAKE(arena, double, (rows * dim)),
                           .weights = TS_TAKE(arena, double, (rows * attention->kv_len))};
}

ts_term_adder ts_square_adder(const ts_attention *attention, const ts_reference *reference,
                              ts_arena *arena) {
    if (!reference || !reference->screen) {
        return (ts_term_adder){0};
    }
    ts_term_adder adder = adder_start(attention, TS_TERM_SQUARES, arena);
    for (int i = 0; i < TS_COUNT(adder.sums); i++) {
        adder.sums[i] = reference->screen->sums[i].squares;
    }
    adder.dq_shares = reference->screen->sums[TS_SDPAB_DQ].shares;
    adder.exponents = reference->screen->exponents;
    return adder;
}

static void enter_tile(ts_term_adder *adder, const ts_attention_tile *tile, const double *keys,
                       int64_t dim) {
    if (adder->kv_head != tile->kv_head) {
        adder->kv_head = tile->kv_head;
        view_run(adder->view, keys, adder->attention->kv_len * dim, adder->keys);
    }
    for (int64_t row = 0; adder->exponents && row < tile->rows; row++) {
        adder->exponents[tile->row + row] = ts_exponent_size(tile->max[row], tile->lse[row]);
    }
}

void ts_add_forward_terms(ts_term_adder *adder, const ts_attention_tile *tile) {
    if (!adder->attention) {
        return;
    }
    int64_t v_dim = adder->attention->v_dim;
    double *lse = adder->sums[TS_SDPA_LSE];
    enter_tile(adder, tile, tile->v, v_dim);
    view_run(adder->view, tile->p, tile->rows * tile->width, adder->weights);
    ts_product(0, tile->rows, v_dim, tile->width, adder->weights, adder->keys,
               adder->sums[TS_SDPA_OUT] + tile->row * v_dim);
    for (int64_t row = 0; lse && row < tile->rows; row++) {
        lse[tile->row + row] = ts_run_sum(adder->weights + row * tile->width, tile->width);
    }
}

/* Adds weights^T . the view of `operand` to the sums of dK or dV. */
static void add_to_keys(const ts_term_adder *adder, const ts_attention_tile *tile, int output,
                        const double *operand, int64_t dim) {
    view_run(adder->view, operand, tile->rows * dim, adder->rows);
    ts_product(TS_A_TRANSPOSED | TS_ADD_TO_C, tile->width, dim, tile->rows, adder->weights,
               adder->rows, adder->sums[output] + tile->kv_head * adder->attention->kv_len * dim);
}

static void write_dq_shares(const ts_term_adder *adder, const ts_attention_tile *tile) {
    int64_t dim = adder->attention->dim;
    int64_t v_dim = adder->attention->v_dim;
    double *shares = adder->dq_shares + tile->row * dim;
    ts_product(0, tile->rows, dim, tile->width, tile->p, tile->k, shares);
    ts_run_multiply(shares, shares, tile->rows * dim, shares);
    for (int64_t row = 0; row < tile->rows; row++) {
        double of_delta = ts_delta_share(tile->dout + row * v_dim, tile->o + row * v_dim, v_dim,
                                         adder->attention->scale);
        ts_run_affine(shares + row * dim, 0, of_delta, dim, shares + row * dim);
    }
}

void ts_add_backward_terms(ts_term_adder *adder, const ts_attention_tile *tile) {
    if (!adder->attention) {
        return;
    }
    int64_t dim = adder->attention->dim;
    enter_tile(adder, tile, tile->k, dim);
    view_run(adder->view, tile->ds, tile->rows * tile->width, adder->weights);
    if (adder->sums[TS_SDPAB_DQ]) {
        ts_product(0, tile->rows, dim, tile->width, adder->weights, adder->keys,
                   adder->sums[TS_SDPAB_DQ] + tile->row * dim);
    }
    if (adder->dq_shares) {
        write_dq_shares(adder, tile);
    }
    if (adder->sums[TS_SDPAB_DK]) {
        add_to_keys(adder, tile, TS_SDPAB_DK, tile->q, dim);
    }
    if (adder->sums[TS_SDPAB_DV]) {
        view_run(adder->view, tile->p, tile->rows * tile->width, adder->weights);
        add_to_keys(adder, tile, TS_SDPAB_DV, tile->dout, adder->attention->v_dim);
    }
}

static void sum_magnitudes(const ts_attention *attention, const ts_term_sums *sums,
                           ts_arena *arena) {
    ts_attention_tile tile = ts_tile_start(attention, arena);
    ts_term_adder adder = adder_start(attention, TS_TERM_MAGNITUDES, arena);
    for (int i = 0; i < TS_COUNT(adder.sums); i++) {
        adder.sums[i] = sums[i].magnitudes;
    }
    for (int64_t head = 0; head < attention->kv_heads * attention->group; head++) {
        for (int64_t first = 0; first < attention->q_len; first += TS_TILE_ROWS) {
            ts_tile_scores(attention, &tile, head, first);
            if (attention->dout) {
                ts_tile_output(attention, &tile);
                ts_tile_backward(attention, &tile);
                ts_add_backward_terms(&adder, &tile);
            } else {
                ts_add_forward_terms(&adder, &tile);
            }
        }
    }
}

/* The floor of lse's W has no sum in it. */
static void forward_magnitudes(const ts_problem *problem, const ts_term_sums *sums,
                               ts_arena *arena) {
    ts_attention attention = ts_attention_of_forward(problem);
    if (sums[TS_SDPA_OUT].magnitudes) {
        sum_magnitudes(&attention, sums, arena);
    }
}

static void backward_magnitudes(const ts_problem *problem, const ts_term_sums *sums,
                                ts_arena *arena) {
    ts_attention attention = ts_attention_of_backward(problem);
    sum_magnitudes(&attention, sums, arena);
}

/* (F3) Whether every row's lse surely has a small variance, so that the full bound has a sigma.
 * `q` is the number of that input, which k follows. */
static bool has_sigmas(const ts_attention *attention, const ts_extremes *extremes, int q,
                       const ts_rounding *rounding, ts_narrowing of_lse) {
    double Z = fabs(attention->scale) * (double)attention->dim * (1 + extremes->inputs[q]) *
               (1 + extremes->inputs[q + 1]);
    double u2 = ts_square(rounding->u);
    double Vl = 2 * ts_summing_products(rounding, attention->dim).a * Z * Z +
                (3 * u2 + ts_square(of_lse.u)) * ts_square(extremes->exponent) +
                spread_of_exponents * u2 + ts_summing_plain(rounding, attention->kv_len).a +
                ts_square(of_lse.tiny);
    return Vl <= fmin(largest_lse_variance, largest_cancellation * u2);
}

/* (F2) For a product whose left operand may be rounded first. */
static ts_floor floor_of_product(const ts_rounding *rounding, int64_t terms, ts_narrowing left) {
    ts_summing sum = ts_summing_products(rounding, terms);
    return (ts_floor){.of_squares = hair * (ts_square(left.u) + sum.a),
                      .of_own_square = hair * (sum.a + ts_common_rounding(left)),
                      .least_variance = hair * ts_square(rounding->eta),
                      .of_magnitudes = hair * (left.u + sum.g),
                      .bound_in_sigmas = TS_LEAST_BOUND};
}

/* (F4) */
static ts_floor floor_of_lse(const ts_rounding *rounding, ts_summing denominator, ts_narrowing p) {
    double u2 = ts_square(rounding->u);
    return (ts_floor){.of_squares = hair * ts_square(p.u),
                      .of_own_square = hair * u2,
                      .least_variance = hair * (denominator.a + least_exponent_variance * u2),
                      .least_bound = hair * (p.u + denominator.g),
                      .bound_in_sigmas = TS_LEAST_BOUND};
}

static bool forward_floors(const ts_problem *problem, const ts_extremes *extremes,
                           const ts_rounding *rounding, ts_floor *floors) {
    ts_attention attention = ts_attention_of_forward(problem);
    ts_narrowing p =
        ts_narrowing_to(ts_storage_of(&attention, problem), rounding->rounded & TS_ROUNDED_P);
    ts_summing denominator = ts_summing_plain(rounding, attention.kv_len);
    ts_rounding of_outputs = ts_rounding_of_outputs(problem, rounding);
    floors[TS_SDPA_OUT] = floor_of_product(&of_outputs, attention.kv_len, p);
    floors[TS_SDPA_OUT].of_own_square += hair * denominator.a;
    floors[TS_SDPA_LSE] = floor_of_lse(rounding, denominator, p);
    return has_sigmas(&attention, extremes, TS_SDPA_Q, rounding, ts_narrowing_to(TS_F64, false));
}

/* (F5) */
static bool backward_floors(const ts_problem *problem, const ts_extremes *extremes,
                            const ts_rounding *rounding, ts_floor *floors) {
    ts_attention attention = ts_attention_of_backward(problem);
    ts_dtype storage = ts_storage_of(&attention, problem);
    ts_narrowing p = ts_narrowing_to(storage, rounding->rounded & TS_ROUNDED_P);
    ts_narrowing ds = ts_narrowing_to(storage, rounding->rounded & TS_ROUNDED_DS);
    ts_rounding of_outputs = ts_rounding_of_outputs(problem, rounding);
    int64_t queries = attention.q_len * attention.group;
    floors[TS_SDPAB_DQ] = floor_of_product(&of_outputs, attention.kv_len, ds);
    ts_summing over_v_dim = ts_summing_products(rounding, attention.v_dim);
    ts_narrowing of_out = ts_narrowing_to(problem->inputs[TS_SDPAB_OUT].dtype, !attention.out);
    floors[TS_SDPAB_DQ].of_shares = hair * (over_v_dim.a + ts_square(of_out.u));
    floors[TS_SDPAB_DQ].of_root_of_shares = hair * (over_v_dim.g + of_out.u);
    floors[TS_SDPAB_DK] = floor_of_product(&of_outputs, queries, ds);
    floors[TS_SDPAB_DV] = floor_of_product(&of_outputs, queries, p);
    for (int output = TS_SDPAB_DK; output <= TS_SDPAB_DV; output++) {
        ts_narrowing of_heads = ts_head_narrowing(&attention, problem, output, rounding);
        floors[output].of_shares = hair * ts_square(of_heads.u);
    }
    return has_sigmas(&attention, extremes, TS_SDPAB_Q, rounding,
                      ts_narrowing_to(problem->inputs[TS_SDPAB_LSE].dtype, !attention.lse));
}

/* Under a soft cap, the tanh's error has no floor here. */
static bool is_uncapped(const ts_problem *problem) {
    return problem->options[TS_SDPA_SOFTCAP] == 0;
}

static int64_t query_rows(const ts_problem *problem) {
    const int64_t *dims = problem->dims;
    return dims[TS_DIM_BATCH] * dims[TS_DIM_KV_HEADS] * dims[TS_DIM_GROUP] * dims[TS_DIM_Q_LEN];
}

const ts_screening ts_attention_forward_screening = {is_uncapped, forward_floors, query_rows,
                                                     forward_magnitudes};
const ts_screening ts_attention_backward_screening = {is_uncapped, backward_floors, query_rows,
                                                      backward_magnitudes};
