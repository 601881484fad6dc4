#include "runner/traced/made_inputs.h"

#include "cases/config/made_op.h"
#include "core/kernel_name.h"

bool ts_form_find(const json_t *form, ts_names operands, int *row, ts_error *error) {
    const char *name = ts_json_text_at(form, "name");
    *row = ts_name_find(operands, name ? name : "");
    return *row >= 0 || ts_fail(error, TS_BAD_INPUT,
                                "this case has a tensor %s, which the suite's first cases lacked. "
                                "Give cases that differ so a suite each",
                                name);
}

bool ts_case_varies_values(const ts_case *recipe) {
    bool varies = false;
    for (int i = 0; i < ts_op_input_count(recipe->spec.op); i++) {
        varies |= recipe->fills[i].dist != TS_DERIVED;
    }
    return varies;
}

static void read_strides(const json_t *strides, ts_placement *placement) {
    *placement = (ts_placement){.strided = json_is_array(strides)};
    for (size_t axis = 0; axis < json_array_size(strides) && axis < TS_MAX_RANK; axis++) {
        placement->strides[axis] = json_integer_value(json_array_get(strides, axis));
    }
}

static bool take_tensors(const ts_exchange *exchange, const json_t *forms, ts_instance *instance,
                         ts_arena *arena, ts_error *error) {
    ts_problem *problem = &instance->problem;
    ts_tensor *tensors[TS_MAX_INPUTS];
    int count = (int)ts_min((int64_t)json_array_size(forms), TS_MAX_INPUTS);
    for (int i = 0; i < count; i++) {
        const json_t *form = json_array_get(forms, (size_t)i);
        int row;
        if (!ts_form_find(form, TS_ALL_NAMES(problem->op->inputs), &row, error) ||
            !ts_form_read(form, &problem->inputs[row], error)) {
            return false;
        }
        tensors[i] = &problem->inputs[row];
        read_strides(json_object_get(form, "strides"), &instance->inputs[row]);
    }
    return ts_exchange_fetch(exchange, tensors, count, arena, error);
}

/* A dense layout stands for the one that was made. */
static void vary(const ts_case *recipe, int input, ts_instance *instance, ts_arena *arena) {
    const ts_tensor *tensor = &instance->problem.inputs[input];
    ts_placement *placement = &instance->inputs[input];
    ts_layout layout = recipe->layouts[input];
    bool is_as_made = recipe->fills[input].dist == TS_DERIVED;
    if (layout.kind != TS_DENSE && !(is_as_made && layout.kind == TS_BROADCAST)) {
        ts_layout_place(&layout, tensor, placement);
    }
    placement->offset = layout.offset;
    if (!is_as_made) {
        ts_fill_tensor(&recipe->fills[input], recipe->seed, input, tensor, arena);
        ts_repeat_broadcast_axes(tensor, placement, arena);
    }
}

bool ts_make_inputs(const ts_exchange *exchange, ts_device device, ts_instance *instance,
                    ts_arena *arena, const char **declined, ts_error *error) {
    const ts_case *recipe = instance->unmade;
    json_t *request = ts_made_case_json(recipe);
    json_object_update_new(request,
                           json_pack("{ss ss so}", "do", "make", "device", ts_device_names[device],
                                     "make_inputs",
                                     ts_json_text(ts_custom_of(recipe->spec.op)->make_inputs)));
    ts_reply reply;
    bool made = ts_exchange_ask(exchange, (ts_question){request, .answer_size = TS_TRACED_TEXT},
                                arena, &reply, error);
    json_decref(request);
    if (!made || !reply.answer) {
        *declined = made ? reply.declined : NULL;
        return made;
    }
    json_t *forms = json_loadb(reply.answer, strnlen(reply.answer, TS_TRACED_TEXT), 0, NULL);
    made = take_tensors(exchange, forms, instance, arena, error);
    json_decref(forms);
    for (int i = 0; made && i < TS_MAX_INPUTS; i++) {
        if (instance->problem.inputs[i].present) {
            vary(recipe, i, instance, arena);
        }
    }
    *declined = NULL;
    return made;
}
