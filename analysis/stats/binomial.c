#include "analysis/stats/binomial.h"

#include <math.h>

static double probability_of(int64_t k, int64_t n, double p) {
    double hits = (double)k;
    double misses = (double)(n - k);
    double log_ways = lgamma((double)n + 1) - lgamma(misses + 1) - lgamma(hits + 1);
    return exp(log_ways + hits * log(p) + misses * log1p(-p));
}

/* Sums the terms from k away from the mode, in the direction `step`. They only shrink, so the sum
 * stops after a few standard deviations. */
static double tail(int64_t k, int64_t n, double p, int step) {
    double odds = p / (1 - p);
    double term = probability_of(k, n, p);
    double sum = 0;
    for (; k >= 0 && k <= n && term > sum * 0x1p-60; k += step) {
        sum += term;
        term *= step > 0 ? (double)(n - k) / (double)(k + 1) * odds
                         : (double)k / (double)(n - k + 1) / odds;
    }
    return sum;
}

double ts_binomial_at_most(int64_t k, int64_t n, double p) {
    if (k < 0 || k >= n || p <= 0 || p >= 1) {
        return k >= n || (k >= 0 && p <= 0);
    }
    return (double)k < (double)n * p ? tail(k, n, p, -1) : 1 - tail(k + 1, n, p, +1);
}

double ts_binomial_at_least(int64_t k, int64_t n, double p) {
    if (k <= 0 || k > n || p <= 0 || p >= 1) {
        return k <= 0 || (k <= n && p >= 1);
    }
    return (double)k > (double)n * p ? tail(k, n, p, +1) : 1 - tail(k - 1, n, p, -1);
}

/* The p at which P(X <= k), which falls with p, equals `level`. */
static double solve_for_rate(int64_t k, int64_t n, double level) {
    double low = 0;
    double high = 1;
    for (int step = 0; step < 100; step++) {
        double middle = (low + high) / 2;
        if (ts_binomial_at_most(k, n, middle) > level) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return high;
}

double ts_rate_upper_bound(int64_t k, int64_t n, double confidence) {
    return k >= n ? 1 : solve_for_rate(k, n, 1 - confidence);
}

double ts_rate_lower_bound(int64_t k, int64_t n, double confidence) {
    return k <= 0 ? 0 : solve_for_rate(k - 1, n, confidence);
}

int64_t ts_wilks_spare(int64_t n, double rate, double confidence) {
    int64_t enough = -1;
    int64_t too_many = n;
    while (too_many - enough > 1) {
        int64_t spare = enough + (too_many - enough) / 2;
        if (ts_binomial_at_most(spare, n, rate) <= 1 - confidence) {
            enough = spare;
        } else {
            too_many = spare;
        }
    }
    return enough;
}

int64_t ts_wilks_cases(double rate, double confidence) {
    int64_t n = (int64_t)fmax(1, fmin(ceil(log1p(-confidence) / log1p(-rate)), 0x1p60));
    /* Where the quotient is all but whole, agree with ts_wilks_spare. */
    return n + (ts_binomial_at_most(0, n, rate) > 1 - confidence);
}
