/* torch.save: a zip of one pickle, FOLDER/data.pkl, and the storages that it names,
 * FOLDER/data/KEY. Nested dicts and lists give names with dots: "inputs.x", "grads.0". */
#include "core/text.h"
#include "sweep/archive/contents.h"
#include "sweep/archive/pickle.h"

#include <inttypes.h>

enum {
    DEEPEST = 16,
    MOST_VALUES = 100000 /* counting each use of a shared one */
};

static const struct {
    const char *name, *dtype;
} storages[] = {{"torch.DoubleStorage", "float64"}, {"torch.FloatStorage", "float32"},
                {"torch.HalfStorage", "float16"},   {"torch.BFloat16Storage", "bfloat16"},
                {"torch.LongStorage", "int64"},     {"torch.IntStorage", "int32"},
                {"torch.ShortStorage", "int16"},    {"torch.CharStorage", "int8"},
                {"torch.ByteStorage", "uint8"},     {"torch.BoolStorage", "bool"}};

typedef struct walk {
    const ts_zip *zip;
    const char *folder; /* with its slash */
    bool is_swapped;
    int visited;
    ts_contents *contents;
    ts_error *error;
} walk;

static const ts_zip_entry *find_entry(const walk *w, const char *name, const char *more) {
    const char *path = ts_arena_format(w->contents->arena, "%s%s%s", w->folder, name, more);
    int row = ts_name_find(TS_NAMES(w->zip->entries, w->zip->count), path);
    return row < 0 ? NULL : &w->zip->entries[row];
}

static bool read_integers(const ts_pickled *list, int64_t count, int64_t *values) {
    bool are_integers = list->kind == TS_PICKLED_LIST && list->count == count;
    for (int64_t i = 0; are_integers && i < count && i < TS_MAX_RANK; i++) {
        are_integers = list->items[i]->kind == TS_PICKLED_INTEGER;
        values[i] = list->items[i]->integer;
    }
    return are_integers;
}

/* The arguments are ("storage", class, key, device, size), the offset, the shape, the strides, two
 * for autograd, the dtype if this is version 3, and perhaps flags. */
static bool read_tensor(const walk *w, const char *name, const ts_pickled *call, bool names_dtype) {
    int64_t count = 6 + names_dtype;
    const ts_pickled *storage = call->count >= count ? call->items[0] : NULL;
    const ts_zip_entry *entry =
        storage && storage->count == 5 ? find_entry(w, "data/", storage->items[2]->text) : NULL;
    ts_stored stored = {.is_swapped = w->is_swapped, .rank = entry ? call->items[2]->count : 0};
    if (!entry || !read_integers(call->items[2], stored.rank, stored.shape) ||
        !read_integers(call->items[3], stored.rank, stored.strides)) {
        return ts_fail(w->error, TS_BAD_INPUT, "tensor \"%.100s\" is damaged", name);
    }
    if (call->count > count && call->items[count]->count > 0) {
        ts_contents_add_unusable(w->contents, name,
                                 "it is a negated or conjugated view; save its .clone()");
        return true;
    }
    const char *type = names_dtype ? call->items[6]->text : storage->items[1]->text;
    int row = ts_name_find(TS_ALL_NAMES(storages), type);
    stored.dtype = row >= 0                   ? storages[row].dtype
                   : ts_after(type, "torch.") ? ts_after(type, "torch.")
                                              : type;
    stored.offset = call->items[1]->integer;
    return ts_zip_unpack(entry, w->contents->arena, &stored.bytes, w->error) &&
           ts_contents_add(w->contents, name, &stored, w->error);
}

static bool visit(walk *w, const char *name, const ts_pickled *value, int depth);

static bool visit_items(walk *w, const char *name, const ts_pickled *value, int depth) {
    ts_arena *arena = w->contents->arena;
    int step = value->kind == TS_PICKLED_DICT ? 2 : 1;
    for (int64_t i = step - 1; i < value->count; i += step) {
        const char *key =
            step == 2 ? value->items[i - 1]->text : ts_arena_format(arena, "%" PRId64, i);
        const char *path = ts_arena_format(arena, "%s%s%.200s", name, *name ? "." : "", key);
        if (!visit(w, path, value->items[i], depth + 1)) {
            return false;
        }
    }
    return true;
}

static bool visit_call(walk *w, const char *name, const ts_pickled *call, int depth) {
    const char *rebuilt = ts_after(call->text, "torch._utils._rebuild_");
    if (rebuilt && (strcmp(rebuilt, "tensor_v2") == 0 || strcmp(rebuilt, "tensor_v3") == 0)) {
        return read_tensor(w, name, call, strcmp(rebuilt, "tensor_v3") == 0);
    }
    if (rebuilt && ts_after(rebuilt, "parameter") && call->count > 0) {
        return visit(w, name, call->items[0], depth + 1);
    }
    if (strcmp(call->text, "torch.Size") == 0 || strcmp(call->text, "torch.device") == 0) {
        return true;
    }
    return ts_fail(
        w->error, TS_BAD_INPUT,
        "\"%.100s\" would be made by calling %.200s, and tolsweep never runs a file's code; "
        "save a plain dict of dense tensors, numbers and strings",
        name, call->text);
}

static bool visit(walk *w, const char *name, const ts_pickled *value, int depth) {
    if (depth > DEEPEST || ++w->visited > MOST_VALUES) {
        return ts_fail(w->error, TS_BAD_INPUT,
                       "it holds too much, or itself; save a plain dict of the op's tensors");
    }
    if (value->kind == TS_PICKLED_LIST || value->kind == TS_PICKLED_DICT) {
        return visit_items(w, name, value, depth);
    }
    name = *name ? name : "0";
    if (value->kind == TS_PICKLED_CALL) {
        return visit_call(w, name, value, depth);
    }
    if (value->kind != TS_PICKLED_NONE) {
        *TS_PUSH(&w->contents->metadata, ts_metadatum) = (ts_metadatum){name, value->text};
    }
    return true;
}

bool ts_pt_read(const ts_zip *zip, const ts_zip_entry *pickle, ts_contents *contents,
                ts_error *error) {
    ts_arena *arena = contents->arena;
    walk w = {zip, ts_arena_copy_text(arena, pickle->name, strcspn(pickle->name, "/") + 1),
              .contents = contents, .error = error};
    const ts_zip_entry *order = find_entry(&w, "byteorder", "");
    w.is_swapped = order && order->size == strlen("big");
    ts_bytes bytes;
    const ts_pickled *root;
    return ts_zip_unpack(pickle, arena, &bytes, error) && ts_unpickle(bytes, arena, &root, error) &&
           visit(&w, "", root, 0);
}
