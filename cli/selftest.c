#include "runner/selftest/selftest.h"

#include "cli/command.h"
#include "core/json.h"

#include <stdio.h>

enum {
    USUAL_CASES = 150,
    MOST_CASES = 1000000
};

typedef struct tally {
    int counts[TS_CHECK_NOTED + 1];
    json_t *checks; /* NULL for text, which is printed as it comes */
} tally;

static void report(void *context, const ts_check *check) {
    static const char *const words[] = {"ok", "failed", "note"};
    tally *t = context;
    t->counts[check->result]++;
    if (t->checks) {
        json_t *card = check->card < 0 ? json_null() : json_integer(check->card);
        json_array_append_new(t->checks, json_pack("{ss so ss so}", "name", check->name, "card",
                                                   card, "result", words[check->result], "text",
                                                   ts_json_text(check->detail)));
        return;
    }
    printf("%-7s", words[check->result]);
    if (check->card >= 0) {
        printf("cuda:%d ", check->card);
    }
    printf("%-*s %s\n", check->card < 0 ? 20 : 31, check->name, check->detail);
    fflush(stdout);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    (void)arena;
    tally t = {0};
    ts_selftest test = {USUAL_CASES, report, &t};
    ts_device device;
    if (!ts_arg_device(args, &device, error) ||
        !ts_arg_integer(args, "cases", 1, MOST_CASES, &test.cases, error)) {
        return TS_EXIT_FAILED;
    }
    t.checks = args->json ? json_array() : NULL;
    if (!ts_selftest_host(&test, error) ||
        (device == TS_CUDA && !ts_selftest_cards(&test, error))) {
        json_decref(t.checks);
        return TS_EXIT_FAILED;
    }
    int failed = t.counts[TS_CHECK_FAILED];
    int made = failed + t.counts[TS_CHECK_PASSED];
    if (args->json) {
        ts_give_json(args, json_pack("{sb so}", "pass", failed == 0, "checks", t.checks));
    } else if (failed > 0) {
        printf("\n%d of %d checks failed.\n", failed, made);
    } else {
        printf("\nAll %d checks passed.%s\n", made,
               device == TS_CPU ? " With a GPU, next: tolsweep selftest --device cuda" : "");
    }
    return failed > 0 ? TS_EXIT_FINDING : TS_EXIT_FINE;
}

const ts_command ts_selftest_command = {
    .name = "selftest",
    .summary = "Check this installation, and each card against its CPU twin",
    .operands = "",
    .flags =
        {
            {"device", "cpu|cuda", "with cuda, also check every visible card (default: cpu)"},
            {"cases", "N", "cases for each kernel on each card (default: 150)"},
        },
    .example = "tolsweep selftest --device cuda",
    .run = run,
};
