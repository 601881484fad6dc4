/* Questions for the worker of a traced reference. Each is an ordinary kernel call, of an op whose
 * operands are bytes, so it has a kernel's timeout, memory limit and log of loaded code. */
#ifndef TS_RUNNER_TRACED_EXCHANGE_H
#define TS_RUNNER_TRACED_EXCHANGE_H

#include "runner/pool/pool.h"
#include "runner/traced/traced.h"

typedef struct ts_exchange {
    ts_pool *pool; /* that of the references */
    ts_open_kernel *kernel;
    double timeout;
} ts_exchange;

bool ts_exchange_open(ts_pool *pool, const ts_kernel_set *kernel_set, ts_exchange *exchange,
                      ts_error *error);

typedef struct ts_reply {
    void *answer;         /* in the arena; NULL if the worker declined */
    const char *declined; /* and then why */
} ts_reply;

/* A reference that raises, crashes or hangs is a failure of the work. */
bool ts_exchange_ask(const ts_exchange *exchange, ts_question question, ts_arena *arena,
                     ts_reply *reply, ts_error *error);

/* Reads a tensor's name, dtype and shape from the worker's description of it. */
bool ts_form_read(const json_t *form, ts_tensor *tensor, ts_error *error);
json_t *ts_form_json(const ts_tensor *tensor);

/* The bytes that a dense tensor takes in a payload or an answer. */
size_t ts_parcel_bytes(const ts_tensor *tensor);

/* Points the tensors, in this order, at the values that the last answer described. */
bool ts_exchange_fetch(const ts_exchange *exchange, ts_tensor *const *tensors, int count,
                       ts_arena *arena, ts_error *error);

#endif
