#include "tests/ops/oracle.h"

#include "kernels/operands.h"
#include "tests/ops/problems.h"
#include "tests/support/check.h"

#include <mpfr.h>

enum {
    BITS = 256
};

typedef mpfr_ptr num;

static const ts_problem *problem;
static ts_reference answer;
static oracle_noise noise;
static ts_random dice;
static ts_arena numbers;

static num of(double value) {
    num x = ts_arena_take(&numbers, 1, sizeof(mpfr_t) + mpfr_custom_get_size(BITS));
    mpfr_custom_init_set(x, MPFR_ZERO_KIND, 0, BITS, x + 1);
    mpfr_set_d(x, value, MPFR_RNDN);
    return x;
}

static double value_of(num x) {
    return mpfr_get_d(x, MPFR_RNDN);
}

static num shaken(num x, double u) {
    if (u == 0 || !mpfr_regular_p(x)) {
        return x;
    }
    num moved = of(u * (2 * ts_random_unit(&dice) - 1));
    mpfr_fma(moved, moved, x, x, MPFR_RNDN);
    return moved;
}

static num binary(int (*operation)(num, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), num a, num b) {
    num result = of(0);
    operation(result, a, b, MPFR_RNDN);
    return mpfr_zero_p(a) || mpfr_zero_p(b) ? result : shaken(result, noise.u);
}

static num unary(int (*operation)(num, mpfr_srcptr, mpfr_rnd_t), num a) {
    num result = of(0);
    operation(result, a, MPFR_RNDN);
    return shaken(result, noise.u);
}

static num plus(num a, num b) {
    return binary(mpfr_add, a, b);
}

static num minus(num a, num b) {
    return binary(mpfr_sub, a, b);
}

static num times(num a, num b) {
    return binary(mpfr_mul, a, b);
}

static num over(num a, double b) {
    return binary(mpfr_div, a, of(b));
}

static num narrowed(num x) {
    return shaken(x, noise.u_narrow);
}

static num *zeros(int64_t count) {
    num *values = TS_TAKE(&numbers, num, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = of(0);
    }
    return values;
}

static const ts_tensor *tensor_named(const char *name) {
    int at = ts_name_find(TS_ALL_NAMES(problem->op->inputs), name);
    return at >= 0 && problem->inputs[at].present ? &problem->inputs[at] : NULL;
}

static num input_or(const char *name, int64_t index, double absent) {
    const ts_tensor *tensor = tensor_named(name);
    return of(tensor ? ts_tensor_get(tensor, index) : absent);
}

static num input(const char *name, int64_t index) {
    return input_or(name, index, NAN);
}

static void output(const char *name, int64_t index, num value) {
    int at = ts_name_find(TS_ALL_NAMES(problem->op->outputs), name);
    if (at >= 0 && answer.values[at]) {
        answer.values[at][index] = value_of(value);
    }
}

static int64_t dim(const char *name) {
    int at = dim_at(problem->op, name);
    return at < 0 || problem->dims[at] == TS_ABSENT ? 1 : problem->dims[at];
}

static double option(const char *name, double absent) {
    int at = option_at(problem->op, name);
    return at < 0 ? absent : problem->options[at];
}

static bool op_is(const char *prefix) {
    return strncmp(problem->op->name, prefix, strlen(prefix)) == 0;
}

/* The norms, element by element: each knows its group and its channel. */
typedef struct grouping {
    int64_t count, groups, channels;
    double n;
    int64_t *group, *channel;
    num *mean, *var, *rstd;
} grouping;

static grouping group_elements(void) {
    int64_t image = dim("d") * dim("h") * dim("w");
    grouping g = {.count = ts_tensor_count(tensor_named("x"))};
    g.channels = dim("c") * dim("cols") * dim("groups") * dim("group_size");
    g.groups = op_is("batch") ? g.channels : dim("n") * dim("groups") * dim("rows");
    g.n = (double)g.count / (double)g.groups;
    g.group = TS_TAKE(&numbers, int64_t, g.count);
    g.channel = TS_TAKE(&numbers, int64_t, g.count);
    for (int64_t i = 0; i < g.count; i++) {
        g.channel[i] = i / image % g.channels;
        g.group[i] = op_is("batch") ? g.channel[i] : i / (int64_t)g.n;
    }
    return g;
}

static num deviation(const grouping *g, int64_t i) {
    return minus(input("x", i), g->mean[g->group[i]]);
}

