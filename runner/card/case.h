/* A case whose inputs and reference lie on a card. Private to this folder. Every function here only
 * queues work or reads results, and the device's state says whether they can be trusted. */
#ifndef TS_RUNNER_CARD_CASE_H
#define TS_RUNNER_CARD_CASE_H

#include "cases/case.h"
#include "kernels/ops/error_bound.h"
#include "runner/device/device.h"

typedef struct ts_card_case ts_card_case;

/* An op's reference, as launches. */
typedef struct ts_card_op {
    const ts_op *op;
    /* Optional. The op's `derive`, for all but integer inputs. */
    void (*derive)(ts_card_case *c, unsigned which);
    void (*solve)(ts_card_case *c);
    /* Optional, for sums that depend on the kernel's precision. `solve` only makes room for those.
     */
    void (*sum_terms)(ts_card_case *c, const ts_rounding *rounding);
} ts_card_op;

extern const ts_card_op ts_card_matmul, ts_card_scaled_matmul, ts_card_sdpa, ts_card_sdpa_backward;

/* NULL for any other op. */
const ts_card_op *ts_card_op_of(const ts_op *op);

struct ts_card_case {
    const ts_card_op *op;
    ts_judge_device *device;
    ts_arena *arena;
    ts_problem problem; /* only its integer inputs have data, which is on the host */

    /* On the card, dense. */
    void *inputs[TS_MAX_INPUTS];
    void *unquantised[TS_MAX_INPUTS]; /* f32, or NULL */
    double *reference[TS_MAX_OUTPUTS];
    ts_term_sums sums[TS_MAX_OUTPUTS];

    bool has_squares; /* sum_terms has run, with these sizings of the inputs: */
    ts_sizing sizings[TS_MAX_INPUTS];

    ts_extremes extremes;
    double quantisation_error;
};

static inline ts_card_array ts_card_input(const ts_card_case *c, int input) {
    return (ts_card_array){c->inputs[input], c->problem.inputs[input].dtype};
}

static inline double *ts_card_doubles(const ts_card_case *c, int64_t count) {
    return ts_device_take(c->device, count, sizeof(double));
}

/* inputs.c */

/* Returns false for inputs that only the CPU judges, such as those that are not finite. */
bool ts_card_make_inputs(ts_card_case *c, const ts_case *recipe);
uint64_t ts_card_input_hash(const ts_card_case *c);

/* steps.c */

/* Each patch's largest magnitude, on the card. */
double *ts_card_largest_of(const ts_card_case *c, ts_card_array array, ts_patches patches);
double ts_card_read_largest(const ts_card_case *c, ts_card_array array, int64_t count);

/* An input in fp64. */
double *ts_card_values_of(const ts_card_case *c, int input);

/* Dense matrices, one for each of a batch. */
ts_card_matrices ts_card_dense(double *data, int64_t rows, int64_t cols);
ts_card_matrices ts_card_transposed(ts_card_matrices matrices);
void ts_card_multiply(const ts_card_case *c, int64_t batch, const ts_card_product *product);

/* ts_hash, with a seed of 0. The data is aligned to 8 bytes. */
uint64_t ts_card_hash(const ts_card_case *c, const void *data, size_t size);

/* Sets `tiles`, and runs the kernels. Elements are cleared only if it has sums. */
ts_tile_totals ts_card_totals(const ts_card_case *c, ts_card_tally tally);

#endif
