#include "fuzz/search/shrink.h"

#include "cases/config/custom_op.h"

#include <math.h>

enum {
    MOST_PASSES = 6,
    SHORT_SEED = 100,
    /* Past this length a dim is bisected only to within a share of itself. */
    LONGEST_EXACT = 1024,
    BISECTION_SHARE = 16,
    MOST_ELEMENTS_TO_ROUND = 16
};

typedef struct shrinking {
    ts_predicate *predicate;
    const ts_suite *suite;
    const ts_op *op;
    ts_reroll reroll;
    ts_fuzz_case *best;
    int steps; /* that have been taken */
} shrinking;

static bool take_if(shrinking *s, bool fails, const ts_fuzz_case *candidate) {
    if (fails) {
        *s->best = *candidate;
        s->steps++;
    }
    return fails;
}

static bool try_exactly(shrinking *s, const ts_fuzz_case *candidate) {
    return take_if(s, ts_still_fails(s->predicate, candidate), candidate);
}

static bool try_any(shrinking *s, ts_fuzz_case *candidate, ts_reroll reroll) {
    return take_if(s, ts_still_fails_any(s->predicate, candidate, reroll), candidate);
}

static void simplify_layouts(shrinking *s) {
    ts_fuzz_case dense = *s->best;
    int laid_out = dense.recipe.channels_last_outputs;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        laid_out += dense.recipe.layouts[i].kind != TS_DENSE || dense.recipe.layouts[i].offset > 0;
        dense.recipe.layouts[i] = (ts_layout){TS_DENSE};
    }
    dense.recipe.channels_last_outputs = false;
    if (laid_out == 0 || try_any(s, &dense, s->reroll)) {
        return;
    }
    /* From the simplest. A stepped layout shows a stride at the smallest size. */
    static const ts_layout simple[] = {
        {TS_DENSE}, {TS_DENSE, 0, 1}, {TS_STEPPED, 2}, {TS_PERMUTED}, {TS_PADDED, 1}};
    for (int i = 0; i < ts_op_input_count(s->op); i++) {
        const ts_layout *own = &s->best->recipe.layouts[i];
        if (own->kind == TS_BROADCAST) {
            ts_fuzz_case constant = *s->best;
            ts_fuzz_case_densify(&constant, i, false);
            try_exactly(s, &constant);
        }
        for (int j = 0; j < TS_COUNT(simple) && memcmp(own, &simple[j], sizeof *own) != 0; j++) {
            ts_fuzz_case candidate = *s->best;
            candidate.recipe.layouts[i] = simple[j];
            if (try_exactly(s, &candidate)) {
                break;
            }
        }
        ts_fuzz_case aligned = *s->best;
        aligned.recipe.layouts[i].offset = 0;
        if (own->offset > 0 && own->kind != TS_DENSE) {
            try_exactly(s, &aligned);
        }
    }
}

static void simplify_dtypes(shrinking *s) {
    static const ts_dtype familiar[] = {TS_F32, TS_BF16, TS_F16, TS_F64, TS_E4M3, TS_E5M2};
    ts_fuzz_case alike = *s->best;
    int mixed = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        int *dtype = &alike.recipe.spec.input_dtypes[i];
        if (*dtype != TS_DEFAULT_DTYPE && s->suite->operand_dtypes[i].count == 0) {
            *dtype = TS_DEFAULT_DTYPE;
            mixed++;
        }
    }
    if (mixed > 0) {
        try_any(s, &alike, s->reroll);
    }
    for (int i = 0; i < TS_COUNT(familiar) && familiar[i] != s->best->recipe.spec.dtype; i++) {
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.spec.dtype = familiar[i];
        if (ts_formats[familiar[i]].size >= sizeof(float)) {
            memcpy(candidate.recipe.spec.input_dtypes, alike.recipe.spec.input_dtypes,
                   sizeof alike.recipe.spec.input_dtypes);
        }
        if (try_any(s, &candidate, s->reroll)) {
            return;
        }
    }
}

/* A whole number such as a window holds up the dims that have to reach past it. */
static void lessen_option(shrinking *s, int option) {
    const double *value = &s->best->recipe.spec.options[option];
    for (int64_t less = 1; (double)less < *value; less *= 2) {
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.spec.options[option] = (double)less;
        try_any(s, &candidate, s->reroll);
    }
}

/* A custom op's reference may refuse a number that nobody declared, and that would end the search.
 */
