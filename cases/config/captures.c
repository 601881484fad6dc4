#include "cases/config/captures.h"

#include "cases/capture_text.h"
#include "cases/config/draw.h"
#include "cases/make/captured.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MOST_CAPTURES = 8192 /* in a suite: written out, they then fit a config's own limit */
};

typedef struct listing {
    const ts_suite_reader *r;
    ts_buffer calls;  /* of ts_captured_call */
    ts_buffer values; /* a hash for each, of the values that the suite takes from it */
    ts_arena scratch;
} listing;

static const char *full_path(const ts_suite_reader *r, const char *name) {
    return name[0] == '/' ? name : ts_arena_format(r->arena, "%s/%s", r->config->folder, name);
}

static bool is_known(const listing *list, uint64_t values) {
    bool found = false;
    for (int64_t i = 0; !found && i < TS_LENGTH(&list->values, uint64_t); i++) {
        found = TS_ITEMS(&list->values, uint64_t)[i] == values;
    }
    return found;
}

/* The same values twice are no new evidence, so a repeat is dropped. */
static bool add_call(listing *list, const char *name, uint64_t hash, const char *text,
                     uint64_t values) {
    const ts_suite_reader *r = list->r;
    ts_captured_call call = {name};
    ts_capture *capture = &call.recipe.capture;
    const char *path = full_path(r, name);
    if (is_known(list, values)) {
        return true;
    }
    if (!ts_case_parse(text, &r->config->ops, &call.recipe, r->error)) {
        return false;
    }
    if (call.recipe.spec.op != r->suite->kernel_set.op) {
        return ts_fail(r->error, TS_BAD_INPUT, "capture %s is of another op", path);
    }
    if (ts_problem_spec_bytes(&call.recipe.spec) > (double)r->suite->max_case_bytes) {
        return ts_fail(r->error, TS_BAD_INPUT, "capture %s is past max_case_bytes; raise that",
                       path);
    }
    if ((size_t)snprintf(capture->path, sizeof capture->path, "%s", path) >= sizeof capture->path) {
        return ts_fail(r->error, TS_BAD_INPUT, "the path of capture %.600s is over %zu bytes", path,
                       sizeof capture->path - 1);
    }
    capture->hash = hash;
    *TS_PUSH(&list->values, uint64_t) = values;
    *TS_PUSH(&list->calls, ts_captured_call) = call;
    return TS_LENGTH(&list->values, uint64_t) <= MOST_CAPTURES ||
           ts_fail(r->error, TS_BAD_INPUT, "a suite has at most %d captures", MOST_CAPTURES);
}

/* A suite that takes no values takes only shapes, and then each call counts. */
static uint64_t hash_of_taken(const ts_suite *suite, const ts_case_file *file) {
    ts_instance taken = file->instance;
    bool any = false;
    for (int i = 0; i < ts_op_input_count(suite->kernel_set.op); i++) {
        ts_tensor *input = &taken.problem.inputs[i];
        input->present = input->present && ts_suite_leaves_to_capture(suite, i);
        any = any || input->present;
    }
    return ts_instance_hash(any ? &taken : &file->instance);
}

static bool add_file(listing *list, const char *name) {
    const ts_suite_reader *r = list->r;
    ts_case_file file;
    ts_arena_clear(&list->scratch);
    if (!ts_capture_read(full_path(r, name), r->suite->kernel_set.op, &list->scratch, &file,
                         r->error)) {
        return false;
    }
    ts_case recipe = ts_capture_recipe(&file);
    return add_call(list, name, ts_capture_hash(&file), ts_case_text(&recipe, &list->scratch),
                    hash_of_taken(r->suite, &file));
}

static int is_case_file(const struct dirent *entry) {
    static const char *const endings[] = {".safetensors", ".npz", ".pt"};
    const char *ending = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && ending && ts_name_find(TS_ALL_NAMES(endings), ending) >= 0;
}

