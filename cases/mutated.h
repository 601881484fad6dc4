/* `mutates`: the inputs that a kernel may overwrite, kept as a bit for each. */
#ifndef TS_CASES_MUTATED_H
#define TS_CASES_MUTATED_H

#include "cases/layout.h"
#include "kernels/ops/op.h"

/* Adds the inputs in a list with commas. */
bool ts_mutated_parse(const ts_op *op, const char *list, unsigned *mutated, ts_error *error);

/* Their names, or NULL if there are none. */
const char *ts_mutated_text(const ts_op *op, unsigned mutated, const char *separator,
                            ts_arena *arena);

/* Makes a placement dense if its elements share memory, since no kernel can work in place there. */
void ts_place_for_writing(const ts_tensor *tensor, ts_placement *placement);

#endif
