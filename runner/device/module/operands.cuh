/* Drawing, quantising, converting and placing operands. */
#ifndef TS_RUNNER_DEVICE_MODULE_OPERANDS_CUH
#define TS_RUNNER_DEVICE_MODULE_OPERANDS_CUH

#include "cases/normals.h"
#include "runner/device/module/arrays.cuh"

enum {
    GROUP_BLOCKS = 16 /* word w of a group's block b is at place 16 w + b, as in ts_random_words */
};

/* Philox 4x32-10. Random123's header would make the module need libstdc++. */
TS_DEVICE uint4 philox_block(uint64_t seed, uint64_t stream, uint64_t position) {
    uint4 words = {(uint32_t)position, (uint32_t)(position >> 32), (uint32_t)stream,
                   (uint32_t)(stream >> 32)};
    TS_UNROLL_BY(10)
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)words.x * 0xD2511F53U;
        uint64_t second = (uint64_t)words.z * 0xCD9E8D57U;
        uint32_t low_key = (uint32_t)seed + round * 0x9E3779B9U;
        uint32_t high_key = (uint32_t)(seed >> 32) + round * 0xBB67AE85U;
        words = {(uint32_t)(second >> 32) ^ words.y ^ low_key, (uint32_t)second,
                 (uint32_t)(first >> 32) ^ words.w ^ high_key, (uint32_t)first};
    }
    return words;
}

TS_DEVICE void store_draw(const ts_card_draw *p, int64_t index, float z) {
    if (index < p->count) {
        store(p->to, index, p->is_standard ? z : ts_saturated(p->mean + p->std * z, p->largest));
    }
}

TS_DEVICE void draw_pair(const ts_card_draw *p, int64_t index, uint32_t radial, uint32_t angular) {
    float k, s, x, y;
    ts_normal_reduce(radial, &k, &s);
    ts_normal_pair(ts_normal_radius(k, s), angular, &x, &y);
    store_draw(p, index, x);
    store_draw(p, index + 2 * GROUP_BLOCKS, y);
}

TS_DEVICE void draw_item(const ts_card_draw *p, int64_t block) {
    uint4 words = philox_block(p->seed, p->stream, block);
    int64_t index = block / GROUP_BLOCKS * (4 * GROUP_BLOCKS) + block % GROUP_BLOCKS;
    draw_pair(p, index, words.x, words.z);
    draw_pair(p, index + GROUP_BLOCKS, words.y, words.w);
}

TS_DEVICE void place_item(const ts_card_place *p, int64_t index) {
    int64_t offset = 0;
    int64_t rest = index;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        offset += rest % p->shape[axis] * p->strides[axis];
        rest /= p->shape[axis];
    }
    store_code(p->to, p->size, offset, load_code(p->from, p->size, index));
}

TS_DEVICE int64_t patch_of(const ts_patches *patches, int64_t index) {
    return index / patches->cols / patches->tall * ts_patches_across(patches) +
           index % patches->cols / patches->wide;
}

TS_DEVICE void largest_item(const ts_card_largest *p, int64_t patch) {
    const ts_patches *all = &p->patches;
    int64_t top = patch / ts_patches_across(all) * all->tall;
    int64_t left = patch % ts_patches_across(all) * all->wide;
    double largest = 0;
    for (int64_t i = top; i < ts_min(top + all->tall, all->rows); i++) {
        for (int64_t j = left; j < ts_min(left + all->wide, all->cols); j++) {
            double size = fabs(load(p->from, i * all->cols + j));
            largest = size < INFINITY ? ts_larger(largest, size) : INFINITY;
        }
    }
    p->to[patch] = largest;
}

TS_DEVICE double global_scale(const ts_card_quantising *p) {
    return p->global.data ? load(p->global, 0) : 1;
}

TS_DEVICE void scale_item(const ts_card_quantising *p, int64_t patch) {
    store(p->scales, patch, ts_scale_for(&p->rule, p->largest[patch], global_scale(p)));
}

TS_DEVICE void quantise_item(const ts_card_quantising *p, int64_t index) {
    double scale = load(p->scales, patch_of(&p->patches, index)) * global_scale(p);
    store(p->elements, index, ts_scaled_down(load(p->values, index), scale, p->rule.limit));
}

TS_DEVICE void widen_item(const ts_card_widen *p, int64_t index) {
    double x = load(p->from, index);
    x = p->view == TS_TERM_VALUES ? x : ts_viewed(p->view, ts_size_of(p->sizing, x));
    p->to[index] = p->factors ? x * p->factors[patch_of(&p->patches, index)] : x;
}

TS_DEVICE void narrow_item(const ts_card_narrow *p, int64_t index) {
    double value = p->from[index];
    bool is_dropped = p->drops_minus_infinity && rounded_to(p->to.dtype, value) == -INFINITY;
    store(p->to, index, is_dropped ? 0 : value);
}

#endif
