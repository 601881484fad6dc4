#include "cases/footprint.h"

#include "cases/sample.h"
#include "core/memory_limit.h"

#include <math.h>

/* Asking the system costs more than a small case does. */
static const double SURELY_FITS = 16 << 20;

/* Inputs are held by the judge and by a worker. Each output element has its fp64 reference, its
 * place in the worker, and for each kernel a copy and room to be listed as inexact. */
static double judged_bytes(const ts_problem *problem, int kernels) {
    double bytes = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        bytes += problem->inputs[i].present ? 2 * (double)ts_tensor_bytes(&problem->inputs[i]) : 0;
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &problem->outputs[i];
        if (output->present) {
            bytes += (double)(8 + ts_formats[output->dtype].size) * (1 + kernels) *
                     (double)ts_tensor_count(output);
        }
    }
    return bytes;
}

/* The whole is held once, by the worker. A fill that sorts all of an input does so in fp64, and an
 * output may get two maps of its unwritten elements, at a bit for each. */
static double whole_bytes(const ts_sample *sample) {
    double bytes = 0;
    double sorting = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &sample->whole.inputs[i];
        ts_order order = sample->recipe.fills[i].order;
        bytes += input->present ? (double)ts_tensor_bytes(input) : 0;
        if (input->present && (order == TS_RISING || order == TS_FALLING)) {
            sorting = fmax(sorting, 2 * sizeof(double) * (double)ts_tensor_count(input));
        }
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &sample->whole.outputs[i];
        if (output->present) {
            bytes += (double)ts_tensor_bytes(output) + (double)ts_tensor_count(output) / 4;
        }
    }
    return bytes + sorting;
}

double ts_case_memory(const ts_case *recipe, int kernels) {
    if (recipe->sample == 0) {
        ts_problem problem;
        ts_problem_shape(&problem, &recipe->spec);
        return judged_bytes(&problem, kernels);
    }
    ts_arena arena = {0};
    const ts_sample *sample = ts_sample_plan(recipe, &arena);
    double bytes = whole_bytes(sample) + judged_bytes(&sample->part, kernels);
    ts_arena_free(&arena);
    return bytes;
}

bool ts_case_check_memory(const ts_case *recipe, ts_error *error) {
    double own = ts_problem_spec_bytes(&recipe->spec);
    if (own < SURELY_FITS) {
        return true;
    }
    double total = (double)ts_memory_total();
    double needed = own > total ? own : ts_case_memory(recipe, 1);
    bool could_sample = recipe->sample == 0 && recipe->spec.op->independent_dims && own < total;
    return needed <= total ||
           ts_fail(error, TS_BAD_INPUT,
                   "this case needs %s of memory or more, and there is %s; choose smaller dims%s",
                   ts_show_bytes(needed).text, ts_show_bytes(total).text,
                   could_sample ? ", or judge a `sample` of it" : "");
}
