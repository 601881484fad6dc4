#include "sweep/schedule.h"

#include <math.h>
#include <string.h>

/* An item's work. Long enough that one coordinator serves thousands of jobs, and short enough that
 * a kill loses little. */
#define ITEM_SECONDS 0.25
/* Near the end items shrink, so that jobs finish together, but not below this. */
#define SHORTEST_ITEM_SECONDS 0.004
/* A job is taken for stalled after this long, plus some of its suite's longest silences. */
#define STALL_SECONDS 5.0
#define STALL_FACTOR 4.0
/* A job whose rank is alive also gets this many timeouts, and this long to replace its workers. */
#define LIVING_TIMEOUTS 3.0
#define LIVING_SECONDS 120.0

enum {
    /* An item holds at most this many times the cases that its suite's pace was measured on. */
    GROWTH = 8
};

typedef struct interval {
    int64_t first, end;
} interval;

/* One suite. */
struct ts_queue {
    ts_buffer owed; /* of intervals, in order */
    int64_t first, end;
    int64_t cursor; /* no case from here on has been handed out */
    int64_t timed;
    double seconds; /* that the timed cases took */
    double longest_report;
};

typedef struct lease {
    ts_span rest;
    double heard;    /* when the job last reported */
    double heard_at; /* when its rank was last known to be alive */
} lease;

/* Takes first .. end - 1 off a queue's debts, and returns how many were on them. */
static int64_t strike(ts_queue *queue, int64_t first, int64_t end) {
    int64_t struck = 0;
    for (int64_t i = 0; i < TS_LENGTH(&queue->owed, interval); i++) {
        interval debt = TS_ITEMS(&queue->owed, interval)[i];
        if (debt.first >= end) {
            break;
        }
        if (debt.end <= first) {
            continue;
        }
        struck += ts_min(debt.end, end) - ts_max(debt.first, first);
        interval pieces[2];
        size_t count = 0;
        if (debt.first < first) {
            pieces[count++] = (interval){debt.first, first};
        }
        if (end < debt.end) {
            pieces[count++] = (interval){end, debt.end};
        }
        size_t after = queue->owed.size - (size_t)(i + 1) * sizeof debt;
        TS_PUSH(&queue->owed, interval);
        interval *at = TS_ITEMS(&queue->owed, interval) + i;
        memmove(at + count, at + 1, after);
        memcpy(at, pieces, count * sizeof debt);
        queue->owed.size -= (2 - count) * sizeof debt;
        i += (int64_t)count - 1;
    }
    return struck;
}

/* The first owed cases at or after `from`, or an empty interval. */
static interval owed_from(const ts_queue *queue, int64_t from) {
    const interval *debts = TS_ITEMS(&queue->owed, interval);
    int64_t low = 0;
    int64_t high = TS_LENGTH(&queue->owed, interval);
    for (int64_t count = high; count > 0; count = high - low) {
        int64_t middle = low + count / 2;
        low = debts[middle].end <= from ? middle + 1 : low;
        high = debts[middle].end <= from ? high : middle;
    }
    if (low == TS_LENGTH(&queue->owed, interval)) {
        return (interval){queue->end, queue->end};
    }
    return (interval){ts_max(debts[low].first, from), debts[low].end};
}

ts_schedule ts_schedule_start(const ts_span *wanted, int suite_count, const ts_buffer *held,
                              int jobs, ts_arena *arena) {
    ts_schedule schedule = {suite_count, TS_ZEROS(arena, ts_queue, suite_count), .jobs = jobs};
    memset(ts_buffer_grow(&schedule.leases, (size_t)jobs * sizeof(lease)), 0,
           (size_t)jobs * sizeof(lease));
    for (int i = 0; i < suite_count; i++) {
        ts_queue *queue = &schedule.queues[i];
        queue->cursor = queue->first = wanted[i].first;
        queue->end = wanted[i].first + wanted[i].count;
        if (wanted[i].count > 0) {
            *TS_PUSH(&queue->owed, interval) = (interval){queue->first, queue->end};
        }
        schedule.wanted += wanted[i].count;
    }
    schedule.owed = schedule.wanted;
    for (int64_t i = 0; i < TS_LENGTH(held, ts_span); i++) {
        const ts_span *span = &TS_ITEMS(held, ts_span)[i];
        schedule.owed -=
            strike(&schedule.queues[span->suite], span->first, span->first + span->count);
    }
    return schedule;
}

