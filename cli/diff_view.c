#include "cli/diff_view.h"

ts_diff_view ts_diff_view_of(const ts_diff *diff, int row, ts_reading *reading) {
    ts_diff_view at = {.pair = &diff->pairs[row], .reading = reading};
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        at.suite = &diff->request.runs[side]->manifest->suites[at.pair->suites[side]];
        at.kernels[side] = at.suite->kernels.items[at.pair->kernels[side]];
    }
    return at;
}

const char *ts_change_name(ts_change change) {
    return change == TS_SAME ? "same" : (change == TS_WORSE ? "worse" : "better");
}

const char *ts_slice_phrase(const ts_diff_view *at, int row) {
    ts_slice slice = at->pair->slices[row];
    const ts_suite_info *suite = at->suite;
    ts_arena *arena = at->reading->arena;
    const char *relation = slice.upper ? ">=" : "<=";
    int option = slice.feature - suite->dims.count - 1;
    if (option < 0) {
        const char *name = option == -1 ? "elements" : suite->dims.items[slice.feature];
        return slice.limit < 0 ? ts_arena_format(arena, "%s is absent", name)
                               : ts_arena_format(arena, "%s %s %.0f", name, relation, slice.limit);
    }
    ts_words choices = suite->choices[option];
    if (choices.count == 0) {
        return ts_arena_format(arena, "%s %s %g", suite->options.items[option], relation,
                               slice.limit);
    }
    int first = slice.upper ? (int)slice.limit : 0;
    int end = slice.upper ? choices.count : (int)slice.limit + 1;
    return ts_arena_format(arena, "%s is %s", suite->options.items[option],
                           ts_join(arena, " or ", choices.items + first, end - first));
}

const char *ts_diff_replay(const ts_diff_view *at, int64_t index) {
    ts_example example = {
        .suite = at->pair->suites[TS_NEW], .kernel = at->pair->kernels[TS_NEW], .index = index};
    ts_replayer replayer = ts_reading_replayer(at->reading);
    return index < 0 ? NULL : replayer.line(replayer.context, &example, NULL);
}
