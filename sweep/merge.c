#include "sweep/merge.h"

#include "analysis/store/assertion_table.h"
#include "analysis/store/run_file.h"
#include "analysis/store/same_run.h"
#include "core/kernel_name.h"
#include "core/system.h"
#include "sweep/identity.h"
#include "sweep/importer.h"

typedef struct merging {
    char *const *paths;
    int count;
    ts_arena *arena;
    ts_config config; /* the first run's, with the most cases that any asks for */
    ts_device device;
    ts_manifest *manifests; /* of each run */
    ts_output output;
    int64_t imported;
} merging;

static bool read_manifest(merging *m, int which, ts_error *error) {
    ts_run_file run;
    bool fine = ts_run_file_open(m->paths[which], (ts_selection){0}, m->arena, &run, error) &&
                ts_manifest_read(ts_manifest_write(run.manifest, m->arena), m->arena,
                                 &m->manifests[which], error);
    if (fine) {
        const char *file = run.journal ? ts_journal_path(run.path, m->arena) : run.path;
        m->manifests[which].unlisted_at = ts_unlisted_at(run.manifest, file);
    }
    ts_run_file_close(&run);
    return fine;
}

static bool check_kinship(merging *m, int which, ts_error *error) {
    const ts_manifest *manifest = &m->manifests[which];
    if (manifest->is_pytest || m->manifests[0].is_pytest) {
        return ts_manifest_has_same_config(manifest, &m->manifests[0]) ||
               ts_fail(error, TS_BAD_INPUT, "%s is a run of %s, and %s of %s", m->paths[0],
                       ts_command_of_run(&m->manifests[0], m->arena), m->paths[which],
                       ts_command_of_run(manifest, m->arena));
    }
    ts_config theirs;
    if (!ts_config_of_run(manifest, m->paths[which], m->arena, &theirs, error)) {
        return false;
    }
    if (which == 0) {
        m->config = theirs;
        m->device = strcmp(manifest->device, ts_device_names[TS_CUDA]) == 0 ? TS_CUDA : TS_CPU;
    }
    for (int i = 0; i < ts_min(theirs.suite_count, m->config.suite_count); i++) {
        int64_t most = ts_max(theirs.suites[i].cases, m->config.suites[i].cases);
        theirs.suites[i].cases = m->config.suites[i].cases = most;
    }
    const char *difference = ts_run_difference(&m->config, ts_device_names[m->device], &theirs,
                                               manifest->device, m->arena);
    return !difference || ts_fail(error, TS_BAD_INPUT, "%s is no run of %s's config: %s",
                                  m->paths[which], m->paths[0], difference);
}

static bool import_run(merging *m, int which, ts_error *error) {
    ts_run_file run;
    bool fine = ts_run_file_open(m->paths[which], (ts_selection){0}, m->arena, &run, error) &&
                ts_output_add_assertions(&m->output, run.manifest, error);
    if (fine) {
        ts_importer importer = ts_import_start(&m->output, run.manifest);
        fine = ts_import_finish(
            &importer, ts_run_file_walk(&run, TS_ALL_PARTS, ts_import_record, &importer, error),
            error);
    }
    for (int i = 0; fine && i < run.manifest->suite_count; i++) {
        bool has_trial_0 = run.manifest->is_pytest && run.coverage[i].unbroken > 0;
        m->imported += run.coverage[i].held - has_trial_0;
    }
    ts_run_file_close(&run);
    return fine;
}

/* Every shard of a run of pytest has trial 0, which is no sample, so that is never counted. */
static int64_t cases_in(const merging *m, const ts_buffer *spans) {
    int64_t cases = 0;
    for (int64_t i = 0; i < TS_LENGTH(spans, ts_span); i++) {
        const ts_span *span = &TS_ITEMS(spans, ts_span)[i];
        cases += span->count - (m->output.manifest.is_pytest && span->first == 0);
    }
    return cases;
}

static void find_gaps(const merging *m, const ts_buffer *held, ts_merged *merged) {
    const ts_span *spans = TS_ITEMS(held, ts_span);
    ts_buffer gaps = {0};
    int64_t at = 0;
    const ts_manifest *whole = &m->output.manifest;
    for (int suite = 0; suite < whole->suite_count; suite++) {
        int64_t next = 0;
        for (; at < TS_LENGTH(held, ts_span) && spans[at].suite == suite; at++) {
            if (spans[at].first > next) {
                *TS_PUSH(&gaps, ts_span) = (ts_span){suite, 0, next, spans[at].first - next};
            }
            next = spans[at].first + spans[at].count;
        }
        if (next < whole->suites[suite].cases) {
            *TS_PUSH(&gaps, ts_span) = (ts_span){suite, 0, next, whole->suites[suite].cases - next};
        }
    }
    merged->gap_count = TS_LENGTH(&gaps, ts_span);
    merged->gaps = ts_buffer_finish(&gaps, m->arena);
}

