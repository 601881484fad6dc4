/* A record as bytes, for the journal and for MPI: the layout of docs/run-file.md, and then a cell
 * for each result and added metric, which trailer.h moves for the journal. The suite, the index and
 * the origin are not in it: the batch around it says those once. */
#ifndef TS_ANALYSIS_STORE_RECORD_H
#define TS_ANALYSIS_STORE_RECORD_H

#include "analysis/measure/result.h"
#include "analysis/store/manifest.h"

enum {
    TS_CELL_BYTES = 8 /* whatever the dtype, so that a reader can pass over a cell */
};

void ts_record_pack_cell(const ts_metric *metric, const ts_result *result, ts_buffer *bytes);
void ts_record_pack(const ts_record *record, const ts_suite_info *suite, ts_buffer *bytes);

/* Reads the record at *at and moves past it. Its results go in the arena, and its messages point
 * into the bytes. False when the bytes are not a record of this suite. */
bool ts_record_unpack(const char **at, const char *end, const ts_suite_info *suite, ts_arena *arena,
                      ts_record *record);

/* The same, but stops before the cells, and leaves the added metrics unset. */
bool ts_record_unpack_format_1(const char **at, const char *end, const ts_suite_info *suite,
                               ts_arena *arena, ts_record *record);

#endif
