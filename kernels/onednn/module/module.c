/* The module's provider: its ops, and what a call does around each of them. */
#include "core/text.h"
#include "kernels/onednn/module/job.h"
#include "kernels/provider.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <stdio.h>

typedef struct op {
    const char *name;
    void (*run)(ts_dnnl_job *job);
} op;

static const op ops[] = {
    {"batch_norm", ts_dnnl_batch_norm},
    {"batch_norm_backward", ts_dnnl_batch_norm_backward},
    {"layer_norm", ts_dnnl_layer_norm},
    {"layer_norm_backward", ts_dnnl_layer_norm_backward},
    {"softmax", ts_dnnl_softmax},
    {"log_softmax", ts_dnnl_log_softmax},
    {"softmax_backward", ts_dnnl_softmax_backward},
    {"sum", ts_dnnl_sum},
    {"matmul", ts_dnnl_matmul},
#if TS_DNNL_SINCE(3, 3)
    {"group_norm", ts_dnnl_group_norm},
    {"group_norm_backward", ts_dnnl_group_norm_backward},
#endif
#if TS_DNNL_SINCE(3, 9)
    {"rms_norm", ts_dnnl_rms_norm},
    {"rms_norm_backward", ts_dnnl_rms_norm_backward},
#endif
#if TS_DNNL_HAS_ATTENTION
    {"sdpa", ts_dnnl_sdpa},
    {"sdpa_backward", ts_dnnl_sdpa_backward},
#endif
};

/* These last as long as the worker. */
static dnnl_engine_t engine;
static dnnl_stream_t stream;
static ts_arena scratch;

static ts_dnnl_job attempt(const ts_call *call, const ts_tensor *inputs, ts_tensor *outputs) {
    ts_dnnl_job job = {inputs, outputs, call->options, engine, stream, &scratch};
    ((const op *)call->state)->run(&job);
    ts_dnnl_finish(&job);
    return job;
}

/* As a framework does when oneDNN will not take a layout. */
static ts_dnnl_job attempt_dense(ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS];
    ts_tensor outputs[TS_MAX_OUTPUTS];
    for (int i = 0; i < call->input_count; i++) {
        inputs[i] = call->inputs[i];
        if (inputs[i].present) {
            inputs[i] = ts_tensor_new_like(&call->inputs[i], &scratch);
            ts_tensor_copy(&inputs[i], &call->inputs[i]);
        }
    }
    for (int i = 0; i < call->output_count; i++) {
        outputs[i] = call->outputs[i];
        if (outputs[i].present) {
            /* The poison goes along, so that an unwritten element still shows. */
            outputs[i] = ts_tensor_new_like(&call->outputs[i], &scratch);
            ts_tensor_copy(&outputs[i], &call->outputs[i]);
        }
    }
    ts_dnnl_job job = attempt(call, inputs, outputs);
    for (int i = 0; i < call->output_count; i++) {
        call->outputs[i].present = outputs[i].present;
        if (outputs[i].present) {
            ts_tensor_copy(&call->outputs[i], &outputs[i]);
        }
    }
    return job;
}

/* oneDNN's strides must not overlap, and it does not always check. */
static bool has_broadcast_input(const ts_call *call) {
    for (int i = 0; i < call->input_count; i++) {
        for (int axis = 0; call->inputs[i].present && axis < call->inputs[i].rank; axis++) {
            if (call->inputs[i].strides[axis] == 0) {
                return true;
            }
        }
    }
    return false;
}

static bool is_refusal(dnnl_status_t status) {
    return status == dnnl_unimplemented || status == dnnl_invalid_arguments;
}

static ts_status run(ts_call *call) {
    ts_arena_clear(&scratch);
    ts_dnnl_job job = {.status = dnnl_unimplemented};
    if (!has_broadcast_input(call)) {
        job = attempt(call, call->inputs, call->outputs);
    }
    if (is_refusal(job.status)) {
        job = attempt_dense(call);
    }
    call->seconds = job.seconds;
    if (job.status == dnnl_success) {
        return TS_DONE;
    }
    bool declined = job.status == dnnl_unimplemented;
    snprintf(call->message, call->message_size, "oneDNN %s: %s",
             declined ? "has no kernel for this case on this processor"
                      : dnnl_status2str(job.status),
             job.step);
    return declined ? TS_DECLINED : TS_FAILED;
}

static bool fail_no_such_op(const char *name, const char *version, ts_error *error) {
    ts_buffer list = {0};
    for (int i = 0; i < TS_COUNT(ops); i++) {
        ts_buffer_print(&list, "%s%s", i > 0 ? ", " : "", ops[i].name);
    }
    ts_error_set(error, TS_BAD_INPUT, "%s has no %s; it has %s", version, name, list.data);
    ts_buffer_free(&list);
    return false;
}

static bool open_op(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                    ts_error *error) {
    const dnnl_version_t *v = dnnl_version();
    const char *version = ts_arena_format(arena, "oneDNN %d.%d.%d", v->major, v->minor, v->patch);
    int row = ts_name_find(TS_ALL_NAMES(ops), request->op);
    if (row < 0) {
        return fail_no_such_op(request->op, version, error);
    }
    if (!stream &&
        (dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success ||
         dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) != dnnl_success)) {
        return ts_fail(error, TS_SYSTEM, "%s cannot start its CPU engine", version);
    }
    *kernel = (ts_kernel){.run = run, .state = (void *)&ops[row], .version = version};
    return true;
}

const ts_provider ts_onednn_module = {"onednn", open_op};
