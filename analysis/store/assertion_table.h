/* The manifest of a run of pytest. It has a suite for each device, whose cases are trials. The
 * tests and their assertions stand where a sweep has kernels, and are added as they are met. */
#ifndef TS_ANALYSIS_STORE_ASSERTION_TABLE_H
#define TS_ANALYSIS_STORE_ASSERTION_TABLE_H

#include "analysis/measure/result.h"
#include "analysis/store/manifest.h"

/* With no device and no assertion yet. */
ts_manifest ts_pytest_manifest(const char *config);

/* The device's suite, which is added if it is new, and is given at least this many cases. */
int ts_pytest_device(ts_manifest *manifest, const char *name, int64_t cases, ts_arena *arena);

/* The row of an id, or -1. */
int ts_assertion_find(const ts_assertion_table *table, const char *id);

/* Copies it in, unless the id is known. It fails when the table is full. */
bool ts_assertion_add(ts_manifest *manifest, const char *id, const char *description,
                      ts_arena *arena, ts_error *error);

/* Adds the devices and the assertions that ours lacks, if both are runs of pytest. */
bool ts_assertions_adopt(ts_manifest *ours, const ts_manifest *theirs, ts_arena *arena,
                         ts_error *error);

/* Our row for a suite of theirs, or -1. Devices may come in any order, unlike a config's suites. */
int ts_same_suite(const ts_manifest *ours, const ts_manifest *theirs, int suite);

/* Puts a record's results in the order of their rows, with one to a row, as the store needs. */
void ts_record_sort(ts_record *record);

/* A copy of their record, with the rows that adopting has given to its device and its assertions.
 */
ts_record ts_record_renumbered(const ts_record *record, const ts_manifest *theirs,
                               const ts_manifest *ours, ts_arena *arena);

/* What makes it the run that it is, as words for a shell: "--seed 3 -- tests". */
const char *ts_pytest_arguments(const ts_manifest *manifest, ts_arena *arena);

/* For a message: "`tolsweep pytest --seed 3 -- tests`", or "a config". */
const char *ts_command_of_run(const ts_manifest *manifest, ts_arena *arena);

#endif
