/* A script has a header, the inputs, a call that depends on the kernel's provider, and a check. */
#include "core/kernel_name.h"
#include "fuzz/script_parts.h"

#include <inttypes.h>
#include <math.h>

enum {
    CALLS_FOR_A_RACE = 1000
};

static void print_option(ts_script *w, int option) {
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

void ts_script_entry(ts_script *w, const char *name) {
    if (w->has_variables) {
        ts_buffer_print(w->python.text, "%s = ", name);
    } else {
        ts_buffer_print(w->python.text, "    ");
        ts_python_string(&w->python, name);
        ts_buffer_print(w->python.text, ": ");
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

void ts_script_arguments(ts_script *w) {
    const ts_op *op = w->problem->op;
    const char *end = w->has_variables ? "\n" : ",\n";
    ts_buffer_print(&w->setup, w->has_variables ? "" : "arguments = {\n");
    for (int i = 0; i < ts_op_input_count(op); i++) {
        ts_script_entry(w, op->inputs[i].name);
        if (w->problem->inputs[i].present) {
            ts_python_tensor(&w->python, &w->problem->inputs[i], &w->order->instance->inputs[i]);
            ts_buffer_print(
                &w->setup, "%s%s",
                w->has_variables && w->python.library == TS_TORCH ? widening(w->problem, i) : "",
                end);
        } else {
            ts_buffer_print(&w->setup, "None%s", end);
        }
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        ts_script_entry(w, op->options[i].name);
        print_option(w, i);
        ts_buffer_print(&w->setup, "%s", end);
    }
    ts_buffer_print(&w->setup, w->has_variables ? "" : "}\n");
}

const char *ts_script_output(const ts_script *w) {
    return w->problem->op->outputs[w->seen->symptom.output].name;
}

void ts_script_indent(const char *lines, ts_buffer *text) {
    for (const char *at = lines; *at;) {
        int length = (int)strcspn(at, "\n");
        ts_buffer_print(text, "%s%.*s\n", length > 0 ? "    " : "", length, at);
        at += length + (at[length] == '\n');
    }
}

static void print_recorded(ts_script *w) {
    ts_script_arguments(w);
    ts_python_comment(&w->call, "This kernel cannot be called from here, so `got` is what it "
                                "returned for these arguments. Put your own call in its place.");
}

/* Returns whether the script calls the kernel. */
static bool print_body(ts_script *w) {
    const char *path, *name;
    bool is_torch = ts_kernel_is_of(w->kernel, "torch");
    bool is_plugin = ts_kernel_is_of(w->kernel, "plugin");
    w->python.library = is_torch ? TS_TORCH : TS_NUMPY;
    if (w->order->instance->sample) {
        ts_python_comment(&w->call,
                          "These arguments are only a sample of the case, on which the fault may "
                          "not show. `tolsweep replay` of its file runs the whole.");
    } else if (!ts_kernel_split(w->kernel, w->arena, &path, &name)) {
        if (is_torch ? ts_script_torch(w)
                     : strcmp(w->kernel, "onednn") == 0 && ts_script_onednn(w)) {
            return true;
        }
    } else if (!is_plugin) {
        ts_script_callable(w, path, name);
        return true;
    } else if (w->order->device == TS_CPU) {
        ts_script_plugin(w, path, name);
        return true;
    }
    print_recorded(w);
    return false;
}

static void print_input_check(ts_script *w) {
    ts_buffer_print(
        &w->setup,
        "\n\ndef snapshot():\n"
        "    return [repr(t.tolist()) for t in arguments.values() if hasattr(t, \"shape\")]\n\n\n"
        "before = snapshot()\n");
    ts_buffer_print(&w->call, "assert snapshot() == before, \"it changed an input\"\n");
}

static void print_check(ts_script *w, bool calls) {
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

static void print_header(const ts_script *w, ts_buffer *text) {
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
    ts_script w = {order, &order->instance->problem, &finding->sighting,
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
        ts_script_indent(ts_buffer_text(&w.call), &text);
    } else {
        ts_buffer_print(&text, "%s", ts_buffer_text(&w.call));
    }
    ts_buffer_print(&text, "print(\"the fault is gone\")\n");
    ts_buffer_free(&w.imports);
    ts_buffer_free(&w.setup);
    ts_buffer_free(&w.call);
    return ts_buffer_finish(&text, arena);
}
