/* The names of the fused kernels: which plan an op has, and what the variants mean. */
#include "core/text.h"
#include "kernels/cuda/device.h"
#include "kernels/fused/plan.h"
#include "kernels/fused/primitives/host.h"

typedef struct fused_op {
    const char *name;
    void (*plan)(ts_plan *plan);
    const char *description;
    bool has_products;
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
    {"cross_entropy_backward", ts_plan_cross_entropy_backward, "an online maximum and sum"},
    {"matmul", ts_plan_matmul, "a chain of FMAs in order of k", true},
    {"scaled_matmul", ts_plan_scaled_matmul, "each block summed as it is, and then scaled", true},
    {"sdpa", ts_plan_sdpa, "tiles of 32 keys, an online softmax, and P rounded", true},
    {"sdpa_backward", ts_plan_sdpa_backward, "P, dS and each head's dK and dV are rounded", true},
};

/* The cards come first, in the order of ts_card. */
enum {
    CARD_COUNT = TS_B200,
    TF32 = CARD_COUNT,
    F16_ACC,
    WGMMA,
    P_ROUNDED
};

static const ts_kernel_entry variants[] = {
    {"v100", "a V100's tensor cores"},
    {"a100", "an A100's tensor cores"},
    {"ada", "an Ada card's tensor cores"},
    {"h100", "an H100's tensor cores"},
    {"b200", "a B200's tensor cores"},
    [TF32] = {"tf32", "f32 operands cut to tf32"},
    [F16_ACC] = {"f16-acc", "an f16 accumulator"},
    [WGMMA] = {"wgmma", "the wgmma instruction"},
    [P_ROUNDED] = {"p-rounded", "P rounded to the storage dtype before dS too"},
};

/* scaled_matmul has no f32 operands, and its unscaled products would overflow f16. */
static unsigned ignored_by(const fused_op *op) {
    return op->plan == ts_plan_scaled_matmul ? 1U << TF32 | 1U << F16_ACC : 0;
}

static ts_fused with_variants(const fused_op *op, unsigned chosen) {
    bool names_card = chosen & ((1U << CARD_COUNT) - 1);
    chosen = op->has_products ? chosen & ~ignored_by(op) : 0;
    return (ts_fused){
        .plan = op->plan,
        .launcher = &ts_host_launcher,
        .card = (ts_card)__builtin_ffs((int)chosen & ((1 << CARD_COUNT) - 1)),
        .tf32 = chosen >> TF32 & 1,
        .f16_accumulator = chosen >> F16_ACC & 1,
        .wgmma = chosen >> WGMMA & 1,
        .p_rounded = chosen >> P_ROUNDED & 1 && op->plan == ts_plan_sdpa_backward,
        .has_products = op->has_products,
        .names_card = names_card,
    };
}

bool ts_fused_parse(const char *name, const char *op, ts_fused *fused, ts_error *error) {
    unsigned chosen;
    if (!ts_variants_parse(name, variants, TS_COUNT(variants), &chosen, error)) {
        return false;
    }
    if (__builtin_popcount(chosen & ((1U << CARD_COUNT) - 1)) > 1) {
        return ts_fail(error, TS_BAD_INPUT,
                       "kernel \"%s\" names more than one card; list a kernel for each", name);
    }
    int row = ts_name_find(TS_ALL_NAMES(ops), op);
    if (row < 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "there is no \"%s\" kernel for the op \"%s\"; give one of your own", name,
                       op);
    }
    *fused = with_variants(&ops[row], chosen);
    return true;
}

/* The roundings that these variants make, beyond the default ones. */
static ts_precision precision_of(const ts_fused *fused) {
    ts_precision precision = {
        .truncating = fused->card != TS_NO_CARD ? TS_YES : TS_UNSTATED,
        .tf32 = fused->tf32 ? TS_YES : TS_UNSTATED,
        .also_rounded = fused->p_rounded ? TS_ROUNDED_P_BEFORE_DS : 0,
    };
    if (fused->f16_accumulator) {
        precision.accumulator_bits = ts_formats[TS_F16].fraction_bits;
        precision.accumulator_range = TS_F16;
    }
    return precision;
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
    /* A named card is always modelled, so one sweep can hold a card against its twin. */
    ts_device device = fused->names_card ? TS_CPU : request->device;
    if (device == TS_CUDA && !ts_cuda_adopt(fused, error)) {
        return ts_fail_in(error, "kernel \"%s\"", request->name);
    }
    if (fused->card == TS_NO_CARD && (fused->tf32 || fused->f16_accumulator || fused->wgmma)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "kernel \"%s\": on the CPU, tensor-core arithmetic needs a card to model; "
                       "try \"fused+h100%s\"",
                       request->name, request->name + strlen("fused"));
    }
    *kernel =
        (ts_kernel){.run = run, .state = fused, .device = device, .precision = precision_of(fused)};
    return true;
}

/* Whether the card has an instruction for these choices, on the operands that they matter to. */
static bool is_worth_listing(const fused_op *op, unsigned chosen) {
    ts_fused it = with_variants(op, chosen);
    bool is_fp8 = op->plan == ts_plan_scaled_matmul;
    ts_dtype operands = it.tf32 ? TS_F32 : it.wgmma || is_fp8 ? TS_E4M3 : TS_F16;
    ts_mma unused;
    if (chosen & ignored_by(op)) {
        return false;
    }
    if (!op->has_products || (chosen >> P_ROUNDED & 1) != it.p_rounded || (it.tf32 && it.wgmma)) {
        return chosen == 0;
    }
    if (it.card == TS_NO_CARD) {
        return !(chosen & ~(1U << P_ROUNDED));
    }
    return __builtin_popcount(chosen & ((1U << CARD_COUNT) - 1)) == 1 &&
           ts_mma_find(it.card, it.wgmma, operands, it.f16_accumulator ? TS_F16 : TS_F32, &unused);
}

static ts_kernel_entry entry_for(const fused_op *op, unsigned chosen, ts_arena *arena) {
    ts_kernel_entry entry = {"fused", op->description};
    for (int i = 0, named = 0; i < TS_COUNT(variants); i++) {
        if (chosen >> i & 1) {
            const char *more = variants[i].description;
            entry.name = ts_arena_format(arena, "%s+%s", entry.name, variants[i].name);
            entry.description =
                named++ ? ts_arena_format(arena, "%s, with %s", entry.description, more) : more;
        }
    }
    return entry;
}

static void list_fused(const char *name, ts_arena *arena, ts_buffer *entries) {
    int row = ts_name_find(TS_ALL_NAMES(ops), name);
    for (int count = 0; row >= 0 && count <= TS_COUNT(variants); count++) {
        for (unsigned chosen = 0; chosen < 1U << TS_COUNT(variants); chosen++) {
            if (__builtin_popcount(chosen) == count && is_worth_listing(&ops[row], chosen)) {
                *TS_PUSH(entries, ts_kernel_entry) = entry_for(&ops[row], chosen, arena);
            }
        }
    }
}

const ts_provider ts_fused_provider = {"fused", open_fused, list_fused};
