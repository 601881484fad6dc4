/* Joins runs of one config, such as the shards of a job array, into one. */
#ifndef TS_SWEEP_MERGE_H
#define TS_SWEEP_MERGE_H

#include "sweep/run_writer.h"

typedef struct ts_merged {
    const ts_suite_info *suites;
    const char *pytest_arguments; /* of a run of pytest, whose cases are trials; otherwise NULL */
    int64_t cases;
    int64_t duplicates; /* cases that were there more than once, and were dropped */
    int64_t conflicts;  /* cases whose copies differed */
    int64_t gap_count;
    const ts_span *gaps; /* the cases that no run had */
} ts_merged;

/* Any run may be unfinished. If the output already holds the same config's cases, they stay.
 * Nothing is written unless all the runs agree, in their kernels' files too unless `mixes_builds`.
 */
bool ts_merge(char *const *paths, int count, const char *output, const ts_stale_policy *policy,
              ts_arena *arena, ts_merged *merged, ts_error *error);

#endif
