/* Which keys a query sees, masks aside: the sequences' lengths, the causal rule and the window. */
#include "core/random.h"
#include "kernels/ops/attention/reference.h"
#include "kernels/ops/describe.h"

#include <inttypes.h>

/* The dim that bounds q_lengths, and that of kv_lengths. */
static const int padded_dims[] = {TS_DIM_Q_LEN, TS_DIM_KV_LEN};

static int64_t stated_length(const ts_tensor *lengths, int64_t sequence) {
    int64_t length;
    memcpy(&length, (const char *)lengths->data + 8 * sequence, sizeof length);
    return length;
}

/* Saved results are derived before the lengths are checked, so a bad one must do no harm. */
static int64_t length_of(const ts_tensor *lengths, int64_t sequence, int64_t padded) {
    return lengths ? ts_max(0, ts_min(stated_length(lengths, sequence), padded)) : padded;
}

ts_sight ts_sight_of(const ts_attention *attention, int64_t sequence) {
    int64_t queries = length_of(attention->q_lengths, sequence, attention->q_len);
    int64_t keys = length_of(attention->kv_lengths, sequence, attention->kv_len);
    int64_t diagonal = attention->causal == TS_CAUSAL_BOTTOM_RIGHT ? keys - queries : 0;
    int64_t window = attention->window > 0 ? attention->window : queries + keys;
    return (ts_sight){queries, keys, diagonal + 1 - window,
                      diagonal + (attention->causal == TS_CAUSAL_NO ? window : 1)};
}

static bool check_one(const ts_problem *problem, int input, int dim, ts_error *error) {
    const ts_tensor *lengths = &problem->inputs[input];
    if (lengths->dtype != TS_I64) {
        return ts_fail(error, TS_BAD_INPUT, "%s is %s; expected lengths in i64", lengths->name,
                       ts_formats[lengths->dtype].name);
    }
    for (int64_t sequence = 0; sequence < problem->dims[TS_DIM_BATCH]; sequence++) {
        int64_t length = stated_length(lengths, sequence);
        if (length < 0 || length > problem->dims[dim]) {
            return ts_fail(error, TS_BAD_INPUT,
                           "%s[%" PRId64 "] is %" PRId64 ", but %s is %" PRId64
                           "; expected a length from 0 to that",
                           lengths->name, sequence, length, problem->op->dims[dim].name,
                           problem->dims[dim]);
        }
    }
    return true;
}

bool ts_lengths_check(const ts_problem *problem, int first, ts_error *error) {
    for (int i = 0; i < TS_COUNT(padded_dims); i++) {
        if (problem->inputs[first + i].present &&
            !check_one(problem, first + i, padded_dims[i], error)) {
            return false;
        }
    }
    return true;
}

/* Mostly uniform, but the ends are where kernels slip. */
static int64_t draw_length(ts_random *random, int64_t padded) {
    double kind = ts_random_unit(random);
    if (kind < 0.05 || padded == 0) {
        return 0;
    }
    return kind < 0.25 ? padded : ts_random_between(random, 1, padded);
}

/* In half of all cases both draw from one stream. Where q_len is kv_len, that gives each sequence
 * as many queries as keys, as in self-attention. */
void ts_lengths_derive(const ts_problem *problem, int first, unsigned which, uint64_t seed) {
    ts_random choice = ts_random_start(seed, TS_DERIVE_STREAM);
    bool alike = ts_random_chance(&choice, 0.5);
    for (int i = 0; i < TS_COUNT(padded_dims); i++) {
        const ts_tensor *lengths = &problem->inputs[first + i];
        ts_random random = ts_random_start(seed, TS_DERIVE_STREAM + (alike ? 1 : 1 + (uint64_t)i));
        int64_t count = which >> (first + i) & 1 ? problem->dims[TS_DIM_BATCH] : 0;
        for (int64_t sequence = 0; sequence < count; sequence++) {
            ts_store(lengths->dtype, lengths->data, sequence,
                     (double)draw_length(&random, problem->dims[padded_dims[i]]));
        }
    }
}
