/* A floor that passes the full sigma or W would clear an element that is not `ok`. */
#include "kernels/ops/error_bound.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

typedef struct comparison {
    const ts_reference *reference;
    ts_floor floors[TS_MAX_OUTPUTS];
    ts_term_sums sums[TS_MAX_OUTPUTS];
    int64_t elements;
    double least_share; /* of the full sigma, that its floor has */
} comparison;

static void compare(void *context, const ts_error_bounds *bounds) {
    comparison *c = context;
    int output = bounds->output;
    for (int i = 0; i < bounds->count; i++) {
        int64_t index = bounds->indices[i];
        double reference = c->reference->values[output][index];
        if (!isfinite(reference)) {
            continue;
        }
        double variance =
            ts_floor_of_variance(&c->floors[output], &c->sums[output], index, reference);
        double W = ts_floor_of_bound(&c->floors[output], &c->sums[output], index, sqrt(variance));
        CHECK(variance <= bounds->variance[i], "output %d has the variance %g, and the floor %g",
              output, bounds->variance[i], variance);
        CHECK(W <= bounds->bound[i] || !ts_variance_is_held(variance),
              "output %d has the bound %g, and the floor %g", output, bounds->bound[i], W);
        c->elements++;
        c->least_share = fmin(c->least_share, sqrt(variance / bounds->variance[i]));
    }
}

/* Counts no elements if the op says that its floors may not hold. */
static comparison compare_all(const ts_problem *problem, const ts_precision *precision) {
    ts_reference reference;
    ts_problem_solve_with_screen(problem, &reference, &arena);
    comparison c = {&reference, .least_share = 1};
    ts_bound_request request = {ts_rounding_settle(problem, precision), .needs_bounds = true,
                                .receive = compare, .context = &c};
    const ts_screening *screening = problem->op->screening;
    if (!reference.screen ||
        !screening->floors(problem, &reference.screen->extremes, &request.rounding, c.floors)) {
        return c;
    }
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        int64_t count = ts_tensor_count(&problem->outputs[i]);
        int64_t *indices = TS_TAKE(&arena, int64_t, count);
        for (int64_t k = 0; k < count; k++) {
            indices[k] = k;
        }
        request.wanted[i] = (ts_wanted){count, indices};
        c.sums[i] = reference.screen->sums[i];
        c.sums[i].magnitudes = TS_ZEROS(&arena, double, count);
    }
    screening->sum_magnitudes(problem, c.sums, &arena);
    ts_bound_ask(problem, &reference, &request, &arena);
    return c;
}

static const char *const ops[] = {"sdpa", "sdpa_backward"};

TEST(floors_lie_under_the_full_bounds) {
    const ts_dtype dtypes[] = {TS_BF16, TS_F16, TS_F32, TS_F64, TS_E4M3};
    const double offsets[] = {0, 0, 5, 100};
    const ts_precision precisions[] = {{0},
                                       {.truncating = TS_NO, .not_rounded = TS_ROUNDED_EAGERLY},
                                       {.depth = 3, .also_rounded = TS_ROUNDED_P_BEFORE_DS},
                                       {.also_rounded = TS_ROUNDED_PARTIAL_SUMS},
                                       {.also_rounded = TS_ROUNDED_OUTPUT_SUMS},
                                       {.tf32 = TS_YES},
                                       {.also_rounded = TS_ROUNDED_EAGERLY}};
    ts_random random = ts_random_start(1, 0);
    int with_floors = 0;
    for (int i = 0; i < 1200; i++) {
        ts_arena_clear(&arena);
        ts_dtype dtype = dtypes[ts_random_between(&random, 0, TS_COUNT(dtypes) - 1)];
        ts_problem_spec spec = random_spec(op_named(ops[i % 2]), dtype, 1, 5, &random);
        double offset = offsets[ts_random_between(&random, 0, TS_COUNT(offsets) - 1)];
        ts_problem problem = random_problem(&spec, offset, &random, &arena);
        with_floors +=
            compare_all(&problem, &precisions[i / 2 % TS_COUNT(precisions)]).elements > 0;
    }
    CHECK(with_floors > 200, "only %d problems had floors", with_floors);
}

TEST(on_usual_inputs_the_floor_is_nearly_sigma) {
    ts_random random = ts_random_start(2, 0);
    for (int i = 0; i < TS_COUNT(ops); i++) {
        ts_problem_spec spec = ts_problem_spec_start(op_named(ops[i]), TS_BF16);
        const int64_t dims[] = {1, 2, 2, 70, 90, 16};
        memcpy(spec.dims, dims, sizeof dims);
        ts_problem problem = random_problem(&spec, 0, &random, &arena);
        comparison c = compare_all(&problem, &(ts_precision){0});
        CHECK(c.elements > 0 && c.least_share > 0.99, "%s has a floor of only %g sigma", ops[i],
              c.least_share);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floors_lie_under_the_full_bounds),
        cmocka_unit_test(on_usual_inputs_the_floor_is_nearly_sigma),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
