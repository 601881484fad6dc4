/* What opening a run and walking it share. */
#ifndef TS_ANALYSIS_STORE_READER_H
#define TS_ANALYSIS_STORE_READER_H

#include "analysis/store/layout.h"

struct ts_store_reader {
    ts_h5_file file; /* its arena holds everything, this struct too */
    const char *path;
    ts_manifest manifest;
    ts_store_layout layout;
    int64_t *suite_cases;
    int64_t result_count;
    struct ts_store_cursor *cursor; /* of the walk in progress */
};

/* Fails once anything that was read has proved damaged. */
bool ts_store_is_sound(const ts_store_reader *reader, ts_error *error);

#endif
