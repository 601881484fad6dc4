#include "analysis/store/journal.h"

#include "analysis/store/record.h"
#include "analysis/store/trailer.h"
#include "core/framed_log.h"
#include "core/output_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
    ts_framed_log frames;
    bool has_manifest;
    ts_manifest manifest;
    ts_arena manifest_arena; /* of the last alone, since a test suite's is large and often grows */
    int64_t repeat_manifest_at;
    ts_buffer batches; /* of batch_entry */
    int64_t conflicts;
};

/* A new journal lies beside the run's real file, so that every name of a run takes the same lock.
 * One that already lies beside a link holds results too, and comes first. */
const char *ts_journal_path(const char *run_path, ts_arena *arena) {
    const char *beside_name = ts_arena_format(arena, "%s.journal", run_path);
    return access(beside_name, F_OK) == 0
               ? beside_name
               : ts_arena_format(arena, "%s.journal", ts_follow_links(arena, run_path));
}

static bool take_manifest(ts_journal *journal, const char *text, ts_error *error) {
    ts_arena_free(&journal->manifest_arena);
    journal->has_manifest = true;
    return ts_manifest_read(text, &journal->manifest_arena, &journal->manifest, error) ||
           ts_fail_in(error, "%s", journal->frames.path);
}

/* Damage may have taken the manifest that gave rows to this batch's assertions or its device. A run
 * that goes on would give those rows to others. */
static bool names_lost_rows(const ts_journal *journal, int64_t offset, const ts_buffer *payload) {
    const ts_manifest *manifest = &journal->manifest;
    bool follows_damage = journal->frames.damaged > 0 || offset > journal->frames.end;
    if (!follows_damage || !journal->has_manifest || !manifest->is_pytest) {
        return false;
    }
    ts_span span;
    memcpy(&span, payload->data, sizeof span);
    const char *at = payload->data + sizeof span;
    bool fits = span.suite >= 0 && span.suite < manifest->suite_count;
    ts_arena arena = {0};
    for (int64_t i = 0; fits && i < span.count; i++) {
        ts_arena_clear(&arena);
        fits = ts_record_unpack_format_1(&at, payload->data + payload->size,
                                         &manifest->suites[span.suite], &arena, &(ts_record){0});
    }
    ts_arena_free(&arena);
    return !fits;
}

