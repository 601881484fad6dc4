#include "analysis/stats/sketch.h"

#include "core/float_bits.h"

#include <math.h>
#include <string.h>

enum {
    BIN_BITS = 6,
    BINS = 1 << BIN_BITS,
    FRACTION_BITS = 52
};

/* Widens the table of octaves to hold this one, with room to spare so that it seldom moves. */
static void reach(ts_sketch *sketch, int octave, ts_arena *arena) {
    int old_first = sketch->octave_count ? sketch->first_octave : octave;
    int margin = 8 + sketch->octave_count / 2;
    int first = (int)ts_min(old_first, octave - margin);
    int end = (int)ts_max(old_first + sketch->octave_count, octave + margin);
    ts_sketch_bin **octaves = TS_ZEROS(arena, ts_sketch_bin *, end - first);
    for (int i = 0; i < sketch->octave_count; i++) {
        octaves[old_first - first + i] = sketch->octaves[i];
    }
    sketch->first_octave = first;
    sketch->octave_count = end - first;
    sketch->octaves = octaves;
}

void ts_sketch_add(ts_sketch *sketch, double value, ts_arena *arena) {
    if (!(value >= 0)) {
        return;
    }
    sketch->count++;
    if (value == 0 || isinf(value)) {
        *(value == 0 ? &sketch->zeros : &sketch->infinities) += 1;
        return;
    }
    uint64_t bits = ts_f64_bits(value);
    int octave = (int)(bits >> FRACTION_BITS);
    if (octave < sketch->first_octave || octave >= sketch->first_octave + sketch->octave_count) {
        reach(sketch, octave, arena);
    }
    ts_sketch_bin **bins = &sketch->octaves[octave - sketch->first_octave];
    if (!*bins) {
        *bins = TS_ZEROS(arena, ts_sketch_bin, BINS);
    }
    ts_sketch_bin *bin = &(*bins)[(bits >> (FRACTION_BITS - BIN_BITS)) % BINS];
    bin->count++;
    bin->largest = value > bin->largest ? value : bin->largest;
}

double ts_sketch_quantile(const ts_sketch *sketch, double share) {
    if (sketch->count == 0) {
        return NAN;
    }
    int64_t left = ts_max(1, (int64_t)ceil(share * (double)sketch->count)) - sketch->zeros;
    if (left <= 0) {
        return 0;
    }
    for (int octave = 0; octave < sketch->octave_count; octave++) {
        const ts_sketch_bin *bins = sketch->octaves[octave];
        for (int i = 0; bins && i < BINS; i++) {
            left -= bins[i].count;
            if (left <= 0) {
                return bins[i].largest;
            }
        }
    }
    return INFINITY;
}
