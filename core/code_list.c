#include "core/code_list.h"

#include "core/text.h"

#include <string.h>

enum {
    FIELDS = 4,
    MOST_CHANGES_NAMED = 4
};

static bool same_name(const ts_code *a, const ts_code *b) {
    return strcmp(a->name, b->name) == 0 && strcmp(a->kernel, b->kernel) == 0;
}

const ts_code *ts_code_find(const ts_code_list *list, const ts_code *code) {
    for (int i = 0; i < list->count; i++) {
        if (same_name(&list->items[i], code)) {
            return &list->items[i];
        }
    }
    return NULL;
}

static bool has_version(const ts_code_list *list, const ts_code *code) {
    for (int i = 0; i < list->count; i++) {
        if (same_name(&list->items[i], code) &&
            strcmp(list->items[i].version, code->version) == 0) {
            return true;
        }
    }
    return false;
}

void ts_code_add(ts_code_list *list, const ts_code *code, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    /* JSON holds only UTF-8, and an entry must equal itself after being stored. */
    ts_code copy = {ts_valid_utf8(arena, code->kernel), ts_valid_utf8(arena, code->name),
                    ts_valid_utf8(arena, code->version), ts_valid_utf8(arena, code->path)};
    if (has_version(list, &copy)) {
        ts_arena_rewind(arena, mark);
        return;
    }
    /* The array has room up to the next power of two. */
    if ((list->count & (list->count - 1)) == 0) {
        ts_code *grown = TS_TAKE(arena, ts_code, ts_max(2 * (int64_t)list->count, 1));
        for (int i = 0; i < list->count; i++) {
            grown[i] = list->items[i];
        }
        list->items = grown;
    }
    list->items[list->count++] = copy;
}

void ts_code_add_all(ts_code_list *list, const ts_code_list *more, ts_arena *arena) {
    for (int i = 0; i < more->count; i++) {
        ts_code_add(list, &more->items[i], arena);
    }
}

static const char *describe_change(const ts_code *was, const ts_code *is, ts_arena *arena) {
    const char *package = ts_after(is->name, TS_CODE_PACKAGE);
    if (package) {
        return ts_arena_format(arena, "%s was %s, and is now %s", package, was->version,
                               is->version);
    }
    const char *module = ts_after(is->name, TS_CODE_IMPORT);
    if (module) {
        return ts_arena_format(arena, "the module %s was %s, and is now %s", module, was->version,
                               is->version);
    }
    if (strcmp(is->version, TS_CODE_MISSING) == 0) {
        return ts_arena_format(arena, "%s is gone", was->path);
    }
    return strcmp(was->path, is->path) == 0
               ? ts_arena_format(arena, "%s has changed", is->path)
               : ts_arena_format(arena, "%s differs from %s, which it replaces", is->path,
                                 was->path);
}

const char *ts_code_changes(const ts_code_list *earlier, const ts_code_list *now, ts_arena *arena) {
    const char **changes = TS_TAKE(arena, const char *, now->count);
    int count = 0;
    for (int i = 0; i < now->count; i++) {
        const ts_code *was = ts_code_find(earlier, &now->items[i]);
        if (was && !has_version(earlier, &now->items[i])) {
            changes[count] = describe_change(was, &now->items[i], arena);
            count += ts_name_find(TS_NAMES(changes, count), changes[count]) < 0;
        }
    }
    ts_buffer text = {0};
    for (int i = 0; i < ts_min(count, MOST_CHANGES_NAMED); i++) {
        ts_buffer_print(&text, "%s%.250s", i > 0 ? "; " : "", changes[i]);
    }
    if (count > MOST_CHANGES_NAMED) {
        ts_buffer_print(&text, "; and %d more", count - MOST_CHANGES_NAMED);
    }
    return count > 0 ? ts_buffer_finish(&text, arena) : NULL;
}

void ts_code_pack(const ts_code *items, int count, ts_buffer *bytes) {
    for (int i = 0; i < count; i++) {
        const char *fields[FIELDS] = {items[i].kernel, items[i].name, items[i].version,
                                      items[i].path};
        for (int f = 0; f < FIELDS; f++) {
            ts_buffer_append(bytes, fields[f], strlen(fields[f]) + 1);
        }
    }
}

size_t ts_code_unpack(const char *bytes, size_t size, ts_code_list *list, ts_arena *arena) {
    const char *fields[FIELDS];
    size_t whole = 0;
    for (size_t at = 0, field = 0; at < size && memchr(bytes + at, 0, size - at); field++) {
        fields[field % FIELDS] = bytes + at;
        at += strlen(bytes + at) + 1;
        if (field % FIELDS == FIELDS - 1) {
            ts_code_add(list, &(ts_code){fields[0], fields[1], fields[2], fields[3]}, arena);
            whole = at;
        }
    }
    return whole;
}

json_t *ts_code_json(const ts_code_list *list) {
    json_t *array = json_array();
    for (int i = 0; i < list->count; i++) {
        const ts_code *code = &list->items[i];
        json_array_append_new(
            array, json_pack("[s s s s]", code->kernel, code->name, code->version, code->path));
    }
    return array;
}

bool ts_code_from_json(const json_t *array, ts_code_list *list, ts_arena *arena) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        ts_code code;
        if (json_unpack(json_array_get(array, i), "[s s s s]", &code.kernel, &code.name,
                        &code.version, &code.path) != 0) {
            return false;
        }
        ts_code_add(list, &code, arena);
    }
    return json_is_array(array);
}
