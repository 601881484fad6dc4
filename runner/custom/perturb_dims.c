/* The probes that ask how an op treats its dims. */
#include "core/random.h"
#include "core/scalar.h"
#include "runner/custom/perturb.h"

enum {
    SHORT_DIM = 4,
    MOST_DOUBLINGS = 4,
    WIDEST_BLOCK = 8, /* so windows of up to 17 places are found */
    LEAST_BLOCKS = 6,
    WINDOW_PROBES = 8
};

enum {
    NO_AXIS = -1,
    ENTANGLED = -2 /* the dim is a factor of an axis, or sizes two */
};

static int axis_of(const ts_operand *operand, int dim) {
    int found = NO_AXIS;
    for (int axis = 0; axis < TS_MAX_RANK; axis++) {
        if (operand->axes[axis] & TS_AXIS(dim)) {
            found = found == NO_AXIS && operand->axes[axis] == TS_AXIS(dim) ? axis : ENTANGLED;
        }
    }
    return found;
}

static bool is_entangled(const ts_op *op, int dim) {
    bool entangled = false;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        entangled |= axis_of(ts_operand_at(op, i), dim) == ENTANGLED;
    }
    return entangled;
}

/* Whether each output has its own slice for each place along the dim. */
static bool slices_outputs(const ts_prober *p, int dim) {
    bool slices = !is_entangled(p->wide.op, dim);
    for (int i = 0; i < p->outputs; i++) {
        slices = slices && axis_of(&p->wide.op->outputs[i], dim) >= 0;
    }
    return slices;
}

/* A random half of a dim's places, with the first and without the second. */
static const bool *choose_half(const ts_prober *p, int64_t length) {
    bool *chosen = TS_TAKE(p->arena, bool, length);
    ts_random random = ts_random_start(0, 0);
    for (int64_t place = 0; place < length; place++) {
        chosen[place] = place < 2 ? place == 0 : ts_random_chance(&random, 0.5);
    }
    return chosen;
}

static bool is_in(const bool *slices, const ts_tensor *tensor, int axis, int64_t index) {
    return slices[index / tensor->strides[axis] % tensor->shape[axis]];
}

/* Zeros move too: they take part in sums, as 0 - mean does. */
static void disturb_slices(ts_prober *p, int dim, const bool *slices) {
    for (int i = 0; i < p->inputs; i++) {
        const ts_tensor *input = &p->wide.inputs[i];
        const double *x = input->data;
        double *moved = p->moved.inputs[i].data;
        int axis = axis_of(&p->wide.op->inputs[i], dim);
        int64_t count = ts_tensor_count(input);
        ts_random random = ts_random_start((uint64_t)dim, (uint64_t)i + 1);
        double largest = ts_largest_finite(input);
        for (int64_t j = 0; j < count; j++) {
            double size = x[j] != 0 ? p->sizes[i][j] : largest > 0 ? largest : 1;
            bool moves = axis >= 0 && !ts_is_code(&p->wide, i) && is_in(slices, input, axis, j);
            moved[j] = moves ? x[j] + 0x1p-10 * ts_random_unit(&random) * size : x[j];
        }
    }
}

/* Whether moving some slices along a dim leaves every bit of the outputs as it was, but for the
 * slices that are `exempt`. */
static bool stays_within(ts_prober *p, int dim, const bool *moved, const bool *exempt) {
    ts_mark mark = ts_arena_mark(p->arena);
    ts_reference answer;
    disturb_slices(p, dim, moved);
    bool same = ts_user_reference_ask(p->reference->kept, &p->moved, &answer, p->arena);
    for (int i = 0; same && i < p->outputs; i++) {
        int axis = axis_of(&p->wide.op->outputs[i], dim);
        for (int64_t j = 0; same && j < p->counts[i]; j++) {
            double before = p->reference->values[i][j];
            double after = answer.values[i][j];
            same = ts_same_number(before, after) || is_in(exempt, &p->wide.outputs[i], axis, j);
        }
    }
    ts_arena_rewind(p->arena, mark);
    return same;
}

/* Whether the slices along a dim are separate problems. */
static bool is_separable(ts_prober *p, int dim) {
    if (p->wide.dims[dim] < 2 || !slices_outputs(p, dim)) {
        return false;
    }
    const bool *half = choose_half(p, p->wide.dims[dim]);
    return stays_within(p, dim, half, half);
}

unsigned ts_probe_separable(ts_prober *p) {
    unsigned separable = 0;
    for (int dim = 0; dim < ts_op_dim_count(p->wide.op); dim++) {
        separable |= is_separable(p, dim) ? TS_AXIS(dim) : 0;
    }
    return separable;
}

/* Cuts a dim into blocks, and moves a quarter of them at random. One block at an end always moves,
 * and the two at the other end never do, so that something far is always watched. */
