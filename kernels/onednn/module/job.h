/* One call's dealings with oneDNN. A job remembers its first failure and then skips every later
 * step, so an op reads as a plain list of steps. It owns the oneDNN objects that it hands out. */
#ifndef TS_KERNELS_ONEDNN_MODULE_JOB_H
#define TS_KERNELS_ONEDNN_MODULE_JOB_H

#include "core/tensor.h"

#include <oneapi/dnnl/dnnl.h>

#define TS_DNNL_SINCE(major, minor) \
    (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= (major)*100 + (minor))

#if TS_DNNL_SINCE(3, 10) && defined(ONEDNN_BUILD_GRAPH)
#define TS_DNNL_HAS_ATTENTION 1
#else
#define TS_DNNL_HAS_ATTENTION 0
#endif

enum {
    TS_DNNL_MOST_OBJECTS = 32 /* of each kind, in one job */
};

#if TS_DNNL_SINCE(3, 0)
typedef const_dnnl_memory_desc_t ts_dnnl_layout;
#else
typedef const dnnl_memory_desc_t *ts_dnnl_layout;
#endif

/* Set the fields down to `arena`, and zero the rest. */
typedef struct ts_dnnl_job {
    const ts_tensor *inputs;
    ts_tensor *outputs;
    const ts_option *options;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    ts_arena *arena;

    dnnl_status_t status;
    const char *step; /* that failed */
    double seconds;   /* spent executing, which leaves out making the code */

    int layout_count, plan_count, argument_count;
    dnnl_memory_desc_t layouts[TS_DNNL_MOST_OBJECTS];
    dnnl_primitive_desc_t plans[TS_DNNL_MOST_OBJECTS];
    dnnl_exec_arg_t arguments[TS_DNNL_MOST_OBJECTS];
} ts_dnnl_job;

/* Makes a oneDNN call, unless the job has failed. True if the job still has not. */
#define TS_DNNL(job, function, ...)                                                         \
    ts_dnnl_note(job, (job)->status == dnnl_success ? function(__VA_ARGS__) : dnnl_success, \
                 #function)

bool ts_dnnl_note(ts_dnnl_job *job, dnnl_status_t status, const char *step);

/* Fails the job as unimplemented, unless the condition holds. */
void ts_dnnl_need(ts_dnnl_job *job, bool condition, const char *otherwise);

dnnl_data_type_t ts_dnnl_dtype(ts_dnnl_job *job, ts_dtype dtype);
ts_dnnl_layout ts_dnnl_describe(ts_dnnl_job *job, const ts_tensor *tensor);

/* Room for a primitive descriptor. */
dnnl_primitive_desc_t *ts_dnnl_new_plan(ts_dnnl_job *job);

/* Gives the next execution an argument, unless the tensor is absent. */
void ts_dnnl_bind(ts_dnnl_job *job, int argument, const ts_tensor *tensor);
void ts_dnnl_execute(ts_dnnl_job *job, const_dnnl_primitive_desc_t plan);

void ts_dnnl_finish(ts_dnnl_job *job);

/* A dense f32 tensor of this one's shape and presence: uninitialised, or with its values. */
ts_tensor ts_dnnl_f32_like(ts_dnnl_job *job, const ts_tensor *tensor);
ts_tensor ts_dnnl_widen(ts_dnnl_job *job, const ts_tensor *tensor);

/* Copies values, rounding them to the dtype of `to`, if that is present. */
void ts_dnnl_assign(const ts_tensor *to, const ts_tensor *from);

/* The ops. Each fills the job's outputs. */
void ts_dnnl_softmax(ts_dnnl_job *job);
void ts_dnnl_log_softmax(ts_dnnl_job *job);
void ts_dnnl_softmax_backward(ts_dnnl_job *job);
void ts_dnnl_sum(ts_dnnl_job *job);
void ts_dnnl_matmul(ts_dnnl_job *job);
void ts_dnnl_batch_norm(ts_dnnl_job *job);
void ts_dnnl_batch_norm_backward(ts_dnnl_job *job);
void ts_dnnl_layer_norm(ts_dnnl_job *job);
void ts_dnnl_layer_norm_backward(ts_dnnl_job *job);
void ts_dnnl_group_norm(ts_dnnl_job *job);
void ts_dnnl_group_norm_backward(ts_dnnl_job *job);
void ts_dnnl_rms_norm(ts_dnnl_job *job);
void ts_dnnl_rms_norm_backward(ts_dnnl_job *job);
void ts_dnnl_sdpa(ts_dnnl_job *job);
void ts_dnnl_sdpa_backward(ts_dnnl_job *job);

#endif
