/* A config in short, as a run's manifest describes it to analysis and to people. */
#include "cases/config/captures.h"
#include "cases/config/config_json.h"
#include "core/kernel_name.h"

static ts_words words_of(ts_names names, ts_arena *arena) {
    ts_words words = {.items = TS_TAKE(arena, const char *, names.count)};
    for (; ts_name_at(names, words.count); words.count++) {
        words.items[words.count] = ts_name_at(names, words.count);
    }
    return words;
}

/* "n 2..32, c 1|3|16", cut short where a real model's shapes would fill the screen. */
static void print_plainly(json_t *value, ts_buffer *text) {
    enum {
        MOST_ITEMS = 6
    };
    const char *key;
    json_t *item;
    size_t count = 0;
    json_object_foreach(value, key, item) {
        ts_buffer_print(text, "%s%s ", count++ > 0 ? ", " : "", key);
        print_plainly(item, text);
    }
    for (size_t i = 0; i < json_array_size(value) && i < MOST_ITEMS; i++) {
        item = json_array_get(value, i);
        const char *separator = json_is_object(item) ? "; " : "|";
        ts_buffer_print(text, "%s", i > 0 ? separator : "");
        print_plainly(item, text);
    }
    if (json_array_size(value) > MOST_ITEMS) {
        ts_buffer_print(text, " and %zu more", json_array_size(value) - MOST_ITEMS);
    }
    if (json_is_string(value)) {
        ts_buffer_print(text, "%s", json_string_value(value));
    }
}

static const char *plainly(json_t *value, const char *unstated, ts_arena *arena) {
    ts_buffer text = {0};
    print_plainly(value, &text);
    json_decref(value);
    return text.size > 0 ? ts_buffer_finish(&text, arena) : unstated;
}

static void describe_captures(const ts_suite *suite, ts_suite_info *info, ts_arena *arena) {
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s distinct captured call%s", ts_show_count(suite->capture_count).text,
                    suite->capture_count == 1 ? "" : "s");
    if (suite->captures_about) {
        ts_buffer_print(&text, " (%s)", suite->captures_about);
    }
    const char *stated = plainly(ts_suite_inputs_json(suite, arena), NULL, arena);
    if (stated) {
        ts_buffer_print(&text, ", with the values %s", stated);
    }
    info->inputs = ts_buffer_finish(&text, arena);
    info->shapes = "as captured";
    info->captures = suite->capture_count;
}

/* A convention that no case of the suite can set has no column in its records. */
static bool is_recorded(const ts_suite *suite, int row) {
    const ts_option_spec *option = &suite->kernel_set.op->options[row];
    bool may_be_set = !option->is_convention || suite->options[row].count > 0;
    for (int i = 0; i < suite->capture_count; i++) {
        may_be_set |= !ts_option_is_implied(option, suite->captures[i].recipe.spec.options[row]);
    }
    return may_be_set;
}

static ts_suite_info suite_info(const ts_suite *suite, ts_arena *arena) {
    const ts_kernel_set *kernel_set = &suite->kernel_set;
    const ts_op *op = kernel_set->op;
    const char *usual_inputs = op->is_made ? "from make_inputs" : "normal(0,1)";
    ts_suite_info info = {
        .name = suite->name,
        .op = op->name,
        .cases = suite->cases,
        .kernels = {kernel_set->kernel_count, kernel_set->kernels},
        .outputs = words_of(TS_ALL_NAMES(op->outputs), arena),
        .dims = words_of(TS_ALL_NAMES(op->dims), arena),
        .options = words_of(TS_ALL_NAMES(op->options), arena),
        .against = kernel_set->against,
        .inputs = plainly(ts_suite_inputs_json(suite, arena),
                          suite->explores ? "wild" : usual_inputs, arena),
        .shapes = plainly(ts_suite_shapes_json(suite, arena), "the op's default ranges", arena),
        .is_quantised = op->quantisation_error != NULL,
        .rule_count = kernel_set->rule_count,
        .settings = suite->settings,
        .sampled_past = suite->sample > 0 ? suite->max_case_bytes : 0,
    };
    while (info.options.count > 0 && !is_recorded(suite, info.options.count - 1)) {
        info.options.count--;
    }
    for (int i = 0; i < info.options.count; i++) {
        info.choices[i] = words_of(TS_ALL_NAMES(op->options[i].choices), arena);
    }
    if (suite->capture_count > 0) {
        describe_captures(suite, &info, arena);
    }
    memcpy(info.rules, kernel_set->rules, sizeof info.rules);
    return info;
}

ts_manifest ts_config_manifest(const ts_config *config, ts_device device, ts_arena *arena) {
    ts_manifest manifest = {.tool_version = TS_VERSION,
                            .config = ts_config_text(config, arena),
                            .device = ts_device_names[device],
                            .suite_count = config->suite_count,
                            .suites = TS_TAKE(arena, ts_suite_info, config->suite_count)};
    for (int i = 0; i < config->suite_count; i++) {
        manifest.suites[i] = suite_info(&config->suites[i], arena);
    }
    return manifest;
}
