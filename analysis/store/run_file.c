#include "analysis/store/run_file.h"

#include "analysis/store/assertion_table.h"
#include "analysis/store/same_run.h"
#include "core/system.h"
#include "core/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool select_kernel(ts_run_file *run, const char *name, ts_arena *arena, ts_error *error) {
    const ts_manifest *manifest = run->manifest;
    ts_buffer known = {0};
    bool found = !name;
    run->kernel = TS_TAKE(arena, int, manifest->suite_count);
    for (int s = 0; s < manifest->suite_count; s++) {
        ts_words kernels = manifest->suites[s].kernels;
        int row = name ? ts_name_find(TS_WORD_NAMES(kernels), name) : -1;
        run->kernel[s] = name && row < 0 ? kernels.count : row;
        if (run->suite < 0 || run->suite == s) {
            found |= row >= 0;
            ts_buffer_append(&known, kernels.items, (size_t)kernels.count * sizeof(char *));
        }
    }
    if (!found) {
        ts_error_set_unknown(
            error, "kernel", name,
            TS_NAMES(TS_ITEMS(&known, const char *), (int)TS_LENGTH(&known, const char *)));
    }
    ts_buffer_free(&known);
    return found;
}

static bool apply_selection(ts_run_file *run, ts_selection selection, ts_arena *arena,
                            ts_error *error) {
    ts_names suites = TS_NAMES(run->manifest->suites, run->manifest->suite_count);
    run->suite = selection.suite ? ts_name_find(suites, selection.suite) : -1;
    if (selection.suite && run->suite < 0) {
        return ts_fail_unknown(error, "suite", selection.suite, suites);
    }
    ts_dtype dtype;
    if (selection.dtype && !ts_dtype_parse(selection.dtype, &dtype, error)) {
        return false;
    }
    run->dtype = selection.dtype ? (int)dtype : -1;
    return select_kernel(run, selection.kernel, arena, error);
}

/* A sweep copies run.h5 into its journal before it adds to it. So a journal that has fewer cases is
 * not that file's successor, even if it has the same config. */
static bool journal_continues(ts_journal *journal, const ts_store_reader *store) {
    const ts_manifest *stored = ts_store_manifest(store);
    const ts_manifest *journalled = ts_journal_manifest(journal);
    if (!ts_manifest_continues(journalled, stored)) {
        return false;
    }
    ts_buffer spans = {0};
    ts_journal_spans(journal, &spans);
    bool holds_as_many = true;
    for (int suite = 0; suite < stored->suite_count; suite++) {
        int row = ts_same_suite(journalled, stored, suite);
        int64_t held = 0;
        for (int64_t i = 0; i < TS_LENGTH(&spans, ts_span); i++) {
            const ts_span *span = &TS_ITEMS(&spans, ts_span)[i];
            held += span->suite == row ? span->count : 0;
        }
        holds_as_many &= held >= ts_store_case_count(store, suite);
    }
    ts_buffer_free(&spans);
    return holds_as_many;
}

/* A run may have been copied or moved over the name of one that was killed. */
static void choose_journal_or_store(ts_run_file *run, ts_arena *arena) {
    run->store = ts_store_open(run->path, &(ts_error){0});
    if (!run->store || journal_continues(run->journal, run->store)) {
        ts_store_close(run->store);
        run->store = NULL;
        run->manifest = ts_journal_manifest(run->journal);
        return;
    }
    ts_journal_close(run->journal);
    run->journal = NULL;
    run->manifest = ts_store_manifest(run->store);
    run->ignored_journal = ts_arena_format(
        arena,
        "%s does not continue %s, and was not read. Renamed to NAME.journal, it reads as NAME.",
        ts_journal_path(run->path, arena), run->path);
}

/* The journal is tried first: a sweep that finishes meanwhile writes run.h5 before it deletes it.
 */
static bool open_source(ts_run_file *run, ts_arena *arena, ts_error *error) {
    run->journal = ts_journal_open(run->path, error);
    if (!run->journal && access(ts_journal_path(run->path, arena), F_OK) == 0) {
        return false;
    }
    if (run->journal && ts_journal_manifest(run->journal)) {
        choose_journal_or_store(run, arena);
        return true;
    }
    if (run->journal) {
        ts_journal_close(run->journal);
        run->journal = NULL;
        if (access(run->path, F_OK) != 0) {
            return ts_fail(error, TS_TOO_LITTLE, "%s holds no cases yet; let its sweep go on",
                           run->path);
        }
    }
    run->store = ts_store_open(run->path, error);
    run->manifest = run->store ? ts_store_manifest(run->store) : NULL;
    return run->store != NULL;
}

bool ts_is_run_file(const char *path, ts_arena *arena) {
    static const char signature[] = "\x89HDF";
    char start[sizeof signature] = {0};
    struct stat facts;
    /* Looking into a pipe would use up its start. */
    int fd =
        stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        ts_read_all(fd, start, sizeof start - 1);
        close(fd);
    }
    return strcmp(start, signature) == 0 || access(ts_journal_path(path, arena), F_OK) == 0;
}

