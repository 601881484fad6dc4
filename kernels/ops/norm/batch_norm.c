/* Batch norm: each channel is a group. In eval mode its statistics are frozen. */
#include "core/random.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/norm/reference.h"

/* clang-format off */
enum { N, C, D, H, W };
#define DIMS {{"n", 2, 16}, {"c", 1, 8}, {"d", 1, 3, true}, {"h", 1, 9, true}, {"w", 1, 9, true}}
#define EACH_ELEMENT {TS_AXIS(N), TS_AXIS(C), TS_AXIS(D), TS_AXIS(H), TS_AXIS(W)}
#define EACH_CHANNEL {TS_AXIS(C)}
#define TRAINING_OPTION {"training", TS_CHOICE, 1, 0, 1, {"false", "true"}}
/* clang-format on */

static bool is_frozen(const ts_problem *problem) {
    return problem->options[TS_NORM_TRAINING] == 0;
}

static ts_norm layout(const ts_problem *problem) {
    int64_t image = ts_dim_or_1(problem, D) * ts_dim_or_1(problem, H) * ts_dim_or_1(problem, W);
    return (ts_norm){.groups = problem->dims[C],
                     .n = problem->dims[N] * image,
                     .segment = image,
                     .channels = problem->dims[C],
                     .repeat = image,
                     .centred = true,
                     .frozen = is_frozen(problem)};
}

static void settle_forward(ts_problem *problem) {
    bool frozen = is_frozen(problem);
    problem->inputs[TS_NORM_RUNNING_MEAN].present = frozen;
    problem->inputs[TS_NORM_RUNNING_VAR].present = frozen;
    problem->outputs[TS_NORM_MEAN].present = !frozen;
    problem->outputs[TS_NORM_RSTD].present = !frozen;
}

static void settle_backward(ts_problem *problem) {
    ts_norm_settle_saved(problem);
    if (is_frozen(problem)) {
        problem->inputs[TS_NORMB_MEAN].present = 1;
        problem->inputs[TS_NORMB_RSTD].present = 1;
    }
}

/* Running statistics owe nothing to this batch: a mean in [-1, 1), a variance in [1/4, 4). */
static void derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    if (!is_frozen(problem)) {
        ts_norm_derive(problem, which, seed, arena);
        return;
    }
    const ts_tensor *mean = &problem->inputs[TS_NORMB_MEAN];
    const ts_tensor *rstd = &problem->inputs[TS_NORMB_RSTD];
    ts_random random = ts_random_start(seed, TS_DERIVE_STREAM);
    for (int64_t c = 0; c < problem->dims[C]; c++) {
        double m = 2 * ts_random_unit(&random) - 1;
        double v = 0.25 + 3.75 * ts_random_unit(&random);
        if (which >> TS_NORMB_MEAN & 1) {
            ts_store(mean->dtype, mean->data, c, m);
        }
        if (which >> TS_NORMB_RSTD & 1) {
            ts_store(rstd->dtype, rstd->data, c, 1 / sqrt(v + problem->options[TS_NORM_EPS]));
        }
    }
}

static const ts_norm_family family = {layout};

const ts_op ts_batch_norm = {
    .name = "batch_norm",
    .summary = "normalises each channel over the batch and the image",
    .dims = DIMS,
    .inputs = {{"x", EACH_ELEMENT, TS_DATA},
               {"weight", EACH_CHANNEL, TS_PARAMETER, TS_USUAL},
               {"bias", EACH_CHANNEL, TS_PARAMETER, TS_USUAL},
               {"running_mean", EACH_CHANNEL, TS_PARAMETER, TS_USUAL},
               {"running_var", EACH_CHANNEL, TS_VARIANCE, TS_USUAL}},
    .outputs = {{"y", EACH_ELEMENT, TS_RESULT},
                {"mean", EACH_CHANNEL, TS_STATISTIC},
                {"rstd", EACH_CHANNEL, TS_STATISTIC}},
    .options = {TS_EPS_OPTION, TRAINING_OPTION},
    .family = &family,
    .independent_dims = TS_AXIS(C),
    .settle = settle_forward,
    .reference = ts_norm_forward,
    .bound = ts_norm_forward_bound,
};

const ts_op ts_batch_norm_backward = {
    .name = "batch_norm_backward",
    .summary =
        "the gradients of batch_norm; in eval, mean and rstd come from the running statistics",
    .dims = DIMS,
    .inputs = {{"dy", EACH_ELEMENT, TS_GRADIENT},
               {"x", EACH_ELEMENT, TS_DATA},
               {"weight", EACH_CHANNEL, TS_PARAMETER, TS_USUAL},
               {"mean", EACH_CHANNEL, TS_STATISTIC},
               {"rstd", EACH_CHANNEL, TS_STATISTIC}},
    .outputs = {{"dx", EACH_ELEMENT, .dtype_of = "x"},
                {"dweight", EACH_CHANNEL, .dtype_of = "weight"},
                {"dbias", EACH_CHANNEL, .dtype_of = "weight"}},
    .options = {TS_EPS_OPTION, TRAINING_OPTION, TS_SAVED_OPTION},
    .family = &family,
    .independent_dims = TS_AXIS(C),
    .settle = settle_backward,
    .derive = derive,
    .reference = ts_norm_backward,
    .bound = ts_norm_backward_bound,
};
