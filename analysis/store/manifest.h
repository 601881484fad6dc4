/* What a run says about itself, so that analysis needs neither the config's files nor the ops. It
 * is stored as JSON, in the journal and in run.h5. Everything in it lives in one arena. */
#ifndef TS_ANALYSIS_STORE_MANIFEST_H
#define TS_ANALYSIS_STORE_MANIFEST_H

#include "analysis/measure/rule.h"
#include "core/code_list.h"

enum {
    TS_FORMAT_VERSION = 2,
    TS_MANIFEST_MOST_ROWS = 1 << 16 /* suites, kernels or origins; more means a damaged file */
};

typedef struct ts_words {
    int count;
    const char **items;
} ts_words;

/* As the ts_names of core/text.h. */
#define TS_WORD_NAMES(words) TS_NAMES((words).items, (words).count)

typedef struct ts_suite_info {
    const char *name;
    const char *op;
    int64_t cases; /* asked for; an unfinished run holds fewer */
    ts_words kernels;
    ts_words outputs;
    ts_words dims;
    ts_words options;
    ts_words choices[TS_MAX_OPTIONS]; /* of each option; none for a number */
    const char *against;              /* "reference", "rounded" or a kernel */
    const char *inputs;               /* for people: "x uniform(-9,9), dy normal(0,1)" */
    const char *shapes;               /* for people: "n 2..32, c 1|3|16" */
    bool is_quantised;                /* so its cases have a quantisation error */
    int rule_count;
    ts_rule rules[TS_MAX_RULES];
    ts_words settings;    /* of its kernel parameters: "BLOCK_M=64 num_warps=4" */
    int64_t captures;     /* the distinct files that its cases come from, one each; or 0 */
    int64_t sampled_past; /* the bytes above which a case is judged on a sample, or 0 */
    bool is_pytest;       /* its cases are one device's trials, and its kernels are assertions */
} ts_suite_info;

/* A host and device that computed part of a run. */
typedef struct ts_origin {
    const char *host;
    const char *device;  /* the processor's or the card's name */
    const char *details; /* the SIMD path; a card's UUID, driver and toolkit */
    ts_words kernels;
    ts_words versions; /* of each of those kernels' libraries */
} ts_origin;

/* The tests and the assertions of a run of pytest, in the order in which they were first seen. */
typedef struct ts_assertion_table {
    ts_words ids;
    const char **descriptions; /* JSON, as docs/run-file.md gives it */
    int *slots;                /* a hash table of the ids, holding each one's row plus 1 */
    int slot_count;
} ts_assertion_table;

typedef struct ts_manifest {
    const char *tool_version;
    const char *config; /* parsed and written out in full, as JSON; it is itself a valid config */
    const char *device; /* "cpu" or "cuda" */
    int suite_count;
    ts_suite_info *suites;
    int origin_count;
    ts_origin *origins;
    ts_code_list code; /* that the outside kernels loaded; empty in a run of release 0.1 */
    /* When results of that release were stored, in seconds since 1970; or 0 if there are none. */
    double unlisted_at;
    ts_words added_metrics; /* the names of those that its writer had, beyond format 1's */
    bool is_pytest;         /* it is a run of `tolsweep pytest`, and not of a config */
    ts_assertion_table assertions;
} ts_manifest;

/* Whether its tests compare with the fp64 reference itself. */
bool ts_is_against_reference(const ts_suite_info *suite);

bool ts_words_equal(ts_words a, ts_words b);

/* A new JSON array. */
json_t *ts_words_json(ts_words words);

const char *ts_manifest_write(const ts_manifest *manifest, ts_arena *arena);

/* As ts_manifest_write, for a file that this release writes, and so with its own added metrics. */
const char *ts_manifest_write_as_ours(const ts_manifest *manifest, ts_arena *arena);

/* Refuses a format that is newer than this build, and says so. */
bool ts_format_check(int64_t version, ts_error *error);

/* Refuses text from a newer format too. A text that was NULL comes back empty. */
bool ts_manifest_read(const char *text, ts_arena *arena, ts_manifest *manifest, ts_error *error);

#endif
