/* A script has a header, the inputs, a call that depends on the kernel's provider, and a check. */
#include "fuzz/script.h"

#include "core/kernel_name.h"
#include "core/system.h"
#include "fuzz/python_text.h"
#include "kernels/ops/torch_calls.h"

#include <inttypes.h>
#include <math.h>

enum {
    CALLS_FOR_A_RACE = 1000
};

typedef struct writing {
    const ts_script_order *order;
    const ts_problem *problem;
    const ts_sighting *seen;
    const char *kernel; /* with an absolute path */
    ts_arena *arena;
    ts_python python;
    ts_buffer imports, setup, call;
    /* A custom op's operands may have any names, so only built-in ones become bare variables. */
    bool has_variables;
} writing;

static void print_option(writing *w, int option) {
    const ts_option_spec *spec = &w->problem->op->options[option];
    double value = w->problem->options[option];
    if (spec->kind != TS_CHOICE) {
        const char *digits = spec->kind == TS_INTEGER
                                 ? ts_arena_format(w->arena, "%.0f", value)
                                 : ts_arena_format(w->arena, "%s", ts_show_real(value).text);
        bool needs_point = spec->kind == TS_REAL && !strpbrk(digits, ".e");
        ts_buffer_print(w->python.text, "%s%s", digits, needs_point ? ".0" : "");
        return;
    }
    const char *choice = spec->choices[(int)value];
    if (strcmp(choice, "true") == 0 || strcmp(choice, "false") == 0) {
        ts_buffer_print(w->python.text, choice[0] == 't' ? "True" : "False");
    } else {
        ts_python_string(&w->python, choice);
    }
}

static void start_entry(writing *w, const char *name) {
    if (w->has_variables) {
        ts_buffer_print(&w->setup, "%s = ", name);
    } else {
        ts_buffer_print(&w->setup, "    ");
        ts_python_string(&w->python, name);
        ts_buffer_print(&w->setup, ": ");
    }
}

static bool is_parameter(const ts_op *op, int input) {
    ts_role role = op->inputs[input].role;
    return role == TS_PARAMETER || role == TS_VARIANCE || role == TS_STATISTIC;
}

/* PyTorch wants a norm's parameters and statistics in one dtype, so the kernel widens them. */
static const char *widening(const ts_problem *problem, int input) {
    size_t widest = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (problem->inputs[i].present && is_parameter(problem->op, i)) {
            widest =
                (size_t)ts_max((int64_t)widest, (int64_t)ts_formats[problem->inputs[i].dtype].size);
        }
    }
    /* rms_norm has no mean, and its kernel takes the weight as it comes. */
    bool has_mean = ts_name_find(TS_ALL_NAMES(problem->op->inputs), "mean") >= 0 ||
                    ts_name_find(TS_ALL_NAMES(problem->op->outputs), "mean") >= 0;
    if (!is_parameter(problem->op, input) || !has_mean ||
        ts_formats[problem->inputs[input].dtype].size >= widest) {
        return "";
    }
    return widest == sizeof(double) ? ".double()" : ".float()";
}

static void print_arguments(writing *w) {
    const ts_op *op = w->problem->op;
    const char *end = w->has_variables ? "\n" : ",\n";
    ts_buffer_print(&w->setup, w->has_variables ? "" : "arguments = {\n");
    for (int i = 0; i < ts_op_input_count(op); i++) {
        start_entry(w, op->inputs[i].name);
        if (w->problem->inputs[i].present) {
            ts_python_tensor(&w->python, &w->problem->inputs[i], &w->order->instance->inputs[i]);
            ts_buffer_print(&w->setup, "%s%s", w->has_variables ? widening(w->problem, i) : "",
                            end);
        } else {
            ts_buffer_print(&w->setup, "None%s", end);
        }
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        start_entry(w, op->options[i].name);
        print_option(w, i);
        ts_buffer_print(&w->setup, "%s", end);
    }
    ts_buffer_print(&w->setup, w->has_variables ? "" : "}\n");
}

static const char *output_name(const writing *w) {
    return w->problem->op->outputs[w->seen->symptom.output].name;
}

static void indent(const char *lines, ts_buffer *text) {
    for (const char *at = lines; *at;) {
        int length = (int)strcspn(at, "\n");
        ts_buffer_print(text, "%s%.*s\n", length > 0 ? "    " : "", length, at);
        at += length + (at[length] == '\n');
    }
}

