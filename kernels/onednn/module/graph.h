/* Builds a graph for oneDNN's graph API, and runs the partitions into which oneDNN cuts it. */
#ifndef TS_KERNELS_ONEDNN_MODULE_GRAPH_H
#define TS_KERNELS_ONEDNN_MODULE_GRAPH_H

#include "kernels/onednn/module/job.h"

#if TS_DNNL_HAS_ATTENTION

#include <oneapi/dnnl/dnnl_graph.h>

enum {
    TS_DNNL_MOST_VALUES = 48
};

/* Set `job` and zero the rest. Values are known by their numbers. */
typedef struct ts_dnnl_graph {
    ts_dnnl_job *job;
    int value_count, op_count;
    ts_tensor values[TS_DNNL_MOST_VALUES];
    dnnl_graph_op_t ops[TS_DNNL_MOST_VALUES];
} ts_dnnl_graph;

enum {
    TS_DNNL_NO_VALUE = -1
};

/* A tensor with no data gets some only if it passes from one partition to another. */
int ts_dnnl_value(ts_dnnl_graph *graph, ts_tensor tensor);

/* Adds result = kind(a, b), and returns `result`. The next four add to the latest op. */
int ts_dnnl_apply(ts_dnnl_graph *graph, dnnl_graph_op_kind_t kind, int a, int b, int result);
void ts_dnnl_add_result(ts_dnnl_graph *graph, int result);
void ts_dnnl_set_flag(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name);
void ts_dnnl_set_integer(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name, int64_t value);
void ts_dnnl_set_text(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name, const char *value);

/* Runs the graph, and frees it. */
void ts_dnnl_run_graph(ts_dnnl_graph *graph);

#endif
#endif
