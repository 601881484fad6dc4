#include "fuzz/search/constraints.h"

#include "cases/config/draw.h"
#include "core/scalar.h"

#include <math.h>

/* A pinned element of a stated normal stays where a test's own draws may fall. */
static const double NORMAL_REACH = 4;

enum {
    FEW_SETTINGS = 64
};

static bool is_among(const ts_values *values, double value) {
    bool found = values->count == 0;
    for (int i = 0; !found && i < values->count; i++) {
        found = values->items[i].low <= value && value <= values->items[i].high;
    }
    return found;
}

/* `shape` is NULL for a suite that states none. */
static bool shape_holds(const ts_op *op, const ts_shape_space *shape, const int64_t *dims) {
    bool holds = true;
    for (int i = 0; holds && i < ts_op_dim_count(op); i++) {
        if (shape && shape->dims[i].count > 0) {
            holds = is_among(&shape->dims[i], (double)dims[i]);
        } else if (shape && shape->copies[i] >= 0) {
            holds = dims[i] == dims[shape->copies[i]];
        } else if (dims[i] == TS_ABSENT) {
            holds = op->dims[i].optional;
        } else {
            holds = dims[i] >= 1 && !(shape && op->dims[i].optional);
        }
    }
    return holds;
}

static const ts_shape_space *shape_at(const ts_suite *suite, int shape) {
    return suite->shape_count > 0 ? &suite->shapes[shape] : NULL;
}

static bool dims_hold(const ts_suite *suite, const int64_t *dims) {
    bool holds = false;
    for (int i = 0; !holds && i < ts_max(suite->shape_count, 1); i++) {
        holds = shape_holds(suite->kernel_set.op, shape_at(suite, i), dims);
    }
    return holds;
}

static void tie_dims(const ts_shape_space *shape, int64_t *dims) {
    for (int i = 0; shape && i < TS_MAX_DIMS; i++) {
        dims[i] = shape->copies[i] >= 0 ? dims[shape->copies[i]] : dims[i];
    }
}

bool ts_space_set_dim(const ts_suite *suite, int64_t *dims, int dim, int64_t length) {
    for (int i = 0; i < ts_max(suite->shape_count, 1); i++) {
        int64_t tried[TS_MAX_DIMS];
        memcpy(tried, dims, sizeof tried);
        tried[dim] = length;
        tie_dims(shape_at(suite, i), tried);
        if (tried[dim] == length && shape_holds(suite->kernel_set.op, shape_at(suite, i), tried)) {
            memcpy(dims, tried, sizeof tried);
            return true;
        }
    }
    return false;
}

static int64_t next_in(const ts_values *values, int64_t least) {
    int64_t next = values->count == 0 ? least : INT64_MAX;
    for (int i = 0; i < values->count; i++) {
        if (values->items[i].high >= (double)least) {
            next = ts_min(next, ts_max(least, (int64_t)values->items[i].low));
        }
    }
    return next;
}

int64_t ts_space_next_length(const ts_suite *suite, int dim, int64_t least) {
    int64_t next = suite->shape_count == 0 ? least : INT64_MAX;
    for (int i = 0; i < suite->shape_count; i++) {
        next = ts_min(next, next_in(&suite->shapes[i].dims[dim], least));
    }
    return next;
}

void ts_space_least_dims(const ts_suite *suite, int shape, int64_t *dims) {
    const ts_op *op = suite->kernel_set.op;
    const ts_shape_space *space = shape_at(suite, shape);
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        dims[i] = op->dims[i].name && !op->dims[i].optional ? 1 : TS_ABSENT;
        if (space && space->dims[i].count > 0) {
            dims[i] = next_in(&space->dims[i], TS_ABSENT);
        }
    }
    tie_dims(space, dims);
}

bool ts_space_setting_is_near(const ts_suite *suite, const char *setting, const char *other) {
    int differing = 0;
    ts_param_text own, theirs;
    while (ts_setting_next(&setting, &own) && ts_setting_next(&other, &theirs)) {
        differing += strcmp(own.value, theirs.value) != 0;
    }
    return differing == 1 || (differing > 1 && suite->settings.count <= FEW_SETTINGS);
}

