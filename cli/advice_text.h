/* The layout that recommend and audit share: findings first, then the tolerances, and then their
 * warnings. One tolerance is told in a few sentences, and several in a table. */
#ifndef TS_CLI_ADVICE_TEXT_H
#define TS_CLI_ADVICE_TEXT_H

#include "analysis/tolerance/details.h"
#include "cli/run_common.h"

/* One tolerance as the user is shown it. */
typedef struct ts_advice_row {
    const ts_calibration *calibration;
    const ts_advice *advice;
    const char *label;    /* "suite, kernel, dtype" */
    const char *expected; /* what it is compared with */
    bool has_tolerance;
    ts_rule rule;        /* the one to show: recommended, or in an audit the one in use */
    ts_details *details; /* for each of the advice's promises */
    double least_error;  /* that it catches in all of its groups; NAN if that is not known */
    ts_arena *arena;
} ts_advice_row;

typedef struct ts_advice_rows {
    int count;
    ts_advice_row *items;
} ts_advice_rows;

/* What differs between the two commands. */
typedef struct ts_advice_layout {
    void (*print_heading)(const ts_advice_row *row, bool is_verbose);
    void (*print_sentences)(const ts_advice_row *row); /* under the heading of a lone tolerance */
    void (*print_title)(const ts_advice_row *first);   /* of a table */
    const char *headings;                              /* of the columns that `add_cells` fills */
    void (*add_cells)(ts_table *table, const ts_advice_row *row);
    /* Ends a brief answer, before its warnings. It may be NULL. */
    void (*print_ending)(ts_advice_rows with_tolerances);
} ts_advice_layout;

/* Whether the text is to have every detail. Planted defects are one, so --power asks for them. */
bool ts_wants_details(const ts_args *args);

/* Prints all but the next command. Returns false if a finding's replay has taken that place. */
bool ts_print_advice(ts_reading *reading, const ts_args *args, const ts_calibration *calibration,
                     const ts_defect_runs *runs, const ts_advice_layout *layout);

/* A rate for one case, as the share of the user's tests that it lets fail: "0.1%". */
const char *ts_show_test_rate(const ts_advice_row *row, double case_rate);

/* "cases", or "50-case tests" under --test-cases. */
const char *ts_test_noun(const ts_advice_row *row);

/* " It catches errors of 0.8%.", or "" if that is not known or a warning says it better. */
const char *ts_catch_sentence(const ts_advice_row *row);

#endif
