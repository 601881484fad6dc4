/* Whether an answer of all zeros ever passes. docs/validation.md has the figures.
 *
 * usage: bench_useless LENGTH...    (it exits 1 if one does) */
#include "tests/kernels/planted/useless.h"

#include <stdio.h>

/* Past this, all of the combinations would take an hour. */
enum {
    LONGEST_IN_FULL = 1 << 16
};

static bool run(const char *argument, useless_tally *tally, ts_error *error) {
    int64_t length;
    if (!ts_parse_integer(argument, 1, INT32_MAX, &length, error)) {
        return false;
    }
    tally->one_in = length > LONGEST_IN_FULL ? 13 : 1;
    for (const ts_op *const *op = ts_ops; *op; op++) {
        if (!judge_zeros(*op, length, (uint64_t)length, tally, error)) {
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    int64_t passes = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("| Length | Outputs | `bug` | `far-off` | Next to zero | Passed |");
    for (int i = 1; i < argc; i++) {
        useless_tally t = {.one_in = 1};
        ts_error error;
        if (!run(argv[i], &t, &error)) {
            fprintf(stderr, "bench_useless: %s\n", error.message);
            return 2;
        }
        printf("| %s | %s | %s | %s | %s | %s |\n", argv[i], ts_show_count(t.outputs).text,
               ts_show_count(t.bugs).text, ts_show_count(t.far_off).text,
               ts_show_count(t.next_to_zero).text, ts_show_count(t.passes).text);
        passes += t.passes;
    }
    return passes > 0;
}
