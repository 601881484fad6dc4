#include "fuzz/output_dir.h"

#include "cases/file/case_file.h"
#include "core/hash.h"
#include "core/output_file.h"
#include "core/system.h"
#include "fuzz/reproducer/script.h"
#include "runner/assess.h"
#include "runner/runner.h"
#include "sweep/identity.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_FILE "search.journal"
#define FINDINGS_FILE "findings.json"
#define STATE_FILE "search.state"

enum {
    STATE_VERSION = 3
};

/* The targets follow it, and then the findings. */
typedef struct state_head {
    uint64_t layout; /* of the structs, so that another build's are not misread */
    uint64_t checksum;
} state_head;

static uint64_t state_layout(void) {
    uint64_t sizes[] = {STATE_VERSION, sizeof(ts_target), sizeof(ts_finding), sizeof(ts_fuzz_case)};
    return ts_hash(sizes, sizeof sizes, 0);
}

static const char *path_in(ts_output_dir *folder, const char *name) {
    return ts_arena_format(&folder->arena, "%s/%s", folder->path, name);
}

const char *ts_kernel_version(const ts_output_dir *folder, const char *kernel) {
    const ts_words *kernels = &folder->origin->kernels;
    int row = ts_name_find(TS_NAMES(kernels->items, kernels->count), kernel);
    return row < 0 ? "" : folder->origin->versions.items[row];
}

static bool make_folders(char *path, ts_error *error) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST ||
           ts_fail_errno(error, TS_BAD_INPUT, "cannot make the folder %s", path);
}

static bool claim(ts_output_dir *folder, ts_error *error) {
    if (!make_folders(ts_arena_format(&folder->arena, "%s", folder->path), error)) {
        return false;
    }
    DIR *listing = opendir(folder->path);
    if (!listing) {
        return ts_fail_errno(error, TS_BAD_INPUT, "the output must be a folder: %s", folder->path);
    }
    const char *other = NULL;
    bool is_ours = false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        is_ours = is_ours || strcmp(entry->d_name, LOCK_FILE) == 0;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            other = ts_arena_format(&folder->arena, "%s", entry->d_name);
        }
    }
    closedir(listing);
    return is_ours || !other ||
           ts_fail(error, TS_BAD_INPUT,
                   "%s holds other work, such as %s, and will not be overwritten; choose a new or "
                   "an empty folder",
                   folder->path, other);
}

/* Returns false for a state that is damaged, or that another version of tolsweep wrote. */
static bool load_state(ts_output_dir *folder, ts_search_state *search_state) {
    size_t targets = (size_t)search_state->target_count * sizeof(ts_target);
    ts_buffer bytes = {0};
    bool fine = ts_read_file(path_in(folder, STATE_FILE), SIZE_MAX / 2, &bytes, &(ts_error){0});
    const state_head *head = TS_ITEMS(&bytes, state_head);
    fine = fine && bytes.size >= sizeof *head + targets && head->layout == state_layout() &&
           head->checksum == ts_hash(head + 1, bytes.size - sizeof *head, 0);
    if (fine) {
        memcpy(search_state->targets, head + 1, targets);
        ts_buffer_append(&search_state->findings, (const char *)(head + 1) + targets,
                         bytes.size - sizeof *head - targets);
        ts_search_state_bind(search_state);
    }
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        ts_finding_at(search_state, i)->is_being_triaged = false;
    }
    ts_buffer_free(&bytes);
    return fine;
}

static bool has_file(ts_output_dir *folder, const char *name) {
    return access(path_in(folder, name), F_OK) == 0;
}

/* Fills the search state from the earlier search, if there is one. Returns why it cannot, or NULL.
 */
static const char *resume(ts_output_dir *folder, ts_search_state *search_state) {
    bool has_state = has_file(folder, STATE_FILE);
    if (folder->journal.has_search && has_state) {
        return load_state(folder, search_state)
                   ? NULL
                   : ts_arena_format(
                         &folder->arena,
                         "%s is from another version of tolsweep, or is damaged, so this "
                         "search cannot go on. Its findings are untouched.",
                         path_in(folder, STATE_FILE));
    }
    return has_state || has_file(folder, FINDINGS_FILE)
               ? ts_arena_format(
                     &folder->arena,
                     "%s has lost its %s, so this search cannot go on. Its findings are "
                     "untouched.",
                     folder->path, has_state ? LOCK_FILE : STATE_FILE)
               : NULL;
}

