/* Finds the conditions of bucket.h, and puts them in words. */
#include "fuzz/search/bucket.h"

#include "runner/pool/optional_features.h"

#include <inttypes.h>
#include <math.h>

enum {
    LONG_DIM = 64 /* below which no offset is large enough for its size to matter */
};

/* The work that goes to other seeds, before a failure is put down to its very values. */
static const double SEEDS_WORK = 80000;

typedef struct asking {
    ts_predicate *predicate;
    const ts_fuzz_case *fuzz_case;
    ts_problem problem;
    ts_conditions needs;
} asking;

/* Whether the change ends the failure, whatever the seed. Not so if the suite forbids it, or if the
 * kernel declines it. */
static bool cures(asking *a, ts_fuzz_case changed) {
    int64_t answers = a->predicate->answers;
    return !ts_still_fails_any(a->predicate, &changed, TS_OTHER_SEEDS) &&
           a->predicate->answers > answers && !ts_predicate_is_spent(a->predicate);
}

static bool length_cures(asking *a, ts_fuzz_case changed, int dim, int64_t length) {
    int64_t dims[TS_MAX_DIMS];
    memcpy(dims, changed.recipe.spec.dims, sizeof dims);
    if (!ts_space_set_dim(a->predicate->suite, dims, dim, length)) {
        return false;
    }
    ts_fuzz_case_resize(&changed, dims);
    return cures(a, changed);
}

/* Gaps also make a tensor span more memory. A dense one of that span tells which matters. */
static bool needs_only_span(asking *a, const ts_fuzz_case *dense, int input) {
    const ts_tensor *tensor = &a->problem.inputs[input];
    ts_placement placement;
    ts_layout_place(&a->fuzz_case->recipe.layouts[input], tensor, &placement);
    ts_tensor placed = ts_placed(tensor, &placement);
    int64_t times = ts_tensor_span(&placed) / ts_max(ts_tensor_count(tensor), 1) + 1;
    ts_fuzz_case longer = *dense;
    int64_t *dims = longer.recipe.spec.dims;
    int longest = 0;
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        longest = dims[dim] > dims[longest] ? dim : longest;
    }
    return ts_fuzz_case_is_plain(dense) && dims[longest] > LONG_DIM &&
           ts_space_set_dim(a->predicate->suite, dims, longest, dims[longest] * times) &&
           ts_still_fails(a->predicate, &longer);
}

/* A kernel that ignores strides fails on any of them. One that is right when the elements merely
 * have gaps between them has a fault of its own in its path for this layout. */
static void ask_kind_of_layout(asking *a, int input) {
    ts_fuzz_case changed = *a->fuzz_case;
    ts_layout *layout = &changed.recipe.layouts[input];
    bool is_permuted = ts_layout_permutes(layout);
    if (is_permuted || layout->kind == TS_BROADCAST) {
        ts_fuzz_case_densify(&changed, input, true);
        *layout = (ts_layout){TS_STEPPED, 2, layout->offset};
        unsigned *need = is_permuted ? &a->needs.permuted : &a->needs.broadcast;
        a->predicate->is_lenient = true; /* the gaps hold NaN, so the same fault looks different */
        *need |= (unsigned)cures(a, changed) << input;
        a->predicate->is_lenient = false;
    }
}

static void ask_layout(asking *a, int input) {
    ts_fuzz_case changed = *a->fuzz_case;
    ts_layout *layout = &changed.recipe.layouts[input];
    if (layout->offset > 0) {
        layout->offset = 0;
        a->needs.misaligned |= (unsigned)cures(a, changed) << input;
    }
    if (ts_case_is_strided(&a->fuzz_case->recipe, &a->problem, input)) {
        changed = *a->fuzz_case;
        ts_fuzz_case_densify(&changed, input, true);
        bool needed = cures(a, changed) && !needs_only_span(a, &changed, input);
        a->needs.strided |= (unsigned)needed << input;
        if (needed) {
            ask_kind_of_layout(a, input);
        }
    }
}

static void ask_values(asking *a, int input) {
    ts_fuzz_case changed = *a->fuzz_case;
    ts_dist dist = a->problem.op->is_made ? TS_DERIVED : TS_NORMAL;
    ts_fill usual = ts_fill_for(a->problem.op, input, ts_fill_usual(dist));
    bool is_usual = ts_fill_equal(&usual, &changed.recipe.fills[input]);
    ts_fuzz_case_refill(&changed, input, &usual);
    /* A NaN often only marks an element that is mishandled whatever its value. */
    bool nonfinite = ts_fuzz_case_has_nonfinite(a->fuzz_case, input);
    a->predicate->is_lenient = nonfinite;
    if (!is_usual && ts_space_is_free(a->predicate->suite, input) && cures(a, changed)) {
        *(nonfinite ? &a->needs.nonfinite : &a->needs.unusual) |= 1U << input;
    }
    a->predicate->is_lenient = false;
}

