#include "sweep/run_writer.h"

#include "analysis/store/assertion_table.h"
#include "analysis/store/same_run.h"
#include "analysis/summary/verdict_count.h"
#include "core/framed_log.h"
#include "core/output_file.h"
#include "sweep/identity.h"
#include "sweep/importer.h"

#include <sys/stat.h>

bool ts_config_of_run(const ts_manifest *manifest, const char *name, ts_arena *arena,
                      ts_config *config, ts_error *error) {
    return ts_config_parse(ts_arena_format(arena, "the config in %s", name), manifest->config,
                           strlen(manifest->config), arena, config, error);
}

const char *ts_run_difference(const ts_config *earlier, const char *earlier_device,
                              const ts_config *now, const char *device, ts_arena *arena) {
    if (strcmp(earlier_device, device) != 0) {
        return ts_arena_format(arena, "the device was %s, and is now %s", earlier_device, device);
    }
    return ts_config_difference(earlier, now, arena);
}

void ts_output_note_unlisted(ts_output *output, double at) {
    double *earliest = &output->manifest.unlisted_at;
    *earliest = at > 0 && (*earliest == 0 || at < *earliest) ? at : *earliest;
}

static bool compare_configs(ts_output *output, const char *file, const ts_manifest *earlier,
                            ts_error *error) {
    ts_arena *arena = output->arena;
    const ts_config *config = output->config;
    ts_config before;
    if (!ts_config_of_run(earlier, file, arena, &before, error)) {
        return false;
    }
    /* Asking for fewer cases makes nothing stale, so it must never discard the others. */
    for (int i = 0; i < ts_min(before.suite_count, config->suite_count); i++) {
        if (before.suites[i].cases > config->suites[i].cases) {
            output->larger = ts_arena_format(arena, "%s is a run of %s of \"%s\"", file,
                                             ts_show_counted(before.suites[i].cases, "case").text,
                                             before.suites[i].name);
            before.suites[i].cases = config->suites[i].cases;
        }
    }
    const char *difference =
        ts_run_difference(&before, earlier->device, config, output->manifest.device, arena);
    if (difference && !output->stale) {
        output->stale =
            ts_arena_format(arena, "%s holds a run of another config: %s.", file, difference);
    }
    ts_output_note_unlisted(output, ts_unlisted_at(earlier, file));
    return true;
}

/* Fails if the earlier run cannot be told to be the same or another. */
static bool compare_with_earlier(ts_output *output, const char *file, const ts_manifest *earlier,
                                 ts_error *error) {
    if (output->config && !earlier->is_pytest) {
        if (!compare_configs(output, file, earlier, error)) {
            return false;
        }
    } else if (!output->stale && !ts_manifest_has_same_config(&output->manifest, earlier)) {
        output->stale = ts_arena_format(output->arena, "%s holds a run of %s.", file,
                                        ts_command_of_run(earlier, output->arena));
    }
    return output->stale || ts_manifest_check_records(earlier, &output->manifest, error) ||
           ts_fail_in(error, "%s", file);
}

static ts_words copy_words(const ts_words *words, ts_arena *arena) {
    ts_words copy = {words->count, TS_TAKE(arena, const char *, words->count)};
    for (int i = 0; i < words->count; i++) {
        copy.items[i] = ts_valid_utf8(arena, words->items[i]);
    }
    return copy;
}

static int add_origin(ts_output *output, const ts_origin *origin) {
    ts_manifest *manifest = &output->manifest;
    ts_arena *arena = output->arena;
    int count = manifest->origin_count;
    /* The array has room up to the next power of two. */
    if ((count & (count - 1)) == 0) {
        ts_origin *grown = TS_TAKE(arena, ts_origin, ts_max(2 * (int64_t)count, 1));
        for (int i = 0; i < count; i++) {
            grown[i] = manifest->origins[i];
        }
        manifest->origins = grown;
    }
    manifest->origins[count] =
        (ts_origin){ts_valid_utf8(arena, origin->host), ts_valid_utf8(arena, origin->device),
                    ts_valid_utf8(arena, origin->details), copy_words(&origin->kernels, arena),
                    copy_words(&origin->versions, arena)};
    return manifest->origin_count++;
}

