/* Applies a case file's keys, and the flags that override them. */
#include "cases/file/reader.h"

#include "cases/mutated.h"

/* Python's ['p', 'ds'] as p,ds. */
static const char *with_commas(const char *value, ts_arena *arena) {
    ts_names items = ts_value_items(value, arena);
    ts_buffer list = {0};
    for (int i = 0; i < items.count; i++) {
        ts_buffer_print(&list, "%s%s", i > 0 ? "," : "", ts_name_at(items, i));
    }
    return list.size > 0 ? ts_buffer_finish(&list, arena) : "none";
}

static bool set_mutated(ts_file_reader *reader, const char *value, ts_error *error) {
    ts_names inputs = ts_value_items(ts_value_is_none(value) ? "" : value, reader->arena);
    for (int i = 0; i < inputs.count; i++) {
        if (!ts_mutated_parse(reader->op, ts_name_at(inputs, i), &reader->mutated, error)) {
            return false;
        }
    }
    return true;
}

/* A key with one of tolsweep's own prefixes, `mutates`, the dtype, or a dim. */
static bool set_native(ts_file_reader *reader, const char *key, const char *value,
                       ts_error *error) {
    const char *name;
    int operand;
    ts_dtype dtype;
    if ((name = ts_after(key, "precision."))) {
        return ts_precision_set(&reader->precision, name, with_commas(value, reader->arena),
                                error) ||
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
        *ts_problem_spec_dtype_at(&reader->spec, operand) = (int)dtype;
        return true;
    }
    if ((name = ts_after(key, "strides.")) || (name = ts_after(key, "offset."))) {
        if (!ts_operand_parse(reader->op, name, &operand, error)) {
            return ts_fail_in(error, "%.100s", key);
        }
        (key[0] == 's' ? reader->strides : reader->offsets)[operand] = value;
        return true;
    }
    if (strcmp(key, "mutates") == 0) {
        return set_mutated(reader, value, error);
    }
    if (strcmp(key, "dtype") == 0) {
        reader->stated_dtype = !ts_value_is_none(value);
        return !reader->stated_dtype || ts_storage_dtype_parse(value, &reader->spec.dtype, error) ||
               ts_fail_in(error, "dtype");
    }
    int dim = ts_name_find(TS_ALL_NAMES(reader->op->dims), key);
    reader->stated_dims |= TS_AXIS(dim);
    return ts_parse_integer(value, 0, TS_LONGEST_DIM, &reader->spec.dims[dim], error) ||
           ts_fail_in(error, "%s", key);
}

static bool parse_option(const ts_file_reader *reader, int option, const ts_key *key, double *value,
                         ts_error *error) {
    const char *text = ts_value_bare(key->value, reader->arena);
    bool flag;
    if (strcmp(ts_last_part(key->name), "unbiased") == 0 && ts_parse_flag(text, &flag, error)) {
        text = flag ? "1" : "0";
    }
    return ts_option_parse(&reader->op->options[option], text, value, error);
}

static bool agree(const ts_file_reader *reader, int meaning, const ts_key *a, const ts_key *b) {
    double first;
    double second;
    ts_error unused;
    if (meaning < TS_MAX_OPTIONS && parse_option(reader, meaning, a, &first, &unused) &&
        parse_option(reader, meaning, b, &second, &unused)) {
        return first == second;
    }
    return strcmp(ts_value_bare(a->value, reader->arena), ts_value_bare(b->value, reader->arena)) ==
           0;
}

/* Keys come here in the order of their sources, the strongest first. */
static bool state(ts_file_reader *reader, int meaning, const ts_key *key, ts_error *error) {
    ts_key *stated = &reader->stated[meaning];
    bool is_later_flag = key->source == TS_FROM_FLAG && !ts_value_is_none(key->value);
    if (!stated->name || is_later_flag ||
        (ts_value_is_none(stated->value) && stated->source == key->source)) {
        *stated = *key;
        return true;
    }
    if (stated->source == TS_FROM_FLAG || ts_value_is_none(key->value) ||
        agree(reader, meaning, stated, key)) {
        return true;
    }
    if (stated->source > key->source) {
        return ts_file_skip_key(reader, key, error);
    }
    const char *name =
        meaning < TS_MAX_OPTIONS ? reader->op->options[meaning].name : ts_last_part(key->name);
    return ts_fail(error, TS_BAD_INPUT,
                   "%.100s=%.60s and %.100s=%.60s disagree; choose with --option %.100s=VALUE",
                   stated->name, stated->value, key->name, key->value, name);
}

