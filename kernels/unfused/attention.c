/* sdpa and its backward, a query head at a time, with the whole score matrix in memory. */
#include "core/op_operands.h"
#include "kernels/unfused/ops.h"

typedef struct attention {
    ts_work *work;
    int64_t batch, heads, kv_heads, q_len, kv_len, head_dim, v_head_dim;
    double scale;
    double cap; /* 0 for none */
    ts_band_rules rules;
    double *q, *k, *v;
    double *mask;          /* NULL for none */
    int64_t mask_steps[4]; /* along batch, head, query and key */
    double *line;          /* room for one row of scores */
} attention;

int64_t ts_step_kv_head(int64_t head, int64_t kv_heads, int64_t group) {
    (void)kv_heads;
    return head / group;
}

ts_band ts_step_band(ts_band_rules rules, int64_t sequence) {
    ts_band band = {rules.q_lengths ? (int64_t)rules.q_lengths[sequence] : rules.q_len,
                    rules.kv_lengths ? (int64_t)rules.kv_lengths[sequence] : rules.kv_len,
                    -rules.q_len, rules.kv_len};
    int64_t diagonal = rules.causal == TS_CAUSAL_BOTTOM_RIGHT ? band.keys - band.queries : 0;
    if (rules.window > 0) {
        band.first = diagonal - (rules.window - 1);
        band.last = diagonal + (rules.window - 1);
    }
    band.last = rules.causal == TS_CAUSAL_NO ? band.last : diagonal;
    return band;
}

ts_capped ts_step_cap(ts_work *work, double score, double mask, double cap) {
    ts_arithmetic in = work->in;
    double t = ts_tanh(work, divide(in, score, cap));
    return (ts_capped){mask == -INFINITY ? mask : multiply_add(in, t, cap, mask),
                       multiply_add(in, -t, t, 1)};
}

void ts_step_add_head(ts_work *work, double *total, const double *part, int64_t n) {
    ts_arithmetic in = work->in;
    for (int64_t i = 0; i < n; i++) {
        total[i] = add(in, total[i], part[i]);
    }
}

/* `inputs` begins at q, which k, v and the mask follow in both ops, and `lengths` at q_lengths. */
static attention read_attention(ts_work *work, const ts_tensor *inputs, const ts_tensor *lengths) {
    const ts_option *options = work->call->options;
    const ts_tensor *q = &inputs[TS_SDPA_Q];
    const ts_tensor *k = &inputs[TS_SDPA_K];
    const ts_tensor *mask = &inputs[TS_SDPA_MASK];
    attention op = {.work = work,
                    .batch = q->shape[0],
                    .heads = q->shape[1],
                    .kv_heads = k->shape[1],
                    .q_len = q->shape[2],
                    .kv_len = k->shape[2],
                    .head_dim = q->shape[3],
                    .v_head_dim = inputs[TS_SDPA_V].shape[3],
                    .scale = options[TS_SDPA_SCALE].value,
                    .cap = options[TS_SDPA_SOFTCAP].value,
                    .rules = {q->shape[2], k->shape[2], ts_work_read(work, &lengths[0]),
                              ts_work_read(work, &lengths[1]), (int)options[TS_SDPA_CAUSAL].value,
                              (int64_t)options[TS_SDPA_WINDOW].value},
                    .q = ts_work_read(work, q),
                    .k = ts_work_read(work, k),
                    .v = ts_work_read(work, &inputs[TS_SDPA_V]),
                    .mask = ts_work_read(work, mask),
                    .line = ts_work_take(work, k->shape[2])};
    for (int axis = 0; op.mask && axis < mask->rank; axis++) {
        int64_t step = ts_axes_length(mask, axis + 1, mask->rank);
        op.mask_steps[axis + 4 - mask->rank] = mask->shape[axis] == 1 ? 0 : step;
    }
    return op;
}

/* `head` counts the query heads of all batches. These give its matrix within a tensor shaped as q
 * or out, and its KV head's within one shaped as k or v. */
static ts_grid query_part(const attention *op, double *values, int64_t head, int64_t cols) {
    return ts_grid_of(values + head * op->q_len * cols, op->q_len, cols);
}

static ts_grid key_part(const attention *op, double *values, int64_t head, int64_t cols) {
    int64_t own =
        op->work->steps->kv_head(head % op->heads, op->kv_heads, op->heads / op->kv_heads);
    int64_t kv_head = head / op->heads * op->kv_heads + own;
    return ts_grid_of(values + kv_head * op->kv_len * cols, op->kv_len, cols);
}

