/* Checks of an installation on the machine that it is on, and of that machine's cards. A check that
 * does not pass is reported. A function here fails only where no checking can go on. */
#ifndef TS_RUNNER_SELFTEST_SELFTEST_H
#define TS_RUNNER_SELFTEST_SELFTEST_H

#include "runner/pool/pool.h"

typedef enum ts_check_result {
    TS_CHECK_PASSED,
    TS_CHECK_FAILED,
    TS_CHECK_NOTED /* worth knowing, and no fault */
} ts_check_result;

typedef struct ts_check {
    int card; /* or -1 */
    const char *name;
    ts_check_result result;
    const char *detail;
} ts_check;

typedef struct ts_selftest {
    int64_t cases; /* for each kernel on each card */
    /* Hears of each check as it ends. The texts last only until it returns. */
    void (*report)(void *context, const ts_check *check);
    void *context;
} ts_selftest;

/* The installed files, the number formats, and the built-in kernels in a worker. */
bool ts_selftest_host(const ts_selftest *test, ts_error *error);

/* On each visible card: the tensor cores against their model, every kernel against its twin, and
 * the card's judge against the CPU's. */
bool ts_selftest_cards(const ts_selftest *test, ts_error *error);

#endif
