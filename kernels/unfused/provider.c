/* The provider of `unfused` and its variants. Every one of them is correct, under the precision
 * that it declares. */
#include "kernels/provider.h"
#include "kernels/unfused/ops.h"

enum {
    FMA,
    TWO_PASS,
    RECIPROCAL,
    EXP2,
    EXP2_SCALED,
    SAVED_LSE,
    TANH_BY_EXP,
    NARROW_TANH,
    FOLDED,
    SEQUENTIAL,
    REVERSED,
    SCRAMBLED,
    PAIRWISE,
    SPLIT_K,
    NARROW_P,
    P_ROUNDED,
    WIDE_HEADS,
    UNROUNDED,
    F64,
    TRUNCATING,
    TF32,
    TF32_NEAREST,
    VARIANT_COUNT
};

static const ts_kernel_entry variants[VARIANT_COUNT] = {
    [FMA] = {"fma", "each product is fused into the addition after it (FMA)"},
    [TWO_PASS] = {"two-pass", "the mean and the variance by two passes, not Welford's update"},
    [RECIPROCAL] = {"reciprocal", "each division is a product with a reciprocal"},
    [EXP2] = {"exp2", "exp2 for exp, after subtracting the maximum"},
    [EXP2_SCALED] = {"exp2-scaled", "exp2 for exp, with scores and maximum scaled apart"},
    [SAVED_LSE] = {"saved-lse", "p is exp(x - lse), as from an lse that the forward pass saved"},
    [TANH_BY_EXP] = {"tanh-by-exp", "a soft cap's tanh(y) is 1 - 2 / (exp(2y) + 1)"},
    [NARROW_TANH] = {"narrow-tanh", "in a narrow dtype a soft cap's tanh keeps 11 bits"},
    [FOLDED] = {"folded", "the statistics, weight and bias folded into x * scale + shift"},
    [SEQUENTIAL] = {"sequential", "every sum from first term to last"},
    [REVERSED] = {"reversed", "every sum from last term to first"},
    [SCRAMBLED] = {"scrambled", "every sum in a scattered order, as atomics give"},
    [PAIRWISE] = {"pairwise", "every sum as a balanced tree"},
    [SPLIT_K] = {"split-k", "every sum split into four parts"},
    [NARROW_P] = {"narrow-p", "P is rounded to the storage dtype before P V"},
    [P_ROUNDED] = {"p-rounded", "P is rounded to the storage dtype before dS too"},
    [WIDE_HEADS] = {"wide-heads", "dK and dV are rounded only after the heads are added"},
    [UNROUNDED] = {"unrounded", "P, dS and each head's dK and dV stay in f32"},
    [F64] = {"f64", "every step in f64"},
    [TRUNCATING] = {"truncating", "products added in blocks of 8, rounding toward zero"},
    [TF32] = {"tf32", "f32 operands cut to tf32's 10 bits"},
    [TF32_NEAREST] = {"tf32-nearest", "f32 operands rounded to the nearest tf32"},
};

/* The ops whose arithmetic each variant changes. Any other op accepts it, to no effect, so that
 * one list of kernels serves many suites. */
static const unsigned changes[VARIANT_COUNT] = {
    [FMA] = TS_ON_ALL & ~(TS_ON_SUM | TS_ON_LOGITS),
    [TWO_PASS] = TS_ON_CENTRED_NORMS | TS_ON_VAR_MEAN,
    [RECIPROCAL] = TS_ON_NORMS | TS_ON_VAR_MEAN | TS_ON_SOFTMAX | TS_ON_LOSSES | TS_ON_ATTENTION,
    [EXP2] = TS_ON_LOGITS | TS_ON_ATTENTION,
    [EXP2_SCALED] = TS_ON_ATTENTION,
    [SAVED_LSE] = TS_ON_CROSS_ENTROPY_BACKWARD,
    [TANH_BY_EXP] = TS_ON_ATTENTION,
    [NARROW_TANH] = TS_ON_ATTENTION,
    [FOLDED] = TS_ON_CENTRED_FORWARD | TS_ON_RMS_NORM,
    [SEQUENTIAL] = TS_ON_ALL & ~(TS_ON_MATMUL | TS_ON_SCALED_MATMUL),
    [REVERSED] = TS_ON_ALL,
    [SCRAMBLED] = TS_ON_ALL,
    [PAIRWISE] = TS_ON_ALL,
    [SPLIT_K] = TS_ON_ALL,
    [NARROW_P] = TS_ON_SDPA,
    [P_ROUNDED] = TS_ON_SDPA_BACKWARD,
    [WIDE_HEADS] = TS_ON_SDPA_BACKWARD,
    [UNROUNDED] = TS_ON_SDPA_BACKWARD,
    [F64] = TS_ON_ALL,
    [TRUNCATING] = TS_ON_PRODUCTS | TS_ON_SCALED_MATMUL,
    [TF32] = TS_ON_PRODUCTS,
    [TF32_NEAREST] = TS_ON_PRODUCTS,
};

