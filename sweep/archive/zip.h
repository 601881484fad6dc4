/* Reads the zip archives that numpy.savez and torch.save write: stored or deflated, with zip64. */
#ifndef TS_SWEEP_ARCHIVE_ZIP_H
#define TS_SWEEP_ARCHIVE_ZIP_H

#include "core/error.h"
#include "core/memory.h"

typedef struct ts_bytes {
    const unsigned char *data;
    uint64_t size;
} ts_bytes;

typedef struct ts_zip_entry {
    const char *name;
    unsigned method;
    uint32_t checksum;
    uint64_t size;   /* once it is unpacked */
    ts_bytes packed; /* within the archive */
} ts_zip_entry;

typedef struct ts_zip {
    int count;
    ts_zip_entry *entries;
} ts_zip;

/* A little-endian number of up to 8 bytes. */
uint64_t ts_little_endian(const unsigned char *bytes, size_t size);

/* The archive's bytes must outlive the result, which is in the arena. */
bool ts_zip_open(ts_bytes archive, ts_arena *arena, ts_zip *zip, ts_error *error);

/* Checks the entry's checksum. The contents are not aligned. */
bool ts_zip_unpack(const ts_zip_entry *entry, ts_arena *arena, ts_bytes *contents, ts_error *error);

#endif
