/* A run's two files, run.h5 and its journal, as their one writer sees them: resuming whatever is
 * there, refusing anything else, and ending with a whole run.h5. */
#ifndef TS_SWEEP_OUTPUT_H
#define TS_SWEEP_OUTPUT_H

#include "analysis/journal.h"
#include "sweep/config/config.h"

/* What a run.h5 holds. */
typedef struct ts_totals {
    int64_t cases;
    int64_t verdicts[TS_VERDICT_COUNT]; /* of kernel calls, each by its worst output */
    int64_t conflicts;                  /* as ts_journal_conflicts */
} ts_totals;

typedef struct ts_output {
    const char *path;
    ts_arena *arena;
    ts_journal *journal;
    ts_store_reader *stored; /* an earlier run.h5, until the run begins */
    ts_manifest manifest;
    bool finished;    /* run.h5 already holds every case, and there is nothing to write */
    ts_totals totals; /* of a finished one */
} ts_output;

/* Takes the lock and loads any earlier work. Nothing that is there is changed if it fails. Close
 * the output either way. */
bool ts_output_open(ts_output *output, const char *path, const ts_config *config, ts_device device,
                    ts_arena *arena, ts_error *error);

/* Refuses to add results of an outside kernel whose build is not that of the earlier ones. */
bool ts_output_check_builds(const ts_output *output, const ts_origin *origin, ts_error *error);

/* The origin's row in the manifest, which is added if it is new. */
int ts_output_origin(ts_output *output, const ts_origin *origin);

void ts_output_add_origins(ts_output *output, const ts_manifest *theirs);

/* Copies another run's records into the journal, with the origins that they have here. */
typedef struct ts_absorber {
    ts_output *output;
    int *origins;
    ts_buffer batch;
} ts_absorber;

/* Their origins must have been added. */
ts_absorber ts_absorb_start(ts_output *output, const ts_manifest *theirs);

/* A ts_record_visitor whose context is the absorber. */
bool ts_absorb_record(void *absorber, const ts_record *record, ts_error *error);

/* Frees the absorber. `fine` is how the walk went, and false comes back as it is. */
bool ts_absorb_finish(ts_absorber *absorber, bool fine, ts_error *error);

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
