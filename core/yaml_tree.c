#include "core/yaml_tree.h"

#include <string.h>
#include <yaml.h>

typedef struct anchor {
    const char *name;
    const ts_node *node;
} anchor;

typedef struct reader {
    const char *file;
    const char *text;
    size_t size;
    ts_arena *arena;
    ts_error *error;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    ts_buffer anchors;
} reader;

const char *ts_node_place(const ts_node *node, ts_arena *arena) {
    return ts_arena_format(arena, "%s:%d:%d", node->file, node->line, node->column);
}

void ts_error_place(ts_error *error, const ts_node *node) {
    ts_error_prefix(error, "%s:%d:%d", node->file, node->line, node->column);
}

static ts_node node_at(const reader *r, yaml_mark_t mark) {
    return (ts_node){.file = r->file,
                     .line = (int)mark.line + 1,
                     .column = (int)mark.column + 1,
                     .text = "",
                     .size = 1};
}

/* libyaml puts every encoding error on line 1, but knows its offset. */
static yaml_mark_t mark_of_offset(const reader *r, size_t offset) {
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < offset && i < r->size; i++) {
        mark.line += r->text[i] == '\n';
        mark.column = r->text[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static bool is_indented_by_tab(const reader *r, size_t line) {
    size_t at = 0;
    for (; at < r->size && line > 0; at++) {
        line -= r->text[at] == '\n';
    }
    /* Zero bytes are the other halves of UTF-16. */
    while (at < r->size && (r->text[at] == ' ' || r->text[at] == '\0')) {
        at++;
    }
    return at < r->size && r->text[at] == '\t';
}

static bool fail_to_parse(const reader *r) {
    const yaml_parser_t *parser = &r->parser;
    const char *problem = parser->problem ? parser->problem : "not YAML";
    if (parser->error == YAML_READER_ERROR) {
        ts_node place = node_at(r, mark_of_offset(r, parser->problem_offset));
        return ts_node_fail(r->error, &place, "%s; save the file as UTF-8 text", problem);
    }
    ts_node place = node_at(r, parser->problem_mark);
    if (is_indented_by_tab(r, parser->problem_mark.line)) {
        return ts_node_fail(r->error, &place, "a tab indents this line; YAML allows only spaces");
    }
    if (parser->context) {
        return ts_node_fail(r->error, &place, "%s, %s that starts on line %d", problem,
                            parser->context, (int)parser->context_mark.line + 1);
    }
    return ts_node_fail(r->error, &place, "%s", problem);
}

static bool advance(reader *r) {
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || fail_to_parse(r);
}

static int find_key(const ts_node *const *keys, int count, const char *key) {
    for (int i = 0; i < count; i++) {
        if (strcmp(keys[i]->text, key) == 0) {
            return i;
        }
    }
    return -1;
}

typedef struct children {
    ts_buffer keys;
    ts_buffer items;
    int count;
    const ts_node *merged; /* the value of << */
} children;

static void push_node(ts_buffer *list, const ts_node *node) {
    *(const void **)ts_buffer_grow(list, sizeof(void *)) = node;
}

static bool add_child(reader *r, ts_node *parent, children *list, const ts_node *key,
                      const ts_node *item) {
    if (key) {
        push_node(&list->keys, key);
    }
    push_node(&list->items, item);
    list->count++;
    parent->size += item->size;
    parent->height = (int)ts_max(parent->height, item->height + 1);
    if (key && list->count > TS_YAML_MAX_NAMES) {
        return ts_node_fail(r->error, parent, "a mapping has over %d keys", TS_YAML_MAX_NAMES);
    }
    if (parent->height > TS_YAML_MAX_DEPTH) {
        return ts_node_fail(r->error, parent, "aliases nest deeper than %d", TS_YAML_MAX_DEPTH);
    }
    return parent->size <= TS_YAML_MAX_NODES ||
           ts_node_fail(r->error, parent, "this holds over %d values, with its aliases expanded",
                        TS_YAML_MAX_NODES);
}

static bool add_pair(reader *r, ts_node *map, children *list, const ts_node *key,
                     const ts_node *value) {
    if (!ts_node_expect_text(key, "a key", r->error)) {
        return false;
    }
    if (strcmp(key->text, "<<") == 0 && !list->merged) {
        list->merged = value;
        return true;
    }
    const ts_node **keys = TS_ITEMS(&list->keys, const ts_node *);
    int earlier = find_key(keys, list->count, key->text);
    if (earlier >= 0) {
        return ts_node_fail(r->error, key, "duplicate key \"%s\"; it is also on line %d", key->text,
                            keys[earlier]->line);
    }
    return add_child(r, map, list, key, value);
}

/* The mapping's own keys win, and then earlier sources. */
static bool merge(reader *r, ts_node *map, children *list) {
    for (int i = 0; list->merged && i < ts_node_count(list->merged); i++) {
        const ts_node *source = ts_node_item(list->merged, i);
        if (!ts_node_expect_map(source, "the value of <<", r->error)) {
            return false;
        }
        for (int j = 0; j < source->count; j++) {
            const ts_node **keys = TS_ITEMS(&list->keys, const ts_node *);
            if (find_key(keys, list->count, source->keys[j]->text) < 0 &&
                !add_child(r, map, list, source->keys[j], source->items[j])) {
                return false;
            }
        }
    }
    return true;
}

static bool read_node(reader *r, int depth, const ts_node **node);

static bool read_children(reader *r, int depth, ts_node *parent) {
    children list = {0};
    bool fine = advance(r);
    while (fine && r->event.type != YAML_SEQUENCE_END_EVENT &&
           r->event.type != YAML_MAPPING_END_EVENT) {
        const ts_node *key = NULL;
        const ts_node *item = NULL;
        if (parent->kind == TS_NODE_MAP) {
            fine = read_node(r, depth + 1, &key) && read_node(r, depth + 1, &item) &&
                   add_pair(r, parent, &list, key, item);
        } else {
            fine = read_node(r, depth + 1, &item) && add_child(r, parent, &list, NULL, item);
        }
    }
    fine = fine && merge(r, parent, &list);
    parent->count = list.count;
    parent->keys = ts_buffer_finish(&list.keys, r->arena);
    parent->items = ts_buffer_finish(&list.items, r->arena);
    return fine;
}

/* An anchor is known only once its node is whole, so no alias can make a cycle. */
static bool read_alias(reader *r, const ts_node **node) {
    const char *name = (const char *)r->event.data.alias.anchor;
    for (int64_t i = TS_LENGTH(&r->anchors, anchor) - 1; i >= 0; i--) {
        if (strcmp(TS_ITEMS(&r->anchors, anchor)[i].name, name) == 0) {
            *node = TS_ITEMS(&r->anchors, anchor)[i].node;
            return advance(r);
        }
    }
    ts_node place = node_at(r, r->event.start_mark);
    return ts_node_fail(r->error, &place, "alias *%s has no finished anchor &%s before it", name,
                        name);
}

static bool read_scalar(reader *r, ts_node *node) {
    size_t length = r->event.data.scalar.length;
    const char *text = (const char *)r->event.data.scalar.value;
    node->text = ts_arena_copy_text(r->arena, text, length);
    return strlen(node->text) == length || ts_node_fail(r->error, node, "text holds a zero byte");
}

static const char *anchor_of(const reader *r) {
    const yaml_char_t *name = r->event.data.mapping_start.anchor;
    if (r->event.type == YAML_SCALAR_EVENT) {
        name = r->event.data.scalar.anchor;
    } else if (r->event.type == YAML_SEQUENCE_START_EVENT) {
        name = r->event.data.sequence_start.anchor;
    }
    return name ? ts_arena_format(r->arena, "%s", (const char *)name) : NULL;
}

/* Reads the node that the current event starts, and moves past it. */
static bool read_node(reader *r, int depth, const ts_node **node) {
    if (r->event.type == YAML_ALIAS_EVENT) {
        return read_alias(r, node);
    }
    ts_node *fresh = TS_TAKE(r->arena, ts_node, 1);
    *fresh = node_at(r, r->event.start_mark);
    *node = fresh;
    if (depth > TS_YAML_MAX_DEPTH) {
        return ts_node_fail(r->error, fresh, "nesting is deeper than %d", TS_YAML_MAX_DEPTH);
    }
    const char *name = anchor_of(r);
    if (r->event.type != YAML_SCALAR_EVENT) {
        fresh->kind = r->event.type == YAML_MAPPING_START_EVENT ? TS_NODE_MAP : TS_NODE_LIST;
    }
    if (!(fresh->kind == TS_NODE_TEXT ? read_scalar(r, fresh) : read_children(r, depth, fresh))) {
        return false;
    }
    if (name && TS_LENGTH(&r->anchors, anchor) == TS_YAML_MAX_NAMES) {
        return ts_node_fail(r->error, fresh, "the file has over %d anchors", TS_YAML_MAX_NAMES);
    }
    if (name) {
        *TS_PUSH(&r->anchors, anchor) = (anchor){name, fresh};
    }
    return advance(r);
}

static bool read_document(reader *r, const ts_node **root) {
    while (r->event.type == YAML_NO_EVENT || r->event.type == YAML_STREAM_START_EVENT) {
        if (!advance(r)) {
            return false;
        }
    }
    if (r->event.type == YAML_STREAM_END_EVENT) {
        return ts_fail(r->error, TS_BAD_INPUT, "%s is empty", r->file);
    }
    if (!advance(r) || !read_node(r, 0, root) || !advance(r)) {
        return false;
    }
    ts_node place = node_at(r, r->event.start_mark);
    return r->event.type == YAML_STREAM_END_EVENT ||
           ts_node_fail(r->error, &place,
                        "a second document starts here; remove the --- or split the file");
}

bool ts_yaml_parse(const char *file, const char *text, size_t size, ts_arena *arena,
                   const ts_node **root, ts_error *error) {
    reader r = {.file = ts_arena_format(arena, "%s", file),
                .text = text,
                .size = size,
                .arena = arena,
                .error = error};
    if (!yaml_parser_initialize(&r.parser)) {
        return ts_fail(error, TS_SYSTEM, "out of memory for the YAML parser");
    }
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)text, size);
    bool fine = read_document(&r, root);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    ts_buffer_free(&r.anchors);
    return fine;
}

