/* The calls of kernels in shared libraries, by ctypes: users' plugins, and oneDNN. */
#include "fuzz/reproducer/script_parts.h"
#include "runner/pool/stage.h"

static void print_outputs(ts_script *w) {
    ts_buffer_print(&w->call, "outputs = {\n");
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        ts_tensor output = ts_placed(&w->problem->outputs[i], &w->request->instance->outputs[i]);
        ts_script_entry(w, w->problem->op->outputs[i].name);
        ts_buffer_print(&w->call, output.present ? "blank(" : "None");
        if (output.present) {
            ts_python_tuple(&w->python, output.rank, output.shape);
            ts_buffer_print(&w->call, ", ");
            ts_python_dtype(&w->python, output.dtype);
            ts_buffer_print(&w->call, ", ");
            ts_python_tuple(&w->python, output.rank, output.strides);
            ts_buffer_print(&w->call, ")");
        }
        ts_buffer_print(&w->call, ",\n");
    }
    ts_buffer_print(&w->call, "}\n");
    w->made = "outputs.values()";
}

/* Starts the fields that a ts_option and a ts_param share. `text` may be NULL. */
static void print_named_value(ts_script *w, const char *name, double value, const char *text) {
    ts_buffer_print(&w->call, "(");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->call, ", ");
    ts_python_number(&w->python, value);
    ts_buffer_print(&w->call, text ? ", " : ", None");
    if (text) {
        ts_python_string(&w->python, text);
    }
}

static void print_options(ts_script *w) {
    const ts_op *op = w->problem->op;
    uint32_t defaults = ts_default_options(w->problem);
    ts_buffer_print(&w->call, "options = [");
    for (int i = 0; i < ts_op_option_count(op); i++) {
        const ts_option_spec *option = &op->options[i];
        double value = w->problem->options[i];
        ts_buffer_print(&w->call, i > 0 ? ", " : "");
        print_named_value(w, option->name, value,
                          option->kind == TS_CHOICE ? option->choices[(int)value] : NULL);
        ts_buffer_print(&w->call, ", %u)", defaults >> i & 1);
    }
    ts_buffer_print(&w->call, "]\n");
}

static void print_params(ts_script *w) {
    ts_param_text param;
    ts_buffer_print(&w->call, "params = [");
    for (const char *at = w->request->instance->setting.text; ts_setting_next(&at, &param);) {
        print_named_value(w, param.name, ts_param_number(param.value), param.value);
        ts_buffer_print(&w->call, *at ? "), " : ")");
    }
    ts_buffer_print(&w->call, "]\n");
}

/* A plugin may give a statistic in the storage dtype, where a wider one was due. */
static void print_narrowing(ts_script *w) {
    int output = w->seen->signature.output;
    const ts_tensor *given = &w->seen->outputs[output];
    if (given->present && given->dtype != w->problem->outputs[output].dtype) {
        ts_buffer_print(&w->call, "name = ");
        ts_python_string(&w->python, w->problem->op->outputs[output].name);
        ts_buffer_print(&w->call, "\noutputs[name] = narrowed(outputs[name], ");
        ts_python_dtype(&w->python, given->dtype);
        ts_buffer_print(&w->call, ")\n");
    }
}

void ts_script_plugin(ts_script *w, const char *path, const char *name) {
    w->files = "plugin";
    w->python.places_all = true;
    ts_script_enter_folder(w);
    ts_buffer_print(&w->setup, "kernel = C.CDLL(");
    ts_python_string(&w->python, path);
    ts_buffer_print(&w->setup, ")[");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->setup, "]\nDTYPES += (\n");
    for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        ts_buffer_print(&w->setup, "    \"%s\",\n", ts_formats[dtype].torch_name);
    }
    ts_buffer_print(&w->setup, ")\n");
    ts_script_arguments(w, NULL);
    ts_buffer_print(&w->call, "inputs = dict(list(arguments.items())[:%d])\n",
                    ts_op_input_count(w->problem->op));
    print_options(w);
    print_params(w);
    print_outputs(w);
    ts_buffer_print(&w->call, "call_plugin(kernel, ");
    ts_python_string(&w->python, w->problem->op->name);
    ts_buffer_print(&w->call, ", inputs, outputs, options, params)\n");
    print_narrowing(w);
}

bool ts_script_onednn(ts_script *w) {
    const char *function = ts_script_function(w, "onednn");
    if (!function || !strstr(w->request->version, "oneDNN 3.")) {
        return false;
    }
    w->files = "onednn";
    w->python.places_all = true;
    ts_script_arguments(w, "saved");
    print_outputs(w);
    ts_buffer_print(&w->call, "%s(**arguments, **outputs)\n", function);
    return true;
}
