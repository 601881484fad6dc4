/* What each libFuzzer target in this folder defines, and what they share. */
#ifndef TS_TESTS_PARSERS_TARGET_H
#define TS_TESTS_PARSERS_TARGET_H

#include "core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Cases up to this size are made too, since a parser's mistake may show only then. */
#define SMALL_CASE_BYTES 20000.0

static inline void require(bool holds, const char *text) {
    if (!holds) {
        fprintf(stderr, "%s\n", text);
        abort();
    }
}

/* A name in the working folder that no other process uses. */
static inline const char *scratch_path(ts_arena *arena) {
    return ts_arena_format(arena, "parser-%d", (int)getpid());
}

static inline void write_scratch(const char *path, const uint8_t *data, size_t size) {
    FILE *file = fopen(path, "wb");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, path);
}

#endif
