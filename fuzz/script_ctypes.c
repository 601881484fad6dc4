/* The calls of kernels in shared libraries, by ctypes: users' plugins, and oneDNN. */
#include "fuzz/script_parts.h"
#include "kernels/ops/library_calls.h"
#include "sweep/pool/stage.h"

#define MARGIN_CHECK \
    "assert all((edge == 255).all() for edge in margins), \"it wrote outside an output\"\n"

/* The structs of <tolsweep/kernel.h>. */
static const char plugin_structs[] =
    "\n\nclass Tensor(C.Structure):\n"
    "    _fields_ = [(\"name\", C.c_char_p), (\"data\", C.c_void_p), (\"present\", C.c_int),\n"
    "                (\"dtype\", C.c_int), (\"rank\", C.c_int),\n"
    "                (\"shape\", C.c_int64 * 8), (\"strides\", C.c_int64 * 8)]\n"
    "\n\nclass Param(C.Structure):\n"
    "    _fields_ = [(\"name\", C.c_char_p), (\"value\", C.c_double), (\"text\", C.c_char_p)]\n"
    "\n\nclass Option(C.Structure):\n"
    "    _fields_ = [*Param._fields_, (\"is_default\", C.c_int)]\n"
    "\n\nScratch = C.CFUNCTYPE(C.c_void_p, C.c_void_p, C.c_size_t)\n"
    "\n\nclass Call(C.Structure):\n"
    "    _fields_ = [(\"op\", C.c_char_p), (\"device\", C.c_int), (\"stream\", C.c_void_p),\n"
    "                (\"counts\", C.c_int * 3), (\"inputs\", C.POINTER(Tensor)),\n"
    "                (\"outputs\", C.POINTER(Tensor)), (\"options\", C.POINTER(Option)),\n"
    "                (\"scratch\", Scratch), (\"seconds\", C.c_double), (\"message\", "
    "C.c_char_p),\n"
    "                (\"message_size\", C.c_size_t), (\"state\", C.c_void_p),\n"
    "                (\"param_count\", C.c_int), (\"params\", C.POINTER(Param))]\n"
    "\n\ndef tensors(arrays):\n"
    "    dtypes = (\"float32 float16 bfloat16 float64 float8_e4m3fn float8_e5m2 int64 \"\n"
    "              \"float4_e2m1fn float8_e8m0fnu int32 int8 uint8\").split()\n"
    "    return (Tensor * len(arrays))(*(\n"
    "        Tensor(name.encode()) if a is None else\n"
    "        Tensor(name.encode(), a.ctypes.data, 1, dtypes.index(a.dtype.name), a.ndim, a.shape,\n"
    "               tuple(s // a.itemsize for s in a.strides))\n"
    "        for name, a in arrays.items()))\n"
    "\n\n"
    "libc = C.CDLL(None)\n"
    "libc.aligned_alloc.restype = C.c_void_p\n"
    "scratch = Scratch(lambda _, size: libc.aligned_alloc(C.c_size_t(64), C.c_size_t(size // 64 * "
    "64 + 64)))\n"
    "message = C.create_string_buffer(512)\n";

static const char output_helper[] =
    "\n\ndef unwritten(shape, dtype, strides):\n"
    "    \"\"\"An output of NaNs, between two margins that the kernel must leave alone.\"\"\"\n"
    "    size = np.dtype(dtype).itemsize\n"
    "    memory = np.full(int(np.prod(shape)) * size + 512, 255, np.uint8)\n"
    "    margins.extend((memory[:256], memory[-256:]))\n"
    "    return np.ndarray(shape, dtype, memory, 256, [s * size for s in strides])\n"
    "\n\nmargins = []\n";

