/* Scaled dot-product attention, forward and backward. reference.h has the formulas. */
#include "core/float_bits.h"
#include "core/parallel.h"
#include "core/precision.h"
#include "core/simd.h"
#include "kernels/ops/attention/floor.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"

/* clang-format off */
#define DIMS {{"batch", 1, 2}, {"kv_heads", 1, 2}, {"group", 1, 3}, \
              {"q_len", 1, 72}, {"kv_len", 1, 136}, {"head_dim", 1, 40}, \
              {"v_head_dim", 1, 40, true, "head_dim"}}
#define BATCH TS_AXIS(TS_DIM_BATCH)
#define HEADS (TS_AXIS(TS_DIM_KV_HEADS) | TS_AXIS(TS_DIM_GROUP))
#define BY_QUERY(dim) {BATCH, HEADS, TS_AXIS(TS_DIM_Q_LEN), TS_AXIS(dim)}
#define BY_KEY(dim) {BATCH, TS_AXIS(TS_DIM_KV_HEADS), TS_AXIS(TS_DIM_KV_LEN), TS_AXIS(dim)}
#define LIKE_Q BY_QUERY(TS_DIM_HEAD_DIM)
#define LIKE_K BY_KEY(TS_DIM_HEAD_DIM)
#define LIKE_V BY_KEY(TS_DIM_V_HEAD_DIM)
#define LIKE_O BY_QUERY(TS_DIM_V_HEAD_DIM)
#define EACH_SCORE {BATCH, HEADS, TS_AXIS(TS_DIM_Q_LEN), TS_AXIS(TS_DIM_KV_LEN)}
#define EACH_QUERY {BATCH, HEADS, TS_AXIS(TS_DIM_Q_LEN)}
#define SCALE_OPTION {"scale", TS_REAL, NAN, -1e30, 1e30, {0}, 6, {1, 0.125, 0.3, 0, -1, -0.7}}
#define CAUSAL_OPTION {"causal", TS_CHOICE, TS_CAUSAL_NO, 0, 2, {"false", "true", "bottom-right"}}
#define WINDOW_OPTION {"window", TS_INTEGER, 0, 0, INT32_MAX, {0}, 6, {1, 2, 3, 8, 32, 33}, true}
#define SOFTCAP_OPTION {"softcap", TS_REAL, 0, 0, 1e6, {0}, 5, {50, 30, 5, 1, 0.3}, true}
#define LENGTHS {"q_lengths", {BATCH}, TS_TARGET, TS_ON_REQUEST, .is_extra = true}, \
                {"kv_lengths", {BATCH}, TS_TARGET, TS_ON_REQUEST, .is_extra = true}
/* clang-format on */

static void settle_forward(ts_problem *problem) {
    if (isnan(problem->options[TS_SDPA_SCALE])) {
        problem->options[TS_SDPA_SCALE] =
            1 / sqrt((double)ts_max(1, problem->dims[TS_DIM_HEAD_DIM]));
    }
}

static void settle_backward(ts_problem *problem) {
    settle_forward(problem);
    bool given = problem->options[TS_SDPA_SAVED] == TS_SAVED_GIVEN;
    problem->inputs[TS_SDPAB_OUT].present = given;
    problem->inputs[TS_SDPAB_LSE].present = given;
}

static bool check_forward(const ts_problem *problem, ts_error *error) {
    return ts_lengths_check(problem, TS_SDPA_Q_LENGTHS, error);
}

static bool check_backward(const ts_problem *problem, ts_error *error) {
    return ts_lengths_check(problem, TS_SDPAB_Q_LENGTHS, error);
}

/* Of one row of queries, in the units of ts_share_out. */
static int64_t row_cost(const ts_attention *attention) {
    return attention->kv_len * (1 + (attention->dim + attention->v_dim) / TS_PRODUCTS_PER_PASS);
}

static int64_t tiles_in_head(const ts_attention *attention) {
    return (attention->q_len + TS_TILE_ROWS - 1) / TS_TILE_ROWS;
}

typedef struct forward {
    const ts_attention *attention;
    const ts_tensor *out, *lse;    /* each is written in its own dtype, unless it is NULL */
    const ts_reference *reference; /* NULL while saved tensors are derived */
} forward;

