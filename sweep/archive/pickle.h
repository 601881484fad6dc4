/* Reads a pickle as inert data. Where Python would import a name or call it, this only writes down
 * that it was asked to, so a file can never run anything. */
#ifndef TS_SWEEP_ARCHIVE_PICKLE_H
#define TS_SWEEP_ARCHIVE_PICKLE_H

#include "sweep/archive/zip.h"

typedef enum ts_pickled_kind {
    TS_PICKLED_NONE,
    TS_PICKLED_INTEGER,
    TS_PICKLED_TEXT, /* a string; or a float or a truth value, written out */
    TS_PICKLED_LIST, /* or a tuple */
    TS_PICKLED_DICT, /* its items are keys and values in turn */
    TS_PICKLED_NAME, /* "module.name" */
    TS_PICKLED_CALL, /* of the name in `text`, with the arguments as items */
    TS_PICKLED_MARK
} ts_pickled_kind;

/* A value may hold itself. */
typedef struct ts_pickled {
    ts_pickled_kind kind;
    const char *text; /* never NULL */
    int64_t integer;
    int64_t count, capacity;
    struct ts_pickled **items;
} ts_pickled;

/* A persistent id stands for itself. The result is in the arena. */
bool ts_unpickle(ts_bytes pickle, ts_arena *arena, const ts_pickled **root, ts_error *error);

#endif
