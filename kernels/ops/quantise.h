/* The scaled formats, and how values are put into them. docs/ops.md has the rules. */
#ifndef TS_KERNELS_OPS_QUANTISE_H
#define TS_KERNELS_OPS_QUANTISE_H

#include "kernels/ops/op.h"
#include "kernels/ops/scale_rule.h"

typedef struct ts_scaling {
    ts_dtype elements; /* unless a case says otherwise */
    ts_dtype scales;
    int block;       /* elements along k that share a scale; 0 for all of them */
    bool by_row;     /* each row of a, and each column of b, has scales of its own */
    bool has_global; /* an f32 scale for the whole tensor multiplies the others */
} ts_scaling;

/* By the option `scaling`. */
extern const ts_scaling ts_scalings[];

/* One factor of a scaled product. Element (i, j) stands for itself times the scale at
 * (i / tall, j / wide), times the global scale. */
typedef struct ts_quantised {
    const ts_tensor *elements, *scales;
    const ts_tensor *global; /* or NULL */
    int64_t tall, wide;
} ts_quantised;

/* Of a problem of scaled_matmul. `side` is TS_SCALED_A or TS_SCALED_B. */
ts_quantised ts_scaled_factor(const ts_problem *problem, int side);

ts_scale_rule ts_scale_rule_of(const ts_quantised *to);
ts_scale_rule ts_global_scale_rule_of(const ts_quantised *to);

/* Writes the global scale under which the largest value just fits. */
void ts_choose_global_scale(const ts_quantised *to, const float *values);

/* Writes the scales and the elements, under the global scale as it stands. */
void ts_quantise(const ts_quantised *to, const float *values);

#endif