void ts_space_reseed(const ts_suite *suite, uint64_t seed, ts_fuzz_case *fuzz_case) {
    fuzz_case->recipe.seed = seed;
    if (suite->capture_count > 0) {
        fuzz_case->recipe.capture =
            suite->captures[seed % (uint64_t)suite->capture_count].recipe.capture;
    }
}

/* NULL for an input that is left to the op to derive. */
static const ts_input_space *choices_of(const ts_suite *suite, int input) {
    if (suite->inputs[input].count > 0) {
        return &suite->inputs[input];
    }
    return ts_role_is_derived(suite->kernel_set.op->inputs[input].role) ? NULL : &suite->all_inputs;
}

static bool offers(const ts_input_space *choices, ts_source source) {
    bool found = false;
    for (int i = 0; i < choices->count; i++) {
        found = found || choices->items[i].source == source;
    }
    return found;
}

bool ts_space_is_free(const ts_suite *suite, int input) {
    const ts_input_space *choices = choices_of(suite, input);
    return choices && !ts_suite_takes_captured(suite, input) &&
           suite->kernel_set.op->inputs[input].role != TS_TARGET &&
           (choices->count == 0 || offers(choices, TS_FROM_WILD));
}

static bool has_pattern(const ts_fill *fill) {
    return fill->row_spread != 0 || fill->order != TS_SHUFFLED || fill->where != TS_NOWHERE;
}

static bool fill_holds(const ts_suite *suite, const ts_fuzz_case *fuzz_case, int input) {
    const ts_input_space *choices = choices_of(suite, input);
    const ts_fill *fill = &fuzz_case->recipe.fills[input];
    bool is_variance = suite->kernel_set.op->inputs[input].role == TS_VARIANCE;
    if (ts_space_is_free(suite, input)) {
        return !is_variance || fill->sign == TS_POSITIVE;
    }
    bool holds = fill->dist == TS_DERIVED;
    for (int i = 0; choices && !holds && i < choices->count; i++) {
        ts_fill stated = choices->items[i].fill;
        stated.sign = is_variance && choices == &suite->all_inputs ? TS_POSITIVE : stated.sign;
        holds = choices->items[i].source == TS_FROM_FILL && ts_fill_equal(&stated, fill);
    }
    return holds && !(fuzz_case->is_cut && has_pattern(fill));
}

static bool input_holds(const ts_suite *suite, const ts_fuzz_case *fuzz_case, int input) {
    const ts_operand *operand = &suite->kernel_set.op->inputs[input];
    if (ts_suite_takes_captured(suite, input)) {
        return true; /* capture_holds has seen to it */
    }
    if (!(fuzz_case->recipe.spec.absent >> input & 1)) {
        return fill_holds(suite, fuzz_case, input);
    }
    if (suite->inputs[input].count > 0) {
        return offers(&suite->inputs[input], TS_FROM_NONE);
    }
    /* An option may bring it back, so its fill still counts. */
    return operand->presence != TS_REQUIRED && fill_holds(suite, fuzz_case, input);
}

/* Under `channels_last` the draw has said which inputs have channels. */
static bool layouts_hold(const ts_suite *suite, const ts_case *recipe) {
    if (is_among(&suite->layouts, TS_LAYOUT_ANY)) {
        return true;
    }
    bool last = recipe->channels_last_outputs;
    bool holds = is_among(&suite->layouts, last ? TS_LAYOUT_CHANNELS_LAST : TS_LAYOUT_CONTIGUOUS);
    for (int i = 0; i < ts_op_input_count(recipe->spec.op); i++) {
        bool has_channels = last && ts_operand_has_channels(&recipe->spec.op->inputs[i]);
        holds = holds && recipe->layouts[i].offset == 0 &&
                recipe->layouts[i].kind == (has_channels ? TS_CHANNELS_LAST : TS_DENSE);
    }
    return holds;
}

static bool input_keeps_to(const ts_suite *suite, const ts_case *call, const ts_case *recipe,
                           int input) {
    const ts_problem_spec *ours = &recipe->spec;
    const ts_problem_spec *theirs = &call->spec;
    bool same_presence = !((ours->absent ^ theirs->absent) >> input & 1);
    if (!ts_suite_takes_captured(suite, input)) {
        return same_presence || suite->inputs[input].count > 0;
    }
    return same_presence && ts_fill_equal(&recipe->fills[input], &call->fills[input]) &&
           ours->unit_axes[input] == theirs->unit_axes[input] &&
           ours->missing_axes[input] == theirs->missing_axes[input];
}

