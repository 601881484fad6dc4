/* Which kernels run on an op's cases, and what their outputs are held against. */
#ifndef TS_CASES_CONFIG_KERNEL_SET_H
#define TS_CASES_CONFIG_KERNEL_SET_H

#include "analysis/measure/measure.h"

enum {
    TS_MAX_KERNELS = 256 /* in one kernel set */
};

#define TS_USUAL_TIMEOUT 300.0

typedef struct ts_kernel_set {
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
} ts_kernel_set;

/* No kernels and no rules, against the reference. */
ts_kernel_set ts_kernel_set_start(const ts_op *op);

ts_against ts_kernel_set_against(const ts_kernel_set *kernel_set);

/* Fails when the kernel set is full, or when the rule needs a kernel for `against` and has none. */
bool ts_kernel_set_add_rule(ts_kernel_set *kernel_set, const ts_rule *rule, ts_error *error);

#endif
