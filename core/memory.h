/* The one way to allocate. Most memory comes from an arena and is given back all at once; what
 * must grow is a ts_buffer. Neither returns NULL: running out of memory ends the process with
 * status 3, which loses nothing, since results are journalled and sizes are checked beforehand. */
#ifndef TS_CORE_MEMORY_H
#define TS_CORE_MEMORY_H

#include "core/base.h"

typedef struct ts_block ts_block;

/* Zero-initialise one to start. Not thread-safe. */
typedef struct ts_arena {
    ts_block *first;
    ts_block *current;
    size_t used; /* bytes of `current` */
} ts_arena;

typedef struct ts_mark {
    ts_block *block;
    size_t used;
} ts_mark;

/* Uninitialised, and aligned to 64 bytes. */
void *ts_arena_take(ts_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *ts_arena_zeros(ts_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
char *ts_arena_copy_text(ts_arena *arena, const char *text, size_t length);
char *ts_arena_format(ts_arena *arena, const char *format, ...) TS_PRINTF(2, 3);

#define TS_TAKE(arena, type, count) ((type *)ts_arena_take(arena, (size_t)(count), sizeof(type)))
#define TS_ZEROS(arena, type, count) ((type *)ts_arena_zeros(arena, (size_t)(count), sizeof(type)))

/* Rewinding takes back all that followed the mark, and keeps the memory for the next taker. So a
 * loop over cases allocates nothing once it has met its largest. */
ts_mark ts_arena_mark(const ts_arena *arena);
void ts_arena_rewind(ts_arena *arena, ts_mark mark);
void ts_arena_clear(ts_arena *arena);
void ts_arena_free(ts_arena *arena);

/* Growing bytes: text, or an array of one type. Zero-initialise one to start. A zero byte always
 * follows the contents. Growing may move them. */
typedef struct ts_buffer {
    char *data;
    size_t size;
    size_t capacity;
} ts_buffer;

/* Adds `size` uninitialised bytes and returns them. */
void *ts_buffer_grow(ts_buffer *buffer, size_t size) __attribute__((returns_nonnull));
void ts_buffer_append(ts_buffer *buffer, const void *data, size_t size);
void ts_buffer_print(ts_buffer *buffer, const char *format, ...) TS_PRINTF(2, 3);
const char *ts_buffer_text(const ts_buffer *buffer);
void ts_buffer_clear(ts_buffer *buffer);
void ts_buffer_free(ts_buffer *buffer);

/* Moves the contents into the arena, and frees the buffer. */
void *ts_buffer_finish(ts_buffer *buffer, ts_arena *arena);

#define TS_PUSH(buffer, type) ((type *)ts_buffer_grow(buffer, sizeof(type)))
#define TS_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define TS_LENGTH(buffer, type) ((int64_t)((buffer)->size / sizeof(type)))

#endif