/* Not by the locale's order, which would make the cases depend on the host. */
static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_folder(listing *list, const char *name) {
    const ts_suite_reader *r = list->r;
    const char *path = full_path(r, name);
    struct dirent **entries;
    int count = scandir(path, &entries, is_case_file, by_bytes);
    if (count < 0) {
        return ts_fail_errno(r->error, TS_BAD_INPUT, "cannot read the captures in %s", path);
    }
    const char *joint = name[strlen(name) - 1] == '/' ? "" : "/";
    bool fine = count > 0 || ts_fail(r->error, TS_BAD_INPUT, "%s holds no case file", path);
    for (int i = 0; i < count; i++) {
        fine = fine &&
               add_file(list, ts_arena_format(r->arena, "%s%s%s", name, joint, entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return fine;
}

static bool add_item(listing *list, const ts_node *item) {
    if (item->kind == TS_NODE_TEXT && item->text[0]) {
        struct stat facts;
        bool is_folder =
            stat(full_path(list->r, item->text), &facts) == 0 && S_ISDIR(facts.st_mode);
        return is_folder ? add_folder(list, item->text) : add_file(list, item->text);
    }
    const ts_node *file = ts_node_get(item, "file");
    const ts_node *hash = ts_node_get(item, "hash");
    const ts_node *text = ts_node_get(item, "case");
    uint64_t value;
    if (!file || !hash || !text || !ts_capture_hash_parse(hash->text, &value)) {
        return ts_fail(list->r->error, TS_BAD_INPUT,
                       "expected the path of a case file or a folder");
    }
    return add_call(list, file->text, value, text->text, value);
}

static bool read_files(const ts_suite_reader *r, const ts_node *files) {
    ts_suite *suite = r->suite;
    listing list = {r};
    bool fine = ts_expect_choices(files, "captures", r->error);
    for (int i = 0; fine && i < ts_node_count(files); i++) {
        const ts_node *item = ts_node_item(files, i);
        fine = add_item(&list, item) || ts_fail_at(r->error, item);
    }
    suite->capture_count = (int)TS_LENGTH(&list.calls, ts_captured_call);
    suite->captures = ts_buffer_finish(&list.calls, r->arena);
    ts_buffer_free(&list.values);
    ts_arena_free(&list.scratch);
    ts_suite_set_cases(suite, suite->cases);
    return fine;
}

bool ts_read_captures(const ts_suite_reader *r, const ts_node *node) {
    const ts_node *files = node->kind == TS_NODE_MAP ? ts_node_get(node, "files") : node;
    const ts_node *about = ts_node_get(node, "about");
    if (!files || (node->kind == TS_NODE_MAP && node->count != (about ? 2 : 1))) {
        return ts_node_fail(r->error, node,
                            "captures is a path, a list of them, or {files: PATH, about: TEXT}");
    }
    if (r->suite->shape_count > 0) {
        return ts_node_fail(r->error, node, "captures have their own shapes; remove `shape`");
    }
    r->suite->captures_about = about ? about->text : NULL;
    return (!about || ts_node_expect_text(about, "about", r->error)) && read_files(r, files);
}

bool ts_check_captured_inputs(const ts_suite *suite, ts_error *error) {
    for (int i = -1; i < TS_MAX_INPUTS; i++) {
        const ts_input_space *space = i < 0 ? &suite->all_inputs : &suite->inputs[i];
        for (int j = 0; j < space->count; j++) {
            if (space->items[j].fill.dist != TS_CAPTURED) {
                continue;
            }
            if (suite->capture_count == 0) {
                return ts_fail(error, TS_BAD_INPUT, "an input is `captured`; add `captures: PATH`");
            }
            if (space->count > 1) {
                return ts_fail(error, TS_BAD_INPUT,
                               "`captured` cannot be one of several choices; use two suites");
            }
        }
    }
    return true;
}

json_t *ts_captures_json(const ts_suite *suite, ts_arena *arena) {
    if (suite->capture_count == 0) {
        return NULL;
    }
    json_t *files = json_array();
    for (int i = 0; i < suite->capture_count; i++) {
        const ts_captured_call *call = &suite->captures[i];
        ts_case bare = call->recipe;
        bare.capture = (ts_capture){0};
        json_array_append_new(files,
                              json_pack("{so so so}", "file", ts_json_text(call->name), "hash",
                                        json_sprintf("%016" PRIx64, call->recipe.capture.hash),
                                        "case", ts_json_text(ts_case_text(&bare, arena))));
    }
    json_t *about = suite->captures_about ? ts_json_text(suite->captures_about) : NULL;
    return json_pack("{so so*}", "files", files, "about", about);
}

static const ts_captured_call *call_named(const ts_suite *suite, const char *name) {
    int row = ts_name_find(TS_NAMES(suite->captures, suite->capture_count), name);
    return row < 0 ? NULL : &suite->captures[row];
}

const char *ts_captures_difference(const ts_suite *earlier, const ts_suite *now, ts_arena *arena) {
    for (int i = 0; i < earlier->capture_count; i++) {
        const ts_captured_call *was = &earlier->captures[i];
        const ts_captured_call *is = call_named(now, was->name);
        if (!is || is->recipe.capture.hash != was->recipe.capture.hash) {
            return ts_arena_format(arena, "capture %s %s since the run began", was->name,
                                   is ? "has changed" : "has gone");
        }
    }
    for (int i = 0; i < now->capture_count; i++) {
        if (!call_named(earlier, now->captures[i].name)) {
            return ts_arena_format(arena, "capture %s is new", now->captures[i].name);
        }
    }
    return NULL;
}