static void lessen_declared_option(shrinking *s, int option) {
    const ts_option_spec *declared = &s->op->options[option];
    for (int i = 0; i < declared->unusual_count; i++) {
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.spec.options[option] = declared->unusual[i];
        if (fabs(declared->unusual[i]) < fabs(s->best->recipe.spec.options[option])) {
            try_any(s, &candidate, s->reroll);
        }
    }
}

static void simplify_options(shrinking *s) {
    for (int i = 0; i < ts_op_option_count(s->op); i++) {
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.spec.options[i] = s->op->options[i].usual;
        if (!ts_case_sets_option(&s->best->recipe, i) || try_any(s, &candidate, s->reroll)) {
            continue;
        }
        if (ts_custom_of(s->op) && s->suite->options[i].count == 0) {
            lessen_declared_option(s, i);
        } else if (s->op->options[i].kind == TS_INTEGER) {
            lessen_option(s, i);
        }
    }
}

/* The earlier in the suite, the simpler. Each try keeps all values but one, unless they are few. */
static void simplify_setting(shrinking *s) {
    ts_words settings = s->suite->settings;
    const char *own = s->best->recipe.setting.text;
    for (int i = 0; i < settings.count && strcmp(settings.items[i], own) != 0; i++) {
        ts_fuzz_case candidate = ts_fuzz_case_under(s->best, settings.items[i]);
        if (ts_space_setting_is_near(s->suite, own, settings.items[i]) &&
            try_exactly(s, &candidate)) {
            return;
        }
    }
}

static void drop_operands(shrinking *s) {
    for (int i = 0; i < ts_op_input_count(s->op); i++) {
        const ts_problem_spec *spec = &s->best->recipe.spec;
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.spec.absent |= 1U << i;
        if (!(spec->absent >> i & 1) && try_any(s, &candidate, s->reroll)) {
            continue;
        }
        candidate = *s->best;
        candidate.recipe.spec.unit_axes[i] = 0;
        candidate.recipe.spec.missing_axes[i] = 0;
        if ((spec->unit_axes[i] || spec->missing_axes[i]) &&
            ts_fuzz_case_elements(&candidate) <= ts_fuzz_case_elements(s->best)) {
            try_any(s, &candidate, TS_OTHER_SEEDS);
        }
    }
}

static bool try_length(shrinking *s, int dim, int64_t length) {
    ts_fuzz_case candidate = *s->best;
    int64_t dims[TS_MAX_DIMS];
    memcpy(dims, candidate.recipe.spec.dims, sizeof dims);
    if (length >= dims[dim] || !ts_space_set_dim(s->suite, dims, dim, length)) {
        return false;
    }
    ts_fuzz_case_resize(&candidate, dims);
    return try_any(s, &candidate, s->reroll);
}

/* 1, 2, 3, 4, 5, 8, 9, 16, 17...: a tile, and one past it. */
static int64_t next_rung(int64_t length) {
    int64_t power = 1LL << (63 - __builtin_clzll((uint64_t)length));
    return length == power ? length + 1 : 2 * power;
}

/* From below, since short lengths are cheap, and a fault of one tile size skips most others. */
static void shorten_dim(shrinking *s, int dim) {
    const int64_t *length = &s->best->recipe.spec.dims[dim];
    if (try_length(s, dim, TS_ABSENT)) {
        return;
    }
    int64_t passes = 0;
    for (int64_t rung = ts_space_next_length(s->suite, dim, 1);
         rung < *length && !try_length(s, dim, rung);
         rung = ts_space_next_length(s->suite, dim, next_rung(rung))) {
        passes = rung;
    }
    while (*length - passes > (*length > LONGEST_EXACT ? *length / BISECTION_SHARE : 1)) {
        int64_t middle = (passes + *length) / 2;
        if (!try_length(s, dim, ts_space_next_length(s->suite, dim, middle))) {
            passes = middle;
        }
    }
}

static void try_least_shapes(shrinking *s) {
    for (int shape = 0; shape < ts_max(s->suite->shape_count, 1); shape++) {
        ts_fuzz_case candidate = *s->best;
        int64_t dims[TS_MAX_DIMS];
        ts_space_least_dims(s->suite, shape, dims);
        ts_fuzz_case_resize(&candidate, dims);
        if (ts_case_work(&candidate.recipe) < ts_case_work(&s->best->recipe)) {
            try_any(s, &candidate, s->reroll);
        }
    }
}

