/* What a suite states, as limits on search and shrinking. Every changed case passes through here,
 * so that no finding lies outside the space that the user asked about. */
#ifndef TS_FUZZ_SEARCH_CONSTRAINTS_H
#define TS_FUZZ_SEARCH_CONSTRAINTS_H

#include "cases/config/config.h"
#include "fuzz/search/candidate.h"

bool ts_space_holds(const ts_suite *suite, const ts_fuzz_case *fuzz_case);

/* Sets a dim, and those that the suite ties to it. False if the suite has no such shape. */
bool ts_space_set_dim(const ts_suite *suite, int64_t *dims, int dim, int64_t length);

/* The shortest length that some shape gives the dim, from `least` up; INT64_MAX if none does. */
int64_t ts_space_next_length(const ts_suite *suite, int dim, int64_t least);

/* The smallest dims of one of the suite's shapes; with no shapes, `shape` is 0. */
void ts_space_least_dims(const ts_suite *suite, int shape, int64_t *dims);

/* Whether another setting is worth a try in place of one: every other is, unless there are many,
 * and then only those that differ in one value. */
bool ts_space_setting_is_near(const ts_suite *suite, const char *setting, const char *other);

/* Gives a fuzz case other values. No seed changes captured ones, so it gets another call too. */
void ts_space_reseed(const ts_suite *suite, uint64_t seed, ts_fuzz_case *fuzz_case);

/* Whether an input may have any fill. */
bool ts_space_is_free(const ts_suite *suite, int input);

/* The values to which one element may be pinned. */
typedef struct ts_support {
    double low, high;
    bool whole;
} ts_support;

/* False where no element may be pinned: the input is derived, or its stated fill has a pattern. */
bool ts_space_support(const ts_suite *suite, const ts_case *recipe, int input, ts_support *support);

/* Rounds a value to the dtype, and says whether it then lies in the support. */
bool ts_support_takes(const ts_support *support, ts_dtype dtype, double *value);

#endif
