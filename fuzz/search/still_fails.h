/* The predicate that shrinking tests, within a budget: does this fuzz case still fail in the same
 * way? One such test is a question. */
#ifndef TS_FUZZ_SEARCH_STILL_FAILS_H
#define TS_FUZZ_SEARCH_STILL_FAILS_H

#include "fuzz/search/constraints.h"
#include "fuzz/search/signature.h"
#include "sweep/mpi/dispatch.h"

typedef struct ts_predicate {
    const ts_suite *suite;
    const ts_kernel_set *kernel_set;
    ts_job *job;
    ts_pool *pool;
    ts_signature signature;

    int calls;     /* for each question: more than one for a failure that comes and goes */
    bool restarts; /* each question gets a fresh worker, */
    const ts_fuzz_case *predecessor; /* which first runs this, if it is not NULL */

    bool is_lenient;   /* any failure of the same sort will do */
    double least_size; /* a smaller error than this is some other fault's, and does not count */

    /* The count keeps a run repeatable, and the clock bounds a slow kernel. */
    int questions_left;
    double deadline;

    double work;      /* done so far, in the unit of ts_case_work */
    int64_t answers;  /* calls that the kernel did not decline */
    unsigned strided; /* the inputs that were not contiguous in the latest failure */
    unsigned outputs; /* every output that has failed since that set last changed */
    ts_buffer *seen;  /* if not NULL, holds the ts_failure of the latest call that failed */
    bool broken;      /* the work cannot go on, for the reason in `error` */
    ts_error *error;
} ts_predicate;

bool ts_predicate_is_spent(const ts_predicate *predicate);

/* Whether one call of the kernel fails. It ignores the budget. */
bool ts_fails_once(ts_predicate *predicate, const ts_fuzz_case *fuzz_case);

/* Asks one question. The answer is also false outside the suite's space, and once the budget is
 * spent. */
bool ts_still_fails(ts_predicate *predicate, const ts_fuzz_case *fuzz_case);

/* Which other values may stand in for a fuzz case's own. */
typedef enum ts_reroll {
    TS_OTHER_SEEDS,
    TS_PLAIN_FILLS, /* those, and ordinary distributions for the free inputs */
    TS_WILD_FILLS   /* all those, and any distribution */
} ts_reroll;

/* Whether it fails as it is, or with other values. Then it becomes the one that failed. A cheap
 * case gets more tries. */
bool ts_still_fails_any(ts_predicate *predicate, ts_fuzz_case *fuzz_case, ts_reroll reroll);

/* A fill with the sign that the input needs. */
ts_fill ts_fill_for(const ts_op *op, int input, ts_fill fill);

#endif
