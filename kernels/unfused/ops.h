/* The decompositions, the correct steps that they are built from, and the way to run one. */
#ifndef TS_KERNELS_UNFUSED_OPS_H
#define TS_KERNELS_UNFUSED_OPS_H

#include "kernels/unfused/steps.h"

enum {
    TS_DECOMPOSITION_COUNT = 19
};

/* A bit for each op, so that a variant or a defect can say where it applies. */
enum {
    TS_ON_BATCH_NORM = 1 << 0,
    TS_ON_LAYER_NORM = 1 << 1,
    TS_ON_GROUP_NORM = 1 << 2,
    TS_ON_RMS_NORM = 1 << 3,
    TS_ON_BATCH_NORM_BACKWARD = 1 << 4,
    TS_ON_LAYER_NORM_BACKWARD = 1 << 5,
    TS_ON_GROUP_NORM_BACKWARD = 1 << 6,
    TS_ON_RMS_NORM_BACKWARD = 1 << 7,
    TS_ON_VAR_MEAN = 1 << 8,
    TS_ON_SUM = 1 << 9,
    TS_ON_SOFTMAX = 1 << 10,
    TS_ON_LOG_SOFTMAX = 1 << 11,
    TS_ON_SOFTMAX_BACKWARD = 1 << 12,
    TS_ON_CROSS_ENTROPY = 1 << 13,
    TS_ON_MATMUL = 1 << 14,
    TS_ON_SDPA = 1 << 15,
    TS_ON_SDPA_BACKWARD = 1 << 16,
    TS_ON_CROSS_ENTROPY_BACKWARD = 1 << 17,
    TS_ON_SCALED_MATMUL = 1 << 18,

    TS_ON_ALL = (1 << TS_DECOMPOSITION_COUNT) - 1,
    TS_ON_CENTRED_FORWARD = TS_ON_BATCH_NORM | TS_ON_LAYER_NORM | TS_ON_GROUP_NORM,
    TS_ON_CENTRED_BACKWARD =
        TS_ON_BATCH_NORM_BACKWARD | TS_ON_LAYER_NORM_BACKWARD | TS_ON_GROUP_NORM_BACKWARD,
    TS_ON_CENTRED_NORMS = TS_ON_CENTRED_FORWARD | TS_ON_CENTRED_BACKWARD,
    TS_ON_NORMS = TS_ON_CENTRED_NORMS | TS_ON_RMS_NORM | TS_ON_RMS_NORM_BACKWARD,
    TS_ON_LOSSES = TS_ON_CROSS_ENTROPY | TS_ON_CROSS_ENTROPY_BACKWARD,
    TS_ON_LOGITS = TS_ON_SOFTMAX | TS_ON_LOG_SOFTMAX | TS_ON_LOSSES,
    TS_ON_ATTENTION = TS_ON_SDPA | TS_ON_SDPA_BACKWARD,
    TS_ON_PRODUCTS = TS_ON_MATMUL | TS_ON_ATTENTION,
    TS_ON_BACKWARD = TS_ON_CENTRED_BACKWARD | TS_ON_RMS_NORM_BACKWARD | TS_ON_SOFTMAX_BACKWARD |
                     TS_ON_SDPA_BACKWARD | TS_ON_CROSS_ENTROPY_BACKWARD
};

typedef struct ts_decomposition {
    const char *op;
    unsigned bit;
    void (*run)(ts_work *work);
    int data_inputs;  /* how many inputs, from the first, are in the storage dtype by default */
    unsigned rounded; /* the intermediates that plain `unfused` rounds to that dtype */
} ts_decomposition;

extern const ts_decomposition ts_decompositions[TS_DECOMPOSITION_COUNT];

/* NULL for an op that is not built in. */
const ts_decomposition *ts_decomposition_of(const char *op);

typedef struct ts_recipe {
    const ts_decomposition *decomposition;
    ts_steps steps;
    ts_style style;
} ts_recipe;

