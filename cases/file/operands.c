/* Which of a file's tensors is which operand. */
#include "cases/file/reader.h"

static bool apply_maps(ts_file_reader *reader, int *rows, ts_error *error) {
    ts_names tensors = TS_NAMES(reader->file->tensors, reader->file->tensor_count);
    for (int i = 0; i < reader->overrides->map_count; i++) {
        const ts_metadatum *map = &reader->overrides->maps[i];
        int operand;
        if (!ts_operand_parse(reader->op, map->key, &operand, error)) {
            return ts_fail_in(error, "--map");
        }
        rows[operand] = ts_name_find(tensors, map->value);
        reader->declined[operand] = rows[operand] < 0;
        if (rows[operand] >= 0) {
            reader->is_taken[rows[operand]] = true;
        } else if (strcmp(map->value, "none") != 0) {
            ts_error_set_unknown(error, "tensor", map->value, tensors);
            return ts_fail_in(error, "--map %s", map->key);
        }
    }
    return true;
}

/* The tensor with the operand's own name, or else the only one with another name for it. */
static int find_tensor(const ts_file_reader *reader, int operand) {
    const char *wanted = ts_operand_at(reader->op, operand)->name;
    int other = -1;
    int other_count = 0;
    for (int row = 0; row < reader->file->tensor_count; row++) {
        const char *name = reader->file->tensors[row].name;
        if (reader->is_taken[row] || ts_operand_meaning(reader->op, name) != operand) {
            continue;
        }
        if (strcmp(name, wanted) == 0) {
            return row;
        }
        if (!ts_is_expected_value(name)) {
            other = row;
            other_count++;
        }
    }
    return other_count == 1 ? other : -1;
}

bool ts_file_match_tensors(ts_file_reader *reader, int *rows, ts_error *error) {
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        rows[i] = -1;
    }
    if (!apply_maps(reader, rows, error)) {
        return false;
    }
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        if (ts_operand_at(reader->op, i)->name && rows[i] < 0 && !reader->declined[i]) {
            rows[i] = find_tensor(reader, i);
        }
        if (rows[i] >= 0) {
            reader->is_taken[rows[i]] = true;
            ts_file_set_found(reader, i, reader->file->tensors[rows[i]]);
        }
    }
    return true;
}

/* A remark such as "mean: 0" must not pass for an operand, so only one that is needed does. */
static bool is_wanted(const ts_file_reader *reader, int operand) {
    const ts_operand *declared = ts_operand_at(reader->op, operand);
    if (reader->found[operand].name || reader->declined[operand]) {
        return false;
    }
    if (operand < TS_MAX_INPUTS) {
        return declared->role == TS_TARGET || declared->role == TS_SCALE ||
               (declared->presence == TS_REQUIRED && declared->role != TS_STATISTIC);
    }
    return ts_op_output_count(reader->op) == 1;
}

/* A Python float has lost its dtype. It is taken as that of the first input, if it is exact in it.
 */
static void narrow(ts_file_reader *reader, const ts_operand *operand, ts_tensor *tensor) {
    const ts_tensor *first = &reader->found[0];
    if (operand->role == TS_TARGET || operand->is_integer) {
        ts_tensor_recast(tensor, TS_I64, reader->arena);
    } else if (operand->role == TS_SCALE) {
        ts_tensor wide = *tensor;
        tensor->dtype = TS_F32;
        *tensor = ts_tensor_new_like(tensor, reader->arena);
        ts_store_f64(TS_F32, tensor->data, 0, ts_tensor_count(tensor), wide.data);
    } else if (!first->present || !ts_dtype_is_storage(first->dtype) ||
               ts_tensor_recast(tensor, first->dtype, reader->arena) >= 0) {
        ts_tensor_recast(tensor, TS_F32, reader->arena);
    }
}