static bool reaches_only_neighbours(ts_prober *p, int dim, int64_t block, int probe) {
    int64_t length = p->wide.dims[dim];
    int64_t blocks = (length + block - 1) / block;
    bool *chosen = TS_ZEROS(p->arena, bool, blocks + 2); /* with a spare one at each end */
    ts_random random = ts_random_start((uint64_t)dim, (uint64_t)probe);
    for (int64_t b = 0; b < blocks - 2; b++) {
        chosen[probe % 2 ? blocks - b : 1 + b] = b == 0 || ts_random_chance(&random, 0.25);
    }
    bool *moved = TS_TAKE(p->arena, bool, length);
    bool *near = TS_TAKE(p->arena, bool, length);
    for (int64_t place = 0; place < length; place++) {
        const bool *own = &chosen[1 + place / block];
        moved[place] = own[0];
        near[place] = own[-1] || own[0] || own[1];
    }
    return stays_within(p, dim, moved, near);
}

/* The most places along a dim that reach one output: three blocks, or else all. */
static int64_t window_of(ts_prober *p, int dim) {
    int64_t length = p->wide.dims[dim];
    for (int64_t block = 1;
         slices_outputs(p, dim) && block <= WIDEST_BLOCK && LEAST_BLOCKS * block <= length;
         block *= 2) {
        int passed = 0;
        while (passed < WINDOW_PROBES && reaches_only_neighbours(p, dim, block, passed)) {
            passed++;
        }
        if (passed == WINDOW_PROBES) {
            return 3 * block;
        }
    }
    return length;
}

/* A kernel may take a window as a difference of running sums, so the windowed dims of an input
 * count in full where they alone are more. */
static int64_t chain_through(const ts_problem *problem, unsigned separable,
                             const int64_t *windows) {
    const ts_op *op = problem->op;
    int64_t longest = 1;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        int64_t reach = 1;
        int64_t running = 1;
        for (int axis = 0; axis < problem->inputs[i].rank; axis++) {
            unsigned dims = op->inputs[i].axes[axis];
            int dim = __builtin_ctz(dims);
            int64_t length = problem->inputs[i].shape[axis];
            bool is_windowed = windows[dim] < problem->dims[dim];
            reach *= dims & separable ? 1 : is_windowed ? windows[dim] : length;
            running *= is_windowed ? length : 1;
        }
        longest = ts_max(longest, ts_max(reach, running));
    }
    return longest;
}

int64_t ts_longest_chain(const ts_problem *problem, unsigned separable) {
    return chain_through(problem, separable, problem->dims);
}

int64_t ts_probe_windowed_chain(ts_prober *p, unsigned separable) {
    int64_t windows[TS_MAX_DIMS] = {0};
    for (int dim = 0; dim < ts_op_dim_count(p->wide.op); dim++) {
        windows[dim] = separable & TS_AXIS(dim) ? p->wide.dims[dim] : window_of(p, dim);
    }
    return chain_through(&p->wide, separable, windows);
}

/* The index in `to` of the element at the same place, wrapping where `to` is the smaller. */
static int64_t same_place(const ts_tensor *from, const ts_tensor *to, int64_t index) {
    int64_t found = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        found +=
            index / from->strides[axis] % from->shape[axis] % to->shape[axis] * to->strides[axis];
    }
    return found;
}

bool ts_double_short_dims(const ts_problem *problem, unsigned separable, ts_problem *doubled,
                          ts_arena *arena) {
    const ts_op *op = problem->op;
    ts_problem_spec spec = ts_problem_spec_start(op, problem->dtype);
    memcpy(spec.options, problem->options, sizeof spec.options);
    int doublings = 0;
    /* From the last, since sums mostly run along those. */
    for (int dim = ts_op_dim_count(op) - 1; dim >= 0; dim--) {
        bool is_doubled = problem->dims[dim] <= SHORT_DIM && !(separable & TS_AXIS(dim)) &&
                          !is_entangled(op, dim) && doublings < MOST_DOUBLINGS;
        spec.dims[dim] = problem->dims[dim] * (is_doubled ? 2 : 1);
        doublings += is_doubled;
    }
    ts_problem_shape(doubled, &spec);
    for (int i = 0; doublings > 0 && i < ts_op_input_count(op); i++) {
        const ts_tensor *from = &problem->inputs[i];
        ts_tensor *to = &doubled->inputs[i];
        to->dtype = from->dtype;
        *to = ts_tensor_new_like(to, arena);
        size_t size = ts_formats[to->dtype].size;
        for (int64_t j = 0, count = ts_tensor_count(to); j < count; j++) {
            memcpy((char *)to->data + (size_t)j * size,
                   (const char *)from->data + (size_t)same_place(to, from, j) * size, size);
        }
    }
    return doublings > 0;
}

void ts_sensed_raise(const ts_prober *p, const ts_sensed *sensed, const ts_prober *doubled,
                     const ts_sensed *theirs) {
    for (int i = 0; i < p->outputs; i++) {
        for (int64_t j = 0; j < p->counts[i]; j++) {
            double other =
                theirs->of[i][same_place(&p->wide.outputs[i], &doubled->wide.outputs[i], j)];
            sensed->of[i][j] = fmax(sensed->of[i][j], isfinite(other) ? other : 0);
        }
    }
}
