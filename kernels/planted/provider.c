/* The provider of `planted:NAME`, and the table of defects. */
#include "kernels/provider.h"
#include "core/text.h"
#include "kernels/planted/defect.h"

typedef struct defect {
    const char *name;
    const char *description;
    unsigned ops;
    void (*plant)(ts_recipe *recipe); /* or NULL */
    ts_wrapper wrapper;               /* or NULL */
} defect;

enum {
    ON_MOMENTS = TS_ON_CENTRED_NORMS | TS_ON_VAR_MEAN,
    ON_SOFTMAXES = TS_ON_LOGITS | TS_ON_ATTENTION
};

static const defect defects[] = {
    {"one-pass-variance", "the variance is the mean square minus the squared mean", ON_MOMENTS,
     ts_plant_one_pass_variance},
    {"wrong-correction", "the variance divides by n - 1 for n, or by n for n - 1",
     TS_ON_NORMS | TS_ON_VAR_MEAN, ts_plant_wrong_correction},
    {"eps-outside-sqrt", "eps is added after the square root", TS_ON_NORMS,
     ts_plant_eps_outside_sqrt},
    {"rounded-statistics", "the mean and rstd are rounded to the storage dtype before use",
     TS_ON_NORMS, ts_plant_rounded_statistics},
    {"narrow-accumulator", "sums are kept in the storage dtype", TS_ON_ALL,
     ts_plant_narrow_accumulator},
    {"narrow-group-sum", "dK and dV are added over heads in the storage dtype", TS_ON_SDPA_BACKWARD,
     ts_plant_narrow_group_sum},
    {"narrow-overflow", "the squares, or the total loss, are held in f16",
     TS_ON_RMS_NORM | TS_ON_CROSS_ENTROPY, ts_plant_narrow_overflow},
    {"truncating-cast", "16-bit outputs are rounded toward zero", TS_ON_ALL, NULL,
     ts_wrap_truncating_cast},
    {"silent-tf32", "f32 operands are cut to tf32's 10 bits, undeclared", TS_ON_PRODUCTS,
     ts_plant_silent_tf32},
    {"no-max-subtraction", "exp is taken of the raw logits", ON_SOFTMAXES,
     ts_plant_no_max_subtraction},
    {"max-plus-log-sum", "the maximum and the log of the sum are added before subtracting",
     TS_ON_LOG_SOFTMAX | TS_ON_CROSS_ENTROPY, ts_plant_max_plus_log_sum},
    {"missed-rescale", "an online softmax does not rescale its total when the maximum rises",
     ON_SOFTMAXES, ts_plant_missed_rescale},
    {"finite-sentinel", "the running maximum starts at -5e4", ON_SOFTMAXES,
     ts_plant_finite_sentinel},
    {"empty-tile-nan", "a first tile that is all -inf gives -inf minus -inf", ON_SOFTMAXES,
     ts_plant_empty_tile_nan},
    {"nan-dropped", "the maximum skips NaN, so a row of NaN looks empty", TS_ON_SDPA,
     ts_plant_nan_dropped},
    {"dropped-tail", "the last partial tile of 16 is neither summed nor stored", TS_ON_ALL,
     ts_plant_dropped_tail, ts_wrap_dropped_tail},
    {"padding-times-zero", "what lies past each row of a is read, and multiplied by zero",
     TS_ON_MATMUL, NULL, ts_wrap_padding_times_zero},
    {"wrong-scale-block", "each block of a takes the scale of the block before it",
     TS_ON_SCALED_MATMUL, NULL, ts_wrap_wrong_scale_block},
    {"wrong-scale-row", "every tile of 16 rows of a takes the scales of the first tile",
     TS_ON_SCALED_MATMUL, NULL, ts_wrap_wrong_scale_row},
    {"global-scale-twice", "a's global scale is used for b too", TS_ON_SCALED_MATMUL, NULL,
     ts_wrap_global_scale_twice},
    {"swapped-nibbles", "each pair of a's fp4 elements is unpacked in the wrong order",
     TS_ON_SCALED_MATMUL, NULL, ts_wrap_swapped_nibbles},
    {"fp4-flushed", "a's fp4 subnormal, 0.5, is flushed to zero", TS_ON_SCALED_MATMUL, NULL,
     ts_wrap_fp4_flushed},
    {"ignored-stride", "the first strided input is read as if it were dense", TS_ON_ALL, NULL,
     ts_wrap_ignored_stride},
    {"layout-confusion", "the upstream gradient is read with the next input's strides",
     TS_ON_BACKWARD & ~TS_ON_LOSSES, NULL, ts_wrap_layout_confusion},
    {"index-wrap", "offsets into the inputs wrap at 16 bits", TS_ON_ALL, NULL, ts_wrap_index_wrap},
    {"stale-workspace", "the last output is added to what earlier calls left behind",
     TS_ON_BACKWARD, NULL, ts_wrap_stale_workspace},
    {"wrong-head-map", "a query head's KV head is head / kv_heads, not head / group",
     TS_ON_ATTENTION, ts_plant_wrong_head_map},
    {"causal-off-by-one", "the causal mask lets each query see one key too many", TS_ON_ATTENTION,
     ts_plant_causal_off_by_one},
    {"window-off-by-one", "the window reaches one key too far back", TS_ON_ATTENTION,
     ts_plant_window_off_by_one},
    {"kv-length-ignored", "queries see the padding past their sequence's keys", TS_ON_ATTENTION,
     ts_plant_kv_length_ignored},
    {"q-length-ignored", "the padding past a sequence's queries attends like any query",
     TS_ON_ATTENTION, ts_plant_q_length_ignored},
    {"first-length-for-all", "every sequence takes the lengths of the first", TS_ON_ATTENTION,
     ts_plant_first_length_for_all},
    {"padded-diagonal", "the bottom-right diagonal is the padded tensor's, not each sequence's",
     TS_ON_ATTENTION, ts_plant_padded_diagonal},
    {"cap-slope-dropped", "dS lacks the soft cap's derivative", TS_ON_SDPA_BACKWARD,
     ts_plant_cap_slope_dropped},
    {"cap-after-mask", "the mask is added before the soft cap", TS_ON_ATTENTION,
     ts_plant_cap_after_mask},
    {"hard-cap", "scores are clipped at the cap, with no tanh", TS_ON_ATTENTION, ts_plant_hard_cap},
    {"v-rows-as-k", "the rows of v are taken to lie head_dim apart, not v_head_dim",
     TS_ON_ATTENTION, NULL, ts_wrap_v_rows_as_k},
    {"ignored-rows-counted", "label smoothing counts the rows whose target is ignored",
     TS_ON_LOSSES, ts_plant_ignored_rows_counted},
    {"mean-over-all-rows", "the mean divides by all rows, the ignored ones too", TS_ON_LOSSES,
     ts_plant_mean_over_all_rows},
    {"unsmoothed-gradient", "the gradient leaves label smoothing out", TS_ON_CROSS_ENTROPY_BACKWARD,
     ts_plant_unsmoothed_gradient},
};

