#include "runner/pool/stage.h"

#include "cases/make/make.h"
#include "cases/mutated.h"
#include "cases/sample.h"
#include "core/bulk.h"
#include "core/hash.h"
#include "runner/pool/poison.h"

#include <math.h>

enum {
    ALIGNMENT = 64,
    /* On each side of a small tensor. A stray write usually starts right at the edge. */
    SMALL_GUARD = 64,
    /* Around a batch or a call, for a write that leaps a guard and has no neighbour to hit. Where a
     * batch ends depends on timing, and a verdict must not. */
    MARGIN = 65536
};

/* Bytes of the region: a guard, the elements with their gaps, and a guard. */
struct ts_tensor_extent {
    size_t start, data, data_end, end;
    uint64_t hash; /* of a sampled case's input, of which the judge has no copy */
};

static const ts_tensor *tensor_of(const ts_stage *stage, int call, int operand) {
    const ts_problem *problem = ts_whole_problem(&stage->trials[call].instance);
    return operand < stage->inputs ? &problem->inputs[operand]
                                   : &problem->outputs[operand - stage->inputs];
}

static const ts_placement *placement_of(const ts_stage *stage, int call, int operand) {
    const ts_instance *instance = &stage->trials[call].instance;
    return operand < stage->inputs ? &instance->inputs[operand]
                                   : &instance->outputs[operand - stage->inputs];
}

static ts_tensor_extent *extent_of(const ts_stage *stage, int call, int operand) {
    return &stage->extents[call * (stage->inputs + stage->outputs) + operand];
}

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

