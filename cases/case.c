#include "cases/case.h"

#include "cases/sample.h"
#include "core/hash.h"

#include <math.h>

bool ts_op_lookup(const ts_custom_ops *custom, const char *name, const ts_op **op,
                  ts_error *error) {
    for (int i = 0; custom && i < custom->count; i++) {
        if (strcmp(custom->items[i]->name, name) == 0) {
            *op = custom->items[i];
            return true;
        }
    }
    if (ts_op_find(name, op, error)) {
        return true;
    }
    for (int i = 0; custom && i < custom->count; i++) {
        if (ts_name_nearest(TS_NAMES(custom->items[i], 1), name)) {
            return ts_fail_unknown(error, "op", name, TS_NAMES(custom->items[i], 1));
        }
    }
    ts_error cause = *error;
    return ts_fail(error, TS_BAD_INPUT, "%s%s", cause.message,
                   strchr(cause.message, '?')
                       ? ""
                       : ". An op of your own needs a config that declares it under `ops`");
}

ts_fill ts_usual_fill(const ts_operand *operand) {
    if (operand->is_made) {
        return ts_fill_usual(TS_DERIVED);
    }
    if (operand->role == TS_VARIANCE) {
        return (ts_fill){.dist = TS_UNIFORM, .a = 0.5, .b = 1.5};
    }
    if (operand->is_integer && operand->role != TS_TARGET) {
        const ts_format *format = &ts_formats[operand->integer_dtype];
        return (ts_fill){TS_INTEGERS, fmax(format->lowest, INT8_MIN),
                         format->lowest < 0 ? INT8_MAX : UINT8_MAX};
    }
    return ts_fill_usual(ts_role_is_derived(operand->role) ? TS_DERIVED : TS_NORMAL);
}

ts_fill ts_fill_with_sign(const ts_operand *operand, ts_fill fill) {
    if (operand->made_sign != 0 && fill.dist != TS_DERIVED) {
        fill.sign = operand->made_sign > 0 ? TS_POSITIVE : TS_NEGATIVE;
        fill.special = copysign(fill.special, operand->made_sign);
    }
    fill.sign = operand->role == TS_VARIANCE ? TS_POSITIVE : fill.sign;
    return fill;
}

bool ts_fill_suits(const ts_fill *fill, const ts_operand *operand, ts_error *error) {
    if (operand->is_made && ts_role_is_derived(operand->role) && fill->dist != TS_DERIVED) {
        return ts_fail(error, TS_BAD_INPUT, "%s always stays as it was made", operand->name);
    }
    return fill->dist != TS_DERIVED || ts_role_is_derived(operand->role) || operand->is_made ||
           ts_fail(error, TS_BAD_INPUT, "%s cannot be derived from the other inputs",
                   operand->name);
}

bool ts_param_name_is_free(const ts_op *op, const char *name, ts_error *error) {
    bool is_taken = ts_name_find(TS_ALL_NAMES(op->dims), name) >= 0 ||
                    ts_name_find(TS_ALL_NAMES(op->inputs), name) >= 0 ||
                    ts_name_find(TS_ALL_NAMES(op->options), name) >= 0;
    return !is_taken || ts_fail(error, TS_BAD_INPUT,
                                "%s is a dim, an input or an option of %s, so it cannot be a "
                                "parameter too",
                                name, op->name);
}

bool ts_storage_dtype_parse(const char *text, ts_dtype *dtype, ts_error *error) {
    return ts_dtype_parse(text, dtype, error) &&
           (ts_dtype_is_storage(*dtype) ||
            ts_fail(error, TS_BAD_INPUT,
                    ts_formats[*dtype].is_float
                        ? "%s is only for the inputs of scaled_matmul, whose option `scaling` "
                          "chooses it; `dtype` there is the output's"
                        : "expected a float dtype, not %s",
                    text));
}

const ts_operand *ts_operand_at(const ts_op *op, int operand) {
    return operand < TS_MAX_INPUTS ? &op->inputs[operand] : &op->outputs[operand - TS_MAX_INPUTS];
}

int *ts_problem_spec_dtype_at(ts_problem_spec *spec, int operand) {
    return operand < TS_MAX_INPUTS ? &spec->input_dtypes[operand]
                                   : &spec->output_dtypes[operand - TS_MAX_INPUTS];
}

int ts_operand_rank(const ts_operand *operand) {
    int rank = 0;
    while (rank < TS_MAX_RANK && operand->axes[rank]) {
        rank++;
    }
    return rank;
}

