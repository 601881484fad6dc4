/* Tolerances as rows of tables and as constants, without their comments. */
#ifndef TS_ANALYSIS_TOLERANCE_SNIPPET_TABLES_H
#define TS_ANALYSIS_TOLERANCE_SNIPPET_TABLES_H

#include "analysis/tolerance/snippet.h"

/* A row of the table in PyTorch's test_decomp.py, for each op and dtype that the advice covers. */
const char *ts_decomp_rows(const ts_manifest *manifest, const ts_advice *advice, ts_arena *arena);

/* Of advice that differs only in dtype. */
const char *ts_opinfo_override(const ts_advice *const *family, int count, ts_arena *arena);
const char *ts_jax_dicts(const ts_advice *const *family, int count, ts_arena *arena);

/* `taken` holds the macro prefixes so far, so that no two are alike. */
const char *ts_c_defines(const ts_advice *advice, ts_buffer *taken, ts_arena *arena);

const char *ts_yaml_entry(const ts_calibration *calibration, const ts_advice *advice,
                          ts_arena *arena);

#endif
