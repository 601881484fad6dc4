#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under ASan an arena's padding is poisoned, so that an overrun is seen as it is with malloc. */
#ifdef TS_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

enum {
    ALIGNMENT = 64,         /* a cache line, and an AVX-512 register */
    SMALLEST_BLOCK = 65536, /* holds a config or a batch of tiny cases */
    HUGE_PAGE = 2 << 20
};

struct ts_block {
    ts_block *next;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
};

static _Noreturn void out_of_memory(size_t bytes) {
    fprintf(stderr, "tolsweep: out of memory: could not get %zu bytes\n", bytes);
    _Exit(3);
}

static ts_block *new_block(size_t size) {
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    size_t total = ts_align_up(sizeof(ts_block) + size, ALIGNMENT);
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, total) != 0) {
        out_of_memory(total);
    }
    if (alignment == HUGE_PAGE) {
        madvise(memory, total, MADV_HUGEPAGE);
    }
    ts_block *block = memory;
    block->next = NULL;
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return block;
}

/* In a Python worker ASan loads too late to replace free, so nothing else would lift the poison. */
static void free_block(ts_block *block) {
    ASAN_UNPOISON_MEMORY_REGION(block->bytes, block->size);
    free(block);
}

static void free_blocks(ts_block *block) {
    while (block) {
        ts_block *next = block->next;
        free_block(block);
        block = next;
    }
}

/* Moves to a spare block that holds `size` bytes. Spares that are too small are freed on the way,
 * or a run of growing cases would keep one of every size. */
static void advance(ts_arena *arena, size_t size) {
    ts_block **link = arena->current ? &arena->current->next : &arena->first;
    while (*link && (*link)->size < size) {
        ts_block *small = *link;
        *link = small->next;
        free_block(small);
    }
    if (!*link) {
        *link = new_block(size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size);
    }
    arena->current = *link;
    arena->used = 0;
}

void *ts_arena_take(ts_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        out_of_memory(SIZE_MAX);
    }
    size_t padded = ts_align_up(bytes, ALIGNMENT);
    if (!arena->current || padded > arena->current->size - arena->used) {
        advance(arena, padded);
    }
    char *memory = arena->current->bytes + arena->used;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *ts_arena_zeros(ts_arena *arena, size_t count, size_t size) {
    void *memory = ts_arena_take(arena, count, size);
    return memset(memory, 0, count * size);
}

char *ts_arena_copy_text(ts_arena *arena, const char *text, size_t length) {
    char *copy = TS_TAKE(arena, char, length + 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

static size_t formatted_length(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    return length < 0 ? 0 : (size_t)length;
}

char *ts_arena_format(ts_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = formatted_length(format, args) + 1;
    char *text = TS_TAKE(arena, char, size);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

ts_mark ts_arena_mark(const ts_arena *arena) {
    return (ts_mark){arena->current, arena->used};
}

void ts_arena_rewind(ts_arena *arena, ts_mark mark) {
    arena->current = mark.block;
    arena->used = mark.used;
}

void ts_arena_clear(ts_arena *arena) {
    ts_arena_rewind(arena, (ts_mark){0});
}

void ts_arena_free(ts_arena *arena) {
    free_blocks(arena->first);
    *arena = (ts_arena){0};
}

void *ts_buffer_grow(ts_buffer *buffer, size_t size) {
    if (size > SIZE_MAX / 4 - buffer->size) {
        out_of_memory(SIZE_MAX);
    }
    size_t needed = buffer->size + size + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t capacity = needed + needed / 2 + ALIGNMENT;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            out_of_memory(capacity);
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return added;
}

void ts_buffer_append(ts_buffer *buffer, const void *data, size_t size) {
    if (size > 0) {
        memcpy(ts_buffer_grow(buffer, size), data, size);
    }
}

void ts_buffer_print(ts_buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = formatted_length(format, args);
    vsnprintf(ts_buffer_grow(buffer, length), length + 1, format, args);
    va_end(args);
}

const char *ts_buffer_text(const ts_buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

void ts_buffer_clear(ts_buffer *buffer) {
    buffer->size = 0;
    if (buffer->data) {
        buffer->data[0] = '\0';
    }
}

void ts_buffer_free(ts_buffer *buffer) {
    free(buffer->data);
    *buffer = (ts_buffer){0};
}

void *ts_buffer_finish(ts_buffer *buffer, ts_arena *arena) {
    char *copy = ts_arena_copy_text(arena, ts_buffer_text(buffer), buffer->size);
    ts_buffer_free(buffer);
    return copy;
}
