/* Copies another run's records into an output's journal, with the origins that they have here. */
#ifndef TS_SWEEP_IMPORTER_H
#define TS_SWEEP_IMPORTER_H

#include "sweep/run_writer.h"

typedef struct ts_importer {
    ts_output *output;
    const ts_manifest *theirs;
    int *origins;
    ts_buffer batch;
} ts_importer;

/* Their origins must have been added. */
ts_importer ts_import_start(ts_output *output, const ts_manifest *theirs);

/* A ts_record_visitor whose context is the importer. */
bool ts_import_record(void *importer, const ts_record *record, ts_error *error);

/* Frees the importer. `fine` is how the walk went, and false comes back as it is. */
bool ts_import_finish(ts_importer *importer, bool fine, ts_error *error);

/* Imports those cases of a run.h5 that the journal lacks. */
bool ts_import_missing(ts_output *output, ts_store_reader *run, ts_error *error);

#endif
