#include "runner/diagnose/arithmetic.h"

#include "runner/custom/reference.h"

/* An operand's dims, as TS_AXIS bits, without those of length 1. */
static unsigned dims_of(const ts_problem *problem, int input) {
    const ts_operand *operand = &problem->op->inputs[input];
    unsigned dims = 0;
    for (int axis = 0; problem->inputs[input].present && axis < TS_MAX_RANK; axis++) {
        dims |= operand->axes[axis];
    }
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        dims &= problem->dims[dim] < 2 ? ~TS_AXIS(dim) : ~0U;
    }
    return dims;
}

bool ts_may_add_terms(const ts_trial *trial) {
    const ts_user_reference *user = ts_user_reference_of(trial);
    bool has_sum = !user;
    for (int i = 0; user && i < TS_MAX_INPUTS; i++) {
        has_sum |= (dims_of(&trial->instance.problem, i) & ~user->estimates->separable) != 0;
    }
    return has_sum;
}

/* Whether two axes or more are left once the dims that only count separate problems are gone. */
static bool is_matrix(const ts_problem *problem, int input, unsigned batch) {
    unsigned dims = dims_of(problem, input) & ~batch;
    int count = 0;
    for (int axis = 0; axis < TS_MAX_RANK; axis++) {
        count += __builtin_popcount(problem->op->inputs[input].axes[axis] & dims);
    }
    return count >= 2;
}

/* A product needs two matrices, which may be the same one, and a dim of both that is summed. */
bool ts_may_multiply_matrices(const ts_trial *trial) {
    const ts_problem *problem = &trial->instance.problem;
    const ts_user_reference *user = ts_user_reference_of(trial);
    if (!user) {
        return problem->op->multiplies_matrices;
    }
    for (int a = 0; a < TS_MAX_INPUTS; a++) {
        for (int b = a; b < TS_MAX_INPUTS; b++) {
            unsigned shared = dims_of(problem, a) & dims_of(problem, b);
            unsigned batch = shared & user->estimates->separable;
            if (shared != batch && is_matrix(problem, a, batch) && is_matrix(problem, b, batch)) {
                return true;
            }
        }
    }
    return false;
}
