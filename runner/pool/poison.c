#include "runner/pool/poison.h"

const uint64_t *ts_poison_map(const ts_tensor *output, int poison, ts_arena *arena) {
    size_t size = ts_formats[output->dtype].size;
    const char *start = output->data;
    const char *end = start + ts_tensor_bytes(output);
    char pattern[sizeof(double)];
    memset(pattern, poison, sizeof pattern);
    uint64_t *map = NULL;
    for (const char *at = start; at < end && (at = memchr(at, poison, (size_t)(end - at)));) {
        size_t index = (size_t)(at - start) / size;
        if (memcmp(start + index * size, pattern, size) == 0) {
            map = map ? map : TS_ZEROS(arena, uint64_t, ts_tensor_count(output) / 64 + 1);
            map[index / 64] |= 1ULL << index % 64;
        }
        at = start + (index + 1) * size;
    }
    return map;
}

bool ts_poison_maps_meet(const uint64_t *first, const uint64_t *second, int64_t elements) {
    for (int64_t word = 0; word <= elements / 64; word++) {
        if (first[word] & second[word]) {
            return true;
        }
    }
    return false;
}
