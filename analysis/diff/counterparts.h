/* Decides which kernel of which suite is compared with which. */
#ifndef TS_ANALYSIS_DIFF_COUNTERPARTS_H
#define TS_ANALYSIS_DIFF_COUNTERPARTS_H

#include "analysis/diff/diff.h"

typedef struct ts_counterparts {
    int suites[2], kernels[2];
} ts_counterparts;

/* Pushes ts_counterparts, and a sentence for each thing that has none. */
void ts_find_counterparts(const ts_diff_request *request, ts_buffer *found, ts_buffer *notes,
                          ts_arena *arena);

#endif
