#include "kernels/ops/library_calls.h"

/* An op's call is each of its rows whose conditions hold, in order. A condition is an input that is
 * present or a choice that is not its first; after a !, one that is not; after a =, the output that
 * is wanted. Of conditions joined by |, one must hold. */
typedef struct row {
    const char *ops;
    const char *when;
    const char *lines;
} row;

#define NORMS "batch_norm layer_norm rms_norm group_norm"
#define CENTRED_BACKWARDS "batch_norm_backward layer_norm_backward group_norm_backward"
#define NORM_BACKWARDS CENTRED_BACKWARDS " rms_norm_backward"
#define ATTENTION "sdpa sdpa_backward"

static const row torch_rows[] = {
    {"batch_norm", "",
     "y, mean, rstd = torch.native_batch_norm(\n"
     "    x, weight, bias, running_mean, running_var, training, 0.0, eps)"},
    {"layer_norm", "",
     "y, mean, rstd = torch.native_layer_norm(x, x.shape[-1:], weight, bias, eps)"},
    {"rms_norm", "", "y, rstd = torch.ops.aten._fused_rms_norm(x, x.shape[-1:], weight, eps)"},
    {"group_norm group_norm_backward", "",
     "last = not x.is_cuda and x.dim() == 4 and "
     "x.is_contiguous(memory_format=torch.channels_last)\n"
     "form = torch.channels_last if last and not x.is_contiguous() else torch.contiguous_format\n"
     "x = x.contiguous(memory_format=form)  # as torch.group_norm does\n"
     "sizes = (x.shape[0], x.shape[1], x[0, 0].numel(), groups)"},
    {"group_norm group_norm_backward", "weight", "weight = weight.contiguous()"},
    {"group_norm", "bias", "bias = bias.contiguous()"},
    {"group_norm", "", "y, mean, rstd = torch.native_group_norm(x, weight, bias, *sizes, eps)"},

    {CENTRED_BACKWARDS, "mean", "mean, rstd = mean.contiguous(), rstd.contiguous()"},
    {"layer_norm_backward group_norm_backward", "mean !weight",
     "weight = None if x.is_cuda else torch.ones(x.shape[1], dtype=mean.dtype)"},
    {"batch_norm_backward", "mean training",
     "dx, dweight, dbias = torch.ops.aten.native_batch_norm_backward(\n"
     "    dy, x, weight, None, None, mean, rstd, True, eps, [True] * 3)"},
    {"batch_norm_backward", "!training",
     "dx, dweight, dbias = torch.ops.aten.native_batch_norm_backward(\n"
     "    dy, x, weight, mean, rstd.pow(-2), mean[:0], rstd[:0], False, 0.0, [True] * 3)"},
    {"layer_norm_backward", "mean",
     "bias = None if weight is None else torch.zeros_like(weight)\n"
     "dx, dweight, dbias = torch.ops.aten.native_layer_norm_backward(\n"
     "    dy, x, x.shape[-1:], mean[:, None], rstd[:, None], weight, bias,\n"
     "    [True, weight is not None, weight is not None])"},
    {"group_norm_backward", "mean",
     "dx, dweight, dbias = torch.ops.aten.native_group_norm_backward(\n"
     "    dy.contiguous(memory_format=form), x, mean, rstd, weight, *sizes,\n"
     "    [True, weight is not None, weight is not None])"},
    {"rms_norm_backward", "rstd",
     "backward = torch.ops.aten._fused_rms_norm_backward.default\n"
     "backward = backward if x.is_cuda else torch._decomp.decomposition_table[backward]\n"
     "dx, dweight = backward(dy, x, x.shape[-1:], rstd.contiguous()[:, None], weight,\n"
     "                       [True, weight is not None])"},

    {NORM_BACKWARDS, "!rstd", "x = x.detach().requires_grad_()"},
    {NORM_BACKWARDS, "!rstd weight", "weight = weight.detach().requires_grad_()"},
    {CENTRED_BACKWARDS, "!rstd",
     "bias = None if weight is None else torch.zeros_like(weight, requires_grad=True)"},
    {"batch_norm_backward", "!rstd",
     "y = torch.native_batch_norm(x, weight, bias, None, None, True, 0.0, eps)[0]"},
    {"layer_norm_backward", "!rstd", "y = torch.layer_norm(x, x.shape[-1:], weight, bias, eps)"},
    {"group_norm_backward", "!rstd",
     "y = torch.native_group_norm(x, weight, bias, *sizes, eps)[0]"},
    {"rms_norm_backward", "!rstd",
     "y = torch.ops.aten._fused_rms_norm(x, x.shape[-1:], weight, eps)[0]"},
    {CENTRED_BACKWARDS, "!rstd weight",
     "dx, dweight, dbias = torch.autograd.grad(y, (x, weight, bias), dy)"},
    {"rms_norm_backward", "!rstd weight", "dx, dweight = torch.autograd.grad(y, (x, weight), dy)"},
    {NORM_BACKWARDS, "!rstd !weight", "(dx,) = torch.autograd.grad(y, x, dy)"},

    {"var_mean", "", "var, mean = torch.var_mean(x, -1, correction=correction)"},
    {"sum", "", "y = x.sum(-1)"},
    {"softmax", "", "y = torch.softmax(x, -1)"},
    {"log_softmax", "", "y = torch.log_softmax(x, -1)"},
    {"softmax_backward", "", "dx = torch.ops.aten._softmax_backward_data(dy, y, -1, y.dtype)"},
    {"cross_entropy_backward", "", "x = x.detach().requires_grad_()"},
    {"cross_entropy cross_entropy_backward", "",
     "loss = torch.nn.functional.cross_entropy(\n"
     "    x, target, ignore_index=ignore_index, reduction=reduction, "
     "label_smoothing=label_smoothing)"},
    {"cross_entropy_backward", "", "(dx,) = torch.autograd.grad(loss, x, dloss)"},
    {"matmul", "!c", "d = a @ b"},
    {"matmul", "c", "d = (torch.addmm if a.dim() == 2 else torch.baddbmm)(c, a, b)"},
    {"scaled_matmul", "",
     "scales = [s.clone(memory_format=torch.contiguous_format) for s in (a_scale, b_scale)]\n"
     "d = torch._scaled_mm(a, b, *scales, out_dtype=torch.$)"},

    {ATTENTION, "mask", "mask = mask if mask.dim() == 2 else mask[(None,) * (4 - mask.dim())]"},
    {ATTENTION, "causal !window !q_lengths !kv_lengths",
     "shift = k.shape[2] - q.shape[2] if causal == \"bottom-right\" else 0\n"
     "causal = mask is None and shift == 0\n"
     "if not causal:  # PyTorch takes a mask or the top-left rule, not both\n"
     "    hidden = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, "
     "device=q.device).triu(shift + 1)\n"
     "    mask = torch.where(hidden, -torch.inf, q.new_zeros(()) if mask is None else mask)"},
    {ATTENTION, "window|q_lengths|kv_lengths",
     "q_len = q.shape[2] if q_lengths is None else q_lengths[:, None, None, None]\n"
     "kv_len = k.shape[2] if kv_lengths is None else kv_lengths[:, None, None, None]\n"
     "i = torch.arange(q.shape[2], device=q.device)[:, None]\n"
     "j = torch.arange(k.shape[2], device=q.device)\n"
     "ahead = j - i - (kv_len - q_len if causal == \"bottom-right\" else 0)\n"
     "hidden = (i >= q_len) | (j >= kv_len)"},
    {ATTENTION, "window|q_lengths|kv_lengths causal", "hidden = hidden | (ahead > 0)"},
    {ATTENTION, "window", "hidden = hidden | (ahead.abs() >= window)"},
    {ATTENTION, "window|q_lengths|kv_lengths",
     "mask = torch.where(hidden, -torch.inf, q.new_zeros(()) if mask is None else mask)\n"
     "causal = False"},
    {"sdpa_backward", "!lse", "q, k, v = (t.detach().requires_grad_() for t in (q, k, v))"},
    {ATTENTION, "!lse",
     "out = torch.nn.functional.scaled_dot_product_attention(\n"
     "    q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1])"},
    {"sdpa", "=lse",
     "lse = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(\n"
     "    q, k, v, 0.0, causal, attn_mask=mask, scale=scale)[1]"},
    {"sdpa_backward", "!lse", "dq, dk, dv = torch.autograd.grad(out, (q, k, v), dout)"},
    {"sdpa_backward", "lse",
     "dq, dk, dv = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward(\n"
     "    dout, q, k, v, out.contiguous(), lse.contiguous(), 0.0, causal, attn_mask=mask, "
     "scale=scale)"},
};

