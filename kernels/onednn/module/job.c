#include "kernels/onednn/module/job.h"

#include "core/system.h"

bool ts_dnnl_note(ts_dnnl_job *job, dnnl_status_t status, const char *step) {
    if (job->status == dnnl_success && status != dnnl_success) {
        job->status = status;
        job->step = step;
    }
    return job->status == dnnl_success;
}

void ts_dnnl_need(ts_dnnl_job *job, bool condition, const char *otherwise) {
    ts_dnnl_note(job, condition ? dnnl_success : dnnl_unimplemented, otherwise);
}

dnnl_data_type_t ts_dnnl_dtype(ts_dnnl_job *job, ts_dtype dtype) {
    static const dnnl_data_type_t types[TS_DTYPE_COUNT] = {
        [TS_F32] = dnnl_f32,
        [TS_F16] = dnnl_f16,
        [TS_BF16] = dnnl_bf16,
#if TS_DNNL_SINCE(3, 4)
        [TS_E4M3] = dnnl_f8_e4m3,
        [TS_E5M2] = dnnl_f8_e5m2,
#endif
    };
    ts_dnnl_need(job, types[dtype] != dnnl_data_type_undef, ts_formats[dtype].name);
    return types[dtype];
}

ts_dnnl_layout ts_dnnl_describe(ts_dnnl_job *job, const ts_tensor *tensor) {
    dnnl_dims_t shape = {0};
    dnnl_dims_t strides = {0};
    memcpy(shape, tensor->shape, (size_t)tensor->rank * sizeof *shape);
    memcpy(strides, tensor->strides, (size_t)tensor->rank * sizeof *strides);
    dnnl_data_type_t dtype = ts_dnnl_dtype(job, tensor->dtype);
    dnnl_memory_desc_t *layout = &job->layouts[job->layout_count++];
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_memory_desc_create_with_strides, layout, tensor->rank, shape, dtype, strides);
    return *layout;
#else
    TS_DNNL(job, dnnl_memory_desc_init_by_strides, layout, tensor->rank, shape, dtype, strides);
    return layout;
#endif
}

dnnl_primitive_desc_t *ts_dnnl_new_plan(ts_dnnl_job *job) {
    return &job->plans[job->plan_count++];
}

void ts_dnnl_bind(ts_dnnl_job *job, int argument, const ts_tensor *tensor) {
    if (!tensor->present) {
        return;
    }
    ts_dnnl_layout layout = ts_dnnl_describe(job, tensor);
    dnnl_memory_t memory = NULL;
    if (TS_DNNL(job, dnnl_memory_create, &memory, layout, job->engine, tensor->data)) {
        job->arguments[job->argument_count++] = (dnnl_exec_arg_t){argument, memory};
    }
}

void ts_dnnl_execute(ts_dnnl_job *job, const_dnnl_primitive_desc_t plan) {
    dnnl_primitive_t primitive = NULL;
    if (TS_DNNL(job, dnnl_primitive_create, &primitive, plan)) {
        double start = ts_now();
        TS_DNNL(job, dnnl_primitive_execute, primitive, job->stream, job->argument_count,
                job->arguments);
        TS_DNNL(job, dnnl_stream_wait, job->stream);
        job->seconds += ts_now() - start;
        dnnl_primitive_destroy(primitive);
    }
    while (job->argument_count > 0) {
        dnnl_memory_destroy(job->arguments[--job->argument_count].memory);
    }
}

void ts_dnnl_finish(ts_dnnl_job *job) {
    for (int i = 0; i < job->plan_count; i++) {
        dnnl_primitive_desc_destroy(job->plans[i]);
    }
#if TS_DNNL_SINCE(3, 0)
    for (int i = 0; i < job->layout_count; i++) {
        dnnl_memory_desc_destroy(job->layouts[i]);
    }
#endif
}

ts_tensor ts_dnnl_f32_like(ts_dnnl_job *job, const ts_tensor *tensor) {
    ts_tensor like = *tensor;
    like.dtype = TS_F32;
    like = ts_tensor_new_like(&like, job->arena);
    like.present = tensor->present;
    return like;
}

ts_tensor ts_dnnl_widen(ts_dnnl_job *job, const ts_tensor *tensor) {
    ts_dnnl_need(job, !tensor->present || tensor->dtype != TS_F64, "f64");
    ts_tensor wide = ts_dnnl_f32_like(job, tensor);
    ts_dnnl_assign(&wide, tensor);
    return wide;
}

void ts_dnnl_assign(const ts_tensor *to, const ts_tensor *from) {
    for (int64_t i = 0, count = to->present ? ts_tensor_count(to) : 0; i < count; i++) {
        ts_tensor_set(to, i, ts_tensor_get(from, i));
    }
}
