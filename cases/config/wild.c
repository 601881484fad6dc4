/* All of wild.h but the values. */
#include "cases/config/wild.h"

enum {
    /* The product of the open dims is kept under a budget of 2^k, for k between these. */
    LEAST_BUDGET = 4,
    MOST_BUDGET = 17
};

const void *ts_pick_weighted(ts_random *random, const void *rows, size_t row_size, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        total += *(const int *)((const char *)rows + (size_t)i * row_size);
    }
    const char *row = rows;
    for (int64_t left = ts_random_between(random, 0, total - 1); left >= *(const int *)row;
         row += row_size) {
        left -= *(const int *)row;
    }
    return row;
}

ts_dtype ts_wild_dtype(ts_random *random) {
    static const ts_weighted dtypes[] = {{30, TS_F32}, {30, TS_BF16}, {26, TS_F16},
                                         {6, TS_F64},  {4, TS_E4M3},  {4, TS_E5M2}};
    return (ts_dtype)TS_PICK_WEIGHTED(random, ts_weighted, dtypes)->value;
}

void ts_wild_operand_dtypes(ts_random *random, ts_problem_spec *spec) {
    const ts_op *op = spec->op;
    bool wide_parameters = ts_random_chance(random, 0.4);
    bool wide_mask = ts_random_chance(random, 0.3);
    for (int i = 0; i < ts_op_input_count(op) && ts_formats[spec->dtype].size < 4; i++) {
        ts_role role = op->inputs[i].role;
        bool is_parameter = role == TS_PARAMETER || role == TS_VARIANCE;
        if ((is_parameter && wide_parameters) || (role == TS_MASK && wide_mask)) {
            spec->input_dtypes[i] = TS_F32;
        }
    }
    for (int i = 0; i < ts_op_input_count(op); i++) {
        if (op->inputs[i].scale && ts_random_chance(random, 0.25)) {
            spec->input_dtypes[i] = ts_random_chance(random, 0.7) ? TS_E5M2 : TS_E2M1;
        }
    }
}

/* 1, 2 or 3; a power of two, or one beside it; or any length. At most `most`. */
static int64_t awkward_length(ts_random *random, int64_t most) {
    int64_t power = 1LL << ts_random_between(random, 0, 63 - __builtin_clzll((uint64_t)most));
    double kind = ts_random_unit(random);
    int64_t length = ts_random_between(random, power, 2 * power);
    if (kind < 0.2) {
        length = ts_random_between(random, 1, 3);
    } else if (kind < 0.65) {
        length = power + ts_random_between(random, -1, 1);
    }
    return ts_max(1, ts_min(length, most));
}

/* Past the lengths at which 8- and 16-bit sums and counters give out. */
static int64_t long_length(ts_random *random) {
    static const ts_weighted limits[] = {{45, 256}, {35, 2048}, {12, 65504}, {8, 100000}};
    int64_t limit = TS_PICK_WEIGHTED(random, ts_weighted, limits)->value;
    int64_t reach = limit < 10000 ? 2 * limit : limit / 8;
    return limit + ts_random_between(random, 1, ts_random_chance(random, 0.3) ? 3 : reach);
}

void ts_wild_dims(const ts_op *op, unsigned open, ts_random *random, int64_t *dims) {
    /* In a random order, so that any dim may be the one that takes most of the budget. */
    int order[TS_MAX_DIMS] = {0};
    int count = 0;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        if (open >> i & 1) {
            int place = (int)ts_random_between(random, 0, count);
            order[count++] = order[place];
            order[place] = i;
        }
    }
    bool one_long_axis = ts_random_chance(random, 0.15);
    int64_t budget = 1LL << ts_random_between(random, LEAST_BUDGET, MOST_BUDGET);
    for (int i = 0; i < count; i++) {
        int dim = order[i];
        if (one_long_axis && i == 0) {
            dims[dim] = long_length(random);
            budget = dims[dim] > 10000 ? 4 : 16;
        } else {
            int64_t most = ts_min(budget, one_long_axis ? 3 : 2 * ts_max(op->dims[dim].high, 4));
            dims[dim] = awkward_length(random, most);
            budget = ts_max(1, budget / dims[dim]);
        }
    }
}

double ts_wild_option(const ts_option_spec *option, ts_random *random) {
    int count = option->unusual_count;
    if (option->kind == TS_CHOICE) {
        for (count = 0; count < TS_MAX_CHOICES && option->choices[count];) {
            count++;
        }
    }
    double usual_share = option->is_extra ? 0.75 : option->kind == TS_CHOICE ? 0.25 : 0.5;
    if (count == 0 || ts_random_chance(random, usual_share)) {
        return option->usual;
    }
    int64_t position = ts_random_between(random, 0, count - 1);
    return option->kind == TS_CHOICE ? (double)position : option->unusual[position];
}

bool ts_wild_leaves_out(const ts_operand *operand, ts_random *random) {
    if (operand->presence == TS_REQUIRED) {
        return false;
    }
    /* Few kernels take lengths, and most cases should be ones that most kernels take. */
    if (operand->role == TS_TARGET) {
        return ts_random_chance(random, 0.8);
    }
    return ts_random_chance(random, operand->presence == TS_USUAL ? 0.25 : 0.55);
}

static ts_layout draw_layout(ts_random *random) {
    typedef struct choice {
        int weight;
        ts_layout_kind kind;
        int least, most;
    } choice;
    static const choice choices[] = {{30, TS_DENSE, 0, 0},      {12, TS_CHANNELS_LAST, 0, 0},
                                     {16, TS_PERMUTED, 0, 119}, {14, TS_STEPPED, 2, 3},
                                     {14, TS_PADDED, 1, 9},     {7, TS_BROADCAST, 1, 31},
                                     {7, TS_UNIT_STRIDE, 0, 99}};
    const choice *chosen = TS_PICK_WEIGHTED(random, choice, choices);
    ts_layout layout = {.kind = chosen->kind};
    layout.amount = (int)ts_random_between(random, chosen->least, chosen->most);
    layout.offset = ts_random_chance(random, 0.15) ? (int)ts_random_between(random, 1, 7) : 0;
    return layout;
}

void ts_wild_layouts(ts_random *random, ts_case *recipe) {
    /* Some cases stay wholly dense, since kernels keep their fastest paths for those. */
    if (ts_random_chance(random, 0.3)) {
        return;
    }
    for (int i = 0; i < ts_op_input_count(recipe->spec.op); i++) {
        const ts_operand *input = &recipe->spec.op->inputs[i];
        if (!input->is_made || !ts_role_is_derived(input->role)) {
            recipe->layouts[i] = draw_layout(random);
        }
    }
}
