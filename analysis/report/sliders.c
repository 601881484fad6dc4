#include "analysis/report/sliders.h"

#include "analysis/stats/order.h"

#include <math.h>

enum {
    MOST_ATOLS = 200,
    MOST_RTOLS = 24,
    /* A case costs a few microseconds here, so the groups share a budget of them. */
    TOTAL_CASES = 200000,
    LEAST_CASES = 2000,
    MOST_BYTES = 2500000
};

typedef struct stops {
    int count;
    double values[MOST_ATOLS];
} stops;

/* For each rtol, how many cases first pass at each atol. The last row is for those that never do.
 */
typedef struct grid {
    int64_t cases;
    int32_t counts[MOST_RTOLS][MOST_ATOLS + 1];
} grid;

typedef struct table {
    stops atols, rtols;
    grid right;
} table;

/* The first stop that is not below the value. */
static int stop_for(const stops *all, double value) {
    int low = 0;
    int high = all->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (all->values[middle] < value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void add_stop(stops *all, double value, int most) {
    int at = stop_for(all, value);
    if (isfinite(value) && all->count < most && (at == all->count || all->values[at] != value)) {
        for (int i = all->count++; i > at; i--) {
            all->values[i] = all->values[i - 1];
        }
        all->values[at] = value;
    }
}

/* Round numbers, so many a decade, down from `high` to `low` or until there are enough. */
static void add_stops(stops *all, double low, double high, int per_decade, int most) {
    int step = (int)ceil(per_decade * log10(fmin(fmax(high, 1e-280), 1e280)));
    for (int tries = 0; tries < most; tries++, step--) {
        double value = ts_round_up(0.97 * pow(10, (double)step / per_decade));
        add_stop(all, value, most);
        if (value <= low) {
            break;
        }
    }
}

static void place_stops(const ts_advice *advice, table *own) {
    const ts_promise *promise = advice->promises[0];
    const ts_group *group = promise->group;
    ts_rule old = ts_old_rule_settled(promise);
    ts_rule landmarks[] = {{.atol = 0, .rtol = 0},
                           old,
                           advice->standing == TS_PROMISED ? ts_offered(advice)->rule : old};
    for (int i = 0; i < TS_COUNT(landmarks); i++) {
        add_stop(&own->atols, landmarks[i].atol, MOST_ATOLS);
        add_stop(&own->rtols, landmarks[i].rtol, MOST_RTOLS);
    }
    double sizes[TS_KEPT_CASES];
    for (int i = 0; i < group->kept_count; i++) {
        sizes[i] = 0;
        for (int k = 0; k < group->kept[i].errors.count; k++) {
            sizes[i] = fmax(sizes[i], group->kept[i].errors.outputs[k].metrics.max_ref);
        }
    }
    double size = ts_quantile(sizes, group->kept_count, 0.5);
    double ulp = ts_ulp(group->dtype, 1);
    double chosen = landmarks[2].atol > 0 ? landmarks[2].atol : size * ulp;
    add_stops(&own->atols, fmin(chosen, size * ulp) / 1000, fmax(size, chosen * 10), 10,
              MOST_ATOLS);
    add_stops(&own->rtols, ulp / 10, fmin(0.4, ulp * 1e4), 3, MOST_RTOLS);
}

static void add_case(const table *own, ts_case_errors errors, grid *counts) {
    counts->cases++;
    for (int r = 0; r < own->rtols.count; r++) {
        ts_rule rule = {.kind = TS_RULE_ALLCLOSE, .rtol = own->rtols.values[r]};
        counts->counts[r][stop_for(&own->atols, ts_need(&rule, TS_RULE_PARAM_ATOL, errors))]++;
    }
}

/* For each rtol, the pairs (stop, cases) that are not zero, flattened. */
static json_t *grid_json(const table *own, const char *name, const grid *counts) {
    json_t *rows = json_array();
    for (int r = 0; r < own->rtols.count; r++) {
        json_t *row = json_array();
        for (int a = 0; a <= own->atols.count; a++) {
            if (counts->counts[r][a] > 0) {
                json_array_append_new(row, json_integer(a));
                json_array_append_new(row, json_integer(counts->counts[r][a]));
            }
        }
        json_array_append_new(rows, row);
    }
    return json_pack("{so sI so}", "name", ts_json_text(name), "cases", (json_int_t)counts->cases,
                     "rows", rows);
}

/* It counts as a ts_catch does, so that the bars agree with the text: a case that the defect leaves
 * unchanged is one in which the test misses it. */
static void add_wrong(const table *own, const char *name, ts_wrong_cases wrong, json_t *list) {
    grid counts = {0};
    for (int i = 0; i < wrong.count; i++) {
        if (wrong.is_changed[i]) {
            add_case(own, wrong.errors[i], &counts);
        }
    }
    if (counts.cases > 0) {
        counts.cases = wrong.count;
        json_array_append_new(list, grid_json(own, name, &counts));
    }
}

static json_t *stops_json(const stops *all) {
    json_t *list = json_array();
    for (int i = 0; i < all->count; i++) {
        json_array_append_new(list, json_real(all->values[i]));
    }
    return list;
}

static json_t *table_json(const ts_groups *groups, const ts_group *group, const table *own,
                          const ts_defect_runs *runs, ts_arena *scratch) {
    ts_words outputs = groups->run->manifest->suites[group->suite].outputs;
    json_t *wrong = json_array();
    for (int d = 0; d < runs->names.count; d++) {
        add_wrong(own, runs->names.items[d], ts_defective_cases(groups, group, runs, d, scratch),
                  wrong);
    }
    static const ts_corruption shown[] = {TS_ALL_ZEROS, TS_ONE_ZERO};
    for (int c = 0; c < TS_COUNT(shown); c++) {
        for (int output = 0; output < outputs.count; output++) {
            add_wrong(own,
                      ts_arena_format(scratch, "%s in %s", ts_corruptions[shown[c]].meaning,
                                      outputs.items[output]),
                      ts_corrupted_cases(group, output, shown[c], scratch), wrong);
        }
    }
    return json_pack(
        "{so so so so so so so so so}", "suite", ts_json_text(group->names[TS_FACET_SUITE]),
        "kernel", ts_json_text(group->names[TS_FACET_KERNEL]), "dtype",
        ts_json_text(group->names[TS_FACET_DTYPE]), "params",
        ts_json_text(group->names[TS_FACET_PARAMS]), "output",
        ts_json_text(group->names[TS_FACET_OUTPUT]), "atols", stops_json(&own->atols), "rtols",
        stops_json(&own->rtols), "right", grid_json(own, NULL, &own->right), "wrong", wrong);
}

struct ts_sliders {
    const ts_calibration *calibration;
    table **tables; /* for each group; NULL for one with no advice */
    int64_t *ends;  /* for each suite, the index at which its share of the budget is spent */
};

ts_sliders *ts_sliders_start(const ts_calibration *calibration, ts_arena *arena) {
    const ts_groups *groups = &calibration->groups;
    ts_sliders *sliders = TS_TAKE(arena, ts_sliders, 1);
    *sliders = (ts_sliders){calibration, TS_ZEROS(arena, table *, groups->count),
                            TS_ZEROS(arena, int64_t, groups->run->manifest->suite_count)};
    int64_t share = ts_max(LEAST_CASES, TOTAL_CASES / ts_max(1, calibration->advice_count));
    for (int a = 0; a < calibration->advice_count; a++) {
        const ts_group *group = calibration->advice[a].promises[0]->group;
        sliders->tables[group->row] = TS_ZEROS(arena, table, 1);
        place_stops(&calibration->advice[a], sliders->tables[group->row]);
        double draws_per_case =
            (double)groups->run->coverage[group->suite].unbroken / (double)group->cases;
        int64_t end = (int64_t)ceil((double)ts_min(share, group->cases + 1) * draws_per_case);
        sliders->ends[group->suite] = ts_max(sliders->ends[group->suite], end);
    }
    return sliders;
}

static void add_member(void *context, const ts_group *group, ts_answer answer,
                       ts_case_errors errors) {
    (void)answer;
    table *own = ((const ts_sliders *)context)->tables[group->row];
    if (own && own->right.cases < TOTAL_CASES) {
        add_case(own, errors, &own->right);
    }
}

void ts_sliders_add(ts_sliders *sliders, const ts_record *record) {
    const ts_groups *groups = &sliders->calibration->groups;
    if (record->index < sliders->ends[record->suite]) {
        ts_run_file_fill(groups->run, TS_PART_HULLS);
        ts_groups_visit(groups, record, add_member, sliders);
    }
}

json_t *ts_sliders_json(const ts_sliders *sliders, const ts_defect_runs *runs) {
    const ts_calibration *calibration = sliders->calibration;
    json_t *list = json_array();
    ts_arena scratch = {0};
    size_t bytes = 0;
    for (int a = 0; a < calibration->advice_count && bytes < MOST_BYTES; a++) {
        const ts_group *group = calibration->advice[a].promises[0]->group;
        json_t *made = table_json(&calibration->groups, group, sliders->tables[group->row],
                                  &runs[group->suite], &scratch);
        bytes += json_dumpb(made, NULL, 0, JSON_COMPACT);
        json_array_append_new(list, made);
        ts_arena_clear(&scratch);
    }
    ts_arena_free(&scratch);
    return list;
}
