#include "analysis/diff/shift.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"
#include "analysis/stats/ranks.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    FEWEST_RANKED = 30 /* with fewer cases, Student's test of the logarithms stands in */
};

static bool same_inputs(const ts_matching *matching, int64_t old_row, int64_t new_row) {
    const ts_series *old = matching->series[TS_OLD];
    const ts_series *new = matching->series[TS_NEW];
    return ts_series_at(old, old_row)->input_hash == ts_series_at(new, new_row)->input_hash &&
           memcmp(ts_series_features(old, old_row), ts_series_features(new, new_row),
                  (size_t)ts_feature_count(old->info) * sizeof(float)) == 0;
}

/* Fails as soon as one index has other inputs on the two sides: they were drawn differently, and
 * any that do agree are a biased few, such as the empty ones. */
static bool pair_cases(ts_matching *matching) {
    const ts_series *old = matching->series[TS_OLD];
    const ts_series *new = matching->series[TS_NEW];
    int64_t count = 0;
    for (int64_t a = 0, b = 0; a < ts_series_length(old) && b < ts_series_length(new);) {
        int64_t ahead = ts_series_at(old, a)->index - ts_series_at(new, b)->index;
        if (ahead == 0 && !same_inputs(matching, a, b)) {
            return false;
        }
        if (ahead == 0) {
            matching->rows[TS_OLD][count] = (uint32_t)a;
            matching->rows[TS_NEW][count++] = (uint32_t)b;
        }
        a += ahead <= 0;
        b += ahead >= 0;
    }
    matching->counts[TS_OLD] = matching->counts[TS_NEW] = count;
    return count > 0;
}

ts_matching ts_match(const ts_series *old, const ts_series *new, ts_arena *arena) {
    ts_matching matching = {.series = {old, new},
                            .rows = {TS_TAKE(arena, uint32_t, ts_series_length(old)),
                                     TS_TAKE(arena, uint32_t, ts_series_length(new))}};
    matching.paired = pair_cases(&matching);
    for (int side = TS_OLD; side <= TS_NEW && !matching.paired; side++) {
        const ts_series *series = matching.series[side];
        int64_t count = 0;
        for (; count < ts_series_length(series) && ts_series_at(series, count)->fair; count++) {
            matching.rows[side][count] = (uint32_t)count;
        }
        matching.counts[side] = count;
    }
    return matching;
}

int ts_slices_of(const ts_matching *matching, ts_arena *arena, ts_slice **slices) {
    const ts_series *old = matching->series[TS_OLD];
    int64_t count = matching->counts[TS_OLD];
    int slice_count = 0;
    *slices = TS_TAKE(arena, ts_slice, 2 * ts_feature_count(old->info));
    ts_mark mark = ts_arena_mark(arena);
    double *values = TS_TAKE(arena, double, count);
    for (int feature = 0; count > 0 && feature < ts_feature_count(old->info); feature++) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = ts_series_features(old, matching->rows[TS_OLD][i])[feature];
        }
        double low = ts_quantile(values, count, 0.25);
        double high = ts_quantile(values, count, 0.76);
        if (low < high) {
            (*slices)[slice_count++] = (ts_slice){feature, false, (float)low};
            (*slices)[slice_count++] = (ts_slice){feature, true, (float)high};
        }
    }
    ts_arena_rewind(arena, mark);
    return slice_count;
}

static float value_at(const ts_matching *matching, int side, int64_t i, int column) {
    return ts_series_columns(matching->series[side], matching->rows[side][i])[column];
}

/* Whether a case has a value, and if paired has one on both sides. */
static bool is_usable(const ts_matching *matching, int side, int64_t i, int column) {
    return !isnan(value_at(matching, side, i, column)) &&
           !(matching->paired && isnan(value_at(matching, !side, i, column)));
}

static float log_size_at(const ts_matching *matching, int side, int64_t i, int output) {
    return ts_series_log_sizes(matching->series[side], matching->rows[side][i])[output];
}

/* Dividing an error by the size of its output removes noise where the error follows that size, and
 * adds noise where it does not, as in a sum that cancels. So each error is rescaled, in place,
 * along the line that best fits log(error) to log(size). One line serves both sides, so no
 * difference between them is made or hidden. */
static void remove_size_trend(const ts_matching *matching, int output) {
    double n = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            double size = log_size_at(matching, side, i, output);
            double error = logf(value_at(matching, side, i, output));
            if (isfinite(size) && isfinite(error)) {
                n += 1, x += size, y += error, xx += size * size, xy += size * error;
            }
        }
    }
    double spread = n * xx - x * x;
    double slope = spread > 1e-6 * n * n ? fmax(-1, fmin(0, (n * xy - x * y) / spread)) : 0;
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            float *error =
                &ts_series_columns(matching->series[side], matching->rows[side][i])[output];
            double size = log_size_at(matching, side, i, output);
            if (isfinite(size)) {
                *error = (float)fmin(*error * exp(-slope * (size - x / n)), FLT_MAX);
            }
        }
    }
}