static ts_grid new_grid(ts_work *work, int64_t rows, int64_t cols) {
    return ts_grid_of(ts_work_take(work, rows * cols), rows, cols);
}

static void set_product(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    memset(d.at, 0, (size_t)(d.rows * d.cols) * sizeof(double));
    work->steps->product(work, d, a, b);
}

static void narrow_if(ts_work *work, unsigned intermediate, ts_grid values) {
    if (work->style->rounded & intermediate) {
        ts_work_narrow(work, values.at, values.rows * values.cols);
    }
}

/* S = scale Q K^T + mask, and -inf outside the band. A cap comes before the mask, and leaves its
 * derivatives in `slopes` unless that is NULL. */
static void scores(const attention *op, int64_t head, ts_grid s, double *slopes) {
    ts_arithmetic in = op->work->in;
    const int64_t *steps = op->mask_steps;
    set_product(op->work, s, query_part(op, op->q, head, op->head_dim),
                ts_grid_transposed(key_part(op, op->k, head, op->head_dim)));
    ts_band band = op->work->steps->band(op->rules, head / op->heads);
    for (int64_t i = 0; i < op->q_len; i++) {
        double *row = s.at + i * op->kv_len;
        int64_t first = head / op->heads * steps[0] + head % op->heads * steps[1] + i * steps[2];
        int64_t end = i < band.queries ? ts_min(band.keys, i + band.last + 1) : 0;
        for (int64_t j = 0; j < op->kv_len; j++) {
            double mask = op->mask ? op->mask[first + j * steps[3]] : 0;
            bool in_band = j >= i + band.first && j < end;
            ts_capped it = {-INFINITY, 0};
            if (in_band && op->cap > 0) {
                it = op->work->steps->cap(op->work, multiply(in, row[j], op->scale), mask, op->cap);
            } else if (in_band && mask != -INFINITY) {
                it.score = multiply_add(in, row[j], op->scale, mask);
            }
            row[j] = it.score;
            if (slopes) {
                slopes[i * op->kv_len + j] = it.slope;
            }
        }
    }
}

/* Turns S into P = softmax(S). A row with no key to see is zero. */
static void probabilities(const attention *op, ts_grid p, double *lse) {
    ts_work *work = op->work;
    for (int64_t i = 0; i < op->q_len; i++) {
        double *row = p.at + i * op->kv_len;
        memcpy(op->line, row, (size_t)op->kv_len * sizeof(double));
        ts_normaliser normaliser = work->steps->exponentials(work, op->line, row, op->kv_len);
        if (normaliser.total != 0) {
            ts_divide_line(work->in, row, normaliser.total, op->kv_len);
        }
        lse[i] = add(work->in, normaliser.max, ts_logarithm(work->in, normaliser.total));
    }
}

/* O = P V. An empty row stays zero, whatever V holds. */
static void weigh_values(const attention *op, int64_t head, ts_grid p, const double *lse,
                         ts_grid out) {
    set_product(op->work, out, p, key_part(op, op->v, head, op->v_head_dim));
    for (int64_t i = 0; i < op->q_len; i++) {
        if (lse[i] == -INFINITY) {
            memset(out.at + i * out.cols, 0, (size_t)out.cols * sizeof(double));
        }
    }
}

void ts_unfused_sdpa(ts_work *work) {
    attention op = read_attention(work, work->call->inputs, work->call->inputs + TS_SDPA_Q_LENGTHS);
    int64_t heads = op.batch * op.heads;
    double *out = ts_work_take(work, heads * op.q_len * op.v_head_dim);
    double *lse = ts_work_take(work, heads * op.q_len);
    ts_grid p = new_grid(work, op.q_len, op.kv_len);
    for (int64_t head = 0; head < heads; head++) {
        scores(&op, head, p, NULL);
        probabilities(&op, p, lse + head * op.q_len);
        narrow_if(work, TS_ROUNDED_P, p);
        weigh_values(&op, head, p, lse + head * op.q_len,
                     query_part(&op, out, head, op.v_head_dim));
    }
    ts_work_write(work, &work->call->outputs[TS_SDPA_OUT], out);
    ts_work_write(work, &work->call->outputs[TS_SDPA_LSE], lse);
}

/* Turns S into P = exp(S - lse), for a saved lse. */
static void saved_probabilities(const attention *op, ts_grid p, const double *lse) {
    for (int64_t i = 0; i < op->q_len; i++) {
        double *row = p.at + i * op->kv_len;
        ts_exp_shifted(op->work, row, lse[i], op->line, op->kv_len);
        for (int64_t j = 0; j < op->kv_len; j++) {
            row[j] = row[j] == -INFINITY ? 0 : op->line[j];
        }
    }
}

