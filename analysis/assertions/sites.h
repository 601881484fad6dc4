/* A study's assertions by source line, and what to say of each line. */
#ifndef TS_ANALYSIS_ASSERTIONS_SITES_H
#define TS_ANALYSIS_ASSERTIONS_SITES_H

#include "analysis/assertions/study.h"

typedef enum ts_concern {
    TS_CONCERN_FLAKY,
    TS_CONCERN_VACUOUS,
    TS_CONCERN_BROKEN,
    TS_CONCERN_TAIL,
    TS_CONCERN_LEAKING,
    TS_CONCERN_SEED_TIED,
    TS_CONCERN_CONSTANT,
    TS_CONCERN_EXPECTED,
    TS_CONCERN_ADVICE,
    TS_CONCERN_ANY,
    TS_CONCERN_COUNT
} ts_concern;

extern const char *const ts_concern_headings[TS_CONCERN_COUNT];

/* One line of a test's file, which may be an assertion of many parametrised tests. */
typedef struct ts_site {
    const ts_assertion *worst; /* of those that are of the concern */
    int concerned, all;        /* tests */

    /* A site of TS_CONCERN_ADVICE is one change: the assertions that take one patched number, or
     * those of one line that are told the same. */
    ts_tolerance advice;     /* that serves them all */
    int stay_vacuous;        /* how many of them, even with that */
    const char *other_lines; /* "61, 62", or NULL */
} ts_site;

typedef struct ts_sites {
    int count;
    ts_site *items; /* the gravest first; for TS_CONCERN_ADVICE and TS_CONCERN_ANY, by place */
} ts_sites;

ts_sites ts_study_sites(const ts_study *study, ts_concern concern);

/* "tests/test_norm.py:41" */
const char *ts_show_line(const ts_assertion *assertion, ts_arena *arena);

/* "4.2% (2.5% to 6.7%)", with a 95% interval. */
const char *ts_show_flake_rate(const ts_assertion *assertion, ts_arena *arena);

/* What is the matter at a site, as the rest of a sentence that begins with its place. */
const char *ts_site_finding(const ts_study *study, const ts_site *site, ts_concern concern);

/* The trial that shows the concern, or NULL. */
const char *ts_site_replay(const ts_study *study, const ts_site *site, ts_concern concern);

enum {
    TS_AUDIT_STATE = 2, /* the column that says "flaky" or "vacuous" */
    TS_AUDIT_COLUMNS = 7
};

/* The headings with | between them, and the cells of a site's row. */
extern const char ts_audit_headings[];
void ts_audit_row(const ts_site *site, ts_arena *arena, const char *cells[TS_AUDIT_COLUMNS]);

#endif
