#include "core/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    SHARE_COST = 1 << 18, /* a few hundred microseconds, which repays starting a thread */
    MOST_HELPERS = 255
};

/* Negative while a job is busy again, and its core is still lent out. */
static atomic_int spare;

void ts_cores_spare(int change) {
    atomic_fetch_add(&spare, change);
}

static bool borrow_core(void) {
    int seen = atomic_load(&spare);
    while (seen > 0 && !atomic_compare_exchange_weak(&spare, &seen, seen - 1)) {
    }
    return seen > 0;
}

typedef struct loop {
    int64_t count, step;
    ts_items_fn *items;
    const void *context;
    _Atomic int64_t next;
} loop;

static void take_shares(loop *l, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    for (int64_t first; (first = atomic_fetch_add(&l->next, l->step)) < l->count;) {
        l->items(l->context, first, ts_min(first + l->step, l->count), arena);
        ts_arena_rewind(arena, mark);
    }
}

static void *help(void *l) {
    ts_arena arena = {0};
    take_shares(l, &arena);
    ts_arena_free(&arena);
    ts_cores_spare(1);
    return NULL;
}

void ts_share_out(int64_t count, int64_t cost, ts_items_fn *items, const void *context,
                  ts_arena *arena) {
    loop l = {count, SHARE_COST / ts_max(cost, 1) + 1, items, context};
    pthread_t helpers[MOST_HELPERS];
    int started = 0;
    while (started < ts_min(count / l.step - 1, MOST_HELPERS) && borrow_core()) {
        if (pthread_create(&helpers[started], NULL, help, &l) != 0) {
            ts_cores_spare(1);
            break;
        }
        started++;
    }
    if (started == 0) {
        l.step = count;
    }
    take_shares(&l, arena);
    while (started > 0) {
        pthread_join(helpers[--started], NULL);
    }
}
