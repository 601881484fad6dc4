#include "runner/pool/stage.h"

#include "cases/sample.h"
#include "runner/pool/extent.h"

#include <math.h>

enum {
    ALIGNMENT = 64,
    /* On each side of a small tensor. A stray write usually starts right at the edge. */
    SMALL_GUARD = 64,
    /* Around a batch or a call, for a write that leaps a guard and has no neighbour to hit. Where a
     * batch ends depends on timing, and a verdict must not. */
    MARGIN = 65536
};

static ts_tensor_extent plan_extent(const ts_tensor *tensor, const ts_placement *placement,
                                    size_t start) {
    if (!tensor->present) {
        return (ts_tensor_extent){start, start, start, start};
    }
    size_t size = ts_formats[tensor->dtype].size;
    size_t bytes = ts_tensor_bytes(tensor);
    if (placement->strided) {
        ts_tensor placed = ts_placed(tensor, placement);
        bytes = (size_t)ts_tensor_span(&placed) * size;
    }
    size_t guard = bytes < TS_LARGE_GUARD ? SMALL_GUARD : TS_LARGE_GUARD;
    size_t unit = bytes < TS_SMALLEST_MAPPED ? ALIGNMENT : TS_LARGEST_PAGE;
    size_t data = ts_align_up(start, unit) + guard + (size_t)placement->offset * size;
    return (ts_tensor_extent){start, data, data + bytes, ts_align_up(data + bytes + guard, unit)};
}

uint32_t ts_default_options(const ts_problem *problem) {
    const ts_op *op = problem->op;
    uint32_t bits = 0;
    for (int i = 0; i < TS_MAX_OPTIONS && op->options[i].name; i++) {
        double usual = op->options[i].usual;
        if (isnan(usual) && op->settle) {
            ts_problem unstated = *problem;
            unstated.options[i] = NAN;
            op->settle(&unstated);
            usual = unstated.options[i];
        }
        /* An option that is still unsettled only repeats a dim. */
        bits |= (uint32_t)(isnan(usual) || problem->options[i] == usual) << i;
    }
    return bits;
}

static void write_call(const ts_stage *stage, char *region, int call) {
    int operands = stage->inputs + stage->outputs;
    ts_wire_call *wire = (ts_wire_call *)(region + ts_wire_call_offset(operands, call));
    memcpy(wire->options, stage->trials[call].instance.problem.options, sizeof wire->options);
    wire->setting = stage->trials[call].instance.setting;
    wire->mutated = stage->trials[call].instance.mutated;
    wire->strays = 0;
    wire->default_options = ts_default_options(&stage->trials[call].instance.problem);
    for (int i = 0; i < operands; i++) {
        const ts_tensor *tensor = tensor_of(stage, call, i);
        const ts_placement *placement = placement_of(stage, call, i);
        const ts_tensor_extent *extent = extent_of(stage, call, i);
        wire->tensors[i] = *tensor;
        wire->offsets[i] = extent->data;
        if (!tensor->present) {
            continue;
        }
        if (placement->strided) {
            memcpy(wire->tensors[i].strides, placement->strides, (size_t)tensor->rank * 8);
        }
        if (stage->is_resident) {
            continue;
        }
        memset(region + extent->start, TS_POISON, extent->data - extent->start);
        memset(region + extent->data_end, TS_POISON, extent->end - extent->data_end);
        if (i >= stage->inputs) {
            ts_bulk_set(region + extent->data, stage->output_poison,
                        extent->data_end - extent->data);
        } else if (!stage->trials[call].instance.sample) {
            write_elements(tensor, placement, region + extent->data,
                           extent->data_end - extent->data);
        }
    }
}

/* A sampled case's inputs are made again for each call, where the kernel will read them. */
static bool make_in_place(const ts_stage *stage, char *region, int call, ts_arena *arena,
                          ts_error *error) {
    void *inputs[TS_MAX_INPUTS] = {0};
    for (int i = 0; i < stage->inputs; i++) {
        inputs[i] = region + extent_of(stage, call, i)->data;
    }
    if (!ts_sample_fill_whole(stage->trials[call].instance.sample, inputs, arena, error)) {
        return false;
    }
    for (int i = 0; i < stage->inputs; i++) {
        extent_of(stage, call, i)->hash = hash_of_extent(region, extent_of(stage, call, i));
    }
    return true;
}

/* Plans the calls from `first` to `last` inside one margin, which widens their outermost guards.
 * Returns where they end. */
static size_t plan_calls(const ts_stage *stage, int first, int last, size_t start, size_t margin) {
    ts_tensor_extent *lowest = NULL;
    ts_tensor_extent *highest = NULL;
    size_t end = start + margin;
    for (int call = first; call <= last; call++) {
        for (int i = 0; i < stage->inputs + stage->outputs; i++) {
            ts_tensor_extent *extent = extent_of(stage, call, i);
            *extent = plan_extent(tensor_of(stage, call, i), placement_of(stage, call, i), end);
            end = extent->end;
            highest = extent->end > extent->start ? extent : highest;
            lowest = lowest ? lowest : highest;
        }
    }
    if (lowest && highest) {
        lowest->start -= margin;
        highest->end += margin;
    }
    return end + margin;
}

static size_t plan_batch(const ts_stage *stage, size_t start) {
    if (stage->separation != TS_CALL_MARGINS) {
        size_t margin = stage->separation == TS_ISOLATED ? 0 : MARGIN;
        return plan_calls(stage, 0, stage->count - 1, start, margin);
    }
    for (int call = 0; call < stage->count; call++) {
        start = plan_calls(stage, call, call, start, MARGIN);
    }
    return start;
}

static void reset_progress(ts_progress *progress) {
    atomic_store(&progress->compiling, 0);
    atomic_store(&progress->current, -1);
    atomic_store(&progress->finished, 0);
    atomic_store(&progress->fatal, -1);
    atomic_store(&progress->cancelled, 0);
    atomic_store(&progress->spoiled, 0);
    atomic_store(&progress->refused, 0);
}

bool ts_stage_calls(ts_worker_process *worker, ts_stage *stage, ts_arena *arena, ts_error *error) {
    const ts_op *op = stage->trials[0].instance.problem.op;
    int count = stage->count;
    stage->inputs = ts_op_input_count(op);
    stage->outputs = ts_op_output_count(op);
    int operands = stage->inputs + stage->outputs;
    stage->extents = TS_TAKE(arena, ts_tensor_extent, count * operands);
    size_t start = ts_align_up(ts_wire_message_offset(operands, count, count), TS_WIRE_TEXT);
    size_t end = plan_batch(stage, start);
    if (!ts_worker_process_reserve(worker, end, error)) {
        return false;
    }
    for (int call = 0; call < count; call++) {
        write_call(stage, worker->region, call);
        if (stage->trials[call].instance.sample &&
            !make_in_place(stage, worker->region, call, arena, error)) {
            return false;
        }
    }
    reset_progress((ts_progress *)worker->region);
    stage->request = (ts_request){.kind = TS_REQUEST_RUN,
                                  .count = count,
                                  .region_size = worker->region_size,
                                  .data_start = start,
                                  .data_end = end,
                                  .poison = stage->output_poison,
                                  .isolates = stage->separation != TS_BATCH_MARGINS,
                                  .is_resident = stage->is_resident};
    return true;
}

size_t ts_stage_offset(const ts_stage *stage, int operand) {
    return extent_of(stage, 0, operand)->data - stage->request.data_start;
}
