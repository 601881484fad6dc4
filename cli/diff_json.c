#include "cli/diff_view.h"

#include <math.h>

static json_t *shift_json(ts_shift shift, ts_change change) {
    json_t *interval = isnan(shift.low)
                           ? json_null()
                           : json_pack("[o o]", ts_json_real(shift.low), ts_json_real(shift.high));
    return json_pack("{ss sI so so so}", "change", ts_change_name(change), "cases",
                     (json_int_t)shift.cases, "ratio", ts_json_real(shift.ratio), "interval",
                     interval, "p", ts_json_real(shift.p));
}

static json_t *column_json(const ts_diff_view *at, int row) {
    const ts_column_diff *column = &at->pair->columns[row];
    const ts_column_shifts *shifts = &column->shifts;
    json_t *object = shift_json(shifts->typical, ts_column_change(column));
    json_t *where = json_null();
    if (column->slice >= 0) {
        where = shift_json(shifts->slices[column->slice], TS_WORSE);
        json_object_set_new(where, "text", ts_json_text(ts_slice_phrase(at, column->slice)));
    }
    json_object_set_new(object, "old_median", ts_json_real(shifts->medians[TS_OLD]));
    json_object_set_new(object, "new_median", ts_json_real(shifts->medians[TS_NEW]));
    json_object_set_new(object, "where", where);
    if (row < ts_time_column(at->suite)) {
        json_object_set_new(object, "output", ts_json_text(at->suite->outputs.items[row]));
        json_object_set_new(object, "tail", shift_json(shifts->tail, column->tail));
        json_object_set_new(object, "replay",
                            ts_json_text(ts_diff_replay(at, shifts->worst_index)));
    }
    return object;
}

static json_t *dropped_json(const ts_diff_view *at) {
    json_t *dropped = json_array();
    for (int row = 0; row < at->suite->outputs.count; row++) {
        const ts_verdict_shift *shift = &at->pair->missing[row];
        if (at->pair->dropped_outputs >> row & 1) {
            json_array_append_new(dropped,
                                  json_pack("{so sI sI so}", "output",
                                            ts_json_text(at->suite->outputs.items[row]), "old",
                                            (json_int_t)shift->counts[TS_OLD], "new",
                                            (json_int_t)shift->counts[TS_NEW], "replay",
                                            ts_json_text(ts_diff_replay(at, shift->first_index))));
        }
    }
    return dropped;
}

static json_t *pair_json(const ts_diff_view *at) {
    const ts_pair_diff *pair = at->pair;
    json_t *outputs = json_array();
    for (int row = 0; row < at->suite->outputs.count; row++) {
        if (pair->columns[row].shifts.typical.cases > 0) {
            json_array_append_new(outputs, column_json(at, row));
        }
    }
    json_t *findings = json_pack("{ss sI sI so}", "change", ts_change_name(pair->findings_change),
                                 "old", (json_int_t)pair->findings.counts[TS_OLD], "new",
                                 (json_int_t)pair->findings.counts[TS_NEW], "replay",
                                 ts_json_text(ts_diff_replay(at, pair->findings.first_index)));
    json_t *imprecise = json_pack("{ss sI sI}", "change", ts_change_name(pair->imprecise_change),
                                  "old", (json_int_t)pair->imprecise.counts[TS_OLD], "new",
                                  (json_int_t)pair->imprecise.counts[TS_NEW]);
    json_t *unsupported = json_pack("{sI sI}", "old", (json_int_t)pair->unsupported.counts[TS_OLD],
                                    "new", (json_int_t)pair->unsupported.counts[TS_NEW]);
    return json_pack(
        "{so so so so ss so sb sI sI so so so so so so}", "suite", ts_json_text(at->suite->name),
        "op", ts_json_text(at->suite->op), "old_kernel", ts_json_text(at->kernels[TS_OLD]),
        "new_kernel", ts_json_text(at->kernels[TS_NEW]), "dtype", ts_formats[pair->dtype].name,
        "params", ts_json_text(pair->params), "paired", pair->paired, "old_cases",
        (json_int_t)pair->counts[TS_OLD], "new_cases", (json_int_t)pair->counts[TS_NEW], "outputs",
        outputs, "seconds", column_json(at, ts_time_column(at->suite)), "findings", findings,
        "imprecise", imprecise, "unsupported", unsupported, "dropped", dropped_json(at));
}

json_t *ts_diff_json(const ts_diff *diff, ts_reading *reading) {
    json_t *pairs = json_array();
    for (int i = 0; i < diff->count; i++) {
        ts_diff_view at = ts_diff_view_of(diff, i, reading);
        json_array_append_new(pairs, pair_json(&at));
    }
    return json_pack("{sb sb sb sf so so}", "regression", diff->regression, "less_accurate",
                     diff->less_accurate, "slower", diff->slower, "min_change",
                     diff->request.min_change, "comparisons", pairs, "notes",
                     ts_words_json(diff->notes));
}
