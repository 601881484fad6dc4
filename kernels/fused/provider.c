/* The names of the fused kernels: which plan an op has, and what the variants mean. */
#include "core/text.h"
#include "kernels/fused/host.h"
#include "kernels/fused/plan.h"

typedef struct fused_op {
    const char *name;
    void (*plan)(ts_plan *plan);
    const char *description;
} fused_op;

static const fused_op ops[] = {
    {"batch_norm", ts_plan_batch_norm, "Welford's method in each thread, merged in pairs"},
    {"batch_norm_backward", ts_plan_batch_norm_backward, "tree sums, and one FMA for dx"},
    {"var_mean", ts_plan_var_mean, "Welford's method in each thread, merged in pairs"},
    {"softmax", ts_plan_softmax, "an online maximum and sum"},
    {"log_softmax", ts_plan_log_softmax, "an online maximum and sum"},
    {"softmax_backward", ts_plan_softmax_backward, "a tree sum with FMA"},
    {"layer_norm", ts_plan_layer_norm, "Welford's method in each thread, merged in pairs"},
    {"rms_norm", ts_plan_rms_norm, "a tree sum with FMA"},
    {"group_norm", ts_plan_group_norm, "Welford's method in each thread, merged in pairs"},
    {"layer_norm_backward", ts_plan_layer_norm_backward, "tree sums, and one FMA for dx"},
    {"rms_norm_backward", ts_plan_rms_norm_backward, "tree sums, and one FMA for dx"},
    {"group_norm_backward", ts_plan_group_norm_backward, "tree sums, and one FMA for dx"},
    {"sum", ts_plan_sum, "a tree sum"},
    {"cross_entropy", ts_plan_cross_entropy, "an online maximum and sum"},
};

static const ts_kernel_entry variants[] = {
    {"p-rounded", "P is rounded to the storage dtype before dS too"},
};

bool ts_fused_parse(const char *name, const char *op, ts_fused *fused, ts_error *error) {
    unsigned chosen;
    if (!ts_variants_parse(name, variants, TS_COUNT(variants), &chosen, error)) {
        return false;
    }
    int row = ts_name_find(TS_ALL_NAMES(ops), op);
    if (row < 0) {
        return ts_fail(error, TS_BAD_INPUT, "kernel \"%s\" has only the built-in ops, not %s", name,
                       op);
    }
    *fused = (ts_fused){.plan = ops[row].plan, .launcher = &ts_host_launcher, .p_rounded = chosen};
    return true;
}

ts_precision ts_fused_precision(const ts_fused *fused) {
    return (ts_precision){.also_rounded = fused->p_rounded ? TS_ROUNDED_P_BEFORE_DS : 0};
}

static ts_status run(ts_call *call) {
    return ts_fused_run(call->state, call);
}

static bool open_fused(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                       ts_error *error) {
    ts_fused *fused = TS_TAKE(arena, ts_fused, 1);
    if (!ts_fused_parse(request->name, request->op, fused, error)) {
        return false;
    }
    if (request->device == TS_CUDA) {
        return ts_fail(error, TS_SYSTEM, "this build cannot launch kernels on CUDA");
    }
    *kernel = (ts_kernel){.run = run, .state = fused, .precision = ts_fused_precision(fused)};
    return true;
}

static void list_fused(const char *op, ts_arena *arena, ts_buffer *entries) {
    (void)arena;
    int row = ts_name_find(TS_ALL_NAMES(ops), op);
    if (row >= 0) {
        *TS_PUSH(entries, ts_kernel_entry) = (ts_kernel_entry){"fused", ops[row].description};
    }
}

const ts_provider ts_fused_provider = {"fused", open_fused, list_fused};