static ts_status run(ts_call *call) {
    ts_planted *planted = call->state;
    if (planted->wrapper) {
        planted->wrapper(planted, call);
    } else {
        ts_recipe_run(&planted->recipe, call);
    }
    return TS_DONE;
}

static bool fail_wrong_op(const defect *wrong, const char *op, ts_error *error) {
    ts_buffer list = {0};
    for (int i = 0; i < TS_DECOMPOSITION_COUNT; i++) {
        if (wrong->ops & ts_decompositions[i].bit) {
            ts_buffer_print(&list, "%s%s", list.size > 0 ? ", " : "", ts_decompositions[i].op);
        }
    }
    ts_error_set(error, TS_BAD_INPUT, "planted:%s is not a defect of %s; it applies to %s",
                 wrong->name, op, ts_buffer_text(&list));
    ts_buffer_free(&list);
    return false;
}

static bool open_planted(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                         ts_error *error) {
    const char *name = request->name + strcspn(request->name, "+:");
    if (*name != ':') {
        return ts_fail(error, TS_BAD_INPUT,
                       "kernel \"%s\": name a defect after a colon, as in planted:dropped-tail",
                       request->name);
    }
    int row;
    ts_planted *planted = TS_ZEROS(arena, ts_planted, 1);
    if (!ts_parse_name("defect", name + 1, TS_ALL_NAMES(defects), &row, error) ||
        !ts_recipe_start("planted", request->op, &planted->recipe, error)) {
        return false;
    }
    if (!(defects[row].ops & planted->recipe.decomposition->bit)) {
        return fail_wrong_op(&defects[row], request->op, error);
    }
    if (defects[row].plant) {
        defects[row].plant(&planted->recipe);
    }
    planted->wrapper = defects[row].wrapper;
    kernel->run = run;
    kernel->state = planted;
    kernel->device = TS_CPU;
    kernel->precision.also_rounded = planted->recipe.style.rounded;
    return true;
}

static void list_planted(const char *op, ts_arena *arena, ts_buffer *entries) {
    const ts_decomposition *decomposition = ts_decomposition_of(op);
    for (int i = 0; decomposition && i < TS_COUNT(defects); i++) {
        if (defects[i].ops & decomposition->bit) {
            *TS_PUSH(entries, ts_kernel_entry) = (ts_kernel_entry){
                ts_arena_format(arena, "planted:%s", defects[i].name), defects[i].description};
        }
    }
}

const ts_provider ts_planted_provider = {"planted", open_planted, list_planted};
