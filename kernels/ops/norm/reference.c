/* The references of the norms. reference.h has the formulas. */
#include "kernels/ops/norm/reference.h"

#include "core/float_bits.h"
#include "core/parallel.h"
#include "core/simd.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"

ts_norm ts_norm_of_rows(const ts_problem *problem) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    return (ts_norm){.groups = problem->dims[TS_DIM_ROWS],
                     .n = cols,
                     .segment = cols,
                     .channels = cols,
                     .repeat = 1,
                     .centred = true};
}

static ts_norm layout(const ts_problem *problem) {
    const ts_norm_family *family = problem->op->family;
    return family->layout(problem);
}

ts_norm ts_norm_of_forward(const ts_problem *problem) {
    ts_norm norm = layout(problem);
    norm.eps = problem->options[TS_NORM_EPS];
    norm.x = &problem->inputs[TS_NORM_X];
    norm.weight = ts_input_or_null(problem, TS_NORM_WEIGHT);
    norm.bias = ts_input_or_null(problem, TS_NORM_BIAS);
    norm.mean = ts_input_or_null(problem, TS_NORM_RUNNING_MEAN);
    norm.var = ts_input_or_null(problem, TS_NORM_RUNNING_VAR);
    norm.mean_at = TS_NORM_MEAN;
    norm.rstd_at = norm.centred ? TS_NORM_RSTD : TS_RMS_RSTD;
    return norm;
}

ts_norm ts_norm_of_backward(const ts_problem *problem) {
    ts_norm norm = layout(problem);
    norm.eps = problem->options[TS_NORM_EPS];
    norm.dy = &problem->inputs[TS_NORMB_DY];
    norm.x = &problem->inputs[TS_NORMB_X];
    norm.weight = ts_input_or_null(problem, TS_NORMB_WEIGHT);
    norm.mean_at = TS_NORMB_MEAN;
    norm.rstd_at = norm.centred ? TS_NORMB_RSTD : TS_RMSB_RSTD;
    norm.mean = norm.centred ? ts_input_or_null(problem, norm.mean_at) : NULL;
    norm.rstd = ts_input_or_null(problem, norm.rstd_at);
    return norm;
}

void ts_norm_settle_saved(ts_problem *problem) {
    const ts_op *op = problem->op;
    int saved = ts_op_option_count(op) - 1;
    for (int i = TS_NORMB_MEAN; op->inputs[i].name; i++) {
        problem->inputs[i].present = problem->options[saved] == TS_SAVED_GIVEN;
    }
}

/* Sums about the mean of the first chunk, so that x is read once. That is within sqrt(n / TS_RUN)
 * standard deviations of the whole mean, so the variance cancels by no more than n / TS_RUN. */
static ts_moments measure_group(const ts_norm *norm, ts_chunk *chunk, int64_t group) {
    double n = (double)norm->n;
    double shift = 0;
    if (norm->centred && ts_chunk_load(norm, chunk, group, 0)) {
        shift = ts_run_sum(chunk->x, chunk->count) / (double)chunk->count;
        shift = isfinite(shift) ? shift : 0;
    }
    ts_total sum = {0};
    ts_total squares = {0};
    for (int64_t at = 0; ts_chunk_load(norm, chunk, group, at); at += chunk->count) {
        ts_two_sums sums = ts_run_moments_about(chunk->x, shift, chunk->count);
        ts_total_add(&sum, sums.first);
        ts_total_add(&squares, sums.second);
    }
    double residue = norm->centred ? ts_total_value(sum) / n : 0;
    double var = ts_total_value(squares) / n - residue * residue;
    ts_total mean = {shift};
    ts_total_add(&mean, residue);
    ts_moments moments = {mean.sum, isfinite(mean.sum) ? mean.lost : 0, var < 0 ? 0 : var};
    moments.rstd = 1 / sqrt(moments.var + norm->eps);
    return moments;
}