static grouping statistics(void) {
    grouping g = group_elements();
    g.mean = zeros(g.groups);
    g.var = zeros(g.groups);
    g.rstd = zeros(g.groups);
    for (int64_t i = 0; !op_is("rms") && i < g.count; i++) {
        g.mean[g.group[i]] = plus(g.mean[g.group[i]], input("x", i));
    }
    for (int64_t j = 0; j < g.groups; j++) {
        const char *given = tensor_named("mean") ? "mean" : "running_mean";
        g.mean[j] = tensor_named(given) ? input(given, j) : over(g.mean[j], g.n);
    }
    for (int64_t i = 0; i < g.count; i++) {
        g.var[g.group[i]] = plus(g.var[g.group[i]], times(deviation(&g, i), deviation(&g, i)));
    }
    for (int64_t j = 0; j < g.groups; j++) {
        g.var[j] = tensor_named("running_var")
                       ? input("running_var", j)
                       : over(g.var[j], fmax(0, g.n - option("correction", 0)));
        g.rstd[j] = tensor_named("rstd")
                        ? input("rstd", j)
                        : unary(mpfr_rec_sqrt, plus(g.var[j], of(option("eps", 0))));
    }
    return g;
}

static num normalised(const grouping *g, int64_t i) {
    return times(deviation(g, i), g->rstd[g->group[i]]);
}

static void norm_forward(void) {
    grouping g = statistics();
    for (int64_t i = 0; i < g.count; i++) {
        num scaled = times(normalised(&g, i), input_or("weight", g.channel[i], 1));
        output("y", i, plus(scaled, input_or("bias", g.channel[i], 0)));
    }
    for (int64_t j = 0; j < g.groups; j++) {
        output("mean", j, g.mean[j]);
        output("var", j, g.var[j]);
        output("rstd", j, g.rstd[j]);
    }
}

static void norm_backward(void) {
    grouping g = statistics();
    num *G = zeros(g.count);
    num *sum_G = zeros(g.groups);
    num *sum_Gh = zeros(g.groups);
    num *dweight = zeros(g.channels);
    num *dbias = zeros(g.channels);
    for (int64_t i = 0; i < g.count; i++) {
        int64_t j = g.group[i];
        int64_t c = g.channel[i];
        G[i] = times(input("dy", i), input_or("weight", c, 1));
        sum_G[j] = op_is("rms") ? sum_G[j] : plus(sum_G[j], G[i]);
        sum_Gh[j] = plus(sum_Gh[j], times(G[i], normalised(&g, i)));
        dweight[c] = plus(dweight[c], times(input("dy", i), normalised(&g, i)));
        dbias[c] = plus(dbias[c], input("dy", i));
    }
    for (int64_t i = 0; i < g.count; i++) {
        int64_t j = g.group[i];
        num pull = over(plus(sum_G[j], times(normalised(&g, i), sum_Gh[j])), g.n);
        output("dx", i, times(g.rstd[j], option("training", 1) ? minus(G[i], pull) : G[i]));
    }
    for (int64_t c = 0; c < g.channels; c++) {
        output("dweight", c, dweight[c]);
        output("dbias", c, dbias[c]);
    }
}

static num *input_row(const char *name, int64_t row, int64_t length) {
    num *values = zeros(length);
    for (int64_t i = 0; i < length; i++) {
        values[i] = input(name, row * length + i);
    }
    return values;
}

static num total(const num *x, int64_t count) {
    num sum = of(0);
    for (int64_t i = 0; i < count; i++) {
        sum = plus(sum, x[i]);
    }
    return sum;
}

static num dot(const num *x, const num *y, int64_t count) {
    num sum = of(0);
    for (int64_t i = 0; i < count; i++) {
        sum = plus(sum, times(x[i], y[i]));
    }
    return sum;
}

typedef struct softmax_row {
    num *p, *log_p;
    num lse;
} softmax_row;

static softmax_row softmax_of(const num *x, int64_t count) {
    softmax_row row = {zeros(count), zeros(count)};
    num max = of(-INFINITY);
    for (int64_t i = 0; i < count; i++) {
        max = mpfr_greater_p(x[i], max) ? x[i] : max;
    }
    for (int64_t i = 0; i < count; i++) {
        row.p[i] = unary(mpfr_exp, minus(x[i], max));
    }
    num sum = total(row.p, count);
    num log_sum = unary(mpfr_log, sum);
    for (int64_t i = 0; i < count; i++) {
        row.p[i] = binary(mpfr_div, row.p[i], sum);
        row.log_p[i] = minus(minus(x[i], max), log_sum);
    }
    row.lse = mpfr_inf_p(max) ? max : plus(max, log_sum);
    return row;
}