static void ask_input(asking *a, int input) {
    ts_fuzz_case changed = *a->fuzz_case;
    bool is_there = a->problem.inputs[input].present;
    changed.recipe.spec.absent ^= 1U << input;
    ts_problem other;
    ts_problem_shape(&other, &changed.recipe.spec);
    if ((bool)other.inputs[input].present != is_there && cures(a, changed)) {
        *(is_there ? &a->needs.present : &a->needs.absent) |= 1U << input;
    }
    if (is_there) {
        ask_layout(a, input);
        ask_values(a, input);
    }
}

static void ask_dtypes(asking *a) {
    const ts_problem_spec *spec = &a->fuzz_case->recipe.spec;
    ts_fuzz_case alike = *a->fuzz_case;
    bool mixed = false;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        mixed = mixed || (spec->input_dtypes[i] != TS_DEFAULT_DTYPE &&
                          a->problem.inputs[i].dtype != spec->dtype);
        alike.recipe.spec.input_dtypes[i] = TS_DEFAULT_DTYPE;
    }
    a->needs.mixed_dtypes = mixed && cures(a, alike);
    for (ts_dtype dtype = 0; ts_formats[dtype].is_float; dtype++) {
        ts_fuzz_case changed = *a->fuzz_case;
        changed.recipe.spec.dtype = dtype;
        a->needs.spared_dtypes |= (unsigned)(dtype != spec->dtype && cures(a, changed)) << dtype;
    }
}

/* Where two dims must differ, a length that makes them equal says nothing about its size. */
static bool size_cures(asking *a, int dim, int64_t length) {
    ts_problem_spec spec = a->fuzz_case->recipe.spec;
    spec.dims[dim] = length;
    ts_problem problem;
    ts_problem_shape(&problem, &spec);
    return !(a->needs.parted & ~ts_parted_dims(&problem)) &&
           length_cures(a, *a->fuzz_case, dim, length);
}

/* Either of the two dims is made equal to the other, since a fault may need only one to be long. */
static bool needs_parted(asking *a, int dim) {
    const ts_op *op = a->problem.op;
    int followed = ts_name_find(TS_ALL_NAMES(op->dims), op->dims[dim].follows);
    int64_t dims[TS_MAX_DIMS];
    memcpy(dims, a->fuzz_case->recipe.spec.dims, sizeof dims);
    int64_t own = dims[dim];
    return length_cures(a, *a->fuzz_case, dim, dims[followed]) &&
           (!ts_space_set_dim(a->predicate->suite, dims, followed, own) ||
            length_cures(a, *a->fuzz_case, followed, own));
}

static void ask_dim(asking *a, int dim) {
    int64_t length = a->fuzz_case->recipe.spec.dims[dim];
    int64_t shorter[] = {length - 1, length - length / 8, length / 2};
    for (int i = 0; length > 1 && i < TS_COUNT(shorter) && a->needs.over[dim] == 0; i++) {
        if (shorter[i] < length && size_cures(a, dim, shorter[i])) {
            a->needs.over[dim] = shorter[i];
        }
    }
    if (a->needs.over[dim] == length - 1 && size_cures(a, dim, length + 1) &&
        size_cures(a, dim, 2 * length) && size_cures(a, dim, 2 * length + 1)) {
        a->needs.only[dim] = length;
    }
}

/* A value is needed if some setting without it passes, and none without it fails. */
static void ask_setting(asking *a) {
    const ts_suite *suite = a->predicate->suite;
    const char *own = a->fuzz_case->recipe.setting.text;
    ts_setting in_every_failure = a->fuzz_case->recipe.setting;
    ts_setting in_every_pass = a->fuzz_case->recipe.setting;
    for (int i = 0; i < suite->settings.count && in_every_failure.text[0]; i++) {
        const char *other = suite->settings.items[i];
        if (!ts_space_setting_is_near(suite, own, other)) {
            continue;
        }
        ts_fuzz_case changed = ts_fuzz_case_under(a->fuzz_case, other);
        int64_t answers = a->predicate->answers;
        if (ts_still_fails_any(a->predicate, &changed, TS_OTHER_SEEDS)) {
            in_every_failure = ts_setting_shared(in_every_failure.text, other);
        } else if (a->predicate->answers > answers) {
            in_every_pass = ts_setting_shared(in_every_pass.text, other);
        }
    }
    ts_param_text param, unused;
    ts_error cannot_fail;
    const char *at = ts_predicate_is_spent(a->predicate) ? "" : in_every_failure.text;
    while (ts_setting_next(&at, &param)) {
        if (!ts_setting_find(in_every_pass.text, param.name, &unused)) {
            ts_setting_set(&a->needs.setting, param.name, param.value, &cannot_fail);
        }
    }
}

static bool needs_very_values(asking *a) {
    const ts_case *own = &a->fuzz_case->recipe;
    ts_fuzz_case changed = *a->fuzz_case;
    changed.pin_count = 0;
    changed.is_cut = false;
    double seeds = fmax(2, SEEDS_WORK / ts_case_work(&changed.recipe) / a->predicate->calls);
    for (int i = 1; i <= seeds; i++) {
        ts_space_reseed(a->predicate->suite, ~own->seed - (uint64_t)i, &changed);
        bool is_same_call = own->capture.hash && changed.recipe.capture.hash == own->capture.hash;
        if (!is_same_call && ts_still_fails(a->predicate, &changed)) {
            return false;
        }
    }
    return !ts_predicate_is_spent(a->predicate);
}

