/* Reads a suite's `params` into the list of every setting that it allows. */
#include "cases/config/read_space.h"

#include "core/kernel_name.h"

#include <inttypes.h>

static bool fail_too_many(const ts_suite_reader *r, const ts_node *node) {
    return ts_node_fail(r->error, node,
                        "params has more than %d settings; list those that your autotuner tries, "
                        "as in [{BLOCK_M: 64, num_warps: 4}, {BLOCK_M: 128, num_warps: 8}]",
                        TS_MAX_SETTINGS);
}

/* Pushes the text of one value, or of each whole number in a range. */
static bool read_item(const ts_suite_reader *r, const ts_node *item, const char *name,
                      ts_buffer *values) {
    const char *low, *high;
    int64_t first, last;
    if (!ts_node_expect_text(item, name, r->error)) {
        return false;
    }
    ts_split_range(item->text, r->arena, &low, &high);
    if (low == high) {
        *TS_PUSH(values, const char *) = item->text;
        return true;
    }
    if (!ts_parse_integer(low, INT32_MIN, INT32_MAX, &first, r->error) ||
        !ts_parse_integer(high, first, INT32_MAX, &last, r->error)) {
        ts_error_prefix(r->error, "the range of %.60s", name);
        return ts_fail_at(r->error, item);
    }
    if (last - first + TS_LENGTH(values, const char *) >= TS_MAX_SETTINGS) {
        return fail_too_many(r, item);
    }
    for (int64_t value = first; value <= last; value++) {
        *TS_PUSH(values, const char *) = ts_arena_format(r->arena, "%" PRId64, value);
    }
    return true;
}

static bool read_param(const ts_suite_reader *r, const ts_node *node, const char *name,
                       ts_words *values) {
    ts_buffer list = {0};
    bool fine = ts_expect_choices(node, name, r->error);
    for (int i = 0; fine && i < ts_node_count(node); i++) {
        fine = read_item(r, ts_node_item(node, i), name, &list);
    }
    values->count = (int)TS_LENGTH(&list, const char *);
    values->items = ts_buffer_finish(&list, r->arena);
    return fine;
}

/* Every mapping must have the first one's names. Their order is the first one's too. */
static bool read_grid(const ts_suite_reader *r, const ts_node *map, const ts_node *first,
                      ts_words *values) {
    if (map->kind != TS_NODE_MAP || map->count == 0 || map->count > TS_MAX_PARAMS) {
        return ts_node_fail(r->error, map,
                            "params gives 1 to %d parameters by name, as in {BLOCK_M: [64, 128]}",
                            TS_MAX_PARAMS);
    }
    for (int i = 0; i < first->count; i++) {
        const char *name = first->keys[i]->text;
        const ts_node *node = ts_node_get(map, name);
        if (!node || map->count != first->count) {
            return ts_node_fail(r->error, map, "every item of params needs the same names");
        }
        if (!ts_param_name_is_free(r->suite->kernel_set.op, name, r->error)) {
            return ts_fail_at(r->error, first->keys[i]);
        }
        if (!read_param(r, node, name, &values[i])) {
            return false;
        }
    }
    return true;
}

/* The last parameter varies fastest. */
static bool add_grid(const ts_suite_reader *r, const ts_node *map, const ts_node *first,
                     ts_buffer *settings) {
    ts_words values[TS_MAX_PARAMS];
    if (!read_grid(r, map, first, values)) {
        return false;
    }
    int64_t count = 1;
    for (int i = 0; i < first->count; i++) {
        count *= values[i].count;
        if (count + TS_LENGTH(settings, const char *) > TS_MAX_SETTINGS) {
            return fail_too_many(r, map);
        }
    }
    for (int64_t point = 0; point < count; point++) {
        ts_setting setting = {0};
        int64_t period = count;
        for (int i = 0; i < first->count; i++) {
            period /= values[i].count;
            const char *value = values[i].items[point / period % values[i].count];
            if (!ts_setting_set(&setting, first->keys[i]->text, value, r->error)) {
                return ts_fail_at(r->error, map);
            }
        }
        int known = (int)TS_LENGTH(settings, const char *);
        if (ts_name_find(TS_NAMES(TS_ITEMS(settings, const char *), known), setting.text) >= 0) {
            return ts_node_fail(r->error, map, "the setting %s is there twice", setting.text);
        }
        *TS_PUSH(settings, const char *) = ts_arena_format(r->arena, "%s", setting.text);
    }
    return true;
}

static bool has_users_kernel(const ts_suite_reader *r) {
    const ts_kernel_set *kernel_set = &r->suite->kernel_set;
    const char *source, *function;
    bool found = false;
    for (int i = 0; i < kernel_set->kernel_count; i++) {
        found = found || ts_kernel_split(kernel_set->kernels[i], r->arena, &source, &function);
    }
    return found;
}

bool ts_read_params(const ts_suite_reader *r, const ts_node *node) {
    ts_suite *suite = r->suite;
    ts_buffer settings = {0};
    bool fine = ts_expect_choices(node, "params", r->error);
    for (int i = 0; fine && i < ts_node_count(node); i++) {
        fine = add_grid(r, ts_node_item(node, i), ts_node_item(node, 0), &settings);
    }
    suite->settings.count = (int)TS_LENGTH(&settings, const char *);
    suite->settings.items = ts_buffer_finish(&settings, r->arena);
    if (!fine) {
        return false;
    }
    suite->kernel_set.params = suite->settings.items[0];
    return has_users_kernel(r) ||
           ts_node_fail(r->error, node,
                        "kernel \"%s\" takes no parameter \"%s\"; params are for your own plugins "
                        "and Python functions",
                        suite->kernel_set.kernels[0], ts_node_item(node, 0)->keys[0]->text);
}