bool ts_run_file_open(const char *path, ts_selection selection, ts_arena *arena, ts_run_file *run,
                      ts_error *error) {
    *run = (ts_run_file){.path = path};
    if (!open_source(run, arena, error)) {
        return false;
    }
    run->coverage = TS_ZEROS(arena, ts_holding, run->manifest->suite_count);
    return apply_selection(run, selection, arena, error) || ts_fail_in(error, "%s", path);
}

void ts_run_file_close(ts_run_file *run) {
    if (run->journal) {
        ts_journal_close(run->journal);
    }
    ts_store_close(run->store);
    *run = (ts_run_file){0};
}

bool ts_run_file_selects(const ts_run_file *run, int suite) {
    return (run->suite < 0 || run->suite == suite) &&
           run->kernel[suite] < run->manifest->suites[suite].kernels.count;
}

typedef struct filter {
    ts_run_file *run;
    ts_record_visitor visit;
    void *context;
} filter;

static bool visit_if_selected(void *context, const ts_record *record, ts_error *error) {
    const filter *with = context;
    const ts_run_file *run = with->run;
    ts_holding *coverage = &run->coverage[record->suite];
    coverage->held++;
    coverage->unbroken += record->index == coverage->unbroken;
    if (!ts_run_file_selects(run, record->suite) ||
        (run->dtype >= 0 && run->dtype != (int)record->dtype)) {
        return true;
    }
    if (run->kernel[record->suite] < 0) {
        return with->visit(with->context, record, error);
    }
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        if (answer.kernel == run->kernel[record->suite]) {
            ts_record narrowed = *record;
            narrowed.results += answer.results - record->results;
            narrowed.result_count = answer.count;
            return with->visit(with->context, &narrowed, error);
        }
    }
    return true;
}

bool ts_run_file_walk(ts_run_file *run, unsigned parts, ts_record_visitor visit, void *context,
                      ts_error *error) {
    memset(run->coverage, 0, (size_t)run->manifest->suite_count * sizeof(ts_holding));
    filter with = {run, visit, context};
    return run->journal ? ts_journal_walk(run->journal, visit_if_selected, &with, error)
                        : ts_store_walk_parts(run->store, parts, visit_if_selected, &with, error);
}

void ts_run_file_fill(const ts_run_file *run, unsigned parts) {
    if (run->store) {
        ts_store_fill(run->store, parts); /* a journal's records come whole */
    }
}

const char *ts_run_file_gaps(const ts_run_file *run, ts_arena *arena) {
    ts_holding total = {0};
    double asked = 0;
    bool is_pytest = run->manifest->is_pytest; /* so its case 0 is no sample, and is not counted */
    for (int s = 0; s < run->manifest->suite_count; s++) {
        if (ts_run_file_selects(run, s)) {
            bool holds_trial_0 = is_pytest && run->coverage[s].unbroken > 0;
            total.held += run->coverage[s].held - holds_trial_0;
            total.unbroken += run->coverage[s].unbroken - holds_trial_0;
            asked += (double)run->manifest->suites[s].cases - is_pytest;
        }
    }
    if (!run->journal && (double)total.unbroken >= asked) {
        return NULL;
    }
    const char *noun = is_pytest ? "trial" : "case";
    ts_buffer text = {0};
    ts_buffer_print(&text, "This run is %s: it holds %s of %s.",
                    run->journal ? "in progress, or was stopped" : "unfinished",
                    ts_show_count(total.held).text,
                    ts_show_counted(asked < 0x1p62 ? (int64_t)asked : INT64_MAX, noun).text);
    if (run->journal && ts_journal_damage(run->journal) > 0) {
        ts_buffer_print(&text, " %s of its journal are damaged, and their %ss are missing.",
                        ts_show_bytes((double)ts_journal_damage(run->journal)).text, noun);
    }
    if (total.unbroken < total.held) {
        ts_buffer_print(&text,
                        " Only the %s before the first gap count toward a promise, since cheap "
                        "%ss finish first.",
                        ts_show_count(total.unbroken).text, noun);
    }
    ts_buffer_print(&text, " The same %s command finishes it; `tolsweep merge` joins shards.",
                    is_pytest ? "pytest" : "sweep");
    return ts_buffer_finish(&text, arena);
}

ts_words ts_manifest_devices(const ts_manifest *manifest, ts_arena *arena, int **device_of_origin) {
    ts_words devices = {.items = TS_TAKE(arena, const char *, manifest->origin_count)};
    *device_of_origin = TS_TAKE(arena, int, manifest->origin_count);
    for (int o = 0; o < manifest->origin_count; o++) {
        int row = ts_name_find(TS_WORD_NAMES(devices), manifest->origins[o].device);
        if (row < 0) {
            row = devices.count++;
            devices.items[row] = manifest->origins[o].device;
        }
        (*device_of_origin)[o] = row;
    }
    return devices;
}
