/* A case's inputs on the card, with the bits that ts_case_make gives them. The card draws normal
 * values. The host draws the rarer kinds, and sends them. */
#include "cases/variates.h"
#include "core/random.h"
#include "runner/card/case.h"

static bool is_integer(const ts_card_case *c, int input) {
    return !ts_formats[c->problem.inputs[input].dtype].is_float;
}

static bool is_plain_normal(const ts_fill *fill, ts_dtype dtype) {
    return fill->dist == TS_NORMAL && fill->sign == TS_ANY_SIGN && fill->row_spread == 0 &&
           fill->order == TS_SHUFFLED && fill->where == TS_NOWHERE && dtype != TS_F64 &&
           ts_dtype_is_storage(dtype);
}

static void *draw(const ts_card_case *c, const ts_case *recipe, int input, ts_tensor like) {
    const ts_fill *fill = &recipe->fills[input];
    int64_t count = ts_tensor_count(&like);
    if (is_plain_normal(fill, like.dtype)) {
        ts_card_draw p = {
            {ts_device_take(c->device, count, ts_formats[like.dtype].size), like.dtype},
            count,
            recipe->seed,
            ts_fill_first_stream(input),
            ts_is_standard_normal(fill),
            fill->a,
            fill->b,
            ts_formats[like.dtype].largest};
        int64_t words = (int64_t)ts_align_up((size_t)count, TS_RANDOM_GROUP);
        ts_device_launch(c->device, TS_CARD_draw, words / 4, &p);
        return p.to.data;
    }
    ts_mark mark = ts_arena_mark(c->arena);
    ts_tensor drawn = ts_tensor_new_like(&like, c->arena);
    ts_fill_tensor(fill, recipe->seed, input, &drawn, c->arena);
    void *data = ts_device_upload(c->device, drawn.data, ts_tensor_bytes(&drawn));
    ts_arena_rewind(c->arena, mark);
    return data;
}

/* Attention's lengths are few, and the host needs them to plan its launches. */
static bool make_integers(ts_card_case *c, const ts_case *recipe, unsigned which) {
    ts_problem *problem = &c->problem;
    unsigned derived = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (!(which >> i & 1)) {
            continue;
        }
        problem->inputs[i] = ts_tensor_new_like(&problem->inputs[i], c->arena);
        if (recipe->fills[i].dist == TS_DERIVED) {
            derived |= 1U << i;
        } else {
            ts_fill_tensor(&recipe->fills[i], recipe->seed, i, &problem->inputs[i], c->arena);
        }
    }
    ts_problem_derive(problem, derived, recipe->seed, c->arena);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (which >> i & 1) {
            c->inputs[i] = ts_device_upload(c->device, problem->inputs[i].data,
                                            ts_tensor_bytes(&problem->inputs[i]));
        }
    }
    return problem->op->check(problem, &(ts_error){0});
}

/* A quantised input is drawn in f32, and the op derives its elements along with its scale. */
static void make_floats(ts_card_case *c, const ts_case *recipe, int input) {
    ts_tensor tensor = c->problem.inputs[input];
    bool is_quantised = c->problem.op->inputs[input].scale != NULL;
    if (!is_quantised && recipe->fills[input].dist != TS_DERIVED) {
        c->inputs[input] = draw(c, recipe, input, tensor);
        return;
    }
    c->inputs[input] = ts_device_take(c->device, (int64_t)ts_tensor_bytes(&tensor), 1);
    if (is_quantised) {
        tensor.dtype = TS_F32;
        c->unquantised[input] = draw(c, recipe, input, tensor);
    }
}

static bool are_screenable(ts_card_case *c) {
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (!ts_input_has_extreme(&c->problem, i)) {
            continue;
        }
        ts_card_array values =
            c->unquantised[i] ? (ts_card_array){c->unquantised[i], TS_F32} : ts_card_input(c, i);
        c->extremes.inputs[i] =
            ts_card_read_largest(c, values, ts_tensor_count(&c->problem.inputs[i]));
        if (c->extremes.inputs[i] > TS_LARGEST_SCREENED_INPUT) {
            return false;
        }
    }
    return true;
}

bool ts_card_make_inputs(ts_card_case *c, const ts_case *recipe) {
    unsigned integers = 0;
    unsigned derived = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (c->problem.inputs[i].present && is_integer(c, i)) {
            integers |= 1U << i;
        } else if (c->problem.inputs[i].present) {
            make_floats(c, recipe, i);
            derived |= (unsigned)(recipe->fills[i].dist == TS_DERIVED) << i;
        }
    }
    if (integers && !make_integers(c, recipe, integers)) {
        return false;
    }
    if (derived) {
        ts_device_mark mark = c->device->next;
        c->op->derive(c, derived);
        c->device->next = mark;
    }
    return are_screenable(c);
}

uint64_t ts_card_input_hash(const ts_card_case *c) {
    uint64_t hashes[TS_MAX_INPUTS];
    size_t count = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (c->problem.inputs[i].present) {
            hashes[count++] = ts_card_hash(c, c->inputs[i], ts_tensor_bytes(&c->problem.inputs[i]));
        }
    }
    return ts_hash(hashes, count * sizeof *hashes, 0);
}