/* Plain `unfused` for an op. `family` is the provider's name, for the error. */
bool ts_recipe_start(const char *family, const char *op, ts_recipe *recipe, ts_error *error);
void ts_recipe_run(const ts_recipe *recipe, ts_call *call);

/* sums.c */
double ts_step_sum(ts_work *work, const double *terms, int64_t n);
double ts_step_dot(ts_work *work, const double *a, const double *b, int64_t n);
const double *ts_reordered(ts_work *work, const double *values, int64_t n);
int64_t ts_first_part(ts_sum_order order, int64_t n, int depth);
void ts_unfused_sum(ts_work *work);

/* product.c */
void ts_step_product(ts_work *work, ts_grid d, ts_grid a, ts_grid b);
void ts_unfused_matmul(ts_work *work);

/* scaled_matmul.c */
void ts_unfused_scaled_matmul(ts_work *work);

/* statistics.c */
ts_unfused_moments ts_step_moments(ts_work *work, const double *x, int64_t n);
ts_unfused_moments ts_two_pass_moments(ts_work *work, const double *x, int64_t n);
double ts_step_squares(ts_work *work, const double *x, int64_t n);
double ts_step_variance(ts_work *work, double squares, int64_t n, double correction);
double ts_step_rstd(ts_work *work, double variance, double eps);
double ts_step_kept(ts_work *work, double statistic);
void ts_unfused_var_mean(ts_work *work);

typedef struct ts_statistics {
    double mean, rstd;
} ts_statistics;

/* Of one line. Without `centred` the mean is zero, as in rms_norm. */
ts_statistics ts_line_statistics(ts_work *work, const double *x, int64_t n, bool centred);

/* batch_norm.c */
void ts_unfused_batch_norm(ts_work *work);
void ts_unfused_batch_norm_backward(ts_work *work);

/* row_norm.c */
void ts_unfused_layer_norm(ts_work *work);
void ts_unfused_group_norm(ts_work *work);
void ts_unfused_rms_norm(ts_work *work);
void ts_unfused_layer_norm_backward(ts_work *work);
void ts_unfused_group_norm_backward(ts_work *work);
void ts_unfused_rms_norm_backward(ts_work *work);

/* exponential.c: the same bits on every host, since no libm is involved. */
void ts_exp_shifted(ts_work *work, const double *x, double shift, double *e, int64_t n);
double ts_logarithm(ts_arithmetic in, double value);
double ts_tanh(const ts_work *work, double y);

/* softmax.c */
double ts_step_maximum(ts_work *work, const double *x, int64_t n);
ts_normaliser ts_step_exponentials(ts_work *work, const double *x, double *e, int64_t n);
void ts_step_log_probabilities(ts_work *work, double *x, int64_t n, ts_normaliser row);
void ts_divide_line(ts_arithmetic in, double *x, double divisor, int64_t n);
void ts_unfused_softmax(ts_work *work);
void ts_unfused_log_softmax(ts_work *work);
void ts_unfused_softmax_backward(ts_work *work);

/* loss.c */
double ts_step_counted(ts_work *work, const double *targets, int64_t rows);
double ts_step_row_loss(ts_work *work, ts_loss_terms terms);
double ts_step_total_loss(ts_work *work, const double *losses, int64_t n);
ts_loss_terms ts_step_loss_shares(ts_work *work, bool ignored);
void ts_unfused_cross_entropy(ts_work *work);
void ts_unfused_cross_entropy_backward(ts_work *work);

/* attention.c */
int64_t ts_step_kv_head(int64_t head, int64_t kv_heads, int64_t group);
ts_band ts_step_band(ts_band_rules rules, int64_t sequence);
ts_capped ts_step_cap(ts_work *work, double score, double mask, double cap);
void ts_step_add_head(ts_work *work, double *total, const double *part, int64_t n);
void ts_unfused_sdpa(ts_work *work);
void ts_unfused_sdpa_backward(ts_work *work);

#endif
