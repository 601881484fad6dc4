/* What op.h does for any op, from its tables alone. */
#include "kernels/ops/op.h"

#include <math.h>
#include <stdio.h>

static int count_names(ts_names names) {
    int count = 0;
    while (ts_name_at(names, count)) {
        count++;
    }
    return count;
}

int ts_op_dim_count(const ts_op *op) {
    return count_names(TS_ALL_NAMES(op->dims));
}

int ts_op_input_count(const ts_op *op) {
    return count_names(TS_ALL_NAMES(op->inputs));
}

int ts_op_output_count(const ts_op *op) {
    return count_names(TS_ALL_NAMES(op->outputs));
}

int ts_op_option_count(const ts_op *op) {
    return count_names(TS_ALL_NAMES(op->options));
}

int ts_dim_source(const ts_op *op, const int64_t *dims, int dim) {
    const char *follows = op->dims[dim].follows;
    return follows && dims[dim] == TS_ABSENT ? ts_name_find(TS_ALL_NAMES(op->dims), follows) : dim;
}

unsigned ts_op_saved_inputs(const ts_op *op) {
    unsigned saved = 0;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        ts_role role = op->inputs[i].role;
        saved |= (unsigned)(role == TS_RESULT || role == TS_STATISTIC) << i;
    }
    return ts_name_find(TS_ALL_NAMES(op->options), "saved") < 0 ? 0 : saved;
}

static bool parse_choice(const ts_option_spec *option, const char *text, double *value,
                         ts_error *error) {
    bool flag;
    if (strcmp(option->choices[0], "false") == 0 && ts_parse_flag(text, &flag, error)) {
        *value = flag;
        return true;
    }
    int position;
    if (!ts_parse_name("value", text, TS_ALL_NAMES(option->choices), &position, error)) {
        return false;
    }
    *value = position;
    return true;
}

static bool parse_number(const ts_option_spec *option, const char *text, double *value,
                         ts_error *error) {
    if (!ts_parse_real(text, value, error)) {
        return false;
    }
    if (!isfinite(*value)) {
        return ts_fail(error, TS_BAD_INPUT, "expected a finite number, not %s", text);
    }
    if (option->kind == TS_INTEGER && *value != floor(*value)) {
        return ts_fail(error, TS_BAD_INPUT, "expected a whole number, not %s", text);
    }
    if (*value < option->low) {
        return ts_fail(error, TS_BAD_INPUT, "%s is too small; the least is %g", text, option->low);
    }
    if (*value > option->high) {
        return ts_fail(error, TS_BAD_INPUT, "%s is too large; the most is %g", text, option->high);
    }
    return true;
}

bool ts_option_parse(const ts_option_spec *option, const char *text, double *value,
                     ts_error *error) {
    bool parsed = option->kind == TS_CHOICE ? parse_choice(option, text, value, error)
                                            : parse_number(option, text, value, error);
    return parsed || ts_fail_in(error, "%s", option->name);
}

ts_shown ts_option_show(const ts_option_spec *option, double value) {
    if (option->kind != TS_CHOICE) {
        return ts_show_real(value);
    }
    ts_shown shown;
    snprintf(shown.text, sizeof shown.text, "%s", option->choices[(int)value]);
    return shown;
}

ts_problem_spec ts_problem_spec_start(const ts_op *op, ts_dtype dtype) {
    ts_problem_spec spec = {.op = op, .dtype = dtype};
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        spec.dims[i] = op->dims[i].name && !op->dims[i].optional ? op->dims[i].low : TS_ABSENT;
    }
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        spec.options[i] = op->options[i].usual;
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        spec.input_dtypes[i] = TS_DEFAULT_DTYPE;
        spec.absent |= (unsigned)(op->inputs[i].presence == TS_ON_REQUEST) << i;
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        spec.output_dtypes[i] = TS_DEFAULT_DTYPE;
    }
    return spec;
}

double ts_problem_spec_work(const ts_problem_spec *spec) {
    const ts_op *op = spec->op;
    double work = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        const char *follows = op->dims[i].follows;
        int64_t beside = follows ? spec->dims[ts_name_find(TS_ALL_NAMES(op->dims), follows)] : 1;
        if (!op->dims[i].only_limits) {
            work *= fmax(1, (double)spec->dims[i] / (double)ts_max(beside, 1));
        }
    }
    return work;
}

static ts_dtype dtype_of_role(ts_role role, ts_dtype storage) {
    if (role == TS_TARGET) {
        return TS_I64;
    }
    return role == TS_STATISTIC && storage != TS_F64 ? TS_F32 : storage;
}

