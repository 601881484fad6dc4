#include "cases/config/draw.h"

#include "cases/config/wild.h"
#include "cases/sample.h"
#include "core/hash.h"

#include <math.h>
#include <stdio.h>

enum {
    /* A space passes if one of this many draws fits, so a case takes at most about as many. */
    FIT_PROBES = 4000
};

/* Settings have a sequence of their own, so that adding `params` to a suite changes no input. */
#define SETTING_STREAM 0x706172616d73ULL
/* A suite's cases have the streams below this, and the steps of its shuffle those from it on. */
#define SHUFFLE_STREAMS (1ULL << 63)

static int pick(ts_random *random, int count) {
    return count == 1 ? 0 : (int)ts_random_between(random, 0, count - 1);
}

static int64_t draw_whole(const ts_values *values, ts_random *random) {
    ts_range range = values->items[pick(random, values->count)];
    if (range.low == range.high) {
        return (int64_t)range.low;
    }
    return ts_random_between(random, (int64_t)range.low, (int64_t)range.high);
}

static double draw_real(const ts_values *values, ts_random *random) {
    ts_range range = values->items[pick(random, values->count)];
    if (range.low == range.high) {
        return range.low;
    }
    double unit = ts_random_unit(random);
    return fmin(fmax(range.low * (1 - unit) + range.high * unit, range.low), range.high);
}

static bool has_wild_inputs(const ts_suite *suite) {
    return suite->all_inputs.count == 1 && suite->all_inputs.items[0].source == TS_FROM_WILD;
}

static bool draws_unstated(const ts_suite *suite) {
    return suite->explores && suite->capture_count == 0;
}

/* For a suite with no shape. A dim that follows another parts from it only for a search. */
static bool leaves_out(const ts_suite *suite, const ts_dim *dim, ts_random *random) {
    return dim->follows ? !draws_unstated(suite) || ts_random_chance(random, 0.75)
                        : ts_random_chance(random, 0.5);
}

static void draw_dims(const ts_suite *suite, ts_random *random, int64_t *dims) {
    const ts_op *op = suite->kernel_set.op;
    const ts_shape_space *shape = NULL;
    if (suite->shape_count > 0) {
        shape = &suite->shapes[pick(random, suite->shape_count)];
    }
    unsigned open = 0;
    for (int i = 0; i < TS_MAX_DIMS && op->dims[i].name; i++) {
        const ts_dim *dim = &op->dims[i];
        if (shape && shape->dims[i].count > 0) {
            dims[i] = draw_whole(&shape->dims[i], random);
        } else if ((shape && shape->copies[i] >= 0) ||
                   (dim->optional && (shape || leaves_out(suite, dim, random)))) {
            dims[i] = TS_ABSENT;
        } else {
            dims[i] = ts_random_between(random, dim->low, dim->high);
            open |= 1U << i;
        }
    }
    if (open && (suite->explores || has_wild_inputs(suite))) {
        ts_wild_dims(op, open, random, dims);
    }
    for (int i = 0; shape && i < TS_MAX_DIMS; i++) {
        dims[i] = shape->copies[i] >= 0 ? dims[shape->copies[i]] : dims[i];
    }
}

static void draw_options(const ts_suite *suite, ts_random *random, double *options) {
    const ts_op *op = suite->kernel_set.op;
    for (int i = 0; i < TS_MAX_OPTIONS && op->options[i].name; i++) {
        const ts_values *values = &suite->options[i];
        if (values->count > 0) {
            options[i] = op->options[i].kind == TS_REAL ? draw_real(values, random)
                                                        : (double)draw_whole(values, random);
        } else if (draws_unstated(suite) && !op->options[i].is_convention) {
            options[i] = ts_wild_option(&op->options[i], random);
        }
    }
}

static void draw_dtypes(const ts_suite *suite, ts_random *random, ts_problem_spec *spec) {
    if (draws_unstated(suite)) {
        ts_wild_operand_dtypes(random, spec);
    }
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        if (suite->operand_dtypes[i].count > 0) {
            *ts_problem_spec_dtype_at(spec, i) = (int)draw_whole(&suite->operand_dtypes[i], random);
        }
    }
}

/* Whether a capture's saved results are still true of its other inputs. A search cuts those. */
static bool keeps_saved_results(const ts_suite *suite) {
    int stated = suite->explores + suite->dtypes.count + suite->all_inputs.count;
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        stated += suite->options[i].count;
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        stated += suite->inputs[i].count + suite->operand_dtypes[i].count;
    }
    return stated == 0;
}

bool ts_suite_leaves_to_capture(const ts_suite *suite, int input) {
    const ts_op *op = suite->kernel_set.op;
    const ts_input_space *space = &suite->inputs[input];
    if (space->count == 0 && ts_role_is_derived(op->inputs[input].role)) {
        return !(ts_op_saved_inputs(op) >> input & 1) || keeps_saved_results(suite);
    }
    space = space->count > 0 ? space : &suite->all_inputs;
    return space->count == 0 || space->items[0].fill.dist == TS_CAPTURED;
}

