/* Tells the case files that tolsweep wrote, in any release, from its users' dumps. No key could,
 * since a user who edits a case keeps its metadata. So the whole header must be as write.c and
 * ts_safetensors_write would make it. The safetensors library spaces its JSON differently. */
#include "cases/file/reader.h"

#include "core/json.h"

static bool states_every_option(const ts_op *op, const json_t *metadata) {
    for (int i = 0; i < ts_op_option_count(op); i++) {
        if (!op->options[i].is_convention && !json_object_get(metadata, op->options[i].name)) {
            return false;
        }
    }
    return true;
}

static bool has_only_own_names(const ts_op *op, json_t *header, json_t *metadata) {
    static const char *const remarks[] = {"op", "kernel", "sampled_from"};
    const char *name;
    json_t *value;
    bool is_own = true;
    json_object_foreach(metadata, name, value) {
        is_own = is_own && (ts_key_is_native(op, name) ||
                            ts_name_find(TS_ALL_NAMES(op->options), name) >= 0 ||
                            ts_name_find(TS_ALL_NAMES(remarks), name) >= 0);
    }
    json_object_foreach(header, name, value) {
        is_own =
            is_own && (value == metadata || ts_name_find(TS_ALL_NAMES(op->inputs), name) >= 0 ||
                       ts_name_find(TS_ALL_NAMES(op->outputs), name) >= 0);
    }
    return is_own;
}

/* Of a custom op, only the config knows the names. */
static bool has_own_keys(json_t *header, const char *text, ts_arena *arena) {
    json_t *metadata = json_object_get(header, "__metadata__");
    const char *name = ts_json_text_at(metadata, "op");
    const char *dtype = ts_json_text_at(metadata, "dtype");
    if (!name || !dtype || ts_name_find(TS_ALL_NAMES(ts_formats), dtype) < 0 ||
        !ts_after(text, ts_arena_format(arena,
                                        "{\"__metadata__\": {\"op\": \"%s\", \"dtype\": ", name))) {
        return false;
    }
    const ts_op *op;
    ts_error unused;
    return !ts_op_find(name, &op, &unused) ||
           (states_every_option(op, metadata) && has_only_own_names(op, header, metadata));
}

bool ts_case_file_is_own(const char *path, const char *start, size_t size) {
    (void)path;
    uint64_t length;
    if (size < sizeof length) {
        return false;
    }
    memcpy(&length, start, sizeof length);
    const char *text = start + sizeof length;
    if (length > size - sizeof length || length % sizeof(double) != 0 ||
        !ts_after(text, "{\"__metadata__\": ")) {
        return false;
    }
    ts_arena arena = {0};
    json_t *header = json_loadb(text, length, 0, NULL);
    bool is_own = has_own_keys(header, text, &arena);
    json_decref(header);
    ts_arena_free(&arena);
    return is_own;
}

bool ts_case_file_check_path(const char *path, ts_error *error) {
    return ts_check_replaceable(path, "a case file that tolsweep wrote", ts_case_file_is_own,
                                error);
}
