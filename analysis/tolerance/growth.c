#include "analysis/tolerance/growth.h"

#include "analysis/stats/order.h"
#include "analysis/stats/ranks.h"

#include <math.h>

/* Worth a user's attention, and past doubt however many dims and groups are tested. */
static const double least_ratio = 2;
static const double least_share = 0.1;
static const double least_z = 4.5;

/* Fills `growth`, and returns the z score of the large cases' needs against the small ones'. */
static double compare_quarters(const ts_group *group, const double *needs, int size,
                               ts_growth *growth) {
    double small[TS_KEPT_CASES];
    double large[TS_KEPT_CASES];
    for (int i = 0; i < group->kept_count; i++) {
        small[i] = (double)group->kept[i].sizes.of[size];
    }
    growth->small_size = (int64_t)ts_quantile(small, group->kept_count, 0.25);
    growth->large_size = (int64_t)ts_quantile(small, group->kept_count, 0.76);
    if (growth->small_size == growth->large_size || growth->small_size == TS_ABSENT) {
        return 0;
    }
    ts_ranked ranked[TS_KEPT_CASES];
    int small_count = 0;
    int large_count = 0;
    for (int i = 0; i < group->kept_count; i++) {
        int64_t own = group->kept[i].sizes.of[size];
        bool is_large = own >= growth->large_size;
        if (isfinite(needs[i]) && (is_large || own <= growth->small_size)) {
            ranked[small_count + large_count] = (ts_ranked){(float)log(needs[i]), is_large};
            *(is_large ? &large[large_count++] : &small[small_count++]) = needs[i];
        }
    }
    growth->small_need = ts_quantile(small, small_count, 0.9);
    growth->large_need = ts_quantile(large, large_count, 0.9);
    ts_ranked_sort(ranked, small_count + large_count);
    return ts_rank_sum_z(ranked, small_count + large_count);
}

ts_growth ts_growth_find(const ts_calibration *calibration, const ts_advice *advice,
                         const ts_promise *promise) {
    const ts_group *group = promise->group;
    const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
    ts_test_model test = ts_test_of(&calibration->groups, advice, promise);
    double needs[TS_KEPT_CASES];
    for (int i = 0; i < group->kept_count; i++) {
        ts_test_errors_room room;
        needs[i] = ts_need(&advice->rule, TS_RULE_PARAM_SCALE,
                           ts_errors_in_test(group->kept[i].errors, &test, &room));
    }
    ts_growth best = {0};
    double best_z = least_z;
    for (int size = 0; size <= suite->dims.count; size++) {
        ts_growth growth = {ts_size_name(suite, size)};
        double z = compare_quarters(group, needs, size, &growth);
        if (z > best_z && growth.large_need > fmax(least_share, least_ratio * growth.small_need)) {
            best = growth;
            best_z = z;
        }
    }
    return best;
}