static void forward_tiles(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const forward *f = context;
    int64_t v_dim = f->attention->v_dim;
    int64_t tiles = tiles_in_head(f->attention);
    ts_attention_tile tile = ts_tile_start(f->attention, arena);
    ts_term_adder squares = ts_square_adder(f->attention, f->reference, arena);
    for (int64_t at = first; at < end; at++) {
        ts_tile_scores(f->attention, &tile, at / tiles, at % tiles * TS_TILE_ROWS);
        ts_tile_output(f->attention, &tile);
        ts_tile_add_nonfinite(f->attention, &tile);
        ts_add_forward_terms(&squares, &tile);
        if (f->out) {
            ts_store_f64(f->out->dtype, f->out->data, tile.row * v_dim, tile.rows * v_dim, tile.o);
        }
        if (f->lse) {
            ts_store_f64(f->lse->dtype, f->lse->data, tile.row, tile.rows, tile.lse);
        }
    }
}

static void run_forward(forward f, ts_arena *arena) {
    const ts_attention *attention = f.attention;
    ts_share_out(attention->kv_heads * attention->group * tiles_in_head(attention),
                 ts_min(TS_TILE_ROWS, attention->q_len) * row_cost(attention), forward_tiles, &f,
                 arena);
}

static void solve_forward(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    ts_attention attention = ts_attention_of_forward(problem);
    ts_tensor out = {.dtype = TS_F64, .data = reference->values[TS_SDPA_OUT]};
    ts_tensor lse = {.dtype = TS_F64, .data = reference->values[TS_SDPA_LSE]};
    run_forward((forward){&attention, &out, &lse, reference}, arena);
}

static void derive_forward(const ts_problem *problem, unsigned which, uint64_t seed,
                           ts_arena *arena) {
    (void)arena;
    ts_lengths_derive(problem, TS_SDPA_Q_LENGTHS, which, seed);
}

static void derive_backward(const ts_problem *problem, unsigned which, uint64_t seed,
                            ts_arena *arena) {
    ts_lengths_derive(problem, TS_SDPAB_Q_LENGTHS, which, seed);
    ts_attention attention = ts_attention_of_backward(problem);
    const ts_tensor *out = which >> TS_SDPAB_OUT & 1 ? attention.out : NULL;
    const ts_tensor *lse = which >> TS_SDPAB_LSE & 1 ? attention.lse : NULL;
    attention.dout = attention.out = attention.lse = NULL;
    if (out || lse) {
        run_forward((forward){&attention, out, lse}, arena);
    }
    /* Kernels mark a row that sees no key with 0 or either infinity. Only 0 suits them all. */
    for (int64_t row = 0, rows = lse ? ts_tensor_count(lse) : 0; row < rows; row++) {
        if (ts_load(lse->dtype, lse->data, row) == -INFINITY) {
            ts_store(lse->dtype, lse->data, row, 0);
        }
    }
}

/* Writes one query head's dQ, and its shares of dK and dV. */
static void backward_of_head(const ts_attention *attention, ts_attention_tile *tile,
                             ts_term_adder *squares, int64_t head, double *dq, double *dk,
                             double *dv) {
    int64_t dim = attention->dim;
    unsigned add_transposed = TS_A_TRANSPOSED | TS_ADD_TO_C;
    ts_run_clear(dk, attention->kv_len * dim);
    ts_run_clear(dv, attention->kv_len * attention->v_dim);
    for (int64_t first = 0; first < attention->q_len; first += TS_TILE_ROWS) {
        ts_tile_scores(attention, tile, head, first);
        ts_tile_output(attention, tile);
        ts_tile_backward(attention, tile);
        ts_product(0, tile->rows, dim, tile->width, tile->ds, tile->k, dq + tile->row * dim);
        ts_product(add_transposed, tile->width, dim, tile->rows, tile->ds, tile->q, dk);
        ts_product(add_transposed, tile->width, attention->v_dim, tile->rows, tile->p, tile->dout,
                   dv);
        ts_add_backward_terms(squares, tile);
    }
}

TS_INLINE void share_loop(const double *restrict share, int64_t count, double *restrict sum,
                          double *restrict squares) {
    for (int64_t i = 0; i < count; i++) {
        sum[i] += share[i];
        squares[i] += share[i] * share[i];
    }
}

TS_VECTORISED(add_share, share_loop,
              (const double *share, int64_t count, double *sum, double *squares),
              (share, count, sum, squares))