/* The usable values of both sides, the old first. */
typedef struct pooled {
    double *values;
    int64_t counts[2];
} pooled;

static pooled pool_values(const ts_matching *matching, int column, ts_arena *arena) {
    pooled pool = {TS_TAKE(arena, double, matching->counts[TS_OLD] + matching->counts[TS_NEW])};
    double *at = pool.values;
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            if (is_usable(matching, side, i, column)) {
                *at++ = value_at(matching, side, i, column);
                pool.counts[side]++;
            }
        }
    }
    return pool;
}

static double side_quantile(pooled pool, int side, double share) {
    return ts_quantile(pool.values + (side == TS_NEW ? pool.counts[TS_OLD] : 0), pool.counts[side],
                       share);
}

/* What stands in for an exact result's zero under a logarithm: half of a very small error. */
static double floor_of(pooled pool) {
    int64_t count = pool.counts[TS_OLD] + pool.counts[TS_NEW];
    int64_t zeros = 0;
    for (int64_t i = 0; i < count; i++) {
        zeros += pool.values[i] == 0;
    }
    return zeros == count ? 1 : ts_select(pool.values, count, zeros + (count - zeros) / 100) / 2;
}

/* Paired, an item is a difference of logarithms, marked when positive. Otherwise it is one case's
 * logarithm, marked when new. */
static int64_t rank_items(const ts_matching *matching, int column, double floor, ts_ranked *items) {
    int64_t count = 0;
    for (int side = matching->paired ? TS_NEW : TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            if (!is_usable(matching, side, i, column)) {
                continue;
            }
            double own = value_at(matching, side, i, column);
            if (!matching->paired) {
                items[count++] =
                    (ts_ranked){(float)log(fmax(own, floor)), side == TS_NEW, (uint32_t)i};
                continue;
            }
            double old = value_at(matching, TS_OLD, i, column);
            if (own > 0 || old > 0) { /* exact on both sides is no ratio at all */
                double gain = log(fmax(own, floor) / fmax(old, floor));
                items[count++] = (ts_ranked){(float)fabs(gain), gain > 0, (uint32_t)i};
            }
        }
    }
    ts_ranked_sort(items, count);
    return count;
}

typedef struct moments {
    double count, sum, squares;
} moments;

static double variance_of_mean(moments of) {
    return fmax(0, of.squares - of.sum * of.sum / of.count) / (of.count * (of.count - 1));
}

static ts_shift typical_shift(bool paired, const ts_ranked *sorted, int64_t count) {
    moments sides[2] = {{0}};
    int64_t ties = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = paired && !sorted[i].marked ? -sorted[i].value : sorted[i].value;
        moments *own = &sides[paired || sorted[i].marked];
        *own = (moments){own->count + 1, own->sum + value, own->squares + value * value};
        ties += value == 0;
    }
    double cases = paired ? sides[TS_NEW].count : fmin(sides[TS_OLD].count, sides[TS_NEW].count);
    if (cases < TS_FEWEST_COMPARED) {
        return (ts_shift){(int64_t)cases, 1, NAN, NAN, 0, 1};
    }
    double mean = sides[TS_NEW].sum / sides[TS_NEW].count;
    double variance = variance_of_mean(sides[TS_NEW]);
    if (!paired) {
        mean -= sides[TS_OLD].sum / sides[TS_OLD].count;
        variance += variance_of_mean(sides[TS_OLD]);
    }
    double margin = ts_student_95(cases - 1) * sqrt(variance);
    ts_shift shift = {(int64_t)cases, exp(mean), exp(mean - margin), exp(mean + margin)};
    if (cases < FEWEST_RANKED) {
        shift.z = mean == 0 ? 0 : mean / sqrt(variance);
        shift.p = ts_student_p(shift.z, (int)cases - 1);
    } else {
        shift.z =
            paired ? ts_signed_rank_z(sorted + ties, count - ties) : ts_rank_sum_z(sorted, count);
        shift.p = ts_two_sided_p(shift.z);
    }
    return shift;
}

static ts_shift slice_shift(const ts_matching *matching, ts_slice slice, const ts_ranked *sorted,
                            int64_t count, ts_ranked *room) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        int side = matching->paired || sorted[i].marked ? TS_NEW : TS_OLD;
        float feature = ts_series_features(matching->series[side],
                                           matching->rows[side][sorted[i].row])[slice.feature];
        room[kept] = sorted[i];
        kept += slice.upper ? feature >= slice.limit : feature <= slice.limit;
    }
    return typical_shift(matching->paired, room, kept);
}

