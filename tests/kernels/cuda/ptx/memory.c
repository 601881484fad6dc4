/* Loads and stores, with their bounds, and the search for races. */
#include "tests/kernels/cuda/ptx/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    /* Allocation i lies at (i + 1) << ALLOCATION_BITS, which is above any address of the host's. */
    ALLOCATION_BITS = 48,
    MOST_ALLOCATIONS = 1024,
    SEVERAL = -1
};

/* The last accesses that began at a byte. */
struct history {
    uint32_t written, read; /* phases */
    int16_t writer, reader; /* threads; the reader may be SEVERAL */
};

static region allocations[MOST_ALLOCATIONS];
static bool is_the_hosts[MOST_ALLOCATIONS], is_shared[MOST_ALLOCATIONS];

region region_make(size_t size) {
    region it = {malloc(size + 1), size, calloc(size + 1, sizeof(history))};
    if (!it.data || !it.histories) {
        abort();
    }
    memset(it.data, 0xff, size);
    return it;
}

void region_free(region *it) {
    free(it->data);
    free(it->histories);
    *it = (region){0};
}

void *ptx_allocate(size_t size, void *host) {
    uint64_t i = 0;
    while (allocations[i].data) {
        if (++i == MOST_ALLOCATIONS) {
            abort();
        }
    }
    allocations[i] = region_make(size);
    is_the_hosts[i] = host != NULL;
    if (host) {
        free(allocations[i].data);
        allocations[i].data = host;
    }
    uint64_t number = (i + 1) << ALLOCATION_BITS;
    void *address;
    memcpy(&address, &number, sizeof address);
    return address;
}

/* The region that holds these bytes, if one does. */
static region *find(region *regions, uint64_t count, int bits, uint64_t address, size_t size,
                    size_t *offset) {
    uint64_t i = (address >> bits) - 1;
    *offset = address & ((UINT64_C(1) << bits) - 1);
    bool inside = i < count && regions[i].data && size <= regions[i].size &&
                  *offset <= regions[i].size - size;
    return inside ? &regions[i] : NULL;
}

/* As on a card, memory of the host's that is mapped has the same address on both sides. */
static region *find_global(uint64_t address, size_t size, size_t *offset) {
    for (int i = 0; address >> ALLOCATION_BITS == 0 && i < MOST_ALLOCATIONS; i++) {
        *offset = address - (uintptr_t)allocations[i].data;
        if (is_the_hosts[i] && *offset < allocations[i].size &&
            size <= allocations[i].size - *offset) {
            return &allocations[i];
        }
    }
    return find(allocations, MOST_ALLOCATIONS, ALLOCATION_BITS, address, size, offset);
}

bool ptx_free(void *address) {
    size_t offset;
    region *it = find_global((uintptr_t)address, 0, &offset);
    if (!it || offset != 0 || is_the_hosts[it - allocations]) {
        return false;
    }
    if (is_shared[it - allocations]) {
        is_shared[it - allocations] = false;
        munmap(it->data, it->size);
        it->data = NULL;
    }
    region_free(it);
    return true;
}

void ptx_share(void *address, int file) {
    size_t offset;
    region *it = find_global((uintptr_t)address, 0, &offset);
    free(it->data);
    it->data = mmap(NULL, it->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    is_shared[it - allocations] = true;
}

void *ptx_bytes(const void *address, size_t size) {
    size_t offset;
    const region *it = find_global((uintptr_t)address, size, &offset);
    return it ? it->data + offset : NULL;
}

enum {
    GLOBAL,
    SHARED,
    PARAMETER
};

static const char *const space_names[] = {"global", "shared", "parameter"};

/* Nothing orders this thread after an access by another in this phase, or by another block. */
static bool is_unordered(const thread *t, int space, uint32_t phase, int by) {
    const block *b = t->block;
    if (phase == b->phase) {
        return by != t->index;
    }
    return space == GLOBAL && phase >= b->first_of_launch && phase < b->first_of_block;
}

static void note_access(thread *t, int space, history *past, bool writes) {
    uint32_t now = t->block->phase;
    if (is_unordered(t, space, past->written, past->writer)) {
        fault(t, "a race in %s memory with a write by thread %d", space_names[space], past->writer);
    } else if (writes && is_unordered(t, space, past->read, past->reader)) {
        fault(t, "a race in %s memory with another thread's read", space_names[space]);
    } else if (writes) {
        past->written = now;
        past->writer = (int16_t)t->index;
    } else {
        past->reader =
            (int16_t)(past->read == now && past->reader != t->index ? SEVERAL : t->index);
        past->read = now;
    }
}

static void *reach(thread *t, int space, uint64_t address, size_t size, bool writes) {
    size_t offset;
    region *arrays = space == SHARED ? t->block->shared : t->block->parameters;
    region *it = space == GLOBAL
                     ? find_global(address, size, &offset)
                     : find(arrays, MOST_ARRAYS, ARRAY_BITS, (uint32_t)address, size, &offset);
    if (!it || (offset & (size - 1)) != 0) {
        fault(t, "%s %s access at 0x%" PRIx64, it ? "a misaligned" : "an out-of-bounds",
              space_names[space], address);
        return NULL;
    }
    if (it->histories) {
        note_access(t, space, &it->histories[offset], writes);
    }
    return it->data + offset;
}

/* The address follows the registers, of which a vector load has several. */
static void load(thread *t, const instruction *in) {
    int count = in->opcode->operand_count - 1;
    size_t size = (size_t)in->type.bits / 8;
    uint64_t address = raw(t, in, count);
    for (int i = 0; i < count; i++) {
        const void *from = reach(t, in->opcode->detail, address + (size_t)i * size, size, false);
        uint64_t value = 0;
        if (from) {
            memcpy(&value, from, size);
        }
        put(t, in, i, extended(in->type, value));
    }
}

static void store(thread *t, const instruction *in) {
    size_t size = (size_t)in->type.bits / 8;
    uint64_t value = raw(t, in, 1);
    void *to = reach(t, in->opcode->detail, raw(t, in, 0), size, true);
    if (to) {
        memcpy(to, &value, size);
    }
}

/* Threads run one at a time, so this is atomic. It races with nothing that the kernels do. */
static void atomic_or(thread *t, const instruction *in) {
    size_t offset;
    const region *it = find_global(raw(t, in, 1), sizeof(uint32_t), &offset);
    if (!it) {
        fault(t, "an out-of-bounds atomic access");
        return;
    }
    uint32_t *word = (uint32_t *)(it->data + offset);
    uint32_t before = *word;
    *word |= (uint32_t)raw(t, in, 2);
    put(t, in, 0, before);
}

static void nothing(thread *t, const instruction *in) {
    (void)t, (void)in;
}

const opcode memory_opcodes[] = {
    {"ld.global", ANY, 2, load, GLOBAL},
    {"ld.shared", ANY, 2, load, SHARED},
    {"ld.param", ANY, 2, load, PARAMETER},
    {"ld.param.v2", ANY, 3, load, PARAMETER},
    {"ld.param.v4", ANY, 5, load, PARAMETER},
    {"st.global", ANY, 2, store, GLOBAL},
    {"st.shared", ANY, 2, store, SHARED},
    {"atom.global.or", UNSIGNED, 3, atomic_or},
    {"membar.sys", 0, 0, nothing}, /* every store here is seen at once */
    {NULL},
};
