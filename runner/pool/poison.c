#include "runner/pool/poison.h"

#include "kernels/worker/protocol.h"

bool ts_bytes_are(const void *bytes, size_t size, int value) {
    const unsigned char *at = bytes;
    return size == 0 || (at[0] == value && memcmp(at, at + 1, size - 1) == 0);
}

bool ts_holds_poison(const ts_tensor *output, const ts_tensor *second) {
    size_t size = ts_formats[output->dtype].size;
    size_t bytes = ts_tensor_bytes(output);
    const char *first = output->data;
    for (size_t at = 0; at < bytes; at += size) {
        if ((unsigned char)first[at] == TS_POISON && ts_bytes_are(first + at, size, TS_POISON) &&
            (!second || ts_bytes_are((const char *)second->data + at, size, TS_OTHER_POISON))) {
            return true;
        }
    }
    return false;
}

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
