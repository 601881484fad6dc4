#include "runner/check_saved.h"

#include "core/op_operands.h"

static bool is_always_given(const ts_suite *suite) {
    int option = ts_name_find(TS_ALL_NAMES(suite->kernel_set.op->options), "saved");
    if (option < 0) {
        return false;
    }
    const ts_values *values = &suite->options[option];
    for (int i = 0; i < values->count; i++) {
        if (values->items[i].high != TS_SAVED_GIVEN) {
            return false;
        }
    }
    for (int i = 0; values->count == 0 && i < suite->capture_count; i++) {
        if (suite->captures[i].recipe.spec.options[option] != TS_SAVED_GIVEN) {
            return false;
        }
    }
    return values->count > 0 || suite->capture_count > 0 || !suite->explores;
}

static bool check_kernel(const ts_suite *suite, ts_pool *pool, const char *name, const char *place,
                         ts_error *error) {
    unsigned saved = ts_op_saved_inputs(suite->kernel_set.op);
    ts_open_kernel *kernel;
    if (!ts_pool_open(pool, name, suite->kernel_set.op, &kernel, error)) {
        return false;
    }
    if (saved == 0 || (kernel->facts.lacked_inputs & saved) != saved) {
        return true;
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "%s: kernel \"%s\" takes none of the saved forward results, and the suite gives "
                   "them; if it works them out itself, as autograd does, add `options: {saved: "
                   "recomputed}`",
                   place ? place : suite->name, name);
}

bool ts_suite_check_saved(const ts_suite *suite, ts_pool *pool, ts_error *error) {
    const ts_kernel_set *kernel_set = &suite->kernel_set;
    if (!is_always_given(suite)) {
        return true;
    }
    for (int i = 0; i < kernel_set->kernel_count; i++) {
        const char *place = kernel_set->places ? kernel_set->places[i] : NULL;
        if (!check_kernel(suite, pool, kernel_set->kernels[i], place, error)) {
            return false;
        }
    }
    return ts_kernel_set_against(kernel_set) != TS_AGAINST_KERNEL ||
           check_kernel(suite, pool, kernel_set->against, kernel_set->against_place, error);
}