static void softmax(void) {
    int64_t cols = dim("cols");
    for (int64_t row = 0; row < dim("rows"); row++) {
        softmax_row result = softmax_of(input_row("x", row, cols), cols);
        for (int64_t i = 0; i < cols; i++) {
            output("y", row * cols + i, op_is("log") ? result.log_p[i] : result.p[i]);
        }
    }
}

static void softmax_backward(void) {
    int64_t cols = dim("cols");
    for (int64_t row = 0; row < dim("rows"); row++) {
        num *dy = input_row("dy", row, cols);
        num *y = input_row("y", row, cols);
        num D = dot(dy, y, cols);
        for (int64_t i = 0; i < cols; i++) {
            output("dx", row * cols + i, times(y[i], minus(dy[i], D)));
        }
    }
}

static void sum(void) {
    for (int64_t row = 0; row < dim("rows"); row++) {
        output("y", row, total(input_row("x", row, dim("cols")), dim("cols")));
    }
}

static void cross_entropy(void) {
    int64_t cols = dim("cols");
    double reduction = option("reduction", 0);
    num smoothing = of(option("label_smoothing", 0));
    num all = of(0);
    double counted = 0;
    for (int64_t row = 0; row < dim("rows"); row++) {
        double target = value_of(input("target", row));
        num loss = of(0);
        if (target != option("ignore_index", 0)) {
            num *log_p = softmax_of(input_row("x", row, cols), cols).log_p;
            loss = minus(times(minus(smoothing, of(1)), log_p[(int64_t)target]),
                         times(smoothing, over(total(log_p, cols), (double)cols)));
            counted++;
        }
        all = plus(all, loss);
        if (reduction == TS_REDUCTION_NONE) {
            output("loss", row, loss);
        }
    }
    if (reduction != TS_REDUCTION_NONE) {
        output("loss", 0, reduction == TS_REDUCTION_SUM ? all : over(all, counted));
    }
}

static void matmul(void) {
    int64_t m = dim("m");
    int64_t n = dim("n");
    int64_t k = dim("k");
    for (int64_t at = 0; at < dim("batch") * m * n; at++) {
        num d = input_or("c", at, 0);
        for (int64_t l = 0; l < k; l++) {
            d = plus(d, times(input("a", at / n * k + l),
                              input("b", (at / n / m * k + l) * n + at % n)));
        }
        output("d", at, d);
    }
}

static num mask_at(int64_t head, int64_t i, int64_t j) {
    double causal = option("causal", 0);
    int64_t shift = causal == TS_CAUSAL_BOTTOM_RIGHT ? dim("kv_len") - dim("q_len") : 0;
    if (causal != TS_CAUSAL_NO && j > i + shift) {
        return of(-INFINITY);
    }
    const ts_tensor *mask = tensor_named("mask");
    int64_t heads = dim("kv_heads") * dim("group");
    int64_t place[] = {head / heads, head % heads, i, j};
    int64_t index = 0;
    for (int axis = 0; mask && axis < mask->rank; axis++) {
        index = index * mask->shape[axis] + place[4 - mask->rank + axis] % mask->shape[axis];
    }
    return input_or("mask", index, 0);
}

typedef struct query {
    int64_t first_key;
    num *q, *s, *o;
    num lse;
    num sum_p; /* of the P that went into O */
} query;

static query attend(int64_t head, int64_t i) {
    int64_t keys = dim("kv_len");
    int64_t width = dim("head_dim");
    query row = {head / dim("group") * keys, input_row("q", head * dim("q_len") + i, width),
                 zeros(keys), zeros(width)};
    for (int64_t j = 0; j < keys; j++) {
        num product = dot(row.q, input_row("k", row.first_key + j, width), width);
        row.s[j] = plus(times(of(option("scale", 0)), product), mask_at(head, i, j));
    }
    softmax_row result = softmax_of(row.s, keys);
    row.lse = result.lse;
    row.sum_p = of(0);
    for (int64_t j = 0; !mpfr_inf_p(row.lse) && j < keys; j++) {
        num p = narrowed(result.p[j]);
        row.sum_p = plus(row.sum_p, p);
        for (int64_t d = 0; d < width; d++) {
            row.o[d] = plus(row.o[d], times(p, input("v", (row.first_key + j) * width + d)));
        }
    }
    return row;
}

