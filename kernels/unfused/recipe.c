/* The tables of decompositions and of correct steps, and the start of a call. */
#include "core/text.h"
#include "kernels/unfused/ops.h"

static const ts_steps correct_steps = {
    .sum = ts_step_sum,
    .dot = ts_step_dot,
    .product = ts_step_product,
    .moments = ts_step_moments,
    .squares = ts_step_squares,
    .variance = ts_step_variance,
    .rstd = ts_step_rstd,
    .kept = ts_step_kept,
    .maximum = ts_step_maximum,
    .exponentials = ts_step_exponentials,
    .log_probabilities = ts_step_log_probabilities,
    .row_loss = ts_step_row_loss,
    .total_loss = ts_step_total_loss,
    .counted = ts_step_counted,
    .loss_shares = ts_step_loss_shares,
    .kv_head = ts_step_kv_head,
    .band = ts_step_band,
    .cap = ts_step_cap,
    .add_head = ts_step_add_head,
};

const ts_decomposition ts_decompositions[TS_DECOMPOSITION_COUNT] = {
    {"batch_norm", TS_ON_BATCH_NORM, ts_unfused_batch_norm, 1},
    {"layer_norm", TS_ON_LAYER_NORM, ts_unfused_layer_norm, 1},
    {"group_norm", TS_ON_GROUP_NORM, ts_unfused_group_norm, 1},
    {"rms_norm", TS_ON_RMS_NORM, ts_unfused_rms_norm, 1},
    {"batch_norm_backward", TS_ON_BATCH_NORM_BACKWARD, ts_unfused_batch_norm_backward, 2},
    {"layer_norm_backward", TS_ON_LAYER_NORM_BACKWARD, ts_unfused_layer_norm_backward, 2},
    {"group_norm_backward", TS_ON_GROUP_NORM_BACKWARD, ts_unfused_group_norm_backward, 2},
    {"rms_norm_backward", TS_ON_RMS_NORM_BACKWARD, ts_unfused_rms_norm_backward, 2},
    {"var_mean", TS_ON_VAR_MEAN, ts_unfused_var_mean, 1},
    {"sum", TS_ON_SUM, ts_unfused_sum, 1},
    {"softmax", TS_ON_SOFTMAX, ts_unfused_softmax, 1},
    {"log_softmax", TS_ON_LOG_SOFTMAX, ts_unfused_log_softmax, 1},
    {"softmax_backward", TS_ON_SOFTMAX_BACKWARD, ts_unfused_softmax_backward, 2},
    {"cross_entropy", TS_ON_CROSS_ENTROPY, ts_unfused_cross_entropy, 1},
    {"cross_entropy_backward", TS_ON_CROSS_ENTROPY_BACKWARD, ts_unfused_cross_entropy_backward, 1},
    {"matmul", TS_ON_MATMUL, ts_unfused_matmul, 2},
    {"scaled_matmul", TS_ON_SCALED_MATMUL, ts_unfused_scaled_matmul, 2},
    {"sdpa", TS_ON_SDPA, ts_unfused_sdpa, 3},
    {"sdpa_backward", TS_ON_SDPA_BACKWARD, ts_unfused_sdpa_backward, 4, TS_ROUNDED_BY_DEFAULT},
};

const ts_decomposition *ts_decomposition_of(const char *op) {
    int row = ts_name_find(TS_ALL_NAMES(ts_decompositions), op);
    return row < 0 ? NULL : &ts_decompositions[row];
}

bool ts_recipe_start(const char *family, const char *op, ts_recipe *recipe, ts_error *error) {
    const ts_decomposition *decomposition = ts_decomposition_of(op);
    if (!decomposition) {
        return ts_fail(error, TS_BAD_INPUT,
                       "there is no \"%s\" kernel for the op \"%s\"; give one of your own", family,
                       op);
    }
    *recipe = (ts_recipe){decomposition, correct_steps, {.rounded = decomposition->rounded}};
    return true;
}

static bool any_f64(const ts_tensor *tensors, int count) {
    for (int i = 0; i < count; i++) {
        if (tensors[i].present && tensors[i].dtype == TS_F64) {
            return true;
        }
    }
    return false;
}

/* A call does not name its storage dtype. Where the data's dtypes differ the most precise is
 * taken, so that no intermediate is rounded more coarsely than the case allows. */
static ts_dtype storage_of(const ts_tensor *inputs, int count) {
    ts_dtype storage = inputs[0].dtype;
    for (int i = 1; i < count; i++) {
        if (ts_formats[inputs[i].dtype].fraction_bits > ts_formats[storage].fraction_bits) {
            storage = inputs[i].dtype;
        }
    }
    return storage;
}

void ts_recipe_run(const ts_recipe *recipe, ts_call *call) {
    const ts_style *style = &recipe->style;
    bool wide = style->wide || any_f64(call->inputs, call->input_count) ||
                any_f64(call->outputs, call->output_count);
    ts_work work = {.call = call,
                    .steps = &recipe->steps,
                    .style = style,
                    .in = {.single = !wide, .fma = style->fma, .reciprocal = style->reciprocal},
                    .storage = storage_of(call->inputs, recipe->decomposition->data_inputs)};
    recipe->decomposition->run(&work);
}
