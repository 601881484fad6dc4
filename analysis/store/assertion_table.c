#include "analysis/store/assertion_table.h"

#include "core/hash.h"
#include "core/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOTS = 64
};

ts_manifest ts_pytest_manifest(const char *config) {
    return (ts_manifest){
        .tool_version = TS_VERSION, .config = config, .device = "any", .is_pytest = true};
}

int ts_pytest_device(ts_manifest *manifest, const char *name, int64_t cases, ts_arena *arena) {
    static const char *outputs[] = {"value"};
    int row = ts_name_find(TS_NAMES(manifest->suites, manifest->suite_count), name);
    if (row < 0) {
        row = manifest->suite_count++;
        ts_suite_info *grown = TS_TAKE(arena, ts_suite_info, manifest->suite_count);
        for (int i = 0; i < row; i++) {
            grown[i] = manifest->suites[i];
        }
        grown[row] = (ts_suite_info){.name = ts_valid_utf8(arena, name),
                                     .op = "pytest",
                                     .kernels = manifest->assertions.ids,
                                     .outputs = {1, outputs},
                                     .against = "expected",
                                     .is_pytest = true};
        manifest->suites = grown;
    }
    manifest->suites[row].cases = ts_max(manifest->suites[row].cases, cases);
    return row;
}

/* The slot that holds the id, or else the empty one where it belongs. */
static int *slot_of(const ts_assertion_table *table, const char *id) {
    uint64_t mask = (uint64_t)table->slot_count - 1;
    for (uint64_t at = ts_hash(id, strlen(id), 0);; at++) {
        int *slot = &table->slots[at & mask];
        if (*slot == 0 || strcmp(table->ids.items[*slot - 1], id) == 0) {
            return slot;
        }
    }
}

int ts_assertion_find(const ts_assertion_table *table, const char *id) {
    return table->slot_count > 0 ? *slot_of(table, id) - 1 : -1;
}

/* The arrays have room for half as many rows as there are slots. */
static void grow(ts_assertion_table *table, ts_arena *arena) {
    ts_assertion_table old = *table;
    table->slot_count = (int)ts_max(FIRST_SLOTS, 2 * (int64_t)old.slot_count);
    table->slots = TS_ZEROS(arena, int, table->slot_count);
    table->ids.items = TS_TAKE(arena, const char *, table->slot_count / 2);
    table->descriptions = TS_TAKE(arena, const char *, table->slot_count / 2);
    for (int i = 0; i < old.ids.count; i++) {
        table->ids.items[i] = old.ids.items[i];
        table->descriptions[i] = old.descriptions[i];
        *slot_of(table, old.ids.items[i]) = i + 1;
    }
}

bool ts_assertion_add(ts_manifest *manifest, const char *id, const char *description,
                      ts_arena *arena, ts_error *error) {
    ts_assertion_table *table = &manifest->assertions;
    if (ts_assertion_find(table, id) >= 0) {
        return true;
    }
    if (table->ids.count == TS_MANIFEST_MOST_ROWS) {
        return ts_fail(error, TS_BAD_INPUT,
                       "a run holds at most %s tests and assertions together; select fewer tests",
                       ts_show_count(TS_MANIFEST_MOST_ROWS).text);
    }
    if (2 * table->ids.count == table->slot_count) {
        grow(table, arena);
    }
    int row = table->ids.count++;
    table->ids.items[row] = ts_valid_utf8(arena, id);
    table->descriptions[row] = ts_valid_utf8(arena, description);
    *slot_of(table, id) = row + 1;
    for (int i = 0; i < manifest->suite_count; i++) {
        manifest->suites[i].kernels = table->ids;
    }
    return true;
}

bool ts_assertions_adopt(ts_manifest *ours, const ts_manifest *theirs, ts_arena *arena,
                         ts_error *error) {
    if (!ours->is_pytest || !theirs->is_pytest) {
        return true;
    }
    for (int i = 0; i < theirs->suite_count; i++) {
        ts_pytest_device(ours, theirs->suites[i].name, theirs->suites[i].cases, arena);
    }
    const ts_assertion_table *table = &theirs->assertions;
    bool fine = true;
    for (int i = 0; fine && i < table->ids.count; i++) {
        fine = ts_assertion_add(ours, table->ids.items[i], table->descriptions[i], arena, error);
    }
    return fine;
}

int ts_same_suite(const ts_manifest *ours, const ts_manifest *theirs, int suite) {
    return theirs->is_pytest
               ? ts_name_find(TS_NAMES(ours->suites, ours->suite_count), theirs->suites[suite].name)
               : suite;
}

static int compare_rows(const void *a, const void *b) {
    return ((const ts_result *)a)->kernel - ((const ts_result *)b)->kernel;
}

void ts_record_sort(ts_record *record) {
    if (record->result_count == 0) {
        return;
    }
    qsort(record->results, (size_t)record->result_count, sizeof(ts_result), compare_rows);
    int last = 0;
    for (int i = 1; i < record->result_count; i++) {
        last += record->results[i].kernel != record->results[last].kernel;
        if (last < i) {
            record->results[last] = record->results[i];
        }
    }
    record->result_count = last + 1;
}

ts_record ts_record_renumbered(const ts_record *record, const ts_manifest *theirs,
                               const ts_manifest *ours, ts_arena *arena) {
    ts_record copy = *record;
    copy.suite = ts_same_suite(ours, theirs, record->suite);
    copy.results = TS_TAKE(arena, ts_result, record->result_count);
    for (int i = 0; i < record->result_count; i++) {
        copy.results[i] = record->results[i];
        const char *id = theirs->assertions.ids.items[record->results[i].kernel];
        copy.results[i].kernel = ts_assertion_find(&ours->assertions, id);
    }
    ts_record_sort(&copy);
    return copy;
}

static void print_words(const json_t *list, const char *before, ts_arena *arena, ts_buffer *line) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = json_string_value(json_array_get(list, i));
        ts_buffer_print(line, " %s%s", before, ts_shell_word(arena, word ? word : ""));
    }
}

const char *ts_pytest_arguments(const ts_manifest *manifest, ts_arena *arena) {
    json_t *config = json_loads(manifest->config, 0, NULL);
    const char *seed = ts_json_text_at(config, "seed");
    ts_buffer line = {0};
    if (seed && strcmp(seed, "0") != 0) {
        ts_buffer_print(&line, " --seed %s", ts_shell_word(arena, seed));
    }
    print_words(json_object_get(config, "helpers"), "--helper ", arena, &line);
    ts_buffer_print(&line, " --");
    print_words(json_object_get(config, "arguments"), "", arena, &line);
    json_decref(config);
    return (const char *)ts_buffer_finish(&line, arena) + 1; /* past the first space */
}

const char *ts_command_of_run(const ts_manifest *manifest, ts_arena *arena) {
    return manifest->is_pytest ? ts_arena_format(arena, "`tolsweep pytest %s`",
                                                 ts_pytest_arguments(manifest, arena))
                               : "a config";
}
