/* What a pytest worker says to the judge. python/tolsweep/suites/wire.py mirrors the kinds. The
 * judge's requests are lines of JSON, which session.py reads. */
#ifndef TS_RUNNER_PYTEST_PROTOCOL_H
#define TS_RUNNER_PYTEST_PROTOCOL_H

#include "analysis/measure/result.h"

/* The name that a pytest worker's code is logged under. */
#define TS_PYTEST_KERNEL "pytest"

typedef enum ts_pytest_kind {
    TS_PYTEST_READY,       /* the tests are collected and described; JSON follows */
    TS_PYTEST_REFUSAL,     /* they cannot be; JSON follows */
    TS_PYTEST_DESCRIPTION, /* of the test or the assertion `id`, as JSON */
    TS_PYTEST_START,       /* of the test `id` */
    TS_PYTEST_RESULT,      /* of an assertion, or last of its test: a ts_result and a message */
    TS_PYTEST_DONE         /* with the request; `id` is 1 if the process has still run no test */
} ts_pytest_kind;

/* Its body is padded with zeros to a multiple of 8 bytes, and ends in at least one. */
typedef struct ts_pytest_message {
    uint32_t kind, size;
    uint64_t id;
} ts_pytest_message;

static inline void ts_pytest_pack(ts_pytest_kind kind, uint64_t id, const ts_result *result,
                                  const char *text, size_t length, ts_buffer *bytes) {
    static const char zeros[8];
    size_t padding = 8 - length % 8;
    size_t head = result ? sizeof *result : 0;
    ts_pytest_message message = {kind, (uint32_t)(head + length + padding), id};
    ts_buffer_append(bytes, &message, sizeof message);
    ts_buffer_append(bytes, result, head);
    ts_buffer_append(bytes, text, length);
    ts_buffer_append(bytes, zeros, padding);
}

/* Steps through packed messages, which must be aligned. Start `at` at 0. NULL after the last. */
static inline ts_pytest_message *ts_pytest_next(const ts_buffer *bytes, size_t *at) {
    if (*at >= bytes->size) {
        return NULL;
    }
    ts_pytest_message *message = (ts_pytest_message *)(void *)(bytes->data + *at);
    *at += sizeof *message + message->size;
    return message;
}

static inline ts_result *ts_pytest_result(ts_pytest_message *message) {
    return message->kind == TS_PYTEST_RESULT ? (ts_result *)(void *)(message + 1) : NULL;
}

static inline const char *ts_pytest_text(const ts_pytest_message *message) {
    return (const char *)(message + 1) +
           (message->kind == TS_PYTEST_RESULT ? sizeof(ts_result) : 0);
}

/* An assertion is never judged, so any other verdict is a test's outcome. */
static inline bool ts_is_outcome(const ts_result *result) {
    return result && result->verdict != TS_UNJUDGED;
}

#endif
