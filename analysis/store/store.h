/* run.h5: a whole run as columns that plain h5py reads. It is written once, in order, to a
 * temporary file that takes its name only when it is complete. */
#ifndef TS_ANALYSIS_STORE_STORE_H
#define TS_ANALYSIS_STORE_STORE_H

#include "analysis/measure/result.h"
#include "analysis/store/manifest.h"

/* Takes each record of a run in order of suite, then index. The record lasts only for the call.
 * Returning false stops the walk with that error. */
typedef bool (*ts_record_visitor)(void *context, const ts_record *record, ts_error *error);

typedef struct ts_store_writer ts_store_writer;

/* Writes PATH.tolsweep-tmp, so the caller must be the only writer of `path`. If `path` holds a run
 * already, the new one keeps what a user added to it. NULL on failure. */
ts_store_writer *ts_store_create(const char *path, const ts_manifest *manifest, ts_error *error);

/* A ts_record_visitor whose context is the writer. */
bool ts_store_append(void *writer, const ts_record *record, ts_error *error);

/* Each of these frees the writer. Unless committing succeeds, `path` stays as it was. */
bool ts_store_commit(ts_store_writer *writer, ts_error *error);
void ts_store_abandon(ts_store_writer *writer);

typedef struct ts_store_reader ts_store_reader;

/* NULL, with TS_BAD_INPUT, for a file that is not a run, is cut short or is of a newer format. */
ts_store_reader *ts_store_open(const char *path, ts_error *error);
const ts_manifest *ts_store_manifest(const ts_store_reader *reader);

/* How many cases of a suite the file holds. */
int64_t ts_store_case_count(const ts_store_reader *reader, int suite);

/* Gives back every field of every record exactly as it was appended. */
bool ts_store_walk(ts_store_reader *reader, ts_record_visitor visit, void *context,
                   ts_error *error);

/* As ts_store_walk, but reads only these TS_PART_ bits. Other fields mean nothing. */
bool ts_store_walk_parts(ts_store_reader *reader, unsigned parts, ts_record_visitor visit,
                         void *context, ts_error *error);

/* For a visitor: reads more parts of the record in hand, so that a walk pays for them only where it
 * needs them. Any damage fails the walk after the visit. */
void ts_store_fill(ts_store_reader *reader, unsigned parts);

void ts_store_close(ts_store_reader *reader);

#endif