/* A capture states all that its suite does not, but any block of it will do, in any layout. */
static bool capture_holds(const ts_suite *suite, ts_case recipe) {
    int row = 0;
    while (row + 1 < suite->capture_count &&
           suite->captures[row].recipe.capture.hash != recipe.capture.hash) {
        row++;
    }
    ts_case call = suite->captures[row].recipe;
    const ts_op *op = suite->kernel_set.op;
    bool holds = suite->dtypes.count > 0 || recipe.spec.dtype == call.spec.dtype;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        int64_t length = recipe.spec.dims[i];
        holds =
            holds && (length == call.spec.dims[i] || (length > 0 && length < call.spec.dims[i]));
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        holds = holds && (suite->options[i].count > 0 ||
                          ts_same_number(recipe.spec.options[i], call.spec.options[i]));
    }
    for (int i = 0; suite->dtypes.count == 0 && i < TS_MAX_OPERANDS; i++) {
        holds = holds && (suite->operand_dtypes[i].count > 0 ||
                          *ts_problem_spec_dtype_at(&recipe.spec, i) ==
                              *ts_problem_spec_dtype_at(&call.spec, i));
    }
    for (int i = 0; i < ts_op_input_count(op); i++) {
        holds = holds && input_keeps_to(suite, &call, &recipe, i);
    }
    return holds;
}

/* A sampled case is made from its recipe alone. */
static bool size_holds(const ts_suite *suite, const ts_fuzz_case *fuzz_case) {
    double bytes = ts_problem_spec_bytes(&fuzz_case->recipe.spec);
    return fuzz_case->recipe.sample > 0
               ? ts_fuzz_case_is_plain(fuzz_case) && bytes <= TS_LARGEST_CASE_BYTES
               : bytes <= (double)suite->max_case_bytes;
}

bool ts_space_holds(const ts_suite *suite, const ts_fuzz_case *fuzz_case) {
    ts_problem_spec spec = fuzz_case->recipe.spec;
    ts_error ignored;
    bool holds = is_among(&suite->dtypes, spec.dtype) && dims_hold(suite, spec.dims) &&
                 ts_problem_spec_check(&spec, &ignored) &&
                 layouts_hold(suite, &fuzz_case->recipe) &&
                 (suite->capture_count == 0 || capture_holds(suite, fuzz_case->recipe)) &&
                 size_holds(suite, fuzz_case);
    for (int i = 0; holds && i < TS_MAX_OPTIONS; i++) {
        holds = is_among(&suite->options[i], spec.options[i]);
    }
    for (int i = 0; holds && i < TS_MAX_OPERANDS; i++) {
        holds = is_among(&suite->operand_dtypes[i], *ts_problem_spec_dtype_at(&spec, i));
    }
    for (int i = 0; holds && i < ts_op_input_count(spec.op); i++) {
        holds = input_holds(suite, fuzz_case, i);
    }
    return holds;
}

bool ts_space_support(const ts_suite *suite, const ts_case *recipe, int input,
                      ts_support *support) {
    const ts_fill *fill = &recipe->fills[input];
    ts_role role = suite->kernel_set.op->inputs[input].role;
    if (fill->dist == TS_DERIVED || role == TS_TARGET || suite->kernel_set.op->is_made) {
        return false;
    }
    if (ts_space_is_free(suite, input)) {
        *support = (ts_support){role == TS_VARIANCE || role == TS_SCALE ? 0 : -INFINITY, INFINITY};
        return true;
    }
    if (has_pattern(fill) || fill->sign != TS_ANY_SIGN) {
        return false;
    }
    *support = (ts_support){fill->a, fill->b, fill->dist == TS_INTEGERS};
    if (fill->dist == TS_NORMAL) {
        *support = (ts_support){fill->a - NORMAL_REACH * fill->b, fill->a + NORMAL_REACH * fill->b};
    }
    return fill->dist == TS_NORMAL || fill->dist == TS_UNIFORM || fill->dist == TS_INTEGERS;
}

bool ts_support_takes(const ts_support *support, ts_dtype dtype, double *value) {
    *value = ts_round_to(dtype, support->whole ? round(*value) : *value);
    return isfinite(*value) && support->low <= *value && *value <= support->high;
}
