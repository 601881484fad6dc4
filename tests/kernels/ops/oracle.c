#include "tests/kernels/ops/oracle.h"

#include "core/op_operands.h"
#include "tests/kernels/ops/oracle_parts.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

enum {
    BITS = 256
};

static const ts_problem *problem;
static ts_reference answer;
static oracle_noise noise;
static ts_random dice;
static ts_arena numbers;

num of(double value) {
    num x = ts_arena_take(&numbers, 1, sizeof(mpfr_t) + mpfr_custom_get_size(BITS));
    mpfr_custom_init_set(x, MPFR_ZERO_KIND, 0, BITS, x + 1);
    mpfr_set_d(x, value, MPFR_RNDN);
    return x;
}

double value_of(num x) {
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

num binary(int (*operation)(num, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), num a, num b) {
    num result = of(0);
    operation(result, a, b, MPFR_RNDN);
    return mpfr_zero_p(a) || mpfr_zero_p(b) ? result : shaken(result, noise.u);
}

num unary(int (*operation)(num, mpfr_srcptr, mpfr_rnd_t), num a) {
    num result = of(0);
    operation(result, a, MPFR_RNDN);
    return shaken(result, noise.u);
}

num plus(num a, num b) {
    return binary(mpfr_add, a, b);
}

num minus(num a, num b) {
    return binary(mpfr_sub, a, b);
}

num times(num a, num b) {
    return binary(mpfr_mul, a, b);
}

num over(num a, double b) {
    return binary(mpfr_div, a, of(b));
}

num narrowed(num x) {
    return shaken(x, noise.u_narrow);
}

bool narrows(void) {
    return noise.u_narrow > noise.u;
}

num *zeros(int64_t count) {
    num *values = TS_TAKE(&numbers, num, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = of(0);
    }
    return values;
}

const ts_tensor *tensor_named(const char *name) {
    int at = ts_name_find(TS_ALL_NAMES(problem->op->inputs), name);
    return at >= 0 && problem->inputs[at].present ? &problem->inputs[at] : NULL;
}

num input_or(const char *name, int64_t index, double absent) {
    const ts_tensor *tensor = tensor_named(name);
    return of(tensor ? ts_tensor_get(tensor, index) : absent);
}

num input(const char *name, int64_t index) {
    return input_or(name, index, NAN);
}

void output(const char *name, int64_t index, num value) {
    int at = ts_name_find(TS_ALL_NAMES(problem->op->outputs), name);
    if (at >= 0 && answer.values[at]) {
        answer.values[at][index] = value_of(value);
    }
}

int64_t dim(const char *name) {
    int at = dim_at(problem->op, name);
    return at < 0 || problem->dims[at] == TS_ABSENT ? 1 : problem->dims[at];
}

double option(const char *name, double absent) {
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

num *input_row(const char *name, int64_t row, int64_t length) {
    num *values = zeros(length);
    for (int64_t i = 0; i < length; i++) {
        values[i] = input(name, row * length + i);
    }
    return values;
}

num total(const num *x, int64_t count) {
    num sum = of(0);
    for (int64_t i = 0; i < count; i++) {
        sum = plus(sum, x[i]);
    }
    return sum;
}

num dot(const num *x, const num *y, int64_t count) {
    num sum = of(0);
    for (int64_t i = 0; i < count; i++) {
        sum = plus(sum, times(x[i], y[i]));
    }
    return sum;
}

softmax_row softmax_of(const num *x, int64_t count) {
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
        bool gives_zeros = option("empty_row", 0) != 0;
        for (int64_t i = 0; i < cols; i++) {
            num x = input("x", row * cols + i);
            gives_zeros = gives_zeros && mpfr_inf_p(x) && mpfr_signbit(x);
        }
        for (int64_t i = 0; i < cols; i++) {
            num p = gives_zeros ? of(0) : result.p[i];
            output("y", row * cols + i, op_is("log") ? result.log_p[i] : p);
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

static void cross_entropy_backward(void) {
    int64_t cols = dim("cols");
    double reduction = option("reduction", 0);
    num smoothing = of(option("label_smoothing", 0));
    double counted = 0;
    for (int64_t row = 0; row < dim("rows"); row++) {
        counted += value_of(input("target", row)) != option("ignore_index", 0);
    }
    for (int64_t row = 0; row < dim("rows"); row++) {
        double target = value_of(input("target", row));
        num G = input("dloss", reduction == TS_REDUCTION_NONE ? row : 0);
        G = reduction == TS_REDUCTION_MEAN ? over(G, counted) : G;
        num *p = softmax_of(input_row("x", row, cols), cols).p;
        for (int64_t i = 0; i < cols; i++) {
            num T = plus(over(smoothing, (double)cols),
                         (double)i == target ? minus(of(1), smoothing) : of(0));
            output("dx", row * cols + i,
                   target == option("ignore_index", 0) ? of(0) : times(G, minus(p[i], T)));
        }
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

/* `line` is a row of a or a column of b, and l a place along k. */
static num dequantised(const char *name, int64_t line, int64_t l) {
    static const int64_t blocks[] = {INT64_MAX, INT64_MAX, 32, 32, 16};
    int scaling = (int)option("scaling", NAN);
    bool is_a = name[0] == 'a';
    int64_t block = l / blocks[scaling];
    int64_t count = (dim("k") - 1) / blocks[scaling] + 1;
    int64_t at = scaling == TS_SCALING_TENSOR ? 0
                 : is_a                       ? line * count + block
                                              : block * dim("n") + line;
    num element = input(name, is_a ? line * dim("k") + l : l * dim("n") + line);
    num scaled = times(element, input(is_a ? "a_scale" : "b_scale", at));
    const char *global = is_a ? "a_global_scale" : "b_global_scale";
    return tensor_named(global) ? times(scaled, input(global, 0)) : scaled;
}

static void scaled_matmul(void) {
    int64_t n = dim("n");
    for (int64_t at = 0; at < dim("m") * n; at++) {
        num d = of(0);
        for (int64_t l = 0; l < dim("k"); l++) {
            d = plus(d, times(dequantised("a", at / n, l), dequantised("b", at % n, l)));
        }
        output("d", at, d);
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
    {"cross_entropy_backward", cross_entropy_backward},
    {"matmul", matmul},
    {"scaled_matmul", scaled_matmul},
    {"sdpa", oracle_sdpa},
    {"sdpa_backward", oracle_sdpa_backward},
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
