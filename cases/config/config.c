/* Reads a config. read_space.c reads the keys that describe a suite's cases. */
#include "cases/config/config.h"

#include "cases/config/captures.h"
#include "cases/config/custom_op.h"
#include "cases/config/draw.h"
#include "cases/config/made_op.h"
#include "cases/mutated.h"
#include "core/system.h"

#include <limits.h>
#include <stdlib.h>

enum {
    USUAL_CASES = 1000,
    LONGEST_NAME = 200 /* of a suite; run.h5 holds one in every row */
};

#define USUAL_MAX_CASE_BYTES (INT64_C(2) << 30)
#define LARGEST_MAX_CASE_BYTES (INT64_C(1) << 44)

static bool read_name(const ts_suite_reader *r, const ts_node *node) {
    r->suite->name = node->text;
    return strlen(node->text) <= LONGEST_NAME ||
           ts_node_fail(r->error, node, "a suite's name has at most %d bytes", LONGEST_NAME);
}

static bool read_kernels(const ts_suite_reader *r, const ts_node *node) {
    ts_kernel_set *kernel_set = &r->suite->kernel_set;
    if (ts_node_count(node) > TS_MAX_KERNELS) {
        return ts_node_fail(r->error, node, "a suite has at most %d kernels", TS_MAX_KERNELS);
    }
    kernel_set->kernels = TS_TAKE(r->arena, const char *, ts_node_count(node));
    kernel_set->places = TS_TAKE(r->arena, const char *, ts_node_count(node));
    for (int i = 0; i < ts_node_count(node); i++) {
        const ts_node *item = ts_node_item(node, i);
        if (!ts_node_expect_text(item, "a kernel's name", r->error)) {
            return false;
        }
        if (ts_name_find(TS_NAMES(kernel_set->kernels, i), item->text) >= 0) {
            return ts_node_fail(r->error, item, "kernel \"%s\" is listed twice", item->text);
        }
        kernel_set->places[i] = ts_node_place(item, r->arena);
        kernel_set->kernels[kernel_set->kernel_count++] = item->text;
    }
    return ts_expect_choices(node, "kernels", r->error);
}

static bool read_against(const ts_suite_reader *r, const ts_node *node) {
    r->suite->kernel_set.against = node->text;
    r->suite->kernel_set.against_place = ts_node_place(node, r->arena);
    return true;
}

static bool read_rule(const ts_suite_reader *r, const ts_node *node, ts_rule *rule) {
    const ts_node *name = node->kind == TS_NODE_MAP ? ts_node_get(node, "rule") : node;
    if (!name) {
        return ts_node_fail(r->error, node,
                            "a rule needs its name, as in {rule: allclose, atol: 1e-3}");
    }
    if (!ts_node_expect_text(name, "a rule's name", r->error)) {
        return false;
    }
    if (!ts_rule_parse(name->text, rule, r->error)) {
        return ts_fail_at(r->error, name);
    }
    for (int i = 0; i < node->count; i++) {
        const char *key = node->keys[i]->text;
        if (!ts_node_expect_text(node->items[i], key, r->error)) {
            return false;
        }
        if (strcmp(key, "rule") != 0 && !ts_rule_set(rule, key, node->items[i]->text, r->error)) {
            return ts_fail_at(r->error, node->keys[i]);
        }
    }
    return true;
}

static bool read_rules(const ts_suite_reader *r, const ts_node *node) {
    for (int i = 0; i < ts_node_count(node); i++) {
        ts_rule rule;
        if (!read_rule(r, ts_node_item(node, i), &rule)) {
            return false;
        }
        if (!ts_kernel_set_add_rule(&r->suite->kernel_set, &rule, r->error)) {
            return ts_fail_at(r->error, ts_node_item(node, i));
        }
    }
    return true;
}