static bool note_frame(void *context, uint32_t kind, int64_t offset, const ts_buffer *payload,
                       ts_error *error) {
    ts_journal *journal = context;
    if (kind == MANIFEST_FRAME) {
        return take_manifest(journal, payload->data, error);
    }
    if (kind == BATCH_FRAME && payload->size >= sizeof(ts_span) &&
        !names_lost_rows(journal, offset, payload)) {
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
    bool opened = writes ? ts_framed_log_lock(&journal->frames, path, patience, error)
                         : ts_framed_log_open(&journal->frames, path, error);
    if (!opened || !ts_framed_log_scan(&journal->frames, note_frame, journal, error)) {
        ts_journal_close(journal);
        return NULL;
    }
    return journal;
}

ts_journal *ts_journal_open(const char *run_path, ts_error *error) {
    return start(run_path, false, 0, error);
}

/* The journal takes in all of the run, so it must be as private. Its owner can always resume it. */
static void share_permissions(const char *run_path, int fd) {
    struct stat status;
    ts_copy_permissions(run_path, fd);
    if (fstat(fd, &status) == 0) {
        fchmod(fd, status.st_mode | S_IRUSR | S_IWUSR);
    }
}

ts_journal *ts_journal_lock(const char *run_path, double patience, ts_error *error) {
    ts_journal *journal = start(run_path, true, patience, error);
    if (journal) {
        share_permissions(run_path, journal->frames.fd);
    }
    return journal;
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
    return ts_framed_log_append(&journal->frames, kind, data, size, error) &&
           note_frame(journal, kind, offset, &payload, error);
}

bool ts_journal_put_manifest(ts_journal *journal, const ts_manifest *manifest, ts_error *error) {
    ts_arena arena = {0};
    const char *text = ts_manifest_write_as_ours(manifest, &arena);
    journal->repeat_manifest_at = 2 * journal->frames.end;
    bool fine = put_frame(journal, MANIFEST_FRAME, text, strlen(text), error);
    ts_arena_free(&arena);
    return fine;
}

static bool put_with_trailer(ts_journal *journal, const ts_manifest *manifest, const char *batch,
                             size_t size, ts_error *error) {
    ts_span span;
    memcpy(&span, batch, sizeof span);
    ts_buffer stored = {0};
    ts_buffer_append(&stored, &span, sizeof span);
    bool fine = ts_trailer_gather(batch + sizeof span, batch + size, span.count,
                                  &manifest->suites[span.suite], &stored)
                    ? put_frame(journal, BATCH_FRAME, stored.data, stored.size, error)
                    : ts_fail(error, TS_INTERNAL, "a batch for the journal cannot be read");
    ts_buffer_free(&stored);
    return fine;
}

bool ts_journal_put_batch(ts_journal *journal, const ts_manifest *manifest, const void *batch,
                          size_t size, ts_error *error) {
    if (ts_added_metrics.count > 0 ? !put_with_trailer(journal, manifest, batch, size, error)
                                   : !put_frame(journal, BATCH_FRAME, batch, size, error)) {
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

bool ts_journal_discard(ts_journal *journal, ts_error *error) {
    ts_buffer_clear(&journal->batches);
    journal->has_manifest = false;
    journal->frames.damaged = journal->frames.end = 0;
    return ftruncate(journal->frames.fd, 0) == 0 ||
           ts_fail_errno(error, TS_SYSTEM, "cannot write %s", journal->frames.path);
}

bool ts_journal_sync(ts_journal *journal, ts_error *error) {
    return ts_framed_log_sync(&journal->frames, error);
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

/* A batch that is partly read. */
typedef struct cursor {
    batch_entry rest;
    ts_buffer payload;
    const char *at;
} cursor;

/* Several batches are open at once only where they overlap, and all stand at the same case. */
typedef struct walk {
    ts_journal *journal;
    int64_t unopened; /* the first such batch */
    ts_buffer open;   /* of cursor */
    ts_arena arena;
} walk;

static bool open_batches(walk *w, ts_error *error) {
    const ts_buffer *batches = &w->journal->batches;
    for (; w->unopened < TS_LENGTH(batches, batch_entry); w->unopened++) {
        const batch_entry *batch = &TS_ITEMS(batches, batch_entry)[w->unopened];
        if (!is_covered(w->journal, &batch->span)) {
            continue;
        }
        const ts_span *here = w->open.size > 0 ? &TS_ITEMS(&w->open, cursor)->rest.span : NULL;
        if (here && (here->suite != batch->span.suite || here->first != batch->span.first)) {
            break;
        }
        cursor *fresh = TS_PUSH(&w->open, cursor);
        *fresh = (cursor){*batch};
        if (!ts_framed_log_read(&w->journal->frames, batch->offset, &fresh->payload, error)) {
            return false;
        }
        fresh->at = fresh->payload.data + sizeof(ts_span);
        if (ts_added_metrics.count > 0) {
            ts_buffer records = ts_trailer_scatter(
                fresh->at, fresh->payload.data + fresh->payload.size, batch->span.count,
                &w->journal->manifest.suites[batch->span.suite]);
            ts_buffer_free(&fresh->payload);
            fresh->payload = records;
            fresh->at = records.data;
        }
    }
    return true;
}

static void close_batches(walk *w, bool all) {
    cursor *cursors = TS_ITEMS(&w->open, cursor);
    size_t kept = 0;
    for (int64_t i = 0; i < TS_LENGTH(&w->open, cursor); i++) {
        if (all || cursors[i].rest.span.count == 0) {
            ts_buffer_free(&cursors[i].payload);
        } else {
            cursors[kept++] = cursors[i];
        }
    }
    w->open.size = kept * sizeof(cursor);
}

static bool take_record(walk *w, cursor *from, ts_record *record, ts_error *error) {
    ts_span *rest = &from->rest.span;
    record->suite = rest->suite;
    record->origin = rest->origin;
    record->index = rest->first++;
    rest->count--;
    return ts_record_unpack(&from->at, from->payload.data + from->payload.size,
                            &w->journal->manifest.suites[rest->suite], &w->arena, record) ||
           ts_fail(error, TS_BAD_INPUT, "%s holds a batch that does not fit its manifest",
                   w->journal->frames.path);
}

static int findings_in(const ts_record *record) {
    int count = 0;
    for (int i = 0; i < record->result_count; i++) {
        count += ts_verdict_is_finding(record->results[i].verdict, false);
    }
    return count;
}

static bool are_alike(const ts_record *a, const ts_record *b) {
    bool alike = a->input_hash == b->input_hash && a->result_count == b->result_count;
    for (int i = 0; alike && i < a->result_count; i++) {
        alike = a->results[i].verdict == b->results[i].verdict &&
                a->results[i].output_hash == b->results[i].output_hash;
    }
    return alike;
}

/* Reads every copy of the next case, and keeps the one that counts. */
static bool take_case(walk *w, ts_record *kept, ts_error *error) {
    cursor *cursors = TS_ITEMS(&w->open, cursor);
    int64_t written_at = cursors[0].rest.offset;
    bool conflicts = false;
    if (!take_record(w, &cursors[0], kept, error)) {
        return false;
    }
    for (int64_t i = 1; i < TS_LENGTH(&w->open, cursor); i++) {
        ts_record copy;
        if (!take_record(w, &cursors[i], &copy, error)) {
            return false;
        }
        conflicts |= !are_alike(kept, &copy);
        int more = findings_in(&copy) - findings_in(kept);
        if (more > 0 || (more == 0 && cursors[i].rest.offset < written_at)) {
            *kept = copy;
            written_at = cursors[i].rest.offset;
        }
    }
    w->journal->conflicts += conflicts;
    return true;
}

bool ts_journal_walk(ts_journal *journal, ts_record_visitor visit, void *context, ts_error *error) {
    sort_batches(journal);
    journal->conflicts = 0;
    walk w = {journal};
    bool fine = open_batches(&w, error);
    while (fine && w.open.size > 0) {
        ts_record record;
        ts_arena_clear(&w.arena);
        fine = take_case(&w, &record, error) && visit(context, &record, error);
        close_batches(&w, false);
        fine = fine && open_batches(&w, error);
    }
    close_batches(&w, true);
    ts_buffer_free(&w.open);
    ts_arena_free(&w.arena);
    return fine;
}

int64_t ts_journal_conflicts(const ts_journal *journal) {
    return journal->conflicts;
}

void ts_journal_remove(ts_journal *journal) {
    unlink(journal->frames.path);
}

void ts_journal_close(ts_journal *journal) {
    if (journal) {
        ts_framed_log_close(&journal->frames);
        ts_buffer_free(&journal->batches);
        ts_arena_free(&journal->manifest_arena);
        ts_arena arena = journal->arena;
        ts_arena_free(&arena);
    }
}
