#include "analysis/journal.h"

#include "analysis/frames.h"
#include "analysis/record.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MANIFEST_FRAME = 1,
    BATCH_FRAME = 2
};

typedef struct batch_entry {
    ts_span span;
    int64_t offset;
} batch_entry;

struct ts_journal {
    ts_arena arena;
    ts_frames frames;
    bool has_manifest;
    ts_manifest manifest;
    int64_t repeat_manifest_at;
    ts_buffer batches; /* of batch_entry */
};

const char *ts_journal_path(const char *run_path, ts_arena *arena) {
    return ts_arena_format(arena, "%s.journal", run_path);
}

static bool note_frame(void *context, uint32_t kind, int64_t offset, const ts_buffer *payload,
                       ts_error *error) {
    ts_journal *journal = context;
    if (kind == MANIFEST_FRAME) {
        journal->has_manifest = true;
        return ts_manifest_read(payload->data, &journal->arena, &journal->manifest, error) ||
               ts_fail_in(error, "%s", journal->frames.path);
    }
    if (kind == BATCH_FRAME && payload->size >= sizeof(ts_span)) {
        batch_entry *entry = TS_PUSH(&journal->batches, batch_entry);
        memcpy(&entry->span, payload->data, sizeof(ts_span));
        entry->offset = offset;
    }
    return true;
}

static ts_journal *start(const char *run_path, bool writes, double patience, ts_error *error) {
    ts_arena arena = {0};
    ts_journal *journal = TS_ZEROS(&arena, ts_journal, 1);
    const char *path = ts_journal_path(run_path, &arena);
    journal->arena = arena;
    bool opened = writes ? ts_frames_lock(&journal->frames, path, patience, error)
                         : ts_frames_open(&journal->frames, path, error);
    if (!opened || !ts_frames_scan(&journal->frames, note_frame, journal, error)) {
        ts_journal_close(journal);
        return NULL;
    }
    return journal;
}

ts_journal *ts_journal_open(const char *run_path, ts_error *error) {
    return start(run_path, false, 0, error);
}

ts_journal *ts_journal_lock(const char *run_path, double patience, ts_error *error) {
    return start(run_path, true, patience, error);
}

const ts_manifest *ts_journal_manifest(const ts_journal *journal) {
    return journal->has_manifest ? &journal->manifest : NULL;
}

int64_t ts_journal_damage(const ts_journal *journal) {
    return journal->frames.damaged;
}

bool ts_journal_is_unlocked(const ts_journal *journal) {
    return journal->frames.unlocked;
}

static bool put_frame(ts_journal *journal, uint32_t kind, const void *data, size_t size,
                      ts_error *error) {
    int64_t offset = journal->frames.end;
    ts_buffer payload = {.data = (char *)data, .size = size};
    return ts_frames_append(&journal->frames, kind, data, size, error) &&
           note_frame(journal, kind, offset, &payload, error);
}

bool ts_journal_put_manifest(ts_journal *journal, const ts_manifest *manifest, ts_error *error) {
    const char *text = ts_manifest_write(manifest, &journal->arena);
    journal->repeat_manifest_at = 2 * journal->frames.end;
    return put_frame(journal, MANIFEST_FRAME, text, strlen(text), error);
}

bool ts_journal_put_batch(ts_journal *journal, const void *batch, size_t size, ts_error *error) {
    if (!put_frame(journal, BATCH_FRAME, batch, size, error)) {
        return false;
    }
    /* A damaged batch can be computed again, but without a manifest none can be read. So the
     * manifest is written again each time that the file doubles. */
    bool repeats = journal->has_manifest && journal->frames.end > journal->repeat_manifest_at;
    return !repeats || ts_journal_put_manifest(journal, &journal->manifest, error);
}

void ts_journal_clear(ts_journal *journal) {
    ts_buffer_clear(&journal->batches);
    /* If damage took every manifest, then it took the batches too. */
    journal->frames.damaged = journal->frames.damaged > 0 ? journal->frames.end : 0;
    journal->frames.end = 0;
}