/* A variant is the same lines, as a function that runs in another way. */
static void print_torch_variant(writing *w, const char *lines) {
    static const struct {
        const char *variant, *back_end;
    } back_ends[] = {{"+math", "MATH"},
                     {"+flash", "FLASH_ATTENTION"},
                     {"+efficient", "EFFICIENT_ATTENTION"},
                     {"+cudnn", "CUDNN_ATTENTION"}};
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
    indent(lines, &w->setup);
    ts_buffer_print(&w->setup, "    return %s\n\n", output_name(w));
    if (strstr(w->kernel, "+decomp")) {
        ts_buffer_print(&w->imports,
                        "from torch.utils._python_dispatch import TorchDispatchMode\n");
        ts_buffer_print(&w->setup,
                        "\nclass Decomposed(TorchDispatchMode):\n"
                        "    def __torch_dispatch__(self, op, types, args=(), kwargs=None):\n"
                        "        words = (\"norm\", \"var_mean\", \"sum\", \"softmax\", \"nll\", "
                        "\"addmm\", \"baddbmm\")\n"
                        "        if any(word in op.name() for word in words):\n"
                        "            op = torch._decomp.decomposition_table.get(op, op)\n"
                        "        return op(*args, **(kwargs or {}))\n\n");
    }
    const char *back_end = strstr(w->kernel, "+decomp") ? "MATH" : NULL;
    for (int i = 0; i < TS_COUNT(back_ends); i++) {
        back_end = strstr(w->kernel, back_ends[i].variant) ? back_ends[i].back_end : back_end;
    }
    if (back_end) {
        ts_buffer_print(&w->imports, "from torch.nn.attention import SDPBackend, sdpa_kernel\n");
        ts_buffer_print(&w->call, "with sdpa_kernel(SDPBackend.%s)%s:\n    ", back_end,
                        strstr(w->kernel, "+decomp") ? ", Decomposed()" : "");
    }
    ts_buffer_print(&w->call, "result = run(%s)\n", names.data);
    ts_buffer_free(&names);
}

static bool print_torch(writing *w) {
    ts_buffer lines = {0};
    if (!ts_torch_call(w->problem, w->seen->symptom.output, &lines)) {
        return false;
    }
    w->has_variables = true;
    w->python.on_cuda = w->order->device == TS_CUDA;
    ts_buffer_print(&w->setup, "torch.set_num_threads(1)\n");
    print_arguments(w);
    const ts_repeats *repeats = &w->order->finding->repeats;
    if (strchr(w->kernel, '+') || repeats->failures < repeats->runs) {
        print_torch_variant(w, lines.data);
    } else {
        ts_buffer_print(&w->call, "%sresult = %s\n", lines.data, output_name(w));
    }
    ts_buffer_free(&lines);
    return true;
}

static void print_callable(writing *w, const char *source, const char *name) {
    size_t length = strlen(source);
    bool is_file = strchr(source, '/') || (length > 3 && strcmp(source + length - 3, ".py") == 0);
    w->python.on_cuda = w->order->device == TS_CUDA && w->python.library == TS_TORCH;
    ts_buffer_print(&w->imports, "import inspect\nimport %s\nimport sys\n",
                    is_file ? "runpy" : "importlib");
    print_arguments(w);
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
    ts_buffer_print(&w->call, "result = kernel(**arguments)\n"
                              "if isinstance(result, (dict, tuple, list)):\n"
                              "    result = result[");
    ts_python_string(&w->python, output_name(w));
    ts_buffer_print(&w->call, " if isinstance(result, dict) else %d]\n", w->seen->symptom.output);
}

/* The structs of <tolsweep/kernel.h>. */
static const char plugin_structs[] =
    "\n\nclass Tensor(C.Structure):\n"
    "    _fields_ = [(\"name\", C.c_char_p), (\"data\", C.c_void_p), (\"present\", C.c_int),\n"
    "                (\"dtype\", C.c_int), (\"rank\", C.c_int),\n"
    "                (\"shape\", C.c_int64 * 8), (\"strides\", C.c_int64 * 8)]\n"
    "\n\nclass Option(C.Structure):\n"
    "    _fields_ = [(\"name\", C.c_char_p), (\"value\", C.c_double), (\"text\", C.c_char_p)]\n"
    "\n\nScratch = C.CFUNCTYPE(C.c_void_p, C.c_void_p, C.c_size_t)\n"
    "\n\nclass Call(C.Structure):\n"
    "    _fields_ = [(\"op\", C.c_char_p), (\"device\", C.c_int), (\"stream\", C.c_void_p),\n"
    "                (\"counts\", C.c_int * 3), (\"inputs\", C.POINTER(Tensor)),\n"
    "                (\"outputs\", C.POINTER(Tensor)), (\"options\", C.POINTER(Option)),\n"
    "                (\"scratch\", Scratch), (\"seconds\", C.c_double), (\"message\", "
    "C.c_char_p),\n"
    "                (\"message_size\", C.c_size_t), (\"state\", C.c_void_p)]\n"
    "\n\ndef tensors(arrays):\n"
    "    dtypes = \"float32 float16 bfloat16 float64 float8_e4m3fn float8_e5m2 int64\".split()\n"
    "    return (Tensor * len(arrays))(*(\n"
    "        Tensor(name.encode()) if a is None else\n"
    "        Tensor(name.encode(), a.ctypes.data, 1, dtypes.index(a.dtype.name), a.ndim, a.shape,\n"
    "               tuple(s // a.itemsize for s in a.strides))\n"
    "        for name, a in arrays.items()))\n"
    "\n\ndef unwritten(shape, dtype, strides):\n"
    "    \"\"\"An output of NaNs, between two margins that the kernel must leave alone.\"\"\"\n"
    "    size = np.dtype(dtype).itemsize\n"
    "    memory = np.full(int(np.prod(shape)) * size + 512, 255, np.uint8)\n"
    "    margins.extend((memory[:256], memory[-256:]))\n"
    "    return np.ndarray(shape, dtype, memory, 256, [s * size for s in strides])\n"
    "\n\nmargins = []\n"
    "libc = C.CDLL(None)\n"
    "libc.aligned_alloc.restype = C.c_void_p\n"
    "scratch = Scratch(lambda _, size: libc.aligned_alloc(C.c_size_t(64), C.c_size_t(size // 64 * "
    "64 + 64)))\n"
    "message = C.create_string_buffer(512)\n";

