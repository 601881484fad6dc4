#include "kernels/worker/guarded.h"

#include "kernels/worker/protocol.h"
#include "kernels/worker/reserved.h"

#include <pthread.h>
#include <unistd.h>
#include <wchar.h>

enum {
    ALIGNMENT = 64,
    /* Linux allows a process 65,530 mappings, and each block makes two. */
    MOST_BLOCKS = 16384,
    MOST_TAKEN = MOST_BLOCKS / 2,
    CLASSES_PER_OCTAVE = 8,
    CLASS_COUNT = 64 * CLASSES_PER_OCTAVE,
    /* A free block keeps its memory, since fresh pages are slow, but only within these limits. */
    LARGEST_KEPT_BLOCK = 32 << 20,
    MOST_KEPT_BYTES = 128 << 20
};

#define LARGEST_BLOCK ((size_t)1 << 44)

typedef struct block {
    char *start;
    size_t open; /* bytes from `start` that have memory: a guard, the data and a guard */
    char *data;
    size_t size;
    ts_block_use use;
    uint16_t pattern; /* that the guards repeat */
    bool is_mapped;
    int size_class;
    int taken_at; /* its place in `taken`, or -1 */
    struct block *next_free;
} block;

static struct {
    block blocks[MOST_BLOCKS]; /* in order of address */
    int block_count;
    block *taken[MOST_TAKEN];
    int taken_count;
    block *free[CLASS_COUNT];
    size_t kept_bytes;
    size_t page;
    int poison;
    unsigned serial; /* of blocks in this call */
    ts_strays strays;
} the;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

/* A kernel's library may fork while another of its threads allocates. */
__attribute__((constructor)) static void start(void) {
    the.page = (size_t)sysconf(_SC_PAGESIZE);
    the.poison = TS_POISON;
    pthread_atfork(lock, unlock, unlock);
}

/* A kernel with no masks loads one guard and stores it in another, or in the same one if it works
 * in place, and arithmetic keeps a NaN's payload. So each block that may be written has a NaN of
 * its own, and a signalling one, which arithmetic changes. The usual one signals in f32 and bf16,
 * is quiet in f16, and is near -1e305 in f64. */
static uint16_t next_pattern(const ts_block_use *use) {
    if (use->is_read_only) {
        return TS_POISON * 0x101;
    }
    return (uint16_t)((use->is_f16 ? 0xfd81 : 0xff81) + the.serial++ % 63);
}

static char byte_of(uint16_t pattern, const char *at) {
    return (char)(pattern >> (uintptr_t)at % 2 * 8);
}

static void fill(char *bytes, size_t size, uint16_t pattern) {
    size_t at = 0;
    for (; at < size && (uintptr_t)(bytes + at) % sizeof(wchar_t) != 0; at++) {
        bytes[at] = byte_of(pattern, bytes + at);
    }
    size_t words = (size - at) / sizeof(wchar_t);
    wmemset((wchar_t *)(void *)(bytes + at), (wchar_t)(pattern * 0x10001U), words);
    for (at += words * sizeof(wchar_t); at < size; at++) {
        bytes[at] = byte_of(pattern, bytes + at);
    }
}

static void fill_guards(const block *b, uint16_t pattern) {
    size_t lead = (size_t)(b->data - b->start);
    fill(b->start, lead, pattern);
    fill(b->data + b->size, b->open - lead - b->size, pattern);
}

static bool holds(const char *bytes, size_t size, uint16_t pattern) {
    return bytes[0] == byte_of(pattern, bytes) && bytes[1] == byte_of(pattern, bytes + 1) &&
           memcmp(bytes, bytes + 2, size - 2) == 0;
}

/* A broken guard is filled again, so that no later call is charged for it. */
static void check_guard(const block *b, char *guard, size_t size) {
    if (holds(guard, size, b->pattern)) {
        return;
    }
    size_t at = 0;
    while (at < size && guard[at] == byte_of(b->pattern, guard + at)) {
        at++;
    }
    ts_strays_note(&the.strays, b->use.outputs, b->use.name, b->size, guard + at - b->data);
    fill(guard, size, b->pattern);
}

static void check(const block *b) {
    size_t lead = (size_t)(b->data - b->start);
    check_guard(b, b->data + b->size, b->open - lead - b->size);
    check_guard(b, b->start, lead);
}

/* Rounds a size up to that of its class, by at most an eighth. */
static int class_of(size_t *size) {
    size_t pages = *size / the.page;
    int shift = 0;
    while ((pages - 1) >> shift >= 2 * (size_t)CLASSES_PER_OCTAVE) {
        shift++;
    }
    size_t steps = ((pages - 1) >> shift) + 1;
    *size = (steps << shift) * the.page;
    return shift * CLASSES_PER_OCTAVE + (int)steps;
}

static void close_block(block *b) {
    if (b->open > 0) {
        ts_reserved_close(b->start, b->open);
    }
    b->open = 0;
}

