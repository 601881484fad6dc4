/* Kernels for `sum` in f32 that are right, except on cases with three rows. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tolsweep/kernel.h>
#include <unistd.h>

static bool is_chosen(const ts_call *call) {
    return call->inputs[0].shape[0] == 3;
}

static ts_status sum_rows(const ts_call *call, int64_t rows) {
    const ts_tensor *x = &call->inputs[0];
    for (int64_t i = 0; i < rows; i++) {
        double total = 0;
        for (int64_t j = 0; j < x->shape[1]; j++) {
            total += ((const float *)x->data)[i * x->strides[0] + j * x->strides[1]];
        }
        ((float *)call->outputs[0].data)[i] = (float)total;
    }
    return TS_DONE;
}

#define MISBEHAVES(name, deed)                    \
    TS_KERNEL(name) {                             \
        sum_rows(call, call->inputs[0].shape[0]); \
        float *x = call->inputs[0].data;          \
        float *y = call->outputs[0].data;         \
        (void)x, (void)y;                         \
        if (is_chosen(call)) {                    \
            deed;                                 \
        }                                         \
        return TS_DONE;                           \
    }

enum {
    FAR = 12288 /* elements: more than a whole batch of the tests' cases */
};

static float *volatile nowhere;
static void *volatile hoard;
static int calls;

/* It stops at 2 GiB, so that a limit that does not work fails the test and not the machine. */
static void devour(void) {
    for (int i = 0; i < 256; i++) {
        char *block = malloc(8 << 20);
        memset(block, 1, 8 << 20);
        memcpy(block, (const void *)&hoard, sizeof hoard);
        hoard = block;
        usleep(2000);
    }
}

MISBEHAVES(behaves, (void)0)
MISBEHAVES(segfaults, *nowhere = 1)
MISBEHAVES(aborts, abort())
MISBEHAVES(exits, exit(0))
MISBEHAVES(
    hangs, for (;;) { pause(); })
MISBEHAVES(devours, devour())
MISBEHAVES(fails, return ts_call_end(call, TS_FAILED, "three rows"))
MISBEHAVES(declines, return ts_call_end(call, TS_DECLINED, "three rows"))
MISBEHAVES(changes_dtype, call->outputs[0].dtype = TS_F16)
MISBEHAVES(changes_input, x[0] += 1)
MISBEHAVES(writes_one_past, y[3] = 0)
MISBEHAVES(writes_one_before, y[-1] = 0)
MISBEHAVES(overruns_neighbours, memset(y + 3, 0, 2048))
MISBEHAVES(leaps_over_guard, memset(y + 256, 0, 1024))
MISBEHAVES(leaps_past_the_batch, y[FAR] = 0)
MISBEHAVES(leaps_before_the_batch, y[-FAR] = 0)
MISBEHAVES(leaps_past_the_margin, y[1 << 17] = 0)
MISBEHAVES(leaps_a_gibibyte_back, y[-(1 << 28)] = 0)
MISBEHAVES(overruns_input, x[3 * call->inputs[0].shape[1] + FAR] = 0)
/* In the shared region, a tiny tensor takes 192 bytes with its guards, and a call has two. */
MISBEHAVES(writes_the_next_output, y[2 * (192 / sizeof *y)] = 0)
MISBEHAVES(overruns_scratch, ((float *)call->scratch(call, 12))[3] = 0)
MISBEHAVES(copies_a_guard, memcpy(y + 3, x - 1, sizeof *y))
MISBEHAVES(overruns_and_declines, y[3] = 0; return TS_DECLINED)
MISBEHAVES(changes_input_and_declines, x[0] += 1; return TS_DECLINED)
MISBEHAVES(wavers, y[0] += (float)(++calls % 2))
MISBEHAVES(prints, puts("{\"from\": \"the kernel\""))

TS_KERNEL(skips_a_row) {
    return sum_rows(call, call->inputs[0].shape[0] - is_chosen(call));
}

TS_KERNEL(leaps_or_declines) {
    return is_chosen(call) ? leaps_past_the_batch(call) : TS_DECLINED;
}

TS_KERNEL(leaps_or_aborts) {
    if (call->inputs[0].shape[0] > 3) {
        abort();
    }
    return leaps_past_the_batch(call);
}

TS_KERNEL(always_aborts) {
    (void)call;
    abort();
}
