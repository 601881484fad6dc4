/* Runs a grid, one block at a time. Each thread runs alone until it must wait for others. */
#include "tests/kernels/cuda/ptx/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fault(thread *t, const char *format, ...) {
    block *b = t->block;
    t->state = ENDED;
    if (b->failed) {
        return;
    }
    char what[256];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    ts_error_set(b->error, TS_SYSTEM, "%s, line %d, block %d, thread %d: %s",
                 b->launch->kernel->name, current(t)->line, (int)t->registers[BLOCK_INDEX],
                 t->index, what);
    b->failed = true;
}

static void branch(thread *t, const instruction *in) {
    t->next = t->block->launch->kernel->code + raw(t, in, 0);
}

static void change_state(thread *t, const instruction *in) {
    t->state = (thread_state)in->opcode->detail;
}

static void trap(thread *t, const instruction *in) {
    (void)in;
    fault(t, "a trap");
}

enum {
    BY_INDEX,
    BUTTERFLY
};

/* The operands are d, p, a, b, c and the mask. Only whole warps are known, for which c is 31. */
static void shuffle(thread *lanes, uint32_t mask) {
    uint64_t offered[WARP] = {0};
    for (int lane = 0; lane < WARP; lane++) {
        offered[lane] = mask >> lane & 1 ? raw(&lanes[lane], current(&lanes[lane]), 2) : 0;
    }
    for (uint32_t lane = 0; lane < WARP; lane++) {
        if (!(mask >> lane & 1)) {
            continue;
        }
        thread *t = &lanes[lane];
        const instruction *in = current(t);
        uint32_t b = raw(t, in, 3) & (WARP - 1);
        uint32_t source = in->opcode->detail == BUTTERFLY ? lane ^ b : b;
        if (get(t, in, 4) != WARP - 1 || !(mask >> source & 1)) {
            fault(t, "a shuffle in segments, or from a lane outside its mask");
        }
        put(t, in, 0, offered[source]);
        put(t, in, 1, 1);
    }
}

static void only_meet(thread *lanes, uint32_t mask) {
    (void)lanes, (void)mask;
}

const opcode control_opcodes[] = {
    {"bra", 0, 1, branch},
    {"bra.uni", 0, 1, branch},
    {"ret", 0, 0, change_state, ENDED},
    {"trap", 0, 0, trap},
    {"bar.sync", 0, 1, change_state, AT_BARRIER},
    {"bar.warp.sync", 0, 1, NULL, 0, only_meet},
    {"shfl.sync.idx", UNSIGNED, 6, NULL, BY_INDEX, shuffle},
    {"shfl.sync.bfly", UNSIGNED, 6, NULL, BUTTERFLY, shuffle},
    {NULL},
};

static void run_alone(thread *t) {
    while (t->state == RUNNING) {
        const instruction *in = t->next++;
        if (in->guard != ZERO && (t->registers[in->guard] & 1) == in->skip_if_set) {
            continue;
        }
        if (in->opcode->run) {
            in->opcode->run(t, in);
        } else {
            t->state = AT_WARP_MEETING;
        }
    }
}

/* mma takes the whole warp. The others end with a mask. */
static uint32_t mask_of(const thread *t) {
    const instruction *in = current(t);
    bool is_mma = in->opcode->operand_count > 6;
    return is_mma ? ~0U : (uint32_t)raw(t, in, in->opcode->operand_count - 1);
}

/* Holds the meeting that a lane waits for, if all of its lanes are at the same instruction. */
static bool try_meeting(thread *lanes, int lane_count, int waiting) {
    const instruction *in = current(&lanes[waiting]);
    uint32_t mask = mask_of(&lanes[waiting]);
    for (int lane = 0; lane < WARP; lane++) {
        bool has_come = lane < lane_count && lanes[lane].state == AT_WARP_MEETING &&
                        current(&lanes[lane]) == in && mask_of(&lanes[lane]) == mask;
        if (mask >> lane & 1 ? !has_come : lane == waiting) {
            return false;
        }
    }
    in->opcode->meet(lanes, mask);
    for (int lane = 0; lane < lane_count; lane++) {
        lanes[lane].state = mask >> lane & 1 ? RUNNING : lanes[lane].state;
    }
    return true;
}

