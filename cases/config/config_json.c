/* A config written out again in full, as JSON, and how two of them differ. */
#include "cases/config/config_json.h"

#include "cases/config/captures.h"
#include "cases/config/custom_op.h"

#include <inttypes.h>

/* Shows one end of a range. `what` is the thing that it is a value of. */
typedef const char *(*value_shower)(const void *what, double value, ts_arena *arena);

static const char *show_dtype(const void *unused, double value, ts_arena *arena) {
    (void)unused, (void)arena;
    return ts_formats[(int)value].name;
}

static const char *show_layout(const void *unused, double value, ts_arena *arena) {
    (void)unused, (void)arena;
    return ts_layout_modes[(int)value];
}

static const char *show_length(const void *unused, double value, ts_arena *arena) {
    (void)unused;
    return value < 0 ? "none" : ts_arena_format(arena, "%.0f", value);
}

static const char *show_option(const void *option, double value, ts_arena *arena) {
    return ts_arena_format(arena, "%s", ts_option_show(option, value).text);
}

/* One item stands for itself, and an empty list for nothing. */
static json_t *unwrapped(json_t *list) {
    if (json_array_size(list) > 1) {
        return list;
    }
    json_t *only = json_incref(json_array_get(list, 0));
    json_decref(list);
    return only;
}

/* Sets a key unless the value is NULL or an empty mapping. */
static void set_stated(json_t *map, const char *key, json_t *value) {
    if (!value || (json_is_object(value) && json_object_size(value) == 0)) {
        json_decref(value);
    } else {
        json_object_set_new(map, key, value);
    }
}

static json_t *values_json(const ts_values *values, value_shower show, const void *what,
                           ts_arena *arena) {
    json_t *list = json_array();
    for (int i = 0; i < values->count; i++) {
        ts_range range = values->items[i];
        const char *text = show(what, range.low, arena);
        if (range.high != range.low) {
            text = ts_arena_format(arena, "%s..%s", text, show(what, range.high, arena));
        }
        json_array_append_new(list, json_string(text));
    }
    return unwrapped(list);
}

json_t *ts_suite_shapes_json(const ts_suite *suite, ts_arena *arena) {
    const ts_op *op = suite->kernel_set.op;
    json_t *list = json_array();
    for (int i = 0; i < suite->shape_count; i++) {
        const ts_shape_space *shape = &suite->shapes[i];
        json_t *dims = json_object();
        for (int dim = 0; dim < ts_op_dim_count(op); dim++) {
            int source = shape->copies[dim];
            set_stated(dims, op->dims[dim].name,
                       source >= 0 ? json_string(op->dims[source].name)
                                   : values_json(&shape->dims[dim], show_length, NULL, arena));
        }
        json_array_append_new(list, dims);
    }
    return unwrapped(list);
}

static json_t *input_space_json(const ts_input_space *space, ts_arena *arena) {
    json_t *list = json_array();
    for (int i = 0; i < space->count; i++) {
        const ts_input_choice *choice = &space->items[i];
        ts_buffer text = {0};
        if (choice->source == TS_FROM_FILL) {
            ts_fill_print(&choice->fill, &text);
        } else {
            ts_buffer_print(&text, "%s", choice->source == TS_FROM_WILD ? "wild" : "none");
        }
        json_array_append_new(list, json_string(ts_buffer_finish(&text, arena)));
    }
    return unwrapped(list);
}

json_t *ts_suite_inputs_json(const ts_suite *suite, ts_arena *arena) {
    const ts_op *op = suite->kernel_set.op;
    json_t *inputs = json_object();
    for (int i = 0; i < ts_op_input_count(op); i++) {
        set_stated(inputs, op->inputs[i].name, input_space_json(&suite->inputs[i], arena));
    }
    if (json_object_size(inputs) == 0) {
        json_decref(inputs);
        return input_space_json(&suite->all_inputs, arena);
    }
    set_stated(inputs, "others", input_space_json(&suite->all_inputs, arena));
    return inputs;
}

static json_t *params_json(const ts_suite *suite) {
    json_t *list = json_array();
    for (int i = 0; i < suite->settings.count; i++) {
        json_t *setting = json_object();
        ts_param_text param;
        for (const char *at = suite->settings.items[i]; ts_setting_next(&at, &param);) {
            json_object_set_new(setting, param.name, json_string(param.value));
        }
        json_array_append_new(list, setting);
    }
    return unwrapped(list);
}

static void add_space(const ts_suite *suite, json_t *map, ts_arena *arena) {
    const ts_op *op = suite->kernel_set.op;
    json_t *dtypes = json_object();
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        set_stated(dtypes, ts_operand_at(op, i)->name,
                   values_json(&suite->operand_dtypes[i], show_dtype, NULL, arena));
    }
    json_t *options = json_object();
    for (int i = 0; i < ts_op_option_count(op); i++) {
        set_stated(options, op->options[i].name,
                   values_json(&suite->options[i], show_option, &op->options[i], arena));
    }
    set_stated(map, "dtype", values_json(&suite->dtypes, show_dtype, NULL, arena));
    set_stated(map, "dtypes", dtypes);
    /* An empty shape still says that the optional dims are absent. */
    if (suite->shape_count > 0) {
        json_object_set_new(map, "shape", ts_suite_shapes_json(suite, arena));
    }
    set_stated(map, "options", options);
    set_stated(map, "inputs", ts_suite_inputs_json(suite, arena));
    set_stated(map, "layout", values_json(&suite->layouts, show_layout, NULL, arena));
    set_stated(map, "captures", ts_captures_json(suite, arena));
    set_stated(map, "params", params_json(suite));
    set_stated(map, "unstated", json_string(suite->explores ? "wild" : "default"));
}