bool ts_operand_parse(const ts_op *op, const char *name, int *operand, ts_error *error) {
    const char *names[TS_MAX_OPERANDS];
    int numbers[TS_MAX_OPERANDS];
    int count = 0;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        names[count] = ts_operand_at(op, i)->name;
        numbers[count] = i;
        count += names[count] != NULL;
    }
    int found;
    if (!ts_parse_name("operand", name, TS_NAMES(names, count), &found, error)) {
        return false;
    }
    *operand = numbers[found];
    return true;
}

bool ts_operand_dtype_parse(const ts_op *op, const char *name, const char *text, int *operand,
                            ts_dtype *dtype, ts_error *error) {
    if (!ts_operand_parse(op, name, operand, error)) {
        return false;
    }
    const ts_operand *row = ts_operand_at(op, *operand);
    if (op->is_made) {
        return ts_fail(error, TS_BAD_INPUT, "make_inputs chooses the dtype of %s", name);
    }
    if (ts_operand_is_quantised(row)) {
        return ts_dtype_parse(text, dtype, error); /* the op says which it admits */
    }
    if (row->role != TS_TARGET && !row->is_integer) {
        return ts_storage_dtype_parse(text, dtype, error);
    }
    ts_dtype only = row->is_integer ? row->integer_dtype : TS_I64;
    return ts_dtype_parse(text, dtype, error) &&
           (*dtype == only ||
            ts_fail(error, TS_BAD_INPUT, "%s is always %s", name, ts_formats[only].name));
}

ts_case ts_case_start(const ts_op *op, ts_dtype dtype) {
    ts_case recipe = {.spec = ts_problem_spec_start(op, dtype)};
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        recipe.fills[i] = ts_usual_fill(&op->inputs[i]);
    }
    return recipe;
}

/* A scale is counted by the elements that it scales, as the densest: a byte for every 16. */
static double element_bytes(const ts_problem_spec *spec, const ts_operand *operand, int dtype) {
    if (ts_operand_is_quantised(operand)) {
        return operand->scale ? 1 : 1.0 / 16;
    }
    dtype = operand->is_integer ? (int)operand->integer_dtype : dtype;
    return (double)ts_formats[dtype == TS_DEFAULT_DTYPE ? (int)spec->dtype : dtype].size;
}

/* A made op's axes are guesses, and one that is too large would refuse a fair case. So a dim
 * counts once there. */
static double operand_bytes(const ts_problem_spec *spec, const ts_operand *operand, int dtype,
                            unsigned skipped_axes) {
    double bytes = element_bytes(spec, operand, dtype);
    unsigned counted = 0;
    for (int axis = 0; axis < TS_MAX_RANK && operand->axes[axis]; axis++) {
        unsigned dims = skipped_axes >> axis & 1 ? 0 : operand->axes[axis] & ~counted;
        counted |= spec->op->is_made ? dims : 0;
        for (; dims; dims &= dims - 1) {
            /* An empty tensor counts as if that dim were 1: its strides must fit too. */
            int dim = ts_dim_source(spec->op, spec->dims, __builtin_ctz(dims));
            bytes *= (double)ts_max(spec->dims[dim], 1);
        }
    }
    return bytes;
}

double ts_problem_spec_bytes(const ts_problem_spec *spec) {
    const ts_op *op = spec->op;
    double bytes = 0;
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        unsigned skipped = spec->unit_axes[i] | ((1U << spec->missing_axes[i]) - 1);
        if (!(spec->absent >> i & 1)) {
            bytes += operand_bytes(spec, &op->inputs[i], spec->input_dtypes[i], skipped);
        }
    }
    for (int i = 0; i < TS_MAX_OUTPUTS && op->outputs[i].name; i++) {
        bytes += operand_bytes(spec, &op->outputs[i], spec->output_dtypes[i], 0);
    }
    return bytes;
}

uint64_t ts_instance_hash(const ts_instance *instance) {
    uint64_t hashes[TS_MAX_INPUTS];
    size_t count = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &instance->problem.inputs[i];
        if (input->present) {
            hashes[count++] = ts_hash(input->data, ts_tensor_bytes(input), 0);
        }
    }
    return ts_hash(hashes, count * sizeof *hashes, 0);
}

int64_t ts_instance_elements(const ts_instance *instance) {
    int64_t most = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &ts_whole_problem(instance)->inputs[i];
        most = input->present ? ts_max(most, ts_tensor_count(input)) : most;
    }
    return most;
}
