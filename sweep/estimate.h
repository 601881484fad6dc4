/* What a suite would cost, from running a few of its cases and drawing many. Nothing is written. */
#ifndef TS_SWEEP_ESTIMATE_H
#define TS_SWEEP_ESTIMATE_H

#include "sweep/startup.h"

typedef struct ts_estimate {
    int64_t timed;       /* cases that were run */
    double job_seconds;  /* for all its cases, on one job */
    double memory_bytes; /* of one job, on the largest case drawn */
    double disk_bytes;   /* of the journal; run.h5 is of about that size too */
} ts_estimate;

bool ts_estimate_suite(ts_startup *startup, int suite, ts_estimate *estimate, ts_error *error);

#endif
