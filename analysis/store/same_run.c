#include "analysis/store/same_run.h"

#include "analysis/measure/metrics.h"
#include "core/kernel_name.h"
#include "core/system.h"
#include "core/text.h"

#include <string.h>

static bool has_same_records(const ts_suite_info *a, const ts_suite_info *b) {
    bool same = ts_words_equal(a->outputs, b->outputs) && ts_words_equal(a->dims, b->dims) &&
                ts_words_equal(a->options, b->options) && a->is_quantised == b->is_quantised;
    for (int i = 0; same && i < a->options.count; i++) {
        same = ts_words_equal(a->choices[i], b->choices[i]);
    }
    return same;
}

bool ts_manifest_check_records(const ts_manifest *theirs, const ts_manifest *ours,
                               ts_error *error) {
    for (int i = 0; !ours->is_pytest && i < ours->suite_count; i++) {
        if (i >= theirs->suite_count || !has_same_records(&theirs->suites[i], &ours->suites[i])) {
            return ts_fail(error, TS_BAD_INPUT,
                           "it was written by tolsweep %s, whose %s has other dims, options or "
                           "outputs; go on with that version, or choose another output",
                           theirs->tool_version, ours->suites[i].op);
        }
    }
    for (int i = 0; i < theirs->added_metrics.count; i++) {
        const char *name = theirs->added_metrics.items[i];
        if (ts_name_find(TS_NAMES(ts_added_metrics.items, ts_added_metrics.count), name) < 0) {
            return ts_fail(error, TS_BAD_INPUT,
                           "it was written by tolsweep %s, and this one would lose its column "
                           "\"%s\"; upgrade tolsweep",
                           theirs->tool_version, name);
        }
    }
    return true;
}

const char *ts_origin_build(const ts_origin *origin, const char *kernel) {
    int row = ts_name_find(TS_WORD_NAMES(origin->kernels), kernel);
    const char *version = row < 0 ? NULL : origin->versions.items[row];
    return version && !ts_after(version, TS_OWN_VERSION_PREFIX) ? version : NULL;
}

const char *ts_changed_build(const ts_manifest *earlier, const ts_origin *now, ts_arena *arena) {
    for (int k = 0; k < now->kernels.count; k++) {
        const char *build = ts_origin_build(now, now->kernels.items[k]);
        const char *was = NULL;
        bool is_known = false;
        for (int o = 0; build && o < earlier->origin_count; o++) {
            const char *before = ts_origin_build(&earlier->origins[o], now->kernels.items[k]);
            was = before ? before : was;
            is_known |= before && strcmp(before, build) == 0;
        }
        if (was && !is_known) {
            return ts_arena_format(arena, "%s has changed from (%s) to (%s)", now->kernels.items[k],
                                   was, build);
        }
    }
    return NULL;
}

double ts_unlisted_at(const ts_manifest *manifest, const char *path) {
    bool has_outside_kernel = false;
    for (int o = 0; o < manifest->origin_count; o++) {
        const ts_origin *origin = &manifest->origins[o];
        for (int k = 0; k < origin->kernels.count; k++) {
            has_outside_kernel |= ts_origin_build(origin, origin->kernels.items[k]) != NULL;
        }
    }
    bool lists_none = has_outside_kernel && manifest->code.count == 0;
    return lists_none && manifest->unlisted_at == 0 ? ts_modified_at(path) : manifest->unlisted_at;
}

const char *ts_changes_between(const ts_manifest *earlier, const ts_manifest *now,
                               ts_arena *arena) {
    const char *changes = ts_code_changes(&earlier->code, &now->code, arena);
    for (int o = 0; !changes && o < now->origin_count; o++) {
        changes = ts_changed_build(earlier, &now->origins[o], arena);
    }
    return changes;
}

/* What is left of a config once the keys that may change between resumptions are gone. */
static json_t *config_identity(const char *text) {
    json_t *config = json_loads(text, 0, NULL);
    size_t row;
    json_t *suite;
    json_object_del(config, "folder");
    json_object_del(config, "replay");
    json_array_foreach(json_object_get(config, "suites"), row, suite) {
        json_object_del(suite, "cases");
    }
    return config;
}

bool ts_manifest_has_same_config(const ts_manifest *later, const ts_manifest *earlier) {
    json_t *now = config_identity(later->config);
    json_t *before = config_identity(earlier->config);
    bool same = json_equal(now, before) && strcmp(later->device, earlier->device) == 0;
    json_decref(now);
    json_decref(before);
    return same;
}

bool ts_manifest_continues(const ts_manifest *later, const ts_manifest *earlier) {
    ts_arena arena = {0};
    bool same =
        ts_manifest_has_same_config(later, earlier) && !ts_changes_between(later, earlier, &arena);
    ts_arena_free(&arena);
    return same;
}