ts_conditions ts_conditions_find(ts_predicate *predicate, const ts_fuzz_case *fuzz_case) {
    asking a = {predicate, fuzz_case};
    const ts_op *op = predicate->kernel_set->op;
    ts_problem_shape(&a.problem, &fuzz_case->recipe.spec);
    a.needs.very_values = needs_very_values(&a);
    ask_setting(&a);
    for (int i = 0; i < ts_op_input_count(op); i++) {
        ask_input(&a, i);
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        ts_fuzz_case changed = *fuzz_case;
        changed.recipe.spec.options[i] = op->options[i].usual;
        bool needed = ts_case_sets_option(&fuzz_case->recipe, i) && cures(&a, changed);
        a.needs.options |= (unsigned)needed << i;
    }
    /* Another shape has other values, so it would seem to cure a fault of these very ones. */
    if (!a.needs.very_values) {
        for (unsigned dims = ts_parted_dims(&a.problem); dims; dims &= dims - 1) {
            int dim = __builtin_ctz(dims);
            a.needs.parted |= (unsigned)needs_parted(&a, dim) << dim;
        }
        for (int i = 0; i < ts_op_dim_count(op); i++) {
            ask_dim(&a, i);
        }
    }
    ask_dtypes(&a);
    return a.needs;
}

typedef struct listing {
    ts_buffer *text;
    int count;
} listing;

static ts_buffer *next_item(listing *list) {
    ts_buffer_print(list->text, "%s", list->count++ == 0 ? "only when " : ", and ");
    return list->text;
}

static void print_inputs(listing *list, const ts_op *op, unsigned inputs, const char *what) {
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (inputs >> i & 1) {
            ts_buffer_print(next_item(list), "%s %s", op->inputs[i].name, what);
        }
    }
}

static void print_dims(listing *list, const ts_op *op, const ts_conditions *needs) {
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        if (needs->parted >> i & 1) {
            ts_buffer_print(next_item(list), "%s differs from %s", op->dims[i].name,
                            op->dims[i].follows);
        }
        if (needs->only[i] > 0) {
            ts_buffer_print(next_item(list), "%s is %" PRId64, op->dims[i].name, needs->only[i]);
        } else if (needs->over[i] > 0) {
            ts_buffer_print(next_item(list), "%s is over %" PRId64, op->dims[i].name,
                            needs->over[i]);
        }
    }
}

/* An 8-bit format is too coarse to show most faults, so its silence alone says nothing. */
static void print_dtypes(listing *list, unsigned spared) {
    int shown = 0;
    for (ts_dtype dtype = 0; ts_formats[dtype].is_float; dtype++) {
        if ((spared >> dtype & 1) && ts_formats[dtype].size > 1) {
            ts_buffer_print(shown ? list->text : next_item(list), "%s%s",
                            shown ? " or " : "the dtype is not ", ts_formats[dtype].name);
            shown++;
        }
    }
}

void ts_conditions_print(const ts_conditions *needs, const ts_fuzz_case *fuzz_case,
                         ts_buffer *text) {
    const ts_case *recipe = &fuzz_case->recipe;
    const ts_op *op = recipe->spec.op;
    listing list = {text};
    ts_param_text param;
    for (const char *at = needs->setting.text; ts_setting_next(&at, &param);) {
        ts_buffer_print(next_item(&list), "%s is %s", param.name, param.value);
    }
    print_inputs(&list, op, needs->strided & ~(needs->permuted | needs->broadcast),
                 "is not contiguous");
    print_inputs(&list, op, needs->permuted, "is not contiguous but permuted");
    print_inputs(&list, op, needs->broadcast, "is not contiguous but broadcast");
    print_inputs(&list, op, needs->misaligned, "is not aligned");
    print_inputs(&list, op, needs->nonfinite, "holds a NaN or an infinity");
    print_inputs(&list, op, needs->present & ~(needs->strided | needs->nonfinite | needs->unusual),
                 "is given");
    print_inputs(&list, op, needs->absent, "is left out");
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        if (needs->options >> i & 1) {
            ts_buffer_print(next_item(&list), "%s is %s", op->options[i].name,
                            ts_option_show(&op->options[i], recipe->spec.options[i]).text);
        }
    }
    print_dims(&list, op, needs);
    for (int i = 0; !needs->very_values && i < TS_MAX_INPUTS; i++) {
        if (needs->unusual >> i & 1) {
            ts_buffer_print(next_item(&list), "%s is like ", op->inputs[i].name);
            ts_fill_print(&recipe->fills[i], text);
        }
    }
    if (needs->very_values) {
        ts_buffer_print(next_item(&list), "the inputs have particular values");
    }
    if (needs->mixed_dtypes) {
        ts_buffer_print(next_item(&list), "the operands' dtypes differ");
    }
    /* Another dtype rounds them to other values, so only a need for a narrow one is believed. */
    print_dtypes(&list, needs->spared_dtypes & (needs->very_values ? 1U << TS_F32 : ~0U));
}