static void print_plugin_outputs(writing *w) {
    ts_buffer_print(&w->call, "outputs = {\n");
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        ts_tensor output = ts_placed(&w->problem->outputs[i], &w->order->instance->outputs[i]);
        ts_buffer_print(&w->call, "    ");
        ts_python_string(&w->python, w->problem->op->outputs[i].name);
        ts_buffer_print(&w->call, output.present ? ": unwritten(" : ": None");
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
}

static void print_plugin(writing *w, const char *path, const char *name) {
    const ts_op *op = w->problem->op;
    ts_buffer_print(&w->imports, "import ctypes as C\n");
    ts_buffer_print(&w->setup, "%skernel = C.CDLL(", plugin_structs + 1);
    ts_python_string(&w->python, path);
    ts_buffer_print(&w->setup, ")[");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->setup, "]\n\n");
    print_arguments(w);
    ts_buffer_print(&w->setup,
                    "inputs = dict(list(arguments.items())[:%d])\noptions = (Option * %d)(",
                    ts_op_input_count(op), ts_op_option_count(op));
    for (int i = 0; i < ts_op_option_count(op); i++) {
        ts_buffer_print(&w->setup, "%s(", i > 0 ? ", " : "");
        ts_python_string(&w->python, op->options[i].name);
        ts_buffer_print(&w->setup, ".encode(), %s", ts_show_real(w->problem->options[i]).text);
        if (op->options[i].kind == TS_CHOICE) {
            ts_buffer_print(&w->setup, ", ");
            ts_python_string(&w->python, op->options[i].choices[(int)w->problem->options[i]]);
            ts_buffer_print(&w->setup, ".encode()");
        }
        ts_buffer_print(&w->setup, ")");
    }
    ts_buffer_print(&w->setup, ")\n");
    w->python.text = &w->call;
    print_plugin_outputs(w);
    ts_buffer_print(&w->call, "call = Call(");
    ts_python_string(&w->python, op->name);
    ts_buffer_print(
        &w->call,
        ".encode(), 0, None, (len(inputs), len(outputs), len(options)), tensors(inputs),\n"
        "            tensors(outputs), options, scratch, -1, C.cast(message, C.c_char_p), 512)\n"
        "assert kernel(C.byref(call)) == 0, message.value\n"
        "assert all((m == 255).all() for m in margins), \"it wrote outside an output\"\n"
        "result = outputs[");
    ts_python_string(&w->python, output_name(w));
    ts_buffer_print(&w->call, "]\n");
}

static void print_recorded(writing *w) {
    print_arguments(w);
    ts_python_comment(&w->call, "This kernel cannot be called from here, so `got` is what it "
                                "returned for these arguments. Put your own call in its place.");
}

/* Returns whether the script calls the kernel. */
static bool print_body(writing *w) {
    const char *path, *name;
    bool is_torch = strncmp(w->kernel, "torch", strlen("torch")) == 0;
    bool is_plugin = strncmp(w->kernel, "plugin:", strlen("plugin:")) == 0;
    w->python.library = is_torch ? TS_TORCH : TS_NUMPY;
    if (!ts_kernel_split(w->kernel, w->arena, &path, &name)) {
        if (is_torch && print_torch(w)) {
            return true;
        }
    } else if (!is_plugin) {
        print_callable(w, path, name);
        return true;
    } else if (w->order->device == TS_CPU) {
        print_plugin(w, path, name);
        return true;
    }
    print_recorded(w);
    return false;
}

