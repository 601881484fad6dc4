/* A case that is too large for an fp64 reference is judged on a sample of its independent rows or
 * heads. The kernel still runs on the whole. The instance is then an ordinary small problem, made
 * of just those rows, so that nothing which measures or judges needs to know. */
#ifndef TS_CASES_SAMPLE_H
#define TS_CASES_SAMPLE_H

#include "cases/case.h"

/* Operands are numbered as in ts_operand_at. */
struct ts_sample {
    ts_case recipe;
    ts_problem whole; /* with no data */
    ts_problem part;  /* the sample's own shapes, with no data */
    /* Along an axis, where in the whole each entry of the sample lies. NULL if it has them all. */
    const int64_t *places[TS_MAX_OPERANDS][TS_MAX_RANK];
    unsigned judged; /* a bit for each output that does not add over what is left out */
};

/* Says why not, if the case has no independent parts with an output of their own. */
bool ts_problem_spec_can_be_sampled(const ts_problem_spec *spec, ts_error *error);

/* Chooses the sample of such a case. It needs no data, and little memory. */
const ts_sample *ts_sample_plan(const ts_case *recipe, ts_arena *arena);

/* The sample's part of a dense operand, in the operand's dtype, in the arena. */
ts_tensor ts_sample_take(const ts_sample *sample, int operand, const ts_tensor *whole,
                         ts_arena *arena);

/* Where an element of an instance's output lies in the whole one. A negative index stays as it is.
 */
int64_t ts_whole_index(const ts_instance *instance, int output, int64_t index);

/* The shapes that the kernel sees. */
static inline const ts_problem *ts_whole_problem(const ts_instance *instance) {
    return instance->sample ? &instance->sample->whole : &instance->problem;
}

/* "judged on 70 of 524,290 rows", and which outputs were not. */
const char *ts_sample_sentence(const ts_sample *sample, ts_arena *arena);

#endif
