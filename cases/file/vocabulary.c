/* The names that frameworks and their users have for an op's options and operands, and for things
 * that are neither. docs/judge.md lists them. */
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
    {TS_KEY_BOOL_MASK, ts_op_is_attention, {"bool_mask"}},
    {TS_KEY_WINDOW_SIZE, ts_op_is_attention, {"window_size"}},
    {TS_KEY_WINDOW_LEFT, ts_op_is_attention, {"window_size_left", "window_left"}},
    {TS_KEY_WINDOW_RIGHT, ts_op_is_attention, {"window_size_right", "window_right"}},
    {TS_KEY_TRANSPOSE_A, ts_op_is_plain_product, {"transpose_a", "trans_a", "transa"}},
    {TS_KEY_TRANSPOSE_B, ts_op_is_plain_product, {"transpose_b", "trans_b", "transb"}},
    {TS_KEY_ALLOW_TF32, NULL, {"allow_tf32"}},
};

/* clang-format off */
/* Patterns of the keys that say where a file came from, or how a kernel was launched, and of the
 * frameworks' arguments that change no value of the result. */
static const char *const remarks[] = {
    "op", "format", "kernel", "case", "comment", "sampled_from", "note", "notes", "description",
    "name", "test", "test_name", "seed", "step", "epoch", "iteration", "layer_idx", "time",
    "timestamp", "date", "host", "hostname", "device", "gpu", "rank", "world_size", "*version",
    "commit", "atol", "rtol", "shape", "block_[mnk]", "num_warps", "num_stages",
    "keepdim", "keepdims", "deterministic", "return_*", "enable_gqa", "momentum", "affine",
    "elementwise_affine", "track_running_stats", "num_batches_tracked", "training"};

/* Keys that are harmless if they only repeat the length of an axis. So is the name of a dim. */
static const char *const sizes[] = {
    "[bdhmnk]", "dim", "batch_size", "seq_len", "seqlen", "seqlen_[qk]", "hidden_size", "hidden_dim",
    "num_heads", "num_kv_heads", "nheads", "num_features", "num_channels", "vocab_size"};

static const char *const expected_values[] = {
    "ref", "ref_*", "*_ref", "reference", "*_reference", "expected", "expected_*", "*_expected"};
/* clang-format on */

/* Arguments that change the answer, and that no op here takes. Each is harmless with the value
 * that the ops assume. */
static const struct {
    const char *name;
    double assumed;
    const char *advice;
} unsupported[] = {
    {"dropout_p", 0, "judge a call without dropout"},
    {"dropout", 0, "judge a call without dropout"},
    {"alpha", 1, "fold it into an operand"},
    {"beta", 1, "fold it into an operand"},
    {"dim", -1, NULL}, /* with no advice, since it may as well be a size */
    {"axis", -1, NULL},
};

static bool matches(ts_names patterns, const char *name) {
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
        if (matches(TS_ALL_NAMES(option_names[i].theirs), name)) {
            option = ts_name_find(TS_ALL_NAMES(op->options), option_names[i].ours);
        }
    }
    for (int i = 0; option < 0 && i < TS_COUNT(arguments); i++) {
        if (matches(TS_ALL_NAMES(arguments[i].names), name) &&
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

static bool is_number(const char *text, double wanted, ts_arena *arena) {
    double value;
    ts_error unused;
    return ts_parse_real(ts_value_bare(text, arena), &value, &unused) && value == wanted;
}

static bool is_an_axis_length(const ts_file_reader *reader, const char *text) {
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        for (int axis = 0; axis < reader->saved[i].tensor.rank; axis++) {
            if (is_number(text, (double)reader->saved[i].tensor.shape[axis], reader->arena)) {
                return true;
            }
        }
    }
    return false;
}

bool ts_key_is_harmless(const ts_file_reader *reader, const ts_key *key) {
    const char *name = ts_last_part(key->name);
    int row = ts_name_find(TS_ALL_NAMES(unsupported), name);
    if (row >= 0 && is_number(key->value, unsupported[row].assumed, reader->arena)) {
        return true;
    }
    if (matches(TS_ALL_NAMES(sizes), name) ||
        ts_name_find(TS_ALL_NAMES(reader->op->dims), name) >= 0) {
        return is_an_axis_length(reader, key->value);
    }
    return matches(TS_ALL_NAMES(remarks), name) || ts_is_expected_value(name);
}

bool ts_is_expected_value(const char *name) {
    return matches(TS_ALL_NAMES(expected_values), ts_last_part(name)) ||
           ts_after(name, "expected.") || ts_after(name, "ref.") || ts_after(name, "reference.");
}

const char *ts_key_unsupported(const ts_key *key, ts_arena *arena) {
    int row = ts_name_find(TS_ALL_NAMES(unsupported), ts_last_part(key->name));
    return row < 0 || is_number(key->value, unsupported[row].assumed, arena)
               ? NULL
               : unsupported[row].advice;
}