int ts_output_origin(ts_output *output, const ts_origin *origin) {
    for (int i = 0; i < output->manifest.origin_count; i++) {
        const ts_origin *known = &output->manifest.origins[i];
        if (strcmp(known->host, origin->host) == 0 && strcmp(known->device, origin->device) == 0 &&
            strcmp(known->details, origin->details) == 0 &&
            ts_words_equal(known->kernels, origin->kernels) &&
            ts_words_equal(known->versions, origin->versions)) {
            return i;
        }
    }
    return add_origin(output, origin);
}

bool ts_output_add_origins(ts_output *output, const ts_manifest *theirs, ts_error *error) {
    for (int i = 0; i < theirs->origin_count; i++) {
        ts_output_origin(output, &theirs->origins[i]);
    }
    ts_code_add_all(&output->manifest.code, &theirs->code, output->arena);
    return ts_assertions_adopt(&output->manifest, theirs, output->arena, error);
}

bool ts_output_add_assertions(ts_output *output, const ts_manifest *theirs, ts_error *error) {
    ts_manifest *ours = &output->manifest;
    int known = ours->suite_count + ours->assertions.ids.count;
    return ts_assertions_adopt(ours, theirs, output->arena, error) &&
           (ours->suite_count + ours->assertions.ids.count == known ||
            ts_journal_put_manifest(output->journal, ours, error));
}

static bool holds_every_case(const ts_output *output, const ts_store_reader *run) {
    bool every = true;
    for (int i = 0; i < output->manifest.suite_count; i++) {
        every = every && ts_store_case_count(run, i) == output->manifest.suites[i].cases;
    }
    return every;
}

static bool count_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    ts_totals *totals = context;
    totals->cases++;
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        totals->verdicts[ts_answer_worst(answer)->verdict]++;
    }
    return true;
}

/* Even beside a journal, run.h5 may hold more: it can have been copied from elsewhere. */
static bool load_stored_run(ts_output *output, ts_error *error) {
    ts_store_reader *run = ts_store_open(output->path, error);
    if (!run) {
        return ts_fail_in(error, "the output exists, and will not be overwritten");
    }
    bool fine = compare_with_earlier(output, output->path, ts_store_manifest(run), error);
    const ts_manifest *journalled = ts_journal_manifest(output->journal);
    if (fine && journalled && !output->stale &&
        !ts_manifest_continues(journalled, ts_store_manifest(run))) {
        output->stale = ts_arena_format(output->arena, "%s and its journal are of different code.",
                                        output->path);
    }
    if (fine && !output->stale) {
        fine = ts_output_add_origins(output, ts_store_manifest(run), error);
        output->finished = fine && !journalled && holds_every_case(output, run);
        fine = fine && (!output->finished ||
                        ts_store_walk_parts(run, 0, count_record, &output->totals, error));
    }
    output->stored = run;
    return fine;
}

bool ts_output_open(ts_output *output, const char *path, const ts_config *config, ts_manifest fresh,
                    ts_arena *arena, ts_error *error) {
    *output = (ts_output){path, arena, config, fresh, .manifest = fresh};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return ts_fail(error, TS_BAD_INPUT, "the output %s is not a file; name one, such as run.h5",
                       path);
    }
    output->journal = ts_journal_lock(path, TS_LOCK_PATIENCE_SECONDS, error);
    if (!output->journal) {
        return false;
    }
    const ts_manifest *earlier = ts_journal_manifest(output->journal);
    if (!earlier) {
        ts_journal_clear(output->journal);
    } else if (!compare_with_earlier(output, ts_journal_path(path, arena), earlier, error) ||
               (!output->stale && !ts_assertions_adopt(&output->manifest, earlier, arena, error))) {
        return false;
    }
    for (int i = 0; earlier && i < earlier->origin_count; i++) {
        add_origin(output, &earlier->origins[i]);
    }
    if (earlier) {
        ts_code_add_all(&output->manifest.code, &earlier->code, arena);
    }
    /* An empty file is only a name that someone reserved. */
    return stat(path, &status) != 0 || status.st_size == 0 || load_stored_run(output, error);
}