bool ts_file_take_numbers(ts_file_reader *reader, const ts_key *key) {
    int operand = ts_operand_meaning(reader->op, key->name);
    if (operand < 0 || key->source == TS_FROM_FLAG || ts_is_expected_value(key->name) ||
        !is_wanted(reader, operand)) {
        return false;
    }
    ts_names items = ts_value_items(key->value, reader->arena);
    double *values = TS_TAKE(reader->arena, double, items.count);
    ts_error unused;
    for (int i = 0; i < items.count; i++) {
        if (!ts_parse_real(ts_name_at(items, i), &values[i], &unused)) {
            return false;
        }
    }
    int rank = items.count != 1 || strchr("[(", key->value[0]);
    ts_tensor tensor = {key->name, values, 1, TS_F64, rank, {items.count}, {1}};
    narrow(reader, ts_operand_at(reader->op, operand), &tensor);
    ts_file_set_found(reader, operand, tensor);
    return true;
}

static bool suits(const ts_operand *operand, ts_dtype dtype) {
    if (operand->role == TS_TARGET || operand->is_integer) {
        return !ts_formats[dtype].is_float;
    }
    if (operand->role == TS_MASK && dtype == TS_I64) {
        return true; /* booleans, which are made into floats later */
    }
    return ts_operand_is_quantised(operand) ? ts_formats[dtype].is_float
                                            : ts_dtype_is_storage(dtype);
}

static const char *kind_of_values(const ts_operand *operand) {
    return operand->is_integer                ? "an integer dtype"
           : operand->role == TS_TARGET       ? "whole numbers in an integer dtype, such as i64"
           : operand->role == TS_MASK         ? "booleans, or floats to add to the scores"
           : ts_operand_is_quantised(operand) ? "a float dtype: values, and not their packed codes"
                                              : "a float dtype";
}

static bool take_tensor(ts_file_reader *reader, int operand, int row, ts_error *error) {
    const ts_operand *declared = ts_operand_at(reader->op, operand);
    ts_tensor *tensor = &reader->found[operand];
    int *dtype = ts_problem_spec_dtype_at(&reader->spec, operand);
    if (!tensor->present) {
        return ts_fail(error, TS_BAD_INPUT, "%s", reader->file->unusable[row]);
    }
    if (!suits(declared, tensor->dtype)) {
        return ts_fail(error, TS_BAD_INPUT, "expected %s", kind_of_values(declared));
    }
    if (declared->role == TS_MASK && tensor->dtype == TS_I64) {
        return true;
    }
    *dtype = declared->is_integer ? (int)declared->integer_dtype : *dtype;
    /* One that was widened to be saved goes back to its stated dtype. */
    int64_t misfit =
        *dtype == TS_DEFAULT_DTYPE ? -1 : ts_tensor_recast(tensor, (ts_dtype)*dtype, reader->arena);
    if (misfit >= 0) {
        return ts_fail(error, TS_BAD_INPUT, "expected values of its stated dtype, %s, and found %s",
                       ts_formats[*dtype].name, ts_show_real(ts_tensor_get(tensor, misfit)).text);
    }
    *dtype = (int)tensor->dtype;
    return true;
}

bool ts_file_fail_missing(const ts_file_reader *reader, int input, ts_error *error) {
    const ts_op *op = reader->op;
    const ts_operand *operand = &op->inputs[input];
    ts_names tensors = TS_NAMES(reader->file->tensors, reader->file->tensor_count);
    return ts_fail(error, TS_BAD_INPUT,
                   "tensor \"%s\" is missing: expected %s %s for %s, and the file has %.900s. If "
                   "it has another name, add --map %s=TENSOR",
                   operand->name, operand->name, ts_operand_axes(op, operand, reader->arena),
                   op->name, ts_list_names(tensors, reader->arena), operand->name);
}

bool ts_file_take_tensors(ts_file_reader *reader, const int *rows, ts_error *error) {
    const ts_op *op = reader->op;
    reader->spec.absent = 0;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        const ts_operand *operand = ts_operand_at(op, i);
        const char *name = reader->found[i].name;
        if (name && !take_tensor(reader, i, rows[i], error)) {
            return ts_fail_in(error, "tensor \"%.100s\"", name);
        }
        if (name || i >= ts_op_input_count(op)) {
            continue;
        }
        if (operand->presence != TS_REQUIRED || op->is_made) {
            reader->spec.absent |= 1U << i;
        } else if (operand->role != TS_RESULT && operand->role != TS_STATISTIC) {
            return ts_file_fail_missing(reader, i, error);
        }
    }
    return true;
}
