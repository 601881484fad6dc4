/* A case file's metadata, and the flags that override it. */
#include "sweep/case_file/reader.h"

/* Keys that say where a file came from. */
static const char *const remarks[] = {"op", "format", "kernel", "case", "comment", "sampled_from"};

static bool set_option(ts_file_reader *reader, const char *key, const char *value,
                       ts_error *error) {
    const ts_op *op = reader->op;
    int i;
    if (!ts_parse_name("option", key, TS_ALL_NAMES(op->options), &i, error)) {
        return false;
    }
    /* What Python's str() makes of an argument that was left to its default. */
    if (op->options[i].kind != TS_CHOICE && strcmp(value, "None") == 0) {
        return true;
    }
    reader->stated_options |= 1U << i;
    return ts_option_parse(&op->options[i], value, &reader->outline.options[i], error);
}

static int stated_dim(const ts_op *op, const char *key) {
    int dim = ts_name_find(TS_ALL_NAMES(op->dims), key);
    return dim >= 0 && op->dims[dim].is_stated ? dim : -1;
}

static bool set_key(ts_file_reader *reader, const char *key, const char *value, ts_error *error) {
    const char *name;
    int operand;
    ts_dtype dtype;
    if ((name = ts_after(key, "precision."))) {
        return ts_precision_set(&reader->precision, name, value, error) ||
               ts_fail_in(error, "precision");
    }
    if ((name = ts_after(key, "params."))) {
        return ts_param_name_is_free(reader->op, name, error) &&
               ts_setting_set(&reader->setting, name, value, error);
    }
    if ((name = ts_after(key, "dtypes."))) {
        if (!ts_operand_dtype_parse(reader->op, name, value, &operand, &dtype, error)) {
            return ts_fail_in(error, "%.100s", key);
        }
        *ts_outline_dtype_at(&reader->outline, operand) = (int)dtype;
        return true;
    }
    if ((name = ts_after(key, "strides.")) || (name = ts_after(key, "offset."))) {
        if (!ts_operand_parse(reader->op, name, &operand, error)) {
            return ts_fail_in(error, "%.100s", key);
        }
        (key[0] == 's' ? reader->strides : reader->offsets)[operand] = value;
        return true;
    }
    if (strcmp(key, "dtype") == 0) {
        reader->stated_dtype = true;
        return ts_storage_dtype_parse(value, &reader->outline.dtype, error) ||
               ts_fail_in(error, "dtype");
    }
    int dim = stated_dim(reader->op, key);
    if (dim >= 0) {
        reader->stated_dims |= TS_AXIS(dim);
        return ts_parse_integer(value, 0, TS_LONGEST_DIM, &reader->outline.dims[dim], error) ||
               ts_fail_in(error, "%s", key);
    }
    return set_option(reader, key, value, error);
}

static bool is_ours(const ts_op *op, const char *key) {
    return ts_name_find(TS_ALL_NAMES(op->options), key) >= 0 || strcmp(key, "dtype") == 0 ||
           ts_after(key, "precision.") || ts_after(key, "dtypes.") || ts_after(key, "strides.") ||
           ts_after(key, "offset.") || ts_after(key, "params.");
}

/* A nested dict gives keys such as "kwargs.eps". */
static const char *last_part(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

const char *ts_file_option_meant(const ts_op *op, const char *key) {
    key = last_part(key);
    for (int i = 0; i < ts_op_option_count(op); i++) {
        const char *at = strcasestr(key, op->options[i].name);
        if (at && (at == key || at[-1] == '_')) {
            return op->options[i].name;
        }
    }
    return ts_name_nearest(TS_ALL_NAMES(op->options), key);
}

/* Arguments of the frameworks' functions that change the answer, and that no op here takes. Each is
 * harmless with the value that the ops assume. */
static const struct {
    const char *key;
    const char *harmless[3];
    const char *mend;
} foreign[] = {
    {"dim", {"-1"}, "move that axis to the end, and drop the key or make it -1"},
    {"axis", {"-1"}, "move that axis to the end, and drop the key or make it -1"},
    {"unbiased", {"True", "true"}, "give correction instead"},
    {"ddof", {"1"}, "give correction instead"},
    {"dropout_p", {"0", "0.0"}, "judge a call without dropout"},
    {"alpha", {"1", "1.0"}, "fold it into an operand"},
    {"beta", {"1", "1.0"}, "fold it into an operand"},
};

static bool check_foreign(const char *key, const char *value, ts_error *error) {
    int row = ts_name_find(TS_ALL_NAMES(foreign), last_part(key));
    return row < 0 || ts_name_find(TS_ALL_NAMES(foreign[row].harmless), value) >= 0 ||
           ts_fail(error, TS_BAD_INPUT, "%s=%.60s may change the answer, and is no option here; %s",
                   key, value, foreign[row].mend);
}

static bool pass_over(ts_file_reader *reader, const ts_safetensors *file, ts_names overridden,
                      const char *key, ts_error *error) {
    const char *meant = ts_file_option_meant(reader->op, key);
    if (meant && ts_name_find(overridden, meant) < 0 && !ts_safetensors_metadatum(file, meant)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "unknown option \"%.100s\"; did you mean \"%s\"? Rename it, or add --option "
                       "%s=VALUE",
                       key, meant, meant);
    }
    ts_file_note(reader, ts_arena_format(reader->arena, "metadata \"%.60s\" was not used", key));
    return check_foreign(key, ts_safetensors_metadatum(file, key), error);
}

bool ts_file_apply_settings(ts_file_reader *reader, const ts_safetensors *file,
                            const ts_file_overrides *overrides, ts_error *error) {
    ts_names overridden = TS_NAMES(overrides->settings, overrides->setting_count);
    for (int i = 0; i < file->metadata_count; i++) {
        const char *key = file->metadata[i].key;
        if (ts_name_find(TS_ALL_NAMES(remarks), key) >= 0 || ts_name_find(overridden, key) >= 0) {
            continue;
        }
        bool is_known = is_ours(reader->op, key) || stated_dim(reader->op, key) >= 0;
        if (is_known ? !set_key(reader, key, file->metadata[i].value, error)
                     : !pass_over(reader, file, overridden, key, error)) {
            return ts_fail_in(error, "metadata");
        }
    }
    for (int i = 0; i < overrides->setting_count; i++) {
        if (!set_key(reader, overrides->settings[i].key, overrides->settings[i].value, error)) {
            return false;
        }
    }
    return true;
}
