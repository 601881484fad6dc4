#include "cases/sample.h"

#include "core/random.h"

#include <stdlib.h>

/* Far from the streams of fills, of derived inputs and of settings. */
#define SAMPLE_STREAM 0x73616d706c65ULL

/* The indices that are chosen along one dim. */
typedef struct choice {
    int64_t count;
    const int64_t *items;
} choice;

typedef struct planning {
    const ts_problem_spec *spec;
    const ts_problem *whole;
    unsigned dims; /* those that are sampled */
    ts_buffer picks[TS_MAX_DIMS];
} planning;

static const ts_tensor *tensor_at(const ts_problem *problem, int operand) {
    return operand < TS_MAX_INPUTS ? &problem->inputs[operand]
                                   : &problem->outputs[operand - TS_MAX_INPUTS];
}

static unsigned present_dims(const ts_problem_spec *spec) {
    unsigned dims = 0;
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        dims |= spec->dims[dim] == TS_ABSENT ? 0 : TS_AXIS(dim);
    }
    return dims;
}

/* The dims whose product each of a tensor's axes is: none for an axis that a mask broadcasts. A
 * loss that an option has reduced to one number has no axes left. */
static void dims_of_axes(const ts_problem_spec *spec, const ts_problem *problem, int operand,
                         unsigned *axes) {
    const unsigned *declared = ts_operand_at(spec->op, operand)->axes;
    bool is_input = operand < TS_MAX_INPUTS;
    int rank = 0;
    memset(axes, 0, TS_MAX_RANK * sizeof *axes);
    for (int axis = is_input ? spec->missing_axes[operand] : 0; axis < TS_MAX_RANK; axis++) {
        unsigned dims = declared[axis] & present_dims(spec);
        if (dims && rank < tensor_at(problem, operand)->rank) {
            axes[rank++] = is_input && (spec->unit_axes[operand] >> axis & 1) ? 0 : dims;
        }
    }
}

static unsigned sampled_dims(const ts_problem_spec *spec) {
    return spec->op->independent_dims & present_dims(spec);
}

static unsigned judged_outputs(const ts_problem_spec *spec, const ts_problem *problem) {
    unsigned judged = 0;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (!problem->outputs[i].present) {
            continue;
        }
        unsigned axes[TS_MAX_RANK];
        unsigned lacked = sampled_dims(spec);
        dims_of_axes(spec, problem, TS_MAX_INPUTS + i, axes);
        for (int axis = 0; axis < TS_MAX_RANK; axis++) {
            lacked &= ~axes[axis];
        }
        judged |= (unsigned)(lacked == 0) << i;
    }
    return judged;
}

bool ts_problem_spec_can_be_sampled(const ts_problem_spec *spec, ts_error *error) {
    ts_problem problem;
    ts_problem_shape(&problem, spec);
    if (!sampled_dims(spec)) {
        return ts_fail(error, TS_BAD_INPUT, "%s has no independent rows or heads to sample",
                       spec->op->name);
    }
    return judged_outputs(spec, &problem) != 0 ||
           ts_fail(error, TS_BAD_INPUT,
                   "with these options every output of %s adds over all rows, so a sample can "
                   "judge none",
                   spec->op->name);
}

/* Picks what an element of an operand belongs to, and the neighbours of that. A wrap may fall
 * inside a row, and a kernel that wraps only where rows start then goes wrong in the next. */
static void pick_element(planning *p, int operand, int64_t index) {
    unsigned axes[TS_MAX_RANK];
    dims_of_axes(p->spec, p->whole, operand, axes);
    for (int axis = TS_MAX_RANK - 1; axis >= 0; axis--) {
        for (int dim = TS_MAX_DIMS - 1; dim >= 0; dim--) {
            if (axes[axis] & TS_AXIS(dim)) {
                int64_t length = p->spec->dims[dim];
                for (int step = -1; step <= 1; step++) {
                    *TS_PUSH(&p->picks[dim], int64_t) = (index % length + length + step) % length;
                }
                index /= length;
            }
        }
    }
}

/* An offset may count elements or bytes, and be signed or not. */
static void pick_around_wraps(planning *p, int operand) {
    const ts_tensor *tensor = tensor_at(p->whole, operand);
    if (!tensor->present) {
        return;
    }
    int64_t size = (int64_t)ts_formats[tensor->dtype].size;
    int64_t wraps[] = {1LL << 31, 1LL << 32, (1LL << 31) / size, (1LL << 32) / size};
    for (int i = 0; i < TS_COUNT(wraps); i++) {
        if (wraps[i] < ts_tensor_count(tensor)) {
            pick_element(p, operand, wraps[i]);
        }
    }
}

/* The sample is every combination of the dims' picks, so each dim gets a root of the number. */
static int64_t share_of_each_dim(const planning *p, int64_t wanted) {
    for (int64_t each = 1;; each++) {
        int64_t combinations = 1;
        bool takes_all = true;
        for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
            int64_t length = p->dims & TS_AXIS(dim) ? p->spec->dims[dim] : 1;
            combinations *= ts_max(ts_min(each, length), 1);
            takes_all = takes_all && each >= length;
        }
        if (combinations >= wanted || takes_all) {
            return each;
        }
    }
}

