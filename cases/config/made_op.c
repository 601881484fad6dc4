#include "cases/config/made_op.h"

#include "cases/config/ask_python.h"
#include "cases/config/draw.h"
#include "cases/config/read_space.h"
#include "core/kernel_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    PROBES = 64,        /* of which only the first few that are not declined are run */
    SORTED_PROBES = 12, /* so that those few are small, but seldom degenerate */
    LONGEST_OP_NAME = 48
};

json_t *ts_made_case_json(const ts_case *recipe) {
    const ts_op *op = recipe->spec.op;
    json_t *dims = json_object();
    json_t *taken = json_pack("[sss]", "out", "arguments", "upstream");
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        json_object_set_new(dims, op->dims[i].name, json_integer(recipe->spec.dims[i]));
        json_array_append_new(taken, json_string(op->dims[i].name));
    }
    for (int i = 0; ts_reserved_names[i]; i++) {
        json_array_append_new(taken, json_string(ts_reserved_names[i]));
    }
    return json_pack("{so ss so so}", "dims", dims, "dtype",
                     ts_formats[recipe->spec.dtype].torch_name, "seed",
                     json_sprintf("%" PRIu64, recipe->seed), "taken", taken);
}

static bool is_torch_function(const char *name) {
    return ts_after(name, "torch:") && strchr(name, ':') != strrchr(name, ':');
}

static bool check_function(const ts_node *suite, const char *key, ts_error *error) {
    const ts_node *node = ts_node_get(suite, key);
    return (node && is_torch_function(node->text)) ||
           ts_node_fail(error, node ? node : suite,
                        "a suite with no `op` needs a function for `%s`, as in %s: "
                        "\"torch:mine.py:%s\"",
                        key, key, key);
}

/* A suite whose op has only the dims that its first shape names. */
static bool read_space(const ts_node *node, ts_arena *arena, ts_suite *suite, ts_error *error) {
    const ts_node *shape = ts_node_get(node, "shape");
    const ts_node *dtype = ts_node_get(node, "dtype");
    const ts_node *first = shape && ts_node_count(shape) > 0 ? ts_node_item(shape, 0) : NULL;
    if (shape && (!first || first->kind != TS_NODE_MAP || first->count > TS_MAX_DIMS)) {
        return ts_node_fail(error, shape,
                            "a shape gives up to %d of make_inputs' parameters by name, as in "
                            "{rows: 1..64, cols: 1024}",
                            TS_MAX_DIMS);
    }
    ts_op *op = TS_ZEROS(arena, ts_op, 1);
    op->name = "this suite";
    for (int i = 0; first && i < first->count; i++) {
        op->dims[i] = (ts_dim){first->keys[i]->text, 1, 1};
    }
    *suite = (ts_suite){.kernel_set = ts_kernel_set_start(op)};
    ts_suite_reader r = {suite, arena, error};
    return (!shape || ts_read_shape(&r, shape)) && (!dtype || ts_read_dtype(&r, dtype));
}

static int least_work_first(const void *left, const void *right) {
    const ts_case *a = left;
    const ts_case *b = right;
    double more = ts_problem_spec_work(&a->spec) - ts_problem_spec_work(&b->spec);
    return more != 0 ? (more > 0) - (more < 0) : (a->seed > b->seed) - (a->seed < b->seed);
}

static json_t *probes_json(const ts_suite *suite, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    ts_case *probes = TS_TAKE(arena, ts_case, PROBES);
    ts_random random = ts_random_start(0, 0);
    for (int i = 0; i < PROBES; i++) {
        probes[i] = ts_draw_from(suite, &random);
    }
    qsort(probes, SORTED_PROBES, sizeof *probes, least_work_first);
    json_t *list = json_array();
    for (int i = 0; i < PROBES; i++) {
        json_array_append_new(list, ts_made_case_json(&probes[i]));
    }
    ts_arena_rewind(arena, mark);
    return list;
}

/* A suite's own shape states the lengths, so these matter only to a later shape that omits one. */
static json_t *dims_json(const ts_suite *suite) {
    const ts_op *op = suite->kernel_set.op;
    json_t *dims = json_object();
    for (int i = 0; suite->shapes && i < ts_op_dim_count(op); i++) {
        int source = suite->shapes->copies[i] >= 0 ? suite->shapes->copies[i] : i;
        ts_range range = suite->shapes->dims[source].items[0];
        json_object_set_new(dims, op->dims[i].name,
                            json_sprintf("%.0f..%.0f", range.low, range.high));
    }
    return dims;
}