static void print_input_check(writing *w) {
    ts_buffer_print(
        &w->setup,
        "\n\ndef snapshot():\n"
        "    return [repr(t.tolist()) for t in arguments.values() if hasattr(t, \"shape\")]\n\n\n"
        "before = snapshot()\n");
    ts_buffer_print(&w->call, "assert snapshot() == before, \"it changed an input\"\n");
}

static void print_check(writing *w, bool calls) {
    const ts_sighting *seen = w->seen;
    w->python.text = &w->call;
    if (seen->symptom.reason == TS_CHANGED_INPUT && calls && !w->has_variables) {
        print_input_check(w);
    }
    if (seen->index < 0) {
        ts_buffer_print(&w->call,
                        calls ? "" : "raise SystemExit(\"see the comment at the top\")\n");
        return;
    }
    if (calls) {
        ts_buffer_print(&w->call, "got = result.reshape(-1)[%" PRId64 "].item()", seen->index);
    } else {
        ts_buffer_print(&w->call, "got = ");
        ts_python_number(&w->python, seen->actual);
    }
    ts_buffer_print(&w->call, "\nwant = ");
    ts_python_number(&w->python, seen->expected);
    ts_buffer_print(&w->call, "  # %s\n",
                    seen->symptom.verdict == TS_BUG ? "in fp64, from the same inputs"
                                                    : "what the rule compares with");
    if (isfinite(seen->allowed) && isfinite(seen->expected)) {
        ts_buffer_print(&w->call, "assert abs(got - want) <= %s", ts_show_real(seen->allowed).text);
    } else if (seen->symptom.verdict == TS_BUG && isnan(seen->expected)) {
        ts_buffer_print(&w->call, "assert not abs(got) < inf");
    } else if (isfinite(seen->expected) && isfinite(seen->actual)) {
        /* A rule on the whole output: this is the element that lies furthest off. */
        ts_buffer_print(&w->call, "assert abs(got - want) < %s",
                        ts_show_real(fabs(seen->actual - seen->expected)).text);
    } else {
        ts_buffer_print(&w->call, "assert %s",
                        isfinite(seen->expected) ? "abs(got) < inf" : "got == want");
        w->python.uses_nonfinite = true;
    }
    ts_buffer_print(&w->call, ", f\"got {got}, want {want}\"\n");
}

static void print_header(const writing *w, ts_buffer *text) {
    const ts_finding *finding = w->order->finding;
    const char *version = w->order->version;
    const char *repeats = ts_finding_repeats(finding, w->arena);
    ts_python_comment(text,
                      ts_arena_format(w->arena, "%s of %s%s%s%s: %s.", w->problem->op->name,
                                      ts_lane_kernel(w->order->ledger, finding->lane),
                                      version[0] ? " (" : "", version, version[0] ? ")" : "",
                                      ts_finding_summary(w->order->ledger, finding, w->arena)));
    if (finding->needs[0]) {
        ts_python_comment(text, ts_arena_format(w->arena, "It shows %s.", finding->needs));
    }
    if (repeats && finding->repeats.failures < finding->repeats.runs) {
        ts_python_comment(text, ts_arena_format(w->arena, "It %s.", repeats));
    }
    if (ts_finding_needs_predecessor(finding)) {
        ts_python_comment(text, "The case that ran before it is in the -before.safetensors file.");
    }
}

const char *ts_script_text(const ts_script_order *order, ts_arena *arena) {
    const ts_finding *finding = order->finding;
    const char *kernel = ts_lane_kernel(order->ledger, finding->lane);
    writing w = {order, &order->instance->problem, &finding->sighting,
                 ts_kernel_rebase(kernel, order->ledger->config->folder, arena), arena};
    w.python.text = &w.setup;
    bool calls = print_body(&w);
    print_check(&w, calls);

    ts_buffer text = {0};
    print_header(&w, &text);
    ts_python_preamble(&w.python, ts_buffer_text(&w.imports), order->case_file, &text);
    ts_buffer_print(&text, "%s\n", ts_buffer_text(&w.setup));
    if (calls && finding->repeats.failures < finding->repeats.runs) {
        ts_buffer_print(&text, "for _ in range(%d):\n", CALLS_FOR_A_RACE);
        indent(ts_buffer_text(&w.call), &text);
    } else {
        ts_buffer_print(&text, "%s", ts_buffer_text(&w.call));
    }
    ts_buffer_print(&text, "print(\"the fault is gone\")\n");
    ts_buffer_free(&w.imports);
    ts_buffer_free(&w.setup);
    ts_buffer_free(&w.call);
    return ts_buffer_finish(&text, arena);
}
