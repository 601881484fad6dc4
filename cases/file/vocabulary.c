/* The names that frameworks and their users have for an op's options and operands.
 * docs/judge.md lists them. */
#include "cases/file/reader.h"

#include <fnmatch.h>
#include <strings.h>

enum {
    MOST_SYNONYMS = 8
};

typedef struct synonyms {
    const char *ours;
    const char *theirs[MOST_SYNONYMS];
} synonyms;

static const synonyms option_names[] = {
    {"eps",
     {"epsilon", "variance_epsilon", "norm_eps", "rms_norm_eps", "layer_norm_eps",
      "layer_norm_epsilon"}},
    {"causal", {"is_causal"}},
    {"scale", {"sm_scale", "softmax_scale", "scaling"}},
    {"softcap", {"soft_cap", "logits_soft_cap", "attn_logit_softcapping"}},
    {"window", {"sliding_window"}},
    {"groups", {"num_groups"}},
    {"training", {"train", "is_training"}},
    {"correction", {"ddof", "unbiased"}},
};

static const synonyms operand_names[] = {
    {"x", {"input"}},
    {"y", {"out", "output"}},
    {"q", {"query"}},
    {"k", {"key"}},
    {"v", {"value"}},
    {"mask", {"attn_mask"}},
    {"out", {"o", "output"}},
    {"lse", {"softmax_lse"}},
    {"dy", {"grad_output", "grad_out"}},
    {"dout", {"grad_output", "grad_out", "do"}},
};

static const struct {
    int key;
    bool (*applies)(const ts_op *op);
    const char *names[MOST_SYNONYMS];
} arguments[] = {
    {TS_KEY_DIM, ts_op_reduces_rows, {"dim", "dims", "axis", "axes"}},
    {TS_KEY_NORMALIZED_SHAPE, ts_op_reduces_rows, {"normalized_shape"}},
    {TS_KEY_LAYOUT, ts_op_is_attention, {"layout", "tensor_layout", "qkv_format"}},
    {TS_KEY_OUT_LAYOUT, ts_op_is_attention, {"out_layout", "output_layout"}},
    {TS_KEY_LSE_LAYOUT, ts_op_is_attention, {"lse_layout"}},
    {TS_KEY_GRAD_LAYOUT, ts_op_is_attention, {"grad_layout"}},
    {TS_KEY_BOOL_MASK, ts_op_is_attention, {"bool_mask"}},
    {TS_KEY_WINDOW_SIZE, ts_op_is_attention, {"window_size"}},
    {TS_KEY_WINDOW_LEFT, ts_op_is_attention, {"window_size_left", "window_left"}},
    {TS_KEY_WINDOW_RIGHT, ts_op_is_attention, {"window_size_right", "window_right"}},
    {TS_KEY_TRANSPOSE_A, ts_op_is_plain_product, {"transpose_a", "trans_a", "transa"}},
    {TS_KEY_TRANSPOSE_B, ts_op_is_plain_product, {"transpose_b", "trans_b", "transb"}},
    {TS_KEY_ALLOW_TF32, NULL, {"allow_tf32"}},
};

bool ts_name_matches(ts_names patterns, const char *name) {
    for (int i = 0; ts_name_at(patterns, i); i++) {
        if (fnmatch(ts_name_at(patterns, i), name, FNM_CASEFOLD) == 0) {
            return true;
        }
    }
    return false;
}

const char *ts_last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool ts_key_is_native(const ts_op *op, const char *name) {
    int dim = ts_name_find(TS_ALL_NAMES(op->dims), name);
    return (dim >= 0 && op->dims[dim].is_stated) || strcmp(name, "dtype") == 0 ||
           strcmp(name, "mutates") == 0 || ts_after(name, "precision.") ||
           ts_after(name, "dtypes.") || ts_after(name, "strides.") || ts_after(name, "offset.") ||
           ts_after(name, "params.");
}

int ts_key_meaning(const ts_op *op, const char *name) {
    name = ts_last_part(name);
    int option = ts_name_find(TS_ALL_NAMES(op->options), name);
    for (int i = 0; option < 0 && i < ts_op_option_count(op); i++) {
        option = strcasecmp(op->options[i].name, name) == 0 ? i : -1;
    }
    for (int i = 0; option < 0 && i < TS_COUNT(option_names); i++) {
        if (ts_name_matches(TS_ALL_NAMES(option_names[i].theirs), name)) {
            option = ts_name_find(TS_ALL_NAMES(op->options), option_names[i].ours);
        }
    }
    for (int i = 0; option < 0 && i < TS_COUNT(arguments); i++) {
        if (ts_name_matches(TS_ALL_NAMES(arguments[i].names), name) &&
            (!arguments[i].applies || arguments[i].applies(op))) {
            return arguments[i].key;
        }
    }
    return option;
}

static int operand_named(const ts_op *op, const char *name) {
    int input = ts_name_find(TS_ALL_NAMES(op->inputs), name);
    int output = ts_name_find(TS_ALL_NAMES(op->outputs), name);
    return input >= 0 ? input : output >= 0 ? TS_MAX_INPUTS + output : -1;
}

int ts_operand_meaning(const ts_op *op, const char *name) {
    name = ts_last_part(name);
    int operand = operand_named(op, name);
    for (int i = 0; operand < 0 && i < TS_COUNT(operand_names); i++) {
        if (ts_name_find(TS_ALL_NAMES(operand_names[i].theirs), name) >= 0) {
            operand = operand_named(op, operand_names[i].ours);
        }
    }
    return operand;
}
