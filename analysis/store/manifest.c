#include "analysis/store/manifest.h"

#include "analysis/measure/metrics.h"
#include "analysis/store/assertion_table.h"
#include "core/params.h"
#include "core/text.h"

#include <string.h>

json_t *ts_words_json(ts_words words) {
    json_t *list = json_array();
    for (int i = 0; i < words.count; i++) {
        json_array_append_new(list, ts_json_text(words.items[i]));
    }
    return list;
}

static json_t *suite_json(const ts_suite_info *suite, ts_arena *arena) {
    json_t *choices = json_array();
    for (int i = 0; i < suite->options.count; i++) {
        json_array_append_new(choices, ts_words_json(suite->choices[i]));
    }
    json_t *rules = json_array();
    for (int i = 0; i < suite->rule_count; i++) {
        json_array_append_new(rules, ts_json_text(ts_rule_show(&suite->rules[i], arena)));
    }
    json_t *object = json_pack(
        "{so so sI so so so so so so so so so so sI sI}", "name", ts_json_text(suite->name), "op",
        ts_json_text(suite->op), "cases", (json_int_t)suite->cases, "kernels",
        ts_words_json(suite->is_pytest ? (ts_words){0} : suite->kernels), "outputs",
        ts_words_json(suite->outputs), "dims", ts_words_json(suite->dims), "options",
        ts_words_json(suite->options), "choices", choices, "against", ts_json_text(suite->against),
        "inputs", ts_json_text(suite->inputs), "shapes", ts_json_text(suite->shapes), "rules",
        rules, "settings", ts_words_json(suite->settings), "captures", (json_int_t)suite->captures,
        "sampled_past", (json_int_t)suite->sampled_past);
    if (suite->is_quantised) {
        json_object_set_new(object, "quantised", json_true());
    }
    return object;
}

static json_t *origin_json(const ts_origin *origin) {
    return json_pack("{so so so so so}", "host", ts_json_text(origin->host), "device",
                     ts_json_text(origin->device), "details", ts_json_text(origin->details),
                     "kernels", ts_words_json(origin->kernels), "versions",
                     ts_words_json(origin->versions));
}

static json_t *assertions_json(const ts_assertion_table *table) {
    json_t *object = json_object();
    for (int i = 0; i < table->ids.count; i++) {
        json_object_set_new(object, table->ids.items[i], ts_json_text(table->descriptions[i]));
    }
    return object;
}

const char *ts_manifest_write(const ts_manifest *manifest, ts_arena *arena) {
    json_t *suites = json_array();
    for (int i = 0; i < manifest->suite_count; i++) {
        json_array_append_new(suites, suite_json(&manifest->suites[i], arena));
    }
    json_t *origins = json_array();
    for (int i = 0; i < manifest->origin_count; i++) {
        json_array_append_new(origins, origin_json(&manifest->origins[i]));
    }
    json_t *root =
        json_pack("{si so so so so so so sf}", "format_version", TS_FORMAT_VERSION, "tool_version",
                  ts_json_text(manifest->tool_version), "config", ts_json_text(manifest->config),
                  "device", ts_json_text(manifest->device), "suites", suites, "origins", origins,
                  "code", ts_code_json(&manifest->code), "unlisted_at", manifest->unlisted_at);
    if (manifest->is_pytest) {
        json_object_set_new(root, "assertions", assertions_json(&manifest->assertions));
    }
    if (manifest->added_metrics.count > 0) {
        json_object_set_new(root, "added_metrics", ts_words_json(manifest->added_metrics));
    }
    return ts_json_finish(root, arena);
}

const char *ts_manifest_write_as_ours(const ts_manifest *manifest, ts_arena *arena) {
    ts_manifest ours = *manifest;
    ours.added_metrics =
        (ts_words){ts_added_metrics.count, TS_TAKE(arena, const char *, ts_added_metrics.count)};
    for (int i = 0; i < ts_added_metrics.count; i++) {
        ours.added_metrics.items[i] = ts_added_metrics.items[i].name;
    }
    return ts_manifest_write(&ours, arena);
}

