/* Layer norm: each row is a group, and each column a channel. */
#include "kernels/ops/describe.h"
#include "kernels/ops/norm/reference.h"

static const ts_norm_family family = {ts_norm_of_rows};

const ts_op ts_layer_norm = {
    .name = "layer_norm",
    .summary = "normalises each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_DATA},
               {"weight", TS_EACH_COL, TS_PARAMETER, TS_USUAL},
               {"bias", TS_EACH_COL, TS_PARAMETER, TS_USUAL}},
    .outputs = {{"y", TS_EACH_ELEMENT, TS_RESULT},
                {"mean", TS_EACH_ROW, TS_STATISTIC},
                {"rstd", TS_EACH_ROW, TS_STATISTIC}},
    .options = {TS_EPS_OPTION},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .family = &family,
    .reference = ts_norm_forward,
    .bound = ts_norm_forward_bound,
};

const ts_op ts_layer_norm_backward = {
    .name = "layer_norm_backward",
    .summary = "the gradients of layer_norm",
    .dims = TS_ROW_DIMS,
    .inputs = {{"dy", TS_EACH_ELEMENT, TS_GRADIENT},
               {"x", TS_EACH_ELEMENT, TS_DATA},
               {"weight", TS_EACH_COL, TS_PARAMETER, TS_USUAL},
               {"mean", TS_EACH_ROW, TS_STATISTIC},
               {"rstd", TS_EACH_ROW, TS_STATISTIC}},
    .outputs = {{"dx", TS_EACH_ELEMENT, .dtype_of = "x"},
                {"dweight", TS_EACH_COL, .dtype_of = "weight"},
                {"dbias", TS_EACH_COL, .dtype_of = "weight"}},
    .options = {TS_EPS_OPTION, TS_SAVED_OPTION},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .family = &family,
    .settle = ts_norm_settle_saved,
    .derive = ts_norm_derive,
    .reference = ts_norm_backward,
    .bound = ts_norm_backward_bound,
};