/* A fault often needs one long axis and does not mind which, or needs only a product of two. */
static void gather_dims(shrinking *s) {
    for (int kept = 0; kept < ts_op_dim_count(s->op); kept++) {
        ts_fuzz_case candidate = *s->best;
        int64_t dims[TS_MAX_DIMS];
        memcpy(dims, candidate.recipe.spec.dims, sizeof dims);
        int64_t longest = 1;
        for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
            longest = ts_max(longest, dims[dim]);
            if (dims[dim] > 1) {
                ts_space_set_dim(s->suite, dims, dim, 1);
            }
        }
        ts_space_set_dim(s->suite, dims, kept, longest);
        ts_fuzz_case_resize(&candidate, dims);
        if (ts_fuzz_case_elements(&candidate) < ts_fuzz_case_elements(s->best)) {
            try_any(s, &candidate, s->reroll);
        }
    }
}

static void shorten_dims(shrinking *s) {
    try_least_shapes(s);
    gather_dims(s);
    /* The shortest first: each goes to 1 in a step, and makes the long one cheaper to bisect. */
    for (unsigned done = 0; done + 1 < 1U << ts_op_dim_count(s->op);) {
        const int64_t *dims = s->best->recipe.spec.dims;
        int next = -1;
        for (int dim = 0; dim < ts_op_dim_count(s->op); dim++) {
            next = !(done >> dim & 1) && (next < 0 || dims[dim] < dims[next]) ? dim : next;
        }
        done |= 1U << ts_max(next, 0);
        shorten_dim(s, (int)ts_max(next, 0));
    }
}

static bool try_fill(shrinking *s, int input, ts_fill fill) {
    ts_fuzz_case candidate = *s->best;
    ts_error ignored;
    fill = ts_fill_for(s->op, input, fill);
    if (ts_fill_equal(&fill, &candidate.recipe.fills[input]) || !ts_fill_check(&fill, &ignored)) {
        return false;
    }
    ts_fuzz_case_refill(&candidate, input, &fill);
    return try_any(s, &candidate, TS_OTHER_SEEDS);
}

static double nearest_power(double value) {
    return value == 0 || !isfinite(value) ? value : copysign(exp2(round(log2(fabs(value)))), value);
}

/* Takes away one peculiarity of a fill at a time. */
static void pare_fill(shrinking *s, int input) {
    const ts_fill *own = &s->best->recipe.fills[input];
    try_fill(s, input, (ts_fill){own->dist, own->a, own->b});
    try_fill(s, input, (ts_fill){TS_CONSTANT, .where = own->where, .special = own->special});
    try_fill(s, input,
             (ts_fill){own->dist, own->a, own->b, .where = own->where, .special = own->special});
    if (own->dist != TS_CONSTANT) {
        try_fill(s, input,
                 (ts_fill){TS_CONSTANT, own->a, .where = own->where, .special = own->special});
    }
    ts_fill round = *own;
    round.a = nearest_power(own->a);
    round.b = nearest_power(own->b);
    round.special = nearest_power(own->special);
    try_fill(s, input, round);
}

static void simplify_values(shrinking *s) {
    static const ts_fill simple[] = {
        {TS_CONSTANT, 1}, {TS_INTEGERS, 0, 3}, {TS_INTEGERS, -9, 9}, {TS_NORMAL, 0, 1}};
    ts_problem problem;
    ts_problem_shape(&problem, &s->best->recipe.spec);
    for (int i = 0; i < ts_op_input_count(s->op); i++) {
        bool is_simple = !problem.inputs[i].present || !ts_space_is_free(s->suite, i) ||
                         (s->op->is_made && (s->best->recipe.fills[i].dist == TS_DERIVED ||
                                             try_fill(s, i, ts_fill_usual(TS_DERIVED))));
        for (int j = 0; !is_simple && j < TS_COUNT(simple); j++) {
            ts_fill fill = ts_fill_for(s->op, i, simple[j]);
            is_simple = ts_fill_equal(&fill, &s->best->recipe.fills[i]) || try_fill(s, i, fill);
        }
        if (!is_simple) {
            pare_fill(s, i);
        }
    }
}

static void drop_pins(shrinking *s) {
    for (int i = s->best->pin_count - 1; i >= 0; i--) {
        ts_fuzz_case candidate = *s->best;
        candidate.pins[i] = candidate.pins[--candidate.pin_count];
        try_exactly(s, &candidate);
    }
}

static bool try_cut(shrinking *s, int dim, int64_t first, int64_t length) {
    ts_fuzz_case candidate = *s->best;
    int64_t dims[TS_MAX_DIMS];
    memcpy(dims, candidate.recipe.spec.dims, sizeof dims);
    if (!ts_space_set_dim(s->suite, dims, dim, length)) {
        return false;
    }
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        if (dims[i] != candidate.recipe.spec.dims[i]) {
            ts_fuzz_case_cut(&candidate, i, first, length);
        }
    }
    return try_exactly(s, &candidate);
}

