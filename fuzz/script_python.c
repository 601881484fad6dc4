/* The calls of kernels that are Python already: PyTorch's, and users' callables. */
#include "core/kernel_name.h"
#include "core/system.h"
#include "fuzz/script_parts.h"
#include "kernels/ops/library_calls.h"

#include <math.h>

static void print_decomposing(ts_script *w) {
    ts_buffer_print(&w->imports, "from torch.utils._python_dispatch import TorchDispatchMode\n");
    ts_buffer_print(&w->setup,
                    "\nclass Decomposed(TorchDispatchMode):\n"
                    "    def __torch_dispatch__(self, op, types, args=(), kwargs=None):\n"
                    "        words = (\"norm\", \"var_mean\", \"sum\", \"softmax\", \"nll\", "
                    "\"addmm\", \"baddbmm\")\n"
                    "        if any(word in op.name() for word in words):\n"
                    "            op = torch._decomp.decomposition_table.get(op, op)\n"
                    "        return op(*args, **(kwargs or {}))\n\n");
}

/* The SDPBackend that the kernel's variant chooses, or NULL. */
static const char *back_end_of(const char *kernel) {
    static const struct {
        const char *variant, *back_end;
    } back_ends[] = {{"+math", "MATH"},
                     {"+flash", "FLASH_ATTENTION"},
                     {"+efficient", "EFFICIENT_ATTENTION"},
                     {"+cudnn", "CUDNN_ATTENTION"}};
    const char *back_end = strstr(kernel, "+decomp") ? "MATH" : NULL;
    for (int i = 0; i < TS_COUNT(back_ends); i++) {
        back_end = strstr(kernel, back_ends[i].variant) ? back_ends[i].back_end : back_end;
    }
    return back_end;
}

/* A variant is the same lines, as a function that runs in another way. */
static void print_torch_variant(ts_script *w, const char *lines) {
    const ts_op *op = w->problem->op;
    ts_buffer names = {0};
    for (int i = 0; i < ts_op_input_count(op) + ts_op_option_count(op); i++) {
        int option = i - ts_op_input_count(op);
        ts_buffer_print(&names, "%s%s", i > 0 ? ", " : "",
                        option < 0 ? op->inputs[i].name : op->options[option].name);
    }
    ts_buffer_print(&w->setup, "\n\n%sdef run(%s):\n",
                    strstr(w->kernel, "+compile") ? "@torch.compile(dynamic=False)\n" : "",
                    names.data);
    ts_script_indent(lines, &w->setup);
    ts_buffer_print(&w->setup, "    return %s\n\n", ts_script_output(w));
    if (strstr(w->kernel, "+decomp")) {
        print_decomposing(w);
    }
    const char *back_end = back_end_of(w->kernel);
    if (back_end) {
        ts_buffer_print(&w->imports, "from torch.nn.attention import SDPBackend, sdpa_kernel\n");
        ts_buffer_print(&w->call, "with sdpa_kernel(SDPBackend.%s)%s:\n    ", back_end,
                        strstr(w->kernel, "+decomp") ? ", Decomposed()" : "");
    }
    ts_buffer_print(&w->call, "result = run(%s)\n", names.data);
    ts_buffer_free(&names);
}

bool ts_script_torch(ts_script *w) {
    ts_buffer lines = {0};
    if (!ts_torch_call(w->problem, w->seen->symptom.output, &lines)) {
        return false;
    }
    w->has_variables = true;
    w->python.on_cuda = w->order->device == TS_CUDA;
    ts_buffer_print(&w->setup, "torch.set_num_threads(1)\n");
    ts_script_arguments(w);
    const ts_reruns *repeats = &w->order->finding->repeats;
    if (strchr(w->kernel, '+') || repeats->failures < repeats->runs) {
        print_torch_variant(w, lines.data);
    } else {
        ts_buffer_print(&w->call, "%sresult = %s\n", lines.data, ts_script_output(w));
    }
    ts_buffer_free(&lines);
    return true;
}