/* Reading goes on past a fault with harmless values, and remembers the first one's key. */
typedef struct reading {
    ts_arena *arena;
    const char *fault;
} reading;

static void require(reading *in, bool condition, const char *key) {
    if (!condition && !in->fault) {
        in->fault = key;
    }
}

/* A text that was NULL comes back empty. */
static const char *text_of(reading *in, const json_t *value, const char *key) {
    require(in, json_is_string(value) || json_is_null(value), key);
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    return ts_arena_copy_text(in->arena, text, strlen(text));
}

static const char *text_at(reading *in, const json_t *object, const char *key) {
    return text_of(in, json_object_get(object, key), key);
}

static int length_of(reading *in, const json_t *list, const char *key, int most) {
    bool fits = json_is_array(list) && json_array_size(list) <= (size_t)most;
    require(in, fits, key);
    return fits ? (int)json_array_size(list) : 0;
}

static ts_words words_of(reading *in, const json_t *list, const char *key, int most) {
    ts_words words = {.count = length_of(in, list, key, most)};
    words.items = TS_TAKE(in->arena, const char *, words.count);
    for (int i = 0; i < words.count; i++) {
        words.items[i] = text_of(in, json_array_get(list, (size_t)i), key);
    }
    return words;
}

static ts_words words_at(reading *in, const json_t *object, const char *key, int most) {
    return words_of(in, json_object_get(object, key), key, most);
}

static void read_suite(reading *in, const json_t *object, ts_suite_info *suite) {
    const json_t *cases = json_object_get(object, "cases");
    require(in, json_is_integer(cases) && json_integer_value(cases) >= 0, "cases");
    suite->cases = json_integer_value(cases);
    suite->name = text_at(in, object, "name");
    suite->op = text_at(in, object, "op");
    suite->against = text_at(in, object, "against");
    suite->inputs = text_at(in, object, "inputs");
    suite->shapes = text_at(in, object, "shapes");
    suite->is_quantised = json_is_true(json_object_get(object, "quantised"));
    suite->kernels = words_at(in, object, "kernels", TS_MANIFEST_MOST_ROWS);
    suite->outputs = words_at(in, object, "outputs", TS_MAX_OUTPUTS);
    suite->dims = words_at(in, object, "dims", TS_MAX_DIMS);
    suite->options = words_at(in, object, "options", TS_MAX_OPTIONS);
    for (int i = 0; i < suite->options.count; i++) {
        const json_t *choices = json_array_get(json_object_get(object, "choices"), (size_t)i);
        suite->choices[i] = words_of(in, choices, "choices", TS_MANIFEST_MOST_ROWS);
    }
    suite->sampled_past = ts_json_integer_at(object, "sampled_past");
    suite->captures = ts_json_integer_at(object, "captures");
    if (json_object_get(object, "settings")) {
        suite->settings = words_at(in, object, "settings", TS_MAX_SETTINGS);
    }
    ts_words rules = words_at(in, object, "rules", TS_MAX_RULES);
    suite->rule_count = rules.count;
    for (int i = 0; i < rules.count; i++) {
        ts_error ignored;
        require(in, ts_rule_parse(rules.items[i], &suite->rules[i], &ignored), "rules");
    }
}

static void read_origin(reading *in, const json_t *object, ts_origin *origin) {
    origin->host = text_at(in, object, "host");
    origin->device = text_at(in, object, "device");
    origin->details = text_at(in, object, "details");
    origin->kernels = words_at(in, object, "kernels", TS_MANIFEST_MOST_ROWS);
    origin->versions = words_at(in, object, "versions", TS_MANIFEST_MOST_ROWS);
    require(in, origin->kernels.count == origin->versions.count, "versions");
}

