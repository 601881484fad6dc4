#include "runner/traced/exchange.h"

#include "cases/config/custom_op.h"

enum {
    ALIGNMENT = 64
};

/* The Python worker knows it by its name, which no config can give an op. */
static const ts_op exchange_op = {
    .name = "(reference)", .inputs = {{"request"}, {"payload"}}, .outputs = {{"answer"}}};

bool ts_exchange_open(ts_pool *pool, const ts_kernel_set *kernel_set, ts_exchange *exchange,
                      ts_error *error) {
    const ts_custom *custom = ts_custom_of(kernel_set->op);
    *exchange = (ts_exchange){ts_pool_references(pool, custom->folder), NULL, kernel_set->timeout};
    return ts_pool_open(exchange->pool, custom->reference, &exchange_op, &exchange->kernel,
                        error) ||
           ts_fail_in(error, "the reference of %s", kernel_set->op->name);
}

static ts_tensor bytes_named(const char *name, const void *data, size_t size) {
    return (ts_tensor){name, (void *)data, 1, TS_U8, 1, {(int64_t)size}, {1}};
}

bool ts_exchange_ask(const ts_exchange *exchange, ts_question question, ts_arena *arena,
                     ts_reply *reply, ts_error *error) {
    const char *text = ts_json_finish(json_incref(question.request), arena);
    ts_trial *trial = TS_ZEROS(arena, ts_trial, 1);
    ts_problem *problem = &trial->instance.problem;
    problem->op = &exchange_op;
    problem->inputs[0] = bytes_named("request", text, strlen(text));
    problem->inputs[1] =
        bytes_named("payload", question.payload ? question.payload : "", question.payload_size);
    problem->outputs[0] = bytes_named("answer", NULL, question.answer_size);
    ts_outcome outcome;
    ts_calls calls = {trial, 1, exchange->timeout, TS_POISON};
    if (!ts_pool_call(exchange->pool, exchange->kernel, &calls, &(ts_outcome *){&outcome}, arena,
                      error)) {
        return false;
    }
    const char *message = outcome.message ? outcome.message : "it gave no reason";
    bool is_answered = outcome.status == TS_OK;
    *reply = (ts_reply){is_answered ? outcome.outputs[0].tensor.data : NULL,
                        is_answered ? NULL : message};
    const char *how = outcome.status == TS_CRASH     ? "the reference's process crashed: "
                      : outcome.status == TS_TIMEOUT ? "the reference hung: "
                                                     : "";
    return is_answered || outcome.status == TS_UNSUPPORTED ||
           ts_fail(error, TS_BAD_INPUT, "%s%s", how, message);
}

bool ts_form_read(const json_t *form, ts_tensor *tensor, ts_error *error) {
    const json_t *shape = json_object_get(form, "shape");
    const char *dtype = ts_json_text_at(form, "dtype");
    if (json_array_size(shape) > TS_MAX_RANK) {
        return ts_fail(error, TS_BAD_INPUT, "%s has more than %d axes", tensor->name, TS_MAX_RANK);
    }
    *tensor = (ts_tensor){tensor->name, .present = 1, .rank = (int)json_array_size(shape)};
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
    }
    ts_tensor_set_dense_strides(tensor);
    return ts_dtype_parse(dtype ? dtype : "", &tensor->dtype, error);
}

json_t *ts_form_json(const ts_tensor *tensor) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++) {
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    }
    return json_pack("{ss ss so}", "name", tensor->name, "dtype",
                     ts_formats[tensor->dtype].torch_name, "shape", shape);
}

size_t ts_parcel_bytes(const ts_tensor *tensor) {
    return ts_align_up(ts_tensor_bytes(tensor), ALIGNMENT);
}

bool ts_exchange_fetch(const ts_exchange *exchange, ts_tensor *const *tensors, int count,
                       ts_arena *arena, ts_error *error) {
    ts_question question = {json_pack("{ss}", "do", "fetch"), .answer_size = ALIGNMENT};
    for (int i = 0; i < count; i++) {
        question.answer_size += ts_parcel_bytes(tensors[i]);
    }
    ts_reply reply;
    bool fetched = ts_exchange_ask(exchange, question, arena, &reply, error);
    json_decref(question.request);
    if (!fetched || !reply.answer) {
        return fetched && ts_fail(error, TS_SYSTEM, "the reference's process lost a case");
    }
    char *at = reply.answer;
    for (int i = 0; i < count; i++) {
        tensors[i]->data = at;
        at += ts_parcel_bytes(tensors[i]);
    }
    return true;
}
