/* The mathematics that all the norms share. x is cut into groups of n elements. With m and v a
 * group's mean and biased variance, and w and b the parameters of an element's channel:
 *
 *     r = 1 / sqrt(v + eps)      h = (x - m) r      y = h w + b
 *     G = dy w                   dx = r (G - mean(G) - h mean(G h))
 *     dweight = sum of dy h, and dbias = sum of dy, over each channel
 *
 * An uncentred norm has m = 0 and no mean(G). Frozen statistics are constants, so dx = r G. A
 * norm's own file says only where its groups, channels and operands lie. */
#ifndef TS_KERNELS_OPS_NORM_REFERENCE_H
#define TS_KERNELS_OPS_NORM_REFERENCE_H

#include "kernels/ops/op.h"

typedef struct ts_norm {
    int64_t groups;
    int64_t n;        /* elements in a group */
    int64_t segment;  /* neighbours in one group: index i is in group i / segment % groups */
    int64_t channels; /* of the weight */
    int64_t repeat;   /* neighbours in one channel: index i is in channel i / repeat % channels */
    bool centred;
    bool frozen;
    double eps;

    /* NULL where the op or the case lacks one. */
    const ts_tensor *x, *dy, *weight, *bias;
    const ts_tensor *mean, *rstd, *var; /* statistics that are given, not worked out */

    /* The rows of the statistics among a forward op's outputs, or a backward op's inputs. */
    int mean_at, rstd_at;
} ts_norm;

/* Whether each group lies within one channel. */
static inline bool ts_norm_has_one_channel(const ts_norm *norm) {
    return norm->segment == norm->repeat;
}

/* The statistics of one group. mean + mean_low holds the mean to twice a double's precision, so
 * that x - m is accurate however large the mean is beside the spread. */
typedef struct ts_moments {
    double mean, mean_low;
    double var; /* biased; NAN when rstd is given */
    double rstd;
    double mean_G, mean_Gh; /* for a backward op that is not frozen, and otherwise 0 */
} ts_moments;

/* The `family` of a norm's ts_op. */
typedef struct ts_norm_family {
    ts_norm (*layout)(const ts_problem *problem); /* fills in what comes before `eps` */
} ts_norm_family;

/* The layout in which each row is a centred group, and each column a channel. */
ts_norm ts_norm_of_rows(const ts_problem *problem);

/* The op's layout, with the operands from the places that op_operands.h gives them. */
ts_norm ts_norm_of_forward(const ts_problem *problem);
ts_norm ts_norm_of_backward(const ts_problem *problem);

/* Works out the statistics of every group from x. */
ts_moments *ts_norm_moments(const ts_norm *norm, ts_arena *arena);

/* Sums of magnitudes over a group, with d = x - m and a = |x| + |m|. A 2 marks a sum of squares.
 * Where the group has one weight, every sum that a gradient's bound needs follows from these. */
typedef struct ts_group_sums {
    double dy, a, dy_a, dy_d;
    double dy2, dy_a2, dy_d2;
    double largest_dy, largest_x;
} ts_group_sums;

/* What a backward reference keeps for each group. It takes the sums while the group is in the
 * cache, which saves the bounds a pass over it. */
typedef struct ts_kept_groups {
    ts_moments *moments;
    ts_group_sums *sums; /* NULL unless each group has one channel, and no input is f64 */
} ts_kept_groups;

/* Functions for a ts_op. A forward reference keeps a ts_moments for every group. */
void ts_norm_settle_saved(ts_problem *problem);
void ts_norm_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena);
void ts_norm_forward(const ts_problem *problem, ts_reference *reference, ts_arena *arena);
void ts_norm_backward(const ts_problem *problem, ts_reference *reference, ts_arena *arena);
ts_bound_fn ts_norm_forward_bound, ts_norm_backward_bound;

/* At most TS_RUN elements of one group, converted to fp64. */
typedef struct ts_chunk {
    int64_t group, first, count;
    double *x, *dy;
    double *work; /* for the caller */
    double *w;    /* what ts_chunk_weights last gave */
    int64_t w_place, w_count;
} ts_chunk;

ts_chunk ts_chunk_start(const ts_norm *norm, ts_arena *arena);

/* Loads the group from element `first` on, and returns false past its end:
 *
 *     for (int64_t at = 0; ts_chunk_load(norm, &chunk, group, at); at += chunk.count)
 *
 * A group of one chunk is read once, however many passes are made. */
bool ts_chunk_load(const ts_norm *norm, ts_chunk *chunk, int64_t group, int64_t first);

/* Where in x the chunk's elements lie: the evenly spaced runs that start at its element `at`. */
ts_runs ts_chunk_runs(const ts_norm *norm, const ts_chunk *chunk, int64_t at);

/* Each element's weight. */
const double *ts_chunk_weights(const ts_norm *norm, ts_chunk *chunk);

/* Writes h for each element. */
void ts_chunk_normalise(const ts_chunk *chunk, const ts_moments *moments, double *h);

/* Writes each element's value of a parameter that has one for each channel. */
void ts_chunk_spread(const ts_norm *norm, const ts_chunk *chunk, const ts_tensor *parameter,
                     double *values);

/* Copies each element's value to its place in a tensor of x's shape. */
void ts_chunk_scatter(const ts_norm *norm, const ts_chunk *chunk, const double *values,
                      double *tensor);

/* Adds each element's term to its channel's sum. */
void ts_chunk_add_to_channels(const ts_norm *norm, const ts_chunk *chunk, const double *terms,
                              double *sums);

/* group_sums.c: adds the chunk's elements to their group's sums. */
void ts_chunk_add_to_group(const ts_chunk *chunk, const ts_moments *moments, ts_group_sums *group);

/* The weight of a group that lies in one channel. */
static inline double ts_group_weight(const ts_norm *norm, int64_t group) {
    const ts_tensor *weight = norm->weight;
    return weight ? ts_load(weight->dtype, weight->data, group % norm->channels) : 1;
}

#endif