/* Writes an input's elements, and poison in the gaps between them. */
static void write_elements(const ts_tensor *input, const ts_placement *placement, char *to,
                           size_t bytes) {
    if (!placement->strided) {
        ts_bulk_copy(to, input->data, bytes);
        return;
    }
    ts_tensor placed = ts_placed(input, placement);
    placed.data = memset(to, TS_POISON, bytes);
    ts_tensor_copy(&placed, input);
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

static uint64_t hash_of_extent(const char *region, const ts_tensor_extent *extent) {
    return ts_hash(region + extent->data, extent->data_end - extent->data, 0);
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

static bool is_all(const void *bytes, size_t size, int value) {
    const unsigned char *at = bytes;
    return size == 0 || (at[0] == value && memcmp(at, at + 1, size - 1) == 0);
}

static bool guards_hold(const char *region, const ts_tensor_extent *extent) {
    return is_all(region + extent->start, extent->data - extent->start, TS_POISON) &&
           is_all(region + extent->data_end, extent->end - extent->data_end, TS_POISON);
}

static bool is_unchanged(const ts_stage *stage, const char *region, int call, int input,
                         ts_arena *arena) {
    const ts_tensor *tensor = tensor_of(stage, call, input);
    const ts_placement *placement = placement_of(stage, call, input);
    const ts_tensor_extent *extent = extent_of(stage, call, input);
    if (stage->trials[call].instance.sample) {
        return hash_of_extent(region, extent) == extent->hash;
    }
    size_t bytes = extent->data_end - extent->data;
    ts_mark mark = ts_arena_mark(arena);
    void *expected = tensor->data;
    if (placement->strided) {
        expected = ts_arena_take(arena, bytes, 1);
        write_elements(tensor, placement, expected, bytes);
    }
    bool same = ts_bulk_equal(region + extent->data, expected, bytes);
    ts_arena_rewind(arena, mark);
    return same;
}

/* Whether the bytes between an input's elements still hold poison, whatever the elements hold. */
static bool gaps_hold(const ts_stage *stage, const char *region, int call, int input,
                      ts_arena *arena) {
    const ts_placement *placement = placement_of(stage, call, input);
    if (!placement->strided) {
        return true;
    }
    const ts_tensor_extent *extent = extent_of(stage, call, input);
    size_t bytes = extent->data_end - extent->data;
    ts_mark mark = ts_arena_mark(arena);
    ts_tensor found = ts_placed(tensor_of(stage, call, input), placement);
    found.data = (char *)region + extent->data;
    ts_tensor elements = ts_tensor_dense(&found, arena);
    char *expected = ts_arena_take(arena, bytes, 1);
    write_elements(&elements, placement, expected, bytes);
    bool hold = ts_bulk_equal(found.data, expected, bytes);
    ts_arena_rewind(arena, mark);
    return hold;
}

static ts_reason check_input(const ts_stage *stage, const char *region, int call, int input,
                             ts_arena *arena) {
    bool is_mutated = stage->trials[call].instance.mutated >> input & 1;
    if (is_mutated || !is_unchanged(stage, region, call, input, arena)) {
        if (!gaps_hold(stage, region, call, input, arena)) {
            return TS_WROTE_OUTSIDE;
        }
        if (!is_mutated) {
            return TS_CHANGED_INPUT;
        }
    }
    return guards_hold(region, extent_of(stage, call, input)) ? TS_NO_REASON : TS_WROTE_OUTSIDE;
}

/* The storage dtype must fit where the output was due. */
static bool may_return_as(const ts_problem *problem, int output, ts_dtype dtype) {
    ts_dtype due = problem->outputs[output].dtype;
    return dtype == due ||
           (ts_output_may_be_narrow(problem->op, output) && dtype == problem->dtype &&
            ts_formats[dtype].size <= ts_formats[due].size);
}

static void fail_call(ts_outcome *outcome, ts_verdict status, const char *message) {
    outcome->status = status;
    outcome->message = message;
}

/* An output that adds over all rows has no reference. It is kept as NaN, and is not present unless
 * something is wrong with its memory. */
static void take_sample(const ts_stage *stage, const ts_sample *sample, int output,
                        const ts_tensor *written, ts_outcome *outcome, ts_arena *arena) {
    ts_tensor *taken = &outcome->outputs[output].tensor;
    *taken = ts_sample_take(sample, TS_MAX_INPUTS + output, written, arena);
    outcome->poisoned[output] = ts_poison_map(written, stage->output_poison, arena);
    if (!(sample->judged >> output & 1)) {
        memset(taken->data, TS_POISON, ts_tensor_bytes(taken));
        taken->present = outcome->faults[output] != TS_NO_REASON;
    }
}

static void take_outputs(const ts_stage *stage, const char *region, const ts_tensor *returned,
                         int call, ts_outcome *outcome, ts_arena *arena) {
    const ts_sample *sample = stage->trials[call].instance.sample;
    const ts_problem *problem = ts_whole_problem(&stage->trials[call].instance);
    bool any = false;
    bool any_taken = false;
    for (int i = 0; i < stage->outputs; i++) {
        int operand = stage->inputs + i;
        ts_dtype dtype = returned[i].dtype;
        if (!problem->outputs[i].present || !returned[i].present) {
            continue;
        }
        if (!may_return_as(problem, i, dtype)) {
            fail_call(outcome, TS_ERROR,
                      ts_arena_format(arena, "output %s must be %s", problem->outputs[i].name,
                                      ts_formats[problem->outputs[i].dtype].name));
            return;
        }
        const ts_tensor_extent *extent = extent_of(stage, call, operand);
        ts_tensor written = ts_placed(&problem->outputs[i], placement_of(stage, call, operand));
        written.dtype = dtype;
        written.data = (char *)region + extent->data;
        if (sample) {
            take_sample(stage, sample, i, &written, outcome, arena);
        } else {
            outcome->outputs[i].tensor = ts_tensor_new_like(&written, arena);
            ts_tensor_copy(&outcome->outputs[i].tensor, &written);
        }
        any = true;
        any_taken = any_taken || outcome->outputs[i].tensor.present;
    }
    if (!any) {
        fail_call(outcome, TS_ERROR, "it returned none of the outputs");
    } else if (!any_taken) {
        fail_call(outcome, TS_UNSUPPORTED,
                  "a sample can judge none of the outputs that it returned");
    }
}

static const char *take_message(const ts_stage *stage, const char *region, int call,
                                ts_arena *arena) {
    const char *text =
        region + ts_wire_message_offset(stage->inputs + stage->outputs, stage->count, call);
    return ts_valid_utf8(arena, ts_arena_copy_text(arena, text, strnlen(text, TS_WIRE_TEXT - 1)));
}

/* Every guard is checked, whatever the call returned: a neighbour's stray write may be in it. A
 * fault around an input, or around an output that was left out, is every output's. Returns a bit
 * for each input that was changed and should not have been. */
static unsigned check_memory(const ts_stage *stage, const char *region, const ts_wire_call *wire,
                             int call, ts_reason *faults, ts_arena *arena) {
    ts_reason common = TS_NO_REASON;
    unsigned changed = 0;
    for (int i = 0; i < stage->inputs; i++) {
        if (tensor_of(stage, call, i)->present) {
            ts_reason fault = check_input(stage, region, call, i, arena);
            changed |= (unsigned)(fault == TS_CHANGED_INPUT) << i;
            common = common ? common : fault;
        }
    }
    bool broken[TS_MAX_OUTPUTS] = {0};
    for (int i = 0; i < stage->outputs; i++) {
        int operand = stage->inputs + i;
        broken[i] =
            (wire->strays >> i & 1) || !guards_hold(region, extent_of(stage, call, operand));
        if (broken[i] && !wire->tensors[operand].present && !common) {
            common = TS_WROTE_OUTSIDE;
        }
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        faults[i] = broken[i] ? TS_WROTE_OUTSIDE : common;
    }
    return changed;
}

static const char *explain_change(const ts_instance *instance, unsigned changed, ts_arena *arena) {
    const ts_op *op = instance->problem.op;
    unsigned all = changed | instance->mutated;
    return ts_arena_format(
        arena,
        "it changed its input%s %s. If it is meant to work in place, add "
        "`mutates: [%s]` to the suite, or mutates=%s to the case",
        changed & (changed - 1) ? "s" : "", ts_mutated_text(op, changed, ", ", arena),
        ts_mutated_text(op, all, ", ", arena), ts_mutated_text(op, all, ",", arena));
}

static bool has_fault(const ts_outcome *outcome) {
    bool any = false;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        any = any || outcome->faults[i];
    }
    return any;
}

/* Declining does not undo a write. Every output that was owed is taken as it lies, and is a bug. */
static void charge_decline(const ts_stage *stage, const char *region, int call, ts_outcome *outcome,
                           ts_arena *arena) {
    const ts_problem *problem = ts_whole_problem(&stage->trials[call].instance);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        outcome->faults[i] = outcome->faults[i] ? outcome->faults[i] : TS_WROTE_OUTSIDE;
    }
    take_outputs(stage, region, problem->outputs, call, outcome, arena);
    if (outcome->message) {
        outcome->message =
            ts_arena_format(arena, "before it declined the case, %s", outcome->message);
    }
}

