#include "fuzz/search/candidate.h"

#include "cases/make/make.h"
#include "core/scalar.h"

#include <math.h>
#include <stdio.h>

/* Drawing a case, sending it and judging it cost about as much as this many elements. */
static const double WORK_OF_A_CALL = 400;

/* A scale's axis is shorter than the dim that it follows, so the cut's start shrinks with it. */
static int64_t scale_in_whole(const ts_fuzz_case *fuzz_case, int input, int64_t index) {
    ts_problem_spec spec = fuzz_case->recipe.spec;
    ts_problem part, whole;
    ts_problem_shape(&part, &spec);
    memcpy(spec.dims, fuzz_case->whole, sizeof spec.dims);
    ts_problem_shape(&whole, &spec);
    const ts_tensor *cut = &part.inputs[input];
    const ts_tensor *uncut = &whole.inputs[input];
    int64_t place = 0;
    for (int axis = 0; axis < cut->rank; axis++) {
        int dim = __builtin_ctz(spec.op->inputs[input].axes[axis]);
        int64_t start = fuzz_case->start[dim] * uncut->shape[axis] / ts_max(spec.dims[dim], 1);
        int64_t at = start + index / cut->strides[axis] % cut->shape[axis];
        place += ts_min(at, uncut->shape[axis] - 1) * uncut->strides[axis];
    }
    return place;
}

/* An input's index, as it was before cutting. Each axis is a product of dims, the last fastest. */
static int64_t index_in_whole(const ts_fuzz_case *fuzz_case, const ts_problem *problem, int input,
                              int64_t index) {
    const ts_problem_spec *spec = &fuzz_case->recipe.spec;
    /* An option may have made a single number of it, whatever its axes say. */
    if (!fuzz_case->is_cut || problem->inputs[input].rank == 0) {
        return index;
    }
    if (spec->op->inputs[input].role == TS_SCALE) {
        return scale_in_whole(fuzz_case, input, index);
    }
    int64_t place = 0;
    int64_t stride = 1;
    for (int axis = TS_MAX_RANK - 1; axis >= spec->missing_axes[input]; axis--) {
        bool is_unit = spec->unit_axes[input] >> axis & 1;
        unsigned dims = is_unit ? 0 : spec->op->inputs[input].axes[axis];
        for (int own = TS_MAX_DIMS - 1; own >= 0; own--) {
            int dim = ts_dim_source(spec->op, spec->dims, own);
            if ((dims >> own & 1) && spec->dims[dim] > 0) {
                place += (fuzz_case->start[dim] + index % spec->dims[dim]) * stride;
                index /= spec->dims[dim];
                stride *= fuzz_case->whole[dim];
            }
        }
    }
    return place;
}

static void apply_pins(const ts_fuzz_case *fuzz_case, const ts_problem *problem) {
    for (int i = 0; i < fuzz_case->pin_count; i++) {
        const ts_pin *pin = &fuzz_case->pins[i];
        const ts_tensor *input = &problem->inputs[pin->input];
        if (input->present && pin->index < ts_tensor_count(input)) {
            ts_store(input->dtype, input->data, pin->index, pin->value);
        }
    }
}

static bool cut_inputs(const ts_fuzz_case *fuzz_case, const ts_problem *problem, ts_arena *arena,
                       ts_error *error) {
    ts_mark mark = ts_arena_mark(arena);
    ts_case recipe = fuzz_case->recipe;
    memcpy(recipe.spec.dims, fuzz_case->whole, sizeof fuzz_case->whole);
    ts_instance whole;
    if (!ts_case_make(&recipe, arena, &whole, error)) {
        return false;
    }
    apply_pins(fuzz_case, &whole.problem);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *to = &problem->inputs[i];
        int64_t count = to->present ? ts_tensor_count(to) : 0;
        for (int64_t index = 0; index < count; index++) {
            double value = ts_load(to->dtype, whole.problem.inputs[i].data,
                                   index_in_whole(fuzz_case, problem, i, index));
            ts_store(to->dtype, to->data, index, value);
        }
    }
    ts_arena_rewind(arena, mark);
    return true;
}

bool ts_fuzz_case_make(const ts_fuzz_case *fuzz_case, ts_arena *arena, ts_instance *instance,
                       ts_error *error) {
    const ts_case *recipe = &fuzz_case->recipe;
    const ts_op *op = recipe->spec.op;
    ts_problem *problem = &instance->problem;
    if (!ts_case_make(recipe, arena, instance, error)) {
        return false;
    }
    if (ts_fuzz_case_is_plain(fuzz_case)) {
        return true;
    }
    if (!fuzz_case->is_cut) {
        apply_pins(fuzz_case, problem);
    } else if (!cut_inputs(fuzz_case, problem, arena, error)) {
        return false;
    }
    unsigned derived = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (problem->inputs[i].present) {
            ts_repeat_broadcast_axes(&problem->inputs[i], &instance->inputs[i], arena);
            problem->unquantised[i] = NULL; /* pins and cuts change the quantised values */
            ts_role role = op->inputs[i].role;
            bool is_saved =
                recipe->fills[i].dist == TS_DERIVED && role != TS_TARGET && role != TS_SCALE;
            derived |= (unsigned)is_saved << i;
        }
    }
    if (derived) {
        ts_problem_derive(problem, derived, recipe->seed, arena);
    }
    return !op->check || op->check(problem, error);
}

const char *ts_fuzz_case_text(const ts_fuzz_case *fuzz_case, ts_arena *arena) {
    return ts_fuzz_case_is_plain(fuzz_case) ? ts_case_text(&fuzz_case->recipe, arena) : NULL;
}