static bool discard_search(ts_output_dir *folder, ts_error *error) {
    if (!ts_check_findings_file(path_in(folder, FINDINGS_FILE), error)) {
        return false;
    }
    unlink(path_in(folder, FINDINGS_FILE));
    unlink(path_in(folder, STATE_FILE));
    ts_delete_all_own_files(folder->path, &folder->arena);
    return true;
}

bool ts_output_dir_open(ts_output_dir *folder, ts_startup *startup, const ts_stale_policy *policy,
                        ts_search_state *search_state, ts_error *error) {
    ts_search_journal *journal = &folder->journal;
    const char *difference;
    journal->frames.fd = -1;
    if (!claim(folder, error) ||
        !ts_search_journal_open(journal, path_in(folder, LOCK_FILE), startup, &difference, error)) {
        return false;
    }
    const char *stale = difference ? ts_arena_format(&folder->arena, "%s holds a search of %s.",
                                                     folder->path, difference)
                                   : resume(folder, search_state);
    if (stale && !policy->replaces) {
        return ts_fail_stale(stale, policy->afresh, error);
    }
    return (!stale || discard_search(folder, error)) &&
           ((journal->has_search && !stale) || ts_search_journal_start(journal, startup, error)) &&
           ts_search_journal_add_code(journal, &startup->code, error);
}

void ts_output_dir_close(ts_output_dir *folder) {
    ts_search_journal_close(&folder->journal);
    ts_pool_close(&folder->pool);
    ts_arena_free(&folder->arena);
}

static bool make_again(ts_output_dir *folder, const ts_fuzz_case *fuzz_case, ts_instance *instance,
                       ts_error *error) {
    if (!ts_fuzz_case_make(fuzz_case, &folder->arena, instance, error)) {
        return false;
    }
    if (!instance->unmade) {
        return true;
    }
    ts_kernel_set none = ts_kernel_set_start(instance->problem.op);
    ts_trial trial = {*instance};
    folder->pool.settings.device = folder->device;
    bool made = ts_run_trials(&folder->pool, &none, &trial, 1, &folder->arena, error) &&
                (!ts_trial_declined(&trial) ||
                 ts_fail(error, TS_BAD_INPUT, "a case that ran before is now declined: %s",
                         ts_trial_declined(&trial)));
    *instance = trial.instance;
    return made;
}

static bool put_inputs(ts_output_dir *folder, const char *name, const ts_fuzz_case *fuzz_case,
                       ts_error *error) {
    ts_instance instance;
    return make_again(folder, fuzz_case, &instance, error) &&
           ts_case_file_write(path_in(folder, name), &instance, NULL, NULL, error);
}

bool ts_output_dir_put_finding(ts_output_dir *folder, const ts_search_state *search_state,
                               ts_finding *finding, const ts_failure *seen, ts_error *error) {
    ts_arena *arena = &folder->arena;
    ts_mark mark = ts_arena_mark(arena);
    const char *kernel = ts_target_kernel(search_state, finding->target);
    ts_finding_name name = ts_free_finding_name(folder->path, finding->number, arena);
    finding->skipped_names = name.skipped;
    const char *file = ts_finding_file(arena, name, TS_CASE_ENDING);
    ts_instance instance;
    ts_tensor outputs[TS_MAX_OUTPUTS];
    bool fine = make_again(folder, &seen->fuzz_case, &instance, error);
    if (fine) {
        /* With what the kernel declares, so that `judge` gives the file the same verdict. */
        instance.precision = seen->precision;
        ts_failure_outputs(seen, &instance.problem, outputs);
        ts_script_request request = {
            search_state,  finding, &instance, file, ts_kernel_version(folder, kernel),
            folder->device};
        const char *script = ts_script_with_checksum(ts_script_text(&request, arena), arena);
        fine = ts_case_file_write(path_in(folder, file), &instance, outputs, kernel, error) &&
               ts_write_file(path_in(folder, ts_finding_file(arena, name, TS_SCRIPT_ENDING)),
                             script, strlen(script), error);
    }
    if (fine && ts_finding_needs_predecessor(finding)) {
        fine = put_inputs(folder, ts_finding_file(arena, name, TS_PREDECESSOR_ENDING),
                          &seen->predecessor, error);
    }
    ts_arena_rewind(arena, mark);
    return fine;
}

