#include "analysis/measure/rule_table.h"
#include "cases/config/custom_op.h"
#include "cli/run_common.h"
#include "core/json.h"
#include "runner/pool/pool.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Kernels that are not built in, and so are the same for every op. */
static const ts_kernel_entry outside_kernels[] = {
    {"plugin:PATH:NAME", "a function in your shared library"},
    {"torch:FILE_OR_MODULE:FUNC", "your Python function, on torch tensors"},
    {"numpy:FILE_OR_MODULE:FUNC", "your Python function, on numpy arrays"},
    {"torch", "PyTorch's own kernel; also torch+decomp and torch+compile"},
    {"onednn", "oneDNN's primitive"},
};

typedef struct listing {
    const ts_op *op;
    const ts_kernel_entry *kernels;
    int kernel_count;
} listing;

/* "[batch?, kv_heads*group, q_len]" */
static const char *show_axes(const ts_op *op, const ts_operand *operand, ts_arena *arena) {
    if (operand->shape) {
        return operand->shape;
    }
    ts_buffer text = {0};
    ts_buffer_print(&text, "[");
    for (int axis = 0; axis < TS_MAX_RANK && operand->axes[axis]; axis++) {
        const char *separator = axis > 0 ? ", " : "";
        for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
            if (operand->axes[axis] & TS_AXIS(dim)) {
                ts_buffer_print(&text, "%s%s%s", separator, op->dims[dim].name,
                                op->dims[dim].optional && !op->dims[dim].follows ? "?" : "");
                separator = "*";
            }
        }
    }
    ts_buffer_print(&text, "]");
    return ts_buffer_finish(&text, arena);
}

static void print_operands(const char *title, const ts_op *op, const ts_operand *operands,
                           int count, ts_arena *arena) {
    static const char *const presences[] = {[TS_REQUIRED] = "",
                                            [TS_USUAL] = "  optional",
                                            [TS_ON_REQUEST] = "  only when `inputs` names it"};
    printf("\n%s\n", title);
    for (int i = 0; i < count; i++) {
        printf("  %-16s %s%s\n", operands[i].name, show_axes(op, &operands[i], arena),
               presences[operands[i].presence]);
    }
}

static void print_option(const ts_option_spec *option) {
    printf("  %-16s %s", option->name,
           isnan(option->usual) ? "follows from the rest of the case"
                                : ts_option_show(option, option->usual).text);
    for (int i = 0; i < TS_MAX_CHOICES && option->choices[i]; i++) {
        printf("%s%s", i == 0 ? "  of " : ", ", option->choices[i]);
    }
    printf("\n");
}

static void print_dim(const ts_dim *dim) {
    if (dim->follows) {
        printf("  %-16s as %s, unless `shape` names it\n", dim->name, dim->follows);
    } else {
        printf("  %-16s %" PRId64 "..%" PRId64 "%s\n", dim->name, dim->low, dim->high,
               dim->optional ? "  optional" : "");
    }
}

static void print_op(const listing *l, ts_arena *arena) {
    const ts_op *op = l->op;
    printf("%s: %s\n\nDims, with the ranges drawn when a suite gives no shape\n", op->name,
           op->summary);
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        print_dim(&op->dims[i]);
    }
    print_operands("Inputs", op, op->inputs, ts_declared_input_count(op), arena);
    print_operands("Outputs", op, op->outputs, ts_op_output_count(op), arena);
    for (int i = 0; i < ts_op_option_count(op); i++) {
        printf("%s", i == 0 ? "\nOptions, with their defaults\n" : "");
        print_option(&op->options[i]);
    }
    for (int i = 0; i < l->kernel_count; i++) {
        printf("%s", i == 0 ? "\nBuilt-in kernels\n" : "");
        printf("  %-30s %s\n", l->kernels[i].name, l->kernels[i].description);
    }
}

static void print_overview(const ts_custom_ops *custom) {
    printf("Ops\n");
    for (int i = 0; ts_ops[i]; i++) {
        printf("  %-26s %s\n", ts_ops[i]->name, ts_ops[i]->summary);
    }
    for (int i = 0; i < custom->count; i++) {
        printf("  %-26s %s\n", custom->items[i]->name, custom->items[i]->summary);
    }
    printf("\nKernels\n  %-26s %s\n", "fused, unfused, planted:*",
           "built in, with variants for each op");
    for (int i = 0; i < TS_COUNT(outside_kernels); i++) {
        printf("  %-26s %s\n", outside_kernels[i].name, outside_kernels[i].description);
    }
    printf("\nDtypes\n ");
    for (int i = 0; i < TS_DTYPE_COUNT; i++) {
        printf("%s %s", i == TS_I64 ? "; for single operands," : "", ts_formats[i].name);
    }
    printf("\n\nRules\n ");
    for (int i = 0; i < ts_rule_kind_count; i++) {
        printf(" %s", ts_rule_name((ts_rule_kind)i));
    }
    printf("\n\nFor an op's dims, operands, options and kernels: tolsweep list %s\n",
           ts_ops[0]->name);
}

