/* Which cases the card judges. */
#include "core/text.h"
#include "runner/card/case.h"
#include "runner/card/judge.h"
#include "runner/pool/mps.h"

#include <stdlib.h>

/* The CPU takes a few milliseconds for this, which the card's launches and waits would too. */
static const double usual_least_work = 0x1p26;

const ts_card_op *ts_card_op_of(const ts_op *op) {
    static const ts_card_op *const ops[] = {&ts_card_matmul, &ts_card_scaled_matmul, &ts_card_sdpa,
                                            &ts_card_sdpa_backward};
    for (int i = 0; i < TS_COUNT(ops); i++) {
        if (ops[i]->op == op) {
            return ops[i];
        }
    }
    return NULL;
}

bool ts_card_least_work(double *work, ts_error *error) {
    const char *text = getenv("TOLSWEEP_CARD_WORK");
    *work = usual_least_work;
    return !text || ts_parse_real(text, work, error) || ts_fail_in(error, "TOLSWEEP_CARD_WORK");
}

static bool takes_input(const ts_case *recipe, const ts_problem *problem, int input) {
    const ts_tensor *tensor = &problem->inputs[input];
    ts_role role = problem->op->inputs[input].role;
    ts_dist dist = recipe->fills[input].dist;
    return !tensor->present ||
           (ts_tensor_count(tensor) > 0 && recipe->layouts[input].kind != TS_BROADCAST &&
            ts_formats[tensor->dtype].is_float == (role != TS_TARGET) &&
            (role != TS_SCALE || dist == TS_DERIVED));
}

/* An element that a kernel leaves unwritten must hold a NaN, so that the CPU gets to see it. */
static bool takes_output(const ts_kernel_set *kernel_set, const ts_tensor *output) {
    bool takes = ts_dtype_is_storage(output->dtype);
    for (int i = 0; i < kernel_set->rule_count; i++) {
        takes &= ts_rule_element_limit(&kernel_set->rules[i], output, &(ts_element_limit){0});
    }
    return takes || !output->present;
}

static bool takes_problem(const ts_kernel_set *kernel_set, const ts_case *recipe,
                          const ts_problem *problem) {
    const ts_op *op = problem->op;
    bool takes =
        ts_problem_has_floors(problem) && (!op->admits || op->admits(problem, &(ts_error){0}));
    for (int i = 0; takes && i < ts_op_input_count(op); i++) {
        takes = takes_input(recipe, problem, i);
    }
    for (int i = 0; takes && i < ts_op_output_count(op); i++) {
        takes = takes_output(kernel_set, &problem->outputs[i]);
    }
    return takes;
}

/* Under some precisions there are no floors, whatever the inputs. */
static bool takes_kernel(ts_pool *pool, const char *name, const ts_case *recipe,
                         const ts_problem *problem) {
    ts_open_kernel *kernel;
    if (!ts_pool_open(pool, name, problem->op, &kernel, &(ts_error){0})) {
        return false;
    }
    ts_precision precision = ts_precision_merge(&recipe->precision, &kernel->facts.precision);
    ts_rounding rounding = ts_rounding_settle(problem, &precision);
    ts_floor floors[TS_MAX_OUTPUTS];
    return kernel->facts.device == TS_CUDA &&
           problem->op->screening->floors(problem, &(ts_extremes){0}, &rounding, floors);
}

static bool takes_recipe(const ts_case *recipe) {
    return ts_card_op_of(recipe->spec.op) && recipe->sample == 0 && !recipe->capture.path[0] &&
           !recipe->mutated && !recipe->channels_last_outputs;
}

/* Under MPS a kernel's fault could reach the judge's context, and end the whole sweep. */
bool ts_card_can_judge(ts_pool *pool, const ts_kernel_set *kernel_set, const ts_case *recipe) {
    if (pool->settings.device != TS_CUDA || pool->judge.state == TS_DEVICE_UNAVAILABLE ||
        ts_kernel_set_against(kernel_set) == TS_AGAINST_KERNEL || !takes_recipe(recipe) ||
        ts_has_mps()) {
        return false;
    }
    ts_problem problem;
    ts_problem_shape(&problem, &recipe->spec);
    bool takes = kernel_set->kernel_count > 0 && takes_problem(kernel_set, recipe, &problem);
    for (int i = 0; takes && i < kernel_set->kernel_count; i++) {
        takes = takes_kernel(pool, kernel_set->kernels[i], recipe, &problem);
    }
    return takes;
}
