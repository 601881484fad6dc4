/* The ops that a config declares for itself. Each is an ordinary ts_op, except that its reference
 * is a kernel's name. docs/custom-ops.md describes the declaration. */
#ifndef TS_CASES_CONFIG_CUSTOM_OP_H
#define TS_CASES_CONFIG_CUSTOM_OP_H

#include "cases/case.h"
#include "core/json.h"
#include "core/yaml_tree.h"

/* A custom op's `family`. */
typedef struct ts_custom {
    const char *reference;   /* a kernel's name */
    const char *place;       /* where that was written */
    const char *folder;      /* where a relative path in it starts */
    const char *make_inputs; /* a function's name, or NULL */
} ts_custom;

/* NULL for a built-in op. */
static inline const ts_custom *ts_custom_of(const ts_op *op) {
    return op->reference ? NULL : op->family;
}

/* Without the two that made_op.h describes. */
static inline int ts_declared_input_count(const ts_op *op) {
    return ts_op_input_count(op) - (op->is_made ? 2 : 0);
}

/* Reads a config's `ops` into the arena. It opens no file. */
bool ts_custom_ops_read(const ts_node *node, const char *folder, ts_arena *arena,
                        ts_custom_ops *ops, ts_error *error);

/* Reads one more declaration. */
bool ts_custom_op_add(const ts_node *node, const char *folder, ts_arena *arena, ts_custom_ops *ops,
                      ts_error *error);

/* Words that no dim, input or option may be, ending in NULL. */
extern const char *const ts_reserved_names[];

/* The declaration that reads back as this op. */
json_t *ts_custom_op_json(const ts_op *op, ts_arena *arena);

#endif
