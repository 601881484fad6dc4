/* Which kernels run on an op's cases, and what their outputs are held against. */
#ifndef TS_SWEEP_LINEUP_H
#define TS_SWEEP_LINEUP_H

#include "analysis/measure.h"

enum {
    TS_MAX_KERNELS = 256 /* in one lineup */
};

#define TS_USUAL_TIMEOUT 300.0

typedef struct ts_lineup {
    const ts_op *op;
    int kernel_count;
    const char **kernels;
    /* "reference", "rounded" or a kernel, which need not be among the others. */
    const char *against;
    int rule_count;
    ts_rule rules[TS_MAX_RULES];
    double timeout;     /* seconds, for each call */
    const char *params; /* one of the cases' settings, which all have its names; or NULL */
    /* Where each name was written, for errors about it. Either may be NULL. */
    const char **places;
    const char *against_place;
} ts_lineup;

/* No kernels and no rules, against the reference. */
ts_lineup ts_lineup_start(const ts_op *op);

ts_against ts_lineup_against(const ts_lineup *lineup);

/* Fails when the lineup is full, or when the rule needs a kernel for `against` and has none. */
bool ts_lineup_add_rule(ts_lineup *lineup, const ts_rule *rule, ts_error *error);


#endif
