/* Any journal is read or refused. Checksums would stop every mutation at the door, so the input is
 * also read as the payloads of whole frames. */
#include "analysis/store/journal.h"

#include "core/framed_log.h"
#include "tests/parsers/target.h"

enum {
    HEAD_SIZE = 24,
    KIND_AT = 8,
    SIZE_AT = 12
};

static bool check_order(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    ts_record *last = context;
    require(record->suite > last->suite ||
                (record->suite == last->suite && record->index > last->index),
            "a record came out of order");
    *last = *record;
    return true;
}

static void read_journal(const char *run) {
    ts_error error;
    ts_journal *journal = ts_journal_open(run, &error);
    ts_record last = {.suite = -1};
    if (journal) {
        ts_journal_walk(journal, check_order, &last, &error);
    }
    ts_journal_close(journal);
}

static void write_with_true_checksums(const char *path, const uint8_t *data, size_t size) {
    ts_error error;
    ts_framed_log frames;
    require(ts_framed_log_lock(&frames, path, 0, &error), error.message);
    for (size_t at = 0; at + HEAD_SIZE <= size;) {
        uint32_t length;
        memcpy(&length, data + at + SIZE_AT, sizeof length);
        length = (uint32_t)ts_min(length, (int64_t)(size - at - HEAD_SIZE));
        require(ts_framed_log_append(&frames, data[at + KIND_AT], data + at + HEAD_SIZE, length,
                                     &error),
                error.message);
        at += HEAD_SIZE + length;
    }
    ts_framed_log_close(&frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ts_arena arena = {0};
    const char *run = scratch_path(&arena);
    const char *path = ts_journal_path(run, &arena);
    write_scratch(path, data, size);
    read_journal(run);
    write_with_true_checksums(path, data, size);
    read_journal(run);
    unlink(path);
    ts_arena_free(&arena);
    return 0;
}
