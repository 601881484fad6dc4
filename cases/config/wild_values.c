/* The values of wild.h. Numbers have few digits, which keeps a case's text short. */
#include "cases/config/wild.h"

#include <float.h>
#include <math.h>

ts_wildness ts_wild_start(ts_random *random) {
    ts_wildness wildness = {0};
    wildness.extreme = ts_random_chance(random, 0.2) ? 0.5 : 0;
    wildness.special = ts_random_chance(random, 0.12) ? 0.5 : 0;
    return wildness;
}

static double power_of_two(ts_random *random, int least, int most) {
    return ldexp(1, (int)ts_random_between(random, least, most));
}

static double either_sign(ts_random *random, double magnitude) {
    return ts_random_chance(random, 0.5) ? magnitude : -magnitude;
}

static double draw_scale(const ts_wildness *wildness, ts_dtype dtype, ts_random *random) {
    const ts_format *format = &ts_formats[dtype];
    int top = ilogb(format->largest) - 2;
    if (ts_random_chance(random, wildness->extreme)) {
        return power_of_two(random, format->min_exponent - format->fraction_bits + 1, top);
    }
    return ts_random_chance(random, 0.5) ? 1 : power_of_two(random, -10, (int)ts_min(8, top));
}

/* A mean of up to 1e7 spreads, but seldom so many that the dtype has no bits left for the spread.
 */
static double draw_offset(ts_dtype dtype, double scale, ts_random *random) {
    const ts_format *format = &ts_formats[dtype];
    if (ts_random_chance(random, 0.55)) {
        return 0;
    }
    int most = ts_random_chance(random, 0.1) ? 23 : (int)ts_min(format->fraction_bits + 2, 23);
    double digits = (double)ts_random_between(random, 8, 15) / 8;
    double offset = scale * digits * power_of_two(random, -1, most);
    return either_sign(random, fmin(offset, format->largest / 2));
}

static ts_fill draw_distribution(ts_dtype dtype, double scale, double offset, ts_random *random) {
    static const ts_weighted dists[] = {{44, TS_NORMAL},   {20, TS_UNIFORM},   {10, TS_INTEGERS},
                                        {10, TS_CONSTANT}, {7, TS_NEIGHBOURS}, {5, TS_CAUCHY},
                                        {4, TS_POWERS}};
    ts_dist dist = (ts_dist)TS_PICK_WEIGHTED(random, ts_weighted, dists)->value;
    double value = offset != 0 ? offset : scale;
    double reach = (double)ts_random_between(random, 1, 9);
    switch (dist) {
    case TS_UNIFORM:
        return (ts_fill){dist, offset - scale, offset + scale};
    case TS_INTEGERS:
        return (ts_fill){dist, -reach, reach};
    case TS_CONSTANT:
        return (ts_fill){dist, ts_random_chance(random, 0.1) ? 0 : value};
    case TS_NEIGHBOURS:
        return (ts_fill){dist, ts_round_to(dtype, value), ceil(reach / 3)};
    case TS_POWERS:
        return (ts_fill){dist, -reach, floor(reach / 2)};
    default:
        return (ts_fill){dist, offset, scale};
    }
}

static ts_where draw_place(ts_random *random) {
    static const ts_weighted places[] = {
        {20, TS_ONE},         {10, TS_FIRST},       {10, TS_LAST},
        {10, TS_ONE_PER_ROW}, {15, TS_ROW_STARTS},  {10, TS_ROW_ENDS},
        {10, TS_ONE_ROW},     {10, TS_ALL_BUT_ONE}, {5, TS_HALF}};
    return (ts_where)TS_PICK_WEIGHTED(random, ts_weighted, places)->value;
}

static void add_special(const ts_wildness *wildness, ts_role role, ts_dtype dtype, double size,
                        ts_random *random, ts_fill *fill) {
    static const double nonfinite[] = {NAN, INFINITY, -INFINITY};
    if (ts_random_chance(random, wildness->special)) {
        fill->special = TS_PICK(random, nonfinite);
        fill->where = draw_place(random);
    } else if (role == TS_LOGITS && ts_random_chance(random, 0.15)) {
        fill->special = -INFINITY;
        fill->where = draw_place(random);
    } else if (ts_random_chance(random, 0.12)) {
        /* One outlier, or one dominant logit in each row. */
        double outlier = fmin(size * power_of_two(random, 3, 12), ts_formats[dtype].largest);
        fill->special = role == TS_LOGITS ? outlier : either_sign(random, outlier);
        fill->where = ts_random_chance(random, 0.5) ? TS_ONE : TS_ONE_PER_ROW;
    }
}

