/* The inputs of a case whose suite has `make_inputs`. Private to this folder. */
#ifndef TS_RUNNER_TRACED_MADE_INPUTS_H
#define TS_RUNNER_TRACED_MADE_INPUTS_H

#include "runner/traced/exchange.h"

/* Gives an instance the tensors of its `unmade` recipe: those that the user's function makes, with
 * any other values and layouts that the recipe states. `declined` is why there are none, or NULL.
 */
bool ts_make_inputs(const ts_exchange *exchange, ts_device device, ts_instance *instance,
                    ts_arena *arena, const char **declined, ts_error *error);

/* Whether the recipe has other values than the user's function makes. */
bool ts_case_varies_values(const ts_case *recipe);

/* The operand that a description names. One that the op lacks is an error. */
bool ts_form_find(const json_t *form, ts_names operands, int *row, ts_error *error);

#endif
