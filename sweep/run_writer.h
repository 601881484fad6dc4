/* A run's two files, run.h5 and its journal, as their one writer sees them: resuming whatever is
 * there, refusing anything else, and ending with a whole run.h5. */
#ifndef TS_SWEEP_RUN_WRITER_H
#define TS_SWEEP_RUN_WRITER_H

#include "analysis/store/journal.h"
#include "cases/config/config.h"

/* What a run.h5 holds. */
typedef struct ts_totals {
    int64_t cases;
    int64_t verdicts[TS_VERDICT_COUNT]; /* of kernel calls, each by its worst output */
    int64_t conflicts;                  /* as ts_journal_conflicts */
} ts_totals;

typedef struct ts_output {
    const char *path;
    ts_arena *arena;
    const ts_config *config; /* NULL for a run of pytest */
    ts_manifest fresh;       /* of the run, before it has any results */
    ts_journal *journal;
    ts_store_reader *stored; /* an earlier run.h5, until the run begins */
    ts_manifest manifest;
    bool finished;      /* run.h5 already holds every case, and there is nothing to write */
    ts_totals totals;   /* of a finished one */
    const char *larger; /* says that the earlier run has more cases than are asked for, or NULL */
    /* Why the earlier results cannot be added to, or NULL. Such an output must be emptied or
     * closed. */
    const char *stale;
} ts_output;

/* Takes the lock and loads any earlier work. Nothing that is there is changed if it fails. Close
 * the output either way. */
bool ts_output_open(ts_output *output, const char *path, const ts_config *config, ts_manifest fresh,
                    ts_arena *arena, ts_error *error);

/* Keeps the earliest of these times: see ts_unlisted_at. */
void ts_output_note_unlisted(ts_output *output, double at);

/* Makes the output stale, unless `changes` is NULL or it is stale already. */
void ts_output_note_changes(ts_output *output, const char *changes);

/* What to do with a stale output. */
typedef struct ts_stale_policy {
    bool mixes_builds;  /* go on although a kernel's code has changed */
    bool replaces;      /* discard the earlier results */
    const char *afresh; /* the command that would do that, for the message */
} ts_stale_policy;

/* Empties a stale output, or refuses it, as the policy says. */
bool ts_output_settle_stale(ts_output *output, const ts_stale_policy *policy, ts_error *error);

/* The origin's row in the manifest, which is added if it is new. */
int ts_output_origin(ts_output *output, const ts_origin *origin);

/* Adds their code too, and the devices and the assertions of a run of pytest. */
bool ts_output_add_origins(ts_output *output, const ts_manifest *theirs, ts_error *error);

/* For a run of pytest that is in progress, which may have met more since its origins were added. */
bool ts_output_add_assertions(ts_output *output, const ts_manifest *theirs, ts_error *error);

/* Adds to the code that the run is of, and journals that before any result of it. */
bool ts_output_add_code(ts_output *output, const ts_code_list *code, ts_error *error);

/* Journals the manifest, and the cases of an earlier run.h5. From here on the journal is the truth.
 */
bool ts_output_begin(ts_output *output, ts_error *error);

/* Writes run.h5 from the journal, and then deletes the journal. */
bool ts_output_export(ts_output *output, ts_totals *totals, ts_error *error);

void ts_output_close(ts_output *output);

/* As ts_config_difference, with the devices that the two ran on. */
const char *ts_run_difference(const ts_config *earlier, const char *earlier_device,
                              const ts_config *now, const char *device, ts_arena *arena);

/* The config that a manifest holds. `name` stands for the run in errors. */
bool ts_config_of_run(const ts_manifest *manifest, const char *name, ts_arena *arena,
                      ts_config *config, ts_error *error);

#endif