const ts_node *ts_node_get(const ts_node *map, const char *key) {
    int found = map->kind == TS_NODE_MAP ? find_key(map->keys, map->count, key) : -1;
    return found < 0 ? NULL : map->items[found];
}

int ts_node_count(const ts_node *node) {
    return node->kind == TS_NODE_LIST ? node->count : 1;
}

const ts_node *ts_node_item(const ts_node *node, int index) {
    return node->kind == TS_NODE_LIST ? node->items[index] : node;
}

bool ts_node_expect_text(const ts_node *node, const char *what, ts_error *error) {
    if (node->kind != TS_NODE_TEXT) {
        return ts_node_fail(error, node, "%s must be a single value, not a %s", what,
                            node->kind == TS_NODE_MAP ? "mapping" : "list");
    }
    return *node->text || ts_node_fail(error, node, "%s is empty", what);
}

bool ts_node_expect_map(const ts_node *node, const char *what, ts_error *error) {
    return node->kind == TS_NODE_MAP ||
           ts_node_fail(error, node, "%s must be a mapping of names to values", what);
}

bool ts_node_check_keys(const ts_node *map, ts_names known, ts_error *error) {
    for (int i = 0; i < map->count; i++) {
        const char *key = map->keys[i]->text;
        bool spare = key[0] == '.' || strncmp(key, "x-", 2) == 0;
        if (!spare && ts_name_find(known, key) < 0) {
            ts_error_set_unknown(error, "key", key, known);
            return ts_fail_at(error, map->keys[i]);
        }
    }
    return true;
}