static const unsigned exclusive_sets[] = {
    1U << SEQUENTIAL | 1U << REVERSED | 1U << SCRAMBLED | 1U << PAIRWISE | 1U << SPLIT_K,
    1U << EXP2 | 1U << EXP2_SCALED,
    1U << TANH_BY_EXP | 1U << NARROW_TANH,
    1U << TF32 | 1U << TF32_NEAREST,
    1U << P_ROUNDED | 1U << UNROUNDED,
};

static bool check_exclusive(const char *name, unsigned chosen, ts_error *error) {
    for (int i = 0; i < TS_COUNT(exclusive_sets); i++) {
        unsigned set = chosen & exclusive_sets[i];
        unsigned others = set & (set - 1);
        if (others) {
            return ts_fail(error, TS_BAD_INPUT, "kernel \"%s\": choose +%s or +%s, not both", name,
                           variants[__builtin_ctz(set)].name, variants[__builtin_ctz(others)].name);
        }
    }
    return true;
}

static void apply_variants(unsigned chosen, const ts_decomposition *op, ts_style *style) {
    static const ts_sum_order orders[] = {[SEQUENTIAL] = TS_ORDER_SEQUENTIAL,
                                          [REVERSED] = TS_ORDER_REVERSED,
                                          [SCRAMBLED] = TS_ORDER_SCRAMBLED,
                                          [PAIRWISE] = TS_ORDER_PAIRWISE,
                                          [SPLIT_K] = TS_ORDER_SPLIT};
    bool has[VARIANT_COUNT];
    for (int i = 0; i < VARIANT_COUNT; i++) {
        has[i] = (chosen >> i & 1) && (changes[i] & op->bit);
        style->order = has[i] && i >= SEQUENTIAL && i <= SPLIT_K ? orders[i] : style->order;
    }
    style->fma = has[FMA];
    style->two_pass = has[TWO_PASS];
    style->reciprocal = has[RECIPROCAL];
    style->exp2 = has[EXP2];
    style->exp2_scaled = has[EXP2_SCALED];
    style->saved_lse = has[SAVED_LSE];
    style->tanh_by_exp = has[TANH_BY_EXP];
    style->narrow_tanh = has[NARROW_TANH];
    style->folded = has[FOLDED];
    style->wide = has[F64];
    style->truncating = has[TRUNCATING];
    style->tf32 = has[TF32] || has[TF32_NEAREST];
    style->tf32_nearest = has[TF32_NEAREST];
    style->rounded |= has[NARROW_P] ? TS_ROUNDED_P : 0;
    style->rounded |= has[P_ROUNDED] ? TS_ROUNDED_P_BEFORE_DS : 0;
    style->rounded &= has[WIDE_HEADS] ? ~(unsigned)TS_ROUNDED_HEAD_SUMS : ~0U;
    style->rounded = has[UNROUNDED] ? 0 : style->rounded;
}

static ts_status run(ts_call *call) {
    ts_recipe_run(call->state, call);
    return TS_DONE;
}

static bool open_unfused(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                         ts_error *error) {
    ts_recipe *recipe = TS_TAKE(arena, ts_recipe, 1);
    unsigned chosen;
    if (!ts_variants_parse(request->name, variants, VARIANT_COUNT, &chosen, error) ||
        !check_exclusive(request->name, chosen, error) ||
        !ts_recipe_start("unfused", request->op, recipe, error)) {
        return false;
    }
    ts_style *style = &recipe->style;
    apply_variants(chosen, recipe->decomposition, style);
    kernel->run = run;
    kernel->state = recipe;
    kernel->device = TS_CPU;
    kernel->precision = (ts_precision){.truncating = style->truncating ? TS_YES : TS_UNSTATED,
                                       .tf32 = style->tf32 ? TS_YES : TS_UNSTATED,
                                       .also_rounded = style->rounded};
    /* The verdict allows a narrow tanh wherever it allows a narrow P. */
    kernel->precision.also_rounded |= style->narrow_tanh ? TS_ROUNDED_P : 0;
    return true;
}

static void list_unfused(const char *op, ts_arena *arena, ts_buffer *entries) {
    const ts_decomposition *decomposition = ts_decomposition_of(op);
    if (!decomposition) {
        return;
    }
    *TS_PUSH(entries, ts_kernel_entry) = (ts_kernel_entry){
        "unfused", decomposition->rounded
                       ? "step by step in f32, with dS, P for dV, and each head's dK and dV rounded"
                       : "step by step, each step rounded to f32 (f64 for f64)"};
    for (int i = 0; i < VARIANT_COUNT; i++) {
        if (changes[i] & decomposition->bit) {
            *TS_PUSH(entries, ts_kernel_entry) = (ts_kernel_entry){
                ts_arena_format(arena, "unfused+%s", variants[i].name), variants[i].description};
        }
    }
}

const ts_provider ts_unfused_provider = {"unfused", open_unfused, list_unfused};
