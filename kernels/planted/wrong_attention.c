/* Defects in which keys a query meets, and in the soft cap on their scores. */
#include "core/op_operands.h"
#include "kernels/planted/defect.h"

/* Divides by the number of KV heads where it should by the group size. */
static int64_t head_over_kv_heads(int64_t head, int64_t kv_heads, int64_t group) {
    (void)group;
    return head / kv_heads % kv_heads;
}

void ts_plant_wrong_head_map(ts_recipe *recipe) {
    recipe->steps.kv_head = head_over_kv_heads;
}

static ts_band one_key_ahead(ts_band_rules rules, int64_t sequence) {
    ts_band band = ts_step_band(rules, sequence);
    band.last += rules.causal != TS_CAUSAL_NO;
    return band;
}

void ts_plant_causal_off_by_one(ts_recipe *recipe) {
    recipe->steps.band = one_key_ahead;
}

static ts_band one_key_behind(ts_band_rules rules, int64_t sequence) {
    ts_band band = ts_step_band(rules, sequence);
    band.first -= rules.window > 0;
    return band;
}

void ts_plant_window_off_by_one(ts_recipe *recipe) {
    recipe->steps.band = one_key_behind;
}

static ts_band with_padded_keys(ts_band_rules rules, int64_t sequence) {
    rules.kv_lengths = NULL;
    return ts_step_band(rules, sequence);
}

void ts_plant_kv_length_ignored(ts_recipe *recipe) {
    recipe->steps.band = with_padded_keys;
}

static ts_band with_padded_queries(ts_band_rules rules, int64_t sequence) {
    rules.q_lengths = NULL;
    return ts_step_band(rules, sequence);
}

void ts_plant_q_length_ignored(ts_recipe *recipe) {
    recipe->steps.band = with_padded_queries;
}

static ts_band of_first_sequence(ts_band_rules rules, int64_t sequence) {
    (void)sequence;
    return ts_step_band(rules, 0);
}

void ts_plant_first_length_for_all(ts_recipe *recipe) {
    recipe->steps.band = of_first_sequence;
}

static ts_band along_padded_diagonal(ts_band_rules rules, int64_t sequence) {
    ts_band own = ts_step_band(rules, sequence);
    rules.q_lengths = rules.kv_lengths = NULL;
    ts_band padded = ts_step_band(rules, sequence);
    return (ts_band){own.queries, own.keys, padded.first, padded.last};
}

void ts_plant_padded_diagonal(ts_recipe *recipe) {
    recipe->steps.band = along_padded_diagonal;
}

static ts_capped with_no_slope(ts_work *work, double score, double mask, double cap) {
    return (ts_capped){ts_step_cap(work, score, mask, cap).score, 1};
}

void ts_plant_cap_slope_dropped(ts_recipe *recipe) {
    recipe->steps.cap = with_no_slope;
}

/* A key that the mask hides comes back, with a score of -cap. */
static ts_capped mask_inside(ts_work *work, double score, double mask, double cap) {
    return ts_step_cap(work, add(work->in, score, mask), 0, cap);
}

void ts_plant_cap_after_mask(ts_recipe *recipe) {
    recipe->steps.cap = mask_inside;
}

static ts_capped clipped(ts_work *work, double score, double mask, double cap) {
    double inside = score > cap ? cap : score < -cap ? -cap : score;
    return (ts_capped){mask == -INFINITY ? mask : add(work->in, inside, mask), inside == score};
}

void ts_plant_hard_cap(ts_recipe *recipe) {
    recipe->steps.cap = clipped;
}
