#include "tests/kernels/ops/problems.h"

#include "tests/support/check.h"

const ts_op *op_named(const char *name) {
    ts_error error;
    const ts_op *op = NULL;
    CHECK_OK(ts_op_find(name, &op, &error));
    return op;
}

int dim_at(const ts_op *op, const char *name) {
    return ts_name_find(TS_ALL_NAMES(op->dims), name);
}

int option_at(const ts_op *op, const char *name) {
    return ts_name_find(TS_ALL_NAMES(op->options), name);
}

static double random_option(const ts_option_spec *option, ts_random *random) {
    if (option->kind == TS_CHOICE) {
        return (double)ts_random_between(random, 0, (int64_t)option->high);
    }
    if (option->unusual_count == 0 || ts_random_chance(random, option->is_extra ? 0.6 : 0.3)) {
        return option->usual;
    }
    double value = option->unusual[ts_random_between(random, 0, option->unusual_count - 1)];
    return value == 0 && strcmp(option->name, "eps") == 0 ? option->usual : value;
}

ts_problem_spec random_spec(const ts_op *op, ts_dtype dtype, int64_t low, int64_t high,
                            ts_random *random) {
    ts_problem_spec spec = ts_problem_spec_start(op, dtype);
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        bool absent = op->dims[i].optional && ts_random_chance(random, 0.5);
        int64_t most = ts_max(low, ts_min(high, op->dims[i].high));
        spec.dims[i] = absent ? TS_ABSENT : ts_random_between(random, low, most);
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        spec.options[i] = random_option(&op->options[i], random);
    }
    spec.absent = 0;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        double share = op->inputs[i].role == TS_TARGET ? 0.6 : 0.3;
        bool absent = op->inputs[i].presence != TS_REQUIRED && ts_random_chance(random, share);
        spec.absent |= (unsigned)absent << i;
        if (op->inputs[i].role == TS_MASK && !ts_formats[dtype].has_infinity) {
            spec.input_dtypes[i] = TS_F32;
        }
        if (op->inputs[i].role == TS_MASK && ts_random_chance(random, 0.6)) {
            spec.unit_axes[i] = (unsigned)ts_random_between(random, 0, 15);
            spec.missing_axes[i] = (int)ts_random_between(random, 0, 2);
        }
    }
    return spec;
}

ts_problem empty_problem(const ts_problem_spec *spec, ts_arena *arena) {
    ts_problem problem;
    ts_problem_shape(&problem, spec);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (problem.inputs[i].present) {
            problem.inputs[i].data = TS_ZEROS(arena, char, ts_tensor_bytes(&problem.inputs[i]));
        }
    }
    return problem;
}

static double random_value(ts_role role, double offset, ts_random *random) {
    double value = -3;
    for (int i = 0; i < 3; i++) {
        value += 2 * ts_random_unit(random);
    }
    if (role == TS_MASK) {
        return ts_random_chance(random, 0.25) ? -INFINITY : value;
    }
    if (role == TS_VARIANCE) {
        return fabs(value);
    }
    return role == TS_DATA || role == TS_LOGITS ? offset + value : value;
}

ts_problem random_problem(const ts_problem_spec *spec, double offset, ts_random *random,
                          ts_arena *arena) {
    ts_problem problem = empty_problem(spec, arena);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &problem.inputs[i];
        for (int64_t at = 0; input->present && at < ts_tensor_count(input); at++) {
            ts_store(input->dtype, input->data, at,
                     random_value(spec->op->inputs[i].role, offset, random));
        }
    }
    derive_inputs(&problem, ts_random_bits(random), arena);
    return problem;
}

void derive_inputs(const ts_problem *problem, uint64_t seed, ts_arena *arena) {
    unsigned which = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        bool derived =
            problem->inputs[i].present && ts_role_is_derived(problem->op->inputs[i].role);
        which |= (unsigned)derived << i;
    }
    if (which) {
        ts_problem_derive(problem, which, seed, arena);
    }
}

void repeat_values(const ts_tensor *tensor, const double *values, int count) {
    for (int64_t i = 0; i < ts_tensor_count(tensor); i++) {
        ts_store(tensor->dtype, tensor->data, i, values[i % count]);
    }
}
