/* From a case to its tensors. */
#ifndef TS_CASES_MAKE_MAKE_H
#define TS_CASES_MAKE_MAKE_H

#include "cases/sample.h"

/* Makes the inputs, in the arena. Fails where the op refuses them, or they cannot fit in memory.
 * A case of `make_inputs` is left `unmade`. */
bool ts_case_make(const ts_case *recipe, ts_arena *arena, ts_instance *instance, ts_error *error);

/* The two halves of that, for a caller that has its own memory. Between them, it points each
 * present input at room for a dense tensor. */
void ts_case_shape(const ts_case *recipe, ts_instance *instance);
bool ts_case_fill(const ts_case *recipe, ts_instance *instance, ts_arena *arena, ts_error *error);

/* What ts_case_make does for a recipe with a `sample`. The whole inputs exist only meanwhile. */
bool ts_sample_make(const ts_case *recipe, ts_arena *arena, ts_instance *instance, ts_error *error);

/* Writes the whole inputs, dense, each at its own pointer. */
bool ts_sample_fill_whole(const ts_sample *sample, void *const *inputs, ts_arena *arena,
                          ts_error *error);

#endif