static const row onednn_rows[] = {
    {"batch_norm batch_norm_backward", "",
     "norm, middle, statistics = \"batch_normalization\", lambda: (), x.shape[1:2]"},
    {"layer_norm layer_norm_backward rms_norm rms_norm_backward", "",
     "norm, middle, statistics = \"layer_normalization\", lambda: (md(variance),), x.shape[:1]"},
    {"group_norm group_norm_backward", "",
     "norm, statistics = \"group_normalization\", (x.shape[0], groups)\n"
     "middle = lambda: (C.c_int64(groups),)"},
    {NORMS " " NORM_BACKWARDS, "",
     "weight, m, variance = f32(weight), np.zeros(statistics, \"f4\"), np.zeros(statistics, "
     "\"f4\")"},
    {"rms_norm " NORM_BACKWARDS, "", "bias = None"},
    {NORMS " " NORM_BACKWARDS, "",
     "flags = 2 * (weight is not None) + 4 * (bias is not None)  # use_scale, use_shift"},
    {"rms_norm rms_norm_backward", "", "flags, m = flags + 32, None  # rms_norm"},
    {"batch_norm batch_norm_backward", "!training", "flags += 1  # use_global_stats"},
    {"batch_norm", "!training", "m, variance = f32(running_mean), f32(running_var)"},
    {NORM_BACKWARDS, "mean", "m = f32(mean)"},
    {NORM_BACKWARDS, "rstd", "variance, eps = f32(rstd.astype(\"f8\") ** -2), 0"},
    {NORM_BACKWARDS, "!rstd", "y = dx"},
    {NORMS " " NORM_BACKWARDS, "",
     "def forward(y):\n"
     "    return plan(norm + \"_forward\", TRAINING, md(x), md(y), *middle(), C.c_float(eps), "
     "flags)"},
    {NORMS " " NORM_BACKWARDS, "!rstd",
     "execute(forward(y), src=x, dst=y, scale=weight, shift=f32(bias), mean=m, variance=variance)"},
    {NORMS, "=mean", "mean[...] = m"},
    {NORMS, "=rstd", "rstd[...] = (variance.astype(\"f8\") + np.float32(eps)) ** -0.5"},
    {NORM_BACKWARDS, "!weight", "kind, dw, db = BACKWARD_DATA, None, None"},
    {NORM_BACKWARDS, "weight",
     "kind, dw, db = BACKWARD, np.zeros_like(weight), np.zeros_like(weight)"},
    {"rms_norm_backward", "", "db = None"},
    {CENTRED_BACKWARDS, "weight", "flags += 4"},
    {NORM_BACKWARDS, "",
     "backward = plan(norm + \"_backward\", kind, md(dx), md(dy), md(x), *middle(), "
     "C.c_float(eps),\n"
     "                flags, forward(dy))\n"
     "execute(backward, diff_dst=dy, src=x, scale=weight, mean=m, variance=variance,\n"
     "        diff_src=dx, diff_scale=dw, diff_shift=db)"},
    {NORM_BACKWARDS, "=dweight", "dweight[...] = dw"},
    {NORM_BACKWARDS, "=dbias", "dbias[...] = db"},
    {"softmax softmax_backward", "", "kind = 0x30000  # softmax_accurate"},
    {"log_softmax", "", "kind = 0x30001  # softmax_log"},
    {"softmax log_softmax", "",
     "execute(plan(\"softmax_forward\", TRAINING, kind, md(x), md(y), 1), src=x, dst=y)"},
    {"softmax_backward", "",
     "forward = plan(\"softmax_forward\", TRAINING, kind, md(y), md(y), 1)\n"
     "execute(plan(\"softmax_backward\", kind, md(dx), md(dy), md(y), 1, forward),\n"
     "        diff_dst=dy, dst=y, diff_src=dx)"},
    {"sum", "",
     "column, kind = y.reshape(-1, 1), 0x2FFF4  # reduction_sum\n"
     "execute(plan(\"reduction\", kind, md(x), md(column), C.c_float(0), C.c_float(0)), src=x, "
     "dst=column)"},
    {"matmul", "", "attributes = new(\"primitive_attr_create\")"},
    {"matmul", "c",
     "d[...], steps = c, new(\"post_ops_create\")\n"
     "dnnl.dnnl_post_ops_append_sum(steps, C.c_float(1), 0, 0)\n"
     "dnnl.dnnl_primitive_attr_set_post_ops(attributes, steps)"},
    {"matmul", "",
     "execute(plan(\"matmul\", md(a), md(b), None, md(d), attributes=attributes), src=a, "
     "weights=b, dst=d)"},
};

