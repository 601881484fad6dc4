#include "fuzz/specimen.h"

#include "sweep/case/make.h"

#include <math.h>
#include <stdio.h>

/* Drawing a case, sending it and judging it cost about as much as this many elements. */
static const double WORK_OF_A_CALL = 400;

/* A scale's axis is shorter than the dim that it follows, so the cut's start shrinks with it. */
static int64_t scale_in_whole(const ts_specimen *specimen, int input, int64_t index) {
    ts_outline outline = specimen->recipe.outline;
    ts_problem part, whole;
    ts_problem_shape(&part, &outline);
    memcpy(outline.dims, specimen->whole, sizeof outline.dims);
    ts_problem_shape(&whole, &outline);
    const ts_tensor *cut = &part.inputs[input];
    const ts_tensor *uncut = &whole.inputs[input];
    int64_t place = 0;
    for (int axis = 0; axis < cut->rank; axis++) {
        int dim = __builtin_ctz(outline.op->inputs[input].axes[axis]);
        int64_t start = specimen->start[dim] * uncut->shape[axis] / ts_max(outline.dims[dim], 1);
        int64_t at = start + index / cut->strides[axis] % cut->shape[axis];
        place += ts_min(at, uncut->shape[axis] - 1) * uncut->strides[axis];
    }
    return place;
}

/* An input's index, as it was before cutting. Each axis is a product of dims, the last fastest. */
static int64_t index_in_whole(const ts_specimen *specimen, const ts_problem *problem, int input,
                              int64_t index) {
    const ts_outline *outline = &specimen->recipe.outline;
    /* An option may have made a single number of it, whatever its axes say. */
    if (!specimen->is_cut || problem->inputs[input].rank == 0) {
        return index;
    }
    if (outline->op->inputs[input].role == TS_SCALE) {
        return scale_in_whole(specimen, input, index);
    }
    int64_t place = 0;
    int64_t stride = 1;
    for (int axis = TS_MAX_RANK - 1; axis >= outline->missing_axes[input]; axis--) {
        bool is_unit = outline->unit_axes[input] >> axis & 1;
        unsigned dims = is_unit ? 0 : outline->op->inputs[input].axes[axis];
        for (int own = TS_MAX_DIMS - 1; own >= 0; own--) {
            int dim = ts_dim_source(outline->op, outline->dims, own);
            if ((dims >> own & 1) && outline->dims[dim] > 0) {
                place += (specimen->start[dim] + index % outline->dims[dim]) * stride;
                index /= outline->dims[dim];
                stride *= specimen->whole[dim];
            }
        }
    }
    return place;
}

static void apply_pins(const ts_specimen *specimen, const ts_problem *problem) {
    for (int i = 0; i < specimen->pin_count; i++) {
        const ts_pin *pin = &specimen->pins[i];
        const ts_tensor *input = &problem->inputs[pin->input];
        if (input->present && pin->index < ts_tensor_count(input)) {
            ts_store(input->dtype, input->data, pin->index, pin->value);
        }
    }
}

static bool cut_inputs(const ts_specimen *specimen, const ts_problem *problem, ts_arena *arena,
                       ts_error *error) {
    ts_mark mark = ts_arena_mark(arena);
    ts_case recipe = specimen->recipe;
    memcpy(recipe.outline.dims, specimen->whole, sizeof specimen->whole);
    ts_instance whole;
    if (!ts_case_make(&recipe, arena, &whole, error)) {
        return false;
    }
    apply_pins(specimen, &whole.problem);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *to = &problem->inputs[i];
        int64_t count = to->present ? ts_tensor_count(to) : 0;
        for (int64_t index = 0; index < count; index++) {
            double value = ts_load(to->dtype, whole.problem.inputs[i].data,
                                   index_in_whole(specimen, problem, i, index));
            ts_store(to->dtype, to->data, index, value);
        }
    }
    ts_arena_rewind(arena, mark);
    return true;
}