static void backward_kv_heads(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const ts_solving *s = context;
    ts_attention attention = ts_attention_of_backward(s->problem);
    double *const *values = s->reference->values;
    const ts_head_squares *squares = s->reference->kept;
    int64_t k_size = attention.kv_len * attention.dim;
    int64_t v_size = attention.kv_len * attention.v_dim;
    ts_attention_tile tile = ts_tile_start(&attention, arena);
    ts_term_adder term_squares = ts_square_adder(&attention, s->reference, arena);
    double *dk_share = TS_TAKE(arena, double, k_size);
    double *dv_share = TS_TAKE(arena, double, v_size);
    for (int64_t head = first * attention.group; head < end * attention.group; head++) {
        int64_t k_start = head / attention.group * k_size;
        int64_t v_start = head / attention.group * v_size;
        backward_of_head(&attention, &tile, &term_squares, head, values[TS_SDPAB_DQ], dk_share,
                         dv_share);
        add_share(dk_share, k_size, values[TS_SDPAB_DK] + k_start, squares->dk + k_start);
        add_share(dv_share, v_size, values[TS_SDPAB_DV] + v_start, squares->dv + v_start);
    }
}

static void solve_backward(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    ts_attention attention = ts_attention_of_backward(problem);
    int64_t keys = attention.kv_heads * attention.kv_len;
    ts_run_clear(reference->values[TS_SDPAB_DK], keys * attention.dim);
    ts_run_clear(reference->values[TS_SDPAB_DV], keys * attention.v_dim);
    ts_head_squares *squares = TS_TAKE(arena, ts_head_squares, 1);
    squares->dk = TS_ZEROS(arena, double, (keys * attention.dim));
    squares->dv = TS_ZEROS(arena, double, (keys * attention.v_dim));
    reference->kept = squares;
    if (reference->screen) {
        reference->screen->sums[TS_SDPAB_DQ].shares =
            TS_TAKE(arena, double, ts_tensor_count(attention.q));
        reference->screen->sums[TS_SDPAB_DK].shares = squares->dk;
        reference->screen->sums[TS_SDPAB_DV].shares = squares->dv;
    }
    ts_share_out(attention.kv_heads, 3 * attention.group * attention.q_len * row_cost(&attention),
                 backward_kv_heads, &(ts_solving){problem, reference}, arena);
}

/* A kernel may make the cap with a card's rough tanh instruction. */
static bool has_cap(const ts_problem *problem) {
    return problem->options[TS_SDPA_SOFTCAP] != 0;
}

const ts_op ts_sdpa = {
    .name = "sdpa",
    .summary = "scaled dot-product attention, with masks, windows, lengths and grouped heads",
    .dims = DIMS,
    .inputs = {{"q", LIKE_Q, TS_DATA},
               {"k", LIKE_K, TS_DATA},
               {"v", LIKE_V, TS_DATA},
               {"mask", EACH_SCORE, TS_MASK, TS_ON_REQUEST},
               LENGTHS},
    .outputs = {{"out", LIKE_O, TS_RESULT}, {"lse", EACH_QUERY, TS_STATISTIC}},
    .options = {SCALE_OPTION, CAUSAL_OPTION, WINDOW_OPTION, SOFTCAP_OPTION},
    .multiplies_matrices = true,
    .independent_dims = BATCH | TS_AXIS(TS_DIM_KV_HEADS),
    .settle = settle_forward,
    .check = check_forward,
    .derive = derive_forward,
    .reference = solve_forward,
    .bound = ts_attention_forward_bound,
    .screening = &ts_attention_forward_screening,
    .ignored_roundings = TS_ROUNDED_STATISTICS | TS_ROUNDED_INTERMEDIATES,
    .approximates = has_cap,
};

const ts_op ts_sdpa_backward = {
    .name = "sdpa_backward",
    .summary = "the gradients of sdpa",
    .dims = DIMS,
    .inputs = {{"dout", LIKE_O, TS_GRADIENT},
               {"q", LIKE_Q, TS_DATA},
               {"k", LIKE_K, TS_DATA},
               {"v", LIKE_V, TS_DATA},
               {"mask", EACH_SCORE, TS_MASK, TS_ON_REQUEST},
               {"out", LIKE_O, TS_RESULT},
               {"lse", EACH_QUERY, TS_STATISTIC},
               LENGTHS},
    .outputs = {{"dq", LIKE_Q, .dtype_of = "q"},
                {"dk", LIKE_K, .dtype_of = "k"},
                {"dv", LIKE_V, .dtype_of = "v"}},
    .options = {SCALE_OPTION, CAUSAL_OPTION, WINDOW_OPTION, SOFTCAP_OPTION, TS_SAVED_OPTION},
    .multiplies_matrices = true,
    .independent_dims = BATCH | TS_AXIS(TS_DIM_KV_HEADS),
    .settle = settle_backward,
    .check = check_backward,
    .derive = derive_backward,
    .reference = solve_backward,
    .bound = ts_attention_backward_bound,
    .screening = &ts_attention_backward_screening,
    .ignored_roundings = TS_ROUNDED_STATISTICS | TS_ROUNDED_INTERMEDIATES,
    .approximates = has_cap,
};
