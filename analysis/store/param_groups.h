/* A run's cases by the settings of their kernel parameters. */
#ifndef TS_ANALYSIS_STORE_PARAM_GROUPS_H
#define TS_ANALYSIS_STORE_PARAM_GROUPS_H

#include "analysis/store/manifest.h"
#include "core/params.h"

/* The word in `--by` that stands for every parameter. */
#define TS_ALL_PARAMS "params"

/* A suite's settings, with those that agree on some parameters put together. */
typedef struct ts_setting_groups {
    int count;          /* at least 1 */
    int *of_setting;    /* a group for each setting, or for the 0 of a suite that has none */
    const char **names; /* "BLOCK_M=64"; NULL where the suite has none of those parameters */
} ts_setting_groups;

/* One for each suite. */
ts_setting_groups *ts_group_settings(const ts_manifest *manifest, ts_words by, ts_arena *arena);

/* A suite's results are kept in slots, in order of kernel, dtype and group. */
static inline int ts_setting_slot(const ts_setting_groups *groups, int kernel, ts_dtype dtype,
                                  int group) {
    return (kernel * TS_DTYPE_COUNT + (int)dtype) * groups->count + group;
}

static inline int ts_setting_slot_count(const ts_setting_groups *groups,
                                        const ts_suite_info *suite) {
    return suite->kernels.count * TS_DTYPE_COUNT * groups->count;
}

/* The group of this name, or of NULL; -1 if there is none. */
int ts_setting_group_named(const ts_setting_groups *groups, const char *name);

/* Whether a word of `--by` is some suite's parameter, or stands for them all. */
bool ts_names_params(const ts_manifest *manifest, const char *word);

/* A sentence on the values that some cases share, given a bit for each setting that they have. NULL
 * if they share none, or are so few that chance could have done it. */
const char *ts_shared_setting_sentence(const ts_suite_info *suite, const uint64_t *settings,
                                       int64_t cases, ts_arena *arena);

#endif
