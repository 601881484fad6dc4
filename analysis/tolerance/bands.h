/* The sizes of a case, and the bands into which `--by size` divides them. */
#ifndef TS_ANALYSIS_TOLERANCE_BANDS_H
#define TS_ANALYSIS_TOLERANCE_BANDS_H

#include "analysis/store/run_file.h"

enum {
    TS_MOST_BANDS = 10
};

/* A case's dims, and after the last of them the elements of its largest input. */
typedef struct ts_case_sizes {
    int64_t of[TS_MAX_DIMS + 1];
} ts_case_sizes;

ts_case_sizes ts_sizes_of(const ts_suite_info *suite, const ts_record *record);
const char *ts_size_name(const ts_suite_info *suite, int size);

/* Octave k holds the sizes over 2^(k-1), up to 2^k. */
int ts_octave_of(int64_t size);

/* Ranges of one size that end at powers of two, each with at least a tenth of a suite's cases. */
typedef struct ts_bands {
    int size; /* a row of ts_case_sizes, or -1 for a single band of all cases */
    int count;
    int64_t low[TS_MOST_BANDS], high[TS_MOST_BANDS];
} ts_bands;

int ts_band_of(const ts_bands *bands, const ts_case_sizes *sizes);

/* Fills a ts_bands for each suite, by the size of this name. With no name, each has one band. */
bool ts_find_bands(ts_run_file *run, const char *name, ts_arena *arena, ts_bands *bands,
                   ts_error *error);

/* "cols 1..64", or NULL where there is a single band of all cases. */
const char *ts_band_name(const ts_suite_info *suite, const ts_bands *bands, int band,
                         ts_arena *arena);

#endif
