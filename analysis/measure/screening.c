#include "analysis/measure/screening.h"

#include "analysis/measure/bias_test.h"

/* A larger sigma only shrinks each lean, so neither sign's sum can grow. */
static bool is_usual(const ts_clearing *clearing, const ts_rounding *rounding,
                     const ts_tensor *output) {
    return clearing->unusual == 0 &&
           !ts_bias_is_possible(rounding, output, fmax(clearing->outward, clearing->inward));
}

bool ts_clears(const ts_clearing *clearing, const ts_rounding *rounding, const ts_tensor *output) {
    return is_usual(clearing, rounding, output) && clearing->unbounded == 0;
}

/* It stops soon after the first element that it cannot clear. */
static ts_clearing clear_output(const ts_observed *observed, const double *reference,
                                const ts_floor *floor, const ts_term_sums *sums) {
    const ts_tensor *tensor = &observed->tensor;
    const ts_format format = ts_formats[tensor->dtype];
    ts_clearing clearing = {0};
    double actual[TS_GATHER];
    for (int64_t done = 0; done < observed->inexact_count && !clearing.unusual; done += TS_GATHER) {
        const int64_t *indices = observed->inexact + done;
        int count = (int)ts_min(TS_GATHER, observed->inexact_count - done);
        ts_gather_f64(tensor->dtype, tensor->data, indices, count, actual);
        for (int i = 0; i < count; i++) {
            ts_clearing_add(&clearing, &format, floor, sums, indices[i], actual[i],
                            reference[indices[i]]);
        }
    }
    return clearing;
}

typedef struct screen_work {
    const ts_problem *problem;
    const ts_reference *reference;
    const ts_observed *observed;
    ts_floor floors[TS_MAX_OUTPUTS];
    ts_term_sums sums[TS_MAX_OUTPUTS];
    ts_clearing clearings[TS_MAX_OUTPUTS];
} screen_work;

static void clear(screen_work *w, int i) {
    w->clearings[i] =
        clear_output(&w->observed[i], w->reference->values[i], &w->floors[i], &w->sums[i]);
}

/* An excess of over two sigmas needs the floor of W, whose sums cost another pass. */
static void clear_with_magnitudes(screen_work *w, ts_arena *arena) {
    bool is_needed = false;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (w->clearings[i].unbounded > 0) {
            w->sums[i].magnitudes =
                TS_ZEROS(arena, double, ts_tensor_count(&w->observed[i].tensor));
            is_needed = true;
        }
    }
    if (is_needed) {
        w->problem->op->screening->sum_magnitudes(w->problem, w->sums, arena);
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (w->sums[i].magnitudes) {
            clear(w, i);
        }
    }
}

unsigned ts_screen_outputs(const ts_problem *problem, const ts_reference *reference,
                           const ts_rounding *rounding, const ts_observed *observed,
                           ts_judgement *judgements, ts_arena *arena) {
    if (!problem->op->screening || !reference->screen) {
        return 0;
    }
    screen_work w = {problem, reference, observed};
    if (!problem->op->screening->floors(problem, &reference->screen->extremes, rounding,
                                        w.floors)) {
        return 0;
    }
    int count = ts_op_output_count(problem->op);
    bool are_all_usual = true;
    for (int i = 0; i < count; i++) {
        if (observed[i].tensor.present) {
            w.sums[i] = reference->screen->sums[i];
            clear(&w, i);
            are_all_usual &= is_usual(&w.clearings[i], rounding, &observed[i].tensor);
        }
    }
    /* Otherwise the full bounds are worked out anyway, and the outputs share most of that work. */
    ts_mark mark = ts_arena_mark(arena);
    if (are_all_usual) {
        clear_with_magnitudes(&w, arena);
    }
    ts_arena_rewind(arena, mark);
    unsigned cleared = 0;
    for (int i = 0; i < count; i++) {
        if (observed[i].tensor.present &&
            ts_clears(&w.clearings[i], rounding, &observed[i].tensor)) {
            judgements[i] = (ts_judgement){TS_OK, .score = w.clearings[i].score};
            cleared |= 1U << i;
        }
    }
    return cleared;
}
