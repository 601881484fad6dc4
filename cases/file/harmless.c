/* The keys that tolsweep does not use, and that are known to have no bearing on the answer. Any
 * other unused key holds back a `bug`. Many names are harmless only with some values, or for some
 * ops: format=pt names a library, but format=NHWC moves the channels. */
#include "cases/file/reader.h"

/* clang-format off */
/* Patterns of the keys that say where a file came from, or how a kernel was launched, and of the
 * frameworks' arguments that change no value of the result. */
static const char *const remarks[] = {
    "comment", "sampled_from", "note", "notes", "description", "test", "test_name", "timestamp",
    "date", "host", "hostname", "device", "gpu", "version", "*_version", "__version__", "commit",
    "atol", "rtol", "num_warps", "num_stages", "keepdim", "keepdims", "deterministic", "enable_gqa",
    "return_lse", "return_softmax", "return_softmax_lse", "return_attn_probs", "return_debug_mask",
    "return_dict", "return_residual"};

/* In a nested dict, these may name a part of the computation, as in activation.name=gelu. */
static const char *const titles[] = {"op", "name", "kernel", "case"};

/* No built-in op depends on these. A custom op may, as Adam does on its step. */
static const char *const training_state[] = {
    "seed", "step", "epoch", "iteration", "layer_idx", "time", "rank", "momentum", "training",
    "track_running_stats", "num_batches_tracked"};

/* The values of `format` that name a library or a kind of file. */
static const char *const file_formats[] = {
    "pt", "np", "tf", "flax", "jax", "mlx", "torch", "pytorch", "numpy", "npz", "safetensors"};

/* Keys that are harmless if they only repeat the length of an axis. So is the name of a dim. */
static const char *const sizes[] = {
    "[bdhmnk]", "batch_size", "seq_len", "seqlen", "seqlen_[qk]", "hidden_size", "hidden_dim",
    "num_heads", "num_kv_heads", "nheads", "num_features", "num_channels", "vocab_size"};

static const char *const expected_values[] = {
    "ref", "ref_*", "*_ref", "reference", "*_reference", "expected", "expected_*", "*_expected"};
/* clang-format on */

/* Sizes that name one axis of an input, once its axes are in the op's order. */
static const struct {
    const char *name;
    const char *input;
    int axis;
} named_axes[] = {
    {"num_heads", "q", 1}, {"nheads", "q", 1},       {"num_kv_heads", "k", 1}, {"seqlen_q", "q", 2},
    {"seqlen_k", "k", 2},  {"num_channels", "x", 1}, {"num_features", "x", 1},
};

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
};

static bool is_number(const char *text, double wanted, ts_arena *arena) {
    double value;
    ts_error unused;
    return ts_parse_real(ts_value_bare(text, arena), &value, &unused) && value == wanted;
}

