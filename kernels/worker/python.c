/* The worker's loop as a shared library, for python/tolsweep/worker to call through ctypes. That
 * package's abi.py mirrors the types below. */
#include "core/dtype.h"
#include "kernels/worker/loaded_code.h"
#include "kernels/worker/serve.h"

#include <jansson.h>
#include <stdlib.h>

typedef struct opened_kernel {
    int32_t number; /* comes back as call->state; negative on failure */
    ts_device device;
    uint32_t lacked_inputs, lacked_options;
    char text[2048]; /* the library's version, or else why it failed */
    char taken_params[TS_WIRE_LIST], needed_params[TS_WIRE_LIST];
} opened_kernel;

typedef void python_open_fn(const char *request, opened_kernel *answer);

/* Returns NULL, or what went wrong. */
const char *ts_python_serve(python_open_fn *open, ts_kernel_fn run, ts_log_again_fn *log_again);
void ts_python_set_compiling(bool compiling);
void ts_python_log_code(const char *name, const char *path, const char *version);
bool ts_python_is_compiler_cache(const char *path);
/* Python's copy of ts_formats is made from these lines: "float32 F32 4", and so on. */
const char *ts_python_dtypes(void);

static python_open_fn *python_open;
static ts_kernel_fn python_run;

/* The names whose bit is set in `chosen`. */
static json_t *list_of(const ts_wire_name *names, int count, unsigned chosen) {
    json_t *list = json_array();
    for (int i = 0; i < count && names[i][0]; i++) {
        if (chosen >> i & 1) {
            json_array_append_new(list, json_string_nocheck(names[i]));
        }
    }
    return list;
}

/* The fields of kernel.py's Request. The caller frees it. */
static char *describe(const ts_open_request *r) {
    json_t *choices = json_array();
    for (int i = 0; i < r->option_count; i++) {
        json_array_append_new(choices, list_of(r->choices[i], TS_WIRE_CHOICES, ~0U));
    }
    json_t *all = json_object();
    json_object_set_new(all, "op", json_string_nocheck(r->op));
    json_object_set_new(all, "device", json_string(r->device == TS_CUDA ? "cuda" : "cpu"));
    json_object_set_new(all, "local_rank", json_integer(r->local_rank));
    json_object_set_new(all, "inputs", list_of(r->inputs, r->input_count, ~0U));
    json_object_set_new(all, "outputs", list_of(r->outputs, r->output_count, ~0U));
    json_object_set_new(all, "options", list_of(r->options, r->option_count, ~0U));
    json_object_set_new(all, "choices", choices);
    json_object_set_new(all, "integers", list_of(r->options, r->option_count, r->integer_options));
    json_object_set_new(all, "conventions", list_of(r->options, r->option_count, r->conventions));
    json_object_set_new(all, "saved", list_of(r->inputs, r->input_count, r->saved_inputs));
    json_object_set_new(all, "statistics", list_of(r->outputs, r->output_count, r->statistics));
    json_object_set_new(all, "is_made", json_boolean(r->is_made));
    json_object_set_new(all, "kernel", json_string_nocheck(r->kernel));
    char *text = json_dumps(all, 0);
    json_decref(all);
    return text;
}

static bool open_in_python(const ts_open_request *names, ts_arena *arena, ts_kernel *kernel,
                           ts_error *error) {
    char *request = describe(names);
    if (!request) {
        return ts_fail(error, TS_BAD_INPUT, "a Python kernel's name must be UTF-8");
    }
    opened_kernel answer = {.number = -1};
    python_open(request, &answer);
    free(request);
    if (answer.number < 0) {
        return ts_fail(error, TS_BAD_INPUT, "kernel \"%s\": %s", names->kernel, answer.text);
    }
    *kernel = (ts_kernel){.run = python_run,
                          .state = (void *)(intptr_t)answer.number, /* NOLINT: never followed */
                          .device = answer.device,
                          .version = ts_arena_format(arena, "%s", answer.text),
                          .lacked_inputs = answer.lacked_inputs,
                          .lacked_options = answer.lacked_options,
                          .taken_params = ts_arena_format(arena, "%s", answer.taken_params),
                          .needed_params = ts_arena_format(arena, "%s", answer.needed_params)};
    return true;
}

const char *ts_python_serve(python_open_fn *open, ts_kernel_fn run, ts_log_again_fn *log_again) {
    static ts_error error;
    python_open = open;
    python_run = run;
    return ts_worker_serve(open_in_python, log_again, &error) ? NULL : error.message;
}

void ts_python_set_compiling(bool compiling) {
    ts_worker_set_compiling(compiling);
}

void ts_python_log_code(const char *name, const char *path, const char *version) {
    ts_log_code(name, path, version);
}

bool ts_python_is_compiler_cache(const char *path) {
    return ts_is_compiler_cache(path);
}

const char *ts_python_dtypes(void) {
    static ts_buffer lines;
    ts_buffer_clear(&lines);
    for (const ts_format *row = ts_formats; row < ts_formats + TS_DTYPE_COUNT; row++) {
        ts_buffer_print(&lines, "%s %s %zu\n", row->torch_name, row->safetensors_name, row->size);
    }
    return ts_buffer_text(&lines);
}

#ifdef __SANITIZE_ADDRESS__
/* The interpreter is not built with the sanitiser, so here its runtime loads late. A
 * kernel's segfault is left alone: the report on it could outlast the kernel's timeout. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0:detect_leaks=0:handle_segv=0";
}
#endif
