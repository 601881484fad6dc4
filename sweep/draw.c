#include "sweep/draw.h"

#include "core/hash.h"
#include "sweep/wild.h"

#include <math.h>
#include <stdio.h>

enum {
    /* A space passes if one of this many draws fits, so a case takes at most about as many. */
    FIT_PROBES = 4000
};

/* Settings have a sequence of their own, so that adding `params` to a suite changes no input. */
#define SETTING_STREAM 0x706172616d73ULL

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

static void draw_dims(const ts_suite *suite, ts_random *random, int64_t *dims) {
    const ts_op *op = suite->lineup.op;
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
                   (dim->optional && (shape || ts_random_chance(random, 0.5)))) {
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
    const ts_op *op = suite->lineup.op;
    for (int i = 0; i < TS_MAX_OPTIONS && op->options[i].name; i++) {
        const ts_values *values = &suite->options[i];
        if (values->count > 0) {
            options[i] = op->options[i].kind == TS_REAL ? draw_real(values, random)
                                                        : (double)draw_whole(values, random);
        } else if (suite->explores) {
            options[i] = ts_wild_option(&op->options[i], random);
        }
    }
}

static void draw_dtypes(const ts_suite *suite, ts_random *random, ts_outline *outline) {
    if (suite->explores) {
        ts_wild_operand_dtypes(random, outline);
    }
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        if (suite->operand_dtypes[i].count > 0) {
            *ts_outline_dtype_at(outline, i) = (int)draw_whole(&suite->operand_dtypes[i], random);
        }
    }
}

static const ts_input_choice *choose_input(const ts_suite *suite, int input, ts_random *random) {
    static const ts_input_choice wild = {.source = TS_FROM_WILD};
    const ts_input_space *space = &suite->inputs[input];
    if (space->count == 0 && ts_role_is_derived(suite->lineup.op->inputs[input].role)) {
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
    const ts_operand *operand = &suite->lineup.op->inputs[input];
    if (suite->inputs[input].count > 0) {
        return choice && choice->source == TS_FROM_NONE;
    }
    return suite->explores ? ts_wild_leaves_out(operand, random)
                           : operand->presence == TS_ON_REQUEST;
}

static void draw_inputs(const ts_suite *suite, ts_random *random, ts_case *recipe) {
    ts_outline *outline = &recipe->outline;
    const ts_op *op = outline->op;
    ts_wildness wildness = ts_wild_start(random);
    outline->absent = 0;
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        const ts_input_choice *choice = choose_input(suite, i, random);
        outline->absent |= (unsigned)is_left_out(suite, i, choice, random) << i;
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
    const ts_op *op = suite->lineup.op;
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

ts_case ts_draw_from(const ts_suite *suite, ts_random *random) {
    ts_dtype dtype = TS_F32;
    if (suite->dtypes.count > 0) {
        dtype = (ts_dtype)draw_whole(&suite->dtypes, random);
    } else if (suite->explores) {
        dtype = ts_wild_dtype(random);
    }
    ts_case recipe = ts_case_start(suite->lineup.op, dtype);
    recipe.seed = ts_random_bits(random);
    recipe.precision = suite->precision;
    draw_dims(suite, random, recipe.outline.dims);
    draw_options(suite, random, recipe.outline.options);
    draw_dtypes(suite, random, &recipe.outline);
    draw_inputs(suite, random, &recipe);
    draw_layouts(suite, random, &recipe);
    if (suite->settings.count > 0) {
        snprintf(recipe.setting.text, sizeof recipe.setting.text, "%s",
                 suite->settings.items[ts_setting_row(suite, &recipe)]);
    }
    return recipe;
}

ts_case ts_draw_case(const ts_config *config, int suite, int64_t index) {
    const ts_suite *space = &config->suites[suite];
    uint64_t key = ts_hash(space->name, strlen(space->name), config->seed);
    ts_random random = ts_random_start(key, (uint64_t)index);
    for (;;) {
        ts_case recipe = ts_draw_from(space, &random);
        if (ts_outline_bytes(&recipe.outline) <= (double)space->max_case_bytes) {
            return recipe;
        }
    }
}

bool ts_suite_check_fit(const ts_suite *suite, ts_error *error) {
    ts_random random = ts_random_start(0, 0);
    double least = INFINITY;
    for (int probe = 0; probe < FIT_PROBES; probe++) {
        ts_case recipe = ts_draw_from(suite, &random);
        least = fmin(least, ts_outline_bytes(&recipe.outline));
        if (least <= (double)suite->max_case_bytes) {
            return true;
        }
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "no case fits max_case_bytes (%s): the smallest of %d draws takes %s; choose "
                   "smaller dims, or raise max_case_bytes",
                   ts_show_bytes((double)suite->max_case_bytes).text, FIT_PROBES,
                   ts_show_bytes(least).text);
}
