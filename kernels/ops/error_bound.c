#include "kernels/ops/error_bound.h"

#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"

/* The reference is itself rounded, which matters when the kernel works in f64 too. */
static const double u_reference = 0x1p-53;
static const double u_fp8_product = 0x1p-14; /* fp8 tensor cores keep 13 fraction bits of a sum */
static const double tf32_cut = 0x1p-10;      /* tf32 keeps 10 fraction bits, and drops the rest */
static const double tf32_largest = 0x1.ffcp127;

enum {
    SPARE_ROUNDINGS = 4,  /* beside a sum's additions, for forming its terms and scaling it */
    PARTIAL_SUMS = 8,     /* the most that may be rounded to the storage dtype, and added in it */
    PARTIAL_VARIANCES = 2 /* (B11) shows that so many make at most 1.8 u^2 ((S t)^2 + S t^2) */
};

/* Truncation takes about chain u / 3 from a sum of one sign, which this puts within 3 sigma. */
static const double drift_per_addition = 1.0 / 8;

/* In a long sum of few bits, 6 sigma would pass the sum itself, and any answer would be `ok`. So
 * 6 sigma stops at a sixteenth of the sum's size, though W may allow more. */
static const double largest_relative_sigma = 1.0 / 16 / 6;

/* Whether some operand of a product has a dtype of this size. */
static bool multiplies_size(const ts_problem *problem, size_t size) {
    const ts_op *op = problem->op;
    for (int i = 0; op->multiplies_matrices && i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        bool is_factor = op->inputs[i].presence == TS_REQUIRED &&
                         (op->inputs[i].role == TS_DATA || op->inputs[i].role == TS_GRADIENT);
        const ts_format *format = &ts_formats[problem->inputs[i].dtype];
        if (is_factor && format->is_float && format->size == size) {
            return true;
        }
    }
    return false;
}

/* A kernel sees only its operands, so an f64 case whose data is all narrower is not f64 to it. */
static bool works_in_f64(const ts_problem *problem) {
    for (int i = 0; problem->dtype == TS_F64 && i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &problem->inputs[i];
        if (input->present && input->dtype == TS_F64 &&
            problem->op->inputs[i].role != TS_STATISTIC) {
            return true;
        }
    }
    return false;
}

/* (B1) */
static double unit_roundoff(int fraction_bits) {
    return ts_power_of_two(-1 - fraction_bits);
}

/* (B2) Hardware flushes the subnormals of f32 and wider ranges, and keeps those of narrower ones.
 */
static double underflow_loss(const ts_format *format, int fraction_bits) {
    bool flushes = format->min_exponent <= ts_formats[TS_F32].min_exponent;
    return ts_power_of_two(format->min_exponent - (flushes ? 0 : fraction_bits));
}

void ts_narrow_partial_sums(ts_rounding *rounding, ts_dtype dtype) {
    const ts_format *storage = &ts_formats[dtype];
    if (storage->size == 2) {
        rounding->u_part = unit_roundoff(storage->fraction_bits);
        rounding->eta = fmax(rounding->eta, underflow_loss(storage, storage->fraction_bits));
    }
}

/* (B11) A custom op's estimate finds its own steps, by `intermediates`. */
static void narrow_steps(const ts_problem *problem, ts_rounding *rounding) {
    if (problem->op->bound && rounding->rounded & (TS_ROUNDED_PARTIAL_SUMS | TS_ROUNDED_STEPS)) {
        ts_narrow_partial_sums(rounding, problem->dtype);
    }
    if (rounding->rounded & TS_ROUNDED_STEPS) {
        rounding->u = fmax(rounding->u, rounding->u_part);
    }
}

ts_rounding ts_rounding_settle(const ts_problem *problem, const ts_precision *precision) {
    bool stated = precision->accumulator_bits > 0;
    ts_dtype usual = works_in_f64(problem) ? TS_F64 : TS_F32;
    const ts_format *format = &ts_formats[stated ? precision->accumulator_range : usual];
    int bits = stated ? precision->accumulator_bits : format->fraction_bits;
    bool tf32 = precision->tf32 == TS_YES && multiplies_size(problem, 4);
    bool fp8 = multiplies_size(problem, 1);
    bool tensor_cores = tf32 || fp8 || multiplies_size(problem, 2);

    ts_rounding rounding = {.u = unit_roundoff(bits) + u_reference,
                            .cut = tf32 ? tf32_cut : 0,
                            .depth = precision->depth > 0 ? precision->depth : INT64_MAX,
                            .rounded = ts_precision_rounded(precision),
                            .eta = underflow_loss(format, bits),
                            .range = format->largest / 2,
                            .largest_operand = tf32 ? tf32_largest : format->largest};
    rounding.u_sum = rounding.u;
    rounding.eta_sum = rounding.eta;
    rounding.u_product = fp8 && !stated ? u_fp8_product : rounding.u;
    rounding.truncating =
        precision->truncating == TS_UNSTATED ? tensor_cores : precision->truncating == TS_YES;
    narrow_steps(problem, &rounding);
    return rounding;
}

/* (B3) `unchained` counts the further additions of the reference, which has no declared depth. */
static double bound_factor(double u, bool truncating, double chain, double unchained) {
    return (chain + SPARE_ROUNDINGS) * u * (truncating ? 2 : 1) + unchained * u_reference;
}

/* (B4) */
static double variance_factor(double u, bool truncating, double chain, double unchained) {
    double drift = truncating ? chain * drift_per_addition : 0;
    double a = u * u * (chain + drift * drift) + unchained * u_reference * u_reference;
    return fmin(a, ts_square(largest_relative_sigma));
}

