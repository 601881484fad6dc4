#include "kernels/onednn/module/graph.h"

#include "core/system.h"

#if TS_DNNL_HAS_ATTENTION

int ts_dnnl_value(ts_dnnl_graph *graph, ts_tensor tensor) {
    graph->values[graph->value_count] = tensor;
    return graph->value_count++;
}

static dnnl_graph_logical_tensor_t logical(const ts_dnnl_graph *graph, size_t value) {
    const ts_tensor *tensor = &graph->values[value];
    dnnl_dims_t shape = {0};
    dnnl_dims_t strides = {0};
    memcpy(shape, tensor->shape, (size_t)tensor->rank * sizeof *shape);
    memcpy(strides, tensor->strides, (size_t)tensor->rank * sizeof *strides);
    dnnl_data_type_t dtype = ts_dnnl_dtype(graph->job, tensor->dtype);
    dnnl_graph_logical_tensor_t described = {0};
    TS_DNNL(graph->job, dnnl_graph_logical_tensor_init_with_strides, &described, value, dtype,
            tensor->rank, shape, strides, dnnl_graph_tensor_property_variable);
    return described;
}

static dnnl_graph_op_t latest(const ts_dnnl_graph *graph) {
    return graph->ops[graph->op_count - 1];
}

static void add_operand(ts_dnnl_graph *graph, int value) {
    dnnl_graph_logical_tensor_t described = logical(graph, (size_t)value);
    TS_DNNL(graph->job, dnnl_graph_op_add_input, latest(graph), &described);
}

void ts_dnnl_add_result(ts_dnnl_graph *graph, int result) {
    dnnl_graph_logical_tensor_t described = logical(graph, (size_t)result);
    TS_DNNL(graph->job, dnnl_graph_op_add_output, latest(graph), &described);
}

int ts_dnnl_apply(ts_dnnl_graph *graph, dnnl_graph_op_kind_t kind, int a, int b, int result) {
    size_t number = (size_t)graph->op_count++;
    TS_DNNL(graph->job, dnnl_graph_op_create, &graph->ops[number], number, kind, "step");
    add_operand(graph, a);
    if (b != TS_DNNL_NO_VALUE) {
        add_operand(graph, b);
    }
    ts_dnnl_add_result(graph, result);
    return result;
}

void ts_dnnl_set_flag(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name) {
    TS_DNNL(graph->job, dnnl_graph_op_set_attr_bool, latest(graph), name, &(uint8_t){1}, 1);
}

void ts_dnnl_set_integer(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name, int64_t value) {
    TS_DNNL(graph->job, dnnl_graph_op_set_attr_s64, latest(graph), name, &value, 1);
}

void ts_dnnl_set_text(ts_dnnl_graph *graph, dnnl_graph_op_attr_t name, const char *value) {
    TS_DNNL(graph->job, dnnl_graph_op_set_attr_str, latest(graph), name, value, strlen(value));
}

/* A partition's inputs, or its outputs. */
typedef struct ports {
    size_t count;
    dnnl_graph_logical_tensor_t described[TS_DNNL_MOST_VALUES];
    const dnnl_graph_logical_tensor_t *pointers[TS_DNNL_MOST_VALUES];
    const_dnnl_graph_tensor_t tensors[TS_DNNL_MOST_VALUES];
} ports;

static void connect_ports(ts_dnnl_graph *graph, ports *p) {
    ts_dnnl_job *job = graph->job;
    for (size_t i = 0; i < p->count && job->status == dnnl_success; i++) {
        size_t value = p->described[i].id;
        ts_tensor *tensor = &graph->values[value];
        if (!tensor->data) {
            tensor->data = ts_arena_take(job->arena, ts_tensor_bytes(tensor), 1);
        }
        p->described[i] = logical(graph, value);
        p->pointers[i] = &p->described[i];
        dnnl_graph_tensor_t made = NULL;
        TS_DNNL(job, dnnl_graph_tensor_create, &made, &p->described[i], job->engine, tensor->data);
        p->tensors[i] = made;
    }
}

static void free_ports(const ports *p) {
    for (size_t i = 0; i < p->count; i++) {
        dnnl_graph_tensor_destroy((dnnl_graph_tensor_t)p->tensors[i]);
    }
}

static void run_partition(ts_dnnl_graph *graph, dnnl_graph_partition_t partition) {
    ts_dnnl_job *job = graph->job;
    ports *in = TS_ZEROS(job->arena, ports, 1);
    ports *out = TS_ZEROS(job->arena, ports, 1);
    uint8_t supported = 0;
    TS_DNNL(job, dnnl_graph_partition_is_supported, partition, &supported);
    ts_dnnl_need(job, supported, "a part of the graph");
    TS_DNNL(job, dnnl_graph_partition_get_input_ports_num, partition, &in->count);
    TS_DNNL(job, dnnl_graph_partition_get_input_ports, partition, in->count, in->described);
    TS_DNNL(job, dnnl_graph_partition_get_output_ports_num, partition, &out->count);
    TS_DNNL(job, dnnl_graph_partition_get_output_ports, partition, out->count, out->described);
    connect_ports(graph, in);
    connect_ports(graph, out);

    dnnl_graph_compiled_partition_t code = NULL;
    TS_DNNL(job, dnnl_graph_compiled_partition_create, &code, partition);
    TS_DNNL(job, dnnl_graph_partition_compile, partition, code, in->count, in->pointers, out->count,
            out->pointers, job->engine);
    double start = ts_now();
    TS_DNNL(job, dnnl_graph_compiled_partition_execute, code, job->stream, in->count, in->tensors,
            out->count, out->tensors);
    TS_DNNL(job, dnnl_stream_wait, job->stream);
    job->seconds += ts_now() - start;
    dnnl_graph_compiled_partition_destroy(code);
    free_ports(in);
    free_ports(out);
}

void ts_dnnl_run_graph(ts_dnnl_graph *graph) {
    ts_dnnl_job *job = graph->job;
    dnnl_graph_graph_t whole = NULL;
    TS_DNNL(job, dnnl_graph_graph_create, &whole, dnnl_cpu);
    for (int i = 0; i < graph->op_count; i++) {
        TS_DNNL(job, dnnl_graph_add_op, whole, graph->ops[i]);
        dnnl_graph_op_destroy(graph->ops[i]);
    }
    size_t count = 0;
    dnnl_graph_partition_t partitions[TS_DNNL_MOST_VALUES] = {0};
    TS_DNNL(job, dnnl_graph_graph_finalize, whole);
    TS_DNNL(job, dnnl_graph_graph_filter, whole, dnnl_graph_partition_policy_fusion);
    TS_DNNL(job, dnnl_graph_graph_get_partition_num, whole, &count);
    TS_DNNL(job, dnnl_graph_graph_get_partitions, whole, count, partitions);
    for (size_t i = 0; i < count; i++) {
        run_partition(graph, partitions[i]);
        dnnl_graph_partition_destroy(partitions[i]);
    }
    dnnl_graph_graph_destroy(whole);
}

#endif
