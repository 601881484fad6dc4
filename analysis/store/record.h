/* A record as bytes, for the journal and for MPI. docs/journal.md gives the layout. The suite, the
 * index and the origin are not in it: the batch around it says those once. */
#ifndef TS_ANALYSIS_STORE_RECORD_H
#define TS_ANALYSIS_STORE_RECORD_H

#include "analysis/measure/result.h"
#include "analysis/store/manifest.h"

void ts_record_pack(const ts_record *record, const ts_suite_info *suite, ts_buffer *bytes);

/* Reads the record at *at and moves past it. Its results go in the arena, and its messages point
 * into the bytes. False when the bytes are not a record of this suite. */
bool ts_record_unpack(const char **at, const char *end, const ts_suite_info *suite, ts_arena *arena,
                      ts_record *record);

#endif