static void pick_at_random(planning *p, int dim, int64_t count, ts_random *random) {
    int64_t length = p->spec->dims[dim];
    for (int64_t i = 0; i < ts_min(count, length); i++) {
        *TS_PUSH(&p->picks[dim], int64_t) =
            count >= length ? i : ts_random_between(random, 0, length - 1);
    }
    if (length > 0) {
        *TS_PUSH(&p->picks[dim], int64_t) = 0;
        *TS_PUSH(&p->picks[dim], int64_t) = length - 1;
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static choice sorted_without_repeats(ts_buffer *picks, ts_arena *arena) {
    int64_t count = TS_LENGTH(picks, int64_t);
    int64_t *items = ts_buffer_finish(picks, arena);
    qsort(items, (size_t)count, sizeof *items, by_value);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        items[kept] = items[i];
        kept += kept == 0 || items[kept - 1] != items[i];
    }
    return (choice){kept, items};
}

/* `choices` has no items for a dim that is kept whole. */
static const int64_t *places_along(unsigned dims, int64_t length, const choice *choices,
                                   const int64_t *whole_dims, ts_arena *arena) {
    int64_t *places = TS_ZEROS(arena, int64_t, length);
    for (int64_t entry = 0; entry < length; entry++) {
        int64_t rest = entry;
        int64_t stride = 1;
        for (int dim = TS_MAX_DIMS - 1; dim >= 0; dim--) {
            if (dims & TS_AXIS(dim)) {
                int64_t at = rest % choices[dim].count;
                places[entry] += (choices[dim].items ? choices[dim].items[at] : at) * stride;
                rest /= choices[dim].count;
                stride *= whole_dims[dim];
            }
        }
    }
    return places;
}

static void place_operands(const choice *choices, ts_sample *sample, ts_arena *arena) {
    const ts_problem_spec *spec = &sample->recipe.spec;
    for (int operand = 0; operand < TS_MAX_OPERANDS; operand++) {
        const ts_tensor *part = tensor_at(&sample->part, operand);
        unsigned axes[TS_MAX_RANK];
        if (!part->present) {
            continue;
        }
        dims_of_axes(spec, &sample->whole, operand, axes);
        for (int axis = 0; axis < part->rank; axis++) {
            if (axes[axis] & sampled_dims(spec)) {
                sample->places[operand][axis] =
                    places_along(axes[axis], part->shape[axis], choices, spec->dims, arena);
            }
        }
    }
}

const ts_sample *ts_sample_plan(const ts_case *recipe, ts_arena *arena) {
    const ts_problem_spec *spec = &recipe->spec;
    ts_sample *sample = TS_ZEROS(arena, ts_sample, 1);
    sample->recipe = *recipe;
    ts_problem_shape(&sample->whole, spec);
    sample->judged = judged_outputs(spec, &sample->whole);
    planning p = {spec, &sample->whole, sampled_dims(spec)};
    for (int operand = 0; operand < TS_MAX_OPERANDS; operand++) {
        pick_around_wraps(&p, operand);
    }
    ts_random random = ts_random_start(recipe->seed, SAMPLE_STREAM);
    int64_t each = share_of_each_dim(&p, recipe->sample);
    ts_problem_spec smaller = *spec;
    choice choices[TS_MAX_DIMS];
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        choices[dim] = (choice){spec->dims[dim]};
        if (p.dims & TS_AXIS(dim)) {
            pick_at_random(&p, dim, each, &random);
            choices[dim] = sorted_without_repeats(&p.picks[dim], arena);
        }
        ts_buffer_free(&p.picks[dim]);
        smaller.dims[dim] = choices[dim].count;
    }
    ts_problem_shape(&sample->part, &smaller);
    place_operands(choices, sample, arena);
    return sample;
}

static int64_t place_in_whole(const ts_sample *sample, int operand, int64_t index) {
    const ts_tensor *part = tensor_at(&sample->part, operand);
    const ts_tensor *whole = tensor_at(&sample->whole, operand);
    int64_t place = 0;
    for (int axis = part->rank - 1; axis >= 0; axis--) {
        const int64_t *places = sample->places[operand][axis];
        int64_t at = index % part->shape[axis];
        place += (places ? places[at] : at) * whole->strides[axis];
        index /= part->shape[axis];
    }
    return place;
}

int64_t ts_whole_index(const ts_instance *instance, int output, int64_t index) {
    bool is_element = instance->sample && index >= 0 &&
                      index < ts_tensor_count(&instance->problem.outputs[output]);
    return is_element ? place_in_whole(instance->sample, TS_MAX_INPUTS + output, index) : index;
}

ts_tensor ts_sample_take(const ts_sample *sample, int operand, const ts_tensor *whole,
                         ts_arena *arena) {
    ts_tensor part = *tensor_at(&sample->part, operand);
    part.dtype = whole->dtype;
    part = ts_tensor_new_like(&part, arena);
    size_t size = ts_formats[part.dtype].size;
    int64_t run = 1;
    for (int axis = part.rank - 1; axis >= 0 && !sample->places[operand][axis]; axis--) {
        run *= part.shape[axis];
    }
    for (int64_t first = 0, count = ts_tensor_count(&part); first < count; first += run) {
        memcpy((char *)part.data + (size_t)first * size,
               (const char *)whole->data + (size_t)place_in_whole(sample, operand, first) * size,
               (size_t)run * size);
    }
    return part;
}

const char *ts_sample_sentence(const ts_sample *sample, ts_arena *arena) {
    const ts_op *op = sample->whole.op;
    ts_buffer text = {0};
    for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
        if (sampled_dims(&sample->recipe.spec) & TS_AXIS(dim)) {
            ts_buffer_print(&text, "%s%s of %s %s", text.size ? ", " : "judged on ",
                            ts_show_count(sample->part.dims[dim]).text,
                            ts_show_count(sample->whole.dims[dim]).text, op->dims[dim].name);
        }
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (sample->whole.outputs[i].present && !(sample->judged >> i & 1)) {
            ts_buffer_print(&text, "; %s adds over them all, and its values were not judged",
                            op->outputs[i].name);
        }
    }
    return ts_buffer_finish(&text, arena);
}
