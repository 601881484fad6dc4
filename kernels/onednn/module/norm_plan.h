/* A norm in oneDNN's terms, and its primitive descriptors, in which versions 2 and 3 differ. */
#ifndef TS_KERNELS_ONEDNN_MODULE_NORM_PLAN_H
#define TS_KERNELS_ONEDNN_MODULE_NORM_PLAN_H

#include "kernels/onednn/module/job.h"

typedef enum ts_dnnl_norm_kind {
    TS_DNNL_BATCH,
    TS_DNNL_LAYER,
    TS_DNNL_GROUP,
    TS_DNNL_RMS
} ts_dnnl_norm_kind;

/* The parameters and statistics are dense and f32. */
typedef struct ts_dnnl_norm {
    ts_dnnl_norm_kind kind;
    const ts_tensor *x;
    ts_tensor weight, bias, mean, variance;
    float eps;
    bool frozen; /* the statistics are constants */
} ts_dnnl_norm;

dnnl_primitive_desc_t ts_dnnl_plan_norm(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                        const ts_tensor *y);
dnnl_primitive_desc_t ts_dnnl_plan_norm_backward(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                                 const ts_tensor *dy, const ts_tensor *dx);

#endif