/* Until every lane has ended, or is at the barrier. */
static void run_warp(thread *lanes, int lane_count) {
    for (bool met = true; met && !lanes->block->failed;) {
        met = false;
        for (int lane = 0; lane < lane_count; lane++) {
            run_alone(&lanes[lane]);
        }
        for (int lane = 0; lane < lane_count; lane++) {
            met |= lanes[lane].state == AT_WARP_MEETING && try_meeting(lanes, lane_count, lane);
        }
    }
}

/* A card asks only a warp to be at one barrier. The kernels promise it of the whole block. */
static bool pass_barrier(thread *threads, int count) {
    thread_state state = threads[0].state;
    for (int i = 0; i < count; i++) {
        thread *t = &threads[i];
        if (t->state == AT_WARP_MEETING) {
            fault(t, "it waits for lanes that never come");
        } else if (t->state != state || (state == AT_BARRIER && t->next != threads[0].next)) {
            fault(t, "it and thread 0 do not reach the same barrier");
        }
        t->state = RUNNING;
    }
    return state == AT_BARRIER && !threads[0].block->failed;
}

static void run_block(block *b, int64_t index, thread *threads) {
    const ptx_launch *launch = b->launch;
    for (int i = 0; i < MOST_ARRAYS && b->shared[i].data; i++) {
        memset(b->shared[i].data, 0xff, b->shared[i].size);
    }
    for (int i = 0; i < launch->threads; i++) {
        uint64_t *registers = threads[i].registers;
        threads[i] = (thread){registers, launch->kernel->code, RUNNING, i, b};
        registers[ZERO] = 0;
        registers[THREAD_INDEX] = (uint64_t)i;
        registers[THREAD_COUNT] = (uint64_t)launch->threads;
        registers[BLOCK_INDEX] = (uint64_t)index;
        registers[BLOCK_COUNT] = (uint64_t)launch->blocks;
    }
    b->first_of_block = b->phase + 1;
    do {
        b->phase++;
        for (int first = 0; first < launch->threads; first += WARP) {
            run_warp(&threads[first], (int)ts_min(WARP, launch->threads - first));
        }
    } while (!b->failed && pass_barrier(threads, launch->threads));
}

bool ptx_run(const ptx_launch *launch, ts_error *error) {
    static uint32_t last_phase;
    static ts_arena arena; /* kept, since fresh pages would cost more than a small launch */
    const ptx_kernel *kernel = launch->kernel;
    if (launch->threads < 1 || launch->threads > kernel->most_threads || launch->blocks < 1) {
        return ts_fail(error, TS_BAD_INPUT, "%s cannot have this grid", kernel->name);
    }
    block b = {launch, .phase = last_phase, .first_of_launch = last_phase + 1, .error = error};
    for (int i = 0; i < MOST_ARRAYS; i++) {
        if (kernel->parameter_sizes[i] > 0) {
            b.parameters[i] = (region){launch->arguments[i], kernel->parameter_sizes[i]};
        }
        if (kernel->shared_sizes[i] > 0) {
            b.shared[i] = region_make(kernel->shared_sizes[i]);
        }
    }
    ts_arena_clear(&arena);
    thread *threads = TS_TAKE(&arena, thread, launch->threads);
    for (int i = 0; i < launch->threads; i++) {
        threads[i].registers = TS_TAKE(&arena, uint64_t, kernel->register_count);
    }
    for (int64_t index = 0; index < launch->blocks && !b.failed; index++) {
        run_block(&b, index, threads);
    }
    for (int i = 0; i < MOST_ARRAYS; i++) {
        region_free(&b.shared[i]);
    }
    last_phase = b.phase;
    return !b.failed;
}
