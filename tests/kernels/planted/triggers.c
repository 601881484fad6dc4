#include "tests/kernels/planted/triggers.h"

#include "cases/make/make.h"
#include "runner/diagnose/similarity.h"

#include <inttypes.h>

typedef enum size {
    SHORT,    /* reductions of 4 terms */
    USUAL,    /* of 64 */
    OFF_TILE, /* of 45 */
    LONG,     /* of 768 */
    LARGE,    /* an input of over 65,536 elements */
    SIZE_COUNT
} size;

#define ROW_DIMS \
    { "rows=64 cols=4", "rows=8 cols=64", "rows=8 cols=45", "rows=4 cols=768", "rows=1100 cols=64" }

/* Rows of both tables apply to the ops whose names begin with one of their words. */
static const struct {
    const char *ops;
    const char *data; /* the input that @ stands for in a trigger */
    const char *dims[SIZE_COUNT];
} shapes[] = {
    {"batch_norm",
     "x",
     {"n=4 c=64", "n=8 c=8 w=8", "n=5 c=8 w=9", "n=32 c=4 w=24", "n=9 c=128 w=64"}},
    {"group_norm",
     "x",
     {"n=4 groups=16 group_size=2 w=2", "n=4 groups=2 group_size=4 w=16",
      "n=4 groups=2 group_size=5 w=9", "n=2 groups=2 group_size=4 w=192",
      "n=9 groups=128 group_size=4 w=16"}},
    {"matmul",
     "a",
     {"m=16 n=16 k=4", "m=8 n=8 k=64", "m=8 n=8 k=45", "m=4 n=4 k=768", "m=1100 n=2 k=64"}},
    {"scaled_matmul",
     "a",
     {"m=16 n=16 k=4 scaling=nvfp4", "m=8 n=8 k=64 scaling=mxfp4", "m=8 n=8 k=45 scaling=mxfp8",
      "m=4 n=4 k=768 scaling=nvfp4", "m=1100 n=2 k=64 scaling=row"}},
    {"sdpa",
     "q",
     {"batch=1 kv_heads=2 group=1 q_len=4 kv_len=4 head_dim=32",
      "batch=1 kv_heads=2 group=1 q_len=8 kv_len=64 head_dim=8",
      "batch=1 kv_heads=2 group=1 q_len=8 kv_len=45 head_dim=8",
      "batch=1 kv_heads=1 group=1 q_len=4 kv_len=768 head_dim=4",
      "batch=3 kv_heads=2 group=1 q_len=192 kv_len=4 head_dim=64"}},
    {"softmax_backward", "dy", ROW_DIMS},
    {"", "x", ROW_DIMS},
};

#define NORM_BACKWARDS "batch_norm_b layer_norm_b group_norm_b rms_norm_b"
#define FP8 (1U << TS_E4M3 | 1U << TS_E5M2)