static bool read_precision(const ts_suite_reader *r, const ts_node *node) {
    if (*node->text) {
        return ts_precision_set_preset(&r->suite->precision, node->text, r->error) ||
               ts_fail_at(r->error, node);
    }
    if (!ts_node_expect_map(node, "precision", r->error)) {
        return false;
    }
    for (int i = 0; i < node->count; i++) {
        const char *key = node->keys[i]->text;
        const char *value = "none";
        for (int j = 0; j < ts_node_count(node->items[i]); j++) {
            const ts_node *item = ts_node_item(node->items[i], j);
            if (!ts_node_expect_text(item, key, r->error)) {
                return false;
            }
            if (j == TS_MAX_CHOICES) {
                return ts_node_fail(r->error, item, "%s lists more than there are", key);
            }
            value = j == 0 ? item->text : ts_arena_format(r->arena, "%s,%s", value, item->text);
        }
        if (!ts_precision_set(&r->suite->precision, key, value, r->error)) {
            return ts_fail_at(r->error, node->keys[i]);
        }
    }
    return true;
}

static bool read_mutates(const ts_suite_reader *r, const ts_node *node) {
    for (int i = 0; i < ts_node_count(node); i++) {
        const ts_node *item = ts_node_item(node, i);
        if (!ts_node_expect_text(item, "an input's name", r->error)) {
            return false;
        }
        if (!ts_mutated_parse(r->suite->kernel_set.op, item->text, &r->suite->mutated, r->error)) {
            return ts_fail_at(r->error, item);
        }
    }
    return true;
}

static bool fail_on_value(const ts_suite_reader *r, const ts_node *node, const char *key) {
    ts_error_prefix(r->error, "%s", key);
    return ts_fail_at(r->error, node);
}

void ts_suite_set_cases(ts_suite *suite, int64_t cases) {
    suite->cases = suite->capture_count > 0 ? ts_min(cases, suite->capture_count) : cases;
}

static bool read_cases(const ts_suite_reader *r, const ts_node *node) {
    return ts_parse_integer(node->text, 1, TS_MAX_CASES, &r->suite->cases, r->error) ||
           fail_on_value(r, node, "cases");
}

static bool read_timeout(const ts_suite_reader *r, const ts_node *node) {
    return ts_parse_duration(node->text, &r->suite->kernel_set.timeout, r->error) ||
           fail_on_value(r, node, "timeout");
}

static bool read_max_case_bytes(const ts_suite_reader *r, const ts_node *node) {
    if (!ts_parse_bytes(node->text, &r->suite->max_case_bytes, r->error)) {
        return fail_on_value(r, node, "max_case_bytes");
    }
    return r->suite->max_case_bytes <= LARGEST_MAX_CASE_BYTES ||
           ts_node_fail(r->error, node, "max_case_bytes is at most 16 TiB");
}

static bool read_sample(const ts_suite_reader *r, const ts_node *node) {
    ts_suite *suite = r->suite;
    if (!ts_parse_integer(node->text, 1, TS_LARGEST_SAMPLE, &suite->sample, r->error)) {
        return fail_on_value(r, node, "sample");
    }
    for (int i = 0; i < suite->layouts.count; i++) {
        if (suite->layouts.items[i].low != TS_LAYOUT_CONTIGUOUS) {
            return ts_node_fail(r->error, node,
                                "a sampled case is always contiguous; remove `layout`");
        }
    }
    if (suite->capture_count > 0) {
        return ts_node_fail(r->error, node, "captures are judged whole; remove `sample`");
    }
    return suite->kernel_set.op->independent_dims ||
           ts_node_fail(r->error, node, "%s has no independent rows or heads to sample",
                        suite->kernel_set.op->name);
}

static bool read_unstated(const ts_suite_reader *r, const ts_node *node) {
    static const char *const ways[] = {"default", "wild"};
    int way;
    bool known = ts_parse_name("value", node->text, TS_ALL_NAMES(ways), &way, r->error);
    r->suite->explores = way == 1;
    return known || fail_on_value(r, node, "unstated");
}

/* Read in this order: rules need `against`, params the kernels, and the last two all the rest. */
static const struct {
    const char *name;
    bool (*read)(const ts_suite_reader *r, const ts_node *node);
    bool single;    /* it takes one value, never a list */
    bool inherited; /* it may stand beside `suites`, for all of them */
} suite_keys[] = {
    {"op", NULL, true},
    {"reference", NULL, true},
    {"make_inputs", NULL, true},
    {"name", read_name, true},
    {"kernels", read_kernels},
    {"dtype", ts_read_dtype},
    {"dtypes", ts_read_dtypes},
    {"shape", ts_read_shape},
    {"options", ts_read_options},
    {"inputs", ts_read_inputs},
    {"layout", ts_read_layout},
    {"params", ts_read_params},
    {"unstated", read_unstated, true},
    {"against", read_against, true},
    {"rules", read_rules},
    {"precision", read_precision},
    {"mutates", read_mutates},
    {"cases", read_cases, true, true},
    {"timeout", read_timeout, true, true},
    {"max_case_bytes", read_max_case_bytes, true, true},
    {"captures", ts_read_captures},
    {"sample", read_sample, true},
};

