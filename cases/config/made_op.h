/* The op of a suite that names a `reference` and `make_inputs`. Only running those functions tells
 * its operands, so reading such a suite runs them once. The op is then declared like any custom
 * one, and a stored config needs no Python. Its declared shapes are only estimates of a case's. */
#ifndef TS_CASES_CONFIG_MADE_OP_H
#define TS_CASES_CONFIG_MADE_OP_H

#include "cases/config/config.h"
#include "cases/config/custom_op.h"

/* Adds the suite's op to the config's. */
bool ts_made_op_discover(const ts_node *suite, ts_arena *arena, ts_config *config, const ts_op **op,
                         ts_error *error);

/* Refuses what such a suite cannot have, and states its dtype if it has none. */
bool ts_made_suite_settle(const ts_node *node, ts_suite *suite, ts_arena *arena, ts_error *error);

/* What make_inputs is called with, and the names that its tensors may not have. */
json_t *ts_made_case_json(const ts_case *recipe);

/* The last two inputs are ours: the JSON of the `arguments`, and the `upstream` gradients. */
static inline int ts_made_upstream(const ts_op *op) {
    return ts_op_input_count(op) - 1;
}

#endif
