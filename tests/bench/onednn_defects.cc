/* Each kind of `bug` that a sweep finds in oneDNN 3, shown with oneDNN alone on inputs whose
 * answers are plain. Build it with: c++ onednn_defects.cc -ldnnl */
#include <cmath>
#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

using namespace dnnl;

static const engine cpu(engine::kind::cpu, 0);
static const prop_kind training = prop_kind::forward_training;

static memory view(float *data, const memory::dims &shape, const memory::dims &strides) {
    return memory({shape, memory::data_type::f32, strides}, cpu, data);
}

static void run(const primitive &step, const std::unordered_map<int, memory> &arguments) {
    stream queue(cpu);
    step.execute(queue, arguments);
    queue.wait();
}

static void layer_norm_ignores_the_row_stride() {
    float x[] = {1, 2, 3, 100, 4, 6, 8, 100}, y[6], mean[2], variance[2];
    memory from = view(x, {2, 3}, {4, 1}), to = view(y, {2, 3}, {3, 1});
    memory means = view(mean, {2}, {1}), variances = view(variance, {2}, {1});
    run(layer_normalization_forward({cpu, training, from.get_desc(), to.get_desc(),
                                     means.get_desc(), 1e-5f, normalization_flags::none}),
        {{DNNL_ARG_SRC, from},
         {DNNL_ARG_DST, to},
         {DNNL_ARG_MEAN, means},
         {DNNL_ARG_VARIANCE, variances}});
    std::printf("| layer norm, padded rows: the means | %g, %g | 2, 6 |\n", mean[0], mean[1]);
}

/* With x = (1, -1) and dy = (1, 1), the mean of dy x is 0, so dx = dy. */
static void rms_norm_backward_centres_dy() {
    float x[] = {1, -1}, dy[] = {1, 1}, dx[2], variance[] = {1};
    memory from = view(x, {1, 2}, {2, 1}), variances = view(variance, {1}, {1});
    memory::desc row = from.get_desc(), one = variances.get_desc();
    normalization_flags rms = normalization_flags::rms_norm;
    layer_normalization_forward::primitive_desc forward(cpu, training, row, row, one, 0, rms);
    run(layer_normalization_backward(
            {cpu, prop_kind::backward_data, row, row, row, one, 0, rms, forward}),
        {{DNNL_ARG_SRC, from},
         {DNNL_ARG_DIFF_DST, view(dy, {1, 2}, {2, 1})},
         {DNNL_ARG_DIFF_SRC, view(dx, {1, 2}, {2, 1})},
         {DNNL_ARG_VARIANCE, variances}});
    std::printf("| RMS norm backward: dx | %g, %g | 1, 1 |\n", dx[0], dx[1]);
}

/* x is [2, 4], and holds 1 to 8. What follows it in memory is 1000. */
static void group_norm_leaves_its_tensors() {
    std::vector<float> x(64, 1000), y(64), mean(64), variance(64);
    for (int i = 0; i < 8; i++) {
        x[i] = i + 1;
    }
    memory from = view(x.data(), {2, 4}, {4, 1}), to = view(y.data(), {2, 4}, {4, 1});
    run(group_normalization_forward(
            {cpu, training, from.get_desc(), to.get_desc(), 2, 1e-5f, normalization_flags::none}),
        {{DNNL_ARG_SRC, from},
         {DNNL_ARG_DST, to},
         {DNNL_ARG_MEAN, view(mean.data(), {2, 2}, {2, 1})},
         {DNNL_ARG_VARIANCE, view(variance.data(), {2, 2}, {2, 1})}});
    std::printf(
        "| group norm, no image: the first mean, and the float after y | %g, %g | 1.5, 0 |\n",
        mean[0], y[8]);
}

/* Each a is the identity, so d = b. The last axis of b is its slowest, and b[0, 1, 0, 0] is 2. */
static void matmul_misreads_a_permuted_batch() {
    float a[16], b[16], d[16];
    for (int i = 0; i < 16; i++) {
        a[i] = i % 4 == 0 || i % 4 == 3;
        b[i] = i;
    }
    memory::dims shape = {1, 4, 2, 2}, dense = {16, 4, 2, 1};
    memory left = view(a, shape, dense), right = view(b, shape, {8, 2, 1, 8});
    memory to = view(d, shape, dense);
    run(matmul({cpu, left.get_desc(), right.get_desc(), to.get_desc()}),
        {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, to}});
    std::printf("| matmul, permuted b: the second matrix | %g, %g, %g, %g | 2, 10, 3, 11 |\n", d[4],
                d[5], d[6], d[7]);
}

static void softmax_hides_nan() {
    float x[] = {INFINITY, 0}, y[2];
    memory from = view(x, {1, 2}, {2, 1}), to = view(y, {1, 2}, {2, 1});
    algorithm kind = algorithm::softmax_accurate;
    run(softmax_forward({cpu, training, kind, from.get_desc(), to.get_desc(), 1}),
        {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
    std::printf("| softmax of (inf, 0) | %g, %g | nan, nan |\n", y[0], y[1]);
}

static void log_is_rough() {
    const int count = 1 << 20;
    std::vector<float> x(count), y(count);
    for (int i = 0; i < count; i++) {
        x[i] = 1 + 7.0f * i / count;
    }
    memory from = view(x.data(), {count}, {1}), to = view(y.data(), {count}, {1});
    run(eltwise_forward({cpu, training, algorithm::eltwise_log, from.get_desc(), to.get_desc()}),
        {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
    double theirs = 0, usual = 0;
    for (int i = 0; i < count; i++) {
        theirs = std::fmax(theirs, std::fabs(y[i] - std::log(double(x[i]))));
        usual = std::fmax(usual, std::fabs(std::log(x[i]) - std::log(double(x[i]))));
    }
    std::printf("| log on [1, 8): the largest error | %.2g | %.2g by logf |\n", theirs, usual);
}

int main() {
    std::printf("oneDNN %d.%d\n\n| Case | Gives | Right |\n|---|---|---|\n", version()->major,
                version()->minor);
    layer_norm_ignores_the_row_stride();
    rms_norm_backward_centres_dy();
    group_norm_leaves_its_tensors();
    matmul_misreads_a_permuted_batch();
    softmax_hides_nan();
    log_is_rough();
}