bool ts_suite_takes_captured(const ts_suite *suite, int input) {
    return suite->capture_count > 0 && ts_suite_leaves_to_capture(suite, input);
}

static const ts_input_choice *choose_input(const ts_suite *suite, int input, ts_random *random) {
    static const ts_input_choice wild = {.source = TS_FROM_WILD};
    const ts_input_space *space = &suite->inputs[input];
    if (space->count == 0 && ts_role_is_derived(suite->kernel_set.op->inputs[input].role)) {
        return NULL;
    }
    space = space->count > 0 ? space : &suite->all_inputs;
    if (space->count == 0) {
        return suite->explores ? &wild : NULL;
    }
    return &space->items[pick(random, space->count)];
}

static bool is_left_out(const ts_suite *suite, int input, const ts_input_choice *choice,
                        ts_random *random) {
    const ts_operand *operand = &suite->kernel_set.op->inputs[input];
    if (suite->inputs[input].count > 0) {
        return choice && choice->source == TS_FROM_NONE;
    }
    return suite->explores ? ts_wild_leaves_out(operand, random)
                           : operand->presence == TS_ON_REQUEST;
}

static void draw_inputs(const ts_suite *suite, ts_random *random, ts_case *recipe) {
    ts_problem_spec *spec = &recipe->spec;
    const ts_op *op = spec->op;
    ts_wildness wildness = ts_wild_start(random);
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        if (ts_suite_takes_captured(suite, i)) {
            continue;
        }
        const ts_input_choice *choice = choose_input(suite, i, random);
        if (suite->capture_count == 0 || suite->inputs[i].count > 0) {
            spec->absent &= ~(1U << i);
            spec->absent |= (unsigned)is_left_out(suite, i, choice, random) << i;
        }
        recipe->fills[i] = ts_usual_fill(&op->inputs[i]);
        if (choice && choice->source == TS_FROM_FILL) {
            recipe->fills[i] = choice->fill;
        } else if (choice && choice->source == TS_FROM_WILD) {
            ts_wild_input(&wildness, i, random, recipe);
        }
        /* A distribution that was meant for all operands must not make a variance negative. */
        if (op->inputs[i].role == TS_VARIANCE && suite->inputs[i].count == 0 && choice) {
            recipe->fills[i].sign = TS_POSITIVE;
        }
    }
}

/* Masks and statistics have no channels, and an operand below rank 3 has no choice. */
bool ts_operand_has_channels(const ts_operand *operand) {
    return operand->axes[2] && operand->role != TS_MASK && operand->role != TS_STATISTIC;
}

static void draw_layouts(const ts_suite *suite, ts_random *random, ts_case *recipe) {
    const ts_op *op = suite->kernel_set.op;
    ts_layout_mode mode = suite->explores ? TS_LAYOUT_ANY : TS_LAYOUT_CONTIGUOUS;
    if (suite->layouts.count > 0) {
        mode = (ts_layout_mode)draw_whole(&suite->layouts, random);
    }
    if (mode == TS_LAYOUT_ANY) {
        ts_wild_layouts(random, recipe);
    } else if (mode == TS_LAYOUT_CHANNELS_LAST) {
        for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
            if (ts_operand_has_channels(&op->inputs[i])) {
                recipe->layouts[i].kind = TS_CHANNELS_LAST;
            }
        }
        recipe->channels_last_outputs = true;
    }
}

int ts_setting_row(const ts_suite *suite, const ts_case *recipe) {
    ts_random random = ts_random_start(recipe->seed, SETTING_STREAM);
    return suite->settings.count > 0 ? pick(&random, suite->settings.count) : 0;
}

static void draw_setting(const ts_suite *suite, ts_case *recipe) {
    if (suite->settings.count > 0) {
        snprintf(recipe->setting.text, sizeof recipe->setting.text, "%s",
                 suite->settings.items[ts_setting_row(suite, recipe)]);
    }
}

static ts_case draw_over_capture(const ts_suite *suite, int capture, ts_random *random) {
    ts_case recipe = suite->captures[capture].recipe;
    if (suite->dtypes.count > 0) {
        recipe.spec.dtype = (ts_dtype)draw_whole(&suite->dtypes, random);
        for (int i = 0; i < TS_MAX_OPERANDS; i++) {
            *ts_problem_spec_dtype_at(&recipe.spec, i) = TS_DEFAULT_DTYPE;
        }
    }
    recipe.seed = ts_random_bits(random);
    recipe.precision = suite->precision;
    recipe.mutated = suite->mutated;
    draw_options(suite, random, recipe.spec.options);
    draw_dtypes(suite, random, &recipe.spec);
    draw_inputs(suite, random, &recipe);
    if (suite->layouts.count > 0) {
        memset(recipe.layouts, 0, sizeof recipe.layouts);
        draw_layouts(suite, random, &recipe);
    }
    draw_setting(suite, &recipe);
    return recipe;
}