bool ts_specimen_make(const ts_specimen *specimen, ts_arena *arena, ts_instance *instance,
                      ts_error *error) {
    const ts_case *recipe = &specimen->recipe;
    const ts_op *op = recipe->outline.op;
    ts_problem *problem = &instance->problem;
    if (!ts_case_make(recipe, arena, instance, error)) {
        return false;
    }
    if (ts_specimen_is_plain(specimen)) {
        return true;
    }
    if (!specimen->is_cut) {
        apply_pins(specimen, problem);
    } else if (!cut_inputs(specimen, problem, arena, error)) {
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

const char *ts_specimen_text(const ts_specimen *specimen, ts_arena *arena) {
    return ts_specimen_is_plain(specimen) ? ts_case_text(&specimen->recipe, arena) : NULL;
}

bool ts_specimen_pin(ts_specimen *specimen, int input, int64_t index, double value) {
    ts_problem problem;
    ts_problem_shape(&problem, &specimen->recipe.outline);
    ts_pin pin = {input, index_in_whole(specimen, &problem, input, index), value};
    int slot = 0;
    while (slot < specimen->pin_count &&
           (specimen->pins[slot].input != input || specimen->pins[slot].index != pin.index)) {
        slot++;
    }
    if (slot == TS_MAX_PINS) {
        return false;
    }
    specimen->pins[slot] = pin;
    specimen->pin_count += slot == specimen->pin_count;
    return true;
}

void ts_specimen_refill(ts_specimen *specimen, int input, const ts_fill *fill) {
    int kept = 0;
    for (int i = 0; i < specimen->pin_count; i++) {
        if (specimen->pins[i].input != input) {
            specimen->pins[kept++] = specimen->pins[i];
        }
    }
    specimen->pin_count = kept;
    specimen->recipe.fills[input] = *fill;
}

ts_specimen ts_specimen_under(const ts_specimen *specimen, const char *setting) {
    ts_specimen copy = *specimen;
    snprintf(copy.recipe.setting.text, sizeof copy.recipe.setting.text, "%s", setting);
    return copy;
}

void ts_specimen_densify(ts_specimen *specimen, int input, bool may_pin) {
    ts_layout *layout = &specimen->recipe.layouts[input];
    ts_arena arena = {0};
    ts_instance instance;
    ts_error ignored;
    const ts_tensor *tensor = &instance.problem.inputs[input];
    bool repeats = layout->kind == TS_BROADCAST &&
                   specimen->recipe.fills[input].dist != TS_DERIVED &&
                   ts_specimen_make(specimen, &arena, &instance, &ignored) && tensor->present;
    int64_t count = repeats ? ts_tensor_count(tensor) : 0;
    if (may_pin && count <= TS_MAX_PINS - specimen->pin_count) {
        for (int64_t i = 0; i < count; i++) {
            ts_specimen_pin(specimen, input, i, ts_tensor_get(tensor, i));
        }
    } else if (count > 0) {
        ts_fill constant = {TS_CONSTANT, ts_tensor_get(tensor, 0)};
        ts_specimen_refill(specimen, input, &constant);
    }
    *layout = (ts_layout){TS_DENSE, 0, layout->offset};
    ts_arena_free(&arena);
}

void ts_specimen_resize(ts_specimen *specimen, const int64_t *dims) {
    memmove(specimen->recipe.outline.dims, dims, sizeof specimen->whole);
    specimen->is_cut = false;
    specimen->pin_count = 0;
}

void ts_specimen_cut(ts_specimen *specimen, int dim, int64_t first, int64_t length) {
    if (!specimen->is_cut) {
        specimen->is_cut = true;
        memcpy(specimen->whole, specimen->recipe.outline.dims, sizeof specimen->whole);
        memset(specimen->start, 0, sizeof specimen->start);
    }
    specimen->start[dim] += first;
    specimen->recipe.outline.dims[dim] = length;
}

int64_t ts_specimen_elements(const ts_specimen *specimen) {
    ts_instance instance;
    instance.sample = NULL;
    ts_problem_shape(&instance.problem, &specimen->recipe.outline);
    return ts_instance_elements(&instance);
}

double ts_case_work(const ts_case *recipe) {
    return WORK_OF_A_CALL + ts_outline_work(&recipe->outline);
}

bool ts_case_sets_option(const ts_case *recipe, int option) {
    const ts_option_spec *declared = &recipe->outline.op->options[option];
    double value = recipe->outline.options[option];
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

bool ts_specimen_has_nonfinite(const ts_specimen *specimen, int input) {
    const ts_fill *fill = &specimen->recipe.fills[input];
    bool has = !isfinite(fill->a) || (fill->where != TS_NOWHERE && !isfinite(fill->special));
    for (int i = 0; i < specimen->pin_count; i++) {
        has = has || (specimen->pins[i].input == input && !isfinite(specimen->pins[i].value));
    }
    return has;
}

bool ts_same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

bool ts_fill_equal(const ts_fill *a, const ts_fill *b) {
    return a->dist == b->dist && ts_same_number(a->a, b->a) && ts_same_number(a->b, b->b) &&
           a->sign == b->sign && a->row_spread == b->row_spread && a->order == b->order &&
           a->where == b->where &&
           (a->where == TS_NOWHERE || ts_same_number(a->special, b->special));
}
