/* Splits a run's cases into the populations that promises are about. */
#ifndef TS_ANALYSIS_TOLERANCE_GROUPS_H
#define TS_ANALYSIS_TOLERANCE_GROUPS_H

#include "analysis/store/param_groups.h"
#include "analysis/summary/verdict_count.h"
#include "analysis/tolerance/bands.h"
#include "analysis/tolerance/need.h"

/* Cases are always split by the first three, and on request by the others. */
typedef enum ts_facet {
    TS_FACET_SUITE,
    TS_FACET_KERNEL,
    TS_FACET_DTYPE,
    TS_FACET_OUTPUT,
    TS_FACET_SIZE,
    TS_FACET_DEVICE,
    TS_FACET_PARAMS,
    TS_FACET_COUNT
} ts_facet;

extern const char *const ts_facet_names[TS_FACET_COUNT];

/* A bit for each facet in which two groups' names differ. A name may be NULL. */
unsigned ts_differing_facets(const char *const *names, const char *const *others);

typedef struct ts_split {
    bool by_output, by_device;
    const char *by_size; /* a dim's name, "elements", or NULL */
    ts_words by_params;
} ts_split;

enum {
    TS_KEPT_CASES = 1000, /* of each group; enough to choose an rtol and to see a trend */
    TS_ALL_OUTPUTS = -1
};

typedef struct ts_kept_case {
    int64_t index;
    ts_case_sizes sizes;
    ts_case_errors errors;
} ts_kept_case;

/* Empty when `high` is below `low`. */
typedef struct ts_interval {
    double low, high;
} ts_interval;

/* Of the cases that a kernel took. An option's range among all of the cases stands beside it. */
typedef struct ts_case_ranges {
    ts_interval dims[TS_MAX_DIMS];
    ts_interval options[TS_MAX_OPTIONS], drawn_options[TS_MAX_OPTIONS];
} ts_case_ranges;

/* An integer output is always a group of its own, since no tolerance suits both it and a float. */
typedef struct ts_group {
    int row; /* among the groups */
    int suite, kernel, output, band;
    ts_dtype dtype;
    const char *names[TS_FACET_COUNT]; /* NULL for a facet that is not split */
    ts_verdict_count verdicts;         /* of every case that the run holds */
    int64_t cases;                     /* the population: fair draws that a test would compare */
    int64_t uncompared;                /* fair draws with nothing to compare */
    int64_t sampled; /* and those whose needs are not known, since only a sample was measured */
    unsigned flags;  /* of any of its results */
    bool is_integer;
    unsigned outputs;                     /* a bit for each that is compared in some case */
    int64_t output_cases[TS_MAX_OUTPUTS]; /* of the population: those that have each */
    unsigned output_dtypes; /* a bit for each that those outputs have in the kept cases */
    ts_case_ranges *ranges; /* NULL unless some cases are uncompared, or lack its one output */
    int kept_count;
    ts_kept_case *kept; /* the first of the population */
} ts_group;

typedef struct ts_groups {
    ts_run_file *run;
    ts_split split;
    ts_bands *bands;             /* for each suite */
    ts_setting_groups *settings; /* the same */
    int count;
    ts_group **items; /* in order of their facets */

    ts_words devices;
    int *device_of_origin;
    ts_group ***slots; /* for each suite, by the other facets */
} ts_groups;

/* Walks the run to find its groups, and keeps their first cases. */
bool ts_groups_find(ts_run_file *run, ts_split split, ts_arena *arena, ts_groups *groups,
                    ts_error *error);

/* Takes each member of each group's population, in order of index. */
typedef void (*ts_member_visitor)(void *context, const ts_group *group, ts_answer answer,
                                  ts_case_errors errors);

/* Only these TS_PART_ bits of the answers and errors mean anything. */
bool ts_groups_walk(const ts_groups *groups, unsigned parts, ts_member_visitor visit, void *context,
                    ts_error *error);

/* The same for one record of the caller's own walk. */
void ts_groups_visit(const ts_groups *groups, const ts_record *record, ts_member_visitor visit,
                     void *context);

#endif