static json_t *operands_json(const ts_op *op, const ts_operand *operands, int count,
                             ts_arena *arena) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(list, json_pack("{ss ss sb}", "name", operands[i].name, "shape",
                                              show_axes(op, &operands[i], arena), "optional",
                                              operands[i].presence != TS_REQUIRED));
    }
    return list;
}

static json_t *option_json(const ts_option_spec *option) {
    json_t *choices = json_array();
    for (int i = 0; i < TS_MAX_CHOICES && option->choices[i]; i++) {
        json_array_append_new(choices, json_string(option->choices[i]));
    }
    json_t *usual = option->kind == TS_CHOICE ? json_string(option->choices[(int)option->usual])
                                              : ts_json_real(option->usual);
    return json_pack("{ss so so}", "name", option->name, "default", usual, "choices", choices);
}

static json_t *op_json(const listing *l, ts_arena *arena) {
    const ts_op *op = l->op;
    json_t *dims = json_array();
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        const ts_dim *dim = &op->dims[i];
        json_array_append_new(dims, json_pack("{ss sI sI sb}", "name", dim->name, "low",
                                              (json_int_t)dim->low, "high", (json_int_t)dim->high,
                                              "optional", dim->optional));
    }
    json_t *options = json_array();
    for (int i = 0; i < ts_op_option_count(op); i++) {
        json_array_append_new(options, option_json(&op->options[i]));
    }
    json_t *kernels = json_array();
    for (int i = 0; i < l->kernel_count; i++) {
        json_array_append_new(kernels, json_pack("{ss ss}", "name", l->kernels[i].name,
                                                 "description", l->kernels[i].description));
    }
    return json_pack("{ss ss so so so so so}", "name", op->name, "description", op->summary, "dims",
                     dims, "inputs", operands_json(op, op->inputs, ts_op_input_count(op), arena),
                     "outputs", operands_json(op, op->outputs, ts_op_output_count(op), arena),
                     "options", options, "kernels", kernels);
}

static json_t *listings_json(const listing *listings, int count, ts_arena *arena) {
    json_t *ops = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(ops, op_json(&listings[i], arena));
    }
    json_t *dtypes = json_array();
    for (int i = 0; i < TS_DTYPE_COUNT && ts_formats[i].is_float; i++) {
        json_array_append_new(dtypes, json_string(ts_formats[i].name));
    }
    json_t *rules = json_array();
    for (int i = 0; i < ts_rule_kind_count; i++) {
        json_array_append_new(rules, json_string(ts_rule_name((ts_rule_kind)i)));
    }
    return json_pack("{so so so}", "ops", ops, "dtypes", dtypes, "rules", rules);
}

/* The built-in ops, and then the config's. Nothing of the user's is run. */
static bool list_ops(const ts_custom_ops *custom, const ts_op *only, ts_arena *arena,
                     ts_buffer *listings, ts_error *error) {
    ts_pool pool = {0};
    bool fine = true;
    for (const ts_op *const *op = ts_ops; fine && *op; op++) {
        if (!only || only == *op) {
            listing *l = TS_PUSH(listings, listing);
            l->op = *op;
            fine = ts_pool_list(&pool, *op, arena, &l->kernels, &l->kernel_count, error);
        }
    }
    ts_pool_close(&pool);
    for (int i = 0; i < custom->count; i++) {
        if (!only || only == custom->items[i]) {
            *TS_PUSH(listings, listing) = (listing){custom->items[i]};
        }
    }
    return fine;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_config config;
    const ts_op *only = NULL;
    if (!ts_arg_custom_ops(args, arena, &config, error) ||
        (args->operand_count > 0 && !ts_op_lookup(&config.ops, args->operands[0], &only, error))) {
        return TS_EXIT_FAILED;
    }
    if (!only && !args->json) {
        print_overview(&config.ops);
        return TS_EXIT_FINE;
    }
    ts_buffer found = {0};
    bool fine = list_ops(&config.ops, only, arena, &found, error);
    int count = (int)TS_LENGTH(&found, listing);
    const listing *listings = ts_buffer_finish(&found, arena);
    if (fine && args->json) {
        ts_give_json(args, listings_json(listings, count, arena));
    } else if (fine) {
        print_op(listings, arena);
    }
    return fine ? TS_EXIT_FINE : TS_EXIT_FAILED;
}

const ts_command ts_list_command = {
    .name = "list",
    .summary = "Show the ops, or one op's dims, operands, options and kernels",
    .operands = "[OP]",
    .most_operands = 1,
    .flags = {TS_CONFIG_FLAG},
    .example = "tolsweep list sdpa",
    .run = run,
};
