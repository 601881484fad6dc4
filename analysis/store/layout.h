/* Which dataset of run.h5 holds which field. The writer and the reader both follow it, and
 * docs/run-file.md describes it. */
#ifndef TS_ANALYSIS_STORE_LAYOUT_H
#define TS_ANALYSIS_STORE_LAYOUT_H

#include "analysis/store/column.h"
#include "analysis/store/store.h"
#include "core/params.h"

/* A number that is stored as it lies in a ts_record or a ts_result. */
typedef struct ts_field {
    ts_column *column;
    size_t offset;
    unsigned part; /* 0 when it is always read */
} ts_field;

typedef struct ts_fields {
    int count;
    ts_field *items;
} ts_fields;

/* Suites share the column of a dim or an option that they both name. */
typedef struct ts_suite_layout {
    ts_column *dims[TS_MAX_DIMS];
    ts_column *options[TS_MAX_OPTIONS];
    ts_column *params[TS_MAX_PARAMS]; /* for people: tolsweep reads /cases/setting */
} ts_suite_layout;

typedef struct ts_store_layout {
    ts_column *suite, *case_dtype;
    ts_fields case_fields;
    ts_suite_layout *suites;
    int shape_count; /* the columns of all dims and options */
    ts_column **shapes;

    ts_column *result_case, *kernel, *output, *dtype, *verdict, *reason;
    ts_column *hull_size, *message_size;
    ts_fields result_fields;

    ts_column *hull_ref, *hull_err, *messages;
    ts_column *suite_cases;
} ts_store_layout;

ts_store_layout ts_store_lay_out(ts_h5_file *file, const ts_manifest *manifest);

/* The length in bytes of the longest name. */
size_t ts_names_width(ts_names names);

#endif