/* Each run is held against all the earlier ones at once, since a job array can have thousands. */
static bool check_same_code(const merging *m, ts_error *error) {
    ts_manifest earlier = m->manifests[0];
    earlier.code = (ts_code_list){0};
    for (int i = 0; i < m->count; i++) {
        const char *changes = ts_changes_between(&earlier, &m->manifests[i], m->arena);
        if (changes) {
            return ts_fail(error, TS_BAD_INPUT,
                           "%s is of other code than the runs before it: %s. Sweep the older ones "
                           "again, with --replace-stale. If the kernels compute the same, add "
                           "--mix-builds",
                           m->paths[i], changes);
        }
        ts_code_add_all(&earlier.code, &m->manifests[i].code, m->arena);
    }
    for (int i = 0; i < m->count; i++) {
        const char *newer =
            ts_code_newer_than_results(&m->manifests[i], &earlier.code, m->config.folder, m->arena);
        if (newer) {
            return ts_fail(error, TS_BAD_INPUT,
                           "%s may hold results of other code: %s. Sweep it again. If the kernels "
                           "compute the same, add --mix-builds",
                           m->paths[i], newer);
        }
    }
    return true;
}

static bool is_also_an_input(const merging *m) {
    bool found = false;
    for (int i = 0; i < m->count; i++) {
        found |= ts_same_file(m->paths[i], m->output.path) ||
                 ts_same_file(ts_journal_path(m->paths[i], m->arena),
                              ts_journal_path(m->output.path, m->arena));
    }
    return found;
}

static bool check_output(merging *m, const ts_stale_policy *policy, ts_error *error) {
    for (int i = 0; !policy->mixes_builds && i < m->count; i++) {
        ts_output_note_changes(&m->output, ts_code_newer_than_results(&m->output.manifest,
                                                                      &m->manifests[i].code,
                                                                      m->config.folder, m->arena));
        ts_output_note_changes(&m->output,
                               ts_changes_between(&m->output.manifest, &m->manifests[i], m->arena));
    }
    if (m->output.stale && is_also_an_input(m)) {
        return ts_fail(error, TS_BAD_INPUT, "%s Choose another output", m->output.stale);
    }
    return ts_output_settle_stale(&m->output, policy, error);
}

/* Every origin goes into the manifest before any batch that names it. */
static bool gather_origins(merging *m, ts_error *error) {
    for (int i = 0; i < m->count; i++) {
        const ts_manifest *theirs = &m->manifests[i];
        if (!ts_manifest_check_records(theirs, &m->output.manifest, error) ||
            !ts_output_add_origins(&m->output, theirs, error)) {
            return ts_fail_in(error, "%s", m->paths[i]);
        }
        ts_output_note_unlisted(&m->output, m->manifests[i].unlisted_at);
    }
    return true;
}

static bool join(merging *m, ts_merged *merged, ts_error *error) {
    if (!ts_output_begin(&m->output, error)) {
        return false;
    }
    ts_buffer held = {0};
    ts_journal_spans(m->output.journal, &held);
    m->imported = cases_in(m, &held);
    bool fine = true;
    for (int i = 0; fine && i < m->count; i++) {
        fine = import_run(m, i, error);
    }
    ts_buffer_clear(&held);
    ts_journal_spans(m->output.journal, &held);
    merged->cases = cases_in(m, &held);
    merged->duplicates = m->imported - merged->cases;
    find_gaps(m, &held, merged);
    ts_buffer_free(&held);
    ts_totals totals = {0};
    fine = fine && ts_output_export(&m->output, &totals, error);
    merged->conflicts = totals.conflicts;
    return fine;
}

static bool open_output(merging *m, const char *path, ts_error *error) {
    const ts_manifest *first = &m->manifests[0];
    if (first->is_pytest) {
        return ts_output_open(&m->output, path, NULL, ts_pytest_manifest(first->config), m->arena,
                              error);
    }
    return ts_output_open(&m->output, path, &m->config,
                          ts_config_manifest(&m->config, m->device, m->arena), m->arena, error);
}

bool ts_merge(char *const *paths, int count, const char *output, const ts_stale_policy *policy,
              ts_arena *arena, ts_merged *merged, ts_error *error) {
    merging m = {paths, count, arena, .manifests = TS_TAKE(arena, ts_manifest, count)};
    for (int i = 0; i < count; i++) {
        if (!read_manifest(&m, i, error) || !check_kinship(&m, i, error)) {
            return false;
        }
    }
    *merged = (ts_merged){0};
    bool fine = (policy->mixes_builds || check_same_code(&m, error)) &&
                open_output(&m, output, error) && check_output(&m, policy, error) &&
                gather_origins(&m, error) && join(&m, merged, error);
    merged->suites = m.output.manifest.suites;
    merged->pytest_arguments =
        m.manifests[0].is_pytest ? ts_pytest_arguments(&m.manifests[0], arena) : NULL;
    ts_output_close(&m.output);
    return fine;
}
