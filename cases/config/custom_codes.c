#include "cases/config/custom_codes.h"

#include "core/random.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct span {
    double low, high; /* inclusive */
} span;

static span span_of(const ts_problem *problem, int input) {
    const ts_operand *operand = &problem->op->inputs[input];
    const ts_format *format = &ts_formats[operand->integer_dtype];
    double limit = 1;
    for (unsigned dims = operand->below; dims; dims &= dims - 1) {
        limit *= (double)problem->dims[__builtin_ctz(dims)];
    }
    /* 2^53 itself may be a larger integer, rounded. */
    span held = {fmax(format->lowest, 1 - 0x1p53), fmin(format->largest, 0x1p53 - 1)};
    return operand->below ? (span){0, fmin(limit - 1, held.high)} : held;
}

/* As for cross_entropy's targets, half of all cases ignore about a quarter. */
static void ignore_some(const ts_tensor *codes, int64_t ignored, ts_random *random) {
    double share = ts_random_chance(random, 0.5) ? 0.25 : 0;
    for (int64_t i = 0, count = ts_tensor_count(codes); i < count; i++) {
        if (ts_random_chance(random, share)) {
            ts_store(codes->dtype, codes->data, i, (double)ignored);
        }
    }
}

void ts_codes_draw(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    (void)arena;
    for (; which; which &= which - 1) {
        int input = __builtin_ctz(which);
        const ts_tensor *codes = &problem->inputs[input];
        span valid = span_of(problem, input);
        int64_t low = (int64_t)fmax(valid.low, INT32_MIN);
        int64_t high = ts_max(low, (int64_t)fmin(valid.high, INT32_MAX));
        ts_random random = ts_random_start(seed, (uint64_t)input);
        for (int64_t i = 0, count = ts_tensor_count(codes); i < count; i++) {
            ts_store(codes->dtype, codes->data, i, (double)ts_random_between(&random, low, high));
        }
        if (problem->op->inputs[input].has_ignored) {
            ignore_some(codes, problem->op->inputs[input].ignored, &random);
        }
    }
}

static bool fail_code(const ts_operand *operand, int64_t index, double code, span valid,
                      ts_error *error) {
    char rest[128] = "";
    if (operand->has_ignored) {
        snprintf(rest, sizeof rest, ", or %" PRId64, operand->ignored);
    } else if (operand->below && code < 0) {
        snprintf(rest, sizeof rest, ". If it marks an element to skip, declare `ignore: %.0f`",
                 code);
    }
    return ts_fail(error, TS_BAD_INPUT, "element %" PRId64 " of %s is %.0f; expected %.0f..%.0f%s",
                   index, operand->name, code, valid.low, valid.high, rest);
}

bool ts_codes_check(const ts_problem *problem, ts_error *error) {
    for (int input = 0; input < ts_op_input_count(problem->op); input++) {
        const ts_tensor *codes = &problem->inputs[input];
        const ts_operand *operand = &problem->op->inputs[input];
        if (!operand->is_integer) {
            continue;
        }
        span valid = span_of(problem, input);
        for (int64_t i = 0, count = ts_tensor_count(codes); i < count; i++) {
            double code = ts_load(codes->dtype, codes->data, i);
            bool is_ignored = operand->has_ignored && code == (double)operand->ignored;
            if (!is_ignored && (code < valid.low || code > valid.high)) {
                return fail_code(operand, i, code, valid, error);
            }
        }
    }
    return true;
}