void ts_stage_collect(const ts_stage *stage, const char *region, int call, ts_outcome *outcome,
                      ts_arena *arena) {
    int operands = stage->inputs + stage->outputs;
    const ts_wire_call *wire = (const ts_wire_call *)(region + ts_wire_call_offset(operands, call));
    unsigned changed = check_memory(stage, region, wire, call, outcome->faults, arena);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        outcome->outputs[i].tensor.present = 0;
        outcome->outputs[i].inexact_count = 0;
        outcome->poisoned[i] = NULL;
    }
    const char *message = wire->has_message ? take_message(stage, region, call, arena) : NULL;
    bool is_charged = wire->status == TS_DECLINED && has_fault(outcome);
    outcome->seconds = wire->status == TS_DONE ? wire->seconds : NAN;
    if (wire->status != TS_DONE && !is_charged) {
        fail_call(outcome, wire->status == TS_DECLINED ? TS_UNSUPPORTED : TS_ERROR, message);
        return;
    }
    outcome->status = TS_OK;
    outcome->message = wire->strays ? message : NULL;
    if (changed && !outcome->message) {
        outcome->message = explain_change(&stage->trials[call].instance, changed, arena);
    }
    if (is_charged) {
        charge_decline(stage, region, call, outcome, arena);
    } else {
        take_outputs(stage, region, wire->tensors + stage->inputs, call, outcome, arena);
    }
}

bool ts_stage_collect_reply(const ts_stage *stage, const char *region, ts_outcome *outcome,
                            ts_arena *arena) {
    int operands = stage->inputs + stage->outputs;
    const ts_wire_call *wire = (const ts_wire_call *)(region + ts_wire_call_offset(operands, 0));
    const ts_problem *problem = &stage->trials[0].instance.problem;
    bool is_odd = wire->strays != 0;
    *outcome = (ts_outcome){.seconds = wire->status == TS_DONE ? wire->seconds : NAN};
    if (wire->status != TS_DONE) {
        fail_call(outcome, wire->status == TS_DECLINED ? TS_UNSUPPORTED : TS_ERROR,
                  wire->has_message ? take_message(stage, region, 0, arena) : NULL);
        return is_odd;
    }
    for (int i = 0; i < stage->outputs; i++) {
        const ts_tensor *returned = &wire->tensors[stage->inputs + i];
        ts_tensor *output = &outcome->outputs[i].tensor;
        *output = problem->outputs[i];
        output->present = output->present && returned->present;
        if (output->present && may_return_as(problem, i, returned->dtype)) {
            output->dtype = returned->dtype;
        }
        is_odd |= output->present && output->dtype != returned->dtype;
    }
    return is_odd;
}

bool ts_holds_poison(const ts_tensor *output, const ts_tensor *second) {
    size_t size = ts_formats[output->dtype].size;
    size_t bytes = ts_tensor_bytes(output);
    const char *first = output->data;
    for (size_t at = 0; at < bytes; at += size) {
        if ((unsigned char)first[at] == TS_POISON && is_all(first + at, size, TS_POISON) &&
            (!second || is_all((const char *)second->data + at, size, TS_OTHER_POISON))) {
            return true;
        }
    }
    return false;
}