static void print_outputs(ts_script *w) {
    w->python.text = &w->call;
    ts_buffer_print(&w->call, w->has_variables ? "" : "outputs = {\n");
    for (int i = 0; i < ts_op_output_count(w->problem->op); i++) {
        ts_tensor output = ts_placed(&w->problem->outputs[i], &w->order->instance->outputs[i]);
        ts_script_entry(w, w->problem->op->outputs[i].name);
        ts_buffer_print(&w->call, output.present ? "unwritten(" : "None");
        if (output.present) {
            ts_python_tuple(&w->python, output.rank, output.shape);
            ts_buffer_print(&w->call, ", ");
            ts_python_dtype(&w->python, output.dtype);
            ts_buffer_print(&w->call, ", ");
            ts_python_tuple(&w->python, output.rank, output.strides);
            ts_buffer_print(&w->call, ")");
        }
        ts_buffer_print(&w->call, w->has_variables ? "\n" : ",\n");
    }
    ts_buffer_print(&w->call, w->has_variables ? "" : "}\n");
}

static void print_options(ts_script *w) {
    const ts_op *op = w->problem->op;
    uint32_t defaults = ts_default_options(w->problem);
    ts_buffer_print(&w->setup, "options = (Option * %d)(", ts_op_option_count(op));
    for (int i = 0; i < ts_op_option_count(op); i++) {
        double value = w->problem->options[i];
        ts_buffer_print(&w->setup, "%s(", i > 0 ? ", " : "");
        ts_python_string(&w->python, op->options[i].name);
        ts_buffer_print(&w->setup, ".encode(), %s, ", ts_show_real(value).text);
        if (op->options[i].kind == TS_CHOICE) {
            ts_python_string(&w->python, op->options[i].choices[(int)value]);
            ts_buffer_print(&w->setup, ".encode()");
        } else {
            ts_buffer_print(&w->setup, "None");
        }
        ts_buffer_print(&w->setup, ", %u)", defaults >> i & 1);
    }
    ts_buffer_print(&w->setup, ")\n");
}

static void print_params(ts_script *w) {
    ts_param_text param;
    ts_buffer_print(&w->setup, "params = [");
    for (const char *at = w->order->instance->setting.text; ts_setting_next(&at, &param);) {
        ts_buffer_print(&w->setup, "(b\"%s\", float(\"%s\"), b\"%s\")%s", param.name,
                        ts_show_real(ts_param_number(param.value)).text, param.value,
                        *at ? ", " : "");
    }
    ts_buffer_print(&w->setup, "]\n");
}

void ts_script_plugin(ts_script *w, const char *path, const char *name) {
    const ts_op *op = w->problem->op;
    ts_buffer_print(&w->imports, "import ctypes as C\n");
    ts_buffer_print(&w->setup, "%s%s\nkernel = C.CDLL(", plugin_structs + 1, output_helper);
    ts_python_string(&w->python, path);
    ts_buffer_print(&w->setup, ")[");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->setup, "]\n\n");
    ts_script_arguments(w);
    ts_buffer_print(&w->setup, "inputs = dict(list(arguments.items())[:%d])\n",
                    ts_op_input_count(op));
    print_options(w);
    print_params(w);
    print_outputs(w);
    ts_buffer_print(&w->call, "call = Call(");
    ts_python_string(&w->python, op->name);
    ts_buffer_print(
        &w->call,
        ".encode(), 0, None, (len(inputs), len(outputs), len(options)), tensors(inputs),\n"
        "            tensors(outputs), options, scratch, -1, C.cast(message, C.c_char_p), 512,\n"
        "            None, len(params), (Param * len(params))(*params))\n"
        "assert kernel(C.byref(call)) == 0, message.value\n" MARGIN_CHECK "result = outputs[");
    ts_python_string(&w->python, ts_script_output(w));
    ts_buffer_print(&w->call, "]\n");
}

bool ts_script_onednn(ts_script *w) {
    ts_buffer lines = {0};
    if (!strstr(w->order->version, "oneDNN 3.") ||
        !ts_onednn_call(w->problem, w->seen->symptom.output, &lines)) {
        return false;
    }
    w->has_variables = true;
    ts_buffer_print(&w->imports, "import ctypes as C\nimport os\n");
    ts_buffer_print(&w->setup, "os.environ[\"OMP_NUM_THREADS\"] = \"1\"\n%s%s\n", ts_onednn_helpers,
                    output_helper);
    ts_script_arguments(w);
    print_outputs(w);
    ts_buffer_print(&w->call, "%s%sresult = %s\n", lines.data, MARGIN_CHECK, ts_script_output(w));
    ts_buffer_free(&lines);
    return true;
}