/* The suite's name, or else its reference's, made into a word that no other op has. */
static const char *op_name(const ts_node *suite, const ts_config *config, ts_arena *arena) {
    const ts_node *stated = ts_node_get(suite, "name");
    const char *text = stated && *stated->text
                           ? stated->text
                           : strrchr(ts_node_get(suite, "reference")->text, ':') + 1;
    char *name = ts_arena_format(arena, "%s%.*s", isalpha((unsigned char)*text) ? "" : "op_",
                                 LONGEST_OP_NAME, text);
    for (char *at = name; *at; at++) {
        *at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
    }
    const ts_op *namesake;
    while (ts_op_lookup(&config->ops, name, &namesake, &(ts_error){0})) {
        name = ts_arena_format(arena, "my_%s", name);
    }
    return name;
}

static bool check_counts(const json_t *declaration, ts_error *error) {
    size_t inputs = json_object_size(json_object_get(declaration, "inputs"));
    size_t outputs = json_object_size(json_object_get(declaration, "outputs"));
    return (inputs <= TS_MAX_INPUTS - 2 && outputs <= TS_MAX_OUTPUTS) ||
           ts_fail(error, TS_BAD_INPUT,
                   "this suite has %zu input tensors, and %zu outputs and gradients; the most are "
                   "%d and %d. tolsweep.check has no such limit",
                   inputs, outputs, TS_MAX_INPUTS - 2, TS_MAX_OUTPUTS);
}

static bool declare(const ts_node *node, const ts_suite *space, const ts_config *config,
                    ts_arena *arena, const char **text, ts_error *error) {
    json_t *functions =
        json_pack("{so so}", "reference", ts_json_text(ts_node_get(node, "reference")->text),
                  "make_inputs", ts_json_text(ts_node_get(node, "make_inputs")->text));
    json_t *request = json_pack("{so}", "cases", probes_json(space, arena));
    json_object_update(request, functions);
    json_t *declaration = NULL;
    bool known = ts_ask_python("python/tolsweep/functions/__main__.py", config->folder,
                               ts_json_finish(request, arena), &declaration, error) &&
                 check_counts(declaration, error);
    if (known) {
        json_object_update(declaration, functions);
        json_object_set_new(declaration, "name", json_string(op_name(node, config, arena)));
        json_object_set_new(declaration, "dims", dims_json(space));
        *text = ts_json_finish(json_incref(declaration), arena);
    }
    json_decref(declaration);
    json_decref(functions);
    return known || ts_fail_at(error, node);
}

bool ts_made_op_discover(const ts_node *suite, ts_arena *arena, ts_config *config, const ts_op **op,
                         ts_error *error) {
    ts_suite space;
    const char *text;
    const ts_node *declaration;
    if (!check_function(suite, "reference", error) ||
        !check_function(suite, "make_inputs", error) || !read_space(suite, arena, &space, error) ||
        !declare(suite, &space, config, arena, &text, error)) {
        return false;
    }
    const char *place = ts_arena_format(arena, "the op of %s", ts_node_place(suite, arena));
    if (!ts_yaml_parse(place, text, strlen(text), arena, &declaration, error) ||
        !ts_custom_op_add(declaration, config->folder, arena, &config->ops, error)) {
        return false;
    }
    *op = config->ops.items[config->ops.count - 1];
    return true;
}

bool ts_made_suite_settle(const ts_node *node, ts_suite *suite, ts_arena *arena, ts_error *error) {
    const ts_kernel_set *kernel_set = &suite->kernel_set;
    for (int i = -1; i < kernel_set->kernel_count; i++) {
        const char *name = i < 0 ? kernel_set->against : kernel_set->kernels[i];
        if (!is_torch_function(name) &&
            (i >= 0 || ts_kernel_set_against(kernel_set) == TS_AGAINST_KERNEL)) {
            return ts_node_fail(error, node,
                                "a suite with `make_inputs` runs functions on PyTorch's tensors, "
                                "so \"%s\" must have the form torch:FILE:FUNCTION",
                                name);
        }
    }
    static const char *const unfit[] = {"dtypes", "captures"};
    for (int i = 0; i < TS_COUNT(unfit); i++) {
        if (ts_node_get(node, unfit[i])) {
            return ts_node_fail(error, ts_node_get(node, unfit[i]),
                                "make_inputs chooses the tensors, so the suite takes no `%s`",
                                unfit[i]);
        }
    }
    /* A search would otherwise call the user's function with dtypes that it never expected. */
    if (suite->dtypes.count == 0) {
        suite->dtypes = (ts_values){1, TS_TAKE(arena, ts_range, 1)};
        suite->dtypes.items[0] = (ts_range){TS_F32, TS_F32};
    }
    return true;
}