static ts_moments moments_of_group(const ts_norm *norm, ts_chunk *chunk, int64_t group) {
    if (!norm->rstd && !norm->var) {
        return measure_group(norm, chunk, group);
    }
    ts_moments moments = {.var = NAN};
    if (norm->mean) {
        moments.mean = ts_load(norm->mean->dtype, norm->mean->data, group);
    }
    if (norm->rstd) {
        moments.rstd = ts_load(norm->rstd->dtype, norm->rstd->data, group);
    } else {
        moments.var = ts_load(norm->var->dtype, norm->var->data, group);
        moments.rstd = 1 / sqrt(moments.var + norm->eps);
    }
    return moments;
}

/* What a loop over groups works with. */
typedef struct grouping {
    ts_norm norm;
    ts_moments *moments;
    const ts_reference *reference;
    /* For a backward op: each block of groups has its own dweight and then dbias. */
    int64_t block;
    double *channel_sums;
    ts_group_sums *group_sums;
} grouping;

static void measure_groups(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const grouping *g = context;
    ts_chunk chunk = ts_chunk_start(&g->norm, arena);
    for (int64_t group = first; group < end; group++) {
        g->moments[group] = measure_group(&g->norm, &chunk, group);
    }
}

ts_moments *ts_norm_moments(const ts_norm *norm, ts_arena *arena) {
    grouping bare = {*norm, TS_TAKE(arena, ts_moments, norm->groups)};
    bare.norm.dy = bare.norm.weight = NULL;
    ts_share_out(norm->groups, norm->n, measure_groups, &bare, arena);
    return bare.moments;
}

void ts_norm_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    (void)seed;
    ts_norm norm = ts_norm_of_backward(problem);
    bool wants_mean = norm.mean && which >> norm.mean_at & 1;
    bool wants_rstd = norm.rstd && which >> norm.rstd_at & 1;
    if (!wants_mean && !wants_rstd) {
        return;
    }
    const ts_tensor *mean = &problem->inputs[norm.mean_at];
    const ts_tensor *rstd = &problem->inputs[norm.rstd_at];
    ts_mark mark = ts_arena_mark(arena);
    const ts_moments *moments = ts_norm_moments(&norm, arena);
    for (int64_t group = 0; group < norm.groups; group++) {
        if (wants_mean) {
            ts_store(mean->dtype, mean->data, group, moments[group].mean);
        }
        if (wants_rstd) {
            ts_store(rstd->dtype, rstd->data, group, moments[group].rstd);
        }
    }
    ts_arena_rewind(arena, mark);
}

static void write_y(const ts_norm *norm, ts_chunk *chunk, int64_t group, const ts_moments *moments,
                    double *y) {
    for (int64_t at = 0; ts_chunk_load(norm, chunk, group, at); at += chunk->count) {
        double *h = chunk->work;
        ts_chunk_normalise(chunk, moments, h);
        double *chunk_y = h; /* overwrites it */
        ts_run_multiply(h, ts_chunk_weights(norm, chunk), chunk->count, chunk_y);
        if (norm->bias) {
            double *b = chunk->dy; /* a forward op has no dy, so this buffer is free */
            ts_chunk_spread(norm, chunk, norm->bias, b);
            ts_run_add(b, chunk->count, chunk_y);
        }
        ts_chunk_scatter(norm, chunk, chunk_y, y);
    }
}

static void forward_groups(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const grouping *g = context;
    const ts_norm *norm = &g->norm;
    double *mean = norm->centred ? g->reference->values[norm->mean_at] : NULL;
    double *rstd = g->reference->values[norm->rstd_at];
    ts_chunk chunk = ts_chunk_start(norm, arena);
    for (int64_t group = first; group < end; group++) {
        ts_moments *moments = &g->moments[group];
        *moments = moments_of_group(norm, &chunk, group);
        write_y(norm, &chunk, group, moments, g->reference->values[TS_NORM_Y]);
        if (mean) {
            mean[group] = moments->mean;
        }
        if (rstd) {
            rstd[group] = moments->rstd;
        }
    }
}

void ts_norm_forward(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    grouping g = {ts_norm_of_forward(problem), .reference = reference};
    reference->kept = g.moments = TS_TAKE(arena, ts_moments, g.norm.groups);
    ts_share_out(g.norm.groups, g.norm.n, forward_groups, &g, arena);
}