/* With the types that the Python worker gives them. */
static void print_params(ts_script *w) {
    ts_param_text param;
    for (const char *at = w->order->instance->setting.text; ts_setting_next(&at, &param);) {
        const char *value = param.value;
        double number = ts_param_number(value);
        ts_buffer_print(&w->setup, "arguments[\"%s\"] = ", param.name);
        if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
            ts_buffer_print(&w->setup, "%s\n", value[0] == 't' ? "True" : "False");
        } else if (isnan(number)) {
            ts_buffer_print(&w->setup, "\"%s\"\n", value);
        } else if (strspn(value, "+-0123456789_") == strlen(value)) {
            ts_buffer_print(&w->setup, "%.0f\n", number);
        } else {
            ts_buffer_print(&w->setup, "float(\"%s\")\n", ts_show_real(number).text);
        }
    }
}

/* An `error` that raises nothing is an output of the wrong size or dtype. */
static void print_return_check(ts_script *w) {
    ts_buffer_print(&w->call, "due = {");
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &w->problem->outputs[i];
        if (output->present) {
            bool is_statistic = w->problem->op->outputs[i].role == TS_STATISTIC;
            ts_buffer_print(
                &w->call, "\"%s\": (%lld, \"%s\", \"%s\"), ", output->name,
                (long long)ts_tensor_count(output), ts_formats[output->dtype].torch_name,
                ts_formats[is_statistic ? w->problem->dtype : output->dtype].torch_name);
        }
    }
    ts_buffer_print(
        &w->call,
        "}\n"
        "if not isinstance(result, dict):\n"
        "    result = dict(zip(due, result if isinstance(result, (tuple, list)) else [result]))\n"
        "assert any(t is not None for t in result.values()), \"it returned nothing\"\n"
        "for name, t in result.items():\n"
        "    if t is not None:\n"
        "        got = len(t.reshape(-1)), str(t.dtype).split(\".\")[-1]\n"
        "        assert got[0] == due[name][0] and got[1] in due[name], f\"it gave {name} as "
        "{got}\"\n");
}

void ts_script_callable(ts_script *w, const char *source, const char *name) {
    bool is_file = ts_kernel_names_a_file(w->kernel, source);
    w->python.on_cuda = w->order->device == TS_CUDA && w->python.library == TS_TORCH;
    ts_buffer_print(&w->imports, "import inspect\nimport %s\nimport sys\n",
                    is_file ? "runpy" : "importlib");
    ts_script_arguments(w);
    print_params(w);
    ts_buffer_print(&w->setup, "\nsys.path.insert(0, ");
    ts_python_string(&w->python,
                     is_file ? ts_folder_of(w->arena, source) : w->order->ledger->config->folder);
    ts_buffer_print(&w->setup, ")\nkernel = %s(",
                    is_file ? "runpy.run_path" : "vars(importlib.import_module");
    ts_python_string(&w->python, source);
    ts_buffer_print(&w->setup, is_file ? ")[" : "))[");
    int first = (int)strcspn(name, ".");
    ts_python_string(&w->python, ts_arena_copy_text(w->arena, name, (size_t)first));
    ts_buffer_print(&w->setup, "]\n");
    if (name[first]) {
        ts_buffer_print(&w->imports, "import operator\n");
        ts_buffer_print(&w->setup, "kernel = operator.attrgetter(");
        ts_python_string(&w->python, name + first + 1);
        ts_buffer_print(&w->setup, ")(kernel)\n");
    }
    ts_buffer_print(&w->setup,
                    "taken = inspect.signature(kernel).parameters\n"
                    "if all(p.kind != p.VAR_KEYWORD for p in taken.values()):\n"
                    "    arguments = {k: v for k, v in arguments.items() if k in taken}\n");
    w->python.text = &w->call;
    ts_buffer_print(&w->call, "result = kernel(**arguments)\n");
    if (w->seen->symptom.verdict == TS_ERROR) {
        print_return_check(w);
        return;
    }
    ts_buffer_print(&w->call, "if isinstance(result, (dict, tuple, list)):\n"
                              "    result = result[");
    ts_python_string(&w->python, ts_script_output(w));
    ts_buffer_print(&w->call, " if isinstance(result, dict) else %d]\n", w->seen->symptom.output);
}