/* With no difference, each of the events falls to the new side with its share of the cases. */
static double split_p(int64_t old_events, int64_t new_events, double new_share) {
    int64_t events = old_events + new_events;
    return fmin(1, 2 * fmin(ts_binomial_at_least(new_events, events, new_share),
                            ts_binomial_at_most(new_events, events, new_share)));
}

static ts_shift tail_shift(const ts_matching *matching, int column, double threshold, pooled pool,
                           double ratio) {
    int64_t above[2] = {0};
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            /* A pair that is above on both sides favours neither. */
            above[side] += is_usable(matching, side, i, column) &&
                           value_at(matching, side, i, column) > threshold &&
                           !(matching->paired && value_at(matching, !side, i, column) > threshold);
        }
    }
    double share =
        (double)pool.counts[TS_NEW] / (double)(pool.counts[TS_OLD] + pool.counts[TS_NEW]);
    double events = (double)(above[TS_OLD] + above[TS_NEW]);
    double z = events > 0
                   ? ((double)above[TS_NEW] - events * share) / sqrt(events * share * (1 - share))
                   : 0;
    return (ts_shift){ts_min(pool.counts[TS_OLD], pool.counts[TS_NEW]), ratio, NAN, NAN, z,
                      split_p(above[TS_OLD], above[TS_NEW], share)};
}

ts_column_shifts ts_measure_column(const ts_matching *matching, int column, const ts_slice *slices,
                                   int slice_count, ts_arena *arena) {
    ts_column_shifts shifts = {.slices = TS_TAKE(arena, ts_shift, slice_count), .worst_index = -1};
    ts_arena scratch = {0};
    pooled pool = pool_values(matching, column, &scratch);
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        shifts.medians[side] = side_quantile(pool, side, 0.5);
    }
    if (column != ts_time_column(matching->series[TS_NEW]->info)) {
        remove_size_trend(matching, column);
        ts_arena_clear(&scratch);
        pool = pool_values(matching, column, &scratch);
    }
    int64_t total = pool.counts[TS_OLD] + pool.counts[TS_NEW];
    /* The tail is the top hundredth, or the top 40 cases if that is more, up to a tenth. */
    double tail_share = fmin(0.1, fmax(0.01, 40 / (double)total));
    double tails[2];
    shifts.tail_quantile = 1 - tail_share / 2;
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        tails[side] = side_quantile(pool, side, shifts.tail_quantile);
    }
    double floor = floor_of(pool);
    shifts.tail = tail_shift(matching, column, ts_quantile(pool.values, total, 1 - tail_share),
                             pool, fmax(tails[TS_NEW], floor) / fmax(tails[TS_OLD], floor));

    ts_arena_clear(&scratch);
    ts_ranked *sorted = TS_TAKE(&scratch, ts_ranked, total);
    int64_t count = rank_items(matching, column, floor, sorted);
    ts_ranked *room = TS_TAKE(&scratch, ts_ranked, count);
    shifts.typical = typical_shift(matching->paired, sorted, count);
    shifts.typical.cases = shifts.tail.cases;
    for (int i = 0; i < slice_count; i++) {
        shifts.slices[i] = slice_shift(matching, slices[i], sorted, count, room);
    }
    for (int64_t i = count - 1; matching->paired && i >= 0 && shifts.worst_index < 0; i--) {
        if (sorted[i].marked) {
            shifts.worst_index =
                ts_series_at(matching->series[TS_NEW], matching->rows[TS_NEW][sorted[i].row])
                    ->index;
        }
    }
    ts_arena_free(&scratch);
    return shifts;
}

static bool counts_as(const ts_matching *matching, int side, int64_t i, unsigned marks) {
    return ts_series_at(matching->series[side], matching->rows[side][i])->marks & marks;
}

ts_verdict_shift ts_measure_marks(const ts_matching *matching, unsigned marks) {
    ts_verdict_shift shift = {.first_index = -1};
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        for (int64_t i = 0; i < matching->counts[side]; i++) {
            if (!counts_as(matching, side, i, marks)) {
                continue;
            }
            bool only_here = matching->paired && !counts_as(matching, !side, i, marks);
            shift.counts[side]++;
            *(side == TS_NEW ? &shift.gained : &shift.lost) += only_here;
            if (side == TS_NEW && shift.first_index < 0 && (only_here || !matching->paired)) {
                shift.first_index =
                    ts_series_at(matching->series[side], matching->rows[side][i])->index;
            }
        }
    }
    double cases = (double)(matching->counts[TS_OLD] + matching->counts[TS_NEW]);
    shift.p = split_p(shift.counts[TS_OLD], shift.counts[TS_NEW],
                      cases > 0 ? (double)matching->counts[TS_NEW] / cases : 0.5);
    return shift;
}