/* (B11) has the terms in u_part. */
static ts_summing summing(const ts_rounding *rounding, double u, bool truncating, int64_t n) {
    double chain = (double)ts_min(n, rounding->depth);
    double parts = (double)ts_min(n, PARTIAL_SUMS) + SPARE_ROUNDINGS;
    double unchained = (double)n - chain;
    return (ts_summing){(double)n,
                        bound_factor(u, truncating, chain, unchained) + parts * rounding->u_part,
                        variance_factor(u, truncating, chain, unchained) +
                            PARTIAL_VARIANCES * ts_square(rounding->u_part)};
}

/* Where products have a narrower accumulator of their own, only that one truncates. */
ts_summing ts_summing_plain(const ts_rounding *rounding, int64_t n) {
    bool truncating = rounding->truncating && rounding->u_product == rounding->u_sum;
    return summing(rounding, rounding->u_sum, truncating, n);
}

/* (B7) Cutting both operands toward zero shrinks every term, by 0.72 cut on average. */
ts_summing ts_summing_products(const ts_rounding *rounding, int64_t n) {
    ts_summing products = summing(rounding, rounding->u_product, rounding->truncating, n);
    products.g += (1 + products.g) * rounding->cut * (2 + rounding->cut);
    products.a += ts_square(rounding->cut / 2);
    return products;
}

TS_INLINE void sizes_loop(const double *x, int64_t count, ts_sizing sizing, bool squared,
                          double *sizes) {
    for (int64_t i = 0; i < count; i++) {
        double size = ts_size_of(sizing, x[i]);
        sizes[i] = size * (squared ? size : 1);
    }
}

TS_VECTORISED(operand_sizes, sizes_loop,
              (const double *x, int64_t count, ts_sizing sizing, bool squared, double *sizes),
              (x, count, sizing, squared, sizes))

/* An operand below eta may be flushed to 0, and one that is finer than the accumulator's subnormals
 * is rounded to one. A relative error of u covers either loss once the operand counts as eta / u.
 */
ts_sizing ts_sizing_of(const ts_rounding *rounding, ts_dtype dtype) {
    double least = rounding->truncating ? ts_power_of_two(ts_formats[dtype].min_exponent) : 0;
    double flushed = fmax(least, rounding->eta / fmax(rounding->u_product, rounding->u_part));
    bool keeps_subnormals = rounding->eta > ts_power_of_two(ts_formats[TS_F32].min_exponent);
    bool is_rounded = keeps_subnormals && 2 * ts_narrowing_to(dtype, true).tiny < rounding->eta;
    return (ts_sizing){least, is_rounded ? flushed : rounding->eta, flushed};
}

void ts_operand_sizes(const ts_rounding *rounding, ts_dtype dtype, const double *x, int64_t count,
                      bool squared, double *sizes) {
    operand_sizes(x, count, ts_sizing_of(rounding, dtype), squared, sizes);
}

ts_narrowing ts_narrowing_to(ts_dtype dtype, bool happens) {
    const ts_format *format = &ts_formats[dtype];
    if (!happens || dtype == TS_F64) {
        return (ts_narrowing){.largest = INFINITY};
    }
    double u = unit_roundoff(format->fraction_bits);
    return (ts_narrowing){u, u * ts_power_of_two(format->min_exponent), format->largest};
}

double ts_largest_finite(const ts_tensor *tensor) {
    double run[TS_RUN];
    double largest = 0;
    for (int64_t first = 0, total = ts_tensor_count(tensor); first < total; first += TS_RUN) {
        int64_t count = ts_min(TS_RUN, total - first);
        ts_load_f64(tensor->dtype, tensor->data, first, count, run);
        largest = fmax(largest, ts_run_max_finite(run, count));
    }
    return largest;
}

ts_wanted ts_wanted_take(ts_wanted *wanted, int64_t end) {
    ts_wanted front = {0, wanted->indices};
    for (int64_t most = wanted->count; front.count < most;) {
        int64_t middle = front.count + (most - front.count) / 2;
        if (wanted->indices[middle] < end) {
            front.count = middle + 1;
        } else {
            most = middle;
        }
    }
    if (front.count > 0) {
        wanted->indices += front.count;
        wanted->count -= front.count;
    }
    return front;
}

void ts_bound_deliver(const ts_bound_request *request) {
    if (request->given->count > 0) {
        request->receive(request->context, request->given);
    }
    request->given->count = 0;
}

void ts_give_variances(const ts_bound_request *request, int output, ts_wanted wanted, int64_t start,
                       const double *variances) {
    ts_error_bounds *s = request->given;
    for (int64_t done = 0, count; done < wanted.count; done += count) {
        if (s->count == TS_GATHER || s->output != output) {
            ts_bound_deliver(request);
            s->output = output;
        }
        int first = s->count;
        count = ts_min(TS_GATHER - first, wanted.count - done);
        for (int64_t i = 0; i < count; i++) {
            s->indices[first + i] = wanted.indices[done + i];
            s->variance[first + i] = variances[wanted.indices[done + i] - start];
        }
        ts_run_clear(s->bound + first, count);
        ts_run_clear(s->magnitude + first, count);
        memset(s->edges + first, 0, (size_t)count * sizeof *s->edges);
        memset(s->is_partial + first, true, (size_t)count * sizeof *s->is_partial);
        s->count += (int)count;
    }
}

void ts_bound_ask(const ts_problem *problem, const ts_reference *reference,
                  ts_bound_request *request, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    request->given = TS_TAKE(arena, ts_error_bounds, 1);
    request->given->output = request->given->count = 0;
    (problem->op->bound ? problem->op->bound : reference->estimate)(problem, reference, request,
                                                                    arena);
    ts_bound_deliver(request);
    ts_arena_rewind(arena, mark);
}