/* Turns dP into dS = P (dP - delta) scale, where delta = S dO O along each row. */
static void score_gradients(const attention *op, ts_grid dp, ts_grid p, ts_grid dout, ts_grid out) {
    ts_work *work = op->work;
    ts_arithmetic in = work->in;
    for (int64_t i = 0; i < op->q_len; i++) {
        int64_t first = i * out.cols;
        double delta = work->steps->dot(work, dout.at + first, out.at + first, out.cols);
        double *ds = dp.at + i * op->kv_len;
        const double *p_row = p.at + i * op->kv_len;
        for (int64_t j = 0; j < op->kv_len; j++) {
            ds[j] = multiply(in, multiply(in, p_row[j], subtract(in, ds[j], delta)), op->scale);
        }
    }
}

/* total += a^T b, by way of one head's own part, in `room`. */
static void add_to_kv_head(ts_work *work, ts_grid total, double *room, ts_grid a, ts_grid b) {
    ts_grid part = ts_grid_of(room, total.rows, total.cols);
    set_product(work, part, ts_grid_transposed(a), b);
    narrow_if(work, TS_ROUNDED_HEAD_SUMS, part);
    work->steps->add_head(work, total.at, part.at, part.rows * part.cols);
}

void ts_unfused_sdpa_backward(ts_work *work) {
    const ts_tensor *inputs = work->call->inputs;
    attention op = read_attention(work, inputs + TS_SDPAB_Q, inputs + TS_SDPAB_Q_LENGTHS);
    int64_t o_count = ts_tensor_count(&inputs[TS_SDPAB_DOUT]);
    bool given = inputs[TS_SDPAB_OUT].present && inputs[TS_SDPAB_LSE].present;
    double *douts = ts_work_read(work, &inputs[TS_SDPAB_DOUT]);
    double *outs = given ? ts_work_read(work, &inputs[TS_SDPAB_OUT]) : ts_work_take(work, o_count);
    double *lse = given ? ts_work_read(work, &inputs[TS_SDPAB_LSE]) : ts_work_take(work, op.q_len);
    double *dq = ts_work_take(work, ts_tensor_count(&inputs[TS_SDPAB_Q]));
    double *dk = ts_work_zeros(work, ts_tensor_count(&inputs[TS_SDPAB_K]));
    double *dv = ts_work_zeros(work, ts_tensor_count(&inputs[TS_SDPAB_V]));
    ts_grid p = new_grid(work, op.q_len, op.kv_len);
    ts_grid ds = new_grid(work, op.q_len, op.kv_len);
    double *slopes = op.cap > 0 ? ts_work_take(work, op.q_len * op.kv_len) : NULL;
    double *part = ts_work_take(work, op.kv_len * ts_max(op.head_dim, op.v_head_dim));
    for (int64_t head = 0; head < op.batch * op.heads; head++) {
        ts_grid dout = query_part(&op, douts, head, op.v_head_dim);
        ts_grid out = query_part(&op, outs, head, op.v_head_dim);
        scores(&op, head, p, slopes);
        if (given) {
            saved_probabilities(&op, p, lse + head * op.q_len);
        } else {
            probabilities(&op, p, lse);
            weigh_values(&op, head, p, lse, out);
        }
        narrow_if(work, TS_ROUNDED_P_BEFORE_DS, p);
        set_product(work, ds, dout, ts_grid_transposed(key_part(&op, op.v, head, op.v_head_dim)));
        score_gradients(&op, ds, p, dout, out);
        for (int64_t i = 0; slopes && i < ds.rows * ds.cols; i++) {
            ds.at[i] = multiply(work->in, ds.at[i], slopes[i]);
        }
        narrow_if(work, TS_ROUNDED_DS, ds);
        narrow_if(work, TS_ROUNDED_P, p);
        set_product(work, query_part(&op, dq, head, op.head_dim), ds,
                    key_part(&op, op.k, head, op.head_dim));
        add_to_kv_head(work, key_part(&op, dk, head, op.head_dim), part, ds,
                       query_part(&op, op.q, head, op.head_dim));
        add_to_kv_head(work, key_part(&op, dv, head, op.v_head_dim), part, p, dout);
    }
    ts_work_write(work, &work->call->outputs[TS_SDPAB_DQ], dq);
    ts_work_write(work, &work->call->outputs[TS_SDPAB_DK], dk);
    ts_work_write(work, &work->call->outputs[TS_SDPAB_DV], dv);
}
