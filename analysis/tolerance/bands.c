#include "analysis/tolerance/bands.h"

#include "core/text.h"

#include <string.h>

ts_case_sizes ts_sizes_of(const ts_suite_info *suite, const ts_record *record) {
    ts_case_sizes sizes = {{0}};
    memcpy(sizes.of, record->dims, (size_t)suite->dims.count * sizeof(int64_t));
    sizes.of[suite->dims.count] = record->elements;
    return sizes;
}

const char *ts_size_name(const ts_suite_info *suite, int size) {
    return size < suite->dims.count ? suite->dims.items[size] : "elements";
}

int ts_octave_of(int64_t size) {
    return size <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)size - 1);
}

int ts_band_of(const ts_bands *bands, const ts_case_sizes *sizes) {
    int band = 0;
    while (band + 1 < bands->count && sizes->of[bands->size] > bands->high[band]) {
        band++;
    }
    return band;
}

enum {
    OCTAVES = 64
};

/* An absent dim counts as 1. */
typedef struct octave {
    int64_t cases, low, high;
} octave;

typedef struct size_census {
    const ts_run_file *run;
    const ts_bands *bands;
    octave *octaves; /* OCTAVES for each suite */
} size_census;

static bool count_size(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    const size_census *census = context;
    int row = census->bands[record->suite].size;
    if (row >= 0 && ts_is_fair_draw(census->run, record)) {
        const ts_suite_info *suite = &census->run->manifest->suites[record->suite];
        int64_t size = ts_sizes_of(suite, record).of[row];
        size = size < 0 ? 1 : size;
        octave *own = &census->octaves[record->suite * OCTAVES + ts_octave_of(size)];
        own->low = own->cases++ ? ts_min(own->low, size) : size;
        own->high = ts_max(own->high, size);
    }
    return true;
}

static void join_octaves(const octave *octaves, ts_bands *bands) {
    int64_t total = 0;
    for (int k = 0; k < OCTAVES; k++) {
        total += octaves[k].cases;
    }
    int64_t enough = (total + TS_MOST_BANDS - 1) / TS_MOST_BANDS;
    int64_t left = total;
    int64_t in_band = 0;
    bands->count = 0;
    for (int k = 0; k < OCTAVES; k++) {
        if (octaves[k].cases == 0) {
            continue;
        }
        if (bands->count == 0 || (in_band >= enough && left >= enough)) {
            bands->low[bands->count++] = octaves[k].low;
            in_band = 0;
        }
        bands->high[bands->count - 1] = octaves[k].high;
        in_band += octaves[k].cases;
        left -= octaves[k].cases;
    }
    bands->count = (int)ts_max(1, bands->count);
}

bool ts_find_bands(ts_run_file *run, const char *name, ts_arena *arena, ts_bands *bands,
                   ts_error *error) {
    const ts_manifest *manifest = run->manifest;
    bool named = false;
    for (int s = 0; s < manifest->suite_count; s++) {
        ts_words dims = manifest->suites[s].dims;
        int size = name ? ts_name_find(TS_WORD_NAMES(dims), name) : -1;
        size = name && size < 0 && strcmp(name, "elements") == 0 ? dims.count : size;
        bands[s] = (ts_bands){.size = size, .count = 1};
        named |= size >= 0 && ts_run_file_selects(run, s);
    }
    if (!name) {
        return true;
    }
    if (!named) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--by %s: no suite has that dim or parameter; give output, device, size, "
                       "params, or the name of one",
                       name);
    }
    size_census census = {run, bands, TS_ZEROS(arena, octave, manifest->suite_count * OCTAVES)};
    if (!ts_run_file_walk(run, TS_PART_SHAPES, count_size, &census, error)) {
        return false;
    }
    for (int s = 0; s < manifest->suite_count; s++) {
        join_octaves(&census.octaves[(ptrdiff_t)s * OCTAVES], &bands[s]);
    }
    return true;
}

const char *ts_band_name(const ts_suite_info *suite, const ts_bands *bands, int band,
                         ts_arena *arena) {
    if (bands->size < 0) {
        return NULL;
    }
    const char *name = ts_size_name(suite, bands->size);
    long long low = bands->low[band];
    long long high = bands->high[band];
    return low == high ? ts_arena_format(arena, "%s %lld", name, low)
                       : ts_arena_format(arena, "%s %lld..%lld", name, low, high);
}
