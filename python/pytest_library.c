/* What tolsweep/suites/wire.py calls. It measures each comparison, keeps one result for each
 * assertion of the test in hand, and sends those to the judge when the test ends. */
#include "analysis/assertions/observe.h"
#include "core/hash.h"
#include "core/system.h"
#include "kernels/worker/loaded_code.h"
#include "kernels/worker/protocol.h"
#include "runner/pytest/protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct sample {
    uint64_t id;
    ts_result result;
} sample;

static ts_result last_call;
static ts_buffer samples;
static ts_buffer outgoing;

void ts_python_start(void);
void ts_python_settle(void);
void ts_python_log_code(const char *name, const char *path, const char *version);
bool ts_python_is_compiler_cache(const char *path);
void ts_python_send(int kind, uint64_t id, const char *text);

/* These measure a call. The first two return the share of its tolerance that it takes. */
double ts_python_measure(const char *first_dtype, const void *first, const char *second_dtype,
                         const void *second, int64_t count, double atol, double rtol);
double ts_python_measure_reduced(const char *dtype, const double *numbers, int64_t count,
                                 double atol, double rtol);
void ts_python_measure_metric(double value, double limit, bool is_upper);
void ts_python_measure_nothing(void);

/* Counts the call that was measured last toward an assertion. */
void ts_python_record(uint64_t id, unsigned flags);
void ts_python_end_test(uint64_t id, int verdict, unsigned flags, double seconds,
                        const char *message);

void ts_python_start(void) {
    fcntl(TS_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    fcntl(TS_WORKER_REGION, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ts_start_logging_code(TS_PYTEST_KERNEL);
}

void ts_python_settle(void) {
    ts_log_libraries(false);
}

void ts_python_log_code(const char *name, const char *path, const char *version) {
    ts_log_code(name, path, version);
}

bool ts_python_is_compiler_cache(const char *path) {
    return ts_is_compiler_cache(path);
}

static void flush(void) {
    if (!ts_write_all(TS_WORKER_SOCKET, outgoing.data, outgoing.size)) {
        _exit(EXIT_FAILURE); /* the judge has gone */
    }
    ts_buffer_clear(&outgoing);
}

void ts_python_send(int kind, uint64_t id, const char *text) {
    ts_pytest_pack((ts_pytest_kind)kind, id, NULL, text, strlen(text), &outgoing);
    flush();
}

/* Python has widened any dtype that is none of these. */
static ts_dtype dtype_named(const char *name) {
    static const ts_dtype narrow[] = {TS_F32, TS_F16, TS_BF16};
    for (int i = 0; i < TS_COUNT(narrow); i++) {
        if (strcmp(ts_formats[narrow[i]].torch_name, name) == 0) {
            return narrow[i];
        }
    }
    return TS_F64;
}

double ts_python_measure(const char *first_dtype, const void *first, const char *second_dtype,
                         const void *second, int64_t count, double atol, double rtol) {
    last_call =
        ts_observe_elements((ts_compared){dtype_named(first_dtype), first},
                            (ts_compared){dtype_named(second_dtype), second}, count, atol, rtol);
    return last_call.asserted.value;
}

double ts_python_measure_reduced(const char *dtype, const double *numbers, int64_t count,
                                 double atol, double rtol) {
    last_call = ts_observe_reduced(dtype_named(dtype), numbers, count, atol, rtol);
    return last_call.asserted.value;
}

void ts_python_measure_metric(double value, double limit, bool is_upper) {
    last_call = ts_observe_metric(value, limit, is_upper);
}

void ts_python_measure_nothing(void) {
    last_call = ts_observe_nothing();
}

void ts_python_record(uint64_t id, unsigned flags) {
    last_call.flags |= flags;
    for (int64_t i = TS_LENGTH(&samples, sample) - 1; i >= 0; i--) {
        if (TS_ITEMS(&samples, sample)[i].id == id) {
            ts_observations_join(&TS_ITEMS(&samples, sample)[i].result, &last_call);
            return;
        }
    }
    *TS_PUSH(&samples, sample) = (sample){id, last_call};
}

/* The test's own result sums up its assertions, so that two runs of it are quick to compare. */
void ts_python_end_test(uint64_t id, int verdict, unsigned flags, double seconds,
                        const char *message) {
    ts_result test = ts_observe_nothing();
    test.verdict = (ts_verdict)verdict;
    test.flags = flags | (verdict == TS_ERROR ? TS_ASSERTION_FAILED : 0);
    test.seconds = (float)seconds;
    test.output_hash = (uint64_t)verdict;
    test.metrics.mean_ref = 0;
    for (int64_t i = 0; i < TS_LENGTH(&samples, sample); i++) {
        const sample *one = &TS_ITEMS(&samples, sample)[i];
        const ts_result *result = &one->result;
        test.flags |= result->flags & TS_EXPECTED_TO_FAIL ? 0 : result->flags & TS_ASSERTION_FAILED;
        test.output_hash = ts_hash(&result->output_hash, sizeof(uint64_t), test.output_hash);
        test.metrics.mean_ref += isnan(result->metrics.mean_ref) ? 0 : result->metrics.mean_ref;
        ts_pytest_pack(TS_PYTEST_RESULT, one->id, result, "", 0, &outgoing);
    }
    ts_pytest_pack(TS_PYTEST_RESULT, id, &test, message, strlen(message), &outgoing);
    ts_buffer_clear(&samples);
    flush();
}

#ifdef __SANITIZE_ADDRESS__
/* The interpreter is not built with the sanitiser, so here its runtime loads late. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0:detect_leaks=0:handle_segv=0";
}
#endif
