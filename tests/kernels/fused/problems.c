#include "tests/kernels/fused/problems.h"

#include <inttypes.h>

enum {
    MOST_WORK = 150000 /* multiply-adds, roughly */
};

static int64_t draw_length(ts_random *random) {
    static const int64_t lengths[] = {2, 3, 5, 16, 17, 31, 32, 33, 64, 65, 130, 257, 700};
    if (ts_random_chance(random, 0.02)) {
        return 0;
    }
    if (ts_random_chance(random, 0.4)) {
        return ts_random_between(random, 1, 3);
    }
    return lengths[ts_random_between(random, 0, TS_COUNT(lengths) - 1)];
}

static void draw_dims(ts_problem_spec *spec, ts_random *random) {
    const ts_op *op = spec->op;
    do {
        for (int i = 0; i < ts_op_dim_count(op); i++) {
            bool absent = op->dims[i].optional && ts_random_chance(random, 0.5);
            bool is_groups = strcmp(op->dims[i].name, "groups") == 0;
            spec->dims[i] = absent ? TS_ABSENT : ts_max(draw_length(random), is_groups);
        }
    } while (ts_problem_spec_work(spec) > MOST_WORK);
}

static double draw_option(const ts_option_spec *option, ts_random *random) {
    if (option->kind == TS_CHOICE) {
        return (double)ts_random_between(random, 0, (int64_t)option->high);
    }
    /* A large eps keeps a norm of two close samples well conditioned. */
    if (strcmp(option->name, "eps") == 0) {
        return 0.25;
    }
    if (option->is_extra && ts_random_chance(random, 0.5)) {
        return option->usual;
    }
    int64_t choice = ts_random_between(random, 0, option->unusual_count);
    return choice < option->unusual_count ? option->unusual[choice] : option->usual;
}

ts_problem_spec draw_spec(const ts_op *op, ts_dtype dtype, ts_random *random) {
    ts_problem_spec spec = ts_problem_spec_start(op, dtype);
    draw_dims(&spec, random);
    for (int i = 0; i < ts_op_option_count(op); i++) {
        spec.options[i] = draw_option(&op->options[i], random);
    }
    spec.absent = 0;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        bool optional = op->inputs[i].presence != TS_REQUIRED;
        bool is_whole = op->inputs[i].role == TS_TARGET;
        spec.absent |= (unsigned)(optional && ts_random_chance(random, is_whole ? 0.6 : 0.4)) << i;
        if (op->inputs[i].role == TS_MASK) {
            spec.unit_axes[i] = ts_random_chance(random, 0.5) ? ts_random_bits(random) & 15 : 0;
            spec.missing_axes[i] = (int)ts_random_between(random, 0, 2);
        }
        if (optional && !is_whole && op->inputs[i].role != TS_SCALE && dtype != TS_F64 &&
            ts_random_chance(random, 0.3)) {
            spec.input_dtypes[i] = TS_F32;
        }
    }
    return spec;
}

static void fill_input(const ts_tensor *input, ts_role role, ts_random *random) {
    bool masks = role == TS_MASK && ts_formats[input->dtype].has_infinity;
    for (int64_t i = 0, count = ts_tensor_count(input); i < count; i++) {
        double value = 4 * ts_random_unit(random) - 2;
        value = masks && ts_random_chance(random, 0.4) ? -INFINITY : value;
        ts_store(input->dtype, input->data, i, role == TS_VARIANCE ? fabs(value) : value);
    }
}

ts_problem fill_problem(const ts_problem_spec *spec, ts_random *random) {
    const ts_op *op = spec->op;
    ts_problem problem;
    ts_problem_shape(&problem, spec);
    unsigned derived = 0;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        ts_tensor *input = &problem.inputs[i];
        if (input->present) {
            input->data = new_tensor(input->dtype, input->rank, input->shape).data;
            fill_input(input, op->inputs[i].role, random);
            derived |= (unsigned)ts_role_is_derived(op->inputs[i].role) << i;
        }
    }
    if (derived) {
        op->derive(&problem, derived, ts_random_bits(random), &test_arena);
    }
    return problem;
}

operands dense_operands(const ts_problem *problem) {
    operands it = {0};
    memcpy(it.options, problem->options, sizeof it.options);
    memcpy(it.inputs, problem->inputs, (size_t)ts_op_input_count(problem->op) * sizeof(ts_tensor));
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        const ts_tensor *output = &problem->outputs[i];
        if (output->present) {
            it.outputs[i] = new_tensor(output->dtype, output->rank, output->shape);
        }
    }
    return it;
}

static ts_tensor scattered(const ts_tensor *dense, int widest_gap, ts_random *random) {
    int order[TS_MAX_RANK] = {0};
    for (int axis = 0; axis < dense->rank; axis++) {
        int64_t other = ts_random_between(random, 0, axis);
        order[axis] = order[other];
        order[other] = axis;
    }
    ts_tensor it = *dense;
    int64_t stride = ts_random_between(random, 1, 1 + widest_gap);
    for (int i = 0; i < it.rank; i++) {
        int64_t length = it.shape[order[i]];
        it.strides[order[i]] = length == 1 ? ts_random_between(random, 0, 99) : stride;
        stride = stride * ts_max(length, 1) + ts_random_between(random, 0, widest_gap);
    }
    it.data = TENSOR(it.dtype, stride).data;
    ts_tensor_copy(&it, dense);
    return it;
}

operands scattered_operands(const ts_problem *problem, ts_random *random) {
    operands it = dense_operands(problem);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        it.inputs[i] = it.inputs[i].present ? scattered(&it.inputs[i], 1, random) : it.inputs[i];
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (it.outputs[i].present) {
            it.outputs[i] = scattered(&it.outputs[i], 0, random);
        }
    }
    return it;
}

const char *show_problem(const ts_problem *problem) {
    const ts_op *op = problem->op;
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s %s", op->name, ts_formats[problem->dtype].name);
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        ts_buffer_print(&text, " %s=%" PRId64, op->dims[i].name, problem->dims[i]);
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        ts_buffer_print(&text, " %s=%g", op->options[i].name, problem->options[i]);
    }
    return ts_buffer_finish(&text, &test_arena);
}
