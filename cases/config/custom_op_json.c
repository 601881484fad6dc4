/* A custom op written out again. */
#include "cases/config/custom_op.h"
#include "cases/config/custom_operand.h"

#include <inttypes.h>

static json_t *axis_json(const ts_op *op, unsigned dims, ts_arena *arena) {
    ts_buffer text = {0};
    for (; dims; dims &= dims - 1) {
        ts_buffer_print(&text, "%s%s", text.size > 0 ? " * " : "",
                        op->dims[__builtin_ctz(dims)].name);
    }
    return json_string(ts_buffer_finish(&text, arena));
}

static json_t *operand_json(const ts_op *op, const ts_operand *operand, ts_arena *arena) {
    json_t *shape = json_array();
    for (int axis = 0; axis < TS_MAX_RANK && operand->axes[axis]; axis++) {
        json_array_append_new(shape, axis_json(op, operand->axes[axis], arena));
    }
    const char *sign = operand->made_sign > 0 ? "positive" : "negative";
    json_t *map = json_pack("{so ss* ss*}", "shape", shape, "role",
                            op->is_made ? NULL : ts_custom_roles[operand->role], "sign",
                            operand->made_sign != 0 ? sign : NULL);
    if (operand->is_integer) {
        json_object_set_new(map, "dtype", json_string(ts_formats[operand->integer_dtype].name));
    }
    if (operand->below) {
        json_object_set_new(map, "below", axis_json(op, operand->below, arena));
    }
    if (operand->has_ignored) {
        json_object_set_new(map, "ignore", json_sprintf("%" PRId64, operand->ignored));
    }
    return map;
}

static json_t *operands_json(const ts_op *op, const ts_operand *operands, int count,
                             ts_arena *arena) {
    json_t *map = json_object();
    for (const ts_operand *operand = operands; operand < operands + count; operand++) {
        json_object_set_new(map, operand->name, operand_json(op, operand, arena));
    }
    return map;
}

/* The spelling keeps the kind. */
static json_t *default_json(const ts_option_spec *option) {
    if (option->kind == TS_INTEGER) {
        return json_sprintf("%.0f", option->usual);
    }
    ts_shown usual = ts_option_show(option, option->usual);
    if (option->kind == TS_REAL) {
        return json_sprintf("%s%s", usual.text, strpbrk(usual.text, ".e") ? "" : ".0");
    }
    if (strcmp(option->choices[0], "false") == 0) {
        return json_string(usual.text);
    }
    json_t *choices = json_array();
    for (int i = 0; i < TS_MAX_CHOICES && option->choices[i]; i++) {
        json_array_append_new(choices, json_string(option->choices[i]));
    }
    return choices;
}

static json_t *option_json(const ts_option_spec *option) {
    if (option->unusual_count == 0) {
        return default_json(option);
    }
    json_t *values = json_array();
    for (int i = 0; i < option->unusual_count; i++) {
        json_array_append_new(values, json_string(ts_option_show(option, option->unusual[i]).text));
    }
    return json_pack("{so so}", "default", default_json(option), "values", values);
}

json_t *ts_custom_op_json(const ts_op *op, ts_arena *arena) {
    json_t *dims = json_object();
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        const ts_dim *dim = &op->dims[i];
        json_object_set_new(dims, dim->name,
                            json_sprintf("%" PRId64 "..%" PRId64, dim->low, dim->high));
    }
    json_t *options = json_object();
    for (int i = 0; i < ts_op_option_count(op); i++) {
        json_object_set_new(options, op->options[i].name, option_json(&op->options[i]));
    }
    const ts_custom *custom = ts_custom_of(op);
    return json_pack("{ss so so so so so so*}", "name", op->name, "dims", dims, "inputs",
                     operands_json(op, op->inputs, ts_declared_input_count(op), arena), "outputs",
                     operands_json(op, op->outputs, ts_op_output_count(op), arena), "options",
                     options, "reference", ts_json_text(custom->reference), "make_inputs",
                     op->is_made ? ts_json_text(custom->make_inputs) : NULL);
}
