/* The built-in ops. Adding one takes its file, its declaration in describe.h, and a row here. */
#include "kernels/ops/describe.h"

/* clang-format off */
#define OPS_WITH_KERNELS \
    &ts_batch_norm, &ts_batch_norm_backward, &ts_var_mean, \
    &ts_softmax, &ts_log_softmax, &ts_softmax_backward, \
    &ts_matmul, &ts_sdpa, &ts_sdpa_backward, \
    &ts_layer_norm, &ts_rms_norm, &ts_group_norm, \
    &ts_layer_norm_backward, &ts_rms_norm_backward, &ts_group_norm_backward, \
    &ts_sum, &ts_cross_entropy, &ts_cross_entropy_backward, &ts_scaled_matmul

const ts_op *const ts_ops_with_kernels[] = {OPS_WITH_KERNELS, NULL};

const ts_op *const ts_ops[] = {
    OPS_WITH_KERNELS,
    /* An op that has no `fused` and `unfused` kernels goes here. */
    NULL,
};
/* clang-format on */

bool ts_op_find(const char *name, const ts_op **op, ts_error *error) {
    const char *names[TS_COUNT(ts_ops)] = {0};
    for (int i = 0; ts_ops[i]; i++) {
        names[i] = ts_ops[i]->name;
    }
    int row;
    if (!ts_parse_name("op", name, TS_ALL_NAMES(names), &row, error)) {
        return false;
    }
    *op = ts_ops[row];
    return true;
}
