/* Strided tensors: sizes, addressing and copies. A tensor never owns its data. "Dense" means
 * row-major with no gaps, and an element's "index" is its place in that order. */
#ifndef TS_CORE_TENSOR_H
#define TS_CORE_TENSOR_H

#include "core/dtype.h"
#include "core/memory.h"

int64_t ts_tensor_count(const ts_tensor *tensor);

/* The bytes of a dense copy. */
size_t ts_tensor_bytes(const ts_tensor *tensor);

/* Elements from the first to the last that the strides reach, gaps included. */
int64_t ts_tensor_span(const ts_tensor *tensor);

bool ts_tensor_is_dense(const ts_tensor *tensor);
bool ts_tensor_same_shape(const ts_tensor *a, const ts_tensor *b);
void ts_tensor_set_dense_strides(ts_tensor *tensor);

/* How many elements after `data` the element of this index lies. */
int64_t ts_tensor_offset(const ts_tensor *tensor, int64_t index);

/* One element, by index. Slow: loops should load runs. */
double ts_tensor_get(const ts_tensor *tensor, int64_t index);
void ts_tensor_set(const ts_tensor *tensor, int64_t index, double value);

/* Copies bits between tensors of one shape and dtype. Where `to` repeats an element (a stride of
 * zero), the last copy stays. */
void ts_tensor_copy(const ts_tensor *to, const ts_tensor *from);

/* A dense tensor like this one, with uninitialised data from the arena. */
ts_tensor ts_tensor_new_like(const ts_tensor *tensor, ts_arena *arena);

/* The tensor itself if it is dense, or else a dense copy. */
ts_tensor ts_tensor_dense(const ts_tensor *tensor, ts_arena *arena);

/* Gives a dense tensor another dtype, and returns -1. If that would change a value, it leaves the
 * tensor as it is and returns that value's index. */
int64_t ts_tensor_recast(ts_tensor *tensor, ts_dtype dtype, ts_arena *arena);

/* Gives each NaN of a dense tensor the same bits. Processors differ in the sign and the payload of
 * those that they make. */
void ts_tensor_settle_nans(const ts_tensor *tensor);

/* A view of `tensor` stretched to a shape by numpy's rules, or false where they forbid it. */
bool ts_tensor_broadcast(const ts_tensor *tensor, int rank, const int64_t *shape, ts_tensor *view);

/* "[2, 16, 128]" */
const char *ts_show_shape(ts_arena *arena, int rank, const int64_t *shape);

/* The coordinates of an index, in the same form. */
const char *ts_show_place(ts_arena *arena, const ts_tensor *tensor, int64_t index);

#endif
