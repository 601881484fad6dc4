/* cross_entropy and its backward, a row at a time. */
#include "core/op_operands.h"
#include "kernels/unfused/ops.h"

/* The inputs and the option that both ops have. */
typedef struct loss_inputs {
    int64_t rows, cols;
    int reduction;
    ts_dense logits;
    const double *targets;
} loss_inputs;

static loss_inputs read_inputs(ts_work *work) {
    const ts_call *call = work->call;
    const ts_tensor *x = &call->inputs[TS_XENT_X];
    return (loss_inputs){.rows = ts_axes_length(x, 0, x->rank - 1),
                         .cols = x->shape[x->rank - 1],
                         .reduction = (int)call->options[TS_XENT_REDUCTION].value,
                         .logits = ts_work_input(work, x),
                         .targets = ts_work_read(work, &call->inputs[TS_XENT_TARGET])};
}

static bool is_ignored(const ts_work *work, double target) {
    return target == work->call->options[TS_XENT_IGNORE_INDEX].value;
}

double ts_step_counted(ts_work *work, const double *targets, int64_t rows) {
    double counted = 0;
    for (int64_t row = 0; row < rows; row++) {
        counted += !is_ignored(work, targets[row]);
    }
    return counted;
}

double ts_step_row_loss(ts_work *work, ts_loss_terms terms) {
    return terms.ignored ? 0 : add(work->in, terms.target, terms.smoothing);
}

double ts_step_total_loss(ts_work *work, const double *losses, int64_t n) {
    return work->steps->sum(work, losses, n);
}

/* A term whose weight is zero is left out, since log p may be -inf. */
static ts_loss_terms loss_terms(ts_work *work, const double *log_p, int64_t cols, double target) {
    const ts_option *options = work->call->options;
    ts_arithmetic in = work->in;
    double smoothing = options[TS_XENT_LABEL_SMOOTHING].value;
    ts_loss_terms terms = {.ignored = is_ignored(work, target)};
    if (!terms.ignored) {
        bool is_class = target >= 0 && target < (double)cols;
        terms.target = is_class ? multiply(in, 1 - smoothing, -log_p[(int64_t)target]) : NAN;
    }
    if (smoothing > 0) {
        double mean = divide(in, work->steps->sum(work, log_p, cols), (double)cols);
        terms.smoothing = multiply(in, smoothing, -mean);
    }
    return terms;
}

void ts_unfused_cross_entropy(ts_work *work) {
    const ts_call *call = work->call;
    loss_inputs op = read_inputs(work);
    double *x = ts_work_take(work, op.cols);
    double *e = ts_work_take(work, op.cols);
    double *losses = ts_work_take(work, op.rows);
    for (int64_t row = 0; row < op.rows; row++) {
        ts_line_read(op.logits, row, op.cols, x);
        work->steps->log_probabilities(work, x, op.cols,
                                       work->steps->exponentials(work, x, e, op.cols));
        ts_loss_terms terms = loss_terms(work, x, op.cols, op.targets[row]);
        losses[row] = work->steps->row_loss(work, terms);
    }
    if (op.reduction == TS_REDUCTION_NONE) {
        ts_work_write(work, &call->outputs[TS_XENT_LOSS], losses);
        return;
    }
    double total = work->steps->total_loss(work, losses, op.rows);
    double loss = op.reduction == TS_REDUCTION_MEAN
                      ? divide(work->in, total, work->steps->counted(work, op.targets, op.rows))
                      : total;
    ts_work_write(work, &call->outputs[TS_XENT_LOSS], &loss);
}

ts_loss_terms ts_step_loss_shares(ts_work *work, bool ignored) {
    double smoothing = work->call->options[TS_XENT_LABEL_SMOOTHING].value;
    return ignored ? (ts_loss_terms){.ignored = true} : (ts_loss_terms){1 - smoothing, smoothing};
}

static void probabilities(ts_work *work, const double *x, double *p, int64_t cols) {
    ts_normaliser row = work->steps->exponentials(work, x, p, cols);
    if (work->style->saved_lse) {
        ts_exp_shifted(work, x, add(work->in, row.max, ts_logarithm(work->in, row.total)), p, cols);
    } else {
        ts_divide_line(work->in, p, row.total, cols);
    }
}

/* Turns p into dx = G ((p - smoothing / cols) - (1 - smoothing) at the target). With other shares
 * than those two, p counts as much as they do together. */
static void row_gradient(ts_work *work, double *p, int64_t cols, double target, double G) {
    ts_arithmetic in = work->in;
    ts_loss_terms shares = work->steps->loss_shares(work, is_ignored(work, target));
    double both = shares.target + shares.smoothing;
    double uniform = divide(in, shares.smoothing, (double)cols);
    for (int64_t j = 0; j < cols; j++) {
        double gap = subtract(in, multiply(in, both, p[j]), uniform);
        gap = (double)j == target ? subtract(in, gap, shares.target) : gap;
        p[j] = both == 0 ? 0 : multiply(in, G, gap);
    }
}

void ts_unfused_cross_entropy_backward(ts_work *work) {
    const ts_call *call = work->call;
    loss_inputs op = read_inputs(work);
    const double *dloss = ts_work_read(work, &call->inputs[TS_XENTB_DLOSS]);
    double divisor =
        op.reduction == TS_REDUCTION_MEAN ? work->steps->counted(work, op.targets, op.rows) : 1;
    ts_dense dxs = ts_work_output(work, &call->outputs[TS_XENTB_DX]);
    double *x = ts_work_take(work, op.cols);
    double *p = ts_work_take(work, op.cols);
    for (int64_t row = 0; row < op.rows; row++) {
        ts_line_read(op.logits, row, op.cols, x);
        probabilities(work, x, p, op.cols);
        double G = divide(work->in, dloss[op.reduction == TS_REDUCTION_NONE ? row : 0], divisor);
        row_gradient(work, p, op.cols, op.targets[row], G);
        ts_line_write(dxs, row, op.cols, p);
    }
    ts_work_finish(dxs, &call->outputs[TS_XENTB_DX]);
}
