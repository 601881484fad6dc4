/* After a staged call: checks the memory in and around its tensors, and takes its outputs. */
#include "cases/mutated.h"
#include "cases/sample.h"
#include "runner/pool/extent.h"
#include "runner/pool/poison.h"

#include <math.h>

static bool guards_hold(const char *region, const ts_tensor_extent *extent) {
    return ts_bytes_are(region + extent->start, extent->data - extent->start, TS_POISON) &&
           ts_bytes_are(region + extent->data_end, extent->end - extent->data_end, TS_POISON);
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
