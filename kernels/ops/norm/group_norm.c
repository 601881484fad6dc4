/* Group norm: each sample's run of group_size channels is a group. */
#include "kernels/ops/describe.h"
#include "kernels/ops/norm/reference.h"

/* clang-format off */
enum { N, GROUPS, GROUP_SIZE, H, W };
#define DIMS {{"n", 1, 4}, {"groups", 1, 4}, {"group_size", 2, 8}, {"h", 1, 9, true}, {"w", 1, 9, true}}
#define CHANNELS (TS_AXIS(GROUPS) | TS_AXIS(GROUP_SIZE))
#define EACH_ELEMENT {TS_AXIS(N), CHANNELS, TS_AXIS(H), TS_AXIS(W)}
#define EACH_GROUP {TS_AXIS(N), TS_AXIS(GROUPS)}
#define GROUPS_OPTION {"groups", TS_INTEGER, NAN, 1, 0x1p40}
/* clang-format on */

static ts_norm layout(const ts_problem *problem) {
    const int64_t *dims = problem->dims;
    int64_t image = ts_dim_or_1(problem, H) * ts_dim_or_1(problem, W);
    return (ts_norm){.groups = dims[N] * dims[GROUPS],
                     .n = dims[GROUP_SIZE] * image,
                     .segment = dims[GROUP_SIZE] * image,
                     .channels = dims[GROUPS] * dims[GROUP_SIZE],
                     .repeat = image,
                     .centred = true};
}

static const ts_norm_family family = {layout};

const ts_op ts_group_norm = {
    .name = "group_norm",
    .summary = "normalises each sample's groups of channels",
    .dims = DIMS,
    .inputs = {{"x", EACH_ELEMENT, TS_DATA},
               {"weight", {CHANNELS}, TS_PARAMETER, TS_USUAL},
               {"bias", {CHANNELS}, TS_PARAMETER, TS_USUAL}},
    .outputs = {{"y", EACH_ELEMENT, TS_RESULT},
                {"mean", EACH_GROUP, TS_STATISTIC},
                {"rstd", EACH_GROUP, TS_STATISTIC}},
    .options = {TS_EPS_OPTION, GROUPS_OPTION},
    .family = &family,
    .independent_dims = TS_AXIS(N),
    .reference = ts_norm_forward,
    .bound = ts_norm_forward_bound,
};

const ts_op ts_group_norm_backward = {
    .name = "group_norm_backward",
    .summary = "the gradients of group_norm",
    .dims = DIMS,
    .inputs = {{"dy", EACH_ELEMENT, TS_GRADIENT},
               {"x", EACH_ELEMENT, TS_DATA},
               {"weight", {CHANNELS}, TS_PARAMETER, TS_USUAL},
               {"mean", EACH_GROUP, TS_STATISTIC},
               {"rstd", EACH_GROUP, TS_STATISTIC}},
    .outputs = {{"dx", EACH_ELEMENT, .dtype_of = "x"},
                {"dweight", {CHANNELS}, .dtype_of = "weight"},
                {"dbias", {CHANNELS}, .dtype_of = "weight"}},
    .options = {TS_EPS_OPTION, GROUPS_OPTION, TS_SAVED_OPTION},
    .family = &family,
    .independent_dims = TS_AXIS(N),
    .settle = ts_norm_settle_saved,
    .derive = ts_norm_derive,
    .reference = ts_norm_backward,
    .bound = ts_norm_backward_bound,
};