static ts_fill draw_data(const ts_wildness *wildness, ts_role role, ts_dtype dtype,
                         ts_random *random) {
    if (ts_random_chance(random, role == TS_PARAMETER || role == TS_VARIANCE ? 0.5 : 0.2)) {
        return ts_fill_usual(TS_NORMAL);
    }
    double scale = draw_scale(wildness, dtype, random);
    double offset = draw_offset(dtype, scale, random);
    if (role == TS_LOGITS && ts_random_chance(random, 0.1)) {
        offset = -fmin(1e5, ts_formats[dtype].largest * 0.875); /* every score very negative */
    }
    ts_fill fill = draw_distribution(dtype, scale, offset, random);
    if (ts_random_chance(random, role == TS_GRADIENT ? 0.25 : 0.12)) {
        fill.sign = ts_random_chance(random, 0.7) ? TS_POSITIVE : TS_NEGATIVE;
    }
    if (ts_random_chance(random, role == TS_GRADIENT ? 0.2 : 0.06)) {
        fill.row_spread = (int)ts_random_between(random, 1, 8);
    }
    if (fill.dist != TS_CONSTANT && ts_random_chance(random, 0.1)) {
        fill.order = (ts_order)ts_random_between(random, TS_RISING, TS_ORDER_COUNT - 1);
    }
    add_special(wildness, role, dtype, fabs(offset) + scale, random, &fill);
    return fill;
}

static ts_fill draw_mask(const ts_wildness *wildness, ts_dtype dtype, ts_random *random) {
    static const double hiding[] = {-INFINITY, -INFINITY, -INFINITY, -1e4, -1e9, -DBL_MAX};
    double kind = ts_random_unit(random);
    if (kind < 0.2) {
        return draw_data(wildness, TS_LOGITS, dtype, random);
    }
    ts_fill fill = kind < 0.4 ? ts_fill_usual(TS_NORMAL) : (ts_fill){.dist = TS_CONSTANT};
    fill.special = TS_PICK(random, hiding);
    if (isfinite(fill.special) || !ts_formats[dtype].has_infinity) {
        fill.special = fmax(fill.special, -ts_formats[dtype].largest);
    }
    fill.where = ts_random_chance(random, 0.2) ? TS_ABOVE_DIAGONAL : draw_place(random);
    return fill;
}

static void draw_mask_axes(ts_random *random, int input, ts_problem_spec *spec) {
    const ts_operand *mask = &spec->op->inputs[input];
    bool leading = ts_random_chance(random, 0.3);
    for (int axis = 0; axis + 1 < TS_MAX_RANK && mask->axes[axis + 1]; axis++) {
        bool is_matrix_axis = axis + 2 == TS_MAX_RANK || !mask->axes[axis + 2];
        if (leading && !is_matrix_axis) {
            spec->missing_axes[input] = axis + 1;
        } else if (ts_random_chance(random, is_matrix_axis ? 0.2 : 0.5)) {
            spec->unit_axes[input] |= 1U << axis;
        }
    }
}

/* Values that a user's function makes often have a meaning that others lack, so many stay. */
static ts_fill draw_for_made(const ts_wildness *wildness, const ts_operand *operand, ts_dtype dtype,
                             ts_random *random) {
    const ts_wildness finite = {.extreme = wildness->extreme};
    if (ts_random_chance(random, 0.5)) {
        return ts_fill_usual(TS_DERIVED);
    }
    return ts_fill_with_sign(operand, draw_data(&finite, TS_DATA, dtype, random));
}

void ts_wild_input(const ts_wildness *wildness, int input, ts_random *random, ts_case *recipe) {
    ts_problem_spec *spec = &recipe->spec;
    ts_role role = spec->op->inputs[input].role;
    int stated = spec->input_dtypes[input];
    ts_dtype dtype = stated == TS_DEFAULT_DTYPE ? spec->dtype : (ts_dtype)stated;
    const ts_operand *operand = &spec->op->inputs[input];
    dtype = operand->is_integer ? operand->integer_dtype : dtype;
    dtype = ts_operand_is_quantised(operand) ? TS_F32 : dtype; /* as it is before quantising */
    if (operand->is_made) {
        recipe->fills[input] = draw_for_made(wildness, operand, dtype, random);
    } else if (role == TS_MASK) {
        recipe->fills[input] = draw_mask(wildness, dtype, random);
        draw_mask_axes(random, input, spec);
    } else if (role != TS_TARGET) {
        recipe->fills[input] = draw_data(wildness, role, dtype, random);
    }
    if (role == TS_VARIANCE) {
        recipe->fills[input].sign = TS_POSITIVE;
        recipe->fills[input].special = fabs(recipe->fills[input].special);
    }
}