static const char *const top_keys[] = {"seed",  "ops",     "suites",        "folder",
                                       "cases", "timeout", "max_case_bytes"};

static bool find_op(const ts_suite_reader *r, ts_config *config, const ts_node *node,
                    const ts_op **op) {
    const ts_node *name = ts_node_get(node, "op");
    bool has_functions = ts_node_get(node, "reference") || ts_node_get(node, "make_inputs");
    if (has_functions && name) {
        return ts_node_fail(r->error, name,
                            "a suite has an `op`, or a `reference` and `make_inputs`; not both");
    }
    if (has_functions) {
        return ts_made_op_discover(node, r->arena, config, op, r->error);
    }
    if (!name) {
        return ts_node_fail(r->error, node,
                            "this suite has no `op`; `tolsweep list` shows them. For any other "
                            "function, give a `reference` and `make_inputs`");
    }
    return ts_node_expect_text(name, "op", r->error) &&
           (ts_op_lookup(&config->ops, name->text, op, r->error) || ts_fail_at(r->error, name));
}

static bool start_suite(const ts_suite_reader *r, ts_config *config, const ts_node *node) {
    ts_suite *suite = r->suite;
    ts_error *error = r->error;
    const ts_op *op;
    if (!ts_node_expect_map(node, "a suite", error) ||
        !ts_node_check_keys(node, TS_ALL_NAMES(suite_keys), error) ||
        !find_op(r, config, node, &op)) {
        return false;
    }
    *suite = (ts_suite){.name = op->name,
                        .kernel_set = ts_kernel_set_start(op),
                        .cases = ts_node_get(node, "captures") ? TS_MAX_CASES : USUAL_CASES,
                        .max_case_bytes = USUAL_MAX_CASE_BYTES};
    return ts_node_get(node, "kernels") ||
           ts_node_fail(error, node, "this suite has no `kernels`; try kernels: [fused, unfused]");
}

/* A custom op's reference may mean nothing outside the sizes that its author gave, so those count
 * as stated, and wild draws and the fuzzer keep to them. */
static void state_declared_dims(ts_suite *suite, ts_arena *arena) {
    const ts_op *op = suite->kernel_set.op;
    if (suite->shape_count == 0) {
        suite->shape_count = 1;
        suite->shapes = TS_ZEROS(arena, ts_shape_space, 1);
        for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
            suite->shapes->copies[dim] = -1;
        }
    }
    for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
        ts_range *range = TS_TAKE(arena, ts_range, 1);
        *range = (ts_range){(double)op->dims[dim].low, (double)op->dims[dim].high};
        for (ts_shape_space *shape = suite->shapes; shape < suite->shapes + suite->shape_count;
             shape++) {
            if (shape->dims[dim].count == 0 && shape->copies[dim] < 0) {
                shape->dims[dim] = (ts_values){1, range};
            }
        }
    }
}

static bool read_suite(const ts_suite_reader *r, ts_config *config, const ts_node *root,
                       const ts_node *node) {
    if (!start_suite(r, config, node)) {
        return false;
    }
    for (int i = 0; i < TS_COUNT(suite_keys); i++) {
        const char *key = suite_keys[i].name;
        const ts_node *value = ts_node_get(node, key);
        value = !value && suite_keys[i].inherited ? ts_node_get(root, key) : value;
        if (!value || !suite_keys[i].read) {
            continue;
        }
        if ((suite_keys[i].single && !ts_node_expect_text(value, key, r->error)) ||
            !suite_keys[i].read(r, value)) {
            return false;
        }
    }
    if (r->suite->kernel_set.op->is_made &&
        !ts_made_suite_settle(node, r->suite, r->arena, r->error)) {
        return false;
    }
    if (ts_custom_of(r->suite->kernel_set.op) && r->suite->capture_count == 0) {
        state_declared_dims(r->suite, r->arena);
    }
    if (ts_name_find(TS_NAMES(config->suites, config->suite_count), r->suite->name) >= 0) {
        return ts_node_fail(r->error, node, "two suites are named \"%s\"; give each its own `name`",
                            r->suite->name);
    }
    return (ts_check_captured_inputs(r->suite, r->error) &&
            ts_suite_check_fit(r->suite, r->error)) ||
           ts_fail_at(r->error, node);
}

