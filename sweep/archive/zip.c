/* The offsets are those of PKWARE's APPNOTE, sections 4.3 and 4.5. */
#include "sweep/archive/zip.h"

#include "core/text.h"

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    LOCAL_BYTES = 30,
    CENTRAL_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    END64_BYTES = 56,
    STORED = 0,
    DEFLATED = 8,
    BEST_DEFLATION = 1100, /* no deflated stream grows more than this many times */
    MOST_ENTRIES = 100000
};

uint64_t ts_little_endian(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static bool fail_damaged(ts_error *error) {
    return ts_fail(error, TS_BAD_INPUT,
                   "the archive is truncated or damaged; save or copy it again");
}

static bool holds(ts_bytes all, uint64_t at, uint64_t size) {
    return at <= all.size && size <= all.size - at;
}

/* The record of this kind at an offset, or NULL. */
static const unsigned char *record_at(ts_bytes all, uint64_t at, uint64_t size, const char *kind) {
    return holds(all, at, size) && memcmp(all.data + at, kind, 4) == 0 ? all.data + at : NULL;
}

static bool find_directory(ts_bytes all, uint64_t *start, uint64_t *count) {
    /* A comment of up to 65,535 bytes may follow the end record. */
    for (uint64_t back = END_BYTES; back <= all.size && back <= END_BYTES + UINT16_MAX; back++) {
        const unsigned char *end = record_at(all, all.size - back, END_BYTES, "PK\5\6");
        if (!end) {
            continue;
        }
        const unsigned char *locator =
            record_at(all, all.size - back - LOCATOR_BYTES, LOCATOR_BYTES, "PK\6\7");
        const unsigned char *end64 =
            locator ? record_at(all, ts_little_endian(locator + 8, 8), END64_BYTES, "PK\6\6")
                    : NULL;
        *count = end64 ? ts_little_endian(end64 + 32, 8) : ts_little_endian(end + 10, 2);
        *start = end64 ? ts_little_endian(end64 + 48, 8) : ts_little_endian(end + 16, 4);
        return true;
    }
    return false;
}

/* Each of the size, the packed size and the offset that overflowed is in the zip64 extra field. */
static void widen_fields(ts_bytes extra, uint64_t *fields) {
    for (uint64_t at = 0; holds(extra, at, 4); at += 4 + ts_little_endian(extra.data + at + 2, 2)) {
        uint64_t next = at + 4;
        for (int i = 0; ts_little_endian(extra.data + at, 2) == 1 && i < 3; i++) {
            if (fields[i] == UINT32_MAX && holds(extra, next, 8)) {
                fields[i] = ts_little_endian(extra.data + next, 8);
                next += 8;
            }
        }
    }
}

static bool read_entry(ts_bytes all, uint64_t *at, ts_arena *arena, ts_zip_entry *entry) {
    const unsigned char *central = record_at(all, *at, CENTRAL_BYTES, "PK\1\2");
    if (!central) {
        return false;
    }
    uint64_t name_size = ts_little_endian(central + 28, 2);
    ts_bytes extra = {NULL, ts_little_endian(central + 30, 2)};
    if (!holds(all, *at, CENTRAL_BYTES + name_size + extra.size)) {
        return false;
    }
    extra.data = central + CENTRAL_BYTES + name_size;
    *at += CENTRAL_BYTES + name_size + extra.size + ts_little_endian(central + 32, 2);
    uint64_t fields[] = {ts_little_endian(central + 24, 4), ts_little_endian(central + 20, 4),
                         ts_little_endian(central + 42, 4)};
    widen_fields(extra, fields);
    const unsigned char *local = record_at(all, fields[2], LOCAL_BYTES, "PK\3\4");
    if (!local) {
        return false;
    }
    uint64_t start =
        fields[2] + LOCAL_BYTES + ts_little_endian(local + 26, 2) + ts_little_endian(local + 28, 2);
    if (!holds(all, start, fields[1])) {
        return false;
    }
    const char *name = ts_arena_copy_text(arena, (const char *)central + CENTRAL_BYTES, name_size);
    *entry = (ts_zip_entry){ts_valid_utf8(arena, name),
                            (unsigned)ts_little_endian(central + 10, 2),
                            (uint32_t)ts_little_endian(central + 16, 4),
                            fields[0],
                            {all.data + start, fields[1]}};
    return true;
}

bool ts_zip_open(ts_bytes archive, ts_arena *arena, ts_zip *zip, ts_error *error) {
    uint64_t at, count;
    if (!find_directory(archive, &at, &count) || count > MOST_ENTRIES) {
        return fail_damaged(error);
    }
    *zip = (ts_zip){(int)count, TS_TAKE(arena, ts_zip_entry, count)};
    for (int i = 0; i < zip->count; i++) {
        if (!read_entry(archive, &at, arena, &zip->entries[i])) {
            return fail_damaged(error);
        }
    }
    return true;
}

/* zlib counts in 32 bits, so it is fed in pieces. */
static bool inflate_all(ts_bytes packed, unsigned char *to, uint64_t size) {
    z_stream stream = {.next_in = packed.data};
    stream.next_out = to;
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK) {
        stream.avail_in = (uInt)ts_min((int64_t)(packed.size - stream.total_in), INT32_MAX);
        stream.avail_out = (uInt)ts_min((int64_t)(size - stream.total_out), INT32_MAX);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    bool is_whole = status == Z_STREAM_END && stream.total_out == size;
    inflateEnd(&stream);
    return is_whole;
}

bool ts_zip_unpack(const ts_zip_entry *entry, ts_arena *arena, ts_bytes *contents,
                   ts_error *error) {
    *contents = entry->packed;
    if (entry->method != STORED && entry->method != DEFLATED) {
        return ts_fail(error, TS_BAD_INPUT, "expected entries that are stored or deflated");
    }
    if (entry->method == DEFLATED) {
        if (entry->size / BEST_DEFLATION > entry->packed.size) {
            return fail_damaged(error);
        }
        unsigned char *unpacked = ts_arena_take(arena, entry->size + 1, 1);
        if (!inflate_all(entry->packed, unpacked, entry->size)) {
            return fail_damaged(error);
        }
        *contents = (ts_bytes){unpacked, entry->size};
    }
    /* torch can be told to save time by writing zero for every checksum. */
    return entry->checksum == 0 || crc32_z(0, contents->data, contents->size) == entry->checksum ||
           fail_damaged(error);
}
