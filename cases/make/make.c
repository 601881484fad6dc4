#include "cases/make/make.h"

#include "cases/footprint.h"
#include "cases/make/captured.h"
#include "cases/mutated.h"
#include "cases/sample.h"

#include <math.h>

static void place_outputs(const ts_case *recipe, ts_instance *instance) {
    const ts_op *op = recipe->spec.op;
    for (int i = 0; i < TS_MAX_OUTPUTS && op->outputs[i].name; i++) {
        bool last = recipe->channels_last_outputs && op->outputs[i].role != TS_STATISTIC;
        ts_layout layout = {.kind = last ? TS_CHANNELS_LAST : TS_DENSE};
        ts_layout_place(&layout, &instance->problem.outputs[i], &instance->outputs[i]);
    }
}

void ts_case_shape(const ts_case *recipe, ts_instance *instance) {
    ts_problem_shape(&instance->problem, &recipe->spec);
    instance->precision = recipe->precision;
    instance->setting = recipe->setting;
    instance->mutated = recipe->mutated;
    instance->unmade = NULL;
    instance->sample = NULL;
    place_outputs(recipe, instance);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &instance->problem.inputs[i];
        if (!input->present) {
            continue;
        }
        ts_layout layout = recipe->layouts[i];
        /* Repeating some values of a derived input would make it untrue. */
        if (recipe->fills[i].dist == TS_DERIVED && layout.kind == TS_BROADCAST) {
            layout.kind = TS_DENSE;
        }
        ts_layout_place(&layout, input, &instance->inputs[i]);
    }
}

/* Under a derived scale, an input's fill gives the values that the op then quantises. A captured
 * input is in its format already, and is quantised again from there. */
static ts_tensor tensor_to_fill(const ts_case *recipe, int input, ts_problem *problem,
                                ts_arena *arena) {
    const ts_op *op = problem->op;
    const char *scale = op->inputs[input].scale;
    ts_tensor tensor = problem->inputs[input];
    if (scale && recipe->fills[input].dist != TS_CAPTURED &&
        recipe->fills[ts_name_find(TS_ALL_NAMES(op->inputs), scale)].dist == TS_DERIVED) {
        tensor.dtype = TS_F32;
        tensor = ts_tensor_new_like(&tensor, arena);
        problem->unquantised[input] = tensor.data;
    }
    return tensor;
}

static ts_fill fill_of(const ts_case *recipe, int input) {
    ts_fill fill = recipe->fills[input];
    if (recipe->spec.op->inputs[input].role == TS_SCALE) {
        fill.sign = TS_POSITIVE;
        fill.special = fabs(fill.special);
    }
    return fill;
}

bool ts_case_fill(const ts_case *recipe, ts_instance *instance, ts_arena *arena, ts_error *error) {
    const ts_op *op = recipe->spec.op;
    ts_problem *problem = &instance->problem;
    if ((op->admits && !op->admits(problem, error)) ||
        !ts_capture_apply(recipe, instance, arena, error)) {
        return false;
    }
    unsigned derived = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &problem->inputs[i];
        if (!input->present) {
            continue;
        }
        ts_tensor filled = tensor_to_fill(recipe, i, problem, arena);
        if (recipe->fills[i].dist == TS_DERIVED) {
            derived |= 1U << i;
        } else if (recipe->fills[i].dist != TS_CAPTURED) {
            ts_fill fill = fill_of(recipe, i);
            ts_fill_tensor(&fill, recipe->seed, i, &filled, arena);
        }
        ts_repeat_broadcast_axes(&filled, &instance->inputs[i], arena);
        if (recipe->mutated >> i & 1) {
            ts_place_for_writing(input, &instance->inputs[i]);
        }
    }
    if (derived) {
        ts_problem_derive(problem, derived, recipe->seed, arena);
    }
    return !op->check || op->check(problem, error);
}

static void leave_unmade(const ts_case *recipe, ts_instance *instance, ts_arena *arena) {
    instance->unmade = memcpy(TS_TAKE(arena, ts_case, 1), recipe, sizeof *recipe);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        instance->problem.inputs[i].present = 0;
        instance->inputs[i] = (ts_placement){0};
    }
}

bool ts_case_make(const ts_case *recipe, ts_arena *arena, ts_instance *instance, ts_error *error) {
    if (recipe->sample > 0) {
        return ts_problem_spec_can_be_sampled(&recipe->spec, error) &&
               ts_case_check_memory(recipe, error) &&
               ts_sample_make(recipe, arena, instance, error);
    }
    if (!ts_case_check_memory(recipe, error)) {
        return false;
    }
    ts_case_shape(recipe, instance);
    if (recipe->spec.op->is_made) {
        leave_unmade(recipe, instance, arena);
        return true;
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        ts_tensor *input = &instance->problem.inputs[i];
        if (input->present) {
            input->data = ts_arena_take(arena, ts_tensor_bytes(input), 1);
        }
    }
    return ts_case_fill(recipe, instance, arena, error);
}