/* A nested dict may be a whole model's config, in which a name can mean something else. */
static bool is_of_another_kind(const ts_file_reader *reader, int meaning, const ts_key *key) {
    double value;
    ts_error unused;
    return key->source == TS_FROM_NESTED_DICT && meaning < TS_MAX_OPTIONS &&
           !ts_value_is_none(key->value) && !parse_option(reader, meaning, key, &value, &unused);
}

/* flash-attention's window is a pair, and the op's own is one number. */
static int meaning_of(const ts_file_reader *reader, const ts_key *key) {
    int meaning = ts_key_meaning(reader->op, key->name);
    if (!ts_op_is_attention(reader->op) || ts_value_is_none(key->value)) {
        return meaning;
    }
    int window = ts_key_meaning(reader->op, "window");
    bool is_pair = ts_value_items(key->value, reader->arena).count > 1;
    return meaning != window && meaning != TS_KEY_WINDOW_SIZE ? meaning
           : is_pair                                          ? TS_KEY_WINDOW_SIZE
                                                              : window;
}

static bool apply_key(ts_file_reader *reader, const ts_key *key, ts_error *error) {

    int meaning = meaning_of(reader, key);
    if (meaning >= 0 && !is_of_another_kind(reader, meaning, key)) {
        return state(reader, meaning, key, error);
    }
    return ts_file_take_numbers(reader, key) || ts_file_skip_key(reader, key, error);
}

static bool fail_at(const ts_key *key, ts_error *error) {
    return key->source != TS_FROM_FLAG && ts_fail_in(error, "metadata");
}

static bool set_option(ts_file_reader *reader, int option, ts_error *error) {
    const ts_key *key = &reader->stated[option];
    const char *name = reader->op->options[option].name;
    bool may_be_none = ts_name_find(TS_ALL_NAMES(reader->op->options[option].choices), "none") >= 0;
    if (!key->name || (ts_value_is_none(key->value) && !may_be_none)) {
        return true;
    }
    if (key->source == TS_FROM_NESTED_DICT) {
        ts_file_note(
            reader, ts_arena_format(reader->arena, "%s was read from \"%.100s\"", name, key->name));
    }
    reader->stated_options |= 1U << option;
    return parse_option(reader, option, key, &reader->spec.options[option], error) ||
           fail_at(key, error);
}

static bool set_tf32(ts_file_reader *reader, ts_error *error) {
    const ts_key *key = &reader->stated[TS_KEY_ALLOW_TF32];
    return !key->name || ts_value_is_none(key->value) || reader->precision.tf32 != TS_UNSTATED ||
           ts_precision_set(&reader->precision, "tf32", key->value, error) ||
           ts_fail_in(error, "%.100s", key->name);
}

bool ts_file_apply_keys(ts_file_reader *reader, ts_error *error) {
    const ts_key *keys = TS_ITEMS(&reader->keys, ts_key);
    int64_t count = TS_LENGTH(&reader->keys, ts_key);
    for (int64_t i = 0; i < count; i++) {
        if (keys[i].is_native && !set_native(reader, keys[i].name, keys[i].value, error)) {
            return fail_at(&keys[i], error);
        }
    }
    for (int source = TS_FROM_FLAG; source >= TS_FROM_NESTED_DICT; source--) {
        for (int64_t i = 0; i < count; i++) {
            if ((int)keys[i].source == source && !keys[i].is_native &&
                !apply_key(reader, &keys[i], error)) {
                return fail_at(&keys[i], error);
            }
        }
    }
    for (int option = 0; option < ts_op_option_count(reader->op); option++) {
        if (!set_option(reader, option, error)) {
            return false;
        }
    }
    return set_tf32(reader, error);
}
