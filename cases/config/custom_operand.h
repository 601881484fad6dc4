/* One input or output of a custom op's declaration. */
#ifndef TS_CASES_CONFIG_CUSTOM_OPERAND_H
#define TS_CASES_CONFIG_CUSTOM_OPERAND_H

#include "core/yaml_tree.h"
#include "kernels/ops/op.h"

/* Reads `[rows, cols]`, or a map with that `shape` and a `role`, `dtype` or `below`. The op has its
 * dims already, and the operand its name. */
bool ts_custom_operand_read(const ts_node *node, const ts_op *op, bool is_input, ts_arena *arena,
                            ts_operand *operand, ts_error *error);

/* The words for an operand's role, by ts_role. NULL for one that cannot be declared. */
extern const char *const ts_custom_roles[TS_STATISTIC + 1];

#endif
