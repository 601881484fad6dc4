#include "runner/reference_error.h"

#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "kernels/ops/error_bound.h"

#include <math.h>

enum {
    MOST_CASES = 5000,
    FEWEST_CASES = 6,    /* so that each of a few dtypes is likely to have one */
    MOST_ELEMENTS = 4096 /* of one output, evenly spaced */
};

/* The fewest cases may take this long. Past it, the inputs are too large to make for an estimate.
 */
#define LONGEST_SECONDS 10.0

/* The bound's sigma is for the worst order of summation, and the largest sigma of a case is taken
 * for all of its elements. So few are needed: PyTorch's f32 kernels seldom pass 1.5. */
#define SIGMAS 2.0

static double estimated_seconds(const ts_problem_spec *spec) {
    return 20e-6 + 2e-9 * ts_problem_spec_bytes(spec) + 0.5e-9 * ts_problem_spec_work(spec);
}

static void keep_largest(void *context, const ts_error_bounds *bounds) {
    double *largest = &((ts_reference_case *)context)->errors[bounds->output];
    for (int i = 0; i < bounds->count; i++) {
        double error = SIGMAS * sqrt(bounds->variance[i]);
        *largest = !bounds->edges[i] && isfinite(error) ? fmax(*largest, error) : *largest;
    }
}

static ts_wanted spread_over(const ts_tensor *output, ts_arena *arena) {
    int64_t elements = output->present ? ts_tensor_count(output) : 0;
    int64_t count = ts_min(elements, MOST_ELEMENTS);
    int64_t *indices = TS_TAKE(arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        indices[i] = i * elements / count;
    }
    return (ts_wanted){count, indices};
}

/* Such a reference widens its inputs first, so nothing in it is narrower than f32. */
static void estimate_case(const ts_problem *problem, ts_reference_case *estimate, ts_arena *arena) {
    const ts_precision plain = {.truncating = TS_NO, .not_rounded = TS_ROUNDED_BY_DEFAULT};
    ts_bound_request request = {ts_rounding_settle(problem, &plain), .needs_bounds = true,
                                .receive = keep_largest, .context = estimate};
    request.rounding.u_product = request.rounding.u;
    int64_t wanted = 0;
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        request.wanted[output] = spread_over(&problem->outputs[output], arena);
        wanted += request.wanted[output].count;
    }
    if (wanted > 0) {
        ts_reference reference = {0};
        ts_problem_solve(problem, &reference, arena);
        ts_bound_ask(problem, &reference, &request, arena);
    }
}

static bool add_case(const ts_case *recipe, const ts_suite_info *info, ts_buffer *cases,
                     ts_arena *scratch) {
    ts_instance instance;
    if (!ts_case_make(recipe, scratch, &instance, &(ts_error){0})) {
        return false;
    }
    ts_record shape = {.elements = ts_instance_elements(&instance)};
    memcpy(shape.dims, recipe->spec.dims, sizeof shape.dims);
    ts_reference_case *estimate = TS_PUSH(cases, ts_reference_case);
    *estimate = (ts_reference_case){recipe->spec.dtype, ts_sizes_of(info, &shape)};
    estimate_case(&instance.problem, estimate, scratch);
    return true;
}

ts_reference_errors ts_estimate_reference_errors(const ts_config *config, const ts_suite_info *info,
                                                 int suite, double seconds, ts_arena *arena) {
    ts_buffer cases = {0};
    ts_arena scratch = {0};
    double spent = 0;
    bool going = config->suites[suite].kernel_set.op->bound != NULL;
    for (int64_t index = 0; going && index < ts_min(info->cases, MOST_CASES); index++) {
        ts_case recipe = ts_draw_case(config, suite, index);
        if (recipe.sample > 0) {
            continue; /* it is outside the promise */
        }
        spent += estimated_seconds(&recipe.spec);
        ts_arena_clear(&scratch);
        going = spent <= (index < FEWEST_CASES ? LONGEST_SECONDS : seconds) &&
                add_case(&recipe, info, &cases, &scratch);
    }
    ts_arena_free(&scratch);
    ts_reference_errors errors = {TS_LENGTH(&cases, ts_reference_case)};
    errors.cases = ts_buffer_finish(&cases, arena);
    return errors;
}