const char ts_onednn_helpers[] =
    "dnnl = C.CDLL(os.environ.get(\"DNNL_LIBRARY\", \"libdnnl.so.3\"))\n"
    "DTYPES = {\"float16\": 1, \"bfloat16\": 2, \"float32\": 3, \"float8_e5m2\": 9, "
    "\"float8_e4m3fn\": 10}\n"
    "ARGS = dict(src=1, dst=17, weights=33, mean=49, variance=50, scale=51, shift=52,\n"
    "            diff_src=129, diff_dst=145, diff_scale=255, diff_shift=256)\n"
    "TRAINING, BACKWARD, BACKWARD_DATA = 64, 128, 160\n"
    "\n"
    "\n"
    "def new(function, *arguments):\n"
    "    made = C.c_void_p()\n"
    "    status = getattr(dnnl, \"dnnl_\" + function)(C.byref(made), *arguments)\n"
    "    if status != 0:\n"
    "        raise RuntimeError(f\"dnnl_{function} gave status {status}\")\n"
    "    return made\n"
    "\n"
    "\n"
    "def md(a):\n"
    "    dims = C.c_int64 * 12\n"
    "    strides = dims(*(s // a.itemsize for s in a.strides))\n"
    "    return new(\"memory_desc_create_with_strides\", a.ndim, dims(*a.shape), "
    "DTYPES[a.dtype.name], strides)\n"
    "\n"
    "\n"
    "def plan(primitive, *arguments, attributes=None):\n"
    "    return new(primitive + \"_primitive_desc_create\", engine, *arguments, attributes)\n"
    "\n"
    "\n"
    "def execute(planned, **arrays):\n"
    "    words = [word for name, a in arrays.items() if a is not None for word in\n"
    "             (ARGS[name], new(\"memory_create\", md(a), engine, "
    "C.c_void_p(a.ctypes.data)).value)]\n"
    "    arguments = (C.c_int64 * len(words))(*words)\n"
    "    primitive = new(\"primitive_create\", planned)\n"
    "    if dnnl.dnnl_primitive_execute(primitive, stream, len(words) // 2, arguments) != 0:\n"
    "        raise RuntimeError(\"dnnl_primitive_execute failed\")\n"
    "    dnnl.dnnl_stream_wait(stream)\n"
    "\n"
    "\n"
    "def f32(a):\n"
    "    return None if a is None else np.ascontiguousarray(a, np.float32)\n"
    "\n"
    "\n"
    "engine = new(\"engine_create\", 1, C.c_size_t(0))\n"
    "stream = new(\"stream_create\", engine, 1)\n";

