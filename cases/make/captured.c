#include "cases/make/captured.h"

#include "core/hash.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool ts_capture_read(const char *path, const ts_op *op, ts_arena *arena, ts_case_file *file,
                     ts_error *error) {
    ts_file_overrides overrides = {.custom = &(ts_custom_ops){1, &op}};
    if (!ts_case_file_read(path, &overrides, arena, file, error)) {
        return ts_fail_in(error, "capture");
    }
    const ts_op *own = file->instance.problem.op;
    return own == op || ts_fail(error, TS_BAD_INPUT, "capture %s is a call of %s, not of %s", path,
                                own->name, op->name);
}

uint64_t ts_capture_hash(const ts_case_file *file) {
    const ts_instance *instance = &file->instance;
    const ts_problem *problem = &instance->problem;
    uint64_t hash = ts_instance_hash(instance);
    int options = ts_op_option_count(problem->op);
    while (options > 0 && ts_option_is_implied(&problem->op->options[options - 1],
                                               problem->options[options - 1])) {
        options--;
    }
    hash = ts_hash(problem->options, (size_t)options * sizeof(double), hash);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        ts_tensor placed = ts_placed(&problem->inputs[i], &instance->inputs[i]);
        if (placed.present) {
            int64_t facts[] = {i, placed.dtype, instance->inputs[i].offset};
            size_t size = (size_t)placed.rank * sizeof(int64_t);
            hash = ts_hash(facts, sizeof facts, hash);
            hash = ts_hash(placed.strides, size, ts_hash(placed.shape, size, hash));
        }
    }
    return hash ? hash : 1;
}

static bool gives_same_dtypes(const ts_problem_spec *spec, const ts_problem *problem) {
    ts_problem other;
    ts_problem_shape(&other, spec);
    bool same = true;
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        same = same && other.inputs[i].dtype == problem->inputs[i].dtype;
    }
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        same = same && other.outputs[i].dtype == problem->outputs[i].dtype;
    }
    return same;
}

ts_case ts_capture_recipe(const ts_case_file *file) {
    const ts_instance *instance = &file->instance;
    ts_case recipe = ts_case_start(instance->problem.op, instance->problem.dtype);
    recipe.spec = file->spec;
    /* A file states the dtype of every tensor, and a case only those that are not the default. */
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        ts_problem_spec plainer = recipe.spec;
        *ts_problem_spec_dtype_at(&plainer, i) = TS_DEFAULT_DTYPE;
        recipe.spec = gives_same_dtypes(&plainer, &instance->problem) ? plainer : recipe.spec;
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_placement *placement = &instance->inputs[i];
        if (instance->problem.inputs[i].present) {
            recipe.fills[i] = ts_fill_usual(TS_CAPTURED);
            recipe.layouts[i] = (ts_layout){placement->strided ? TS_AS_CAPTURED : TS_DENSE, 0,
                                            (int)placement->offset};
        }
    }
    return recipe;
}

static bool holds_block(const ts_tensor *whole, const ts_tensor *block) {
    bool holds = whole->present && whole->rank == block->rank;
    for (int axis = 0; holds && axis < block->rank; axis++) {
        holds = block->shape[axis] <= whole->shape[axis];
    }
    return holds;
}

/* In another dtype, finite values saturate, as those of any fill do. */
static void copy_block(const ts_tensor *to, const ts_tensor *whole, ts_arena *arena) {
    ts_tensor block = *whole;
    memcpy(block.shape, to->shape, sizeof block.shape);
    if (to->dtype == block.dtype) {
        ts_tensor_copy(to, &block);
        return;
    }
    block = ts_tensor_dense(&block, arena);
    double largest = ts_formats[to->dtype].largest;
    for (int64_t i = 0, count = ts_tensor_count(to); i < count; i++) {
        double value = ts_load(block.dtype, block.data, i);
        ts_store(to->dtype, to->data, i,
                 isfinite(value) ? fmax(-largest, fmin(value, largest)) : value);
    }
}

/* Whether each axis steps over all that the finer ones span, leaving aside broadcast ones. */
static bool has_no_overlap(const ts_tensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t span = 0;
        for (int other = 0; other < tensor->rank; other++) {
            bool is_finer = other != axis && tensor->strides[other] <= tensor->strides[axis];
            span += is_finer ? (tensor->shape[other] - 1) * tensor->strides[other] : 0;
        }
        if (tensor->shape[axis] > 1 && tensor->strides[axis] > 0 && tensor->strides[axis] <= span) {
            return false;
        }
    }
    return true;
}

/* Strides that overlap suit only the file's own values, and a broadcast would falsify derived ones.
 * Such an input stays dense. */
static void place_input(const ts_case *recipe, int input, const ts_instance *from,
                        ts_instance *to) {
    const ts_tensor *whole = &from->problem.inputs[input];
    const ts_tensor *own = &to->problem.inputs[input];
    ts_tensor placed = ts_placed(whole, &from->inputs[input]);
    ts_dist dist = recipe->fills[input].dist;
    to->inputs[input].strided =
        dist != TS_DERIVED && holds_block(whole, own) &&
        ((dist == TS_CAPTURED && ts_tensor_same_shape(whole, own)) || has_no_overlap(&placed));
    memcpy(to->inputs[input].strides, placed.strides, sizeof placed.strides);
}

static bool take_inputs(const ts_case *recipe, const ts_case_file *file, ts_instance *instance,
                        ts_arena *arena, ts_error *error) {
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &instance->problem.inputs[i];
        const ts_tensor *whole = &file->instance.problem.inputs[i];
        if (input->present && recipe->layouts[i].kind == TS_AS_CAPTURED) {
            place_input(recipe, i, &file->instance, instance);
        }
        if (!input->present || recipe->fills[i].dist != TS_CAPTURED) {
            continue;
        }
        if (!holds_block(whole, input)) {
            return ts_fail(error, TS_BAD_INPUT, "capture %s has no %s as large as %s",
                           recipe->capture.path, input->name,
                           ts_show_shape(arena, input->rank, input->shape));
        }
        copy_block(input, whole, arena);
    }
    return true;
}

static bool check_needs_no_file(const ts_case *recipe, const ts_problem *problem, ts_error *error) {
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (problem->inputs[i].present &&
            (recipe->fills[i].dist == TS_CAPTURED || recipe->layouts[i].kind == TS_AS_CAPTURED)) {
            return ts_fail(error, TS_BAD_INPUT, "%s is captured; name its file with capture=PATH",
                           problem->inputs[i].name);
        }
    }
    return true;
}

static bool check_unchanged(const ts_capture *capture, const ts_case_file *file, ts_error *error) {
    return capture->hash == 0 || capture->hash == ts_capture_hash(file) ||
           ts_fail(error, TS_BAD_INPUT,
                   "capture %s has changed since the run began; put it back, or start a new run",
                   capture->path);
}

bool ts_capture_apply(const ts_case *recipe, ts_instance *instance, ts_arena *arena,
                      ts_error *error) {
    const ts_capture *capture = &recipe->capture;
    if (!capture->path[0]) {
        return check_needs_no_file(recipe, &instance->problem, error);
    }
    ts_mark mark = ts_arena_mark(arena);
    ts_case_file file;
    bool applied = ts_capture_read(capture->path, recipe->spec.op, arena, &file, error) &&
                   check_unchanged(capture, &file, error) &&
                   take_inputs(recipe, &file, instance, arena, error);
    ts_arena_rewind(arena, mark);
    return applied;
}
