#include "analysis/diff/counterparts.h"

#include "core/text.h"

typedef struct search {
    const ts_diff_request *request;
    json_t *configs[2];
    ts_buffer *found, *notes;
    ts_arena *arena;
} search;

#define NOTE(with, ...) \
    (*TS_PUSH((with)->notes, const char *) = ts_arena_format((with)->arena, __VA_ARGS__))

static const ts_suite_info *suite_of(const search *with, int side, int suite) {
    return &with->request->runs[side]->manifest->suites[suite];
}

static json_t *setting(const search *with, int side, int suite, const char *key) {
    json_t *suites = json_object_get(with->configs[side], "suites");
    return json_object_get(json_array_get(suites, (size_t)suite), key);
}

/* Says how a setting differs, or gives NULL. */
static const char *difference_in(const search *with, const int suites[2], const char *key) {
    json_t *old = setting(with, TS_OLD, suites[TS_OLD], key);
    json_t *new = setting(with, TS_NEW, suites[TS_NEW], key);
    if (old == new || json_equal(old, new)) {
        return NULL;
    }
    return ts_arena_format(with->arena, "`%s` was %.200s, and is now %.200s", key,
                           old ? ts_json_finish(json_incref(old), with->arena) : "unstated",
                           new ? ts_json_finish(json_incref(new), with->arena) : "unstated");
}

static json_t *capture_hashes(const search *with, int side, int suite) {
    const json_t *files = json_object_get(setting(with, side, suite, "captures"), "files");
    json_t *hashes = json_array();
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_array_append(hashes, json_object_get(json_array_get(files, i), "hash"));
    }
    return hashes;
}

static bool have_same_captures(const search *with, const int suites[2]) {
    json_t *old = capture_hashes(with, TS_OLD, suites[TS_OLD]);
    json_t *new = capture_hashes(with, TS_NEW, suites[TS_NEW]);
    bool same = json_equal(old, new);
    json_decref(old);
    json_decref(new);
    return same;
}

/* One key of the declaration of the suite's custom op, or NULL. */
static json_t *declared(const search *with, int side, int suite, const char *key) {
    const json_t *ops = json_object_get(with->configs[side], "ops");
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        if (json_equal(json_object_get(op, "name"), setting(with, side, suite, "op"))) {
            return json_object_get(op, key);
        }
    }
    return NULL;
}

static bool are_declared_alike(const search *with, const int suites[2], const char *key) {
    json_t *old = declared(with, TS_OLD, suites[TS_OLD], key);
    json_t *new = declared(with, TS_NEW, suites[TS_NEW], key);
    return old == new || json_equal(old, new);
}

static bool have_same_op(const search *with, const int suites[2]) {
    static const char *const keys[] = {"dims", "inputs", "outputs", "options"};
    const ts_suite_info *old = suite_of(with, TS_OLD, suites[TS_OLD]);
    const ts_suite_info *new = suite_of(with, TS_NEW, suites[TS_NEW]);
    bool same = ts_words_equal(old->outputs, new->outputs) &&
                ts_words_equal(old->dims, new->dims) && ts_words_equal(old->options, new->options);
    for (int i = 0; same && i < TS_COUNT(keys); i++) {
        same = are_declared_alike(with, suites, keys[i]);
    }
    return same;
}

/* Errors on other inputs say nothing about a kernel. Dtypes are matched one by one, and a layout
 * changes no value, so those may differ. */
static bool draw_alike(const search *with, const int suites[2]) {
    static const char *const space[] = {"op",     "shape",    "options",       "inputs",
                                        "dtypes", "unstated", "max_case_bytes"};
    const ts_suite_info *new = suite_of(with, TS_NEW, suites[TS_NEW]);
    const char *difference = NULL;
    for (int i = 0; !difference && i < TS_COUNT(space); i++) {
        difference = difference_in(with, suites, space[i]);
    }
    if (!difference && !have_same_op(with, suites)) {
        difference = "the op's operands, dims or options have changed";
    }
    if (!difference && !have_same_captures(with, suites)) {
        difference = "its captures are other files";
    }
    if (difference) {
        NOTE(with, "%s is not compared, since its cases are drawn differently: %s.", new->name,
             difference);
        return false;
    }
    if (!are_declared_alike(with, suites, "reference")) {
        NOTE(with, "In %s, the two runs name different references.", new->name);
    }
    static const char *const remarkable[] = {"precision", "layout", "params"};
    for (int i = 0; i < TS_COUNT(remarkable); i++) {
        difference = difference_in(with, suites, remarkable[i]);
        if (difference) {
            NOTE(with, "In %s, %s.", new->name, difference);
        }
    }
    return true;
}

