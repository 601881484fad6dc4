/* The mathematics of attention, a tile of query rows at a time, so that memory grows with the
 * lengths and not with their product. With `.` a matrix product:
 *
 *     s = scale Q . K^T + mask      lse = log S exp(s)      P = exp(s - lse)      O = P . V
 *     dP = dO . V^T                 D = S dO O              dS = scale P (dP - D)
 *     dQ = dS . K                   dK = dS^T . Q           dV = P^T . dO
 *
 * Under a soft cap, with x = scale Q . K^T and t = tanh(x / cap), s = cap t + mask, and dS gains
 * the factor slope = 1 - t^2.
 *
 * A key is hidden from a row by its sight or a mask of -inf. It then has P = 0, whatever q
 * and k hold. A backward op takes O and lse as given, unless they are recomputed. */
#ifndef TS_KERNELS_OPS_ATTENTION_REFERENCE_H
#define TS_KERNELS_OPS_ATTENTION_REFERENCE_H

#include "kernels/ops/attention/rows.h"
#include "kernels/ops/math/gemm.h"
#include "kernels/ops/op.h"

/* clang-format off */
enum { TS_DIM_BATCH, TS_DIM_KV_HEADS, TS_DIM_GROUP, TS_DIM_Q_LEN, TS_DIM_KV_LEN, TS_DIM_HEAD_DIM,
       TS_DIM_V_HEAD_DIM };
/* clang-format on */

/* Heads are numbered through the whole batch: query head h meets KV head h / group. */
typedef struct ts_attention {
    int64_t kv_heads, group, q_len, kv_len;
    int64_t dim, v_dim; /* the row lengths of q and k, and of v and O */
    double scale;
    double cap;    /* 0 for none */
    int64_t heads; /* query heads in one sequence */
    int causal;
    int64_t window;
    const ts_tensor *q, *k, *v;
    const ts_tensor *dout, *out, *lse;       /* NULL where the op or the case lacks one */
    const ts_tensor *q_lengths, *kv_lengths; /* likewise */
    ts_tensor mask;                          /* stretched to rank 4; it may not be present */
} ts_attention;

ts_attention ts_attention_of_forward(const ts_problem *problem);
ts_attention ts_attention_of_backward(const ts_problem *problem);

ts_sight ts_sight_of(const ts_attention *attention, int64_t sequence);

/* The lengths' part of an op's `check` and `derive`. `first` is the input q_lengths, which
 * kv_lengths follows. */
bool ts_lengths_check(const ts_problem *problem, int first, ts_error *error);
void ts_lengths_derive(const ts_problem *problem, int first, unsigned which, uint64_t seed);

/* Some rows of one query head, with its KV head, in fp64. */
typedef struct ts_attention_tile {
    int64_t head, first, rows;
    int64_t row;   /* of the first, counted through all heads */
    int64_t width; /* no row sees a key from here on */
    ts_sight sight;

    int64_t kv_head;
    double *k,
        *v; /* [kv_len, dim] and [kv_len, v_dim]. v has 0 in place of each NaN and infinity */
    bool v_is_finite;

    double *q;             /* [rows, dim] */
    double *o, *dout;      /* [rows, v_dim] */
    double *s, *p;         /* [rows, width] */
    double *dp, *ds;       /* [rows, width] */
    double *x, *t, *slope; /* [rows, width], only under a cap */
    double *sloped_p;      /* P slope, which is what D meets in dS. With no cap it is p itself */
    double *max, *lse, *delta; /* [rows] */
    double *mask;              /* [kv_len]: room for one row */
} ts_attention_tile;

ts_attention_tile ts_tile_start(const ts_attention *attention, ts_arena *arena);

/* Moves to the rows from `first` on, and works out s, max, lse and P. */
void ts_tile_scores(const ts_attention *attention, ts_attention_tile *tile, int64_t head,
                    int64_t first);

/* Then O. */
void ts_tile_output(const ts_attention *attention, ts_attention_tile *tile);

/* Then dP, D and dS. */
void ts_tile_backward(const ts_attention *attention, ts_attention_tile *tile);

/* Writes tile->mask for one of the tile's rows: -inf for each hidden key, and 0 with no mask. */
void ts_tile_load_mask(const ts_attention *attention, const ts_attention_tile *tile, int64_t row);

/* Adds to O the NaNs and infinities of v that ts_tile_output left out. */
void ts_tile_add_nonfinite(const ts_attention *attention, ts_attention_tile *tile);

/* What the backward reference keeps: for each element of dK and of dV, the sum of the squares of
 * its query heads' shares. */
typedef struct ts_head_squares {
    double *dk, *dv;
} ts_head_squares;

ts_bound_fn ts_attention_forward_bound, ts_attention_backward_bound;

#endif