typedef struct gradient_sums {
    ts_total G, Gh;
    double *dweight, *dbias;
} gradient_sums;

static void add_gradients(const ts_norm *norm, ts_chunk *chunk, const ts_moments *moments,
                          gradient_sums *sums) {
    const double *w = ts_chunk_weights(norm, chunk);
    double *h = chunk->work;
    ts_chunk_normalise(chunk, moments, h);
    double *dy_h = h; /* overwrites it */
    ts_run_multiply(h, chunk->dy, chunk->count, dy_h);
    ts_total_add(&sums->Gh, ts_run_dot(dy_h, w, chunk->count));
    ts_chunk_add_to_channels(norm, chunk, dy_h, sums->dweight);
    if (norm->centred) {
        ts_total_add(&sums->G, ts_run_dot(chunk->dy, w, chunk->count));
        ts_chunk_add_to_channels(norm, chunk, chunk->dy, sums->dbias);
    }
}

/* The same for a centred group that lies in one channel, whose weight comes out of the sums. */
static void add_gradients_of_channel(const ts_norm *norm, const ts_chunk *chunk,
                                     const ts_moments *moments, gradient_sums *sums) {
    int64_t channel = chunk->group % norm->channels;
    double w = ts_group_weight(norm, chunk->group);
    ts_two_sums both = ts_run_weighted_about(chunk->x, moments->mean, chunk->dy, chunk->count);
    double dy = both.first;
    double dy_d = both.second;
    double dy_h = (moments->mean_low == 0 ? dy_d : dy_d - moments->mean_low * dy) * moments->rstd;
    ts_total_add(&sums->G, dy * w);
    ts_total_add(&sums->Gh, dy_h * w);
    sums->dweight[channel] += dy_h;
    sums->dbias[channel] += dy;
}

static void sum_gradients(const grouping *g, ts_chunk *chunk, int64_t group) {
    const ts_norm *norm = &g->norm;
    ts_moments *moments = &g->moments[group];
    double *dweight = g->channel_sums + group / g->block * 2 * norm->channels;
    gradient_sums sums = {.dweight = dweight, .dbias = dweight + norm->channels};
    for (int64_t at = 0; ts_chunk_load(norm, chunk, group, at); at += chunk->count) {
        if (norm->centred && ts_norm_has_one_channel(norm)) {
            add_gradients_of_channel(norm, chunk, moments, &sums);
        } else {
            add_gradients(norm, chunk, moments, &sums);
        }
        if (g->group_sums) {
            ts_chunk_add_to_group(chunk, moments, &g->group_sums[group]);
        }
    }
    if (!norm->frozen) {
        moments->mean_G = ts_total_value(sums.G) / (double)norm->n;
        moments->mean_Gh = ts_total_value(sums.Gh) / (double)norm->n;
    }
}

enum {
    DX_STEP = 64 /* elements between prefetches */
};

/* The elements of a chunk from `at` on that lie in some runs of dx. */
typedef struct dx_part {
    const ts_chunk *chunk;
    int64_t at;
    ts_runs runs;
    const double *weights; /* of the chunk's elements, or NULL if all have `weight` */
    double weight;
    bool frozen;
} dx_part;

TS_INLINE void dx_of_elements(dx_part p, ts_moments m, int64_t at, int64_t count,
                              double *restrict dx) {
    const double *x = p.chunk->x + at;
    const double *dy = p.chunk->dy + at;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        double h = p.frozen ? 0 : ((x[i] - m.mean) - m.mean_low) * m.rstd;
        double G = dy[i] * (p.weights ? p.weights[at + i] : p.weight);
        dx[i] = m.rstd * (G - m.mean_G - h * m.mean_Gh);
    }
}

TS_INLINE void dx_of_runs(dx_part p, ts_moments m, double *restrict dx) {
    for (int64_t run = 0; run < p.runs.count; run++, p.at += p.runs.length) {
        double *to = dx + p.runs.first + run * p.runs.step;
        int64_t done = 0;
        for (; done + DX_STEP <= p.runs.length; done += DX_STEP) {
            if (p.runs.first >= TS_CACHED_ELEMENTS) {
                ts_prefetch_beyond(to + done, DX_STEP * sizeof *to);
            }
            dx_of_elements(p, m, p.at + done, DX_STEP, to + done);
        }
        dx_of_elements(p, m, p.at + done, p.runs.length - done, to + done);
    }
}