void ts_output_note_changes(ts_output *output, const char *changes) {
    if (changes && !output->stale) {
        output->stale =
            ts_arena_format(output->arena,
                            "%s holds results of other code: %s. If the kernels compute "
                            "the same, add --mix-builds.",
                            output->path, changes);
    }
}

static void close_stored(ts_output *output) {
    if (output->stored) {
        ts_store_close(output->stored);
        output->stored = NULL;
    }
}

/* run.h5 becomes an empty file, so that the new run has its mode and its link. */
static bool discard(ts_output *output, ts_error *error) {
    bool has_file = output->stored != NULL;
    close_stored(output);
    *output = (ts_output){output->path,  output->arena,   output->config,
                          output->fresh, output->journal, .manifest = output->fresh};
    return (!has_file || ts_write_file(output->path, "", 0, error)) &&
           ts_journal_discard(output->journal, error);
}

bool ts_output_settle_stale(ts_output *output, const ts_stale_policy *policy, ts_error *error) {
    if (!output->stale) {
        return !output->larger ||
               ts_fail(error, TS_BAD_INPUT,
                       "%s, and cannot shrink. Ask for at least as many, or choose another output",
                       output->larger);
    }
    return policy->replaces ? discard(output, error)
                            : ts_fail_stale(output->stale, policy->afresh, error);
}

bool ts_output_add_code(ts_output *output, const ts_code_list *code, ts_error *error) {
    int known = output->manifest.code.count;
    ts_code_add_all(&output->manifest.code, code, output->arena);
    return output->manifest.code.count == known ||
           ts_journal_put_manifest(output->journal, &output->manifest, error);
}

bool ts_output_begin(ts_output *output, ts_error *error) {
    ts_journal *journal = output->journal;
    /* A journal that is already the truth learns the origins before any batch names them. In one
     * that is not, what was imported must be on the disk before a manifest says that it is. */
    bool is_truth = ts_journal_manifest(journal) != NULL;
    bool fine = (!is_truth || ts_journal_put_manifest(journal, &output->manifest, error)) &&
                (!output->stored || ts_import_missing(output, output->stored, error)) &&
                ts_journal_sync(journal, error) &&
                (is_truth || ts_journal_put_manifest(journal, &output->manifest, error));
    close_stored(output);
    return fine;
}

typedef struct exporting {
    ts_store_writer *writer;
    ts_totals *totals;
} exporting;

static bool export_record(void *context, const ts_record *record, ts_error *error) {
    exporting *e = context;
    return count_record(e->totals, record, error) && ts_store_append(e->writer, record, error);
}

bool ts_output_export(ts_output *output, ts_totals *totals, ts_error *error) {
    *totals = (ts_totals){0};
    exporting e = {ts_store_create(output->path, &output->manifest, error), totals};
    if (!e.writer) {
        return false;
    }
    if (!ts_journal_walk(output->journal, export_record, &e, error)) {
        ts_store_abandon(e.writer);
        return false;
    }
    if (!ts_store_commit(e.writer, error)) {
        return false;
    }
    totals->conflicts = ts_journal_conflicts(output->journal);
    ts_journal_remove(output->journal);
    ts_journal_close(output->journal);
    output->journal = NULL;
    return true;
}

/* A suite that fails before its first result is about to be changed, and would then be refused. */
static bool is_worth_keeping(ts_journal *journal) {
    const ts_manifest *manifest = ts_journal_manifest(journal);
    if (!manifest || !manifest->is_pytest) {
        return manifest != NULL;
    }
    ts_buffer held = {0};
    ts_journal_spans(journal, &held);
    bool holds_any = held.size > 0;
    ts_buffer_free(&held);
    return holds_any;
}

void ts_output_close(ts_output *output) {
    close_stored(output);
    if (output->journal && !is_worth_keeping(output->journal)) {
        ts_journal_remove(output->journal);
    }
    ts_journal_close(output->journal);
    output->journal = NULL;
}
