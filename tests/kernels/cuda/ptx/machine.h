/* What the interpreter's parts share: instructions, threads and memory. */
#ifndef TS_TESTS_KERNELS_CUDA_PTX_MACHINE_H
#define TS_TESTS_KERNELS_CUDA_PTX_MACHINE_H

#include "tests/kernels/cuda/ptx/ptx.h"

enum {
    WARP = 32,
    MOST_OPERANDS = 14, /* of mma */
    MOST_ARRAYS = 16,   /* of a kernel's parameters, and of its shared arrays */
    /* Parameter or shared array i lies at (i + 1) << ARRAY_BITS, so an overrun meets nothing. */
    ARRAY_BITS = 20
};

typedef enum type_kind {
    UNSIGNED = 1, /* and untyped bits, and predicates */
    SIGNED = 2,
    FLOAT = 4,
    INTEGER = UNSIGNED | SIGNED,
    ANY = INTEGER | FLOAT
} type_kind;

typedef struct type {
    type_kind kind;
    int bits;
} type;

/* The registers that come before a kernel's own. */
enum {
    ZERO,
    THREAD_INDEX,
    THREAD_COUNT,
    BLOCK_INDEX,
    BLOCK_COUNT,
    FIRST_REGISTER
};

/* A register plus a constant. That covers numbers, names, labels and addresses too. */
typedef struct operand {
    uint64_t constant;
    int slot;
} operand;

typedef struct instruction instruction;
typedef struct block block;

typedef enum thread_state {
    RUNNING,
    AT_WARP_MEETING,
    AT_BARRIER,
    ENDED
} thread_state;

typedef struct thread {
    uint64_t *registers;
    const instruction *next;
    thread_state state;
    int index;
    block *block;
} thread;

typedef struct opcode {
    const char *name; /* without its types */
    type_kind kinds;  /* that its last type may have; 0 if it has none */
    int operand_count;
    void (*run)(thread *t, const instruction *in);
    int detail; /* for a function that serves several rows */
    /* For what a warp does together: runs once all the lanes of `mask` have come. */
    void (*meet)(thread *lanes, uint32_t mask);
} opcode;

struct instruction {
    const opcode *opcode;
    type type;        /* the last in its name */
    type result_type; /* the first */
    int guard;        /* the slot of its predicate, or ZERO */
    bool skip_if_set;
    int line;
    operand operands[MOST_OPERANDS]; /* braces and the | of a pair are dropped */
};

struct ptx_kernel {
    const char *name;
    instruction *code;
    int register_count;
    int most_threads;
    size_t parameter_sizes[MOST_ARRAYS];
    size_t shared_sizes[MOST_ARRAYS];
};

/* Each table ends at a row with no name. */
extern const opcode arithmetic_opcodes[], memory_opcodes[], control_opcodes[], mma_opcodes[];

typedef struct history history;

typedef struct region {
    char *data;
    size_t size;
    history *histories; /* one for each byte; NULL where nothing can be written */
} region;

struct block {
    const ptx_launch *launch;
    region parameters[MOST_ARRAYS];
    region shared[MOST_ARRAYS];
    /* A phase lasts from one barrier to the next. They are numbered across blocks and launches. */
    uint32_t phase, first_of_block, first_of_launch;
    ts_error *error;
    bool failed;
};

region region_make(size_t size);
void region_free(region *it);

/* Ends the launch, at the instruction that the thread is in. */
void fault(thread *t, const char *format, ...) TS_PRINTF(2, 3);

/* A value's low bits, extended as its type says. */
static inline uint64_t extended(type it, uint64_t value) {
    int spare = 64 - it.bits;
    return it.kind == SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
                             : value << spare >> spare;
}

static inline uint64_t raw(const thread *t, const instruction *in, int i) {
    return t->registers[in->operands[i].slot] + in->operands[i].constant;
}

/* Operand i, in the instruction's type. Registers may hold anything above a type's bits. */
static inline uint64_t get(const thread *t, const instruction *in, int i) {
    return extended(in->type, raw(t, in, i));
}

static inline void put(thread *t, const instruction *in, int i, uint64_t value) {
    t->registers[in->operands[i].slot] = value;
}

/* The instruction that a thread is in, or waits at. */
static inline const instruction *current(const thread *t) {
    return t->next - 1;
}

#endif
