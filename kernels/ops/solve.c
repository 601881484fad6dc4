/* Allocates what a problem's reference gives, and has the op compute it. */
#include "kernels/ops/error_bound.h"
#include "kernels/ops/math/vector.h"

static void solve(const ts_problem *problem, ts_screen *screen, ts_reference *reference,
                  ts_arena *arena) {
    *reference = (ts_reference){.screen = screen};
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (problem->outputs[i].present) {
            reference->values[i] = TS_TAKE(arena, double, ts_tensor_count(&problem->outputs[i]));
        }
    }
    problem->op->reference(problem, reference, arena);
}

void ts_problem_solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    solve(problem, NULL, reference, arena);
}

bool ts_problem_has_floors(const ts_problem *problem) {
    const ts_screening *screening = problem->op->screening;
    return screening && (!screening->suits || screening->suits(problem));
}

/* Infinite if any element is not finite. */
static double largest_of(const ts_tensor *tensor) {
    double run[TS_RUN];
    double largest = 0;
    for (int64_t first = 0, total = ts_tensor_count(tensor); first < total; first += TS_RUN) {
        int64_t count = ts_min(TS_RUN, total - first);
        ts_load_f64(tensor->dtype, tensor->data, first, count, run);
        largest =
            fmax(largest, ts_run_is_finite(run, count) ? ts_run_max_abs(run, count) : INFINITY);
    }
    return largest;
}

static bool measure_inputs(const ts_problem *problem, ts_extremes *extremes) {
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        extremes->inputs[i] =
            ts_input_has_extreme(problem, i) ? largest_of(&problem->inputs[i]) : 0;
        if (extremes->inputs[i] > TS_LARGEST_SCREENED_INPUT) {
            return false;
        }
    }
    return true;
}

void ts_problem_solve_with_screen(const ts_problem *problem, ts_reference *reference,
                                  ts_arena *arena) {
    ts_extremes extremes;
    if (!ts_problem_has_floors(problem) || !problem->op->screening->count_rows ||
        !measure_inputs(problem, &extremes)) {
        solve(problem, NULL, reference, arena);
        return;
    }
    int64_t rows = problem->op->screening->count_rows(problem);
    ts_screen *screen = TS_TAKE(arena, ts_screen, 1);
    *screen = (ts_screen){.exponents = TS_TAKE(arena, double, rows), .extremes = extremes};
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (problem->outputs[i].present) {
            screen->sums[i].squares =
                TS_ZEROS(arena, double, ts_tensor_count(&problem->outputs[i]));
        }
    }
    solve(problem, screen, reference, arena);
    screen->extremes.exponent = ts_run_max_abs(screen->exponents, rows);
}