/* The first branch passes constants, so that its inner loop tests neither frozen nor weights. */
TS_INLINE void dx_loop(const dx_part *part, const ts_moments *moments, double *restrict dx) {
    if (!part->frozen && !part->weights) {
        dx_of_runs((dx_part){part->chunk, part->at, part->runs, NULL, part->weight, false},
                   *moments, dx);
    } else {
        dx_of_runs(*part, *moments, dx);
    }
}

TS_VECTORISED(work_out_dx, dx_loop, (const dx_part *part, const ts_moments *moments, double *dx),
              (part, moments, dx))

static void write_dx(const ts_norm *norm, ts_chunk *chunk, const ts_moments *moments, double *dx) {
    dx_part part = {chunk, .frozen = norm->frozen};
    if (ts_norm_has_one_channel(norm)) {
        part.weight = ts_group_weight(norm, chunk->group);
    } else {
        part.weights = ts_chunk_weights(norm, chunk);
    }
    for (; part.at < chunk->count; part.at += part.runs.length * part.runs.count) {
        part.runs = ts_chunk_runs(norm, chunk, part.at);
        work_out_dx(&part, moments, dx);
    }
}

static void backward_blocks(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const grouping *g = context;
    const ts_norm *norm = &g->norm;
    ts_chunk chunk = ts_chunk_start(norm, arena);
    for (int64_t group = first * g->block; group < ts_min(end * g->block, norm->groups); group++) {
        g->moments[group] = moments_of_group(norm, &chunk, group);
        sum_gradients(g, &chunk, group);
        for (int64_t at = 0; ts_chunk_load(norm, &chunk, group, at); at += chunk.count) {
            write_dx(norm, &chunk, &g->moments[group], g->reference->values[TS_NORMB_DX]);
        }
    }
}

static bool has_f64_input(const ts_problem *problem) {
    bool found = false;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        found |= problem->inputs[i].present && problem->inputs[i].dtype == TS_F64;
    }
    return found;
}

/* `sums` holds one run of channels for each block, with the other output's between them. */
static void add_blocks(const double *sums, int64_t blocks, int64_t channels, double *total) {
    memset(total, 0, (size_t)channels * sizeof *total);
    for (int64_t block = 0; block < blocks; block++) {
        ts_run_add(sums + block * 2 * channels, channels, total);
    }
}

void ts_norm_backward(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    grouping g = {ts_norm_of_backward(problem), .reference = reference};
    int64_t channels = g.norm.channels;
    ts_kept_groups *kept = TS_ZEROS(arena, ts_kept_groups, 1);
    reference->kept = kept;
    kept->moments = g.moments = TS_TAKE(arena, ts_moments, g.norm.groups);
    if (ts_norm_has_one_channel(&g.norm) && !has_f64_input(problem)) {
        kept->sums = g.group_sums = TS_ZEROS(arena, ts_group_sums, g.norm.groups);
    }
    ts_mark mark = ts_arena_mark(arena);
    /* Blocks depend on the shape alone, and are long enough for their sums to take little room. */
    g.block = ts_max(1 << 16, 32 * channels) / ts_max(g.norm.n, 1) + 1;
    int64_t blocks = (g.norm.groups + g.block - 1) / g.block;
    g.channel_sums = TS_ZEROS(arena, double, ts_max(blocks, 1) * 2 * channels);
    ts_share_out(blocks, g.block * g.norm.n, backward_blocks, &g, arena);
    add_blocks(g.channel_sums, blocks, channels, reference->values[TS_NORMB_DWEIGHT]);
    if (g.norm.centred) {
        add_blocks(g.channel_sums + channels, blocks, channels, reference->values[TS_NORMB_DBIAS]);
    }
    ts_arena_rewind(arena, mark);
}