static void read_assertions(reading *in, json_t *object, ts_manifest *manifest) {
    manifest->is_pytest = true;
    require(in, json_is_object(object), "assertions");
    for (int i = 0; i < manifest->suite_count; i++) {
        ts_suite_info *suite = &manifest->suites[i];
        suite->is_pytest = true;
        suite->kernels = (ts_words){0};
        int extras = suite->dims.count + suite->options.count + suite->settings.count +
                     suite->rule_count + suite->is_quantised;
        require(in, suite->outputs.count == 1 && extras == 0 && suite->cases > 0, "suites");
    }
    const char *id;
    json_t *description;
    json_object_foreach(object, id, description) {
        require(in,
                json_is_string(description) &&
                    ts_assertion_add(manifest, id, json_string_value(description), in->arena,
                                     &(ts_error){0}),
                "assertions");
    }
}

static void read_manifest(reading *in, const json_t *root, ts_manifest *manifest) {
    manifest->tool_version = text_at(in, root, "tool_version");
    manifest->config = text_at(in, root, "config");
    manifest->device = text_at(in, root, "device");

    const json_t *suites = json_object_get(root, "suites");
    manifest->suite_count = length_of(in, suites, "suites", TS_MANIFEST_MOST_ROWS);
    manifest->suites = TS_ZEROS(in->arena, ts_suite_info, manifest->suite_count);
    for (int i = 0; i < manifest->suite_count && !in->fault; i++) {
        read_suite(in, json_array_get(suites, (size_t)i), &manifest->suites[i]);
    }

    const json_t *origins = json_object_get(root, "origins");
    manifest->origin_count = length_of(in, origins, "origins", TS_MANIFEST_MOST_ROWS);
    manifest->origins = TS_ZEROS(in->arena, ts_origin, manifest->origin_count);
    for (int i = 0; i < manifest->origin_count && !in->fault; i++) {
        read_origin(in, json_array_get(origins, (size_t)i), &manifest->origins[i]);
    }

    if (json_object_get(root, "assertions")) {
        read_assertions(in, json_object_get(root, "assertions"), manifest);
    }
    manifest->unlisted_at = json_number_value(json_object_get(root, "unlisted_at"));
    if (json_object_get(root, "added_metrics")) {
        manifest->added_metrics = words_at(in, root, "added_metrics", TS_MANIFEST_MOST_ROWS);
    }
    const json_t *code = json_object_get(root, "code");
    require(in, !code || ts_code_from_json(code, &manifest->code, in->arena), "code");
}

bool ts_format_check(int64_t version, ts_error *error) {
    if (version > TS_FORMAT_VERSION) {
        return ts_fail(error, TS_BAD_INPUT,
                       "it has the newer format %lld, and this tolsweep reads format %d; upgrade "
                       "tolsweep",
                       (long long)version, TS_FORMAT_VERSION);
    }
    return version >= 1 || ts_fail(error, TS_BAD_INPUT, "it is damaged: it has no format version");
}

bool ts_manifest_read(const char *text, ts_arena *arena, ts_manifest *manifest, ts_error *error) {
    *manifest = (ts_manifest){0};
    json_error_t problem;
    json_t *root = json_loads(text, 0, &problem);
    if (!root) {
        return ts_fail(error, TS_BAD_INPUT, "its manifest is damaged: %s", problem.text);
    }
    reading in = {.arena = arena};
    bool known = ts_format_check(ts_json_integer_at(root, "format_version"), error);
    if (known) {
        read_manifest(&in, root, manifest);
    }
    json_decref(root);
    return known &&
           (!in.fault || ts_fail(error, TS_BAD_INPUT,
                                 "its manifest is damaged: \"%s\" is missing or wrong", in.fault));
}

bool ts_is_against_reference(const ts_suite_info *suite) {
    return strcmp(suite->against, "reference") == 0;
}

bool ts_words_equal(ts_words a, ts_words b) {
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++) {
        same = strcmp(a.items[i], b.items[i]) == 0;
    }
    return same;
}
