/* Where each op's inputs, outputs and options sit in a call. This is all that references and
 * kernels share. An op whose list is a prefix of another's uses the same names. */
#ifndef TS_CORE_OP_OPERANDS_H
#define TS_CORE_OP_OPERANDS_H

/* clang-format off */

/* batch_norm, layer_norm and group_norm. Only batch_norm has the running statistics. Its second
 * option is `training`; group_norm's is `groups`. */
enum { TS_NORM_X, TS_NORM_WEIGHT, TS_NORM_BIAS, TS_NORM_RUNNING_MEAN, TS_NORM_RUNNING_VAR };
enum { TS_NORM_Y, TS_NORM_MEAN, TS_NORM_RSTD };
enum { TS_NORM_EPS, TS_NORM_TRAINING, TS_NORM_GROUPS = 1 };

/* rms_norm has the inputs x and weight, and the option eps, as above. */
enum { TS_RMS_Y, TS_RMS_RSTD };

/* The norms' backward ops. eps, `training` and `groups` sit as above, and `saved` comes last. A
 * kernel need not read `saved`: under `recomputed` the saved inputs are absent. In eval mode they
 * hold the running statistics, and are always present. rms_norm_backward has no dbias. */
enum { TS_NORMB_DY, TS_NORMB_X, TS_NORMB_WEIGHT, TS_NORMB_MEAN, TS_NORMB_RSTD, TS_RMSB_RSTD = 3 };
enum { TS_NORMB_DX, TS_NORMB_DWEIGHT, TS_NORMB_DBIAS };

/* softmax, log_softmax and sum. */
enum { TS_ROW_X };
enum { TS_ROW_Y };
enum { TS_SOFTMAX_EMPTY_ROW };
enum { TS_EMPTY_ROW_NAN, TS_EMPTY_ROW_ZERO };

/* var_mean's input is TS_ROW_X. */
enum { TS_VAR_MEAN_VAR, TS_VAR_MEAN_MEAN };
enum { TS_VAR_MEAN_CORRECTION };

enum { TS_SOFTMAXB_DY, TS_SOFTMAXB_Y };
enum { TS_SOFTMAXB_DX };

/* The backward op adds dloss, which has the shape of the loss. */
enum { TS_XENT_X, TS_XENT_TARGET, TS_XENTB_DLOSS };
enum { TS_XENT_LOSS };
enum { TS_XENTB_DX };
enum { TS_XENT_REDUCTION, TS_XENT_LABEL_SMOOTHING, TS_XENT_IGNORE_INDEX };
enum { TS_REDUCTION_MEAN, TS_REDUCTION_SUM, TS_REDUCTION_NONE };

/* All three have the batch axis, or none has. */
enum { TS_MATMUL_A, TS_MATMUL_B, TS_MATMUL_C };
enum { TS_MATMUL_D };

/* scaled_matmul. An operand's scale comes two places after it, and its global scale four. `block` is
 * the length along k that shares a scale, or 0 for all of it. */
enum { TS_SCALED_A, TS_SCALED_B, TS_SCALED_A_SCALE, TS_SCALED_B_SCALE, TS_SCALED_A_GLOBAL, TS_SCALED_B_GLOBAL };
enum { TS_SCALED_D };
enum { TS_SCALED_SCALING, TS_SCALED_BLOCK };
enum { TS_SCALING_TENSOR, TS_SCALING_ROW, TS_SCALING_MXFP8, TS_SCALING_MXFP4, TS_SCALING_NVFP4 };

/* The mask has rank 4 or less, and broadcasts to [batch, heads, q_len, kv_len]. The lengths are
 * i64, one for each sequence of the batch. A window or a softcap of 0 is none. */
enum { TS_SDPA_Q, TS_SDPA_K, TS_SDPA_V, TS_SDPA_MASK, TS_SDPA_Q_LENGTHS, TS_SDPA_KV_LENGTHS };
enum { TS_SDPA_OUT, TS_SDPA_LSE };
enum { TS_SDPA_SCALE, TS_SDPA_CAUSAL, TS_SDPA_WINDOW, TS_SDPA_SOFTCAP, TS_SDPA_SAVED };
enum { TS_CAUSAL_NO, TS_CAUSAL_TOP_LEFT, TS_CAUSAL_BOTTOM_RIGHT };

enum { TS_SDPAB_DOUT, TS_SDPAB_Q, TS_SDPAB_K, TS_SDPAB_V, TS_SDPAB_MASK, TS_SDPAB_OUT, TS_SDPAB_LSE,
       TS_SDPAB_Q_LENGTHS, TS_SDPAB_KV_LENGTHS };
enum { TS_SDPAB_DQ, TS_SDPAB_DK, TS_SDPAB_DV };

enum { TS_SAVED_GIVEN, TS_SAVED_RECOMPUTED };

/* clang-format on */

#endif
