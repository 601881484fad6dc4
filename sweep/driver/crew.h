/* A rank's job threads, and the messages between them and its main thread. Private to the driver.
 */
#ifndef TS_SWEEP_DRIVER_CREW_H
#define TS_SWEEP_DRIVER_CREW_H

#include "sweep/driver/driver.h"

typedef enum ts_letter_kind {
    /* To rank 0. */
    TS_LETTER_IDLE,
    TS_LETTER_REPORT,
    TS_LETTER_CODE,   /* holds packed entries of a ts_code_list */
    TS_LETTER_FAILED, /* holds a ts_error */
    TS_LETTER_SIGNALLED,
    TS_LETTER_PULSE,
    TS_LETTER_GONE, /* a rank's last */
    /* From rank 0. */
    TS_LETTER_ITEM,
    TS_LETTER_DRAIN, /* finish the cases in hand */
    TS_LETTER_HALT   /* drop them; rank 0's last */
} ts_letter_kind;

/* Starts every message. Its size keeps what follows aligned. */
typedef struct ts_letter {
    _Alignas(16) ts_letter_kind kind;
    int job;
} ts_letter;

ts_buffer ts_letter_make(ts_letter_kind kind, int job, const void *body, size_t size);

/* A thread that cannot be started is reported as a failed job. */
ts_crew *ts_crew_start(const ts_work *work, ts_pool *pool, ts_code_log *code_log, int jobs,
                       ts_arena *arena);

/* Takes the jobs' next letter, waiting up to `seconds` for one. */
bool ts_crew_take(ts_crew *crew, double seconds, ts_buffer *letter);

/* Takes an ITEM, DRAIN or HALT letter. */
void ts_crew_give(ts_crew *crew, ts_buffer *letter);

/* After HALT: waits for the jobs, and frees all but the first's pool. */
void ts_crew_end(ts_crew *crew);

#endif
