#include "sweep/saved.h"

#include "kernels/operands.h"

static bool is_always_given(const ts_suite *suite) {
    int option = ts_name_find(TS_ALL_NAMES(suite->lineup.op->options), "saved");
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
        if (suite->captures[i].recipe.outline.options[option] != TS_SAVED_GIVEN) {
            return false;
        }
    }
    return values->count > 0 || suite->capture_count > 0 || !suite->explores;
}

static bool check_kernel(const ts_suite *suite, ts_pool *pool, const char *name, const char *place,
                         ts_error *error) {
    unsigned saved = ts_op_saved_inputs(suite->lineup.op);
    ts_open_kernel *kernel;
    if (!ts_pool_open(pool, name, suite->lineup.op, &kernel, error)) {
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
    const ts_lineup *lineup = &suite->lineup;
    if (!is_always_given(suite)) {
        return true;
    }
    for (int i = 0; i < lineup->kernel_count; i++) {
        const char *place = lineup->places ? lineup->places[i] : NULL;
        if (!check_kernel(suite, pool, lineup->kernels[i], place, error)) {
            return false;
        }
    }
    return ts_lineup_against(lineup) != TS_AGAINST_KERNEL ||
           check_kernel(suite, pool, lineup->against, lineup->against_place, error);
}