static void sdpa(void) {
    int64_t length = dim("q_len");
    for (int64_t at = 0; at < dim("batch") * dim("kv_heads") * dim("group") * length; at++) {
        query row = attend(at / length, at % length);
        bool sums_narrow_p = noise.u_narrow > noise.u;
        output("lse", at, sums_narrow_p ? plus(row.lse, unary(mpfr_log, row.sum_p)) : row.lse);
        for (int64_t d = 0; d < dim("head_dim"); d++) {
            output("out", at * dim("head_dim") + d, row.o[d]);
        }
    }
}

static void sdpa_backward_row(int64_t head, int64_t i, num *dk, num *dv) {
    int64_t width = dim("head_dim");
    int64_t at = head * dim("q_len") + i;
    query row = attend(head, i);
    num lse = tensor_named("lse") ? input("lse", at) : row.lse;
    for (int64_t d = 0; d < width; d++) {
        row.o[d] = tensor_named("out") ? input("out", at * width + d) : narrowed(row.o[d]);
    }
    num *dout = input_row("dout", at, width);
    num *dq = zeros(width);
    num D = dot(dout, row.o, width);
    for (int64_t j = 0; j < dim("kv_len"); j++) {
        num p = mpfr_inf_p(row.s[j]) ? of(0) : unary(mpfr_exp, minus(row.s[j], lse));
        num dp = dot(dout, input_row("v", row.first_key + j, width), width);
        num ds = narrowed(times(of(option("scale", 0)), times(p, minus(dp, D))));
        p = narrowed(p);
        for (int64_t d = 0; d < width; d++) {
            dq[d] = plus(dq[d], times(ds, input("k", (row.first_key + j) * width + d)));
            dk[j * width + d] = plus(dk[j * width + d], times(ds, row.q[d]));
            dv[j * width + d] = plus(dv[j * width + d], times(p, dout[d]));
        }
    }
    for (int64_t d = 0; d < width; d++) {
        output("dq", at * width + d, dq[d]);
    }
}

static void sdpa_backward(void) {
    int64_t size = dim("kv_len") * dim("head_dim");
    int64_t group = dim("group");
    for (int64_t kv_head = 0; kv_head < dim("batch") * dim("kv_heads"); kv_head++) {
        num *both = zeros(2 * size); /* dk, then dv */
        for (int64_t head = kv_head * group; head < (kv_head + 1) * group; head++) {
            num *of_head = zeros(2 * size);
            for (int64_t i = 0; i < dim("q_len"); i++) {
                sdpa_backward_row(head, i, of_head, of_head + size);
            }
            for (int64_t i = 0; i < 2 * size; i++) {
                both[i] = plus(both[i], group > 1 ? narrowed(of_head[i]) : of_head[i]);
            }
        }
        for (int64_t i = 0; i < size; i++) {
            output("dk", kv_head * size + i, both[i]);
            output("dv", kv_head * size + i, both[size + i]);
        }
    }
}

static const struct {
    const char *op;
    void (*run)(void);
} oracles[] = {
    {"batch_norm", norm_forward},
    {"batch_norm_backward", norm_backward},
    {"layer_norm", norm_forward},
    {"layer_norm_backward", norm_backward},
    {"group_norm", norm_forward},
    {"group_norm_backward", norm_backward},
    {"rms_norm", norm_forward},
    {"rms_norm_backward", norm_backward},
    {"var_mean", norm_forward},
    {"sum", sum},
    {"softmax", softmax},
    {"log_softmax", softmax},
    {"softmax_backward", softmax_backward},
    {"cross_entropy", cross_entropy},
    {"matmul", matmul},
    {"sdpa", sdpa},
    {"sdpa_backward", sdpa_backward},
};

ts_reference oracle_solve(const ts_problem *posed, oracle_noise wanted_noise, ts_arena *arena) {
    int row = ts_name_find(TS_ALL_NAMES(oracles), posed->op->name);
    CHECK(row >= 0, "%s needs an oracle", posed->op->name);
    problem = posed;
    noise = wanted_noise;
    dice = ts_random_start(noise.seed, 0);
    answer = (ts_reference){0};
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (posed->outputs[i].present) {
            answer.values[i] = TS_TAKE(arena, double, ts_tensor_count(&posed->outputs[i]));
        }
    }
    oracles[row].run();
    ts_arena_clear(&numbers);
    problem = NULL;
    return answer;
}