bool ts_journal_sync(ts_journal *journal, ts_error *error) {
    return ts_frames_sync(&journal->frames, error);
}

static int compare_batches(const void *a, const void *b) {
    const batch_entry *x = a;
    const batch_entry *y = b;
    if (x->span.suite != y->span.suite) {
        return x->span.suite < y->span.suite ? -1 : 1;
    }
    if (x->span.first != y->span.first) {
        return x->span.first < y->span.first ? -1 : 1;
    }
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static bool is_covered(const ts_journal *journal, const ts_span *span) {
    const ts_manifest *manifest = &journal->manifest;
    return journal->has_manifest && span->suite >= 0 && span->suite < manifest->suite_count &&
           span->origin >= 0 && span->origin < manifest->origin_count && span->first >= 0 &&
           span->count > 0 && span->count <= manifest->suites[span->suite].cases - span->first;
}

static int64_t sort_batches(ts_journal *journal) {
    int64_t count = TS_LENGTH(&journal->batches, batch_entry);
    if (count > 0) {
        qsort(journal->batches.data, (size_t)count, sizeof(batch_entry), compare_batches);
    }
    return count;
}

void ts_journal_spans(ts_journal *journal, ts_buffer *spans) {
    int64_t count = sort_batches(journal);
    ts_span *last = NULL;
    for (int64_t i = 0; i < count; i++) {
        const ts_span *span = &TS_ITEMS(&journal->batches, batch_entry)[i].span;
        if (!is_covered(journal, span)) {
            continue;
        }
        if (last && last->suite == span->suite && span->first <= last->first + last->count) {
            last->count = ts_max(last->count, span->first + span->count - last->first);
        } else {
            last = TS_PUSH(spans, ts_span);
            *last = *span;
        }
    }
}

typedef struct walk {
    ts_record_visitor visit;
    void *context;
    int suite;
    int64_t next; /* the least index of that suite not yet visited */
    ts_buffer payload;
    ts_arena arena;
} walk;

static bool walk_batch(const ts_journal *journal, const batch_entry *batch, walk *w,
                       ts_error *error) {
    const ts_span *span = &batch->span;
    if (span->suite != w->suite) {
        w->suite = span->suite;
        w->next = 0;
    }
    if (!ts_frames_read(&journal->frames, batch->offset, &w->payload, error)) {
        return false;
    }
    const char *at = w->payload.data + sizeof(ts_span);
    const char *end = w->payload.data + w->payload.size;
    ts_record record = {.suite = span->suite, .origin = span->origin};
    for (record.index = span->first; record.index < span->first + span->count; record.index++) {
        ts_arena_clear(&w->arena);
        if (!ts_record_unpack(&at, end, &journal->manifest.suites[span->suite], &w->arena,
                              &record)) {
            return ts_fail(error, TS_BAD_INPUT, "%s holds a batch that does not fit its manifest",
                           journal->frames.path);
        }
        if (record.index >= w->next && !w->visit(w->context, &record, error)) {
            return false;
        }
        w->next = ts_max(w->next, record.index + 1);
    }
    return true;
}

bool ts_journal_walk(ts_journal *journal, ts_record_visitor visit, void *context, ts_error *error) {
    int64_t count = sort_batches(journal);
    walk w = {.visit = visit, .context = context};
    bool fine = true;
    for (int64_t i = 0; fine && i < count; i++) {
        const batch_entry *batch = &TS_ITEMS(&journal->batches, batch_entry)[i];
        fine = !is_covered(journal, &batch->span) || walk_batch(journal, batch, &w, error);
    }
    ts_buffer_free(&w.payload);
    ts_arena_free(&w.arena);
    return fine;
}

void ts_journal_remove(ts_journal *journal) {
    unlink(journal->frames.path);
}

void ts_journal_close(ts_journal *journal) {
    if (journal) {
        ts_frames_close(&journal->frames);
        ts_buffer_free(&journal->batches);
        ts_arena arena = journal->arena;
        ts_arena_free(&arena);
    }
}