static void add(const search *with, const int suites[2], int old_kernel, int new_kernel) {
    *TS_PUSH(with->found, ts_counterparts) =
        (ts_counterparts){{suites[TS_OLD], suites[TS_NEW]}, {old_kernel, new_kernel}};
}

static void match_by_name(const search *with, const int suites[2], const ts_words kernels[2]) {
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        const ts_run_file *run = with->request->runs[side];
        for (int k = 0; k < kernels[side].count; k++) {
            if (run->kernel[suites[side]] >= 0 && run->kernel[suites[side]] != k) {
                continue;
            }
            int other = ts_name_find(TS_WORD_NAMES(kernels[!side]), kernels[side].items[k]);
            if (other < 0) {
                NOTE(with, "In %s, only %s has the kernel %s.",
                     suite_of(with, side, suites[side])->name, run->path, kernels[side].items[k]);
            } else if (side == TS_OLD) {
                add(with, suites, k, other);
            }
        }
    }
}

static void match_kernels(const search *with, const int suites[2]) {
    const ts_diff_request *request = with->request;
    const char *name = suite_of(with, TS_NEW, suites[TS_NEW])->name;
    ts_words kernels[2] = {suite_of(with, TS_OLD, suites[TS_OLD])->kernels,
                           suite_of(with, TS_NEW, suites[TS_NEW])->kernels};
    bool one_run = request->runs[TS_OLD] == request->runs[TS_NEW];
    if (request->kernels[TS_OLD]) {
        int old = ts_name_find(TS_WORD_NAMES(kernels[TS_OLD]), request->kernels[TS_OLD]);
        int new = ts_name_find(TS_WORD_NAMES(kernels[TS_NEW]), request->kernels[TS_NEW]);
        if (old >= 0 && new >= 0) {
            add(with, suites, old, new);
        } else {
            int side = old < 0 ? TS_OLD : TS_NEW;
            NOTE(with, "In %s, %s has no kernel %s.", request->runs[side]->path, name,
                 request->kernels[side]);
        }
    } else if (one_run && kernels[TS_OLD].count == 2) {
        add(with, suites, 0, 1);
    } else if (one_run) {
        NOTE(with,
             "%s does not have exactly two kernels; name two with --old and --new, or give a "
             "second run.",
             name);
    } else if (kernels[TS_OLD].count == 1 && kernels[TS_NEW].count == 1) {
        add(with, suites, 0, 0);
    } else {
        match_by_name(with, suites, kernels);
    }
}

/* By name; but two runs of one suite each need not name it alike. */
static int counterpart_of(const search *with, int side, int suite) {
    const ts_manifest *own = with->request->runs[side]->manifest;
    const ts_manifest *other = with->request->runs[!side]->manifest;
    if (own->suite_count == 1 && other->suite_count == 1) {
        return 0;
    }
    return ts_name_find(TS_NAMES(other->suites, other->suite_count), own->suites[suite].name);
}

void ts_find_counterparts(const ts_diff_request *request, ts_buffer *found, ts_buffer *notes,
                          ts_arena *arena) {
    search with = {request, {0}, found, notes, arena};
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        with.configs[side] = json_loads(request->runs[side]->manifest->config, 0, NULL);
    }
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        const ts_run_file *run = request->runs[side];
        for (int s = 0; s < run->manifest->suite_count; s++) {
            int suites[2] = {s, counterpart_of(&with, side, s)};
            if (!ts_run_file_selects(run, s)) {
                continue;
            }
            if (suites[1] < 0) {
                NOTE(&with, "Only %s has the suite %s.", run->path, run->manifest->suites[s].name);
            } else if (side == TS_OLD && draw_alike(&with, suites)) {
                match_kernels(&with, suites);
            }
        }
    }
    json_decref(with.configs[TS_OLD]);
    json_decref(with.configs[TS_NEW]);
}
