/* Attention's floors under sigma and W, and the sums that they are made of. */
#ifndef TS_KERNELS_OPS_ATTENTION_FLOOR_H
#define TS_KERNELS_OPS_ATTENTION_FLOOR_H

#include "kernels/ops/attention/reference.h"

/* Sums one view of the terms of each output, from tiles that the reference has worked out. */
typedef struct ts_term_adder {
    const ts_attention *attention;
    ts_term_view view;
    double *sums[3];   /* for each output, or NULL where they are not wanted */
    double *exponents; /* ts_exponent_size of each row, or NULL */
    double *dq_shares; /* or NULL */

    int64_t kv_head;
    double *keys; /* the view of v, or in a backward op of k */
    double *rows, *weights;
} ts_term_adder;

/* For the squares that the reference is asked to keep. It adds nothing if there are none. */
ts_term_adder ts_square_adder(const ts_attention *attention, const ts_reference *reference,
                              ts_arena *arena);

/* After ts_tile_scores; and after ts_tile_backward. The sums of dK and dV start at zero. */
void ts_add_forward_terms(ts_term_adder *adder, const ts_attention_tile *tile);
void ts_add_backward_terms(ts_term_adder *adder, const ts_attention_tile *tile);

extern const ts_screening ts_attention_forward_screening, ts_attention_backward_screening;

#endif