void ts_output_dir_drop_finding(ts_output_dir *folder, ts_finding_name name) {
    ts_mark mark = ts_arena_mark(&folder->arena);
    ts_delete_finding_files(folder->path, name, &folder->arena);
    ts_arena_rewind(&folder->arena, mark);
}

static bool save_state(ts_output_dir *folder, const ts_search_state *search_state,
                       ts_error *error) {
    ts_buffer bytes = {0};
    TS_PUSH(&bytes, state_head);
    ts_buffer_append(&bytes, search_state->targets,
                     (size_t)search_state->target_count * sizeof(ts_target));
    ts_buffer_append(&bytes, ts_buffer_text(&search_state->findings), search_state->findings.size);
    state_head *head = TS_ITEMS(&bytes, state_head);
    *head = (state_head){state_layout(), ts_hash(head + 1, bytes.size - sizeof *head, 0)};
    bool fine = ts_write_file(path_in(folder, STATE_FILE), bytes.data, bytes.size, error);
    ts_buffer_free(&bytes);
    return fine;
}

bool ts_output_dir_save(ts_output_dir *folder, const ts_search_state *search_state,
                        ts_error *error) {
    ts_mark mark = ts_arena_mark(&folder->arena);
    json_t *document = ts_findings_json(folder, search_state, &folder->arena);
    char *dumped = json_dumps(document, JSON_INDENT(2));
    json_decref(document);
    const char *text = ts_arena_format(&folder->arena, "%s\n", dumped ? dumped : "");
    bool fine = (dumped || ts_fail(error, TS_INTERNAL, "the findings do not fit JSON")) &&
                ts_check_findings_file(path_in(folder, FINDINGS_FILE), error) &&
                save_state(folder, search_state, error) &&
                ts_write_file(path_in(folder, FINDINGS_FILE), text, strlen(text), error);
    free(dumped);
    ts_arena_rewind(&folder->arena, mark);
    return fine;
}

static bool put_triggers(ts_output_dir *folder, const ts_finding *finding, ts_error *error) {
    ts_mark mark = ts_arena_mark(&folder->arena);
    bool fine = true;
    for (int i = 0; fine && i < ts_other_trigger_count(finding); i++) {
        const ts_fuzz_case *fuzz_case = &finding->other_triggers[i].fuzz_case;
        fine = ts_fuzz_case_is_plain(fuzz_case) ||
               put_inputs(folder, ts_trigger_file(folder->path, finding->number, i, &folder->arena),
                          fuzz_case, error);
    }
    ts_arena_rewind(&folder->arena, mark);
    return fine;
}

bool ts_output_dir_finish(ts_output_dir *folder, const ts_search_state *search_state,
                          ts_error *error) {
    bool fine = ts_output_dir_save(folder, search_state, error);
    for (int target = 0; fine && target < search_state->target_count; target++) {
        for (int i = 0; fine && i < TS_MAX_OUTPUTS; i++) {
            const ts_suspect *suspect = &search_state->targets[target].coverage.suspects[i];
            ts_mark mark = ts_arena_mark(&folder->arena);
            fine = suspect->reason == TS_NO_REASON || ts_fuzz_case_is_plain(&suspect->fuzz_case) ||
                   put_inputs(folder, ts_suspect_file(folder->path, target, i, &folder->arena),
                              &suspect->fuzz_case, error);
            ts_arena_rewind(&folder->arena, mark);
        }
    }
    for (int i = 0; fine && i < ts_search_state_length(search_state); i++) {
        fine = put_triggers(folder, ts_finding_at(search_state, i), error);
    }
    folder->is_finished = true;
    return fine && ts_output_dir_save(folder, search_state, error);
}