/* For a failure that lives in a few values, which any other shape would draw afresh. */
static void cut_dims(shrinking *s) {
    for (int dim = 0; dim < ts_op_dim_count(s->op); dim++) {
        const int64_t *length = &s->best->recipe.spec.dims[dim];
        for (int64_t drop = *length / 2; drop > *length / BISECTION_SHARE && drop > 0;) {
            bool cut = try_cut(s, dim, 0, *length - drop) || try_cut(s, dim, drop, *length - drop);
            drop = cut ? *length / 2 : drop / 2;
        }
    }
}

/* Cutting costs the case its text, so it must at least halve it. */
static void cut_if_worthwhile(shrinking *s) {
    ts_fuzz_case before = *s->best;
    ts_buffer *seen = s->predicate->seen;
    s->predicate->seen = NULL;
    cut_dims(s);
    s->predicate->seen = seen;
    bool pays = !ts_fuzz_case_is_plain(&before) ||
                2 * ts_fuzz_case_elements(s->best) <= ts_fuzz_case_elements(&before);
    if (!s->best->is_cut || !pays || !ts_fails_once(s->predicate, s->best)) {
        *s->best = before;
    }
}

static void round_element(shrinking *s, int input, const ts_tensor *tensor, int64_t index) {
    ts_support support;
    double old = ts_tensor_get(tensor, index);
    double roundings[] = {0, 1, round(old), nearest_power(old), round(old * 4) / 4};
    for (int i = 0; i < TS_COUNT(roundings) && roundings[i] != old; i++) {
        ts_fuzz_case candidate = *s->best;
        if (ts_space_support(s->suite, &candidate.recipe, input, &support) &&
            ts_support_takes(&support, tensor->dtype, &roundings[i]) &&
            ts_fuzz_case_pin(&candidate, input, index, roundings[i]) &&
            try_exactly(s, &candidate)) {
            return;
        }
    }
}

static void round_elements(shrinking *s) {
    ts_arena arena = {0};
    ts_instance instance;
    ts_error ignored;
    bool small = ts_fuzz_case_elements(s->best) <= MOST_ELEMENTS_TO_ROUND &&
                 ts_fuzz_case_make(s->best, &arena, &instance, &ignored);
    for (int i = 0; small && i < TS_MAX_INPUTS; i++) {
        const ts_tensor *tensor = &instance.problem.inputs[i];
        for (int64_t index = 0; tensor->present && index < ts_tensor_count(tensor); index++) {
            round_element(s, i, tensor, index);
        }
    }
    ts_arena_free(&arena);
}

static void stop_sampling(shrinking *s) {
    ts_fuzz_case candidate = *s->best;
    candidate.recipe.sample = 0;
    if (s->best->recipe.sample > 0) {
        try_exactly(s, &candidate);
    }
}

static void shorten_seed(shrinking *s) {
    for (uint64_t seed = 0; seed < 4 && s->best->recipe.seed >= SHORT_SEED; seed++) {
        ts_fuzz_case candidate = *s->best;
        candidate.recipe.seed = seed;
        try_exactly(s, &candidate);
    }
}

static void repeat_passes(shrinking *s, bool with_values) {
    for (int pass = 0, before = -1; pass < MOST_PASSES && s->steps != before; pass++) {
        before = s->steps;
        drop_pins(s);
        simplify_layouts(s);
        shorten_dims(s);
        stop_sampling(s);
        simplify_options(s);
        simplify_setting(s);
        drop_operands(s);
        simplify_dtypes(s);
        if (with_values) {
            simplify_values(s);
        }
    }
}

void ts_shrink(ts_predicate *predicate, ts_reroll reroll, ts_fuzz_case *fuzz_case) {
    shrinking s = {predicate, predicate->suite, predicate->kernel_set->op, reroll, fuzz_case};
    /* Values come last: plain ones often need a longer axis to show the same fault. */
    repeat_passes(&s, false);
    simplify_values(&s);
    s.reroll = TS_OTHER_SEEDS;
    repeat_passes(&s, true);
    /* Only the user's function knows how its tensors' axes go together. */
    if (!s.op->is_made) {
        cut_if_worthwhile(&s);
    }
    if (ts_fuzz_case_is_plain(fuzz_case)) {
        shorten_seed(&s);
    } else {
        round_elements(&s);
    }
}
