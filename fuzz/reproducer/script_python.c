/* The calls of kernels that are Python already: PyTorch's, and users' callables. */
#include "core/kernel_name.h"
#include "core/system.h"
#include "fuzz/reproducer/script_parts.h"

#include <math.h>

#define TORCH_OPS "torch_ops torch_card_attention torch_attention"

/* Ends a call of `by_name`. */
static void print_output_names(ts_script *w) {
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        ts_buffer_print(&w->call, ", ");
        ts_python_string(&w->python, w->problem->op->outputs[i].name);
    }
    ts_buffer_print(&w->call, ")\n");
}

/* Opens the context that the kernel's variants ask for, and returns the route. */
static const char *print_variants(ts_script *w) {
    const char *route = "eagerly";
    int back_ends = 0;
    for (const char *at = strchr(w->kernel, '+'); at; at = strchr(at + 1, '+')) {
        const char *variant = ts_arena_copy_text(w->arena, at + 1, strcspn(at + 1, "+"));
        if (strcmp(variant, "compile") == 0) {
            route = "compiled";
        } else if (strcmp(variant, "decomp") == 0) {
            ts_buffer_print(&w->call, "with decomposed():\n    ");
        } else {
            ts_buffer_print(&w->call, back_ends++ ? ", " : "with only_back_ends([");
            ts_python_string(&w->python, variant);
        }
    }
    ts_buffer_print(&w->call, back_ends ? "]):\n    " : "");
    return route;
}

bool ts_script_torch(ts_script *w) {
    const char *function = ts_script_function(w, TORCH_OPS);
    if (!function) {
        return false;
    }
    w->files = "errors torch_variants " TORCH_OPS;
    ts_script_arguments(w, "saved");
    /* No operand of a quantised op has the dtype of its output. */
    if (w->problem->op->quantised_dtype) {
        ts_buffer_print(&w->call, "arguments[\"out_dtype\"] = ");
        ts_python_dtype(&w->python, w->problem->outputs[0].dtype);
        ts_buffer_print(&w->call, "\n");
    }
    const char *route = print_variants(w);
    ts_buffer_print(&w->call, "outputs = by_name(%s(%s, **arguments)", function, route);
    print_output_names(w);
    return true;
}

/* From its digits, since a double may not hold it. */
static void print_whole(ts_script *w, const char *text) {
    ts_buffer_print(&w->call, "int(\"");
    for (const char *at = text; *at; at++) {
        ts_buffer_append(&w->call, at, *at != '_');
    }
    ts_buffer_print(&w->call, "\")");
}

/* With the types that the Python worker gives them. */
static void print_params(ts_script *w) {
    ts_param_text param;
    for (const char *at = w->request->instance->setting.text; ts_setting_next(&at, &param);) {
        const char *value = param.value;
        double number = ts_param_number(value);
        ts_buffer_print(&w->call, w->problem->op->is_made ? "params[" : "arguments[");
        ts_python_string(&w->python, param.name);
        ts_buffer_print(&w->call, "] = ");
        if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
            ts_buffer_print(&w->call, value[0] == 't' ? "True" : "False");
        } else if (isnan(number)) {
            ts_python_string(&w->python, value);
        } else if (strspn(value, "+-0123456789_") == strlen(value)) {
            print_whole(w, value);
        } else {
            ts_python_real(&w->python, number);
        }
        ts_buffer_print(&w->call, "\n");
    }
}

/* An `error` that raises nothing is an output of the wrong shape or dtype. */
static void print_form_check(ts_script *w) {
    ts_buffer_print(&w->call, "due = {\n");
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        const ts_tensor *output = &w->problem->outputs[i];
        bool is_statistic = ts_output_may_be_narrow(w->problem->op, i);
        if (output->present) {
            ts_script_entry(w, output->name);
            ts_buffer_print(&w->call, "(");
            ts_python_tuple(&w->python, output->rank, output->shape);
            ts_buffer_print(&w->call, ", (\"%s\", \"%s\"), %s),\n",
                            ts_formats[output->dtype].torch_name,
                            ts_formats[is_statistic ? w->problem->dtype : output->dtype].torch_name,
                            is_statistic ? "True" : "False");
        }
    }
    ts_buffer_print(&w->call, "}\ncheck_form(outputs, due)\n");
}

static void print_loading(ts_script *w, const char *source, const char *name) {
    ts_script_enter_folder(w);
    ts_buffer_print(&w->setup, "sys.path.append(");
    ts_python_string(&w->python, ts_own_file(w->arena, "python"));
    ts_buffer_print(&w->setup, ")  # in case the kernel imports tolsweep.worker\nkernel = %s(",
                    ts_kernel_names_a_file(w->kernel, source) ? "from_file" : "from_module");
    ts_python_string(&w->python, source);
    ts_buffer_print(&w->setup, ", ");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->setup, ")\n");
}

static void print_made_call(ts_script *w) {
    w->files = "errors structure arguments gradients";
    ts_buffer_print(&w->call, "run_case(kernel, arguments, {");
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        const ts_tensor *output = &w->problem->outputs[i];
        if (output->present) {
            ts_python_string(&w->python, output->name);
            ts_buffer_print(&w->call, ": ");
            ts_python_tuple(&w->python, output->rank, output->shape);
            ts_buffer_print(&w->call, ", ");
        }
    }
    ts_buffer_print(&w->call, "}, params)\n");
}

void ts_script_callable(ts_script *w, const char *source, const char *name) {
    ts_reason reason = w->seen->signature.reason;
    w->python.places_all = true;
    print_loading(w, source, name);
    ts_script_arguments(w, NULL);
    ts_buffer_print(&w->call, w->problem->op->is_made ? "params = {}\n" : "");
    print_params(w);
    if (reason == TS_WROTE_OUTSIDE || reason == TS_UNWRITTEN) {
        ts_buffer_print(&w->call, "with GuardedAllocations() as allocations:\n    ");
        w->made = "allocations.made";
    }
    ts_buffer_print(&w->call, "outputs = ");
    if (w->problem->op->is_made) {
        print_made_call(w);
    } else {
        ts_buffer_print(&w->call, "by_name(kernel(**taken_by(kernel, arguments))");
        print_output_names(w);
    }
    if (w->python.library == TS_NUMPY) {
        ts_buffer_print(&w->call,
                        "outputs = {name: np.asarray(value) for name, value in outputs.items()}\n");
    }
    if (w->seen->signature.verdict == TS_ERROR) {
        print_form_check(w);
    }
}