void ts_schedule_free(ts_schedule *schedule) {
    for (int i = 0; i < schedule->suite_count; i++) {
        ts_buffer_free(&schedule->queues[i].owed);
    }
    ts_buffer_free(&schedule->leases);
}

static int64_t item_size(const ts_schedule *schedule, const ts_queue *queue) {
    if (queue->timed == 0) {
        return 1;
    }
    double pace = (double)queue->timed / fmax(queue->seconds, 1e-9);
    double fair_share = (double)(queue->end - queue->cursor) / (2.0 * schedule->jobs);
    double size = fmin(ITEM_SECONDS * pace, fmax(fair_share, SHORTEST_ITEM_SECONDS * pace));
    return (int64_t)fmax(1, fmin(size, (double)queue->timed * GROWTH));
}

static bool next_fresh(ts_schedule *schedule, ts_span *item) {
    int behind = -1;
    double least = INFINITY;
    for (int i = 0; i < schedule->suite_count; i++) {
        ts_queue *queue = &schedule->queues[i];
        queue->cursor = owed_from(queue, queue->cursor).first;
        double share =
            (double)(queue->cursor - queue->first) / (double)ts_max(queue->end - queue->first, 1);
        if (queue->cursor < queue->end && share < least) {
            least = share;
            behind = i;
        }
    }
    if (behind < 0) {
        return false;
    }
    ts_queue *queue = &schedule->queues[behind];
    int64_t count =
        ts_min(item_size(schedule, queue), owed_from(queue, queue->cursor).end - queue->cursor);
    *item = (ts_span){.suite = behind, .first = queue->cursor, .count = count};
    queue->cursor += count;
    return true;
}

static bool is_stalled(const ts_schedule *schedule, const lease *held, double now) {
    double patience =
        STALL_SECONDS + STALL_FACTOR * schedule->queues[held->rest.suite].longest_report;
    if (now - held->heard_at < patience) {
        patience += LIVING_SECONDS + LIVING_TIMEOUTS * schedule->timeout;
    }
    return held->rest.count > 0 && now - held->heard >= patience;
}

static bool next_overdue(ts_schedule *schedule, double now, ts_span *item) {
    if (now < schedule->next_search) {
        return false;
    }
    for (int job = 0; job < schedule->jobs; job++) {
        lease *held = &TS_ITEMS(&schedule->leases, lease)[job];
        const ts_queue *queue = &schedule->queues[held->rest.suite];
        if (!is_stalled(schedule, held, now)) {
            continue;
        }
        /* The debt passes to the new job, which may stall in its turn. */
        int64_t end = held->rest.first + held->rest.count;
        int64_t first = owed_from(queue, held->rest.first).first;
        *item = (ts_span){.suite = held->rest.suite, .first = first, .count = end - first};
        held->rest.count = 0;
        if (first < end) {
            return true;
        }
    }
    schedule->next_search = now + ITEM_SECONDS;
    return false;
}

bool ts_schedule_next(ts_schedule *schedule, int job, double now, ts_span *item) {
    /* Overdue cases come first: a hole early in a suite voids the later cases' statistics. */
    if (!next_overdue(schedule, now, item) && !next_fresh(schedule, item)) {
        return false;
    }
    TS_ITEMS(&schedule->leases, lease)[job] = (lease){*item, now, now};
    return true;
}

void ts_schedule_heartbeat(ts_schedule *schedule, int job, double now) {
    TS_ITEMS(&schedule->leases, lease)[job].heard_at = now;
}

int64_t ts_schedule_credit(ts_schedule *schedule, int job, const ts_span *span, double seconds,
                           double now) {
    ts_queue *queue = &schedule->queues[span->suite];
    lease *held = &TS_ITEMS(&schedule->leases, lease)[job];
    if (held->rest.count > 0) {
        held->rest.first += span->count;
        held->rest.count -= span->count;
        held->heard = now;
    }
    queue->timed += span->count;
    queue->seconds += seconds;
    queue->longest_report = fmax(queue->longest_report, seconds);
    int64_t fresh = strike(queue, span->first, span->first + span->count);
    schedule->owed -= fresh;
    return fresh;
}
