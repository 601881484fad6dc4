#include "fuzz/search/mutate.h"

#include "cases/config/draw.h"
#include "cases/config/wild.h"

#include <math.h>

enum {
    ATTEMPTS = 16,
    /* In a larger case one element is too small a part to be worth an evaluation. */
    MOST_ELEMENTS_TO_PIN = 256,
    /* A climb may not grow a case past this, or most of the time would go to it. */
    MOST_WORK_TO_GROW = 1 << 16
};

typedef struct mutation {
    const ts_suite *suite;
    ts_random *random;
    ts_arena *arena;
    ts_fuzz_case *child;
    int input, dim; /* chosen at random, for the steps that want one */
} mutation;

static double factor(ts_random *random, int most_doublings) {
    int doublings = (int)ts_random_between(random, 1, most_doublings);
    return ldexp(1, ts_random_chance(random, 0.5) ? doublings : -doublings);
}

static bool reseed(const mutation *m) {
    m->child->recipe.seed = ts_random_bits(m->random);
    m->child->pin_count = 0;
    return true;
}

static bool resize(const mutation *m, int64_t length) {
    int64_t dims[TS_MAX_DIMS];
    memcpy(dims, m->child->recipe.spec.dims, sizeof dims);
    double before = ts_case_work(&m->child->recipe);
    if (length == dims[m->dim] || !ts_space_set_dim(m->suite, dims, m->dim, length)) {
        return false;
    }
    ts_fuzz_case_resize(m->child, dims);
    return ts_case_work(&m->child->recipe) <= fmax(before, MOST_WORK_TO_GROW);
}

static bool nudge_dim(const mutation *m) {
    int64_t length = m->child->recipe.spec.dims[m->dim];
    int64_t lengths[] = {length - 1, length + 1, length / 2, length * 2, length * 2, length / 4};
    return length > 0 && resize(m, ts_max(1, TS_PICK(m->random, lengths)));
}

/* Takes one part of a fresh draw, which lies in the suite's space already. */
static bool borrow(const mutation *m) {
    ts_case donor = ts_draw_from(m->suite, m->random);
    ts_case *recipe = &m->child->recipe;
    ts_problem_spec *spec = &recipe->spec;
    enum {
        DIM,
        OPTION,
        INPUT,
        INPUT_AGAIN,
        SETTING
    };
    int64_t part =
        ts_random_between(m->random, DIM, m->suite->settings.count > 1 ? SETTING : INPUT_AGAIN);
    if (part == SETTING) {
        bool is_new = strcmp(recipe->setting.text, donor.setting.text) != 0;
        recipe->setting = donor.setting;
        return is_new;
    }
    if (part == DIM) {
        return resize(m, donor.spec.dims[m->dim]);
    }
    if (part == OPTION) {
        int option =
            (int)ts_random_between(m->random, 0, ts_max(ts_op_option_count(spec->op), 1) - 1);
        double before = spec->options[option];
        spec->options[option] = donor.spec.options[option];
        return before != spec->options[option] && !isnan(spec->options[option]);
    }
    unsigned bit = 1U << m->input;
    bool differs = !ts_fill_equal(&recipe->fills[m->input], &donor.fills[m->input]) ||
                   ((spec->absent ^ donor.spec.absent) & bit);
    spec->absent = (spec->absent & ~bit) | (donor.spec.absent & bit);
    ts_fuzz_case_refill(m->child, m->input, &donor.fills[m->input]);
    return differs;
}