static ts_case draw_once(const ts_suite *suite, ts_random *random) {
    if (suite->capture_count > 0) {
        return draw_over_capture(suite, pick(random, suite->capture_count), random);
    }
    ts_dtype dtype = TS_F32;
    if (suite->dtypes.count > 0) {
        dtype = (ts_dtype)draw_whole(&suite->dtypes, random);
    } else if (suite->explores) {
        dtype = ts_wild_dtype(random);
    }
    ts_case recipe = ts_case_start(suite->kernel_set.op, dtype);
    recipe.seed = ts_random_bits(random);
    recipe.precision = suite->precision;
    recipe.mutated = suite->mutated;
    draw_dims(suite, random, recipe.spec.dims);
    draw_options(suite, random, recipe.spec.options);
    draw_dtypes(suite, random, &recipe.spec);
    draw_inputs(suite, random, &recipe);
    draw_layouts(suite, random, &recipe);
    draw_setting(suite, &recipe);
    return recipe;
}

/* What was drawn wildly may not suit what the suite states. Its defaults do, so this ends. */
ts_case ts_draw_from(const ts_suite *suite, ts_random *random) {
    for (;;) {
        ts_error ignored;
        ts_case recipe = draw_once(suite, random);
        if (!suite->explores || ts_problem_spec_check(&recipe.spec, &ignored)) {
            return recipe;
        }
    }
}

bool ts_suite_admit(const ts_suite *suite, ts_case *recipe) {
    double bytes = ts_problem_spec_bytes(&recipe->spec);
    if (bytes <= (double)suite->max_case_bytes) {
        return true;
    }
    ts_error why_not;
    if (suite->sample == 0 || bytes > TS_LARGEST_CASE_BYTES ||
        !ts_problem_spec_can_be_sampled(&recipe->spec, &why_not)) {
        return false;
    }
    memset(recipe->layouts, 0, sizeof recipe->layouts);
    recipe->channels_last_outputs = false;
    recipe->sample = suite->sample;
    return true;
}

/* Step k of Fisher and Yates's shuffle swaps place k with a random one from k on. Undoing the steps
 * up to `place` tells what ends there, with no list. */
static int shuffled(uint64_t key, int count, int place) {
    for (int step = place; step >= 0; step--) {
        ts_random random = ts_random_start(key, SHUFFLE_STREAMS + (uint64_t)step);
        int other = (int)ts_random_between(&random, step, count - 1);
        place = place == step ? other : place == other ? step : place;
    }
    return place;
}

ts_case ts_draw_case(const ts_config *config, int suite, int64_t index) {
    const ts_suite *space = &config->suites[suite];
    uint64_t key = ts_hash(space->name, strlen(space->name), config->seed);
    ts_random random = ts_random_start(key, (uint64_t)index);
    if (space->capture_count > 0) {
        int place = (int)(index % space->capture_count);
        return draw_over_capture(space, shuffled(key, space->capture_count, place), &random);
    }
    for (;;) {
        ts_case recipe = ts_draw_from(space, &random);
        if (ts_suite_admit(space, &recipe)) {
            return recipe;
        }
    }
}

static bool check_stated(const ts_suite *suite, ts_error *error) {
    ts_suite stated = *suite;
    stated.explores = false;
    ts_random random = ts_random_start(0, 0);
    for (int probe = 0; suite->kernel_set.op->admits && probe < FIT_PROBES; probe++) {
        ts_case recipe = draw_once(&stated, &random);
        if (!ts_problem_spec_check(&recipe.spec, error)) {
            return false;
        }
    }
    return true;
}

bool ts_suite_check_fit(const ts_suite *suite, ts_error *error) {
    if (!check_stated(suite, error)) {
        return false;
    }
    ts_random random = ts_random_start(0, 0);
    double least = INFINITY;
    ts_case recipe;
    for (int probe = 0; probe < FIT_PROBES; probe++) {
        recipe = ts_draw_from(suite, &random);
        least = fmin(least, ts_problem_spec_bytes(&recipe.spec));
        if (ts_suite_admit(suite, &recipe)) {
            return true;
        }
    }
    if (suite->sample > 0 && least <= TS_LARGEST_CASE_BYTES &&
        !ts_problem_spec_can_be_sampled(&recipe.spec, error)) {
        return false;
    }
    return ts_fail(
        error, TS_BAD_INPUT,
        "no case fits max_case_bytes (%s): the smallest of %d draws takes %s; choose "
        "smaller dims, or raise max_case_bytes%s",
        ts_show_bytes((double)suite->max_case_bytes).text, FIT_PROBES, ts_show_bytes(least).text,
        suite->sample == 0 && suite->kernel_set.op->independent_dims ? ", or add `sample: 64`"
                                                                     : "");
}