static bool is_flag(const char *text, bool wanted, ts_arena *arena) {
    bool value;
    ts_error unused;
    return ts_parse_flag(ts_value_bare(text, arena), &value, &unused) && value == wanted;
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

static bool names_a_file_format(const ts_file_reader *reader, const char *value) {
    return ts_name_matches(TS_ALL_NAMES(file_formats), ts_value_bare(value, reader->arena));
}

/* Any other shape may say that the tensors were flattened before they were saved. */
static bool is_a_saved_shape(const ts_file_reader *reader, const char *value) {
    ts_tensor shape = {0};
    shape.rank = ts_value_integers(value, shape.shape, reader->arena);
    for (int i = 0; shape.rank >= 0 && i < TS_MAX_OPERANDS; i++) {
        const ts_tensor *saved = &reader->saved[i].tensor;
        if (saved->present && ts_tensor_same_shape(saved, &shape)) {
            return true;
        }
    }
    return false;
}

static bool agrees_with_weight(const ts_file_reader *reader, const char *value) {
    int weight = ts_operand_meaning(reader->op, "weight");
    return is_flag(value, weight >= 0 && reader->found[weight].present, reader->arena);
}

/* Several ranks may each hold a part of the classes, or of a batch norm's batch. */
static bool is_one(const ts_file_reader *reader, const char *value) {
    return is_number(value, 1, reader->arena);
}

static bool is_false(const ts_file_reader *reader, const char *value) {
    return is_flag(value, false, reader->arena);
}

/* Where an operand is quantised, a block may be the span of one scale. */
static bool is_a_tile_size(const ts_file_reader *reader, const char *value) {
    (void)value;
    return !reader->op->quantised_dtype;
}

/* Whether the op is a norm of [n, channels, ...]. */
static bool has_channels(const ts_op *op) {
    int x = ts_operand_meaning(op, "x");
    return op->reference && x >= 0 && ts_operand_rank(&op->inputs[x]) > 2;
}

/* Keras gives a norm axis=-1 for channels that come last. */
static bool is_the_assumed_axis(const ts_file_reader *reader, const char *value) {
    return is_number(value, has_channels(reader->op) ? 1 : -1, reader->arena);
}

/* Many models call their width `dim`, but a small number may as well be an axis. */
static bool is_that_axis_or_a_width(const ts_file_reader *reader, const char *value) {
    int64_t numbers[TS_MAX_RANK];
    return is_the_assumed_axis(reader, value) ||
           (ts_value_integers(value, numbers, reader->arena) == 1 &&
            numbers[0] >= reader->saved[0].tensor.rank && is_an_axis_length(reader, value));
}

static const struct {
    const char *pattern;
    bool (*is_harmless)(const ts_file_reader *reader, const char *value);
} conditional[] = {
    {"format", names_a_file_format},  {"shape", is_a_saved_shape},
    {"affine", agrees_with_weight},   {"elementwise_affine", agrees_with_weight},
    {"world_size", is_one},           {"return_*", is_false},
    {"block_[mnk]", is_a_tile_size},  {"axis", is_the_assumed_axis},
    {"dim", is_that_axis_or_a_width},
};

static bool is_remark(const ts_file_reader *reader, const ts_key *key) {
    const char *name = ts_last_part(key->name);
    if (ts_name_matches(TS_ALL_NAMES(titles), name)) {
        return name == key->name || strcmp(key->value, reader->op->name) == 0;
    }
    return ts_name_matches(TS_ALL_NAMES(remarks), name) || ts_is_expected_value(name) ||
           (reader->op->reference && ts_name_matches(TS_ALL_NAMES(training_state), name));
}

bool ts_key_is_harmless(const ts_file_reader *reader, const ts_key *key) {
    const char *name = ts_last_part(key->name);
    int row = ts_name_find(TS_ALL_NAMES(unsupported), name);
    if (row >= 0 && is_number(key->value, unsupported[row].assumed, reader->arena)) {
        /* To a norm, beta is the bias. */
        return strcmp(name, "beta") != 0 || ts_operand_meaning(reader->op, "bias") < 0;
    }
    if (ts_name_matches(TS_ALL_NAMES(sizes), name) ||
        ts_name_find(TS_ALL_NAMES(reader->op->dims), name) >= 0) {
        return is_an_axis_length(reader, key->value);
    }
    for (int i = 0; i < TS_COUNT(conditional); i++) {
        if (ts_name_matches(TS_NAMES(&conditional[i], 1), name) &&
            conditional[i].is_harmless(reader, key->value)) {
            return true;
        }
    }
    return is_remark(reader, key);
}

bool ts_key_fits_problem(const ts_file_reader *reader, const ts_key *key,
                         const ts_problem *problem) {
    const char *name = ts_last_part(key->name);
    int dim = ts_name_find(TS_ALL_NAMES(reader->op->dims), name);
    if (dim >= 0) {
        return is_number(key->value, (double)problem->dims[dim], reader->arena);
    }
    int row = ts_name_find(TS_ALL_NAMES(named_axes), name);
    int input =
        row < 0 ? -1 : ts_name_find(TS_ALL_NAMES(reader->op->inputs), named_axes[row].input);
    return input < 0 || !reader->op->reference ||
           is_number(key->value, (double)problem->inputs[input].shape[named_axes[row].axis],
                     reader->arena);
}

bool ts_is_expected_value(const char *name) {
    return ts_name_matches(TS_ALL_NAMES(expected_values), ts_last_part(name)) ||
           ts_after(name, "expected.") || ts_after(name, "ref.") || ts_after(name, "reference.");
}

const char *ts_key_unsupported(const ts_key *key, ts_arena *arena) {
    int row = ts_name_find(TS_ALL_NAMES(unsupported), ts_last_part(key->name));
    return row < 0 || is_number(key->value, unsupported[row].assumed, arena)
               ? NULL
               : unsupported[row].advice;
}
