/* A YAML document as a small tree whose nodes know their place, for errors that name it. It
 * resolves aliases and merge keys, and refuses what libyaml would let through in silence:
 * duplicate keys, a second document, and trees too deep or too large to walk. */
#ifndef TS_CORE_YAML_TREE_H
#define TS_CORE_YAML_TREE_H

#include "core/error.h"
#include "core/memory.h"
#include "core/text.h"

enum {
    TS_YAML_MAX_BYTES = 8 << 20,
    TS_YAML_MAX_DEPTH = 32,
    TS_YAML_MAX_NODES = 1000000, /* counting each use of an alias in full */
    TS_YAML_MAX_NAMES = 4096     /* keys in one mapping, and anchors in one file */
};

typedef enum ts_node_kind {
    TS_NODE_TEXT,
    TS_NODE_LIST,
    TS_NODE_MAP
} ts_node_kind;

typedef struct ts_node {
    ts_node_kind kind;
    const char *file;
    int line, column;
    const char *text; /* "" for a list, a mapping, and an empty value */
    int count;
    const struct ts_node **items; /* a list's items, or a mapping's values */
    const struct ts_node **keys;
    int64_t size; /* nodes in all, with aliases expanded */
    int height;
} ts_node;

/* `file` only names the text in errors. The tree lives in the arena. */
bool ts_yaml_parse(const char *file, const char *text, size_t size, ts_arena *arena,
                   const ts_node **root, ts_error *error);

/* A mapping's value, or NULL. */
const ts_node *ts_node_get(const ts_node *map, const char *key);

/* A list's items; any other node is a list of itself. */
int ts_node_count(const ts_node *node);
const ts_node *ts_node_item(const ts_node *node, int index);

/* "file:line:column" */
const char *ts_node_place(const ts_node *node, ts_arena *arena);

/* Puts "file:line:column: " before the error's message. */
void ts_error_place(ts_error *error, const ts_node *node);
#define ts_fail_at(error, node) (ts_error_place(error, node), false)

/* Fails with a new message about a node. */
#define ts_node_fail(error, node, ...) \
    (ts_error_set(error, TS_BAD_INPUT, __VA_ARGS__), ts_fail_at(error, node))

/* These fail unless the node is a single value that is not empty, or a mapping. `what` names it. */
bool ts_node_expect_text(const ts_node *node, const char *what, ts_error *error);
bool ts_node_expect_map(const ts_node *node, const char *what, ts_error *error);

/* Refuses a mapping's key that is not known. One that starts with a dot or x- only holds anchors.
 */
bool ts_node_check_keys(const ts_node *map, ts_names known, ts_error *error);

#endif
