#include "runner/traced/traced.h"

/* Under any of these, every step that the reference has in 16 bits may be rounded to them. */
static const unsigned of_eager_tier =
    TS_ROUNDED_STATISTICS | TS_ROUNDED_INTERMEDIATES | TS_ROUNDED_PARTIAL_SUMS | TS_ROUNDED_STEPS;

/* An eager kernel may arrange its formula in more steps than the reference has, and round each. So
 * there W is at least so many sigmas. A jump is 2 of them, so this never allows two jumps. */
static const double least_eager_bound = 3.5;

enum {
    SIGMAS,
    WORST,
    EDGES,
    ROW_COUNT
};

static json_t *request_about(const char *what, const ts_problem *problem, int output,
                             const ts_rounding *r) {
    json_t *rounding = json_pack(
        "{ss sf sf sf sf sb sI sb}", "storage", ts_formats[problem->dtype].torch_name, "u", r->u,
        "eta", r->eta, "range", r->range, "cut", r->cut, "truncating", r->truncating, "depth",
        (json_int_t)r->depth, "is_eager", (r->rounded & of_eager_tier) != 0);
    return json_pack("{ss so so}", "do", what, "output",
                     ts_json_text(problem->op->outputs[output].name), "rounding", rounding);
}

static ts_error_bound bound_at(const double *rows, int row_count, int64_t count, int64_t i,
                               double least_sigmas) {
    if (!rows) {
        return (ts_error_bound){NAN, INFINITY, NAN, TS_EDGE_UNKNOWN};
    }
    double variance = ts_square(rows[SIGMAS * count + i]);
    if (row_count < ROW_COUNT) {
        return (ts_error_bound){variance, .is_partial = true};
    }
    double worst = rows[WORST * count + i];
    double least = least_sigmas * rows[SIGMAS * count + i];
    return (ts_error_bound){variance, isfinite(least) && least > worst ? least : worst, NAN,
                            (unsigned)rows[EDGES * count + i]};
}

void ts_traced_bound(const ts_problem *problem, const ts_reference *reference,
                     const ts_bound_request *request, ts_arena *arena) {
    const ts_traced *traced = reference->kept;
    int row_count = request->needs_bounds ? ROW_COUNT : 1;
    bool rounds_steps =
        request->rounding.rounded & of_eager_tier && ts_formats[problem->dtype].size == 2;
    double least_sigmas = rounds_steps ? least_eager_bound : 0;
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        ts_wanted wanted = request->wanted[output];
        if (wanted.count == 0) {
            continue;
        }
        ts_question question = {request_about("bounds", problem, output, &request->rounding),
                                wanted.indices, (size_t)wanted.count * sizeof(int64_t),
                                (size_t)(wanted.count * row_count) * sizeof(double)};
        const double *rows = traced->ask(traced, question, arena);
        json_decref(question.request);
        for (int64_t i = 0; i < wanted.count; i++) {
            ts_bound_give(request, output, wanted.indices[i],
                          bound_at(rows, row_count, wanted.count, i, least_sigmas));
        }
    }
}

static ts_words words_in(const char *text, ts_arena *arena) {
    json_t *list = text ? json_loadb(text, strnlen(text, TS_TRACED_TEXT), 0, NULL) : NULL;
    ts_words words = {.items = TS_TAKE(arena, const char *, json_array_size(list))};
    for (size_t i = 0; i < json_array_size(list); i++) {
        words.items[words.count++] =
            ts_arena_format(arena, "%s", json_string_value(json_array_get(list, i)));
    }
    json_decref(list);
    return words;
}

ts_words ts_traced_remarks(const ts_trial *trial, const ts_outcome *outcome, int output,
                           bool explains, ts_arena *arena) {
    const ts_traced *traced = ts_traced_of(trial);
    const ts_problem *problem = &trial->instance.problem;
    const ts_tensor *actual = &outcome->outputs[output].tensor;
    ts_verdict verdict = outcome->judgements[output].verdict;
    explains = explains && (verdict == TS_BUG || verdict == TS_SUSPECT);
    int64_t count = explains ? ts_tensor_count(actual) : 0;
    double *values = TS_TAKE(arena, double, count);
    ts_load_f64(actual->dtype, actual->data, 0, count, values);

    ts_rounding rounding = ts_rounding_settle(problem, &outcome->precision);
    json_t *request = request_about("remarks", problem, output, &rounding);
    json_object_update_new(request, json_pack("{sb sb ss}", "explains", explains, "is_unbounded",
                                              verdict == TS_UNJUDGED || verdict == TS_SUSPECT,
                                              "dtype", ts_formats[actual->dtype].torch_name));
    ts_question question = {request, values, (size_t)count * sizeof(double), TS_TRACED_TEXT};
    const char *answer = traced->ask(traced, question, arena);
    json_decref(request);
    return words_in(answer, arena);
}