/* The first row that fits is taken. Its words follow the dims, and so override them. */
static const struct {
    const char *defect;
    const char *ops;
    size size;
    const char *words;
    unsigned dtypes; /* a bit each; 0 for all */
} triggers[] = {
    /* fp8 cannot hold values whose mean is 1,000 times their spread. */
    {"one-pass-variance", NORM_BACKWARDS, OFF_TILE, "x=normal(100,0.1) saved=recomputed", ~FP8},
    {"one-pass-variance", "", OFF_TILE, "x=normal(100,0.1)", ~FP8},
    {"wrong-correction", NORM_BACKWARDS, SHORT, "saved=recomputed"},
    {"wrong-correction", "", SHORT, ""},
    {"eps-outside-sqrt", NORM_BACKWARDS, USUAL, "x=normal(0,0.03) eps=1e-3 saved=recomputed"},
    {"eps-outside-sqrt", "", USUAL, "x=normal(0,0.03) eps=1e-3"},
    {"rounded-statistics", "", SHORT, "x=normal(4,1)"},
    {"narrow-accumulator", "matmul scaled_matmul", LONG, "a=uniform(0,1) b=uniform(0,1)"},
    {"narrow-accumulator", "sdpa_backward", LONG, "q_len=768 kv_len=4 dout=uniform(0,1)"},
    {"narrow-accumulator", "sdpa", LONG, "q=normal(0,0.1) v=uniform(1,2)"},
    {"narrow-accumulator", "softmax_backward " NORM_BACKWARDS, LONG, "dy=uniform(0,0.5)"},
    {"narrow-accumulator", "cross_entropy_b", LONG,
     "x=uniform(0,0.5) reduction=none dloss=constant(64)"},
    {"narrow-accumulator", "", LONG, "x=uniform(0,0.5)"},
    {"narrow-group-sum", "", SHORT,
     "kv_heads=1 group=128 q_len=1 kv_len=2 head_dim=8 q=uniform(0,0.5) dout=uniform(1,2)"},
    {"narrow-overflow", "rms_norm", USUAL, "x=normal(0,300)"},
    {"narrow-overflow", "cross_entropy", SHORT, "rows=4096 x=normal(0,40)"},
    {"truncating-cast", "cross_entropy", SHORT, "reduction=none"},
    {"truncating-cast", "sdpa", SHORT, "q_len=64"},
    {"truncating-cast", "", SHORT, ""},
    {"silent-tf32", "", USUAL, ""},
    {"no-max-subtraction", "sdpa_backward", USUAL,
     "mask=constant(800) dtypes.mask=f32 saved=recomputed"},
    {"no-max-subtraction", "sdpa", USUAL, "mask=constant(800) dtypes.mask=f32"},
    {"no-max-subtraction", "", USUAL, "x=normal(800,1)"},
    {"max-plus-log-sum", "cross_entropy", USUAL, "x=normal(1e6,1) reduction=none", 1U << TS_BF16},
    {"max-plus-log-sum", "cross_entropy", USUAL, "x=normal(30000,1) reduction=none"},
    {"max-plus-log-sum", "", USUAL, "x=normal(1e6,1)", 1U << TS_BF16},
    {"max-plus-log-sum", "", USUAL, "x=normal(30000,1)"},
    {"missed-rescale", "sdpa_backward", USUAL,
     "mask=normal(0,2,order=rising-rows) saved=recomputed"},
    {"missed-rescale", "sdpa", USUAL, "mask=normal(0,2,order=rising-rows)"},
    {"missed-rescale", "", USUAL, "x=normal(0,2,order=rising-rows)"},
    {"finite-sentinel", "sdpa_backward", USUAL,
     "mask=constant(-1e5) dtypes.mask=f32 saved=recomputed"},
    {"finite-sentinel", "sdpa", USUAL, "mask=constant(-1e5) dtypes.mask=f32"},
    {"finite-sentinel", "", USUAL, "x=normal(-1e5,1)"},
    {"empty-tile-nan", "sdpa_backward", USUAL,
     "mask=normal(0,1,special=-inf,where=all-but-one) dtypes.mask=f32 saved=recomputed"},
    {"empty-tile-nan", "sdpa", USUAL,
     "mask=normal(0,1,special=-inf,where=all-but-one) dtypes.mask=f32"},
    {"empty-tile-nan", "cross_entropy", USUAL,
     "rows=512 x=normal(0,1,special=-inf,where=all-but-one) reduction=none"},
    {"empty-tile-nan", "", USUAL, "x=normal(0,1,special=-inf,where=all-but-one)"},
    {"nan-dropped", "", USUAL, "q=normal(0,1,special=nan,where=one)"},
    {"dropped-tail", "cross_entropy", OFF_TILE, "rows=64 reduction=none"},
    {"dropped-tail", "", OFF_TILE, ""},
    {"padding-times-zero", "", OFF_TILE, "layout.a=padded:3"},
    {"wrong-scale-block", "", OFF_TILE, "a=cauchy(0,0.1)"},
    {"wrong-scale-row", "", USUAL, "m=24 scaling=row"},
    {"global-scale-twice", "", USUAL, "scaling=nvfp4 b=normal(0,2)"},
    {"swapped-nibbles", "", USUAL, ""},
    {"fp4-flushed", "", USUAL, ""},
    {"ignored-stride", "", USUAL, "layout.@=padded:3"},
    {"layout-confusion", "sdpa", USUAL, "layout.q=permuted:0"},
    {"layout-confusion", "softmax", USUAL, "layout.y=permuted:0"},
    {"layout-confusion", "", USUAL, "layout.x=permuted:0"},
    {"index-wrap", "cross_entropy", LARGE, "reduction=none"},
    {"index-wrap", "", LARGE, ""},
    {"stale-workspace", "", USUAL, ""},
    {"wrong-head-map", "", USUAL, "group=3"},
    {"causal-off-by-one", "", USUAL, "causal=true"},
    {"window-off-by-one", "", USUAL, "causal=bottom-right window=3"},
    {"kv-length-ignored", "", USUAL, "kv_len=8 kv_lengths=constant(3)"},
    {"q-length-ignored", "", USUAL, "q_lengths=constant(5)"},
    {"first-length-for-all", "", USUAL, "batch=8 kv_len=8 kv_lengths=integers(1,8)"},
    {"padded-diagonal", "", USUAL, "causal=bottom-right kv_lengths=constant(9)"},
    {"cap-slope-dropped", "", USUAL, "kv_len=8 softcap=0.5"},
    {"cap-after-mask", "", USUAL,
     "kv_len=8 softcap=1 mask=constant(0,special=-inf,where=half) dtypes.mask=f32"},
    {"hard-cap", "", USUAL, "kv_len=8 softcap=2"},
    {"v-rows-as-k", "", USUAL, "v_head_dim=5"},
    {"ignored-rows-counted", "", SHORT, "label_smoothing=0.1 ignore_index=1 reduction=none"},
    {"mean-over-all-rows", "", SHORT, "ignore_index=1"},
    {"unsmoothed-gradient", "", SHORT, "label_smoothing=0.1 reduction=none"},
};

