#include "sweep/fail_fast.h"

#include "analysis/store/record.h"

#include <inttypes.h>
#include <string.h>

/* A kernel is given up after this many cases, or after fewer that took long. One that works on a
 * tenth of its cases gets through the first limit 99.997% of the time. */
enum {
    MANY_CASES = 100,
    FEW_CASES = 20
};

#define LONG_SECONDS 120.0

struct ts_suite_fail_fast {
    int64_t cases;
    double seconds;
    int working;
    bool *works;
};

ts_fail_fast ts_fail_fast_start(const ts_manifest *manifest, ts_arena *arena) {
    ts_fail_fast fail_fast = {manifest, TS_ZEROS(arena, ts_suite_fail_fast, manifest->suite_count),
                              arena};
    for (int i = 0; i < manifest->suite_count; i++) {
        fail_fast.suites[i].works = TS_ZEROS(arena, bool, manifest->suites[i].kernels.count);
    }
    return fail_fast;
}

/* Returns a result of a kernel that has still never worked, or NULL. */
static const ts_result *note_record(ts_suite_fail_fast *suite, const ts_record *record) {
    const ts_result *failure = NULL;
    for (int i = 0; i < record->result_count; i++) {
        const ts_result *result = &record->results[i];
        bool *works = &suite->works[result->kernel];
        if (!*works &&
            (ts_verdict_is_measured(result->verdict) || result->verdict == TS_UNSUPPORTED)) {
            *works = true;
            suite->working++;
        }
        failure = *works ? failure : result;
    }
    suite->cases++;
    return failure;
}

bool ts_fail_fast_check(ts_fail_fast *fail_fast, const char *batch, size_t size, double seconds,
                        ts_error *error) {
    ts_span span;
    memcpy(&span, batch, sizeof span);
    const ts_suite_info *info = &fail_fast->manifest->suites[span.suite];
    ts_suite_fail_fast *suite = &fail_fast->suites[span.suite];
    suite->seconds += seconds;
    ts_mark mark = ts_arena_mark(fail_fast->arena);
    const ts_result *failure = NULL;
    ts_record record;
    for (const char *at = batch + sizeof span;
         at < batch + size && suite->working < info->kernels.count;) {
        ts_arena_rewind(fail_fast->arena, mark);
        if (!ts_record_unpack(&at, batch + size, info, fail_fast->arena, &record)) {
            return ts_fail(error, TS_INTERNAL, "a job sent a batch that cannot be read");
        }
        failure = note_record(suite, &record);
    }
    bool hopeless = failure && (suite->cases >= MANY_CASES ||
                                (suite->cases >= FEW_CASES && suite->seconds >= LONG_SECONDS));
    if (hopeless) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "stopped early: kernel \"%s\" failed on every one of %" PRId64
                     " cases of suite \"%s\". The last was a%s %s: %s",
                     info->kernels.items[failure->kernel], suite->cases, info->name,
                     failure->verdict == TS_ERROR ? "n" : "", ts_verdicts[failure->verdict].name,
                     failure->message ? failure->message : "it gave no reason");
    }
    ts_arena_rewind(fail_fast->arena, mark);
    return !hopeless;
}
