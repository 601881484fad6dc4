#include "sweep/cross_check.h"

#include "analysis/store/record.h"
#include "core/system.h"

/* A held batch waits this long, plus a few times what it first took, for a job and then again for
 * that job's answer. Every other rank may have stalled. */
#define PATIENCE_SECONDS 10.0
#define PATIENCE_FACTOR 4.0

typedef struct held_batch {
    ts_buffer batch;
    int rank; /* that computed it */
    int job;  /* that is repeating it, or -1 */
    double patience, since;
} held_batch;

static const char *skip_records(const ts_suite_info *suite, const char *at, const char *end,
                                int64_t count) {
    ts_arena arena = {0};
    ts_record record;
    for (int64_t i = 0; i < count && ts_record_unpack(&at, end, suite, &arena, &record); i++) {
        ts_arena_clear(&arena);
    }
    ts_arena_free(&arena);
    return at;
}

void ts_repeats_hold(ts_repeats *repeats, int rank, double seconds, char **batch, size_t *size) {
    ts_span span;
    memcpy(&span, *batch, sizeof span);
    repeats->due += repeats->share * (double)span.count;
    ts_span first = span;
    first.count = ts_min((int64_t)repeats->due, span.count);
    if (first.count == 0) {
        return;
    }
    repeats->due -= (double)first.count;
    const char *records = *batch + sizeof span;
    size_t bytes = (size_t)(skip_records(&repeats->manifest->suites[span.suite], records,
                                         *batch + *size, first.count) -
                            records);
    held_batch *held = TS_PUSH(&repeats->held, held_batch);
    *held = (held_batch){{0}, rank, -1, PATIENCE_SECONDS + PATIENCE_FACTOR * seconds, ts_now()};
    ts_buffer_append(&held->batch, &first, sizeof first);
    ts_buffer_append(&held->batch, records, bytes);
    span.first += first.count;
    span.count -= first.count;
    *batch += bytes;
    *size -= bytes;
    memcpy(*batch, &span, sizeof span);
}

bool ts_repeats_assign(ts_repeats *repeats, int rank, int job, ts_buffer *item) {
    for (int64_t i = 0; i < TS_LENGTH(&repeats->held, held_batch); i++) {
        held_batch *held = &TS_ITEMS(&repeats->held, held_batch)[i];
        if (held->job < 0 && (held->rank != rank || repeats->alone)) {
            held->job = job;
            held->since = ts_now();
            ts_buffer_append(item, held->batch.data, held->batch.size);
            return true;
        }
    }
    return false;
}

static void forget(ts_repeats *repeats, int64_t index) {
    held_batch *held = &TS_ITEMS(&repeats->held, held_batch)[index];
    ts_buffer_free(&held->batch);
    repeats->held.size -= sizeof *held;
    memmove(held, held + 1, repeats->held.size - (size_t)index * sizeof *held);
}

bool ts_repeats_settle(ts_repeats *repeats, int job) {
    for (int64_t i = 0; i < TS_LENGTH(&repeats->held, held_batch); i++) {
        if (TS_ITEMS(&repeats->held, held_batch)[i].job == job) {
            forget(repeats, i);
            return true;
        }
    }
    return false;
}

bool ts_repeats_release(ts_repeats *repeats, bool all, ts_journal *journal, ts_error *error) {
    double now = ts_now();
    for (int64_t i = TS_LENGTH(&repeats->held, held_batch) - 1; i >= 0; i--) {
        const held_batch *held = &TS_ITEMS(&repeats->held, held_batch)[i];
        if (!all && now - held->since < held->patience) {
            continue;
        }
        if (!ts_journal_put_batch(journal, repeats->manifest, held->batch.data, held->batch.size,
                                  error)) {
            return false;
        }
        forget(repeats, i);
    }
    return true;
}

void ts_repeats_free(ts_repeats *repeats) {
    while (repeats->held.size > 0) {
        forget(repeats, 0);
    }
    ts_buffer_free(&repeats->held);
}

static const ts_result *counterpart(const ts_record *record, const ts_result *result) {
    for (int i = 0; i < record->result_count; i++) {
        if (record->results[i].kernel == result->kernel &&
            record->results[i].output == result->output) {
            return &record->results[i];
        }
    }
    return NULL;
}

static void mark_results(ts_record *first, const ts_record *second, const char *here,
                         ts_arena *arena) {
    for (int i = 0; i < first->result_count; i++) {
        ts_result *result = &first->results[i];
        const ts_result *again = counterpart(second, result);
        result->flags |= TS_REPEATED;
        if (again && again->output_hash == result->output_hash &&
            again->verdict == result->verdict) {
            continue;
        }
        result->flags |= TS_NONDETERMINISTIC;
        if (!result->message) {
            result->message =
                ts_arena_format(arena, "repeated on %s, it differed, and was %s", here,
                                again ? ts_verdicts[again->verdict].name : "missing");
        }
    }
}

bool ts_repeat_batch(const ts_batch_context *batch_context, const char *here, const char *batch,
                     size_t size, ts_buffer *marked, ts_error *error) {
    ts_span span;
    memcpy(&span, batch, sizeof span);
    ts_buffer_append(marked, &span, sizeof span);
    const ts_suite_info *suite = &batch_context->manifest->suites[span.suite];
    ts_buffer fresh = {0};
    int64_t findings = 0;
    bool fine = true;
    while (fine && span.count > 0) {
        fine = ts_compute_batch(batch_context, &span, &fresh, &findings, error);
    }
    const char *theirs = batch + sizeof span;
    for (const char *ours = fresh.data; fine && theirs < batch + size;) {
        ts_record first;
        ts_record second;
        ts_arena_clear(batch_context->arena);
        fine = (ts_record_unpack(&theirs, batch + size, suite, batch_context->arena, &first) &&
                ts_record_unpack(&ours, fresh.data + fresh.size, suite, batch_context->arena,
                                 &second)) ||
               ts_fail(error, TS_INTERNAL, "a batch to repeat cannot be read");
        if (fine) {
            mark_results(&first, &second, here, batch_context->arena);
            ts_record_pack(&first, suite, marked);
        }
    }
    ts_buffer_free(&fresh);
    return fine;
}
