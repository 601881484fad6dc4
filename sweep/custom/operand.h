/* One input or output of a custom op's declaration. */
#ifndef TS_SWEEP_CUSTOM_OPERAND_H
#define TS_SWEEP_CUSTOM_OPERAND_H

#include "sweep/custom/declaration.h"

/* Reads `[rows, cols]`, or a map with that `shape` and a `role`, `dtype` or `below`. The op has its
 * dims already, and the operand its name. */
bool ts_custom_operand_read(const ts_node *node, const ts_op *op, bool is_input, ts_arena *arena,
                            ts_operand *operand, ts_error *error);

/* Refuses a key of a map that is not among the known ones. */
bool ts_custom_check_keys(const ts_node *map, ts_names known, ts_error *error);

#endif