static bool is_among(const char *op, const char *prefixes) {
    for (const char *at = prefixes;; at++) {
        size_t length = strcspn(at, " ");
        if (strncmp(op, at, length) == 0) {
            return true;
        }
        at += length;
        if (!*at) {
            return false;
        }
    }
}

bool is_planted(const char *kernel) {
    return ts_after(kernel, "planted:") != NULL;
}

const char *trigger_text(const char *kernel, const ts_op *op, ts_dtype dtype, uint64_t seed,
                         ts_arena *arena) {
    int shape = 0;
    while (!is_among(op->name, shapes[shape].ops)) {
        shape++;
    }
    for (int i = 0; i < TS_COUNT(triggers); i++) {
        if (strcmp(triggers[i].defect, ts_after(kernel, "planted:")) != 0 ||
            !is_among(op->name, triggers[i].ops) ||
            (triggers[i].dtypes && !(triggers[i].dtypes >> dtype & 1))) {
            continue;
        }
        ts_buffer text = {0};
        ts_buffer_print(&text, "%s dtype=%s %s ", op->name, ts_formats[dtype].name,
                        shapes[shape].dims[triggers[i].size]);
        for (const char *at = triggers[i].words; *at; at++) {
            ts_buffer_print(&text, "%.*s", *at == '@' ? 8 : 1,
                            *at == '@' ? shapes[shape].data : at);
        }
        ts_buffer_print(&text, " seed=%" PRIu64, seed);
        return ts_buffer_finish(&text, arena);
    }
    return NULL;
}

bool run_text(ts_pool *pool, const ts_kernel_set *kernel_set, const char *text, ts_arena *arena,
              ts_trial *trial, ts_error *error) {
    ts_case recipe;
    *trial = (ts_trial){.twice = true};
    return (ts_case_parse(text, NULL, &recipe, error) &&
            ts_case_make(&recipe, arena, &trial->instance, error) &&
            ts_run_trials(pool, kernel_set, trial, 1, arena, error)) ||
           ts_fail_in(error, "%s", text);
}

bool outcomes_differ(const ts_trial *trial, const ts_outcome *a, const ts_outcome *b) {
    ts_tensor others[TS_MAX_OUTPUTS];
    ts_outcome_tensors(b, others);
    return ts_similarity_of(a, others, &trial->reference).differing > 0;
}
