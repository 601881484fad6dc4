/* Where each tensor of a stage lies in the worker's region. Private to stage.c and collect.c. */
#ifndef TS_RUNNER_POOL_EXTENT_H
#define TS_RUNNER_POOL_EXTENT_H

#include "cases/make/make.h"
#include "core/bulk.h"
#include "core/hash.h"
#include "runner/pool/stage.h"

/* Bytes of the region: a guard, the elements with their gaps, and a guard. */
struct ts_tensor_extent {
    size_t start, data, data_end, end;
    uint64_t hash; /* of a sampled case's input, of which the judge has no copy */
};

static inline const ts_tensor *tensor_of(const ts_stage *stage, int call, int operand) {
    const ts_problem *problem = ts_whole_problem(&stage->trials[call].instance);
    return operand < stage->inputs ? &problem->inputs[operand]
                                   : &problem->outputs[operand - stage->inputs];
}

static inline const ts_placement *placement_of(const ts_stage *stage, int call, int operand) {
    const ts_instance *instance = &stage->trials[call].instance;
    return operand < stage->inputs ? &instance->inputs[operand]
                                   : &instance->outputs[operand - stage->inputs];
}

static inline ts_tensor_extent *extent_of(const ts_stage *stage, int call, int operand) {
    return &stage->extents[call * (stage->inputs + stage->outputs) + operand];
}

/* Writes an input's elements, and poison in the gaps between them. */
static inline void write_elements(const ts_tensor *input, const ts_placement *placement, char *to,
                                  size_t bytes) {
    if (!placement->strided) {
        ts_bulk_copy(to, input->data, bytes);
        return;
    }
    ts_tensor placed = ts_placed(input, placement);
    placed.data = memset(to, TS_POISON, bytes);
    ts_tensor_copy(&placed, input);
}

static inline uint64_t hash_of_extent(const char *region, const ts_tensor_extent *extent) {
    return ts_hash(region + extent->data, extent->data_end - extent->data, 0);
}

#endif