bool ts_fuzz_case_pin(ts_fuzz_case *fuzz_case, int input, int64_t index, double value) {
    ts_problem problem;
    ts_problem_shape(&problem, &fuzz_case->recipe.spec);
    ts_pin pin = {input, index_in_whole(fuzz_case, &problem, input, index), value};
    int slot = 0;
    while (slot < fuzz_case->pin_count &&
           (fuzz_case->pins[slot].input != input || fuzz_case->pins[slot].index != pin.index)) {
        slot++;
    }
    if (slot == TS_MAX_PINS) {
        return false;
    }
    fuzz_case->pins[slot] = pin;
    fuzz_case->pin_count += slot == fuzz_case->pin_count;
    return true;
}

void ts_fuzz_case_refill(ts_fuzz_case *fuzz_case, int input, const ts_fill *fill) {
    int kept = 0;
    for (int i = 0; i < fuzz_case->pin_count; i++) {
        if (fuzz_case->pins[i].input != input) {
            fuzz_case->pins[kept++] = fuzz_case->pins[i];
        }
    }
    fuzz_case->pin_count = kept;
    fuzz_case->recipe.fills[input] = *fill;
}

ts_fuzz_case ts_fuzz_case_under(const ts_fuzz_case *fuzz_case, const char *setting) {
    ts_fuzz_case copy = *fuzz_case;
    snprintf(copy.recipe.setting.text, sizeof copy.recipe.setting.text, "%s", setting);
    return copy;
}

void ts_fuzz_case_densify(ts_fuzz_case *fuzz_case, int input, bool may_pin) {
    ts_layout *layout = &fuzz_case->recipe.layouts[input];
    ts_arena arena = {0};
    ts_instance instance;
    ts_error ignored;
    const ts_tensor *tensor = &instance.problem.inputs[input];
    bool repeats = layout->kind == TS_BROADCAST &&
                   fuzz_case->recipe.fills[input].dist != TS_DERIVED &&
                   ts_fuzz_case_make(fuzz_case, &arena, &instance, &ignored) && tensor->present;
    int64_t count = repeats ? ts_tensor_count(tensor) : 0;
    if (may_pin && count <= TS_MAX_PINS - fuzz_case->pin_count) {
        for (int64_t i = 0; i < count; i++) {
            ts_fuzz_case_pin(fuzz_case, input, i, ts_tensor_get(tensor, i));
        }
    } else if (count > 0) {
        ts_fill constant = {TS_CONSTANT, ts_tensor_get(tensor, 0)};
        ts_fuzz_case_refill(fuzz_case, input, &constant);
    }
    *layout = (ts_layout){TS_DENSE, 0, layout->offset};
    ts_arena_free(&arena);
}

void ts_fuzz_case_resize(ts_fuzz_case *fuzz_case, const int64_t *dims) {
    memmove(fuzz_case->recipe.spec.dims, dims, sizeof fuzz_case->whole);
    fuzz_case->is_cut = false;
    fuzz_case->pin_count = 0;
}

void ts_fuzz_case_cut(ts_fuzz_case *fuzz_case, int dim, int64_t first, int64_t length) {
    if (!fuzz_case->is_cut) {
        fuzz_case->is_cut = true;
        memcpy(fuzz_case->whole, fuzz_case->recipe.spec.dims, sizeof fuzz_case->whole);
        memset(fuzz_case->start, 0, sizeof fuzz_case->start);
    }
    fuzz_case->start[dim] += first;
    fuzz_case->recipe.spec.dims[dim] = length;
}

int64_t ts_fuzz_case_elements(const ts_fuzz_case *fuzz_case) {
    ts_instance instance;
    instance.sample = NULL;
    ts_problem_shape(&instance.problem, &fuzz_case->recipe.spec);
    return ts_instance_elements(&instance);
}

double ts_case_work(const ts_case *recipe) {
    return WORK_OF_A_CALL + ts_problem_spec_work(&recipe->spec);
}

bool ts_case_sets_option(const ts_case *recipe, int option) {
    const ts_option_spec *declared = &recipe->spec.op->options[option];
    double value = recipe->spec.options[option];
    return declared->name && !ts_same_number(value, declared->usual);
}

bool ts_case_is_strided(const ts_case *recipe, const ts_problem *problem, int input) {
    const ts_tensor *tensor = &problem->inputs[input];
    if (!tensor->present || recipe->layouts[input].kind == TS_DENSE) {
        return false;
    }
    if (recipe->layouts[input].kind == TS_AS_CAPTURED) {
        return true;
    }
    ts_placement placement;
    ts_layout_place(&recipe->layouts[input], tensor, &placement);
    return memcmp(placement.strides, tensor->strides, (size_t)tensor->rank * sizeof(int64_t)) != 0;
}

bool ts_fuzz_case_has_nonfinite(const ts_fuzz_case *fuzz_case, int input) {
    const ts_fill *fill = &fuzz_case->recipe.fills[input];
    bool has = !isfinite(fill->a) || (fill->where != TS_NOWHERE && !isfinite(fill->special));
    for (int i = 0; i < fuzz_case->pin_count; i++) {
        has = has || (fuzz_case->pins[i].input == input && !isfinite(fuzz_case->pins[i].value));
    }
    return has;
}

bool ts_fill_equal(const ts_fill *a, const ts_fill *b) {
    return a->dist == b->dist && ts_same_number(a->a, b->a) && ts_same_number(a->b, b->b) &&
           a->sign == b->sign && a->row_spread == b->row_spread && a->order == b->order &&
           a->where == b->where &&
           (a->where == TS_NOWHERE || ts_same_number(a->special, b->special));
}
