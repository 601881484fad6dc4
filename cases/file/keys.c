/* Collects the keys of a case from all the places where their authors put them. */
#include "cases/file/reader.h"

enum {
    DEEPEST_DICT = 8
};

static void add_ignored(ts_file_reader *reader, const char *list) {
    ts_names patterns = ts_value_items(list, reader->arena);
    for (int i = 0; i < patterns.count; i++) {
        *TS_PUSH(&reader->ignored, const char *) = ts_name_at(patterns, i);
    }
}

/* Tuning parameters are under "params", and so are the arguments in many a dump. */
static bool is_native(const ts_file_reader *reader, const char *name, bool is_flag) {
    bool is_argument = !is_flag && !reader->is_own && ts_after(name, "params.") &&
                       ts_key_meaning(reader->op, name) >= 0;
    return ts_key_is_native(reader->op, name) && !is_argument;
}

/* Metadata holds only text, so a dict arrives as JSON, or as Python prints it. */
static void add_key(ts_file_reader *reader, const char *name, const char *value, bool is_flag,
                    int depth) {
    ts_buffer items = {0};
    const ts_file_overrides *overrides = reader->overrides;
    if (!is_flag && strcmp(name, "ignore") != 0 &&
        ts_name_find(TS_NAMES(overrides->settings, overrides->setting_count), name) >= 0) {
        return;
    }
    if (depth < DEEPEST_DICT && ts_value_dict(value, reader->arena, &items)) {
        for (int64_t i = 0; i < TS_LENGTH(&items, ts_metadatum); i++) {
            ts_metadatum item = TS_ITEMS(&items, ts_metadatum)[i];
            add_key(reader, ts_arena_format(reader->arena, "%.200s.%.200s", name, item.key),
                    item.value, is_flag, depth + 1);
        }
    } else if (strcmp(name, "ignore") == 0 && ts_key_meaning(reader->op, name) < 0) {
        add_ignored(reader, value);
    } else {
        bool is_own = is_native(reader, name, is_flag);
        bool is_nested = strchr(name, '.') && !is_own;
        ts_key_source source = is_nested ? TS_FROM_NESTED_DICT
                               : is_flag ? TS_FROM_FLAG
                                         : TS_FROM_FILE;
        *TS_PUSH(&reader->keys, ts_key) = (ts_key){name, value, source, is_own};
    }
    ts_buffer_free(&items);
}

static const char *text_of(const ts_tensor *tensor, ts_arena *arena) {
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s", tensor->rank > 0 ? "[" : "");
    for (int64_t i = 0; i < ts_tensor_count(tensor); i++) {
        ts_buffer_print(&text, "%s%s", i > 0 ? ", " : "",
                        ts_show_real(ts_tensor_get(tensor, i)).text);
    }
    ts_buffer_print(&text, "%s", tensor->rank > 0 ? "]" : "");
    return ts_buffer_finish(&text, arena);
}

/* numpy.savez makes an array of every value, and safetensors' users often do. */
static void add_tensor(ts_file_reader *reader, int row) {
    const ts_op *op = reader->op;
    const ts_tensor *tensor = &reader->file->tensors[row];
    int64_t count = ts_tensor_count(tensor);
    if (!tensor->present || tensor->rank > 1 || count > TS_MAX_RANK) {
        return;
    }
    ts_key key = {tensor->name, text_of(tensor, reader->arena)};
    int meaning = ts_key_meaning(op, key.name);
    bool is_list = meaning >= TS_MAX_OPTIONS || (meaning >= 0 && op->options[meaning].is_extra) ||
                   strcmp(ts_last_part(key.name), "shape") == 0;
    bool is_known = meaning >= 0 || ts_key_is_harmless(reader, &key) ||
                    (tensor->rank == 0 && (ts_key_unsupported(&key, reader->arena) ||
                                           ts_name_nearest(TS_ALL_NAMES(op->options), key.name)));
    if (ts_key_is_native(op, key.name) || is_list || (is_known && count == 1)) {
        reader->is_taken[row] = true;
        add_key(reader, key.name, key.value, false, 0);
    }
}

void ts_file_collect_keys(ts_file_reader *reader) {
    const ts_file_overrides *overrides = reader->overrides;
    const ts_safetensors *file = reader->file;

    for (int i = 0; i < file->metadata_count; i++) {
        add_key(reader, file->metadata[i].key, file->metadata[i].value, false, 0);
    }
    for (int row = 0; row < file->tensor_count; row++) {
        if (!reader->is_taken[row]) {
            add_tensor(reader, row);
        }
    }
    for (int i = 0; i < overrides->setting_count; i++) {
        add_key(reader, overrides->settings[i].key, overrides->settings[i].value, true, 0);
    }
}
