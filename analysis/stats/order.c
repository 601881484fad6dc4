#include "analysis/stats/order.h"

#include "core/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Hoare's selection. Both scans stop at values equal to the pivot, which keeps it linear on the
 * long runs of ties that quantised errors make. */
double ts_select(double *values, int64_t count, int64_t rank) {
    ts_random random = ts_random_start(0, 0);
    int64_t low = 0;
    int64_t high = count - 1;
    while (low < high) {
        double pivot = values[ts_random_between(&random, low, high)];
        int64_t left = low;
        int64_t right = high;
        while (left <= right) {
            while (values[left] < pivot) {
                left++;
            }
            while (values[right] > pivot) {
                right--;
            }
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < rank ? left : low;
        high = rank < left ? right : high;
    }
    return values[rank];
}

double ts_quantile(double *values, int64_t count, double share) {
    if (count == 0) {
        return NAN;
    }
    int64_t rank = (int64_t)ceil(share * (double)count) - 1;
    return ts_select(values, count, ts_min(ts_max(rank, 0), count - 1));
}

/* By way of text, so that the result is the very double that a user's test will read. */
double ts_round_up(double value) {
    if (!(value > 0) || isinf(value)) {
        return value;
    }
    char text[32];
    snprintf(text, sizeof text, "%.1e", value);
    double nearest = strtod(text, NULL);
    if (nearest >= value) {
        return nearest;
    }
    int digits = (text[0] - '0') * 10 + (text[2] - '0');
    long exponent = strtol(text + 4, NULL, 10);
    snprintf(text, sizeof text, "%de%ld", digits + 1, exponent - 1);
    return strtod(text, NULL);
}
