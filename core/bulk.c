#include "core/bulk.h"

#include "core/parallel.h"

#include <stdatomic.h>
#include <string.h>

enum {
    SMALL = 1 << 20 /* bytes, which never repay a thread */
};

typedef struct bulk {
    char *to;
    const char *from;
    int byte;
    atomic_bool *differs;
} bulk;

static void copy_part(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    (void)arena;
    const bulk *b = context;
    memcpy(b->to + first, b->from + first, (size_t)(end - first));
}

static void set_part(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    (void)arena;
    const bulk *b = context;
    memset(b->to + first, b->byte, (size_t)(end - first));
}

static void compare_part(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    (void)arena;
    const bulk *b = context;
    if (memcmp(b->to + first, b->from + first, (size_t)(end - first)) != 0) {
        atomic_store(b->differs, true);
    }
}

static inline void share(size_t size, ts_items_fn *part, bulk b) {
    if (size < SMALL) {
        part(&b, 0, (int64_t)size, NULL);
    } else {
        ts_share_out((int64_t)size, 1, part, &b, &(ts_arena){0});
    }
}

void ts_bulk_copy(void *to, const void *from, size_t size) {
    share(size, copy_part, (bulk){to, from});
}

void ts_bulk_set(void *to, int byte, size_t size) {
    share(size, set_part, (bulk){to, .byte = byte});
}

bool ts_bulk_equal(const void *a, const void *b, size_t size) {
    atomic_bool differs = false;
    share(size, compare_part, (bulk){(char *)a, b, .differs = &differs});
    return !atomic_load(&differs);
}