static ts_dtype dtype_of_operand(const ts_problem_spec *spec, const ts_operand *operand,
                                 int stated) {
    const ts_op *op = spec->op;
    if (stated != TS_DEFAULT_DTYPE) {
        return (ts_dtype)stated;
    }
    if (operand->is_integer) {
        return operand->integer_dtype;
    }
    if (ts_operand_is_quantised(operand)) {
        return op->quantised_dtype(spec->options, operand);
    }
    if (!operand->dtype_of) {
        return dtype_of_role(operand->role, spec->dtype);
    }
    int input = ts_name_find(TS_ALL_NAMES(op->inputs), operand->dtype_of);
    if (input >= 0) {
        /* A kernel cannot see the dtype of an operand that it is not given. */
        bool is_absent = spec->absent >> input & 1;
        return dtype_of_operand(spec, &op->inputs[input],
                                is_absent ? TS_DEFAULT_DTYPE : spec->input_dtypes[input]);
    }
    int output = ts_name_find(TS_ALL_NAMES(op->outputs), operand->dtype_of);
    return dtype_of_operand(spec, &op->outputs[output], spec->output_dtypes[output]);
}

static int64_t axis_length(unsigned axis, const int64_t *dims) {
    int64_t length = TS_ABSENT;
    for (; axis; axis &= axis - 1) {
        int64_t dim = dims[__builtin_ctz(axis)];
        if (dim != TS_ABSENT) {
            length = length == TS_ABSENT ? dim : length * dim;
        }
    }
    return length;
}

static void shape_tensor(ts_tensor *tensor, const int64_t *dims, const ts_operand *operand,
                         unsigned unit_axes, int missing_axes) {
    *tensor = (ts_tensor){.name = operand->name, .present = 1};
    for (int axis = missing_axes; axis < TS_MAX_RANK && operand->axes[axis]; axis++) {
        int64_t length = axis_length(operand->axes[axis], dims);
        if (length != TS_ABSENT) {
            tensor->shape[tensor->rank++] = unit_axes >> axis & 1 ? 1 : length;
        }
    }
    ts_tensor_set_dense_strides(tensor);
}

static void mirror_dims(ts_problem *problem) {
    const ts_op *op = problem->op;
    for (int i = 0; i < TS_MAX_OPTIONS && op->options[i].name; i++) {
        if (op->options[i].kind != TS_INTEGER) {
            continue;
        }
        int dim = ts_name_find(TS_ALL_NAMES(op->dims), op->options[i].name);
        if (dim >= 0) {
            problem->options[i] = (double)problem->dims[dim];
        }
    }
}

void ts_problem_shape(ts_problem *problem, const ts_problem_spec *spec) {
    const ts_op *op = spec->op;
    problem->op = op;
    problem->dtype = spec->dtype;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        problem->dims[i] = spec->dims[ts_dim_source(op, spec->dims, i)];
    }
    memcpy(problem->options, spec->options, sizeof problem->options);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_operand *operand = &op->inputs[i];
        ts_tensor *input = &problem->inputs[i];
        input->present = 0;
        problem->unquantised[i] = NULL;
        if (operand->name) {
            shape_tensor(input, problem->dims, operand, spec->unit_axes[i], spec->missing_axes[i]);
            input->dtype = dtype_of_operand(spec, operand, spec->input_dtypes[i]);
            input->present = !(spec->absent >> i & 1);
        }
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_operand *operand = &op->outputs[i];
        ts_tensor *output = &problem->outputs[i];
        output->present = 0;
        if (operand->name) {
            shape_tensor(output, problem->dims, operand, 0, 0);
            output->dtype = dtype_of_operand(spec, operand, spec->output_dtypes[i]);
        }
    }
    mirror_dims(problem);
    if (op->settle) {
        op->settle(problem);
    }
}

bool ts_problem_spec_check(const ts_problem_spec *spec, ts_error *error) {
    if (!spec->op->admits) {
        return true;
    }
    ts_problem problem;
    ts_problem_shape(&problem, spec);
    return spec->op->admits(&problem, error);
}

bool ts_problem_check(const ts_problem *problem, ts_error *error) {
    const ts_op *op = problem->op;
    return (!op->admits || op->admits(problem, error)) && (!op->check || op->check(problem, error));
}

double ts_quantisation_error(const ts_problem *problem, const ts_reference *reference,
                             ts_arena *arena) {
    const ts_op *op = problem->op;
    return op->quantisation_error ? op->quantisation_error(problem, reference, arena) : NAN;
}

void ts_problem_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    problem->op->derive(problem, which, seed, arena);
    ts_arena_rewind(arena, mark);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (which >> i & 1 && problem->inputs[i].present) {
            ts_tensor_settle_nans(&problem->inputs[i]);
        }
    }
}
