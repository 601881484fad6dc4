/* A script has a header, the definitions that it copies, the inputs, a call that depends on the
 * kernel's provider, and a check. */
#include "core/kernel_name.h"
#include "fuzz/reproducer/python_source.h"
#include "fuzz/reproducer/script_parts.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum {
    CALLS_FOR_A_RACE = 1000
};

/* A library's sums depend on its thread count, so a script has the count that the workers had. */
static int thread_count(void) {
    const char *stated = getenv("OMP_NUM_THREADS");
    return stated ? (int)ts_max(1, ts_min(strtol(stated, NULL, 10), INT_MAX)) : 1;
}

static void print_option(ts_script *w, int option) {
    const ts_option_spec *spec = &w->problem->op->options[option];
    double value = w->problem->options[option];
    if (spec->kind == TS_INTEGER) {
        ts_buffer_print(w->python.text, "%.0f", value);
        return;
    }
    if (spec->kind == TS_REAL) {
        ts_python_real(&w->python, value);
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
    ts_buffer_print(&w->call, "    ");
    ts_python_string(&w->python, name);
    ts_buffer_print(&w->call, ": ");
}

static bool checks_inputs(const ts_script *w) {
    return w->seen->signature.reason == TS_CHANGED_INPUT;
}

/* The inputs that a kernel must leave alone, and their bytes before the call. */
static void print_snapshot(ts_script *w) {
    ts_buffer_print(&w->call, "kept = [");
    for (int i = 0, count = 0; i < ts_op_input_count(w->problem->op); i++) {
        bool is_text = strcmp(w->problem->op->inputs[i].name, "arguments") == 0;
        if (w->problem->inputs[i].present && !(w->request->instance->mutated >> i & 1) &&
            !(w->problem->op->is_made && is_text)) {
            ts_buffer_print(&w->call, count++ ? ", " : "");
            ts_python_string(&w->python, w->problem->inputs[i].name);
        }
    }
    ts_buffer_print(&w->call, "]\nbefore = {name: memory_of(arguments[name]) for name in kept}\n");
}

void ts_script_arguments(ts_script *w, const char *omitted) {
    const ts_op *op = w->problem->op;
    w->python.text = &w->call;
    ts_buffer_print(&w->call, "arguments = {\n");
    for (int i = 0; i < ts_op_input_count(op); i++) {
        ts_script_entry(w, op->inputs[i].name);
        if (op->is_made && strcmp(op->inputs[i].name, "arguments") == 0) {
            const ts_tensor *text = &w->problem->inputs[i];
            ts_python_string(&w->python,
                             ts_arena_copy_text(w->arena, text->data, ts_tensor_bytes(text)));
        } else if (w->problem->inputs[i].present) {
            ts_python_tensor(&w->python, &w->problem->inputs[i], &w->request->instance->inputs[i]);
        }
        ts_buffer_print(&w->call, w->problem->inputs[i].present ? ",\n" : "None,\n");
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        bool is_omitted = omitted && strcmp(op->options[i].name, omitted) == 0;
        if (!is_omitted && !ts_option_is_implied(&op->options[i], w->problem->options[i])) {
            ts_script_entry(w, op->options[i].name);
            print_option(w, i);
            ts_buffer_print(&w->call, ",\n");
        }
    }
    ts_buffer_print(&w->call, "}\n");
    if (checks_inputs(w)) {
        print_snapshot(w);
    }
}

void ts_script_enter_folder(ts_script *w) {
    w->python.text = &w->setup;
    ts_buffer_print(&w->setup, "folder = ");
    ts_python_string(&w->python, w->request->search_state->config->folder);
    ts_buffer_print(&w->setup, "\nif os.path.isdir(folder):\n    os.chdir(folder)\n");
}

const char *ts_script_function(const ts_script *w, const char *files) {
    const char *name = w->problem->op->name;
    const char *unlike_built_in = ts_arena_format(w->arena, "%s_", name);
    if (ts_python_defines(files, unlike_built_in, w->arena)) {
        return unlike_built_in;
    }
    return ts_python_defines(files, name, w->arena) ? name : NULL;
}

static void print_recorded(ts_script *w) {
    ts_script_arguments(w, NULL);
    ts_python_comment(&w->call, "This kernel cannot be called from here, so `got` is what it "
                                "returned for these arguments. Put your own call in its place.");
}

/* Returns whether the script calls the kernel. */
static bool print_body(ts_script *w) {
    const char *path, *name;
    bool is_torch = ts_kernel_is_of(w->kernel, "torch");
    bool is_plugin = ts_kernel_is_of(w->kernel, "plugin");
    w->python.library = is_torch ? TS_TORCH : TS_NUMPY;
    w->python.on_cuda = is_torch && w->request->device == TS_CUDA;
    w->python.places_all = ts_signature_strays(&w->seen->signature);
    if (is_torch) {
        /* The variable comes too late for a program that has imported torch already. */
        ts_buffer_print(&w->setup, "torch.set_num_threads(%d)\n", thread_count());
    }
    if (w->request->instance->sample) {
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
    } else if (w->request->device == TS_CPU) {
        ts_script_plugin(w, path, name);
        return true;
    }
    print_recorded(w);
    return false;
}

static void print_stray_checks(ts_script *w) {
    if (checks_inputs(w)) {
        ts_buffer_print(&w->call, "for name in kept:\n"
                                  "    assert memory_of(arguments[name]) == before[name], "
                                  "f\"it changed an input, {name}\"\n");
    }
    if (w->seen->signature.reason == TS_WROTE_OUTSIDE) {
        ts_buffer_print(&w->call,
                        "for t in (*arguments.values(), *%s):\n"
                        "    if hasattr(t, \"shape\"):\n"
                        "        assert is_intact_around(t), \"it wrote outside a tensor\"\n",
                        w->made ? w->made : "()");
    }
}

static void print_element_got(ts_script *w) {
    int output = w->seen->signature.output;
    ts_buffer_print(&w->call, "got = outputs[");
    ts_python_string(&w->python, w->problem->op->outputs[output].name);
    ts_buffer_print(&w->call, "]");
    /* The worker rounds a result that PyTorch gives in a wider dtype than was due. */
    if (ts_kernel_is_of(w->kernel, "torch") && !strchr(w->kernel, ':')) {
        ts_buffer_print(&w->call, ".to(");
        ts_python_dtype(&w->python, w->seen->outputs[output].dtype);
        ts_buffer_print(&w->call, ")");
    }
    ts_buffer_print(&w->call, ".reshape(-1)[%" PRId64 "].item()", w->seen->index);
}

static void print_value_check(ts_script *w, bool calls) {
    const ts_failure *seen = w->seen;
    if (calls) {
        print_element_got(w);
    } else {
        ts_buffer_print(&w->call, "got = ");
        ts_python_number(&w->python, seen->actual);
    }
    ts_buffer_print(&w->call, "\nwant = ");
    ts_python_number(&w->python, seen->expected);
    ts_buffer_print(&w->call, "  # %s\n",
                    seen->signature.verdict == TS_BUG ? "in fp64, from the same inputs"
                                                      : "what the rule compares with");
    if (isfinite(seen->allowed) && isfinite(seen->expected)) {
        ts_buffer_print(&w->call, "assert abs(got - want) <= %s", ts_show_real(seen->allowed).text);
    } else if (seen->signature.verdict == TS_BUG && isnan(seen->expected)) {
        ts_buffer_print(&w->call, "assert not abs(got) < inf");
    } else if (isfinite(seen->expected) && isfinite(seen->actual)) {
        /* A rule on the whole output: this is the element that lies furthest off. */
        ts_buffer_print(&w->call, "assert abs(got - want) < %s",
                        ts_show_real(fabs(seen->actual - seen->expected)).text);
    } else {
        ts_buffer_print(&w->call, "assert %s",
                        isfinite(seen->expected) ? "abs(got) < inf" : "got == want");
    }
    ts_buffer_print(&w->call, ", f\"got {got}, want {want}\"\n");
}

/* A stray write may leave every value right, so it is not checked by one. */
static void print_check(ts_script *w, bool calls) {
    bool has_value = w->seen->index >= 0 && !ts_signature_strays(&w->seen->signature);
    if (has_value) {
        print_value_check(w, calls);
    } else if (calls) {
        print_stray_checks(w);
    } else {
        ts_buffer_print(&w->call, "raise SystemExit(\"see the comment at the top\")\n");
    }
}

static void print_header(const ts_script *w, ts_buffer *text) {
    const ts_finding *finding = w->request->finding;
    const char *version = w->request->version;
    const char *repeats = ts_finding_repeats(finding, w->arena);
    ts_python_comment(
        text, ts_arena_format(w->arena, "%s of %s%s%s%s: %s.", w->problem->op->name,
                              ts_target_kernel(w->request->search_state, finding->target),
                              version[0] ? " (" : "", version, version[0] ? ")" : "",
                              ts_finding_summary(w->request->search_state, finding, w->arena)));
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

static void print_indented(const char *lines, ts_buffer *text) {
    for (const char *at = lines; *at;) {
        int length = (int)strcspn(at, "\n");
        ts_buffer_print(text, "%s%.*s\n", length > 0 ? "    " : "", length, at);
        at += length + (at[length] == '\n');
    }
}

/* All that follows the definitions. */
static const char *main_code(ts_script *w) {
    const ts_reruns *repeats = &w->request->finding->repeats;
    bool calls = print_body(w);
    print_check(w, calls);
    ts_buffer_print(&w->setup, w->setup.size > 0 ? "\n" : "");
    if (calls && repeats->failures < repeats->runs) {
        ts_buffer_print(&w->setup, "for _ in range(%d):\n", CALLS_FOR_A_RACE);
        print_indented(ts_buffer_text(&w->call), &w->setup);
    } else {
        ts_buffer_print(&w->setup, "%s", ts_buffer_text(&w->call));
    }
    ts_buffer_print(&w->setup, "print(\"the fault is gone\")\n");
    ts_buffer_free(&w->call);
    return ts_buffer_finish(&w->setup, w->arena);
}

const char *ts_script_text(const ts_script_request *request, ts_arena *arena) {
    const ts_finding *finding = request->finding;
    const char *kernel = ts_target_kernel(request->search_state, finding->target);
    ts_script w = {request,
                   &request->instance->problem,
                   &finding->failure,
                   ts_kernel_rebase(kernel, request->search_state->config->folder, arena),
                   arena,
                   {.case_file = request->case_file},
                   .files = ""};
    const char *code = main_code(&w);
    const char *arrays = w.python.library == TS_TORCH ? "torch_tensors" : "numpy_arrays";
    ts_buffer text = {0};
    print_header(&w, &text);
    ts_buffer_print(&text,
                    "from __future__ import annotations\n\nimport os\n\n"
                    "os.environ[\"OMP_NUM_THREADS\"] = \"%d\"\n\n",
                    thread_count());
    ts_python_excerpt(ts_arena_format(arena, "common %s %s", arrays, w.files), code, arena, &text);
    ts_buffer_print(&text, "\n\n%s", code);
    return ts_buffer_finish(&text, arena);
}
