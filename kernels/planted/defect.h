/* The planted defects. Each is plain `unfused` with one thing wrong: either a step of the
 * decomposition, or the way that a call's memory reaches it. */
#ifndef TS_KERNELS_PLANTED_DEFECT_H
#define TS_KERNELS_PLANTED_DEFECT_H

#include "kernels/unfused/ops.h"

enum {
    TS_PLANTED_TILE = 16,       /* small, so that small cases have several tiles */
    TS_PLANTED_WORKSPACE = 4096 /* elements */
};

typedef struct ts_planted ts_planted;

/* Stands between a call and ts_recipe_run. */
typedef void (*ts_wrapper)(ts_planted *planted, ts_call *call);

struct ts_planted {
    ts_recipe recipe;
    ts_wrapper wrapper; /* or NULL */
    double workspace[TS_PLANTED_WORKSPACE];
};

/* Runs the correct decomposition as if the call had these tensors. */
void ts_planted_run_on(ts_planted *planted, ts_call *call, const ts_tensor *inputs,
                       ts_tensor *outputs);

/* A dense tensor of this one's shape and dtype, in the call's scratch. */
ts_tensor ts_scratch_like(ts_call *call, const ts_tensor *tensor);

static inline void ts_copy_inputs(const ts_call *call, ts_tensor *inputs) {
    memcpy(inputs, call->inputs, (size_t)call->input_count * sizeof *inputs);
}

/* wrong_steps.c: each changes a correct recipe. */
void ts_plant_one_pass_variance(ts_recipe *recipe);
void ts_plant_wrong_correction(ts_recipe *recipe);
void ts_plant_eps_outside_sqrt(ts_recipe *recipe);
void ts_plant_rounded_statistics(ts_recipe *recipe);
void ts_plant_narrow_accumulator(ts_recipe *recipe);
void ts_plant_narrow_group_sum(ts_recipe *recipe);
void ts_plant_narrow_overflow(ts_recipe *recipe);
void ts_plant_silent_tf32(ts_recipe *recipe);
void ts_plant_dropped_tail(ts_recipe *recipe);

/* wrong_softmax.c: likewise. */
void ts_plant_no_max_subtraction(ts_recipe *recipe);
void ts_plant_max_plus_log_sum(ts_recipe *recipe);
void ts_plant_missed_rescale(ts_recipe *recipe);
void ts_plant_finite_sentinel(ts_recipe *recipe);
void ts_plant_empty_tile_nan(ts_recipe *recipe);
void ts_plant_nan_dropped(ts_recipe *recipe);

/* wrong_attention.c: likewise. */
void ts_plant_wrong_head_map(ts_recipe *recipe);
void ts_plant_causal_off_by_one(ts_recipe *recipe);
void ts_plant_window_off_by_one(ts_recipe *recipe);
void ts_plant_kv_length_ignored(ts_recipe *recipe);
void ts_plant_q_length_ignored(ts_recipe *recipe);
void ts_plant_first_length_for_all(ts_recipe *recipe);
void ts_plant_padded_diagonal(ts_recipe *recipe);
void ts_plant_cap_slope_dropped(ts_recipe *recipe);
void ts_plant_cap_after_mask(ts_recipe *recipe);
void ts_plant_hard_cap(ts_recipe *recipe);

/* wrong_loss.c: likewise. */
void ts_plant_ignored_rows_counted(ts_recipe *recipe);
void ts_plant_mean_over_all_rows(ts_recipe *recipe);
void ts_plant_unsmoothed_gradient(ts_recipe *recipe);

/* wrong_memory.c: wrappers. They read the wrong elements of a tensor, but never past its span, so
 * that their answers repeat. */
void ts_wrap_truncating_cast(ts_planted *planted, ts_call *call);
void ts_wrap_dropped_tail(ts_planted *planted, ts_call *call);
void ts_wrap_padding_times_zero(ts_planted *planted, ts_call *call);
void ts_wrap_ignored_stride(ts_planted *planted, ts_call *call);
void ts_wrap_layout_confusion(ts_planted *planted, ts_call *call);
void ts_wrap_v_rows_as_k(ts_planted *planted, ts_call *call);
void ts_wrap_index_wrap(ts_planted *planted, ts_call *call);
void ts_wrap_stale_workspace(ts_planted *planted, ts_call *call);

/* wrong_scales.c: wrappers too. */
void ts_wrap_wrong_scale_block(ts_planted *planted, ts_call *call);
void ts_wrap_wrong_scale_row(ts_planted *planted, ts_call *call);
void ts_wrap_global_scale_twice(ts_planted *planted, ts_call *call);
void ts_wrap_swapped_nibbles(ts_planted *planted, ts_call *call);
void ts_wrap_fp4_flushed(ts_planted *planted, ts_call *call);

/* What is left of a length without its last partial tile. One under a tile takes another path, as
 * in most kernels, and is whole. */
static inline int64_t ts_whole_tiles(int64_t n) {
    return n < TS_PLANTED_TILE ? n : n - n % TS_PLANTED_TILE;
}

#endif