static bool read_seed_and_folder(const ts_node *root, const char *base, ts_arena *arena,
                                 ts_config *config, ts_error *error) {
    const ts_node *seed = ts_node_get(root, "seed");
    const ts_node *folder = ts_node_get(root, "folder");
    if ((seed && !ts_node_expect_text(seed, "seed", error)) ||
        (folder && !ts_node_expect_text(folder, "folder", error))) {
        return false;
    }
    if (seed && !ts_parse_seed(seed->text, &config->seed, error)) {
        ts_error_prefix(error, "seed");
        return ts_fail_at(error, seed);
    }
    char resolved[PATH_MAX];
    config->folder = ts_arena_format(arena, "%s", realpath(base, resolved) ? resolved : base);
    if (folder) {
        config->folder = folder->text[0] == '/'
                             ? folder->text
                             : ts_arena_format(arena, "%s/%s", config->folder, folder->text);
    }
    return true;
}

static bool read_root(const ts_node *root, const char *base, bool needs_suites, ts_arena *arena,
                      ts_config *config, ts_error *error) {
    const ts_node *suites = ts_node_get(root, "suites");
    if (root->kind != TS_NODE_MAP || (!suites && ts_node_get(root, "op"))) {
        return ts_node_fail(error, root,
                            "a config lists its suites under `suites`, as in "
                            "suites: [{op: softmax, kernels: [fused]}]");
    }
    *config = (ts_config){0};
    if (!ts_node_check_keys(root, TS_ALL_NAMES(top_keys), error) ||
        !read_seed_and_folder(root, base, arena, config, error)) {
        return false;
    }
    const ts_node *ops = ts_node_get(root, "ops");
    if (ops && !ts_custom_ops_read(ops, config->folder, arena, &config->ops, error)) {
        return false;
    }
    if (!suites) {
        return (!needs_suites && ops) || ts_node_fail(error, root, "the config has no `suites`");
    }
    if (ts_node_count(suites) > TS_MAX_SUITES) {
        return ts_node_fail(error, suites, "a config has at most %d suites", TS_MAX_SUITES);
    }
    config->suites = TS_TAKE(arena, ts_suite, ts_node_count(suites));
    for (int i = 0; i < ts_node_count(suites); i++) {
        ts_suite_reader r = {&config->suites[i], arena, error, config};
        if (!read_suite(&r, config, root, ts_node_item(suites, i))) {
            return false;
        }
        config->suite_count++;
    }
    return ts_expect_choices(suites, "suites", error);
}

bool ts_config_parse(const char *name, const char *text, size_t size, ts_arena *arena,
                     ts_config *config, ts_error *error) {
    const ts_node *root;
    return ts_yaml_parse(name, text, size, arena, &root, error) &&
           read_root(root, ".", true, arena, config, error);
}

static bool load(const char *path, bool needs_suites, ts_arena *arena, ts_config *config,
                 ts_error *error) {
    ts_buffer text = {0};
    const ts_node *root;
    bool loaded = ts_read_file(path, TS_YAML_MAX_BYTES, &text, error) &&
                  ts_yaml_parse(path, text.data, text.size, arena, &root, error) &&
                  read_root(root, ts_folder_of(arena, path), needs_suites, arena, config, error);
    ts_buffer_free(&text);
    return loaded;
}

bool ts_config_load(const char *path, ts_arena *arena, ts_config *config, ts_error *error) {
    return load(path, true, arena, config, error);
}

bool ts_config_load_ops(const char *path, ts_arena *arena, ts_config *config, ts_error *error) {
    return load(path, false, arena, config, error);
}