static void close_free_blocks(void) {
    for (int i = 0; i < the.block_count; i++) {
        if (the.blocks[i].taken_at < 0) {
            close_block(&the.blocks[i]);
        }
    }
    the.kept_bytes = 0;
}

static void put_free(block *b) {
    if (b->is_mapped || b->open > LARGEST_KEPT_BLOCK) {
        close_block(b);
    }
    b->taken_at = -1;
    b->next_free = the.free[b->size_class];
    the.free[b->size_class] = b;
    the.kept_bytes += b->open;
    if (the.kept_bytes > MOST_KEPT_BYTES) {
        close_free_blocks();
    }
}

static block *get_free(int size_class, size_t capacity) {
    block *b = the.free[size_class];
    if (b) {
        the.free[size_class] = b->next_free;
        the.kept_bytes -= b->open;
        return b;
    }
    char *range = the.block_count < MOST_BLOCKS ? ts_reserved_range(capacity) : NULL;
    if (range) {
        b = &the.blocks[the.block_count++];
        *b = (block){range, .size_class = size_class};
    }
    return b;
}

/* A block that will be kept is opened whole, so that it suits any later size of its class. */
static bool open_block(block *b, size_t needed, size_t capacity, const size_t *region_offset) {
    b->is_mapped = region_offset != NULL;
    if (!region_offset && b->open >= needed) {
        return true;
    }
    close_block(b);
    b->open = region_offset || needed > LARGEST_KEPT_BLOCK ? needed : capacity;
    bool opened = region_offset
                      ? ts_reserved_open(b->start, b->open, TS_WORKER_REGION, *region_offset)
                      : ts_reserved_open(b->start, b->open, -1, 0);
    if (!opened) {
        close_block(b);
    }
    return opened;
}

static block *take_locked(size_t lead, size_t size, const size_t *region_offset) {
    size_t needed = ts_align_up(lead + size + TS_LARGE_GUARD, the.page);
    size_t capacity = needed;
    int size_class = class_of(&capacity);
    block *b = the.taken_count < MOST_TAKEN ? get_free(size_class, capacity) : NULL;
    if (b && !open_block(b, needed, capacity, region_offset)) {
        put_free(b);
        return NULL;
    }
    if (b) {
        b->data = b->start + lead;
        b->size = size;
        b->taken_at = the.taken_count++;
        the.taken[b->taken_at] = b;
    }
    return b;
}

/* The data comes `lead` bytes into the block. */
static void *take(size_t lead, size_t size, const size_t *region_offset, const ts_block_use *use) {
    lock();
    block *b = size <= LARGEST_BLOCK ? take_locked(lead, size, region_offset) : NULL;
    if (b) {
        b->use = *use;
        b->pattern = next_pattern(use);
        fill_guards(b, b->pattern);
    }
    unlock();
    return b ? b->data : NULL;
}

void *ts_guarded_allocate(size_t size) {
    void *data = take(TS_LARGE_GUARD, size, NULL, &(ts_block_use){.outputs = TS_EVERY_OUTPUT});
    return data ? memset(data, the.poison, size) : NULL;
}

void *ts_guarded_copy(const void *bytes, size_t size, const ts_block_use *use) {
    void *data = take(TS_LARGE_GUARD + (uintptr_t)bytes % ALIGNMENT, size, NULL, use);
    return data ? memcpy(data, bytes, size) : NULL;
}

void *ts_guarded_map(size_t offset, size_t size, const ts_block_use *use) {
    size_t first_page = (offset - TS_LARGE_GUARD) / the.page * the.page;
    return take(offset - first_page, size, &first_page, use);
}

static block *block_of(const void *data) {
    int low = 0;
    for (int high = the.block_count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(the.blocks[middle].start <= (const char *)data ? &low : &high) = middle;
    }
    return &the.blocks[low];
}

size_t ts_guarded_size(const void *data) {
    lock();
    size_t size = block_of(data)->size;
    unlock();
    return size;
}

static void give_back(block *b) {
    check(b);
    if (b->is_mapped) {
        fill_guards(b, TS_POISON * 0x101); /* as the judge left them */
    }
    block *last = the.taken[--the.taken_count];
    the.taken[b->taken_at] = last;
    last->taken_at = b->taken_at;
    put_free(b);
}

bool ts_guarded_free(void *data) {
    if (!ts_is_reserved(data)) {
        return false;
    }
    lock();
    block *b = block_of(data);
    if (b->taken_at >= 0) {
        give_back(b);
    }
    unlock();
    return true;
}

void ts_guarded_begin(int poison) {
    lock();
    the.poison = poison;
    the.serial = 0;
    unlock();
}

ts_strays ts_guarded_check(void) {
    lock();
    for (int i = 0; i < the.taken_count; i++) {
        check(the.taken[i]);
    }
    if (ts_reserved_was_written()) {
        ts_strays_note_far(&the.strays);
    }
    ts_strays found = the.strays;
    the.strays.outputs = 0;
    unlock();
    return found;
}
