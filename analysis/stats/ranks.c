#include "analysis/stats/ranks.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *left, const void *right) {
    float a = ((const ts_ranked *)left)->value;
    float b = ((const ts_ranked *)right)->value;
    return (a > b) - (a < b);
}

void ts_ranked_sort(ts_ranked *items, int64_t count) {
    if (count > 0) {
        qsort(items, (size_t)count, sizeof *items, by_value);
    }
}

/* Ranks run from 1 and are taken about `centre`. Tied items share the mean of theirs. */
typedef struct rank_sums {
    double marked_count;
    double marked;  /* the sum of the marked items' ranks */
    double squares; /* of all ranks */
} rank_sums;

static rank_sums sum_ranks(const ts_ranked *sorted, int64_t count, double centre) {
    rank_sums sums = {0};
    for (int64_t start = 0, end = 0; start < count; start = end) {
        double marked = 0;
        for (; end < count && sorted[end].value == sorted[start].value; end++) {
            marked += sorted[end].marked;
        }
        double rank = (double)(start + 1 + end) / 2 - centre;
        sums.marked_count += marked;
        sums.marked += marked * rank;
        sums.squares += (double)(end - start) * rank * rank;
    }
    return sums;
}

double ts_rank_sum_z(const ts_ranked *sorted, int64_t count) {
    double n = (double)count;
    rank_sums sums = sum_ranks(sorted, count, (n + 1) / 2);
    double m = sums.marked_count;
    double variance = m * (n - m) / (n * (n - 1)) * sums.squares;
    return variance > 0 ? sums.marked / sqrt(variance) : 0;
}

double ts_signed_rank_z(const ts_ranked *sorted, int64_t count) {
    double n = (double)count;
    rank_sums sums = sum_ranks(sorted, count, 0);
    return count > 0 ? (sums.marked - n * (n + 1) / 4) / sqrt(sums.squares / 4) : 0;
}

double ts_two_sided_p(double z) {
    return erfc(fabs(z) / sqrt(2));
}

/* For whole degrees of freedom the integral is a finite series in cos^2 of atan(t / sqrt(freedom)).
 */
double ts_student_p(double t, int freedom) {
    double angle = atan(fabs(t) / sqrt(freedom));
    bool odd = freedom % 2;
    double term = odd ? cos(angle) : 1;
    double sum = 0;
    for (int power = odd; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
    }
    return fmax(0, 1 - (odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum));
}

/* The first terms of Cornish and Fisher's expansion. */
double ts_student_95(double freedom) {
    return 1.96 + 2.372 / freedom + 2.823 / (freedom * freedom);
}