static json_t *mutates_json(const ts_suite *suite) {
    json_t *names = suite->mutated ? json_array() : NULL;
    for (unsigned left = suite->mutated; left; left &= left - 1) {
        json_array_append_new(names,
                              json_string(suite->kernel_set.op->inputs[__builtin_ctz(left)].name));
    }
    return names;
}

static json_t *suite_json(const ts_suite *suite, ts_arena *arena) {
    const ts_kernel_set *kernel_set = &suite->kernel_set;
    json_t *kernels = json_array();
    for (int i = 0; i < kernel_set->kernel_count; i++) {
        json_array_append_new(kernels, ts_json_text(kernel_set->kernels[i]));
    }
    json_t *rules = json_array();
    for (int i = 0; i < kernel_set->rule_count; i++) {
        json_array_append_new(rules, json_string(ts_rule_show(&kernel_set->rules[i], arena)));
    }
    json_t *precision = json_object();
    for (int i = 0; i < TS_PRECISION_KEY_COUNT; i++) {
        const char *key = ts_precision_keys[i];
        set_stated(precision, key, json_string(ts_precision_get(&suite->precision, key, arena)));
    }
    json_t *map = json_pack("{so ss so}", "name", ts_json_text(suite->name), "op",
                            kernel_set->op->name, "kernels", kernels);
    add_space(suite, map, arena);
    set_stated(map, "against", ts_json_text(kernel_set->against));
    set_stated(map, "rules", rules);
    set_stated(map, "precision", precision);
    set_stated(map, "mutates", mutates_json(suite));
    set_stated(map, "cases", json_integer(suite->cases));
    set_stated(map, "timeout", json_real(kernel_set->timeout));
    set_stated(map, "max_case_bytes", json_integer(suite->max_case_bytes));
    set_stated(map, "sample", suite->sample > 0 ? json_integer(suite->sample) : NULL);
    return map;
}

const char *ts_config_text(const ts_config *config, ts_arena *arena) {
    json_t *suites = json_array();
    for (int i = 0; i < config->suite_count; i++) {
        json_array_append_new(suites, suite_json(&config->suites[i], arena));
    }
    json_t *seed = config->seed < 1ULL << 53 ? json_integer((json_int_t)config->seed)
                                             : json_sprintf("%" PRIu64, config->seed);
    json_t *ops = config->ops.count > 0 ? json_array() : NULL;
    for (int i = 0; i < config->ops.count; i++) {
        json_array_append_new(ops, ts_custom_op_json(config->ops.items[i], arena));
    }
    return ts_json_finish(json_pack("{so so so* so}", "seed", seed, "folder",
                                    ts_json_text(config->folder), "ops", ops, "suites", suites),
                          arena);
}

static const char *brief(json_t *value, ts_arena *arena) {
    return value ? ts_json_finish(json_incref(value), arena) : "unstated";
}

static const char *suite_difference(const ts_suite *earlier, const ts_suite *now, ts_arena *arena) {
    ts_suite extended = *earlier;
    extended.cases = ts_max(earlier->cases, now->cases);
    json_t *before = suite_json(&extended, arena);
    json_t *after = suite_json(now, arena);
    json_t *both = json_copy(before);
    json_object_update_missing(both, after);
    const char *difference = NULL;
    const char *key;
    json_t *unused;
    json_object_foreach(both, key, unused) {
        json_t *was = json_object_get(before, key);
        json_t *is = json_object_get(after, key);
        if (!difference && !json_equal(was, is)) {
            difference =
                ts_arena_format(arena, "`%s` of suite \"%s\" was %.300s, and is now %.300s", key,
                                earlier->name, brief(was, arena), brief(is, arena));
        }
    }
    json_decref(both);
    json_decref(before);
    json_decref(after);
    return difference;
}

/* Compared as text, since the order of dims and operands matters. */
static const char *op_difference(const ts_op *earlier, const ts_op *now, ts_arena *arena) {
    if (!ts_custom_of(earlier) || !ts_custom_of(now) || strcmp(earlier->name, now->name) != 0) {
        return NULL;
    }
    const char *was = ts_json_finish(ts_custom_op_json(earlier, arena), arena);
    const char *is = ts_json_finish(ts_custom_op_json(now, arena), arena);
    return strcmp(was, is) == 0
               ? NULL
               : ts_arena_format(arena, "op %s was declared as %.700s, and is now %.700s",
                                 now->name, was, is);
}

const char *ts_config_difference(const ts_config *earlier, const ts_config *now, ts_arena *arena) {
    if (earlier->seed != now->seed) {
        return ts_arena_format(arena, "the seed was %" PRIu64 ", and is now %" PRIu64,
                               earlier->seed, now->seed);
    }
    if (earlier->suite_count != now->suite_count) {
        return ts_arena_format(arena, "the number of suites was %d, and is now %d",
                               earlier->suite_count, now->suite_count);
    }
    const char *difference = NULL;
    for (int i = 0; !difference && i < now->suite_count; i++) {
        const ts_suite *was = &earlier->suites[i];
        difference = op_difference(was->kernel_set.op, now->suites[i].kernel_set.op, arena);
        difference = difference ? difference : ts_captures_difference(was, &now->suites[i], arena);
        difference = difference ? difference : suite_difference(was, &now->suites[i], arena);
    }
    return difference;
}
