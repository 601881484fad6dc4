/* The scales of attention's out and lse, with the edge rules that are theirs alone. */
#include "core/op_operands.h"
#include "kernels/ops/attention/bound.h"
#include "kernels/ops/math/vector.h"

/* A non-finite v must reach the output through any P above this. */
static const double negligible_p = 0x1p-100;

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
    if (!t->bounds) {
        ts_give_variances(request, TS_SDPA_OUT, wanted, start, t->VO);
        return;
    }
    unsigned range = ts_edge_past((t->over_keys.n + 1) * (1 + t->v.largest), t->rounding->range);
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t at = wanted.indices[i] - start;
        unsigned edges = range | t->edges[at / v_dim] |
                         (tile->v_is_finite ? 0 : edges_from_v(t, at / v_dim, at % v_dim));
        ts_bound_give(request, TS_SDPA_OUT, wanted.indices[i],
                      ts_attention_scale(t, t->VO[at], t->WO, t->magnitude, at, edges));
    }
}

/* A kernel that may round P may also take the denominator from that P. Ill-conditioning leaves lse
 * its bound, but can overflow a kernel that scales max and s apart. */
static void give_lse(const ts_tile_errors *t, ts_wanted wanted, const ts_bound_request *request) {
    const ts_attention_tile *tile = &t->tile;
    for (int64_t i = 0; i < wanted.count; i++) {
        int64_t row = wanted.indices[i] - tile->row;
        double max = tile->max[row];
        double magnitude = fabs(max) + (tile->lse[row] - max);
        const double *p = tile->p + row * tile->width;
        double um = t->p_narrowing.u;
        double underflow = (double)tile->width * t->p_narrowing.tiny * exp(max - tile->lse[row]);
        double variance = t->Vl[row] + um * um * ts_run_dot(p, p, tile->width);
        double lost = um + underflow < 0.5 ? -log1p(-um - underflow) : 1 + tile->lse[row] - max;
        double bound = t->bounds ? t->Wl[row] + lost : 0;
        ts_error_bound scale = ts_attention_scale(t, variance, &bound, &magnitude, 0, 0);
        scale.edges = t->edges[row] | (tile->lse[row] == -INFINITY ? TS_EDGE_FREE : 0);
        scale.is_partial &= !(scale.edges & TS_EDGE_FREE);
        ts_bound_give(request, TS_SDPA_LSE, wanted.indices[i], scale);
    }
}

void ts_attention_forward_scale(const ts_problem *problem, const ts_reference *reference,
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
