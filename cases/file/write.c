/* Writing a case file that reads back as the same instance. */
#include "cases/file/case_file.h"

#include "cases/mutated.h"
#include "cases/sample.h"

#include <inttypes.h>

typedef struct writer {
    ts_arena arena;
    ts_buffer metadata; /* of ts_metadatum */
    ts_tensor tensors[TS_MAX_OPERANDS];
    int tensor_count;
} writer;

static void put(writer *out, const char *prefix, const char *name, const char *value) {
    if (value) {
        *TS_PUSH(&out->metadata, ts_metadatum) =
            (ts_metadatum){ts_arena_format(&out->arena, "%s%s", prefix, name),
                           ts_arena_copy_text(&out->arena, value, strlen(value))};
    }
}

static void put_placement(writer *out, const ts_tensor *tensor, const ts_placement *placement) {
    if (placement->strided && tensor->rank > 0) {
        ts_buffer strides = {0};
        for (int axis = 0; axis < tensor->rank; axis++) {
            ts_buffer_print(&strides, "%s%" PRId64, axis > 0 ? "," : "", placement->strides[axis]);
        }
        put(out, "strides.", tensor->name, ts_buffer_finish(&strides, &out->arena));
    }
    if (placement->offset > 0) {
        put(out, "offset.", tensor->name,
            ts_arena_format(&out->arena, "%" PRId64, placement->offset));
    }
}

/* Whether a reader would get an operand's dtype right with no tensor to tell it. */
static bool dtype_is_plain(const ts_problem *problem, const ts_operand *operand, ts_dtype dtype) {
    if (operand->is_integer || operand->role == TS_SCALE || problem->op->is_made) {
        return true;
    }
    if (operand->role == TS_STATISTIC) {
        return dtype == (problem->dtype == TS_F64 ? TS_F64 : TS_F32);
    }
    /* Some operands take their dtype from others. */
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_operand *input = &problem->op->inputs[i];
        bool is_tied = (operand->dtype_of && strcmp(operand->dtype_of, input->name) == 0) ||
                       (input->dtype_of && strcmp(input->dtype_of, operand->name) == 0);
        if (is_tied && problem->inputs[i].dtype != dtype) {
            return false;
        }
    }
    return dtype == problem->dtype;
}

/* `declared` is the problem's operand, and `values` its tensor, or NULL. */
static void put_operand(writer *out, const ts_problem *problem, const ts_operand *operand,
                        const ts_tensor *declared, const ts_tensor *values,
                        const ts_placement *placement) {
    if (values && values->present) {
        out->tensors[out->tensor_count] = *values;
        out->tensors[out->tensor_count++].name = operand->name;
    }
    if (values && values->present ? ts_safetensors_dtype(values->dtype) != values->dtype
                                  : !dtype_is_plain(problem, operand, declared->dtype)) {
        put(out, "dtypes.", operand->name, ts_formats[declared->dtype].name);
    }
    if (declared->present) {
        put_placement(out, declared, placement);
    }
}

bool ts_case_file_write(const char *path, const ts_instance *instance, const ts_tensor *outputs,
                        const char *kernel, ts_error *error) {
    const ts_problem *problem = &instance->problem;
    const ts_op *op = problem->op;
    writer out = {0};
    put(&out, "", "op", op->name);
    put(&out, "", "dtype", ts_formats[problem->dtype].name);
    put(&out, "", "kernel", kernel);
    put(&out, "", "mutates", ts_mutated_text(op, instance->mutated, ",", &out.arena));
    if (instance->sample) {
        put(&out, "", "sampled_from", ts_case_text(&instance->sample->recipe, &out.arena));
    }
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        if (op->dims[i].is_stated) {
            put(&out, "", op->dims[i].name,
                ts_arena_format(&out.arena, "%" PRId64, problem->dims[i]));
        }
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        if (!ts_option_is_implied(&op->options[i], problem->options[i])) {
            put(&out, "", op->options[i].name,
                ts_option_show(&op->options[i], problem->options[i]).text);
        }
    }
    for (int i = 0; i < TS_PRECISION_KEY_COUNT; i++) {
        const char *key = ts_precision_keys[i];
        put(&out, "precision.", key, ts_precision_get(&instance->precision, key, &out.arena));
    }
    ts_param_text param;
    for (const char *at = instance->setting.text; ts_setting_next(&at, &param);) {
        put(&out, "params.", param.name, param.value);
    }
    for (int i = 0; i < ts_op_input_count(op); i++) {
        const ts_tensor *input = &problem->inputs[i];
        put_operand(&out, problem, &op->inputs[i], input, input, &instance->inputs[i]);
    }
    for (int i = 0; i < ts_op_output_count(op); i++) {
        put_operand(&out, problem, &op->outputs[i], &problem->outputs[i],
                    outputs ? &outputs[i] : NULL, &instance->outputs[i]);
    }
    ts_safetensors file = {.tensor_count = out.tensor_count,
                           .tensors = out.tensors,
                           .metadata_count = (int)TS_LENGTH(&out.metadata, ts_metadatum),
                           .metadata = TS_ITEMS(&out.metadata, ts_metadatum)};
    bool written = ts_case_file_check_path(path, error) && ts_safetensors_write(path, &file, error);
    ts_buffer_free(&out.metadata);
    ts_arena_free(&out.arena);
    return written;
}
