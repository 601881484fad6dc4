#include "analysis/measure/noise.h"

/* In units of the values' standard deviation. A billion normal draws stay within 7. */
static const double farthest_value = 8;
static const double largest_offset = 4;
/* Past this, a softmax is so peaked that a kernel's sum absorbs most of its terms. */
static const double widest_logits = 4;
/* Further from 1, products and squares may underflow or overflow. */
static const double least_spread = 0x1p-12, most_spread = 0x1p12;
/* Of an element with a near neighbour, beyond what so few elements show by chance. */
static const double most_correlation = 0.1;
static const double most_repeats = 0.25;

/* Correct kernels stay within 6 sigma on noise, but for the drift below. Sigma has a term for the
 * drift of truncation, which is four times all the rest in a plain product of 1,000 terms. */
static const double sigmas_to_nearest = 64, sigmas_truncating = 16;
/* Terms of one sign that are small beside their sum are lost outright. An f32 sum of a million
 * terms can lose 1/32 of itself so. */
static const double largest_drift = 1.0 / 16;
/* A long sum in few bits stalls, which no sigma describes. So fp8's 13-bit accumulator has this
 * bound only while its W is a small share of the terms, and a narrower one never does. */
static const double coarsest_arithmetic = 0x1p-20, coarsest_products = 0x1p-14;
static const double largest_narrow_share = 0.25;

enum {
    FEWEST_ELEMENTS = 64,
    LAG_COUNT = 5,
    BLOCK = 256
};

typedef struct moments {
    double mean, spread, farthest;
} moments;

static moments moments_of(const ts_tensor *tensor, int64_t count) {
    double values[BLOCK];
    double sum = 0, squares = 0, least = INFINITY, most = -INFINITY;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t size = ts_min(BLOCK, count - first);
        ts_load_f64(tensor->dtype, tensor->data, first, size, values);
        for (int64_t i = 0; i < size; i++) {
            sum += values[i];
            squares += values[i] * values[i];
            least = values[i] < least ? values[i] : least;
            most = ts_larger(most, values[i]);
        }
    }
    double mean = sum / (double)count;
    return (moments){mean, sqrt(squares / (double)count - mean * mean),
                     fmax(most - mean, mean - least)};
}

/* Whether elements that lie `lag` apart have nothing to do with each other. */
static bool are_unrelated(const ts_tensor *tensor, int64_t count, int64_t lag, moments m) {
    double near[BLOCK];
    double far[BLOCK];
    double product = 0;
    double repeats = 0;
    double pairs = (double)(count - lag);
    for (int64_t first = 0; first < count - lag; first += BLOCK) {
        int64_t size = ts_min(BLOCK, count - lag - first);
        ts_load_f64(tensor->dtype, tensor->data, first, size, near);
        ts_load_f64(tensor->dtype, tensor->data, first + lag, size, far);
        for (int64_t i = 0; i < size; i++) {
            product += (near[i] - m.mean) * (far[i] - m.mean);
            repeats += fabs(near[i]) == fabs(far[i]);
        }
    }
    double correlation = product / pairs / (m.spread * m.spread);
    return fabs(correlation) < most_correlation + 4 / sqrt(pairs) && repeats < most_repeats * pairs;
}

static bool is_noise(const ts_tensor *tensor, double widest, double farthest) {
    int64_t count = ts_tensor_count(tensor);
    if (count < FEWEST_ELEMENTS) {
        return false;
    }
    moments m = moments_of(tensor, count);
    bool is_plain = m.spread >= least_spread && m.spread <= widest &&
                    m.farthest <= farthest * m.spread && fabs(m.mean) <= largest_offset * m.spread;
    /* Lanes and threads take every second, fourth or eighth term, and some sums run down columns.
     */
    int64_t lags[LAG_COUNT] = {1, 2, 4, 8, tensor->shape[tensor->rank - 1]};
    for (int i = 0; is_plain && i < LAG_COUNT; i++) {
        is_plain = lags[i] > count / 2 || are_unrelated(tensor, count, lags[i], m);
    }
    return is_plain;
}

static bool has_softmax(const ts_op *op) {
    bool found = false;
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        found |= op->inputs[i].role == TS_LOGITS || op->inputs[i].role == TS_MASK;
    }
    return found;
}

static bool is_among_largest(const ts_problem *problem, int input) {
    bool is_largest = true;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        is_largest &=
            !problem->inputs[i].present || problem->op->inputs[i].role != TS_DATA ||
            ts_tensor_count(&problem->inputs[i]) <= ts_tensor_count(&problem->inputs[input]);
    }
    return is_largest;
}

/* A small gradient, such as a loss's, only scales the sums. So does a parameter, which in a user's
 * own function can be told only by its size. */
static bool is_summed_over(const ts_problem *problem, int input) {
    ts_role role = problem->op->inputs[input].role;
    if (role == TS_GRADIENT) {
        return ts_tensor_count(&problem->inputs[input]) >= FEWEST_ELEMENTS;
    }
    return role == TS_LOGITS || role == TS_MASK ||
           (role == TS_DATA && (!problem->op->is_made || is_among_largest(problem, input)));
}

static bool are_noise(const ts_problem *problem, double widest, double farthest) {
    int checked = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &problem->inputs[i];
        bool is_summed = input->present && is_summed_over(problem, i);
        if (is_summed && !is_noise(input, widest, farthest)) {
            return false;
        }
        checked += is_summed;
    }
    return checked > 0;
}

bool ts_inputs_are_noise(const ts_problem *problem) {
    return are_noise(problem, has_softmax(problem->op) ? widest_logits : most_spread,
                     farthest_value);
}

bool ts_inputs_are_varied(const ts_problem *problem) {
    return are_noise(problem, most_spread, INFINITY);
}

double ts_bound_on_noise(const ts_problem *problem, const ts_rounding *rounding,
                         const ts_error_bound *bound, double sigma, double reference) {
    const ts_op *op = problem->op;
    if (!op->bound || (op->approximates && op->approximates(problem))) {
        return INFINITY;
    }
    bool may_stall = rounding->u_product > coarsest_arithmetic &&
                     (rounding->u_product > coarsest_products ||
                      !(bound->bound < largest_narrow_share * bound->magnitude));
    if (bound->edges || rounding->u > coarsest_arithmetic || may_stall || !(sigma > 0)) {
        return INFINITY;
    }
    /* Only the part of the terms that does not cancel can drift. */
    double share = bound->bound / bound->magnitude;
    double drift = fmin(share, largest_drift) * fabs(reference);
    /* Past a million terms the drift outgrows sigma, and may show where the result cancels. */
    double to_nearest = sigmas_to_nearest * fmax(1, ts_square(share / largest_drift));
    bool is_drift_all = rounding->truncating && op->multiplies_matrices && !has_softmax(op);
    return fmax((is_drift_all ? sigmas_truncating : to_nearest) * sigma, drift);
}