/* Takes the next word of a list. False after the last. */
static bool next_word(const char **at, const char *gap, char *word, size_t size) {
    size_t length = strcspn(*at, gap);
    memcpy(word, *at, length < size ? length : 0);
    word[length < size ? length : 0] = '\0';
    *at += length + ((*at)[length] == *gap);
    return length > 0;
}

static bool holds(const ts_problem *problem, int output, const char *condition) {
    const ts_op *op = problem->op;
    if (condition[0] == '!') {
        return !holds(problem, output, condition + 1);
    }
    if (condition[0] == '=') {
        return strcmp(op->outputs[output].name, condition + 1) == 0;
    }
    int input = ts_name_find(TS_ALL_NAMES(op->inputs), condition);
    int option = ts_name_find(TS_ALL_NAMES(op->options), condition);
    return input >= 0 ? problem->inputs[input].present
                      : option >= 0 && problem->options[option] != 0;
}

/* A $ stands for the wanted output's dtype. */
static void print_lines(const char *lines, ts_dtype dtype, ts_buffer *text) {
    int before = (int)strcspn(lines, "$");
    bool has_dtype = lines[before] != '\0';
    ts_buffer_print(text, "%.*s%s%s\n", before, lines,
                    has_dtype ? ts_formats[dtype].torch_name : "", lines + before + has_dtype);
}

static bool one_holds(const ts_problem *problem, int output, const char *conditions) {
    char word[32];
    for (const char *at = conditions; next_word(&at, "|", word, sizeof word);) {
        if (holds(problem, output, word)) {
            return true;
        }
    }
    return false;
}

static bool print_rows(const row *rows, int count, const ts_problem *problem, int output,
                       ts_buffer *text) {
    size_t start = text->size;
    char word[32];
    for (int i = 0; i < count; i++) {
        bool applies = false;
        for (const char *at = rows[i].ops; next_word(&at, " ", word, sizeof word);) {
            applies = applies || strcmp(word, problem->op->name) == 0;
        }
        for (const char *at = rows[i].when; next_word(&at, " ", word, sizeof word);) {
            applies = applies && one_holds(problem, output, word);
        }
        if (applies) {
            print_lines(rows[i].lines, problem->outputs[output].dtype, text);
        }
    }
    return text->size > start;
}

bool ts_torch_call(const ts_problem *problem, int output, ts_buffer *text) {
    return print_rows(torch_rows, TS_COUNT(torch_rows), problem, output, text);
}

bool ts_onednn_call(const ts_problem *problem, int output, ts_buffer *text) {
    return print_rows(onednn_rows, TS_COUNT(onednn_rows), problem, output, text);
}