/* Moves a distribution's centre and its spread, together or apart. */
static bool nudge_fill(const mutation *m) {
    ts_fill fill = m->child->recipe.fills[m->input];
    bool is_range = fill.dist == TS_UNIFORM;
    if (!ts_space_is_free(m->suite, m->input) || fill.dist == TS_INTEGERS ||
        fill.dist == TS_POWERS || fill.dist == TS_DERIVED) {
        return false;
    }
    double centre = is_range ? fill.a / 2 + fill.b / 2 : fill.a;
    double spread = is_range ? fill.b / 2 - fill.a / 2 : fill.b;
    double by = factor(m->random, 4);
    int what = (int)ts_random_between(m->random, 0, 2);
    if (what != 0) {
        centre = what == 1 && centre == 0 ? spread * by : centre * by;
    }
    if (what != 1 && fill.dist != TS_NEIGHBOURS) {
        spread *= by;
    }
    fill.a = is_range ? centre - spread : centre;
    fill.b = is_range ? centre + spread : spread;
    ts_fuzz_case_refill(m->child, m->input, &fill);
    return isfinite(fill.a) && isfinite(fill.b);
}

/* Near the old value, near another element's so that the two cancel, or anywhere. */
static double next_value(const mutation *m, const ts_tensor *tensor, const ts_support *support,
                         double old) {
    ts_random *random = m->random;
    double other = ts_tensor_get(tensor, ts_random_between(random, 0, ts_tensor_count(tensor) - 1));
    double signed_unit = 2 * ts_random_unit(random) - 1;
    double kind = ts_random_unit(random);
    if (kind < 0.2) {
        return old +
               ts_ulp(tensor->dtype, old) * ceil(fabs(signed_unit) * 4) * copysign(1, signed_unit);
    }
    if (kind < 0.4) {
        return old * (1 + signed_unit * ldexp(1, -(int)ts_random_between(random, 0, 6)));
    }
    if (kind < 0.6) {
        return fmax(support->low, fmin(old * factor(random, 2), support->high));
    }
    if (kind < 0.8) {
        double target = ts_random_chance(random, 0.7) ? other : -other;
        return target + (old - target) * ldexp(signed_unit, -(int)ts_random_between(random, 0, 3));
    }
    double width = support->high - support->low;
    return isfinite(width) ? support->low + width * ts_random_unit(random)
                           : 2 * fmax(fabs(old), fabs(other)) * signed_unit;
}

static bool nudge_element(const mutation *m) {
    ts_support support;
    ts_instance instance;
    ts_error ignored;
    if (!ts_space_support(m->suite, &m->child->recipe, m->input, &support) ||
        ts_fuzz_case_elements(m->child) > MOST_ELEMENTS_TO_PIN ||
        !ts_fuzz_case_make(m->child, m->arena, &instance, &ignored)) {
        return false;
    }
    const ts_tensor *tensor = &instance.problem.inputs[m->input];
    if (!tensor->present || ts_tensor_count(tensor) == 0) {
        return false;
    }
    int64_t index = ts_random_between(m->random, 0, ts_tensor_count(tensor) - 1);
    double old = ts_tensor_get(tensor, index);
    double value = next_value(m, tensor, &support, old);
    return ts_support_takes(&support, tensor->dtype, &value) && value != old &&
           ts_fuzz_case_pin(m->child, m->input, index, value);
}

typedef struct step {
    int weight;
    bool (*take)(const mutation *m);
} step;

static const step steps[] = {
    {50, nudge_element}, {22, nudge_fill}, {14, nudge_dim}, {10, borrow}, {4, reseed}};

bool ts_mutate(const ts_suite *suite, const ts_fuzz_case *parent, ts_random *random,
               ts_arena *arena, ts_fuzz_case *child) {
    const ts_op *op = suite->kernel_set.op;
    ts_mark mark = ts_arena_mark(arena);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        *child = *parent;
        mutation m = {suite, random, arena, child};
        m.input = (int)ts_random_between(random, 0, ts_max(ts_op_input_count(op), 1) - 1);
        m.dim = (int)ts_random_between(random, 0, ts_max(ts_op_dim_count(op), 1) - 1);
        bool changed = TS_PICK_WEIGHTED(random, step, steps)->take(&m);
        ts_arena_rewind(arena, mark);
        if (changed && ts_space_holds(suite, child)) {
            return true;
        }
    }
    return false;
}
