/* A run as one flat table, with a row for each result, for spreadsheets and data frames. */
#ifndef TS_ANALYSIS_SUMMARY_EXPORT_H
#define TS_ANALYSIS_SUMMARY_EXPORT_H

#include "analysis/summary/table_writer.h"
#include "analysis/summary/verdict_count.h"

typedef struct ts_export_request {
    ts_table_format format;
    ts_replayer replayer;
    ts_text_sink sink;
    void *context;
} ts_export_request;

/* A ts_is_own_output for a table in either format. */
bool ts_is_export(const char *path, const char *start, size_t size);

/* The arena is rewound after each case, and with it whatever the replayer took from it. */
bool ts_export(ts_run_file *run, const ts_export_request *request, ts_arena *arena, int64_t *rows,
               ts_error *error);

#endif
